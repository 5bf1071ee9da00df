//! `file.mknod`.

use std::fs::Metadata;

use brine_job::state;
use brine_state::{Context, Plan, Report, State};
use brine_value::{Error, Result, Value};

use super::{named, respelt};
use crate::file::node::{self, Kind};
use crate::file::path::{At, UserPath};
use crate::file::permissions::{Mode, Permissions};
use crate::file::tree;

/// Makes sure that `name` is a character device (`ntype: c`), a block device (`b`) or a named pipe
/// (`p`) with this owner and mode. Anything else that is there is left, and the state fails.
#[state("file.mknod")]
struct Mknod {
    name: UserPath,
    ntype: String,
    #[default(0)]
    major: u64,
    #[default(0)]
    minor: u64,
    user: Option<Value>,
    group: Option<Value>,
    #[default("0600")]
    mode: Mode,
}

enum Step {
    Make(Kind, Permissions),
    Permit(Permissions),
}

impl State for Mknod {
    type Seen = (Option<Metadata>, Permissions, Option<Value>);
    type Step = Step;

    fn observe(&self, cx: &Context) -> Result<Self::Seen> {
        self.name.check_given("file.mknod")?;
        let permissions =
            Permissions::new(cx.job(), self.user.as_ref(), self.group.as_ref(), Some(self.mode));
        Ok((self.name.metadata().ok(), permissions, respelt(cx, &self.name)))
    }

    fn plan(&self, (there, permissions, respelt): Self::Seen) -> Result<Plan<Step>> {
        let (name, kind) = (&self.name, Kind::named(&self.ntype)?);
        let (title, report) = (kind.title(), Report::success(""));
        let Some(there) = there else {
            let preview = Report::pending(format!("{title} {name} is set to be created"));
            return Ok(named(Plan { steps: vec![Step::Make(kind, permissions)], preview, report }, respelt));
        };
        let refusal = |cause: String| Err(Error::execution(format!("{cause}. Refusing to continue")));
        let ((major, minor), drift) = (node::numbers(&there), permissions.drift(&there));
        let plan = if Kind::of(&there) != Some(kind) {
            return refusal(format!("File {name} exists and is not a {}", title.to_lowercase()));
        } else if kind != Kind::Pipe && (major, minor) != (self.major, self.minor) {
            return refusal(format!("{title} {name} exists and has a different major/minor {major}/{minor}"));
        } else if drift.is_empty() {
            Plan::settled(Report::success(format!("{title} {name} is in the correct state")))
        } else {
            let preview = Report::pending("");
            drift.record(&preview.changes);
            Plan { steps: vec![Step::Permit(drift)], preview, report }
        };
        Ok(named(plan, respelt))
    }

    fn apply(&self, step: Step, cx: &Context, report: &mut Report) -> Result<()> {
        let name = &self.name;
        match step {
            Step::Make(kind, permissions) => {
                tree::make_folders(cx.job(), name.folder(), &permissions.with_mode(None))?;
                kind.make(name, (self.major, self.minor)).at(name)?;
                report.changes.insert("new", format!("{} {name} created.", kind.title()));
                permissions.apply(name, false)
            }
            Step::Permit(drift) => drift.apply(name, true).map(|()| drift.record(&report.changes)),
        }
    }
}
