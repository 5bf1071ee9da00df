//! What must hold when things go wrong, or look as if nothing had changed.

use std::fs::{self, File};
use std::process::Command;

use brine_testkit::{Output, json};

use crate::keeping::REWRITES;
use crate::{Host, assert_fails, mode, one_state};

#[test]
fn a_write_that_fails_half_way_leaves_the_old_file_whole() {
    let host = Host::new();
    host.write("it", "old\n");
    host.fleet.write_state("large", "line\n".repeat(200_000));
    // A limit on the size of files stands in for a full disk.
    for function in ["file.managed", "file.append"] {
        let sls = one_state(function, "source: 'salt://large', template: False, show_changes: False");
        let sls = sls.replace("file.append: [", "file.append: [ignore_whitespace: False, ");
        assert_fails(
            &host.apply_after("trap '' XFSZ; ulimit -f 500", &sls, &[]).state("it"),
            "File too large",
        );
        assert_eq!((host.read("it"), host.names()), ("old\n".into(), vec!["it".into()]));
    }
}

#[test]
fn a_change_of_the_same_size_and_time_is_found() {
    let host = Host::new();
    let source = host.fleet.write_state("large", [vec![0; 100_000], vec![1]].concat());
    let target = host.write("it", vec![0; 100_001]);
    File::open(&target).unwrap().set_modified(source.metadata().unwrap().modified().unwrap()).unwrap();
    assert_eq!(
        host.single("file.managed", "source: 'salt://large'")["changes"],
        json!({"diff": "Replace binary file"})
    );
    assert!(fs::read(target).unwrap() == fs::read(source).unwrap());
}

#[test]
fn a_secret_has_its_mode_before_anything_can_see_it() {
    let host = Host::new();
    host.write("it", "public");
    let state = host
        .single("file.managed", r#"contents: secret, mode: 600, check_cmd: "sh -c 'stat -c %a $0; exit 1'""#);
    assert_eq!(state["comment"], "check_cmd execution failed\n600");
    assert_eq!((host.read("it"), host.names()), ("public".into(), vec!["it".into()]));
}

#[test]
fn a_backup_keeps_the_old_contents_and_mode() {
    let host = Host::new();
    host.single("file.managed", "contents: old, mode: 600");
    host.single("file.managed", "contents: new, mode: 644, backup: minion");
    let below = host.out("").strip_prefix("/").unwrap().to_owned();
    let folder = host.minion.root.join("var/cache/salt/minion/file_backup").join(below);
    let backup = fs::read_dir(folder).unwrap().next().unwrap().unwrap().path();
    assert_eq!((fs::read_to_string(&backup).unwrap().as_str(), mode(&backup)), ("old\n", 0o600));
}

#[test]
fn a_states_umask_reaches_its_files_alone() {
    let host = Host::new();
    let sls = "a: {file.managed: [name: {{ out }}/a/file, contents: x, makedirs: True, umask: '077']}\n\
               b: {file.managed: [name: {{ out }}/b, contents: x]}";
    host.apply(sls, &[]);
    assert_eq!(["a", "a/file", "b"].map(|name| mode(host.out(name))), [0o700, 0o600, 0o644]);
}

#[test]
fn removal_never_goes_through_a_link() {
    let host = Host::new();
    host.write("precious/file", "kept");
    fs::create_dir(host.out("tidy")).unwrap();
    for link in ["link", "tidy/link"] {
        std::os::unix::fs::symlink(host.out("precious"), host.out(link)).unwrap();
    }
    assert_eq!(
        host.apply("{{ out }}/link/: file.absent\n{{ out }}/tidy: {file.directory: [clean: True]}", &[]).code,
        0
    );
    assert_eq!(
        (host.read("precious/file"), host.names()),
        ("kept".into(), vec!["precious".into(), "tidy".into()])
    );
    assert!(!host.out("tidy/link").is_symlink());
}

#[test]
fn only_a_file_signed_by_the_right_key_is_installed() {
    let host = Host::new();
    let (home, source) = (host.fleet.path("gnupg"), host.fleet.write_state("signed", "trusted\n"));
    let script = r#"mkdir -m 700 "$GNUPGHOME" && gpg --batch --passphrase '' --quick-generate-key test ed25519 &&
        gpg --detach-sign "$0" && gpg --with-colons --list-keys | awk -F: '/^fpr/ { printf $10 }'; gpgconf --kill all"#;
    let made = Output::of(Command::new("sh").args(["-c", script]).arg(&source).env("GNUPGHOME", &home));
    assert_eq!(made.stdout.len(), 40, "{made:#?}");
    let by = |key: &str| {
        let arguments = "source: 'salt://signed', signature: 'salt://signed.sig'";
        host.single(
            "file.managed",
            &format!("{arguments}, gnupghome: {}, signed_by_any: '{key}'", home.display()),
        )
    };
    assert_fails(&by(&"A".repeat(40)), "signature could not be verified");
    assert_eq!(by(&made.stdout)["result"], true);
    fs::write(source, "forged\n").unwrap();
    assert_fails(&by(&made.stdout), "signature could not be verified");
    assert_eq!(host.read("it"), "trusted\n");
}

#[test]
#[ignore = "needs root"]
fn an_account_that_changes_during_a_run_is_looked_up_again() {
    use std::os::unix::fs::MetadataExt;
    // Another test's new user would get the next number.
    let (host, _turn) = (Host::new(), crate::accounts::turn());
    let sls = "useradd -u 54321 brine-test: cmd.run\n\
               {{ out }}/before: {file.directory: [user: brine-test]}\n\
               usermod -u 54322 brine-test: cmd.run\n\
               {{ out }}/after: {file.directory: [user: brine-test]}\n\
               userdel brine-test: cmd.run";
    let output = host.apply(sls, &[]);
    assert_eq!(output.code, 0, "{}", output.stdout);
    assert_eq!(["before", "after"].map(|name| host.out(name).metadata().unwrap().uid()), [54321, 54322]);
}

/// Each of these would replace `it/app/file` by a megabyte.
fn large_writes(host: &Host) -> Vec<String> {
    host.fleet.write_state("app/file", "line\n".repeat(200_000));
    crate::recorded::shell("tar czf app.tgz app; zip -qr app.zip app", &host.fleet.path("states"));
    let source = host.fleet.path("states/app/file");
    let on_file = |function, arguments: &str| one_state(function, arguments).replace("/it,", "/it/app/file,");
    let unpack =
        |arguments| one_state("archive.extracted", &format!("overwrite: True, clean: True, {arguments}"));
    let local = |name| format!("source: {}", host.fleet.path("states").join(name).display());
    vec![
        on_file("file.managed", "source: 'salt://app/file', show_changes: False"),
        on_file("file.copy", &format!("source: {}, force: True", source.display())),
        one_state("file.recurse", "source: 'salt://app', show_changes: False").replace("/it,", "/it/app,"),
        unpack(local("app.tgz")),
        unpack(local("app.zip")),
        unpack(local("app.tgz") + ", options: z"),
    ]
}

fn assert_each_write_fails(host: &Host, preamble: &str, causes: &[&str]) {
    for sls in large_writes(host) {
        let state = host.apply_after(preamble, &sls, &[]).state("it");
        let comment = state["comment"].as_str().unwrap();
        assert!(
            state["result"] == false && causes.iter().any(|cause| comment.contains(cause)),
            "{sls}\n{state:#}"
        );
        let left = crate::recorded::shell("find it | sort", &host.out(""));
        assert_eq!(
            (host.read("it/app/file").as_str(), left.as_str()),
            ("old", "it\nit/app\nit/app/file"),
            "{sls}"
        );
    }
}

/// A small file system at `out`, with the old file in it.
struct Disk<'a>(&'a Host);

impl<'a> Disk<'a> {
    fn mount(host: &'a Host) -> Self {
        crate::recorded::shell("mount -t tmpfs -o size=256k tmpfs out", &host.fleet.path(""));
        host.write("it/app/file", "old");
        Self(host)
    }
}

impl Drop for Disk<'_> {
    fn drop(&mut self) {
        Output::of(Command::new("umount").arg(self.0.out("")));
    }
}

#[test]
#[ignore = "needs root"]
fn a_full_disk_leaves_the_old_file_whole() {
    let host = Host::new();
    let _disk = Disk::mount(&host);
    assert_each_write_fails(&host, "true", &["No space left on device", "Wrote only"]);
}

#[test]
#[ignore = "needs root"]
fn a_read_only_folder_leaves_the_old_file_whole() {
    let host = Host::new();
    let _disk = Disk::mount(&host);
    crate::recorded::shell("mount -o remount,ro out", &host.fleet.path(""));
    assert_each_write_fails(&host, "true", &["Read-only file system"]);
}

#[test]
fn a_copy_or_an_archive_that_does_not_fit_leaves_the_old_file_whole() {
    let host = Host::new();
    host.write("it/app/file", "old");
    assert_each_write_fails(&host, "trap '' XFSZ; ulimit -f 500", &["File too large", "Wrote only"]);
}

#[test]
fn a_kill_in_mid_write_leaves_the_old_file_whole_and_the_next_run_finishes() {
    let host = Host::new();
    for sls in large_writes(&host) {
        host.write("it/app/file", "old");
        // The kernel kills a process at the moment that it writes past this size.
        assert_ne!(host.apply_after("ulimit -c 0; ulimit -f 500", &sls, &[]).code, 0, "{sls}");
        assert_eq!(host.read("it/app/file"), "old", "{sls}");
        assert_eq!((host.apply(&sls, &[]).code, host.read("it/app/file").len()), (0, 1_000_000), "{sls}");
    }
}

#[test]
#[ignore = "needs root"]
fn a_move_to_another_disk_is_whole_or_changes_nothing() {
    use std::os::unix::fs::MetadataExt;
    let host = Host::new();
    let _disk = Disk::mount(&host);
    let large = host.fleet.write_state("app/large", "line\n".repeat(200_000));
    let (small, from) = (host.fleet.write_state("app/small", "new"), host.fleet.path("states/app"));
    let arguments = format!("source: {}, force: True", from.display());
    for function in ["file.rename", "file.copy"] {
        assert_fails(&host.single(function, &arguments), "No space left on device");
    }
    let paths = [from.display().to_string(), host.out("it").display().to_string()];
    let copied =
        host.minion.call(&["file.copy", &paths[0], &paths[1], "recurse=True", "remove_existing=True"]);
    assert!(copied.stderr.contains("No space left on device"), "{copied:#?}");
    assert_eq!((host.read("it/app/file"), host.names()), ("old".into(), vec!["it".into()]));

    fs::remove_file(large).unwrap();
    xattr::set(&small, "trusted.note", b"kept").unwrap();
    File::open(&small).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    assert_eq!(host.single("file.rename", &arguments)["result"], true);
    let moved = host.out("it/small");
    assert_eq!(
        (moved.metadata().unwrap().mtime(), xattr::get(moved, "trusted.note").unwrap()),
        (0, Some(b"kept".to_vec()))
    );
    assert!(!from.exists() && !host.out("it/app").exists() && host.names() == ["it"]);
}

#[test]
fn a_source_that_cannot_be_used_fails_even_a_dry_run() {
    let host = Host::new();
    host.fleet.write_state("latin", b"caf\xe9 = {{ 1 + 1 }}\n");
    for (arguments, cause) in [
        ("source: []", "none of the specified sources were found"),
        ("source: {{ out }}", "Is a directory"),
        ("source: 'salt://latin', template: jinja", "not valid UTF-8"),
    ] {
        assert_fails(&host.preview("file.managed", arguments), cause);
        assert_fails(&host.single("file.managed", arguments), cause);
    }
    assert!(host.names().is_empty());
}

/// Has every rewrite, and every function that writes, fail on `it/app/file` after `spoil`.
fn assert_each_rewrite_fails(spoil: &str, cause: &str) {
    let host = Host::new();
    let _disk = Disk::mount(&host);
    let path = host.write("it/app/file", "a=1\n").display().to_string();
    let patch = host.fleet.write_state("change.patch", "--- a\n+++ b\n@@ -1 +1 @@\n-a=1\n+a=2\n");
    crate::recorded::shell(spoil, &host.fleet.path(""));
    // Too long for the room that is left in the file's last block.
    let text = "x".repeat(5000);
    let states = REWRITES.iter().enumerate().map(|(index, (function, arguments))| {
        let arguments = arguments.replace("text: x", &format!("text: {text}"));
        format!("s{index}: {{{function}: [name: {path}, {arguments}]}}\n")
    });
    let output = host.apply(&states.collect::<String>(), &[]);
    for index in 0..REWRITES.len() {
        let state = output.state(&format!("s{index}"));
        assert!(state["result"] == false && state.to_string().contains(cause), "{state:#}");
    }
    let patch = patch.display().to_string();
    for call in [
        ["file.write", &path, &text],
        ["file.append", &path, &text],
        ["file.prepend", &path, &text],
        ["file.copy", &patch, &path],
        ["file.move", &patch, &path],
        ["cp.get_file", "salt://change.patch", &path],
        ["cp.get_url", "salt://change.patch", &path],
        ["cp.get_template", "salt://change.patch", &path],
        ["archive.zip", &path, &patch],
    ] {
        let output = host.minion.call(&call);
        assert!(output.code != 0 && output.stderr.contains(cause), "{}: {output:#?}", call[0]);
    }
    let left = crate::recorded::shell("ls -A", &host.out("it/app"));
    assert_eq!((host.read("it/app/file").as_str(), left.as_str()), ("a=1\n", "file"));
}

#[test]
#[ignore = "needs root"]
fn no_rewrite_loses_a_file_on_a_full_disk() {
    assert_each_rewrite_fails("! cat /dev/zero > out/filler", "No space left on device");
}

#[test]
#[ignore = "needs root"]
fn no_rewrite_loses_a_file_in_a_read_only_folder() {
    assert_each_rewrite_fails("mount -o remount,ro out", "Read-only file system");
}

#[test]
#[ignore = "needs root"]
fn a_file_that_is_a_mount_point_is_written_only_if_there_is_room() {
    let host = Host::new();
    let _disk = Disk::mount(&host);
    let point = host.fleet.write_state("point", "").display().to_string();
    host.fleet.write_state("large", "line\n".repeat(200_000));
    let bind = format!(
        r#"exec unshare --mount sh -c 'mount --bind {} {point} && exec "$0" "$@"' "$0" "$@""#,
        host.out("it/app/file").display()
    );
    let manage = |arguments| {
        host.apply_after(&bind, &format!("it: {{file.managed: [name: {point}, {arguments}]}}"), &[])
            .state("it")
    };
    assert_fails(&manage("source: 'salt://large', show_changes: False"), "No space left on device");
    assert_eq!(host.read("it/app/file"), "old");
    assert_eq!(
        (&manage("contents: newer")["result"], host.read("it/app/file")),
        (&json!(true), "newer\n".into())
    );
}
