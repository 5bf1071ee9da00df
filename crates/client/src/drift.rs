//! Grouping the dry runs of many minions by what they would change.

use std::collections::HashMap;

use brine_config::MinionId;
use brine_text::json;
use brine_value::{Dict, List, Value, dict};
use brine_wire::crypto::sha256_hex;

use crate::Return;

/// The version of [`Survey::report`]'s layout.
const FORMAT: i64 = 1;

/// In the order in which groups are reported.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Standing {
    Drifted,
    /// A state would fail, or the states did not compile.
    Failed,
    Silent,
    InSync,
}

impl Standing {
    const ALL: [Self; 4] = [Self::Drifted, Self::Failed, Self::Silent, Self::InSync];

    fn name(self) -> &'static str {
        match self {
            Self::Drifted => "drifted",
            Self::Failed => "failed",
            Self::Silent => "silent",
            Self::InSync => "in_sync",
        }
    }
}

struct Group {
    standing: Standing,
    hosts: Vec<MinionId>,
    states: Vec<Dict>,
    errors: Vec<String>,
}

/// It keeps one report for each group, however many minions are in it.
#[derive(Default)]
pub struct Survey {
    groups: HashMap<(Standing, String), Group>,
    counts: [usize; 4],
}

impl Survey {
    /// `answer` is `None` for a minion that stayed silent.
    pub fn add(&mut self, minion: MinionId, answer: Option<Return>) {
        let group = Group::of(answer);
        self.counts[group.standing as usize] += 1;
        self.groups.entry((group.standing, group.digest())).or_insert(group).hosts.push(minion);
    }

    pub fn count(&self, standing: Standing) -> usize {
        self.counts[standing as usize]
    }

    pub fn total(&self) -> usize {
        self.counts.iter().sum()
    }

    /// Of each standing, the largest group comes first.
    pub fn report(self) -> Dict {
        let summary = dict! { "targeted" => self.total() };
        summary.update(&Standing::ALL.into_iter().map(|one| (one.name(), self.count(one))).collect());
        let mut groups: Vec<_> = self.groups.into_values().collect();
        groups.iter_mut().for_each(|group| group.hosts.sort());
        groups.sort_by_key(|one| {
            (one.standing, std::cmp::Reverse(one.hosts.len()), one.hosts.first().cloned())
        });
        let describe = |Group { standing, hosts, states, errors }| {
            dict! { "status" => standing.name(), "hosts" => hosts, "states" => states, "errors" => errors }
        };
        dict! { "format" => FORMAT, "summary" => summary, "groups" => groups.into_iter().map(describe).collect::<List>() }
    }
}

impl Group {
    fn of(answer: Option<Return>) -> Self {
        let mut group =
            Self { standing: Standing::Silent, hosts: Vec::new(), states: Vec::new(), errors: Vec::new() };
        let Some(Return { value, retcode, .. }) = answer else { return group };
        let is_run = |run: &&Dict| run.entries().values().all(|state| state.get("result").is_some());
        let Some(run) = value.as_dict().filter(is_run).map(Dict::entries) else {
            let errors = value.as_sequence().map_or_else(|| vec![value.clone()], |errors| errors.to_vec());
            return Self {
                standing: Standing::Failed,
                errors: errors.iter().map(Value::to_string).collect(),
                ..group
            };
        };
        let mut states: Vec<_> = run.iter().collect();
        states.sort_by_key(|(_, state)| state.get("__run_num__").and_then(|number| number.as_i64()));
        group.states =
            states.into_iter().filter_map(|(tag, state)| pending(&tag.to_string(), state)).collect();
        let has_failed =
            |state: &Dict| state.get("result").and_then(|result| result.as_bool()) == Some(false);
        group.standing = if group.states.iter().any(has_failed) {
            Standing::Failed
        } else if !group.states.is_empty() {
            Standing::Drifted
        } else if retcode != 0 {
            group.errors.push(format!("The run ended with retcode {retcode}"));
            Standing::Failed
        } else {
            Standing::InSync
        };
        group
    }

    /// The same whatever the order of the states, and of the keys in their changes.
    fn digest(&self) -> String {
        let style = json::Style { sort_keys: true, repr_unknown: true, ..json::Style::default() };
        let text =
            |state: &Dict| json::dump(&state.into(), &style).unwrap_or_else(|_| Value::from(state).repr());
        let mut parts: Vec<String> =
            self.states.iter().map(text).chain(self.errors.iter().cloned()).collect();
        parts.sort();
        sha256_hex(Value::from(parts).repr().as_bytes())
    }
}

/// A state that is not as it should be, without its times.
fn pending(tag: &str, state: &Value) -> Option<Dict> {
    let field = |name: &str| state.get(name).unwrap_or_default();
    if field("result").as_bool() == Some(true) && !field("changes").is_truthy() {
        return None;
    }
    let parts: Vec<_> = tag.split("_|-").collect();
    Some(dict! {
        "id" => state.get("__id__").or_else(|| parts.get(1).map(|id| Value::from(*id))),
        "function" => format!("{}.{}", parts.first()?, parts.last()?),
        "name" => state.get("name").or_else(|| parts.get(2).map(|name| Value::from(*name))),
        "sls" => field("__sls__"), "result" => field("result"), "comment" => field("comment"),
        "changes" => field("changes"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thousand_reports_read_as_three() {
        let mut survey = Survey::default();
        for number in 0..1000 {
            let changes = match (number % 10, number % 20) {
                (0, 0) => dict! { "mode" => "0600", "user" => "www" },
                (0, _) => dict! { "user" => "www", "mode" => "0600" },
                (1..=3, _) => dict! { "diff" => "+a" },
                _ => Dict::new(),
            };
            let result = changes.is_empty().then_some(true);
            let state = dict! { "result" => result, "changes" => changes, "duration" => number, "__run_num__" => number };
            let value = dict! { "file_|-conf_|-/etc/conf_|-managed" => state }.into();
            let minion = MinionId::new(&format!("web{number}")).unwrap();
            survey.add(minion, Some(Return { value, retcode: 0, outputter: None }));
        }
        let groups: Vec<Dict> = survey.report().get("groups").unwrap().to().unwrap();
        let sizes: Vec<_> =
            groups.iter().map(|group| group.get("hosts").unwrap().length().unwrap()).collect();
        assert_eq!(sizes, [300, 100, 600]);
    }
}
