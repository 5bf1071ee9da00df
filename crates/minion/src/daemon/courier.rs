//! Delivering the returns that their own jobs could not.

use std::path::Path;
use std::sync::Arc;

use brine_config::{Options, opt};
use brine_value::dict;
use tokio::sync::Notify;

use super::blocking;
use super::spool::Spool;
use super::task::failure;
use crate::backoff::Backoff;
use crate::link::Link;
use crate::running;

/// Never ends. It sets out whenever `wake` is notified, and keeps trying while anything is left.
pub async fn deliver(link: &Arc<Link>, spool: &Arc<Spool>, options: &Options, wake: &Notify) {
    let (first, longest) = (options.get(opt::RETURN_RETRY_TIMER), options.get(opt::RETURN_RETRY_TIMER_MAX));
    loop {
        wake.notified().await;
        let mut pauses = Backoff::new(first, longest, true);
        loop {
            let (link, spool, cachedir) = (link.clone(), spool.clone(), options.get(opt::CACHEDIR));
            if blocking(move || deliver_all(&link, &spool, &cachedir)).await {
                break;
            }
            _ = tokio::time::timeout(pauses.wait(), wake.notified()).await;
        }
    }
}

/// Oldest first. Returns whether the master took them all.
fn deliver_all(link: &Link, spool: &Arc<Spool>, cachedir: &Path) -> bool {
    let mut is_done = true;
    for (jid, _) in spool.list() {
        let Some(slot) = spool.hold(&jid) else { continue };
        // It runs in a process of its own, and has not been cut off.
        if running::is_alive(cachedir, &jid) {
            is_done = false;
            continue;
        }
        let load = slot.read().unwrap_or_else(|error| {
            let load =
                failure(format!("ERROR: The minion lost this job's result, as in a power cut: {error}"));
            load.update(&dict! { "jid" => &jid });
            Some(load)
        });
        match load.map(|load| link.send_return(load)) {
            None => {}
            Some(Ok(true)) => {
                tracing::info!("Returning information for job: {jid}");
                slot.clear();
            }
            // One that the master will not take must not hold up the others.
            Some(Ok(false)) => is_done = false,
            Some(Err(error)) => {
                tracing::debug!("The result of job {jid} still waits: {error}");
                return false;
            }
        }
    }
    is_done
}
