//! States that check the answer to a query. They report no changes.

use std::time::Duration;

use brine_job::{Parameters, state};
use brine_state::{Context, Plan, Report, State};
use brine_text::regex::{Flags, Regex};
use brine_value::{Dict, Error, Result, Value, dict};

use super::{Exchange, has_no_error};
use crate::arguments::texts;

#[derive(Parameters)]
struct Expected {
    r#match: Option<String>,
    #[default("string")]
    match_type: String,
    status: Option<Value>,
    #[default("string")]
    status_type: String,
}

/// Whether one expectation was met, and the sentence that says so.
type Finding = (bool, String);

fn finding(found: bool, what: String) -> Finding {
    (found, format!("{what} was {}found.", if found { "" } else { "not " }))
}

fn is_in(pattern: &str, text: &str) -> Result<bool> {
    Ok(Regex::new(pattern, Flags::NONE)?.search(text)?.is_some())
}

impl Expected {
    fn in_text(&self, wanted: &str, text: &str) -> Result<Finding> {
        match self.match_type.as_str() {
            "string" => Ok(finding(text.contains(wanted), format!("Match text \"{wanted}\""))),
            "pcre" => Ok(finding(is_in(wanted, text)?, format!("Match pattern \"{wanted}\""))),
            other => Err(Error::invocation(format!("match_type must be string or pcre, not '{other}'"))),
        }
    }

    fn in_status(&self, wanted: &Value, status: String) -> Result<Finding> {
        match self.status_type.as_str() {
            "string" => Ok(finding(wanted.to_string() == status, format!("Status {wanted}"))),
            "pcre" => {
                Ok(finding(is_in(&wanted.to_string(), &status)?, format!("Status pattern \"{wanted}\"")))
            }
            "list" if texts(wanted).contains(&status) => Ok(finding(true, format!("Status {status}"))),
            "list" => Ok((false, format!("Statuses {wanted} were not found."))),
            other => {
                Err(Error::invocation(format!("status_type must be string, pcre or list, not '{other}'")))
            }
        }
    }

    fn judge(&self, answer: &Dict) -> Result<Report> {
        let field = |name: &str| answer.get(name).map(|value| value.to_string()).unwrap_or_default();
        let text = self.r#match.as_ref().map(|wanted| self.in_text(wanted, &field("text")));
        let status = self.status.as_ref().map(|wanted| self.in_status(wanted, field("status")));
        let (met, sentences): (Vec<bool>, Vec<String>) =
            text.into_iter().chain(status).collect::<Result<_>>()?;
        let report = Report::new(Some(!met.contains(&false)), sentences.join(" "));
        report.extra.insert("data", answer);
        Ok(report)
    }

    fn plan(&self) -> Result<Plan<()>> {
        // Judging no answer brings out a bad pattern or type before anything is sent.
        let preview = Report { result: None, ..self.judge(&Dict::new())? };
        if self.r#match.is_none() && self.status.is_none() {
            let comment = " Either match text (match) or a status code (status) is required.".into();
            return Ok(Plan::settled(Report { result: Some(false), comment, ..preview }));
        }
        Ok(Plan { steps: vec![()], preview, report: Report::success("") })
    }

    /// Asks `test_url`, if there is one, and nothing otherwise.
    fn rehearse(&self, preview: Report, exchange: &Exchange, cx: &Context) -> Report {
        if preview.result.is_some() {
            return preview;
        }
        let query = exchange.prepare(cx.job(), &dict! { "text" => true, "status" => true, "test" => true });
        let url =
            exchange.kwargs.get("test_url").map(|url| format!(", TEST URL WAS: {url}")).unwrap_or_default();
        match query.and_then(|query| self.judge(&query.send("")?)) {
            Ok(report) => {
                Report { result: None, comment: format!("{} (TEST MODE{url})", report.comment), ..report }
            }
            Err(error) => Report::failure(error.message),
        }
    }

    fn check(
        &self,
        exchange: &Exchange,
        cx: &Context,
        url: &str,
        patience: Duration,
        accepts: impl Fn(&Dict) -> bool,
    ) -> Result<Report> {
        let query = exchange.prepare(cx.job(), &dict! { "text" => true, "status" => true })?;
        self.judge(&exchange.ask(&query, url, patience, accepts)?)
    }
}

/// Makes an HTTP request, and succeeds if the answer has the text `match` and the code `status`.
///
/// Either is a regular expression if its `match_type` or `status_type` is `pcre`, and `status` is several
/// codes if its type is `list`. A request that has an error is repeated for `wait_for` seconds. A dry run
/// asks only `test_url`. The other arguments are those of the `http.query` function.
#[state("http.query", example = "https://example.com/health status=200")]
struct Queried {
    name: String,
    #[flatten]
    expected: Expected,
    wait_for: Option<Duration>,
    #[flatten]
    exchange: Exchange,
}

impl State for Queried {
    type Seen = ();
    type Step = ();

    fn observe(&self, _: &Context) -> Result<()> {
        Ok(())
    }

    fn plan(&self, (): ()) -> Result<Plan<()>> {
        self.expected.plan()
    }

    fn rehearse(&self, preview: Report, cx: &Context) -> Report {
        self.expected.rehearse(preview, &self.exchange, cx)
    }

    fn apply(&self, (): (), cx: &Context, report: &mut Report) -> Result<()> {
        *report = self.expected.check(
            &self.exchange,
            cx,
            &self.name,
            self.wait_for.unwrap_or_default(),
            has_no_error,
        )?;
        Ok(())
    }
}

/// Repeats the `http.query` state, `request_interval` seconds apart, until it succeeds or `wait_for`
/// seconds have passed.
#[state("http.wait_for_successful_query", example = "http://localhost:8080/health status=200 wait_for=60")]
struct Awaited {
    name: String,
    #[default(300)]
    wait_for: Duration,
    #[flatten]
    expected: Expected,
    #[flatten]
    exchange: Exchange,
}

impl State for Awaited {
    type Seen = ();
    type Step = ();

    fn observe(&self, _: &Context) -> Result<()> {
        Ok(())
    }

    fn plan(&self, (): ()) -> Result<Plan<()>> {
        self.expected.plan()
    }

    fn rehearse(&self, preview: Report, cx: &Context) -> Report {
        self.expected.rehearse(preview, &self.exchange, cx)
    }

    fn apply(&self, (): (), cx: &Context, report: &mut Report) -> Result<()> {
        let is_expected = |answer: &Dict| self.expected.judge(answer).is_ok_and(|it| it.result == Some(true));
        *report = self.expected.check(&self.exchange, cx, &self.name, self.wait_for, is_expected)?;
        Ok(())
    }
}
