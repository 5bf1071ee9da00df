//! `batch.*`: the runs of `salt --batch-size`, in the foreground or not.

use brine_config::Jid;
use brine_macros::runner;
use brine_value::{Args, Dict, Result, dict};

use super::Master;
use crate::batch::Record;
use crate::bus::fire;
use crate::{Publisher, Request};

/// Returns how far a batch has come, or `None` if it is not known.
#[runner("batch.status", example = "20260101120000000000")]
fn status(master: &Master, jid: Jid) -> Result<Option<Dict>> {
    Ok(Record::of(&master.options, &jid).read().map(|(summary, _)| summary))
}

/// Lists the batches that are under way.
#[runner("batch.list_active")]
fn list_active(master: &Master) -> Result<Vec<Dict>> {
    let driven = Record::all(&master.options).into_iter().filter(Record::is_driven);
    Ok(driven.filter_map(|record| Some(record.read()?.0)).collect())
}

/// Has a batch start no more minions and, with `kill`, stops the job on those that are at work.
/// Returns `False` if it is not under way, or has halted already.
#[runner("batch.stop", example = "20260101120000000000 kill=True")]
fn stop(master: &Master, jid: Jid, #[default(false)] kill: bool) -> Result<bool> {
    let record = Record::of(&master.options, &jid);
    let is_going = record.is_driven() && record.read().is_some_and(|(summary, _)| !summary.flag("halted"));
    if !is_going || !record.ask_to_stop()? {
        return Ok(false);
    }
    fire(&master.options, &format!("salt/batch/{jid}/stop"), &dict! { "jid" => &jid, "reason" => "stop" });
    if let Some((_, active)) = record.read().filter(|(_, active)| kill && !active.is_empty()) {
        let request = Request::new(active, "list", "saltutil.kill_job", &Args::new([&jid]));
        Publisher::new(&master.options).publish(&request)?;
    }
    Ok(true)
}
