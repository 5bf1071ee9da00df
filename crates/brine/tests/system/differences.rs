//! Where Salt loses data or contradicts its manual, and Brine does not.

use std::process::Command;

use brine_testkit::json;

use crate::{Host, assert_fails};

#[test]
fn a_rendered_source_is_written_in_the_given_encoding() {
    let host = Host::new();
    host.fleet.write_state("word", "{{ 'né' }}\n");
    let arguments = "source: 'salt://word', template: jinja, encoding: utf_16_le";
    host.single("file.managed", arguments);
    assert_eq!(std::fs::read(host.out("it")).unwrap(), b"n\0\xe9\0\n\0");
    assert_eq!(host.preview("file.managed", arguments)["result"], true);
}

#[test]
fn a_special_file_is_never_replaced_but_can_be_absent() {
    let host = Host::new();
    assert!(Command::new("mkfifo").arg(host.out("it")).status().unwrap().success());
    assert_fails(&host.single("file.managed", "contents: x"), "is not a regular file");
    host.single("file.absent", "");
    assert!(host.names().is_empty());
}

#[test]
fn a_mode_that_is_not_one_fails_before_anything_is_written() {
    let host = Host::new();
    assert_fails(&host.single("file.managed", "contents: x, mode: 999"), "'999' is not an octal mode");
    assert!(host.names().is_empty());
}

#[test]
fn a_new_files_diff_is_hidden_too() {
    let state =
        Host::new().single("file.managed", "contents: secret, new_file_diff: True, show_changes: False");
    assert_eq!(state["changes"]["diff"], "<show_changes=False>");
}

#[test]
fn a_new_file_is_never_a_change_to_ignore() {
    let host = Host::new();
    let sets_off = |contents: &str| {
        let sls = crate::one_state("file.managed", &format!("contents: {contents}, ignore_whitespace: True"));
        host.apply(&format!("{sls}\nnext: {{test.succeed_with_changes: [onchanges: [it]]}}"), &[])
            .state("next")["changes"]
            != json!({})
    };
    assert_eq!(["[a, b]", "[' a', b]", "[b, a]", "[b]"].map(sets_off), [true, false, false, true]);
}

#[test]
fn clean_spares_what_is_excluded_or_required_by_bare_id() {
    let host = Host::new();
    for name in ["it/sub/a.keep", "it/sub/stray", "it/wanted"] {
        host.write(name, "");
    }
    let tidy = crate::one_state("file.directory", "clean: True, exclude_pat: '*.keep', require: [wanted]");
    let state = host
        .apply(&format!("wanted: {{file.exists: [name: {{{{ out }}}}/it/wanted]}}\n{tidy}"), &[])
        .state("it");
    assert_eq!(state["changes"]["removed"], json!([host.out("it/sub/stray")]));
}

#[test]
fn a_link_takes_a_folders_place_as_its_dry_run_says() {
    for (arguments, names) in [("force: True", &["it"][..]), ("backupname: old", &["it", "old"])] {
        let (host, arguments) = (Host::new(), format!("target: there, {arguments}"));
        host.write("it/file", "");
        assert_eq!(host.preview("file.symlink", &arguments)["result"], json!(null));
        host.single("file.symlink", &arguments);
        assert!(host.out("it").is_symlink() && host.names() == names);
    }
}

#[test]
fn a_dry_run_of_touch_says_that_times_will_change() {
    let host = Host::new();
    let path = host.write("it", "");
    let state = host.preview("file.touch", "");
    assert_eq!((&state["result"], &state["changes"]), (&json!(null), &json!({"touched": path})));
}

#[test]
fn append_adds_text_once_whatever_it_holds_and_nothing_for_no_text() {
    let host = Host::new();
    for _ in 0..2 {
        host.single("file.append", "text: ['a+b', '(c'], ignore_whitespace: False");
    }
    assert_fails(&host.single("file.append", ""), "No text found to append");
    assert_eq!(host.read("it"), "a+b\n(c\n");
}

#[test]
fn shell_info_answers() {
    let info = Host::new().minion.call(&["cmd.shell_info", "bash"]).local();
    assert!(
        info["installed"] == true
            && info["version_raw"].as_str().unwrap().starts_with(info["version"].as_str().unwrap()),
        "{info}"
    );
}
