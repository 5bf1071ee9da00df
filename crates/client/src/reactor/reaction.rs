//! From a reactor's SLS files and one event to the calls that they ask for.

use std::sync::Arc;

use brine_config::{Jid, SaltEnv};
use brine_files::SaltUrl;
use brine_job::Job;
use brine_render::{Document, Origin, Sls};
use brine_text::fnmatch;
use brine_value::{Args, Dict, Error, Result, Value, dict};

use super::USER;
use crate::Request;
use crate::orchestration::delivery::listed;
use crate::orchestration::keywords_of;
use crate::runners::{Call, Kind};

/// What a `local` reaction passes to the master beside the job.
const PUBLISHED: [&str; 7] =
    ["ret", "ret_config", "ret_kwargs", "delimiter", "metadata", "module_executors", "executor_opts"];

pub(super) struct Reaction {
    pub(super) label: Label,
    pub(super) action: Action,
    order: (i64, String),
}

pub(super) enum Action {
    Local(Request),
    Master(Call),
    Caller(String, Args),
}

/// What messages call a reaction.
pub(super) struct Label {
    id: String,
    /// Such as `local.state.apply`.
    declared: String,
    origin: Arc<Origin>,
}

impl Label {
    /// Without an excerpt, which could hold the data of the event.
    fn place(&self) -> String {
        let place = self.origin.place(&[self.id.as_str(), self.declared.as_str()]);
        place.map_or_else(|| self.origin.file().to_string(), |place| place.to_string())
    }

    pub(super) fn report(&self, error: impl std::fmt::Display) {
        tracing::error!(
            "Reactor '{}' failed to execute {} ({}): {error}",
            self.id,
            self.declared,
            self.place()
        );
    }

    fn ignore(&self, name: impl std::fmt::Display, why: &str) {
        tracing::warn!("Reactor '{}' is ignoring '{name}' ({}): {why}", self.id, self.place());
    }
}

/// In the order in which they are to start. Whatever is broken is logged, and the rest is returned.
pub(super) fn compile(job: &Job, references: &[String], tag: &str, data: &Value) -> Vec<Reaction> {
    let mut declarations: Vec<(String, Value, Arc<Origin>)> = Vec::new();
    for rendered in references.iter().flat_map(|reference| render_all(job, reference, tag, data)) {
        let Sls { data, origin, .. } = match rendered {
            Ok(sls) => sls,
            Err(error) => {
                tracing::error!("Failed to render a reaction to {tag:?}: {error}");
                continue;
            }
        };
        if data.is_truthy() && data.as_dict().is_none() {
            tracing::error!("The reactor file {} does not render to a dictionary", origin.file());
        }
        let origin = Arc::new(origin);
        for (id, body) in data.as_dict().cloned().unwrap_or_default().entries().iter() {
            let id = id.to_string();
            if let Some(index) = declarations.iter().position(|(earlier, ..)| *earlier == id) {
                let (.., earlier) = declarations.remove(index);
                if earlier.file() != origin.file() {
                    tracing::warn!("Reactor '{id}' of {} replaces that of {}", origin.file(), earlier.file());
                }
            }
            declarations.push((id, body.clone(), origin.clone()));
        }
    }
    let mut reactions = Vec::new();
    for (id, body, origin) in declarations {
        let calls = body.as_dict().cloned().unwrap_or_else(|| dict! { body.to_string() => () });
        for (declared, arguments) in calls.entries().iter() {
            let label = Label { id: id.clone(), declared: declared.to_string(), origin: origin.clone() };
            match parse(&label, arguments) {
                Ok((action, order)) => reactions.push(Reaction { label, action, order }),
                Err(error) => label.report(error),
            }
        }
    }
    reactions.sort_by(|a, b| a.order.cmp(&b.order));
    reactions
}

/// `reference` is a `salt://` URL, or a path that may have wildcards.
fn render_all(job: &Job, reference: &str, tag: &str, data: &Value) -> Vec<Result<Sls>> {
    let base = SaltEnv::base();
    let render = |name: &str, bytes: &[u8], env: &SaltEnv, path: &str| {
        // Each file gets its own copies, since a template may change them.
        let context = dict! { "tag" => tag, "data" => data.deep_copy() };
        let document =
            Document { context: Some(&context), sls: Some(("", path)), ..Document::new(name, bytes, env) };
        job.renderer().document_sls(&document)
    };
    let missing = || Error::render(format!("Can not render SLS {reference}. File missing or not found."));
    let served = |url: SaltUrl| {
        let env = url.env_or(&base);
        render(reference, &job.files().read(env, &url.path)?.ok_or_else(missing)?, env, &url.path)
    };
    if let Some(url) = SaltUrl::parse(reference).transpose() {
        return vec![url.and_then(served)];
    }
    let paths: Vec<std::path::PathBuf> = match fnmatch::has_wildcards(reference) {
        true => glob::glob(reference).into_iter().flatten().flatten().collect(),
        false => vec![reference.into()],
    };
    let local = |path: &std::path::PathBuf| {
        let name = path.to_string_lossy();
        render(&name, &brine_files::read_whole(path)?, &base, &name)
    };
    let rendered: Vec<_> = paths.iter().filter(|path| path.exists()).map(local).collect();
    if rendered.is_empty() { vec![Err(missing())] } else { rendered }
}

fn parse(label: &Label, arguments: &Value) -> Result<(Action, (i64, String))> {
    let (kind, mut function) = match label.declared.split_once('.') {
        Some((kind, function)) => (kind, Some(function.to_owned())),
        None => (label.declared.as_str(), None),
    };
    if !arguments.is_none() && arguments.as_list().is_none() {
        return Err(Error::invocation("its arguments are not formed as a list"));
    }
    let low = Dict::new();
    for item in arguments.to::<Vec<Value>>()? {
        match (item.as_dict(), item.as_str()) {
            (Some(more), _) => low.update(more),
            (_, Some(name)) if function.is_none() => function = Some(name.to_owned()),
            _ => return Err(Error::invocation("an argument is not formed as 'name: value'")),
        }
    }
    let function = function.ok_or_else(|| Error::invocation("it names no function"))?;
    let name = low.remove("name").unwrap_or_else(|| Value::from(&label.id));
    let rank = match low.remove("order").unwrap_or_default() {
        Value::None => i64::from(i32::MAX),
        order if order == "first" => 0,
        order if order == "last" => i64::MAX,
        order => order.to::<i64>().map(|rank| if rank < 0 { i64::MAX + rank } else { rank })?,
    };
    let order = (rank, format!("{kind}{name}{function}"));
    let is_modern = low.contains("args");
    let args = take_arguments(label, &low, kind == "caller")?;
    let action = match kind {
        "local" | "cmd" => Action::Local(request(&low, &function, &args)?),
        "caller" => Action::Caller(function, args),
        "runner" | "wheel" => {
            let kind = if kind == "runner" { Kind::Runner } else { Kind::Wheel };
            let mut call = Call::new(kind, &function, args, USER);
            // In the older form, the arguments stand directly under the function.
            if !is_modern {
                call.args = call.args.with_all(&low);
                call = call.with_default("name", name);
                low.edit(|entries| entries.clear());
            }
            Action::Master(call)
        }
        _ => {
            return Err(Error::invocation(format!("'{kind}' is not one of local, runner, wheel and caller")));
        }
    };
    low.keys().iter().for_each(|unknown| label.ignore(unknown, "a reaction has no such argument"));
    Ok((action, order))
}

fn take_arguments(label: &Label, low: &Dict, may_be_positional: bool) -> Result<Args> {
    let [positional, keywords] = ["arg", "kwarg"].map(|name| low.remove(name));
    let Some(args) = low.remove("args") else {
        let keywords: Option<Dict> =
            keywords.unwrap_or_default().to().map_err(|error| error.context("kwarg"))?;
        return Ok(Args::new(positional.unwrap_or_default().to::<Vec<Value>>()?)
            .with_all(&keywords.unwrap_or_default()));
    };
    for (name, _) in [("arg", positional), ("kwarg", keywords)].iter().filter(|(_, given)| given.is_some()) {
        label.ignore(name, "it has 'args' too");
    }
    match (keywords_of(&args), args.as_list()) {
        (Some(keywords), _) => Ok(Args::default().with_all(&keywords)),
        (None, Some(items)) if may_be_positional => Ok(Args::new(items.to_vec())),
        _ if args.is_none() => Ok(Args::default()),
        _ => Err(Error::invocation("Incorrect argument format: 'args' is a list of 'name: value'")),
    }
}

fn request(low: &Dict, function: &str, args: &Args) -> Result<Request> {
    let target = low.remove("tgt").filter(|target| !target.is_none());
    let target = target.ok_or_else(|| Error::invocation("it has no 'tgt'"))?;
    let kind = low.remove("tgt_type").unwrap_or_else(|| "glob".into()).to_string();
    let mut request = Request::new(listed(&target, &kind), &kind, function, args);
    request.extra = PUBLISHED.into_iter().filter_map(|name| Some((name, low.remove(name)?))).collect();
    request.jid = low.remove("jid").filter(Value::is_truthy).map(|jid| jid.to::<Jid>()).transpose()?;
    // Nothing waits for the answers.
    low.remove("timeout");
    Ok(request)
}
