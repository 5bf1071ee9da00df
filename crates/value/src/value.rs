//! The value type and its plain accessors.

use std::any::Any;
use std::ops::Deref;
use std::sync::Arc;

use foldhash::HashSet;
use num_bigint::BigInt;
use num_traits::ToPrimitive;

use crate::{Dict, Error, List, Object, Result, Set, Str};

#[derive(Default)]
pub enum Value {
    #[default]
    None,
    Bool(bool),
    Int(i64),
    /// Only for integers outside `i64`; `Value::from(BigInt)` keeps it so.
    BigInt(Arc<BigInt>),
    Float(f64),
    Str(Str),
    /// Text that Jinja does not escape again. It equals the same text in a `Str`.
    Markup(Str),
    Bytes(Arc<[u8]>),
    List(List),
    Tuple(Tuple),
    Dict(Dict),
    Set(Set),
    Object(Arc<dyn Object>),
}

impl Clone for Value {
    /// Most values are text, which is spared a call and a jump through a table.
    #[inline]
    fn clone(&self) -> Self {
        #[inline(never)]
        fn any(value: &Value) -> Value {
            match value {
                Value::None => Value::None,
                Value::Bool(flag) => Value::Bool(*flag),
                Value::Int(number) => Value::Int(*number),
                Value::BigInt(number) => Value::BigInt(number.clone()),
                Value::Float(number) => Value::Float(*number),
                Value::Str(text) => Value::Str(text.clone()),
                Value::Markup(text) => Value::Markup(text.clone()),
                Value::Bytes(bytes) => Value::Bytes(bytes.clone()),
                Value::List(list) => Value::List(list.clone()),
                Value::Tuple(items) => Value::Tuple(items.clone()),
                Value::Dict(dict) => Value::Dict(dict.clone()),
                Value::Set(set) => Value::Set(set.clone()),
                Value::Object(object) => Value::Object(object.clone()),
            }
        }
        if let Self::Str(text) = self { Self::Str(text.clone()) } else { any(self) }
    }
}

/// An immutable sequence. Make one with [`Value::tuple`].
#[derive(Clone)]
pub struct Tuple(Arc<[Value]>);

impl Deref for Tuple {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.0
    }
}

impl Drop for Tuple {
    fn drop(&mut self) {
        if Arc::strong_count(&self.0) == 1
            && self.0.iter().any(|item| item.is_container() || matches!(item, Value::Object(_)))
            && let Some(items) = Arc::get_mut(&mut self.0)
        {
            crate::grow(|| items.fill(Value::None));
        }
    }
}

impl Value {
    pub fn tuple(items: impl IntoIterator<Item = Value>) -> Self {
        Self::Tuple(Tuple(items.into_iter().collect()))
    }

    #[inline]
    pub fn pair(first: Value, second: Value) -> Self {
        Self::Tuple(Tuple(Arc::new([first, second])))
    }

    pub fn bytes(bytes: impl Into<Arc<[u8]>>) -> Self {
        Self::Bytes(bytes.into())
    }

    /// Text if the bytes are UTF-8, and bytes otherwise.
    pub fn text_or_bytes(bytes: &[u8]) -> Self {
        str::from_utf8(bytes).map_or_else(|_| Self::bytes(bytes), Self::from)
    }

    pub fn object(object: impl Object) -> Self {
        Self::Object(Arc::new(object))
    }

    /// The name of the Python class.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::None => "NoneType",
            Self::Bool(_) => "bool",
            Self::Int(_) | Self::BigInt(_) => "int",
            Self::Float(_) => "float",
            Self::Str(_) => "str",
            Self::Markup(_) => "Markup",
            Self::Bytes(_) => "bytes",
            Self::List(_) => "list",
            Self::Tuple(_) => "tuple",
            Self::Dict(dict) if dict.is_ordered() => "OrderedDict",
            Self::Dict(_) => "dict",
            Self::Set(_) => "set",
            Self::Object(object) => object.type_name(),
        }
    }

    #[inline]
    pub fn is_none(&self) -> bool {
        matches!(self, Self::None)
    }

    pub fn is_truthy(&self) -> bool {
        match self {
            Self::None => false,
            Self::Bool(flag) => *flag,
            Self::Int(number) => *number != 0,
            Self::BigInt(_) => true,
            Self::Float(number) => *number != 0.0,
            Self::Str(text) | Self::Markup(text) => !text.is_empty(),
            Self::Object(object) => object.is_truthy(),
            _ => self.length() != Some(0),
        }
    }

    pub fn as_bool(&self) -> Option<bool> {
        match self {
            Self::Bool(flag) => Some(*flag),
            _ => None,
        }
    }

    /// An integer that fits. As in Python, a bool is one.
    #[inline]
    pub fn as_i64(&self) -> Option<i64> {
        match self {
            Self::Bool(flag) => Some(i64::from(*flag)),
            Self::Int(number) => Some(*number),
            _ => None,
        }
    }

    pub fn to_bigint(&self) -> Option<BigInt> {
        match self {
            Self::BigInt(number) => Some(BigInt::clone(number)),
            _ => self.as_i64().map(BigInt::from),
        }
    }

    /// Any number, rounded to the nearest float.
    pub fn as_f64(&self) -> Option<f64> {
        match self {
            Self::Float(number) => Some(*number),
            Self::BigInt(number) => number.to_f64(),
            _ => self.as_i64().map(|number| number as f64),
        }
    }

    #[inline]
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Str(text) | Self::Markup(text) => Some(text),
            _ => None,
        }
    }

    /// The text of a string, shared. `to_string` is Python's `str()` of any value.
    #[inline]
    pub fn to_str(&self) -> Option<Str> {
        match self {
            Self::Str(text) | Self::Markup(text) => Some(text.clone()),
            _ => None,
        }
    }

    /// The bytes of a `bytes` value, or the UTF-8 of a string.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Bytes(bytes) => Some(bytes),
            _ => self.as_str().map(str::as_bytes),
        }
    }

    #[inline]
    pub fn as_list(&self) -> Option<&List> {
        match self {
            Self::List(list) => Some(list),
            _ => None,
        }
    }

    #[inline]
    pub fn as_dict(&self) -> Option<&Dict> {
        match self {
            Self::Dict(dict) => Some(dict),
            _ => None,
        }
    }

    pub fn as_object<T: Object>(&self) -> Option<&T> {
        match self {
            Self::Object(object) => (&**object as &dyn Any).downcast_ref(),
            _ => None,
        }
    }

    /// The items of a list or a tuple.
    pub fn as_sequence(&self) -> Option<Arc<Vec<Value>>> {
        match self {
            Self::List(list) => Some(list.items()),
            Self::Tuple(items) => Some(Arc::new(items.to_vec())),
            _ => None,
        }
    }

    /// The member `key`, if this is a dict that has it.
    pub fn get(&self, key: &str) -> Option<Value> {
        self.as_dict()?.get(key)
    }

    /// Fails if this stands for something undefined in a template.
    pub fn check_defined(&self) -> Result<&Self> {
        match self {
            Self::Object(object) => object.undefined().map_or(Ok(self), Err),
            _ => Ok(self),
        }
    }

    /// Python's `len()`.
    pub fn length(&self) -> Option<usize> {
        match self {
            Self::Str(text) | Self::Markup(text) => Some(text.chars().count()),
            Self::Bytes(bytes) => Some(bytes.len()),
            Self::List(list) => Some(list.len()),
            Self::Tuple(items) => Some(items.len()),
            Self::Dict(dict) => Some(dict.len()),
            Self::Set(set) => Some(set.len()),
            Self::Object(object) => object.length(),
            _ => None,
        }
    }

    /// Python's `list()`: the characters of a string, the keys of a dict, and so on.
    pub fn iterate(&self) -> Result<Vec<Value>> {
        let not_iterable =
            || Err(Error::type_error(format!("'{}' object is not iterable", self.type_name())));
        match self.check_defined()? {
            Self::Str(text) | Self::Markup(text) => Ok(text.chars().map(Self::from).collect()),
            Self::Bytes(bytes) => Ok(bytes.iter().map(|byte| Self::from(*byte)).collect()),
            Self::List(list) => Ok(list.to_vec()),
            Self::Tuple(items) => Ok(items.to_vec()),
            Self::Dict(dict) => Ok(dict.keys()),
            Self::Set(set) => Ok(set.members().iter().cloned().collect()),
            Self::Object(object) => object.items().unwrap_or_else(not_iterable),
            _ => not_iterable(),
        }
    }

    /// Fails unless Python would take this as a dict key or a set member.
    pub fn check_hashable(&self) -> Result<&Self> {
        fn check(value: &Value, tuples: &mut usize) -> Result<()> {
            match value.check_defined()? {
                Value::List(_) | Value::Dict(_) | Value::Set(_) => {
                    Err(Error::type_error(format!("unhashable type: '{}'", value.type_name())))
                }
                Value::Tuple(_) if *tuples >= MAX_TUPLES_IN_KEY => {
                    Err(Error::limit(format!("a key holds more than {MAX_TUPLES_IN_KEY} tuples")))
                }
                Value::Tuple(items) => {
                    *tuples += 1;
                    crate::grow(|| items.iter().try_for_each(|item| check(item, tuples)))
                }
                _ => Ok(()),
            }
        }
        /// A tuple that is there twice counts twice, as it does when the key is hashed.
        const MAX_TUPLES_IN_KEY: usize = 100_000;
        check(self, &mut 0).map(|()| self)
    }

    /// Python's `id()` for the values that have an identity.
    pub fn address(&self) -> Option<usize> {
        match self {
            Self::List(list) => Some(list.address()),
            Self::Dict(dict) => Some(dict.address()),
            Self::Set(set) => Some(set.address()),
            Self::Tuple(items) => Some(items.as_ptr() as usize),
            Self::Object(object) => Some(Arc::as_ptr(object).cast::<()>() as usize),
            _ => None,
        }
    }

    /// Fails if putting this value into the container at `address` would make that container hold
    /// itself. Such a cycle would never be freed, so whatever changes data for a user refuses it.
    pub fn check_insertable(&self, address: usize) -> Result<&Self> {
        let is_container = |value: &&Value| value.address().is_some();
        if !is_container(&self) {
            return Ok(self);
        }
        let (mut pending, mut seen) = (vec![self.clone()], HashSet::default());
        while let Some(value) = pending.pop() {
            if value.address() == Some(address) {
                return Err(Error::value_error("a list or dict cannot be put inside itself"));
            }
            match &value {
                _ if !seen.insert(value.address()) => {}
                Self::List(list) => pending.extend(list.items().iter().filter(is_container).cloned()),
                Self::Tuple(items) => pending.extend(items.iter().filter(is_container).cloned()),
                Self::Dict(dict) => pending.extend(dict.entries().values().filter(is_container).cloned()),
                Self::Object(object) => pending.extend(object.held()),
                _ => {}
            }
        }
        Ok(self)
    }

    /// Python's `copy.deepcopy`. A container that appears twice is copied once.
    #[inline]
    pub fn deep_copy(&self) -> Self {
        if self.is_container() { crate::frozen::Copier::default().value(self) } else { self.clone() }
    }

    #[inline]
    pub(crate) fn is_container(&self) -> bool {
        matches!(self, Self::List(_) | Self::Dict(_) | Self::Set(_) | Self::Tuple(_))
    }
}
