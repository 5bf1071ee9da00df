//! Finding declarations in high data. Each index is built when it is first needed.

use std::cell::OnceCell;

use brine_value::{Dict, Str, Value, nearest};
use foldhash::HashMap;

use super::{argument, calls, declarations};

/// One state module of one ID.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Target {
    pub(super) id: Value,
    pub(super) module: Str,
}

pub(super) struct Lookup<'a> {
    high: &'a Dict,
    by_value: OnceCell<HashMap<Target, Vec<Value>>>,
    by_name: OnceCell<HashMap<Value, Target>>,
    by_sls: OnceCell<HashMap<Value, Vec<Target>>>,
}

impl<'a> Lookup<'a> {
    pub(super) fn new(high: &'a Dict) -> Self {
        Self { high, by_value: OnceCell::new(), by_name: OnceCell::new(), by_sls: OnceCell::new() }
    }

    pub(super) fn body(&self, id: &Value) -> Option<Dict> {
        self.high.get(id)?.as_dict().cloned()
    }

    /// The IDs that `module: name` may mean: that ID, or else those with `name` as any argument.
    pub(super) fn ids(&self, target: &Target) -> Vec<Value> {
        if self.body(&target.id).is_some_and(|body| body.contains(&*target.module)) {
            return vec![target.id.clone()];
        }
        let index = self.by_value.get_or_init(|| {
            let mut index = HashMap::<Target, Vec<Value>>::default();
            self.each_argument(|owner, _, value| {
                let ids = index.entry(Target { id: value, module: owner.module.clone() }).or_default();
                if ids.last() != Some(&owner.id) {
                    ids.push(owner.id.clone());
                }
            });
            index
        });
        index.get(target).cloned().unwrap_or_default()
    }

    /// The state that a requisite without a module means: the first of that ID, or of that name.
    pub(super) fn bare(&self, name: &Value) -> Option<Target> {
        if let Some(body) = self.body(name) {
            let (module, _) = calls(&body).into_iter().next()?;
            return Some(Target { id: name.clone(), module });
        }
        let index = self.by_name.get_or_init(|| {
            let mut index = HashMap::default();
            self.each_argument(|owner, key, value| {
                if key == "name" {
                    index.entry(value).or_insert_with(|| owner.clone());
                }
            });
            index
        });
        index.get(name).cloned()
    }

    /// The states that one SLS file itself declares.
    pub(super) fn in_sls(&self, sls: &Value) -> &[Target] {
        let index = self.by_sls.get_or_init(|| {
            let mut index = HashMap::<Value, Vec<Target>>::default();
            for (id, body) in declarations(self.high) {
                let targets = calls(&body).into_iter().map(|(module, _)| Target { id: (&id).into(), module });
                index.entry(body.get("__sls__").unwrap_or_default()).or_default().extend(targets);
            }
            index
        });
        index.get(sls).map_or(&[], Vec::as_slice)
    }

    pub(super) fn nearest(&self, id: &Value) -> Option<Str> {
        nearest(id.as_str()?, self.high.entries().keys().filter_map(Value::to_str))
    }

    fn each_argument(&self, mut visit: impl FnMut(&Target, &str, Value)) {
        for (id, body) in declarations(self.high) {
            for (module, args) in calls(&body) {
                let owner = Target { id: (&id).into(), module };
                let arguments = args.iter().filter_map(argument);
                for (key, value) in arguments.filter(|(_, value)| value.check_hashable().is_ok()) {
                    visit(&owner, &key, value);
                }
            }
        }
    }
}
