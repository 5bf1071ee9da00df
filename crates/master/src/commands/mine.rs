//! The mine: values that minions leave for one another.

use std::collections::HashSet;

use brine_config::{MinionId, Options, opt};
use brine_store::Change;
use brine_target::{DEFAULT_DELIMITER, Target};
use brine_text::regex::Regex;
use brine_value::{Dict, Result, Str, Value};
use brine_wire::message::field;

use crate::log::throttled;
use crate::master::Master;
use crate::patterns::{begins, regex};
use crate::request::Opened;

/// The `mine_get` option: for each pattern of ids, the functions that they may read.
pub(crate) struct MineReaders(Option<Vec<(Regex, Vec<Regex>)>>);

impl MineReaders {
    pub(crate) fn new(options: &Options) -> Result<Self> {
        let rule = |(ids, functions): (&Value, &Value)| {
            Ok((regex(ids)?, functions.to::<Vec<Value>>()?.iter().map(regex).collect::<Result<_>>()?))
        };
        options
            .get(opt::MINE_GET)
            .map(|rules| rules.entries().iter().map(rule).collect())
            .transpose()
            .map(Self)
    }

    fn allow(&self, id: &str, function: &str) -> bool {
        self.0.as_ref().is_none_or(|rules| {
            rules
                .iter()
                .any(|(ids, functions)| begins(id, ids) && functions.iter().any(|one| begins(function, one)))
        })
    }
}

pub(super) fn put(master: &Master, request: &Opened) -> Result<Value> {
    write(master, Change::mine(request.id()?, &field(&request.load, "data")?, request.load.flag("clear"))?)
}

pub(super) fn delete(master: &Master, request: &Opened) -> Result<Value> {
    write(master, Change::mine_delete(request.id()?, &field::<Str>(&request.load, "fun")?))
}

pub(super) fn flush(master: &Master, request: &Opened) -> Result<Value> {
    write(master, Change::mine(request.id()?, &Dict::new(), true)?)
}

fn write(master: &Master, change: Change) -> Result<Value> {
    if master.options.get(opt::MINION_DATA_CACHE) || master.options.get(opt::ENFORCE_MINE_CACHE) {
        master.ledger.queue(vec![change])?()?;
    }
    Ok(true.into())
}

/// `{id: value}` for one function, and `{function: {id: value}}` for several.
pub(super) fn get(master: &Master, request: &Opened) -> Result<Value> {
    let (reader, load, found) = (request.id()?, &request.load, Dict::new());
    let asked: Value = field(load, "fun")?;
    let functions: Vec<Str> =
        asked.as_str().map_or_else(|| asked.to(), |text| Ok(text.split(',').map(Str::from).collect()))?;
    let by_function =
        asked.as_str().is_none() || functions.iter().any(|function| Some(function) != functions.first());
    // Globs over pillar would let a minion spell out the secrets of another.
    let kind = match load.get_str("tgt_type").unwrap_or_else(|| "glob".into()).to_lowercase() {
        kind if kind == "pillar" => "pillar_exact".to_owned(),
        kind if kind == "compound" => "compound_pillar_exact".to_owned(),
        kind => kind,
    };
    let Some(target) = parse(master, &field(load, "tgt")?, &kind) else { return Ok(found.into()) };
    let owners: HashSet<_> = master.roster.resolve(&target)?.into_iter().collect();
    for function in functions.iter().filter(|function| master.mine_readers.allow(reader, function)) {
        let entries = master.store.mine(function)?.into_iter().filter(|(owner, _)| owners.contains(owner));
        let values: Dict =
            entries.filter_map(|(owner, entry)| Some((owner, readable(master, reader, entry)?))).collect();
        if !by_function {
            return Ok(values.into());
        } else if !values.is_empty() {
            found.insert(function, values);
        }
    }
    Ok(found.into())
}

/// An entry's value, unless its `allow_tgt` leaves the reader out.
fn readable(master: &Master, reader: &MinionId, entry: Value) -> Option<Value> {
    if entry.get("__saltmine_acl__").is_none() {
        return Some(entry);
    }
    if let Some(allowed) = entry.get("allow_tgt") {
        let kind = entry.get("allow_tgt_type").map_or_else(|| "glob".to_owned(), |kind| kind.to_string());
        master.roster.select(&parse(master, &allowed, &kind)?, std::slice::from_ref(reader)).ok()?.first()?;
    }
    entry.get("__data__")
}

fn parse(master: &Master, expression: &Value, kind: &str) -> Option<Target> {
    Target::parse(expression, kind, DEFAULT_DELIMITER, &master.options.get(opt::NODEGROUPS))
        .inspect_err(|error| throttled!(warn, "A mine target matches nothing: {error}"))
        .ok()
}
