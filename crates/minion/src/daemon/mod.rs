//! The daemon: one process, whose main thread waits on sockets and timers while jobs run beside it.
//!
//! It can host many identities. Each has its own keys, connection, event bus and spool, and holds
//! no thread while it is idle. They share at most a [`Host`].

pub mod apart;
mod bus;
mod courier;
mod duties;
mod feed;
mod intake;
mod proxy;
mod reactor;
mod seat;
mod spool;
mod subscriber;
mod task;
mod waits;
mod workers;

use std::sync::Arc;
use std::time::Duration;

use brine_config::{Jid, Options, opt};
use brine_job::JobInfo;
use brine_value::{Args, Error, Result, dict};
use brine_wire::event::Hub;
use seat::Seat;
use subscriber::Subscriber;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{oneshot, watch};
use tokio::task::{JoinSet, LocalSet};
use workers::Workers;

use crate::link::Link;
use crate::minion::Minion;

/// How long running jobs get to end and return after a signal to stop.
const STOP_GRACE: Duration = Duration::from_secs(5);
/// The most threads for sign-ins, refreshes and other work that is not a job. More work waits.
const MAX_ERRANDS: usize = 64;
/// How long such a thread waits for more work before it ends.
const ERRAND_LINGER: Duration = Duration::from_secs(1);

/// The threads for jobs, and the order to stop.
struct Host {
    workers: Arc<Workers>,
    is_stopping: watch::Sender<bool>,
    /// Each task that has something to wind up after the order holds a receiver.
    attendants: watch::Sender<()>,
}

impl Host {
    fn new(options: &Options) -> Arc<Self> {
        let (is_stopping, attendants) = (watch::Sender::new(false), watch::Sender::new(()));
        Arc::new(Self { workers: Workers::new(options), is_stopping, attendants })
    }

    fn is_stopping(&self) -> bool {
        *self.is_stopping.borrow()
    }

    async fn stopping(&self) {
        _ = self.is_stopping.subscribe().wait_for(|is_stopping| *is_stopping).await;
    }

    /// Takes no more jobs, and waits for those that run. Returns how many did not end.
    async fn stop(&self) -> usize {
        self.is_stopping.send_replace(true);
        let (workers, (sender, left)) = (self.workers.clone(), oneshot::channel());
        // Not an errand, since those may all be waiting for a master.
        _ = std::thread::Builder::new().spawn(move || sender.send(workers.finish(STOP_GRACE)));
        let left = left.await.unwrap_or_else(|_| self.workers.finish(STOP_GRACE));
        self.attendants.closed().await;
        left
    }
}

/// Runs the daemon until SIGTERM or SIGINT, or until no master will ever take it. It calls
/// `started` once its own sockets are up, without waiting for a master.
pub fn serve(options: Options, started: fn()) -> Result<()> {
    serve_all(vec![options], started)
}

/// [`serve`] for any number of identities, each with its own `id` and `cachedir`. The first sets the
/// limit on running jobs. One that fails is logged, and the others go on.
pub fn serve_all(identities: Vec<Options>, started: fn()) -> Result<()> {
    let cannot_start = |error| Error::execution(format!("cannot start the minion: {error}"));
    let Some(host) = identities.first().map(Host::new) else { return Ok(()) };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .max_blocking_threads(MAX_ERRANDS)
        .thread_keep_alive(ERRAND_LINGER)
        .enable_all()
        .build();
    let runtime = runtime.map_err(cannot_start)?;
    let result = LocalSet::new().block_on(&runtime, async {
        let mut terminate = signal(SignalKind::terminate()).map_err(cannot_start)?;
        let mut interrupt = signal(SignalKind::interrupt()).map_err(cannot_start)?;
        // The seats outlive `run`, so that a master does not take the jobs that are ending for lost.
        let mut seats = JoinSet::new();
        let result = tokio::select! {
            result = run(identities, &host, &mut seats, started) => result,
            _ = terminate.recv() => Ok(()),
            _ = interrupt.recv() => Ok(()),
        };
        match host.stop().await {
            0 => tracing::info!("The minion has stopped"),
            left => tracing::warn!("The minion has stopped with {left} jobs unfinished"),
        }
        result
    });
    runtime.shutdown_background();
    result
}

/// Serves each seat for as long as any can be.
async fn run(
    identities: Vec<Options>,
    host: &Arc<Host>,
    seats: &mut JoinSet<Result<()>>,
    started: fn(),
) -> Result<()> {
    let mut left = identities.len();
    for options in identities {
        left -= 1;
        let id = options.get(opt::ID);
        match take_seats(options, host, seats).await {
            Err(error) if left == 0 && seats.is_empty() => return Err(error),
            Err(error) => tracing::error!("{}: {error}", brine_value::Value::from(id)),
            Ok(_) => {}
        }
    }
    started();
    while let Some(ended) = seats.join_next().await {
        match ended.map_err(|panic| Error::execution(panic.to_string())).flatten() {
            Err(error) if !seats.is_empty() => tracing::error!("{error}"),
            last if seats.is_empty() => return last,
            _ => {}
        }
    }
    Ok(())
}

/// Sets one identity going, and returns it as its first master sees it.
async fn take_seats(
    options: Options,
    host: &Arc<Host>,
    seats: &mut JoinSet<Result<()>>,
) -> Result<Option<Arc<Minion>>> {
    let max_event_size = options.get(opt::MAX_EVENT_SIZE);
    let own = blocking(move || Seat::all(&options)).await?;
    let Some(first) = own.first().map(|seat| seat.minion.clone()) else { return Ok(None) };
    let hub = Hub::bind(&first.sockets(), max_event_size)?;
    reactor::start(&first, &hub)?;
    proxy::attend(&own, host);
    for seat in own {
        let (hub, host) = (hub.clone(), host.clone());
        seats.spawn_local(async move { serve_seat(&seat, &hub, &host).await });
    }
    Ok(Some(first))
}

async fn serve_seat(seat: &Arc<Seat>, hub: &Hub, host: &Host) -> Result<()> {
    let take_jobs = async {
        let Some(link) = &seat.minion.link else {
            tracing::info!("The minion is running without a master");
            seat.is_ready.send_replace(true);
            return std::future::pending().await;
        };
        let options = seat.minion.options();
        tokio::select! {
            Err(error) = Subscriber::new(seat, link, host, hub).run() => Err(error),
            () = courier::deliver(link, &seat.spool, &options, &seat.wake_courier) => Ok(()),
            () = send_pings(link, &options) => Ok(()),
        }
    };
    tokio::select! {
        result = take_jobs => result,
        () = bus::obey(&seat.minion, hub) => Ok(()),
        () = update_mine(seat) => Ok(()),
        () = duties::attend(seat, hub, host) => Ok(()),
    }
}

fn minutes(count: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(count * 60.0).ok().filter(|interval| !interval.is_zero())
}

/// Fires `minion_ping` on the master every `ping_interval`.
async fn send_pings(link: &Arc<Link>, options: &Options) {
    let Some(interval) = minutes(options.get(opt::PING_INTERVAL)) else {
        return std::future::pending().await;
    };
    loop {
        tokio::time::sleep(interval).await;
        let link = link.clone();
        if let Err(error) = blocking(move || link.send_event("minion_ping", &"ping".into())).await {
            tracing::warn!("Attempt to ping master failed: {error}");
        }
    }
}

/// Runs `mine.update` once the minion is ready, and again every `mine_interval`.
async fn update_mine(Seat { minion, is_ready, .. }: &Seat) {
    _ = is_ready.subscribe().wait_for(|is_ready| *is_ready).await;
    loop {
        proxy::connected(minion).await;
        // A device's pillar may change these.
        let interval = minutes(minion.options().get(opt::MINE_INTERVAL));
        let Some(interval) = interval.filter(|_| minion.options().get(opt::MINE_ENABLED)) else {
            _ = minion.refreshed.subscribe().changed().await;
            continue;
        };
        let jid = Jid::now();
        let info = JobInfo { published: dict! { "fun" => "mine.update", "jid" => &jid }, jid };
        let (outcome, _) =
            proxy::consult(minion, move |minion| minion.execute(&info, "mine.update", Args::default())).await;
        if outcome.failure.is_some() {
            tracing::error!("The mine was not updated: {}", outcome.value);
        }
        tokio::time::sleep(interval).await;
    }
}

/// Does blocking work off the main thread.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is stopping, and drops this future next.
        Err(Err(_)) => std::future::pending().await,
    }
}
