//! `sdb://profile/key`: values kept outside the configuration, in the environment or in YAML files.

use std::path::PathBuf;

use brine_job::{Job, function};
use brine_render::Strategy;
use brine_render::serializers::Serializer;
use brine_value::{Dict, Error, Result, Value, path};

/// Returns the value at `sdb://profile/key`. Anything else comes back as it is, unless `strict`.
///
/// A profile is an option or a pillar key whose `driver` is `env` or `yaml`.
#[function("sdb.get", example = "sdb://osenv/HOME")]
fn get(job: &Job, uri: Value, #[default(false)] strict: bool) -> Result<Value> {
    match locate(job, &uri) {
        Ok((profile, key)) => look_up(job, &profile, key),
        Err(why) if strict => Err(Error::invocation(why)),
        Err(_) => Ok(uri),
    }
}

/// The value that `value` is the address of, or else `value` itself.
pub(crate) fn resolve(job: &Job, value: Value) -> Result<Value> {
    let is_address = value.as_str().is_some_and(|text| text.starts_with(SCHEME));
    if is_address { get(job, value, false) } else { Ok(value) }
}

const SCHEME: &str = "sdb://";

fn locate<'a>(job: &Job, uri: &'a Value) -> Result<(Dict, &'a str), String> {
    let address =
        uri.as_str().and_then(|uri| uri.strip_prefix(SCHEME)).ok_or("SDB uri must start with \"sdb://\"")?;
    let (name, key) = (address.split_once('/').filter(|(_, key)| !key.is_empty()))
        .ok_or("SDB uri must have a profile name as a first part of the uri before the /")?;
    let own = job.opts().get_dict(name).filter(|profile| !profile.is_empty());
    let profile = own.or_else(|| job.pillar().get_dict(name)).filter(|profile| profile.contains("driver"));
    Ok((
        profile.ok_or_else(|| format!("SDB profile \"{name}\" wasnt found in the minion configuration"))?,
        key,
    ))
}

fn look_up(job: &Job, profile: &Dict, key: &str) -> Result<Value> {
    match profile.get("driver").unwrap_or_default().to_string().as_str() {
        "env" => Ok(std::env::var_os(key).map(|value| value.to_string_lossy().into_owned()).into()),
        "yaml" => {
            let found = path::get(&merged_files(profile)?.into(), key, ":").unwrap_or_default();
            if profile.flag("gpg") { job.renderer().decrypt(&found, "gpg") } else { Ok(found) }
        }
        driver => Err(Error::execution(format!(
            "The sdb driver '{driver}' is not implemented. Brine has env and yaml."
        ))),
    }
}

fn merged_files(profile: &Dict) -> Result<Dict> {
    let (merged, how) = (Dict::new(), profile.get_dict("merge").unwrap_or_default());
    let strategy =
        Strategy::named(&how.get_str("strategy").unwrap_or_default(), "yaml", how.flag("merge_lists"));
    for file in profile.get("files").unwrap_or_default().to::<Vec<PathBuf>>()? {
        match std::fs::read(&file) {
            Ok(bytes) => {
                let data = Serializer::Yaml
                    .deserialize(&bytes, &Dict::new())
                    .and_then(|data| data.to::<Option<Dict>>());
                let data = data.map_err(|error| error.context(file.display()))?;
                strategy.merge_into(&merged, &data.unwrap_or_default())?;
            }
            Err(error) => tracing::error!("Skipping an sdb file: {}", Error::io(&error, &file)),
        }
    }
    Ok(merged)
}
