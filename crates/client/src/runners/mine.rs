//! `mine.*`: the mine, from the master's side.

use std::collections::HashSet;

use brine_config::{MinionId, Options, opt};
use brine_macros::runner;
use brine_store::{DataKind, Store};
use brine_target::{DEFAULT_DELIMITER, Target};
use brine_value::{Args, Dict, Result, Value};

use super::{Master, matching};
use crate::orchestration::delivery::Delivery;

/// Returns `{minion: value}` for the mine function `fun`, or that for each of several. An entry that has
/// `allow_tgt` is shown only if it matches the id of whoever asks: the master's, or in a pillar the minion's.
#[runner("mine.get", example = "'web*' network.ip_addrs")]
fn get(master: &Master, tgt: Value, fun: Value, #[default("glob")] tgt_type: String) -> Result<Dict> {
    read(&master.options, tgt, &tgt_type, &fun)
}

pub(crate) fn read(options: &Options, target: Value, kind: &str, asked: &Value) -> Result<Dict> {
    let functions: Vec<String> = match asked.as_str() {
        Some(names) => names.split(',').map(str::to_owned).collect(),
        None => asked.to()?,
    };
    let owners: HashSet<_> = matching(options, target, kind)?.into_iter().collect();
    let (store, found) = (Store::existing(options)?, Dict::new());
    for function in &functions {
        let entries = store.mine(function)?.into_iter().filter(|(owner, _)| owners.contains(owner));
        let values: Dict =
            entries.filter_map(|(owner, entry)| Some((owner, readable(options, entry)?))).collect();
        if asked.as_str().is_some() && functions.len() == 1 {
            return Ok(values);
        } else if !values.is_empty() {
            found.insert(function, values);
        }
    }
    Ok(found)
}

fn readable(options: &Options, entry: Value) -> Option<Value> {
    if entry.get("__saltmine_acl__").is_none() {
        return Some(entry);
    }
    if let Some(allowed) = entry.get("allow_tgt") {
        let kind = entry.get("allow_tgt_type").map_or_else(|| "glob".to_owned(), |kind| kind.to_string());
        let readers =
            Target::parse(&allowed, &kind, DEFAULT_DELIMITER, &options.get(opt::NODEGROUPS)).ok()?;
        let (reader, store) = (MinionId::new(&options.get(opt::ID)).ok()?, Store::existing(options).ok()?);
        let data = |kind| store.data(kind, &reader).ok().flatten().unwrap_or_default();
        let (grains, pillar) = (data(DataKind::Grains), data(DataKind::Pillar));
        readers.matches(reader.as_str(), &grains, &pillar).then_some(())?;
    }
    entry.get("__data__")
}

/// Has minions send their mine data now.
#[runner("mine.update", example = "'web*'")]
fn update(
    master: &Master,
    tgt: Value,
    #[default("glob")] tgt_type: String,
    #[default(false)] clear: bool,
    mine_functions: Option<Value>,
) -> Result<Dict> {
    let args = Args::default().with("clear", clear).with("mine_functions", mine_functions);
    let delivery = Delivery::plain(tgt_type, None);
    Ok(delivery.send(&master.options, delivery.request(&tgt, "mine.update", &args)?)?.results())
}
