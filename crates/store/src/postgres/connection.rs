//! One connection, used by blocking code. Every call has a deadline, and a connection that has
//! failed is never used again.

use std::collections::HashMap;
use std::error::Error as _;
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::Thread;
use std::time::Duration;

use brine_value::{Error, Result};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::runtime::Runtime;
use tokio::task::AbortHandle;
use tokio_postgres::types::{FromSql, ToSql};
use tokio_postgres::{AsyncMessage, Client, NoTls, Row, Socket, Statement};

use super::address::Address;
use super::{AWAY, Bell};
use crate::database::failed;

/// How long a statement may take, with its wait for other writers.
const PATIENCE: Duration = Duration::from_secs(30);

/// The server must soon drop a client that has hung or been cut off, since it may hold a lock. A
/// commit must be on disk before it is acknowledged, whatever the server's default.
const SETTINGS: &str = "
    SET search_path = brine;
    SET default_transaction_isolation = 'read committed';
    SET client_min_messages = warning;
    SET jit = off;
    SET statement_timeout = '30s';
    SET idle_in_transaction_session_timeout = '10s';
    SET tcp_keepalives_idle = 5;
    SET tcp_keepalives_interval = 2;
    SET tcp_keepalives_count = 3;
    SET tcp_user_timeout = '10s';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

pub(super) type Values<'a> = [&'a (dyn ToSql + Sync)];

pub(super) struct Connection {
    client: Client,
    driver: AbortHandle,
    address: Arc<Address>,
    /// One for each text of SQL in this crate at most.
    statements: HashMap<String, Statement>,
    pub(super) patience: Duration,
    /// Set after a failure, and by whoever leaves it in a state that is of no use to others.
    pub(super) is_spent: bool,
}

impl Connection {
    /// `bell` rings at each notification, and when the connection ends.
    pub(super) fn open(address: &Arc<Address>, bell: Option<Arc<Bell>>) -> Result<Self> {
        let tls = address.tls().map_err(|error| unusable(address, &error.message))?;
        let connect = async {
            Ok(match tls {
                Some(tls) => drive(address.config.connect(tls).await?, bell),
                None => drive(address.config.connect(NoTls).await?, bell),
            })
        };
        let (client, driver) = wait(address, address.patience(), connect)?;
        let (address, statements) = (address.clone(), HashMap::new());
        let mut connection =
            Self { client, driver, address, statements, patience: PATIENCE, is_spent: false };
        connection.script(SETTINGS).map(|()| connection)
    }

    pub(super) fn is_sound(&self) -> bool {
        !self.is_spent && !self.client.is_closed()
    }

    /// Any number of statements, without values.
    pub(super) fn script(&mut self, sql: &str) -> Result<()> {
        wait(&self.address, self.patience, self.client.batch_execute(sql))
            .inspect_err(|_| self.is_spent = true)
    }

    pub(super) fn query(&mut self, sql: &str, values: &Values) -> Result<Vec<Row>> {
        let (client, statements) = (&self.client, &mut self.statements);
        let query = async {
            if !statements.contains_key(sql) {
                statements.insert(sql.to_owned(), client.prepare(sql).await?);
            }
            client.query(&statements[sql], values).await
        };
        wait(&self.address, self.patience, query).inspect_err(|_| self.is_spent = true)
    }

    pub(super) fn run(&mut self, sql: &str, values: &Values) -> Result<()> {
        self.query(sql, values).map(drop)
    }

    /// The first column of the first row, if there is one.
    pub(super) fn first<T: for<'a> FromSql<'a>>(&mut self, sql: &str, values: &Values) -> Result<Option<T>> {
        self.query(sql, values)?.first().map(|row| cell(row, 0)).transpose()
    }

    /// The same, of a query that always gives a row.
    pub(super) fn one<T: for<'a> FromSql<'a>>(&mut self, sql: &str, values: &Values) -> Result<T> {
        self.first(sql, values)?.ok_or_else(|| self.unusable("a row that Brine needs has been deleted"))
    }

    pub(super) fn unusable(&self, cause: &str) -> Error {
        unusable(&self.address, cause)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // A sound one says goodbye once its client has gone. Another might wait for ever.
        if self.is_spent {
            self.driver.abort();
        }
    }
}

pub(super) fn cell<'a, T: FromSql<'a>>(row: &'a Row, column: usize) -> Result<T> {
    row.try_get(column).map_err(failed)
}

fn drive<T: AsyncRead + AsyncWrite + Unpin + Send + 'static>(
    (client, mut connection): (Client, tokio_postgres::Connection<Socket, T>),
    bell: Option<Arc<Bell>>,
) -> (Client, AbortHandle) {
    let driver = tokio::spawn(async move {
        while let Some(Ok(message)) = std::future::poll_fn(|context| connection.poll_message(context)).await {
            if let (AsyncMessage::Notification(_), Some(bell)) = (message, &bell) {
                bell.ring();
            }
        }
        drop(connection);
        bell.inspect(|bell| bell.ring());
    });
    (client, driver.abort_handle())
}

/// One thread serves the sockets of all connections. It starts with the first.
fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: OnceLock<Result<Runtime>> = OnceLock::new();
    let start = || {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        builder.worker_threads(1).thread_name("postgresql").enable_all().build().map_err(failed)
    };
    RUNTIME.get_or_init(start).as_ref().map_err(Error::clone)
}

struct Sleeper(Thread);

impl Wake for Sleeper {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Blocks, and unlike tokio's `block_on` may be called on a thread of another runtime.
fn wait<T>(
    address: &Address,
    patience: Duration,
    work: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> Result<T> {
    let _inside = runtime()?.enter();
    let mut work = pin!(tokio::task::unconstrained(tokio::time::timeout(patience, work)));
    let waker = Waker::from(Arc::new(Sleeper(std::thread::current())));
    loop {
        match work.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Pending => std::thread::park(),
            Poll::Ready(Ok(done)) => return done.map_err(|error| explain(address, &error)),
            Poll::Ready(Err(_)) => {
                return Err(away(address, &format!("no answer came in {} s", patience.as_secs())));
            }
        }
    }
}

/// Leaves out the server's detail, which may quote a row.
fn explain(address: &Address, error: &tokio_postgres::Error) -> Error {
    if let Some(refusal) = error.as_db_error() {
        // Connections, deadlocks, resources, shutdown or timeout, system errors, and a server that
        // has become a standby.
        let may_pass = ["08", "40", "53", "55P03", "57", "58", "25006", "25P03"];
        let word = if may_pass.iter().any(|class| refusal.code().code().starts_with(class)) {
            away
        } else {
            unusable
        };
        return word(address, refusal.message());
    }
    match error.source() {
        Some(cause) if cause.is::<std::io::Error>() => away(address, &cause.to_string()),
        // A handshake that was cut off, as against one that was refused.
        Some(cause) if is_cut_off(cause) => away(address, &cause.to_string()),
        Some(cause) => unusable(address, &format!("{error}: {cause}")),
        None => away(address, &error.to_string()),
    }
}

fn is_cut_off(cause: &(dyn std::error::Error + 'static)) -> bool {
    let tls = cause.source().and_then(|inner| inner.downcast_ref::<openssl::ssl::Error>());
    tls.is_some_and(|tls| tls.ssl_error().is_none() || tls.to_string().contains("unexpected eof"))
}

pub(super) fn away(address: &Address, cause: &str) -> Error {
    Error::execution(format!("{AWAY}: PostgreSQL at {}: {cause}", address.shown))
}

fn unusable(address: &Address, cause: &str) -> Error {
    Error::execution(format!("cannot use PostgreSQL at {}: {cause}", address.shown))
}
