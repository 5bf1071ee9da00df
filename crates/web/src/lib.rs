//! A small HTTP server with stated limits. Sockets are asynchronous; a handler is blocking code.

mod rate;
mod server;
mod tls;

use std::net::IpAddr;

use bytes::Bytes;
use hyper::header::{HeaderMap, HeaderName, HeaderValue};
pub use rate::Rate;
pub use server::{Limits, Server};
pub use tls::Tls;
use tokio::sync::mpsc;

/// How many pieces of a stream may wait for a slow reader before their sender does.
const WAITING_PIECES: usize = 16;

pub struct Request {
    pub peer: IpAddr,
    pub method: String,
    /// As it was sent, without the query.
    pub path: String,
    pub query: String,
    pub body: Vec<u8>,
    headers: HeaderMap,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Names are in lower case.
    pub fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.headers.iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)))
    }
}

pub struct Response(hyper::Response<Body>);

enum Body {
    Whole(Option<Bytes>),
    Pieces(mpsc::Receiver<Bytes>),
}

/// Feeds a response from a thread.
pub struct Stream(mpsc::Sender<Bytes>);

impl Stream {
    /// `false` once the reader has gone.
    pub fn send(&self, piece: String) -> bool {
        self.0.blocking_send(piece.into()).is_ok()
    }

    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }
}

impl Response {
    pub fn new(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        let mut response = hyper::Response::new(Body::Whole(Some(body.into().into())));
        *response.status_mut() = status.try_into().unwrap_or(hyper::StatusCode::INTERNAL_SERVER_ERROR);
        Self(response).with("content-type", content_type)
    }

    pub fn streamed(content_type: &str) -> (Self, Stream) {
        let (sender, receiver) = mpsc::channel(WAITING_PIECES);
        (
            Self(hyper::Response::new(Body::Pieces(receiver))).with("content-type", content_type),
            Stream(sender),
        )
    }

    /// `name` is in lower case. A value that would end the header, such as a line break, is left out.
    pub fn with(mut self, name: &'static str, value: &str) -> Self {
        if let Ok(value) = HeaderValue::from_str(value) {
            self.0.headers_mut().insert(HeaderName::from_static(name), value);
        }
        self
    }

    pub fn status(&self) -> u16 {
        self.0.status().as_u16()
    }
}
