//! Pillar's top files. Unlike those of states, all of them speak for every environment.

use std::collections::HashSet;

use brine_config::{SaltEnv, opt};
use brine_value::{Dict, Result, Value};

use super::Compiler;
use crate::Matches;
use crate::top::{names_for, section, sections, top_file, top_path};

/// `{environment: {target: [entry]}}`.
pub(super) struct Top(pub(super) Dict);

impl Top {
    /// Whether a target that has `ignore_missing` lists this SLS.
    pub(super) fn may_be_missing(&self, env: &SaltEnv, name: &str) -> bool {
        let lists = self.0.get_dict(env).unwrap_or_default().entries();
        lists.values().filter_map(Value::as_sequence).any(|entries| {
            setting(&entries, "ignore_missing").is_some_and(|on| on.is_truthy())
                && entries.contains(&name.into())
        })
    }
}

fn setting(entries: &[Value], name: &str) -> Option<Value> {
    entries.iter().rev().find_map(|entry| entry.get(name))
}

impl Compiler<'_> {
    /// Base, and those in `pillar_roots`, where `__env__` stands for the one that was asked for.
    pub(super) fn environments(&self) -> Vec<SaltEnv> {
        let options = self.minion.options();
        let asked = options.get(opt::PILLARENV).or_else(|| options.get(opt::SALTENV));
        let (any, named): (Vec<_>, Vec<_>) =
            self.roots.configured().cloned().partition(|env| &**env == "__env__");
        let mut envs = vec![SaltEnv::base()];
        for env in named.into_iter().chain(asked.filter(|_| !any.is_empty())) {
            if !envs.contains(&env) {
                envs.push(env);
            }
        }
        envs
    }

    pub(super) fn top(&mut self) -> Top {
        let options = self.minion.options();
        let alone = options.get(opt::PILLAR_SOURCE_MERGING_STRATEGY) == "none";
        let only = (options.get(opt::PILLARENV))
            .or_else(|| alone.then(|| options.get(opt::SALTENV).unwrap_or_else(SaltEnv::base)));
        let top = Dict::ordered();
        for env in only.map_or_else(|| self.environments(), |only| vec![only]) {
            for (env, targets) in self.top_files(&env).iter().flat_map(sections) {
                section(&top, &env.to_string().into()).update(&targets);
            }
        }
        Top(top)
    }

    fn top_files(&mut self, env: &SaltEnv) -> Vec<Dict> {
        let primary = self.files.file(env, &top_path(self.minion.options()));
        let (top, includes) = match primary.and_then(|rendered| rendered.map(top_file).transpose()) {
            Ok(found) => found.unwrap_or_default(),
            Err(error) => {
                self.report("Rendering Primary Top file failed, render error:\n", error);
                return Vec::new();
            }
        };
        let (mut files, mut done) = (vec![top], HashSet::new());
        for name in includes.iter().filter(|name| done.insert(*name)) {
            match self.files.included_top(env, name) {
                Ok(Some(included)) => files.push(included),
                Ok(None) => tracing::error!("The pillar top file includes '{name}', which does not exist"),
                Err(error) => {
                    self.report(&format!("Rendering Top file {name} failed, render error:\n"), error)
                }
            }
        }
        files
    }

    /// What the top file assigns to this minion, with environments in the order that they merge.
    pub(super) fn matches(&self, top: &Top) -> Result<Matches> {
        let options = self.minion.options();
        let (only, mut matches) = (options.get(opt::PILLARENV), Matches::new());
        for (env, targets) in sections(&top.0) {
            let env: SaltEnv = env.to()?;
            if only.as_ref().is_some_and(|only| *only != env) {
                continue;
            }
            let listed =
                |(target, entries): (&Value, &Value)| Ok((target.clone(), entries.to::<Vec<Value>>()?));
            let mut targets = targets.entries().iter().map(listed).collect::<Result<Vec<_>>>()?;
            targets.sort_by_key(|(_, entries)| {
                setting(entries, "order").and_then(|n| n.to().ok()).unwrap_or(0i64)
            });
            for (target, entries) in targets {
                if self.minion.confirms(&target, &entries)? {
                    let names = names_for(&mut matches, &env);
                    for name in entries.iter().filter_map(|entry| entry.to::<String>().ok()) {
                        if !names.contains(&name) {
                            names.push(name);
                        }
                    }
                }
            }
        }
        let order = options.get(opt::ENV_ORDER);
        matches.sort_by_key(|(env, _)| order.iter().position(|listed| listed == env).unwrap_or(usize::MAX));
        Ok(matches)
    }
}
