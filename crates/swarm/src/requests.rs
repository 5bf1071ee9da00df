//! One minion's connection to `ret_port`, which a task of its own opens, uses and closes.

use std::io;
use std::net::SocketAddrV4;
use std::sync::Arc;
use std::time::Duration;

use brine_wire::zmtp::{Connection, Encoded, Message, SocketType};
use nix::sys::socket::{setsockopt, sockopt};
use tokio::net::TcpSocket;
use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot};
use tokio::time::{sleep, timeout};

use crate::{Dialect, Hive, site};

const IDLE_LIFE: Duration = Duration::from_secs(20);

struct Order {
    request: Encoded,
    patience: Duration,
    reply: oneshot::Sender<io::Result<Message>>,
}

pub(crate) struct Requests(mpsc::Sender<Box<Order>>);

impl Requests {
    pub(crate) fn start(hive: Arc<Hive>, number: usize) -> Self {
        let (sender, orders) = mpsc::channel(1);
        tokio::spawn(serve(hive, number, orders));
        Self(sender)
    }

    /// Sends a request once. If no reply comes in time, its connection is closed.
    pub(crate) async fn exchange(&self, request: &[u8], patience: Duration) -> io::Result<Message> {
        let (reply, replied) = oneshot::channel();
        _ = self.0.send(Box::new(Order { request: Encoded::request(request), patience, reply })).await;
        replied.await.map_err(io::Error::other)?
    }
}

/// Connects from the minion's own address, so that no two compete for a port.
pub(crate) async fn connect(number: usize, to: SocketAddrV4, kind: SocketType) -> io::Result<Connection> {
    let socket = TcpSocket::new_v4()?;
    setsockopt(&socket, sockopt::IpBindAddressNoPort, &true)?;
    socket.bind((site::address(number), 0).into())?;
    Connection::open(socket.connect(to.into()).await?, kind).await
}

async fn serve(hive: Arc<Hive>, number: usize, mut orders: mpsc::Receiver<Box<Order>>) {
    let mut open: Option<(Connection, OwnedSemaphorePermit)> = None;
    loop {
        let order = match &mut open {
            None => orders.recv().await,
            Some((connection, _)) => tokio::select! {
                biased;
                // This answers pings, and ends when the master closes.
                _ = connection.receive() => {
                    open = None;
                    continue;
                }
                order = orders.recv() => order,
                () = sleep(IDLE_LIFE), if hive.plan.dialect == Dialect::Brine => {
                    open = None;
                    continue;
                }
            },
        };
        let Some(Order { request, patience, reply }) = order.map(|order| *order) else { return };
        let exchange = async {
            let (mut connection, socket) = match open.take() {
                Some(open) => open,
                None => {
                    let socket = hive.sockets.clone().acquire_owned().await.map_err(io::Error::other)?;
                    (connect(number, hive.plan.master, SocketType::Req).await?, socket)
                }
            };
            connection.send(request).await?;
            let message = connection.receive().await?;
            // Another minion may be waiting for this descriptor.
            open = (hive.sockets.available_permits() > 0).then_some((connection, socket));
            Ok(message)
        };
        _ = reply.send(Box::pin(timeout(patience, exchange)).await.unwrap_or_else(|late| Err(late.into())));
    }
}
