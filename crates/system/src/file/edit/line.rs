//! `file.line`.

use brine_job::{Job, Parameters, function, state};
use brine_state::{Context, Plan, Report, State};
use brine_text::regex::{Flags, Regex};
use brine_value::{Error, Result, Value};

use super::save::Backup;
use super::{Document, Edit, Save, Seen, lines, newline_of, not_found, plan_diff, shown};
use crate::file::path::{self, At, UserPath};
use crate::file::permissions::{Mode, Permissions};
use crate::file::states::named;
use crate::file::write;

#[derive(Parameters)]
struct Change {
    content: Option<String>,
    r#match: Option<String>,
    mode: Option<String>,
    location: Option<String>,
    before: Option<String>,
    after: Option<String>,
    #[default(true)]
    show_changes: bool,
    #[default(false)]
    backup: bool,
    #[default(false)]
    quiet: bool,
    #[default(true)]
    indent: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Action {
    Insert,
    Ensure,
    Replace,
    Delete,
}

/// A file's lines. What follows the last line end counts as one more, which is empty.
struct Lines(Vec<String>);

impl Lines {
    fn new(text: &str) -> Self {
        Self(lines(text).chain(text.ends_with('\n').then_some("")).map(str::to_owned).collect())
    }

    fn get(&self, index: Option<usize>) -> Option<&str> {
        self.0.get(index?).map(String::as_str)
    }

    /// The lines that hold this as a regular expression or as plain text.
    fn find(&self, wanted: Option<&str>) -> Result<Vec<usize>> {
        let mut found = Vec::new();
        if let Some(wanted) = wanted.filter(|wanted| !wanted.is_empty()) {
            let pattern = Regex::new(wanted, Flags::DOTALL)
                .map_err(|error| Error::execution(format!("{error}: '{wanted}'")))?;
            for (index, line) in self.0.iter().enumerate() {
                if line.contains(wanted) || pattern.search(line)?.is_some() {
                    found.push(index);
                }
            }
        }
        Ok(found)
    }

    fn only(&self, wanted: Option<&str>, argument: &str) -> Result<Option<usize>> {
        match self.find(wanted)?[..] {
            [] => Ok(None),
            [index] => Ok(Some(index)),
            _ => Err(Error::execution(format!(
                "Found more than expected occurrences in \"{argument}\" expression"
            ))),
        }
    }

    fn join(mut self, newline: &str) -> String {
        let last = self.0.pop().unwrap_or_default();
        let ended =
            |line: String| if line.ends_with('\n') { line } else { line.trim_end().to_owned() + newline };
        self.0.into_iter().map(ended).chain([last]).collect()
    }
}

impl Change {
    fn action(&self, content_is_needed: &str) -> Result<Action> {
        let mode = self
            .mode
            .as_deref()
            .ok_or_else(|| Error::execution("Mode was not defined. How to process the file?"))?;
        let action = match mode.to_lowercase().as_str() {
            "insert" => Action::Insert,
            "ensure" => Action::Ensure,
            "replace" => Action::Replace,
            "delete" => return Ok(Action::Delete),
            other => return Err(Error::execution(format!("Unknown mode: \"{other}\""))),
        };
        self.content.as_ref().map(|_| action).ok_or_else(|| Error::execution(content_is_needed))
    }

    fn edit(&self, action: Action, document: &Document) -> Result<Option<Edit>> {
        let mut lines = Lines::new(document.text());
        let location = self.location.as_deref().filter(|location| !location.is_empty());
        match (action, location) {
            (Action::Insert, Some(location)) => self.insert_at(location, &mut lines)?,
            (Action::Insert | Action::Ensure, _) => self.insert_beside(action, &mut lines)?,
            (Action::Replace | Action::Delete, _) => self.change_match(action, &mut lines)?,
        }
        let stamp = self.backup.then(|| brine_os::local_time().strftime(".%Y-%m-%d-%H-%M-%S").to_string());
        let edit = document.edit(&lines.join(newline_of(document.text())))?;
        Ok(edit.map(|edit| edit.backed_up(&Backup(stamp))))
    }

    fn content(&self) -> &str {
        self.content.as_deref().unwrap_or_default()
    }

    /// The content, indented as `model` is.
    fn like(&self, model: Option<&str>) -> String {
        match model.filter(|_| self.indent) {
            Some(model) => model
                .chars()
                .take_while(|c| matches!(c, ' ' | '\t'))
                .chain(self.content().trim_start().chars())
                .collect(),
            None => self.content().to_owned(),
        }
    }

    /// Whether the content's lines are the first of these, as given or as an earlier run indented them.
    fn starts(&self, lines: Option<&[String]>) -> bool {
        let trim =
            |line: &'_ str| if self.indent { line.trim().to_owned() } else { line.trim_end().to_owned() };
        let mut lines = lines.unwrap_or_default().iter().filter(|line| !line.is_empty());
        self.content_lines().all(|wanted| lines.next().is_some_and(|line| trim(line) == trim(wanted)))
    }

    fn ends(&self, lines: Option<&[String]>) -> bool {
        let lines = lines.unwrap_or_default();
        let start = lines.len().checked_sub(self.content_lines().count());
        self.starts(start.and_then(|start| lines.get(start..)))
    }

    fn content_lines(&self) -> impl Iterator<Item = &str> {
        self.content().strip_suffix('\n').unwrap_or(self.content()).split('\n')
    }

    fn change_match(&self, action: Action, lines: &mut Lines) -> Result<()> {
        let fallback = self.content.as_deref().filter(|_| self.before.is_none() && self.after.is_none());
        let wanted = self.r#match.as_deref().filter(|wanted| !wanted.is_empty()).or(fallback);
        let first = lines.find(wanted)?.first().copied();
        let Some(line) = first.and_then(|index| lines.0.get_mut(index)) else { return Ok(()) };
        if action == Action::Replace {
            *line = self.like(Some(line.as_str()));
        } else {
            let unwanted = line.clone();
            lines.0.retain(|line| *line != unwanted);
        }
        Ok(())
    }

    fn insert_at(&self, location: &str, lines: &mut Lines) -> Result<()> {
        let count = lines.0.iter().filter(|line| !line.is_empty()).count();
        match location {
            "start" if self.starts(Some(&lines.0)) => {}
            "start" if count == 0 => lines.0.push(format!("{}\n", self.content())),
            "start" => lines.0.insert(0, self.content().trim_end().to_owned()),
            "end" if self.ends(lines.0.get(..count)) => {}
            "end" => lines.0.push(self.like(lines.0.last().map(String::as_str))),
            _ => {
                return Err(Error::invocation(format!("Unknown location: \"{location}\". Use start or end")));
            }
        }
        Ok(())
    }

    fn insert_beside(&self, action: Action, lines: &mut Lines) -> Result<()> {
        let before = lines.only(self.before.as_deref(), "before")?;
        let (index, model) = match (lines.only(self.after.as_deref(), "after")?, before) {
            (Some(after), Some(before)) if action == Action::Ensure => {
                return self.ensure_between(after, before, lines);
            }
            (Some(_), Some(before)) => (before, Some(before)),
            (Some(after), None) if self.starts(lines.0.get(after + 1..)) => return Ok(()),
            (Some(after), None) => (after + 1, Some(after)),
            (None, Some(before)) if self.ends(lines.0.get(..before)) => return Ok(()),
            (None, Some(before)) if action == Action::Ensure => (before, before.checked_sub(1)),
            (None, Some(before)) => (before, Some(before)),
            (None, None) => return Err(self.unplaced(action)),
        };
        let line = self.like(lines.get(model).or(Some("")));
        lines.0.insert(index, line);
        Ok(())
    }

    fn ensure_between(&self, after: usize, before: usize, lines: &mut Lines) -> Result<()> {
        let (line, gap) = (self.like(lines.get(Some(after))), after + 1..before);
        match lines.0.get(gap.clone()) {
            _ if lines.0.iter().any(|line| line.trim_start() == self.content()) => {}
            Some([] | [_]) => drop(lines.0.splice(gap, [line])),
            Some(between) if (0..between.len()).any(|start| self.starts(between.get(start..))) => {}
            _ => {
                return Err(Error::execution(
                    "Found more than one line between boundaries \"before\" and \"after\".",
                ));
            }
        }
        Ok(())
    }

    fn unplaced(&self, action: Action) -> Error {
        Error::execution(match action {
            Action::Ensure => {
                "Wrong conditions? Unable to ensure line without knowing where to put it before and/or after."
            }
            _ if self.before.is_none() && self.after.is_none() => {
                "On insert either \"location\" or \"before/after\" conditions are required."
            }
            _ => "Neither before or after was found in file",
        })
    }
}

/// Inserts, ensures, replaces or deletes one line of a file, as the state `file.line` does, and
/// returns the diff or false. With `quiet`, a missing file is no error. Under the option `test` it
/// changes nothing.
#[function("file.line", example = "/etc/nsswitch.conf 'networks: files' after=hosts mode=ensure")]
fn line(job: &Job, path: UserPath, #[flatten] change: Change) -> Result<Value> {
    if !path.is_file() {
        let missing =
            format!("File \"{}\" does not exists or is not a file.", path::resolve(&path).display());
        return if change.quiet { Ok(false.into()) } else { Err(Error::execution(missing)) };
    }
    let action = change.action("Content can only be empty if mode is \"delete\"")?;
    let Some(edit) = change.edit(action, &Document::read(&path, None)?)? else { return Ok(false.into()) };
    if !job.opts().flag("test") {
        edit.save(job)?;
    }
    Ok(shown(Some(&edit), change.show_changes))
}

/// Edits one line of a file.
///
/// `mode: replace` and `mode: delete` act on the first line that holds `match`. `mode: ensure` and
/// `mode: insert` put `content` next to the one line that holds `before` or `after`, and `insert`
/// also at the `location` start or end. Each of these is tried as a regular expression and as plain
/// text. `create` makes a missing file; `user`, `group` and `file_mode` are set on any.
#[state("file.line")]
struct Line {
    name: UserPath,
    #[flatten]
    change: Change,
    #[default(false)]
    create: bool,
    user: Option<Value>,
    group: Option<Value>,
    file_mode: Option<Mode>,
}

enum Step {
    /// Makes the file if it is missing, and gives it its permissions before it holds anything.
    Prepare(Permissions),
    Save(Save),
}

impl State for Line {
    type Seen = (Seen, Option<Permissions>);
    type Step = Step;

    fn observe(&self, cx: &Context) -> Result<Self::Seen> {
        self.name.check_given("file.line")?;
        self.name.check_absolute()?;
        let wanted = Permissions::new(cx.job(), self.user.as_ref(), self.group.as_ref(), self.file_mode);
        let lacking = match self.name.metadata() {
            Ok(metadata) => Some(wanted.drift(&metadata)).filter(|drift| !drift.is_empty()),
            Err(_) if self.create => Some(wanted),
            Err(_) => return Err(not_found(&self.name)),
        };
        Ok((Seen::of(Document::read(&self.name, None)?, &self.name, cx), lacking))
    }

    fn plan(&self, (seen, lacking): Self::Seen) -> Result<Plan<Step>> {
        let action = self.change.action("Content can only be empty if mode is ['delete']")?;
        let edit = self.change.edit(action, &seen.document)?;
        let Plan { steps, preview, report } =
            plan_diff(edit, self.change.show_changes, "Changes would be made");
        let steps = lacking.map(Step::Prepare).into_iter().chain(steps.into_iter().map(Step::Save)).collect();
        Ok(named(Plan { steps, preview, report }, seen.respelt))
    }

    fn apply(&self, step: Step, cx: &Context, report: &mut Report) -> Result<()> {
        match step {
            Step::Prepare(permissions) => {
                permissions.check_accounts()?;
                if !self.name.exists() {
                    write::touch(cx.job(), &self.name, None, None).at(&self.name)?;
                }
                permissions.apply(&self.name, true)
            }
            Step::Save(save) => save.take(cx, report),
        }
    }
}
