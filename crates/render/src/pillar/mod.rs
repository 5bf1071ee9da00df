//! Compiling a minion's pillar.

mod external;
mod files;
mod top;

use std::sync::Arc;

use brine_config::{SALT_VERSION, opt};
use brine_files::Roots;
use brine_value::{Dict, Error, Result, Value, path};

use crate::{Renderer, Strategy, pipe};

/// Compiles the pillar of the renderer's minion into that renderer's own `pillar`, where templates
/// and the functions that they call see it grow. What fails is listed under `_errors`.
///
/// `overrides` are merged over the result. `on_demand` is one more external pillar, which a minion
/// asked for.
pub fn compile(renderer: &Renderer, overrides: &Dict, on_demand: Option<&Value>) -> Result<Dict> {
    Compiler::new(renderer, overrides)?.run(on_demand)
}

/// The merged top data, for every minion, and what failed to render.
pub fn top(renderer: &Renderer) -> Result<(Dict, Vec<String>)> {
    let overrides = Dict::new();
    let mut compiler = Compiler::new(renderer, &overrides)?;
    Ok((compiler.top().0, compiler.errors))
}

struct Compiler<'a> {
    /// Renders with the file server's files.
    minion: &'a Renderer,
    /// Renders with pillar's.
    files: Renderer,
    roots: Arc<Roots>,
    strategy: Strategy,
    overrides: &'a Dict,
    errors: Vec<String>,
}

impl<'a> Compiler<'a> {
    fn new(renderer: &'a Renderer, overrides: &'a Dict) -> Result<Self> {
        let options = renderer.options();
        let roots = Arc::new(Roots::pillar(options)?);
        let strategy = Strategy::named(
            &options.get(opt::PILLAR_SOURCE_MERGING_STRATEGY),
            &options.get(opt::RENDERER),
            options.get(opt::PILLAR_MERGE_LISTS),
        );
        let files = renderer.over(roots.clone());
        Ok(Self { minion: renderer, files, roots, strategy, overrides, errors: Vec::new() })
    }

    fn run(mut self, on_demand: Option<&Value>) -> Result<Dict> {
        let (options, pillar) = (self.minion.options(), &self.minion.subject.pillar);
        let top = self.top();
        if options.get(opt::EXT_PILLAR_FIRST) {
            self.external(on_demand)?;
            let from_files = self.sls_files(&top)?;
            self.strategy.merge_into(pillar, &from_files)?;
        } else {
            pillar.update(&self.sls_files(&top)?);
            self.external(on_demand)?;
        }
        if options.get(opt::PILLAR_OPTS) {
            let master = options.to_dict();
            master.insert("saltversion", SALT_VERSION);
            pillar.insert("master", master);
        }
        self.merge_copy(pillar, self.overrides)?;
        self.decrypt(pillar);
        if !self.errors.is_empty() {
            self.errors.iter().for_each(|error| tracing::error!("Pillar render error: {error}"));
            pillar.insert("_errors", self.errors);
        }
        Ok(pillar.clone())
    }

    /// Merges without sharing, so that no later merge changes `later`.
    fn merge_copy(&self, target: &Dict, later: &Dict) -> Result<()> {
        self.strategy.merge_into(target, &later.deep_copy())
    }

    fn hides_details(&self) -> bool {
        self.minion.options().get(opt::PILLAR_SAFE_RENDER_ERROR) != Some(false)
    }

    /// Records an error for the minion. Its excerpts may show others' secrets, so unless
    /// `pillar_safe_render_error` is off, they go to the log alone.
    fn report(&mut self, introduction: &str, error: Error) {
        let safe = self.hides_details();
        if safe && error.message.contains('\n') {
            tracing::error!("{introduction}{error}");
        }
        self.errors.push(format!("{introduction}{}", if safe { pipe::first_line(error) } else { error }));
    }

    fn decrypt(&mut self, pillar: &Dict) {
        let options = self.minion.options();
        for entry in options.get(opt::DECRYPT_PILLAR).to::<Vec<Value>>().unwrap_or_default() {
            let keys = entry.as_dict().cloned().unwrap_or_else(|| Dict::from_iter([(entry.to_string(), ())]));
            for (key, renderer) in keys.entries().iter() {
                let named = renderer.is_truthy().then(|| renderer.to_string());
                let renderer = named.unwrap_or_else(|| options.get(opt::DECRYPT_PILLAR_DEFAULT));
                if let Err(error) = self.decrypt_key(pillar, &key.to_string(), &renderer) {
                    self.errors.push(format!("Failed to decrypt pillar key '{key}': {error}"));
                }
            }
        }
    }

    fn decrypt_key(&self, pillar: &Dict, key: &str, renderer: &str) -> Result<()> {
        let delimiter = self.minion.options().get(opt::DECRYPT_PILLAR_DELIMITER);
        let (parent, last) = match key.rsplit_once(&delimiter) {
            Some((parents, last)) => (path::get(&pillar.into(), parents, &delimiter), last),
            None => (Some(pillar.into()), key),
        };
        if let Some(Value::Dict(parent)) = parent
            && let Some(secret) = parent.get(last)
        {
            parent.insert(last, self.minion.decrypt(&secret, renderer)?);
        }
        Ok(())
    }
}
