//! `file.append`.

use brine_files::read_whole;
use brine_job::state;
use brine_state::{Context, Plan, Report, State};
use brine_text::methods::splitlines;
use brine_text::regex::{Flags, Regex};
use brine_value::{Error, Result, Value};

use super::{named, refused, respelt};
use crate::arguments::changed;
use crate::file::edit::Form;
use crate::file::edit::passages::{Sources, holds_words};
use crate::file::path::{At, UserPath};
use crate::file::permissions::Permissions;
use crate::file::{diff, tree, write};

/// Adds `text`, or the rendered `source` or `sources`, to the end of a file that does not hold it
/// yet. `text` may be a list, whose items are looked for one by one. Whitespace does not count in
/// the search, unless `ignore_whitespace` is false.
#[state("file.append")]
struct Append {
    name: UserPath,
    text: Option<Value>,
    #[default(false)]
    makedirs: bool,
    #[flatten]
    sources: Sources,
    #[default(true)]
    ignore_whitespace: bool,
    #[default(true)]
    show_changes: bool,
}

struct Seen {
    current: Option<Vec<u8>>,
    has_folder: bool,
    /// A dry run of a file that is yet to be made does not mind that these cannot be had.
    passages: Result<Vec<String>>,
    respelt: Option<Value>,
}

enum Step {
    Create,
    Add { lines: Vec<String>, diff: String },
}

impl State for Append {
    type Seen = Seen;
    type Step = Step;

    fn observe(&self, cx: &Context) -> Result<Seen> {
        self.name.check_given("file.append")?;
        self.sources.check()?;
        self.name.check_absolute()?;
        let passages = self.sources.or_text(self.text.as_ref(), cx, &self.name).and_then(|passages| {
            passages.ok_or_else(|| Error::invocation("No text found to append. Nothing appended"))
        });
        let current = self.name.exists().then(|| read_whole(&self.name)).transpose()?;
        Ok(Seen {
            current,
            has_folder: self.name.folder().is_dir(),
            passages,
            respelt: respelt(cx, &self.name),
        })
    }

    fn plan(&self, Seen { current, has_folder, passages, respelt }: Seen) -> Result<Plan<Step>> {
        let name = &self.name;
        let Some(current) = current else {
            let preview = changed(None, format!("File {name} is set to be created"), "new", name);
            let plan = match passages {
                _ if !has_folder && !self.makedirs => {
                    refused(preview, Error::execution(format!("{name}: file not found")))
                }
                Err(cause) => refused(preview, cause),
                Ok(passages) => {
                    let Plan { steps, report, .. } = self.plan_additions(b"", &passages);
                    Plan { steps: [Step::Create].into_iter().chain(steps).collect(), preview, report }
                }
            };
            return Ok(named(plan, respelt));
        };
        Ok(named(self.plan_additions(&current, &passages?), respelt))
    }

    fn apply(&self, step: Step, cx: &Context, report: &mut Report) -> Result<()> {
        match step {
            Step::Create => {
                tree::make_folders(cx.job(), self.name.folder(), &Permissions::default())?;
                write::touch(cx.job(), &self.name, None, None).at(&self.name)
            }
            Step::Add { lines, diff } => {
                write::append_lines(&self.name, &lines)?;
                report.changes.insert("diff", diff);
                Ok(())
            }
        }
    }
}

impl Append {
    fn plan_additions(&self, current: &[u8], passages: &[String]) -> Plan<Step> {
        let (name, text) = (&self.name, Form::guess(current).1);
        let mut lines = Vec::new();
        for passage in passages {
            if !self.holds(&text, passage) {
                lines.extend(splitlines(passage, false).into_iter().map(str::to_owned));
            }
        }
        if lines.is_empty() {
            return Plan::settled(Report::success(format!("File {name} is in correct state")));
        }
        let diff = if diff::is_binary(current) {
            "Replace binary file".to_owned()
        } else if self.show_changes {
            let old = splitlines(&text, false);
            let new: Vec<_> = old.iter().copied().chain(lines.iter().map(String::as_str)).collect();
            diff::unified(&old, &new, ["", ""]).join("\n")
        } else {
            diff::HIDDEN.to_owned()
        };
        Plan {
            preview: changed(None, format!("File {name} is set to be updated"), "diff", &diff),
            report: Report::success(format!("Appended {} lines", lines.len())),
            steps: vec![Step::Add { lines, diff }],
        }
    }

    fn holds(&self, text: &str, passage: &str) -> bool {
        if self.ignore_whitespace {
            return holds_words(text, passage);
        }
        // Salt takes the text for a pattern here, and what it found that way stays found.
        let as_pattern = || Regex::new(passage, Flags::MULTILINE).ok()?.search(text).ok()?.map(drop);
        text.contains(passage) || as_pattern().is_some()
    }
}
