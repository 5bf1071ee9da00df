//! Acting as a user of `external_auth`, with a password or a token.

use std::time::Duration;

use brine_config::{Options, opt};
use brine_job::input;
use brine_store::postgres::is_away;
use brine_value::{Args, Dict, Error, Result, Value, dict};

use crate::Publisher;
use crate::publish::NOT_RUNNING;
use crate::runners::Kind;

/// It travels in the options, so that whatever publishes with them does so as this user.
const PROOF: &str = "__credentials";
/// How long a runner is waited for, if the caller sets no time.
const LONGEST_RUN: Duration = Duration::from_secs(24 * 3600);

pub const BUSY: &str = "The master is running as many runner and wheel functions as it may. Try again later.";

#[derive(Clone)]
pub enum Credentials {
    Token(String),
    Password { eauth: String, username: String, password: String },
}

/// Why the master did not do what it was asked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Refusal {
    Unknown,
    NotAllowed,
    Unavailable,
    NoDatabase,
    Invalid,
}

impl Refusal {
    /// Salt's protocol tells these apart by their wording alone.
    pub fn of(error: &Error) -> Self {
        match error.message.as_str() {
            message if message.starts_with("Authentication ") => Self::Unknown,
            message if message.starts_with("Authorization ") => Self::NotAllowed,
            message if message.starts_with(NOT_RUNNING) || message == BUSY => Self::Unavailable,
            _ if is_away(error) => Self::NoDatabase,
            _ => Self::Invalid,
        }
    }
}

impl Credentials {
    /// Options with which every request is this user's. The master's own key is then never sent.
    pub fn attach(&self, options: &Options) -> Result<Options> {
        let proof = match self {
            Self::Token(token) => dict! { "token" => token },
            Self::Password { eauth, username, password } => {
                dict! { "eauth" => eauth, "username" => username, "password" => password }
            }
        };
        options.with(&dict! { PROOF => proof })
    }
}

/// Adds the attached credentials to a request, if there are any.
pub(crate) fn prove(options: &Options, load: &Dict) -> bool {
    let Some(Value::Dict(proof)) = options.value(PROOF) else { return false };
    match load.get_dict("kwargs").map(|extra| extra.shallow_copy()) {
        Some(extra) => {
            extra.update(&proof);
            load.insert("kwargs", extra);
        }
        None => load.update(&proof),
    }
    true
}

impl Publisher {
    /// Trades the attached password for `token`, `name`, `eauth`, `start`, `expire` and `auth_list`.
    pub fn make_token(&self, lifetime: Option<Value>) -> Result<Dict> {
        let load = dict! { "cmd" => "mk_token" };
        lifetime.into_iter().for_each(|seconds| drop(load.insert("token_expire", seconds)));
        self.token_from(&load)
    }

    /// The same of the attached token.
    pub fn check_token(&self) -> Result<Dict> {
        self.token_from(&dict! { "cmd" => "get_token" })
    }

    pub fn drop_token(&self) -> Result<()> {
        let dropped = self.ask(&dict! { "cmd" => "_brine_drop_token" })?;
        dropped.as_bool().map(drop).ok_or_else(|| Error::execution("The master could not remove the token."))
    }

    fn token_from(&self, load: &Dict) -> Result<Dict> {
        let token = self.ask(load)?.as_dict().filter(|token| token.contains("token")).cloned();
        token.ok_or_else(|| Error::execution("Authentication error occurred."))
    }

    /// Has the master start a runner or wheel function. Gives its `tag` and `jid`.
    pub fn start_on_master(&self, kind: Kind, function: &str, args: &Args) -> Result<Dict> {
        self.ask(&on_master(kind, function, args, false))?.to()
    }

    /// Has the master run one. Gives `tag`, `retcode`, and its record as `data`.
    pub fn run_on_master(
        &self,
        kind: Kind,
        function: &str,
        args: &Args,
        most: Option<Duration>,
    ) -> Result<Dict> {
        let patient =
            self.options.with(&dict! { opt::TIMEOUT.name => most.unwrap_or(LONGEST_RUN).as_secs_f64() })?;
        Self::new(&patient).ask(&on_master(kind, function, args, true))?.to()
    }
}

fn on_master(kind: Kind, function: &str, args: &Args, wait: bool) -> Dict {
    dict! { "cmd" => kind.name(), "fun" => function, "arg" => input::to_published(args), "wait" => wait }
}
