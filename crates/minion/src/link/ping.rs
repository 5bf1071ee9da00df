//! `status.ping_master`, which needs a connection of its own and no session.

use std::time::Instant;

use brine_config::opt;
use brine_job::{Job, function};
use brine_value::{Result, dict};
use brine_wire::message::clear_request;

use super::channel::Channel;

/// Tells whether a master, as `host` or `host:port`, answers a request within `auth_timeout` seconds.
///
/// If it does, `__master_failback` is fired on the minion's bus. The master need not know this minion.
#[function("status.ping_master", example = "salt.example.com")]
fn ping_master(job: &Job, master: Option<String>) -> Result<bool> {
    let Some(master) = master.filter(|master| !master.is_empty()) else { return Ok(false) };
    let channel = Channel::new(&master, job.options().get(opt::MASTER_PORT))?;
    let deadline = Instant::now() + job.options().get(opt::AUTH_TIMEOUT);
    if let Err(why) = channel.exchange(&clear_request(&dict! { "cmd" => "ping" })?, deadline, |_| ()) {
        tracing::info!("The master {} did not answer: {}", channel.address, why.cause());
        return Ok(false);
    }
    job.uplink().fire_event("__master_failback", &dict! { "master" => master }.into())?;
    Ok(true)
}
