//! The methods of `str`, `Markup` and `bytes` that search, pad and substitute.

use std::borrow::Cow;

use brine_value::{Dict, Error, Result, Value};

use super::{Call, case, encoding, integer_or, split, window};
use crate::flavor::Flavor;
use crate::{check_size, format, html, number};

pub(super) type Method = fn(&Text, Call) -> Result<Value>;

/// The value that a method was called on.
pub(super) struct Text<'a> {
    pub flavor: Flavor,
    pub text: Cow<'a, str>,
}

pub(super) fn method(value: &Value, name: &str) -> Option<Method> {
    let own = match value {
        Value::Str(_) => str_method(name),
        Value::Markup(_) => str_method(name).or_else(|| markup_method(name)),
        Value::Bytes(_) => encoding::bytes_method(name),
        _ => return None,
    };
    own.or_else(|| split::method(name)).or_else(|| common_method(name)).or_else(|| case::method(name))
}

fn common_method(name: &str) -> Option<Method> {
    Some(match name {
        "startswith" => |this, call| this.has_affix(call, |text, affix| text.starts_with(affix)),
        "endswith" => |this, call| this.has_affix(call, |text, affix| text.ends_with(affix)),
        "removeprefix" => |this, call| this.remove(call, |text, affix| text.strip_prefix(affix)),
        "removesuffix" => |this, call| this.remove(call, |text, affix| text.strip_suffix(affix)),
        "find" | "rfind" | "index" | "rindex" => |this, call| this.find(call),
        "count" => |this, call| this.count(call),
        "replace" => |this, call| this.replace(call),
        "join" => |this, call| this.join(call),
        "ljust" => |this, call| this.pad(call, |_, _| 0),
        "rjust" => |this, call| this.pad(call, |room, _| room),
        "center" => |this, call| this.pad(call, |room, width| room / 2 + (room & width & 1)),
        "zfill" => |this, call| this.zfill(call),
        "expandtabs" => |this, call| this.expand_tabs(call),
        _ => return None,
    })
}

fn str_method(name: &str) -> Option<Method> {
    Some(match name {
        "format" => |this, call| this.format(&call.args.positional, &call.args.keywords_dict()),
        "format_map" => |this, call| this.format(&[], &call.one()?.to()?),
        "encode" => encoding::encode,
        "maketrans" => |_, call| encoding::make_table(call),
        "translate" => encoding::translate,
        _ => return case::str_method(name),
    })
}

fn markup_method(name: &str) -> Option<Method> {
    Some(match name {
        "unescape" => |this, call| call.giving(|| html::unescape(&this.text)),
        "striptags" => |this, call| call.giving(|| html::strip_tags(&this.text)),
        "escape" => |_, call| Ok(Value::Markup(html::escape(call.one()?.check_defined()?))),
        _ => return None,
    })
}

impl<'a> Text<'a> {
    pub fn of(value: &'a Value) -> Result<Self> {
        Flavor::of(value).map(|(flavor, text)| Self { flavor, text }).ok_or_else(|| value.expected("text"))
    }

    /// An argument that must be text of the same kind. `subject` starts the error.
    pub fn argument<'v>(&self, value: &'v Value, subject: &str) -> Result<Cow<'v, str>> {
        self.flavor.read(value.check_defined()?).ok_or_else(|| {
            Error::type_error(match self.flavor {
                Flavor::Bytes => format!("a bytes-like object is required, not '{}'", value.type_name()),
                _ => format!("{subject}must be str, not {}", value.type_name()),
            })
        })
    }

    /// `Markup` escapes what is put into it.
    fn admit(&self, value: Value) -> Result<Value> {
        Ok(if self.flavor == Flavor::Markup { html::escape(value.check_defined()?).into() } else { value })
    }

    fn length(&self) -> usize {
        self.text.chars().count()
    }

    /// The part to search and how many characters precede it, unless it starts past its end.
    fn part(&self, bounds: [Option<Value>; 2]) -> Result<Option<(usize, &str)>> {
        if bounds.iter().all(Option::is_none) {
            return Ok(Some((0, &self.text)));
        }
        let range = window(bounds, self.length())?;
        let offset = |index| self.text.char_indices().nth(index).map_or(self.text.len(), |(at, _)| at);
        Ok((range.start <= range.end)
            .then(|| (range.start, &self.text[offset(range.start)..offset(range.end)])))
    }

    fn needle<'v>(&self, value: &'v Value) -> Result<Cow<'v, str>> {
        match value.as_i64().filter(|_| self.flavor == Flavor::Bytes).map(u8::try_from) {
            Some(Ok(byte)) => Ok(char::from(byte).to_string().into()),
            Some(Err(_)) => Err(Error::value_error("byte must be in range(0, 256)")),
            None => self.argument(value, ""),
        }
    }

    fn has_affix(&self, call: Call, has: fn(&str, &str) -> bool) -> Result<Value> {
        let name = call.name;
        let ([affix], bounds) = call.take()?;
        let affixes = match affix.check_defined()? {
            Value::Tuple(affixes) => affixes,
            single => std::slice::from_ref(single),
        };
        let part = self.part(bounds)?;
        for affix in affixes {
            let Some(text) = self.flavor.read(affix.check_defined()?) else {
                let (wanted, found) =
                    (if self.flavor == Flavor::Bytes { "bytes" } else { "str" }, affix.type_name());
                let problem =
                    format!("{name} first arg must be {wanted} or a tuple of {wanted}, not {found}");
                return Err(Error::type_error(problem));
            };
            if part.is_some_and(|(_, part)| has(part, &text)) {
                return Ok(true.into());
            }
        }
        Ok(false.into())
    }

    fn remove(&self, call: Call, strip: for<'t> fn(&'t str, &str) -> Option<&'t str>) -> Result<Value> {
        let subject = format!("{}() argument ", call.name);
        Ok(self
            .flavor
            .value(strip(&self.text, &self.argument(&call.one()?, &subject)?).unwrap_or(&self.text)))
    }

    fn find(&self, call: Call) -> Result<Value> {
        let name = call.name;
        let ([needle], bounds) = call.take()?;
        let needle = self.needle(&needle)?;
        let found = self.part(bounds)?.and_then(|(skipped, part)| {
            let at = if name.starts_with('r') { part.rfind(&*needle) } else { part.find(&*needle) };
            Some(skipped + part[..at?].chars().count())
        });
        match found {
            Some(index) => Ok(index.into()),
            None if name.ends_with("find") => Ok((-1).into()),
            None if self.flavor == Flavor::Bytes => Err(Error::value_error("subsection not found")),
            None => Err(Error::value_error("substring not found")),
        }
    }

    fn count(&self, call: Call) -> Result<Value> {
        let ([needle], bounds) = call.take()?;
        let needle = self.needle(&needle)?;
        Ok(self.part(bounds)?.map_or(0, |(_, part)| part.matches(&*needle).count()).into())
    }

    fn replace(&self, call: Call) -> Result<Value> {
        let ([old, new], [count]) = call.take()?;
        let new = self.admit(new)?;
        let (old, new) =
            (self.argument(&old, "replace() argument 1 ")?, self.argument(&new, "replace() argument 2 ")?);
        let count = usize::try_from(integer_or(count, -1)?).unwrap_or(usize::MAX);
        if let Some(growth @ 1..) = new.len().checked_sub(old.len()) {
            check_size(self.text.matches(&*old).take(count).count().saturating_mul(growth))?;
        }
        Ok(self.flavor.value(self.text.replacen(&*old, &new, count)))
    }

    fn join(&self, call: Call) -> Result<Value> {
        let items = call.one()?;
        let items = match items.check_defined()? {
            Value::Object(_) => items.iterate()?,
            _ => items.iterate().map_err(|_| Error::type_error("can only join an iterable"))?,
        };
        let mut out = String::new();
        for (index, item) in items.into_iter().enumerate() {
            let item = self.admit(item)?;
            out += if index == 0 { "" } else { &self.text };
            out += &self.flavor.read(item.check_defined()?).ok_or_else(|| {
                let wanted =
                    if self.flavor == Flavor::Bytes { "a bytes-like object" } else { "str instance" };
                Error::type_error(format!(
                    "sequence item {index}: expected {wanted}, {} found",
                    item.type_name()
                ))
            })?;
            check_size(out.len())?;
        }
        Ok(self.flavor.value(out))
    }

    /// `left` gives how much of the room goes before the text, from the room and the width.
    fn pad(&self, call: Call, left: fn(usize, usize) -> usize) -> Result<Value> {
        let ([width], [fill]) = call.take()?;
        let width = width_of(&width)?;
        let fill = self.admit(fill.unwrap_or_else(|| self.flavor.value(" ")))?;
        let fill = self.argument(&fill, "The fill character ")?;
        if fill.chars().count() != 1 {
            return Err(Error::type_error("The fill character must be exactly one character long"));
        }
        let room = width.saturating_sub(self.length());
        let left = left(room, width);
        Ok(self.flavor.value(fill.repeat(left) + &self.text + &fill.repeat(room - left)))
    }

    fn zfill(&self, call: Call) -> Result<Value> {
        let zeros = "0".repeat(width_of(&call.one()?)?.saturating_sub(self.length()));
        let (sign, digits) = self.text.split_at(self.text.starts_with(['+', '-']).into());
        Ok(self.flavor.value([sign, &zeros, digits].concat()))
    }

    fn expand_tabs(&self, call: Call) -> Result<Value> {
        let [size] = call.named(["tabsize"])?;
        let size = size.as_ref().map_or(Ok(8), width_of)?;
        let (mut out, mut column) = (String::new(), 0_usize);
        for c in self.text.chars() {
            if c == '\t' {
                let spaces = column.checked_rem(size).map_or(0, |used| size - used);
                check_size(out.len() + spaces)?;
                out += &" ".repeat(spaces);
            } else {
                out.push(c);
            }
            // Only the distance from the last tab stop counts.
            column = if matches!(c, '\t' | '\n' | '\r') { 0 } else { column + 1 };
        }
        Ok(self.flavor.value(out))
    }

    fn format(&self, positional: &[Value], named: &Dict) -> Result<Value> {
        Ok(self.flavor.value(format::format_as(self.flavor, &self.text, positional, named)?))
    }
}

fn width_of(value: &Value) -> Result<usize> {
    check_size(usize::try_from(number::index(value)?).unwrap_or(0))
}
