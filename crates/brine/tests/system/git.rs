//! `git` on local repositories: what the recorded story cannot show, and where Brine differs from Salt.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::Command;

use brine_testkit::{Json, Output, json};

use crate::{Host, assert_fails};

/// A host with the repository `out/origin`, which has one commit and the annotated tag `v1`.
fn host() -> Host {
    let host = Host::new();
    host.write("origin/file", "one");
    sh(&host, "cd origin; git init -qb main; git add .; git commit -qm one; git tag -m v1 v1");
    host
}

fn sh(host: &Host, script: &str) -> String {
    let mut command = Command::new("sh");
    command.args(["-ec", script]).current_dir(host.out("")).env("GIT_CONFIG_GLOBAL", "/dev/null");
    for name in ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"] {
        command.env(name, "a@example.com");
    }
    let output = Output::of(&mut command);
    assert_eq!(output.code, 0, "{output:#?}");
    output.stdout.trim().to_owned()
}

fn copy(function: &str, arguments: &str) -> String {
    format!("it: {{git.{function}: [name: {{{{ out }}}}/origin, target: {{{{ out }}}}/it, {arguments}]}}")
}

fn call(host: &Host, function: &str, folder: &str, arguments: &[&str]) -> Output {
    host.minion.call(&[&[function, host.out(folder).to_str().unwrap()], arguments].concat())
}

#[track_caller]
fn assert_settled(state: &Json) {
    assert!(state["result"] == true && state["changes"] == json!({}), "{state:#}");
}

#[test]
fn a_name_that_starts_with_a_dash_stays_a_name() {
    let host = host();
    sh(&host, "touch origin/--all");
    assert!(call(&host, "git.ls_remote", "origin", &["remote=-copy"]).stderr.contains("pathname '-copy'"));
    assert_eq!(call(&host, "git.add", "origin", &["filename=--all"]).local(), "add '--all'");
    for (function, argument) in
        [("git.checkout", "rev=--detach"), ("git.tag", "name=--list"), ("git.diff", "item1=--stat")]
    {
        let output = call(&host, function, "origin", &[argument]);
        assert!(output.code != 0 && output.stderr.contains("it starts with '-'"), "{output:#?}");
    }
    assert_fails(&host.apply(&copy("latest", "branch: --detach"), &[]).state("it"), "not a valid value");
    assert_fails(
        &host.apply(&copy("cloned", "branch: --bare"), &[]).state("it"),
        "Remote branch --bare not found",
    );
}

#[test]
fn a_login_reaches_git_and_nothing_else() {
    let host = host();
    // Git swaps the address, login and all, for a local path, and may use no other protocol.
    let (origin, url) = (host.out("origin"), "https://me:s%2Fcret@git.invalid/app");
    let settings = host.write("settings", format!("[url \"{}\"]\ninsteadOf = {url}\n", origin.display()));
    let preamble = format!("export GIT_ALLOW_PROTOCOL=file GIT_CONFIG_GLOBAL={}", settings.display());
    let sls = "it: {git.latest: [name: 'https://git.invalid/app', target: {{ out }}/it, https_user: me, https_pass: s/cret]}\n\
         bad: {git.latest: [name: 'https://git.invalid/other', target: {{ out }}/bad, https_user: me, https_pass: s/cret]}";
    let output = host.apply_after(&preamble, sls, &["-l", "info"]);
    assert_eq!(output.state("it")["result"], true, "{output:#?}");
    assert_fails(&output.state("bad"), "Failed to check remote refs");
    assert!(!output.stdout.contains("cret") && !output.stderr.contains("cret"), "{output:#?}");
    assert_eq!(
        call(&host, "git.remote_get", "it", &[]).local()["fetch"],
        "https://<redacted>@git.invalid/app"
    );
    assert!(host.read("it/.git/config").contains(url));
}

#[test]
fn keys_are_tried_in_turn_and_a_served_one_is_private_and_brief() {
    let host = host();
    // It stands in for ssh, and runs the remote command here if it is given the right key.
    let script = r#"#!/bin/sh
for word; do [ "$last" = -i ] && key=$word; last=$word; done
grep -q right "$key" || { echo denied >&2; exit 255; }
stat -c '%a %n' "$key" > "${0%/*}/used"; exec sh -c "git ${last#git-}""#;
    fs::set_permissions(host.write("bin/ssh", script), fs::Permissions::from_mode(0o755)).unwrap();
    host.write("wrong key", "wrong");
    host.fleet.write_state("key", "right");
    let apply = |keys: &str| {
        let sls = format!(
            "it: {{git.latest: [name: 'git.invalid:{{{{ out }}}}/origin', target: {{{{ out }}}}/it, identity: [{keys}]]}}"
        );
        host.apply_after(&format!("PATH={}:$PATH", host.out("bin").display()), &sls, &[]).state("it")
    };
    assert_fails(&apply("'{{ out }}/wrong key'"), "Unable to authenticate using identity file:\n\ndenied");
    assert_eq!(apply("'{{ out }}/wrong key', 'salt://key'")["result"], true);
    let used = host.read("bin/used");
    assert!(!fs::exists(used.trim().strip_prefix("600 ").unwrap()).unwrap());
}

#[test]
fn detached_at_an_annotated_tag_or_a_short_id_settles() {
    let host = host();
    let head = sh(&host, "git -C origin rev-parse HEAD");
    assert_eq!(host.apply(&copy("detached", "rev: v1"), &[]).state("it")["changes"]["HEAD"]["new"], head);
    for rev in ["v1", &head[..10]] {
        assert_settled(&host.apply(&copy("detached", &format!("rev: '{rev}'")), &[]).state("it"));
    }
}

#[test]
fn only_tags_that_arrive_are_changes() {
    let host = host();
    host.apply(&copy("latest", ""), &[]);
    sh(&host, "cd origin; git tag v2; git tag loose $(git commit-tree -m loose HEAD^{tree})");
    let sls = copy("latest", "fetch_tags: false");
    assert_eq!(host.apply(&sls, &[]).state("it")["changes"], json!({"new_tags": ["v2"]}));
    assert_settled(&host.apply(&sls, &[]).state("it"));
}

#[test]
fn a_mirror_follows_and_its_dry_run_is_legible() {
    let (host, sls) = (host(), copy("latest", "mirror: true"));
    host.apply(&sls, &[]);
    let head = sh(&host, "cd origin; git commit -qm two --allow-empty; git rev-parse HEAD");
    assert!(
        host.apply(&sls, &["test=True"]).state("it")["comment"]
            .as_str()
            .unwrap()
            .ends_with("would be fetched")
    );
    assert_eq!(host.apply(&sls, &[]).state("it")["changes"]["revision"]["new"], head);
}

#[test]
fn a_new_address_keeps_what_branches_track() {
    let host = host();
    sh(&host, "git clone -q origin it");
    assert_eq!(call(&host, "git.remote_set", "it", &["/elsewhere"]).local()["push"], "/elsewhere");
    assert_eq!(sh(&host, "git -C it rev-parse --abbrev-ref @{upstream}"), "origin/main");
}

#[test]
fn a_missing_remote_is_foreseen_and_added() {
    let (host, sls) = (host(), copy("latest", "rev: main"));
    sh(&host, "git clone -q origin it; git -C it remote rm origin");
    assert!(
        host.apply(&sls, &["test=True"]).state("it")["comment"].as_str().unwrap().contains("from None to")
    );
    assert_eq!(host.apply(&sls, &[]).state("it")["result"], true);
    assert_eq!(sh(&host, "git -C it rev-parse --abbrev-ref @{upstream}"), "origin/main");
    assert_settled(&host.apply(&sls, &[]).state("it"));
}

#[test]
fn every_key_that_matches_is_unset() {
    let host = host();
    sh(&host, "git init -q it; cd it; git config color.a 1; git config color.b 'two\nlines'");
    let sls = r"it: {git.config_unset: [name: 'color\..+', repo: {{ out }}/it]}";
    assert_eq!(
        host.apply(sls, &[]).state("it")["changes"],
        json!({"color.a": ["1"], "color.b": ["two\nlines"]})
    );
    assert_settled(&host.apply(sls, &[]).state("it"));
}

#[test]
fn a_renamed_file_is_listed_once() {
    let host = host();
    sh(&host, "cd origin; git mv file 'new name'");
    assert_eq!(call(&host, "git.status", "origin", &[]).local(), json!({"R": ["new name"]}));
}

#[test]
fn worktrees_come_and_go() {
    let host = host();
    let extra = host.out("extra").to_str().unwrap().to_owned();
    call(&host, "git.worktree_add", "origin", &[&extra, "v1", "detach=True"]).local();
    assert_eq!(call(&host, "git.list_worktrees", "origin", &[]).local()[&extra]["tags"], json!(["v1"]));
    assert_ne!(call(&host, "git.worktree_rm", "origin", &[]).code, 0);
    assert_eq!(call(&host, "git.worktree_rm", "extra", &[]).local(), true);
    assert_eq!(call(&host, "git.list_worktrees", "origin", &["stale=True"]).local()[&extra]["stale"], true);
    assert!(
        call(&host, "git.worktree_prune", "origin", &[]).local().as_str().unwrap().starts_with("Removing")
    );
}

#[test]
#[ignore = "needs root"]
fn the_clone_is_the_users() {
    let host = host();
    sh(&host, "chmod a+rx ..; chown -R daemon .");
    assert_eq!(host.apply(&copy("latest", "user: daemon"), &[]).state("it")["result"], true);
    assert_eq!(host.out("it/file").metadata().unwrap().uid(), 1);
    assert_settled(&host.apply(&copy("latest", "user: daemon"), &[]).state("it"));
}
