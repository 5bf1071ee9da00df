//! Connections, and what is refused before a handler sees it.

use std::convert::Infallible;
use std::future::poll_fn;
use std::net::IpAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use brine_value::{Error, Result};
use bytes::Bytes;
use hyper::body::{Body as _, Frame, Incoming, SizeHint};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use nix::sys::socket::{setsockopt, sockopt};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use crate::{Body, Rate, Request, Response, Tls};

const LARGEST_HEAD: usize = 32 << 10;
/// For a handshake, a head and a body, each.
const PATIENCE: Duration = Duration::from_secs(30);
/// How long a peer may leave what is sent to it unread.
const STALL_MS: u32 = 60_000;
/// Closing a socket with unread input resets it, and the peer would lose the refusal.
const LINGER: Duration = Duration::from_secs(2);
/// What the bodies that are being read may hold between them, unless one alone may be larger.
const ALL_BODIES: usize = 128 << 20;

pub struct Limits {
    pub connections: usize,
    /// How many handlers may run at once.
    pub handlers: usize,
    pub body: usize,
    /// For each address; 0 for any number.
    pub requests_per_second: u32,
}

pub struct Server {
    listener: TcpListener,
    tls: Option<Tls>,
    limits: Limits,
}

struct Shared {
    tls: Option<Tls>,
    largest_body: usize,
    rate: Rate,
    handlers: Arc<Semaphore>,
    body_bytes: Semaphore,
    handler: Box<dyn Fn(Request) -> Response + Send + Sync>,
}

impl Server {
    pub async fn bind(host: &str, port: u16, tls: Option<Tls>, limits: Limits) -> Result<Self> {
        let listener = TcpListener::bind((host.trim_matches(['[', ']']), port)).await;
        let listener =
            listener.map_err(|error| Error::execution(format!("cannot listen on {host}:{port}: {error}")))?;
        Ok(Self { listener, tls, limits })
    }

    /// Never ends.
    pub async fn serve(self, handler: impl Fn(Request) -> Response + Send + Sync + 'static) {
        let Self { listener, tls, limits } = self;
        let connections = Arc::new(Semaphore::new(limits.connections));
        let shared = Arc::new(Shared {
            tls,
            largest_body: limits.body,
            rate: Rate::new(limits.requests_per_second, Duration::from_secs(1)),
            handlers: Arc::new(Semaphore::new(limits.handlers)),
            body_bytes: Semaphore::new(ALL_BODIES.max(limits.body)),
            handler: Box::new(handler),
        });
        loop {
            match listener.accept().await {
                Ok((stream, peer)) => {
                    let (Ok(place), shared) = (connections.clone().try_acquire_owned(), shared.clone())
                    else {
                        continue;
                    };
                    tokio::spawn(async move {
                        shared.connection(stream, peer.ip().to_canonical()).await;
                        drop(place);
                    });
                }
                Err(error) => {
                    tracing::warn!("Could not accept an HTTP connection: {error}");
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
            }
        }
    }
}

impl Shared {
    async fn connection(self: Arc<Self>, stream: TcpStream, peer: IpAddr) {
        let _ = stream.set_nodelay(true);
        let _ = setsockopt(&stream, sockopt::KeepAlive, &true);
        let _ = setsockopt(&stream, sockopt::TcpUserTimeout, &STALL_MS);
        let Some(tls) = &self.tls else { return self.converse(stream, peer).await };
        if let Ok(Some(stream)) = timeout(PATIENCE, tls.accept(stream)).await {
            self.converse(stream, peer).await;
        }
    }

    async fn converse(self: &Arc<Self>, mut stream: impl AsyncRead + AsyncWrite + Unpin, peer: IpAddr) {
        let service = service_fn(|request| {
            let shared = self.clone();
            async move { Ok::<_, Infallible>(shared.answer(request, peer).await.unwrap_or_else(refuse).0) }
        });
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new())
            .header_read_timeout(PATIENCE)
            .max_buf_size(LARGEST_HEAD)
            .title_case_headers(true);
        if let Err(error) = http.serve_connection(TokioIo::new(&mut stream), service).await {
            tracing::debug!("The HTTP connection from {peer} ended: {error}");
        }
        let _ = timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
    }

    async fn answer(
        self: &Arc<Self>,
        request: hyper::Request<Incoming>,
        peer: IpAddr,
    ) -> Result<Response, u16> {
        if !self.rate.spend(peer) {
            return Err(429);
        }
        let (head, body) = request.into_parts();
        let body = timeout(PATIENCE, self.read(body)).await.map_err(|_| 408u16)??;
        let place = self.handlers.clone().try_acquire_owned().map_err(|_| 503u16)?;
        let (path, query) = (head.uri.path().into(), head.uri.query().unwrap_or_default().into());
        let request =
            Request { peer, method: head.method.to_string(), path, query, body, headers: head.headers };
        let shared = self.clone();
        let handled = tokio::task::spawn_blocking(move || {
            let _place = place;
            (shared.handler)(request)
        });
        handled.await.map_err(|_| 500)
    }

    async fn read(&self, mut body: Incoming) -> Result<Vec<u8>, u16> {
        if body.size_hint().lower() > self.largest_body as u64 {
            return Err(413);
        }
        let (mut whole, mut held): (_, SemaphorePermit<'_>) =
            (Vec::new(), self.body_bytes.try_acquire_many(0).map_err(|_| 503u16)?);
        while let Some(frame) = poll_fn(|context| Pin::new(&mut body).poll_frame(context)).await {
            let Ok(piece) = frame.map_err(|_| 400u16)?.into_data() else { continue };
            if whole.len() + piece.len() > self.largest_body {
                return Err(413);
            }
            held.merge(self.body_bytes.try_acquire_many(piece.len() as u32).map_err(|_| 503u16)?);
            whole.extend_from_slice(&piece);
        }
        Ok(whole)
    }
}

fn refuse(status: u16) -> Response {
    let reason =
        hyper::StatusCode::from_u16(status).ok().and_then(|code| code.canonical_reason()).unwrap_or_default();
    let response =
        Response::new(status, "application/json", format!(r#"{{"status": {status}, "return": "{reason}"}}"#));
    if matches!(status, 429 | 503) { response.with("retry-after", "1") } else { response }
}

impl hyper::body::Body for Body {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let piece = match self.get_mut() {
            Self::Whole(whole) => Poll::Ready(whole.take()),
            Self::Pieces(pieces) => pieces.poll_recv(context),
        };
        piece.map(|piece| piece.map(|piece| Ok(Frame::data(piece))))
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Whole(whole) => SizeHint::with_exact(whole.as_ref().map_or(0, Bytes::len) as u64),
            Self::Pieces(_) => SizeHint::default(),
        }
    }
}
