//! Things to call.

use std::sync::Arc;

use brine_value::{Args, Error, Object, Result, Str, Value, repr};

use crate::ast::{Code, Macro};

/// A scope that a render has kept for later.
#[derive(Clone, Copy)]
pub struct Handle {
    pub render: u64,
    pub index: usize,
}

impl Handle {
    pub fn out_of_reach() -> Error {
        Error::render("a macro can be called only by templates in the render that defined it")
    }
}

pub struct MacroRef {
    pub code: Arc<Code>,
    /// An index into [`Code::macros`].
    pub index: usize,
    pub closure: Handle,
}

impl MacroRef {
    pub fn definition(&self) -> &Macro {
        &self.code.macros[self.index]
    }
}

impl Object for MacroRef {
    fn type_name(&self) -> &'static str {
        "Macro"
    }

    fn repr(&self) -> String {
        format!("<Macro {}>", self.definition().name.as_deref().map_or("anonymous".into(), repr::text))
    }

    fn attribute(&self, name: &str) -> Option<Value> {
        let definition = self.definition();
        Some(match name {
            "name" => definition.name.clone().into(),
            "arguments" => {
                Value::tuple(definition.parameters.iter().map(|parameter| (&parameter.name).into()))
            }
            "catch_kwargs" => definition.kwargs.is_some().into(),
            "catch_varargs" => definition.varargs.is_some().into(),
            "caller" => definition.caller.is_some().into(),
            _ => return None,
        })
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, _args: Args) -> Result<Value> {
        Err(Handle::out_of_reach())
    }
}

/// `self`, whose members are the template's blocks.
pub struct Blocks(pub Handle);

impl Object for Blocks {
    fn type_name(&self) -> &'static str {
        "TemplateReference"
    }
}

/// `self.name` or `super`.
pub struct BlockRef {
    pub closure: Handle,
    pub name: Str,
    /// How many overriding definitions to pass over.
    pub level: usize,
}

impl Object for BlockRef {
    fn type_name(&self) -> &'static str {
        "BlockReference"
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, _args: Args) -> Result<Value> {
        Err(Handle::out_of_reach())
    }
}

/// A built-in function, or a method together with what it works on.
pub struct Native {
    pub name: &'static str,
    pub owner: Value,
    pub run: fn(&Value, Args) -> Result<Value>,
}

impl Native {
    pub fn value(name: &'static str, owner: Value, run: fn(&Value, Args) -> Result<Value>) -> Value {
        Value::object(Self { name, owner, run })
    }
}

impl Object for Native {
    fn type_name(&self) -> &'static str {
        if self.owner.is_none() { "function" } else { "method" }
    }

    fn repr(&self) -> String {
        format!("<{} {}>", self.type_name(), self.name)
    }

    fn held(&self) -> Vec<Value> {
        vec![self.owner.clone()]
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, args: Args) -> Result<Value> {
        (self.run)(&self.owner, args)
    }
}
