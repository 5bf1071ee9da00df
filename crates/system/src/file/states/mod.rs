//! The `file` states.

mod append;
pub mod cached;
mod decode;
mod directory;
mod hardlink;
mod managed;
mod node;
mod patch;
mod presence;
mod recurse;
mod retention;
mod symlink;
mod tidy;
mod transfer;

use brine_state::{Context, Plan, Report};
use brine_value::{Error, Value};

pub use self::directory::clean::files_of_others;
pub use self::managed::inline::{Given, Inline};
use super::path::UserPath;
use super::permissions::Permissions;

/// A real run fails for a cause that, in a dry run, an earlier state may yet remove.
pub(super) fn refused<Step>(preview: Report, cause: Error) -> Plan<Step> {
    Plan { steps: Vec::new(), preview, report: Report::failure(cause.message) }
}

/// The state's path, if it is not spelt as it was declared. Results are named by it.
pub(super) fn respelt(cx: &Context, name: &UserPath) -> Option<Value> {
    (cx.low().get_str("name").as_deref() != Some(name.as_str())).then(|| name.into())
}

pub(super) fn named<Step>(plan: Plan<Step>, name: Option<Value>) -> Plan<Step> {
    if let Some(name) = name {
        plan.preview.extra.insert("name", &name);
        plan.report.extra.insert("name", name);
    }
    plan
}

/// `owner` is a common slip for `user`, which Salt forgives.
fn user_or_owner<'a>(user: &'a Option<Value>, owner: &'a Option<Value>) -> Option<&'a Value> {
    user.as_ref().or(owner.as_ref())
}

/// Names all that is wrong with a link's arguments at once.
fn check_link(name: &UserPath, owners: &Permissions, other_problem: Option<String>) -> Result<(), Error> {
    let [user, group] = owners.unknown();
    let problems = [
        user.map(|user| format!("User {user} does not exist")),
        group.map(|group| format!("Group {group} does not exist")),
        name.check_absolute().err().map(|error| error.message),
        other_problem,
    ];
    match problems.into_iter().flatten().collect::<Vec<_>>().as_slice() {
        [] => Ok(()),
        [one] => Err(Error::execution(one)),
        several => Err(Error::execution(format!("{}.", several.join(". ")))),
    }
}
