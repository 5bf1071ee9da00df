//! `aliases` and `alias`: the file of mail aliases.

use brine_job::{Job, function, state};
use brine_os::process::which;
use brine_state::{Context, Plan, Report, State};
use brine_value::{Dict, Error, Result, Value};

use crate::arguments::{changed, texts};
use crate::file::edit::{Document, Edit, Save, check_one_line};
use crate::tool::{Tool, succeeded};

/// An alias with the indented lines that continue it, or any other line.
struct Entry {
    alias: Option<Alias>,
    lines: Vec<String>,
}

struct Alias {
    name: String,
    target: String,
    /// With the space before it.
    comment: String,
}

/// A `#` starts a comment only after a space.
fn split_comment(text: &str) -> (&str, &str) {
    let data =
        text.match_indices('#').filter_map(|(at, _)| text.get(..at)).find(|data| data.ends_with([' ', '\t']));
    let data = data.unwrap_or(text).trim_end();
    (data.trim_start(), text.get(data.len()..).unwrap_or_default().trim_end())
}

impl Alias {
    fn parse(line: &str) -> Option<Self> {
        let (name, rest) =
            line.split_once(':').filter(|(name, _)| !name.is_empty() && !name.contains('#'))?;
        let (target, comment) = split_comment(rest);
        Some(Self { name: name.trim().to_owned(), target: target.to_owned(), comment: comment.to_owned() })
    }
}

struct Aliases {
    document: Document,
    entries: Vec<Entry>,
}

impl Aliases {
    fn read(job: &Job) -> Result<Self> {
        let (document, mut entries) = (Document::configured(job, "aliases.file")?, Vec::<Entry>::new());
        for line in document.text().lines() {
            let more =
                Some(split_comment(line).0).filter(|more| line.starts_with([' ', '\t']) && !more.is_empty());
            match (more, entries.last_mut()) {
                (Some(more), Some(Entry { alias: Some(alias), lines })) => {
                    alias.target.extend([if alias.target.is_empty() { "" } else { " " }, more]);
                    lines.push(line.to_owned());
                }
                _ => entries.push(Entry { alias: Alias::parse(line), lines: vec![line.to_owned()] }),
            }
        }
        Ok(Self { document, entries })
    }

    fn all(&self) -> impl DoubleEndedIterator<Item = &Alias> {
        self.entries.iter().filter_map(|entry| entry.alias.as_ref())
    }

    fn target(&self, name: &str) -> Option<&str> {
        self.all().rfind(|alias| alias.name == name).map(|alias| alias.target.as_str())
    }

    /// The edit that gives an alias this target, or with none removes it.
    fn edit(&self, name: &str, mut target: Option<&str>) -> Result<Option<Edit>> {
        if self.target(name) == target {
            return Ok(None);
        }
        let mut text = String::new();
        for Entry { alias, lines } in &self.entries {
            match alias {
                Some(alias) if alias.name == name => {
                    text.extend(target.take().map(|target| format!("{name}: {target}{}\n", alias.comment)))
                }
                Some(Alias { name, target, comment }) if lines.len() == 1 && !target.is_empty() => {
                    text.push_str(&format!("{name}: {target}{comment}\n"));
                }
                _ => text.extend(lines.iter().flat_map(|line| [line.as_str(), "\n"])),
            }
        }
        text.extend(target.map(|target| format!("{name}: {target}\n")));
        self.document.edit(&text)
    }

    fn set(&self, name: &str, target: &Value) -> Result<Option<Edit>> {
        if name.is_empty() {
            return Err(Error::invocation("alias can not be an empty string"));
        }
        check_one_line("alias", name)?;
        if name.contains([':', '#']) || name.trim() != name {
            return Err(Error::invocation(format!(
                "'{name}' cannot be an alias: it has a colon, a # or spaces around it"
            )));
        }
        self.edit(name, Some(&joined(target)?))
    }
}

fn joined(target: &Value) -> Result<String> {
    let text = if target.is_none() { String::new() } else { texts(target).join(", ").trim().to_owned() };
    check_one_line("target", &text)?;
    if text.is_empty() { Err(Error::invocation("target can not be an empty string")) } else { Ok(text) }
}

/// Tells the mail server, if there is one. As in Salt, its complaints are only logged.
fn rebuild(job: &Job) -> Result<()> {
    let Some(program) = which("newaliases") else { return Ok(()) };
    succeeded(Tool::new(program).within(job).succeed());
    Ok(())
}

fn save(job: &Job, edit: Option<Edit>) -> Result<bool> {
    edit.map_or(Ok(()), |edit| edit.save(job).and_then(|()| rebuild(job))).map(|()| true)
}

/// Returns the target of each mail alias. The option `aliases.file` says where they are kept.
#[function("aliases.list_aliases", outputter = "yaml")]
fn list_aliases(job: &Job) -> Result<Dict> {
    Ok(Aliases::read(job)?.all().map(|alias| (&alias.name, &alias.target)).collect())
}

/// Returns the target of a mail alias, or an empty text.
#[function("aliases.get_target", example = "postmaster", outputter = "txt")]
fn get_target(job: &Job, alias: String) -> Result<String> {
    Ok(Aliases::read(job)?.target(&alias).unwrap_or_default().to_owned())
}

/// Whether a mail alias has exactly this target, or this list of them.
#[function("aliases.has_target", example = "postmaster root", outputter = "txt")]
fn has_target(job: &Job, alias: String, target: Value) -> Result<bool> {
    Ok(Aliases::read(job)?.target(&alias) == Some(joined(&target)?.as_str()))
}

/// Sets the target of a mail alias, or a list of them, and runs `newaliases`.
#[function("aliases.set_target", example = "postmaster root", outputter = "txt")]
fn set_target(job: &Job, alias: String, target: Value) -> Result<bool> {
    save(job, Aliases::read(job)?.set(&alias, &target)?)
}

/// Removes a mail alias, and runs `newaliases`.
#[function("aliases.rm_alias", example = "postmaster", outputter = "txt")]
fn rm_alias(job: &Job, alias: String) -> Result<bool> {
    save(job, Aliases::read(job)?.edit(&alias, None)?)
}

/// Makes sure that the mail alias `name` leads to `target`, which may be a list.
#[state("alias.present")]
struct Present {
    name: String,
    target: Value,
}

impl State for Present {
    type Seen = Aliases;
    type Step = Save;

    fn observe(&self, cx: &Context) -> Result<Aliases> {
        Aliases::read(cx.job())
    }

    fn plan(&self, aliases: Aliases) -> Result<Plan<Save>> {
        let Self { name, target } = self;
        Ok(match aliases.set(name, target)? {
            None => Plan::settled(Report::success(format!("Alias {name} already present"))),
            Some(edit) => edit.plan(
                Report::pending(format!("Alias {name} -> {target} is set to be added")),
                changed(Some(true), format!("Set email alias {name} -> {target}"), "alias", name),
            ),
        })
    }

    fn apply(&self, save: Save, cx: &Context, report: &mut Report) -> Result<()> {
        save.take(cx, report).and_then(|()| rebuild(cx.job()))
    }
}

/// Makes sure that there is no mail alias `name`.
#[state("alias.absent")]
struct Absent {
    name: String,
}

impl State for Absent {
    type Seen = Aliases;
    type Step = Save;

    fn observe(&self, cx: &Context) -> Result<Aliases> {
        Aliases::read(cx.job())
    }

    fn plan(&self, aliases: Aliases) -> Result<Plan<Save>> {
        let name = &self.name;
        Ok(match aliases.edit(name, None)? {
            None => Plan::settled(Report::success(format!("Alias {name} already absent"))),
            Some(edit) => edit.plan(
                Report::pending(format!("Alias {name} is set to be removed")),
                changed(Some(true), format!("Removed alias {name}"), "alias", name),
            ),
        })
    }

    fn apply(&self, save: Save, cx: &Context, report: &mut Report) -> Result<()> {
        save.take(cx, report).and_then(|()| rebuild(cx.job()))
    }
}
