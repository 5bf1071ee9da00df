//! `beacons.*`.

use brine_job::extension::{Kind, Reach};
use brine_job::{Job, function};
use brine_value::{Dict, ErrorKind, List, Result, Value, dict};

use super::{BUILT_IN, REFRESH, open, settings};
use crate::book::{self, Book, verdict};

pub(super) const NAME: &str = "beacons";

fn in_pillar(verb: &str, name: &str) -> Dict {
    verdict(false, format!("Cannot {verb} beacon item {name}, it is configured in pillar."))
}

/// Why a beacon cannot have this configuration.
fn objection(job: &Job, name: &str, config: &Value, doing: &str) -> Option<Dict> {
    let error = open(job, name, &config.deep_copy()).err()?;
    Some(match error.kind {
        ErrorKind::Execution => verdict(false, error.message),
        _ => verdict(false, format!("Beacon {name} configuration invalid, not {doing}.\n{error}")),
    })
}

/// Has the minion daemon start all its beacons afresh. Returns `False` if it is not running.
#[function("saltutil.refresh_beacons")]
fn refresh(job: &Job) -> Result<bool> {
    job.uplink().fire_event(REFRESH, &Dict::new().into())
}

/// Lists the beacons that are configured, as YAML unless `return_yaml` is false.
#[function("beacons.list")]
fn list(
    job: &Job,
    #[default(true)] return_yaml: bool,
    #[default(true)] include_pillar: bool,
    #[default(true)] include_opts: bool,
    #[kwargs] _kwargs: Dict,
) -> Result<Value> {
    let book = Book::open(job, NAME)?;
    let part = |entries, is_wanted: bool| if is_wanted { entries } else { Dict::new() };
    let all = book::merged(&part(book.pillar, include_pillar), &part(book.own, include_opts));
    Ok(if return_yaml { book::as_yaml(NAME, all)?.into() } else { all.into() })
}

/// Lists the beacons that there are: those built in, and the user's own.
#[function("beacons.list_available")]
fn list_available(job: &Job, #[default(true)] return_yaml: bool, #[kwargs] _kwargs: Dict) -> Result<Value> {
    let foreign = job.foreigners(Kind::Beacon, Reach::Own, &|_| true);
    let foreign = foreign
        .iter()
        .filter_map(|function| function.signature.name().strip_suffix(".beacon").map(String::from));
    let names: std::collections::BTreeSet<_> =
        foreign.chain(BUILT_IN.iter().map(|(name, _)| String::from(*name))).collect();
    let names: List = names.into_iter().collect();
    Ok(if return_yaml { book::as_yaml(NAME, names)?.into() } else { names.into() })
}

/// Starts a beacon. It lasts until the minion stops, unless `beacons.save` is called.
#[function("beacons.add", example = "memusage '[{percent: 90%}]'")]
fn add(job: &Job, name: String, beacon_data: Value, #[kwargs] kwargs: Dict) -> Result<Dict> {
    let book = Book::open(job, NAME)?;
    if book.all().contains(name.as_str()) {
        return Ok(verdict(true, format!("Beacon {name} is already configured.")));
    }
    if let Some(refusal) = objection(job, &name, &beacon_data, "adding") {
        return Ok(refusal);
    }
    if kwargs.flag("test") {
        return Ok(verdict(true, format!("Beacon: {name} would be added.")));
    }
    Ok(match book.set(&name, beacon_data, false) {
        Ok(()) => verdict(true, format!("Added beacon: {name}.")),
        Err(error) => verdict(false, format!("Failed to add beacon {name}.\n{error}")),
    })
}

/// Replaces a beacon's configuration.
#[function("beacons.modify", example = "memusage '[{percent: 80%}]'")]
fn modify(job: &Job, name: String, beacon_data: Value, #[kwargs] kwargs: Dict) -> Result<Dict> {
    let book = Book::open(job, NAME)?;
    let Some(old) = book.all().get(name.as_str()) else {
        return Ok(verdict(true, format!("Beacon {name} is not configured.")));
    };
    if let Some(refusal) = objection(job, &name, &beacon_data, "modifying") {
        return Ok(refusal);
    }
    if old == beacon_data {
        return Ok(verdict(true, format!("Job {name} in correct state")));
    }
    if book.pillar.contains(name.as_str()) {
        return Ok(in_pillar("modify", &name));
    }
    if kwargs.flag("test") {
        return Ok(verdict(true, format!("Beacon: {name} would be modified.")));
    }
    let lines = |config: &Value| -> Vec<String> {
        settings(config).entries().iter().map(|(key, value)| format!("{key}:{value}\n")).collect()
    };
    let diff = brine_system::unified_diff(&lines(&old), &lines(&beacon_data), ["", ""]).concat();
    book.set(&name, beacon_data, false)?;
    Ok(
        dict! { "comment" => format!("Modified beacon: {name}."), "result" => true, "changes" => dict! { "diff" => diff } },
    )
}

/// Stops a beacon that is not from pillar, and forgets it.
#[function("beacons.delete", example = "memusage")]
fn delete(job: &Job, name: String, #[kwargs] kwargs: Dict) -> Result<Dict> {
    if kwargs.flag("test") {
        return Ok(verdict(true, format!("Beacon: {name} would be deleted.")));
    }
    let book = Book::open(job, NAME)?;
    if book.pillar.contains(name.as_str()) {
        return Ok(in_pillar("delete", &name));
    }
    book.set(&name, (), false).map(|()| verdict(true, format!("Deleted beacon: {name}.")))
}

/// Saves the beacons that are not from pillar in `minion.d/beacons.conf`.
#[function("beacons.save")]
fn save(job: &Job, #[kwargs] _kwargs: Dict) -> Result<Dict> {
    // Without a daemon to say what they are, the file must stay as it is.
    let own = Book::open(job, NAME)?.ask("list", Dict::new())?.get("own").unwrap_or_default().to()?;
    let file = book::included(job.options(), "beacons.conf");
    Ok(match book::write(&file, NAME, &own) {
        Ok(()) => verdict(true, format!("Beacons saved to {}.", file.display())),
        Err(error) => verdict(
            false,
            format!("Unable to write to beacons file at {}. Check permissions.\n{error}", file.display()),
        ),
    })
}

fn switch(job: &Job, is_on: bool, options: &Dict) -> Result<Dict> {
    let done = if is_on { "Enabled" } else { "Disabled" };
    if options.flag("test") {
        return Ok(verdict(true, format!("Beacons would be {}.", done.to_lowercase())));
    }
    Book::open(job, NAME)?.set("enabled", is_on, false)?;
    Ok(verdict(true, format!("{done} beacons on minion.")))
}

/// Turns beacons on.
#[function("beacons.enable")]
fn enable(job: &Job, #[kwargs] kwargs: Dict) -> Result<Dict> {
    switch(job, true, &kwargs)
}

/// Turns all beacons off.
#[function("beacons.disable")]
fn disable(job: &Job, #[kwargs] kwargs: Dict) -> Result<Dict> {
    switch(job, false, &kwargs)
}

fn switch_one(job: &Job, name: &str, is_on: bool) -> Result<Dict> {
    let (book, [verb, done]) =
        (Book::open(job, NAME)?, if is_on { ["enable", "Enabled"] } else { ["disable", "Disabled"] });
    if book.pillar.contains(name) {
        return Ok(in_pillar(verb, name));
    }
    let Some(config) = book.own.get(name) else {
        return Ok(verdict(false, format!("Beacon {name} is not currently configured.")));
    };
    let mut items: Vec<Dict> = config.to()?;
    items.iter().for_each(|item| drop(item.remove("enabled")));
    items.retain(|item| !item.is_empty());
    items.push(dict! { "enabled" => is_on });
    book.set(name, items, false).map(|()| verdict(true, format!("{done} beacon {name} on minion.")))
}

/// Turns one beacon on.
#[function("beacons.enable_beacon", example = "memusage")]
fn enable_beacon(job: &Job, name: String, #[kwargs] kwargs: Dict) -> Result<Dict> {
    if kwargs.flag("test") {
        return Ok(verdict(true, format!("Beacon {name} would be enabled.")));
    }
    switch_one(job, &name, true)
}

/// Turns one beacon off.
#[function("beacons.disable_beacon", example = "memusage")]
fn disable_beacon(job: &Job, name: String, #[kwargs] kwargs: Dict) -> Result<Dict> {
    if kwargs.flag("test") {
        return Ok(verdict(true, "Beacons would be disabled."));
    }
    switch_one(job, &name, false)
}

/// Stops and forgets every beacon that is not from pillar.
#[function("beacons.reset")]
fn reset(job: &Job, #[kwargs] kwargs: Dict) -> Result<Dict> {
    if kwargs.flag("test") {
        return Ok(verdict(true, "Beacons would be reset."));
    }
    let book = Book::open(job, NAME)?;
    book.own.keys().iter().try_for_each(|name| book.set(&name.to_string(), (), false))?;
    Ok(verdict(true, "Beacon configuration reset."))
}
