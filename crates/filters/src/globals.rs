//! Functions that every template can call.

use brine_text::methods;
use brine_value::{Args, Dict, Error, Object, Result, Value};

type Make = fn() -> Value;

pub(crate) const GLOBALS: [(&str, Make); 2] =
    [("odict", || Value::object(Function(ordered_dict))), ("raise", || Value::object(Function(raise)))];

struct Function(fn(Args) -> Result<Value>);

impl Object for Function {
    fn type_name(&self) -> &'static str {
        "function"
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, args: Args) -> Result<Value> {
        self.0(args)
    }
}

fn ordered_dict(args: Args) -> Result<Value> {
    let dict = Dict::ordered();
    methods::update(&dict, args)?;
    Ok(dict.into())
}

fn raise(args: Args) -> Result<Value> {
    let ([message], []) = args.bind("raise", ["msg"], [])?;
    Err(Error::value_error(message.check_defined()?.to_string()))
}
