//! `template.format(...)` as Jinja's sandbox runs it: `.name` and `[name]` each fall back on the other.

use brine_value::{Args, BigInt, Dict, Error, ErrorKind, Result, Value};

use super::spec::Spec;
use super::{convert, numeric};
use crate::flavor::Flavor;
use crate::{check_size, html, methods, number};

/// `template.format(*args)`.
pub fn format(template: &str, args: &Args) -> Result<String> {
    format_as(Flavor::Str, template, &args.positional, &args.keywords_dict())
}

pub(crate) fn format_as(
    flavor: Flavor,
    template: &str,
    positional: &[Value],
    named: &Dict,
) -> Result<String> {
    Formatter { escape: flavor == Flavor::Markup, positional, named, automatic: Some(0) }.expand(template, 2)
}

struct Formatter<'a> {
    escape: bool,
    positional: &'a [Value],
    named: &'a Dict,
    /// The next position for `{}`, or `None` once a field has given its own.
    automatic: Option<usize>,
}

impl Formatter<'_> {
    fn expand(&mut self, mut rest: &str, nesting_left: u8) -> Result<String> {
        let mut out = String::new();
        while let Some(at) = rest.find(['{', '}']) {
            let (brace, after) = rest[at..].split_at(1);
            out += &rest[..at];
            if let Some(after) = after.strip_prefix(brace) {
                out += brace;
                rest = after;
            } else if brace == "}" || after.is_empty() {
                return Err(Error::value_error(format!("Single '{brace}' encountered in format string")));
            } else {
                let field;
                (field, rest) = Field::parse(after)?;
                out += &self.write(&field, nesting_left)?;
                check_size(out.len())?;
            }
        }
        Ok(out + rest)
    }

    fn write(&mut self, parsed: &Field, nesting_left: u8) -> Result<String> {
        let value = self.look_up(parsed.name)?;
        let value = match parsed.conversion {
            None => value,
            Some(conversion @ ('s' | 'r' | 'a')) => convert(&value, conversion)?.into(),
            Some(other) => return Err(Error::value_error(format!("Unknown conversion specifier {other}"))),
        };
        let too_deep = || Error::value_error("Max string recursion exceeded");
        let spec = self.expand(parsed.spec, nesting_left.checked_sub(1).ok_or_else(too_deep)?)?;
        match &value {
            _ if !self.escape => field(&value, &spec),
            Value::Markup(text) if spec.is_empty() => Ok(text.to_string()),
            Value::Markup(_) => Err(Error::value_error("Unsupported format specification for Markup.")),
            _ => Ok(html::escape_text(&field(&value, &spec)?)),
        }
    }

    fn look_up(&mut self, name: &str) -> Result<Value> {
        let (first, mut rest) = split_name(name);
        let mut value = self.argument(first, rest.is_empty())?;
        while !rest.is_empty() {
            let is_attribute = rest.starts_with('.');
            let step;
            (step, rest) = match (rest.strip_prefix('.'), rest.strip_prefix('[')) {
                (Some(after), _) => split_name(after),
                (_, Some(after)) => after.split_once(']').unwrap_or((after, "")),
                _ => {
                    return Err(Error::value_error(
                        "Only '.' or '[' may follow ']' in format field specifier",
                    ));
                }
            };
            if step.is_empty() {
                return Err(Error::value_error("Empty attribute in format string"));
            }
            value = member(value.check_defined()?, step, is_attribute)?;
        }
        Ok(value)
    }

    fn argument(&mut self, name: &str, is_whole_field: bool) -> Result<Value> {
        let position = match (name, position(name), self.automatic) {
            ("", _, Some(next)) => {
                self.automatic = Some(next + 1);
                next
            }
            (_, Some(position), _) if !is_whole_field => position,
            (_, Some(position), None | Some(0)) => {
                self.automatic = None;
                position
            }
            ("", ..) | (_, Some(_), _) => {
                let problem = "cannot switch from manual field specification to automatic field numbering";
                return Err(Error::value_error(problem));
            }
            _ => {
                return self
                    .named
                    .get(name)
                    .ok_or_else(|| Error::new(ErrorKind::Key, Value::from(name).repr()));
            }
        };
        let missing = || Error::new(ErrorKind::Index, "tuple index out of range");
        self.positional.get(position).cloned().ok_or_else(missing)
    }
}

fn split_name(text: &str) -> (&str, &str) {
    text.split_at(text.find(['.', '[']).unwrap_or(text.len()))
}

fn position(text: &str) -> Option<usize> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

fn member(value: &Value, name: &str, is_attribute: bool) -> Result<Value> {
    let position = position(name).filter(|_| !is_attribute);
    let key = position.map_or_else(|| name.into(), Value::from);
    let item = || match value {
        Value::Dict(dict) => dict.get(&key),
        Value::Object(object) => object.item(&key),
        Value::Set(_) => None,
        _ => value.iterate().ok()?.get(position?).cloned(),
    };
    let attribute = || match value {
        _ if name.starts_with('_') => None,
        Value::Object(object) => object.attribute(name),
        _ => methods::attribute(value, name),
    };
    let found = if is_attribute { attribute().or_else(item) } else { item().or_else(attribute) };
    found.ok_or_else(|| {
        let (owner, key) = (value.type_name(), key.repr());
        let problem = match position {
            _ if name.starts_with("__") => {
                format!("access to attribute {key} of '{owner}' object is unsafe.")
            }
            Some(_) => format!("{owner} object has no element {key}"),
            None => format!("'{owner} object' has no attribute {key}"),
        };
        Error::new(ErrorKind::Undefined, problem)
    })
}

/// `{name!conversion:spec}`.
struct Field<'a> {
    name: &'a str,
    conversion: Option<char>,
    spec: &'a str,
}

impl<'a> Field<'a> {
    /// Reads from after the opening brace to the closing one, and also gives what follows.
    fn parse(text: &'a str) -> Result<(Self, &'a str)> {
        let fail = |problem| Err(Error::value_error(problem));
        let mut in_brackets = false;
        let name_end = text.find(|c| {
            in_brackets = c == '[' || (in_brackets && c != ']');
            !in_brackets && "{}!:".contains(c)
        });
        let Some(name_end) = name_end else { return fail("expected '}' before end of string") };
        let mut field = Self { name: &text[..name_end], conversion: None, spec: "" };
        let mut chars = text[name_end..].chars();
        let mut next = chars.next();
        if next == Some('!') {
            (field.conversion, next) = (chars.next(), chars.next());
        }
        match (next, field.conversion) {
            (Some('}'), _) => return Ok((field, chars.as_str())),
            (Some(':'), _) | (None, Some(_)) => {}
            (None, None) => return fail("end of string while looking for conversion specifier"),
            (_, None) => return fail("unexpected '{' in field name"),
            (_, Some(_)) => return fail("expected ':' after conversion specifier"),
        }
        let (rest, mut depth) = (chars.as_str(), 1_i64);
        let end = rest.find(|c| {
            depth += i64::from(c == '{') - i64::from(c == '}');
            depth == 0
        });
        let Some(end) = end else { return fail("unmatched '{' in format spec") };
        field.spec = &rest[..end];
        Ok((field, &rest[end + 1..]))
    }
}

/// Python's `format(value, spec)`.
pub fn field(value: &Value, spec: &str) -> Result<String> {
    if spec.is_empty() {
        return convert(value, 's');
    }
    let parse = || Spec::parse(spec, value.type_name());
    match (value.check_defined()?, value.to_bigint()) {
        (Value::Str(text) | Value::Markup(text), _) => text_field(value, text, &parse()?),
        (Value::Float(_), _) => float_field(value, &parse()?),
        (_, Some(number)) => integer_field(value, &number, &parse()?),
        // A date's specification is a `strftime` format.
        (Value::Object(object), _) if let Some(Value::Object(method)) = object.attribute("strftime") => {
            Ok(method.call(Args::new([spec]))?.to_string())
        }
        _ => Err(Error::type_error(format!(
            "unsupported format string passed to {}.__format__",
            value.type_name()
        ))),
    }
}

fn unknown_code(value: &Value, kind: char) -> Result<String> {
    Err(Error::value_error(format!(
        "Unknown format code '{kind}' for object of type '{}'",
        value.type_name()
    )))
}

fn text_field(value: &Value, text: &str, spec: &Spec) -> Result<String> {
    spec.check_grouping(spec.kind.unwrap_or('s'))?;
    let refused = match (spec.kind, spec.sign) {
        (Some(kind), _) if kind != 's' => return unknown_code(value, kind),
        (_, Some(' ')) => "Space",
        (_, Some(_)) => "Sign",
        _ if spec.no_negative_zero => "Negative zero coercion (z)",
        _ if spec.alternate => "Alternate form (#)",
        _ if spec.align == Some('=') => "'=' alignment",
        _ => return Ok(spec.text(text)),
    };
    Err(Error::value_error(format!("{refused} not allowed in string format specifier")))
}

fn float_field(value: &Value, spec: &Spec) -> Result<String> {
    spec.check_grouping(spec.kind.unwrap_or('g'))?;
    match spec.kind {
        Some(kind) if !"eEfFgGn%".contains(kind) => unknown_code(value, kind),
        kind => Ok(numeric::float(number::float(value)?, kind, spec)),
    }
}

fn integer_field(value: &Value, number: &BigInt, spec: &Spec) -> Result<String> {
    let kind = spec.kind.unwrap_or('d');
    spec.check_grouping(kind)?;
    let refused = match kind {
        _ if !"bcdnoxX".contains(kind) => return float_field(value, spec),
        _ if spec.precision.is_some() => "Precision not allowed in integer format specifier",
        _ if spec.no_negative_zero => "Negative zero coercion (z) not allowed in integer format specifier",
        'c' if spec.sign.is_some() => "Sign not allowed with integer format specifier 'c'",
        'c' if spec.alternate => "Alternate form (#) not allowed with integer format specifier 'c'",
        'c' => return Ok(spec.pad("", &numeric::character(number)?.to_string(), spec.align.unwrap_or('>'))),
        _ => return Ok(numeric::integer(number, kind, spec)),
    };
    Err(Error::value_error(refused))
}
