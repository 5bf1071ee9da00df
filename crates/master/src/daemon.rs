//! Starting and stopping.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::sync::Arc;
use std::time::Duration;

use brine_config::{Options, opt};
use brine_store::Store;
use brine_value::{Error, Result};
use brine_wire::event::{Hub, Sockets};
use brine_wire::zmtp::SocketType;
use tokio::signal::unix::{SignalKind, signal};

use crate::job_files::Signs;
use crate::ledger::Ledger;
use crate::link::{Port, accept_all};
use crate::master::Master;
use crate::{cluster, lines, request, upkeep};

/// The most threads that serve sockets. All that is slow is done on others.
const MAX_SOCKET_THREADS: usize = 4;
/// How long work that is under way, such as a pillar, may hold up the stop.
const GRACE: Duration = Duration::from_secs(2);

/// Runs the master until SIGTERM or SIGINT. It is ready, and calls `started`, once its ports accept.
pub fn serve(options: Options, started: fn()) -> Result<()> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_SOCKET_THREADS);
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build();
    let runtime = runtime.map_err(cannot_start)?;
    let served = runtime.block_on(run(options, started));
    runtime.shutdown_timeout(GRACE);
    served
}

async fn run(options: Options, started: fn()) -> Result<()> {
    let mut terminate = signal(SignalKind::terminate()).map_err(cannot_start)?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(cannot_start)?;
    // These come first, so that a second master fails before it touches the files of the first.
    let requests = Port::bind(&options, options.get(opt::RET_PORT))?;
    let jobs = Port::bind(&options, options.get(opt::PUBLISH_PORT))?;
    let hub = Hub::bind(&Sockets::master(&options.get(opt::SOCK_DIR)), options.get(opt::MAX_EVENT_SIZE))?;
    let _signs = Signs::put_up(&options)?;

    let cachedir = options.get(opt::CACHEDIR);
    DirBuilder::new()
        .recursive(true)
        .mode(0o755)
        .create(&cachedir)
        .map_err(|error| Error::io(&error, &cachedir))?;
    let cluster = tokio::select! {
        joined = cluster::join(&options, &hub) => joined?,
        _ = terminate.recv() => return Ok(()),
        _ = interrupt.recv() => return Ok(()),
    };
    let store = cluster.as_ref().map_or_else(|| Store::create(&options), |it| Ok(it.member.writer()))?;
    crate::salt_cache::take_over(&options, &store);
    let (ledger, writer) = Ledger::start(store)?;
    let master = Arc::new(Master::new(options, hub, ledger, cluster)?);
    cluster::start(&master)?;
    // Before any data is in memory, since the roster drops that of keys that are new to it.
    master.roster.accepted()?;
    crate::reactor::start(&master);
    crate::metrics::start(&master).await?;
    let (requests, jobs) = (requests.listen(&master.options)?, jobs.listen(&master.options)?);

    let (for_requests, for_jobs) = (master.clone(), master.clone());
    let answer = move |link, address| request::serve(for_requests.clone(), link, address);
    let deliver = move |mut link, address| {
        let master = for_jobs.clone();
        async move {
            let Some(hello) = master.publisher.serve(&mut link).await? else { return Ok(()) };
            lines::serve(&master, &mut link, address, hello).await
        }
    };
    tokio::spawn(upkeep::run(master.clone()));
    tokio::spawn(crate::schedule::run(master.options.clone(), master.cluster.clone()));
    crate::git::start(&master);
    tracing::info!("The master is ready");
    started();

    tokio::select! {
        // On this thread, and not in turn with thousands of tasks while the kernel's backlog overflows.
        () = accept_all(requests, master.seats.clone(), SocketType::Router, answer) => {}
        () = accept_all(jobs, master.seats.clone(), SocketType::Pub, deliver) => {}
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    tracing::info!("The master is stopping");
    master.returners.stop().await;
    cluster::stop(&master).await;
    master.ledger.stop().await;
    writer.join().map_err(|_| Error::execution("the store's thread failed"))
}

fn cannot_start(error: std::io::Error) -> Error {
    Error::execution(format!("cannot start the master: {error}"))
}
