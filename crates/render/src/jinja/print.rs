//! `{{ value }}` for containers. It differs from Python's `repr` so that YAML reads it back: every
//! dict prints as a plain one, and a dict's text with line breaks or tabs is quoted YAML's way.

use std::fmt::{self, Write};

use brine_value::{Dict, MAX_DEPTH, Value, grow, repr};
use brine_yaml::{ScalarStyle, Style};

pub(super) fn write(out: &mut dyn Write, value: &Value) -> fmt::Result {
    Printer { out }.value(value, 0)
}

struct Printer<'a> {
    out: &'a mut dyn Write,
}

impl Printer<'_> {
    fn value(&mut self, value: &Value, depth: usize) -> fmt::Result {
        match value {
            _ if depth >= MAX_DEPTH => self.out.write_str("..."),
            Value::Dict(dict) => self.dict(dict, depth),
            Value::List(list) => self.items(["[", "]"], &list.items(), depth),
            Value::Tuple(items) => self.items(["(", if items.len() == 1 { ",)" } else { ")" }], items, depth),
            _ => repr::write(&mut self.out, value),
        }
    }

    fn items(&mut self, [open, close]: [&str; 2], items: &[Value], depth: usize) -> fmt::Result {
        self.out.write_str(open)?;
        for (index, item) in items.iter().enumerate() {
            self.out.write_str(if index == 0 { "" } else { ", " })?;
            grow(|| self.value(item, depth + 1))?;
        }
        self.out.write_str(close)
    }

    fn dict(&mut self, dict: &Dict, depth: usize) -> fmt::Result {
        self.out.write_char('{')?;
        for (index, (key, value)) in dict.entries().iter().enumerate() {
            write!(self.out, "{}{key:?}: ", if index == 0 { "" } else { ", " })?;
            match value {
                Value::Str(text) if text.contains(['\n', '\r', '\t']) => {
                    let style = Style { scalars: ScalarStyle::DoubleQuoted, width: -1, ..Style::default() };
                    self.out
                        .write_str(brine_yaml::dump(value, &style).map_err(|_| fmt::Error)?.trim_end())?;
                }
                Value::Object(object) if depth == 0 && object.undefined().is_none() => {
                    self.out.write_str(&object.text())?;
                }
                _ => grow(|| self.value(value, depth + 1))?,
            }
        }
        self.out.write_char('}')
    }
}
