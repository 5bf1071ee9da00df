//! The `grains.*` functions that change nothing.

use brine_job::{Job, function};
use brine_value::{Dict, Result, Str, Value};

use crate::lookup::{self, FilterBy};

/// Returns the grain at a path such as `ip_interfaces:eth0:0`, or the default.
#[function("grains.get", "grains.fetch", example = "os_family")]
fn get(
    job: &Job,
    key: Value,
    #[default("")] default: Value,
    #[default(":")] delimiter: Str,
    #[default(true)] ordered: bool,
) -> Result<Value> {
    let grains = match ordered {
        true => job.grains().clone(),
        false => {
            brine_text::json::parse(&brine_text::json::dump(&job.grains().into(), &Default::default())?)?
                .to()?
        }
    };
    Ok(lookup::find(&grains, &key, &delimiter)?.unwrap_or(default))
}

/// Tells whether there is a grain at a path.
#[function("grains.has_value", example = "pkg:apache")]
fn has_value(job: &Job, key: Value) -> Result<bool> {
    Ok(lookup::find(job.grains(), &key, ":")?.is_some())
}

/// Tells whether a grain, as text, is the given text.
#[function("grains.equals", example = "os Debian")]
fn equals(job: &Job, key: Value, value: Value) -> Result<bool> {
    let found = lookup::find(job.grains(), &key, ":")?.unwrap_or("".into());
    Ok(found.to_string() == value.check_defined()?.to_string())
}

/// Returns every grain. `sanitize` hides those that identify the host.
#[function("grains.items", outputter = "nested")]
fn items(job: &Job, #[default(false)] sanitize: Value) -> Result<Dict> {
    Ok(sanitized(job.grains().shallow_copy(), &sanitize))
}

/// Returns the grains at the given paths.
#[function("grains.item", example = "os osrelease", outputter = "nested")]
fn item(
    job: &Job,
    #[args] keys: Vec<Value>,
    #[default("")] default: Value,
    #[default(":")] delimiter: Str,
    #[default(false)] sanitize: Value,
) -> Result<Dict> {
    let found = Dict::new();
    for key in keys {
        let value = lookup::find(job.grains(), key.check_hashable()?, &delimiter)?;
        found.insert(key, value.unwrap_or_else(|| default.clone()));
    }
    Ok(sanitized(found, &sanitize))
}

/// Lists the names of the grains.
#[function("grains.ls")]
fn ls(job: &Job) -> Result<Vec<Value>> {
    let mut names = job.grains().keys();
    names.sort_by_cached_key(Value::to_string);
    Ok(names)
}

/// Returns the entry of `lookup_dict` whose key matches a grain. Keys may be wildcards.
///
/// `default` names the entry to use when none matches, `base` names one that the result is merged
/// over, and `merge` is merged over the result.
#[function("grains.filter_by", example = "'{Debian: apache2, RedHat: httpd}'")]
fn filter_by(
    job: &Job,
    lookup_dict: Dict,
    #[default("os_family")] grain: Str,
    #[flatten] filter: FilterBy,
) -> Result<Value> {
    filter.pick(&lookup_dict, job.grains(), &grain)
}

fn sanitized(grains: Dict, wanted: &Value) -> Dict {
    let is_wanted = match (wanted.to::<f64>(), wanted.as_str()) {
        (Ok(number), _) => number > 0.0,
        (_, Some(text)) => text.eq_ignore_ascii_case("true"),
        _ => wanted.is_truthy(),
    };
    let stand_in = |name: &str, value: &Value| match name {
        "id" | "fqdn" => Some("MINION.DOMAINNAME".to_owned()),
        "host" | "localhost" | "nodename" => Some("MINION".into()),
        "domain" => Some("DOMAINNAME".into()),
        "serialnumber" => {
            let serial = value.to_string();
            let shown = serial.chars().count() * 3 / 4;
            Some(serial.chars().enumerate().map(|(index, c)| if index < shown { c } else { 'X' }).collect())
        }
        _ => None,
    };
    for (name, value) in grains.entries().iter().filter(|_| is_wanted) {
        if let Some(hidden) = name.as_str().and_then(|name| stand_in(name, value)) {
            grains.insert(name, hidden);
        }
    }
    grains
}
