//! `file.managed`: its arguments, and the plan that follows from what was seen.

mod apply;
pub(super) mod inline;
mod observe;
pub(super) mod origin;
mod serialize;

use std::path::PathBuf;

use brine_job::state;
use brine_state::{Context, Plan, Report, State};
use brine_value::{Dict, Error, FromValue, Result, Value};

use self::apply::{Step, Write};
use self::inline::Inline;
use self::origin::{Obstacle, Origin};
use crate::file::diff::Ignored;
use crate::file::labels::{Flags, Relabel};
use crate::file::path::UserPath;
use crate::file::permissions::{Mode, Permissions};

pub(super) const UNABLE: &str = "Unable to manage file";

/// Makes sure that a file has the given contents, owner and mode.
///
/// The contents come from `source` (`salt://`, `http(s)://` with `source_hash`, a local path, or a
/// list in which the first that exists wins), or from `contents`, `contents_pillar` or
/// `contents_grains`. `template` renders them, with `defaults`, `context` and any further arguments
/// as variables. `check_cmd` is run on the new file before it takes the old one's place.
/// `replace: False` leaves the contents of an existing file alone, and `create: False` a missing file.
#[state("file.managed")]
struct Managed {
    name: UserPath,
    #[flatten]
    origin: Origin,
    #[flatten]
    inline: Inline,
    user: Option<Value>,
    owner: Option<Value>,
    group: Option<Value>,
    mode: Option<WantedMode>,
    attrs: Option<String>,
    selinux: Option<Dict>,
    template: Option<Value>,
    context: Option<Value>,
    defaults: Option<Value>,
    encoding: Option<String>,
    #[default("strict")]
    encoding_errors: String,
    #[default(false)]
    makedirs: bool,
    dir_mode: Option<Mode>,
    #[default(true)]
    replace: bool,
    #[default(true)]
    create: bool,
    #[default(true)]
    follow_symlinks: bool,
    #[default("")]
    backup: Value,
    #[default(true)]
    show_changes: bool,
    #[default(false)]
    new_file_diff: bool,
    #[flatten]
    ignored: Ignored,
    check_cmd: Option<Vec<String>>,
    tmp_dir: Option<PathBuf>,
    #[default("")]
    tmp_ext: String,
    #[kwargs]
    other: Dict,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum WantedMode {
    Exactly(Mode),
    /// The source's.
    Keep,
}

impl FromValue for WantedMode {
    fn from_value(value: Value) -> Result<Self> {
        let is_keep = value.as_str().is_some_and(|text| text.eq_ignore_ascii_case("keep"));
        if is_keep { Ok(Self::Keep) } else { value.to().map(Self::Exactly) }
    }
}

struct Seen {
    finding: Finding,
    /// The owner or the group has no account.
    unknown_account: Option<Error>,
    name: Option<Value>,
}

enum Finding {
    /// It is missing, and is not to be created.
    Unwanted,
    Blocked(Obstacle),
    /// Its contents are not this state's to judge. With its present mode.
    Left(Drift, Mode),
    /// Its contents are right.
    Current(Drift),
    Outdated(Box<Write>, Drift),
}

/// How an existing file differs in all but its contents.
#[derive(Default)]
struct Drift {
    permissions: Permissions,
    flags: Option<Flags>,
    relabel: Option<Relabel>,
}

impl Drift {
    fn is_empty(&self) -> bool {
        self.permissions.is_empty() && self.flags.is_none() && self.relabel.is_none()
    }

    fn record(&self, changes: &Dict, flags: impl Fn(&Flags) -> Value) {
        self.permissions.record(changes);
        self.flags.iter().for_each(|drift| drop(changes.insert("attrs", flags(drift))));
        self.relabel.iter().for_each(|drift| drop(changes.insert("selinux", drift.changes())));
    }

    fn into_steps(self) -> Vec<Step> {
        let labels = (self.flags.is_some() || self.relabel.is_some()).then_some(Step::Label);
        (!self.permissions.is_empty())
            .then_some(Step::Permit(self.permissions))
            .into_iter()
            .chain(labels)
            .collect()
    }
}

impl State for Managed {
    type Seen = Seen;
    type Step = Step;

    const EARLY: bool = true;

    fn observe(&self, cx: &Context) -> Result<Seen> {
        self.look(cx)
    }

    fn plan(&self, Seen { finding, unknown_account, name }: Seen) -> Result<Plan<Step>> {
        let is_wanted = !matches!(finding, Finding::Unwanted);
        let plan = match finding {
            Finding::Unwanted => Plan::settled(Report::success(format!(
                "File {} is not present and is not set for creation",
                self.name
            ))),
            Finding::Blocked(Obstacle::Source(cause)) => {
                super::refused(Report::failure(&cause.message), cause.context(UNABLE))
            }
            Finding::Blocked(Obstacle::Rejected(comment)) => Plan::settled(Report::failure(comment)),
            Finding::Blocked(Obstacle::Other(cause)) => {
                Plan::settled(Report::failure(cause.context(UNABLE).message))
            }
            Finding::Left(drift, mode) => self.plan_permissions(drift, mode),
            Finding::Current(drift) => self.plan_contents(None, drift),
            Finding::Outdated(write, drift) => self.plan_contents(Some(write), drift),
        };
        let mut plan = match unknown_account {
            Some(cause) if is_wanted => super::refused(plan.preview, cause),
            _ => plan,
        };
        if self.other.contains("file_mode") {
            for report in [&mut plan.preview, &mut plan.report] {
                report.warn("The 'file_mode' argument will be ignored.  Please use 'mode' instead to set file permissions.");
            }
        }
        Ok(super::named(plan, name))
    }

    fn apply(&self, step: Step, cx: &Context, report: &mut Report) -> Result<()> {
        self.take(step, cx.job(), report)
    }
}

impl Managed {
    fn plan_permissions(&self, drift: Drift, current: Mode) -> Plan<Step> {
        let name = &self.name;
        let comment = match drift.permissions.mode {
            Some(mode) => format!(
                "File {name} will be updated with permissions {mode} from its current state of {current}"
            ),
            None => format!("File {name} not updated"),
        };
        let preview = Report::new(drift.is_empty().then_some(true), comment);
        drift.record(&preview.changes, |flags| flags.changes().into());
        let report = match drift.is_empty() {
            true => Report::success(format!("File {name} exists with proper permissions. No changes made.")),
            false => Report::success(""),
        };
        Plan { steps: drift.into_steps(), preview, report }
    }

    fn plan_contents(&self, write: Option<Box<Write>>, drift: Drift) -> Plan<Step> {
        let name = &self.name;
        if write.is_none() && drift.is_empty() {
            let say = |file| Report::success([file, name.as_str(), " is in the correct state"].concat());
            return Plan { steps: Vec::new(), preview: say("The file "), report: say("File ") };
        }
        let preview = Report::pending(format!(
            "The file {name} is set to be changed\nNote: No changes made, actual changes may\nbe different due to other states."
        ));
        let report = Report::success(format!("File {name} updated"));
        match write.as_ref().map(|write| &write.diff) {
            Some(Some(diff)) => drop(preview.changes.insert("diff", diff)),
            Some(None) => drop(preview.changes.insert("newfile", name)),
            None => {}
        }
        drift.record(&preview.changes, |flags| flags.new.as_str().into());
        if self.ignored.is_in_use() && write.as_ref().is_none_or(|write| write.is_negligible) {
            preview.extra.insert("skip_req", true);
            report.extra.insert("skip_req", true);
        }
        // A new file has its permissions before it is in place.
        let steps = write.map_or_else(|| drift.into_steps(), |write| vec![Step::Write(write), Step::Label]);
        Plan { steps, preview, report }
    }
}
