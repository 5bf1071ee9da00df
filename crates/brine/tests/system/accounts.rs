//! Users, groups, their keys and their crontabs, with the real programs.

use std::fs;
use std::net::TcpStream;
use std::os::unix::fs::MetadataExt;
use std::process::{Child, Command};
use std::sync::{Mutex, MutexGuard, PoisonError};

use brine_testkit::{Json, json, wait_until};

use crate::recorded::{check, check_salt, shell};
use crate::{Host, assert_fails};

const STORIES: [&str; 3] = ["users", "keys", "cron"];
const KEY: &str = "AAAAC3NzaC1lZDI1NTE5AAAAIBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBB";

/// The stories use the same accounts under Brine and under Salt.
pub(crate) fn turn() -> MutexGuard<'static, ()> {
    static ACCOUNTS: Mutex<()> = Mutex::new(());
    ACCOUNTS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn run(host: &Host, script: &str) -> String {
    shell(script, &host.out(""))
}

fn state(host: &Host, function: &str, arguments: &str) -> Json {
    host.apply(&format!("it: {{{function}: [{arguments}]}}"), &[]).state("it")
}

/// Checks that a dry run foresees a change, a real one makes it, and the next has nothing to do.
#[track_caller]
fn converge(host: &Host, function: &str, arguments: &str) -> Json {
    let preview = host.apply(&format!("it: {{{function}: [{arguments}]}}"), &["test=True"]).state("it");
    let [first, second] = [(); 2].map(|()| state(host, function, arguments));
    assert_eq!(preview["result"], Json::Null, "{preview:#}");
    assert!(first["result"] == true && first["changes"] != json!({}), "{first:#}");
    assert!(second["result"] == true && second["changes"] == json!({}), "{second:#}");
    first
}

#[test]
#[ignore = "needs root"]
fn the_stories_go_as_under_salt() {
    let _turn = turn();
    STORIES.into_iter().for_each(|story| check(story, &Host::new()));
}

#[test]
#[ignore = "needs Salt"]
fn the_recordings_are_salts() {
    let _turn = turn();
    STORIES.into_iter().for_each(check_salt);
}

#[test]
#[ignore = "needs root"]
fn a_new_user_is_complete_after_one_run() {
    let (host, _turn) = (Host::new(), turn());
    let user = "name: brine-lock, createhome: False, password: $6$salt$hash, password_lock: True";
    converge(&host, "user.present", &format!("{user}, inactdays: 0"));
    assert_eq!(run(&host, "getent shadow brine-lock | cut -d: -f2,7"), "!$6$salt$hash:0");
    assert_eq!(converge(&host, "user.present", &format!("{user}, maxdays: 5"))["changes"], json!({"max": 5}));
}

#[test]
#[ignore = "needs root"]
fn a_user_is_not_listed_in_its_only_group() {
    let (host, _turn) = (Host::new(), turn());
    run(&host, "groupadd brine-solo");
    converge(&host, "user.present", "name: brine-solo, groups: [brine-solo], createhome: False");
    assert_eq!(run(&host, "id -gn brine-solo; getent group brine-solo | cut -d: -f4"), "brine-solo");
}

#[test]
#[ignore = "needs root"]
fn a_password_is_in_no_result_log_or_command_line() {
    let (host, _turn) = (Host::new(), turn());
    for program in ["useradd", "usermod", "chpasswd"] {
        let record = format!(
            "#!/bin/sh\necho {program} \"$@\" >>{:?}\nexec /usr/sbin/{program} \"$@\"\n",
            host.out("calls")
        );
        host.write(program, record);
        run(&host, &format!("chmod +x {program}"));
    }
    let sls = "a: {user.present: [name: brine-secret, password: hunter2, hash_password: True]}\n\
               b: {user.present: [name: brine-secret, password: $6$salt$hunter2]}\n\
               c: {user.present: [name: brine-secret, password: \"hunter2\\nroot:x\"]}";
    let output = host.apply_after(&format!("PATH={:?}:$PATH", host.out("")), sls, &["-l", "debug"]);
    assert_eq!(output.state("b")["changes"]["passwd"], "XXX-REDACTED-XXX");
    assert_fails(&output.state("c"), "cannot hold ':' or a line break");
    let seen = [host.read("calls"), output.stdout, output.stderr].concat();
    assert!(seen.contains("chpasswd -e") && !seen.contains("hunter2") && !seen.contains("$6$"), "{seen}");
}

#[test]
#[ignore = "needs root"]
fn a_name_like_an_option_stays_a_name() {
    let (host, _turn) = (Host::new(), turn());
    assert_fails(&state(&host, "user.present", "name: --help"), "invalid user name '--help'");
    assert_fails(&state(&host, "group.present", "name: --help"), "'--help' is not a valid group name");
}

#[test]
#[ignore = "needs root"]
fn root_follows_only_its_own_links_into_a_home() {
    let (host, _turn) = (Host::new(), turn());
    run(&host, "mkdir home other; echo kept >other/file; useradd -M -d $PWD/home brine-link");
    let states = [
        ("ssh_auth.present", format!("name: {KEY}")),
        ("ssh_known_hosts.present", format!("name: a.test, key: {KEY}, enc: ssh-ed25519")),
    ];
    for (link, target, config) in [("folder", "../other", "folder/file"), ("file", "../other/file", "file")] {
        run(&host, &format!("ln -s {target} home/{link}; chown -h brine-link home/{link}"));
        for (function, arguments) in &states {
            let arguments = format!("{arguments}, user: brine-link, config: {config}");
            assert_fails(&state(&host, function, &arguments), &format!("'{link}' is a symbolic link"));
        }
    }
    assert_eq!(host.read("other/file"), "kept\n");
    run(&host, "chown -h root home/file");
    converge(&host, "ssh_auth.present", &format!("name: {KEY}, user: brine-link, config: file"));
    assert_eq!(host.read("other/file"), format!("kept\nssh-rsa {KEY} \n"));
    assert_eq!(fs::metadata(host.out("other/file")).unwrap().uid(), 0);
}

#[test]
#[ignore = "needs root"]
fn no_key_goes_unless_all_that_are_wanted_can_come() {
    let host = Host::new();
    let file = "user: root, config: {{ out }}/keys";
    host.write("keys", "ssh-rsa AAAA old\n");
    assert_fails(
        &state(&host, "ssh_auth.manage", &format!("ssh_keys: [not-a-key], {file}")),
        "Invalid public",
    );
    for function in ["ssh_auth.present", "ssh_auth.absent"] {
        let sls = format!("it: {{{function}: [source: 'salt://none', {file}]}}");
        for mode in ["test=True", "test=False"] {
            assert_fails(&host.apply(&sls, &[mode]).state("it"), "salt://none is missing");
        }
    }
    assert_eq!(host.read("keys"), "ssh-rsa AAAA old\n");
    host.fleet.write_state("new.pub", "ssh-rsa BBBB new\n");
    converge(&host, "ssh_auth.manage", &format!("ssh_keys: [''], source: 'salt://new.pub', {file}"));
    assert_eq!(host.read("keys"), "ssh-rsa BBBB new\n");
}

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
#[ignore = "needs root"]
fn a_host_is_asked_for_its_keys() {
    let host = Host::new();
    let port = host.fleet.free_port();
    run(
        &host,
        "mkdir -p /run/sshd; for type in ed25519 ecdsa; do ssh-keygen -q -N '' -t $type -f $type; done",
    );
    let mut sshd = Command::new("/usr/sbin/sshd");
    sshd.args(["-D", "-f", "/dev/null", "-o", &format!("ListenAddress=127.0.0.1:{port}")]);
    let _server =
        Server(sshd.arg("-h").arg(host.out("ed25519")).arg("-h").arg(host.out("ecdsa")).spawn().unwrap());
    wait_until("sshd to listen", || TcpStream::connect(("127.0.0.1", port)).is_ok());

    let server =
        format!("name: 127.0.0.1, port: {port}, hash_known_hosts: False, config: {{{{ out }}}}/known");
    let present = "ssh_known_hosts.present";
    assert_fails(
        &state(&host, present, &format!("{server}, fingerprint: 'aa:bb'")),
        "none of their fingerprints",
    );
    assert!(!host.out("known").exists());
    let digest = "cut -d' ' -f2 ed25519.pub | base64 -d | sha256sum | cut -c-64 | sed 's/../&:/g; s/:$//'";
    converge(&host, present, &format!("{server}, enc: ed25519, fingerprint: '{}'", run(&host, digest)));
    let line = |kind| format!("[127.0.0.1]:{port} {}\n", run(&host, &format!("cut -d' ' -f1,2 {kind}.pub")));
    assert_eq!(host.read("known"), line("ed25519"));
    for is_new in [true, false] {
        assert_eq!(state(&host, present, &format!("{server}, enc: ecdsa"))["changes"] != json!({}), is_new);
    }
    assert_eq!(host.read("known"), line("ed25519") + &line("ecdsa"));
}

#[test]
#[ignore = "needs root"]
fn a_given_key_is_stored_under_a_hashed_name() {
    let host = Host::new();
    let entry = "name: a.test, config: {{ out }}/known";
    converge(&host, "ssh_known_hosts.present", &format!("{entry}, key: {KEY}, enc: ssh-ed25519"));
    assert!(host.read("known").starts_with("|1|"));
    converge(&host, "ssh_known_hosts.absent", entry);
    assert_eq!(host.read("known"), "");
}

#[test]
#[ignore = "needs root"]
fn a_placeholder_for_a_key_is_stored_once_and_then_replaced() {
    let host = Host::new();
    let entry = "name: a.test, config: {{ out }}/known, enc: ssh-ed25519";
    for key in ["PUBLICKEY", KEY] {
        converge(&host, "ssh_known_hosts.present", &format!("{entry}, key: {key}"));
        let known = host.read("known");
        assert!(known.lines().count() == 1 && known.ends_with(&format!(" {key}\n")), "{known}");
    }
    assert_fails(&state(&host, "ssh_known_hosts.present", &format!("{entry}, key: a b")), "single words");
}

#[test]
#[ignore = "needs root"]
fn a_crontab_settles_and_survives_a_refused_edit() {
    let (host, _turn) = (Host::new(), turn());
    run(&host, "useradd -M brine-job");
    host.fleet.write_state("tab", "1 1 * * * first\n");
    converge(&host, "cron.file", "name: 'salt://tab', user: brine-job, replace: False");
    converge(&host, "cron.present", "name: job, user: brine-job, minute: '5:40', identifier: null");
    let before = run(&host, "crontab -u brine-job -l");
    assert_fails(&state(&host, "cron.present", "name: job, user: brine-job, minute: 61"), "bad minute");
    assert_eq!(run(&host, "crontab -u brine-job -l"), before);
    converge(&host, "cron.present", "name: job, user: brine-job, special: '@daily'");
    converge(&host, "cron.absent", "name: job, user: brine-job, special: '@daily'");
}
