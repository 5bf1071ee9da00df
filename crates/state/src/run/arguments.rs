//! From a low chunk to a state's function and its arguments.

use std::borrow::Cow;

use brine_job::extension::{Found, Kind, Reach};
use brine_job::{Job, Signature};
use brine_value::{Args, Dict, Str, Value, nearest};

use crate::{StateFunction, foreign, keywords, states};

/// The function that a chunk calls, or why it cannot be called at all.
pub(super) fn function(job: &Job, low: &Dict) -> Result<Found<StateFunction>, Vec<String>> {
    let entries = low.entries();
    let (module, function, name) = (entries.get("state"), entries.get("fun"), entries.get("name"));
    let mut faults = Vec::new();
    for (key, given) in [("state", module), ("fun", function), ("name", name)] {
        if given.is_none() {
            faults.push(format!("Missing \"{key}\" data"));
        }
    }
    if let Some(name) = name.filter(|name| name.is_truthy() && name.as_str().is_none()) {
        let sls = entries.get("__sls__").map(|sls| format!("in SLS '{sls}' ")).unwrap_or_default();
        faults.push(format!("ID '{name}' {sls}is not formed as a string, but is a {}", name.type_name()));
    }
    if let Some(given) = entries.get("umask").filter(|given| !given.is_none() && umask(given).is_none()) {
        faults.push(format!("Invalid umask: {given}"));
    }
    let (Some(module), Some(function), true) = (module, function, faults.is_empty()) else {
        return Err(faults);
    };
    let full = [&*text_of(module), ".", &*text_of(function)].concat();
    let function = foreign::find(job, &full).ok_or_else(|| not_found(job, &full, entries.get("__sls__")))?;
    for name in function.signature().required().filter(|name| !entries.contains_key(*name)) {
        faults.push(format!("Missing parameter {name} for state {full}"));
    }
    if faults.is_empty() { Ok(function) } else { Err(faults) }
}

fn text_of(value: &Value) -> Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Cow::from)
}

/// Why a chunk cannot be called at all. Empty if it can.
pub(crate) fn faults(job: &Job, low: &Dict) -> Vec<String> {
    function(job, low).err().unwrap_or_default()
}

fn not_found(job: &Job, full: &str, sls: Option<&Value>) -> Vec<String> {
    let withheld = states().get(full).and_then(|_| job.withheld(Kind::State, full));
    let obstacle = withheld.or_else(|| job.obstacle(Kind::State, full));
    let mut faults = match sls {
        Some(sls) => {
            vec![
                format!("State '{full}' was not found in SLS '{sls}'"),
                format!(
                    "Reason: {}",
                    obstacle.clone().unwrap_or_else(|| format!("'{full}' is not available."))
                ),
            ]
        }
        None => vec![format!("Specified state '{full}' was not found")],
    };
    if let Some(why) = obstacle {
        faults.extend(sls.is_none().then(|| format!("Reason: {why}")));
    } else if !full.contains(".mod_") {
        let module = full.split('.').next();
        let own = job.foreigners(Kind::State, Reach::Own, &|name| Some(name) == module);
        let known = own.iter().map(|state| state.signature.name()).chain(states().keys().copied());
        faults.extend(nearest(full, known).map(|near| format!("Did you mean '{near}'?")));
    }
    faults
}

/// YAML has read `022` as the number 22, whose digits are the octal ones.
pub(super) fn umask(given: &Value) -> Option<u32> {
    let digits = given.to_string();
    u32::from_str_radix(digits.trim().trim_start_matches("0o"), 8).ok().filter(|mask| *mask <= 0o7777)
}

/// Private copies of the arguments that are the function's business, or the complaint about
/// those that are nobody's.
pub(super) fn select(low: &Dict, signature: &Signature) -> Result<Args, String> {
    let takes_any = signature.takes_any_keyword();
    let (mut args, mut unknown) = (Args::default(), Vec::new());
    args.keywords.reserve(low.len());
    for (key, value) in low.entries().iter() {
        let (text, name) = (text_of(key), || key.to_str().unwrap_or_else(|| key.to_string().into()));
        match keywords::belongs_to_engine(&text) {
            false if takes_any => args.keywords.push((name(), value.deep_copy())),
            _ if signature.declares(&text) => args.keywords.push((name(), value.deep_copy())),
            false => unknown.push(name()),
            true => {}
        }
    }
    // `mod_watch` is given another function's arguments, and that one has checked them.
    if unknown.is_empty() || low.contains("sfun") { Ok(args) } else { Err(complaint(&unknown, signature)) }
}

fn complaint(unknown: &[Str], signature: &Signature) -> String {
    let full = signature.name();
    let quoted: Vec<String> = unknown.iter().map(|name| format!("'{name}'")).collect();
    let mut text = match quoted.split_last() {
        Some((last, most)) if !most.is_empty() => {
            format!("{} and {last} are invalid keyword arguments for '{full}'", most.join(", "))
        }
        _ => format!("{} is an invalid keyword argument for '{full}'", quoted.concat()),
    };
    for near in unknown.iter().filter_map(|name| keywords::nearest_argument(signature, name)) {
        text.push_str(&format!("\nDid you mean '{near}'?"));
    }
    text
}
