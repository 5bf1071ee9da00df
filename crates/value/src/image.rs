//! Data as bytes, for the same build to read back exactly.
//!
//! Unlike MessagePack, an image keeps the kind of each dict, and holds a shared container or a long text once.
//! So it is never much larger than the data is in memory, however many aliases that has.

use foldhash::HashMap;

use crate::{BigInt, Dict, MAX_DEPTH, Map, Str, Value, grow};

/// A value starts with one number: its kind in the low bits, and a length or a position above them.
const KIND_BITS: u32 = 4;

const NONE: usize = 0;
const BOOL: usize = 1;
const INT: usize = 2;
const BIG_INT: usize = 3;
const FLOAT: usize = 4;
const TEXT: usize = 5;
const BYTES: usize = 6;
const LIST: usize = 7;
const DICT: usize = 8;
const ORDERED_DICT: usize = 9;
/// The next value gets a position when it ends.
const SHARED: usize = 10;
/// The shared value at a position.
const AGAIN: usize = 11;

#[derive(Default)]
pub struct Writer {
    bytes: Vec<u8>,
    /// By address. Each is held, so that no other can take its address.
    containers: HashMap<usize, (usize, Value)>,
    texts: HashMap<Str, usize>,
}

impl Writer {
    pub fn finish(self) -> Vec<u8> {
        self.bytes
    }

    pub fn number(&mut self, mut number: usize) {
        while number >= 0x80 {
            self.bytes.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.bytes.push(number as u8);
    }

    /// `None`, after which the image is useless, if the value holds a kind that has no form here, or holds itself.
    pub fn value(&mut self, value: &Value) -> Option<()> {
        self.nested(value, 0)
    }

    /// For a dict that nothing else in the image holds. It is read as any value is.
    pub fn dict(&mut self, dict: &Dict) -> Option<()> {
        self.container(&dict.into(), 1, 0)
    }

    fn start(&mut self, kind: usize, count: usize) {
        self.number(count << KIND_BITS | kind);
    }

    fn sized(&mut self, kind: usize, bytes: &[u8]) {
        self.start(kind, bytes.len());
        self.bytes.extend_from_slice(bytes);
    }

    fn next_position(&self) -> usize {
        self.containers.len() + self.texts.len()
    }

    fn nested(&mut self, value: &Value, depth: usize) -> Option<()> {
        match value {
            Value::None => self.start(NONE, 0),
            Value::Bool(flag) => self.start(BOOL, usize::from(*flag)),
            Value::Int(number) => self.sized(INT, &number.to_le_bytes()),
            Value::BigInt(number) => self.sized(BIG_INT, &number.to_signed_bytes_le()),
            Value::Float(number) => self.sized(FLOAT, &number.to_le_bytes()),
            Value::Str(text) => self.text(text),
            Value::Bytes(bytes) => self.sized(BYTES, bytes),
            Value::List(list) if !list.aggregates() => self.container(value, list.handles(), depth)?,
            Value::Dict(dict) if !dict.aggregates() => self.container(value, dict.handles(), depth)?,
            _ => return None,
        }
        Some(())
    }

    fn text(&mut self, text: &Str) {
        if let Some(&position) = self.texts.get(text) {
            return self.start(AGAIN, position);
        }
        self.start(SHARED, 0);
        self.sized(TEXT, text.as_bytes());
        self.texts.insert(text.clone(), self.next_position());
    }

    fn container(&mut self, value: &Value, handles: usize, depth: usize) -> Option<()> {
        let address = value.address().filter(|_| handles > 1);
        if let Some(&(position, _)) = address.and_then(|address| self.containers.get(&address)) {
            self.start(AGAIN, position);
            return Some(());
        }
        address.inspect(|_| self.start(SHARED, 0));
        let depth = Some(depth + 1).filter(|depth| *depth <= MAX_DEPTH)?;
        if let Value::Dict(dict) = value {
            let entries = dict.entries();
            self.start(if dict.is_ordered() { ORDERED_DICT } else { DICT }, entries.len());
            let mut parts = entries.iter().flat_map(|(key, value)| [key, value]);
            grow(|| parts.try_for_each(|part| self.nested(part, depth)))?;
        } else {
            let items = value.as_list()?.items();
            self.start(LIST, items.len());
            grow(|| items.iter().try_for_each(|item| self.nested(item, depth)))?;
        }
        if let Some(address) = address {
            self.containers.insert(address, (self.next_position(), value.clone()));
        }
        Some(())
    }
}

/// Each method gives `None` if the bytes are not what a [`Writer`] would have written.
pub struct Reader<'a> {
    rest: &'a [u8],
    shared: Vec<Value>,
    /// The items that containers may yet claim to have. Each takes a byte at least.
    unclaimed: usize,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, shared: Vec::new(), unclaimed: bytes.len() }
    }

    #[inline]
    pub fn number(&mut self) -> Option<usize> {
        let mut number = 0;
        for shift in (0..usize::BITS).step_by(7) {
            let byte = *self.rest.split_off_first()?;
            number |= usize::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }

    /// A number of things that follow.
    pub fn count(&mut self) -> Option<usize> {
        self.number().and_then(|count| self.claim(count))
    }

    pub fn value(&mut self) -> Option<Value> {
        self.nested(0)
    }

    fn claim(&mut self, count: usize) -> Option<usize> {
        self.unclaimed = self.unclaimed.checked_sub(count)?;
        Some(count)
    }

    #[inline]
    fn start(&mut self) -> Option<(usize, usize)> {
        self.number().map(|number| (number % (1 << KIND_BITS), number >> KIND_BITS))
    }

    #[inline]
    fn nested(&mut self, depth: usize) -> Option<Value> {
        match self.start()? {
            (AGAIN, position) => self.shared.get(position).cloned(),
            (SHARED, _) => {
                let value = self.start().and_then(|start| self.fresh(start, depth))?;
                self.shared.push(value.clone());
                Some(value)
            }
            start => self.fresh(start, depth),
        }
    }

    fn fresh(&mut self, (kind, count): (usize, usize), depth: usize) -> Option<Value> {
        let mut bytes = || self.rest.split_off(..count);
        Some(match kind {
            NONE => Value::None,
            BOOL => Value::Bool(count != 0),
            INT => Value::Int(i64::from_le_bytes(bytes()?.try_into().ok()?)),
            BIG_INT => BigInt::from_signed_bytes_le(bytes()?).into(),
            FLOAT => Value::Float(f64::from_le_bytes(bytes()?.try_into().ok()?)),
            TEXT => str::from_utf8(bytes()?).ok()?.into(),
            BYTES => Value::bytes(bytes()?),
            LIST if depth < MAX_DEPTH => grow(|| self.list(count, depth + 1))?,
            DICT | ORDERED_DICT if depth < MAX_DEPTH => {
                Dict::from_map(grow(|| self.map(count, depth + 1))?, kind == ORDERED_DICT).into()
            }
            _ => return None,
        })
    }

    fn list(&mut self, count: usize, depth: usize) -> Option<Value> {
        let mut items = Vec::with_capacity(self.claim(count)?);
        for _ in 0..count {
            items.push(self.nested(depth)?);
        }
        Some(Value::List(items.into()))
    }

    fn map(&mut self, count: usize, depth: usize) -> Option<Map> {
        let mut entries = Map::with_capacity(self.claim(count)?);
        for _ in 0..count {
            entries.insert(self.nested(depth)?, self.nested(depth)?);
        }
        Some(entries)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{List, Set, dict, list};

    fn written(value: &Value) -> Option<Vec<u8>> {
        let mut writer = Writer::default();
        writer.value(value).map(|()| writer.finish())
    }

    fn sample() -> Value {
        let ordered = Dict::ordered();
        ordered.update(&dict! { "b" => 1, 2 => "b", Value::None => Dict::new() });
        let (big, text) = (BigInt::from(i64::MIN) * 7, "long enough for the heap: é");
        list![ordered, true, false, i64::MIN, big, -0.0, 1.0, f64::NAN, text, text, Value::bytes(*b"b"), ""]
            .into()
    }

    #[test]
    fn every_kind_comes_back_as_it_was() {
        let back = Reader::new(&written(&sample()).unwrap()).value().unwrap();
        assert_eq!(format!("{back:?}"), format!("{:?}", sample()));
    }

    #[test]
    fn what_is_shared_is_written_once_and_stays_shared() {
        let doubled = (0..100).fold(List::new(), |inner, _| list![inner.clone(), inner]);
        let bytes = written(&doubled.into()).unwrap();
        assert!(bytes.len() < 1000);
        let back = Reader::new(&bytes).value().unwrap().as_list().unwrap().to_vec();
        assert_eq!(back[0].address(), back[1].address());
    }

    #[test]
    fn what_would_not_come_back_is_refused() {
        let looped = List::new();
        looped.push(looped.clone());
        let odd = [Value::Set(Set::new()), Value::tuple([]), List::aggregating(vec![]).into(), looped.into()];
        assert!(odd.iter().all(|value| written(&list![value].into()).is_none()));
    }

    #[test]
    fn cut_bytes_are_refused_and_altered_ones_do_no_harm() {
        let bytes = written(&sample()).unwrap();
        for at in 0..bytes.len() {
            assert!(Reader::new(&bytes[..at]).value().is_none());
            for byte in 0..=u8::MAX {
                Reader::new(&[&bytes[..at], &[byte], &bytes[at + 1..]].concat()).value();
            }
        }
        assert!(Reader::new(&[(1 << KIND_BITS | LIST) as u8; 100_000]).value().is_none());
    }
}
