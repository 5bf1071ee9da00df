//! Functions that hand a file to `sed`, `grep` or `patch`, and `psed`, which stands in for `sed`.

use std::path::Path;

use brine_job::{Job, function};
use brine_os::process::which;
use brine_text::regex::{Flags, Regex};
use brine_text::shell;
use brine_value::{Dict, Error, Result, Value, dict};

use super::replace::is_about_form;
use super::save::Backup;
use super::{Document, lines};
use crate::arguments::texts;
use crate::file::path::{self, UserPath};
use crate::tool::Ran;

/// The `pid`, `retcode`, `stdout` and `stderr` of a program.
fn run(job: &Job, words: Vec<String>, ignore_retcode: bool) -> Result<Dict> {
    Ran::through_cmd(job, words, &dict! { "ignore_retcode" => ignore_retcode }).map(Dict::from)
}

/// Options as a list, or as one text that is split as a shell would.
pub fn words(options: &Value) -> Result<Vec<String>> {
    match options {
        Value::None => Ok(Vec::new()),
        Value::List(_) | Value::Tuple(_) => Ok(texts(options)),
        _ => shell::split(&options.to_string()),
    }
}

/// Makes text fit between the slashes of a `sed` command and, with `all`, match only itself.
fn escape(text: &str, all: bool) -> String {
    let is_special = |c: char| c == '/' || all && "^.[$()|*+?{".contains(c);
    text.chars().flat_map(|c| is_special(c).then_some('\\').into_iter().chain([c])).collect()
}

fn address(limit: &str, escape_all: bool) -> String {
    if limit.is_empty() { String::new() } else { format!("/{}/ ", escape(limit, escape_all)) }
}

/// Runs `sed` on a file to replace `before` with `after` in the lines that match `limit`, or with
/// `negate_match` in the others. Returns what `cmd.run_all` does, or false for a missing file.
#[function("file.sed", example = "/etc/httpd/httpd.conf 'LogLevel warn' 'LogLevel info'")]
fn sed(
    job: &Job,
    path: UserPath,
    before: String,
    after: String,
    #[default("")] limit: String,
    #[default(".bak")] backup: Backup,
    #[default("-r -e")] options: Value,
    #[default("g")] flags: String,
    #[default(false)] escape_all: bool,
    #[default(false)] negate_match: bool,
) -> Result<Value> {
    if !path.exists() {
        return Ok(false.into());
    }
    let [before, after] = [before, after].map(|text| escape(&text, escape_all));
    let negation = if negate_match { "!" } else { "" };
    let script = format!("{}{negation}s/{before}/{after}/{flags}", address(&limit, escape_all));
    let mut command = vec!["sed".to_owned(), format!("-i{}", backup.0.unwrap_or_default())];
    command.extend(words(&options)?.into_iter().chain([script, "--".to_owned(), path.to_string()]));
    run(job, command, false).map(Value::from)
}

/// Whether `sed` finds the extended regular expression `text` in a line that matches `limit`.
#[function("file.sed_contains", example = "/etc/crontab backup")]
fn sed_contains(
    job: &Job,
    path: UserPath,
    text: String,
    #[default("")] limit: String,
    #[default("g")] flags: String,
) -> Result<bool> {
    if !path.exists() {
        return Ok(false);
    }
    let script = format!("{}s/{}/$/p{flags}", address(&limit, false), escape(&text, false));
    let ran =
        run(job, ["sed", "-n", "-r", "-e", &script, "--", path.as_str()].map(str::to_owned).into(), false)?;
    if ran.flag("retcode") {
        return Err(Error::execution(ran.get("stderr").unwrap_or_default().to_string()));
    }
    Ok(ran.flag("stdout"))
}

/// As `file.sed`, with Python's regular expressions. `flags` are `g` for every match and the letters
/// of Python's flags. `limit` picks lines, or with `multi` says whether to edit the file at all.
#[function("file.psed", example = "/etc/httpd/httpd.conf 'LogLevel warn' 'LogLevel info'")]
fn psed(
    job: &Job,
    path: UserPath,
    before: String,
    after: String,
    #[default("")] limit: String,
    #[default(".bak")] backup: Backup,
    #[default("gMS")] flags: String,
    #[default(false)] escape_all: bool,
    #[default(false)] multi: bool,
) -> Result<()> {
    let add = |flags: Flags, letter: char| match Flags::from_name(&letter.to_string()) {
        Some(flag) => Ok(flags | flag),
        None => Err(Error::invocation(format!("Invalid re flag given: {letter}"))),
    };
    let pattern = Regex::new(
        &escape(&before, escape_all),
        flags.chars().filter(|c| *c != 'g').try_fold(Flags::NONE, add)?,
    )?;
    let (picker, count) =
        (Regex::new(&escape(&limit, escape_all), Flags::NONE)?, usize::from(!flags.contains('g')));
    let change = |part: &str| -> Result<String> {
        if picker.search(part)?.is_some() { pattern.sub(&after, part, count) } else { Ok(part.to_owned()) }
    };
    let document = Document::read_text(&path, None)?;
    let document = if is_about_form(&before) { document.verbatim() } else { document };
    let text = if multi || limit.is_empty() {
        change(document.text())
    } else {
        lines(document.text()).map(change).collect()
    }?;
    document.edit(&text)?.map_or(Ok(()), |edit| edit.backed_up(&backup).save(job))
}

/// Runs `grep` on the files that a shell pattern matches, and returns what `cmd.run_all` does. Each
/// further argument is one option.
#[function("file.grep", example = "/etc/passwd nobody -- -i")]
fn grep(job: &Job, path: UserPath, pattern: String, #[args] opts: Vec<Value>) -> Result<Dict> {
    let mut command = vec!["grep".to_owned()];
    for option in &opts {
        let split = words(option)?;
        if split.len() > 1 {
            return Err(Error::invocation(format!(
                "Passing multiple command line arguments in a single string is not supported, please pass the \
                 following arguments separately: {option}"
            )));
        }
        command.extend(split);
    }
    let files: Vec<_> = path::glob(&path).iter().map(|file| file.display().to_string()).collect();
    command.extend(["--".to_owned(), pattern]);
    command.extend(if files.is_empty() { vec![path.to_string()] } else { files });
    run(job, command, false)
}

/// Runs `patch` on a file or in a folder. It never reverses a patch unasked, and keeps no rejects
/// unless an option says where.
pub fn run_patch(
    job: &Job,
    target: &Path,
    patch: &Path,
    options: Vec<String>,
    ignore_retcode: bool,
) -> Result<Dict> {
    let missing =
        || Error::execution("patch executable not found. Is the distribution's patch package installed?");
    let has =
        |names: [&str; 2]| options.iter().any(|option| names.iter().any(|name| option.starts_with(name)));
    let defaults = [
        (!has(["-N", "--forward"])).then_some("--forward"),
        (!has(["-r", "--reject-file"])).then_some("--reject-file=-"),
        (target.is_dir() && !has(["-p", "--strip"])).then_some("--strip=0"),
    ];
    let mut command = vec![which("patch").ok_or_else(missing)?.display().to_string()];
    command.extend(options.into_iter().chain(defaults.into_iter().flatten().map(str::to_owned)));
    let lead = if target.is_dir() { "-d" } else { "--" };
    command.extend([
        "-i".to_owned(),
        patch.display().to_string(),
        lead.to_owned(),
        target.display().to_string(),
    ]);
    run(job, command, ignore_retcode)
}

/// Applies a patch to a file or a folder, and returns what `cmd.run_all` does. `options` go to `patch`.
#[function("file.patch", example = "/opt/file.txt /tmp/file.txt.patch")]
fn patch(
    job: &Job,
    originalfile: UserPath,
    patchfile: UserPath,
    #[default("")] options: Value,
    #[default(false)] dry_run: bool,
) -> Result<Dict> {
    let mut options = words(&options)?;
    options.extend(dry_run.then(|| "--dry-run".to_owned()));
    run_patch(job, &originalfile, &patchfile, options, false)
}
