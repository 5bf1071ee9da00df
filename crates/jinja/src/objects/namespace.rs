//! Objects that are a set of attributes.

use std::fmt::Write;

use brine_value::{Dict, Object, Str, Value, repr};

use crate::limits::Bounded;

/// What `namespace()` makes.
pub struct Namespace(pub Dict);

impl Object for Namespace {
    fn type_name(&self) -> &'static str {
        "Namespace"
    }

    fn repr(&self) -> String {
        let mut shown = Bounded::default();
        write!(shown, "<Namespace {:?}>", self.0).map_or_else(|_| "<Namespace ...>".into(), |()| shown.0)
    }

    fn held(&self) -> Vec<Value> {
        vec![self.0.clone().into()]
    }

    fn attribute(&self, name: &str) -> Option<Value> {
        self.0.get(name)
    }
}

/// An imported template: its top-level names and its output.
pub struct Module {
    pub name: Str,
    pub exports: Dict,
    pub body: Str,
}

impl Object for Module {
    fn type_name(&self) -> &'static str {
        "TemplateModule"
    }

    fn repr(&self) -> String {
        format!("<TemplateModule {}>", repr::text(&self.name))
    }

    fn text(&self) -> String {
        self.body.to_string()
    }

    fn held(&self) -> Vec<Value> {
        vec![self.exports.clone().into()]
    }

    fn attribute(&self, name: &str) -> Option<Value> {
        self.exports.get(name)
    }
}
