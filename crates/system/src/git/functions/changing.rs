//! Functions that change a repository or its working copy.

use brine_job::{Job, function};
use brine_text::shell;
use brine_value::{Error, Result};

use crate::git::repository::Layout;
use crate::git::runner::{Caller, Extra, Keys, Words};

/// Stages a file or folder, and returns git's account of it.
#[function("git.add", example = "/srv/app README.md")]
fn add(
    job: &Job,
    cwd: String,
    filename: String,
    #[flatten] extra: Extra,
    #[flatten] caller: Caller,
) -> Result<String> {
    caller.at(job, cwd)?.call_with(&["add", "--verbose"], &extra).args(["--", &filename]).text()
}

/// Writes the files of a revision to a tar or zip file. They are put under `prefix`, by default the
/// name of the folder; `prefix=''` puts them at the top.
#[function("git.archive", example = "/srv/app /tmp/app.tar.gz rev=v1.0")]
fn archive(
    job: &Job,
    cwd: String,
    output: String,
    #[default("HEAD")] rev: String,
    prefix: Option<String>,
    #[default("")] git_opts: Words,
    #[flatten] caller: Caller,
    format: Option<String>,
) -> Result<bool> {
    let home = caller.git(job)?;
    let (git, output) = (home.at(cwd), home.folder().join(output));
    let prefix = prefix.or_else(|| Some(format!("{}/", git.folder().file_name()?.display())));
    git.call_with(&["archive"], &Extra { git_opts, ..Extra::default() })
        .option("--prefix", prefix.filter(|prefix| !prefix.is_empty()))
        .option("--format", format)
        .option("--output", Some(output.to_string_lossy()))
        .names([rev])
        .run()?;
    Ok(true)
}

/// Makes a branch, or with `opts` renames, deletes or changes one.
#[function("git.branch", example = "/srv/app old opts=-d")]
fn branch(
    job: &Job,
    cwd: String,
    name: Option<String>,
    #[flatten] extra: Extra,
    #[flatten] caller: Caller,
) -> Result<bool> {
    caller.at(job, cwd)?.call_with(&["branch"], &extra).names(name).run().map(|()| true)
}

/// Checks out a branch or revision. `force` discards local changes that are in the way.
#[function("git.checkout", example = "/srv/app origin/next opts='-b next'")]
fn checkout(
    job: &Job,
    cwd: String,
    rev: Option<String>,
    #[default(false)] force: bool,
    #[flatten] extra: Extra,
    #[flatten] caller: Caller,
) -> Result<String> {
    if rev.is_none() && !extra.has(&["-b", "-B"]) {
        return Err(Error::invocation("'rev' argument is required unless -b or -B in opts"));
    }
    let words: &[&str] = if force { &["checkout", "--force"] } else { &["checkout"] };
    caller.at(job, cwd)?.call_with(words, &extra).names(rev).merged().text()
}

/// Commits what is staged, or only `filename`.
#[function("git.commit", example = "/srv/app 'Raise the limit'")]
fn commit(
    job: &Job,
    cwd: String,
    message: String,
    #[flatten] extra: Extra,
    #[flatten] caller: Caller,
    filename: Option<String>,
) -> Result<String> {
    caller.at(job, cwd)?.call_with(&["commit", "-m", &message], &extra).option("--", filename).text()
}

/// Undoes the changes under `path` that are not staged.
#[function("git.discard_local_changes", example = "/srv/app path=settings.py")]
fn discard_local_changes(
    job: &Job,
    cwd: String,
    #[default(".")] path: String,
    #[flatten] caller: Caller,
) -> Result<String> {
    caller.at(job, cwd)?.call(&["checkout", "--", &path]).merged().text()
}

/// Makes an empty repository.
#[function("git.init", example = "/srv/app.git bare=True")]
fn init(
    job: &Job,
    cwd: String,
    #[default(false)] bare: bool,
    #[flatten] layout: Layout,
    #[flatten] extra: Extra,
    #[flatten] caller: Caller,
) -> Result<String> {
    caller.at(job, cwd)?.init(bare, &layout, &extra)
}

/// Merges a revision, by default the upstream, into the current branch.
#[function("git.merge", example = "/srv/app origin/main")]
fn merge(
    job: &Job,
    cwd: String,
    rev: Option<String>,
    #[flatten] extra: Extra,
    #[flatten] caller: Caller,
    #[flatten] keys: Keys,
) -> Result<String> {
    caller.at(job, cwd)?.with_keys(&keys).call_with(&["merge"], &extra).names(rev).remote().text()
}

/// Replays the current branch on top of `rev`.
#[function("git.rebase", example = "/srv/app origin/main")]
fn rebase(
    job: &Job,
    cwd: String,
    #[default("master")] rev: String,
    #[flatten] extra: Extra,
    #[flatten] caller: Caller,
) -> Result<String> {
    if extra.has(&["-i", "--interactive"]) {
        return Err(Error::invocation("Interactive rebases are not supported"));
    }
    caller.at(job, cwd)?.call_with(&["rebase"], &extra).names(shell::split(&rev)?).text()
}

/// Runs `git reset` with `opts`.
#[function("git.reset", example = "/srv/app opts='--hard origin/main'")]
fn reset(
    job: &Job,
    cwd: String,
    #[flatten] extra: Extra,
    #[flatten] caller: Caller,
    #[flatten] keys: Keys,
) -> Result<String> {
    caller.at(job, cwd)?.with_keys(&keys).call_with(&["reset"], &extra).remote().text()
}

/// Removes a file from the working copy and the index.
#[function("git.rm", example = "/srv/app old opts=-r")]
fn rm(
    job: &Job,
    cwd: String,
    filename: String,
    #[flatten] extra: Extra,
    #[flatten] caller: Caller,
) -> Result<String> {
    caller.at(job, cwd)?.call_with(&["rm"], &extra).args(["--", &filename]).text()
}

/// Sets local changes aside, or does another `action` of `git stash`.
#[function("git.stash", example = "/srv/app pop")]
fn stash(
    job: &Job,
    cwd: String,
    #[default("save")] action: String,
    #[flatten] extra: Extra,
    #[flatten] caller: Caller,
) -> Result<String> {
    let Extra { opts, git_opts } = extra;
    let extra = Extra { git_opts, ..Extra::default() };
    caller.at(job, cwd)?.call_with(&["stash"], &extra).names([action]).args(opts.0).text()
}

/// Returns the ref that a symbolic ref stands for, or points it at `value`.
#[function("git.symbolic_ref", example = "/srv/app HEAD")]
fn symbolic_ref(
    job: &Job,
    cwd: String,
    r#ref: String,
    value: Option<String>,
    #[flatten] extra: Extra,
    #[flatten] caller: Caller,
) -> Result<String> {
    if value.is_some() && extra.has(&["-d", "--delete"]) {
        return Err(Error::invocation(
            "Value cannot be set for symbolic ref if -d/--delete is included in opts",
        ));
    }
    caller.at(job, cwd)?.call_with(&["symbolic-ref"], &extra).names([r#ref]).names(value).text()
}

/// Tags a revision, with an annotation if there is a `message`. `opts=-d` deletes the tag.
#[function("git.tag", example = "/srv/app v1.0 message='First release'")]
fn tag(
    job: &Job,
    cwd: String,
    name: String,
    #[default("HEAD")] r#ref: String,
    message: Option<String>,
    #[flatten] mut extra: Extra,
    #[flatten] caller: Caller,
) -> Result<String> {
    if extra.opts.0.iter().any(|word| word == "-m" || word.starts_with("--message")) {
        return Err(Error::invocation("Tag messages must be passed in the \"message\" argument"));
    }
    // Without a message, git would start an editor.
    extra.opts.0.retain(|word| word != "-a" && word != "--annotate");
    let target = (!extra.has(&["-d", "--delete"])).then_some(r#ref);
    let git = caller.at(job, cwd)?;
    git.call_with(&["tag"], &extra).option("-m", message).names([name]).names(target).merged().text()
}
