//! The daemon: one process, whose main thread waits on sockets and timers while jobs run beside it.

mod bus;
mod intake;
mod subscriber;
mod task;
mod workers;

use std::sync::Arc;
use std::time::Duration;

use brine_config::{Jid, Options, opt};
use brine_job::JobInfo;
use brine_value::{Args, Error, Result, dict};
use brine_wire::event::Hub;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;
use workers::Workers;

use crate::minion::Minion;

/// How long running jobs get to end and return after a signal to stop.
const STOP_GRACE: Duration = Duration::from_secs(5);

/// Runs the daemon until SIGTERM or SIGINT, or until no master will ever take it.
pub fn serve(options: Options) -> Result<()> {
    let cannot_start = |error| Error::execution(format!("cannot start the minion: {error}"));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(cannot_start)?;
    let workers = Workers::new(&options);
    let result = runtime.block_on(async {
        let mut terminate = signal(SignalKind::terminate()).map_err(cannot_start)?;
        let mut interrupt = signal(SignalKind::interrupt()).map_err(cannot_start)?;
        tokio::select! {
            result = run(options, &workers) => result,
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

/// Serves one identity.
async fn run(options: Options, workers: &Arc<Workers>) -> Result<()> {
    let max_event_size = options.get(opt::MAX_EVENT_SIZE);
    let minion = blocking(move || Minion::new(options)).await?;
    let hub = Hub::bind(&minion.sockets(), max_event_size)?;
    let ready = Notify::new();
    let take_jobs = async {
        let Some(link) = &minion.link else {
            tracing::info!("The minion is running without a master");
            ready.notify_one();
            return std::future::pending().await;
        };
        subscriber::stay_subscribed(&minion, link, workers, &ready).await
    };
    tokio::select! {
        error = take_jobs => Err(error),
        () = bus::obey(&minion, &hub) => Ok(()),
        () = update_mine(&minion, &ready) => Ok(()),
    }
}

/// Runs `mine.update` once the minion is ready, and again every `mine_interval`.
async fn update_mine(minion: &Arc<Minion>, ready: &Notify) {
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
