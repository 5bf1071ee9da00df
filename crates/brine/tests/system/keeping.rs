//! What a change must leave as it was: a file's attributes, a secret, a name, and others' files.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;

use brine_testkit::json;

use crate::recorded::shell;
use crate::{Host, mode};

/// Each of these changes a file that holds `a=1`.
pub const REWRITES: [(&str, &str); 12] = [
    ("file.managed", "contents: new"),
    ("file.managed", "source: 'salt://change.patch', check_cmd: test -s"),
    ("file.serialize", "dataset: {a: 2}"),
    ("file.decode", "encoded_data: bmV3"),
    ("file.replace", "pattern: '1', repl: '2', backup: False"),
    ("file.line", "mode: replace, match: a=, content: a=2"),
    ("file.blockreplace", "content: x, append_if_not_found: True, backup: False"),
    ("file.keyvalue", "key: a, value: 2"),
    ("file.comment", "regex: ^a, backup: False"),
    ("file.prepend", "text: x"),
    ("file.append", "text: x"),
    ("file.patch", "source: 'salt://change.patch'"),
];

/// Applies each rewrite to a file of its own, after `prepare`, and returns their names.
fn rewrite_all(host: &Host, name: impl Fn(usize) -> String, prepare: impl Fn(&str)) -> Vec<String> {
    host.fleet.write_state("change.patch", "--- a\n+++ b\n@@ -1 +1 @@\n-a=1\n+a=2\n");
    let names: Vec<_> = (0..REWRITES.len()).map(name).collect();
    let mut sls = String::new();
    for (name, (function, arguments)) in names.iter().zip(REWRITES) {
        sls += &format!("{}: {{{function}: [{arguments}]}}\n", json!(host.write(name, "a=1\n")));
        prepare(name);
    }
    let output = host.apply(&sls, &[]);
    assert!(output.code == 0 && names.iter().all(|name| host.read(name) != "a=1\n"), "{output:#?}");
    names
}

#[test]
#[ignore = "needs root"]
fn owner_mode_attributes_and_acl_survive_every_rewrite() {
    const ACL: &str = "system.posix_acl_access";
    let entries = [(1, 7, !0), (2, 4, 12345), (4, 5, !0), (0x10, 5, !0), (0x20, 0, !0_u32)];
    let entries = entries.map(|(tag, bits, id)| [[tag, 0, bits, 0], id.to_le_bytes()].concat());
    let (host, acl) = (Host::new(), [vec![2, 0, 0, 0], entries.concat()].concat());
    let prepare = |name: &str| {
        xattr::set(host.out(name), ACL, &acl).unwrap();
        xattr::set(host.out(name), "trusted.note", b"kept").unwrap();
        shell(&format!("chown 4321:4322 {name}; chmod 6750 {name}"), &host.out(""));
    };
    for (name, rewrite) in rewrite_all(&host, |index| index.to_string(), prepare).iter().zip(REWRITES) {
        let (path, new) = (host.out(name), host.out(name).metadata().unwrap());
        assert_eq!((new.uid(), new.gid(), mode(&path)), (4321, 4322, 0o6750), "{rewrite:?}");
        let attributes = [ACL, "trusted.note"].map(|name| xattr::get(&path, name).unwrap());
        assert_eq!(attributes, [Some(acl.clone()), Some(b"kept".to_vec())], "{rewrite:?}");
    }
}

#[test]
fn a_name_with_a_dash_or_shell_characters_stays_a_name() {
    const ODD: &str = "-n $(echo x) `echo y`;'q\" *";
    let host = Host::new();
    let mut names = rewrite_all(&host, |index| format!("{ODD}{index}"), |_| {});
    names.sort();
    assert_eq!(host.names(), names);

    let host = Host::new();
    host.fleet.write_state(&format!("{ODD}/{ODD}"), "#!/bin/sh\necho \"$1\"\n");
    shell(
        "tar czf a.tgz ./-*; zip -qr a.zip ./-*; for a in a.*; do mv -- $a \"$(echo -*\\*)$a\"; done",
        &host.fleet.path("states"),
    );
    host.write("-n bystander", "");
    let at = |end: &str| host.out(&format!("{ODD}{end}"));
    let url = |end: &str| format!("salt://{ODD}{end}");
    let script = format!("/{ODD}");
    let states = [
        json!({"file.recurse": [{"name": at("tree")}, {"source": url("")}]}),
        json!({"archive.extracted": [{"name": at("tar")}, {"source": url("a.tgz")}, {"options": "z"}]}),
        json!({"file.copy": [{"name": at("copy")}, {"source": at("tree")}]}),
        json!({"file.rename": [{"name": at("moved")}, {"source": at("copy")}]}),
        json!({"file.symlink": [{"name": at("link")}, {"target": ODD}]}),
        json!({"file.absent": [{"name": at("")}]}),
        json!({"cmd.script": [{"source": url(&script)}, {"args": [ODD]}, {"cwd": at("tree")}]}),
    ];
    let sls: String =
        states.iter().enumerate().map(|(index, state)| format!("s{index}: {state}\n")).collect();
    let output = host.apply(&format!("{{% raw %}}\n{sls}{{% endraw %}}"), &[]);
    assert!(output.code == 0 && output.state("s6")["changes"]["stdout"] == ODD, "{output:#?}");
    assert!(at("tar").join(ODD).join(ODD).is_file() && at("moved").join(ODD).is_file());
    assert_eq!((at("link").read_link().unwrap(), host.names().len()), (ODD.into(), 5));
}

#[test]
fn a_large_file_is_never_held_in_memory() {
    const KIB: u64 = 48 * 1024;
    let host = Host::new();
    File::create(host.fleet.write_state("app/large", "")).unwrap().set_len(KIB * 1024).unwrap();
    shell("tar cf app.tar app", &host.fleet.path("states"));
    host.write("managed", "old");
    let peak = "{cmd.run: [name: 'set -- $(grep VmHWM /proc/$PPID/status); echo $2']}";
    let sls = format!(
        "before: {peak}\n\
         {{{{ out }}}}/managed: {{file.managed: [source: 'salt://app/large']}}\n\
         {{{{ out }}}}/copy: {{file.copy: [source: {{{{ out }}}}/managed]}}\n\
         {{{{ out }}}}/app: {{file.recurse: [source: 'salt://app']}}\n\
         {{{{ out }}}}/tar: {{archive.extracted: [source: {}]}}\n\
         after: {peak}",
        host.fleet.path("states/app.tar").display()
    );
    let output = host.apply(&sls, &[]);
    let peak = |id| output.state(id)["changes"]["stdout"].as_str().unwrap().parse::<u64>().unwrap();
    assert!(peak("after") < peak("before") + KIB / 2, "{output:#?}");
    for name in ["managed", "copy", "app/large", "tar/app/large"] {
        assert_eq!(host.out(name).metadata().unwrap().len(), KIB * 1024);
    }
}

#[test]
fn what_a_killed_run_leaves_behind_is_private() {
    let host = Host::new();
    host.fleet.write_state("tree/secret", "secret\n".repeat(200_000));
    shell("chmod 700 tree; tar cf tree.tar tree", &host.fleet.path("states"));
    let from = host.fleet.path("states/tree").display().to_string();
    for (function, arguments) in [
        ("file.managed", "source: 'salt://tree/secret'".to_owned()),
        ("file.copy", format!("source: {from}/secret")),
        ("file.copy", format!("source: {from}")),
        ("archive.extracted", format!("source: {from}.tar")),
    ] {
        let killed = host.apply_after(
            "umask 0; ulimit -c 0; ulimit -f 500",
            &crate::one_state(function, &arguments),
            &[],
        );
        assert_ne!(killed.code, 0);
    }
    let parts = |test: &str| {
        shell(&format!("find . -mindepth 1 {test} -type f -size +1 -print | wc -l"), &host.out(""))
    };
    assert_eq!((parts(""), parts("! -perm /077 -prune -o")), ("4".into(), "0".into()));
}

#[test]
fn cleaning_for_an_archive_spares_the_files_of_other_states() {
    for cleaning in ["clean", "clean_parent"] {
        let host = Host::new();
        host.fleet.write_state("app/etc/shipped", "");
        shell("tar cf app.tar app", &host.fleet.path("states"));
        for stray in ["app/stray", "app/etc/stray", "app/old/stray", "app/plugin/code"] {
            host.write(stray, "");
        }
        let sls = format!(
            "{{{{ out }}}}/app: file.directory\n\
             {{{{ out }}}}/app/etc/own: file.touch\n\
             {{{{ out }}}}/app/plugin: {{archive.extracted: [source: none.tar, onlyif: 'false']}}\n\
             {{{{ out }}}}: {{archive.extracted: [source: 'salt://app.tar', {cleaning}: True]}}"
        );
        let output = host.apply(&sls, &[]);
        assert_eq!(output.code, 0, "{output:#?}");
        assert_eq!(
            shell("find app | sort | xargs", &host.out("")),
            "app app/etc app/etc/own app/etc/shipped app/plugin app/plugin/code"
        );
    }
}

#[test]
fn clean_spares_the_files_of_states_of_other_subjects() {
    let host = Host::new();
    for name in ["app.ini", "app.list", "hosts", "keys", "stray"] {
        host.write(name, "");
    }
    let sls = "{{ out }}: {file.directory: [clean: True]}\n\
               {{ out }}/app.ini: {ini.options_present: [sections: {a: {b: c}}]}\n\
               key: {ssh_auth.present: [user: root, config: {{ out }}/keys, onlyif: 'false']}\n\
               host: {ssh_known_hosts.present: [config: {{ out }}/hosts, onlyif: 'false']}\n\
               repo: {pkgrepo.managed: [file: {{ out }}/app.list, onlyif: 'false']}";
    host.apply(sls, &[]);
    assert_eq!(host.names(), ["app.ini", "app.list", "hosts", "keys"]);
}

#[test]
fn clean_spares_an_archive_that_is_unpacked_into_the_same_folder() {
    let host = Host::new();
    host.fleet.write_state("app/file", "shipped");
    shell("tar cf app.tar app", &host.fleet.path("states"));
    let sls = "{{ out }}: {archive.extracted: [source: 'salt://app.tar'], file.directory: [clean: True]}";
    assert_eq!((host.apply(sls, &[]).code, host.read("app/file")), (0, "shipped".into()));
}

#[test]
fn a_source_that_is_not_to_be_kept_leaves_the_cache_and_not_the_server() {
    let host = Host::new();
    let source = host.fleet.write_state("motd", "hello");
    host.single("file.managed", "source: 'salt://motd'");
    let cached = host.minion.call(&["cp.is_cached", "salt://motd"]).local();
    assert_eq!(fs::read_to_string(cached.as_str().unwrap()).unwrap(), "hello");
    host.write("it", "edited");
    host.single("file.managed", "source: 'salt://motd', keep_source: False");
    assert_eq!(
        (host.read("it"), fs::exists(cached.as_str().unwrap()).unwrap(), source.exists()),
        ("hello".into(), false, true)
    );
}
