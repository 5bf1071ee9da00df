//! `file.comment` and `file.uncomment`.

use brine_job::{Job, Parameters, function, state};
use brine_state::{Context, Plan, Report, State};
use brine_text::regex::{self, Flags, Regex};
use brine_value::{Result, Value};

use super::save::Backup;
use super::{Document, Edit, Save, Seen, check_target, lines};
use crate::arguments::changed;
use crate::file::diff;
use crate::file::path::UserPath;
use crate::file::states::named;

/// Which lines, and what marks them as comments.
#[derive(Parameters)]
struct Selection {
    regex: String,
    #[default("#")]
    char: String,
}

/// A text with some lines changed, and those lines as they were and as they are.
#[derive(Default)]
struct Toggled {
    text: String,
    old: Vec<String>,
    new: Vec<String>,
}

impl Selection {
    /// Leading flags such as `(?i)`, which must stay first in any larger pattern, and the rest.
    fn parts(&self) -> (&str, &str) {
        let letters = self.regex.strip_prefix("(?").and_then(|rest| Some(rest.split_once(')')?.0));
        let letters = letters.filter(|letters| letters.chars().all(|c| "aiLmsux".contains(c)));
        letters
            .and_then(|letters| self.regex.split_at_checked(letters.len() + 3))
            .unwrap_or(("", &self.regex))
    }

    fn mark(&self) -> String {
        regex::escape::<str>(&self.char)
    }

    fn toggle(&self, text: &str, to_comment: bool) -> Result<Toggled> {
        let (flags, body) = self.parts();
        let lead = if to_comment { String::new() } else { format!(r"{}\s*", self.mark()) };
        let body = body.trim_start_matches('^');
        let pattern = match body.strip_suffix('$').filter(|body| !body.ends_with('\\')) {
            Some(body) => format!("{flags}{lead}({body})$"),
            None => format!("{flags}{lead}({body})"),
        };
        let (pattern, mut toggled) = (Regex::new(&pattern, Flags::NONE)?, Toggled::default());
        for line in lines(text) {
            if pattern.match_start(line)?.is_none() {
                toggled.text.push_str(line);
                continue;
            }
            let new = match to_comment {
                true => format!("{}{line}", self.char),
                false => line.trim_start_matches(|c| self.char.contains(c)).to_owned(),
            };
            toggled.text.push_str(&new);
            toggled.old.push(line.to_owned());
            toggled.new.push(new);
        }
        Ok(toggled)
    }

    /// Whether `pattern`, under the selection's flags, is anywhere in a text.
    fn finds(&self, pattern: &str, document: &Document, text: &str) -> Result<bool> {
        document.search(&format!("{}{pattern}", self.parts().0), Flags::MULTILINE, text)
    }
}

/// Comments out the lines that start with a match of `regex`, or with `cmnt=False` uncomments them.
/// Returns a diff of those lines, or false if there are none.
#[function("file.comment_line", example = "/etc/modules pcspkr")]
fn comment_line(
    job: &Job,
    path: UserPath,
    #[flatten] selection: Selection,
    #[default(true)] cmnt: bool,
    #[default(".bak")] backup: Backup,
) -> Result<Value> {
    let document = Document::read_text(&path, None)?;
    let Toggled { text, old, new } = selection.toggle(document.text(), cmnt)?;
    let Some(edit) = document.edit(&text)? else { return Ok(false.into()) };
    edit.backed_up(&backup).save(job)?;
    Ok(diff::unified(&old, &new, ["", ""]).concat().into())
}

/// Puts `char` before the lines that start with a match of `regex`.
#[function("file.comment", example = "/etc/modules pcspkr")]
fn comment(
    job: &Job,
    path: UserPath,
    #[flatten] selection: Selection,
    #[default(".bak")] backup: Backup,
) -> Result<Value> {
    comment_line(job, path, selection, true, backup)
}

/// Takes `char` off the lines in which a match of `regex` follows it.
#[function("file.uncomment", example = "/etc/locale.gen en_US")]
fn uncomment(
    job: &Job,
    path: UserPath,
    #[flatten] selection: Selection,
    #[default(".bak")] backup: Backup,
) -> Result<Value> {
    comment_line(job, path, selection, false, backup)
}

fn observe(name: &UserPath, state: &str, cx: &Context) -> Result<Seen> {
    check_target(name, state)?;
    Ok(Seen::of(Document::read_text(name, None)?, name, cx))
}

fn plan(name: &UserPath, edit: Option<Edit>, backup: &Backup, report: Report) -> Plan<Save> {
    let Some(edit) = edit else { return Plan::settled(report) };
    report.changes.insert("diff", edit.diff());
    let preview = changed(None, format!("File {name} is set to be updated"), name.as_str(), "updated");
    edit.backed_up(backup).plan(preview, report)
}

/// Puts `char` before the lines of a file that start with a match of `regex`. It fails if there is no
/// such line, commented or not, unless `ignore_missing` is set.
#[state("file.comment")]
struct Comment {
    name: UserPath,
    #[flatten]
    selection: Selection,
    #[default(".bak")]
    backup: Backup,
    #[default(false)]
    ignore_missing: bool,
}

impl State for Comment {
    type Seen = Seen;
    type Step = Save;

    fn observe(&self, cx: &Context) -> Result<Seen> {
        observe(&self.name, "file.comment", cx)
    }

    fn plan(&self, Seen { document, respelt }: Seen) -> Result<Plan<Save>> {
        let (selection, mark) = (&self.selection, self.selection.mark());
        let body = selection.parts().1;
        let body = body.strip_prefix('^').unwrap_or(body);
        let body = body.strip_suffix('$').filter(|body| !body.ends_with('\\')).unwrap_or(body);
        let is_commented = |text: &str| selection.finds(&format!("{mark}{body}"), &document, text);
        let plan = if selection.finds(&format!(r"^(?!\s*{mark})\s*{body}"), &document, document.text())? {
            let text = selection.toggle(document.text(), true)?.text;
            let report = match is_commented(&text)? {
                true => Report::success("Commented lines successfully"),
                false => Report::failure("Expected commented lines not found"),
            };
            plan(&self.name, document.edit(&text)?, &self.backup, report)
        } else if is_commented(document.text())? {
            Plan::settled(Report::success("Pattern already commented"))
        } else if self.ignore_missing {
            Plan::settled(Report::success("Pattern not found and ignore_missing set to True"))
        } else {
            Plan::settled(Report::failure(format!("{body}: Pattern not found")))
        };
        Ok(named(plan, respelt))
    }

    fn apply(&self, save: Save, cx: &Context, report: &mut Report) -> Result<()> {
        save.take(cx, report)
    }
}

/// Takes `char` off the lines of a file in which a match of `regex` follows it. It fails if there is
/// no such line, commented or not.
#[state("file.uncomment")]
struct Uncomment {
    name: UserPath,
    #[flatten]
    selection: Selection,
    #[default(".bak")]
    backup: Backup,
}

impl State for Uncomment {
    type Seen = Seen;
    type Step = Save;

    fn observe(&self, cx: &Context) -> Result<Seen> {
        observe(&self.name, "file.uncomment", cx)
    }

    fn plan(&self, Seen { document, respelt }: Seen) -> Result<Plan<Save>> {
        let (selection, mark) = (&self.selection, self.selection.mark());
        let body = selection.parts().1.trim_start_matches('^');
        let is_live = |text: &str| selection.finds(&format!("^[ \t]*{body}"), &document, text);
        let plan = if selection.finds(&format!("{mark}[ \t]*{body}"), &document, document.text())? {
            let text = selection.toggle(document.text(), false)?.text;
            let report = match is_live(&text)? {
                true => Report::success("Uncommented lines successfully"),
                false => Report::failure("Expected uncommented lines not found"),
            };
            plan(&self.name, document.edit(&text)?, &self.backup, report)
        } else if is_live(document.text())? {
            Plan::settled(Report::success("Pattern already uncommented"))
        } else {
            Plan::settled(Report::failure(format!("{}: Pattern not found", selection.regex)))
        };
        Ok(named(plan, respelt))
    }

    fn apply(&self, save: Save, cx: &Context, report: &mut Report) -> Result<()> {
        save.take(cx, report)
    }
}
