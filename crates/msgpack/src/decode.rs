//! Bytes to values. A declared length is never trusted: memory grows only with what has arrived.

use brine_value::{Dict, Error, MAX_DEPTH, Map, Result, Value, grow};
use rmp::Marker;

use super::datetime::Moment;
use super::{CONSTANT_EXTENSION, DATETIME_EXTENSION, MAX_SMALL_VALUES, MAX_VALUES};

/// As Salt reads the network: str and bin alike are text if they are UTF-8, and bytes otherwise.
pub fn unpack(bytes: &[u8]) -> Result<Value> {
    Reader { rest: bytes, budget: MAX_VALUES, keep_bin: false }.whole()
}

/// [`unpack`] within [`MAX_SMALL_VALUES`].
pub fn unpack_small(bytes: &[u8]) -> Result<Value> {
    Reader { rest: bytes, budget: MAX_SMALL_VALUES, keep_bin: false }.whole()
}

/// As Salt reads events and its caches: bin stays bytes.
pub fn unpack_exact(bytes: &[u8]) -> Result<Value> {
    Reader { rest: bytes, budget: MAX_VALUES, keep_bin: true }.whole()
}

/// The first value of a stream with its length, or `None` if it has not all arrived. It may
/// hold `budget` values, and bin stays bytes.
pub fn unpack_first(bytes: &[u8], budget: usize) -> Result<Option<(Value, usize)>> {
    let mut reader = Reader { rest: bytes, budget, keep_bin: true };
    match reader.value(0) {
        Ok(value) => Ok(Some((value, bytes.len() - reader.rest.len()))),
        Err(Stop::Short) => Ok(None),
        Err(Stop::Bad(error)) => Err(error),
    }
}

enum Stop {
    Short,
    Bad(Error),
}

fn malformed(problem: &str) -> Error {
    Error::value_error(format!("malformed msgpack: {problem}"))
}

struct Reader<'a> {
    rest: &'a [u8],
    /// How many more values may be made.
    budget: usize,
    keep_bin: bool,
}

impl<'a> Reader<'a> {
    /// The most room that a container gets before its items have been read.
    const RESERVED: usize = 32;

    fn whole(mut self) -> Result<Value> {
        match self.value(0) {
            Ok(value) if self.rest.is_empty() => Ok(value),
            Ok(_) => Err(malformed("bytes follow the value")),
            Err(Stop::Short) => Err(malformed("it ends too soon")),
            Err(Stop::Bad(error)) => Err(error),
        }
    }

    fn value(&mut self, depth: usize) -> Result<Value, Stop> {
        if depth > MAX_DEPTH {
            return Err(Stop::Bad(Error::too_deep()));
        }
        let too_many = || Stop::Bad(Error::limit("the message holds too many values"));
        self.budget = self.budget.checked_sub(1).ok_or_else(too_many)?;
        let [marker] = self.fixed()?;
        Ok(match Marker::from_u8(marker) {
            Marker::Null => Value::None,
            Marker::False => false.into(),
            Marker::True => true.into(),
            Marker::FixPos(number) => number.into(),
            Marker::FixNeg(number) => Value::Int(number.into()),
            Marker::U8 => u8::from_be_bytes(self.fixed()?).into(),
            Marker::U16 => u16::from_be_bytes(self.fixed()?).into(),
            Marker::U32 => u32::from_be_bytes(self.fixed()?).into(),
            Marker::U64 => u64::from_be_bytes(self.fixed()?).into(),
            Marker::I8 => Value::Int(i8::from_be_bytes(self.fixed()?).into()),
            Marker::I16 => Value::Int(i16::from_be_bytes(self.fixed()?).into()),
            Marker::I32 => i32::from_be_bytes(self.fixed()?).into(),
            Marker::I64 => i64::from_be_bytes(self.fixed()?).into(),
            Marker::F32 => Value::Float(f32::from_be_bytes(self.fixed()?).into()),
            Marker::F64 => f64::from_be_bytes(self.fixed()?).into(),
            Marker::Reserved => return Err(Stop::Bad(malformed("it holds the reserved byte c1"))),
            sized => self.sized(sized, depth)?,
        })
    }

    fn sized(&mut self, marker: Marker, depth: usize) -> Result<Value, Stop> {
        use Marker::*;
        let length = match marker {
            FixStr(length) | FixArray(length) | FixMap(length) => length.into(),
            Str8 | Bin8 | Ext8 => u8::from_be_bytes(self.fixed()?).into(),
            Str16 | Bin16 | Ext16 | Array16 | Map16 => u16::from_be_bytes(self.fixed()?).into(),
            FixExt1 => 1,
            FixExt2 => 2,
            FixExt4 => 4,
            FixExt8 => 8,
            FixExt16 => 16,
            _ => u32::from_be_bytes(self.fixed()?) as usize,
        };
        match marker {
            Bin8 | Bin16 | Bin32 if self.keep_bin => self.take(length).map(Value::bytes),
            FixStr(_) | Str8 | Str16 | Str32 | Bin8 | Bin16 | Bin32 => {
                self.take(length).map(Value::text_or_bytes)
            }
            FixArray(_) | Array16 | Array32 => grow(|| self.array(length, depth + 1)),
            FixMap(_) | Map16 | Map32 => grow(|| self.map(length, depth + 1)),
            _ => self.extension(length, depth + 1),
        }
    }

    fn array(&mut self, length: usize, depth: usize) -> Result<Value, Stop> {
        let mut items = Vec::with_capacity(length.min(Self::RESERVED));
        for _ in 0..length {
            items.push(self.value(depth)?);
        }
        Ok(Value::List(items.into()))
    }

    fn map(&mut self, length: usize, depth: usize) -> Result<Value, Stop> {
        let mut entries = Map::with_capacity(length.min(Self::RESERVED));
        for _ in 0..length {
            let key = self.value(depth)?;
            // These would all hash alike, and make the map's cost quadratic.
            let is_nan = key.as_f64().is_some_and(f64::is_nan);
            if is_nan || matches!(key, Value::List(_) | Value::Dict(_) | Value::Object(_)) {
                return Err(Stop::Bad(malformed("a key is not a scalar")));
            }
            entries.insert(key, self.value(depth)?);
        }
        Ok(Dict::from_map(entries, false).into())
    }

    fn extension(&mut self, length: usize, depth: usize) -> Result<Value, Stop> {
        let (kind, body) = (i8::from_be_bytes(self.fixed()?), self.take(length)?);
        let value = match kind {
            DATETIME_EXTENSION => Moment::unpack(body).map(Value::object),
            CONSTANT_EXTENSION => {
                let mut inner = Reader { rest: body, budget: 3, keep_bin: false };
                let pair = if depth < MAX_DEPTH { grow(|| inner.value(MAX_DEPTH - 1)).ok() } else { None };
                pair.and_then(|pair| Some(format!("<Constant.{}>", pair.as_list()?.get(0)?).into()))
            }
            _ => Some(Value::bytes(body)),
        };
        value.ok_or_else(|| Stop::Bad(malformed("an extension type cannot be read")))
    }

    fn take(&mut self, length: usize) -> Result<&'a [u8], Stop> {
        self.rest.split_off(..length).ok_or(Stop::Short)
    }

    fn fixed<const N: usize>(&mut self) -> Result<[u8; N], Stop> {
        self.take(N)?.try_into().map_err(|_| Stop::Short)
    }
}
