//! Runners: functions that run on the master's host, through `salt-run`.

mod jobs;
mod manage;
mod state;

use std::collections::BTreeMap;

use brine_config::{Jid, MinionId, Options, opt};
use brine_job::{Function, input};
use brine_store::{Change, Store};
use brine_value::{Args, Dict, Error, ErrorKind, Result, Value, dict, nearest};

use crate::bus::fire;

/// What a runner is given.
pub struct Master {
    pub options: Options,
    /// Prints a line at once, for a runner that streams.
    pub print: fn(&str) -> Result<()>,
}

pub type Runner = Function<Master>;

pub struct Registered(&'static Runner);

inventory::collect!(Registered);

/// By name and by alias.
pub fn runners() -> BTreeMap<&'static str, &'static Runner> {
    let all = inventory::iter::<Registered>.into_iter();
    all.flat_map(|entry| entry.0.signature.names.iter().map(|name| (*name, entry.0))).collect()
}

/// A result that names its own outputter.
fn shown_with(outputter: Option<impl Into<Value>>, data: impl Into<Value>) -> Value {
    match outputter {
        Some(name) => dict! { "outputter" => name.into(), "data" => data.into() }.into(),
        None => data.into(),
    }
}

impl Master {
    /// Runs a runner as a job: announced on the event bus, and kept in the store.
    pub fn run(&self, jid: &Jid, name: &str, args: Args) -> Result<Value> {
        let all = runners();
        let runner = all.get(name).ok_or_else(|| {
            let hint = nearest(name, all.keys()).map(|near| format!(" Did you mean '{near}'?"));
            Error::new(ErrorKind::Key, format!("'{name}' is not available.{}", hint.unwrap_or_default()))
        })?;
        input::check_keywords(&runner.signature, &args)?;
        let mut fun_args = args.positional.clone();
        fun_args.extend((!args.keywords.is_empty()).then(|| args.keywords_dict().into()));
        let user = crate::publish::caller_name(&self.options);
        let job =
            dict! { "fun" => format!("runner.{name}"), "jid" => jid, "user" => user, "fun_args" => fun_args };
        fire(&self.options, &format!("salt/run/{jid}/new"), &job);

        let result = runner.call(self, args);
        job.insert("return", result.clone().unwrap_or_else(|error| error.message.into()));
        job.insert("success", result.is_ok());
        if let Err(error) = self.keep(jid, &job) {
            tracing::warn!("The runner's result was not stored: {error}");
        }
        fire(&self.options, &format!("salt/run/{jid}/ret"), &job);
        result
    }

    fn keep(&self, jid: &Jid, job: &Dict) -> Result<()> {
        if !self.options.get(opt::RUNNER_RETURNS) {
            return Ok(());
        }
        let id = MinionId::new(&self.options.get(opt::ID))?;
        let load = dict! { "fun" => job.get("fun"), "user" => job.get("user"), "tgt" => &id };
        let changes =
            [Change::job(jid, &load, &[])?, Change::job_return(jid, &id, &dict! { "return" => job })?];
        Store::existing(&self.options)?.write(&changes)
    }
}
