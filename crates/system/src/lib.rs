//! Functions and states that read and change the host, one folder or file per subject.

mod account;
mod aliases;
mod alternatives;
mod archive;
mod arguments;
mod cmd;
mod cron;
mod environ;
mod file;
mod git;
mod grains;
mod hosts;
mod http;
mod ini;
mod iptables;
pub mod keywords;
mod kmod;
mod live;
mod locale;
mod machine;
mod mount;
mod pkg;
mod python;
pub mod remote;
mod service;
mod source;
mod ssh;
mod sysctl;
mod timezone;
mod tool;

use brine_job::Job;
pub use file::diff::unified as unified_diff;
pub use file::patterns::any_matches;
pub use source::checksum::Checksum;
pub use source::web::{Download, http_request};
pub use source::{Place, Source, default_env};

/// The name of Salt's module that would serve a virtual module such as `pkg` on this host.
pub fn provider(job: &Job, module: &str) -> Option<&'static str> {
    match module {
        "cmd" => Some("cmdmod"),
        "user" => Some("useradd"),
        "group" => Some("groupadd"),
        "shadow" => Some("linux_shadow"),
        "pkg" => pkg::provider(job).ok().map(pkg::Provider::name),
        "service" => Some(service::provider(job).name()),
        _ => None,
    }
}
