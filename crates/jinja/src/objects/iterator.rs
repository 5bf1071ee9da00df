//! Iterating over values, and the one-shot iterators that some filters give.

use std::sync::atomic::{AtomicUsize, Ordering};

use brine_value::{Error, ErrorKind, List, Object, Result, Value};

use super::Range;
use crate::limits::check_items;

/// The items are worked out at once. An error waits at its place among them, so it is raised only if
/// Jinja's lazy generator would have got that far.
struct OneShot {
    type_name: &'static str,
    items: List,
    taken: AtomicUsize,
    failure: Option<Error>,
}

/// A one-shot iterator over `items`, as Python's generators are. `type_name` is its class, such as `zip`.
pub fn iterator(type_name: &'static str, items: Vec<Value>) -> Value {
    Value::object(OneShot { type_name, items: items.into(), taken: AtomicUsize::new(0), failure: None })
}

/// A generator of what `produce` pushes, followed by its error if it fails.
pub fn generator(produce: impl FnOnce(&mut Vec<Value>) -> Result<()>) -> Result<Value> {
    let mut items = Vec::new();
    match produce(&mut items).err() {
        Some(error) if error.kind == ErrorKind::Limit => Err(error),
        failure => Ok(Value::object(OneShot {
            type_name: "generator",
            items: items.into(),
            taken: AtomicUsize::new(0),
            failure,
        })),
    }
}

impl OneShot {
    fn next(&self) -> Result<Option<Value>> {
        let index = self.taken.fetch_add(1, Ordering::Relaxed);
        match &self.failure {
            Some(error) if index == self.items.len() => Err(error.clone()),
            _ => Ok(self.items.get(index)),
        }
    }
}

impl Object for OneShot {
    fn type_name(&self) -> &'static str {
        self.type_name
    }

    fn held(&self) -> Vec<Value> {
        vec![self.items.clone().into()]
    }

    fn items(&self) -> Option<Result<Vec<Value>>> {
        Some(std::iter::from_fn(|| self.next().transpose()).collect())
    }

    fn is_iterable(&self) -> bool {
        true
    }
}

pub fn is_iterable(value: &Value) -> bool {
    match value {
        Value::None | Value::Bool(_) | Value::Int(_) | Value::BigInt(_) | Value::Float(_) => false,
        Value::Object(object) => object.is_iterable(),
        _ => true,
    }
}

/// Python's `list()`, which here refuses to take a huge string apart.
pub fn collect(value: &Value) -> Result<Vec<Value>> {
    check_items(value.as_bytes().map_or(0, <[u8]>::len))?;
    value.iterate()
}

/// Python's `iter()`. It sees what is appended to a list meanwhile, and leaves the rest of a one-shot
/// iterator for later.
pub enum Items {
    List(List, usize),
    Range(Range, usize),
    OneShot(Value),
}

impl Items {
    pub fn of(value: &Value) -> Result<Self> {
        Ok(match value {
            Value::List(list) => Self::List(list.clone(), 0),
            _ if let Some(range) = value.as_object::<Range>() => Self::Range(*range, 0),
            _ if value.as_object::<OneShot>().is_some() => Self::OneShot(value.clone()),
            _ => Self::List(collect(value)?.into(), 0),
        })
    }

    pub fn pull(&mut self) -> Result<Option<Value>> {
        let advance = |index: &mut usize| std::mem::replace(index, *index + 1);
        match self {
            Self::List(list, index) => Ok(list.get(*index).inspect(|_| *index += 1)),
            Self::Range(range, index) => Ok(range.get(advance(index))),
            Self::OneShot(value) => value.as_object().map_or(Ok(None), OneShot::next),
        }
    }

    pub fn held(&self) -> Option<Value> {
        match self {
            Self::List(list, _) => Some(list.clone().into()),
            Self::Range(..) => None,
            Self::OneShot(value) => Some(value.clone()),
        }
    }
}

impl Iterator for Items {
    type Item = Result<Value>;

    fn next(&mut self) -> Option<Result<Value>> {
        self.pull().transpose()
    }
}
