//! What a missing variable or member evaluates to.

use std::cmp::Ordering;

use brine_value::{Error, ErrorKind, Object, Result, Str, Value, repr};

/// How the message of a sandbox violation starts.
pub const UNSAFE_PREFIX: &str = "access to attribute ";

/// Each names the owner's type rather than hold the owner, which it may later be put into.
pub enum Reason {
    Variable(Str),
    Attribute(&'static str, Str),
    /// A key that is not text, as `repr` shows it.
    Element(&'static str, String),
    Unsafe(&'static str, Str),
    Other(String),
}

/// A strict one fails at any use. A lenient one may be printed, tested, iterated and compared.
pub struct Undefined {
    pub reason: Reason,
    pub strict: bool,
}

impl Undefined {
    /// The outcome of `a if false`, which is never strict.
    pub fn missing_else(line: u32) -> Value {
        let message = format!(
            "the inline if-expression on line {line} evaluated to false and no else section was defined."
        );
        Value::object(Self { reason: Reason::Other(message), strict: false })
    }

    fn error(&self) -> Error {
        let message = match &self.reason {
            Reason::Variable(name) => format!("{} is undefined", repr::text(name)),
            Reason::Attribute(owner, name) => {
                format!("'{}' has no attribute {}", describe(owner), repr::text(name))
            }
            Reason::Element(owner, key) => format!("{} has no element {key}", describe(owner)),
            Reason::Unsafe(owner, name) => format!("{UNSAFE_PREFIX}'{name}' of '{owner}' object is unsafe."),
            Reason::Other(message) => message.clone(),
        };
        Error::new(ErrorKind::Undefined, message)
    }
}

fn describe(type_name: &str) -> String {
    let module = match type_name {
        "NoneType" => return "None".into(),
        "OrderedDict" => "collections.",
        "Markup" => "markupsafe.",
        "Namespace" | "Cycler" | "Joiner" => "jinja2.utils.",
        "LoopContext" | "Macro" | "TemplateReference" | "BlockReference" => "jinja2.runtime.",
        "TemplateModule" => "jinja2.environment.",
        _ => "",
    };
    format!("{module}{type_name} object")
}

/// Fails for an undefined value, even a lenient one.
pub fn require(value: &Value) -> Result<&Value> {
    value.as_object::<Undefined>().map_or_else(|| value.check_defined(), |undefined| Err(undefined.error()))
}

pub fn is_undefined(value: &Value) -> bool {
    value.as_object::<Undefined>().is_some() || value.check_defined().is_err()
}

impl Object for Undefined {
    fn type_name(&self) -> &'static str {
        if self.strict { "StrictUndefined" } else { "Undefined" }
    }

    fn repr(&self) -> String {
        "Undefined".into()
    }

    fn text(&self) -> String {
        String::new()
    }

    fn undefined(&self) -> Option<Error> {
        self.strict.then(|| self.error())
    }

    fn is_truthy(&self) -> bool {
        false
    }

    fn length(&self) -> Option<usize> {
        (!self.strict).then_some(0)
    }

    fn items(&self) -> Option<Result<Vec<Value>>> {
        Some(self.undefined().map_or(Ok(Vec::new()), Err))
    }

    fn is_iterable(&self) -> bool {
        true
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, _args: brine_value::Args) -> Result<Value> {
        Err(self.error())
    }

    fn compare(&self, other: &Value) -> Option<Ordering> {
        other.as_object::<Self>().filter(|other| !self.strict && !other.strict).map(|_| Ordering::Equal)
    }
}
