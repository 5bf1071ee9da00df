//! `pip` and `virtualenv` on wheels that are built here, with no index.

use std::fs;
use std::process::Command;

use brine_testkit::{Json, Output, json};

use crate::{Host, assert_fails};

/// Builds wheels, and then an environment that states know as `{{ pip }}/venv`.
const SCRIPT: &str = include_str!("recorded/pip.sh");

fn host_after(script: &str) -> Host {
    let host = Host::new();
    crate::recorded::shell(script, &host.out(""));
    host
}

/// Making an environment takes seconds, so a test that makes its own gets only the wheels.
fn host() -> Host {
    host_after(SCRIPT.split_once("python3 -m venv").unwrap().0)
}

fn apply(host: &Host, sls: &str) -> Output {
    let pip = host.fleet.path("pip").display().to_string();
    let preamble = format!("export PIP_NO_INDEX=1 PIP_FIND_LINKS={pip}/wheels");
    host.apply_after(&preamble, &format!("{{% set pip = '{pip}' %}}\n{sls}"), &[])
}

fn changes(output: &Output) -> Vec<Json> {
    let states = output.states();
    assert!(states.iter().all(|state| state["result"] == true), "{states:#?}");
    states.iter().map(|state| state["changes"].clone()).collect()
}

#[test]
fn upgrades_are_found_without_an_index_and_reported() {
    let host = host_after(SCRIPT);
    let output = apply(
        &host,
        "old: {pip.installed: [name: brine_a==1.0, bin_env: {{ pip }}/venv]}
new: {pip.installed: [name: brine_a, upgrade: true, bin_env: {{ pip }}/venv]}
same: {pip.installed: [name: brine_a, upgrade: true, bin_env: {{ pip }}/venv]}
back: {pip.installed: [name: {{ pip }}/wheels/brine_a-1.0-py3-none-any.whl, bin_env: {{ pip }}/venv]}
all: {pip.uptodate: [bin_env: {{ pip }}/venv]}
gone: {pip.removed: [name: Brine_A, bin_env: {{ pip }}/venv]}",
    );
    let (changes, installed) = (changes(&output), |package: &str| json!({package: "Installed"}));
    assert_eq!(
        changes[..4],
        [installed("brine-a==1.0"), installed("brine-a==2.0"), json!({}), installed("brine-a==1.0")]
    );
    assert_eq!(changes[4]["changes"], json!({"brine-a": {"old": "1.0", "new": "2.0"}}));
    assert_eq!(changes[5], json!({"Brine_A": "Removed"}));

    // With no `bin_env`, pip serves the interpreter of extensions.
    let python = host.fleet.path("pip/venv/bin/python");
    let mut call = host.minion.command("salt-call");
    let listed = Output::of(call.env("BRINE_PYTHON", &python).args(["--out=json", "pip.list"])).local();
    assert_eq!(listed, host.minion.call(&["pip.list", &format!("bin_env={}", python.display())]).local());
}

#[test]
fn served_requirements_bring_their_includes_and_settle() {
    let host = host();
    host.fleet.write_state("app/all.txt", "-r ../base.txt # shared\nbrine_b\n");
    host.fleet.write_state("base.txt", "brine_a<2\n");
    host.fleet.write_state("loop.txt", "-r loop.txt\n");
    let output = apply(
        &host,
        "made: {virtualenv.managed: [name: {{ pip }}/new, venv_bin: venv, requirements: 'salt://app/all.txt']}
again: {pip.installed: [requirements: 'salt://app/all.txt', bin_env: {{ pip }}/new]}",
    );
    let changes = changes(&output);
    assert_eq!(
        changes[0]["packages"]["new"].to_string().replace('_', "-"),
        r#"["brine-a==1.0","brine-b==1.0"]"#
    );
    assert_eq!(changes[1], json!({}));
    let venv = host.fleet.path("pip/new");
    let file =
        host.minion.call(&["virtualenv.get_resource_path", venv.to_str().unwrap(), "brine_b", "__init__.py"]);
    assert!(fs::exists(file.local().as_str().unwrap()).unwrap());

    let output = apply(
        &host,
        "loop: {pip.installed: [requirements: 'salt://loop.txt', bin_env: {{ pip }}/new]}
dash: {pip.installed: [name: --dry-run, bin_env: {{ pip }}/new]}
absent: {pip.installed: [name: brine_z, bin_env: {{ pip }}/new]}
maker: {virtualenv.managed: [name: {{ pip }}/never, venv_bin: /missing/virtualenv]}",
    );
    assert_fails(&output.state("loop"), "limit of 100 requirements files");
    assert_fails(&output.state("dash"), "Invalid requirement");
    assert_fails(&output.state("absent"), "Failed to install packages: brine_z. Error:");
    assert_fails(&output.state("maker"), "install the 'virtualenv' package");
}

#[test]
#[ignore = "needs root"]
fn a_user_gets_an_environment_from_a_file_that_only_root_can_read() {
    let host = host();
    let prepare = "chmod a+rx .; chown daemon pip; echo brine_b > out/wanted; chmod 600 out/wanted";
    assert_eq!(
        Output::of(Command::new("sh").args(["-ec", prepare]).current_dir(host.fleet.path(""))).code,
        0
    );
    let sls = "it: {virtualenv.managed: [name: {{ pip }}/own, venv_bin: /usr/bin/virtualenv, user: daemon, \
               requirements: {{ out }}/wanted]}";
    assert_eq!(changes(&apply(&host, sls))[0]["packages"]["new"].as_array().unwrap().len(), 1);
    assert_eq!(changes(&apply(&host, sls)), [json!({})]);
}
