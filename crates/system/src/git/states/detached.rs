//! `git.detached`

use std::path::Path;

use brine_job::state;
use brine_state::{Context, Plan, Report, State};
use brine_value::{Dict, Result, dict};

use super::target::{Copying, Site};
use super::{Story, fail, refuse_unknown};
use crate::arguments::changed;
use crate::git::repository::is_hash;
use crate::git::runner::{Extra, Git};
use crate::git::url::redact;

/// Keeps `target` at the commit of the repository `name` that `rev` stands for, on no branch.
#[state("git.detached")]
struct Detached {
    #[flatten]
    copying: Copying,
    rev: String,
    #[default("origin")]
    remote: String,
    #[default(false)]
    force_clone: bool,
    #[default(false)]
    force_checkout: bool,
    #[default(true)]
    fetch_remote: bool,
    #[default(false)]
    hard_reset: bool,
    #[default(false)]
    submodules: bool,
    #[kwargs]
    unknown: Dict,
}

enum Seen {
    Absent(Site),
    Checkout { head: Option<String>, url: Option<String>, found: Option<Found> },
}

/// What `rev` stands for in the local repository.
struct Found {
    /// As comments name it: an annotated tag has an id of its own.
    id: String,
    commit: String,
}

#[derive(Default)]
struct Work {
    clear: bool,
    clone: bool,
    /// With the address that the remote had.
    set_remote: Option<String>,
    fetch: bool,
    head: Option<String>,
}

const SETTLED: &str = "Already checked out at correct revision";

impl Detached {
    fn find(&self, git: &Git) -> Option<Found> {
        let Self { rev, remote, .. } = self;
        if is_hash(rev) {
            return git.commit_of(rev).map(|commit| Found { id: rev.to_lowercase(), commit });
        }
        [format!("refs/remotes/{remote}/{rev}"), format!("refs/tags/{rev}")].iter().find_map(|name| {
            let commit = git.commit_of(name)?;
            Some(Found { id: git.call(&["rev-parse", name]).text().ok()?, commit })
        })
    }

    fn missing<T>(&self) -> Result<T> {
        fail(format!("Revision '{}' does not exist", self.rev))
    }

    /// A dry run tells of the first thing that would be done.
    fn foresee(&self, work: &Work, found: Option<Found>) -> Result<Report> {
        let (remote, target) = (&self.remote, &self.copying.target);
        if work.set_remote.is_some() {
            return Ok(Report::pending(format!("Remote {remote} would be set to {}", self.copying.shown())));
        }
        if work.fetch {
            return Ok(Report::pending(format!("Repository remote {remote} would be fetched")));
        }
        let Some(Found { id, commit }) = found else { return self.missing() };
        Ok(if self.hard_reset {
            Report::pending(format!("Hard reset to HEAD would be performed on {target}"))
        } else if work.head == Some(commit) {
            Report::success(SETTLED)
        } else {
            let comment = format!("Commit ID {id} would be checked out at {target}");
            changed(None, comment, "HEAD", dict! { "old" => work.head.clone(), "new" => id })
        })
    }

    fn obtain(&self, git: &Git, work: &Work, story: &mut Story, changes: &Dict) -> Result<()> {
        let (name, remote, copying) = (self.copying.shown(), &self.remote, &self.copying);
        if work.clear {
            copying.clear(changes)?;
        }
        if work.clone {
            git.clone_here(&copying.url()?, &["--no-checkout", "--origin", remote], &Extra::default())?;
            story.add(format!("{name} cloned to {}", copying.target));
        }
        if let Some(old) = &work.set_remote {
            git.set_remote(remote, &copying.url()?)?;
            story.add(format!("Remote {remote} updated from '{old}' to '{name}'"));
        }
        if work.fetch {
            let refspecs =
                [format!("refs/heads/*:refs/remotes/{remote}/*"), "+refs/tags/*:refs/tags/*".to_owned()];
            let fetched = git.fetch(Some(remote), true, &refspecs, &Extra::default());
            if !fetched.or_else(|error| fail(format!("Fetch failed:\n\n{error}")))?.is_empty() {
                story.add(format!("Remote {remote} was fetched, resulting in updated refs"));
            }
        }
        Ok(())
    }

    fn check_out(
        &self,
        git: &Git,
        Found { id, commit }: &Found,
        head: Option<&String>,
        story: &mut Story,
        changes: &Dict,
    ) -> Result<()> {
        if self.hard_reset {
            git.hard_reset("HEAD")?;
            story.add("Repository was reset to HEAD before checking out revision");
        }
        let moves = head != Some(commit);
        if moves {
            git.check_out(commit, None, self.force_checkout)?;
            story.add(format!("Commit ID {id} was checked out at {}", self.copying.target));
            changes.insert("HEAD", dict! { "old" => head, "new" => commit });
        }
        if self.submodules {
            git.update_submodules()?;
            story.add("Submodules were updated");
        }
        if !moves {
            story.add(SETTLED);
        }
        Ok(())
    }
}

impl State for Detached {
    type Seen = Seen;
    type Step = Work;

    fn observe(&self, cx: &Context) -> Result<Seen> {
        refuse_unknown(&self.unknown)?;
        if self.rev.is_empty() {
            return fail("'' is not a valid value for the 'rev' argument");
        }
        self.copying.check(true)?;
        let target = Path::new(&self.copying.target);
        if !target.join(".git").exists() {
            return Site::at(target).map(Seen::Absent);
        }
        let git = self.copying.git(cx)?.at(target);
        Ok(Seen::Checkout {
            head: git.commit_of("HEAD"),
            url: git.fetch_url(&self.remote)?,
            found: self.find(&git),
        })
    }

    fn plan(&self, seen: Seen) -> Result<Plan<Work>> {
        let (work, preview) = match seen {
            Seen::Absent(site) => {
                let (clear, preview) = self.copying.foresee_clone(site, self.force_clone)?;
                (Work { clear, clone: true, fetch: self.fetch_remote, ..Work::default() }, preview)
            }
            Seen::Checkout { head, url, found } => {
                // A commit that is here needs no remote.
                let is_here = is_hash(&self.rev) && found.is_some();
                let wanted = self.copying.url()?;
                let set_remote = (!is_here && !url.as_ref().is_some_and(|url| url.contains(&wanted)))
                    .then(|| redact(url.as_deref().unwrap_or("None")));
                let work = Work { set_remote, fetch: self.fetch_remote && !is_here, head, ..Work::default() };
                let preview = self.foresee(&work, found)?;
                (work, preview)
            }
        };
        Ok(Plan { steps: vec![work], preview, report: Report::success("") })
    }

    fn apply(&self, work: Work, cx: &Context, report: &mut Report) -> Result<()> {
        let git = self.copying.git(cx)?.at(&self.copying.target);
        let mut found = None;
        let story = Story::of(|story| {
            self.obtain(&git, &work, story, &report.changes)?;
            found = self.find(&git);
            found
                .iter()
                .try_for_each(|found| self.check_out(&git, found, work.head.as_ref(), story, &report.changes))
        })?;
        if found.is_none() {
            return self.missing();
        }
        report.comment = story.text();
        Ok(())
    }
}
