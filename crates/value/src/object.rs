//! Values that other crates define: macros, iterators, dates, `salt` and the like.

use std::any::Any;
use std::cmp::Ordering;

use crate::{Args, Error, Result, Value};

/// Each method stands for one of Python's protocols, and its default for the lack of it.
pub trait Object: Any + Send + Sync {
    /// The name of the Python class, as error messages show it.
    fn type_name(&self) -> &'static str;

    fn repr(&self) -> String {
        format!("<{} object>", self.type_name())
    }

    /// Python's `str()`.
    fn text(&self) -> String {
        self.repr()
    }

    /// An object that stands for something undefined gives the error that any use of it raises.
    fn undefined(&self) -> Option<Error> {
        None
    }

    fn is_truthy(&self) -> bool {
        self.length() != Some(0)
    }

    fn length(&self) -> Option<usize> {
        None
    }

    /// Every item, or `None` if it is not iterable. A one-shot iterator is used up by this.
    fn items(&self) -> Option<Result<Vec<Value>>> {
        None
    }

    fn is_iterable(&self) -> bool {
        false
    }

    /// `object.name`.
    fn attribute(&self, _name: &str) -> Option<Value> {
        None
    }

    /// `object[key]`.
    fn item(&self, _key: &Value) -> Option<Value> {
        None
    }

    /// `needle in object`, where that is not a search of [`Object::items`].
    fn contains(&self, _needle: &Value) -> Option<bool> {
        None
    }

    fn is_callable(&self) -> bool {
        false
    }

    fn call(&self, _args: Args) -> Result<Value> {
        Err(Error::type_error(format!("'{}' object is not callable", self.type_name())))
    }

    /// Whether a call would now do the same whatever text its arguments held, as a silenced log does.
    fn ignores_text(&self) -> bool {
        false
    }

    /// The values that this keeps alive, so that [`Value::check_insertable`] can see through it.
    fn held(&self) -> Vec<Value> {
        Vec::new()
    }

    /// Order or equality with another value. An object is always equal to itself.
    fn compare(&self, _other: &Value) -> Option<Ordering> {
        None
    }
}
