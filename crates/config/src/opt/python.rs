//! Options of Python extensions.

use std::path::PathBuf;

options! {
    /// Brine's own. The interpreter that runs Python extensions. `BRINE_PYTHON` overrides it.
    PYTHON_INTERPRETER: Option<PathBuf> = "python_interpreter";
    /// Brine's own. `False` keeps an installed Salt from serving what Brine lacks. `BRINE_PYTHON_FALLBACK` overrides it.
    PYTHON_FALLBACK: Option<bool> = "python_fallback";
    /// Where `saltutil.sync_*` puts extensions, in a folder for each kind.
    EXTENSION_MODULES: PathBuf = "extension_modules";
    /// More folders of execution modules. Each may also hold a folder for any kind, such as `_states`.
    MODULE_DIRS: Vec<PathBuf> = "module_dirs";
    /// More folders of state modules.
    STATES_DIRS: Vec<PathBuf> = "states_dirs";
    /// More folders of grain modules.
    GRAINS_DIRS: Vec<PathBuf> = "grains_dirs";
    /// More folders of renderers.
    RENDER_DIRS: Vec<PathBuf> = "render_dirs";
    /// More folders of returners.
    RETURNER_DIRS: Vec<PathBuf> = "returner_dirs";
    /// More folders of runners.
    RUNNER_DIRS: Vec<PathBuf> = "runner_dirs";
    /// More folders of external pillars.
    PILLAR_DIRS: Vec<PathBuf> = "pillar_dirs";
    /// More folders of `master_tops` sources.
    TOP_DIRS: Vec<PathBuf> = "top_dirs";
    /// More folders of beacons.
    BEACONS_DIRS: Vec<PathBuf> = "beacons_dirs";
    /// More folders of proxy modules.
    PROXY_DIRS: Vec<PathBuf> = "proxy_dirs";
    /// More folders of serializers, for `__serializers__`.
    SERIALIZERS_DIRS: Vec<PathBuf> = "serializers_dirs";
    /// More folders of modules for `__utils__` and for `import`.
    UTILS_DIRS: Vec<PathBuf> = "utils_dirs";
    /// Syncs extensions before each highstate.
    AUTOLOAD_DYNAMIC_MODULES: bool = "autoload_dynamic_modules";
    /// Has a sync remove the extensions that the file server no longer has.
    CLEAN_DYNAMIC_MODULES: bool = "clean_dynamic_modules";
    /// Returners that get the result of each of the minion's jobs.
    RETURN: Vec<String> = "return";
    /// Returners that get the master's events.
    EVENT_RETURN: Vec<String> = "event_return";
    /// How many events are gathered for one call of those.
    EVENT_RETURN_QUEUE: usize = "event_return_queue";
    /// The longest that an event waits for that many. 0 is no limit.
    EVENT_RETURN_QUEUE_MAX_SECONDS: u32 = "event_return_queue_max_seconds";
    /// Globs of the only tags that they get.
    EVENT_RETURN_WHITELIST: Vec<String> = "event_return_whitelist";
    /// Globs of the tags that they do not get.
    EVENT_RETURN_BLACKLIST: Vec<String> = "event_return_blacklist";
    /// A returner to which the master copies each job and result. It keeps its own store as well.
    MASTER_JOB_CACHE: String = "master_job_cache";
    /// A returner to which the master copies each job, and to which minions send their results.
    EXT_JOB_CACHE: String = "ext_job_cache";
}
