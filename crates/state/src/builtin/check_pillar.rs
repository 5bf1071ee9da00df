//! `test.check_pillar`.

use std::fmt::Write;

use brine_job::state;
use brine_value::{Dict, Error, Result, Value, path};

use super::inert;
use crate::{Plan, Report};

/// Fails unless these pillar keys, each one or a list, are present and of the type named.
///
/// `verbose` also lists the keys that pass.
#[state("test.check_pillar")]
struct CheckPillar {
    _name: Value,
    #[default(())]
    present: Vec<String>,
    #[default(())]
    boolean: Vec<String>,
    #[default(())]
    integer: Vec<String>,
    #[default(())]
    string: Vec<String>,
    #[default(())]
    listing: Vec<String>,
    #[default(())]
    dictionary: Vec<String>,
    #[default(false)]
    verbose: bool,
}

inert!(CheckPillar, |this, cx| Plan::settled(this.check(&cx.job().pillar().into())?));

/// Keys, their type as Salt prints it, and the test for it.
type Check<'a> = (&'a [String], &'a str, fn(&Value) -> bool);

impl CheckPillar {
    fn check(&self, pillar: &Value) -> Result<Report> {
        let checks: [Check<'_>; 6] = [
            (&self.present, "None", |_| true),
            (&self.boolean, "<class 'bool'>", |value| value.as_bool().is_some()),
            (&self.integer, "<class 'int'>", |value| value.to_bigint().is_some()),
            (&self.string, "(<class 'str'>,)", |value| value.as_str().is_some()),
            (&self.listing, "<class 'list'>", |value| value.as_list().is_some()),
            (&self.dictionary, "<class 'dict'>", |value| value.as_dict().is_some()),
        ];
        if checks.iter().all(|(keys, ..)| keys.is_empty()) {
            return Err(Error::invocation("Missing required argument text."));
        }
        let (failed, passed) = (Dict::new(), Dict::new());
        for (keys, kind, fits) in checks {
            for key in keys {
                match path::get(pillar, key, ":").filter(|value| !value.is_none()) {
                    None => failed.insert(key, "missing"),
                    Some(value) if fits(&value) => passed.insert(key, kind),
                    Some(_) => failed.insert(key, format!("not {kind}")),
                };
            }
        }
        let mut comment = String::new();
        for (key, fault) in failed.entries().iter() {
            let _ = writeln!(comment, "Pillar key \"{key}\" is {fault}.");
        }
        if self.verbose && !passed.is_empty() {
            comment.push_str("Those keys passed the check:\n");
            comment.extend(passed.entries().iter().map(|(key, kind)| format!("- {key} ({kind})\n")));
        }
        Ok(Report::new(Some(failed.is_empty()), comment))
    }
}
