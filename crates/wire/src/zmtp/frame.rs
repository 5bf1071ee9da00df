//! Frames: flags, a length and a body.

use std::io;

use bytes::{Buf, BufMut, Bytes, BytesMut};

use crate::invalid;

const MORE: u8 = 1;
const LONG: u8 = 2;
const COMMAND: u8 = 4;

/// Bytes that are ready for a socket. Clones share them, so a job is encoded once for all subscribers.
#[derive(Clone, Debug)]
pub struct Encoded(pub(super) Bytes);

impl Encoded {
    /// The frames of `route`, then `body`.
    pub fn message(route: &[impl AsRef<[u8]>], body: &[u8]) -> Self {
        let mut out = Vec::with_capacity(body.len() + 16);
        route.iter().for_each(|frame| put_frame(&mut out, MORE, frame.as_ref()));
        put_frame(&mut out, 0, body);
        Self(out.into())
    }

    pub fn request(body: &[u8]) -> Self {
        Self::message(&[b""], body)
    }

    /// A job for subscribers, with a topic if `zmq_filtering` is on.
    pub fn publication(topic: Option<&[u8]>, body: &[u8]) -> Self {
        Self::message(topic.as_slice(), body)
    }

    pub(super) fn command(name: &str, data: &[u8]) -> Self {
        let mut out = Vec::new();
        put_frame(&mut out, COMMAND, &[&[name.len() as u8], name.as_bytes(), data].concat());
        Self(out.into())
    }
}

fn put_frame(out: &mut Vec<u8>, flags: u8, body: &[u8]) {
    match u8::try_from(body.len()) {
        Ok(length) => out.extend([flags, length]),
        Err(_) => {
            out.push(flags | LONG);
            out.put_u64(body.len() as u64);
        }
    }
    out.extend_from_slice(body);
}

/// The flags, the header's own length and the body's.
pub(super) fn header(input: &[u8]) -> Option<(u8, usize, u64)> {
    match *input {
        [flags, length, ..] if flags & LONG == 0 => Some((flags, 2, length.into())),
        [flags, a, b, c, d, e, f, g, h, ..] => Some((flags, 9, u64::from_be_bytes([a, b, c, d, e, f, g, h]))),
        _ => None,
    }
}

pub(super) struct Frame {
    pub is_command: bool,
    pub has_more: bool,
    pub body: Bytes,
}

impl Frame {
    /// Takes a frame off the front of `input`, if all of it is there. One that is longer than
    /// `room` is refused by its header alone.
    pub fn take(input: &mut BytesMut, room: usize) -> io::Result<Option<Self>> {
        let Some((flags, header, length)) = header(input) else { return Ok(None) };
        let is_command = flags & COMMAND != 0;
        let room = if is_command { super::MAX_COMMAND } else { room };
        let length = usize::try_from(length).ok().filter(|length| *length <= room).ok_or_else(|| {
            invalid(format!("a frame of {length} bytes is over the limit of {room} for this message"))
        })?;
        if input.len() - header < length {
            return Ok(None);
        }
        input.advance(header);
        Ok(Some(Self { is_command, has_more: flags & MORE != 0, body: input.split_to(length).freeze() }))
    }
}
