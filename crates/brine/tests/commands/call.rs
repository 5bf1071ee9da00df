use std::fs;
use std::process::Command;

use brine_testkit::{Fleet, Output, json, write};

#[test]
fn arguments_are_typed_as_yaml() {
    let fleet = Fleet::new();
    let words =
        ["test.arg", "room #4", "42", "'007'", "x == y", "-5", "ids=[1, two]", "pin=007", "--no-parse=pin"];
    let expected =
        json!({"args": ["room #4", 42, "007", "x == y", -5], "kwargs": {"ids": [1, "two"], "pin": "007"}});
    assert_eq!(fleet.masterless(json!({})).call(&words).local(), expected);
}

#[test]
fn each_failure_has_salts_exit_code() {
    let fleet = Fleet::new();
    fleet.write_state("sad.sls", "sad: test.fail_without_changes\n");
    let minion = fleet.masterless(json!({}));
    for (words, code, says) in [
        (&["test.ping"][..], 0, ""),
        (&["state.apply", "sad"], 1, ""),
        (&["--retcode-passthrough", "state.apply", "sad"], 2, ""),
        (&["test.pign"], 255, "'test.pign' is not available. Did you mean 'test.ping'?"),
        (
            &["test.ping", "extra"],
            1,
            "Passed invalid arguments: ping() takes 0 positional arguments but 1 was given.",
        ),
        (&["test.echo", "txet=1"], 1, "The following keyword arguments are not valid: txet=1"),
        (&["--no-such-flag"], 64, "--no-such-flag"),
        (&["--tgt=web", "test.ping"], 64, "--tgt is not implemented"),
        (&["--out=tabel", "test.ping"], 64, "Invalid outputter tabel"),
    ] {
        let output = minion.run("salt-call", words);
        assert_eq!(output.code, code, "{words:?}: {output:?}");
        assert!(output.stderr.contains(says), "{words:?}: {output:?}");
    }
}

#[test]
fn a_state_run_is_reported_as_highstate() {
    let fleet = Fleet::new();
    fleet.write_state("calm.sls", "calm: test.nop\n");
    let output =
        fleet.masterless(json!({"state_output_profile": false})).run("salt-call", &["state.apply", "calm"]);
    let expected = "local:\n----------\n          ID: calm\n    Function: test.nop\n      Result: True\n     \
        Comment: Success!\n     Changes:   \n\nSummary for local\n------------\nSucceeded: 1\nFailed:    0\n\
        ------------\nTotal states run:     1\n";
    assert_eq!(output.stdout, expected);
}

#[test]
fn output_goes_to_a_file_which_is_emptied_unless_appended_to() {
    let fleet = Fleet::new();
    let (minion, file) = (fleet.masterless(json!({})), write(fleet.path("out/result"), "old\n"));
    let to_file = format!("--out-file={}", file.display());
    assert_eq!(minion.run("salt-call", &[&to_file, "--out=txt", "test.echo", "one"]).stdout, "");
    minion.run("salt-call", &[&to_file, "--out-file-append", "--out=txt", "test.echo", "two"]);
    assert_eq!(fs::read_to_string(file).unwrap(), "local: one\nlocal: two\n");
}

#[test]
fn a_saltfile_gives_defaults_that_flags_beat() {
    let fleet = Fleet::new();
    let minion = fleet.masterless(json!({}));
    write(
        fleet.path("out/Saltfile"),
        format!("salt-call:\n  config_dir: {}\n  output: txt\n", minion.config_dir().display()),
    );
    let run = |words: &[&str]| {
        Output::of(Command::new(fleet.path("bin/salt-call")).current_dir(fleet.path("out")).args(words))
            .stdout
    };
    assert_eq!(run(&["grains.get", "id"]), "local: solo\n");
    assert_eq!(run(&["--out=raw", "grains.get", "id"]), "{'local': 'solo'}\n");
}

#[test]
fn roots_may_come_from_flags() {
    let fleet = Fleet::new();
    write(fleet.path("out/s/hello.sls"), "{{ pillar.word }}: test.nop\n");
    write(fleet.path("out/p/top.sls"), "base: {'*': [data]}\n");
    write(fleet.path("out/p/data.sls"), "word: ahoy\n");
    let mut command = fleet.masterless(json!({})).command("salt-call");
    command.current_dir(fleet.path("out")).args([
        "--local",
        "--file-root=s",
        "--pillar-root=p",
        "--out=json",
        "state.apply",
        "hello",
    ]);
    assert_eq!(Output::of(&mut command).state("ahoy")["result"], true);
}

#[test]
fn the_version_is_salts_and_manuals_are_brines() {
    let fleet = Fleet::new();
    let minion = fleet.masterless(json!({}));
    assert_eq!(minion.run("salt-call", &["--version"]).stdout, "salt-call 3008.4 (Argon)\n");
    assert!(
        minion.run("salt-call", &["-d", "test.ping"]).stdout.starts_with("test.ping:\n\n    Answers `True`")
    );
    assert_eq!(minion.call(&["sys.argspec", "test.echo"]).local()["test.echo"]["args"], json!(["text"]));
    assert_eq!(minion.call(&["sys.list_state_modules", "te*"]).local(), json!(["test"]));
}

#[test]
fn link_leaves_another_programs_file_alone() {
    let fleet = Fleet::new();
    let other = write(fleet.path("out/salt"), "#!/usr/bin/python3\n");
    let output = Output::of(Command::new(brine_testkit::executable()).arg("link").arg(fleet.path("out")));
    assert_eq!((output.code, other.is_symlink()), (1, false));
    assert!(!fleet.path("out/salt-call").exists());
}

#[test]
fn a_closed_stream_is_not_taken_by_a_file_and_a_broken_pipe_is_no_signal() {
    let fleet = Fleet::new();
    let minion = fleet.masterless(json!({}));
    let call = minion.command("salt-call");
    let out = fleet.path("streams");
    let mut shell = Command::new("sh");
    shell.args(["-c", "exec \"$@\" <&- >&- 2>&-", "sh"]).arg(call.get_program()).args(call.get_args());
    shell.arg("--out=json").arg("--out-file").arg(&out).args(["cmd.shell", "readlink /proc/$PPID/fd/[012]"]);
    assert!(shell.status().unwrap().success());
    let seen: brine_testkit::Json = fs::read_to_string(out).unwrap().parse().unwrap();
    assert_eq!(seen["local"], "/dev/null\n/dev/null\n/dev/null");

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert!(minion.command("salt-call").arg("test.ping").stdout(writer).status().unwrap().code().is_some());
}

#[test]
fn the_log_names_the_main_thread() {
    let fleet = Fleet::new();
    let minion = fleet.masterless(json!({"log_fmt_console": "[%(threadName)s] %(message)s"}));
    assert_eq!(minion.call(&["log.warning", "hello"]).stderr, "[main] hello\n");
}
