//! Archives that are damaged, or whose members would leave their folder; and the `archive` functions.

use brine_testkit::{Json, json};

use crate::recorded::shell;
use crate::{Host, assert_fails, mode};

/// Runs shell code in the folder of the archives.
fn make(host: &Host, script: &str) {
    shell(script, &host.fleet.path("states"));
}

fn arguments(host: &Host, archive: &str, more: &str) -> String {
    format!("source: {}, enforce_toplevel: False, {more}", host.fleet.path("states").join(archive).display())
}

fn extract(host: &Host, archive: &str, more: &str) -> Json {
    host.single("archive.extracted", &arguments(host, archive, more))
}

#[test]
fn no_member_leaves_its_target() {
    let host = Host::new();
    host.write("outside/file", "kept");
    make(
        &host,
        r#"outside=$(realpath ../out/outside); mkdir -p a b/link; echo new > file; cp file b/link; ln file twin
        ln -s "$outside" a/link
        tar -Pcf climbs.tar --transform 's,^,../outside/,' file
        tar -cf through.tar -C a link -C ../b link/file
        tar -cf meets.tar a b
        tar -Pcf hard.tar --transform "s,^file,$outside/file,RSh" file twin
        tar -Pcf absolute.tar --transform "s,^,$outside/," file
        tar -cf plain.tar -C b link/file
        (cd a; zip -qy ../through.zip link; zip -q ../climbs.zip ../file); (cd b; zip -q ../through.zip link/file)"#,
    );
    for archive in ["climbs.tar", "through.tar", "hard.tar", "climbs.zip", "through.zip"] {
        for more in ["", "options: -o", "options: -k"] {
            assert_fails(&extract(&host, archive, more), "Refusing to extract");
        }
    }
    assert_fails(&extract(&host, "meets.tar", "options: --strip=1"), "Refusing to extract");
    assert_fails(&extract(&host, "absolute.tar", "options: -P"), "Refusing to extract");
    for function in ["archive.unzip", "archive.cmd_unzip"] {
        let paths = [host.fleet.path("states/through.zip"), host.out("it")];
        let output = host.minion.call(&[function, paths[0].to_str().unwrap(), paths[1].to_str().unwrap()]);
        assert!(output.code != 0 && output.stderr.contains("Refusing to extract"), "{output:#?}");
    }
    assert_eq!(host.names(), ["outside"]);

    assert_eq!(extract(&host, "absolute.tar", "")["result"], true);
    std::os::unix::fs::symlink(host.out("outside"), host.out("it/link")).unwrap();
    for more in ["", "options: -o", "options: -k", "options: '--transform s,x,y,'"] {
        assert_fails(&extract(&host, "plain.tar", &format!("overwrite: True, {more}")), "leads outside");
    }
    assert_eq!(host.read("outside/file"), "kept");
}

#[test]
fn a_cut_archive_changes_nothing() {
    let host = Host::new();
    host.write("it/app/file", "old");
    make(
        &host,
        "mkdir app; seq 100000 > app/file; tar cf a.tar app; tar czf a.tgz app; tar cJf a.txz app; zip -qr a.zip app
         truncate -s 2000 a.tar a.tgz a.txz; printf damage | dd of=a.zip bs=1 seek=9000 conv=notrunc",
    );
    for archive in ["a.tar", "a.tgz", "a.txz", "a.zip"] {
        let state = extract(&host, archive, "overwrite: True, clean_parent: True");
        assert_eq!((&state["result"], host.read("it/app/file")), (&json!(false), "old".into()), "{state:#}");
    }
}

#[test]
fn a_dry_run_neither_forces_nor_uses_up_a_changed_hash() {
    let host = Host::new();
    let pack = |text| {
        make(
            &host,
            &format!(
                "mkdir -p app; echo {text} > app/file; tar --zstd -cf a.tar.zst app; md5sum a.tar.zst > sums"
            ),
        )
    };
    let more = format!(
        "force: True, source_hash_update: True, source_hash: {}",
        host.fleet.path("states/sums").display()
    );
    let arguments = arguments(&host, "a.tar.zst", &more);
    host.write("it/app", "in the way");
    pack("one");
    assert_eq!(host.preview("archive.extracted", &arguments)["result"], Json::Null);
    assert_eq!(host.read("it/app"), "in the way");
    host.single("archive.extracted", &arguments);

    pack("two");
    host.preview("archive.extracted", &arguments);
    let state = host.single("archive.extracted", &arguments);
    assert!(state["comment"].as_str().unwrap().ends_with("due to source_hash update"), "{state:#}");
    assert_eq!(host.read("it/app/file"), "two\n");
    let unchanged = host.preview("archive.extracted", &format!("{arguments}, skip_files_list_verify: True"));
    assert_eq!(unchanged["result"], true);
}

#[test]
fn what_is_already_there_keeps_what_the_archive_does_not_set() {
    let host = Host::new();
    host.write("it/app/mine", "mine");
    make(
        &host,
        "chmod 700 ../out/it/app; mkdir app; echo new | tee app/mine > app/new; tar cf a.tar app/*; zip -qr a.zip app",
    );
    assert_eq!(extract(&host, "a.tar", "options: --skip-old-files")["result"], true);
    assert_eq!((host.read("it/app/mine"), host.read("it/app/new")), ("mine".into(), "new\n".into()));
    extract(&host, "a.tar", "overwrite: True");
    assert_eq!((host.read("it/app/mine"), mode(host.out("it/app"))), ("new\n".into(), 0o700));
    let state = extract(&host, "a.zip", "overwrite: True, use_cmd_unzip: True");
    assert!(state["changes"]["extracted_files"].to_string().contains("/out/it/app/new"), "{state:#}");
}

#[test]
fn a_name_that_starts_with_a_dash_stays_a_name() {
    let host = Host::new();
    host.write("--remove-files", "a");
    host.write("b $(c)", "b");
    let path = |name| host.out(name).display().to_string();
    let (cwd, sources) = (format!("cwd={}", path("")), "sources=--remove-files,b*");
    host.minion.call(&["archive.tar", "cf", &path("a.tar"), sources, &cwd]);
    assert_eq!(
        host.minion.call(&["archive.list", &path("a.tar")]).local(),
        json!(["./--remove-files", "b $(c)"])
    );
    let names = json!(["--remove-files", "b $(c)"]);
    assert_eq!(host.minion.call(&["archive.zip", &path("a.zip"), sources, &cwd]).local(), names);
    assert_eq!(host.minion.call(&["archive.unzip", &path("a.zip"), &path("it")]).local(), names);
    assert_eq!(host.read("it/b $(c)"), "b");
}

#[test]
#[ignore = "needs root"]
fn owners_are_enforced_without_following_links() {
    use std::os::unix::fs::MetadataExt;
    let host = Host::new();
    host.write("outside/file", "kept");
    make(
        &host,
        "mkdir app; touch app/file; ln -s $(realpath ../out/outside) app/link; tar --owner=x:4321 -cf a.tar app",
    );
    let owners = || {
        ["it/app/file", "it/app/link", "outside/file"]
            .map(|name| host.out(name).symlink_metadata().unwrap().uid())
    };
    extract(&host, "a.tar", "");
    assert_eq!(owners(), [4321, 4321, 0]);
    assert_eq!(extract(&host, "a.tar", "user: daemon")["changes"], json!({"updated ownership": true}));
    assert_eq!((owners(), &extract(&host, "a.tar", "user: daemon")["changes"]), ([1, 1, 0], &json!({})));
}
