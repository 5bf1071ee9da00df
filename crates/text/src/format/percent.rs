//! `template % values`.

use brine_value::{BigInt, Error, ErrorKind, Result, Value};

use super::spec::{Spec, take, take_size};
use super::{convert, numeric};
use crate::flavor::Flavor;
use crate::{check_size, html, number};

/// `template % values`, where `values` is a tuple, a dict or a single value.
pub fn percent(template: &str, values: &Value) -> Result<String> {
    interpolate(Flavor::Str, template, values)
}

/// [`percent`] for a `str`, `bytes` or `Markup` template. The last escapes what it takes in.
pub fn modulo(template: &Value, values: &Value) -> Result<Value> {
    let (flavor, text) = Flavor::of(template).ok_or_else(|| template.expected("text"))?;
    Ok(flavor.value(interpolate(flavor, &text, values)?))
}

fn interpolate(flavor: Flavor, template: &str, values: &Value) -> Result<String> {
    let pending = match values {
        Value::Tuple(items) => items.iter().rev().cloned().collect(),
        single => vec![single.clone()],
    };
    let mut reader = Reader { flavor, template, rest: template, values, pending };
    let mut out = String::new();
    while let Some((literal, directive)) = reader.rest.split_once('%') {
        reader.rest = directive;
        out += literal;
        out += &reader.directive()?;
        check_size(out.len())?;
    }
    if !reader.pending.is_empty() && !reader.has_mapping() {
        let what = if flavor == Flavor::Bytes { "bytes" } else { "string" };
        return Err(Error::type_error(format!("not all arguments converted during {what} formatting")));
    }
    Ok(out + reader.rest)
}

struct Reader<'a> {
    flavor: Flavor,
    template: &'a str,
    rest: &'a str,
    values: &'a Value,
    /// The values not yet used, the next one last.
    pending: Vec<Value>,
}

impl Reader<'_> {
    /// Python takes whatever can be subscripted for a mapping, lists included.
    fn has_mapping(&self) -> bool {
        matches!(self.values, Value::Dict(_) | Value::List(_))
    }

    fn next_value(&mut self) -> Result<Value> {
        self.pending.pop().ok_or_else(|| Error::type_error("not enough arguments for format string"))
    }

    fn directive(&mut self) -> Result<String> {
        if take(&mut self.rest, "%").is_some() {
            return Ok("%".into());
        }
        if take(&mut self.rest, "(").is_some() {
            self.pending = vec![self.named_value()?];
        }
        let spec = self.spec()?;
        take(&mut self.rest, "hlL");
        let mut chars = self.rest.chars();
        let kind = chars.next().ok_or_else(|| Error::value_error("incomplete format"))?;
        self.rest = chars.as_str();
        let value = self.next_value()?;
        self.write(&value, kind, spec)
    }

    fn named_value(&mut self) -> Result<Value> {
        if !self.has_mapping() {
            self.values.check_defined()?;
            return Err(Error::type_error("format requires a mapping"));
        }
        let mut depth = 1_i64;
        let end = self.rest.find(|c| {
            depth += i64::from(c == '(') - i64::from(c == ')');
            depth == 0
        });
        let end = end.ok_or_else(|| Error::value_error("incomplete format key"))?;
        let key =
            if self.flavor == Flavor::Bytes { Flavor::Bytes } else { Flavor::Str }.value(&self.rest[..end]);
        self.rest = &self.rest[end + 1..];
        let not_a_dict = || Error::type_error("list indices must be integers or slices, not str");
        let dict = self.values.as_dict().ok_or_else(not_a_dict)?;
        dict.get(&key).ok_or_else(|| Error::new(ErrorKind::Key, key.repr()))
    }

    fn spec(&mut self) -> Result<Spec> {
        let mut spec = Spec { align: Some('>'), ..Spec::default() };
        while let Some(flag) = take(&mut self.rest, "-+ #0") {
            match flag {
                '-' => spec.align = Some('<'),
                '#' => spec.alternate = true,
                '0' => spec.zero = true,
                _ => spec.sign = spec.sign.max(Some(flag)),
            }
        }
        let width = self.size()?;
        spec.width = check_size(width.unsigned_abs() as usize)?;
        if width < 0 || spec.align == Some('<') {
            (spec.align, spec.zero) = (Some('<'), false);
        } else if spec.zero {
            spec.align = Some('=');
        }
        if take(&mut self.rest, ".").is_some() {
            spec.precision = Some(check_size(self.size()?.max(0) as usize)?);
        }
        Ok(spec)
    }

    fn size(&mut self) -> Result<i64> {
        match take(&mut self.rest, "*") {
            Some(_) => self.next_value()?.as_i64().ok_or_else(|| Error::type_error("* wants int")),
            None => Ok(take_size(&mut self.rest)?.unwrap_or(0) as i64),
        }
    }

    fn write(&self, value: &Value, kind: char, spec: Spec) -> Result<String> {
        let text = match kind {
            'd' | 'i' | 'u' | 'o' | 'x' | 'X' => {
                return Ok(numeric::integer(&integer(value, kind)?, kind, &spec));
            }
            'e' | 'E' | 'f' | 'F' | 'g' | 'G' => return Ok(numeric::float(real(value)?, Some(kind), &spec)),
            'c' => return Ok(Spec { zero: false, precision: None, ..spec }.text(&self.character(value)?)),
            's' | 'b' if self.flavor == Flavor::Bytes => {
                self.flavor.read(value).map(String::from).ok_or_else(|| {
                    Error::type_error(format!("%b requires a bytes-like object, not '{}'", value.type_name()))
                })?
            }
            'r' if self.flavor == Flavor::Bytes => convert(value, 'a')?,
            's' | 'r' | 'a' => match (self.flavor, value, kind) {
                (Flavor::Markup, Value::Markup(text), 's') => text.to_string(),
                (Flavor::Markup, ..) => html::escape_text(&convert(value, kind)?),
                _ => convert(value, kind)?,
            },
            _ => {
                let index = self.template.chars().count() - self.rest.chars().count() - 1;
                let (shown, code) = (if matches!(kind, ' '..='~') { kind } else { '?' }, u32::from(kind));
                let problem = format!("unsupported format character '{shown}' ({code:#x}) at index {index}");
                return Err(Error::value_error(problem));
            }
        };
        Ok(Spec { zero: false, ..spec }.text(&text))
    }

    fn character(&self, value: &Value) -> Result<String> {
        match (value.check_defined()?.to_bigint(), self.flavor.read(value)) {
            (Some(code), _) => numeric::character(&code).map(String::from),
            (_, Some(text)) if text.chars().count() == 1 => Ok(text.into_owned()),
            _ => Err(Error::type_error("%c requires int or char")),
        }
    }
}

fn integer(value: &Value, kind: char) -> Result<BigInt> {
    let decimal = matches!(kind, 'd' | 'i' | 'u');
    match value.check_defined()? {
        Value::Float(number) if decimal => number::truncate(*number),
        other => other.to_bigint().ok_or_else(|| {
            let wanted = if decimal { "a real number" } else { "an integer" };
            Error::type_error(format!("%{kind} format: {wanted} is required, not {}", other.type_name()))
        }),
    }
}

fn real(value: &Value) -> Result<f64> {
    match value.check_defined()?.as_f64() {
        Some(_) => number::float(value),
        None => Err(Error::type_error(format!("must be real number, not {}", value.type_name()))),
    }
}
