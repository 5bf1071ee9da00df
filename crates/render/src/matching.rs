//! Whether a target expression means this minion.

use brine_config::opt;
use brine_target::Target;
use brine_text::fnmatch;
use brine_value::{Args, Error, Result, Value, nearest};

use crate::Renderer;

const MATCHERS: [&str; 13] = [
    "compound",
    "compound_pillar_exact",
    "data",
    "glob",
    "grain",
    "grain_pcre",
    "ipcidr",
    "list",
    "nodegroup",
    "pcre",
    "pillar",
    "pillar_exact",
    "pillar_pcre",
];

impl Renderer {
    /// As in Salt, a malformed expression is logged and matches nothing. An unknown matcher is an error.
    pub fn matches(&self, target: &Value, matcher: &str, delimiter: &str, id: Option<&str>) -> Result<bool> {
        if !MATCHERS.contains(&matcher) {
            let hint = nearest(matcher, MATCHERS).map(|near| format!(" Did you mean '{near}'?"));
            return Err(Error::render(format!(
                "There is no matcher '{matcher}'.{}",
                hint.unwrap_or_default()
            )));
        }
        if matcher == "data" {
            return self.matches_data(&target.to_string());
        }
        let subject = &self.subject;
        let nodegroups = subject.opts.get_dict(opt::NODEGROUPS.name).unwrap_or_default();
        match Target::parse(target, matcher, delimiter, &nodegroups) {
            Ok(target) => Ok(target.matches(id.unwrap_or(&subject.id), &subject.grains, &subject.pillar)),
            Err(error) => {
                tracing::error!("Invalid {matcher} target {target:?}: {error}");
                Ok(false)
            }
        }
    }

    /// `key:glob`, against the minion's data store.
    fn matches_data(&self, target: &str) -> Result<bool> {
        let mut parts = target.split(':');
        let (Some(key), Some(wanted)) = (parts.next(), parts.next()) else { return Ok(false) };
        let like = |item: &Value| fnmatch::matches(&item.to_string().to_lowercase(), &wanted.to_lowercase());
        Ok(match self.functions.call("data.get", Args::new([key]))? {
            Value::None => false,
            Value::List(items) => items.items().iter().any(like),
            Value::Dict(dict) => dict.contains(wanted),
            other => fnmatch::matches(&other.to_string(), wanted),
        })
    }

    /// Whether an entry of a top file is for this minion. Its list may name the matcher.
    pub(crate) fn confirms(&self, target: &Value, entries: &[Value]) -> Result<bool> {
        let named = entries.iter().rev().find_map(|entry| entry.get("match"));
        let matcher = named.map_or_else(|| "compound".to_owned(), |name| name.to_string());
        self.matches(target, &matcher, brine_target::DEFAULT_DELIMITER, None)
    }
}
