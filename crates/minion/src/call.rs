//! `salt-call`: one function, run in this process, with no async runtime.

use std::time::{Duration, Instant};

use brine_config::{Jid, Options, opt};
use brine_job::{JobInfo, Outcome, input};
use brine_modules::saltutil::cache::keep_result;
use brine_value::{Args, Dict, Error, Result, dict};

use crate::backoff::Backoff;
use crate::link::{Link, Refusal, may_look_again};
use crate::minion::{Minion, return_load};
use crate::uplink;

/// Runs one function and, if there is a master, sends it the result. An error means that the
/// function could not be started; its own failure is in the outcome.
pub fn call(options: Options, function: &str, args: Args) -> Result<Outcome> {
    let minion = Minion::for_one_call(options.clone())?;
    if let Some(link) = &minion.link {
        sign_in(link, &options)?;
        link.roam();
        minion.follow(link)?;
        minion.load_pillar()?;
    }
    // For the device's grains. A failure is logged, and fails the functions that need the device.
    _ = minion.reach_device();
    let jid = Jid::now();
    let published =
        dict! { "fun" => function, "pid" => std::process::id(), "jid" => &jid, "tgt" => "salt-call" };
    add_metadata(&published, &options);
    let (info, arguments) = (JobInfo { jid, published }, input::to_published(&args));

    let mut entry = minion.running.enter(&info);
    entry.show_to_other_processes();
    let (outcome, refresh) = entry.stop().scope(|| minion.execute(&info, function, args));
    drop(entry);
    minion.release_device();

    if refresh.is_some()
        && let Err(error) = uplink::fire(&minion, "pillar_refresh", &dict! { "clean_cache" => true })
    {
        tracing::warn!("The minion daemon could not be told to refresh: {error}");
    }
    if outcome.failure.is_some() {
        return Ok(outcome);
    }
    let load = return_load(&outcome);
    load.update(&dict! { "jid" => &info.jid, "fun" => function, "fun_args" => arguments });
    add_metadata(&load, &options);
    keep_result(&options, &info.jid, &load);
    minion.send_to_returners(&info, &load);
    if let Some(link) = minion.link.as_ref().filter(|_| !options.get(opt::NO_RETURN_EVENT)) {
        // The master picks the job's id.
        load.insert("jid", "req");
        if let Err(error) = link.send_return(load) {
            tracing::warn!("The result was not sent to the master: {error}");
        }
    }
    Ok(outcome)
}

fn add_metadata(load: &Dict, options: &Options) {
    let metadata = options.get(opt::METADATA);
    if !metadata.is_none() {
        load.insert("metadata", metadata);
    }
}

/// Waits for a master that is out of reach, but not for a key to be accepted.
pub fn sign_in(link: &Link, options: &Options) -> Result<()> {
    let (start, patience) =
        (Instant::now(), options.get(opt::AUTH_TIMEOUT).saturating_mul(options.get(opt::AUTH_TRIES)));
    let tries = u32::try_from(options.get(opt::MASTER_TRIES)).ok().filter(|tries| *tries > 0);
    // A try is one round of a list, but all of `auth_tries` with a lone master.
    let may_go_on = |rounds| match tries {
        Some(tries) if link.has_choice() => rounds < tries,
        _ => start.elapsed() < patience.saturating_mul(tries.unwrap_or(1)),
    };
    let (mut pauses, mut rounds) =
        (Backoff::new(Duration::from_millis(200), Duration::from_secs(2), true), 0);
    loop {
        rounds += 1;
        let (first_line, refusal) = match link.sign_in(None) {
            Ok(_) => return Ok(()),
            Err(refusal @ Refusal::Nameless(_)) if !may_look_again(options, rounds) => {
                return Err(refusal.into());
            }
            Err(Refusal::Unreachable(cause) | Refusal::Nameless(cause)) if may_go_on(rounds) => {
                tracing::info!("Waiting for the master {cause}");
                std::thread::sleep(pauses.wait());
                continue;
            }
            Err(refusal @ (Refusal::Unreachable(_) | Refusal::Nameless(_))) => {
                ("Attempt to authenticate with the salt master failed with timeout error", refusal)
            }
            Err(refusal @ Refusal::Pending) => {
                ("Minion failed to authenticate with the master, has the minion key been accepted?", refusal)
            }
            Err(refusal) => return Err(refusal.into()),
        };
        return Err(Error::execution(format!("{first_line}\n{refusal}")));
    }
}
