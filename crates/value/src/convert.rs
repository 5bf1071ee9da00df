//! Conversions between Rust's types and values.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use num_bigint::BigInt;
use num_traits::ToPrimitive;

use crate::{Dict, Error, List, Result, Set, Str, Value};

macro_rules! into_value {
    ($($source:ty => |$it:pat_param| $value:expr;)+) => {$(
        impl From<$source> for Value {
            #[inline]
            fn from($it: $source) -> Self {
                $value
            }
        }
    )+};
}

into_value! {
    () => |()| Self::None;
    bool => |flag| Self::Bool(flag);
    i64 => |number| Self::Int(number);
    i32 => |number| Self::Int(number.into());
    u32 => |number| Self::Int(number.into());
    u16 => |number| Self::Int(number.into());
    u8 => |number| Self::Int(number.into());
    u64 => |number| i64::try_from(number).map_or_else(|_| BigInt::from(number).into(), Self::Int);
    usize => |number| Self::from(number as u64);
    BigInt => |number| number.to_i64().map_or_else(|| Self::BigInt(Arc::new(number)), Self::Int);
    f64 => |number| Self::Float(number);
    char => |c| Self::from(&*c.encode_utf8(&mut [0; 4]));
    &str => |text| Self::Str(text.into());
    String => |text| Self::Str(text.into());
    &String => |text| Self::from(text.as_str());
    Cow<'_, str> => |text| Self::from(&*text);
    Str => |text| Self::Str(text);
    &Str => |text| Self::Str(text.clone());
    &Path => |path| Self::from(path.to_string_lossy());
    PathBuf => |path| Self::from(path.as_path());
    List => |list| Self::List(list);
    Dict => |dict| Self::Dict(dict);
    &Dict => |dict| Self::Dict(dict.clone());
    Set => |set| Self::Set(set);
    &Value => |value| value.clone();
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(option: Option<T>) -> Self {
        option.map_or(Self::None, Into::into)
    }
}

/// A list. For bytes, use [`Value::bytes`].
impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        Self::List(items.into_iter().collect())
    }
}

/// A type that an argument or an option can have. Each takes what Salt takes in its place, such
/// as `20` or `"20"` for a count.
pub trait FromValue: Sized {
    /// What `None` becomes, for a type that knows without looking.
    const NOTHING: Option<Self> = None;
    /// Likewise, what `True` and `False` become.
    const FLAG: Option<fn(bool) -> Self> = None;

    fn from_value(value: Value) -> Result<Self>;
}

impl Value {
    pub fn to<T: FromValue>(&self) -> Result<T> {
        T::from_value(self.clone())
    }

    /// The error for a value of the wrong type. It does not show the value, which may be a secret.
    pub fn expected(&self, what: &str) -> Error {
        match self.check_defined() {
            Ok(_) => Error::type_error(format!("expected {what}, not {}", self.type_name())),
            Err(undefined) => undefined,
        }
    }
}

impl FromValue for Value {
    fn from_value(value: Value) -> Result<Self> {
        Ok(value)
    }
}

/// Python's truthiness, so the string `"False"` is true.
impl FromValue for bool {
    const FLAG: Option<fn(bool) -> Self> = Some(|flag| flag);

    #[inline]
    fn from_value(value: Value) -> Result<Self> {
        if let Value::Bool(flag) = value { Ok(flag) } else { Ok(value.check_defined()?.is_truthy()) }
    }
}

/// Text, or a number or bool that YAML took from text.
impl FromValue for Str {
    fn from_value(value: Value) -> Result<Self> {
        match &value {
            Value::Str(text) | Value::Markup(text) => Ok(text.clone()),
            Value::Bool(_) | Value::Int(_) | Value::BigInt(_) | Value::Float(_) => {
                Ok(value.to_string().into())
            }
            Value::Bytes(bytes) => str::from_utf8(bytes).map(Str::from).map_err(|_| value.expected("text")),
            _ => Err(value.expected("text")),
        }
    }
}

impl FromValue for String {
    fn from_value(value: Value) -> Result<Self> {
        Str::from_value(value).map(|text| String::from(&*text))
    }
}

impl FromValue for PathBuf {
    fn from_value(value: Value) -> Result<Self> {
        String::from_value(value).map(PathBuf::from)
    }
}

impl FromValue for f64 {
    fn from_value(value: Value) -> Result<Self> {
        let parsed = || value.as_str()?.trim().parse().ok();
        value.as_f64().or_else(parsed).ok_or_else(|| value.expected("a number"))
    }
}

/// A number of seconds.
impl FromValue for Duration {
    fn from_value(value: Value) -> Result<Self> {
        // Capped so that adding it to the present can never overflow.
        const A_CENTURY: f64 = 3.2e9;
        let seconds = f64::from_value(value)?;
        Duration::try_from_secs_f64(seconds.clamp(-1.0, A_CENTURY))
            .map_err(|_| Error::value_error(format!("{seconds} is not a number of seconds")))
    }
}

macro_rules! integer_from_value {
    ($($integer:ty),+) => {$(
        impl FromValue for $integer {
            fn from_value(value: Value) -> Result<Self> {
                let wide = match &value {
                    Value::Float(number) if number.is_finite() => Some(*number as i128),
                    Value::Str(text) | Value::Markup(text) => text.trim().parse().ok(),
                    Value::BigInt(number) => Some(number.to_i128().unwrap_or(i128::MAX)),
                    _ => value.as_i64().map(i128::from),
                };
                let wide = wide.ok_or_else(|| value.expected("an integer"))?;
                Self::try_from(wide).map_err(|_| {
                    Error::value_error(format!("{value} is not between {} and {}", Self::MIN, Self::MAX))
                })
            }
        }
    )+};
}

integer_from_value!(i64, i32, u64, u32, u16, usize);

impl FromValue for Dict {
    fn from_value(value: Value) -> Result<Self> {
        value.as_dict().cloned().ok_or_else(|| value.expected("a dictionary"))
    }
}

impl FromValue for List {
    fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::List(list) => Ok(list),
            other => Vec::<Value>::from_value(other).map(List::from),
        }
    }
}

/// `None` is no value.
impl<T: FromValue> FromValue for Option<T> {
    const NOTHING: Option<Self> = Some(None);

    #[inline]
    fn from_value(value: Value) -> Result<Self> {
        if value.is_none() { Ok(None) } else { T::from_value(value).map(Some) }
    }
}

/// A list or its like. Anything else stands for a list of one, and `None` for an empty one.
impl<T: FromValue> FromValue for Vec<T> {
    fn from_value(value: Value) -> Result<Self> {
        let items = match value {
            Value::None => Vec::new(),
            Value::List(_) | Value::Tuple(_) | Value::Set(_) | Value::Object(_) => value.iterate()?,
            single => vec![single],
        };
        items.into_iter().map(T::from_value).collect()
    }
}
