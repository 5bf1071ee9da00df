//! Events on a stream: `{head, body}` maps back to back, each with or without a length before it.

use std::io;

use bytes::{Buf, BytesMut};

use super::Event;
use crate::message::Blob;
use crate::{invalid, msgpack};

/// The most bytes that one event takes on a socket.
pub const MAX_FRAME: usize = 128 << 20;
/// `{"head": {}, "body": ` and the marker of a bin with a 4-byte length.
const START: &[u8] = b"\x82\xa4head\x80\xa4body\xc6";
const MAP_OF_TWO: u8 = 0x82;
const MAX_FRAME_VALUES: usize = 64;

impl Event {
    /// Appends the event as a hub sends it.
    pub(super) fn frame(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(START);
        out.extend((self.body.len() as u32).to_be_bytes());
        out.extend_from_slice(&self.body);
    }

    /// The event as a client sends it.
    pub(super) fn frame_with_length(&self) -> Vec<u8> {
        let mut out = ((START.len() + 4 + self.body.len()) as u32).to_be_bytes().to_vec();
        self.frame(&mut out);
        out
    }
}

/// Finds the events in a stream of bytes.
#[derive(Default)]
pub struct Reader(BytesMut);

impl Reader {
    pub fn feed(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    /// The next event, or `None` until more is fed. After an error the stream must be closed.
    pub fn poll(&mut self) -> io::Result<Option<Event>> {
        let start = if self.0.first() == Some(&MAP_OF_TWO) { 0 } else { 4 };
        let rest = self.0.get(start..).unwrap_or_default();
        let Some((frame, length)) = msgpack::unpack_first(rest, MAX_FRAME_VALUES).map_err(invalid)? else {
            return match rest.len() {
                ..=MAX_FRAME => Ok(None),
                _ => Err(invalid(format!("an event is larger than {} MiB", MAX_FRAME >> 20))),
            };
        };
        self.0.advance(start + length);
        let body = frame.get("body").and_then(|body| body.to::<Blob>().ok());
        let event = body.and_then(|body| Event::from_body(body.into()));
        event.map(Some).ok_or_else(|| invalid("a message on the event socket is not an event"))
    }
}
