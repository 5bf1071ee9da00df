//! The `file` and `cmd` functions and states, through `salt-call`.

mod accounts;
mod archive;
mod commands;
mod differences;
mod edits;
mod faults;
mod ftp;
mod git;
mod http;
mod keeping;
mod live;
mod machine;
mod pkg;
mod python;
mod recorded;
mod trees;
mod web;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use brine_testkit::{Fleet, Json, Node, Output, json};

/// A masterless minion whose states write under `out`, which they know as `{{ out }}`.
struct Host {
    fleet: Fleet,
    minion: Node,
}

impl Host {
    fn new() -> Self {
        let fleet = Fleet::new();
        let minion = fleet.masterless(json!({
            "grains": {"out": fleet.path("out"), "shell": "/bin/sh", "motto": "salt\nand water"},
            "hosts.file": fleet.path("out/hosts"),
            "aliases.file": fleet.path("out/aliases"),
        }));
        Self { fleet, minion }
    }

    /// The same host, run by the newest Salt.
    fn of_salt() -> Self {
        let Self { fleet, minion } = Self::new();
        Self { fleet, minion: minion.using(&brine_testkit::salt_bins().pop().unwrap()) }
    }

    fn out(&self, name: &str) -> PathBuf {
        self.fleet.path("out").join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        brine_testkit::write(self.out(name), contents)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.out(name)).unwrap()
    }

    fn names(&self) -> Vec<String> {
        let mut names: Vec<_> = fs::read_dir(self.out(""))
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    fn apply(&self, sls: &str, arguments: &[&str]) -> Output {
        self.apply_after("umask 022", sls, arguments)
    }

    /// `preamble` is shell code that sets the limits of `salt-call`.
    fn apply_after(&self, preamble: &str, sls: &str, arguments: &[&str]) -> Output {
        self.fleet.write_state("case.sls", format!("{{% set out = grains.out %}}\n{sls}"));
        let call = self.minion.command("salt-call");
        let mut command = Command::new("sh");
        command
            .args(["-c", &format!(r#"{preamble}; exec "$0" "$@" </dev/null"#)])
            .arg(call.get_program())
            .args(call.get_args());
        Output::of(command.args(["--out=json", "state.apply", "case"]).args(arguments))
    }

    /// Runs one state on `out/it`. `arguments` are the items of a YAML flow list.
    fn single(&self, function: &str, arguments: &str) -> Json {
        self.apply(&one_state(function, arguments), &[]).state("it")
    }

    fn preview(&self, function: &str, arguments: &str) -> Json {
        self.apply(&one_state(function, arguments), &["test=True"]).state("it")
    }
}

fn one_state(function: &str, arguments: &str) -> String {
    format!("it: {{{function}: [name: {{{{ out }}}}/it, {arguments}]}}")
}

fn mode(path: impl AsRef<Path>) -> u32 {
    fs::symlink_metadata(path).unwrap().permissions().mode() & 0o7777
}

#[track_caller]
fn assert_fails(state: &Json, cause: &str) {
    assert!(state["result"] == false && state["comment"].as_str().unwrap().contains(cause), "{state:#}");
}
