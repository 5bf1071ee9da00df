//! Who a job runs as.

use std::any::Any;
use std::sync::{Arc, OnceLock};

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
    companion: Arc<OnceLock<Arc<dyn Any + Send + Sync>>>,
}

impl Identity {
    /// An identity whose pillar is empty.
    pub fn new(id: MinionId, options: Options, grains: &Dict) -> Self {
        Self {
            id,
            options,
            grains: Frozen::new(grains),
            pillar: Frozen::default(),
            companion: Arc::default(),
        }
    }

    /// The one value that this identity shares with those made from it by a refresh, and with no
    /// other: its Python children. It must not hold the identity.
    pub fn companion<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        self.companion.get_or_init(|| Arc::new(T::default())).clone().downcast().unwrap_or_default()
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
