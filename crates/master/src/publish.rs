//! From a client's `publish` to a job that is checked, recorded, announced and sent.

use std::collections::{BTreeSet, HashSet};

use brine_config::{Jid, MinionId, opt};
use brine_store::Change;
use brine_target::{DEFAULT_DELIMITER, Needs, Target, expand_compound, expand_nodegroup};
use brine_value::{Dict, Error, List, Result, Str, Value, dict, list};
use brine_wire::message::field;

use crate::acl::{Call, Grant, Rules};
use crate::clients::{Client, unauthorized};
use crate::cluster::{self, Broadcast};
use crate::lines::Unreached;
use crate::log::throttled;
use crate::master::Master;
use crate::upkeep;

/// What a client may put in `kwargs` for the minions to see.
const PASSED_ON: [&str; 8] = [
    "master_id",
    "id",
    "ret_config",
    "metadata",
    "module_executors",
    "executor_opts",
    "ret_kwargs",
    "start_event",
];

/// A target and whom it means.
struct Audience {
    /// `tgt` and `tgt_type` as the minions get them.
    published: (Value, Str),
    delimiter: Str,
    minions: Vec<MinionId>,
    /// Those that were asked for by name but have no accepted key.
    missing: Vec<Str>,
    /// Whether `minions` is every accepted minion.
    is_everyone: bool,
    needs: Needs,
}

pub(crate) fn for_client(master: &Master, client: &Client, load: &Dict) -> Result<Value> {
    let calls = Call::all(&field(load, "fun")?, &field(load, "arg")?)?;
    if master.clients.acl.bars(&client.name, &calls) {
        return Ok(refuse(client, load));
    }
    if load.get_dict("kwargs").is_some_and(|extra| extra.flag("nocache")) {
        return Err(Error::invocation("nocache is not supported: every published job is recorded"));
    }
    let mut audience = match Audience::of(master, load) {
        Ok(audience) => audience,
        Err(error) => return Ok(nobody(load, Some(&error.message))),
    };
    let grant = |rules: Rules| rules.grant(&calls, |rule| audience.is_within(master, rule));
    match master.clients.acl.rules_of(client).map_or(Grant::Anywhere, grant) {
        Grant::Refused => return Ok(refuse(client, load)),
        // Minions match targets themselves, and may know more than the cache does.
        Grant::TheseMinions if !audience.is_everyone => audience.pin(),
        _ => {}
    }
    if audience.minions.is_empty() {
        return Ok(nobody(load, None));
    }
    upkeep::rotate_if_due(master)?;
    let (jid, Unreached { offline, plain: mut unknown }) = send(master, &client.name, load, &audience)?;
    let sent = dict! { "jid" => jid, "minions" => audience.minions, "missing" => audience.missing };
    if load.flag("brine") {
        master.presence.drop_salt(&mut unknown);
        sent.update(&dict! { "offline" => offline, "unknown" => unknown });
    }
    Ok(dict! { "enc" => "clear", "load" => sent }.into())
}

/// The accepted minions that a client's target means, sorted, and the names in it that have no key.
pub(crate) fn resolve(master: &Master, load: &Dict) -> Result<(Vec<MinionId>, Vec<Str>)> {
    Audience::of(master, load).map(|audience| (audience.minions, audience.missing))
}

/// Has every minion notice a new publish key now, and not at the next job.
pub(crate) fn ping_everyone(master: &Master) -> Result<()> {
    let load = dict! { "tgt" => "*", "fun" => "test.ping", "brine" => true };
    send(master, &master.options.get(opt::USER), &load, &Audience::of(master, &load)?).map(drop)
}

fn refuse(client: &Client, load: &Dict) -> Value {
    throttled!(
        warn,
        "{} does not have permissions to run {}",
        client.name,
        load.get("fun").unwrap_or_default()
    );
    unauthorized()
}

fn nobody(load: &Dict, reason: Option<&str>) -> Value {
    let error =
        format!("Master could not resolve minions for target {}", load.get("tgt").unwrap_or_default());
    let answer = dict! { "jid" => (), "minions" => list![], "error" => error };
    if let Some(reason) = reason {
        answer.insert("reason", reason);
    }
    dict! { "enc" => "clear", "load" => answer }.into()
}

impl Audience {
    fn of(master: &Master, load: &Dict) -> Result<Self> {
        let (expression, nodegroups): (Value, _) = (field(load, "tgt")?, master.options.get(opt::NODEGROUPS));
        let kind = field::<Option<Str>>(load, "tgt_type")?.unwrap_or_else(|| "glob".into());
        let delimiter = load.get_dict("kwargs").and_then(|extra| extra.get_str("delimiter"));
        let delimiter = delimiter.unwrap_or_else(|| DEFAULT_DELIMITER.into());
        let target = Target::parse(&expression, &kind, &delimiter, &nodegroups)?;

        let accepted = master.roster.accepted()?;
        let minions = match can_resolve(master, &target) {
            true => master.roster.select(&target, &accepted)?,
            false => accepted.to_vec(),
        };
        let mut missing = target.listed();
        if !missing.is_empty() {
            let known: HashSet<_> = accepted.iter().map(MinionId::as_str).collect();
            missing.retain(|id| !known.contains(&**id));
        }
        // Minions do not know the master's nodegroups.
        let published = match &*kind {
            "nodegroup" => as_compound(expand_nodegroup(&expression.to::<Str>()?, &nodegroups)?),
            "compound" => as_compound(expand_compound(&expression, &nodegroups)?),
            _ => (expression, kind.clone()),
        };
        let is_everyone = minions.len() == accepted.len();
        let mut audience =
            Self { published, delimiter, minions, missing, is_everyone, needs: target.needs() };
        if &*kind == "compound_pillar_exact" && can_resolve(master, &target) {
            audience.pin();
        }
        Ok(audience)
    }

    /// Names the minions outright, so that no other takes the job.
    fn pin(&mut self) {
        self.published = (self.minions.iter().collect::<List>().into(), "list".into());
        self.needs = Needs::default();
    }

    fn broadcast(&self, master: &Master) -> Result<Broadcast> {
        let by_id_alone = self.needs == Needs::default();
        let may_match_unseen = !by_id_alone
            && master.roster.any_is_unknown(self.needs, &master.lines.plain(&master.roster.accepted()?))?;
        Ok(Broadcast { may_match_unseen, can_filter: by_id_alone && !self.is_everyone })
    }

    /// An empty audience is within nothing: minions that the master missed might still match.
    fn is_within(&self, master: &Master, rule: &Target) -> bool {
        !self.minions.is_empty()
            && can_resolve(master, rule)
            && master
                .roster
                .select(rule, &self.minions)
                .is_ok_and(|covered| covered.len() == self.minions.len())
    }
}

fn can_resolve(master: &Master, target: &Target) -> bool {
    target.needs() == Needs::default() || master.options.get(opt::MINION_DATA_CACHE)
}

fn as_compound(words: Vec<Str>) -> (Value, Str) {
    let splits_again = !words.iter().any(|word| word.contains(char::is_whitespace));
    (if splits_again { words.join(" ").into() } else { words.into() }, "compound".into())
}

/// Also gives the targets that got nothing on a line.
fn send(master: &Master, user: &str, load: &Dict, audience: &Audience) -> Result<(Jid, Unreached)> {
    let jid = load.get("jid").filter(Value::is_truthy).map_or_else(|| master.new_jid(), |jid| jid.to())?;
    let function: Value = field(load, "fun")?;
    tracing::info!("User {user} Published command {function} with jid {jid}");
    let asked = dict! {
        "jid" => &jid,
        "tgt_type" => load.get("tgt_type").unwrap_or_else(|| "glob".into()),
        "tgt" => load.get("tgt"),
        "user" => user,
        "fun" => function,
        "arg" => field::<List>(load, "arg")?,
    };
    let job = job_for_minions(master, load, &asked, audience);
    let record = job.shallow_copy();
    record.update(&asked);
    // Each round of a batch comes under the same id.
    let earlier = load.flag("jid").then(|| master.store.job(&jid).ok()?).flatten();
    let everyone = earlier.into_iter().flat_map(|job| job.minions).chain(audience.minions.iter().cloned());
    let everyone = Vec::from_iter(BTreeSet::from_iter(everyone));
    let mut changes = vec![Change::job(&jid, &record, &everyone)?];
    changes.extend(load.flag("jid").then(|| Change::job_minions(&jid, &everyone)).transpose()?);
    // Brine's own client reads the store.
    if !load.flag("brine")
        && let Err(error) = master.job_files.add_job(&jid, &record, &everyone)
    {
        throttled!(warn, "Salt's client will not find job {jid}: {error}");
    }

    master.returners.job(&jid, &record, &audience.minions);

    asked.insert("minions", audience.minions.iter().collect::<List>());
    asked.insert("missing", audience.missing.clone());
    let events = [(format!("salt/job/{jid}/new"), &asked), (format!("salt/job/{jid}/publish"), &job)];
    if let Some(cluster) = &master.cluster {
        let sending = (&job, &audience.minions[..], audience.broadcast(master)?);
        return cluster::publish(master, cluster, sending, changes, &events)
            .map(|unreached| (jid, unreached));
    }
    // Queued before the job leaves, so that it is ahead of every return.
    let committed = master.ledger.queue(changes)?;
    events.iter().for_each(|(tag, data)| master.fire(tag, data));
    let unreached = deliver(master, &jid, &job, audience)?;
    if let Err(error) = committed() {
        throttled!(error, "Job {jid} was sent but not recorded: {error}");
    }
    Ok((jid, unreached))
}

/// Any accepted minion can read a broadcast, so there is one only if a Salt minion may be a target.
fn deliver(master: &Master, jid: &Jid, job: &Dict, audience: &Audience) -> Result<Unreached> {
    let broadcast = master.publisher.has_subscribers().then(|| audience.broadcast(master)).transpose()?;
    let Unreached { mut offline, mut plain } = master.lines.send(jid, job, &audience.minions);
    match broadcast {
        None => offline.append(&mut plain),
        Some(Broadcast { may_match_unseen, can_filter }) if may_match_unseen || !plain.is_empty() => {
            master.publisher.send(job, can_filter.then_some(&plain))?;
        }
        Some(_) => {}
    }
    Ok(Unreached { offline, plain })
}

fn job_for_minions(master: &Master, load: &Dict, asked: &Dict, audience: &Audience) -> Dict {
    let (job, (target, kind)) = (asked.shallow_copy(), &audience.published);
    job.update(
        &dict! { "tgt" => target, "tgt_type" => kind, "ret" => crate::returners::for_minions(&master.options, load) },
    );
    if *audience.delimiter != *DEFAULT_DELIMITER {
        job.insert("delimiter", &audience.delimiter);
    }
    let extra = load.get_dict("kwargs").unwrap_or_default();
    let own = [("master_id", master.options.get(opt::MASTER_ID).map(Value::from)), ("to", load.get("to"))];
    let given = own.into_iter().chain(PASSED_ON.map(|name| (name, extra.get(name))));
    job.update(&given.filter_map(|(name, value)| Some((name, value?))).collect());
    job
}
