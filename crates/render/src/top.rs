//! The top files of states: reading, merging and matching them.

use std::collections::HashSet;
use std::time::Duration;

use brine_config::{MinionId, Options, SaltEnv, opt};
use brine_os::process::Command;
use brine_value::{Args, Dict, Error, Result, Value, dict, grow, merge};

use crate::{Extension, Origin, Renderer};

/// How long a node classifier may take.
const PATIENCE: Duration = Duration::from_secs(60);

/// The SLS names or globs that each environment holds for a minion, in order.
pub type Matches = Vec<(SaltEnv, Vec<String>)>;

/// Merged top data: `{environment: {target: [entry]}}`.
pub struct Top(Dict);

/// The top file of one environment, then each file that it includes.
type TopFiles = Vec<Dict>;

impl Top {
    pub fn to_dict(&self) -> Dict {
        self.0.deep_copy()
    }

    /// What is malformed, in Salt's words.
    pub fn problems(&self) -> Vec<String> {
        let mut problems = Vec::new();
        for (env, targets) in sections(&self.0) {
            for (target, entries) in targets.entries().iter() {
                let Some(entries) = entries.as_list() else {
                    problems.push(format!(
                        "Malformed topfile: state declarations for matcher {target:?} in saltenv {env:?} are \
                         not formed as a list (got {})",
                        entries.type_name()
                    ));
                    continue;
                };
                problems.extend(entries.items().iter().filter_map(|entry| {
                    match entry {
                        Value::Dict(setting) => {
                            setting.entries().values().find(|value| !value.is_truthy()).map(|value| {
                                format!(
                                    "Improperly formatted top file matcher in saltenv {entry}: {value} file"
                                )
                            })
                        }
                        _ => (entry.as_str() == Some(""))
                            .then(|| format!("Environment {env} contains an empty sls index")),
                    }
                }));
            }
        }
        problems
    }
}

pub(crate) fn sections(top: &Dict) -> Vec<(Value, Dict)> {
    top.entries()
        .iter()
        .filter_map(|(env, targets)| Some((env.clone(), targets.as_dict()?.clone())))
        .collect()
}

/// The section of `top` for `env`, made if it is missing.
pub(crate) fn section(top: &Dict, env: &Value) -> Dict {
    let targets = top.get(env).and_then(|targets| targets.as_dict().cloned()).unwrap_or_else(Dict::ordered);
    top.insert(env, &targets);
    targets
}

/// Checks the outer shape of a rendered top file, and takes out what it includes.
pub(crate) fn top_file((data, origin): (Value, Origin)) -> Result<(Dict, Vec<String>)> {
    let fail =
        |problem: String, path: &[&str]| Error::render(format!("{problem}\n{}", origin.describe(path)));
    let top: Dict = data.to().map_err(|_| fail("Top data was not formed as a dict".into(), &[]))?;
    let includes = top.remove("include").unwrap_or_default().to();
    let includes = includes.map_err(|error| fail(format!("Malformed include: {error}"), &["include"]))?;
    for (env, targets) in top.entries().iter() {
        let name = env.to_string();
        env.to::<SaltEnv>().map_err(|error| fail(error.message, &[&name]))?;
        // An environment is left empty when a template's conditions leave out all of its targets.
        if targets.as_dict().is_none() && !targets.is_none() {
            return Err(fail(
                format!("The top file matches for saltenv {env} are not formatted as a dict"),
                &[&name],
            ));
        }
    }
    Ok((top, includes))
}

/// The path of the top file in an environment.
pub(crate) fn top_path(options: &Options) -> String {
    let name = options.get(opt::STATE_TOP);
    name.strip_prefix("salt://").unwrap_or(&name).trim_start_matches('/').to_owned()
}

impl Renderer {
    /// Reads and merges the top files that the options select.
    pub fn top(&self) -> Result<Top> {
        let options = self.options();
        let envs = match options.get(opt::SALTENV).or_else(|| options.get(opt::STATE_TOP_SALTENV)) {
            Some(only) => vec![only],
            None => self.environments()?,
        };
        let read = |env: SaltEnv| self.top_files(&env).map(|files| (env, files));
        let tops: Result<Vec<_>> = envs.into_iter().map(read).collect();
        let tops = tops.map_err(|error| error.context("Unable to render top file"))?;
        Ok(Top(match options.get(opt::TOP_FILE_MERGING_STRATEGY).as_str() {
            "merge" => merge_under_base(tops),
            "same" => merge_same(&tops, options)?,
            "merge_all" => merge_all(&tops),
            other => {
                tracing::warn!("Invalid top_file_merging_strategy '{other}', falling back to 'merge'");
                merge_under_base(tops)
            }
        }))
    }

    fn top_files(&self, env: &SaltEnv) -> Result<TopFiles> {
        let Some(rendered) = self.file(env, &top_path(self.options()))? else { return Ok(Vec::new()) };
        let (top, includes) = top_file(rendered)?;
        let (mut files, mut done) = (vec![top], HashSet::new());
        for pattern in includes {
            for name in self.glob(env, &pattern)?.into_iter().filter(|name| done.insert(name.clone())) {
                files.extend(self.included_top(env, &name)?);
            }
        }
        Ok(files)
    }

    /// As in Salt, what an included top file includes in turn is not followed.
    pub(crate) fn included_top(&self, env: &SaltEnv, name: &str) -> Result<Option<Dict>> {
        let Some((path, _)) = self.locate(env, name)? else { return Ok(None) };
        self.file(env, &path)?.map(|rendered| top_file(rendered).map(|(top, _)| top)).transpose()
    }

    /// What `top` and `master_tops`, a `{environment: [sls]}`, assign to this minion.
    pub fn top_matches(&self, top: &Top, master_tops: &Dict) -> Result<Matches> {
        let (only, mut matches) = (self.options().get(opt::SALTENV), Matches::new());
        for (env, targets) in sections(&top.0) {
            let env: SaltEnv = env.to()?;
            if only.as_ref().is_none_or(|only| *only == env) {
                self.collect_matches(&env, &targets, &mut matches)?;
            }
        }
        for (env, assigned) in master_tops.entries().iter() {
            let (names, mut more) = (names_for(&mut matches, &env.to()?), assigned.to::<Vec<String>>()?);
            if self.options().get(opt::MASTER_TOPS_FIRST) {
                std::mem::swap(names, &mut more);
            }
            more.retain(|name| !names.contains(name));
            names.extend(more);
        }
        Ok(matches)
    }

    fn collect_matches(&self, env: &SaltEnv, targets: &Dict, matches: &mut Matches) -> Result<()> {
        for (target, entries) in targets.entries().iter() {
            let entries: Vec<Value> = entries.to()?;
            if !self.confirms(target, &entries)? {
                continue;
            }
            names_for(matches, env);
            for entry in entries {
                let Value::Dict(settings) = entry else {
                    names_for(matches, env).extend(entry.to::<Option<String>>()?);
                    continue;
                };
                for (key, value) in settings.entries().iter() {
                    match (key.as_str(), value) {
                        (Some("match"), _) => {}
                        (Some("subfilter"), Value::Dict(inner)) => {
                            grow(|| self.collect_matches(env, inner, matches))?
                        }
                        // `- other_environment: name`
                        _ => {
                            if let Some(other) = self.environments()?.iter().find(|env| is_named(key, env)) {
                                names_for(matches, other).push(value.to()?);
                            }
                        }
                    }
                }
            }
        }
        Ok(())
    }
}

pub(crate) fn names_for<'a>(matches: &'a mut Matches, env: &SaltEnv) -> &'a mut Vec<String> {
    let index = matches.iter().position(|(known, _)| known == env).unwrap_or_else(|| {
        matches.push((env.clone(), Vec::new()));
        matches.len() - 1
    });
    &mut matches[index].1
}

/// A key may have been read as a number.
fn is_named(key: &Value, env: &SaltEnv) -> bool {
    key.to::<SaltEnv>().is_ok_and(|named| named == *env)
}

fn add_sections(top: &Dict, file: &Dict, wanted: impl Fn(&Value) -> bool) {
    for (env, targets) in sections(file).iter().filter(|(env, targets)| !targets.is_empty() && wanted(env)) {
        section(top, env).update(targets);
    }
}

/// Base's files speak for every environment. Another's speak for itself, if nothing has yet.
fn merge_under_base(mut tops: Vec<(SaltEnv, TopFiles)>) -> Dict {
    let top = Dict::ordered();
    tops.sort_by_key(|(env, _)| env.as_str() != "base");
    for (own, files) in &tops {
        for file in files {
            add_sections(&top, file, |env| {
                own.as_str() == "base" || is_named(env, own) && !top.contains(env)
            });
        }
    }
    top
}

/// Each environment's files speak for it alone. Where it has none, those of `default_top` do.
fn merge_same(tops: &[(SaltEnv, TopFiles)], options: &Options) -> Result<Dict> {
    let default = options.get(opt::DEFAULT_TOP).unwrap_or_default();
    if default.is_empty() && options.get(opt::SALTENV).is_none() {
        return Err(Error::render(
            "top_file_merging_strategy set to 'same', but no default_top configuration option was set",
        ));
    }
    let fallback = tops.iter().find(|(env, _)| **env == default).map(|(_, files)| files);
    let top = Dict::ordered();
    for (own, files) in tops {
        let files = if files.iter().all(Dict::is_empty) { fallback.unwrap_or(files) } else { files };
        files.iter().for_each(|file| add_sections(&top, file, |env| is_named(env, own)));
    }
    Ok(top)
}

/// Every file speaks for every environment, and the lists of equal targets are joined.
fn merge_all(tops: &[(SaltEnv, TopFiles)]) -> Dict {
    let top = Dict::ordered();
    let all = tops.iter().flat_map(|(_, files)| files).flat_map(sections);
    for (env, targets) in all.filter(|(_, targets)| !targets.is_empty()) {
        let merged = section(&top, &env);
        for (target, entries) in targets.entries().iter() {
            merged.insert(
                target,
                merged.get(target).map_or_else(|| entries.clone(), |old| join(&old, entries)),
            );
        }
    }
    top
}

fn join(earlier: &Value, later: &Value) -> Value {
    let entries = [earlier, later].into_iter().flat_map(|list| list.to::<Vec<Value>>().unwrap_or_default());
    let (mut settings, names): (Vec<_>, Vec<_>) = entries.partition(|entry| entry.as_dict().is_some());
    let mut joined = Vec::from_iter(settings.pop());
    for name in names {
        if !joined.contains(&name) {
            joined.push(name);
        }
    }
    joined.into()
}

impl Renderer {
    /// `{environment: [sls]}` from the sources that the `master_tops` option names. `opts` are the minion's.
    pub fn master_tops(&self, opts: &Dict) -> Result<Dict> {
        let assigned = Dict::new();
        let args = || Args::default().with("opts", opts).with("grains", &self.subject.grains);
        let sources = self.options().get(opt::MASTER_TOPS);
        for (source, setting) in
            sources.entries().iter().map(|(source, setting)| (source.to_string(), setting))
        {
            let is_built_in = source == "ext_nodes";
            let more = match self.functions.extension(Extension::Top(&source), is_built_in, &args) {
                Some(answer) => {
                    answer.and_then(|answer| answer.to::<Option<Dict>>()).map(Option::unwrap_or_default)
                }
                None if !setting.is_truthy() => continue,
                None if is_built_in => external_nodes(&setting.to_string(), &self.subject.id),
                None => {
                    return Err(Error::execution(format!(
                        "The master_tops source '{source}' is not available"
                    )));
                }
            };
            merge::update(
                &assigned,
                &more.map_err(|error| error.context(format!("master_tops: {source}")))?,
                true,
            )?;
        }
        Ok(assigned)
    }
}

/// Asks a Puppet-style node classifier.
fn external_nodes(command: &str, id: &MinionId) -> Result<Dict> {
    let words = brine_text::shell::split(command)?;
    let (program, arguments) = words.split_first().ok_or_else(|| Error::execution("the command is empty"))?;
    let output = Command::new(program).args(arguments).arg(id.as_str()).timeout(PATIENCE).run();
    let output = output.map_err(|error| Error::io(&error, program))?;
    if output.code != 0 {
        return Err(Error::execution(format!("{program} exited with status {}", output.code)));
    }
    let node = crate::formats::plain_yaml(&String::from_utf8_lossy(&output.stdout))?;
    let env = node.get("environment").unwrap_or_else(|| "base".into());
    Ok(match node.get("classes") {
        Some(classes @ (Value::Dict(_) | Value::List(_))) => dict! { env.to_string() => classes.iterate()? },
        _ => Dict::new(),
    })
}
