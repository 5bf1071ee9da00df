//! Who a job runs as.

use brine_value::{Dict, Frozen};

use crate::{MinionId, Options};

/// Id, options (the cache folder among them), grains and pillar as one immutable value. It is
/// passed to everything that renders or runs; no global or thread-local holds any of it. A refresh
/// makes a new identity, and jobs under way keep the old one. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Identity {
    id: MinionId,
    options: Options,
    grains: Frozen,
    pillar: Frozen,
}

impl Identity {
    /// An identity whose pillar is empty.
    pub fn new(id: MinionId, options: Options, grains: &Dict) -> Self {
        Self { id, options, grains: Frozen::new(grains), pillar: Frozen::default() }
    }

    pub fn id(&self) -> &MinionId {
        &self.id
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    pub fn grains(&self) -> &Frozen {
        &self.grains
    }

    pub fn pillar(&self) -> &Frozen {
        &self.pillar
    }

    pub fn with_options(&self, options: Options) -> Self {
        Self { options, ..self.clone() }
    }

    pub fn with_grains(&self, grains: &Dict) -> Self {
        Self { grains: Frozen::new(grains), ..self.clone() }
    }

    pub fn with_pillar(&self, pillar: &Dict) -> Self {
        Self { pillar: Frozen::new(pillar), ..self.clone() }
    }
}
