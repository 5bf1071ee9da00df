//! What `keys()`, `values()` and `items()` give: live views of a dict.

use std::cmp::Ordering;

use brine_value::{Dict, Object, Result, Set, Value};

use super::Method;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    Keys,
    Values,
    Items,
}

#[derive(Clone)]
pub(super) struct View {
    dict: Dict,
    part: Part,
}

/// A set, or the members of a view of keys or items, which Python's set operators take too.
pub fn as_set(value: &Value) -> Option<Set> {
    match value {
        Value::Set(set) => Some(set.clone()),
        _ => Some(set_like(value)?.members().into_iter().collect()),
    }
}

fn set_like(value: &Value) -> Option<&View> {
    value.as_object::<View>().filter(|view| view.part != Part::Values)
}

pub(super) fn method(value: &Value, name: &str) -> Option<Method<Value>> {
    set_like(value).filter(|_| name == "isdisjoint")?;
    Some(|view, call| super::call(&as_set(view).into(), call.name, call.args))
}

impl View {
    pub fn of(dict: &Dict, part: Part) -> Value {
        Value::object(Self { dict: dict.clone(), part })
    }

    fn members(&self) -> Vec<Value> {
        let member = |(key, value): (&Value, &Value)| match self.part {
            Part::Keys => key.clone(),
            Part::Values => value.clone(),
            Part::Items => Value::tuple([key.clone(), value.clone()]),
        };
        self.dict.entries().iter().map(member).collect()
    }
}

impl Object for View {
    fn type_name(&self) -> &'static str {
        let names = match self.part {
            Part::Keys => ["dict_keys", "odict_keys"],
            Part::Values => ["dict_values", "odict_values"],
            Part::Items => ["dict_items", "odict_items"],
        };
        names[usize::from(self.dict.is_ordered())]
    }

    fn repr(&self) -> String {
        format!("{}({:?})", self.type_name(), Value::from(self.members()))
    }

    fn held(&self) -> Vec<Value> {
        vec![self.dict.clone().into()]
    }

    fn length(&self) -> Option<usize> {
        Some(self.dict.len())
    }

    fn items(&self) -> Option<Result<Vec<Value>>> {
        Some(Ok(self.members()))
    }

    fn is_iterable(&self) -> bool {
        true
    }

    fn attribute(&self, name: &str) -> Option<Value> {
        super::attribute(&Value::object(self.clone()), name)
    }

    fn contains(&self, needle: &Value) -> Option<bool> {
        (self.part == Part::Keys).then(|| self.dict.contains(needle))
    }

    fn compare(&self, other: &Value) -> Option<Ordering> {
        let (own, other) = (as_set(&Value::object(self.clone()))?, as_set(other)?);
        Value::Set(own).order(&other.into(), "<").ok()?
    }
}
