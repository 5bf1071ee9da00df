//! `pkgrepo`, and the `pkg` functions for repositories.

use brine_config::SaltEnv;
use brine_job::{Job, function, state};
use brine_state::{Context, Plan, Report, State};
use brine_value::{Dict, Error, Result, Value, dict};

use super::provider;
use crate::arguments::changed;
use crate::source::default_env;

/// One system's repositories. `settings` are the user's keywords, which differ from system to system.
pub trait Repositories: Sync {
    /// The repository that a state of this name is about. It may put `settings` in the system's terms.
    fn address(&self, job: &Job, name: &str, settings: &Dict) -> Result<String>;

    fn list(&self, settings: &Dict) -> Result<Dict>;

    /// Empty if there is no such repository.
    fn get(&self, job: &Job, repo: &str, settings: &Dict) -> Result<Dict>;

    /// What `get` ought to say, if the repository is not as the settings want it.
    fn shortfall(&self, job: &Job, repo: &str, settings: &Dict) -> Result<Option<Dict>>;

    fn modify(&self, job: &Job, repo: &str, settings: &Dict, env: &SaltEnv) -> Result<Dict>;

    fn can_delete(&self, job: &Job, repo: &str, settings: &Dict) -> Result<bool> {
        Ok(!self.get(job, repo, settings)?.is_empty())
    }

    /// Says what it did.
    fn delete(&self, job: &Job, repo: &str, settings: &Dict) -> Result<String>;

    /// Returns whether there was such a key.
    fn delete_key(&self, _job: &Job, _keyid: &str, _settings: &Dict) -> Result<bool> {
        Err(Error::execution("Repo key management is not implemented for this platform"))
    }
}

fn repositories(job: &Job) -> Result<&'static dyn Repositories> {
    Ok(provider(job)?.repositories())
}

/// A switch as configuration files write it.
pub fn is_true(value: &Value) -> bool {
    match value.as_str().map(str::to_ascii_lowercase) {
        Some(text) => {
            matches!(text.as_str(), "true" | "yes" | "on") || text.parse().is_ok_and(|number: i64| number > 0)
        }
        None => value.is_truthy(),
    }
}

/// Lists the configured repositories: on apt by address, on dnf by ID.
#[function("pkg.list_repos")]
fn list_repos(job: &Job, #[kwargs] kwargs: Dict) -> Result<Dict> {
    repositories(job)?.list(&kwargs)
}

/// Describes one repository: on apt named by its line, on dnf by its ID. Empty if there is none.
#[function("pkg.get_repo", example = "'deb https://example.com/debian stable main'")]
fn get_repo(job: &Job, repo: String, #[kwargs] kwargs: Dict) -> Result<Dict> {
    repositories(job)?.get(job, &repo, &kwargs)
}

/// Adds or changes a repository. The keywords are those of the state `pkgrepo.managed`.
#[function("pkg.mod_repo", example = "'deb https://example.com/debian stable main' comps=main,extra")]
fn mod_repo(job: &Job, repo: String, saltenv: Option<SaltEnv>, #[kwargs] kwargs: Dict) -> Result<Dict> {
    super::tuning::refuse(&kwargs, &["ppa_auth", "consolidate"])?;
    repositories(job)?.modify(job, &repo, &kwargs, &saltenv.map_or_else(|| default_env(job), Ok)?)
}

/// Removes a repository, and its file if that holds no other.
#[function("pkg.del_repo", example = "'deb https://example.com/debian stable main'")]
fn del_repo(job: &Job, repo: String, #[kwargs] kwargs: Dict) -> Result<String> {
    repositories(job)?.delete(job, &repo, &kwargs)
}

const CAVEAT: &str = "This may cause pkg states to behave differently than stated if this action is repeated without \
                      test=True, due to the differences in the configured repositories.";

/// Configures a repository. On apt, the name is a line of `sources.list`, and the keywords are `file`,
/// `clean_file`, `dist`, `comps`, `architectures`, `signedby`, `trusted`, `comments`, `types`, `uris`,
/// `suites`, `ppa`, `key_url`, `key_text`, `keyid`, `keyserver`, `aptkey` and `refresh`. On dnf, the
/// name is the ID, `humanname` is its `name`, and the other keywords are written to its `.repo` file.
#[state("pkgrepo.managed", example = "'deb https://example.com/debian stable main'")]
struct Managed {
    name: String,
    #[default(())]
    enabled: Value,
    #[default(())]
    disabled: Value,
    #[default(true)]
    allow_insecure_key: bool,
    #[kwargs]
    kwargs: Dict,
}

struct Revision {
    repo: String,
    settings: Dict,
    current: Dict,
    wanted: Dict,
}

impl Revision {
    /// How `later` differs from the repository as it was, in the settings that are wanted.
    fn changes(&self, later: &Dict) -> Dict {
        let differing = self.wanted.keys().into_iter().filter(|key| later.get(key) != self.current.get(key));
        differing
            .map(|key| (key.clone(), dict! { "new" => later.get(&key), "old" => self.current.get(&key) }))
            .collect()
    }
}

impl Managed {
    fn settings(&self) -> Result<Dict> {
        let has = |name: &str| self.kwargs.flag(name);
        let is_insecure = self.kwargs.get_str("key_url").is_some_and(|url| url.trim().starts_with("http:"));
        let faults = [
            (
                has("repo"),
                "'repo' is not a supported argument for this state. The 'name' argument is probably what was intended.",
            ),
            (!self.enabled.is_none() && !self.disabled.is_none(), "Only one of enabled/disabled is allowed"),
            (
                is_insecure && !self.allow_insecure_key,
                "Cannot have 'key_url' using http with 'allow_insecure_key' set to True",
            ),
            (has("clean_file") && !has("file"), "'clean_file' needs 'file'"),
        ];
        if let Some((_, fault)) = faults.into_iter().find(|(applies, _)| *applies) {
            return Err(Error::invocation(fault));
        }
        let settings = self.kwargs.shallow_copy();
        settings.insert(
            "enabled",
            if self.enabled.is_none() { !is_true(&self.disabled) } else { is_true(&self.enabled) },
        );
        Ok(settings)
    }
}

impl State for Managed {
    type Seen = Option<Revision>;
    type Step = Revision;

    fn observe(&self, cx: &Context) -> Result<Option<Revision>> {
        let (job, settings) = (cx.job(), self.settings()?);
        let repositories = repositories(job)?;
        let repo = repositories.address(job, &self.name, &settings)?;
        let examine =
            || Ok((repositories.get(job, &repo, &settings)?, repositories.shortfall(job, &repo, &settings)?));
        let (current, wanted) = examine().map_err(|error: Error| {
            Error::execution(format!("Failed to examine repo '{}': {error}", self.name))
        })?;
        Ok(wanted.map(|wanted| Revision { repo, settings, current, wanted }))
    }

    fn plan(&self, revision: Option<Revision>) -> Result<Plan<Revision>> {
        let name = &self.name;
        let Some(revision) = revision else {
            return Ok(Plan::settled(Report::success(format!("Package repo '{name}' already configured"))));
        };
        let changes = if revision.current.is_empty() {
            dict! { "repo" => name }
        } else {
            revision.changes(&revision.wanted)
        };
        Ok(Plan {
            preview: Report::pending(format!("Package repo '{name}' would be configured. {CAVEAT}"))
                .with_changes(changes),
            report: Report::success(format!("Configured package repo '{name}'")),
            steps: vec![revision],
        })
    }

    fn apply(&self, revision: Revision, cx: &Context, report: &mut Report) -> Result<()> {
        let (job, Revision { repo, settings, current, .. }) = (cx.job(), &revision);
        let repositories = repositories(job)?;
        repositories.modify(job, repo, settings, cx.saltenv()).map_err(|error| {
            Error::execution(format!("Failed to configure repo '{}': {error}", self.name))
        })?;
        report.changes = if current.is_empty() {
            dict! { "repo" => repo }
        } else {
            revision.changes(&repositories.get(job, repo, settings)?)
        };
        Ok(())
    }
}

/// Removes a repository, named as in `pkgrepo.managed`. On apt, `keyid` removes that key too.
#[state("pkgrepo.absent", example = "'deb https://example.com/debian stable main'")]
struct Absent {
    name: String,
    keyid: Option<String>,
    #[kwargs]
    kwargs: Dict,
}

impl State for Absent {
    type Seen = (String, bool);
    type Step = String;

    fn observe(&self, cx: &Context) -> Result<(String, bool)> {
        let (repositories, settings) = (repositories(cx.job())?, self.kwargs.shallow_copy());
        let repo = repositories.address(cx.job(), &self.name, &settings)?;
        repositories.can_delete(cx.job(), &repo, &settings).map(|exists| (repo, exists))
    }

    fn plan(&self, (repo, exists): (String, bool)) -> Result<Plan<String>> {
        if !exists {
            return Ok(Plan::settled(Report::success(format!("Package repo {repo} is absent"))));
        }
        Ok(Plan {
            preview: Report::pending(format!("Package repo '{repo}' will be removed. {CAVEAT}")),
            report: Report::success(""),
            steps: vec![repo],
        })
    }

    fn apply(&self, repo: String, cx: &Context, report: &mut Report) -> Result<()> {
        let repositories = repositories(cx.job())?;
        repositories.delete(cx.job(), &repo, &self.kwargs)?;
        *report = changed(Some(true), format!("Removed repo {repo}"), "repo", &repo);
        let Some(keyid) = &self.keyid else { return Ok(()) };
        let failed =
            |error| Error::execution(format!("Removed repo {repo}, but failed to remove key: {error}"));
        if repositories.delete_key(cx.job(), keyid, &self.kwargs).map_err(failed)? {
            report.changes.insert("keyid", keyid);
            report.comment.push_str(&format!(", and keyid {keyid}"));
        }
        Ok(())
    }
}
