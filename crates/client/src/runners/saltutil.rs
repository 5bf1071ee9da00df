//! `saltutil.sync_*`: the master's own extensions.

use brine_job::Parameters;
use brine_macros::runner;
use brine_modules::saltutil::sync_folders;
use brine_value::{Dict, Result, Value};

use super::Master;

#[derive(Parameters)]
struct Choice {
    #[default("base")]
    saltenv: Vec<String>,
    #[default(())]
    extmod_whitelist: Value,
    #[default(())]
    extmod_blacklist: Value,
}

impl Choice {
    fn sync(self, master: &Master, folders: &[&str]) -> Result<Vec<Vec<String>>> {
        sync_folders(&master.job()?, self.saltenv, [self.extmod_whitelist, self.extmod_blacklist], folders)
    }
}

macro_rules! kinds {
    ($($function:ident: $name:literal => $kind:literal, $folder:literal;)+) => {
        /// Each as `sync_all` reports it, with the tree's folder less its `_`.
        const KINDS: &[(&str, &str)] = &[$(($kind, $folder)),+];
        $(
            /// Copies one kind of Python extension to the master, and lists those that were new or had changed.
            #[runner($name)]
            fn $function(master: &Master, #[flatten] choice: Choice) -> Result<Vec<String>> {
                choice.sync(master, &[$folder]).map(|synced| synced.concat())
            }
        )+
    };
}

kinds! {
    sync_clouds: "saltutil.sync_clouds" => "clouds", "clouds";
    sync_modules: "saltutil.sync_modules" => "modules", "modules";
    sync_states: "saltutil.sync_states" => "states", "states";
    sync_grains: "saltutil.sync_grains" => "grains", "grains";
    sync_renderers: "saltutil.sync_renderers" => "renderers", "renderers";
    sync_returners: "saltutil.sync_returners" => "returners", "returners";
    sync_output: "saltutil.sync_output" => "output", "output";
    sync_proxymodules: "saltutil.sync_proxymodules" => "proxymodules", "proxy";
    sync_runners: "saltutil.sync_runners" => "runners", "runners";
    sync_wheel: "saltutil.sync_wheel" => "wheel", "wheel";
    sync_engines: "saltutil.sync_engines" => "engines", "engines";
    sync_thorium: "saltutil.sync_thorium" => "thorium", "thorium";
    sync_queues: "saltutil.sync_queues" => "queues", "queues";
    sync_pillar: "saltutil.sync_pillar" => "pillar", "pillar";
    sync_utils: "saltutil.sync_utils" => "utils", "utils";
    sync_sdb: "saltutil.sync_sdb" => "sdb", "sdb";
    sync_cache: "saltutil.sync_cache" => "cache", "cache";
    sync_fileserver: "saltutil.sync_fileserver" => "fileserver", "fileserver";
    sync_tops: "saltutil.sync_tops" => "tops", "tops";
    sync_eauth_tokens: "saltutil.sync_eauth_tokens" => "tokens", "tokens";
    sync_serializers: "saltutil.sync_serializers" => "serializers", "serializers";
    sync_executors: "saltutil.sync_executors" => "executors", "executors";
    sync_wrapper: "saltutil.sync_wrapper" => "wrapper", "wrapper";
    sync_roster: "saltutil.sync_roster" => "roster", "roster";
}

/// Syncs every kind of extension to the master, and lists what was new of each.
#[runner("saltutil.sync_all", example = "saltenv=base,dev")]
fn sync_all(master: &Master, #[flatten] choice: Choice) -> Result<Dict> {
    let (names, folders): (Vec<_>, Vec<_>) = KINDS.iter().copied().unzip();
    Ok(names.into_iter().zip(choice.sync(master, &folders)?).collect())
}
