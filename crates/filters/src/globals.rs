//! Functions that every template can call.

use brine_jinja::Context;
use brine_text::methods;
use brine_value::{Args, Dict, Error, Result, Value};

type Function = fn(&mut dyn Context, Args) -> Result<Value>;

pub(crate) const GLOBALS: [(&str, Function); 3] =
    [("odict", ordered_dict), ("raise", raise), ("show_full_context", show_full_context)];

fn ordered_dict(_: &mut dyn Context, args: Args) -> Result<Value> {
    let dict = Dict::ordered();
    methods::update(&dict, args)?;
    Ok(dict.into())
}

fn raise(_: &mut dyn Context, args: Args) -> Result<Value> {
    let ([message], []) = args.bind("raise", ["msg"], [])?;
    // Salt's traceback names the exception, and scripts look for that name.
    Err(Error::value_error(format!("{}\nTemplateError from raise()", message.check_defined()?)))
}

fn show_full_context(context: &mut dyn Context, args: Args) -> Result<Value> {
    args.bind("show_full_context", [], [])?;
    crate::data::simplify(&context.variables().into())
}
