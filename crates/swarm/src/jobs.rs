//! The functions that a minion of the swarm has. Each makes a real one's traffic, and changes nothing.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use brine_config::Jid;
use brine_value::{Dict, Str, Value, dict};
use brine_wire::crypto::sha256_hex;
use brine_wire::invalid;
use brine_wire::message::line::MAX_RETURN;
use brine_wire::message::{Blob, Calls, PublishedJob, field};
use brine_wire::msgpack::pack;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};

use crate::feed::Parcel;
use crate::minion::Minion;
use crate::site;

pub(crate) fn start(minion: &Arc<Minion>, job: PublishedJob, shortcut: Option<mpsc::Sender<Parcel>>) {
    let minion = minion.clone();
    minion.jobs.lock().push(job.jid.clone());
    tokio::spawn(async move {
        let load = match run(&minion, &job).await {
            Ok(value) => dict! { "return" => value, "retcode" => 0, "success" => true },
            Err(error) => dict! { "return" => format!("ERROR: {error}"), "retcode" => 1, "success" => false },
        };
        let about = |name| job.load.get(name);
        load.update(&dict! { "jid" => &job.jid, "fun" => about("fun"), "fun_args" => about("arg"), "user" => about("user") });
        let is_report = about("fun").is_some_and(|name| name == "state.apply");
        if is_report {
            load.insert("out", "highstate");
        }
        minion.hive.returns.fetch_add(1, Ordering::Relaxed);
        deliver(&minion, &job.jid, &load, shortcut.filter(|_| !is_report)).await;
        minion.jobs.lock().retain(|jid| *jid != job.jid);
    });
}

async fn run(minion: &Minion, job: &PublishedJob) -> io::Result<Value> {
    let Calls::One(call) = &job.calls else { return Err(invalid("the swarm takes no compound job")) };
    match (&*call.function, &call.arguments[..]) {
        ("test.ping", []) => Ok(true.into()),
        ("test.echo", [text]) => Ok(text.clone()),
        ("saltutil.find_job", [jid]) => {
            let has_it = minion.jobs.lock().iter().any(|held| jid.as_str() == Some(held));
            Ok(if has_it {
                dict! { "jid" => jid }
            } else {
                Dict::new()
            }
            .into())
        }
        ("state.apply", []) => Box::pin(highstate(minion)).await,
        (name, _) => Err(invalid(format!("the swarm has no '{name}' with these arguments"))),
    }
}

/// A first run, with nothing in the minion's cache, in the requests that every master knows.
async fn highstate(minion: &Minion) -> io::Result<Value> {
    minion.fetch_pillar().await?;
    minion.ask("_master_opts", Dict::new()).await?;
    minion.ask("_file_envs", Dict::new()).await?;
    fetch(minion, "top.sls").await?;
    let options = dict! { "id" => &minion.id, "saltenv" => (), "grains" => site::grains(minion.number) };
    minion.ask("_master_tops", dict! { "opts" => options }).await?;
    let listed = minion.ask("_file_list", dict! { "saltenv" => "base", "prefix" => "" }).await?;
    let listed: Vec<Str> = listed.to().map_err(invalid)?;
    if listed.len() != site::STATE_FILES {
        return Err(invalid(format!("the master lists {} files", listed.len())));
    }
    for path in listed.iter().filter(|path| ***path != *"top.sls") {
        fetch(minion, path).await?;
    }
    Ok(Value::from(&minion.hive.states))
}

/// Fails unless what comes has the hash that the master gave.
async fn fetch(minion: &Minion, path: &str) -> io::Result<()> {
    let hash = minion.ask("_file_hash", dict! { "path" => path, "saltenv" => "base" }).await?;
    let reply = minion.ask("_serve_file", dict! { "path" => path, "saltenv" => "base", "loc" => 0 }).await?;
    let data: Blob = reply.to().and_then(|reply| field(&reply, "data")).map_err(invalid)?;
    let is_right = hash.get("hsum").is_some_and(|digest| digest.as_str() == Some(&sha256_hex(&data)));
    is_right.then_some(()).ok_or_else(|| invalid(format!("{path} does not have its hash")))
}

/// Tries until the master has it, as a Brine minion's spool does.
async fn deliver(minion: &Minion, jid: &Jid, load: &Dict, shortcut: Option<mpsc::Sender<Parcel>>) {
    // From the default of `return_retry_timer` to that of `return_retry_timer_max`.
    let patience = Duration::from_millis(fastrand::u64(5_000..=10_000));
    if let Some(line) = shortcut.filter(|_| pack(&load.into()).is_ok_and(|packed| packed.len() <= MAX_RETURN))
    {
        let (stored, answer) = oneshot::channel();
        let is_sent = line.try_send(Box::new((jid.clone(), load.clone(), stored))).is_ok();
        if is_sent && timeout(patience, answer).await == Ok(Ok(true)) {
            return;
        }
    }
    while !Box::pin(minion.ask_within("_return", load, patience)).await.is_ok_and(|reply| reply != "") {
        sleep(patience.mul_f64(fastrand::f64())).await;
    }
}
