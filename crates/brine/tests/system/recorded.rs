//! Each story is a shell script that lays files out and an SLS that is previewed, applied and applied
//! again. What every state says, and the files that are left, must be what Salt said and left.

use std::fmt::Write;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use brine_testkit::{Json, Output, json};

use crate::{Host, mode};

const STORIES: [&str; 13] = [
    "trees",
    "archives",
    "git",
    "pip",
    "edits",
    "edit_functions",
    "tables",
    "managed",
    "directory",
    "entries",
    "commands",
    "functions",
    "owners",
];

fn file(story: &str, extension: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/system/recorded").join(story).with_extension(extension)
}

pub fn shell(script: &str, folder: &Path) -> String {
    let output =
        Output::of(Command::new("sh").args(["-ec", &format!("umask 022\n{script}")]).current_dir(folder));
    assert_eq!(output.code, 0, "{output:#?}");
    output.stdout.trim().to_owned()
}

fn transcript(story: &str, host: &Host) -> String {
    let (out, sls) = (host.fleet.path("out"), fs::read_to_string(file(story, "sls")).unwrap());
    shell(&fs::read_to_string(file(story, "sh")).unwrap(), &out);
    host.fleet.write_pillar("top.sls", "base: {'*': [data]}");
    host.fleet.write_pillar("data.sls", "key: {text: \"one\\r\\ntwo\", lines: [a, 2], empty: ''}");

    let mut text = String::new();
    for (title, arguments) in [("preview", &["test=True"][..]), ("first", &[]), ("second", &[])] {
        let before = tree(&out);
        for state in host.apply(&sls, arguments).states() {
            writeln!(text, "{title} {} {}", state["__id__"].as_str().unwrap(), steady(state.clone()))
                .unwrap();
        }
        assert!(
            title != "preview" || story.ends_with("functions") || tree(&out) == before,
            "a dry run changed something"
        );
    }
    let us = shell("echo $(id -un):$(id -gn)", &out);
    (text + &tree(&out)).replace(host.fleet.path("").to_str().unwrap(), "/").replace(&us, "US")
}

/// Without what differs from run to run: process ids, and the order in which a folder is listed.
fn steady(mut state: Json) -> Json {
    if let Some(pid) = state["changes"].get_mut("pid") {
        *pid = json!(pid.as_u64().is_some_and(|pid| pid > 0));
    }
    if let Some(Json::Array(removed)) = state["changes"].get_mut("removed") {
        removed.sort_by_key(Json::to_string);
    }
    if let Some(listing) = state["comment"]
        .as_str()
        .filter(|comment| ["The following files", "####"].iter().any(|start| comment.starts_with(start)))
    {
        let mut lines: Vec<_> = listing.split('\n').collect();
        lines.sort_unstable();
        state["comment"] = json!(lines);
    }
    let mut said = json!([state["result"], state["name"], state["comment"], state["changes"]]);
    said.sort_all_objects();
    said
}

fn tree(path: &Path) -> String {
    let metadata = fs::symlink_metadata(path).unwrap();
    let own = fs::metadata("/proc/self").unwrap();
    let owners = Some((metadata.uid(), metadata.gid())).filter(|owners| *owners != (own.uid(), own.gid()));
    let line = format!(
        "{} {}",
        path.display(),
        owners.map(|(uid, gid)| format!("{uid}:{gid} ")).unwrap_or_default()
    );
    if metadata.is_symlink() {
        format!("{line}-> {}\n", fs::read_link(path).unwrap().display())
    } else if metadata.is_dir() {
        let mut children: Vec<_> = fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()).collect();
        children.sort();
        let own_line =
            if path.ends_with("out") { String::new() } else { format!("{line}{:o}\n", mode(path)) };
        children.iter().fold(own_line, |text, child| text + &tree(child))
    } else {
        format!("{line}{:o} \"{}\"\n", mode(path), fs::read(path).unwrap().escape_ascii())
    }
}

pub fn check(story: &str, host: &Host) {
    assert_same(story, &transcript(story, host), &fs::read_to_string(file(story, "txt")).unwrap());
}

pub fn assert_same(story: &str, actual: &str, recorded: &str) {
    let only_in = |these: &str, others: &str, mark: char| -> Vec<String> {
        these
            .lines()
            .filter(|line| !others.lines().any(|other| other == *line))
            .map(|line| format!("{mark} {line}"))
            .collect()
    };
    assert!(
        actual == recorded,
        "{story}:\n{}",
        [only_in(recorded, actual, '-'), only_in(actual, recorded, '+')].concat().join("\n")
    );
}

#[test]
fn managed_files() {
    check("managed", &Host::new());
}

#[test]
fn directories() {
    check("directory", &Host::new());
}

#[test]
fn links_removals_and_small_edits() {
    check("entries", &Host::new());
}

#[test]
fn edits_of_files() {
    check("edits", &Host::new());
}

#[test]
fn edits_by_functions() {
    check("edit_functions", &Host::new());
}

#[test]
fn edits_of_ini_hosts_and_aliases() {
    check("tables", &Host::new());
}

#[test]
fn trees_copies_and_tidying() {
    check("trees", &Host::new());
}

#[test]
fn archives() {
    check("archives", &Host::new());
}

#[test]
fn commands() {
    check("commands", &Host::new());
}

#[test]
fn git_repositories() {
    check("git", &Host::new());
}

#[test]
fn python_packages() {
    check("pip", &Host::new());
}

#[test]
fn functions() {
    check("functions", &Host::new());
}

#[test]
#[ignore = "needs root"]
fn owners() {
    check("owners", &Host::new());
}

/// To record a story afresh, delete its `.txt` and run this.
#[test]
#[ignore = "needs Salt"]
fn the_recordings_are_salts() {
    STORIES.into_iter().for_each(check_salt);
}

pub fn check_salt(story: &str) {
    let host = Host::of_salt();
    if file(story, "txt").exists() {
        check(story, &host);
    } else {
        fs::write(file(story, "txt"), transcript(story, &host)).unwrap();
    }
}
