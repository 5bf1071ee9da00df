//! Salt's messages, each with the code that writes it and the code that reads it.

pub mod line;
pub mod pillar;
mod publish;
mod request;
mod sign_in;
mod standing;

use std::sync::Arc;

use brine_value::{Dict, Error, FromValue, Result, Value};
pub use publish::{Call, Calls, Publication, PublishedJob};
pub use request::{
    Request, SealedRequest, Sender, TOK, VERSION, bad_load, clear_request, open_reply, seal_reply,
};
pub use sign_in::{Grant, SignIn, SignInReply, Verdict, bad_algorithm};
pub use standing::Standing;

/// A Brine minion adds this field to its sign-in, and Salt ignores it. Once a Brine master has
/// repeated it in the signed reply, it is in each request too.
const BRINE: &str = "brine";

/// In a `_return` whose `jid` is `req`: what a Brine minion itself calls the job.
pub const BEGUN_AS: &str = "begun_as";
/// In a `_file_hash`: more files that a Brine minion expects to need. In the reply: the answer for each, or `None`.
pub const AHEAD: &str = "ahead";
pub const MOST_AHEAD: usize = 256;
/// In a `_minion_event`: a Brine minion sends the same to each of its masters.
pub const SENT_TO_EACH: &str = "sent_to_each";

/// A member of a message. One that is absent is read from `None`.
pub fn field<T: FromValue>(message: &Dict, name: &str) -> Result<T> {
    T::from_value(message.get(name).unwrap_or_default())
        .map_err(|error| error.context(format!("field '{name}'")))
}

/// Bytes in a message. They arrive as text when they happen to be UTF-8.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blob(Arc<[u8]>);

impl FromValue for Blob {
    fn from_value(value: Value) -> Result<Self> {
        match &value {
            Value::Bytes(bytes) => Ok(Self(bytes.clone())),
            Value::Str(text) => Ok(Self(text.as_bytes().into())),
            _ => Err(value.expected("bytes")),
        }
    }
}

impl std::ops::Deref for Blob {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl From<Vec<u8>> for Blob {
    fn from(bytes: Vec<u8>) -> Self {
        Self(bytes.into())
    }
}

impl From<Blob> for Arc<[u8]> {
    fn from(blob: Blob) -> Self {
        blob.0
    }
}

impl From<&Blob> for Value {
    fn from(blob: &Blob) -> Self {
        Self::Bytes(blob.0.clone())
    }
}

fn pack(message: Dict) -> Result<Vec<u8>> {
    crate::msgpack::pack(&message.into())
}

fn unpack_small(bytes: &[u8]) -> Result<Dict> {
    crate::msgpack::unpack_small(bytes)?.to()
}

fn insert_some(message: &Dict, name: &str, value: Option<impl Into<Value>>) {
    if let Some(value) = value {
        message.insert(name, value);
    }
}

fn refuse<T>(problem: &str) -> Result<T> {
    Err(Error::value_error(problem))
}
