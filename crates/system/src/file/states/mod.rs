//! The `file` states.

mod append;
mod decode;
mod directory;
mod managed;
mod patch;
mod presence;
mod symlink;

use brine_state::{Context, Plan, Report};
use brine_value::{Error, Value};

use super::path::UserPath;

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
