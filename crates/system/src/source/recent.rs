//! The small `salt://` files that a job has just read. A loop in an SLS gives one to many states in a row.

use std::collections::VecDeque;
use std::sync::Arc;

use brine_config::SaltEnv;
use brine_files::read_at_most;
use brine_job::{Job, Lull};
use brine_value::Result;
use parking_lot::Mutex;

/// The most bytes in a file that counts as small.
pub const SMALL: u64 = 64 << 10;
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
    let Some(Ok(contents)) = job.files().fetch(env, path)?.map(|file| read_at_most(&file, SMALL)) else {
        return Ok(None);
    };
    let contents = Arc::<[u8]>::from(contents);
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
