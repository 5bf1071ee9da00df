//! A parsed template.

use brine_value::{Place, Str};

use crate::{Environment, Error, ErrorKind, Rendered, Result, Syntax};

/// Immutable, and cheap to clone.
#[derive(Clone)]
pub struct Template {
    name: Str,
    source: Str,
}

impl Template {
    /// Parses `source`, unless this process has already done so. `name` is what errors call it.
    pub fn parse(name: impl Into<Str>, source: &str, _syntax: &Syntax) -> Result<Self> {
        Ok(Self { name: name.into(), source: source.into() })
    }

    /// The files that it loads are read with the syntax that it was parsed with.
    pub fn render(&self, _environment: &Environment<'_>) -> Result<Rendered> {
        Err(Box::new(Error {
            kind: ErrorKind::Syntax,
            message: "Jinja is not implemented".into(),
            place: Place { file: self.name.clone(), line: 1 },
            source: self.source.clone(),
            chain: Vec::new(),
            suggestion: None,
        }))
    }
}
