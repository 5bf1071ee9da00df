//! The `ssh` driver, against a real sshd whose sessions see a folder that the proxy does not.

use std::fs;
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command};

use brine_testkit::{Fleet, Json, json, wait_until, write};

use super::{Site, give, text};

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// Returns the public half.
fn make_key(path: &Path) -> String {
    assert!(
        Command::new("ssh-keygen")
            .args(["-q", "-t", "ed25519", "-N", "", "-f"])
            .arg(path)
            .status()
            .unwrap()
            .success()
    );
    fs::read_to_string(path.with_extension("pub")).unwrap()
}

/// Starts an sshd that has its own `out` folder, and returns the settings that reach it.
fn serve(fleet: &Fleet) -> (Server, Json) {
    let (port, root) = (fleet.free_port(), fleet.path(""));
    let host_key = make_key(&fleet.path("host"));
    make_key(&fleet.path("login"));
    let config = format!(
        "ListenAddress 127.0.0.1:{port}\nHostKey {0}/host\nAuthorizedKeysFile {0}/login.pub\nStrictModes no\nPidFile none\n\
         PermitRootLogin yes\nUsePAM no\n",
        root.display()
    );
    write(fleet.path("sshd_config"), config);
    let script = r#"mkdir -p /run/sshd && mount -t tmpfs device "$0/out" && exec /usr/sbin/sshd -D -e -f "$0/sshd_config""#;
    let server =
        Server(Command::new("unshare").args(["--mount", "sh", "-c", script]).arg(root).spawn().unwrap());
    wait_until("sshd to listen", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    let settings = json!({
        "proxytype": "ssh", "host": "127.0.0.1", "port": port, "user": "root", "priv": fleet.path("login"),
        "host_key": host_key,
    });
    (server, settings)
}

const STATES: &str = r#"
folder:
  file.directory: [name: OUT/a/b, makedirs: True, mode: 750]
config:
  file.managed:
    - name: "OUT/a/b/it's $HOME"
    - source: salt://config.j2
    - template: jinja
    - context: {word: {{ pillar.get('word', 'one') }}}
    - user: nobody
    - mode: 640
    - check_cmd: grep -v bad
link:
  file.symlink: [name: OUT/link, target: a/b]
plain:
  file.managed: [name: OUT/c/plain, contents: text, makedirs: True]
once:
  cmd.run: [name: touch once, cwd: OUT/a, creates: OUT/a/once, onlyif: test -d OUT/a]
react:
  cmd.wait: [name: echo x >> OUT/reactions, watch: [file: config]]
"#;

#[test]
#[ignore = "needs root and sshd"]
fn commands_and_files_are_the_devices_own() {
    let site = Site::new();
    let (_server, settings) = serve(&site.fleet);
    let out = site.fleet.path("out").display().to_string();
    give(&site.fleet, "device", json!({"proxy": settings}));
    let mut stranger = settings.clone();
    stranger["host_key"] = make_key(&site.fleet.path("other")).into();
    give(&site.fleet, "changed", json!({"proxy": stranger}));
    stranger["host_key"] = Json::Null;
    stranger["known_hosts"] = json!(write(site.fleet.path("known_hosts"), ""));
    give(&site.fleet, "unknown", json!({"proxy": stranger}));
    site.list(&["changed", "device", "unknown"]);
    site.fleet.write_state("config.j2", "{{ grains.id }} {{ word }}\n");
    site.fleet.write_state("site.sls", STATES.replace("OUT", &out));
    site.fleet.write_state("script.sh", "#!/bin/sh\necho \"$1 $PWD\"; exit 3\n");
    let mut site = site.started(&["device"]);
    let ask = |words: &[&str]| site.ask("device", words);
    for id in ["changed", "unknown"] {
        let answer = site.ask(id, &["cmd.run", "true"]);
        assert!(text(&answer).contains("Host key verification failed"), "{answer}");
    }

    assert_eq!(ask(&["grains.item", "kernel", "uid"]), json!({"kernel": "Linux", "uid": 0}));
    let ran = ask(&["cmd.run_all", "cat; echo \"$A\" >&2\nexit 255", "stdin=in", "env={A: \"it's $x\"}"]);
    assert_eq!(
        [&ran["stdout"], &ran["stderr"], &ran["retcode"]],
        [&json!("in"), &json!("it's $x"), &json!(255)]
    );
    assert_eq!(ask(&["cmd.run", "echo '$HOME;' `id`", "python_shell=False"]), "$HOME; `id`");
    assert!(text(&ask(&["cmd.run", "sleep 60", "timeout=1"])).contains("Timed out after 1 seconds"));
    assert!(text(&ask(&["cmd.run", "id", "group=nogroup"])).contains("'group' is not implemented"));
    let as_nobody = ["cmd.run", "id -un; cat\necho \" $A\"", "runas=nobody", "stdin=in", "env={A: \"it's\"}"];
    assert_eq!(ask(&as_nobody), "nobody\nin it's");
    assert_eq!(ask(&["cmd.script", "salt://script.sh", "word", "runas=nobody"])["stdout"], "word /");
    assert_ne!(ask(&["cmd.retcode", "true", "runas=-missing"]), 0);
    assert_eq!(ask(&["status.proxy_reconnect", "ssh"]), true);
    assert!(ask(&["state.single", "service.dead", "cron"]).to_string().contains("the proxy's own host"));
    let ran = ask(&["cmd.script", "salt://script.sh", "word", "cwd=/etc"]);
    assert_eq!([&ran["stdout"], &ran["retcode"]], [&json!("word /etc"), &json!(3)]);
    assert_eq!([ask(&["cmd.has_exec", "sh"]), ask(&["cmd.has_exec", "missing"])], [true, false]);
    assert!(ask(&["cmd.run_bg", "true"])["pid"].as_u64() > Some(0));

    let apply = |more: &[&str]| site.master.salt(&[&["device", "state.apply", "site"], more].concat());
    assert!(apply(&["test=True"]).states()[..4].iter().all(|state| state["result"].is_null()));
    assert_eq!(ask(&["cmd.run", &format!("ls {out}")]), "");
    for changed in [true, false] {
        let run = apply(&[]);
        let is_right = |state: &Json| state["result"] == true && (state["changes"] != json!({})) == changed;
        assert!(run.states().iter().all(is_right), "{run:#?}");
    }
    let config = format!("{out}/link/it's $HOME");
    assert_eq!(
        ask(&["cmd.run", &format!("stat -c '%U %a' {out}/a/b {out}/a/b/* {out}/c/plain")]),
        "root 750\nnobody 640\nroot 644"
    );
    let diff = &apply(&["pillar={word: two}"]).state("config")["changes"]["diff"];
    assert_eq!(diff, "--- \n+++ \n@@ -1 +1 @@\n-device one\n+device two\n");
    assert!(
        text(&apply(&["pillar={word: bad}"]).state("config")["comment"])
            .starts_with("check_cmd execution failed")
    );
    assert_eq!(ask(&["file.read", &config]), "device two\n");
    assert_eq!(ask(&["cmd.run", &format!("ls -A {out}/a/b; cat {out}/reactions")]), "it's $HOME\nx\nx");

    let single =
        |words: &[&str]| site.master.salt(&[&["device", "state.single"], words].concat()).states().remove(0);
    assert_eq!(single(&["file.absent", &format!("{out}/link/")])["result"], true);
    assert_eq!(ask(&["file.directory_exists", &format!("{out}/a/b")]), true);
    assert_eq!(
        single(&["file.absent", &format!("{out}/a")])["comment"],
        format!("Removed directory {out}/a")
    );
    assert!(
        ask(&["state.single", "file.touch", &format!("{out}/x")])
            .to_string()
            .contains("the proxy's own host")
    );
    let local = single(&["file.managed", &format!("{out}/x"), "source=/etc/hosts"]);
    assert!(text(&local["comment"]).contains("only salt://"));
    assert_eq!(fs::read_dir(&out).unwrap().count(), 0);
    assert!(site.proxy.stop().success());
}

#[test]
#[ignore = "needs root and sshd, and adds a user"]
fn passwords_and_passphrases_log_in_and_stay_out_of_the_log() {
    let mut site = Site::new();
    let (_server, mut by_key) = serve(&site.fleet);
    let secret = "it's a $ecret";
    let script =
        r#"useradd operator1 && echo "operator1:$0" | chpasswd && ssh-keygen -q -p -P '' -N "$0" -f "$1""#;
    assert!(
        Command::new("sh")
            .args(["-c", script, secret])
            .arg(site.fleet.path("login"))
            .status()
            .unwrap()
            .success()
    );
    let mut by_password = by_key.clone();
    by_key["priv_passwd"] = secret.into();
    give(&site.fleet, "key", json!({"proxy": by_key}));
    (by_password["priv"], by_password["user"]) = (Json::Null, "operator1".into());
    for (id, password) in [("password", secret), ("wrong", "no $ecret")] {
        by_password["passwd"] = password.into();
        give(&site.fleet, id, json!({"proxy": by_password}));
    }
    site.list(&["key", "password", "wrong"]);
    site.proxy.configure(json!({"log_level_logfile": "debug"}));
    let mut site = site.started(&["key", "password"]);
    assert_eq!(site.ask("key", &["cmd.run", "id -un"]), "root");
    assert_eq!(site.ask("password", &["cmd.run", "id -un; env | grep ecret || :"]), "operator1");
    assert!(text(&site.ask("wrong", &["cmd.run", "true"])).contains("Permission denied"));
    assert!(site.proxy.stop().success());
    assert!(!site.proxy.logs().contains("$ecret"));
}
