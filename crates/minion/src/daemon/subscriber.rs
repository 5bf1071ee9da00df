//! Staying signed in and subscribed.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use brine_config::{Identity, Options, opt};
use brine_value::{Dict, Error, Result};
use brine_wire::crypto::topic_of;
use brine_wire::zmtp::{Connection, Incoming, Message, SocketType};
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use super::blocking;
use super::intake::Intake;
use super::seat::Seat;
use super::workers::Workers;
use crate::backoff::{self, Backoff};
use crate::link::{Link, Refusal, Session, event_load};
use crate::minion::Minion;

/// How many published jobs may wait to be opened. Beyond it the socket is not read.
const MAX_UNOPENED: usize = 256;
/// The pause before a lost connection to `ret_port` is replaced while the subscription lasts.
const PRESENCE_PAUSE: Duration = Duration::from_secs(5);
/// A subscription that ends sooner counts as a failure to connect.
const SHORTEST_STAY: Duration = Duration::from_secs(1);
/// Used when `master_alive_interval` is not set.
const DEFAULT_ALIVE_INTERVAL: Duration = Duration::from_secs(30);

/// Signs in, subscribes and takes jobs, over and over. It ends only when trying again cannot help.
pub async fn stay_subscribed(seat: &Arc<Seat>, link: &Arc<Link>, workers: &Arc<Workers>) -> Error {
    let (minion, options) = (&seat.minion, seat.minion.options());
    let (mut waits, mut intake) =
        (Waits::new(&options), Intake::new(seat.clone(), link.clone(), workers.clone()));
    let mut last: Option<Arc<Session>> = None;
    let mut pillar_from = None;
    loop {
        let (signer, failed) = (link.clone(), last.clone());
        let session = match blocking(move || signer.sign_in(failed.as_deref())).await {
            Ok(session) => last.insert(session).clone(),
            Err(refusal) => match waits.after(refusal) {
                Ok(wait) => {
                    sleep(wait).await;
                    continue;
                }
                Err(error) => return error,
            },
        };
        let master = session.channel.address.clone();
        let start = async {
            let (minion, link, needs_pillar) =
                (minion.clone(), link.clone(), pillar_from.as_ref() != Some(&master));
            blocking(move || start(&minion, &link, needs_pillar)).await?;
            tracing::info!("Minion is ready to receive requests from {master}");
            (pillar_from, waits) = (Some(master.clone()), Waits::new(&options));
            seat.ready.notify_one();
            seat.wake_courier.notify_one();
            Ok(())
        };
        let since = Instant::now();
        let cause = take_jobs(&minion.identity(), link, &session, &mut intake, start).await;
        tracing::warn!("Lost the master {master}: {cause}");
        // Another master is tried at once, unless each is lost as soon as it is found.
        if options.get(opt::MASTER).len() == 1 || since.elapsed() < SHORTEST_STAY {
            sleep(waits.reconnect.wait()).await;
        }
    }
}

/// Serves one subscription, and says why it ended. Jobs wait until `start` is done.
async fn take_jobs(
    identity: &Identity,
    link: &Arc<Link>,
    session: &Arc<Session>,
    intake: &mut Intake,
    start: impl Future<Output = Result<()>>,
) -> String {
    let connection =
        match timeout(identity.options().get(opt::AUTH_TIMEOUT), subscribe(identity, session)).await {
            Ok(Ok(connection)) => connection,
            Ok(Err(error)) => return format!("cannot subscribe on port {}: {error}", session.publish_port),
            Err(_) => return format!("port {} does not answer", session.publish_port),
        };
    let (sender, mut unopened) = mpsc::channel::<Message>(MAX_UNOPENED);
    let open_all = async move {
        start.await?;
        intake.begin(session);
        let take_each = async {
            while let Some(message) = unopened.recv().await {
                intake.take(&message.body).await?;
            }
            Ok::<_, Error>(())
        };
        tokio::select! {
            result = take_each => result,
            () = stay_present(link, session) => Ok(()),
        }
    };
    // Each side ends the other by dropping its half of the queue, so no job that has come is lost.
    match tokio::join!(listen(connection, identity.options(), session, sender), open_all) {
        (_, Err(error)) => error.to_string(),
        (error, Ok(())) => error.to_string(),
    }
}

/// Never ends. A subscriber is anonymous, so a master knows that a minion is there by a connection
/// on which it has sent a sealed request. This keeps one open, and answers its pings.
async fn stay_present(link: &Arc<Link>, session: &Session) {
    loop {
        if let Some(Ok(mut connection)) = session.channel.take_idle().map(Connection::adopt) {
            while let Ok(Incoming::Heartbeat) = connection.next().await {}
        }
        sleep(PRESENCE_PAUSE).await;
        let link = link.clone();
        // The cheapest request that every master knows.
        _ = blocking(move || link.ask("_file_envs", Dict::new())).await;
    }
}

async fn subscribe(identity: &Identity, session: &Session) -> io::Result<Connection> {
    let stream = TcpStream::connect((session.channel.address.host.as_str(), session.publish_port)).await?;
    let mut connection = Connection::open(stream, SocketType::Sub).await?;
    if identity.options().get(opt::ZMQ_FILTERING) {
        connection.session().subscribe(b"broadcast");
        connection.session().subscribe(topic_of(identity.id()).as_bytes());
    } else {
        connection.session().subscribe(b"");
    }
    connection.flush().await.map(|()| connection)
}

/// Reads jobs into the queue and answers pings, until the master closes or falls silent.
async fn listen(
    mut connection: Connection,
    options: &Options,
    session: &Session,
    queue: mpsc::Sender<Message>,
) -> io::Error {
    let interval = Some(options.get(opt::MASTER_ALIVE_INTERVAL)).filter(|interval| !interval.is_zero());
    let mut awaits_pong = false;
    loop {
        session.channel.close_stale();
        let heard = tokio::select! {
            heard = timeout(interval.unwrap_or(DEFAULT_ALIVE_INTERVAL), connection.next()) => heard,
            () = queue.closed() => return io::ErrorKind::ConnectionAborted.into(),
        };
        awaits_pong = match heard {
            Ok(Ok(incoming)) => {
                if let Incoming::Message(message) = incoming {
                    _ = queue.send(message).await;
                }
                false
            }
            Ok(Err(error)) => return error,
            Err(_) if awaits_pong => {
                return io::Error::new(io::ErrorKind::TimedOut, "it does not answer pings");
            }
            Err(_) => connection.session().ping(),
        };
    }
}

/// Fetches pillar if need be, and tells the master that the minion is there.
fn start(minion: &Minion, link: &Link, needs_pillar: bool) -> Result<()> {
    if needs_pillar {
        minion.load_pillar()?;
    }
    let identity = minion.identity();
    let (id, options) = (identity.id(), identity.options());
    let text = format!("Minion {id} started at {}", brine_os::local_time().strftime("%a %b %e %H:%M:%S %Y"));
    let names = options.get(opt::START_EVENT_GRAINS);
    let grains: Dict = names.iter().filter_map(|name| Some((name, identity.grains().get(name)?))).collect();
    let legacy = options.get(opt::ENABLE_LEGACY_STARTUP_EVENTS).then(|| "minion_start".to_owned());
    legacy.into_iter().chain([format!("salt/minion/{id}/start")]).try_for_each(|tag| {
        let load = event_load(&tag, &text.as_str().into());
        if !names.is_empty() {
            load.insert("grains", &grains);
        }
        link.ask("_minion_event", load).map(drop)
    })
}

/// How long to wait after each kind of failure.
struct Waits {
    options: Options,
    reconnect: Backoff,
    acceptance: Backoff,
    /// So that a refusal that lasts is logged once.
    last: Option<Refusal>,
}

impl Waits {
    fn new(options: &Options) -> Self {
        let millis = |option| Duration::from_millis(u64::from(options.get::<u32>(option)));
        let (first, longest) =
            (options.get(opt::ACCEPTANCE_WAIT_TIME), options.get(opt::ACCEPTANCE_WAIT_TIME_MAX));
        Self {
            options: options.clone(),
            reconnect: Backoff::new(
                millis(opt::RECON_DEFAULT),
                millis(opt::RECON_MAX),
                options.get(opt::RECON_RANDOMIZE),
            ),
            acceptance: Backoff::new(first, longest, false),
            last: None,
        }
    }

    fn after(&mut self, refusal: Refusal) -> Result<Duration> {
        let wait = match &refusal {
            Refusal::Unreachable(_) => self.reconnect.wait(),
            Refusal::Pending | Refusal::Full => self.acceptance.wait(),
            Refusal::Rejected if self.options.get(opt::REJECTED_RETRY) => self.acceptance.wait(),
            Refusal::Untrusted(_) => {
                backoff::between(self.reconnect.wait(), self.options.get(opt::RANDOM_REAUTH_DELAY))
            }
            Refusal::Rejected | Refusal::Fatal(_) => return Err(refusal.into()),
        };
        match &refusal {
            _ if self.last.as_ref() == Some(&refusal) => tracing::debug!("{refusal}"),
            Refusal::Unreachable(_) | Refusal::Pending => {
                tracing::warn!("{refusal}. The minion keeps trying.")
            }
            _ => tracing::error!("{refusal}"),
        }
        self.last = Some(refusal);
        Ok(wait)
    }
}
