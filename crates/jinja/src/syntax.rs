//! The options that decide how a template's text is read.

use std::borrow::Cow;

use brine_value::{Result, Value};

/// The fields have the names and defaults of Jinja's `Environment` arguments.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Syntax {
    pub block_start_string: Cow<'static, str>,
    pub block_end_string: Cow<'static, str>,
    pub variable_start_string: Cow<'static, str>,
    pub variable_end_string: Cow<'static, str>,
    pub comment_start_string: Cow<'static, str>,
    pub comment_end_string: Cow<'static, str>,
    pub line_statement_prefix: Option<Cow<'static, str>>,
    pub line_comment_prefix: Option<Cow<'static, str>>,
    pub trim_blocks: bool,
    pub lstrip_blocks: bool,
    pub newline_sequence: Cow<'static, str>,
    pub keep_trailing_newline: bool,
}

impl Default for Syntax {
    fn default() -> Self {
        Self {
            block_start_string: "{%".into(),
            block_end_string: "%}".into(),
            variable_start_string: "{{".into(),
            variable_end_string: "}}".into(),
            comment_start_string: "{#".into(),
            comment_end_string: "#}".into(),
            line_statement_prefix: None,
            line_comment_prefix: None,
            trim_blocks: false,
            lstrip_blocks: false,
            newline_sequence: "\n".into(),
            keep_trailing_newline: false,
        }
    }
}

impl Syntax {
    /// Sets the option of this name from a configuration value. Gives `false` if there is none such.
    pub fn set(&mut self, name: &str, value: &Value) -> Result<bool> {
        let text = || value.to::<String>().map(Cow::Owned).map_err(|error| error.context(name));
        let prefix = || if value.is_none() { Ok(None) } else { text().map(Some) };
        match name {
            "block_start_string" => self.block_start_string = text()?,
            "block_end_string" => self.block_end_string = text()?,
            "variable_start_string" => self.variable_start_string = text()?,
            "variable_end_string" => self.variable_end_string = text()?,
            "comment_start_string" => self.comment_start_string = text()?,
            "comment_end_string" => self.comment_end_string = text()?,
            "line_statement_prefix" => self.line_statement_prefix = prefix()?,
            "line_comment_prefix" => self.line_comment_prefix = prefix()?,
            "trim_blocks" => self.trim_blocks = value.is_truthy(),
            "lstrip_blocks" => self.lstrip_blocks = value.is_truthy(),
            "newline_sequence" => self.newline_sequence = text()?,
            "keep_trailing_newline" => self.keep_trailing_newline = value.is_truthy(),
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub(crate) fn check(&self) -> Result<(), &'static str> {
        let starts = [&self.block_start_string, &self.variable_start_string, &self.comment_start_string];
        let ends = [&self.block_end_string, &self.variable_end_string, &self.comment_end_string];
        let prefixes = self.line_statement_prefix.iter().chain(&self.line_comment_prefix);
        if starts.into_iter().chain(ends).chain(prefixes).any(|delimiter| delimiter.is_empty()) {
            return Err("a Jinja delimiter or line prefix may not be empty.");
        }
        if starts[0] == starts[1] || starts[1] == starts[2] || starts[0] == starts[2] {
            return Err("block, variable and comment start strings must be different.");
        }
        if !matches!(&*self.newline_sequence, "\n" | "\r\n" | "\r") {
            return Err("newline_sequence must be one of '\\n', '\\r\\n', or '\\r'.");
        }
        Ok(())
    }
}
