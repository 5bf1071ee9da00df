//! Who a job runs as.

use std::any::Any;
use std::sync::{Arc, LazyLock, OnceLock};

use brine_os::stop::Stop;
use brine_value::{Dict, Frozen, aside};

use crate::{MinionId, Options};

/// Id, options (the cache folder among them), grains and pillar as one immutable value. It is
/// passed to everything that renders or runs; no global or thread-local holds any of it. A refresh
/// makes a new identity, and jobs under way keep the old one. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Identity {
    id: MinionId,
    options: Options,
    grains: Data,
    pillar: Data,
    companion: Arc<OnceLock<Arc<dyn Any + Send + Sync>>>,
}

type Gather = Box<dyn FnOnce() -> Frozen + Send>;

#[derive(Clone, Debug)]
enum Data {
    Known(Frozen),
    OnDemand(Arc<LazyLock<Frozen, Gather>>),
}

impl Data {
    fn on_demand(gather: impl FnOnce() -> Dict + Send + 'static) -> Self {
        Self::OnDemand(Arc::new(LazyLock::new(Box::new(|| Frozen::new(&gather())))))
    }

    fn get(&self) -> &Frozen {
        match self {
            Self::Known(data) => data,
            Self::OnDemand(data) => data,
        }
    }
}

impl Identity {
    /// An identity whose pillar is empty.
    pub fn new(id: MinionId, options: Options, grains: &Dict) -> Self {
        Self {
            id,
            options,
            grains: Data::Known(Frozen::new(grains)),
            pillar: Data::Known(Frozen::default()),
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
        self.grains.get()
    }

    /// Gathers the grains that have not been read, if any has. What a job then changes is not in them.
    pub fn complete_grains(&self) {
        let begun = match &self.grains {
            Data::Known(grains) => Some(grains),
            Data::OnDemand(grains) => LazyLock::get(grains),
        };
        begun.into_iter().for_each(|grains| grains.inspect(Dict::complete));
    }

    /// Has another core do that, for a job that is sure to need it.
    pub fn complete_grains_aside(&self) {
        if let Data::OnDemand(grains) = &self.grains {
            let (grains, stop) = (Frozen::clone(grains), Stop::current());
            aside::spawn("grains", move || stop.scope(|| grains.inspect(Dict::complete)));
        }
    }

    pub fn pillar(&self) -> &Frozen {
        self.pillar.get()
    }

    pub fn with_options(&self, options: Options) -> Self {
        Self { options, ..self.clone() }
    }

    pub fn with_grains(&self, grains: &Dict) -> Self {
        Self { grains: Data::Known(Frozen::new(grains)), ..self.clone() }
    }

    pub fn with_pillar(&self, pillar: &Dict) -> Self {
        Self { pillar: Data::Known(Frozen::new(pillar)), ..self.clone() }
    }

    /// `gather` runs once, when the grains are first read, and is given this identity.
    pub fn with_grains_on_demand(&self, gather: fn(&Self) -> Dict) -> Self {
        let before = self.clone();
        Self { grains: Data::on_demand(move || gather(&before)), ..self.clone() }
    }

    /// The same for pillar.
    pub fn with_pillar_on_demand(&self, compile: fn(&Self) -> Dict) -> Self {
        let before = self.clone();
        Self { pillar: Data::on_demand(move || compile(&before)), ..self.clone() }
    }
}
