//! Direct calls of the `cmd` functions.

use std::fs;

use brine_testkit::{json, wait_until};

use crate::Host;

#[test]
fn a_direct_call_has_a_shell_and_sets_the_exit_status() {
    let host = Host::new();
    assert_eq!(host.minion.call(&["cmd.run", "echo a | tr a b"]).local(), "b");
    assert_eq!(host.minion.call(&["cmd.run", "echo a | tr a b", "python_shell=False"]).local(), "a | tr a b");
    assert_eq!(host.minion.call(&["cmd.run", "echo {{ grains.id }}", "template=jinja"]).local(), "solo");
    assert_eq!(host.minion.call(&["--retcode-passthrough", "cmd.run", "exit 7"]).code, 7);
    assert_eq!(host.minion.call(&["cmd.run", "exit 7", "ignore_retcode=True"]).code, 0);
    let clean = ["clean_env=True", "reset_system_locale=False", "python_shell=False", "env={A: 1}"];
    assert_eq!(host.minion.call(&[&["cmd.run", "/usr/bin/env"], &clean[..]].concat()).local(), "A=1");
}

#[test]
fn the_lists_of_globs_limit_direct_calls() {
    let mut host = Host::new();
    host.minion.configure(json!({"cmd_whitelist_glob": ["echo *"], "cmd_blacklist_glob": ["* secret"]}));
    assert_eq!(host.minion.call(&["cmd.run", "echo fine"]).local(), "fine");
    for (function, command) in
        [("cmd.run", "echo secret"), ("cmd.run_all", "pwd"), ("cmd.shell", "pwd"), ("cmd.run_bg", "pwd")]
    {
        let refusal = format!("The shell command \"{command}\" is not permitted");
        assert!(host.minion.call(&[function, command]).stderr.contains(&refusal), "{function}");
    }
}

#[test]
fn a_timeout_ends_the_whole_process_group() {
    let host = Host::new();
    let command = format!("sleep 1000 & echo $! > {}; wait", host.out("pid").display());
    assert_eq!(host.minion.call(&["cmd.run_all", &command, "timeout=2"]).local()["retcode"], 1);
    let status = format!("/proc/{}/stat", host.read("pid").trim());
    wait_until("the grandchild's end", || {
        fs::read_to_string(&status).map_or(true, |status| status.contains(") Z "))
    });
}

#[test]
fn a_script_in_the_background_runs_and_then_goes() {
    let host = Host::new();
    host.fleet.write_state("job.sh", "#!/bin/sh\necho \"$1\" > done\n");
    host.minion.call(&[
        "cmd.script",
        "salt://job.sh",
        "word",
        "bg=True",
        &format!("cwd={}", host.out("").display()),
    ]);
    wait_until("the script's end", || host.names() == ["done"]);
    assert_eq!(host.read("done"), "word\n");
}

#[test]
fn the_third_argument_of_a_background_command_is_its_user() {
    let output = Host::new().minion.call(&["cmd.run_bg", "pwd", "/", "no-such-user"]);
    assert!(output.code != 0 && output.stderr.contains("no-such-user"), "{output:#?}");
}

#[test]
#[ignore = "needs root"]
fn a_command_runs_in_another_group_or_under_another_root() {
    let host = Host::new();
    assert_eq!(
        host.minion.call(&["cmd.run", "id -un; id -gn; echo $LOGNAME", "runas=daemon", "group=bin"]).local(),
        "daemon\nbin\ndaemon"
    );

    host.write("usr/.keep", "");
    for link in ["bin", "lib", "lib64"] {
        std::os::unix::fs::symlink(format!("usr/{link}"), host.out(link)).unwrap();
    }
    // In a mount namespace of its own, so that no failure can leave /usr under the scratch folder.
    let sls = "it: {cmd.run: [name: echo /*, root: {{ out }}, binds: [/usr]]}";
    let state = host.apply_after(r#"exec unshare --mount "$0" "$@""#, sls, &[]).state("it");
    assert_eq!(state["changes"]["stdout"], "/bin /lib /lib64 /usr");
}
