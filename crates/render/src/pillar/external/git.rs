//! `git`: each remote is a pillar tree of its own, with its own top file.

use std::sync::Arc;

use brine_files::Roots;
use brine_files::git::{PillarSource, pillar_sources};
use brine_value::{Dict, Result, Value, dict, list};

use super::Compiler;

impl Compiler<'_> {
    pub(super) fn git(&mut self, remotes: &Value) -> Result<Dict> {
        let (options, merged) = (self.minion.options(), Dict::new());
        for PillarSource { env, files } in pillar_sources(options, remotes)? {
            let mut minion = self.minion.over(self.minion.files.clone());
            minion.subject.options = options.with(&dict! { "saltenv" => &env })?;
            let mut remote = Compiler {
                minion: &minion,
                files: minion.over(Arc::new(files)),
                // It only says which environment there is. Nothing is read through it.
                roots: Arc::new(Roots::new(&dict! { &env => list!["/dev/null"] }, options)?),
                strategy: self.strategy,
                overrides: self.overrides,
                errors: Vec::new(),
            };
            let top = remote.top();
            let data = remote.sls_files(&top);
            self.errors.append(&mut remote.errors);
            self.strategy.merge_into(&merged, &data?)?;
        }
        Ok(merged)
    }
}
