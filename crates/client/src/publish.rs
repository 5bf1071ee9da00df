//! Asking the master to publish a job.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use brine_config::{Jid, MinionId, Options, opt};
use brine_job::input;
use brine_os::accounts;
use brine_value::{Args, Dict, Error, Result, Value, dict};
use brine_wire::message::Standing;
use brine_wire::zmtp::Requester;
use brine_wire::{message, msgpack};

/// How long a busy master gets to take a job.
const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) const NOT_RUNNING: &str = "The salt master could not be contacted. Is master running?";

#[derive(Clone)]
pub struct Request {
    pub target: Value,
    pub target_type: String,
    /// A name, or a list of them for a compound job.
    pub function: Value,
    /// As published; for a compound job, one list for each function.
    pub arguments: Vec<Value>,
    /// `delimiter`, `metadata`, `ret` and the like.
    pub extra: Dict,
    /// Left to the master, unless the job goes out in several rounds.
    pub jid: Option<Jid>,
}

impl Request {
    pub fn new(target: impl Into<Value>, target_type: &str, function: &str, args: &Args) -> Self {
        Self {
            target: target.into(),
            target_type: target_type.into(),
            function: function.into(),
            arguments: input::to_published(args),
            extra: Dict::new(),
            jid: None,
        }
    }

    /// The same job for just these minions.
    pub fn for_minions<'a>(&self, minions: impl IntoIterator<Item = &'a MinionId>) -> Self {
        let target = Vec::from_iter(minions).into();
        Self { target, target_type: "list".into(), ..self.clone() }
    }

    /// Another function, with no arguments, for the same target.
    pub fn asking(&self, function: &str) -> Self {
        let extra = self.extra.shallow_copy();
        extra.remove("ret");
        Self { function: function.into(), arguments: Vec::new(), extra, ..self.clone() }
    }
}

pub struct Published {
    pub jid: Jid,
    /// Those that the master expects to answer.
    pub minions: Vec<MinionId>,
    /// Names in a list target that have no accepted key.
    pub missing: Vec<MinionId>,
    /// Those of `minions` that cannot have got the job.
    pub offline: Vec<MinionId>,
    /// Those of `minions` that got it only if they are Salt's, of which there is no sign.
    pub unknown: Vec<MinionId>,
}

/// What the master knows of some minions without sending them a job.
pub struct RollCall {
    /// The number of the call that was made, if one was.
    pub call: Option<u64>,
    pub minions: BTreeMap<MinionId, Standing>,
}

pub struct Publisher {
    pub(crate) options: Options,
}

impl Publisher {
    pub fn new(options: &Options) -> Self {
        Self { options: options.clone() }
    }

    /// `None` if no minion matches, in which case nothing was sent.
    pub fn publish(&self, request: &Request) -> Result<Option<Published>> {
        let reply = self.ask(&dict! {
            "cmd" => "publish", "tgt" => &request.target, "tgt_type" => &request.target_type,
            "fun" => &request.function, "arg" => request.arguments.clone(), "kwargs" => &request.extra,
            "ret" => request.extra.get("ret").unwrap_or_else(|| "".into()),
            "jid" => request.jid.as_deref().unwrap_or_default(), "brine" => true,
        })?;
        let load = reply.get("load").ok_or_else(|| Error::execution("Authentication error occurred."))?;
        let field = |name| load.get(name).unwrap_or_default();
        if let Some(reason) = load.get("reason") {
            tracing::error!("{reason}");
        }
        let minions: Vec<MinionId> = field("minions").to()?;
        let missing = field("missing").to::<Vec<Value>>()?.iter().filter_map(|name| name.to().ok()).collect();
        let jid: Option<Jid> = field("jid").to()?;
        let (offline, unknown) = (field("offline").to()?, field("unknown").to()?);
        Ok(jid.filter(|_| !minions.is_empty()).map(|jid| Published {
            jid,
            minions,
            missing,
            offline,
            unknown,
        }))
    }

    /// How the targets stand with a job, and whether they have answered the call `since`. With
    /// `call`, each is also asked for a new sign of life.
    pub fn roll_call(
        &self,
        (target, target_type): (&Value, &str),
        jid: Option<&Jid>,
        since: Option<u64>,
        call: bool,
    ) -> Result<RollCall> {
        let reply = self.ask(&dict! {
            "cmd" => "_brine_roll_call", "tgt" => target, "tgt_type" => target_type,
            "jid" => jid, "since" => since, "call" => call,
        })?;
        let reply: Dict = reply.to()?;
        let minions: Option<Dict> = message::field(&reply, "minions")?;
        let minions =
            minions.ok_or_else(|| Error::execution("The master does not take a roll call"))?.entries();
        let minions = minions.iter().filter_map(|(id, standing)| Some((id.to().ok()?, standing.to().ok()?)));
        Ok(RollCall { call: message::field(&reply, "call")?, minions: minions.collect() })
    }

    /// `{minion: address}` of those that are connected now.
    pub fn presence(&self) -> Result<Dict> {
        self.ask(&dict! { "cmd" => "_brine_present" })?.to()
    }

    /// Whether the master has left a key that the caller can read.
    pub fn has_key(&self) -> bool {
        !self.credentials().1.is_empty()
    }

    /// The caller's name, and the key that the master left for them. Root uses that of the master's own account.
    fn credentials(&self) -> (String, String) {
        let owner = match accounts::current_uid() {
            0 => self.options.get(opt::USER),
            _ => accounts::current_user_name(),
        };
        let key = std::fs::read_to_string(self.options.get(opt::CACHEDIR).join(format!(".{owner}_key")));
        (caller_name(&self.options), key.unwrap_or_default())
    }

    /// A request is never sent twice, or its job could run twice.
    pub(crate) fn ask(&self, load: &Dict) -> Result<Value> {
        let deadline = Instant::now() + PATIENCE.max(self.options.get(opt::TIMEOUT));
        let interface = self.options.get(opt::INTERFACE);
        let host = match interface.trim_matches(['[', ']']) {
            "0.0.0.0" | "" => "127.0.0.1",
            "::" => "::1",
            host => host,
        };
        let port = self.options.get(opt::RET_PORT);
        let unreachable = |error| not_running(format_args!("{host}:{port}: {error}"));
        let (user, key) = self.credentials();
        load.insert("user", user);
        if !crate::login::prove(&self.options, load) {
            load.insert("key", key);
        }
        let request = message::clear_request(load)?;
        let sent =
            Requester::connect((host, port), deadline).and_then(|open| open.request(&request, deadline));
        let reply = msgpack::unpack(&sent.map_err(unreachable)?.0)?;
        match reply.get("error").filter(|error| error.as_dict().is_some()) {
            Some(error) => Err(Error::execution(error.get("message").unwrap_or(error).to_string())),
            None => Ok(reply),
        }
    }
}

/// Who is recorded as having started a job.
pub(crate) fn caller_name(options: &Options) -> String {
    let name = accounts::current_user_name();
    let is_trusted = name == "root" || name == options.get(opt::USER);
    std::env::var("SUDO_USER").ok().filter(|_| is_trusted).map_or(name, |behind| format!("sudo_{behind}"))
}

pub(crate) fn not_running(cause: impl std::fmt::Display) -> Error {
    Error::execution(format!("{NOT_RUNNING}\n{cause}"))
}
