//! Rendering as a job's minion.

use std::sync::Arc;

use brine_render::{Matches, Renderer, Subject, Top};
use brine_value::Result;

use crate::Job;

impl Job {
    /// A renderer whose templates see this job's grains, pillar and options, and call its functions.
    pub fn renderer(&self) -> Renderer {
        let (opts, grains, pillar) = (self.opts().clone(), self.grains().clone(), self.pillar().clone());
        opts.insert("grains", &grains);
        opts.insert("pillar", &pillar);
        let (id, options) = (self.identity().id().clone(), self.options().clone());
        Renderer::new(
            Subject { id, options, opts, grains, pillar },
            self.files().clone(),
            Arc::new(self.clone()),
        )
    }

    /// What `top` and the master's `master_tops` assign to this minion.
    pub fn top_matches(&self, top: &Top) -> Result<Matches> {
        self.renderer().top_matches(top, &self.uplink().master_tops(self.identity())?)
    }
}
