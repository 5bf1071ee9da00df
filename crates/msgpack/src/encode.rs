//! Values to bytes.

use brine_value::{Error, MAX_DEPTH, Object, Result, Value, grow};
use rmp::encode::{self as put, ByteBuf};

use super::datetime::Moment;
use super::{DATETIME_EXTENSION, MAX_SIZE};

/// Bytes become bin, sets and tuples become arrays, and integers past 64 bits become text.
pub fn pack(value: &Value) -> Result<Vec<u8>> {
    pack_into(Vec::with_capacity(256), value)
}

/// [`pack`], after what `start` already holds.
pub fn pack_into(start: Vec<u8>, value: &Value) -> Result<Vec<u8>> {
    let mut writer = Writer(ByteBuf::from_vec(start));
    writer.value(value, 0)?;
    Ok(writer.0.into_vec())
}

/// A stand-in for a large member of a message that is packed several times. It packs as a copy of its bytes.
pub fn prepack(member: &Value) -> Result<Value> {
    /// The most that a message puts around a member.
    const DEPTH: usize = 2;
    let mut writer = Writer(ByteBuf::new());
    writer.value(member, DEPTH)?;
    Ok(Value::object(Packed(writer.0.into_vec())))
}

struct Packed(Vec<u8>);

impl Object for Packed {
    fn type_name(&self) -> &'static str {
        "packed"
    }
}

/// Writing to memory cannot fail, so the results of `put` are dropped.
struct Writer(ByteBuf);

impl Writer {
    fn value(&mut self, value: &Value, depth: usize) -> Result<()> {
        if depth > MAX_DEPTH {
            return Err(Error::too_deep());
        }
        self.fits(0)?;
        match value {
            Value::None => _ = put::write_nil(&mut self.0),
            Value::Bool(flag) => _ = put::write_bool(&mut self.0, *flag),
            Value::Int(number) => _ = put::write_sint(&mut self.0, *number),
            Value::BigInt(number) => match u64::try_from(&**number) {
                Ok(number) => _ = put::write_uint(&mut self.0, number),
                Err(_) => self.text(&number.to_string())?,
            },
            Value::Float(number) => _ = put::write_f64(&mut self.0, *number),
            Value::Str(text) | Value::Markup(text) => self.text(text)?,
            Value::Bytes(bytes) => {
                self.fits(bytes.len())?;
                _ = put::write_bin(&mut self.0, bytes);
            }
            Value::List(list) => self.array(list.items().iter(), depth)?,
            Value::Tuple(items) => self.array(items.iter(), depth)?,
            Value::Set(set) => self.array(set.members().iter(), depth)?,
            Value::Dict(dict) => {
                let entries = dict.entries();
                let length = self.fits(entries.len())?;
                _ = put::write_map_len(&mut self.0, length);
                grow(|| {
                    entries.iter().try_for_each(|(key, value)| {
                        self.key(key).and_then(|()| self.member(value, depth + 1))
                    })
                })?;
            }
            _ if let Some(Packed(bytes)) = value.as_object() => {
                self.fits(bytes.len())?;
                self.0.as_mut_vec().extend_from_slice(bytes);
            }
            Value::Object(object) => self.object(&**object, depth)?,
        }
        Ok(())
    }

    /// Text, which most members are, is spared the general case.
    #[inline]
    fn member(&mut self, value: &Value, depth: usize) -> Result<()> {
        match value {
            Value::Str(text) if depth <= MAX_DEPTH => self.text(text),
            _ => self.value(value, depth),
        }
    }

    /// No reader takes a key that is not a scalar, so such a key goes as its text.
    fn key(&mut self, key: &Value) -> Result<()> {
        match key {
            Value::Tuple(_) | Value::Object(_) => self.text(&key.to_string()),
            Value::Float(number) if number.is_nan() => self.text("nan"),
            _ => self.member(key, 0),
        }
    }

    fn text(&mut self, text: &str) -> Result<()> {
        self.fits(text.len())?;
        _ = put::write_str(&mut self.0, text);
        Ok(())
    }

    fn array<'a>(&mut self, mut items: impl ExactSizeIterator<Item = &'a Value>, depth: usize) -> Result<()> {
        let length = self.fits(items.len())?;
        _ = put::write_array_len(&mut self.0, length);
        grow(|| items.try_for_each(|item| self.value(item, depth + 1)))
    }

    fn object(&mut self, object: &dyn Object, depth: usize) -> Result<()> {
        if let Some(error) = object.undefined() {
            return Err(error);
        }
        if let Some(moment) = Moment::pack(object) {
            let length = self.fits(moment.len())?;
            _ = put::write_ext_meta(&mut self.0, length, DATETIME_EXTENSION);
            self.0.as_mut_vec().extend_from_slice(moment.as_bytes());
            return Ok(());
        }
        match object.items() {
            Some(items) => self.array(items?.iter(), depth),
            None => self.text(&object.text()),
        }
    }

    /// `more` as a length field, if that many more bytes stay within the limit.
    fn fits(&self, more: usize) -> Result<u32> {
        u32::try_from(more)
            .ok()
            .filter(|_| self.0.as_vec().len().saturating_add(more) <= MAX_SIZE)
            .ok_or_else(|| Error::limit(format!("the data is larger than {} MiB", MAX_SIZE >> 20)))
    }
}
