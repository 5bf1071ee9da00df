//! Rendering SLS files and all that they include into one high data.

use std::path::Path;

use brine_config::SaltEnv;
use brine_render::Sls;
use brine_text::fnmatch;
use brine_value::{Dict, List, Map, Result, Str, Value, dict, grow};

use super::normalize::{Contents, normalize};
use super::{EXCLUDE, EXTEND, Tree, pair};
use crate::problem::{MOST_SUGGESTIONS, Problem, Site, SlsKey, Sources};

/// The longest chain of SLS files that include each other.
const DEEPEST_INCLUDE: usize = 1000;
const FIRST_ORDER: i64 = 10_000;

type Observer<'a> = &'a mut dyn FnMut(&SaltEnv, &str);

pub(crate) struct Gatherer<'a> {
    tree: &'a mut Tree,
    sources: &'a mut Sources,
    /// `None` without `state_auto_order`.
    next_order: Option<i64>,
    /// The environments that the run was asked for.
    wanted: Vec<SaltEnv>,
    /// The files being read, outermost first.
    chain: Vec<SlsKey>,
    high: Dict,
    /// The IDs of the outermost file and its includes, which follow `__extend__` into `high`.
    found: Map,
    problems: Vec<Problem>,
    /// Told of each SLS as soon as it has been rendered, or has failed to be.
    pub(crate) observer: Option<Observer<'a>>,
}

impl<'a> Gatherer<'a> {
    pub(crate) fn new(tree: &'a mut Tree, sources: &'a mut Sources, auto_order: bool) -> Self {
        Self {
            tree,
            sources,
            next_order: auto_order.then_some(FIRST_ORDER),
            wanted: Vec::new(),
            chain: Vec::new(),
            high: Dict::ordered(),
            found: Map::new(),
            problems: Vec::new(),
            observer: None,
        }
    }

    /// The high data of these SLS names or globs, which is partial if there are problems.
    pub(crate) fn matches(mut self, matches: &[(SaltEnv, Vec<String>)]) -> Result<(Dict, Vec<Problem>)> {
        self.wanted = matches.iter().map(|(env, _)| env.clone()).collect();
        for (env, patterns) in matches {
            for pattern in patterns {
                if !self.tree.serves(env)? {
                    let message = format!("No matching salt environment for environment '{env}' found");
                    self.problems.push(Problem::new(message));
                }
                for sls in self.expand(env, pattern)? {
                    if !self.read(env, &sls)? {
                        let message = format!("No matching sls found for '{pattern}' in env '{env}'");
                        self.problems.push(Problem::new(message).suggesting(self.nearest(env, &sls)));
                    }
                    self.flush();
                }
            }
        }
        Ok(self.finish())
    }

    /// The high data of a file on this machine.
    pub(crate) fn local(mut self, path: &str, env: &SaltEnv) -> Result<(Dict, Vec<Problem>)> {
        if !Path::new(path).is_file() {
            let message = format!("Specified SLS {path} on local filesystem cannot be found.");
            return Ok((self.high, vec![Problem::new(message)]));
        }
        let rendered = self.tree.renderer.local_sls(Path::new(path), env);
        self.take(key(env, path), env, rendered)?;
        self.flush();
        Ok(self.finish())
    }

    fn finish(self) -> (Dict, Vec<Problem>) {
        (self.high, self.problems)
    }

    /// A glob that matches nothing stands for itself, and so is reported as missing.
    fn expand(&mut self, env: &SaltEnv, pattern: &str) -> Result<Vec<String>> {
        let names = if fnmatch::has_wildcards(pattern) { self.tree.glob(env, pattern)? } else { vec![] };
        Ok(if names.is_empty() { vec![pattern.to_owned()] } else { names })
    }

    fn nearest(&self, env: &SaltEnv, sls: &str) -> Option<String> {
        (self.problems.len() < MOST_SUGGESTIONS).then(|| self.tree.renderer.nearest_sls(env, sls))?
    }

    /// Takes in an SLS unless that was done before. False if there is no such file.
    fn read(&mut self, env: &SaltEnv, sls: &str) -> Result<bool> {
        let file = key(env, sls);
        if self.sources.contains(&file) {
            return Ok(true);
        }
        match self.tree.sls(env, sls).transpose() {
            Some(rendered) => grow(|| self.take(file, env, rendered)).map(|()| true),
            None => Ok(false),
        }
    }

    fn take(&mut self, file: SlsKey, env: &SaltEnv, rendered: Result<Sls>) -> Result<()> {
        self.observer.iter_mut().for_each(|observer| observer(env, &file.sls));
        let includer = self.chain.last().cloned();
        let Sls { data, source, origin } = match rendered {
            Ok(sls) => sls,
            Err(error) => {
                self.sources.add(file.clone(), None, includer);
                let message = match error.kind {
                    brine_value::ErrorKind::Value => {
                        format!("Rendering SLS {} failed, render error: {error}", file.sls)
                    }
                    _ => format!("Rendering SLS '{}:{}' failed: {error}", file.env, file.sls),
                };
                self.problems.push(Problem::new(message).within(file));
                return Ok(());
            }
        };
        self.sources.add(file.clone(), Some(origin), includer);
        let contents = match &data {
            Value::Dict(data) => normalize(data, &file, &mut self.problems),
            nothing if !nothing.is_truthy() => return Ok(()),
            _ => {
                let message = format!("SLS {} does not render to a dictionary", file.sls);
                self.problems.push(Problem::new(message).within(file));
                return Ok(());
            }
        };
        self.add(&contents);
        self.chain.push(file.clone());
        for entry in &contents.includes {
            if let Err(problem) = self.include(entry, &file, env, source.ends_with("/init.sls"))? {
                self.problems.push(problem.at(Site::new(file.clone(), "include")));
            }
        }
        self.chain.pop();
        if let Some(next) = &mut self.next_order {
            contents.number(next);
        }
        Ok(())
    }

    fn add(&mut self, contents: &Contents) {
        let append = |key: &str, items: Vec<Value>| match self.high.get(key) {
            Some(Value::List(all)) => all.edit(|all| all.extend(items)),
            _ => drop(self.high.insert(key, items)),
        };
        if let Some(extensions) = &contents.extensions {
            append(
                EXTEND,
                extensions.entries().iter().map(|(id, body)| dict! { id => body }.into()).collect(),
            );
        }
        if let Some(exclusions) = &contents.exclusions {
            append(EXCLUDE, exclusions.clone());
        }
        // One list serves the whole file, which keeps long chains of includes cheap.
        let includers: List = self.chain.iter().rev().map(|file| &file.sls).collect();
        let is_included = !includers.is_empty();
        self.found.reserve(contents.declarations.len());
        for (id, body) in &contents.declarations {
            if is_included {
                body.insert("__sls_included_from__", includers.clone());
            }
            let earlier = self.found.insert(id.clone(), body.into()).or_else(|| self.high.get(id));
            if let Some(earlier) =
                earlier.as_ref().and_then(Value::as_dict).filter(|earlier| *earlier != body)
            {
                self.problems.push(conflict(id, earlier, body));
            }
        }
    }

    fn flush(&mut self) {
        let found = std::mem::take(&mut self.found);
        self.high.edit(|high| if high.is_empty() { *high = found } else { high.extend(found) });
    }

    /// Follows one entry of `include`: `name`, `.relative`, a glob, or `{environment: name}`.
    fn include(
        &mut self,
        entry: &Value,
        file: &SlsKey,
        own_env: &SaltEnv,
        is_package: bool,
    ) -> Result<Result<(), Problem>> {
        let fail = |message: String| Ok(Err(Problem::new(message)));
        let (env_name, name) = pair(entry).unwrap_or_else(|| (own_env.into(), entry.clone()));
        let here = format!("SLS '{}:{}'", file.env, file.sls);
        let Ok(name) = name.to::<Str>() else {
            return fail(format!("Badly formatted include {name} found in include in {here}"));
        };
        let env = match env_name.to::<SaltEnv>() {
            Ok(env) if env == *own_env || self.tree.serves(&env)? => env,
            _ => {
                return fail(format!(
                    "Nonexistent saltenv '{env_name}' found in include of '{name}' within {here}"
                ));
            }
        };
        let Some(pattern) = absolute(&name, &file.sls, is_package) else {
            return fail(format!(
                "Attempted relative include of '{name}' within {here} goes beyond top level package "
            ));
        };
        if self.chain.len() >= DEEPEST_INCLUDE {
            return fail(format!("Includes are nested more than {DEEPEST_INCLUDE} levels deep in {here}"));
        }
        for sls in self.expand(&env, &pattern)? {
            if !self.read(&env, &sls)? {
                return Ok(Err(self.missing_include(&env, &sls)));
            }
        }
        Ok(Ok(()))
    }

    fn missing_include(&self, env: &SaltEnv, sls: &str) -> Problem {
        let message = if self.wanted.contains(env) {
            format!(
                "Specified SLS {sls} in saltenv {env} is not available on the salt master or through a \
                 configured fileserver"
            )
        } else {
            format!(
                "Unknown include: Specified SLS {env}: {sls} is not available on the salt master in \
                 saltenv(s): {env} "
            )
        };
        Problem::new(message).suggesting(self.nearest(env, sls))
    }
}

fn key(env: &SaltEnv, sls: &str) -> SlsKey {
    SlsKey { env: env.as_str().into(), sls: sls.into() }
}

/// Each leading dot of `name` climbs one level from `sls`. `None` if that leaves the tree.
fn absolute(name: &str, sls: &str, is_package: bool) -> Option<String> {
    let rest = name.trim_start_matches('.');
    let levels = name.len() - rest.len();
    if levels == 0 {
        return Some(name.to_owned());
    }
    let mut parts: Vec<&str> = sls.split('.').chain(is_package.then_some("init")).collect();
    parts.truncate(parts.len().checked_sub(levels)?);
    parts.push(rest);
    Some(parts.join("."))
}

fn conflict(id: &Value, earlier: &Dict, later: &Dict) -> Problem {
    let file = |body: &Dict| {
        format!("{}:{}", body.get("__env__").unwrap_or_default(), body.get("__sls__").unwrap_or_default())
    };
    Problem::new(format!(
        "Detected conflicting IDs, SLS IDs need to be globally unique.\n    The conflicting ID is '{id}' and is \
         found in SLS '{}' and SLS '{}'",
        file(earlier),
        file(later)
    ))
    .at(Site::of(later, id))
    .at(Site::of(earlier, id))
}

#[cfg(test)]
mod tests {
    use super::absolute;

    #[test]
    fn relative_names_climb_from_the_including_file() {
        assert_eq!(absolute("a.b", "x.y", false).as_deref(), Some("a.b"));
        assert_eq!(absolute(".b", "x.y", false).as_deref(), Some("x.b"));
        assert_eq!(absolute(".b", "x.y", true).as_deref(), Some("x.y.b"));
        assert_eq!(absolute("..b", "x.y", false).as_deref(), Some("b"));
        assert_eq!(absolute("...b", "x.y", false), None);
    }
}
