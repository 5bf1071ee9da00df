//! A master that repeats itself, talks nonsense or lies.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

use brine_os::digest::Algorithm;
use brine_testkit::{Fleet, json, write};
use brine_value::{Value, dict, list};

use crate::scripted::Scripted;

/// One job at a time, so that returns come in order.
fn running(fleet: &Fleet, sign_pub_messages: bool) -> Scripted {
    let mut master = Scripted::new(fleet, |_, _| Value::None);
    master.minion.configure(json!({"process_count_max": 1, "sign_pub_messages": sign_pub_messages}));
    master.minion.start();
    master
}

fn next_result(master: &Scripted) -> String {
    master.next_return().get("return").unwrap().to_string()
}

#[test]
fn a_job_runs_once_however_it_is_repeated() {
    let fleet = Fleet::new();
    let master = running(&fleet, false);
    for (jid, serial) in [(1, 5), (1, 5), (2, 5), (3, 4), (1, 6), (4, 7)] {
        master.publish(&master.job(jid, serial, false));
    }
    assert_eq!([next_result(&master), next_result(&master)], ["1", "4"]);
}

#[test]
fn an_unsigned_job_is_dropped_when_signatures_are_required() {
    let fleet = Fleet::new();
    let master = running(&fleet, true);
    master.publish(&master.job(1, 1, false));
    master.publish(&master.job(2, 2, true));
    assert_eq!(next_result(&master), "2");
}

#[test]
fn the_daemon_survives_any_bytes() {
    let fleet = Fleet::new();
    let (master, mut rng) = (running(&fleet, false), fastrand::Rng::with_seed(1));
    for length in 0..200 {
        master.publish(&(0..length).map(|_| rng.u8(..)).collect::<Vec<_>>());
    }
    master.publish(&vec![0x91; 100_000]);
    master.publish(b"\x82\xa3enc\xa3aes\xa4load\xa1x");
    for (field, value) in [
        ("jid", "../x".into()),
        ("fun", Value::None),
        ("tgt_type", "nonsense".into()),
        ("serial", (-1).into()),
    ] {
        let job = dict! { "fun" => "test.ping", "arg" => list![], "tgt" => "*", "jid" => "1" };
        job.insert(field, value);
        master.publish(&master.seal(&job, false));
    }
    master.publish(&master.job(2, 1, false));
    assert_eq!(next_result(&master), "2");

    master.break_subscription(b"\x02\xff\xff\xff\xff\xff\xff\xff\xff");
    master.publish(&master.job(3, 1, false));
    master.publish(&master.job(4, 2, false));
    assert_eq!(next_result(&master), "4", "serials outlive a connection");
}

#[test]
fn listed_paths_cannot_lead_out_of_a_folder() {
    let fleet = Fleet::new();
    let master =
        Scripted::new(&fleet, |_, _| list!["b", "../up", "/etc/passwd", "a/../../up", "a/c", 7].into());
    assert_eq!(master.minion.call(&["cp.list_master"]).local(), json!(["a/c", "b"]));
}

#[test]
fn a_download_is_kept_only_if_it_matches_its_hash() {
    let (fleet, downloads) = (Fleet::new(), AtomicUsize::new(0));
    let master = Scripted::new(&fleet, move |command, load| match command {
        "_file_hash" => {
            dict! { "hash_type" => "sha256", "hsum" => Algorithm::new("sha256").unwrap().hex(b"right") }
                .into()
        }
        _ if load.flag("loc") => dict! { "data" => "", "dest" => "file" }.into(),
        _ => {
            let is_right = downloads.fetch_add(1, Ordering::Relaxed) == 4;
            dict! { "data" => if is_right { "right" } else { "wrong" }, "dest" => "../../elsewhere" }.into()
        }
    });
    let cache = master.minion.root.join("var/cache/salt/minion/files/base");
    let fetch = || master.minion.call(&["cp.cache_file", "salt://file"]);

    assert!(fetch().stderr.contains("salt://file in saltenv 'base' did not match its hash"));
    assert_eq!(fs::read_dir(&cache).unwrap().count(), 0);
    for _ in ["the second download is right", "the cached file is right"] {
        assert_eq!(fetch().local(), json!(cache.join("file")));
        assert_eq!(fs::read_to_string(cache.join("file")).unwrap(), "right");
    }
}

#[test]
fn a_flood_of_jobs_is_refused_past_the_bound_and_the_rest_run_in_order() {
    let fleet = Fleet::new();
    let (master, gate) = (running(&fleet, false), fleet.path("out/gate"));
    let wait = format!("until test -e {}; do sleep 0.05; done", gate.display());
    master.publish(
        &master.seal(&dict! { "fun" => "cmd.run", "arg" => list![wait], "tgt" => "*", "jid" => "0" }, false),
    );
    (1..=513).for_each(|number| master.publish(&master.job(number, number, false)));
    assert_eq!(
        next_result(&master),
        "ERROR: The minion did not start this job: 1 jobs are running and 512 are waiting"
    );
    write(gate, "");
    assert_eq!(next_result(&master), "");
    (1..=512).for_each(|number| assert_eq!(next_result(&master), number.to_string()));
}
