//! Lowstate: a list of `{client, fun, ...}`, run in order.

use std::time::Duration;

use brine_client::batch::{Batch, Plan, Progress, RollCall, Size, random_subset};
use brine_client::runners::Kind;
use brine_client::{Answer, Credentials, Gatherer, Publisher, Request as Job};
use brine_config::{Options, opt};
use brine_job::input;
use brine_value::{Args, Dict, Error, FromValue, Result, Value, dict};
use brine_web::Request;

use crate::sessions::credentials_in;
use crate::{Api, Failure, Outcome, formats};

pub(crate) const CLIENTS: [&str; 8] =
    ["local", "local_async", "local_batch", "local_subset", "runner", "runner_async", "wheel", "wheel_async"];

/// What a job may carry to the master besides its arguments.
const EXTRAS: [&str; 7] =
    ["ret", "ret_config", "ret_kwargs", "delimiter", "metadata", "module_executors", "executor_opts"];
/// What is never a keyword of a runner or wheel function.
const OWN_FIELDS: [&str; 8] = ["client", "fun", "arg", "kwarg", "token", "eauth", "username", "password"];

pub(crate) fn chunks(request: &Request) -> Outcome<Vec<Dict>> {
    let chunks = match formats::body(request)? {
        Value::Dict(one) => Some(vec![one]),
        Value::List(all) => all.items().iter().map(|low| low.as_dict().map(Dict::shallow_copy)).collect(),
        _ => None,
    };
    chunks.ok_or_else(|| Failure(400, "Lowstates must be a list".into()))
}

fn given<T: FromValue>(low: &Dict, name: &str) -> Result<Option<T>> {
    low.get(name)
        .filter(|value| !value.is_none())
        .map(|value| value.to().map_err(|error| error.context(name)))
        .transpose()
}

fn needed<T: FromValue>(low: &Dict, name: &str) -> Result<T> {
    given(low, name)?.ok_or_else(|| Error::invocation(format!("'{name}' is required")))
}

/// A form has only text.
fn is_on(low: &Dict, name: &str) -> bool {
    low.flag(name)
        && !low.get_str(name).is_some_and(|text| text.eq_ignore_ascii_case("false") || &*text == "0")
}

impl Api {
    /// Without a session, each chunk brings its own credentials. Nothing runs if any chunk's client is refused.
    pub(crate) fn run_all(
        &self,
        request: &Request,
        lows: &[Dict],
        session: Option<&Credentials>,
    ) -> Outcome<Vec<Value>> {
        let read =
            |low| Ok((self.client_of(low)?, session.cloned().map_or_else(|| credentials_in(low), Ok)?, low));
        let mut results = Vec::new();
        for (client, user, low) in lows.iter().map(read).collect::<Outcome<Vec<_>>>()? {
            results.extend(match client.split('_').next() {
                Some("local") => {
                    self.acting_as(request, &user, |options| on_minions(options, client, low))?
                }
                _ => {
                    let args = arguments(client, low)?;
                    formats::check_size(&input::to_published(&args).into(), request)?;
                    vec![self.acting_as(request, &user, |options| on_master(options, client, low, &args))?]
                }
            });
        }
        Ok(results)
    }

    fn client_of(&self, low: &Dict) -> Outcome<&'static str> {
        let name = low.get("client").unwrap_or_default();
        let problem = match CLIENTS.into_iter().find(|client| name == *client) {
            Some(client) if self.options.get(opt::NETAPI_ENABLE_CLIENTS).iter().any(|on| on == client) => {
                return Ok(client);
            }
            Some(_) => format!(
                "Client disabled: '{name}'. Add to 'netapi_enable_clients' master config option to enable."
            ),
            None if name == "ssh" => "The client 'ssh' is not implemented".into(),
            None => format!("Invalid client specified: '{name}'"),
        };
        Err(Failure(400, problem))
    }
}

fn listed(low: &Dict, name: &str) -> Vec<Value> {
    let value = low.get(name).unwrap_or_default();
    value
        .as_sequence()
        .map_or_else(|| Vec::from_iter((!value.is_none()).then_some(value.clone())), |all| all.to_vec())
}

fn on_minions(options: &Options, client: &str, low: &Dict) -> Result<Vec<Value>> {
    let kind = given(low, "tgt_type")?.or(given(low, "expr_form")?).unwrap_or_else(|| String::from("glob"));
    let args = Args::new(listed(low, "arg")).with_all(&given(low, "kwarg")?.unwrap_or_default());
    let mut job = Job::new(needed::<Value>(low, "tgt")?, &kind, "", &args);
    job.function = needed(low, "fun")?;
    job.jid = low.get("jid").filter(Value::is_truthy).map(|jid| jid.to()).transpose()?;
    job.extra = EXTRAS.into_iter().filter_map(|name| Some((name, low.get(name)?))).collect();
    if client == "local_async" {
        let sent = Publisher::new(options).publish(&job)?;
        return Ok(vec![
            sent.map_or_else(Dict::new, |sent| dict! { "jid" => sent.jid, "minions" => sent.minions }).into(),
        ]);
    }
    let waits = Dict::new();
    for name in [opt::TIMEOUT.name, opt::GATHER_JOB_TIMEOUT.name] {
        given::<Duration>(low, name)?
            .into_iter()
            .for_each(|wait| drop(waits.insert(name, wait.as_secs_f64())));
    }
    let options = &options.with(&waits)?;
    let mut gatherer = Gatherer::connect(options)?;
    let show = |answer| show(answer, is_on(low, "full_return"));
    if client == "local_batch" {
        return Ok(in_batches(options, &mut gatherer, job, low)?
            .into_iter()
            .map(|one| Dict::from_iter([show(one)]).into())
            .collect());
    }
    if client == "local_subset" {
        job = random_subset(&mut gatherer, &job, given(low, "subset")?.unwrap_or(3))?;
    }
    Ok(vec![gatherer.run(&job)?.into_iter().map(show).collect::<Dict>().into()])
}

fn in_batches(options: &Options, gatherer: &mut Gatherer, request: Job, low: &Dict) -> Result<Vec<Answer>> {
    let (size, wait) =
        (given(low, "batch")?.unwrap_or(Size::Percent(10.0)), given(low, "batch_wait")?.unwrap_or_default());
    let minions = RollCall::take(gatherer, &request)?.up;
    let (size, failhard) = (size.of(minions.len()), is_on(low, "failhard"));
    let plan = Plan { jid: gatherer.new_jid()?, request, minions, size, wait, failhard, is_detached: false };
    let (mut batch, mut answers) = (Batch::new(options, gatherer, plan), Vec::new());
    while let Some(progress) = batch.advance()? {
        if let Progress::Ended(answer) = progress {
            answers.push(answer);
        }
    }
    Ok(answers)
}

/// A minion that stays silent gives False.
fn show(Answer { jid, minion, result, .. }: Answer, in_full: bool) -> (Value, Value) {
    let shown = result.map_or(false.into(), |result| {
        if !in_full {
            return result.value;
        }
        let full = dict! { "ret" => result.value, "retcode" => result.retcode, "jid" => jid };
        result.outputter.into_iter().for_each(|name| drop(full.insert("out", name)));
        full.into()
    });
    (minion.into(), shown)
}

/// Keywords may also stand beside `fun`. A runner's text arguments are typed as on a command line.
fn arguments(client: &str, low: &Dict) -> Result<Args> {
    let mut args = Args::default();
    for argument in listed(low, "arg") {
        let one = match argument.as_str() {
            Some(word) if client.starts_with("runner") => input::parse(&[word], &[]),
            _ => input::from_published(&[argument]),
        };
        args = args.with_all(&one.keywords_dict());
        args.positional.extend(one.positional);
    }
    let is_own = |name: &str| OWN_FIELDS.contains(&name) || matches!(name, "timeout" | "full_return");
    let beside = low.entries();
    let beside = beside.iter().filter(|(name, _)| !name.as_str().is_none_or(is_own));
    Ok(args.with_all(&beside.collect()).with_all(&given(low, "kwarg")?.unwrap_or_default()))
}

fn on_master(options: &Options, client: &str, low: &Dict, args: &Args) -> Result<Value> {
    let kind = if client.starts_with("runner") { Kind::Runner } else { Kind::Wheel };
    let (function, master) = (needed::<String>(low, "fun")?, Publisher::new(options));
    if client.ends_with("_async") {
        return master.start_on_master(kind, &function, args).map(Value::from);
    }
    let ended = master.run_on_master(kind, &function, args, given(low, "timeout")?)?;
    let record = ended.get_dict("data").unwrap_or_default();
    Ok(match kind {
        Kind::Wheel => dict! { "tag" => ended.get("tag"), "data" => record }.into(),
        Kind::Runner if is_on(low, "full_return") => record.into(),
        Kind::Runner => record.get("return").unwrap_or_default(),
    })
}
