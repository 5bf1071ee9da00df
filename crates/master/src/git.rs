//! Keeping the copies of git remotes up to date.

use std::sync::Arc;
use std::time::Duration;

use brine_config::{Options, opt};
use brine_files::git::{self, Mirror};
use brine_value::{Result, dict};

use crate::master::Master;
use crate::pool::Pool;

/// How many remotes are fetched at once.
const FETCHES: usize = 8;
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);

/// Each with the name of what uses it.
pub(crate) struct Mirrors(pub(crate) Vec<(&'static str, Arc<Mirror>)>);

impl Mirrors {
    pub(crate) fn new(options: &Options) -> Result<Self> {
        let files = git::gitfs_mirrors(options)?.into_iter().map(|mirror| ("gitfs", mirror));
        let pillar = git::pillar_mirrors(options)?.into_iter().map(|mirror| ("git_pillar", mirror));
        let all: Vec<_> = files.chain(pillar).collect();
        git::remove_others(options, all.iter().map(|(_, mirror)| mirror));
        Ok(Self(all))
    }
}

/// Each remote keeps its own time, so one that hangs holds up no other.
pub(crate) fn start(master: &Arc<Master>) {
    let pool = Arc::new(Pool::new(FETCHES));
    for (backend, mirror) in &master.mirrors.0 {
        tokio::spawn(follow(master.clone(), pool.clone(), backend, mirror.clone()));
    }
}

async fn follow(master: Arc<Master>, pool: Arc<Pool>, backend: &'static str, mirror: Arc<Mirror>) {
    loop {
        let shared = mirror.clone();
        let changed = pool.run(move || shared.update()).await.unwrap_or_else(|error| {
            let has_copy = mirror.health().last_success.is_some();
            tracing::error!(
                "{backend}: {error}{}",
                if has_copy { " The last good copy is served." } else { "" }
            );
            false
        });
        if backend == "gitfs" && master.options.get(opt::FILESERVER_EVENTS) {
            master
                .fire("salt/fileserver/gitfs/update", &dict! { "changed" => changed, "backend" => backend });
        }
        tokio::time::sleep(mirror.interval.max(SHORTEST_INTERVAL)).await;
    }
}
