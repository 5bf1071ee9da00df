//! `gitfs`: which branch, tag or commit of each remote an environment is.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Instant;

use brine_config::{Options, Role, SaltEnv, opt};
use brine_text::fnmatch;
use brine_text::regex::{Flags, Regex};
use brine_value::{Dict, Result, Value};
use parking_lot::Mutex;

use super::mirror::{Mirror, Refs, is_id};
use super::settings::{RefType, Settings, flatten, folder, only_known, text};
use super::view::{Layer, View};

const OWN_SETTINGS: [&str; 4] = ["saltenv", "saltenv_blacklist", "saltenv_whitelist", "update_interval"];

pub(crate) struct Gitfs {
    remotes: Vec<Remote>,
    hash_type: String,
    /// When each remote was last fetched, on a minion, where no daemon does it.
    fetched: Option<Mutex<Vec<Option<Instant>>>>,
}

pub(super) struct Remote {
    pub mirror: Arc<Mirror>,
    pub name: Option<String>,
    base: String,
    fallback: Option<String>,
    all_saltenvs: Option<String>,
    ref_types: Vec<RefType>,
    maps_names: bool,
    whitelist: Vec<Pattern>,
    blacklist: Vec<Pattern>,
    usual: Place,
    special: BTreeMap<String, Place>,
}

/// Where an environment's files come from, and where they appear.
struct Place {
    reference: Option<String>,
    root: String,
    mountpoint: String,
}

/// A name, a glob or a regular expression.
struct Pattern(String, Option<Regex>);

impl Pattern {
    fn new(text: String) -> Self {
        let regex = Regex::new(&format!(r"\A{text}\Z"), Flags::NONE).ok();
        Self(text, regex)
    }

    fn fits(&self, name: &str) -> bool {
        fnmatch::matches(name, &self.0)
            || self.1.as_ref().is_some_and(|regex| matches!(regex.match_start(name), Ok(Some(_))))
    }
}

pub(super) fn remotes(options: &Options) -> Result<Vec<Remote>> {
    let read = |entry| Settings::read(options, "gitfs", entry, &OWN_SETTINGS, Remote::new);
    options.get(opt::GITFS_REMOTES).iter().map(read).collect()
}

impl Remote {
    fn new(settings: &Settings<'_>) -> Result<Self> {
        let place = |own: &Dict| -> Result<Place> {
            let folder = |name| folder(&own.get(name).unwrap_or_else(|| settings.value(name)));
            let reference = own.get("ref").as_ref().and_then(text);
            Ok(Place { reference, root: folder("root")?, mountpoint: folder("mountpoint")? })
        };
        let own = settings.own.get("saltenv").unwrap_or_default();
        let special = by_environment([&settings.options.get(opt::GITFS_SALTENV), &own])
            .map_err(|error| error.context("saltenv"))?;
        // As in Salt, only a remote's own `saltenv` can move base.
        let own_base = by_environment([&own])?.get("base").and_then(|base| text(&base.get("ref")?));
        let patterns = |name| settings.words(name).into_iter().map(Pattern::new).collect();
        Ok(Self {
            mirror: Arc::new(Mirror::new(&settings.id, settings)?),
            name: settings.own.get("name").as_ref().and_then(text),
            base: own_base.or_else(|| settings.text("base")).unwrap_or_default(),
            fallback: settings.text("fallback"),
            all_saltenvs: settings.text("all_saltenvs"),
            ref_types: settings.ref_types()?,
            maps_names: !settings.switch("disable_saltenv_mapping")?,
            whitelist: patterns("saltenv_whitelist"),
            blacklist: patterns("saltenv_blacklist"),
            usual: place(&Dict::new())?,
            special: special.into_iter().map(|(env, own)| Ok((env, place(&own)?))).collect::<Result<_>>()?,
        })
    }

    fn exposes(&self, env: &str) -> bool {
        let is_in = |patterns: &[Pattern]| patterns.iter().any(|pattern| pattern.fits(env));
        !is_in(&self.blacklist) && (self.whitelist.is_empty() || is_in(&self.whitelist))
    }

    fn environments<'a>(&'a self, refs: &'a Refs) -> impl Iterator<Item = &'a str> {
        let of_type =
            |kind, names: &'a BTreeMap<String, String>| self.ref_types.contains(&kind).then(|| names.keys());
        let names = [of_type(RefType::Branch, &refs.branches), of_type(RefType::Tag, &refs.tags)];
        let given = || self.special.iter().filter_map(|(env, place)| Some((env, place.reference.as_ref()?)));
        let by_name = names.into_iter().flatten().flatten().filter_map(move |name| {
            match given().any(|(_, reference)| reference == name) {
                true => None,
                false if *name == self.base => Some("base"),
                false => self.maps_names.then_some(name.as_str()),
            }
        });
        let all =
            by_name.chain(given().map(|(env, _)| env.as_str())).chain(is_id(&self.base).then_some("base"));
        all.filter(|env| self.exposes(env))
    }

    fn layer(&self, refs: &Refs, env: &str) -> Result<Option<Layer>> {
        let place = self.special.get(env).unwrap_or(&self.usual);
        let own = match env {
            "base" => Some(self.base.as_str()),
            _ => place.reference.as_deref().or(self.maps_names.then_some(env)),
        };
        let Some(reference) = self.all_saltenvs.as_deref().or(own).filter(|_| self.exposes(env)) else {
            return Ok(None);
        };
        for name in [reference].into_iter().chain(self.fallback.as_deref()) {
            if let Some(tree) = self.mirror.resolve(refs, name, &self.ref_types)? {
                return Layer::new(&self.mirror, &tree, &place.root, &place.mountpoint);
            }
        }
        Ok(None)
    }
}

/// Merges lists of `{environment: [{name: value}]}`. Later ones win.
fn by_environment<const N: usize>(lists: [&Value; N]) -> Result<BTreeMap<String, Dict>> {
    let mut merged: BTreeMap<_, Dict> = BTreeMap::new();
    for listed in lists {
        for (env, settings) in flatten(listed)?.entries().iter() {
            let settings = flatten(settings)?;
            only_known(&settings, &["mountpoint", "ref", "root"])?;
            merged.entry(env.to_string()).or_default().update(&settings);
        }
    }
    Ok(merged)
}

impl Gitfs {
    pub(crate) fn new(options: &Options) -> Result<Self> {
        let remotes = remotes(options)?;
        let fetched = (options.role() == Role::Minion).then(|| Mutex::new(vec![None; remotes.len()]));
        Ok(Self { remotes, hash_type: options.get(opt::HASH_TYPE), fetched })
    }

    /// A remote that has never been fetched has no files. Whoever tried has logged why.
    fn current(&self) -> Vec<(&Remote, Arc<Refs>)> {
        if let Some(fetched) = &self.fetched {
            let mut done = HashSet::new();
            for (Remote { mirror, .. }, last) in self.remotes.iter().zip(fetched.lock().iter_mut()) {
                if last.is_none_or(|last| last.elapsed() >= mirror.interval) {
                    if done.insert(&mirror.folder)
                        && let Err(error) = mirror.update()
                    {
                        tracing::error!("{error}");
                    }
                    *last = Some(Instant::now());
                }
            }
        }
        self.remotes.iter().filter_map(|remote| Some((remote, remote.mirror.refs().ok()?))).collect()
    }

    pub(crate) fn environments(&self) -> Vec<SaltEnv> {
        let current = self.current();
        let names: BTreeSet<_> =
            current.iter().flat_map(|(remote, refs)| remote.environments(refs)).collect();
        names.into_iter().filter_map(|name| SaltEnv::new(name).ok()).collect()
    }

    pub(crate) fn view(&self, env: &SaltEnv) -> Result<View> {
        let current = self.current();
        let exists = is_id(env)
            || current
                .iter()
                .any(|(remote, refs)| remote.environments(refs).any(|name| name == env.as_str()));
        let mut layers = Vec::new();
        for (remote, refs) in current.iter().filter(|(remote, _)| exists || remote.fallback.is_some()) {
            layers.extend(remote.layer(refs, env)?);
        }
        Ok(View { env: env.clone(), layers, hash_type: self.hash_type.clone() })
    }
}
