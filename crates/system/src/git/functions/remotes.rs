//! Functions about other repositories.

use brine_job::{Job, function};
use brine_value::{Dict, Error, Result, Value};

use crate::arguments::comma_separated;
use crate::git::repository::read_refs;
use crate::git::runner::{Caller, Extra, Git, Keys};
use crate::git::url::{Login, redact};

/// Clones `url` into `cwd`, or into the folder `name` under it.
#[function("git.clone", example = "/srv/app https://example.com/app.git")]
fn clone(
    job: &Job,
    cwd: String,
    url: Option<String>,
    name: Option<String>,
    #[flatten] extra: Extra,
    #[flatten] caller: Caller,
    #[flatten] keys: Keys,
    #[flatten] login: Login,
) -> Result<bool> {
    let url = url.filter(|url| !url.is_empty()).ok_or_else(|| Error::invocation("Missing 'url' argument"))?;
    let (git, url) = (caller.at(job, cwd)?.with_keys(&keys), login.add_to(&url)?);
    match name {
        // A relative address starts at `cwd`.
        Some(name) if git.folder().is_dir() => {
            git.call_with(&["clone"], &extra).args(["--", &url, &name]).remote().run()
        }
        Some(name) => git.at(name).clone_here(&url, &[], &extra),
        None => git.clone_here(&url, &[], &extra),
    }?;
    Ok(true)
}

/// Fetches from a remote, and returns the branches and tags that are new or have moved.
#[function("git.fetch", example = "/srv/app origin")]
fn fetch(
    job: &Job,
    cwd: String,
    remote: Option<String>,
    #[default(false)] force: bool,
    refspecs: Option<Value>,
    #[flatten] extra: Extra,
    #[flatten] caller: Caller,
    #[flatten] keys: Keys,
) -> Result<Dict> {
    let refspecs = comma_separated(&refspecs.unwrap_or_default());
    caller.at(job, cwd)?.with_keys(&keys).fetch(remote.as_deref(), force, &refspecs, &extra)
}

/// Returns the refs of a remote or an address, or those that match `ref`, with their ids.
#[function("git.ls_remote", example = "/srv/app origin opts=--tags")]
fn ls_remote(
    job: &Job,
    cwd: Option<String>,
    #[default("origin")] remote: String,
    r#ref: Option<String>,
    #[flatten] extra: Extra,
    #[flatten] caller: Caller,
    #[flatten] keys: Keys,
    #[flatten] login: Login,
) -> Result<Dict> {
    let git = caller.at(job, cwd.unwrap_or_default())?.with_keys(&keys);
    let listing = git.call_with(&["ls-remote"], &extra).operands([login.add_to(&remote)?]).args(r#ref);
    Ok(read_refs(listing)?.into_iter().collect())
}

/// Returns the refs at an address with their ids: all, or the `heads`, the `tags` or those that match `filter`.
#[function("git.remote_refs", example = "https://example.com/app.git tags=True")]
fn remote_refs(
    job: &Job,
    url: String,
    #[default(false)] heads: bool,
    #[default(false)] tags: bool,
    #[flatten] caller: Caller,
    #[flatten] keys: Keys,
    #[flatten] login: Login,
    filter: Option<String>,
) -> Result<Dict> {
    let git = caller.git(job)?.with_keys(&keys);
    let listing = git.call(&["ls-remote"]).flag("--heads", heads).flag("--tags", tags);
    Ok(read_refs(listing.operands([login.add_to(&url)?]).args(filter))?.into_iter().collect())
}

/// Fetches the upstream and merges it.
#[function("git.pull", example = "/srv/app opts=--ff-only")]
fn pull(
    job: &Job,
    cwd: String,
    #[flatten] extra: Extra,
    #[flatten] caller: Caller,
    #[flatten] keys: Keys,
) -> Result<String> {
    caller.at(job, cwd)?.with_keys(&keys).call_with(&["pull"], &extra).remote().text()
}

/// Sends `ref` to a remote.
#[function("git.push", example = "/srv/app origin main")]
fn push(
    job: &Job,
    cwd: String,
    remote: Option<String>,
    r#ref: Option<String>,
    #[flatten] extra: Extra,
    #[flatten] caller: Caller,
    #[flatten] keys: Keys,
) -> Result<String> {
    let git = caller.at(job, cwd)?.with_keys(&keys);
    git.call_with(&["push"], &extra).operands([remote, r#ref].into_iter().flatten()).remote().text()
}

/// Runs a `command` of `git submodule`.
#[function("git.submodule", example = "/srv/app update opts='--init --recursive'")]
fn submodule(
    job: &Job,
    cwd: String,
    command: String,
    #[flatten] extra: Extra,
    #[flatten] caller: Caller,
    #[flatten] keys: Keys,
    #[default(false)] init: bool,
) -> Result<String> {
    if init {
        return Err(Error::invocation(
            "The 'init' argument is no longer supported. Either set 'command' to 'init', or include '--init' \
             in the 'opts' argument and set 'command' to 'update'.",
        ));
    }
    let (git, Extra { opts, git_opts }) = (caller.at(job, cwd)?.with_keys(&keys), extra);
    let call = git.call_with(&["submodule"], &Extra { git_opts, ..Extra::default() });
    call.names([command]).args(opts.0).remote().text()
}

/// Returns the `fetch` and `push` addresses of every remote. Logins are hidden unless `redact_auth` is false.
#[function("git.remotes", example = "/srv/app")]
fn remotes(
    job: &Job,
    cwd: String,
    #[flatten] caller: Caller,
    #[default(true)] redact_auth: bool,
) -> Result<Dict> {
    addresses(&caller.at(job, cwd)?, redact_auth)
}

/// Returns the `fetch` and `push` addresses of one remote.
#[function("git.remote_get", example = "/srv/app upstream")]
fn remote_get(
    job: &Job,
    cwd: String,
    #[default("origin")] remote: String,
    #[flatten] caller: Caller,
    #[default(true)] redact_auth: bool,
) -> Result<Value> {
    addresses_of(&caller.at(job, cwd)?, &remote, redact_auth)
}

/// Adds a remote or changes its addresses, and returns them.
#[function("git.remote_set", example = "/srv/app https://example.com/app.git upstream")]
fn remote_set(
    job: &Job,
    cwd: String,
    url: String,
    #[default("origin")] remote: String,
    #[flatten] caller: Caller,
    #[flatten] login: Login,
    push_url: Option<String>,
    push_https_user: Option<String>,
    push_https_pass: Option<String>,
) -> Result<Value> {
    let push_login = Login { https_user: push_https_user, https_pass: push_https_pass };
    let push_url = push_url.map(|url| push_login.add_to(&url)).transpose()?;
    let git = caller.at(job, cwd)?;
    git.set_remote(&remote, &login.add_to(&url)?)?;
    if let Some(push_url) = push_url {
        git.call(&["remote", "set-url", "--push"]).operands([&remote, &push_url]).run()?;
    }
    addresses_of(&git, &remote, true)
}

fn addresses(git: &Git, hide_logins: bool) -> Result<Dict> {
    let remotes = Dict::new();
    for [name, way, url] in git.remotes()? {
        let ways = remotes.get_dict(&name).unwrap_or_default();
        ways.insert(way, if hide_logins { redact(&url) } else { url });
        remotes.insert(name, ways);
    }
    Ok(remotes)
}

fn addresses_of(git: &Git, remote: &str, hide_logins: bool) -> Result<Value> {
    addresses(git, hide_logins)?.get(remote).ok_or_else(|| {
        let folder = git.folder().display();
        Error::execution(format!("Remote '{remote}' not present in git checkout located at {folder}"))
    })
}
