//! `user.absent`.

use brine_job::state;
use brine_os::accounts::Group;
use brine_state::{Context, Plan, Report, State};
use brine_value::Result;

use crate::account::files_only;
use crate::account::functions::{find_user, group_names};
use crate::tool::failed;

/// Makes sure that a user does not exist.
///
/// `purge` removes the home folder and mail too, and `force` removes a user who is logged in.
#[state("user.absent")]
struct Absent {
    name: String,
    #[default(false)]
    purge: bool,
    #[default(false)]
    force: bool,
    #[default(false)]
    local: bool,
}

impl State for Absent {
    /// The user's groups, some of which may go with it.
    type Seen = Option<Vec<String>>;
    type Step = Vec<String>;

    fn observe(&self, _: &Context) -> Result<Self::Seen> {
        let root = files_only(self.local);
        Ok(find_user(&self.name, root)?.map(|user| group_names(&user, root)))
    }

    fn plan(&self, groups: Self::Seen) -> Result<Plan<Self::Step>> {
        let name = &self.name;
        let Some(groups) = groups else {
            return Ok(Plan::settled(Report::success(format!("User {name} is not present"))));
        };
        Ok(Plan {
            steps: vec![groups],
            preview: Report::pending(format!("User {name} set for removal")),
            report: Report::success(format!("Removed user {name}")),
        })
    }

    fn apply(&self, groups: Self::Step, _: &Context, report: &mut Report) -> Result<()> {
        let name = &self.name;
        let removed = super::remove(name, self.purge, self.force, None, self.local);
        removed.map_err(|cause| failed(format_args!("Failed to remove user {name}"), &cause))?;
        for group in groups.iter().filter(|group| Group::by_name(group).is_none()) {
            report.changes.insert(format!("{group} group"), "removed");
        }
        report.changes.insert(name, "removed");
        Ok(())
    }
}
