//! `git.latest`

mod clone;
mod goal;
mod local;
mod preview;
mod update;

use brine_job::state;
use brine_state::{Context, Plan, Report, State};
use brine_value::{Dict, FromValue, Result, Value, dict};

use self::goal::Goal;
use self::local::Local;
use self::update::Update;
use super::target::{Copying, Site};
use super::{Story, because, fail, refuse_unknown};
use crate::git::repository::{Refs, read_refs};
use crate::git::runner::{Extra, Git};

/// Keeps `target` a clone of the repository `name`, at the branch, tag or commit `rev`, on the local
/// `branch`. Only a fast-forward is made, and nothing local is discarded, unless a `force_` argument allows it.
#[state("git.latest")]
struct Latest {
    #[flatten]
    copying: Copying,
    #[default("HEAD")]
    rev: String,
    branch: Option<String>,
    #[default(true)]
    update_head: bool,
    #[default(false)]
    force_checkout: bool,
    #[default(false)]
    force_clone: bool,
    #[default(false)]
    force_fetch: bool,
    #[default(false)]
    force_reset: Reset,
    #[default(false)]
    submodules: bool,
    #[default(false)]
    bare: bool,
    #[default(false)]
    mirror: bool,
    #[default("origin")]
    remote: String,
    #[default(true)]
    fetch_tags: bool,
    #[default(true)]
    sync_tags: bool,
    depth: Option<u32>,
    #[default("*")]
    refspec_branch: String,
    #[default("*")]
    refspec_tag: String,
    #[kwargs]
    unknown: Dict,
}

/// When local commits and changes may be discarded.
#[derive(Clone, Copy, PartialEq)]
enum Reset {
    Never,
    Always,
    OnRemoteChanges,
}

impl FromValue for Reset {
    fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::Bool(false) | Value::Int(0) => Ok(Self::Never),
            Value::Bool(true) | Value::Int(1) => Ok(Self::Always),
            _ if value == "remote-changes" => Ok(Self::OnRemoteChanges),
            _ => fail("'force_reset' must be one of True, False, or 'remote-changes'"),
        }
    }
}

struct Seen {
    git: Git,
    refs: Refs,
    /// None for a bare clone, or a remote with no commits.
    goal: Option<Goal>,
    place: Place,
}

enum Place {
    Absent(Site),
    Bare,
    Checkout(Box<Local>),
}

impl Latest {
    fn is_bare(&self) -> bool {
        self.bare || self.mirror
    }

    fn check(&self) -> Result<()> {
        refuse_unknown(&self.unknown)?;
        if let Some((name, _)) = [("remote", &self.remote), ("target", &self.copying.target)]
            .iter()
            .find(|(_, given)| given.is_empty())
        {
            return fail(format!("'{name}' argument is required"));
        }
        if self.rev.is_empty() {
            return fail("'' is not a valid value for the 'rev' argument");
        }
        for (name, given) in [("remote", Some(&self.remote)), ("branch", self.branch.as_ref())] {
            if let Some(given) = given.filter(|given| given.starts_with('-')) {
                return fail(format!("'{given}' is not a valid value for the '{name}' argument"));
            }
        }
        self.copying.check(false)?;
        if self.is_bare() && self.rev != "HEAD" {
            return fail("'rev' is not compatible with the 'mirror' and 'bare' arguments");
        }
        Ok(())
    }

    fn up_to_date(&self) -> String {
        format!("Repository {} is up-to-date", self.copying.target)
    }

    /// Returns whether any ref changed.
    fn fetch(&self, git: &Git) -> Result<bool> {
        let Self { remote, refspec_branch: heads, refspec_tag: tags, .. } = self;
        let both = [
            format!("refs/heads/{heads}:refs/remotes/{remote}/{heads}"),
            format!("+refs/tags/{tags}:refs/tags/{tags}"),
        ];
        let refspecs: &[String] = if self.fetch_tags { &both } else { &[] };
        let changed = git.fetch(Some(remote), self.force_fetch, refspecs, &Extra::default()).map_err(because(
            "Fetch failed. Set 'force_fetch' to True to force the fetch if the failure was due to not being able \
             to fast-forward. Output of the fetch command follows:\n\n",
        ))?;
        Ok(!changed.is_empty())
    }

    fn update_submodules(&self, git: &Git) -> Result<()> {
        if !self.submodules {
            return Ok(());
        }
        git.update_submodules().map_err(because("Failed to update submodules: "))
    }

    /// Words the end of a run on a repository that was there before.
    fn conclude(&self, old: Option<String>, new: Option<String>, story: &Story, report: &mut Report) {
        if old == new {
            report.comment = story.after(&self.up_to_date(), "Changes made");
        } else {
            report.comment = story.text();
            report.changes.insert("revision", dict! { "old" => old, "new" => new });
        }
    }

    fn fetch_bare(&self, git: &Git, report: &mut Report) -> Result<()> {
        let old = git.commit_of("HEAD");
        let outcome = if self.fetch(git)? { ", resulting in updated refs" } else { "" };
        let story = Story(vec![format!("Bare repository at {} was fetched{outcome}", self.copying.target)]);
        self.conclude(old, git.commit_of("HEAD"), &story, report);
        Ok(())
    }
}

impl State for Latest {
    type Seen = Seen;
    /// What follows a fetch depends on what it brings, so the work is one step.
    type Step = Seen;

    fn observe(&self, cx: &Context) -> Result<Seen> {
        self.check()?;
        let url = self.copying.url()?;
        let ask = |home: Git| read_refs(home.call(&["ls-remote"]).operands([&url])).map(|refs| (home, refs));
        let (home, refs) =
            self.copying.git(cx).and_then(ask).map_err(because("Failed to check remote refs: "))?;
        let (git, goal) = (home.at(&self.copying.target), Goal::find(self, &refs)?);
        let place = if self.is_bare() && git.folder().join("refs").is_dir() {
            Place::Bare
        } else if !self.is_bare() && git.folder().join(".git").exists() {
            Place::Checkout(Box::new(Local::read(self, &git, goal.as_ref()).map_err(because(""))?))
        } else {
            Place::Absent(Site::at(git.folder())?)
        };
        Ok(Seen { git, refs, goal, place })
    }

    fn plan(&self, seen: Seen) -> Result<Plan<Seen>> {
        let preview = match (&seen.place, &seen.goal) {
            (Place::Absent(site), _) => {
                let (clears, preview) = self.copying.foresee_clone(*site, self.force_clone)?;
                if clears {
                    preview.changes.insert("forced clone", true);
                }
                self.copying.record_new(&preview.changes);
                preview
            }
            (Place::Bare, _) => {
                let story =
                    Story(vec![format!("Bare repository at {} would be fetched", self.copying.target)]);
                Report::success(story.after(&self.up_to_date(), "Changes that would be made"))
            }
            (Place::Checkout(local), None) if local.head.is_some() => {
                return fail(
                    "Remote repository is empty, cannot update from a non-empty to an empty repository",
                );
            }
            (Place::Checkout(_), None) => return Ok(Plan::settled(Report::success(self.up_to_date()))),
            (Place::Checkout(local), Some(goal)) => {
                let update = Update { state: self, goal, local, refs: &seen.refs };
                match update.reason_to_stay()? {
                    Some(comment) => return Ok(Plan::settled(Report::success(comment))),
                    None => update.preview()?,
                }
            }
        };
        Ok(Plan { steps: vec![seen], preview, report: Report::success("") })
    }

    fn apply(&self, Seen { git, refs, goal, place }: Seen, _: &Context, report: &mut Report) -> Result<()> {
        match (place, &goal) {
            (Place::Absent(site), _) => {
                if self.force_clone && site != Site::Missing {
                    self.copying.clear(&report.changes)?;
                }
                report.comment =
                    Story::of(|story| self.clone_anew(&git, goal.as_ref(), story, &report.changes))?.text();
                Ok(())
            }
            (Place::Checkout(local), Some(goal)) => {
                Update { state: self, goal, local: &local, refs: &refs }.run(&git, report)
            }
            _ => self.fetch_bare(&git, report),
        }
    }
}
