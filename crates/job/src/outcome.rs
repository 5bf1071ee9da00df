//! Running the function that a user asked for, and wording how it went.

use std::panic::{AssertUnwindSafe, catch_unwind};

use brine_config::Jid;
use brine_value::{Args, Dict, Error, ErrorKind, Value};

use crate::{Function, Job, functions, input};

/// What a minion returns for a job.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub jid: Jid,
    /// The function's result or, if it failed, the error as a minion words it for its master.
    pub value: Value,
    pub retcode: i32,
    /// The return's `out`.
    pub outputter: Option<&'static str>,
    /// Why there is no result. `salt-call` words this in its own way.
    pub failure: Option<Failure>,
}

#[derive(Clone, Debug)]
pub enum Failure {
    NoSuchFunction,
    /// The function was never called.
    UnknownKeywords(Error),
    Error(Error),
}

impl Outcome {
    pub fn success(&self) -> bool {
        self.retcode == 0
    }
}

/// Offers the manuals of the functions that start with `name`, if there are any.
fn word_missing(name: &str) -> Value {
    let message = Job::not_available(name).message;
    let mut similar: Vec<_> = functions().iter().filter(|(known, _)| known.starts_with(name)).collect();
    similar.sort_by_key(|(known, _)| **known);
    let manuals: Dict = similar.iter().map(|(known, function)| (**known, function.manual())).collect();
    if manuals.is_empty() {
        return message.into();
    }
    manuals.insert(name, message);
    manuals.into()
}

fn word_error(name: &str, function: &Function, error: &Error) -> Value {
    Value::from(match error.kind {
        ErrorKind::Execution => format!("ERROR: {error}"),
        ErrorKind::Invocation => format!("ERROR executing '{name}': {error}"),
        ErrorKind::Type => format!("Passed invalid arguments to {name}: {error}\n{}", function.manual()),
        kind => format!("The minion function caused an exception: {}: {error}", kind.python_name()),
    })
}

impl Job {
    /// Runs a job's own function. Whatever happens in it, the caller gets an outcome.
    pub fn execute(&self, name: &str, args: Args) -> Outcome {
        let jid = self.info().jid.clone();
        let failed = |jid, value, failure| Outcome {
            jid,
            value,
            retcode: 1,
            outputter: Some("nested"),
            failure: Some(failure),
        };
        let Some(function) = Function::find(name) else {
            return failed(jid, word_missing(name), Failure::NoSuchFunction);
        };
        self.set_retcode(0);
        if let Err(error) = input::check_keywords(&function.signature, &args) {
            return failed(jid, word_error(name, function, &error), Failure::UnknownKeywords(error));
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
                let outputter = Some(function.outputter).filter(|name| !name.is_empty());
                Outcome { jid, value, retcode, outputter, failure: None }
            }
            Err(error) => failed(jid, word_error(name, function, &error), Failure::Error(error)),
        }
    }
}
