//! The small `salt://` files that a job has just read. A loop in an SLS gives one to many states in a row.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use brine_config::SaltEnv;
use brine_job::{Job, Lull};
use brine_value::Result;
use parking_lot::Mutex;

const LARGEST: u64 = 64 << 10;
const MOST_FILES: usize = 16;

#[derive(Default)]
struct Recent(Mutex<VecDeque<Reading>>);

struct Reading {
    lull: Lull,
    /// An orchestration serves other files than the job that it is part of.
    server: usize,
    env: SaltEnv,
    path: String,
    contents: Arc<[u8]>,
}

/// `None` if the file is missing, large or unreadable, which the usual way of fetching it deals with.
pub(super) fn read(job: &Job, env: &SaltEnv, path: &str) -> Result<Option<Arc<[u8]>>> {
    let (recent, server) = (job.context::<Recent>(), Arc::as_ptr(job.files()).addr());
    let is_it = |known: &&Reading| known.path == path && known.env == *env && known.server == server;
    if let Some(known) = recent.0.lock().iter().find(is_it).filter(|known| known.lull.lasts(job)) {
        return Ok(Some(known.contents.clone()));
    }
    let lull = Lull::begin(job);
    let Some(contents) = job.files().fetch(env, path)?.and_then(|file| read_small(&file)) else {
        return Ok(None);
    };
    let mut recent = recent.0.lock();
    recent.truncate(MOST_FILES - 1);
    recent.push_front(Reading {
        lull,
        server,
        env: env.clone(),
        path: path.into(),
        contents: contents.clone(),
    });
    Ok(Some(contents))
}

fn read_small(path: &Path) -> Option<Arc<[u8]>> {
    let file = File::open(path).ok()?;
    let size = Some(file.metadata().ok()?.len()).filter(|size| *size <= LARGEST)?;
    let mut contents = Vec::with_capacity(size as usize + 1);
    let count = file.take(size + 1).read_to_end(&mut contents).ok()?;
    (count as u64 == size).then(|| contents.into())
}
