//! The functions that are a program's command line.

use std::path::{Path, PathBuf};

use brine_job::{Job, Parameters, function};
use brine_os::process::which;
use brine_text::{fnmatch, shell};
use brine_value::{Args, Dict, Error, FromValue, Result, Value};

use super::member::{self, Guard};
use super::{Format, rar};
use crate::arguments::comma_separated;
use crate::file::path;

/// `trim_output`: how many lines to keep.
#[derive(Clone, Copy)]
pub struct Trim(pub Option<usize>);

impl FromValue for Trim {
    fn from_value(value: Value) -> Result<Self> {
        let invalid =
            |_| Error::invocation("Invalid value for trim_output, must be True/False or an integer");
        match value {
            Value::Bool(true) => Ok(Self(Some(100))),
            _ if !value.is_truthy() => Ok(Self(None)),
            _ => value.to().map(Some).map(Self).map_err(invalid),
        }
    }
}

impl Trim {
    pub fn with_notice(self, mut lines: Vec<String>) -> Vec<String> {
        if let Some(most) = self.0.filter(|most| lines.len() > *most) {
            lines.truncate(most);
            lines.push(format!("List trimmed after {most} files."));
        }
        lines
    }
}

#[derive(Default, Parameters)]
pub struct Caller {
    pub template: Option<String>,
    pub runas: Option<String>,
}

impl Caller {
    pub fn render(&self, job: &Job, text: &str) -> Result<String> {
        let Some(engine) = self.template.as_deref().filter(|engine| !engine.is_empty()) else {
            return Ok(text.to_owned());
        };
        let env = crate::source::default_env(job)?;
        let rendered = job.renderer().template(engine, "<path>", text.as_bytes(), &env, &Dict::new());
        let rendered = rendered.map_err(|error| error.context("Failed to render file path with error"))?;
        Ok(String::from_utf8_lossy(&rendered).into_owned())
    }

    /// A name that no program will take for an option.
    fn file(&self, job: &Job, name: &str) -> Result<String> {
        self.render(job, name).map(as_operand)
    }

    /// A list, or names with commas between them. Shell patterns are expanded.
    pub fn sources(&self, job: &Job, sources: &Value, cwd: Option<&str>) -> Result<Vec<String>> {
        let (folder, mut names) = (Path::new(cwd.unwrap_or_default()), Vec::new());
        for source in comma_separated(sources) {
            let source = self.render(job, &source)?;
            if !fnmatch::has_wildcards(&source) {
                names.push(source);
                continue;
            }
            for found in path::glob(&Value::from(folder.join(&source)).to()?) {
                let name =
                    found.strip_prefix(folder).ok().filter(|_| !source.starts_with('/')).unwrap_or(&found);
                names.push(name.to_string_lossy().into_owned());
            }
        }
        Ok(names)
    }

    /// The answer of `cmd.run_all`. `more` are further arguments of that.
    pub fn run(&self, job: &Job, words: Vec<String>, more: &Dict) -> Result<Dict> {
        let program = words.first().map(String::as_str).unwrap_or_default();
        if which(program).is_none() {
            return Err(Error::execution(format!(
                "{program} command not available, it might not be installed on minion"
            )));
        }
        let arguments = Args::new([words]).with("python_shell", false).with("runas", self.runas.as_ref());
        // The command line may hold a password.
        job.call("cmd.run_all", arguments.with("output_loglevel", "quiet").with_all(more))?.to()
    }

    /// All that the program printed, and whether it succeeded.
    pub fn lines(&self, job: &Job, words: Vec<String>, cwd: Option<&str>) -> Result<(Vec<String>, bool)> {
        let ran = self.run(job, words, &brine_value::dict! { "cwd" => cwd, "redirect_stderr" => true })?;
        Ok((
            ran.get_str("stdout").unwrap_or_default().lines().map(str::to_owned).collect(),
            !ran.flag("retcode"),
        ))
    }

    /// As [`Self::lines`], but a failure is an error.
    pub fn checked(&self, job: &Job, words: Vec<String>, cwd: Option<&str>) -> Result<Vec<String>> {
        let (lines, succeeded) = self.lines(job, words, cwd)?;
        if succeeded { Ok(lines) } else { Err(Error::execution(lines.join("\n"))) }
    }

    fn pack(
        &self,
        job: &Job,
        mut words: Vec<String>,
        sources: &Value,
        cwd: Option<&str>,
    ) -> Result<Vec<String>> {
        words.extend(self.sources(job, sources, cwd)?.into_iter().map(as_operand));
        Ok(self.lines(job, words, cwd)?.0)
    }

    fn on_file(&self, job: &Job, program: &str, options: Option<String>, file: &str) -> Result<Vec<String>> {
        let mut words = vec![program.to_owned()];
        words.extend(shell::split(&options.unwrap_or_default())?);
        words.push(self.file(job, file)?);
        Ok(self.lines(job, words, None)?.0)
    }
}

fn as_operand(name: String) -> String {
    if name.starts_with('-') { format!("./{name}") } else { name }
}

fn text(path: &Path) -> String {
    as_operand(path.to_string_lossy().into_owned())
}

pub fn unzip_line(
    archive: &Path,
    into: &Path,
    options: &[String],
    password: Option<&str>,
    excludes: &[String],
) -> Vec<String> {
    let mut words = vec!["unzip".to_owned()];
    words.extend(password.into_iter().flat_map(|password| ["-P", password]).map(str::to_owned));
    words.extend_from_slice(options);
    words.extend([text(archive), "-d".to_owned(), text(into)]);
    words.extend((!excludes.is_empty()).then(|| "-x".to_owned()));
    words.extend_from_slice(excludes);
    words
}

pub fn unrar_line(archive: &Path, into: &Path, excludes: &[String]) -> Result<Vec<String>> {
    let mut words = vec![text(&rar::program()?), "x".to_owned(), "-idp".to_owned()];
    words.extend(excludes.iter().map(|name| format!("-x{name}")));
    words.extend([text(archive), text(&into.join(""))]);
    Ok(words)
}

/// Before a program unpacks straight into `target`.
pub fn check_members(format: Format, archive: &Path, target: &Path) -> Result<()> {
    let members = format.members(archive, None)?;
    Guard::check(&members).and_then(|()| member::check_on_disk(target, &members))
}

/// Runs `tar OPTIONS TARFILE [-C DEST] SOURCES` and returns the lines that it prints. `sources` is a
/// list, or names with commas between them, and may hold shell patterns.
#[function("archive.tar", example = "czf /tmp/etc.tgz /etc/hosts,/etc/motd")]
fn tar(
    job: &Job,
    options: Option<String>,
    tarfile: String,
    sources: Option<Value>,
    dest: Option<String>,
    cwd: Option<String>,
    #[flatten] caller: Caller,
) -> Result<Vec<String>> {
    let options = options.filter(|options| !options.is_empty());
    let options =
        caller.render(job, &options.ok_or_else(|| Error::invocation("Tar options can not be empty"))?)?;
    let mut words: Vec<_> =
        ["tar"].into_iter().chain(options.split_whitespace()).map(str::to_owned).collect();
    words.push(caller.file(job, &tarfile)?);
    if let Some(dest) = dest.filter(|dest| !dest.is_empty()) {
        words.extend(["-C".to_owned(), caller.file(job, &dest)?]);
    }
    caller.pack(job, words, &sources.unwrap_or_default(), cwd.as_deref())
}

/// Compresses a file in place with `gzip`.
#[function("archive.gzip", example = "/var/log/old.log")]
fn gzip(
    job: &Job,
    sourcefile: String,
    #[flatten] caller: Caller,
    options: Option<String>,
) -> Result<Vec<String>> {
    caller.on_file(job, "gzip", options, &sourcefile)
}

/// Decompresses a file in place with `gunzip`.
#[function("archive.gunzip", example = "/var/log/old.log.gz")]
fn gunzip(
    job: &Job,
    gzipfile: String,
    #[flatten] caller: Caller,
    options: Option<String>,
) -> Result<Vec<String>> {
    caller.on_file(job, "gunzip", options, &gzipfile)
}

/// Packs files and folders with the `zip` program.
#[function("archive.cmd_zip", example = "/tmp/site.zip site cwd=/srv")]
fn cmd_zip(
    job: &Job,
    zip_file: String,
    sources: Value,
    template: Option<String>,
    cwd: Option<String>,
    runas: Option<String>,
) -> Result<Vec<String>> {
    let caller = Caller { template, runas };
    caller.pack(job, vec!["zip".into(), "-r".into(), caller.file(job, &zip_file)?], &sources, cwd.as_deref())
}

/// Packs files and folders with the `rar` program.
#[function("archive.rar", example = "/tmp/site.rar site cwd=/srv")]
fn rar_(
    job: &Job,
    rarfile: String,
    sources: Value,
    template: Option<String>,
    cwd: Option<String>,
    runas: Option<String>,
) -> Result<Vec<String>> {
    let caller = Caller { template, runas };
    let words = vec!["rar".into(), "a".into(), "-idp".into(), caller.file(job, &rarfile)?];
    caller.pack(job, words, &sources, cwd.as_deref())
}

/// Unpacks a zip file with the `unzip` program. Other users can see a `password` in its command line.
#[function("archive.cmd_unzip", example = "/tmp/site.zip /srv options=-o")]
fn cmd_unzip(
    job: &Job,
    zip_file: String,
    dest: String,
    excludes: Option<Value>,
    options: Option<String>,
    #[flatten] caller: Caller,
    #[default(false)] trim_output: Trim,
    password: Option<String>,
) -> Result<Vec<String>> {
    let (archive, target) =
        (PathBuf::from(caller.render(job, &zip_file)?), PathBuf::from(caller.render(job, &dest)?));
    check_members(Format::Zip, &archive, &target)?;
    let (options, excludes) =
        (shell::split(&options.unwrap_or_default())?, comma_separated(&excludes.unwrap_or_default()));
    let words = unzip_line(&archive, &target, &options, password.as_deref(), &excludes);
    Ok(trim_output.with_notice(caller.checked(job, words, None)?))
}

/// Unpacks a rar file with the `unrar` or `rar` program.
#[function("archive.unrar", example = "/tmp/site.rar /srv")]
fn unrar(
    job: &Job,
    rarfile: String,
    dest: String,
    excludes: Option<Value>,
    #[flatten] caller: Caller,
    #[default(false)] trim_output: Trim,
) -> Result<Vec<String>> {
    let (archive, target) =
        (PathBuf::from(caller.render(job, &rarfile)?), PathBuf::from(caller.render(job, &dest)?));
    check_members(Format::Rar, &archive, &target)?;
    let words = unrar_line(&archive, &target, &comma_separated(&excludes.unwrap_or_default()))?;
    Ok(trim_output.with_notice(caller.lines(job, words, None)?.0))
}
