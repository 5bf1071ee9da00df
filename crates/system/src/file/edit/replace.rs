//! `file.replace`.

use brine_job::{Job, Parameters, function, state};
use brine_state::{Context, Plan, Report, State};
use brine_text::regex::{self, Flags, Regex};
use brine_value::{Error, Result, Value};

use super::form::MARK;
use super::save::Backup;
use super::{Document, Edit, Save, Seen, check_target, newline_of, plan_diff, shown, terminate};
use crate::file::functions::PatternFlags;
use crate::file::path::UserPath;
use crate::file::states::named;

#[derive(Parameters)]
struct Substitution {
    pattern: String,
    repl: Value,
    #[default(0)]
    count: usize,
    #[default(8)]
    flags: PatternFlags,
    #[default(1)]
    _bufsize: Value,
    #[default(false)]
    append_if_not_found: bool,
    #[default(false)]
    prepend_if_not_found: bool,
    not_found_content: Option<Value>,
    #[default(".bak")]
    backup: Backup,
}

/// Whether a pattern names a carriage return or a byte order mark, and so expects to meet them.
pub(super) fn is_about_form(pattern: &str) -> bool {
    let pattern = pattern.replace(r"\\", "").to_ascii_lowercase();
    ["\r", r"\r", r"\x0d", r"\015", "\u{feff}", r"\ufeff", r"\xef\xbb"]
        .iter()
        .any(|word| pattern.contains(word))
}

impl Substitution {
    fn adds(&self) -> bool {
        self.append_if_not_found || self.prepend_if_not_found
    }

    fn read(&self, path: &UserPath, encoding: Option<&str>) -> Result<Document> {
        if self.append_if_not_found && self.prepend_if_not_found {
            return Err(Error::invocation("Only one of append and prepend_if_not_found is permitted"));
        }
        let document = Document::read_text(path, encoding)?;
        Ok(if is_about_form(&self.pattern) { document.verbatim() } else { document })
    }

    fn edit(&self, document: &Document, backslash_literal: bool) -> Result<Option<Edit>> {
        let repl = self.repl.to_string();
        let template = if backslash_literal { repl.replace('\\', r"\\") } else { repl.clone() };
        let (mut text, count) = document.substitute(&self.pattern, self.flags.0, &template, self.count)?;
        if count == 0 && self.adds() {
            let added = self.not_found_content.as_ref().map_or(repl, Value::to_string);
            // What an earlier run has left in the pattern's place, with its escapes worked out.
            let replaced = Regex::new("", Flags::NONE)?.sub(&template, "", 1).ok();
            let replaced = replaced.filter(|_| self.not_found_content.is_none());
            if !self.holds(document, &added)?
                && !replaced.map_or(Ok(false), |lines| self.holds(document, &lines))?
            {
                let added = added + newline_of(&text);
                if self.prepend_if_not_found {
                    text.insert_str(if text.starts_with(MARK) { MARK.len_utf8() } else { 0 }, &added);
                } else {
                    terminate(&mut text);
                    text.push_str(&added);
                }
            }
        }
        let mut edit = document.edit(&text)?.map(|edit| edit.backed_up(&self.backup));
        edit.iter_mut().for_each(|edit| edit.links_backup = true);
        Ok(edit)
    }

    /// Whether the file has these as whole lines.
    fn holds(&self, document: &Document, lines: &str) -> Result<bool> {
        let lines: Vec<_> =
            lines.split('\n').map(|line| regex::escape::<str>(line.trim_end_matches('\r'))).collect();
        let pattern = format!(r"^(?:{MARK})?{}\r?$", lines.join(r"\r?\n"));
        document.search(&pattern, self.flags.0 | Flags::MULTILINE, document.text())
    }
}

/// Replaces what a regular expression matches in a file, `count` times or everywhere, and returns
/// the diff. `repl` may refer to groups, unless `backslash_literal` is set. `search_only` returns
/// whether it matches. The whole file is searched at once, whatever `bufsize` says.
#[function("file.replace", example = "/etc/ssh/sshd_config '^Port .*' 'Port 2222'")]
fn replace(
    job: &Job,
    path: UserPath,
    #[flatten] substitution: Substitution,
    #[default(false)] dry_run: bool,
    #[default(false)] search_only: bool,
    #[default(true)] show_changes: bool,
    #[default(false)] ignore_if_missing: bool,
    #[default(true)] preserve_inode: bool,
    #[default(false)] backslash_literal: bool,
    encoding: Option<String>,
) -> Result<Value> {
    if ignore_if_missing && !path.exists() {
        return Ok(false.into());
    }
    if search_only && substitution.adds() {
        return Err(Error::invocation("search_only cannot be used with append/prepend_if_not_found"));
    }
    let document = substitution.read(&path, encoding.as_deref())?;
    if search_only {
        return document
            .search(&substitution.pattern, substitution.flags.0, document.text())
            .map(Value::from);
    }
    let mut edit = substitution.edit(&document, backslash_literal)?;
    if !dry_run && let Some(edit) = &mut edit {
        edit.keeps_hard_links = preserve_inode;
        edit.save(job)?;
    }
    Ok(shown(edit.as_ref(), show_changes))
}

/// Replaces what the regular expression `pattern` matches in a file with `repl`.
///
/// If nothing matches, `append_if_not_found` or `prepend_if_not_found` adds `not_found_content`, or
/// else `repl`, unless the file has it as whole lines. The old file is kept with `backup` added to
/// its name. `flags` are those of Python's `re`, by name or as a number.
#[state("file.replace")]
struct Replace {
    name: UserPath,
    #[flatten]
    substitution: Substitution,
    #[default(true)]
    show_changes: bool,
    #[default(false)]
    ignore_if_missing: bool,
    #[default(false)]
    backslash_literal: bool,
    encoding: Option<String>,
}

impl State for Replace {
    type Seen = Option<Seen>;
    type Step = Save;

    fn observe(&self, cx: &Context) -> Result<Option<Seen>> {
        if self.ignore_if_missing && self.name.is_absolute() && !self.name.exists() {
            return Ok(None);
        }
        check_target(&self.name, "file.replace")?;
        Ok(Some(Seen::of(self.substitution.read(&self.name, self.encoding.as_deref())?, &self.name, cx)))
    }

    fn plan(&self, seen: Option<Seen>) -> Result<Plan<Save>> {
        let (edit, respelt) = match seen {
            Some(seen) => (self.substitution.edit(&seen.document, self.backslash_literal)?, seen.respelt),
            None => (None, None),
        };
        Ok(named(plan_diff(edit, self.show_changes, "Changes would have been made"), respelt))
    }

    fn apply(&self, save: Save, cx: &Context, report: &mut Report) -> Result<()> {
        save.take(cx, report)
    }
}
