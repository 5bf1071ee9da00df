//! High data: `{id: {module: [function, {argument: value}, ...], __sls__, __env__}}`.
//!
//! It stays in that shape because `state.show_sls` and `state.high` make it an interface. YAML
//! aliases may share any part of it, so a declaration is copied before it is changed.

mod exclude;
mod extend;
mod gather;
mod inverse;
mod lookup;
mod normalize;
mod trail;
mod verify;

use std::sync::Arc;

use brine_value::{Dict, Str, Value};
use smallvec::SmallVec;

pub(crate) use self::exclude::{add_exclusions, exclude};
pub(crate) use self::extend::extend;
pub(crate) use self::gather::Gatherer;
pub(crate) use self::inverse::{Audience, invert};
pub(crate) use self::normalize::normalize_template;
pub(crate) use self::trail::{Trail, Tree, digest};
pub(crate) use self::verify::{Verified, verify};

const EXTEND: &str = "__extend__";
const EXCLUDE: &str = "__exclude__";

fn is_internal(key: &Value) -> bool {
    key.as_str().is_some_and(|key| key.starts_with("__"))
}

/// Each ID with its declaration, leaving out whatever is malformed.
pub(crate) fn declarations(high: &Dict) -> Vec<(Str, Dict)> {
    let entries = high.entries();
    let states = entries.iter().filter(|(id, _)| !is_internal(id));
    states.filter_map(|(id, body)| Some((id.to_str()?, body.as_dict()?.clone()))).collect()
}

/// Each state module of a declaration with its arguments, leaving out whatever is malformed.
pub(crate) fn calls(body: &Dict) -> SmallVec<[(Str, Arc<Vec<Value>>); 2]> {
    let entries = body.entries();
    let modules = entries.iter().filter(|(module, _)| !is_internal(module));
    modules.filter_map(|(module, args)| Some((module.to_str()?, args.as_list()?.items()))).collect()
}

/// The key and value of `{key: value}`.
pub(crate) fn pair(item: &Value) -> Option<(Value, Value)> {
    item.as_dict()?.first()
}

fn argument_name(item: &Value) -> Option<Str> {
    item.as_dict()?.first_name()
}

/// The name and value of an argument.
fn argument(item: &Value) -> Option<(Str, Value)> {
    pair(item).and_then(|(key, value)| Some((key.to_str()?, value)))
}
