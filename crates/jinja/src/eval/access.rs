//! `value.name` and `value[key]`, within the sandbox. Each falls back on the other.

use std::fmt::Write;

use brine_text::methods;
use brine_value::{Result, Str, Value};

use super::Renderer;
use super::failure::Miss;
use crate::limits::Bounded;
use crate::objects::{BlockRef, Blocks, LoopState, Reason, require};
use crate::operators::subscript;

/// Python's own attributes, which Jinja calls unsafe. None that starts with `_` can be reached at all.
#[rustfmt::skip]
const INTERNALS: &[&str] = &[
    "__base__", "__bases__", "__builtins__", "__call__", "__class__", "__closure__", "__code__",
    "__contains__", "__delattr__", "__delitem__", "__dict__", "__dir__", "__doc__", "__eq__", "__format__",
    "__func__", "__getattribute__", "__getitem__", "__globals__", "__hash__", "__init__", "__iter__",
    "__len__", "__module__", "__mro__", "__name__", "__new__", "__reduce__", "__reduce_ex__", "__repr__",
    "__self__", "__setattr__", "__setitem__", "__str__", "__subclasses__",
];

impl Renderer<'_> {
    pub(super) fn attribute(&mut self, owner: &Value, name: &Str) -> Result<Value> {
        let found = self.python_attribute(require(owner)?, name)?.or_else(|| match owner {
            Value::Dict(dict) => dict.get(&**name),
            _ if INTERNALS.contains(&&**name) => None,
            _ => subscript(owner, &name.into()),
        });
        Ok(found.unwrap_or_else(|| self.no_member(owner, name)))
    }

    pub(super) fn item(&mut self, owner: &Value, key: &Value) -> Result<Value> {
        if let Some(found) = subscript(require(owner)?, key.check_defined()?) {
            return Ok(found);
        }
        if let Some(name) = key.to_str() {
            return Ok(self.python_attribute(owner, &name)?.unwrap_or_else(|| self.no_member(owner, &name)));
        }
        let mut shown = Bounded::default();
        write!(shown, "{key:?}").map_err(|_| crate::limits::too_much_text())?;
        Ok(self.undefined(Reason::Element(owner.type_name(), shown.0)))
    }

    fn no_member(&mut self, owner: &Value, name: &Str) -> Value {
        if INTERNALS.contains(&&**name) {
            return self.undefined(Reason::Unsafe(owner.type_name(), name.clone()));
        }
        self.miss = Some(Miss::Member(owner.clone(), name.clone()));
        self.undefined(Reason::Attribute(owner.type_name(), name.clone()))
    }

    fn python_attribute(&mut self, owner: &Value, name: &Str) -> Result<Option<Value>> {
        match (owner, &**name) {
            _ if name.starts_with('_') => Ok(None),
            // `groupby` gives plain pairs, so that they print and serialize as tuples do.
            (Value::Tuple(pair), "grouper" | "list") if let [grouper, list @ Value::List(_)] = &**pair => {
                Ok(Some(if &**name == "list" { list } else { grouper }.clone()))
            }
            _ if let Some(state) = owner.as_object::<LoopState>() => self.loop_attribute(owner, state, name),
            _ if let Some(Blocks(closure)) = owner.as_object() => self.block(*closure, name, 0),
            (_, "super") if let Some(block) = owner.as_object::<BlockRef>() => {
                self.parent_block(block.closure, &block.name, block.level).map(Some)
            }
            (Value::Object(object), _) => Ok(object.attribute(name)),
            _ => Ok(methods::attribute(owner, name)),
        }
    }
}
