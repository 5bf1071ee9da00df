//! Pillar's SLS files and their includes.

use std::collections::HashMap;

use brine_config::{SaltEnv, opt};
use brine_text::fnmatch;
use brine_value::{Dict, Error, MAX_DEPTH, Result, Value, dict, grow};

use super::Compiler;
use super::top::Top;
use crate::Sls;

/// The longest chain of includes.
const DEEPEST_INCLUDE: usize = 200;

/// The files of one environment that are rendered or being rendered.
struct Environment<'a> {
    name: &'a SaltEnv,
    top: &'a Top,
    /// Each one's own data, without what it includes. This is what a second include of it gives.
    rendered: HashMap<String, Option<Dict>>,
    /// The includes that led to the current file.
    chain: Vec<String>,
}

/// An entry of an `include` list.
struct Include {
    pattern: String,
    /// Where in pillar its data goes, as `a:b`.
    key: Option<String>,
    defaults: Option<Dict>,
}

impl Include {
    fn parse(entry: &Value) -> Result<Self> {
        let Some((pattern, settings)) = entry.as_dict().and_then(|entry| {
            entry.entries().first().map(|(pattern, settings)| (pattern.clone(), settings.clone()))
        }) else {
            return Ok(Self { pattern: entry.to()?, key: None, defaults: None });
        };
        let settings = settings.to::<Option<Dict>>()?.unwrap_or_default();
        let key = settings.get("key").filter(Value::is_truthy).unwrap_or_default().to::<Option<String>>()?;
        if key.as_ref().is_some_and(|key| key.matches(':').count() >= MAX_DEPTH / 2) {
            return Err(Error::too_deep());
        }
        let defaults = settings.get("defaults").unwrap_or_default().to::<Option<Dict>>()?;
        Ok(Self { pattern: pattern.to()?, key, defaults: Some(defaults.unwrap_or_default()) })
    }

    fn nest(&self, data: Dict) -> Dict {
        self.key.iter().flat_map(|key| key.rsplit(':')).fold(data, |inner, key| dict! { key => inner })
    }
}

impl Compiler<'_> {
    /// The merged data of every file that the top file assigns.
    pub(super) fn sls_files(&mut self, top: &Top) -> Result<Dict> {
        let pillar = self.overrides.deep_copy();
        let matches = self.matches(top).unwrap_or_else(|error| {
            self.report("Error encountered while rendering pillar top file: ", error);
            Vec::new()
        });
        for (name, patterns) in &matches {
            if !self.environments().contains(name) {
                self.errors.push(format!("No matching pillar environment for environment '{name}' found"));
                continue;
            }
            let mut env = Environment { name, top, rendered: HashMap::new(), chain: Vec::new() };
            for pattern in patterns {
                // A plain name stands for itself, whether or not it has a file.
                let found =
                    fnmatch::has_wildcards(pattern).then(|| self.files.glob(name, pattern)).transpose()?;
                for sls in or_itself(found.unwrap_or_default(), pattern) {
                    if let Some(data) = self.sls(&mut env, &sls, &Dict::new())? {
                        self.strategy.merge_into(&pillar, &data)?;
                    }
                }
            }
        }
        Ok(pillar)
    }

    /// A file's data with that of its includes, shared with nothing. `None` if there is none.
    fn sls(&mut self, env: &mut Environment<'_>, name: &str, defaults: &Dict) -> Result<Option<Dict>> {
        env.rendered.insert(name.to_owned(), None);
        let Some(sls) = self.render(env, name, defaults) else { return Ok(None) };
        let Value::Dict(own) = &sls.data else {
            self.errors.push(format!("SLS '{name}' does not render to a dictionary"));
            return Ok(None);
        };
        let includes = own.remove("include");
        env.rendered.insert(name.to_owned(), Some(own.clone()));
        let parsed = match includes {
            None => return Ok(Some(own.deep_copy())),
            Some(Value::List(entries)) => entries.items().iter().map(Include::parse).collect(),
            Some(_) => Err(Error::render("is not formed as a list")),
        };
        let includes: Vec<_> = parsed.unwrap_or_else(|error| {
            let error = Error::render(format!("{error}\n{}", sls.origin.describe(&["include"])));
            self.report(&format!("Include Declaration in SLS '{name}' "), error);
            Vec::new()
        });
        env.chain.push(name.to_owned());
        let mut layers = self.included(env, &includes, &package_of(name, &sls), defaults)?;
        env.chain.pop();
        let own_place =
            if self.minion.options().get(opt::PILLAR_INCLUDES_OVERRIDE_SLS) { 0 } else { layers.len() };
        layers.insert(own_place, own.deep_copy());
        let mut layers = layers.into_iter();
        let merged = layers.next().unwrap_or_default();
        layers.try_for_each(|layer| self.strategy.merge_into(&merged, &layer))?;
        Ok(Some(merged))
    }

    fn included(
        &mut self,
        env: &mut Environment<'_>,
        includes: &[Include],
        package: &str,
        inherited: &Dict,
    ) -> Result<Vec<Dict>> {
        if env.chain.len() > DEEPEST_INCLUDE {
            return Err(Error::limit(format!("pillar includes are nested more than {DEEPEST_INCLUDE} deep")));
        }
        let (mut layers, mut defaults) = (Vec::new(), inherited);
        for include in includes {
            // As in Salt, `defaults` stay in force for the plain entries that follow.
            defaults = include.defaults.as_ref().unwrap_or(defaults);
            for name in self.included_names(env.name, &include.pattern, package)? {
                let data = match env.rendered.get(&name) {
                    Some(own) => own.as_ref().map(Dict::deep_copy),
                    None => grow(|| self.sls(env, &name, defaults))?,
                };
                layers.extend(data.filter(|data| !data.is_empty()).map(|data| include.nest(data)));
            }
        }
        Ok(layers)
    }

    /// Salt reads a pattern twice, from the root and as it is written, and takes what both find.
    fn included_names(&self, env: &SaltEnv, pattern: &str, package: &str) -> Result<Vec<String>> {
        let written =
            pattern.strip_prefix('.').map_or_else(|| pattern.to_owned(), |rest| format!("{package}{rest}"));
        let mut names = self.files.glob(env, &pattern.trim_start_matches('.').replace('/', "."))?;
        names.extend(self.files.glob(env, &written)?);
        Ok(or_itself(names, &written))
    }

    fn render(&mut self, env: &Environment<'_>, name: &str, defaults: &Dict) -> Option<Sls> {
        let chain: String =
            env.chain.iter().rev().map(|sls| format!("\n  included from SLS '{sls}'")).collect();
        match self.files.sls_with(env.name, name, Some(defaults)) {
            Ok(Some(sls)) => return Some(sls),
            Ok(None) if env.top.may_be_missing(env.name, name) || self.roots.folders(env.name).is_empty() => {
            }
            Ok(None) => {
                let env = env.name;
                let problem = format!(
                    "Specified SLS '{name}' in environment '{env}' is not available on the salt master"
                );
                // The names of other files are for the log, not for the minion.
                let hint = self.files.nearest_sls(env, name).map(|near| format!("\nDid you mean '{near}'?"));
                self.report("", Error::render(format!("{problem}{chain}{}", hint.unwrap_or_default())));
            }
            Err(error) => {
                let detailed = format!("Rendering SLS '{name}' failed, render error:\n{error}{chain}");
                if self.hides_details() {
                    tracing::error!("{detailed}");
                    self.errors
                        .push(format!("Rendering SLS '{name}' failed. Please see master log for details."));
                } else {
                    self.errors.push(detailed);
                }
            }
        }
        None
    }
}

/// A pattern that matches nothing stands for itself, and is then reported as missing.
fn or_itself(names: Vec<String>, pattern: &str) -> Vec<String> {
    if names.is_empty() { vec![pattern.to_owned()] } else { names }
}

/// What a leading dot stands for in the includes of this SLS: nothing, or a name and a dot.
fn package_of(name: &str, sls: &Sls) -> String {
    match name.rsplit_once('.') {
        _ if sls.source.ends_with("/init.sls") => format!("{name}."),
        Some((package, _)) => format!("{package}."),
        None => String::new(),
    }
}
