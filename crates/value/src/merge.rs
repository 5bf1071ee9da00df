//! Merging nested dicts.

use crate::{Dict, Error, MAX_DEPTH, Result, Value};

/// Merges `source` into `target` in place and in depth. Containers that only `source` has are
/// shared, not copied. With `merge_lists`, a list gains the items it lacks instead of being replaced.
pub fn update(target: &Dict, source: &Dict, merge_lists: bool) -> Result<()> {
    update_at(target, source, merge_lists, 0)
}

fn update_at(target: &Dict, source: &Dict, merge_lists: bool, depth: usize) -> Result<()> {
    if depth >= MAX_DEPTH {
        return Err(Error::too_deep());
    }
    for (key, new) in source.entries().iter() {
        match (target.get(key), new) {
            (Some(Value::Dict(old)), Value::Dict(new)) => {
                crate::grow(|| update_at(&old, new, merge_lists, depth + 1))?;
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
