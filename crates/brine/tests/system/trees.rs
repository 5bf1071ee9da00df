//! Copying, moving and tidying where Brine differs from Salt, and the functions around them.

use std::os::unix::fs::FileTypeExt;

use brine_testkit::{Json, json};

use crate::recorded::shell;
use crate::{Host, assert_fails, mode};

#[test]
fn clean_spares_what_any_other_state_manages() {
    let host = Host::new();
    host.fleet.write_state("tree/shipped", "");
    host.fleet.write_state("more/second", "");
    for stray in ["stray", "more/stray", "old/x.keep", "old/stray"] {
        host.write(stray, "");
    }
    let sls = "bare: {file.managed: [name: {{ out }}/required]}\n\
               {{ out }}/unrelated: {file.symlink: [target: x]}\n\
               {{ out }}/more: {file.recurse: [source: 'salt://more']}\n\
               {{ out }}: {file.recurse: [source: 'salt://tree', clean: True, exclude_pat: '*.keep', require: [bare]]}";
    assert_eq!(host.apply(sls, &[]).code, 0);
    let left = shell("find . ! -type d | sort | xargs", &host.out(""));
    assert_eq!(left, "./more/second ./old/x.keep ./required ./shipped ./unrelated");
    assert!(host.apply(sls, &[]).states().iter().all(|state| state["changes"] == json!({})));
}

#[test]
fn force_never_removes_the_source() {
    let host = Host::new();
    host.write("it/file", "kept");
    for function in ["file.copy", "file.rename"] {
        assert_fails(
            &host.single(function, "source: {{ out }}/it/file, force: True"),
            "would remove the source",
        );
    }
    let onto_itself = "{{ out }}/it/file:\n  file.copy: [source: {{ out }}/it/file, force: True]";
    assert_eq!((host.apply(onto_itself, &[]).code, host.read("it/file")), (0, "kept".into()));
}

#[test]
fn tidying_by_one_limit_does_not_take_everything() {
    let host = Host::new();
    shell("mkdir it; cd it; touch new; touch -d 2001-01-01 old; seq 1000 > large", &host.out(""));
    assert_eq!(host.preview("file.tidied", "age: 7")["changes"], json!({"removed": [host.out("it/old")]}));
    assert_eq!(
        host.preview("file.tidied", "size: 1K")["changes"],
        json!({"removed": [host.out("it/large")]})
    );
    assert_fails(&host.single("file.tidied", "size: big"), "a size");
}

#[test]
fn pruning_that_ignores_errors_settles() {
    let host = Host::new();
    host.write("it/file", "");
    assert_eq!(host.single("file.pruned", "ignore_errors: True")["result"], true);
}

#[test]
fn a_dry_run_leaves_the_cache() {
    let host = Host::new();
    host.fleet.write_state("file", "");
    host.apply("salt://file: file.cached", &[]);
    for (arguments, result) in [(&["test=True"][..], Json::Null), (&[], json!(true))] {
        let state = host.apply("salt://file: file.not_cached", arguments).state("salt://file");
        assert_eq!((&state["result"], &state["changes"]), (&result, &json!({"deleted": true})));
    }
}

#[test]
fn a_pipe_is_made_once_and_its_mode_is_kept_right() {
    let host = Host::new();
    assert_eq!(host.single("file.mknod", "ntype: p, mode: 666")["result"], true);
    assert!(host.out("it").metadata().unwrap().file_type().is_fifo() && mode(host.out("it")) == 0o666);
    assert_eq!(host.single("file.mknod", "ntype: p")["changes"], json!({"mode": "0600"}));
    assert_eq!(host.single("file.mknod", "ntype: p")["changes"], json!({}));
}

#[test]
#[ignore = "needs root"]
fn preserve_keeps_a_files_owner() {
    let host = Host::new();
    shell("touch from; chown 4321:4322 from", &host.out(""));
    host.single("file.copy", "source: {{ out }}/from, preserve: True");
    assert_eq!(shell("stat -c %u:%g it", &host.out("")), "4321:4322");
}

#[test]
fn backups_are_listed_restored_and_deleted() {
    let host = Host::new();
    for contents in ["one", "three", "last"] {
        host.single("file.managed", &format!("contents: {contents}, backup: minion"));
    }
    let path = host.out("it").display().to_string();
    let call = |function: &str, more: &[&str]| {
        host.minion.call(&[&[function, path.as_str()], more].concat()).local()
    };
    let listed = call("file.list_backups", &[]);
    assert_eq!([&listed["0"]["Size"], &listed["1"]["Size"]], [6, 4]);
    assert_eq!(call("file.restore_backup", &["1"])["result"], true);
    assert_eq!(call("file.grep", &["^o"])["stdout"], "one");
    assert_eq!(call("file.delete_backup", &["2"])["result"], true);
    assert_eq!(
        call("file.delete_backup", &["2"])["comment"],
        format!("backup_id '2' does not exist for {path}")
    );
}

#[test]
fn the_stages_of_a_managed_file_can_be_called() {
    let host = Host::new();
    host.fleet.write_state("motd", "{{ word }}\n");
    let path = host.write("it", "old\n").display().to_string();
    let call = |function: &str, more: &str| {
        let words: Vec<_> = [function, path.as_str()].into_iter().chain(more.split(' ')).collect();
        host.minion.call(&words).local()
    };
    let changes = json!({"diff": "--- \n+++ \n@@ -1 +1 @@\n-old\n+new\n", "mode": "0600"});
    let rendered = "salt://motd None None None None 600 None template=jinja context=None defaults=None saltenv=base word=new";
    assert_eq!(call("file.check_managed_changes", rendered), changes);
    let file =
        call("file.get_managed", &format!("jinja {}", rendered.replace("template=jinja ", "")))[0].clone();
    let file = file.as_str().unwrap();
    let result =
        call("file.manage_file", &format!("{file} None salt://motd None None None 600 None base None"));
    std::fs::remove_file(file).unwrap();
    assert_eq!((&result["changes"], host.read("it")), (&changes, "new\n".into()));
    assert_eq!(call("file.check_managed", rendered)[0], true);
    assert_eq!(call("file.check_perms", "None None None 640")[0]["changes"], json!({"mode": "0640"}));
}

#[test]
fn a_diff_says_whether_its_changes_count() {
    let host = Host::new();
    let [old, new] = [("old", "a\nb\n"), ("new", "b\na # note\n")]
        .map(|(name, text)| host.write(name, text).display().to_string());
    let diff = |more: &[&str]| {
        host.minion.call(&[&["file.get_diff", &old, &new, "show_filenames=False"], more].concat()).local()
    };
    let text = "--- \n+++ \n@@ -1,2 +1,2 @@\n-a\n b\n+a # note\n";
    assert_eq!(diff(&["ignore_ordering=True"]), json!([true, text]));
    let comments = ["ignore_comment_characters=#", "ignore_whitespace=True"];
    assert_eq!(diff(&comments), json!([false, text]));
    let install = [
        "file.manage_file",
        &old,
        &new,
        "None",
        &new,
        "None",
        "None",
        "None",
        "None",
        "None",
        "base",
        "None",
    ];
    let result = host.minion.call(&[&install[..], &comments].concat()).local();
    assert_eq!((&result["skip_req"], &result["changes"]), (&json!(true), &json!({"diff": text})));
}
