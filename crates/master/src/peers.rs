//! `peer` and `peer_run`: the jobs and runners that minions may start. Nothing is allowed by default.

use std::collections::VecDeque;
use std::sync::Arc;

use brine_client::runners::{Call, Kind};
use brine_config::opt::{self, Opt};
use brine_config::{Jid, MinionId, Options};
use brine_job::input;
use brine_text::regex::Regex;
use brine_value::{Args, Dict, Result, Str, Value, dict};
use brine_wire::message::field;
use parking_lot::Mutex;

use crate::acl::Rules;
use crate::clients::Client;
use crate::log::throttled;
use crate::master::Master;
use crate::patterns::{begins, regex};
use crate::pool::Pool;
use crate::publish;
use crate::request::Opened;

/// The results of a job that is older than the last so many can no longer be asked for.
const REMEMBERED_JOBS: usize = 10_000;
const RUNNERS_AT_ONCE: usize = 8;

pub(crate) struct Peers {
    jobs: Vec<(Regex, Rules)>,
    runners: Vec<(Regex, Vec<Regex>)>,
    /// Who published each job, newest first.
    owners: Mutex<VecDeque<(Jid, MinionId)>>,
    /// Apart from the others, since a runner may wait for minions that need those.
    pool: Pool,
}

impl Peers {
    /// A rule that cannot be understood is an error, so that it cannot go unnoticed.
    pub(crate) fn new(options: &Options) -> Result<Self> {
        let nodegroups = options.get(opt::NODEGROUPS);
        Ok(Self {
            jobs: by_id(options, opt::PEER, |rules| Rules::parse(rules, &nodegroups))?,
            runners: by_id(options, opt::PEER_RUN, |names| {
                names.to::<Vec<Value>>()?.iter().map(regex).collect()
            })?,
            owners: Mutex::default(),
            pool: Pool::new(RUNNERS_AT_ONCE),
        })
    }
}

fn by_id<T>(
    options: &Options,
    option: Opt<Dict>,
    parse: impl Fn(&Value) -> Result<T>,
) -> Result<Vec<(Regex, T)>> {
    let entry = |(id, rules): (&Value, &Value)| {
        let parsed = regex(id).and_then(|id| Ok((id, parse(rules)?)));
        parsed.map_err(|error| error.context(format!("{} for '{id}'", option.name)))
    };
    options.get(option).entries().iter().map(entry).collect()
}

fn refuse(id: &MinionId, function: &str) -> Value {
    throttled!(warn, "Minion {id} does not have permissions to run {function}");
    Dict::new().into()
}

/// The function and the arguments of a request.
fn wanted(load: &Dict) -> Option<(Str, Vec<Value>)> {
    Some((load.get_str("fun")?, field(load, "arg").ok()?))
}

/// Text is read as `salt` reads its words.
fn arguments(given: &[Value]) -> Args {
    given.iter().fold(Args::default(), |mut all, item| {
        let one = match item.as_str() {
            Some(word) => input::parse(&[word], &[]),
            None => input::from_published(std::slice::from_ref(item)),
        };
        all.positional.extend(one.positional.iter().cloned());
        all.with_all(&one.keywords_dict())
    })
}

/// `minion_pub`. The job is made of the fields named here alone, so a minion cannot choose its id or executors.
pub(crate) fn publish(master: &Master, request: &Opened) -> Result<Value> {
    let (id, load) = (request.id()?, &request.load);
    let Some((function, given)) = wanted(load) else { return Ok(refuse(id, "a malformed request")) };
    // Rules allow `find_job` to everyone, for the sake of `salt`, and it shows a job's arguments.
    if function.split(',').any(|name| name.starts_with("publish.") || name == "saltutil.find_job") {
        return Ok(refuse(id, &function));
    }
    let (fun, arg): (Value, Vec<Value>) = if function.contains(',') {
        let words =
            |text: &Value| input::parse(&text.to_string().split_whitespace().collect::<Vec<_>>(), &[]);
        let names: Vec<_> = function.split(',').collect();
        (names.into(), given.iter().map(|text| input::to_published(&words(text)).into()).collect())
    } else {
        (Value::from(&function), input::to_published(&arguments(&given)))
    };
    let rules = master.peers.jobs.iter().filter(|(pattern, _)| begins(id, pattern));
    let rules = Some(rules.map(|(_, rules)| rules.clone()).collect());
    let client = Client { name: master.options.get(opt::USER), bound_as: Some(id.to_string()), rules };
    let job = dict! {
        "fun" => fun, "arg" => arg, "tgt" => load.get("tgt"), "tgt_type" => field::<Option<Str>>(load, "tgt_type")?.unwrap_or_else(|| "glob".into()),
        "ret" => field::<Option<Str>>(load, "ret")?.unwrap_or_default(), "kwargs" => dict! { "id" => id }, "brine" => true,
    };
    let Some(sent) = publish::for_client(master, &client, &job)?.get("load") else {
        return Ok(refuse(id, &function));
    };
    let Some(jid) = sent.get("jid").filter(Value::is_truthy) else { return Ok(Dict::new().into()) };
    let mut owners = master.peers.owners.lock();
    owners.truncate(REMEMBERED_JOBS - 1);
    owners.push_front((jid.to()?, id.clone()));
    Ok(dict! { "jid" => jid, "minions" => sent.get("minions") }.into())
}

/// `pub_ret`: the results so far, for the minion that published the job and no other.
pub(crate) fn results(master: &Master, request: &Opened) -> Result<Value> {
    let results = Dict::new();
    let Ok(jid) = field::<Jid>(&request.load, "jid") else { return Ok(results.into()) };
    let asked = (jid, request.id()?.clone());
    if master.peers.owners.lock().contains(&asked) {
        for (id, result) in master.store.returns(&asked.0)? {
            let shown = dict! { "ret" => result.get("return") };
            shown.update(&result.get("out").map(|out| ("out", out)).into_iter().collect());
            results.insert(&id, shown);
        }
    }
    Ok(results.into())
}

/// `minion_runner`.
pub(crate) async fn run(master: &Arc<Master>, request: &Opened) -> Result<Value> {
    let (id, load) = (request.id()?, &request.load);
    let Some((function, given)) = wanted(load) else { return Ok(refuse(id, "a malformed request")) };
    let is_allowed = |(pattern, names): &(Regex, Vec<Regex>)| {
        begins(id, pattern) && names.iter().any(|name| begins(&function, name))
    };
    if !master.peers.runners.iter().any(is_allowed) {
        return Ok(refuse(id, &function));
    }
    tracing::info!("Minion {id} started the runner {function}");
    let options = master.options.clone();
    let call = move || {
        Call::new(Kind::Runner, &function, arguments(&given), &options.get(opt::USER))
            .numbered(&options)
            .run(&options)
    };
    master.peers.pool.run(move || Ok(call().value())).await
}
