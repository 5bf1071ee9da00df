//! The daemon's part in a proxy minion: keeping a device connected, and serving a deltaproxy's `ids`.
//!
//! Each of those is a minion like any other, with a [`Host`] of its own, so that the jobs of one
//! never wait for those of another.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use brine_config::{MinionId, Options, Role, opt};
use brine_os::stop::{Signal, Stop};
use brine_value::{Error, Result, Value, dict};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::seat::Seat;
use super::{Host, STOP_GRACE, blocking, minutes, take_seats};
use crate::device::{self, Device};
use crate::minion::Minion;

/// How many devices start at once with `parallel_startup`. Without it, one does.
const PARALLEL_STARTS: usize = 32;
/// How long a device that is starting holds up the next.
const HEAD_START: Duration = Duration::from_secs(2);
/// A driver that takes longer to connect, or to say whether it is alive, is killed.
const DRIVER_PATIENCE: Duration = Duration::from_secs(300);
const STACK_SIZE: usize = 8 << 20;

/// Sets going what the seats of a proxy minion need beyond a minion's. It ends when `host` stops.
pub fn attend(seats: &[Arc<Seat>], host: &Arc<Host>) {
    let minions: Vec<_> = seats.iter().map(|seat| seat.minion.clone()).collect();
    let Some(options) = minions.first().map(|first| first.options()).filter(Options::is_proxy) else {
        return;
    };
    for minion in &minions {
        tokio::task::spawn_local(tend(minion.clone(), host.clone(), host.attendants.subscribe()));
    }
    if options.get(opt::METAPROXY).as_deref() == Some("deltaproxy") && options.value("subproxy").is_none() {
        tokio::task::spawn_local(control(minions, host.clone(), host.attendants.subscribe()));
    }
}

/// Ends once the minion has no device, or one that is connected.
pub async fn connected(minion: &Minion) {
    if let Some(device) = &minion.device {
        let mut changes = device.changes.subscribe();
        while !device.serves(&minion.identity()) {
            _ = changes.changed().await;
        }
    }
}

/// [`blocking`], for work that may wait for the minion's device. That gets a thread of its own, or
/// enough slow devices would hold all the threads on which the others sign in.
pub async fn consult<T: Send + 'static>(
    minion: &Arc<Minion>,
    work: impl FnOnce(&Arc<Minion>) -> T + Send + 'static,
) -> T {
    let own = minion.clone();
    let work = move || work(&own);
    if minion.device.is_none() {
        return blocking(work).await;
    }
    // The work is sent after the thread has started, so that it is not lost if none can be.
    let ((give, take), (done, finished)) = (std::sync::mpsc::channel(), oneshot::channel());
    let thread = std::thread::Builder::new().name("driver".into()).stack_size(STACK_SIZE);
    if thread.spawn(move || take.recv().map(|work| done.send(catch_unwind(AssertUnwindSafe(work))))).is_err()
    {
        return blocking(work).await;
    }
    _ = give.send(work);
    match finished.await {
        Ok(result) => result.unwrap_or_else(|panic| resume_unwind(panic)),
        Err(_) => std::future::pending().await,
    }
}

async fn tend(minion: Arc<Minion>, host: Arc<Host>, _attending: watch::Receiver<()>) {
    let Some(device) = &minion.device else { return };
    tokio::select! {
        () = keep_connected(&minion, device) => {}
        () = host.stopping() => {}
    }
    let workers = host.workers.clone();
    drive(&minion, STOP_GRACE * 2, move |minion| {
        workers.wait_until_idle(STOP_GRACE);
        minion.release_device();
    })
    .await;
}

/// Never ends.
async fn keep_connected(minion: &Arc<Minion>, device: &Device) {
    let (options, mut changes) = (minion.options(), device.changes.subscribe());
    let interval = minutes(options.get(opt::PROXY_KEEP_ALIVE_INTERVAL).unwrap_or(1.0))
        .filter(|_| options.get(opt::PROXY_KEEP_ALIVE) != Some(false));
    while !minion.has_pillar() {
        _ = changes.changed().await;
    }
    loop {
        changes.mark_unchanged();
        let is_up = device.serves(&minion.identity());
        let until_retry = device.retry_at().map(|due| due.saturating_duration_since(Instant::now()));
        let wait = if is_up { interval.unwrap_or(Duration::MAX) } else { until_retry.unwrap_or_default() };
        if timeout(wait, changes.changed()).await.is_err() {
            drive(minion, DRIVER_PATIENCE, |minion| {
                minion.check_device();
                _ = minion.reach_device();
            })
            .await;
        }
    }
}

/// Calls a driver on a thread of its own: slow devices would use up the threads for errands.
async fn drive(minion: &Arc<Minion>, patience: Duration, work: impl FnOnce(&Arc<Minion>) + Send + 'static) {
    /// Kills what the driver is waiting for, unless it has finished.
    struct Leash(Option<Stop>);
    impl Drop for Leash {
        fn drop(&mut self) {
            self.0.iter().for_each(|stop| stop.signal(Signal::SIGKILL));
        }
    }
    let (stop, own, (done, finished)) = (Stop::default(), minion.clone(), oneshot::channel());
    let mut leash = Leash(Some(stop.clone()));
    _ = std::thread::Builder::new().name("driver".into()).stack_size(STACK_SIZE).spawn(move || {
        stop.scope(|| work(&own));
        done.send(())
    });
    let problem = match timeout(patience, finished).await {
        Ok(Ok(())) => {
            leash.0 = None;
            return;
        }
        Ok(Err(_)) => "its driver could not be run".to_owned(),
        Err(_) => format!("its driver did not answer within {} s", patience.as_secs()),
    };
    minion.device.iter().for_each(|device| device.fail(minion.identity().id(), &Error::execution(&*problem)));
}

/// The devices that a control proxy is to serve, by the pillar of any of its masters.
fn wanted(controls: &[Arc<Minion>]) -> BTreeSet<MinionId> {
    let mut ids = BTreeSet::new();
    for identity in controls.iter().map(|control| control.identity()) {
        let listed = match identity.options().get(opt::PROXY).get("ids").unwrap_or_default() {
            Value::Dict(by_id) => by_id.keys(),
            Value::List(all) => all.to_vec(),
            Value::None => Vec::new(),
            one => vec![one],
        };
        for id in listed {
            match MinionId::new(&id.to_string()) {
                Ok(id) if id == *identity.id() => {
                    tracing::error!("proxy:ids names the control proxy, '{id}'")
                }
                Ok(id) => drop(ids.insert(id)),
                Err(error) => tracing::error!("proxy:ids of '{}': {error}", identity.id()),
            }
        }
    }
    ids
}

/// Starts and stops devices as the control proxy's `ids` change.
async fn control(controls: Vec<Arc<Minion>>, host: Arc<Host>, _attending: watch::Receiver<()>) {
    let (wake, mut watchers) = (Arc::new(Notify::new()), JoinSet::new());
    for device in controls.iter().filter_map(|control| control.device.as_ref()) {
        let (wake, mut changes) = (wake.clone(), device.changes.subscribe());
        watchers.spawn_local(async move {
            while changes.changed().await.is_ok() {
                wake.notify_one();
            }
        });
    }
    let [one_by_one, in_parallel] = [1, PARALLEL_STARTS].map(|count| Arc::new(Semaphore::new(count)));
    // Dropping a sender dismisses its device. The entry stays until the device has gone, so that one
    // that comes back does not find its sockets taken.
    let mut served = BTreeMap::<MinionId, Option<oneshot::Sender<()>>>::new();
    let (mut devices, mut ids) = (JoinSet::new(), wanted(&controls));
    loop {
        served.iter_mut().filter(|(id, _)| !ids.contains(*id)).for_each(|(_, stay)| *stay = None);
        let is_parallel = controls.iter().any(|it| it.options().get(opt::PROXY).flag("parallel_startup"));
        for id in &ids {
            served.entry(id.clone()).or_insert_with(|| {
                let (stay, dismissed) = oneshot::channel();
                let gate = if is_parallel { &in_parallel } else { &one_by_one };
                devices.spawn_local(serve_device(id.clone(), controls[0].options(), gate.clone(), dismissed));
                Some(stay)
            });
        }
        tokio::select! {
            () = wake.notified() => ids = wanted(&controls),
            Some(Ok(gone)) = devices.join_next() => drop(served.remove(&gone)),
            () = host.stopping() => break,
        }
    }
    drop(served);
    while devices.join_next().await.is_some() {}
}

/// Serves one device until it is dismissed, and starts it again if it cannot go on.
async fn serve_device(
    id: MinionId,
    control: Options,
    gate: Arc<Semaphore>,
    mut dismissed: oneshot::Receiver<()>,
) -> MinionId {
    let mut retries = device::retries();
    loop {
        let (host, mut seats) = (Host::new(&control), JoinSet::new());
        let serve = async {
            let permit = gate.clone().acquire_owned().await.ok();
            run_device(&id, &control, &host, &mut seats, permit).await
        };
        let ended = tokio::select! {
            ended = serve => Some(ended),
            _ = &mut dismissed => None,
        };
        host.stop().await;
        seats.shutdown().await;
        let Some(ended) = ended else { return id };
        let (wait, why) = (retries.wait(), ended.err().map(|error| error.message).unwrap_or_default());
        tracing::error!("The device '{id}' is not served: {why} (next attempt in {} s)", wait.as_secs());
        tokio::select! {
            () = sleep(wait) => {}
            _ = &mut dismissed => return id,
        }
    }
}

async fn run_device(
    id: &MinionId,
    control: &Options,
    host: &Arc<Host>,
    seats: &mut JoinSet<Result<()>>,
    permit: Option<OwnedSemaphorePermit>,
) -> Result<()> {
    let (id, control) = (id.clone(), control.clone());
    let options = blocking(move || options_of(&id, &control)).await?;
    if let Some(minion) = take_seats(options, host, seats).await?
        && let Some(device) = &minion.device
    {
        let mut changes = device.changes.subscribe();
        let tried = async {
            while !device.serves(&minion.identity()) && device.retry_at().is_none() {
                _ = changes.changed().await;
            }
        };
        _ = timeout(HEAD_START, tried).await;
    }
    drop(permit);
    let mut last = Ok(());
    while let Some(ended) = seats.join_next().await {
        last = ended.map_err(|panic| Error::execution(panic.to_string())).flatten();
    }
    last
}

/// From the files, so that nothing of the control proxy's own is inherited.
fn options_of(id: &MinionId, control: &Options) -> Result<Options> {
    let folder: PathBuf = control.value("config_dir").unwrap_or_default().to()?;
    let own =
        dict! { opt::PROXYID.name => id, opt::PROXY.name => (), "subproxy" => true, "__cli" => "salt-proxy" };
    let options = brine_config::load(Role::Minion, Some(&folder), &own)?;
    match options.unimplemented().iter().find(|option| option.restricts_access) {
        Some(option) => Err(Error::value_error(option.to_string())),
        None => Ok(options),
    }
}
