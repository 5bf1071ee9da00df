//! The `.deb` and the tarball, and the manuals in them.

use std::fs;
use std::path::Path;
use std::process::Command;

use brine_testkit::{Output, executable};

fn succeeds(command: &mut Command) -> Output {
    let output = Output::of(command);
    assert_eq!(output.code, 0, "{command:?}\n{}\n{}", output.stdout, output.stderr);
    output
}

#[test]
fn each_command_has_a_man_page_and_completions() {
    let scratch = tempfile::tempdir().unwrap();
    succeeds(Command::new(executable()).arg("manuals").arg(scratch.path()));
    let read = |path: &str| fs::read_to_string(scratch.path().join(path)).unwrap().replace("\\-", "-");
    for (name, flag) in [("salt", "batch-size"), ("salt-key", "accept-all"), ("salt-proxy", "proxyid")] {
        assert!(read(&format!("man/man1/{name}.1")).contains(flag), "{name}");
        assert!(read(&format!("zsh/site-functions/_{name}")).contains(flag), "{name}");
        assert!(read(&format!("fish/vendor_completions.d/{name}.fish")).contains(flag), "{name}");
    }
    assert!(
        read("man/man1/brine.1").contains("brine-demo(1)")
            && read("man/man1/brine-demo.1").contains("--keep")
    );

    let complete = r#". "$0/bash-completion/completions/$1"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        $(complete -p "$1" | sed 's/.*-F \([^ ]*\).*/\1/') "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}""#;
    for (typed, offered) in [
        (&["salt-key", "--accept-a"][..], "--accept-all"),
        (&["salt-call", "--log-level", "deb"], "debug"),
        (&["brine", "dem"], "demo"),
        (&["brine", "demo", "--k"], "--keep"),
    ] {
        let output = succeeds(Command::new("bash").args(["-c", complete]).arg(scratch.path()).args(typed));
        assert_eq!(output.stdout.trim(), offered);
    }
}

#[test]
#[ignore = "needs root, dpkg-dev and systemd"]
fn packages_replace_salts_and_never_delete_its_configuration() {
    let (here, scratch) = (Path::new(env!("CARGO_MANIFEST_DIR")), tempfile::tempdir().unwrap());
    let (scripts, out) = (here.join("../../scripts"), scratch.path().join("out"));
    // Each story unpacks it several times, and symbols are half of a debug build.
    let stripped = scratch.path().join("stripped");
    succeeds(Command::new("strip").arg("-o").args([&stripped, &executable()]));
    let mut package = Command::new(scripts.join("package"));
    succeeds(package.args(["--quick", "--executable"]).arg(stripped).arg("--out").arg(&out));
    for story in ["there_and_back", "salt_is_purged", "salt_was_removed_first", "tarball"] {
        let mut sandbox = Command::new(scripts.join("sandbox"));
        sandbox.arg("--keep").arg(&out).arg("--keep").arg(here);
        succeeds(sandbox.arg("bash").arg(here.join("tests/commands/packages.sh")).arg(&out).arg(story));
    }
}
