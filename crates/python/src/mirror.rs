//! Keeping a child's grains, pillar and options in step with a job's, by their top-level keys.

use brine_job::Job;
use brine_value::{Dict, Result, Value, dict};

/// Copies of what the child was last told, and for which job.
#[derive(Default)]
pub(crate) struct Mirror {
    serial: u64,
    copies: [Dict; 3],
}

fn originals(job: &Job) -> [(&'static str, &Dict); 3] {
    [("grains", job.grains()), ("pillar", job.pillar()), ("opts", job.opts())]
}

impl Mirror {
    /// What the child has yet to be told. It counts as told from now on.
    pub(crate) fn give(&mut self, job: &Job, serial: u64) -> Dict {
        let is_whole = self.serial != serial;
        if is_whole {
            *self = Self { serial, copies: Default::default() };
        }
        let changes = Dict::new();
        for ((name, original), copy) in originals(job).into_iter().zip(&self.copies) {
            let entries = original.entries();
            let set: Dict =
                entries.iter().filter(|(key, item)| copy.get(*key).as_ref() != Some(*item)).collect();
            let dropped: Vec<_> = copy.keys().into_iter().filter(|key| !entries.contains_key(key)).collect();
            if is_whole || !set.is_empty() || !dropped.is_empty() {
                apply(copy, &set.deep_copy(), &dropped);
                changes.insert(name, dict! { "is_whole" => is_whole, "set" => set, "drop" => dropped });
            }
        }
        changes
    }

    /// Takes up what an extension has changed.
    pub(crate) fn take(&self, job: &Job, changes: &Dict) -> Result<()> {
        for ((name, original), copy) in originals(job).into_iter().zip(&self.copies) {
            let Some(change) = changes.get_dict(name) else { continue };
            let (set, dropped) =
                (change.get_dict("set").unwrap_or_default(), change.get("drop").unwrap_or_default());
            let dropped: Vec<Value> = dropped.to()?;
            apply(copy, &set.deep_copy(), &dropped);
            apply(original, &set, &dropped);
        }
        Ok(())
    }
}

fn apply(target: &Dict, set: &Dict, dropped: &[Value]) {
    target.update(set);
    for key in dropped {
        target.remove(key);
    }
}
