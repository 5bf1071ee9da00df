//! Declared parameters, and binding a call's arguments to them.

use std::borrow::Cow;
use std::fmt;
use std::sync::OnceLock;

use brine_value::{Args, Dict, Error, ErrorKind, FromValue, List, Result, Str, Value, nearest};
use foldhash::HashMap;

pub struct Parameter {
    pub name: Cow<'static, str>,
    pub role: ParameterRole,
}

pub enum ParameterRole {
    Required,
    /// With its default.
    Optional(Value),
    Args,
    Kwargs,
}

impl Parameter {
    /// Whether it stands for one argument, unlike `*args` and `**kwargs`.
    pub fn is_named(&self) -> bool {
        matches!(self.role, ParameterRole::Required | ParameterRole::Optional(_))
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.role {
            ParameterRole::Required => f.write_str(&self.name),
            ParameterRole::Optional(default) => write!(f, "{}={default:?}", self.name),
            ParameterRole::Args => write!(f, "*{}", self.name),
            ParameterRole::Kwargs => write!(f, "**{}", self.name),
        }
    }
}

/// A group of parameters. Derive it.
pub trait Parameters: Sized {
    fn declare(into: &mut Vec<Parameter>);
    fn take(bound: &mut Bound<'_>) -> Result<Self>;
}

/// What users see of a function or a state: its names, manual and parameters.
pub struct Signature {
    /// The name, then any aliases.
    pub names: &'static [&'static str],
    pub doc: &'static str,
    /// Arguments for an example call.
    pub example: &'static str,
    declare: fn(&mut Vec<Parameter>),
    declared: OnceLock<Declared>,
    /// The name and manual of one that is not built in.
    foreign: Option<(String, String)>,
}

/// The parameters, with what each call would otherwise search them for.
struct Declared {
    parameters: Vec<Parameter>,
    /// The positions of those that stand for one argument.
    by_name: HashMap<Str, usize>,
    required: Vec<usize>,
    args: Option<usize>,
    kwargs: Option<usize>,
}

impl Declared {
    fn new(parameters: Vec<Parameter>) -> Self {
        let with_role = |wanted: fn(&ParameterRole) -> bool| {
            let parameters = &parameters;
            (0..parameters.len()).filter(move |at| wanted(&parameters[*at].role))
        };
        let named = parameters.iter().enumerate().rev().filter(|(_, parameter)| parameter.is_named());
        Self {
            by_name: named.map(|(at, parameter)| ((*parameter.name).into(), at)).collect(),
            required: with_role(|role| matches!(role, ParameterRole::Required)).collect(),
            args: with_role(|role| matches!(role, ParameterRole::Args)).next(),
            kwargs: with_role(|role| matches!(role, ParameterRole::Kwargs)).next(),
            parameters,
        }
    }
}

impl Signature {
    pub const fn new(
        names: &'static [&'static str],
        doc: &'static str,
        example: &'static str,
        declare: fn(&mut Vec<Parameter>),
    ) -> Self {
        Self { names, doc, example, declare, declared: OnceLock::new(), foreign: None }
    }

    /// That of an extension, whose manual is shown as it is.
    pub fn foreign(name: String, manual: String, parameters: Vec<Parameter>) -> Self {
        Self {
            declared: Declared::new(parameters).into(),
            foreign: Some((name, manual)),
            ..Self::new(&[], "", "", |_| {})
        }
    }

    pub fn name(&self) -> &str {
        match &self.foreign {
            Some((name, _)) => name,
            // A driver's own has the driver's name and a colon in front.
            None => self.names.first().and_then(|name| name.rsplit(':').next()).unwrap_or_default(),
        }
    }

    fn declared(&self) -> &Declared {
        self.declared.get_or_init(|| {
            let mut parameters = Vec::new();
            (self.declare)(&mut parameters);
            Declared::new(parameters)
        })
    }

    pub fn parameters(&self) -> &[Parameter] {
        &self.declared().parameters
    }

    /// The names of the parameters that have no default.
    pub fn required(&self) -> impl Iterator<Item = &str> {
        let Declared { parameters, required, .. } = self.declared();
        required.iter().map(|at| &*parameters[*at].name)
    }

    /// The description, the parameters, and an example that starts with `command`.
    pub fn manual(&self, command: &str) -> String {
        if let Some((_, manual)) = &self.foreign {
            return manual.clone();
        }
        let parameters: Vec<_> = self.parameters().iter().map(Parameter::to_string).collect();
        let (name, parameters) = (self.name(), parameters.join(", "));
        let example = format!("{command} {name} {}", self.example);
        let text =
            format!("{}\n\n{name}({parameters})\n\nCLI Example:\n\n    {}", self.doc, example.trim_end());
        text.lines().map(|line| format!("\n    {line}").trim_end_matches(' ').to_owned()).collect::<String>()
            + "\n"
    }

    /// Whether a parameter has this name. `**kwargs` does not count.
    pub fn declares(&self, name: &str) -> bool {
        self.declared().by_name.contains_key(name)
    }

    pub fn takes_any_keyword(&self) -> bool {
        self.declared().kwargs.is_some()
    }

    /// ` Did you mean 'x'?` for a keyword that is not declared, or nothing.
    pub fn suggestion(&self, keyword: &str) -> String {
        let names = self.parameters().iter().filter(|parameter| parameter.is_named());
        nearest(keyword, names.map(|parameter| &*parameter.name))
            .map_or_else(String::new, |name| format!(" Did you mean '{name}'?"))
    }

    /// Binds by Python's rules, with Python's errors.
    pub fn bind(&self, args: Args) -> Result<Bound<'_>> {
        let Declared { parameters, by_name, required, args: variadic, kwargs } = self.declared();
        let short = || self.name().rsplit('.').next().unwrap_or_default();
        let fail = |problem: String| Error::type_error(format!("{}() {problem}", short()));

        let (given, mut positional) = (args.positional.len(), args.positional.into_iter());
        let mut values = Vec::from_iter(parameters.iter().map(|_| None));
        for at in (0..variadic.unwrap_or(parameters.len())).filter(|at| Some(*at) != *kwargs) {
            let Some(value) = positional.next() else { break };
            values[at] = Some(value);
        }
        if let Some(at) = *variadic {
            values[at] = Some(positional.by_ref().collect::<List>().into());
        }
        let rest = kwargs.map(|at| (at, Dict::new()));
        if positional.len() > 0 {
            let most = given - positional.len();
            let (plural, verb) = (if most == 1 { "" } else { "s" }, if given == 1 { "was" } else { "were" });
            return Err(fail(format!("takes {most} positional argument{plural} but {given} {verb} given")));
        }

        for (name, value) in args.keywords {
            match (by_name.get(&name), &rest) {
                (Some(&at), _) if values[at].is_none() => values[at] = Some(value),
                (Some(_), _) => return Err(fail(format!("got multiple values for argument '{name}'"))),
                (None, Some((_, rest))) => drop(rest.insert(name, value)),
                (None, None) => {
                    let hint = self.suggestion(&name);
                    let stop = if hint.is_empty() { "" } else { "." };
                    return Err(fail(format!("got an unexpected keyword argument '{name}'{stop}{hint}")));
                }
            }
        }

        if let Some((at, rest)) = rest {
            values[at] = Some(rest.into());
        }
        let missing = required.iter().filter(|at| values[**at].is_none());
        let missing: Vec<_> = missing.map(|at| format!("'{}'", parameters[*at].name)).collect();
        match missing.as_slice() {
            [] => Ok(Bound { parameters: parameters.iter(), values: values.into_iter() }),
            [one] => Err(fail(format!("missing 1 required positional argument: {one}"))),
            [most @ .., last] => {
                let (count, comma) = (missing.len(), if most.len() > 1 { "," } else { "" });
                let most = most.join(", ");
                Err(fail(format!("missing {count} required positional arguments: {most}{comma} and {last}")))
            }
        }
    }
}

/// A call's arguments, in the order of the parameters.
pub struct Bound<'a> {
    parameters: std::slice::Iter<'a, Parameter>,
    values: std::vec::IntoIter<Option<Value>>,
}

impl Bound<'_> {
    /// The next parameter's value. `None`, where the type has no place for it, means the default.
    #[inline]
    pub fn take<T: FromValue>(&mut self) -> Result<T> {
        // Most of a state's many parameters are left out, and their default is nothing or a flag.
        let usual = match (self.parameters.as_slice(), self.values.as_slice()) {
            ([Parameter { role: ParameterRole::Optional(default), .. }, ..], [None, ..]) => match default {
                Value::None => T::NOTHING,
                Value::Bool(flag) => T::FLAG.map(|from| from(*flag)),
                _ => None,
            },
            _ => None,
        };
        if let Some(usual) = usual {
            self.parameters.next();
            self.values.next();
            return Ok(usual);
        }
        self.convert()
    }

    #[inline(never)]
    fn convert<T: FromValue>(&mut self) -> Result<T> {
        let (Some(parameter), Some(given)) = (self.parameters.next(), self.values.next()) else {
            return Err(Error::type_error("more parameters were taken than declared"));
        };
        let converted = match (given, &parameter.role) {
            (None, ParameterRole::Optional(default)) => T::from_value(default.deep_copy()),
            (Some(Value::None), ParameterRole::Optional(default)) => {
                T::from_value(Value::None).or_else(|_| T::from_value(default.deep_copy()))
            }
            (given, _) => T::from_value(given.unwrap_or_default()),
        };
        converted.map_err(|error| blame(parameter, error))
    }
}

#[cold]
fn blame(parameter: &Parameter, error: Error) -> Error {
    match error.kind {
        ErrorKind::Type | ErrorKind::Value => {
            Error::invocation(format!("Invalid value for '{}': {error}", parameter.name))
        }
        // A type that words its own error, as Salt does.
        _ => error,
    }
}
