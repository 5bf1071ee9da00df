//! Running the function that a user asked for, and wording how it went.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use brine_config::Jid;
use brine_value::{Args, Dict, Error, ErrorKind, Str, Value};
use parking_lot::Mutex;

use crate::extension::Found;
use crate::{Job, functions, input};

/// What a minion returns for a job.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub jid: Jid,
    /// The function's result or, if it failed, the error as a minion words it for its master.
    pub value: Value,
    pub retcode: i32,
    /// The return's `out`.
    pub outputter: Option<Str>,
    /// Why there is no result. `salt-call` words this in its own way.
    pub failure: Option<Failure>,
    _leftovers: Option<Arc<Leftovers>>,
}

/// What takes time to free, and so waits until the result has gone out.
#[derive(Debug, Default)]
struct Leftovers(Mutex<Option<Box<dyn Any + Send>>>);

#[derive(Clone, Debug)]
pub enum Failure {
    NoSuchFunction,
    /// The function was never called.
    UnknownKeywords(Error),
    /// With the function's manual.
    Error(Error, String),
}

impl Outcome {
    pub fn success(&self) -> bool {
        self.retcode == 0
    }
}

/// Offers the manuals of the functions that start with `name`, if there are any.
fn word_missing(job: &Job, name: &str) -> Value {
    let message = job.missing(name).message;
    let mut similar: Vec<_> = functions().iter().filter(|(known, _)| known.starts_with(name)).collect();
    similar.sort_by_key(|(known, _)| **known);
    let manuals: Dict =
        similar.iter().map(|(known, function)| (**known, Found::Native(**function).manual())).collect();
    if manuals.is_empty() || functions().contains_key(name) {
        return message.into();
    }
    manuals.insert(name, message);
    manuals.into()
}

fn word_error(name: &str, function: &Found, error: &Error) -> Value {
    Value::from(match error.kind {
        ErrorKind::Execution => format!("ERROR: {error}"),
        ErrorKind::Invocation => format!("ERROR executing '{name}': {error}"),
        ErrorKind::Type => format!("Passed invalid arguments to {name}: {error}\n{}", function.manual()),
        _ if error.message.starts_with("Traceback") => {
            format!("The minion function caused an exception: {error}")
        }
        kind => format!("The minion function caused an exception: {}: {error}", kind.python_name()),
    })
}

impl Job {
    /// The outcome of a job whose function could not be started.
    pub fn refuse(&self, error: Error) -> Outcome {
        Outcome {
            jid: self.info().jid.clone(),
            value: format!("ERROR: {error}").into(),
            retcode: 1,
            outputter: Some("nested".into()),
            failure: Some(Failure::Error(error, String::new())),
            _leftovers: None,
        }
    }

    /// Frees `spent` with the job's outcome, or when this is next called. It must not hold the job.
    pub fn free_later(&self, spent: impl Any + Send) {
        let _earlier = self.context::<Leftovers>().0.lock().replace(Box::new(spent));
    }

    /// Runs a job's own function. Whatever happens in it, the caller gets an outcome.
    pub fn execute(&self, name: &str, mut args: Args) -> Outcome {
        let jid = self.info().jid.clone();
        let failed = |jid, value, failure| Outcome {
            jid,
            value,
            retcode: 1,
            outputter: Some("nested".into()),
            failure: Some(failure),
            _leftovers: None,
        };
        let Some(function) = self.function(name) else {
            return failed(jid, word_missing(self, name), Failure::NoSuchFunction);
        };
        self.set_retcode(0);
        if let Err(error) = input::check_keywords(function.signature(), &args) {
            return failed(jid, word_error(name, &function, &error), Failure::UnknownKeywords(error));
        }
        if matches!(function, Found::Foreign(_)) && function.signature().takes_any_keyword() {
            let published = self.info().published.deep_copy();
            args.keywords.extend(
                published.entries().iter().map(|(key, value)| (format!("__pub_{key}").into(), value.clone())),
            );
        }
        let call = || self.stop().check().and_then(|()| function.call(self, args));
        let result = catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|_| {
            Err(Error::execution(format!("{name} met a bug in Brine; the log has details")))
        });
        // What a stopped job has to say is only what the stop did to it.
        match self.stop().check().and(result) {
            Ok(value) => {
                let denies = |key| value.get(key).is_some_and(|verdict| !verdict.is_truthy());
                let retcode = match self.retcode() {
                    0 => i32::from(denies("result") || denies("success")),
                    set => set,
                };
                let outputter = match &function {
                    Found::Native(native) => Some(native.outputter).filter(|name| !name.is_empty()),
                    Found::Foreign(foreign) => foreign.outputter.as_deref(),
                };
                let (outputter, _leftovers) = (outputter.map(Str::from), Some(self.context()));
                Outcome { jid, value, retcode, outputter, failure: None, _leftovers }
            }
            Err(error) => {
                failed(jid, word_error(name, &function, &error), Failure::Error(error, function.manual()))
            }
        }
    }
}
