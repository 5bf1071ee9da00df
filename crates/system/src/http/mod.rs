//! `http`: queries, and waiting for one to succeed.

mod bundle;
mod states;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use brine_filters::http::{KEYWORDS, POSITIONAL, Query};
use brine_job::{Job, Parameters, function};
use brine_render::Document;
use brine_value::{Args, Dict, Error, ErrorKind, Result, Value};

use crate::arguments::warn_of_unused;
use crate::default_env;
use crate::file::path::At;
use crate::file::write::overwrite;

/// Between attempts, unless `request_interval` is given.
const PAUSE: Duration = Duration::from_millis(100);
const NOT_IMPLEMENTED: [&str; 6] = ["cert", "cookies", "persist_session", "formdata", "stream", "handle"];
/// These choose among Python's clients, and hide values from log lines that Brine does not write.
const NEEDLESS: [&str; 3] = ["backend", "node", "hide_fields"];

/// What a query takes beyond the arguments of the `http_query` filter, which stay in `kwargs`.
#[derive(Parameters)]
struct Exchange {
    data_file: Option<PathBuf>,
    #[default(false)]
    data_render: bool,
    data_renderer: Option<String>,
    header_file: Option<PathBuf>,
    #[default(false)]
    header_render: bool,
    header_renderer: Option<String>,
    template_dict: Option<Dict>,
    auth: Option<Vec<String>>,
    opts: Option<Dict>,
    text_out: Option<PathBuf>,
    decode_out: Option<PathBuf>,
    headers_out: Option<PathBuf>,
    request_interval: Option<Duration>,
    #[kwargs]
    kwargs: Dict,
}

impl Exchange {
    /// `forced` arguments take the place of the user's.
    fn prepare(&self, job: &Job, forced: &Dict) -> Result<Query> {
        let unused = self.kwargs.shallow_copy();
        if let Some(name) = NOT_IMPLEMENTED.into_iter().find(|name| unused.flag(name)) {
            return Err(Error::invocation(format!("Brine's http.query does not implement '{name}'")));
        }
        let known = KEYWORDS.into_iter().chain(POSITIONAL);
        let arguments: Dict = known.filter_map(|name| Some((name, unused.remove(name)?))).collect();
        NEEDLESS.into_iter().for_each(|name| drop(unused.remove(name)));
        warn_of_unused("http.query", &unused);
        if let Some(path) = &self.data_file {
            arguments.insert("data", self.load(job, path, self.data_render, self.data_renderer.as_deref())?);
        }
        if let Some(path) = &self.header_file {
            match self.load(job, path, self.header_render, self.header_renderer.as_deref())? {
                Value::Dict(headers) => arguments.insert("header_dict", headers),
                text => arguments.insert("header_list", text.to::<String>()?.lines().collect::<Vec<_>>()),
            };
        }
        match self.auth.as_deref() {
            None => {}
            Some([user, password]) => {
                arguments.update(&[("username", user), ("password", password)].into_iter().collect())
            }
            Some(_) => return Err(Error::invocation("'auth' must be a user name and a password")),
        }
        if self.headers_out.is_some() {
            arguments.insert("headers", true);
        }
        arguments.update(forced);
        let options = job.opts().shallow_copy();
        self.opts.iter().for_each(|opts| options.update(opts));
        Query::new(&options, Args::default().with_all(&arguments))
    }

    fn load(&self, job: &Job, path: &Path, render: bool, pipe: Option<&str>) -> Result<Value> {
        let bytes = fs::read(path).at(path)?;
        if !render {
            return Ok(Value::text_or_bytes(&bytes));
        }
        let (name, env) = (path.to_string_lossy(), default_env(job)?);
        let context = self.template_dict.as_ref();
        job.renderer().render(&Document { context, pipe, ..Document::new(&name, &bytes, &env) })
    }

    /// Writes the files that were asked for, if the answer is a good one.
    fn save(&self, answer: &Dict) -> Result<()> {
        let Some(body) = answer.get("body").filter(|_| !answer.contains("error")) else { return Ok(()) };
        for path in [&self.text_out, &self.decode_out].into_iter().flatten() {
            overwrite(path, body.as_bytes().unwrap_or_default())?;
        }
        if let (Some(path), Some(headers)) = (&self.headers_out, answer.get_dict("headers")) {
            let lines: Vec<_> =
                headers.entries().iter().map(|(name, value)| format!("{name}: {value}\n")).collect();
            overwrite(path, lines.concat().as_bytes())?;
        }
        Ok(())
    }

    /// Asks until an answer is accepted or `patience` has run out, and returns the last answer.
    fn ask(
        &self,
        query: &Query,
        url: &str,
        patience: Duration,
        accepts: impl Fn(&Dict) -> bool,
    ) -> Result<Dict> {
        let started = Instant::now();
        loop {
            let answer = query.send(url);
            let left = patience.saturating_sub(started.elapsed());
            let is_hopeless = |error: &Error| matches!(error.kind, ErrorKind::Type | ErrorKind::Invocation);
            if left.is_zero() || answer.as_ref().map_or_else(is_hopeless, &accepts) {
                return answer.and_then(|answer| self.save(&answer).map(|()| answer));
            }
            brine_os::stop::sleep(self.request_interval.unwrap_or(PAUSE).min(left))?;
        }
    }
}

fn has_no_error(answer: &Dict) -> bool {
    !answer.flag("error")
}

/// Makes an HTTP request, and returns the `body` of the answer, or an `error`.
///
/// It also takes `method`, `params`, `data`, `header_dict`, `header_list`, `username`, `password`,
/// `agent`, `verify_ssl` and `ca_bundle`. `status`, `headers` and `text` add those to the result, and
/// `decode` adds the body read as `decode_type` under `dict`. With `raise_error=False` any status is
/// an answer.
#[function("http.query", example = "https://example.com/api method=POST data='a=1' status=True")]
fn query(job: &Job, url: String, #[flatten] exchange: Exchange) -> Result<Dict> {
    wait_for_successful_query(job, url, Duration::ZERO, exchange)
}

/// Repeats `http.query`, `request_interval` seconds apart, until it has no error or `wait_for` seconds
/// have passed. Returns the last result.
#[function("http.wait_for_successful_query", example = "http://localhost:8080/health wait_for=60")]
fn wait_for_successful_query(
    job: &Job,
    url: String,
    #[default(300)] wait_for: Duration,
    #[flatten] exchange: Exchange,
) -> Result<Dict> {
    exchange.ask(&exchange.prepare(job, &Dict::new())?, &url, wait_for, has_no_error)
}
