//! Options of the file server, rendering and pillar.

use std::path::PathBuf;

use brine_value::{Dict, Value};

use crate::SaltEnv;

options! {
    /// The folders that each environment's files are served from.
    FILE_ROOTS: Dict = "file_roots";
    /// The folders that each environment's pillar is compiled from.
    PILLAR_ROOTS: Dict = "pillar_roots";
    /// The one environment that states come from.
    SALTENV: Option<SaltEnv> = "saltenv";
    /// The one environment that pillar comes from.
    PILLARENV: Option<SaltEnv> = "pillarenv";
    /// Whether the file server follows links, also out of a root.
    FILESERVER_FOLLOWSYMLINKS: bool = "fileserver_followsymlinks";
    /// Whether the file server leaves links out of its listings.
    FILESERVER_IGNORESYMLINKS: bool = "fileserver_ignoresymlinks";
    /// Files whose path one of these patterns is found in are not served.
    FILE_IGNORE_REGEX: Vec<String> = "file_ignore_regex";
    /// Files whose path one of these globs matches are not served.
    FILE_IGNORE_GLOB: Vec<String> = "file_ignore_glob";

    /// The render pipe of a file that has no `#!` line.
    RENDERER: String = "renderer";
    /// If not empty, the only renderers that may run.
    RENDERER_WHITELIST: Vec<String> = "renderer_whitelist";
    /// Renderers that may not run.
    RENDERER_BLACKLIST: Vec<String> = "renderer_blacklist";
    /// Jinja's settings for templates other than SLS files.
    JINJA_ENV: Dict = "jinja_env";
    /// Jinja's settings for SLS files.
    JINJA_SLS_ENV: Dict = "jinja_sls_env";
    /// Sets `trim_blocks` for every template.
    JINJA_TRIM_BLOCKS: bool = "jinja_trim_blocks";
    /// Sets `lstrip_blocks` for every template.
    JINJA_LSTRIP_BLOCKS: bool = "jinja_lstrip_blocks";
    /// Whether an undefined name in a template prints as nothing instead of failing.
    ALLOW_UNDEFINED: bool = "allow_undefined";
    /// The home folder of `gpg`; `gpgkeys` beside the configuration file if unset.
    GPG_KEYDIR: Option<PathBuf> = "gpg_keydir";
    /// Whether a message that `gpg` cannot decrypt is an error.
    GPG_DECRYPT_MUST_SUCCEED: bool = "gpg_decrypt_must_succeed";
    /// The pattern of the line that ends the settings of a `stateconf` file.
    STATECONF_END_MARKER: Option<String> = "stateconf_end_marker";
    /// The ID of the first state that `stateconf -s` adds; `.start` if unset.
    STATECONF_START_STATE: Option<String> = "stateconf_start_state";
    /// The ID of the last state that `stateconf` adds; `.goal` if unset.
    STATECONF_GOAL_STATE: Option<String> = "stateconf_goal_state";
    /// The function whose arguments `stateconf` takes for settings; `stateconf.set` if unset.
    STATECONF_STATE_FUNC: Option<String> = "stateconf_state_func";

    /// The name of the top file.
    STATE_TOP: String = "state_top";
    /// The one environment whose top file is read.
    STATE_TOP_SALTENV: Option<SaltEnv> = "state_top_saltenv";
    /// How the top files of several environments combine: `merge`, `same` or `merge_all`.
    TOP_FILE_MERGING_STRATEGY: String = "top_file_merging_strategy";
    /// The order in which environments are taken.
    ENV_ORDER: Vec<SaltEnv> = "env_order";
    /// Under the `same` strategy, whose top file serves an environment that has none.
    DEFAULT_TOP: Option<String> = "default_top";
    /// Sources of top data besides the top file. `ext_nodes` is native; others are Python.
    MASTER_TOPS: Dict = "master_tops";
    /// Whether what `master_tops` assigns runs before what the top file does.
    MASTER_TOPS_FIRST: bool = "master_tops_first";

    /// Whether `saltenv` also picks the pillar environment.
    PILLARENV_FROM_SALTENV: bool = "pillarenv_from_saltenv";
    /// How pillar files combine: `smart`, `recurse`, `aggregate`, `overwrite` or `none`.
    PILLAR_SOURCE_MERGING_STRATEGY: String = "pillar_source_merging_strategy";
    /// Whether lists in pillar are joined instead of replaced.
    PILLAR_MERGE_LISTS: bool = "pillar_merge_lists";
    /// Whether an included pillar file wins over the one that includes it.
    PILLAR_INCLUDES_OVERRIDE_SLS: bool = "pillar_includes_override_sls";
    /// Whether pillar holds the master's options under `master`.
    PILLAR_OPTS: bool = "pillar_opts";
    /// Whether the details of a pillar render error stay in the log. They do unless it is off.
    PILLAR_SAFE_RENDER_ERROR: Option<bool> = "pillar_safe_render_error";
    /// Whether `pillar.get` fails on a missing key that has no default.
    PILLAR_RAISE_ON_MISSING: bool = "pillar_raise_on_missing";
    /// Whether `pillar.items` masks values.
    PILLAR_MASK_OUTPUT: Option<bool> = "pillar_mask_output";
    /// Pillar keys to decrypt, each with its renderer or without.
    DECRYPT_PILLAR: Value = "decrypt_pillar";
    /// What separates the steps of a key in `decrypt_pillar`.
    DECRYPT_PILLAR_DELIMITER: String = "decrypt_pillar_delimiter";
    /// The renderer for a key in `decrypt_pillar` that names none.
    DECRYPT_PILLAR_DEFAULT: String = "decrypt_pillar_default";
    /// The renderers that may decrypt pillar.
    DECRYPT_PILLAR_RENDERERS: Vec<String> = "decrypt_pillar_renderers";
    /// External pillars, in order.
    EXT_PILLAR: Value = "ext_pillar";
    /// Whether external pillars run before pillar files.
    EXT_PILLAR_FIRST: bool = "ext_pillar_first";
    /// External pillars to skip.
    EXCLUDE_EXT_PILLAR: Vec<String> = "exclude_ext_pillar";
    /// The external pillars that a minion may ask for with `pillar.ext`.
    ON_DEMAND_EXT_PILLAR: Vec<String> = "on_demand_ext_pillar";
}
