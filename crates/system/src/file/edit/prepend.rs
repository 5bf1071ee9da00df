//! `file.prepend`.

use brine_job::state;
use brine_state::{Context, Plan, Report, State};
use brine_text::methods::splitlines;
use brine_value::{Error, Result, Value};

use super::passages::{Sources, holds_words};
use super::{Document, Save, Seen, newline_of, not_found};
use crate::arguments::changed;
use crate::file::path::UserPath;
use crate::file::permissions::Permissions;
use crate::file::states::{named, refused};
use crate::file::{diff, tree};

/// Adds `text`, or the rendered `source` or `sources`, to the start of a file that does not hold it
/// yet. `text` may be a list, whose items are looked for one by one, whitespace aside. With `header`,
/// all of it is added unless the file starts with it. A missing file is made.
#[state("file.prepend")]
struct Prepend {
    name: UserPath,
    text: Option<Value>,
    #[default(false)]
    makedirs: bool,
    #[flatten]
    sources: Sources,
    #[default(false)]
    header: bool,
    #[default(true)]
    show_changes: bool,
}

impl Prepend {
    /// A dry run of a file that is yet to be made does not mind that these cannot be had.
    fn passages(&self, cx: &Context) -> Result<Vec<String>> {
        if !self.makedirs && !self.name.folder().is_dir() {
            return Err(not_found(&self.name));
        }
        let passages = self.sources.or_text(self.text.as_ref(), cx, &self.name)?;
        passages.ok_or_else(|| Error::invocation("No text found to prepend. Nothing prepended"))
    }

    fn plan_additions(&self, document: &Document, passages: &[String]) -> Result<Plan<Save>> {
        let (name, text, mut lines) = (&self.name, document.text(), Vec::new());
        for passage in passages {
            if self.header || !holds_words(text, passage) {
                lines.extend(splitlines(passage, false));
            }
        }
        if self.header && text.lines().take(lines.len()).eq(lines.iter().copied()) {
            lines.clear();
        }
        let new: String = lines.iter().flat_map(|line| [*line, newline_of(text)]).chain([text]).collect();
        let Some(edit) = document.edit(&new)? else {
            return Ok(Plan::settled(Report::success(format!("File {name} is in correct state"))));
        };
        let diff = if self.show_changes { edit.diff() } else { diff::HIDDEN };
        let preview = changed(None, format!("File {name} is set to be updated"), "diff", diff);
        let report = changed(Some(true), format!("Prepended {} lines", lines.len()), "diff", diff);
        Ok(edit.plan(preview, report))
    }
}

impl State for Prepend {
    type Seen = (Seen, Result<Vec<String>>);
    type Step = Save;

    fn observe(&self, cx: &Context) -> Result<Self::Seen> {
        self.name.check_given("file.prepend")?;
        self.sources.check()?;
        self.name.check_absolute()?;
        Ok((Seen::of(Document::read(&self.name, None)?, &self.name, cx), self.passages(cx)))
    }

    fn plan(&self, (Seen { document, respelt }, passages): Self::Seen) -> Result<Plan<Save>> {
        let plan = passages.and_then(|passages| self.plan_additions(&document, &passages));
        if document.exists() {
            return Ok(named(plan?, respelt));
        }
        let preview = changed(None, format!("File {} is set to be created", self.name), "new", &self.name);
        let plan = match plan {
            Ok(plan) if plan.steps.is_empty() => plan,
            Ok(plan) => Plan { preview, ..plan },
            Err(cause) => refused(preview, cause),
        };
        Ok(named(plan, respelt))
    }

    fn apply(&self, save: Save, cx: &Context, report: &mut Report) -> Result<()> {
        if self.makedirs {
            tree::make_folders(cx.job(), self.name.folder(), &Permissions::default())?;
        }
        save.take(cx, report)
    }
}
