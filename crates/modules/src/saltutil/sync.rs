//! `saltutil.sync_*`: copying Python extensions from the file server to `extension_modules`.

use brine_config::{Role, SaltEnv, opt};
use brine_job::{Job, Parameters, function};
use brine_value::{Dict, Error, Result, Value};

use super::mirror;

/// What `sync_all` reports, each with the tree's folder less its `_`.
const KINDS: [(&str, &str); 18] = [
    ("clouds", "clouds"),
    ("beacons", "beacons"),
    ("modules", "modules"),
    ("states", "states"),
    ("sdb", "sdb"),
    ("grains", "grains"),
    ("renderers", "renderers"),
    ("returners", "returners"),
    ("output", "output"),
    ("utils", "utils"),
    ("log_handlers", "log_handlers"),
    ("executors", "executors"),
    ("proxymodules", "proxy"),
    ("engines", "engines"),
    ("thorium", "thorium"),
    ("serializers", "serializers"),
    ("matchers", "matchers"),
    ("resources", "resources"),
];
const MASTERLESS_KINDS: [(&str, &str); 3] = [("tops", "tops"), ("pillar", "pillar"), ("wrapper", "wrapper")];
const MASTER_KINDS: [(&str, &str); 4] =
    [("runners", "runners"), ("wheel", "wheel"), ("tops", "tops"), ("pillar", "pillar")];
/// The folders whose modules Brine runs.
const LOADED: &str =
    "beacons grains modules pillar proxy renderers returners runners serializers states tops utils";

#[derive(Parameters)]
struct Choice {
    #[default(())]
    saltenv: Vec<String>,
    #[default(true)]
    refresh: bool,
    #[flatten]
    lists: Lists,
}

#[derive(Parameters)]
struct Lists {
    #[default(())]
    extmod_whitelist: Value,
    #[default(())]
    extmod_blacklist: Value,
}

impl Lists {
    fn allow(&self, job: &Job, kind: &str, name: &str) -> bool {
        let lists = |given: &Value, option| {
            let names = match given {
                Value::None => Value::from(job.options().get::<Dict>(option)).get(kind)?,
                Value::Dict(by_kind) => by_kind.get(kind)?,
                names => names.clone(),
            };
            let names = names.to::<Vec<String>>().unwrap_or_default();
            Some(names.iter().flat_map(|names| names.split(',')).any(|listed| listed == name))
        };
        lists(&self.extmod_whitelist, opt::EXTMOD_WHITELIST).unwrap_or(true)
            && !lists(&self.extmod_blacklist, opt::EXTMOD_BLACKLIST).unwrap_or(false)
    }
}

impl Choice {
    /// Those given, or else those in which the top file has states for this minion.
    fn environments(&self, job: &Job) -> Result<Vec<SaltEnv>> {
        if !self.saltenv.is_empty() {
            return self.saltenv.iter().flat_map(|names| names.split(',')).map(SaltEnv::new).collect();
        }
        let mut matched = Vec::new();
        if job.options().role() == Role::Minion {
            // A source that `master_tops` names may be among what is yet to be synced.
            let assigned = job.uplink().master_tops(job.identity()).unwrap_or_else(|error| {
                tracing::warn!("Syncing without the environments of master_tops: {error}");
                Dict::new()
            });
            let renderer = job.renderer();
            matched
                .extend(renderer.top_matches(&renderer.top()?, &assigned)?.into_iter().map(|(env, _)| env));
        }
        Ok(if matched.is_empty() { vec![SaltEnv::base()] } else { matched })
    }

    /// For each kind, the names of the extensions that were new or had changed.
    fn sync(&self, job: &Job, kinds: &[&str]) -> Result<Vec<Vec<String>>> {
        let mut offered = Vec::new();
        for env in self.environments(job)? {
            offered.extend(job.files().list(&env, "_")?.into_iter().map(|path| (env.clone(), path)));
        }
        let sync_kind = |kind: &&str| {
            let wanted = offered.iter().filter_map(|(env, path)| {
                let file = path.strip_prefix('_')?.strip_prefix(kind)?.strip_prefix('/')?;
                self.lists.allow(job, kind, &module_name(file)?).then_some((file, env))
            });
            // Of two environments with one file, the later wins.
            let copied = mirror::update(job, kind, &wanted.collect())?;
            let names: Vec<_> =
                copied.into_iter().filter_map(module_name).map(|name| format!("{kind}.{name}")).collect();
            if !names.is_empty() && !LOADED.split(' ').any(|loaded| loaded == *kind) {
                tracing::warn!(
                    "Brine runs no extensions from _{kind}, so these have no effect: {}",
                    names.join(", ")
                );
            }
            if *kind == "beacons" && self.refresh && !names.is_empty() {
                job.uplink().fire_event(crate::beacons::REFRESH, &Dict::new().into())?;
            }
            Ok(names)
        };
        let synced = kinds.iter().map(sync_kind).collect();
        job.reload_extensions();
        synced
    }

    fn sync_one(&self, job: &Job, kind: &str) -> Result<Vec<String>> {
        self.sync(job, &[kind]).map(|synced| synced.concat())
    }

    /// For the kinds whose sync ends in new grains and pillar.
    fn then_refresh<T>(&self, job: &Job, synced: T) -> Result<T> {
        self.refresh.then(|| job.uplink().refresh(true)).transpose().map(|_| synced)
    }
}

/// For the `saltutil` runners: syncs the tree's `_FOLDER`s, and lists for each what was new or had changed.
pub fn sync_folders(
    job: &Job,
    saltenv: Vec<String>,
    [extmod_whitelist, extmod_blacklist]: [Value; 2],
    folders: &[&str],
) -> Result<Vec<Vec<String>>> {
    Choice { saltenv, refresh: false, lists: Lists { extmod_whitelist, extmod_blacklist } }.sync(job, folders)
}

/// The dotted name of a file such as `web/site.py`, if it is an extension.
fn module_name(file: &str) -> Option<String> {
    let (name, suffix) = file.rsplit_once('.')?;
    matches!(suffix, "py" | "pyx" | "so" | "zip").then(|| name.replace('/', "."))
}

/// The kinds that only a host with its own pillar and top sources has.
fn local_kinds(job: &Job) -> &'static [(&'static str, &'static str)] {
    match job.options().role() {
        Role::Master => &MASTER_KINDS,
        Role::Minion if job.options().get(opt::FILE_CLIENT) == "local" => &MASTERLESS_KINDS,
        Role::Minion => &[],
    }
}

/// Copies Python extensions of every kind from the file server, and refreshes grains and pillar.
///
/// Returns, for each kind, those that were new or had changed.
#[function("saltutil.sync_all", example = "saltenv=base,dev")]
fn sync_all(
    job: &Job,
    #[flatten] choice: Choice,
    #[default(false)] _clean_pillar_cache: bool,
) -> Result<Dict> {
    let (names, folders): (Vec<_>, Vec<_>) = KINDS.iter().chain(local_kinds(job)).copied().unzip();
    choice.then_refresh(job, names.into_iter().zip(choice.sync(job, &folders)?).collect())
}

/// Copies `_grains` from the file server, and refreshes grains and pillar.
#[function("saltutil.sync_grains")]
fn sync_grains(
    job: &Job,
    #[flatten] choice: Choice,
    #[default(false)] _clean_pillar_cache: bool,
) -> Result<Vec<String>> {
    choice.then_refresh(job, choice.sync_one(job, "grains")?)
}

/// Copies `_pillar` from the file server to a masterless minion, and refreshes grains and pillar.
#[function("saltutil.sync_pillar")]
fn sync_pillar(
    job: &Job,
    #[flatten] choice: Choice,
    #[default(false)] _clean_pillar_cache: bool,
) -> Result<Vec<String>> {
    if local_kinds(job).is_empty() {
        return Err(Error::execution("Pillar modules can only be synced to masterless minions"));
    }
    choice.then_refresh(job, choice.sync_one(job, "pillar")?)
}

/// Copies `_sdb` from the file server.
#[function("saltutil.sync_sdb")]
fn sync_sdb(job: &Job, #[default(())] saltenv: Vec<String>, #[flatten] lists: Lists) -> Result<Vec<String>> {
    Choice { saltenv, refresh: false, lists }.sync_one(job, "sdb")
}

/// Lists the extensions that have been synced, by kind.
#[function("saltutil.list_extmods")]
fn list_extmods(job: &Job) -> Result<Dict> {
    let listed = Dict::new();
    for file in mirror::files_in(&job.options().get(opt::EXTENSION_MODULES))? {
        let (Some((kind, _)), Some(name)) = (file.split_once('/'), file.rsplit('/').next()) else { continue };
        let mut names: Vec<String> = listed.get(kind).unwrap_or_default().to()?;
        names.extend(name.split('.').next().map(str::to_owned).filter(|name| !names.contains(name)));
        listed.insert(kind, names);
    }
    Ok(listed)
}

macro_rules! sync_functions {
    ($($function:ident: $($name:literal),+ => $folder:literal;)+) => {$(
        /// Copies Python extensions of this kind from the file server, and lists those that changed.
        #[function($($name),+)]
        fn $function(job: &Job, #[flatten] choice: Choice) -> Result<Vec<String>> {
            choice.sync_one(job, $folder)
        }
    )+};
}

sync_functions! {
    sync_beacons: "saltutil.sync_beacons" => "beacons";
    sync_clouds: "saltutil.sync_clouds" => "clouds";
    sync_engines: "saltutil.sync_engines" => "engines";
    sync_executors: "saltutil.sync_executors" => "executors";
    sync_log_handlers: "saltutil.sync_log_handlers" => "log_handlers";
    sync_matchers: "saltutil.sync_matchers" => "matchers";
    sync_modules: "saltutil.sync_modules" => "modules";
    sync_output: "saltutil.sync_output", "saltutil.sync_outputters" => "output";
    sync_proxymodules: "saltutil.sync_proxymodules" => "proxy";
    sync_renderers: "saltutil.sync_renderers" => "renderers";
    sync_resources: "saltutil.sync_resources" => "resources";
    sync_returners: "saltutil.sync_returners" => "returners";
    sync_runners: "saltutil.sync_runners" => "runners";
    sync_serializers: "saltutil.sync_serializers" => "serializers";
    sync_states: "saltutil.sync_states" => "states";
    sync_thorium: "saltutil.sync_thorium" => "thorium";
    sync_tops: "saltutil.sync_tops" => "tops";
    sync_utils: "saltutil.sync_utils" => "utils";
    sync_wrapper: "saltutil.sync_wrapper" => "wrapper";
}
