//! `cron.file`.

use std::path::Path;

use brine_job::state;
use brine_os::accounts::{Group, User, current_gid, current_uid};
use brine_state::{Context, Plan, Report, State};
use brine_value::{Dict, Error, Result};

use super::{Crontab, EDITING};
use crate::arguments::{template_context, warn_of_unused};
use crate::file::content::Content;
use crate::file::diff::Difference;
use crate::file::write::back_up;
use crate::source::checksum::Verification;
use crate::source::{Place, Source};

/// Where Debian's cron and Red Hat's keep the crontabs.
const SPOOLS: [&str; 2] = ["/var/spool/cron/crontabs", "/var/spool/cron"];

/// Makes the file that the name leads to the whole of a user's crontab.
///
/// The name and `source_hash`, `template`, `context`, `defaults` and `backup` are as `source` and the
/// rest are for `file.managed`. `replace: False` leaves an existing crontab alone.
#[state("cron.file")]
struct Whole {
    name: String,
    #[default("")]
    source_hash: Option<String>,
    #[flatten]
    verification: Verification,
    #[default("root")]
    user: String,
    template: Option<String>,
    context: Option<Dict>,
    #[default(true)]
    replace: bool,
    defaults: Option<Dict>,
    #[default("")]
    backup: String,
    #[kwargs]
    other: Dict,
}

enum Seen {
    Left,
    Current,
    Outdated(Update),
}

struct Update {
    contents: Vec<u8>,
    diff: String,
}

impl Whole {
    fn fetch(&self, cx: &Context) -> Result<Vec<u8>> {
        let (job, source) = (cx.job(), Source::new(&self.name, cx.saltenv())?);
        let hash = self.source_hash.as_deref().filter(|hash| !hash.is_empty());
        let (shown, env) = (source.shown(), &source.env);
        if hash.is_none() && matches!(source.place, Place::Web) {
            let advice = "please set source_hash";
            return Err(Error::execution(format!(
                "Unable to verify upstream hash of source file {shown}, {advice}"
            )));
        }
        let missing = || Error::execution(format!("Source file {shown} not found in saltenv '{env}'"));
        let path = source.fetch(job, self.verification.verify_ssl)?.ok_or_else(missing)?;
        if let Some(hash) = hash.filter(|_| !matches!(source.place, Place::Server(_)))
            && !self.verification.resolve(job, hash, &self.name, &self.name, env)?.matches(&path)
        {
            return Err(Error::execution(format!(
                "Specified checksum for {shown} does not match actual checksum"
            )));
        }
        let contents = brine_files::read_whole(&path)?;
        let Some(engine) = &self.template else {
            warn_of_unused("cron.file", &self.other);
            return Ok(contents);
        };
        let variables = self.other.shallow_copy();
        variables.insert("user", &self.user);
        variables.insert("source", &self.name);
        variables.update(&template_context(self.defaults.as_ref(), self.context.as_ref()));
        source.render(job, engine, &contents, cx.saltenv(), &variables)
    }
}

/// Salt gives a temporary copy to the user and the first of its groups, and reports that as a change.
fn record_owner(owner: User, changes: &Dict) {
    let first = owner.group_ids().into_iter().filter_map(Group::by_id).min_by(|a, b| a.name.cmp(&b.name));
    if let Some(group) = first.filter(|group| group.gid != current_gid()) {
        changes.insert("group", group.name);
    }
    if owner.uid != current_uid() {
        changes.insert("user", owner.name);
    }
}

impl State for Whole {
    type Seen = Seen;
    type Step = Update;

    fn observe(&self, cx: &Context) -> Result<Seen> {
        let mut current = Crontab(&self.user).text()?.into_bytes();
        if User::by_name(&self.user).is_none() {
            return Err(Error::execution(format!("Could not identify group for user {}", self.user)));
        } else if !self.replace && !current.is_empty() {
            return Ok(Seen::Left);
        }
        let contents = self.fetch(cx)?;
        if contents == current {
            return Ok(Seen::Current);
        } else if current.is_empty() {
            // Salt shows no crontab as one empty line.
            current.push(b'\n');
        }
        let diff =
            Difference::between(&Content::Bytes(current), &Content::Bytes(contents.clone()), ["", ""])?;
        Ok(Seen::Outdated(Update { contents, diff: diff.into_text() }))
    }

    fn plan(&self, seen: Seen) -> Result<Plan<Update>> {
        let user = &self.user;
        let settled = |comment: String| Plan::settled(Report::success(comment));
        Ok(match seen {
            Seen::Left => settled(format!("User {user} already has a crontab. No changes made")),
            Seen::Current => settled(format!("Crontab for user {user} is in the correct state")),
            Seen::Outdated(update) => Plan {
                preview: Report::pending(format!(
                    "The following values are set to be changed:\ndiff: {}\n",
                    update.diff
                )),
                report: Report::success(format!("Crontab for user {user} was updated")),
                steps: vec![update],
            },
        })
    }

    fn apply(&self, Update { contents, diff }: Update, cx: &Context, report: &mut Report) -> Result<()> {
        let (user, _turn) = (&self.user, EDITING.lock());
        SPOOLS.iter().try_for_each(|spool| back_up(cx.job(), &Path::new(spool).join(user), &self.backup))?;
        Crontab(user).installer(contents)?.succeed().map_err(|Error { message, .. }| {
            Error::execution(format!("Unable to update user {user} crontab {}. Error: {message}", self.name))
        })?;
        report.changes.insert("diff", diff);
        User::by_name(user).into_iter().for_each(|owner| record_owner(owner, &report.changes));
        Ok(())
    }
}
