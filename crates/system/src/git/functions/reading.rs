//! Functions that only look at a repository.

use brine_job::{Job, function};
use brine_value::{Dict, Error, Result, Value};

use crate::arguments::comma_separated;
use crate::git::repository::append;
use crate::git::runner::{Caller, Extra};

/// Returns the name of the branch that is checked out in `cwd`, or `HEAD` if none is.
#[function("git.current_branch", example = "/srv/app")]
fn current_branch(job: &Job, cwd: String, #[flatten] caller: Caller) -> Result<String> {
    caller.at(job, cwd)?.current_branch()
}

/// Names a revision by the nearest annotated tag, or else by its short id.
#[function("git.describe", example = "/srv/app")]
fn describe(
    job: &Job,
    cwd: String,
    #[default("HEAD")] rev: String,
    #[flatten] caller: Caller,
) -> Result<String> {
    caller.at(job, cwd)?.call(&["describe", "--always"]).names([rev]).text()
}

/// Returns the differences between revisions, the index (`cached`), the working copy, or with
/// `no_index` any two `paths`.
#[function("git.diff", example = "/srv/app v1.0 v1.1 paths=src,docs")]
fn diff(
    job: &Job,
    cwd: String,
    item1: Option<String>,
    item2: Option<String>,
    #[flatten] extra: Extra,
    #[flatten] caller: Caller,
    #[default(false)] no_index: bool,
    #[default(false)] cached: bool,
    paths: Option<Value>,
) -> Result<String> {
    let most = match (no_index, cached) {
        (true, true) => {
            return Err(Error::execution("The 'no_index' and 'cached' options cannot be used together"));
        }
        (true, false) => 0,
        (false, true) => 1,
        (false, false) => 2,
    };
    let mut items = [item1, item2].into_iter().flatten().filter(|item| !item.is_empty());
    let (git, paths) = (caller.at(job, cwd)?, comma_separated(&paths.unwrap_or_default()));
    let call = git.call_with(&["diff"], &extra).flag("--no-index", no_index).flag("--cached", cached);
    let call = call.names(items.by_ref().take(most)).flag("--", !paths.is_empty()).args(paths).merged();
    items.for_each(|item| tracing::warn!("git.diff has no use for '{item}' with 'no_index' or 'cached'"));
    // Without an index, git's exit status says whether the files differ.
    if no_index { Ok(call.quiet().answer()?.stdout) } else { call.text() }
}

/// Returns the local branches, or with `remote` those of the remotes.
#[function("git.list_branches", example = "/srv/app remote=True")]
fn list_branches(
    job: &Job,
    cwd: String,
    #[default(false)] remote: bool,
    #[flatten] caller: Caller,
) -> Result<Vec<String>> {
    let refs = if remote { "refs/remotes/" } else { "refs/heads/" };
    caller.at(job, cwd)?.call(&["for-each-ref", "--format", "%(refname:short)", refs]).lines()
}

/// Returns the tags.
#[function("git.list_tags", example = "/srv/app")]
fn list_tags(job: &Job, cwd: String, #[flatten] caller: Caller) -> Result<Vec<String>> {
    caller.at(job, cwd)?.ref_names("tags")
}

/// Returns the best common ancestor of `refs`, or with `all` every one. With `is_ancestor`, it
/// tells whether the first is an ancestor of the second.
#[function("git.merge_base", example = "/srv/app main,next is_ancestor=True")]
fn merge_base(
    job: &Job,
    cwd: String,
    refs: Option<Value>,
    #[default(false)] octopus: bool,
    #[default(false)] is_ancestor: bool,
    #[default(false)] independent: bool,
    fork_point: Option<String>,
    #[flatten] extra: Extra,
    #[flatten] caller: Caller,
    #[default(false)] all: bool,
) -> Result<Value> {
    let (refs, forks) = (comma_separated(&refs.unwrap_or_default()), fork_point.is_some());
    let modes = [octopus, independent, is_ancestor, forks].into_iter().filter(|is_set| *is_set).count();
    let rules = [
        (
            all && (independent || is_ancestor || forks),
            "The 'all' argument is not compatible with 'independent', 'is_ancestor', or 'fork_point'",
        ),
        (modes > 1, "Only one of 'octopus', 'independent', 'is_ancestor', and 'fork_point' is permitted"),
        (is_ancestor && refs.len() != 2, "Two refs/commits are required if 'is_ancestor' is True"),
        (forks && refs.len() > 1, "At most one ref/commit can be passed if 'fork_point' is specified"),
    ];
    if let Some((_, problem)) = rules.into_iter().find(|(is_broken, _)| *is_broken) {
        return Err(Error::invocation(problem));
    }
    let git = caller.at(job, cwd)?;
    let call = (git.call_with(&["merge-base"], &extra).flag("--all", all).flag("--octopus", octopus))
        .flag("--is-ancestor", is_ancestor)
        .flag("--independent", independent)
        .flag("--fork-point", forks)
        .names(fork_point)
        .names(refs);
    if is_ancestor {
        return Ok((call.quiet().answer()?.code == 0).into());
    }
    let bases = call.lines()?;
    Ok(if all { bases.into() } else { bases.into_iter().next().into() })
}

/// Shows what merging two revisions would do, without touching the index.
#[function("git.merge_tree", example = "/srv/app main next")]
fn merge_tree(
    job: &Job,
    cwd: String,
    ref1: String,
    ref2: String,
    base: Option<String>,
    #[flatten] caller: Caller,
) -> Result<String> {
    let git = caller.at(job, cwd)?;
    let base = base.or_else(|| git.call(&["merge-base"]).names([&ref1, &ref2]).text().ok());
    let base = base
        .ok_or_else(|| Error::execution(format!("Unable to determine merge base for {ref1} and {ref2}")))?;
    git.call(&["merge-tree"]).names([base, ref1, ref2]).text()
}

/// Runs `git rev-parse` with `opts` on a revision.
#[function("git.rev_parse", example = "/srv/app HEAD opts=--abbrev-ref")]
fn rev_parse(
    job: &Job,
    cwd: String,
    rev: Option<String>,
    #[flatten] extra: Extra,
    #[flatten] caller: Caller,
) -> Result<String> {
    caller.at(job, cwd)?.call_with(&["rev-parse"], &extra).names(rev).text()
}

/// Returns the id of a revision.
#[function("git.revision", example = "/srv/app short=True")]
fn revision(
    job: &Job,
    cwd: String,
    #[default("HEAD")] rev: String,
    #[default(false)] short: bool,
    #[flatten] caller: Caller,
) -> Result<String> {
    caller.at(job, cwd)?.call(&["rev-parse"]).flag("--short", short).names([rev]).text()
}

/// Returns the files that are `modified`, `new`, `deleted` or `untracked`. Others come under git's own letters.
#[function("git.status", example = "/srv/app")]
fn status(job: &Job, cwd: String, #[flatten] caller: Caller) -> Result<Dict> {
    let listing = caller.at(job, cwd)?.call(&["status", "-z", "--porcelain"]).text()?;
    let (files, mut records) = (Dict::new(), listing.split('\0'));
    while let Some((letters, name)) = records.next().and_then(|record| record.split_at_checked(3)) {
        if letters.contains(['R', 'C']) {
            // The name that it had before.
            records.next();
        }
        let kind = match letters.trim() {
            "M" => "modified",
            "A" => "new",
            "D" => "deleted",
            "??" => "untracked",
            other => other,
        };
        append(&files, kind, name);
    }
    Ok(files)
}

/// Returns git's version, or with `versioninfo` a list of its parts.
#[function("git.version")]
fn version(job: &Job, #[default(false)] versioninfo: bool) -> Result<Value> {
    let banner = Caller::OURSELVES.git(job)?.call(&["--version"]).text()?;
    let version = banner.split_whitespace().nth(2).unwrap_or("unknown");
    let part = |part: &str| part.parse::<i64>().map_or_else(|_| Value::from(part), Value::from);
    Ok(if versioninfo { version.split('.').map(part).collect::<Vec<_>>().into() } else { version.into() })
}
