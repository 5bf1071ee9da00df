//! Rendering as a job's minion.

use std::sync::Arc;

use brine_render::{Extension, Matches, Renderer, Subject, Top};
use brine_value::{Args, Dict, Error, Result, Value};
use tracing::level_filters::LevelFilter;

use crate::extension::{Found, Kind, Reach, Setting};
use crate::registry::INDEX;
use crate::{Job, functions};

impl Job {
    /// A renderer whose templates see this job's grains, pillar and options, and call its functions.
    pub fn renderer(&self) -> Renderer {
        let [opts, grains, pillar] =
            [self.opts_for_templates(), self.grains(), self.pillar()].map(Dict::clone);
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

fn function_of(extension: Extension<'_>) -> (Kind, String) {
    match extension {
        Extension::Renderer(name) => (Kind::Renderer, format!("{name}.render")),
        Extension::Template(name) => (Kind::Template, format!("{name}.template")),
        Extension::Pillar(name) => (Kind::Pillar, format!("{name}.ext_pillar")),
        Extension::Top(name) => (Kind::Top, format!("{name}.top")),
    }
}

impl brine_render::Functions for Job {
    fn has(&self, name: &str) -> bool {
        self.function(name).is_some()
    }

    fn has_module(&self, module: &str) -> bool {
        INDEX.has_module(module)
            || !self.foreigners(Kind::Module, Reach::All, &|name| name == module).is_empty()
    }

    /// Without those of an installed Salt, which would have to load every module that it has.
    fn names(&self) -> Vec<String> {
        let own = self.foreigners(Kind::Module, Reach::Own, &|_| true);
        let own = own
            .iter()
            .map(|function| function.signature.name())
            .filter(|name| !functions().contains_key(name));
        own.chain(functions().keys().copied()).map(str::to_owned).collect()
    }

    fn call(&self, name: &str, args: Args) -> Result<Value> {
        Job::call(self, name, args)
    }

    fn ignores_text(&self, name: &str) -> bool {
        let is_silent = match name {
            "log.debug" => LevelFilter::current() < LevelFilter::DEBUG,
            "log.info" => LevelFilter::current() < LevelFilter::INFO,
            _ => false,
        };
        is_silent && self.warden().is_none() && matches!(self.function(name), Some(Found::Native(_)))
    }

    fn filter(&self, name: &str) -> Option<brine_render::Filter> {
        self.warden().map_or_else(|| brine_render::salt_filter(name), |warden| warden.filter(name))
    }

    fn secret_stand_in(&self) -> Option<&'static str> {
        self.warden()?.secret_stand_in()
    }

    fn extension(
        &self,
        which: Extension<'_>,
        is_built_in: bool,
        args: &dyn Fn() -> Args,
    ) -> Option<Result<Value>> {
        let (kind, name) = function_of(which);
        match self.foreign(kind, &name, Reach::for_name(is_built_in)) {
            Some(function) => Some(self.nested().call_foreign(&function, args(), Setting::default())),
            None if is_built_in => None,
            None => self.obstacle(kind, &name).map(|why| Err(Error::execution(why))),
        }
    }
}
