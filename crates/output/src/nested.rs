//! The `nested` outputter, and `no_return`, which is its like in red.

use std::fmt::{Display, Write};

use brine_value::{Dict, MAX_DEPTH, Value};

use crate::Settings;
use crate::palette::Colour;

pub fn render(data: &Value, indent: usize, failed: bool, settings: &Settings) -> String {
    let mut tree = Tree { out: String::new(), failed, settings };
    tree.value(data, indent, "");
    tree.out.truncate(tree.out.trim_end().len());
    tree.out
}

struct Tree<'a> {
    out: String,
    failed: bool,
    settings: &'a Settings,
}

impl Tree<'_> {
    fn line(&mut self, indent: usize, colour: Colour, text: impl Display, suffix: &str) {
        let palette = &self.settings.palette;
        let _ = writeln!(
            self.out,
            "{:indent$}{}{text}{}{suffix}",
            "",
            palette.code(colour),
            palette.code(Colour::End)
        );
    }

    fn frame(&self, usual: Colour) -> Colour {
        if self.failed { Colour::Red } else { usual }
    }

    fn value(&mut self, value: &Value, indent: usize, bullet: &str) {
        match value {
            Value::None | Value::Bool(_) | Value::Int(_) | Value::BigInt(_) | Value::Float(_) => {
                self.line(indent, Colour::LightYellow, format_args!("{bullet}{value}"), "");
            }
            Value::Bytes(bytes) => match str::from_utf8(bytes) {
                Ok(text) => self.text(text, indent, bullet),
                Err(_) => self.text(&value.repr(), indent, bullet),
            },
            _ if indent > 4 * MAX_DEPTH => self.text("...", indent, bullet),
            Value::Dict(dict) => brine_value::grow(|| self.dict(dict, indent, bullet)),
            Value::List(_) | Value::Tuple(_) | Value::Set(_) => {
                brine_value::grow(|| self.list(&value.iterate().unwrap_or_default(), indent));
            }
            _ => self.text(&value.to_string(), indent, bullet),
        }
    }

    fn text(&mut self, text: &str, indent: usize, bullet: &str) {
        let (settings, width) = (self.settings, bullet.len());
        for (index, line) in brine_text::methods::splitlines(text, false).into_iter().enumerate() {
            let lead = if index == 0 { bullet } else { "" };
            self.line(indent, Colour::Green, format_args!("{lead:width$}{}", settings.tame(line)), "");
        }
    }

    fn list(&mut self, items: &[Value], indent: usize) {
        for item in items {
            if matches!(item, Value::List(_) | Value::Tuple(_) | Value::Dict(_)) {
                self.line(indent, self.frame(Colour::Green), "|_", "");
                self.value(item, indent + 2, "");
            } else {
                self.value(item, indent, "- ");
            }
        }
    }

    fn dict(&mut self, dict: &Dict, indent: usize, bullet: &str) {
        let colour = self.frame(Colour::Cyan);
        if indent > 0 {
            self.line(indent, colour, "----------", "");
        }
        for (key, value) in in_display_order(dict) {
            self.line(indent, colour, format!("{bullet}{}", self.settings.tame(&key.to_string())), ":");
            self.value(&value, indent + 4, "");
        }
    }
}

/// Sorted by key, unless the dict is an ordered one. Keys of mixed types sort as text.
fn in_display_order(dict: &Dict) -> Vec<(Value, Value)> {
    let entries = dict.entries();
    let pairs = || entries.iter().map(|(key, value)| (key.clone(), value.clone()));
    if dict.is_ordered() {
        return pairs().collect();
    }
    let sorted_by = |rank: fn(&Value) -> Value| {
        Value::sorted_by_key(pairs().map(|pair| (rank(&pair.0), pair)).collect(), false)
    };
    sorted_by(Value::clone).or_else(|_| sorted_by(|key| key.to_string().into())).unwrap_or_default()
}

/// `{minion: why it is silent}`.
pub fn no_return(data: &Dict, settings: &Settings) -> String {
    let mut out = String::new();
    for (minion, reason) in in_display_order(data) {
        let _ = writeln!(out, "{}:", settings.palette.paint(Colour::Cyan, minion));
        for line in reason.to_string().split('\n') {
            let _ = writeln!(out, "{}", settings.palette.paint(Colour::Red, format_args!("    {line}")));
        }
    }
    out
}
