//! msgpack as Salt speaks it.

mod datetime;
mod decode;
mod encode;

pub use decode::{unpack, unpack_exact, unpack_first, unpack_small};
pub use encode::{pack, pack_into, prepack};

/// The most bytes that one value is packed into.
pub const MAX_SIZE: usize = 256 << 20;
/// The most values, keys included, that are unpacked from one message.
pub const MAX_VALUES: usize = 8_000_000;
/// The same for a message from a peer that has not yet proved who it is.
pub const MAX_SMALL_VALUES: usize = 200_000;

const DATETIME_EXTENSION: i8 = 78;
const CONSTANT_EXTENSION: i8 = 79;

/// Python's `datetime`, from text such as `20240131T23:59:59.000000`.
pub fn datetime(text: &str) -> Option<brine_value::Value> {
    datetime::Moment::unpack(text.as_bytes()).map(brine_value::Value::object)
}
