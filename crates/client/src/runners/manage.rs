//! `manage.*`: which minions are there.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fs;
use std::time::{Duration, Instant};

use brine_config::{MinionId, Options, SALT_VERSION, opt};
use brine_job::Parameters;
use brine_macros::runner;
use brine_store::{KeyState, Keys};
use brine_value::{Args, Dict, Error, Result, Value, dict};
use brine_wire::message::Standing;

use super::Master;
use crate::keys::{self, Decision};
use crate::publish::RollCall;
use crate::{Answer, Gatherer, Publisher, Request};

/// Between two looks at who has answered a roll call.
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

#[derive(Parameters)]
struct Ping {
    #[default("*")]
    tgt: Value,
    #[default("glob")]
    tgt_type: String,
    timeout: Option<f64>,
    gather_job_timeout: Option<f64>,
}

impl Ping {
    /// Those that answer and those that do not, sorted.
    fn send(self, master: &Master) -> Result<[Vec<MinionId>; 2]> {
        let waits =
            [(opt::TIMEOUT.name, self.timeout), (opt::GATHER_JOB_TIMEOUT.name, self.gather_job_timeout)];
        let options =
            master.options.with(&waits.into_iter().filter(|(_, seconds)| seconds.is_some()).collect())?;
        let mut request = Request::new(self.tgt, &self.tgt_type, "test.ping", &Args::default());
        let (mut up, mut down) = (Vec::new(), Vec::new());
        let mut must_ping = true;
        if let Some(standings) = call_the_roll(&options, &request) {
            let mut plain = Vec::new();
            for (minion, standing) in standings {
                match standing {
                    Standing::Plain => plain.push(minion),
                    Standing::Idle => up.push(minion),
                    _ => down.push(minion),
                }
            }
            (request, must_ping) = (request.for_minions(&plain), !plain.is_empty());
        }
        if must_ping {
            for Answer { minion, result, .. } in Gatherer::connect(&options)?.run(&request)? {
                if result.is_some() { up.push(minion) } else { down.push(minion) }
            }
        }
        up.sort();
        down.sort();
        Ok([up, down])
    }
}

/// Waits only for a minion that is connected and does not answer, and as long as a ping would.
/// `None` where only a ping can tell whom the target means, or this user may not ask.
fn call_the_roll(options: &Options, request: &Request) -> Option<BTreeMap<MinionId, Standing>> {
    if !options.get(opt::MINION_DATA_CACHE) && !matches!(&*request.target_type, "glob" | "list" | "pcre") {
        return None;
    }
    let (publisher, start) = (Publisher::new(options), Instant::now());
    let patience = options.get(opt::TIMEOUT).saturating_add(options.get(opt::GATHER_JOB_TIMEOUT));
    let RollCall { call, mut minions } =
        publisher.roll_call((&request.target, &request.target_type), None, None, true).ok()?;
    loop {
        let is_owed = |standing: &Standing| matches!(standing, Standing::Connected | Standing::Quiet);
        let owed = Vec::from_iter(minions.iter().filter(|(_, standing)| is_owed(standing)).map(|(id, _)| id));
        if owed.is_empty() {
            return Some(minions);
        }
        std::thread::sleep((start.elapsed() / 4).min(LONGEST_PAUSE));
        // A minion that has come back on a new line has not heard the call, so it is repeated.
        let (is_last, call_again) = (start.elapsed() >= patience, start.elapsed() >= LONGEST_PAUSE);
        let owed = owed.into();
        minions.extend(publisher.roll_call((&owed, "list"), None, call, call_again).ok()?.minions);
        if is_last {
            return Some(minions);
        }
    }
}

fn ask_everyone(master: &Master, function: &str) -> Result<Vec<Answer>> {
    Gatherer::connect(&master.options)?.run(&Request::new("*", "glob", function, &Args::default()))
}

/// Lists the minions that are `up` and those that are `down`. Only Salt minions are sent a ping.
#[runner("manage.status", example = "tgt='web*'")]
fn status(master: &Master, #[default(true)] _output: bool, #[flatten] ping: Ping) -> Result<Dict> {
    let [up, down] = ping.send(master)?;
    Ok(dict! { "up" => up, "down" => down })
}

/// Lists the minions that answer.
#[runner("manage.up")]
fn up(master: &Master, #[flatten] ping: Ping) -> Result<Vec<MinionId>> {
    ping.send(master).map(|[up, _]| up)
}

/// Lists the minions that do not answer. `removekeys=True` deletes their keys.
#[runner("manage.down", example = "removekeys=True")]
fn down(master: &Master, #[default(false)] removekeys: bool, #[flatten] ping: Ping) -> Result<Vec<MinionId>> {
    let [_, down] = ping.send(master)?;
    if removekeys && !down.is_empty() {
        let chosen = keys::select(&master.options, &KeyState::ALL, |id| down.binary_search(id).is_ok())?;
        keys::decide(&master.options, Decision::Delete, &chosen, false)?
            .into_iter()
            .collect::<Result<()>>()?;
    }
    Ok(down)
}

fn is_in(subset: &Option<Vec<String>>, id: &str) -> bool {
    subset.as_ref().is_none_or(|names| names.iter().any(|name| name == id))
}

/// Lists the minions that are connected to the master, without sending them anything. `subset`
/// narrows the list, and `show_ip=True` gives each one's address.
#[runner(
    "manage.present",
    "manage.list_state",
    "manage.joined",
    "manage.allowed",
    "manage.alived",
    "manage.reaped"
)]
fn present(master: &Master, subset: Option<Vec<String>>, #[default(false)] show_ip: bool) -> Result<Value> {
    let connected = Publisher::new(&master.options).presence()?;
    connected.edit(|entries| entries.retain(|id, _| is_in(&subset, id.as_str().unwrap_or_default())));
    Ok(if show_ip { connected.into() } else { Value::sorted(connected.keys())?.into() })
}

/// Lists the accepted minions that are not connected to the master, without sending them anything.
#[runner(
    "manage.not_present",
    "manage.list_not_state",
    "manage.not_joined",
    "manage.not_allowed",
    "manage.not_alived",
    "manage.not_reaped"
)]
fn not_present(
    master: &Master,
    subset: Option<Vec<String>>,
    #[default(false)] _show_ip: bool,
) -> Result<Vec<MinionId>> {
    let connected = Publisher::new(&master.options).presence()?;
    let mut accepted = Keys::new(&master.options).list(KeyState::Accepted)?;
    accepted.retain(|id| !connected.contains(id.as_str()) && is_in(&subset, id));
    Ok(accepted)
}

/// Groups the minions by how their version of Salt compares with the master's.
#[runner("manage.versions")]
fn versions(master: &Master) -> Result<Dict> {
    let numbers = |version: &str| -> Vec<u32> {
        version.split(['.', '+', '-']).map_while(|part| part.parse().ok()).collect()
    };
    let mut answers = ask_everyone(master, "test.version")?;
    answers.sort_by(|a, b| a.minion.cmp(&b.minion));
    let groups = Dict::new();
    for Answer { minion, result, .. } in answers {
        let version = result.filter(|result| result.retcode == 0).map(|result| result.value.to_string());
        let label = match version.as_ref().map(|version| numbers(version).cmp(&numbers(SALT_VERSION))) {
            None => "Minion offline",
            Some(Ordering::Less) => "Minion requires update",
            Some(Ordering::Equal) => "Up to date",
            Some(Ordering::Greater) => "Minion newer than master",
        };
        let group = groups.get_dict(label).unwrap_or_default();
        group.insert(minion, version.map_or(false.into(), Value::from));
        groups.insert(label, group);
    }
    groups.insert("Master", SALT_VERSION);
    Ok(groups)
}

/// Has every minion make a new key, and deletes all of the master's keys. Restart the master
/// afterwards, and accept the new keys.
#[runner("manage.key_regen")]
fn key_regen(master: &Master) -> Result<&'static str> {
    ask_everyone(master, "saltutil.regen_keys")?;
    let (keys, pki_dir) = (Keys::new(&master.options), master.options.get(opt::PKI_DIR));
    for key in keys::select(&master.options, &KeyState::ALL, |_| true)? {
        keys.delete(key.state, &key.id)?;
    }
    brine_store::postgres::forget_master_key(&master.options)?;
    for entry in fs::read_dir(&pki_dir).map_err(|error| Error::io(&error, &pki_dir))?.flatten() {
        if entry.file_type().is_ok_and(|kind| !kind.is_dir()) {
            fs::remove_file(entry.path()).map_err(|error| Error::io(&error, entry.path()))?;
        }
    }
    Ok(
        "The minion and master keys have been deleted. Restart the master now, then accept the new keys with salt-key.",
    )
}
