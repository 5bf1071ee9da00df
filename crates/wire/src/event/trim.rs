//! Making an event fit.

use std::cmp::Reverse;

use brine_value::{Dict, Result, Value, grow};

use crate::msgpack;

const TRIMMED: &str = "VALUE_TRIMMED";
/// Values this small are what listeners route by, such as `jid` and `id`.
const ALWAYS_KEPT: usize = 300;

/// A value that could be replaced.
struct Candidate {
    parent: Dict,
    key: Value,
    saving: usize,
}

/// A copy of `data` that packs `excess` bytes smaller, as far as it can. The largest values inside
/// dicts go first; whole dicts go only if that is not enough.
pub(super) fn shrink(data: &Dict, excess: usize) -> Result<Dict> {
    // Unlike a deep copy, this leaves no two places sharing one dict.
    let copy: Dict = msgpack::unpack_exact(&msgpack::pack(&data.into())?)?.to()?;
    let mut excess = excess;
    for descend in [true, false] {
        let mut candidates = Vec::new();
        collect(&copy, descend, &mut candidates)?;
        candidates.sort_by_key(|candidate| Reverse(candidate.saving));
        for Candidate { parent, key, saving } in candidates {
            parent.insert(key, TRIMMED);
            excess = excess.saturating_sub(saving);
            if excess == 0 {
                return Ok(copy);
            }
        }
    }
    Ok(copy)
}

fn collect(parent: &Dict, descend: bool, into: &mut Vec<Candidate>) -> Result<()> {
    for (key, value) in parent.entries().iter() {
        if let (Value::Dict(inner), true) = (value, descend) {
            grow(|| collect(inner, descend, into))?;
        } else if let size @ ALWAYS_KEPT.. = msgpack::pack(value)?.len() {
            into.push(Candidate {
                parent: parent.clone(),
                key: key.clone(),
                saving: size - TRIMMED.len() - 1,
            });
        }
    }
    Ok(())
}
