//! `file.blockreplace`.

use brine_job::{Job, Parameters, function, state};
use brine_state::{Context, Plan, Report, State};
use brine_text::regex::{Flags, Regex};
use brine_value::{Error, Result, Value};

use super::passages::Sources;
use super::save::Backup;
use super::{
    Document, Edit, Save, Seen, accumulated, check_target, lines, newline_of, plan_diff, shown, terminate,
};
use crate::file::path::UserPath;
use crate::file::states::named;

#[derive(Parameters)]
struct Block {
    #[default("#-- start managed zone --")]
    marker_start: String,
    #[default("#-- end managed zone --")]
    marker_end: String,
    #[default("")]
    content: String,
    #[default(false)]
    append_if_not_found: bool,
    #[default(false)]
    prepend_if_not_found: bool,
    #[default(".bak")]
    backup: Backup,
}

/// The line beside which a missing block goes.
#[derive(Parameters)]
struct Anchor {
    insert_before_match: Option<Value>,
    insert_after_match: Option<Value>,
}

enum Placement {
    Nowhere,
    Start,
    End,
    Before(Regex),
    After(Regex),
}

impl Placement {
    fn new(block: &Block, anchor: &Anchor) -> Result<Self> {
        let compile = |given: &Option<Value>, argument: &str| {
            let expected = || Error::execution(format!("RegEx expected in {argument} parameter."));
            let given = given.as_ref().filter(|given| given.is_truthy());
            given.map(|given| Regex::new(given.as_str().ok_or_else(expected)?, Flags::NONE)).transpose()
        };
        let asked = [
            block.prepend_if_not_found.then_some(Self::Start),
            block.append_if_not_found.then_some(Self::End),
            compile(&anchor.insert_before_match, "insert_before_match")?.map(Self::Before),
            compile(&anchor.insert_after_match, "insert_after_match")?.map(Self::After),
        ];
        let mut asked = asked.into_iter().flatten();
        match (asked.next(), asked.next()) {
            (first, None) => Ok(first.unwrap_or(Self::Nowhere)),
            _ => Err(Error::invocation(
                "Only one of append_if_not_found, prepend_if_not_found, insert_before_match, and insert_after_match is permitted",
            )),
        }
    }

    /// What comes before the new block, and what after.
    fn split<'a>(&self, text: &'a str) -> Result<Option<(&'a str, &'a str)>> {
        let (pattern, is_after) = match self {
            Self::Nowhere => return Ok(None),
            Self::Start => return Ok(Some(("", text))),
            Self::End => return Ok(Some((text, ""))),
            Self::Before(pattern) => (pattern, false),
            Self::After(pattern) => (pattern, true),
        };
        let mut offset = 0;
        for line in lines(text) {
            if pattern.search(line)?.is_some() {
                return Ok(text.split_at_checked(if is_after { offset + line.len() } else { offset }));
            }
            offset += line.len();
        }
        Ok(None)
    }
}

impl Block {
    fn edit(
        &self,
        document: &Document,
        content: &str,
        append_newline: Option<bool>,
        anchor: &Anchor,
    ) -> Result<Option<Edit>> {
        let (placement, newline) = (Placement::new(self, anchor)?, newline_of(document.text()));
        let mut body = content.replace("\r\n", "\n").replace('\n', newline);
        if append_newline.unwrap_or(!content.ends_with('\n')) {
            body.push_str(newline);
        }
        let text = match self.refill(document.text(), &body)? {
            Some(text) => text,
            None => {
                let missing =
                    || Error::execution("Cannot edit marked block. Markers were not found in file.");
                let (head, tail) = placement.split(document.text())?.ok_or_else(missing)?;
                let mut text = head.to_owned();
                terminate(&mut text);
                let end = self.marker_end.trim_end_matches(['\r', '\n']);
                text.extend([self.marker_start.as_str(), newline, body.as_str(), end, newline, tail]);
                text
            }
        };
        Ok(document.edit(&text)?.map(|edit| edit.backed_up(&self.backup)))
    }

    /// The text with `body` in each of its blocks, if it has any.
    fn refill(&self, text: &str, body: &str) -> Result<Option<String>> {
        let (mut filled, mut is_inside, mut has_block) = (String::with_capacity(text.len()), false, false);
        for line in lines(text) {
            let is_start = line.contains(&self.marker_start);
            if is_start || !is_inside {
                is_inside |= is_start;
                filled.push_str(line);
            } else if let Some(end) = line.find(&self.marker_end).and_then(|at| line.get(at..)) {
                filled.extend([body, end.trim_end_matches(['\r', '\n']), newline_of(text)]);
                brine_text::check_size(filled.len())?;
                (is_inside, has_block) = (false, true);
            }
        }
        if is_inside {
            return Err(Error::execution(
                "Unterminated marked block. End of file reached before marker_end.",
            ));
        }
        Ok(has_block.then_some(filled))
    }
}

/// Puts `content` between the lines that hold `marker_start` and `marker_end`, as the state
/// `file.blockreplace` does, and returns the diff.
#[function("file.blockreplace", example = "/etc/hosts '# start' '# end' '10.0.0.1 db' True")]
fn blockreplace(
    job: &Job,
    path: UserPath,
    #[flatten] block: Block,
    #[default(false)] dry_run: bool,
    #[default(true)] show_changes: bool,
    #[default(false)] append_newline: Option<bool>,
    #[flatten] anchor: Anchor,
) -> Result<Value> {
    let edit = block.edit(&Document::read_text(&path, None)?, &block.content, append_newline, &anchor)?;
    edit.iter().filter(|_| !dry_run).try_for_each(|edit| edit.save(job))?;
    Ok(shown(edit.as_ref(), show_changes))
}

/// Keeps the part of a file between the lines that hold `marker_start` and `marker_end`.
///
/// It holds `content`, then the file's accumulators, then the rendered `source` or `sources`. A file
/// without the markers fails, unless `append_if_not_found`, `prepend_if_not_found`,
/// `insert_before_match` or `insert_after_match` says where they go. `append_newline` forces or
/// forbids a newline before the end marker; by default there is one if the content lacks it.
#[state("file.blockreplace")]
struct BlockReplace {
    name: UserPath,
    #[flatten]
    block: Block,
    #[flatten]
    sources: Sources,
    #[default(true)]
    show_changes: bool,
    append_newline: Option<bool>,
    #[flatten]
    anchor: Anchor,
}

fn in_block(error: Error) -> Error {
    Error::execution(format!("Encountered error managing block: {error}. See the log for details."))
}

impl State for BlockReplace {
    type Seen = (Seen, String);
    type Step = Save;

    fn observe(&self, cx: &Context) -> Result<Self::Seen> {
        self.sources.check()?;
        check_target(&self.name, "file.blockreplace")?;
        let mut content = self.block.content.clone();
        for chunk in accumulated::for_state(cx, &self.name) {
            content.extend([if content.is_empty() { "" } else { "\n" }, chunk.to_string().as_str()]);
        }
        content.extend(self.sources.render(cx, &self.name)?);
        let document = Document::read_text(&self.name, None).map_err(in_block)?;
        Ok((Seen::of(document, &self.name, cx), content))
    }

    fn plan(&self, (seen, content): Self::Seen) -> Result<Plan<Save>> {
        let edit =
            self.block.edit(&seen.document, &content, self.append_newline, &self.anchor).map_err(in_block)?;
        Ok(named(plan_diff(edit, self.show_changes, "Changes would be made"), seen.respelt))
    }

    fn apply(&self, save: Save, cx: &Context, report: &mut Report) -> Result<()> {
        save.take(cx, report).map_err(in_block)
    }
}
