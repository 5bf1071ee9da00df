//! Further working copies of one repository.

use std::path::Path;

use brine_job::{Job, function};
use brine_value::{Dict, Error, Result, dict};

use crate::file::path::base_name;
use crate::file::tree;
use crate::git::runner::{Caller, Extra};

/// Tells whether `cwd` is in a working copy that is linked to a repository elsewhere.
#[function("git.is_worktree", example = "/srv/hotfix")]
fn is_worktree(job: &Job, cwd: String, #[flatten] caller: Caller) -> Result<bool> {
    Ok(caller.at(job, cwd)?.is_worktree())
}

/// Returns the working copies that exist, or those that are gone (`stale`), or `all`.
#[function("git.list_worktrees", example = "/srv/app all=True")]
fn list_worktrees(
    job: &Job,
    cwd: String,
    #[default(false)] stale: bool,
    #[flatten] caller: Caller,
    #[default(false)] all: bool,
) -> Result<Dict> {
    if all && stale {
        return Err(Error::execution("'all' and 'stale' cannot both be set to True"));
    }
    let (git, found) = (caller.at(job, cwd)?, Dict::new());
    for record in git.call(&["worktree", "list", "--porcelain"]).text()?.split("\n\n") {
        let field = |label: &str| record.lines().find_map(|line| line.strip_prefix(label));
        let (Some(path), Some(head)) = (field("worktree "), field("HEAD ")) else { continue };
        let (is_stale, branch) = (!Path::new(path).is_dir(), field("branch refs/heads/"));
        if !all && is_stale != stale {
            continue;
        }
        let about =
            dict! { "stale" => is_stale, "HEAD" => head, "detached" => branch.is_none(), "branch" => branch };
        if branch.is_none() {
            let tags = git.call(&["tag", "--points-at", head]).lines()?;
            if !tags.is_empty() {
                about.insert("tags", tags);
            }
        }
        found.insert(path, about);
    }
    Ok(found)
}

/// Adds a working copy at `ref`, on a new `branch` (by default named after the folder) or detached.
#[function("git.worktree_add", example = "/srv/app /srv/hotfix v1.0")]
fn worktree_add(
    job: &Job,
    cwd: String,
    worktree_path: String,
    r#ref: Option<String>,
    #[default(false)] reset_branch: bool,
    #[default(false)] force: bool,
    #[default(false)] detach: bool,
    #[flatten] extra: Extra,
    #[flatten] caller: Caller,
    branch: Option<String>,
) -> Result<String> {
    if branch.is_some() && detach {
        return Err(Error::invocation("Only one of 'branch' and 'detach' is allowed"));
    }
    let branch = (!detach).then(|| branch.as_deref().unwrap_or_else(|| base_name(&worktree_path)));
    let git = caller.at(job, cwd)?;
    let call = git.call_with(&["worktree", "add"], &extra).flag("--detach", detach).flag("--force", force);
    let call = call.flag(if reset_branch { "-B" } else { "-b" }, !detach).names(branch);
    call.operands([&worktree_path]).names(r#ref).merged().text()
}

/// Forgets the working copies whose folders are gone, and returns git's account of it.
#[function("git.worktree_prune", example = "/srv/app dry_run=True")]
fn worktree_prune(
    job: &Job,
    cwd: String,
    #[default(false)] dry_run: bool,
    #[default(true)] verbose: bool,
    expire: Option<String>,
    #[flatten] extra: Extra,
    #[flatten] caller: Caller,
) -> Result<String> {
    let git = caller.at(job, cwd)?;
    let call = git.call_with(&["worktree", "prune"], &extra).flag("--dry-run", dry_run);
    call.flag("--verbose", verbose).option("--expire", expire).merged().text()
}

/// Deletes the folder of a linked working copy, with any changes in it.
#[function("git.worktree_rm", example = "/srv/hotfix")]
fn worktree_rm(job: &Job, cwd: String, #[flatten] caller: Caller) -> Result<bool> {
    let git = caller.at(job, cwd)?;
    let problem = match git.folder().exists() {
        true if git.is_worktree() => return tree::remove(git.folder()),
        true => "is not a git worktree",
        false => "does not exist",
    };
    Err(Error::execution(format!("{} {problem}", git.folder().display())))
}
