//! Data as bytes, for the same build to read back exactly.
//!
//! Unlike MessagePack, an image keeps the kind of each dict, and holds a shared container or a long text once,
//! in a table at its front. So it is never much larger than the data is in memory, however many aliases that has.

use foldhash::HashMap;

use crate::text::SHORT;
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
/// The value at a position in the table.
const SHARED: usize = 10;

#[derive(Default)]
pub struct Writer {
    table: Vec<u8>,
    body: Vec<u8>,
    /// Positions by address. Each container is held, so that no other can take its address.
    containers: HashMap<usize, (usize, Value)>,
    texts: HashMap<Str, usize>,
}

impl Writer {
    pub fn finish(self) -> Vec<u8> {
        let mut front = Self::default();
        front.number(self.next_position());
        [front.body, self.table, self.body].concat()
    }

    pub fn number(&mut self, mut number: usize) {
        while number >= 0x80 {
            self.body.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.body.push(number as u8);
    }

    /// `None`, after which the image is useless, if the value holds a kind that has no form here, or holds itself.
    pub fn value(&mut self, value: &Value) -> Option<()> {
        self.nested(value, 0)
    }

    /// Writes a dict that nothing else in the image holds, for [`Reader::pass`].
    pub fn apart(&mut self, dict: &Dict) -> Option<()> {
        let start = self.body.len();
        self.members(&dict.into(), 0)?;
        let bytes = self.body.split_off(start);
        self.sized(BYTES, &bytes);
        Some(())
    }

    fn start(&mut self, kind: usize, count: usize) {
        self.number(count << KIND_BITS | kind);
    }

    fn sized(&mut self, kind: usize, bytes: &[u8]) {
        self.start(kind, bytes.len());
        self.body.extend_from_slice(bytes);
    }

    fn next_position(&self) -> usize {
        self.containers.len() + self.texts.len()
    }

    /// Moves the value that was written from `start` on to the table, and gives its position.
    fn shelve(&mut self, start: usize) -> usize {
        self.table.extend(self.body.drain(start..));
        self.next_position()
    }

    fn nested(&mut self, value: &Value, depth: usize) -> Option<()> {
        match value {
            Value::None => self.start(NONE, 0),
            Value::Bool(flag) => self.start(BOOL, usize::from(*flag)),
            Value::Int(number) => self.sized(INT, &number.to_le_bytes()),
            Value::BigInt(number) => self.sized(BIG_INT, &number.to_signed_bytes_le()),
            Value::Float(number) => self.sized(FLOAT, &number.to_le_bytes()),
            Value::Str(text) if text.len() <= SHORT => self.sized(TEXT, text.as_bytes()),
            Value::Str(text) => self.long_text(text),
            Value::Bytes(bytes) => self.sized(BYTES, bytes),
            Value::List(list) if !list.aggregates() => self.container(value, list.handles(), depth)?,
            Value::Dict(dict) if !dict.aggregates() => self.container(value, dict.handles(), depth)?,
            _ => return None,
        }
        Some(())
    }

    fn long_text(&mut self, text: &Str) {
        let position = self.texts.get(text).copied().unwrap_or_else(|| {
            let start = self.body.len();
            self.sized(TEXT, text.as_bytes());
            let position = self.shelve(start);
            self.texts.insert(text.clone(), position);
            position
        });
        self.start(SHARED, position);
    }

    fn container(&mut self, value: &Value, handles: usize, depth: usize) -> Option<()> {
        let Some(address) = value.address().filter(|_| handles > 1) else {
            return self.members(value, depth);
        };
        if !self.containers.contains_key(&address) {
            let start = self.body.len();
            self.members(value, depth)?;
            let position = self.shelve(start);
            self.containers.insert(address, (position, value.clone()));
        }
        self.start(SHARED, self.containers[&address].0);
        Some(())
    }

    fn members(&mut self, container: &Value, depth: usize) -> Option<()> {
        let depth = Some(depth + 1).filter(|depth| *depth <= MAX_DEPTH)?;
        if let Value::Dict(dict) = container {
            let entries = dict.entries();
            self.start(if dict.is_ordered() { ORDERED_DICT } else { DICT }, entries.len());
            let mut parts = entries.iter().flat_map(|(key, value)| [key, value]);
            grow(|| parts.try_for_each(|part| self.nested(part, depth)))
        } else {
            let items = container.as_list()?.items();
            self.start(LIST, items.len());
            grow(|| items.iter().try_for_each(|item| self.nested(item, depth)))
        }
    }
}

/// What a [`Writer`] has finished, with its table read.
pub struct Image {
    bytes: Vec<u8>,
    table: Vec<Value>,
    body: Place,
}

/// Where something starts in an image: this many bytes before its end.
#[derive(Clone, Copy)]
pub struct Place(usize);

impl Image {
    /// From the bytes that follow the first `skipped`.
    pub fn new(bytes: Vec<u8>, skipped: usize) -> Option<Self> {
        let mut front = Reader::new(bytes.get(skipped..)?, &[]);
        let count = front.count()?;
        let (mut rest, mut table) = (front.rest, Vec::with_capacity(count));
        for _ in 0..count {
            let mut reader = Reader::new(rest, &table);
            let value = reader.value()?;
            rest = &rest[rest.len() - reader.rest.len()..];
            table.push(value);
        }
        Some(Self { body: Place(rest.len()), bytes, table })
    }

    pub fn reader(&self) -> Reader<'_> {
        self.reader_at(self.body)
    }

    pub fn reader_at(&self, place: Place) -> Reader<'_> {
        Reader::new(&self.bytes[self.bytes.len().saturating_sub(place.0)..], &self.table)
    }
}

/// Each method gives `None` if the bytes are not what a [`Writer`] would have written.
pub struct Reader<'a> {
    rest: &'a [u8],
    table: &'a [Value],
    /// The items that containers may yet claim to have. Each takes a byte at least.
    unclaimed: usize,
}

impl<'a> Reader<'a> {
    fn new(bytes: &'a [u8], table: &'a [Value]) -> Self {
        Self { rest: bytes, table, unclaimed: bytes.len() }
    }

    #[inline(always)]
    pub fn number(&mut self) -> Option<usize> {
        let (mut number, mut shift) = (0, 0);
        loop {
            let byte = *self.rest.split_off_first()?;
            number |= usize::from(byte & 0x7f).checked_shl(shift)?;
            if byte < 0x80 {
                return Some(number);
            }
            shift += 7;
        }
    }

    /// A number of things that follow.
    pub fn count(&mut self) -> Option<usize> {
        self.number().and_then(|count| self.claim(count))
    }

    pub fn value(&mut self) -> Option<Value> {
        self.nested(0)
    }

    /// Passes over what [`Writer::apart`] wrote. It can be read as a value at the place that this gives.
    pub fn pass(&mut self) -> Option<Place> {
        let (_, length) = self.start()?;
        let place = Place(self.rest.len());
        self.rest.split_off(..length).map(|_| place)
    }

    fn claim(&mut self, count: usize) -> Option<usize> {
        self.unclaimed = self.unclaimed.checked_sub(count)?;
        Some(count)
    }

    #[inline(always)]
    fn start(&mut self) -> Option<(usize, usize)> {
        self.number().map(|number| (number % (1 << KIND_BITS), number >> KIND_BITS))
    }

    #[inline(always)]
    fn text(&mut self, length: usize) -> Option<Str> {
        Str::from_utf8(self.rest.split_off(..length)?)
    }

    /// Text, which most values are, is spared a call.
    #[inline(always)]
    fn nested(&mut self, depth: usize) -> Option<Value> {
        match self.start()? {
            (TEXT, length) => self.text(length).map(Value::Str),
            (SHARED, position) => self.table.get(position).cloned(),
            (kind, count) => self.other(kind, count, depth),
        }
    }

    fn other(&mut self, kind: usize, count: usize, depth: usize) -> Option<Value> {
        let mut bytes = || self.rest.split_off(..count);
        Some(match kind {
            NONE => Value::None,
            BOOL => Value::Bool(count != 0),
            INT => Value::Int(i64::from_le_bytes(bytes()?.try_into().ok()?)),
            BIG_INT => BigInt::from_signed_bytes_le(bytes()?).into(),
            FLOAT => Value::Float(f64::from_le_bytes(bytes()?.try_into().ok()?)),
            BYTES => Value::bytes(bytes()?),
            SHARED => self.table.get(count)?.clone(),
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
            match self.start()? {
                // The writer took the keys from a map, so none comes twice.
                (TEXT, length) => entries.append_text(self.text(length)?, self.nested(depth)?),
                (kind, count) => drop(entries.insert(self.other(kind, count, depth)?, self.nested(depth)?)),
            }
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

    fn read(bytes: &[u8]) -> Option<Value> {
        Image::new(bytes.to_vec(), 0)?.reader().value()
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
        let back = read(&written(&sample()).unwrap()).unwrap();
        assert_eq!(format!("{back:?}"), format!("{:?}", sample()));
    }

    #[test]
    fn what_is_shared_is_written_once_and_stays_shared() {
        let doubled = (0..100).fold(List::new(), |inner, _| list![inner.clone(), inner]);
        let bytes = written(&doubled.into()).unwrap();
        assert!(bytes.len() < 1000);
        let back = read(&bytes).unwrap().as_list().unwrap().to_vec();
        assert_eq!(back[0].address(), back[1].address());
    }

    #[test]
    fn what_is_passed_over_can_be_read_later() {
        let (mut writer, dict) = (Writer::default(), dict! { "sample" => sample() });
        writer.apart(&dict).unwrap();
        writer.number(300);
        let image = Image::new(writer.finish(), 0).unwrap();
        let mut reader = image.reader();
        let place = reader.pass().unwrap();
        assert_eq!(reader.number(), Some(300));
        assert_eq!(format!("{:?}", image.reader_at(place).value().unwrap()), format!("{dict:?}"));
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
            assert!(read(&bytes[..at]).is_none());
            for byte in 0..=u8::MAX {
                read(&[&bytes[..at], &[byte], &bytes[at + 1..]].concat());
            }
        }
        assert!(read(&[(1 << KIND_BITS | LIST) as u8; 100_000]).is_none());
    }
}
