//! What the states that take any keyword do with one that they do not declare.

use brine_text::fnmatch;
use brine_value::Dict;

use crate::pkg::tuning;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Taken,
    /// It is logged, and has no effect.
    Ignored,
    /// The state fails.
    Refused,
}

/// Those that hand all such keywords to `warn_of_unused`.
const IGNORING: &str = "
    archive.extracted cron.absent debconf.set file.absent file.accumulated file.copy file.directory file.exists
    file.hardlink file.missing file.patch file.rename file.serialize file.symlink file.tidied iptables.flush
    iptables.set_policy mount.mounted mount.unmounted service.* ssh_auth.manage ssh_auth.present";
/// Those that make variables of them if they have a `template`.
const TEMPLATING: &str = "cron.file file.managed";

fn runs_with(keyword: &str) -> bool {
    brine_job::Function::find("cmd.run_all").is_some_and(|run| run.signature.declares(keyword))
}

/// `low` is all of the state's arguments.
pub fn fate(state: &str, keyword: &str, low: &Dict) -> Fate {
    let is_in = |globs: &str| globs.split_ascii_whitespace().any(|glob| fnmatch::matches(state, glob));
    let refuses = |names: &[&str]| names.contains(&keyword) && low.flag(keyword);
    match state.split('.').next().unwrap_or_default() {
        _ if keyword.starts_with("win_") || low.get(keyword).is_some_and(|value| value.is_none()) => {
            Fate::Taken
        }
        "git" => Fate::Refused,
        "cmd" if !state.contains("script") && !runs_with(keyword) => Fate::Ignored,
        "pkg" if refuses(&tuning::NOT_IMPLEMENTED) => Fate::Refused,
        "pkg" if tuning::IDLE.contains(&keyword) => Fate::Taken,
        "pkg" => Fate::Ignored,
        "pkgrepo" if refuses(&["ppa_auth", "keyid_ppa", "consolidate"]) => Fate::Refused,
        "iptables" if refuses(&["rules"]) => Fate::Refused,
        "service" if keyword == "enabled" && is_in("service.running service.dead") => Fate::Refused,
        "file" if keyword == "mode" && state == "file.recurse" => Fate::Refused,
        _ if is_in(IGNORING) || is_in(TEMPLATING) && !low.flag("template") => Fate::Ignored,
        _ => Fate::Taken,
    }
}
