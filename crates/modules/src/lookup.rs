//! Look-ups that grains, pillar and options share.

use brine_job::Parameters;
use brine_text::fnmatch;
use brine_value::{Dict, Error, Result, Value, merge, path};

/// Follows a key, which is a path or a list of steps.
pub(crate) fn find(data: &Dict, key: &Value, delimiter: &str) -> Result<Option<Value>> {
    let root = Value::from(data);
    Ok(match key.check_defined()? {
        Value::List(_) | Value::Tuple(_) => {
            key.iterate()?.iter().try_fold(root, |here, step| path::step(&here, &step.to_string()))
        }
        _ => path::get(&root, &key.to::<brine_value::Str>()?, delimiter),
    })
}

/// Picks one entry of a table by a value: the `filter_by` functions.
#[derive(Parameters)]
pub(crate) struct FilterBy {
    /// What is merged over the result.
    #[default(())]
    merge: Value,
    /// The key of the entry to use when none matches.
    #[default("default")]
    default: Value,
    /// The key of the entry that the chosen one is merged over.
    #[default(())]
    base: Value,
}

impl FilterBy {
    /// The entry whose key, as a wildcard, matches the value at `path`, or the earliest of a list there.
    pub(crate) fn pick(&self, table: &Dict, data: &Dict, path: &str) -> Result<Value> {
        let candidates = match path::get(&data.into(), path, ":") {
            Some(Value::List(list)) => list.to_vec(),
            value => value.into_iter().collect(),
        };
        let entries = table.entries();
        let entry_for = |candidate: &Value| {
            let text = candidate.to_string();
            let (_, entry) = entries.iter().find(|(key, _)| fnmatch::matches(&text, &key.to_string()))?;
            Some(entry.clone()).filter(|entry| !entry.is_none())
        };
        let default = self.default.check_hashable()?;
        let chosen = candidates.iter().find_map(entry_for).or_else(|| table.get(default));
        self.merge_over(self.over_base(table, chosen.unwrap_or_default())?)
    }

    fn over_base(&self, table: &Dict, chosen: Value) -> Result<Value> {
        let base = self.base.check_hashable()?.is_truthy().then(|| table.get(&self.base)).flatten();
        match (base, &chosen) {
            (Some(base), Value::None) => Ok(base),
            (Some(Value::Dict(base)), Value::Dict(chosen)) => {
                Ok(merge::recurse(&base, chosen, false)?.into())
            }
            (Some(Value::Dict(_)), _) => {
                Err(Error::execution("filter_by default and look-up values must both be dictionaries."))
            }
            _ => Ok(chosen),
        }
    }

    /// As in Salt, this changes the table's own entry when there is no base to copy.
    fn merge_over(&self, chosen: Value) -> Result<Value> {
        match (self.merge.check_defined()?, &chosen) {
            (extra, _) if !extra.is_truthy() => {}
            (Value::Dict(extra), Value::None) => return Ok(extra.into()),
            (Value::Dict(extra), Value::Dict(chosen)) => merge::update(chosen, &extra.deep_copy(), false)?,
            (Value::Dict(_), _) => {
                return Err(Error::type_error("Cannot update using non-dict types in dictupdate.update()"));
            }
            _ => return Err(Error::execution("filter_by merge argument must be a dictionary.")),
        }
        Ok(chosen)
    }
}
