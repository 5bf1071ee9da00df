//! `test.*`: states that only pretend, for trying requisites and trees out.

use std::convert::Infallible;

use brine_job::{Parameters, state};
use brine_value::{Dict, Error, Result, Value, dict};

use super::inert;
use crate::{Plan, Report};

/// A list of lines is joined. Anything else that is not text reaches the result as it is.
fn report(result: Option<bool>, comment: &Value) -> Report {
    match comment {
        Value::List(lines) => {
            Report::new(result, lines.items().iter().map(Value::to_string).collect::<Vec<_>>().join("\n"))
        }
        text if text.as_str().is_some() => Report::new(result, text.to_string()),
        other => Report { extra: dict! { "comment" => other }, ..Report::new(result, other.to_string()) },
    }
}

fn pretended_changes() -> Dict {
    dict! { "testing" => dict! { "old" => "Unchanged", "new" => "Something pretended to change" } }
}

#[derive(Parameters)]
struct Pretence {
    _name: Value,
    #[kwargs]
    kwargs: Dict,
}

impl Pretence {
    fn report(&self, succeeds: bool) -> Report {
        let usual = || Value::from(if succeeds { "Success!" } else { "Failure!" });
        report(Some(succeeds), &self.kwargs.get("comment").unwrap_or_else(usual))
    }

    fn with_changes(&self, succeeds: bool) -> Plan<Infallible> {
        let outcome = if succeeds { "successful" } else { "failed" };
        let preview = Report::pending(format!("If we weren't testing, this would be {outcome} with changes"));
        Plan {
            steps: Vec::new(),
            preview: preview.with_changes(pretended_changes()),
            report: self.report(succeeds).with_changes(pretended_changes()),
        }
    }
}

/// Does nothing and succeeds. It can hold requisites, or stand in for a state left out.
#[state("test.nop")]
struct Nop {
    _name: Value,
    #[kwargs]
    _kwargs: Dict,
}

inert!(Nop, |_, _| Plan::settled(Report::success("Success!")));

/// Succeeds and reports no changes. `comment` replaces its comment.
#[state("test.succeed_without_changes")]
struct SucceedWithoutChanges {
    #[flatten]
    pretence: Pretence,
}

inert!(SucceedWithoutChanges, |this, _| Plan::settled(this.pretence.report(true)));

/// Fails and reports no changes. `comment` replaces its comment.
#[state("test.fail_without_changes")]
struct FailWithoutChanges {
    #[flatten]
    pretence: Pretence,
}

inert!(FailWithoutChanges, |this, _| Plan {
    steps: Vec::new(),
    preview: Report::failure("If we weren't testing, this would be a failure!"),
    report: this.pretence.report(false),
});

/// Succeeds and reports changes. `comment` replaces its comment.
#[state("test.succeed_with_changes")]
struct SucceedWithChanges {
    #[flatten]
    pretence: Pretence,
}

inert!(SucceedWithChanges, |this, _| this.pretence.with_changes(true));

/// Fails and reports changes. `comment` replaces its comment.
#[state("test.fail_with_changes")]
struct FailWithChanges {
    #[flatten]
    pretence: Pretence,
}

inert!(FailWithChanges, |this, _| this.pretence.with_changes(false));

/// Reports what it is told to. `changes` and `result` are each True, False or 'Random'.
///
/// A dry run fails only if `result` is False and `allow_test_mode_failure` is set.
#[state("test.configurable_test_state")]
struct Configurable {
    _name: Value,
    #[default(true)]
    changes: Value,
    #[default(true)]
    result: Value,
    #[default("")]
    comment: Value,
    warnings: Option<Value>,
    #[default(false)]
    allow_test_mode_failure: bool,
}

inert!(Configurable, |this, _| this.pretend()?);

impl Configurable {
    fn pretend(&self) -> Result<Plan<Infallible>> {
        let changes = if choose("changes", &self.changes)? { pretended_changes() } else { Dict::new() };
        let real = report(Some(choose("result", &self.result)?), &self.comment);
        let foreseen = if self.allow_test_mode_failure && self.result.as_bool() == Some(false) {
            Some(false)
        } else {
            (self.changes.as_bool() == Some(false)).then_some(true)
        };
        let comment = if self.comment.is_truthy() { self.comment.clone() } else { "This is a test".into() };
        let warnings = match &self.warnings {
            Some(one) if one.as_str().is_some() => Some(Value::from(vec![one])),
            None | Some(Value::List(_)) => self.warnings.clone(),
            Some(_) => return Err(invalid("warnings", "a string or a list of strings")),
        };
        let [preview, report] = [report(foreseen, &comment), real].map(|report| {
            if let Some(warnings) = &warnings {
                report.extra.insert("warnings", warnings);
            }
            report.with_changes(changes.clone())
        });
        Ok(Plan { steps: Vec::new(), preview, report })
    }
}

fn choose(option: &str, given: &Value) -> Result<bool> {
    let random =
        || given.as_str().filter(|word| word.eq_ignore_ascii_case("random")).map(|_| fastrand::bool());
    given.as_bool().or_else(random).ok_or_else(|| invalid(option, "either True, False, or 'Random'"))
}

fn invalid(option: &str, wanted: &str) -> Error {
    Error::invocation(format!(
        "You have specified the state option '{option}' with invalid arguments. It must be {wanted}"
    ))
}

/// Succeeds with `text` as its comment.
#[state("test.show_notification")]
struct ShowNotification {
    _name: Value,
    text: Option<Value>,
    #[kwargs]
    _kwargs: Dict,
}

inert!(ShowNotification, |this, _| {
    let text = this.text.as_ref().filter(|text| text.is_truthy());
    Plan::settled(report(
        Some(true),
        text.ok_or_else(|| Error::invocation("Missing required argument text."))?,
    ))
});

/// Reports which watched states changed. `result`, `comment` and `changes` replace its own.
#[state("test.mod_watch")]
struct ModWatch {
    _name: Value,
    _sfun: Option<Value>,
    #[kwargs]
    kwargs: Dict,
}

inert!(ModWatch, |Self { kwargs, .. }, cx| {
    let result = kwargs.get("result").map_or(Ok(Some(true)), |result| result.to())?;
    let comment = kwargs.get("comment").unwrap_or_else(|| "Watch statement fired.".into());
    let changes = match kwargs.get("changes") {
        Some(Value::Dict(changes)) => changes,
        Some(_) => {
            return Err(Error::invocation(
                "An exception occurred in this state: 'Changes' should be a dictionary.",
            ));
        }
        None => {
            let field = |low: &Dict, key| low.get(key).unwrap_or_default();
            let label = |low: &Dict| format!("{}: {}", field(low, "state"), field(low, "__id__"));
            dict! { "Requisites with changes" => cx.watched_changes().iter().map(label).collect::<Vec<_>>() }
        }
    };
    Plan::settled(report(result, &comment).with_changes(changes))
});
