//! `saltutil.sync_*`. Brine loads no Python extensions, so there is either nothing to sync, or an
//! error that names what the tree has.

use brine_config::{SaltEnv, opt};
use brine_job::{Job, Parameters, function};
use brine_value::{Dict, Error, List, Result, Value};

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
/// How many files an error names.
const MAX_NAMED: usize = 20;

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
        let matched: Vec<_> =
            job.top_matches(&job.renderer().top()?)?.into_iter().map(|(env, _)| env).collect();
        Ok(if matched.is_empty() { vec![SaltEnv::base()] } else { matched })
    }

    /// Fails if the tree has extensions of these kinds.
    fn check(&self, job: &Job, kinds: &[&str]) -> Result<()> {
        let mut found = Vec::new();
        for env in self.environments(job)? {
            let is_wanted = |path: &String| {
                extension(path)
                    .is_some_and(|(kind, name)| kinds.contains(&kind) && self.lists.allow(job, kind, &name))
            };
            let paths = job.files().list(&env, "_")?.into_iter().filter(is_wanted);
            found.extend(paths.map(|path| format!("salt://{path} ({env})")));
        }
        if found.is_empty() {
            return Ok(());
        }
        let more = found.len().checked_sub(MAX_NAMED + 1).map(|more| format!(" and {} more", more + 1));
        found.truncate(MAX_NAMED);
        let (named, more) = (found.join(", "), more.unwrap_or_default());
        Err(Error::execution(format!(
            "Python extensions are not implemented, and the tree has {named}{more}"
        )))
    }

    /// For the kinds whose sync ends in new grains and pillar.
    fn check_and_refresh(&self, job: &Job, kinds: &[&str]) -> Result<List> {
        self.check(job, kinds)?;
        self.refresh.then(|| job.uplink().refresh(true)).transpose().map(|_| List::new())
    }
}

/// The kind and dotted name of a file such as `_modules/web/site.py`.
fn extension(path: &str) -> Option<(&str, String)> {
    let (kind, file) = path.strip_prefix('_')?.split_once('/')?;
    let (name, suffix) = file.rsplit_once('.')?;
    matches!(suffix, "py" | "pyx" | "so" | "zip").then(|| (kind, name.replace('/', ".")))
}

fn is_masterless(job: &Job) -> bool {
    job.options().get(opt::FILE_CLIENT) == "local"
}

/// Returns an empty list for each kind of Python extension, and refreshes grains and pillar.
///
/// It fails, naming the files, if the tree has extensions that the lists do not rule out.
#[function("saltutil.sync_all", example = "saltenv=base,dev")]
fn sync_all(
    job: &Job,
    #[flatten] choice: Choice,
    #[default(false)] _clean_pillar_cache: bool,
) -> Result<Dict> {
    let kinds = || KINDS.iter().chain(MASTERLESS_KINDS.iter().filter(|_| is_masterless(job)));
    choice.check_and_refresh(job, &kinds().map(|(_, folder)| *folder).collect::<Vec<_>>())?;
    Ok(kinds().map(|(name, _)| (*name, List::new())).collect())
}

/// Returns `[]` and refreshes grains and pillar, or fails if the tree has Python in `_grains`.
#[function("saltutil.sync_grains")]
fn sync_grains(
    job: &Job,
    #[flatten] choice: Choice,
    #[default(false)] _clean_pillar_cache: bool,
) -> Result<List> {
    choice.check_and_refresh(job, &["grains"])
}

/// Returns `[]` and refreshes grains and pillar, or fails if the tree has Python in `_pillar`.
#[function("saltutil.sync_pillar")]
fn sync_pillar(
    job: &Job,
    #[flatten] choice: Choice,
    #[default(false)] _clean_pillar_cache: bool,
) -> Result<List> {
    if !is_masterless(job) {
        return Err(Error::execution("Pillar modules can only be synced to masterless minions"));
    }
    choice.check_and_refresh(job, &["pillar"])
}

/// Returns `[]`, or fails if the tree has Python in `_sdb`.
#[function("saltutil.sync_sdb")]
fn sync_sdb(job: &Job, #[default(())] saltenv: Vec<String>, #[flatten] lists: Lists) -> Result<List> {
    Choice { saltenv, refresh: false, lists }.check_and_refresh(job, &["sdb"])
}

macro_rules! sync_functions {
    ($($function:ident: $($name:literal),+ => $folder:literal;)+) => {$(
        /// Returns `[]`, or fails, naming the files, if the tree has Python extensions of this kind.
        #[function($($name),+)]
        fn $function(job: &Job, #[flatten] choice: Choice) -> Result<List> {
            choice.check(job, &[$folder]).map(|()| List::new())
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
    sync_serializers: "saltutil.sync_serializers" => "serializers";
    sync_states: "saltutil.sync_states" => "states";
    sync_thorium: "saltutil.sync_thorium" => "thorium";
    sync_tops: "saltutil.sync_tops" => "tops";
    sync_utils: "saltutil.sync_utils" => "utils";
    sync_wrapper: "saltutil.sync_wrapper" => "wrapper";
}
