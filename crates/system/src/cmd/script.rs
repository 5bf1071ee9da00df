//! Running a script or a piece of code from a temporary file.

use std::fs::{File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use brine_job::{Job, function};
use brine_text::shell;
use brine_value::{Dict, Error, Result, Value};
use tempfile::TempPath;

use super::launch::{CommandLine, Launch};
use super::outcome::Outcome;
use crate::arguments::texts;
use crate::remote;
use crate::source::Source;

/// Fetches a script from `salt://`, `http(s)://` or a local path, runs it, and returns `pid`,
/// `retcode`, `stdout` and `stderr`. With `template`, it is rendered first, and `context` and any
/// further keywords are its variables. Other arguments are as for `cmd.run`.
#[function("cmd.script", example = "salt://scripts/report.sh 'one two'")]
fn script(job: &Job, source: String, args: Option<Value>, #[flatten] mut launch: Launch) -> Result<Dict> {
    let arguments = match args.filter(Value::is_truthy) {
        Some(Value::Str(line)) => shell::split(&line)?,
        other => other.as_ref().map(texts).unwrap_or_default(),
    };
    let is_remote = remote::is_in_use(job);
    if is_remote {
        remote::require_server(&Source::new(&source, &launch.env(job)?)?)?;
    }
    // A folder on the device is no place for the copy on this host.
    let cwd = launch.cwd.take_if(|_| is_remote);
    let Some(file) = stage(job, &source, &mut launch)? else {
        let failure = Dict::from(Outcome { retcode: Some(1), ..Outcome::default() });
        failure.insert("cache_error", true);
        return Ok(failure);
    };
    if is_remote {
        (launch.cwd, launch.python_shell) = (cwd, Some(false));
        let contents = std::fs::read(&file).map_err(|error| Error::io(&error, &file))?;
        let path = remote::text_as(
            job,
            launch.user_name(job),
            r#"new=$(mktemp); cat >"$new"; chmod 700 "$new"; echo "$new""#,
            &contents,
        )?;
        let runner = ["/bin/sh", "-c", r#""$0" "$@"; status=$?; rm -f -- "$0"; exit $status"#, &path]
            .map(String::from);
        return launch.run(job, CommandLine::Words([runner.to_vec(), arguments].concat())).map(Dict::from);
    }
    let path = file.display().to_string();
    if arguments.is_empty() && !launch.bg && launch.wants_shell(job) {
        // The shell runs it even if it has no `#!` line.
        return launch.run(job, CommandLine::Text(shell::quote(&path).into())).map(Dict::from);
    }
    let mut words = [vec![path], arguments].concat();
    let in_background = launch.bg;
    if in_background {
        // The file must outlive this call, so its runner removes it.
        words.splice(..0, ["/bin/sh", "-c", r#""$0" "$@"; rm -f -- "$0""#].map(String::from));
    }
    launch.python_shell = Some(false);
    let outcome = launch.run(job, CommandLine::Words(words))?;
    if in_background {
        drop(file.keep());
    }
    Ok(outcome.into())
}

/// As `cmd.script`, but returns the exit status, and renders the script with Jinja by default.
#[function("cmd.script_retcode", example = "salt://scripts/check.sh")]
fn script_retcode(
    job: &Job,
    source: String,
    args: Option<Value>,
    #[flatten] mut launch: Launch,
) -> Result<Option<Value>> {
    launch.template.get_or_insert_with(|| "jinja".into());
    Ok(script(job, source, args, launch)?.get("retcode"))
}

/// Takes the arguments that are about the script, not the command, out of `launch`.
fn stage(job: &Job, url: &str, launch: &mut Launch) -> Result<Option<TempPath>> {
    let env = launch.env(job)?;
    let source = Source::new(url, &env)?;
    let extension = Path::new(url.split('?').next().unwrap_or_default()).extension();
    let suffix = extension.map(|extension| format!(".{}", extension.display())).unwrap_or_default();
    let folder =
        launch.cwd.as_ref().filter(|cwd| !cwd.is_empty()).map_or_else(std::env::temp_dir, PathBuf::from);
    let context = launch.other.remove("context");

    let Some(engine) = launch.template.take().filter(|engine| !engine.is_empty() && engine != "False") else {
        let Some(path) = source.fetch(job, true)? else { return Ok(None) };
        let file = File::open(&path).map_err(|error| Error::io(&error, &path))?;
        return temporary(job, launch, &folder, &suffix, file).map(Some);
    };
    let Some(template) = source.read(job)? else { return Ok(None) };
    let variables = std::mem::take(&mut launch.other);
    variables.update(&context.unwrap_or_default().to::<Option<Dict>>()?.unwrap_or_default());
    let rendered = source.render(&launch.template_job(job)?, &engine, &template, &env, &variables)?;
    temporary(job, launch, &folder, &suffix, rendered.as_slice()).map(Some)
}

/// A closed file that only the command's user can read and run.
fn temporary(
    job: &Job,
    launch: &Launch,
    folder: &Path,
    suffix: &str,
    mut contents: impl Read,
) -> Result<TempPath> {
    // A device's accounts are not this host's.
    let uid = if remote::is_in_use(job) { None } else { launch.user(job)?.map(|user| user.uid) };
    let mut write = || {
        let mut file = tempfile::Builder::new().prefix("__salt.tmp.").suffix(suffix).tempfile_in(folder)?;
        io::copy(&mut contents, &mut file)?;
        file.as_file().set_permissions(Permissions::from_mode(0o500))?;
        fchown(file.as_file(), uid, None)?;
        Ok(file.into_temp_path())
    };
    write().map_err(|error| Error::io(&error, folder))
}

/// Runs a piece of code with the interpreter `lang`, and returns its standard output.
#[function("cmd.exec_code", example = "python3 'print(6 * 7)'")]
fn exec_code(
    job: &Job,
    lang: String,
    code: String,
    #[flatten] launch: Launch,
    args: Option<Value>,
) -> Result<Option<Value>> {
    Ok(exec_code_all(job, lang, code, launch, args)?.get("stdout"))
}

/// As `cmd.exec_code`, but returns `pid`, `retcode`, `stdout` and `stderr`.
#[function("cmd.exec_code_all", example = "python3 'print(6 * 7)'")]
fn exec_code_all(
    job: &Job,
    lang: String,
    code: String,
    #[flatten] mut launch: Launch,
    args: Option<Value>,
) -> Result<Dict> {
    let file = temporary(job, &launch, &std::env::temp_dir(), "", code.as_bytes())?;
    let words =
        [vec![lang, file.display().to_string()], args.as_ref().map(texts).unwrap_or_default()].concat();
    launch.python_shell = Some(false);
    launch.run(job, CommandLine::Words(words)).map(Dict::from)
}
