//! Python's two ways to format: `template % values` and `template.format(...)`.

mod braces;
mod numeric;
mod percent;
mod spec;

pub(crate) use braces::format_as;
pub use braces::{field, format};
pub use percent::{modulo, percent};

use std::fmt;

use brine_value::{Result, Value};

/// `str(value)`, `repr(value)` or `ascii(value)`, for `s`, `r` or `a`.
fn convert(value: &Value, conversion: char) -> Result<String> {
    if conversion == 's'
        && matches!(value.check_defined()?, Value::Str(_) | Value::Markup(_) | Value::Object(_))
    {
        return Ok(value.to_string());
    }
    // Shared containers can make a small value print at any length.
    let mut out = Bounded::new(crate::MAX_TEXT);
    if brine_value::repr::write(&mut out, value).is_err() {
        crate::check_size(usize::MAX)?;
    }
    Ok(if conversion == 'a' { out.text.chars().map(ascii).collect() } else { out.text })
}

fn ascii(c: char) -> String {
    match u32::from(c) {
        ..0x80 => c.to_string(),
        code @ ..0x100 => format!("\\x{code:02x}"),
        code @ ..0x1_0000 => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    }
}

/// A string that refuses to grow past a number of bytes.
pub(crate) struct Bounded {
    pub text: String,
    limit: usize,
}

impl Bounded {
    pub fn new(limit: usize) -> Self {
        Self { text: String::new(), limit }
    }
}

impl fmt::Write for Bounded {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        if self.text.len() + more.len() > self.limit {
            return Err(fmt::Error);
        }
        self.text += more;
        Ok(())
    }
}
