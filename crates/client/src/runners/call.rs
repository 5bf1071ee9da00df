//! The one way to run a runner or a wheel function: as a job, with its events and its stored result.

use std::panic::{AssertUnwindSafe, catch_unwind};

use brine_config::{Jid, MinionId, Options, opt};
use brine_job::extension::{self, Found, Reach};
use brine_job::{Job, input};
use brine_store::{Change, Store};
use brine_value::{Args, Dict, Error, ErrorKind, Result, Value, dict, nearest};

use super::{Kind, Master, Runner, foreign, running};
use crate::bus::fire;

/// Ends an orchestration or a pillar template that calls for itself to be run.
const DEEPEST: i64 = 16;
/// These travel in the options, which is all that a template or a state of the runner is left with.
const DEPTH: &str = "__runner_depth";
const USER: &str = "__runner_user";

/// Nothing here checks that `user` may make the call.
pub struct Call {
    pub kind: Kind,
    pub function: String,
    pub args: Args,
    /// The name that the events and the store show.
    pub user: String,
    pub jid: Jid,
    /// Where a runner that streams prints its lines. By default, nowhere.
    pub print: fn(&str) -> Result<()>,
}

pub struct Finished {
    pub result: Result<Value>,
    /// The exit status. It may be other than 0 with a result, as when an orchestration fails.
    pub retcode: i64,
    /// `fun`, `jid`, `user`, `fun_args`, `return` and `success`: Salt's full return.
    pub record: Dict,
}

impl Finished {
    /// The result, or the error as text.
    pub fn value(&self) -> Value {
        self.record.get("return").unwrap_or_default()
    }
}

impl Call {
    pub fn new(kind: Kind, function: &str, args: Args, user: &str) -> Self {
        Self { kind, function: function.into(), args, user: user.into(), jid: Jid::now(), print: |_| Ok(()) }
    }

    /// Gives it an id of this moment that no other master has. While their database is away it gets one
    /// of this host's, since a runner may not need the database, and is then not stored.
    pub fn numbered(self, options: &Options) -> Self {
        Self { jid: brine_store::new_jid(options).unwrap_or_else(|_| Jid::now()), ..self }
    }

    /// Passes an argument if the function has that parameter, and nothing else was given for it.
    pub(crate) fn with_default(mut self, name: &str, value: impl Into<Value>) -> Self {
        let function = self.kind.functions().get(self.function.as_str()).copied();
        let parameters = function.map_or(&[][..], |function| function.signature.parameters());
        let place = parameters.iter().position(|one| one.is_named() && one.name == name);
        if place.is_some_and(|place| place >= self.args.positional.len())
            && !self.args.keywords_dict().contains(name)
        {
            self.args = self.args.with(name, value);
        }
        self
    }

    /// `salt/run/JID` or `salt/wheel/JID`, which its events start with.
    pub fn tag(&self) -> String {
        format!("salt/{}/{}", if self.kind == Kind::Runner { "run" } else { "wheel" }, self.jid)
    }

    /// The native function, if there is one of that name that has these keywords.
    pub fn check(&self) -> Result<&'static Runner> {
        let (all, name) = (self.kind.functions(), self.function.as_str());
        let runner = all.get(name).ok_or_else(|| {
            let hint = nearest(name, all.keys()).map(|near| format!(" Did you mean '{near}'?"));
            Error::new(ErrorKind::Key, format!("'{name}' is not available.{}", hint.unwrap_or_default()))
        })?;
        input::check_keywords(&runner.signature, &self.args).map(|()| *runner)
    }

    /// As [`Call::check`], but a Python runner will do too.
    pub fn check_any(&self, options: &Options) -> Result<()> {
        self.find(&foreign::own_job(options)?).map(drop)
    }

    fn find(&self, job: &Job) -> Result<Found<Runner>> {
        if self.kind == Kind::Runner {
            let is_built_in = self.kind.functions().contains_key(self.function.as_str());
            if let Some(runner) =
                job.foreign(extension::Kind::Runner, &self.function, Reach::for_name(is_built_in))
            {
                return input::check_keywords(&runner.signature, &self.args).map(|()| Found::Foreign(runner));
            }
            if !is_built_in && let Some(why) = job.obstacle(extension::Kind::Runner, &self.function) {
                return Err(Error::new(ErrorKind::Key, why));
            }
        }
        self.check().map(Found::Native)
    }

    /// Blocks until the function ends. `options` are the master's, which need not be running.
    pub fn run(self, options: &Options) -> Finished {
        let (tag, name) = (self.tag(), format!("{}.{}", self.kind.name(), self.function));
        let mut fun_args = self.args.positional.clone();
        fun_args.extend((!self.args.keywords.is_empty()).then(|| self.args.keywords_dict().into()));
        let fun_args = Value::from(fun_args).deep_copy();
        let record =
            dict! { "fun" => &name, "jid" => &self.jid, "user" => &self.user, "fun_args" => fun_args };
        let _listed = running::Entry::new(options, &self.jid, &record);
        fire(options, &format!("{tag}/new"), &record);

        let ended = catch_unwind(AssertUnwindSafe(|| self.perform(options))).unwrap_or_else(|_| {
            Err(Error::execution(format!("{name} met a bug in Brine; the log has details")))
        });
        let retcode = ended.as_ref().map_or(1, |(_, retcode)| *retcode);
        let result = ended.map(|(value, _)| value);
        record.insert("return", result.clone().unwrap_or_else(|error| self.word(&name, &error).into()));
        record.insert("success", retcode == 0);
        if result.is_err() {
            record.insert("retcode", retcode);
        }
        let shown = self.without_secrets(&record);
        if let Err(error) = self.keep(options, &shown) {
            tracing::warn!("The result of {name} was not stored: {error}");
        }
        fire(options, &format!("{tag}/ret"), &shown);
        Finished { result, retcode, record }
    }

    fn perform(&self, options: &Options) -> Result<(Value, i64)> {
        let depth = options.value(DEPTH).and_then(|depth| depth.as_i64()).unwrap_or(0);
        if depth >= DEEPEST {
            return Err(Error::limit(format!("runners are nested more than {DEEPEST} deep")));
        }
        let master = Master {
            options: options.with(&dict! { DEPTH => depth + 1, USER => &self.user })?,
            jid: self.jid.clone(),
            print: self.print,
            retcode: Default::default(),
        };
        let job = foreign::own_job(&master.options)?;
        let value = brine_value::grow(|| match self.find(&job)? {
            Found::Native(runner) => runner.call(&master, self.args.clone()),
            Found::Foreign(runner) => foreign::call(&master, &job, &runner, self.args.clone()),
        })?;
        let retcode = value.get("retcode").and_then(|code| code.as_i64()).filter(|code| *code != 0);
        Ok((value, retcode.unwrap_or_else(|| master.retcode.into_inner())))
    }

    fn word(&self, name: &str, error: &Error) -> String {
        match error.kind {
            ErrorKind::Type => format!("Passed invalid arguments to {name}: {error}"),
            _ => format!("Exception occurred in {} {}: {error}", self.kind.name(), self.function),
        }
    }

    /// A new private key goes to the caller alone.
    fn without_secrets(&self, record: &Dict) -> Dict {
        let shown = record.shallow_copy();
        if let Some(pair) =
            record.get_dict("return").filter(|pair| self.kind == Kind::Wheel && pair.contains("priv"))
        {
            shown.insert("return", dict! { "priv" => "**********", "pub" => pair.get("pub") });
        }
        shown
    }

    fn keep(&self, options: &Options, record: &Dict) -> Result<()> {
        if !options.get(opt::RUNNER_RETURNS) {
            return Ok(());
        }
        let id = MinionId::new(&options.get(opt::ID))?;
        let load = dict! { "fun" => record.get("fun"), "user" => &self.user, "tgt" => &id };
        let changes = [
            Change::job(&self.jid, &load, &[])?,
            Change::job_return(&self.jid, &id, &dict! { "return" => record })?,
        ];
        Store::existing(options)?.write(&changes)
    }
}

/// What other options must be given to stay within the same chain of calls.
pub(crate) fn lineage(options: &Options) -> Dict {
    [DEPTH, USER].into_iter().filter_map(|name| Some((name, options.value(name)?))).collect()
}

/// Who started the runner that these options belong to, or else who runs this process.
pub fn current_user(options: &Options) -> String {
    options.value(USER).map_or_else(|| crate::publish::caller_name(options), |user| user.to_string())
}
