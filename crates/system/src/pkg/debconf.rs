//! `debconf`: answers to the questions that Debian's packages ask.

use brine_config::SaltEnv;
use brine_job::{Job, function, state};
use brine_os::process;
use brine_state::{Context, Plan, Report, State};
use brine_value::{Dict, Error, Result, Value};

use super::tool::tool;
use crate::arguments::{is_not_a_dict, template_context, warn_of_unused};
use crate::source::{Source, default_env};

struct Answer {
    package: String,
    question: String,
    kind: String,
    value: String,
}

impl Answer {
    fn row(&self) -> Vec<&String> {
        vec![&self.question, &self.kind, &self.value]
    }

    fn store(&self, job: &Job) -> Result<()> {
        let Self { package, question, kind, value } = self;
        let is_word = |word: &&String| !word.is_empty() && !word.contains(char::is_whitespace);
        if ![package, question, kind].iter().all(is_word) || value.contains('\n') || value.ends_with('\\') {
            return Err(Error::invocation(format!(
                "The answer to '{question}' does not fit on one line of selections"
            )));
        }
        store(job, format!("{package} {question} {kind} {value}\n"))
    }

    fn shown(&self) -> &str {
        if self.kind == "password" { "(password hidden)" } else { &self.value }
    }
}

fn answers(job: &Job) -> Result<Vec<Answer>> {
    if process::which("debconf-get-selections").is_none() {
        return Err(Error::execution(
            "The debconfmod module could not be loaded: debconf-utils is not installed.",
        ));
    }
    // With input, the output is kept out of the log; it holds passwords.
    let listing = tool(job, &["debconf-get-selections"]).input("").output()?;
    let answer = |line: &str| {
        let mut fields = line.splitn(4, '\t').map(str::to_owned);
        let (package, question, kind) = (fields.next()?, fields.next()?, fields.next()?);
        Some(Answer { package, question, kind, value: fields.next().unwrap_or_default() })
    };
    Ok(listing.lines().filter(|line| !line.starts_with('#')).filter_map(answer).collect())
}

fn store(job: &Job, selections: String) -> Result<()> {
    tool(job, &["debconf-set-selections"]).input(selections).succeed()
}

/// An engine and its variables.
type Template<'a> = (&'a str, Dict);

/// Returns whether there is such a file.
fn store_file(job: &Job, url: &str, env: &SaltEnv, template: Option<Template<'_>>) -> Result<bool> {
    let source = Source::new(url, env)?;
    let Some(contents) = source.read(job)? else { return Ok(false) };
    let rendered =
        template.map(|(engine, context)| source.render(job, engine, &contents, env, &context)).transpose()?;
    store(job, String::from_utf8_lossy(rendered.as_deref().unwrap_or(&contents)).into_owned()).map(|()| true)
}

/// The `debconf` argument of an install.
pub fn preseed(job: &Job, url: Option<&str>, env: &SaltEnv) -> Result<()> {
    match url.filter(|url| !url.is_empty()) {
        Some(url) if !store_file(job, url, env, None)? => {
            Err(Error::execution(format!("The debconf file {} was not found", brine_os::http::redact(url))))
        }
        _ => Ok(()),
    }
}

/// Lists every package's questions, each with its type and answer.
#[function("debconf.get_selections")]
fn get_selections(job: &Job, #[default(true)] fetchempty: bool) -> Result<Dict> {
    let by_package = Dict::new();
    for answer in answers(job)?.iter().filter(|answer| fetchempty || !answer.value.is_empty()) {
        let rows =
            by_package.get(&answer.package).and_then(|rows| rows.as_list().cloned()).unwrap_or_default();
        rows.push(answer.row());
        by_package.insert(&answer.package, rows);
    }
    Ok(by_package)
}

/// Lists one package's questions, each with its type and answer; or `None`.
#[function("debconf.show", example = "tzdata")]
fn show(job: &Job, name: String) -> Result<Option<Value>> {
    Ok(get_selections(job, true)?.get(&name))
}

/// Answers one question. Further words are part of the value.
#[function("debconf.set", example = "tzdata tzdata/Areas select Europe")]
fn set(
    job: &Job,
    package: String,
    question: String,
    r#type: String,
    value: String,
    #[args] extra: Vec<String>,
) -> Result<bool> {
    let value = [vec![value], extra].concat().join(" ");
    Answer { package, question, kind: r#type, value }.store(job).map(|()| true)
}

/// Sets the answers in a file of selections. Returns whether there is such a file.
#[function("debconf.set_file", example = "salt://answers/mysql")]
fn set_file(job: &Job, path: String, saltenv: Option<SaltEnv>, #[kwargs] kwargs: Dict) -> Result<bool> {
    warn_of_unused("debconf.set_file", &kwargs);
    store_file(job, &path, &saltenv.map_or_else(|| default_env(job), Ok)?, None)
}

/// As `debconf.set_file`, with the file rendered as a template first.
#[function("debconf.set_template", example = "salt://answers/mysql jinja None None")]
fn set_template(
    job: &Job,
    path: String,
    template: String,
    context: Option<Dict>,
    defaults: Option<Dict>,
    saltenv: Option<SaltEnv>,
    #[kwargs] kwargs: Dict,
) -> Result<bool> {
    kwargs.update(&template_context(defaults.as_ref(), context.as_ref()));
    store_file(job, &path, &saltenv.map_or_else(|| default_env(job), Ok)?, Some((&template, kwargs)))
}

/// Sets the answers in a file of selections, which may be a template. It does so on every run.
#[state("debconf.set_file", example = "mysql source=salt://answers/mysql")]
struct SetFile {
    _name: String,
    source: String,
    template: Option<String>,
    #[default(())]
    context: Value,
    #[default(())]
    defaults: Value,
    #[kwargs]
    kwargs: Dict,
}

impl State for SetFile {
    type Seen = ();
    type Step = ();

    fn observe(&self, _: &Context) -> Result<()> {
        match [("Context", &self.context), ("Defaults", &self.defaults)]
            .into_iter()
            .find(|(_, it)| is_not_a_dict(it))
        {
            Some((name, _)) => Err(Error::invocation(format!("{name} must be formed as a dict"))),
            None => Ok(()),
        }
    }

    fn plan(&self, (): ()) -> Result<Plan<()>> {
        Ok(Plan {
            steps: vec![()],
            preview: Report::pending("Debconf selections would have been set."),
            report: Report::success("Debconf selections were set."),
        })
    }

    fn apply(&self, (): (), cx: &Context, _: &mut Report) -> Result<()> {
        let variables = self.kwargs.shallow_copy();
        variables.update(&template_context(self.defaults.as_dict(), self.context.as_dict()));
        let template = self.template.as_deref().map(|engine| (engine, variables));
        if store_file(cx.job(), &self.source, cx.saltenv(), template)? {
            return Ok(());
        }
        Err(Error::execution("Unable to set debconf selections from file."))
    }
}

/// Answers a package's questions. `data` maps each question to its `type` and `value`.
#[state("debconf.set", example = "tzdata data='{tzdata/Areas: {type: select, value: Europe}}'")]
struct Set {
    name: String,
    data: Dict,
    #[kwargs]
    kwargs: Dict,
}

impl Set {
    fn answer(&self, question: &Value, entry: &Value) -> Result<Answer> {
        let (Some(kind), Some(value)) = (entry.get("type").map(|kind| kind.to_string()), entry.get("value"))
        else {
            return Err(Error::invocation(format!(
                "The answer to '{question}' needs a 'type' and a 'value'"
            )));
        };
        let value = match kind.as_str() {
            "boolean" => (value.is_truthy() && !value.to_string().eq_ignore_ascii_case("false")).to_string(),
            _ => value.to_string(),
        };
        Ok(Answer { package: self.name.clone(), question: question.to_string(), kind, value })
    }
}

impl State for Set {
    type Seen = Vec<Answer>;
    type Step = Answer;

    fn observe(&self, cx: &Context) -> Result<Vec<Answer>> {
        warn_of_unused("debconf.set", &self.kwargs);
        answers(cx.job())
    }

    fn plan(&self, current: Vec<Answer>) -> Result<Plan<Answer>> {
        let wanted: Result<Vec<_>> =
            self.data.entries().iter().map(|(question, entry)| self.answer(question, entry)).collect();
        let is_set = |answer: &Answer| {
            current.iter().any(|known| known.package == self.name && known.row() == answer.row())
        };
        let (kept, steps): (Vec<_>, Vec<_>) = wanted?.into_iter().partition(is_set);
        if steps.is_empty() {
            return Ok(Plan::settled(Report::success("All specified answers are already set")));
        }
        let kept: String = kept.iter().flat_map(|answer| [answer.question.as_str(), " "]).collect();
        let comment = if kept.is_empty() { kept } else { format!("Unchanged answers: {kept}") };
        let changes = steps.iter().map(|answer| (&answer.question, format!("New value: {}", answer.shown())));
        Ok(Plan {
            preview: Report::pending(&comment).with_changes(changes.collect()),
            report: Report::success(comment),
            steps,
        })
    }

    fn apply(&self, answer: Answer, cx: &Context, report: &mut Report) -> Result<()> {
        let stored = answer.store(cx.job());
        report
            .changes
            .insert(&answer.question, if stored.is_ok() { answer.shown() } else { "Failed to set!" });
        stored.map_err(|error| Error::execution(format!("Some settings failed to be applied.\n{error}")))
    }
}
