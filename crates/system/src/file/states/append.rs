//! `file.append`.

use brine_files::read_whole;
use brine_job::state;
use brine_state::{Context, Plan, Report, State};
use brine_text::methods::splitlines;
use brine_text::regex::{Flags, Regex};
use brine_value::{Dict, Error, Result, Value};

use super::{named, refused, respelt};
use crate::arguments::{changed, template_context, texts};
use crate::file::path::{At, UserPath};
use crate::file::permissions::Permissions;
use crate::file::{diff, tree, write};
use crate::source::checksum::Verification;
use crate::source::{Place, Source};

/// Adds `text`, or the rendered `source` or `sources`, to the end of a file that does not hold it
/// yet. `text` may be a list, whose items are looked for one by one. Whitespace does not count in
/// the search, unless `ignore_whitespace` is false.
#[state("file.append")]
struct Append {
    name: UserPath,
    text: Option<Value>,
    #[default(false)]
    makedirs: bool,
    source: Option<String>,
    source_hash: Option<String>,
    #[default("jinja")]
    template: Value,
    sources: Option<Vec<String>>,
    source_hashes: Option<Vec<Option<String>>>,
    defaults: Option<Dict>,
    context: Option<Dict>,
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
        let sources = self.sources()?;
        self.name.check_absolute()?;
        let passages = match &self.text {
            _ if !sources.is_empty() => {
                sources.into_iter().map(|(url, hash)| self.render(cx, url, hash)).collect()
            }
            Some(Value::Bytes(bytes)) => Ok(vec![String::from_utf8_lossy(bytes).into_owned()]),
            Some(text) => Ok(texts(text)),
            None => Err(Error::invocation("No text found to append. Nothing appended")),
        };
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
    /// Each URL with its hash.
    fn sources(&self) -> Result<Vec<(&str, Option<&str>)>> {
        let (urls, hashes) =
            (self.sources.as_deref().unwrap_or_default(), self.source_hashes.as_deref().unwrap_or_default());
        match self.source.as_deref().filter(|url| !url.is_empty()) {
            Some(_) if !urls.is_empty() => {
                Err(Error::invocation("source and sources are mutually exclusive"))
            }
            _ if self.source_hash.is_some() && !hashes.is_empty() => {
                Err(Error::invocation("source_hash and source_hashes are mutually exclusive"))
            }
            Some(url) => Ok(vec![(url, self.source_hash.as_deref())]),
            None => Ok(urls
                .iter()
                .enumerate()
                .map(|(index, url)| (url.as_str(), hashes.get(index).and_then(Option::as_deref)))
                .collect()),
        }
    }

    fn render(&self, cx: &Context, url: &str, hash: Option<&str>) -> Result<String> {
        let (job, env) = (cx.job(), cx.saltenv());
        let source = Source::new(url, env)?;
        let unavailable = || Error::execution(format!("Failed to load template file {}", source.shown()));
        let path = source.fetch(job, true)?.ok_or_else(unavailable)?;
        if let Some(hash) = hash.filter(|hash| !hash.is_empty() && !matches!(source.place, Place::Server(_)))
            && !Verification::default().resolve(job, hash, self.name.as_str(), url, env)?.matches(&path)
        {
            return Err(unavailable().context("The source does not match its source_hash"));
        }
        let mut bytes = read_whole(&path)?;
        if self.template.is_truthy() {
            let variables = template_context(self.defaults.as_ref(), self.context.as_ref());
            bytes = source.render(job, &self.template.to_string(), &bytes, env, &variables)?;
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn plan_additions(&self, current: &[u8], passages: &[String]) -> Plan<Step> {
        let (name, text) = (&self.name, String::from_utf8_lossy(current));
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
            return has_lines_of(text, &passage.split_ascii_whitespace().collect::<Vec<_>>());
        }
        // Salt takes the text for a pattern here, and what it found that way stays found.
        let as_pattern = || Regex::new(passage, Flags::MULTILINE).ok()?.search(text).ok()?.map(drop);
        text.contains(passage) || as_pattern().is_some()
    }
}

/// Whether some whole lines of `text` are these words, with any whitespace or none between them.
fn has_lines_of(text: &str, words: &[&str]) -> bool {
    let fills_lines = |from: &str| {
        let rest = words.iter().try_fold(from, |rest, word| rest.trim_ascii_start().strip_prefix(word));
        rest.is_some_and(|rest| rest.split('\n').next().unwrap_or_default().trim_ascii().is_empty())
    };
    let mut rest = text.trim_ascii_start();
    while !fills_lines(rest) {
        let Some((_, after)) = rest.split_once('\n') else { return false };
        rest = after.trim_ascii_start();
    }
    !text.is_empty()
}
