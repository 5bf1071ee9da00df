//! The event bus: two Unix sockets, one to listen on and one to fire into.

mod client;
mod frame;
mod hub;
mod trim;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use brine_value::{Dict, Error, Result, Value};
pub use client::{Listener, fire};
pub use frame::{MAX_FRAME, Reader};
pub use hub::{Hub, MAX_BACKLOG, Subscription};

use crate::msgpack;

/// The default of `max_event_size`.
pub const DEFAULT_MAX_SIZE: usize = 1 << 20;
const TAG_END: &[u8] = b"\n\n";

/// Where a daemon's sockets are.
#[derive(Clone, Debug)]
pub struct Sockets {
    pub publish: PathBuf,
    pub pull: PathBuf,
}

impl Sockets {
    pub fn master(sock_dir: &Path) -> Self {
        Self::named(sock_dir, "master_event")
    }

    pub fn minion(sock_dir: &Path, id: &str) -> Self {
        Self::named(sock_dir, &format!("minion_event_{:.10}", crate::crypto::sha256_hex(id.as_bytes())))
    }

    fn named(folder: &Path, stem: &str) -> Self {
        Self {
            publish: folder.join(format!("{stem}_pub.ipc")),
            pull: folder.join(format!("{stem}_pull.ipc")),
        }
    }
}

/// A tag with packed data, which is unpacked only by those who want it. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Event {
    tag: Arc<str>,
    /// The tag, two newlines and the data.
    body: Arc<[u8]>,
    is_foreign: bool,
}

impl Event {
    /// Adds `_stamp`. If the data packs to more than `max_size`, its largest values are trimmed.
    pub fn new(tag: &str, data: &Dict, max_size: usize) -> Result<Self> {
        let stamped = data.shallow_copy();
        stamped.insert("_stamp", jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%S.%6f+00:00").to_string());
        Self::pack(tag, &stamped, max_size)
    }

    fn pack(tag: &str, data: &Dict, max_size: usize) -> Result<Self> {
        if tag.is_empty() || tag.contains("\n\n") || tag.ends_with('\n') {
            return Err(Error::value_error("an event's tag must not be empty or hold an empty line"));
        }
        let start = [tag.as_bytes(), TAG_END].concat();
        let mut body = msgpack::pack_into(start.clone(), &data.into())?;
        if let Some(excess @ 1..) = (body.len() - start.len()).checked_sub(max_size) {
            body = msgpack::pack_into(start, &trim::shrink(data, excess)?.into())?;
        }
        Ok(Self { tag: tag.into(), body: body.into(), is_foreign: false })
    }

    fn from_body(body: Arc<[u8]>) -> Option<Self> {
        let end = body.windows(TAG_END.len()).position(|pair| pair == TAG_END)?;
        Some(Self { tag: str::from_utf8(&body[..end]).ok()?.into(), body, is_foreign: false })
    }

    /// An event as it comes back from its [`body`](Self::body).
    pub fn relayed(body: Arc<[u8]>, is_foreign: bool) -> Option<Self> {
        Self::from_body(body).map(|event| Self { is_foreign, ..event })
    }

    pub fn body(&self) -> Arc<[u8]> {
        self.body.clone()
    }

    /// Whether another master fired it, and so has counted and stored it.
    pub fn is_foreign(&self) -> bool {
        self.is_foreign
    }

    pub fn tag(&self) -> &str {
        &self.tag
    }

    /// In bytes, as it is held.
    pub fn size(&self) -> usize {
        self.body.len()
    }

    pub fn data(&self) -> Result<Value> {
        msgpack::unpack_exact(self.packed())
    }

    fn packed(&self) -> &[u8] {
        &self.body[self.tag.len() + TAG_END.len()..]
    }

    /// This event, trimmed if its sender did not do so.
    fn within(self, max_size: usize) -> Result<Self> {
        if self.packed().len() <= max_size {
            Ok(self)
        } else {
            Self::pack(&self.tag, &self.data()?.to()?, max_size)
        }
    }
}
