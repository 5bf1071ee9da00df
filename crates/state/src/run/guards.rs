//! The conditions on a state: `onlyif`, `unless`, `creates`, `check_cmd` and the global ones.

use std::path::Path;

use brine_job::Job;
use brine_value::{Args, Dict, Error, ErrorKind, Result, Value, path};

use super::slots;
use crate::Report;
use crate::low::Chunk;

/// The arguments of a state that the commands in its conditions run with too.
const COMMAND_OPTIONS: [&str; 8] =
    ["cwd", "root", "runas", "env", "prepend_path", "timeout", "success_retcodes", "shell"];

/// The report of a state that its conditions rule out. Each kind of condition is always tested.
pub(super) fn objection(chunk: &Chunk, job: impl Fn() -> Job) -> Result<Option<Report>> {
    let (low, mut findings) = (&chunk.low, Vec::new());
    if let Some(entries) = chunk.setting("onlyif") {
        let holds = all_hold(&job(), low, "onlyif", &entries)?;
        findings.push((!holds, format!("onlyif condition is {holds}")));
    }
    if let Some(entries) = chunk.setting("unless") {
        let holds = entries.is_truthy() && all_hold(&job(), low, "unless", &entries)?;
        findings.push((holds, format!("unless condition is {holds}")));
    }
    if let Some(paths) = chunk.setting("creates") {
        let (job, mut all_exist) = (job(), true);
        for path in paths.as_list().map_or_else(|| vec![paths.clone()], |all| all.to_vec()) {
            all_exist = all_exist && exists(&job, &path)?;
        }
        findings.push(match &paths {
            Value::List(_) if all_exist => (true, "All files in creates exist".into()),
            one if all_exist => (true, format!("{one} exists")),
            _ => (false, "Creates files not found".into()),
        });
    }
    Ok(findings.iter().any(|(objects, _)| *objects).then(|| {
        let report = Report::success(findings.into_iter().map(|(_, why)| why).collect::<Vec<_>>().join("\n"));
        report.extra.insert("skip_watch", true);
        report
    }))
}

/// On the job's device, if it has one.
fn exists(job: &Job, path: &Value) -> Result<bool> {
    let Some(path) = path.as_str() else { return Ok(false) };
    match job.device() {
        Some(_) => Ok(job.call("file.access", Args::new([path, "f"]))?.is_truthy()),
        None => Ok(Path::new(path).exists()),
    }
}

/// An entry that is no condition lets the state run, as in Salt.
fn all_hold(job: &Job, low: &Dict, keyword: &str, entries: &Value) -> Result<bool> {
    let is_unless = keyword == "unless";
    for entry in entries.as_list().map_or_else(|| vec![entries.clone()], |entries| entries.to_vec()) {
        let holds = match &entry {
            Value::Dict(call) if call.contains("fun") => function_holds(job, call)?,
            command if command.as_str().is_some() => match succeeds(job, command, command_options(low)) {
                // A command that cannot be started holds the state back, whichever condition it is.
                // A device that is out of reach fails it.
                Err(error) if error.kind == ErrorKind::Execution && job.device().is_none() => {
                    tracing::warn!("Could not run the {keyword} command: {error}");
                    is_unless
                }
                other => other?,
            },
            other => {
                let kind = other.type_name();
                tracing::warn!(
                    "Ignoring {keyword}: an entry is a {kind}, not a command or a dictionary with 'fun'"
                );
                return Ok(!is_unless);
            }
        };
        if !holds {
            return Ok(false);
        }
    }
    Ok(true)
}

fn command_options(low: &Dict) -> Args {
    let excluded =
        low.get("cmd_opts_exclude").and_then(|names| names.to::<Vec<String>>().ok()).unwrap_or_default();
    let names = COMMAND_OPTIONS.into_iter().filter(|name| !excluded.iter().any(|excluded| excluded == name));
    let given = names
        .filter_map(|name| Some((name.into(), low.get(name).filter(|value| !value.is_none())?.deep_copy())));
    Args { positional: Vec::new(), keywords: given.collect() }
}

fn succeeds(job: &Job, command: &Value, mut args: Args) -> Result<bool> {
    args.positional.push(command.clone());
    if let Some(shell) = args.take("shell").or_else(|| job.identity().grains().get("shell")) {
        args = args.with("shell", shell);
    }
    let status = job.call("cmd.retcode", args.with("ignore_retcode", true).with("python_shell", true))?;
    Ok(status == Value::Int(0))
}

/// `{fun: name, args: [...], get_return: path, keyword: value, ...}`.
fn function_holds(job: &Job, call: &Dict) -> Result<bool> {
    let mut args = Args::default().with_all(&call.deep_copy());
    let [function, positional, wanted] =
        ["fun", "args", "get_return"].map(|key| args.take(key).unwrap_or_default());
    args.positional = positional.to()?;
    let job = job.with_own_retcode();
    slots::fill(&job, &mut args)?;
    let mut answer = job.call(&function.to_string(), args)?;
    if wanted.is_truthy() {
        answer = path::get(&answer, &wanted.to_string(), ":").unwrap_or_default();
    }
    Ok(job.retcode() == 0 && answer.is_truthy())
}

/// The result and comment that replace the state's own.
pub(super) fn check_cmd(job: &Job, commands: &Value) -> Result<Report> {
    let commands: Vec<Value> = commands.to()?;
    if commands.is_empty() {
        return Err(Error::invocation("check_cmd names no command"));
    }
    for command in &commands {
        if !succeeds(job, command, Args::default())? {
            return Ok(Report::failure("check_cmd determined the state failed"));
        }
    }
    Ok(Report::success("check_cmd determined the state succeeded"))
}

/// Whether this minion matches one of the `global_state_conditions` on the state, if it has any.
pub(super) fn meets_conditions(job: &Job, conditions: &Dict, low: &Dict) -> Result<bool> {
    if conditions.is_empty() {
        return Ok(true);
    }
    let [module, function] = ["state", "fun"].map(|key| low.get(key).unwrap_or_default().to_string());
    let mut is_conditional = false;
    for key in ["*", &module, &format!("{module}.{function}")] {
        for target in conditions.get(key).unwrap_or_default().to::<Vec<Value>>()? {
            if job.call("match.compound", Args::new([target]))?.is_truthy() {
                return Ok(true);
            }
            is_conditional = true;
        }
    }
    Ok(!is_conditional)
}
