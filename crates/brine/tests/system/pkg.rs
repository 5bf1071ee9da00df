//! Packages, on real apt and dnf with repositories that each story's script builds. A story's SLS is
//! in phases, each previewed, applied and applied again; what the states say must be what Salt said.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};

use brine_testkit::{Json, Output, json};

use crate::{Host, assert_fails};

fn file(story: &str, extension: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/system/packages").join(story).with_extension(extension)
}

/// A host whose package manager knows of the story's repository alone.
struct Story {
    name: &'static str,
    host: Host,
    _turn: MutexGuard<'static, ()>,
}

impl Story {
    fn new(name: &'static str, mut host: Host) -> Self {
        static DATABASES: Mutex<()> = Mutex::new(());
        let turn = DATABASES.lock().unwrap_or_else(PoisonError::into_inner);
        let built = Output::of(Command::new("sh").arg("-e").arg(file(name, "sh")).current_dir(host.out("")));
        assert_eq!(built.code, 0, "{built:#?}");
        if name == "dnf" {
            let grains = json!({"out": host.fleet.path("out"), "os_family": "RedHat", "osarch": "x86_64"});
            host.minion.configure(json!({"grains": grains}));
        }
        Self { name, host, _turn: turn }
    }

    fn apply(&self, sls: &str, arguments: &[&str]) -> Output {
        self.host.apply_after(&format!(". {}", self.host.out("environment").display()), sls, arguments)
    }

    fn transcript(&self) -> String {
        let mut text = String::new();
        for phase in fs::read_to_string(file(self.name, "sls")).unwrap().split("\n---\n") {
            for (title, arguments) in [("preview", &["test=True"][..]), ("first", &[]), ("second", &[])] {
                for state in self.apply(phase, arguments).states() {
                    let mut said = json!([state["result"], state["comment"], state["changes"]]);
                    said.sort_all_objects();
                    writeln!(text, "{title} {} {said}", state["__id__"].as_str().unwrap()).unwrap();
                }
            }
        }
        text.replace(self.host.fleet.path("").to_str().unwrap(), "/")
    }

    fn check(&self) {
        let (actual, recorded) = (self.transcript(), fs::read_to_string(file(self.name, "txt")).unwrap());
        let pairs = recorded.lines().zip(actual.lines()).filter(|(recorded, actual)| recorded != actual);
        let shown: Vec<_> = pairs.map(|(recorded, actual)| format!("- {recorded}\n+ {actual}")).collect();
        assert!(actual == recorded, "{}", shown.join("\n"));
    }
}

#[test]
#[ignore = "needs root"]
fn apt() {
    Story::new("apt", Host::new()).check();
}

#[test]
#[ignore = "needs root"]
fn dnf() {
    Story::new("dnf", Host::new()).check();
}

#[test]
#[ignore = "needs root"]
fn alternatives() {
    Story::new("alternatives", Host::new()).check();
}

/// To record a story afresh, delete its `.txt` and run this.
#[test]
#[ignore = "needs Salt"]
fn the_recordings_are_salts() {
    let bins = brine_testkit::salt_bins();
    for (name, release) in [("apt", "3008"), ("dnf", "3008"), ("alternatives", "3007")] {
        let salt = bins.iter().find(|bin| bin.to_string_lossy().contains(release)).unwrap();
        let Host { fleet, minion } = Host::new();
        let story = Story::new(name, Host { fleet, minion: minion.using(salt) });
        if file(name, "txt").exists() {
            story.check();
        } else {
            fs::write(file(name, "txt"), story.transcript()).unwrap();
        }
    }
}

#[test]
#[ignore = "needs root"]
fn apt_where_salt_goes_wrong() {
    let story = Story::new("apt", Host::new());
    let run = story.apply(&fs::read_to_string(file("differences", "sls")).unwrap(), &[]);
    let said = |id: &str| -> Json { json!([run.state(id)["result"], run.state(id)["changes"]]) };
    assert_eq!(said("trusted-again"), json!([true, {}]));
    assert!(run.state("trusted-again")["comment"].as_str().unwrap().ends_with("already configured"));
    assert_fails(&run.state("bad-key"), "file not found");
    assert_eq!(said("range"), json!([true, {"brine-a": {"old": "", "new": "2.0-1"}}]));
    assert_eq!(said("brine-a"), json!([true, {}]), "an empty list removed its state's name");
    assert_eq!(said("only-these"), json!([true, {"brine-b": {"old": "1.0-1", "new": "2.0-1"}}]));
    assert_fails(
        &run.state("broken"),
        "Problem encountered installing package(s). Additional info follows:\n\nerrors:",
    );
    assert_eq!(run.state("keyed")["result"], true);
    assert!(story.host.read("keys/own.asc").starts_with("-----BEGIN PGP"));
    assert_eq!(said("by-hand-seen"), json!([true, {"brine-b": {"old": "", "new": "2.0-1"}}]));
    assert_eq!(run.state("together")["changes"].as_object().unwrap().len(), 2);
    assert_eq!(said("later"), json!([true, {}]));
    assert_eq!(run.state("woken")["comment"], "All specified packages are already installed");
    assert!(run.state("paragraph-again")["comment"].as_str().unwrap().ends_with("already configured"));
    let left = "Types: deb\nURIs: file:/brine/other\nSuites: two\nComponents: main";
    assert_eq!(run.state("left")["changes"]["stdout"], left);
    assert!(!Path::new("/etc/apt/sources.list.d/brine-other.sources").exists());
    assert!(!fs::read(story.host.out("ring/own.gpg")).unwrap().is_ascii());
    assert!(said("keys").to_string().contains(r#""uid":"brine-test""#));
    assert_eq!(run.state("info")["changes"]["pkg.info_installed"]["dpkg"]["group"], "admin");
    assert_eq!(run.state("tidy")["result"], true);
}

#[test]
fn names_stay_names_and_missing_features_fail_by_name() {
    let mut host = Host::new();
    host.minion.configure(json!({"grains": {"out": "", "os_family": "Debian"}}));
    let sls = "a: {pkg.installed: [name: --purge]}\nb: {pkg.installed: [diff_attr: all]}\n\
               c: {pkg.removed: [pkgs: [[x]]]}\nd: {pkgrepo.managed: [ppa_auth: x]}\n\
               e: {alternatives.set: [name: --all, path: /x]}";
    let run = host.apply(sls, &["test=True"]);
    for (id, cause) in [
        ("a", "'--purge' is not a valid name"),
        ("b", "'diff_attr' is not implemented"),
        ("c", "Invalidly formatted 'pkgs' parameter"),
        ("d", "'ppa_auth' is not implemented"),
        ("e", "'--all' is not a valid name"),
    ] {
        assert_fails(&run.state(id), cause);
    }
}

#[test]
fn a_repo_file_gains_new_settings_and_keeps_its_other_lines() {
    let mut host = Host::new();
    host.minion.configure(json!({"grains": {"out": host.fleet.path("out"), "os_family": "RedHat"}}));
    host.write(
        "a.repo",
        "# top\n[one]\nname = one\n# why\nmirrorlist=http://a\n http://b\n\n[two]\nName=Two\n",
    );
    let sls = "one: {pkgrepo.managed: [basedir: {{ out }}, baseurl: 'file:///r', gpgcheck: true]}";
    assert_eq!(host.apply(sls, &[]).state("one")["changes"]["gpgcheck"], json!({"old": null, "new": "1"}));
    let expected =
        "# top\n[one]\nname=one\n# why\nbaseurl=file:///r\ngpgcheck=1\nenabled=1\n\n[two]\nName=Two\n";
    assert_eq!(host.read("a.repo"), expected);
    assert_eq!(host.apply(sls, &[]).state("one")["comment"], "Package repo 'one' already configured");
}

#[test]
#[ignore = "needs root"]
fn a_dry_run_hides_a_debconf_password() {
    let sls = "brine-secret: {debconf.set: [data: {brine-secret/word: {type: password, value: hunter2}}]}";
    let state = Host::new().apply(sls, &["test=True"]).state("brine-secret");
    assert_eq!(state["changes"], json!({"brine-secret/word": "New value: (password hidden)"}));
}

#[test]
fn stale_services_are_named_once() {
    for (family, program, listing) in [
        (
            "Debian",
            "checkrestart",
            "PACKAGES: 2\nSERVICE:web,1,/bin/web\nOTHER:x,2,/x\nSERVICE:db,3,/d\nSERVICE:web,4,/w",
        ),
        ("RedHat", "dnf", "web.service\nsession-1.scope\ndb.service"),
    ] {
        let mut host = Host::new();
        host.minion.configure(json!({"grains": {"out": "", "os_family": family}}));
        let stand_in = host.write(program, format!("#!/bin/sh\necho '{listing}'"));
        let preamble = format!("chmod +x {}; PATH={}:$PATH", stand_in.display(), host.out("").display());
        let run = host.apply_after(&preamble, "it: {module.run: [pkg.services_need_restart: []]}", &[]);
        assert_eq!(run.state("it")["changes"]["pkg.services_need_restart"], json!(["db", "web"]));
    }
}

#[test]
#[ignore = "needs root"]
fn a_file_is_traced_to_its_debian_package() {
    let which = |path| Host::new().minion.call(&["pkg.which", path]).local();
    assert_eq!([which("/usr/bin/dpkg"), which("dpkg")], [json!("dpkg"), json!(false)]);
}

#[test]
#[ignore = "needs root"]
fn rpm_describes_its_packages_as_under_salt() {
    let story = Story::new("dnf", Host::new());
    let install = ". ./environment; rpm -i --force repo/brine-a-*.rpm repo/brine-c-*.rpm";
    crate::recorded::shell(install, &story.host.out(""));
    let sls = "newest: {module.run: [pkg.info_installed: [brine-a, brine-none, brine-c, attr: 'epoch,version']]}\n\
               all: {module.run: [pkg.info_installed: [brine-a, attr: source_rpm, all_versions: true]]}";
    let run = story.apply(sls, &[]);
    let said = |id: &str| run.state(id)["changes"]["pkg.info_installed"].clone();
    assert_eq!(
        said("newest"),
        json!({"brine-a": {"version": "2.0"}, "brine-c": {"epoch": "1", "version": "1.0"}})
    );
    assert_eq!(
        said("all")["brine-a"],
        json!([
            {"edition": "2.0-1", "source": "brine-a-2.0-1.src.rpm"},
            {"edition": "1.0-1", "source": "brine-a-1.0-1.src.rpm"},
        ])
    );
}
