//! The `salt` variable: `salt['cmd.run']` and `salt.cmd.run`.

use std::sync::Arc;

use brine_value::{Args, Object, Result, Str, Value};

use crate::Functions;

pub(crate) fn functions(functions: &Arc<dyn Functions>) -> Value {
    Value::object(Salt(functions.clone()))
}

pub(super) fn function(functions: &Arc<dyn Functions>, name: &str) -> Option<Value> {
    functions.has(name).then(|| Value::object(Function { functions: functions.clone(), name: name.into() }))
}

struct Salt(Arc<dyn Functions>);

impl Object for Salt {
    fn type_name(&self) -> &'static str {
        "salt.utils.templates.AliasedLoader"
    }

    fn attribute(&self, name: &str) -> Option<Value> {
        match name {
            "__dir__" => {
                let names = self.0.names();
                let modules = names.iter().filter_map(|name| name.split('.').next());
                Some(Value::List(names.iter().map(String::as_str).chain(modules).collect()))
            }
            "get" => Some(Value::object(Method::Get(self.0.clone()))),
            "keys" => Some(Value::object(Method::Keys(self.0.clone()))),
            _ if name.contains('.') => function(&self.0, name),
            _ => self
                .0
                .has_module(name)
                .then(|| Value::object(Module { functions: self.0.clone(), name: name.into() })),
        }
    }

    fn item(&self, key: &Value) -> Option<Value> {
        self.attribute(key.as_str()?)
    }

    fn contains(&self, needle: &Value) -> Option<bool> {
        Some(needle.as_str().is_some_and(|name| self.0.has(name)))
    }

    fn is_iterable(&self) -> bool {
        true
    }

    fn items(&self) -> Option<Result<Vec<Value>>> {
        Some(Ok(sorted_names(&*self.0)))
    }
}

fn sorted_names(functions: &dyn Functions) -> Vec<Value> {
    let mut names = functions.names();
    names.sort();
    names.into_iter().map(Value::from).collect()
}

/// What `salt` has of a dict's methods.
enum Method {
    Get(Arc<dyn Functions>),
    Keys(Arc<dyn Functions>),
}

impl Object for Method {
    fn type_name(&self) -> &'static str {
        "method"
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, args: Args) -> Result<Value> {
        match self {
            Self::Get(functions) => {
                let ([name], [default]) = args.bind("get", ["key"], ["default"])?;
                Ok(name.as_str().and_then(|name| function(functions, name)).or(default).unwrap_or_default())
            }
            Self::Keys(functions) => args.bind("keys", [], []).map(|_| sorted_names(&**functions).into()),
        }
    }
}

struct Module {
    functions: Arc<dyn Functions>,
    name: Str,
}

impl Object for Module {
    fn type_name(&self) -> &'static str {
        "salt.loader.lazy.LoadedMod"
    }

    fn attribute(&self, name: &str) -> Option<Value> {
        if name != "__dir__" {
            return function(&self.functions, &format!("{}.{name}", self.name));
        }
        let names = self.functions.names();
        Some(Value::List(
            names.iter().filter_map(|name| name.strip_prefix(&*self.name)?.strip_prefix('.')).collect(),
        ))
    }

    fn item(&self, key: &Value) -> Option<Value> {
        self.attribute(key.as_str()?)
    }
}

struct Function {
    functions: Arc<dyn Functions>,
    name: Str,
}

impl Object for Function {
    fn type_name(&self) -> &'static str {
        "salt.loader.lazy.LoadedFunc"
    }

    fn repr(&self) -> String {
        format!("<LoadedFunc name='{}'>", self.name)
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, args: Args) -> Result<Value> {
        self.functions.call(&self.name, args)
    }

    fn ignores_text(&self) -> bool {
        self.functions.ignores_text(&self.name)
    }
}
