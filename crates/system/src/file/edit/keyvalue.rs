//! `file.keyvalue`.

use std::collections::HashMap;

use brine_job::state;
use brine_state::{Context, Plan, Report, State};
use brine_value::{Error, Result, Value};

use super::{Document, Save, Seen, lines, newline_of, terminate};
use crate::file::path::UserPath;
use crate::file::states::named;

/// Gives `key` its `value`, or each of `key_values` its own, in a file of one setting to a line.
///
/// A key keeps its first `count` lines and loses the rest; -1 keeps them all. `uncomment` is the set
/// of characters to look behind at the start of a line. A missing key is added only with
/// `append_if_not_found` or `prepend_if_not_found`. `prune` deletes the lines that start with no key.
#[state("file.keyvalue")]
struct KeyValue {
    name: UserPath,
    key: Option<String>,
    value: Option<Value>,
    key_values: Option<Value>,
    #[default("=")]
    separator: String,
    #[default(false)]
    append_if_not_found: bool,
    #[default(false)]
    prepend_if_not_found: bool,
    #[default(false)]
    search_only: bool,
    #[default(true)]
    show_changes: bool,
    #[default(false)]
    ignore_if_missing: bool,
    #[default(1)]
    count: i64,
    uncomment: Option<String>,
    #[default(false)]
    key_ignore_case: bool,
    #[default(false)]
    value_ignore_case: bool,
    #[default(false)]
    create_if_missing: bool,
    #[default(false)]
    prune: bool,
}

struct Setting {
    key: String,
    value: Value,
    /// How many more lines it is to have. Below zero, any number.
    owed: i64,
}

/// The new text, and the account that Salt gives of it in place of a unified diff.
#[derive(Default)]
struct Revision {
    text: String,
    diff: Vec<String>,
    changed: usize,
    pruned: Vec<String>,
}

fn folded(text: &str, ignore_case: bool) -> String {
    if ignore_case { text.to_lowercase() } else { text.to_owned() }
}

impl KeyValue {
    fn settings(&self) -> Result<Vec<Setting>> {
        let setting = |key: String, value: &Value| Setting { key, value: value.clone(), owed: self.count };
        let several = self.key_values.clone().unwrap_or_default();
        Err(Error::invocation(match (self.key.as_ref().zip(self.value.as_ref()), several.as_dict()) {
            _ if self.separator.is_empty() => "file.keyvalue needs a separator that is not empty",
            _ if self.search_only => "file.keyvalue does not implement search_only: use test=True",
            (Some(_), Some(_)) => "file.keyvalue can not combine key_values with key and value",
            (Some((key, value)), None) => return Ok(vec![setting(key.clone(), value)]),
            _ if !several.is_truthy() => "file.keyvalue key and value not supplied and key_values is empty",
            (None, None) => "file.keyvalue key and value not supplied and key_values is not a dictionary",
            (None, Some(several)) => {
                return Ok(several
                    .entries()
                    .iter()
                    .map(|(key, value)| setting(key.to_string(), value))
                    .collect());
            }
        }))
    }

    fn revise(&self, document: &Document) -> Result<Revision> {
        let (mut settings, mut revision) = (self.settings()?, Revision::default());
        let newline = newline_of(document.text());
        let mut by_key: HashMap<_, _> = settings
            .iter_mut()
            .map(|setting| (folded(&setting.key, self.key_ignore_case), setting))
            .collect();
        for line in lines(document.text()) {
            let bare = match &self.uncomment {
                Some(marks) => line.trim_start_matches(|c| marks.contains(c)),
                None => line.trim_start(),
            };
            let (key, value) =
                bare.split_once(&self.separator).map_or((None, ""), |(key, value)| (Some(key), value));
            if let Some((key, setting)) =
                key.and_then(|key| Some((key, by_key.get_mut(&folded(key, self.key_ignore_case))?)))
            {
                let wanted = setting.value.to_string();
                let differs = folded(value.trim(), self.value_ignore_case)
                    != folded(wanted.trim(), self.value_ignore_case);
                let is_commented = bare.len() < line.len();
                if if is_commented { setting.owed > 0 } else { differs || setting.owed == 0 } {
                    let new =
                        (setting.owed != 0).then(|| format!("{key}{}{wanted}{newline}", self.separator));
                    revision.change(line, new, &setting.value);
                } else {
                    revision.text.push_str(line);
                }
                setting.owed -= i64::from(setting.owed > 0);
            } else if self.prune
                && !by_key.keys().any(|key| folded(bare, self.key_ignore_case).starts_with(key))
            {
                revision.pruned.push(format!("- {line}"));
            } else {
                revision.text.push_str(line);
            }
        }
        let missing = settings.iter().filter(|setting| setting.owed > 0);
        let missing: Vec<_> = missing
            .map(|Setting { key, value, .. }| format!("{key}{}{value}{newline}", self.separator))
            .collect();
        match missing.as_slice() {
            [] => {}
            missing if self.append_if_not_found || !document.exists() => revision.append(missing),
            missing if self.prepend_if_not_found => revision.prepend(missing),
            _ => {}
        }
        Ok(revision)
    }
}

impl Revision {
    fn change(&mut self, old: &str, new: Option<String>, value: &Value) {
        self.changed += 1;
        self.diff.push(format!("- {old}"));
        if let Some(new) = new {
            self.diff.push(match value.as_str() {
                Some(_) => format!("+ {new}"),
                None => format!("+ {} (from {} type)\n", new.trim_end(), value.type_name()),
            });
            self.text.push_str(&new);
        }
    }

    fn append(&mut self, lines: &[String]) {
        self.changed += lines.len();
        terminate(&mut self.text);
        self.text.push_str(&lines.concat());
        self.diff.push("- <EOF>\n".to_owned());
        self.diff.extend(lines.iter().map(|line| format!("+ {line}")));
        self.diff.push("+ <EOF>\n".to_owned());
    }

    /// Each goes to the very top, so they end up in reverse.
    fn prepend(&mut self, lines: &[String]) {
        self.changed += lines.len();
        self.text.insert_str(0, &lines.iter().rev().map(String::as_str).collect::<String>());
        let added = lines.iter().rev().map(|line| format!("+ {line}"));
        self.diff.splice(..0, ["  <SOF>\n".to_owned()].into_iter().chain(added));
    }

    /// Salt lists the pruned lines backwards, after the first entry.
    fn account(&self) -> Vec<&str> {
        let mut pruned = self.pruned.iter();
        let first = self.diff.first().or_else(|| pruned.next());
        first.into_iter().chain(pruned.rev()).chain(self.diff.iter().skip(1)).map(String::as_str).collect()
    }
}

impl State for KeyValue {
    type Seen = Option<Seen>;
    type Step = Save;

    fn observe(&self, cx: &Context) -> Result<Option<Seen>> {
        self.name.check_given("file.keyvalue")?;
        self.settings()?;
        let document = match Document::read(&self.name, None) {
            Err(_) if self.ignore_if_missing => return Ok(None),
            other => other.map_err(|error| error.context(format_args!("unable to open {}", self.name)))?,
        };
        Ok((document.exists() || self.create_if_missing).then(|| Seen::of(document, &self.name, cx)))
    }

    fn plan(&self, seen: Option<Seen>) -> Result<Plan<Save>> {
        let name = &self.name;
        let Some(Seen { document, respelt }) = seen else {
            return Ok(Plan::settled(Report::new(
                Some(self.ignore_if_missing),
                format!("unable to open {name}"),
            )));
        };
        let revision = self.revise(&document)?;
        let Some(edit) = document.edit(&revision.text)? else {
            return Ok(named(Plan::settled(Report::success("")), respelt));
        };
        let (changed, deleted) = (revision.changed, revision.pruned.len());
        let mut preview = Report::pending(format!(
            "File {name} is set to be changed ({changed} lines modified, {deleted} deleted)"
        ));
        let report = Report::success(format!("Changed {changed}, deleted {deleted} lines"));
        if self.show_changes {
            let account = revision.account();
            preview.comment.extend(["\nPredicted diff:\n\r\t\t", account.join("\r\t\t").as_str()]);
            preview.changes.insert("diff", account.concat());
            report.changes.update(&preview.changes);
        }
        Ok(named(edit.plan(preview, report), respelt))
    }

    fn apply(&self, save: Save, cx: &Context, report: &mut Report) -> Result<()> {
        save.take(cx, report).map_err(|error| error.context(format_args!("{} not writable", self.name)))
    }
}
