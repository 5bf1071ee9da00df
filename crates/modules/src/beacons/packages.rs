//! The `pkg` beacon: packages that come, go or can be upgraded.

use brine_job::Job;
use brine_value::{Args, Dict, Result, Value, dict};

use super::{Beacon, invalid};

struct Packages {
    /// Each with its status at the last look.
    watched: Vec<(String, Option<&'static str>)>,
    refresh: bool,
}

pub(super) fn open(settings: &Dict) -> Result<Box<dyn Beacon>> {
    let Some(Value::List(items)) = settings.get("pkgs") else {
        return invalid("Configuration for pkg beacon requires list of pkgs.");
    };
    // A state's `pkgs` may give each a version.
    let names = items
        .to_vec()
        .into_iter()
        .flat_map(|item| item.as_dict().map(Dict::keys).unwrap_or_else(|| vec![item]));
    Ok(Box::new(Packages {
        watched: names.map(|name| (name.to_string(), None)).collect(),
        refresh: settings.flag("refresh"),
    }))
}

fn status(job: &Job, name: &str) -> Result<(&'static str, Value)> {
    let installed = job.call("pkg.version", Args::new([name]))?;
    if !installed.is_truthy() {
        return Ok(("not-installed", Value::None));
    }
    let newer = job.call("pkg.latest_version", Args::new([name]).with("refresh", false))?;
    Ok(if newer.is_truthy() { ("upgrade", newer) } else { ("installed", installed) })
}

impl Beacon for Packages {
    fn look(&mut self, job: &Job) -> Result<Vec<Dict>> {
        if self.refresh {
            job.call("pkg.refresh_db", Args::default())?;
        }
        // All are asked first, so that a failure loses no other's change.
        let found = self.watched.iter().map(|(name, _)| status(job, name)).collect::<Result<Vec<_>>>()?;
        let changed = self.watched.iter_mut().zip(found).filter_map(|((name, last), (status, version))| {
            let is_news = last.replace(status).is_some_and(|last| last != status);
            is_news.then(|| dict! { "pkg" => name.as_str(), "version" => version, "status" => status })
        });
        Ok(changed.collect())
    }
}
