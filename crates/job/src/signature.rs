//! Declared parameters, and binding a call's arguments to them.

use std::borrow::Cow;
use std::fmt;
use std::sync::OnceLock;

use brine_value::{Args, Dict, Error, FromValue, List, Result, Value, nearest};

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
    parameters: OnceLock<Vec<Parameter>>,
    /// The name and manual of one that is not built in.
    foreign: Option<(String, String)>,
}

impl Signature {
    pub const fn new(
        names: &'static [&'static str],
        doc: &'static str,
        example: &'static str,
        declare: fn(&mut Vec<Parameter>),
    ) -> Self {
        Self { names, doc, example, declare, parameters: OnceLock::new(), foreign: None }
    }

    /// That of an extension, whose manual is shown as it is.
    pub fn foreign(name: String, manual: String, parameters: Vec<Parameter>) -> Self {
        Self {
            parameters: parameters.into(),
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

    pub fn parameters(&self) -> &[Parameter] {
        self.parameters.get_or_init(|| {
            let mut parameters = Vec::new();
            (self.declare)(&mut parameters);
            parameters
        })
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
        self.parameters().iter().any(|parameter| parameter.is_named() && parameter.name == name)
    }

    pub fn takes_any_keyword(&self) -> bool {
        self.parameters().iter().any(|parameter| matches!(parameter.role, ParameterRole::Kwargs))
    }

    /// ` Did you mean 'x'?` for a keyword that is not declared, or nothing.
    pub fn suggestion(&self, keyword: &str) -> String {
        let names = self.parameters().iter().filter(|parameter| parameter.is_named());
        nearest(keyword, names.map(|parameter| &*parameter.name))
            .map_or_else(String::new, |name| format!(" Did you mean '{name}'?"))
    }

    /// Binds by Python's rules, with Python's errors.
    pub fn bind(&self, args: Args) -> Result<Bound<'_>> {
        let parameters = self.parameters();
        let short = || self.name().rsplit('.').next().unwrap_or_default();
        let fail = |problem: String| Error::type_error(format!("{}() {problem}", short()));

        let (given, mut positional) = (args.positional.len(), args.positional.into_iter());
        let rest = Dict::new();
        let mut values: Vec<Option<Value>> = parameters
            .iter()
            .map(|parameter| match parameter.role {
                ParameterRole::Args => Some(positional.by_ref().collect::<List>().into()),
                ParameterRole::Kwargs => Some(rest.clone().into()),
                _ => positional.next(),
            })
            .collect();
        if positional.len() > 0 {
            let most = given - positional.len();
            let (plural, verb) = (if most == 1 { "" } else { "s" }, if given == 1 { "was" } else { "were" });
            return Err(fail(format!("takes {most} positional argument{plural} but {given} {verb} given")));
        }

        for (name, value) in args.keywords {
            match parameters.iter().position(|parameter| *parameter.name == *name && parameter.is_named()) {
                Some(index) if values[index].is_none() => values[index] = Some(value),
                Some(_) => return Err(fail(format!("got multiple values for argument '{name}'"))),
                None if self.takes_any_keyword() => drop(rest.insert(name, value)),
                None => {
                    let hint = self.suggestion(&name);
                    let stop = if hint.is_empty() { "" } else { "." };
                    return Err(fail(format!("got an unexpected keyword argument '{name}'{stop}{hint}")));
                }
            }
        }

        let missing: Vec<_> = (parameters.iter().zip(&values))
            .filter(|(parameter, value)| value.is_none() && matches!(parameter.role, ParameterRole::Required))
            .map(|(parameter, _)| format!("'{}'", parameter.name))
            .collect();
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
    pub fn take<T: FromValue>(&mut self) -> Result<T> {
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
        converted.map_err(|error| match error.kind {
            brine_value::ErrorKind::Type | brine_value::ErrorKind::Value => {
                Error::invocation(format!("Invalid value for '{}': {error}", parameter.name))
            }
            // A type that words its own error, as Salt does.
            _ => error,
        })
    }
}
