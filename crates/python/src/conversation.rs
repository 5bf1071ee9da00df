//! One request to a child, and the child's own requests until it has answered.

use std::sync::Arc;

use brine_job::extension::{Kind, Peers};
use brine_job::{Job, Parameter, ParameterRole, Signature, functions};
use brine_value::{Args, Dict, Error, ErrorKind, List, Result, Value, dict, list};
use tracing::Level;

use crate::child::Child;
use crate::crew::Waiting;
use crate::{Session, codec, interpreter, sources};

struct Conversation<'a> {
    session: &'a Session,
    job: &'a Job,
    child: &'a Child,
    peers: Option<&'a dyn Peers>,
}

/// Gives up the child unless the conversation comes to its proper end.
struct Unfinished<'a>(Option<&'a Child>);

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        self.0.into_iter().for_each(Child::abandon);
    }
}

impl Session {
    pub(crate) fn request(
        &self,
        job: &Job,
        kind: Kind,
        request: Dict,
        peers: Option<&dyn Peers>,
    ) -> Result<Dict> {
        job.stop().check()?;
        request.insert("kind", sources::name_of(kind));
        let reply = self.crew.with_child(job, kind, |child| {
            let conversation = Conversation { session: self, job, child, peers };
            let line = conversation.wrap(&request)?;
            // A nested request is within the outer one's hook, and a signal must come once.
            let is_outermost = job.caller::<Waiting>().is_none() || job.children().is_parallel;
            let _signals = is_outermost.then(|| job.stop().pass_to(child.pid()));
            let mut unfinished = Unfinished(Some(child));
            let reply = conversation.hold(&line)?;
            // One that answered as the signal came may be about to die of it.
            unfinished.0.take_if(|_| job.stop().cause().is_none());
            Ok(reply)
        });
        job.stop().check()?;
        let reply = reply?;
        if reply.get_str("op").as_deref() == Some("return") {
            return Ok(reply);
        }
        let kinds = [ErrorKind::Type, ErrorKind::Execution, ErrorKind::Invocation, ErrorKind::Render];
        let name = text(&reply, "kind");
        let kind = kinds.into_iter().find(|kind| kind.python_name() == name);
        Err(Error::new(kind.unwrap_or(ErrorKind::Value), text(&reply, "message")))
    }
}

fn text(message: &Dict, field: &str) -> String {
    message.get(field).unwrap_or_default().to_string()
}

impl Conversation<'_> {
    /// The line for a message, with all that the child must know of the job.
    fn wrap(&self, message: &Dict) -> Result<String> {
        let (crew, mut mirror) = (&self.session.crew, self.child.mirror.lock());
        message.update(&crew.heading());
        message.update(&dict! {
            "shared" => mirror.give(self.job, crew.serial),
            "retcode" => self.job.retcode(),
            "has_fallback" => interpreter::allows_fallback(self.job.options()),
            "log_level" => log_level(),
        });
        codec::encode(message).inspect_err(|_| *mirror = Default::default())
    }

    /// Returns the child's `return` or `raise`.
    fn hold(&self, request: &str) -> Result<Dict> {
        self.child.send(request)?;
        loop {
            let message = self.child.receive(self.job.stop())?;
            let op = text(&message, "op");
            if op == "log" {
                log(&message);
                continue;
            }
            brine_os::process::note_foreign_work();
            self.child.mirror.lock().take(self.job, &message.get_dict("shared").unwrap_or_default())?;
            if let Some(retcode) = message.get("retcode").and_then(|code| code.as_i64()) {
                self.job.set_retcode(retcode.try_into().unwrap_or(1));
            }
            if matches!(op.as_str(), "return" | "raise") {
                return Ok(message);
            }
            let reply = self.answer(&op, &message).and_then(|reply| {
                reply.insert("op", "return");
                self.wrap(&reply)
            });
            let raise = |error: Error| {
                self.wrap(&dict! { "op" => "raise", "kind" => error.kind.python_name(), "message" => error.message })
            };
            self.child.send(&reply.or_else(raise)?)?;
        }
    }

    fn answer(&self, op: &str, request: &Dict) -> Result<Dict> {
        let (kind, name) = (sources::kind_named(&text(request, "kind")), text(request, "name"));
        let value: Value = match (op, kind) {
            ("call", Some(kind)) => return self.call(kind, &name, request),
            ("sources", Some(kind)) => {
                let sources = self.session.catalog.sources(self.job, kind);
                let listed =
                    sources.iter().map(|it| list![it.stem.as_str(), it.path.clone(), it.claims.clone()]);
                listed.collect::<List>().into()
            }
            ("built_in", Some(kind)) => {
                self.built_in(kind).into_iter().map(|(name, _)| name).collect::<List>().into()
            }
            ("parameters", Some(kind)) => {
                let found = self.built_in(kind).into_iter().find(|(known, _)| *known == name);
                let (_, signature) = found.ok_or_else(|| Job::not_available(&name))?;
                signature.parameters().iter().map(describe).collect::<List>().into()
            }
            ("variable", _) => self.peers.and_then(|peers| peers.variable(&name)).unwrap_or_default(),
            _ => return Err(Error::value_error(format!("'{op}' is not a request"))),
        };
        Ok(dict! { "value" => value })
    }

    fn built_in(&self, kind: Kind) -> Vec<(&'static str, &'static Signature)> {
        match kind {
            Kind::Module => functions().iter().map(|(name, it)| (*name, &it.signature)).collect(),
            Kind::State => brine_state::states().iter().map(|(name, it)| (*name, &it.signature)).collect(),
            _ => self.peers.map(Peers::signatures).unwrap_or_default(),
        }
    }

    fn call(&self, kind: Kind, name: &str, request: &Dict) -> Result<Dict> {
        let arguments = request.get("arguments").unwrap_or_default();
        let parts: Vec<Value> = arguments.to()?;
        let [positional, keywords] = &parts[..] else {
            return Err(Error::value_error("the arguments are malformed"));
        };
        let mut args = Args::new(positional.iterate()?).with_all(&keywords.to()?);
        // Functions pass on their `**kwargs` whole. Brine's own read these from the job.
        args.keywords.retain(|(key, _)| !key.starts_with("__pub_"));
        let before = arguments.deep_copy();

        let job = self.job.with_caller(Arc::new(Waiting));
        let value = match (kind, self.peers) {
            (Kind::Module, _) => job.call_built_in(name, args)?,
            (_, Some(peers)) => peers.call(&job.nested(), name, args)?,
            (_, None) => {
                return Err(Error::execution(format!(
                    "'{name}' can be called only from another of its kind"
                )));
            }
        };
        let reply = dict! { "value" => value };
        if arguments != before {
            reply.insert("arguments", arguments);
        }
        Ok(reply)
    }
}

fn describe(parameter: &Parameter) -> List {
    let name = &*parameter.name;
    match &parameter.role {
        ParameterRole::Required => list![name, "named"],
        ParameterRole::Optional(default) => list![name, "named", default],
        ParameterRole::Args => list![name, "args"],
        ParameterRole::Kwargs => list![name, "kwargs"],
    }
}

/// The least of Python's levels that would be written.
fn log_level() -> i64 {
    match () {
        () if tracing::enabled!(Level::TRACE) => 5,
        () if tracing::enabled!(Level::DEBUG) => 10,
        () if tracing::enabled!(Level::INFO) => 20,
        () => 30,
    }
}

fn log(record: &Dict) {
    let text = text(record, "text");
    match record.get("level").and_then(|level| level.as_i64()).unwrap_or_default() {
        40.. => tracing::error!("{text}"),
        30.. => tracing::warn!("{text}"),
        20.. => tracing::info!("{text}"),
        10.. => tracing::debug!("{text}"),
        _ => tracing::trace!("{text}"),
    }
}
