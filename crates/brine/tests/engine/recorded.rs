//! Cases whose expected output was recorded from Salt.
//!
//! `recorded/NAME.case` holds files, each after a line `--- PATH`, then `salt-call` commands, each
//! after `$ `. The file `minion` is further options, as JSON. `OUT` stands for a scratch folder.
//! To write `recorded/NAME.salt`, run the ignored test with `BRINE_RECORD` set to the names.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use brine_testkit::{Fleet, Json, json, salt_bins, write};

macro_rules! cases {
    ($($name:ident)+) => {
        const NAMES: &[&str] = &[$(stringify!($name)),+];
        $(#[test]
        fn $name() {
            check(stringify!($name), None);
        })+
    };
}

cases! {
    requisites prereq listen ordering includes extend guards calls modules malformed highstate
    failhard options functions test_module yamlex helpers
}

#[test]
#[ignore = "needs Salt"]
fn the_recordings_are_salts() {
    let salt = salt_bins().pop().unwrap();
    match std::env::var("BRINE_RECORD") {
        Ok(names) => {
            names.split(',').for_each(|name| drop(write(path(name, "salt"), play(name, Some(&salt)))))
        }
        Err(_) => NAMES.iter().for_each(|name| check(name, Some(&salt))),
    }
}

fn path(name: &str, extension: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/engine/recorded/{name}.{extension}"))
}

fn check(name: &str, bin: Option<&Path>) {
    let (said, recorded) = (play(name, bin), fs::read_to_string(path(name, "salt")).unwrap());
    let mut differences = String::new();
    for (said, recorded) in said.split("\n$ ").zip(recorded.split("\n$ ")).filter(|(one, other)| one != other)
    {
        writeln!(differences, "$ {}", said.lines().next().unwrap()).unwrap();
        for (sign, these, those) in [('-', recorded, said), ('+', said, recorded)] {
            let missing = these.lines().filter(|line| !those.lines().any(|other| other == *line));
            differences.extend(missing.map(|line| format!("{sign} {line}\n")));
        }
    }
    assert!(said == recorded, "{name} differs from Salt, in these lines or in their order:\n{differences}");
}

fn play(name: &str, bin: Option<&Path>) -> String {
    let fleet = Fleet::new();
    let out = fleet.path("out").display().to_string();
    let case = fs::read_to_string(path(name, "case")).unwrap().replace("OUT", &out);
    let mut parts = case.split("\n$ ");
    let roots = json!({"base": [fleet.path("states")], "dev": [fleet.path("dev")]});
    let mut minion = fleet.masterless(json!({"file_roots": roots, "lazy_loader_strict_matching": true}));
    for file in parts.next().unwrap().split("\n--- ").skip(1) {
        match file.split_once('\n').unwrap_or((file, "")) {
            ("minion", options) => minion.configure(options.parse().unwrap()),
            (name, contents) => drop(write(fleet.path(name), format!("{contents}\n"))),
        }
    }
    let minion = minion.using(bin.unwrap_or(&fleet.path("bin")));
    let mut said = String::new();
    for command in parts.map(str::trim) {
        let words: Vec<&str> = ["--retcode-passthrough"].into_iter().chain(command.split(' ')).collect();
        let output = minion.call(&words);
        write!(said, "\n$ {command}\nexit {}\n{}", output.code, lines(output.json()["local"].take()))
            .unwrap();
    }
    said.replace(&out, "OUT")
}

/// One line for each entry of a result.
fn lines(result: Json) -> String {
    match result {
        Json::Object(entries) => {
            let mut entries: Vec<_> = entries.into_iter().collect();
            entries.sort_by_key(|(_, entry)| entry.get("__run_num__").and_then(Json::as_u64));
            entries.into_iter().map(|(key, entry)| format!("{key}: {}\n", steady(entry))).collect()
        }
        Json::Array(entries) => entries.iter().map(|entry| format!("{entry}\n")).collect(),
        other => format!("{other}\n"),
    }
}

/// Takes out of a state's result what differs between two runs of Salt.
fn steady(mut entry: Json) -> Json {
    const BLAME: &str = "One or more requisite failed: ";
    if entry.get("__run_num__").is_none() {
        return entry;
    }
    for key in ["/start_time", "/duration", "/changes/pid"] {
        entry.pointer_mut(key).into_iter().for_each(|value| *value = json!(0));
    }
    if let Some(names) = entry["comment"].as_str().and_then(|comment| comment.strip_prefix(BLAME)) {
        let mut names: Vec<&str> = names.split(", ").collect();
        names.sort_unstable();
        entry["comment"] = json!(format!("{BLAME}{}", names.join(", ")));
    }
    entry.sort_all_objects();
    entry
}
