//! `match.*`: whether a target means this minion.

use brine_job::{Job, Parameters, function};
use brine_target::DEFAULT_DELIMITER;
use brine_value::{Dict, Error, Result, Value};

fn by_id(job: &Job, target: &Value, matcher: &str, id: Option<&str>) -> Result<bool> {
    job.renderer().matches(target.check_defined()?, matcher, DEFAULT_DELIMITER, id)
}

fn by_data(job: &Job, target: &Value, matcher: &str, delimiter: &str) -> Result<bool> {
    job.renderer().matches(target.check_defined()?, matcher, delimiter, None)
}

/// Whether a compound target matches this minion, or one that has the id `minion_id`.
#[function("match.compound", example = "'L@cheese,foo and G@os:Debian'")]
fn compound(job: &Job, tgt: Value, minion_id: Option<String>) -> Result<bool> {
    by_id(job, &tgt, "compound", minion_id.as_deref())
}

/// Whether a glob matches this minion's id, or `minion_id`.
#[function("match.glob", example = "'web*'")]
fn glob(job: &Job, tgt: Value, minion_id: Option<String>) -> Result<bool> {
    by_id(job, &tgt, "glob", minion_id.as_deref())
}

/// Whether a regular expression matches this minion's id, or `minion_id`.
#[function("match.pcre", example = "'web[0-9]+'")]
fn pcre(job: &Job, tgt: Value, minion_id: Option<String>) -> Result<bool> {
    by_id(job, &tgt, "pcre", minion_id.as_deref())
}

/// Whether a list holds this minion's id, or `minion_id`.
#[function("match.list", example = "web1,web2")]
fn list(job: &Job, tgt: Value, minion_id: Option<String>) -> Result<bool> {
    by_id(job, &tgt, "list", minion_id.as_deref())
}

/// Whether this minion has an address, or one in a network.
#[function("match.ipcidr", example = "192.168.44.0/24")]
fn ipcidr(job: &Job, tgt: Value) -> Result<bool> {
    by_id(job, &tgt, "ipcidr", None)
}

/// Whether `key:glob` matches the minion's data store.
#[function("match.data", example = "spam:eggs")]
fn data(job: &Job, tgt: Value) -> Result<bool> {
    by_id(job, &tgt, "data", None)
}

/// Whether `path:glob` matches a grain.
#[function("match.grain", example = "os:Debian")]
fn grain(job: &Job, tgt: Value, #[default(":")] delimiter: String) -> Result<bool> {
    by_data(job, &tgt, "grain", &delimiter)
}

/// Whether `path:regex` matches a grain.
#[function("match.grain_pcre", example = "'os:Fedo.*'")]
fn grain_pcre(job: &Job, tgt: Value, #[default(":")] delimiter: String) -> Result<bool> {
    by_data(job, &tgt, "grain_pcre", &delimiter)
}

/// Whether `path:glob` matches pillar.
#[function("match.pillar", example = "role:web")]
fn pillar(job: &Job, tgt: Value, #[default(":")] delimiter: String) -> Result<bool> {
    by_data(job, &tgt, "pillar", &delimiter)
}

/// Whether `path:regex` matches pillar.
#[function("match.pillar_pcre", example = "'role:(web|db)'")]
fn pillar_pcre(job: &Job, tgt: Value, #[default(":")] delimiter: String) -> Result<bool> {
    by_data(job, &tgt, "pillar_pcre", &delimiter)
}

#[derive(Parameters)]
struct Matcher {
    #[default("compound")]
    tgt_type: String,
    minion_id: Option<String>,
}

impl Matcher {
    fn matches(&self, job: &Job, target: &Value) -> Result<bool> {
        // Salt knows the list matcher here by its Python name, `list_`.
        by_id(job, target, self.tgt_type.trim_end_matches('_'), self.minion_id.as_deref())
    }
}

/// What to merge over the value that is chosen.
#[derive(Parameters)]
struct Overlay {
    #[default(())]
    merge: Value,
    #[default(false)]
    merge_lists: bool,
}

impl Overlay {
    fn over(self, chosen: &Value) -> Result<Value> {
        if !self.merge.is_truthy() {
            return Ok(chosen.clone());
        }
        let merge = self
            .merge
            .as_dict()
            .ok_or_else(|| Error::invocation("filter_by merge argument must be a dictionary."))?;
        if chosen.is_none() {
            return Ok(self.merge);
        }
        brine_value::merge::update(&chosen.to()?, &merge.deep_copy(), self.merge_lists)?;
        Ok(chosen.clone())
    }
}

/// Returns the value of the first key of `lookup` that matches this minion, or else that of `default`.
#[function("match.filter_by", example = "'{web*: Foo!, db*: Bar!}'")]
fn filter_by(
    job: &Job,
    lookup: Dict,
    #[flatten] matcher: Matcher,
    #[flatten] overlay: Overlay,
    #[default("default")] default: Value,
) -> Result<Value> {
    for (target, value) in lookup.entries().iter() {
        if matcher.matches(job, target)? {
            return overlay.over(value);
        }
    }
    Ok(lookup.get(&default).unwrap_or_default())
}

/// Returns each key of `lookup` once for every target in its list that matches, or `None`.
#[function("match.search_by", example = "'{web: [node1, node2], db: [node2]}'")]
fn search_by(job: &Job, lookup: Dict, #[flatten] matcher: Matcher) -> Result<Option<Vec<Value>>> {
    let mut keys = Vec::new();
    for (key, targets) in lookup.entries().iter() {
        for target in targets.to::<Vec<Value>>()? {
            keys.extend(matcher.matches(job, &target)?.then(|| key.clone()));
        }
    }
    Ok(Some(keys).filter(|keys| !keys.is_empty()))
}

/// Takes pairs of a target or a bool and a value, then a last value for when none holds.
#[function("match.ifelse", example = "'web*' 80 'db*' 5432 22")]
fn ifelse(
    job: &Job,
    #[args] args: Vec<Value>,
    #[flatten] matcher: Matcher,
    #[flatten] overlay: Overlay,
) -> Result<Value> {
    let (pairs, [otherwise]) = args.as_chunks() else {
        return Err(Error::invocation("The ifelse function must have an odd number of arguments!"));
    };
    for [condition, value] in pairs {
        if condition.as_bool().map_or_else(|| matcher.matches(job, condition), Ok)? {
            return overlay.over(value);
        }
    }
    Ok(otherwise.clone())
}
