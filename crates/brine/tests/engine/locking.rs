//! One run at a time, and steering a run from outside.

use std::process::{Child, Stdio};

use brine_testkit::{json, wait_for, wait_until, write};

use crate::{Site, assert_says, awaits, ids};

/// `site.sls` runs until the file `go` is made, and then writes `held` to `log`.
fn site() -> Site {
    let text = format!(
        "start: {{cmd.run: [name: touch OUT/started]}}\nwait: {{cmd.run: [name: {}]}}\n\
         end: {{cmd.run: [name: echo held >> OUT/log]}}",
        awaits("go")
    );
    Site::of(&text).with("other.sls", "other: {cmd.run: [name: echo other >> OUT/log]}")
}

fn spawn(site: &Site, args: &[&str]) -> Child {
    site.minion.command("salt-call").args(args).stdout(Stdio::null()).spawn().unwrap()
}

fn hold(site: &Site) -> Child {
    let holder = spawn(site, &["state.apply", "site"]);
    wait_for("the run to start", || site.out("started"));
    holder
}

fn release(site: &Site, runs: impl IntoIterator<Item = Child>) {
    write(site.fleet.path("out/go"), "");
    runs.into_iter().for_each(|mut run| assert!(run.wait().unwrap().success()));
}

fn running(site: &Site) -> Vec<String> {
    let sentences = site.minion.call(&["state.running"]).local();
    sentences.as_array().unwrap().iter().map(|sentence| sentence.as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_second_run_is_refused_unless_it_is_concurrent() {
    let site = site();
    let holder = hold(&site);
    let refused = site.minion.call(&["state.apply", "other"]);
    let sentence =
        format!("The function \"state.apply\" is running as PID {} and was started at 2", holder.id());
    assert_says(refused.local()[0].as_str().unwrap(), &[&sentence, " with jid 2"]);
    assert_eq!((refused.code, site.out("log")), (1, None));
    assert_eq!(ids(&site.minion.call(&["state.apply", "other", "concurrent=True"])), ["other"]);
    release(&site, [holder]);
}

#[test]
fn a_queued_run_waits_unless_too_many_are_ahead() {
    let site = site();
    let runs = [hold(&site), spawn(&site, &["state.apply", "other", "queue=True"])];
    wait_until("the second run to queue", || running(&site).len() == 2);
    assert_eq!(site.minion.call(&["state.apply", "other", "queue=2"]).code, 1);
    release(&site, runs);
    assert_eq!(site.out("log").unwrap(), "held\nother\n");
}

#[test]
fn the_lock_dies_with_its_holder() {
    let site = site();
    let mut holder = hold(&site);
    holder.kill().unwrap();
    holder.wait().unwrap();
    assert_eq!(ids(&site.minion.call(&["state.apply", "other"])), ["other"]);
    release(&site, []);
}

#[test]
fn a_state_may_start_a_run_of_its_own_but_not_for_ever() {
    let site = Site::new(json!({"state_queue": true}))
        .with("site.sls", "outer: {module.run: [state.apply: [inner], parallel: true]}")
        .with("inner.sls", "inner: test.nop")
        .with("endless.sls", "again: {module.run: [state.apply: [endless]]}");
    assert_eq!(site.apply().state("outer")["result"], true);
    assert_eq!(site.minion.call(&["state.apply", "endless"]).state("again")["result"], false);
}

#[test]
fn a_run_can_be_paused_resumed_and_ended() {
    for (order, log) in [("state.resume", Some("held\n")), ("state.soft_kill", None)] {
        let site = site();
        let holder = hold(&site);
        let jid = running(&site)[0].rsplit(' ').next().unwrap().to_owned();
        site.minion.call(&["state.pause", &jid, "end"]);
        write(site.fleet.path("out/go"), "");
        assert_eq!(site.minion.call(&["state.get_pauses"]).local(), json!({&jid: {"end": {}}}));
        assert_eq!(site.out("log"), None);
        site.minion.call(&[order, &jid, "end"]);
        release(&site, [holder]);
        assert_eq!(site.out("log").as_deref(), log);
    }
}

#[test]
fn a_queued_run_has_the_grains_of_its_turn() {
    let site = site().with("role.sls", "role: {file.touch: [name: OUT/{{ grains.get('role') }}]}");
    let holder = hold(&site);
    let queued = spawn(&site, &["state.apply", "role", "queue=True"]);
    wait_until("the run to queue", || running(&site).len() == 2);
    write(site.minion.config_dir().join("grains"), "role: web");
    release(&site, [holder, queued]);
    assert!(site.out("web").is_some());
}
