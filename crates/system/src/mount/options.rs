//! Which of the options that are asked for a mount lacks.

use brine_job::{Job, Parameters};
use brine_value::{Dict, Value};

use super::Opts;
use crate::account::Database;
use crate::arguments::texts;

/// Options that `mount` or a helper acts on, and that the kernel does not list.
const UNLISTED: &str = "_netdev auto backup-volfile-servers bg bind defaults delay_connect intr loop noauto nobootwait \
    nofail nointr nonempty nouser rbind reconnect remount soft transform_symlinks user users";
/// Likewise, whatever their value.
const UNLISTED_KEYS: &str = "actimeo comment credentials direct-io-mode password port retry secretfile";
/// Options that hold unless the kernel lists their opposite.
const IMPLIED: [(&str, &str); 7] = [
    ("exec", "noexec"),
    ("suid", "nosuid"),
    ("dev", "nodev"),
    ("async", "sync"),
    ("atime", "noatime"),
    ("diratime", "nodiratime"),
    ("strictatime", "relatime"),
];
/// Values that tmpfs lists only if they are others.
const TMPFS_DEFAULTS: [&str; 3] = ["mode=1777", "uid=0", "gid=0"];

/// The arguments that say how to compare options.
#[derive(Parameters)]
pub struct Comparison {
    #[default(())]
    extra_mount_invisible_options: Opts,
    #[default(())]
    extra_mount_invisible_keys: Opts,
    extra_mount_ignore_fs_keys: Option<Dict>,
    extra_mount_translate_options: Option<Dict>,
    #[default(())]
    hidden_opts: Opts,
}

fn key(option: &str) -> &str {
    option.split_once('=').map_or(option, |(key, _)| key)
}

fn kibibytes(size: &str) -> Option<u64> {
    let number = size.trim_end_matches(char::is_alphabetic);
    let power = ["", "k", "m", "g", "t"]
        .iter()
        .position(|unit| size.strip_prefix(number).is_some_and(|given| given.eq_ignore_ascii_case(unit)))?;
    Some(number.parse::<u64>().ok()?.checked_mul(1 << (10 * power))?.div_ceil(1024))
}

impl Comparison {
    /// An option as the kernel would list it.
    fn spelt(&self, job: &Job, fstype: &str, option: &str) -> String {
        if let Some(other) = self.extra_mount_translate_options.as_ref().and_then(|table| table.get(option)) {
            return other.to_string();
        }
        let id = |database: Database, name: &str| database.id(job, &name.into());
        let respelt = match option.split_once('=') {
            None if matches!(option, "tcp" | "udp") => Some(format!("proto={option}")),
            Some(("size", size)) => kibibytes(size).map(|size| format!("size={size}k")),
            Some(("mode", mode)) if fstype == "tmpfs" => {
                Some(format!("mode={:0>3}", mode.trim_start_matches('0')))
            }
            Some(("user", user)) if fstype == "cifs" => Some(format!("username={user}")),
            Some(("uid", user)) => id(Database::Users, user).map(|uid| format!("uid={uid}")),
            Some(("gid", group)) => id(Database::Groups, group).map(|gid| format!("gid={gid}")),
            _ => None,
        };
        respelt.unwrap_or_else(|| option.to_owned())
    }

    fn is_unlisted(&self, fstype: &str, option: &str) -> bool {
        let among = |words: &str, word: &str| words.split_whitespace().any(|listed| listed == word);
        let ignored = self.extra_mount_ignore_fs_keys.as_ref().and_then(|table| table.get(fstype));
        let ignored =
            texts(&ignored.unwrap_or_else(|| Value::from(if fstype == "ramfs" { "size" } else { "" })));
        among(UNLISTED, option)
            || among(UNLISTED_KEYS, key(option))
            || option.starts_with("x-")
            || option.starts_with("X-")
            || (key(option) == "size" && option.ends_with('%'))
            || self.extra_mount_invisible_options.has(option)
            || self.hidden_opts.has(option)
            || self.extra_mount_invisible_keys.has(key(option))
            || ignored.iter().any(|ignored| ignored == key(option))
    }

    /// The options of `wanted` that are not in force, sorted.
    pub fn lacking(&self, job: &Job, fstype: &str, wanted: &Opts, active: &[String]) -> Vec<String> {
        let lists = |option: &str| active.iter().any(|listed| listed == option);
        let holds = |option: &str| {
            lists(option)
                || self.is_unlisted(fstype, option)
                || IMPLIED.iter().any(|(implied, opposite)| *implied == option && !lists(opposite))
                || (fstype == "tmpfs"
                    && TMPFS_DEFAULTS.contains(&option)
                    && !active.iter().any(|listed| key(listed) == key(option)))
        };
        let spelt = wanted.0.iter().map(|option| self.spelt(job, fstype, option));
        let mut lacking: Vec<_> = spelt.filter(|option| !holds(option)).collect();
        lacking.sort();
        lacking
    }
}
