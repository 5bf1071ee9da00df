//! A masterless minion's mine, which holds its own data alone.

use brine_config::{Identity, opt};
use brine_job::MineRequest;
use brine_target::{DEFAULT_DELIMITER, Target};
use brine_value::{Dict, Result, Value, dict};

use crate::data;

/// Where in the data store it is kept.
const KEY: &str = "mine_cache";

pub(super) fn answer(identity: &Identity, request: MineRequest) -> Result<Value> {
    let edit = |keep: bool, change: &dyn Fn(&Dict)| {
        let edited = data::edit(identity.options(), |store| {
            let mine = store.get_dict(KEY).filter(|_| keep).unwrap_or_default();
            change(&mine);
            store.insert(KEY, mine);
        });
        edited.map(|()| Value::from(true))
    };
    match request {
        MineRequest::Put { data, clear } => edit(!clear, &|mine| mine.update(&data)),
        MineRequest::Delete { function } => edit(true, &|mine| drop(mine.remove(&function))),
        MineRequest::Flush => edit(false, &|_| ()),
        MineRequest::Get { target, target_type, function } => {
            let nodegroups = identity.options().get(opt::NODEGROUPS);
            let target = Target::parse(&target, &target_type, DEFAULT_DELIMITER, &nodegroups)?;
            if target.matches_identity(identity) { get(identity, &function) } else { Ok(Dict::new().into()) }
        }
    }
}

/// `{id: value}` for one function, and `{function: {id: value}}` for several.
fn get(identity: &Identity, functions: &Value) -> Result<Value> {
    let mine = data::load(identity.options())?.get_dict(KEY).unwrap_or_default();
    let lookup = |name: &str| {
        // An entry with a list of who may read it wraps its data.
        mine.get(name).map(|entry| dict! { identity.id() => entry.get("__saltmine_acl__").and(entry.get("__data__")).unwrap_or(entry) })
    };
    let names: Vec<String> = match functions.as_str() {
        Some(name) if !name.contains(',') => return Ok(lookup(name).unwrap_or_default().into()),
        Some(names) => names.split(',').map(str::to_owned).collect(),
        None => functions.to()?,
    };
    Ok(Value::Dict(names.iter().filter_map(|name| Some((name, lookup(name)?))).collect()))
}
