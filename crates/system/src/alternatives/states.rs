//! The `alternatives` states, as Salt 3007 last had them.

use brine_job::state;
use brine_state::{Context, Plan, Report, State};
use brine_value::{Dict, Error, Result, Value, dict};

use super::{check_exists, run};

fn current(name: &str) -> Option<String> {
    super::current(name).map(|path| path.display().to_string())
}

/// Whether a path is one of the choices, and where the alternative leads now.
type Choice = (bool, Option<String>);

fn choice(cx: &Context, name: &str, path: &str) -> Result<Choice> {
    Ok((check_exists(cx.job(), name.to_owned(), path.to_owned())?, current(name)))
}

/// One step if there is something `pending`, or else none. Salt repeats the arguments in the result.
fn plan(outcome: Report, arguments: &Dict) -> Plan<()> {
    let with_arguments = |report: Report| Report { extra: arguments.shallow_copy(), ..report };
    match outcome.result {
        None => Plan {
            steps: vec![()],
            preview: with_arguments(outcome),
            report: with_arguments(Report::success("")),
        },
        Some(_) => Plan::settled(with_arguments(outcome)),
    }
}

/// Adds `path` to the choices of the alternative `name`, whose users call `link`.
#[state("alternatives.install", example = "editor link=/usr/bin/editor path=/usr/bin/emacs priority=50")]
struct Install {
    name: String,
    link: String,
    path: String,
    priority: Value,
}

impl Install {
    fn arguments(&self) -> Dict {
        dict! { "name" => &self.name, "link" => &self.link, "path" => &self.path, "priority" => &self.priority }
    }
}

impl State for Install {
    type Seen = Choice;
    type Step = ();

    fn observe(&self, cx: &Context) -> Result<Choice> {
        choice(cx, &self.name, &self.path)
    }

    fn plan(&self, (exists, _): Choice) -> Result<Plan<()>> {
        let Self { name, path, priority, .. } = self;
        let outcome = if exists {
            Report::success(format!("Alternative {path} for {name} is already registered"))
        } else {
            Report::pending(format!("Alternative will be set for {name} to {path} with priority {priority}"))
        };
        Ok(plan(outcome, &self.arguments()))
    }

    fn apply(&self, (): (), cx: &Context, report: &mut Report) -> Result<()> {
        let Self { name, link, path, priority } = self;
        run(cx.job(), &["--install", link, name, path, &priority.to_string()])?.map_err(|complaint| {
            Error::execution(format!("Alternative for {name} not installed: {complaint}"))
        })?;
        report.changes = self.arguments();
        report.comment = if current(name).as_ref() == Some(path) {
            format!("Alternative for {name} set to path {path} with priority {priority}")
        } else {
            format!(
                "Alternative {path} for {name} registered with priority {priority} and not set to default"
            )
        };
        Ok(())
    }
}

/// Removes `path` from the choices of the alternative `name`.
#[state("alternatives.remove", example = "editor path=/usr/bin/emacs")]
struct Remove {
    name: String,
    path: String,
}

impl State for Remove {
    type Seen = Choice;
    type Step = ();

    fn observe(&self, cx: &Context) -> Result<Choice> {
        choice(cx, &self.name, &self.path)
    }

    fn plan(&self, seen: Choice) -> Result<Plan<()>> {
        let name = &self.name;
        let outcome = match seen {
            (true, _) => Report::pending(format!("Alternative for {name} will be removed")),
            (_, Some(path)) => {
                Report::success(format!("Alternative for {name} is set to it's default path {path}"))
            }
            (_, None) => Report::failure(format!("Alternative for {name} doesn't exist")),
        };
        Ok(plan(outcome, &dict! { "path" => &self.path }))
    }

    fn apply(&self, (): (), cx: &Context, report: &mut Report) -> Result<()> {
        let Self { name, path } = self;
        run(cx.job(), &["--remove", name, path])?.map_err(Error::execution)?;
        report.comment = format!("Alternative for {name} removed");
        if let Some(fallback) = current(name) {
            report.comment.push_str(&format!(". Falling back to path {fallback}"));
            report.changes.insert("path", fallback);
        }
        Ok(())
    }
}

/// Lets priority pick the choice of the alternative `name`.
#[state("alternatives.auto", example = "editor")]
struct Auto {
    name: String,
}

impl State for Auto {
    type Seen = String;
    type Step = ();

    fn observe(&self, cx: &Context) -> Result<String> {
        super::output(cx.job(), &["--display", &self.name])
    }

    fn plan(&self, described: String) -> Result<Plan<()>> {
        let (name, status) = (&self.name, described.lines().next().unwrap_or_default());
        let outcome = if status.ends_with(" auto mode") || status.ends_with(" is auto.") {
            Report::success(format!("{name} already in auto mode"))
        } else {
            Report::pending(format!("{name} will be put in auto mode"))
        };
        Ok(plan(outcome, &Dict::new()))
    }

    fn apply(&self, (): (), cx: &Context, report: &mut Report) -> Result<()> {
        report.changes.insert("result", run(cx.job(), &["--auto", &self.name])?.map_err(Error::execution)?);
        Ok(())
    }
}

/// Picks `path`, which must be one of its choices, for the alternative `name`.
#[state("alternatives.set", example = "editor path=/usr/bin/emacs")]
struct Set {
    name: String,
    path: String,
}

impl State for Set {
    type Seen = Choice;
    type Step = ();

    fn observe(&self, cx: &Context) -> Result<Choice> {
        choice(cx, &self.name, &self.path)
    }

    fn plan(&self, (exists, current): Choice) -> Result<Plan<()>> {
        let Self { name, path } = self;
        let outcome = if current.as_ref() == Some(path) {
            Report::success(format!("Alternative for {name} already set to {path}"))
        } else if exists {
            Report::pending(format!("Alternative for {name} will be set to path {path}"))
        } else {
            Report::failure(format!("Alternative {path} for {name} doesn't exist"))
        };
        Ok(plan(outcome, &dict! { "path" => path }))
    }

    fn apply(&self, (): (), cx: &Context, report: &mut Report) -> Result<()> {
        let Self { name, path } = self;
        run(cx.job(), &["--set", name, path])?.map_err(|complaint| {
            Error::execution(format!("Alternative for {name} not updated: {complaint}"))
        })?;
        report.comment = format!("Alternative for {name} set to path {path}");
        report.changes.insert("path", path);
        Ok(())
    }
}
