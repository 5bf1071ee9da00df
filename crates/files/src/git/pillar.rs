//! `git_pillar`: which trees a minion's pillar is compiled from.

use std::collections::HashSet;
use std::sync::Arc;

use brine_config::{Options, Role, SaltEnv, opt};
use brine_value::{Error, Result, Value};

use super::mirror::Mirror;
use super::settings::{RefType, Settings, folder};
use super::view::{Layer, View};

/// In place of a branch or an environment: the one that the minion asks for.
const ASKED: &str = "__env__";

pub struct PillarRemote {
    pub mirror: Arc<Mirror>,
    pub branch: String,
    pub name: Option<String>,
    base: String,
    env: Option<String>,
    fallback: Option<String>,
    all_saltenvs: Option<String>,
    ref_types: Vec<RefType>,
    root: String,
    mountpoint: String,
}

/// A remote that has a top file to compile, with the files that it may include.
pub struct PillarSource {
    pub env: SaltEnv,
    pub files: View,
}

/// The settings of each `git` entry of `ext_pillar`.
fn sections(options: &Options) -> Vec<Value> {
    options
        .get(opt::EXT_PILLAR)
        .as_sequence()
        .unwrap_or_default()
        .iter()
        .filter_map(|entry| entry.get("git"))
        .collect()
}

fn remotes(options: &Options, section: &Value) -> Result<Vec<PillarRemote>> {
    let entries =
        section.as_sequence().ok_or_else(|| Error::value_error("git_pillar needs a list of remotes"))?;
    entries
        .iter()
        .map(|entry| Settings::read(options, "git_pillar", entry, &["env"], PillarRemote::new))
        .collect()
}

/// Every remote in `ext_pillar`.
pub fn pillar_remotes(options: &Options) -> Result<Vec<PillarRemote>> {
    let each =
        sections(options).iter().map(|section| remotes(options, section)).collect::<Result<Vec<_>>>()?;
    Ok(each.into_iter().flatten().collect())
}

/// What one `git` entry gives the minion whose `pillarenv` and `saltenv` are in `options`, in order.
pub fn pillar_sources(options: &Options, section: &Value) -> Result<Vec<PillarSource>> {
    let only = options.get(opt::PILLARENV);
    let asked = only.clone().or_else(|| options.get(opt::SALTENV)).unwrap_or_else(SaltEnv::base);
    // No daemon fetches for a masterless minion, nor what was asked for on demand.
    let must_fetch = options.role() == Role::Minion || !sections(options).contains(section);
    let (mut found, mut fetched) = (Vec::new(), HashSet::new());
    for remote in remotes(options, section)? {
        let env = remote.environment(&asked)?;
        if only.as_ref().is_some_and(|only| *only != env) {
            continue;
        }
        if must_fetch
            && fetched.insert(remote.mirror.folder.clone())
            && let Err(error) = remote.mirror.update()
        {
            tracing::error!("{error}");
        }
        found.extend(remote.layer(&asked)?.map(|layer| (env, layer, remote.mountpoint.is_empty())));
    }
    let shares = options.get(opt::GIT_PILLAR_INCLUDES);
    let sources =
        found.iter().enumerate().filter(|(_, (.., has_top))| *has_top).map(|(own, (env, layer, _))| {
            let others =
                found.iter().enumerate().filter(|(index, other)| shares && *index != own && other.0 == *env);
            let layers = [layer].into_iter().chain(others.map(|(_, other)| &other.1)).cloned().collect();
            let files = View { env: env.clone(), layers, hash_type: options.get(opt::HASH_TYPE) };
            PillarSource { env: env.clone(), files }
        });
    Ok(sources.collect())
}

impl PillarRemote {
    fn new(settings: &Settings<'_>) -> Result<Self> {
        let (branch, url) = match settings.id.trim().split_once(char::is_whitespace) {
            Some((branch, url)) => (branch.to_owned(), url.trim()),
            None => (settings.text("branch").unwrap_or_default(), settings.id.trim()),
        };
        if branch != ASKED && settings.own.contains("base") {
            return Err(Error::value_error("base can be set only if the branch is __env__"));
        }
        Ok(Self {
            mirror: Arc::new(Mirror::new(url, settings)?),
            branch,
            name: settings.text("name"),
            base: settings.text("base").unwrap_or_default(),
            env: settings.text("env"),
            fallback: settings.text("fallback"),
            all_saltenvs: settings.text("all_saltenvs"),
            ref_types: settings.ref_types()?,
            root: folder(&settings.value("root"))?,
            mountpoint: folder(&settings.value("mountpoint"))?,
        })
    }

    fn reference<'a>(&'a self, asked: &'a str) -> &'a str {
        match &self.all_saltenvs {
            _ if self.branch != ASKED => &self.branch,
            Some(reference) => reference,
            None if asked == "base" => &self.base,
            None => asked,
        }
    }

    fn environment(&self, asked: &SaltEnv) -> Result<SaltEnv> {
        SaltEnv::new(match self.env.as_deref() {
            _ if self.branch == ASKED && self.all_saltenvs.is_some() => asked,
            Some(ASKED) => asked,
            Some(env) => env,
            None if self.reference(asked) == self.base => "base",
            None => self.reference(asked),
        })
    }

    /// A branch that the configuration names must be there, or pillar would silently lose its data.
    /// One that a minion names need not be in every remote.
    fn layer(&self, asked: &str) -> Result<Option<Layer>> {
        let (refs, reference, url) = (self.mirror.refs()?, self.reference(asked), self.mirror.url());
        let is_chosen_by_minion = self.branch == ASKED && self.all_saltenvs.is_none();
        // A minion that could name a commit could read secrets that were since removed.
        let allowed = |kind: &RefType| !is_chosen_by_minion || asked == "base" || *kind != RefType::Sha;
        let types: Vec<_> = self.ref_types.iter().copied().filter(allowed).collect();
        let tree = match (self.mirror.resolve(&refs, reference, &types)?, &self.fallback) {
            (None, Some(fallback)) => self.mirror.resolve(&refs, fallback, &self.ref_types)?,
            (tree, _) => tree,
        };
        let problem = match tree.map(|tree| Layer::new(&self.mirror, &tree, &self.root, &self.mountpoint)) {
            Some(Ok(None)) => format!("'{reference}' of {url} has no folder '{}'", self.root),
            Some(layer) => return layer,
            None => format!("{url} has no branch or tag '{reference}'"),
        };
        if !is_chosen_by_minion {
            return Err(Error::execution(problem));
        }
        tracing::info!("git_pillar: {problem}");
        Ok(None)
    }
}
