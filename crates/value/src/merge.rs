//! Merging nested dicts.

use std::collections::BTreeMap;

use crate::{Dict, Error, List, MAX_DEPTH, Result, Value};

/// Merges `source` into `target` in place and in depth. Containers that only `source` has are
/// shared, not copied. With `merge_lists`, a list gains the items it lacks instead of being replaced.
pub fn update(target: &Dict, source: &Dict, merge_lists: bool) -> Result<()> {
    update_at(target, source, merge_lists, &mut BTreeMap::new(), 0)
}

/// `done` has the latest source of each inner target, since data may hold one dict many times over.
fn update_at(
    target: &Dict,
    source: &Dict,
    merge_lists: bool,
    done: &mut BTreeMap<usize, usize>,
    depth: usize,
) -> Result<()> {
    if depth >= MAX_DEPTH {
        return Err(Error::too_deep());
    }
    for (key, new) in source.entries().iter() {
        match (target.get(key), new) {
            (Some(Value::Dict(old)), Value::Dict(new)) => {
                if done.insert(old.address(), new.address()) != Some(new.address()) {
                    crate::grow(|| update_at(&old, new, merge_lists, done, depth + 1))?;
                }
            }
            (Some(old @ Value::List(_)), Value::List(new)) if merge_lists => {
                let mut merged = old.deep_copy().iterate()?;
                let missing: Vec<_> =
                    new.items().iter().filter(|item| !merged.contains(item)).cloned().collect();
                merged.extend(missing);
                target.insert(key, Value::from(merged).check_insertable(target.address())?);
            }
            _ => {
                target.insert(key, new.check_insertable(target.address())?);
            }
        }
    }
    Ok(())
}

/// A deep copy of `base` with `overlay` merged into it.
pub fn recurse(base: &Dict, overlay: &Dict, merge_lists: bool) -> Result<Dict> {
    let merged = base.deep_copy();
    update(&merged, overlay, merge_lists)?;
    Ok(merged)
}

/// YAMLEX's merge: `later` replaces `earlier`, except where both are marked `!aggregate`. Then a
/// dict keeps the keys of both, and a list gains the items it lacks. Neither argument is changed.
pub fn aggregate(earlier: &Value, later: &Value) -> Result<Value> {
    aggregate_at(earlier, later, &mut BTreeMap::new(), 0)
}

fn aggregate_at(
    earlier: &Value,
    later: &Value,
    done: &mut BTreeMap<(usize, usize), Dict>,
    depth: usize,
) -> Result<Value> {
    match (earlier, later) {
        _ if depth >= MAX_DEPTH => Err(Error::too_deep()),
        (Value::Dict(old), Value::Dict(new)) => {
            let pair = (old.address(), new.address());
            if let Some(merged) = done.get(&pair) {
                return Ok(merged.into());
            }
            let merged = if old.aggregates() && new.aggregates() { old } else { new }.shallow_copy();
            for (key, value) in new.entries().iter() {
                merged.insert(
                    key,
                    match old.get(key) {
                        Some(known) => crate::grow(|| aggregate_at(&known, value, done, depth + 1))?,
                        None => value.clone(),
                    },
                );
            }
            done.insert(pair, merged.clone());
            Ok(merged.into())
        }
        (Value::List(old), Value::List(new)) if old.aggregates() && new.aggregates() => {
            let (old, new) = (old.items(), new.items());
            let missing = new.iter().filter(|item| !old.contains(item));
            Ok(List::aggregating(old.iter().chain(missing).cloned().collect()).into())
        }
        _ => Ok(later.clone()),
    }
}
