//! The subjects that configure the host itself. Each story has a mount and a network namespace and an
//! `/etc` of its own. Its script sets the scene, its SLS is previewed, applied and applied again, and
//! what was said and left is compared with a transcript.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use brine_testkit::{Json, Output, json};

use crate::Host;
use crate::recorded::assert_same;

fn file(story: &str, extension: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/system/machine").join(story).with_extension(extension)
}

fn transcript(story: &str, host: &Host) -> String {
    let sls = fs::read_to_string(file(story, "sls")).unwrap();
    host.fleet.write_state("case.sls", format!("{{% set out = grains.out %}}\n{sls}"));
    host.write("log", "");
    let (call, mut command) = (host.minion.command("salt-call"), Command::new("unshare"));
    command.args(["--mount", "--net", "sh", "-e"]).arg(file("run", "sh")).arg(file(story, "sh"));
    let ran = Output::of(command.arg(call.get_program()).args(call.get_args()).current_dir(host.out("")));
    assert_eq!(ran.code, 0, "{ran:#?}");

    let mut text = String::new();
    for pass in ["preview", "first", "second"] {
        let output = Output { code: 0, stdout: host.read(pass), stderr: ran.stderr.clone() };
        for state in output.states() {
            let mut said = json!([state["result"], state["comment"], state["changes"]]);
            said.sort_all_objects();
            writeln!(text, "{pass} {} {said}", state["__id__"].as_str().unwrap()).unwrap();
        }
        text += &host.read(&format!("{pass}.left"));
    }
    text.replace(host.fleet.path("").to_str().unwrap(), "/")
}

fn check(story: &str, host: &Host) {
    assert_same(story, &transcript(story, host), &fs::read_to_string(file(story, "txt")).unwrap());
}

/// To record a story afresh, delete its `.txt`.
fn check_salt(story: &str) {
    if file(story, "txt").exists() {
        check(story, &Host::of_salt());
    } else {
        fs::write(file(story, "txt"), transcript(story, &Host::of_salt())).unwrap();
    }
}

macro_rules! stories {
    ($($story:ident),+) => {$(
        mod $story {
            #[test]
            #[ignore = "needs root"]
            fn with_brine() {
                super::check(stringify!($story), &super::Host::new());
            }

            #[test]
            #[ignore = "needs Salt"]
            fn the_recordings_are_salts() {
                super::check_salt(stringify!($story));
            }
        }
    )+};
}

stories!(sysv, systemd, settings, mount, iptables);

/// This transcript is Brine's own: `docs/differences.md` says what Salt does instead.
#[test]
#[ignore = "needs root"]
fn differences() {
    check("differences", &Host::new());
}

#[test]
fn rules_are_spelt_as_salt_spells_them() {
    let host = Host::new();
    for (arguments, expected) in [
        (
            &["jump=ACCEPT", "dport=22", "proto=tcp", "connstate=NEW", "source=!10.0.0.0/8"][..],
            "-p tcp -m state --state NEW --dport 22 ! --source 10.0.0.0/8 --jump ACCEPT",
        ),
        (
            &["log-prefix=in: x", "target=LOG", "protocol=udp", "dports=[1, '!2']", "if=not lo"],
            "! -i lo -p udp -m multiport ! --dports 1,2 --jump LOG --log-prefix \"in: x\"",
        ),
        (&["match=recent", "name_=ssh", "set=", "f="], "-m recent --name ssh --set -f"),
        (&["dports=1,2"], "Error: protocol must be specified"),
        (&["full=True", "jump=DROP"], "Error: Chain needs to be specified"),
    ] {
        assert_eq!(host.minion.call(&[&["iptables.build_rule"], arguments].concat()).local(), expected);
    }
}

#[test]
fn a_variable_lasts_for_its_job_or_with_update_minion_for_the_daemon() {
    let fleet = brine_testkit::Fleet::new();
    let master = fleet.master(json!({"auto_accept": true})).started();
    let _minion = fleet.minion("web", &master, json!({})).started();
    master.wait_for(&["web"]);
    let run = |words: &[&str]| -> Json { master.salt(&[&["web"], words].concat()).local() };
    assert_eq!(run(&["environ.setenv", "{BRINE_A: a}"]), json!({"BRINE_A": "a"}));
    run(&["environ.setenv", "{BRINE_B: b}", "update_minion=True"]);
    assert_eq!(run(&["cmd.run", "echo $BRINE_A/$BRINE_B"]), "/b");
    assert_eq!(run(&["environ.item", "[BRINE_A, BRINE_B]"]), json!({"BRINE_A": "", "BRINE_B": "b"}));
}
