//! What one state says of its run.

use brine_value::{Dict, Value};

#[derive(Clone, Debug)]
pub struct Report {
    /// `None` means that a dry run found changes to make.
    pub result: Option<bool>,
    pub comment: String,
    pub changes: Dict,
    /// Further keys of the result: `warnings`, or a `name` other than the one declared.
    pub extra: Dict,
}

impl Report {
    pub fn new(result: Option<bool>, comment: impl Into<String>) -> Self {
        Self { result, comment: comment.into(), changes: Dict::new(), extra: Dict::new() }
    }

    pub fn success(comment: impl Into<String>) -> Self {
        Self::new(Some(true), comment)
    }

    pub fn failure(comment: impl Into<String>) -> Self {
        Self::new(Some(false), comment)
    }

    pub fn pending(comment: impl Into<String>) -> Self {
        Self::new(None, comment)
    }

    pub fn with_changes(self, changes: Dict) -> Self {
        Self { changes, ..self }
    }

    pub fn warn(&mut self, warning: impl Into<Value>) {
        match self.extra.get("warnings") {
            Some(Value::List(warnings)) => warnings.push(warning),
            _ => drop(self.extra.insert("warnings", vec![warning.into()])),
        }
    }
}
