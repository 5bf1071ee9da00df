//! The daemon: one process, whose main thread waits on sockets and timers while jobs run beside it.

mod bus;
mod courier;
mod intake;
mod seat;
mod spool;
mod subscriber;
mod task;
mod workers;

use std::sync::Arc;
use std::time::Duration;

use brine_config::{Jid, Options, opt};
use brine_job::JobInfo;
use brine_value::{Args, Error, Result, dict};
use brine_wire::event::Hub;
use seat::Seat;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::{JoinSet, LocalSet};
use workers::Workers;

/// How long running jobs get to end and return after a signal to stop.
const STOP_GRACE: Duration = Duration::from_secs(5);

/// Runs the daemon until SIGTERM or SIGINT, or until no master will ever take it. It calls
/// `started` once its own sockets are up, without waiting for a master.
pub fn serve(options: Options, started: fn()) -> Result<()> {
    let cannot_start = |error| Error::execution(format!("cannot start the minion: {error}"));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(cannot_start)?;
    let workers = Workers::new(&options);
    let result = LocalSet::new().block_on(&runtime, async {
        let mut terminate = signal(SignalKind::terminate()).map_err(cannot_start)?;
        let mut interrupt = signal(SignalKind::interrupt()).map_err(cannot_start)?;
        tokio::select! {
            result = run(options, &workers, started) => result,
            _ = terminate.recv() => Ok(()),
            _ = interrupt.recv() => Ok(()),
        }
    });
    runtime.shutdown_background();
    match workers.finish(STOP_GRACE) {
        0 => tracing::info!("The minion has stopped"),
        left => tracing::warn!("The minion has stopped with {left} jobs unfinished"),
    }
    result
}

/// Serves each seat for as long as any can be.
async fn run(options: Options, workers: &Arc<Workers>, started: fn()) -> Result<()> {
    let max_event_size = options.get(opt::MAX_EVENT_SIZE);
    let seats = blocking(move || Seat::all(&options)).await?;
    let Some(first) = seats.first() else { return Ok(()) };
    let hub = Arc::new(Hub::bind(&first.minion.sockets(), max_event_size)?);
    started();
    let mut served = JoinSet::new();
    for seat in seats {
        let (hub, workers) = (hub.clone(), workers.clone());
        served.spawn_local(async move { serve_seat(&seat, &hub, &workers).await });
    }
    while let Some(ended) = served.join_next().await {
        match ended.map_err(|panic| Error::execution(panic.to_string())).flatten() {
            Err(error) if !served.is_empty() => tracing::error!("{error}"),
            last if served.is_empty() => return last,
            _ => {}
        }
    }
    Ok(())
}

async fn serve_seat(seat: &Arc<Seat>, hub: &Hub, workers: &Arc<Workers>) -> Result<()> {
    let take_jobs = async {
        let Some(link) = &seat.minion.link else {
            tracing::info!("The minion is running without a master");
            seat.ready.notify_one();
            return std::future::pending().await;
        };
        let options = seat.minion.options();
        tokio::select! {
            error = subscriber::stay_subscribed(seat, link, workers) => Err(error),
            () = courier::deliver(link, &seat.spool, &options, &seat.wake_courier) => Ok(()),
        }
    };
    tokio::select! {
        result = take_jobs => result,
        () = bus::obey(&seat.minion, hub) => Ok(()),
        () = update_mine(seat) => Ok(()),
    }
}

/// Runs `mine.update` once the minion is ready, and again every `mine_interval`.
async fn update_mine(Seat { minion, ready, .. }: &Seat) {
    let options = minion.options();
    let interval = Duration::try_from_secs_f64(options.get(opt::MINE_INTERVAL) * 60.0).ok();
    let Some(interval) = interval.filter(|interval| options.get(opt::MINE_ENABLED) && !interval.is_zero())
    else {
        return std::future::pending().await;
    };
    ready.notified().await;
    loop {
        let minion = minion.clone();
        let jid = Jid::now();
        let info = JobInfo { published: dict! { "fun" => "mine.update", "jid" => &jid }, jid };
        let (outcome, _) = blocking(move || minion.execute(&info, "mine.update", Args::default())).await;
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
