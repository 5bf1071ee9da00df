//! Edits keep what they are not about, and happen once. Salt fails most of these.

use std::fs;
use std::process::Command;

use brine_testkit::json;

use crate::{Host, assert_fails, mode, one_state};

/// Applies states, each to a file of its own, and checks that a dry run foresaw a change to each and
/// that a second run has none to make. Returns the files.
fn converge(host: &Host, cases: &[(&str, &str, Vec<u8>)]) -> Vec<Vec<u8>> {
    let mut sls = String::new();
    for (index, (function, arguments, contents)) in cases.iter().enumerate() {
        let path = host.write(&index.to_string(), contents);
        sls += &format!("case{index}: {{{function}: [name: {}, {arguments}]}}\n", path.display());
    }
    let runs = [
        ("test=True", json!(null), false),
        ("test=False", json!(true), true),
        ("test=True", json!(true), false),
    ];
    for (argument, result, has_changes) in runs {
        let states = host.apply(&sls, &[argument]).states();
        assert_eq!(states.len(), cases.len());
        for state in states {
            assert!(
                state["result"] == result && (!has_changes || state["changes"] != json!({})),
                "{argument}: {state:#}"
            );
        }
    }
    (0..cases.len()).map(|index| fs::read(host.out(&index.to_string())).unwrap()).collect()
}

/// Each case is a function, its arguments, and the file before and after.
fn check(cases: &[[&str; 4]]) {
    let given: Vec<_> = cases
        .iter()
        .map(|[function, arguments, before, _]| (*function, *arguments, before.as_bytes().to_vec()))
        .collect();
    for (file, [function, arguments, _, after]) in converge(&Host::new(), &given).into_iter().zip(cases) {
        assert_eq!(String::from_utf8(file).unwrap(), *after, "{function} {arguments}");
    }
}

#[test]
fn every_edit_keeps_the_encoding_the_mark_and_the_line_ends() {
    let edits = [
        ("file.replace", "pattern: '^a=.*$', repl: a=2", "a=2\n#b=é\n"),
        ("file.replace", "pattern: ^z, repl: z, append_if_not_found: True", "a=1\n#b=é\nz\n"),
        ("file.replace", "pattern: ^z, repl: z, prepend_if_not_found: True", "z\na=1\n#b=é\n"),
        ("file.line", "mode: replace, match: '^a=1$', content: a=2", "a=2\n#b=é\n"),
        ("file.line", "mode: insert, location: start, content: z", "z\na=1\n#b=é\n"),
        (
            "file.blockreplace",
            "marker_start: <, marker_end: '>', content: z, prepend_if_not_found: True",
            "<\nz\n>\na=1\n#b=é\n",
        ),
        ("file.keyvalue", "key: a, value: 2", "a=2\n#b=é\n"),
        ("file.comment", "regex: '^a=1$'", "#a=1\n#b=é\n"),
        ("file.uncomment", "regex: ^b=", "a=1\nb=é\n"),
        ("file.append", "text: [a=1, z]", "a=1\n#b=é\nz\n"),
        ("file.prepend", "text: z", "z\na=1\n#b=é\n"),
        ("ini.options_present", "sections: {a: 2}", "a = 2\n#b=é\n"),
    ];
    let forms: [fn(&str) -> Vec<u8>; 5] = [
        |text| format!("\u{feff}{text}").replace('\n', "\r\n").into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| text.chars().map(|c| c as u8).collect(),
        |text| {
            format!("\u{feff}{text}")
                .replace('\n', "\r\n")
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect()
        },
        |text| format!("\u{feff}{text}").chars().flat_map(|c| u32::from(c).to_be_bytes()).collect(),
    ];
    for form in forms {
        let files = converge(
            &Host::new(),
            &edits.map(|(function, arguments, _)| (function, arguments, form("a=1\n#b=é\n"))),
        );
        for (file, (function, arguments, after)) in files.into_iter().zip(edits) {
            assert_eq!(
                file.escape_ascii().to_string(),
                form(after).escape_ascii().to_string(),
                "{function} {arguments}"
            );
        }
    }
}

#[test]
fn mixed_line_ends_stay_and_a_pattern_may_be_about_them() {
    check(&[
        ["file.replace", "pattern: b, repl: x", "a\r\nb\nc\r\n", "a\r\nx\nc\r\n"],
        [
            "file.replace",
            r"pattern: 'x[^\r]', repl: y, prepend_if_not_found: True",
            "\u{feff}a\r\n",
            "\u{feff}y\r\na\r\n",
        ],
        ["file.replace", r"pattern: '\r$', repl: ''", "a\r\nb\r\n", "a\nb\n"],
        ["file.replace", r"pattern: '^\xef\xbb\xbf', repl: ''", "\u{feff}a\r\n", "a\r\n"],
        [
            "file.serialize",
            "dataset: {b: 2}, merge_if_exists: True",
            "\u{feff}a: 1\r\n",
            "\u{feff}a: 1\r\nb: 2\r\n",
        ],
    ]);
}

#[test]
fn what_is_added_is_added_once_and_on_a_line_of_its_own() {
    check(&[
        [
            "file.replace",
            "pattern: ^c=yes$, repl: c=no, append_if_not_found: True",
            "abc=no\nc=not",
            "abc=no\nc=not\nc=no\n",
        ],
        [
            "file.replace",
            "pattern: ^c=yes$, repl: c=no, prepend_if_not_found: True",
            "abc=no\n",
            "c=no\nabc=no\n",
        ],
        [
            "file.replace",
            "pattern: x, repl: y, flags: [IGNORECASE], append_if_not_found: True",
            "a\n",
            "a\ny\n",
        ],
        ["file.replace", r"pattern: x, repl: 'y\tz', append_if_not_found: True", "x\n", "y\tz\n"],
        [
            "file.replace",
            r#"pattern: x, repl: "(y\n[z", append_if_not_found: True"#,
            "a\r\n",
            "a\r\n(y\r\n[z\r\n",
        ],
        ["file.line", "mode: insert, location: end, content: z", "a", "a\nz"],
        ["file.line", "mode: ensure, after: a, content: z", "  a\nb\n", "  a\n  z\nb\n"],
        ["file.line", r#"mode: ensure, before: b, content: "y\nz""#, "a\nb\n", "a\ny\nz\nb\n"],
        ["file.keyvalue", "key: b, value: 2, append_if_not_found: True", "a=1", "a=1\nb=2\n"],
        [
            "file.blockreplace",
            "marker_start: <, marker_end: '>', content: z, insert_after_match: a",
            "a",
            "a\n<\nz\n>\n",
        ],
        ["file.prepend", "text: [b, c], header: True", "a\nb\n", "b\nc\na\nb\n"],
        ["file.comment", "regex: '(?i)^a|b', char: '* '", "A\nb\n", "* A\n* b\n"],
    ]);
}

#[test]
fn an_ini_file_loses_nothing_that_was_not_named() {
    check(&[
        [
            "ini.options_present",
            "sections: {s: {b: 2}}",
            "[s]\n#a = 0\na = 1\na = 2\n",
            "[s]\n#a = 0\na = 1\na = 2\nb = 2\n",
        ],
        ["ini.options_present", r#"sections: {a: 2}, separator: "\t""#, "a\t1\n", "a\t2\n"],
        ["ini.options_absent", "sections: {top: null, s: [empty]}", "top=1\n[s]\nempty=\n", "[s]\n"],
        ["ini.sections_present", "sections: [s, t]", "[s]\n", "[s]\n\n[t]\n"],
        ["ini.sections_absent", "sections: [s]", "[s]\n[t]\n", "[t]\n"],
    ]);
    let host = Host::new();
    host.write("it", "[s]\na=1\n\n\n");
    assert_eq!(host.single("ini.options_present", "sections: {s: {a: 1}}")["changes"], json!({}));
    assert_eq!(host.read("it"), "[s]\na=1\n\n\n");
}

#[test]
fn hosts_and_aliases_keep_their_other_lines_and_take_no_forged_ones() {
    let host = Host::new();
    host.write("hosts", "10.0.0.1 a # one # two\r\n10.0.0.1 b # three\r\n");
    host.write("aliases", "team: a,\n  b\n");
    let sls = r#"
note: {host.present: [name: a, ip: 10.0.0.1, comment: four]}
mail: {alias.present: [name: c, target: d]}
team: {alias.present: [target: [a, b]]}
forged host: {host.present: [name: "x\n10.0.0.2 y", ip: 10.0.0.3]}
forged alias: {alias.present: [name: x, target: "y\nroot: z"]}
"#;
    assert_eq!(host.apply(sls, &["test=True"]).state("note")["result"], json!(null));
    let output = host.apply(sls, &[]);
    assert_eq!(output.state("team")["comment"], "Alias team already present");
    assert_fails(&output.state("forged host"), "line break");
    assert_fails(&output.state("forged alias"), "line break");
    assert_eq!(host.read("hosts"), "# one # two\r\n10.0.0.1\t\ta b\t\t# four\r\n");
    assert_eq!(host.read("aliases"), "team: a,\n  b\nc: d\n");
}

#[test]
fn pillar_values_reach_files_unmasked() {
    let host = Host::new();
    host.fleet.write_pillar("top.sls", "base: {'*': [data]}");
    host.fleet.write_pillar("data.sls", "app: {db: {phrase: blue heron}}\nblob: Ymx1ZSBoZXJvbg==");
    let cases = [
        ("file.serialize", "dataset_pillar: app", ""),
        (
            "file.serialize",
            "dataset_pillar: app, serializer: json, merge_if_exists: True",
            r#"{"db": {"port": 1}}"#,
        ),
        ("file.serialize", "dataset_pillar: 'app:db', serializer: toml", ""),
        (
            "file.serialize",
            "dataset_pillar: app, serializer: configparser, merge_if_exists: True",
            "[db]\nport = 1\n",
        ),
        ("file.serialize", "dataset_pillar: app, serializer: msgpack", ""),
        ("file.serialize", "dataset: {{ salt['pillar.get']('app') | json }}", ""),
        ("file.decode", "contents_pillar: blob", ""),
        ("file.managed", "contents_pillar: 'app:db:phrase'", ""),
    ];
    for file in
        converge(&host, &cases.map(|(function, arguments, before)| (function, arguments, before.into())))
    {
        assert!(String::from_utf8_lossy(&file).contains("blue heron"), "{}", file.escape_ascii());
    }
}

#[test]
fn a_merge_sets_the_mode_and_hides_what_it_is_told_to() {
    let host = Host::new();
    host.write("it", "a: 1\n");
    let state = host.single("file.serialize", "dataset: {a: 1}, merge_if_exists: True, mode: 600");
    assert_eq!((&state["changes"], mode(host.out("it"))), (&json!({"mode": "0600"}), 0o600));
    let state =
        host.single("file.serialize", "dataset: {b: secret}, merge_if_exists: True, show_changes: False");
    assert_eq!(state["changes"], json!({"diff": "<show_changes=False>"}));
}

#[test]
fn configparser_takes_defaults_both_ways() {
    let host = Host::new();
    host.write("it", "[foo]\nbar = %(x)s\n");
    let options = "serializer_opts: [defaults: {y: z}], deserializer_opts: [defaults: {x: baz}]";
    host.single(
        "file.serialize",
        &format!("dataset: {{foo: {{abc: 1}}}}, serializer: configparser, merge_if_exists: True, {options}"),
    );
    assert_eq!(host.read("it"), "[DEFAULT]\ny = z\n\n[foo]\nx = baz\nbar = baz\nabc = 1\n\n\n");
}

#[test]
fn bad_input_fails_by_name_and_leaves_the_file_alone() {
    let host = Host::new();
    host.write("it", "a\na\n");
    host.fleet.write_state("patch", "--- it\n+++ it\n@@ -1 +1 @@\n-x\n+y\n");
    for (function, arguments, cause) in [
        ("file.replace", "pattern: '(', repl: x", "missing ), unterminated subpattern"),
        ("file.replace", r"pattern: a, repl: '\1'", "invalid group reference 1"),
        ("file.replace", "pattern: a, repl: é, encoding: ascii", "can't encode"),
        ("file.line", "mode: ensure, content: x, after: a", "more than expected occurrences"),
        ("file.line", "mode: insert, content: x, location: middle", "Unknown location"),
        ("file.keyvalue", "key: a, value: 1, search_only: True", "search_only"),
        ("file.prepend", "", "No text found"),
        ("file.serialize", "dataset_pillar: none", "Pillar none does not exist"),
        (
            "file.serialize",
            "dataset: {a: 1}, serializer: json, merge_if_exists: True",
            "Failed to deserialize",
        ),
        ("file.decode", "encoded_data: a", "not base64"),
        ("file.patch", "source: 'salt://patch'", "Patch would not apply cleanly"),
        ("ini.options_present", "sections: {a: {b: {c: 1}}}", "cannot be nested"),
    ] {
        assert_fails(&host.single(function, arguments), cause);
        assert_eq!((host.read("it"), host.names()), ("a\na\n".into(), vec!["it".into()]));
    }
    fs::remove_file(host.out("it")).unwrap();
    assert!(Command::new("mkfifo").arg(host.out("it")).status().unwrap().success());
    assert_fails(&host.single("file.replace", "pattern: a, repl: b"), "is not a regular file");
}

#[test]
fn an_edit_that_does_not_fit_leaves_the_old_file_and_reports_no_change() {
    let host = Host::new();
    host.write("it", "old\n");
    let sls = one_state("file.replace", "pattern: old, repl: {{ 'x' * 1000000 }}, backup: False");
    for has_hard_link in [false, true] {
        if has_hard_link {
            fs::hard_link(host.out("it"), host.out("twin")).unwrap();
        }
        let state = host.apply_after("trap '' XFSZ; ulimit -f 500", &sls, &[]).state("it");
        assert_fails(&state, "File too large");
        assert_eq!((host.read("it"), &state["changes"]), ("old\n".into(), &json!({})));
    }
}

#[test]
fn a_line_can_make_its_file() {
    let (host, arguments) =
        (Host::new(), "mode: insert, location: start, content: a, create: True, file_mode: 600");
    assert_eq!((&host.preview("file.line", arguments)["result"], host.names().len()), (&json!(null), 0));
    host.single("file.line", arguments);
    assert_eq!((host.read("it"), mode(host.out("it"))), ("a\n".into(), 0o600));
}

#[test]
fn sed_and_psed_take_quotes_and_limits_as_documented() {
    let host = Host::new();
    let path = host.write("it", "a 'x'\nb 'x'\n").display().to_string();
    host.minion.call(&["file.sed", &path, "before=a 'x'", "after=a 'y'"]);
    host.minion.call(&["file.psed", &path, "before=x|y", "after=z", "limit=^b"]);
    host.minion.call(&["file.psed", &path, "before=^a", "after=c", "multi=True"]);
    assert_eq!(host.read("it"), "c 'y'\nb 'z'\n");
}

#[test]
fn files_saved_with_a_mark_and_crlf_load_wherever_they_are() {
    let saved = |text: &str| format!("\u{feff}{text}").replace('\n', "\r\n");
    let host = Host::new();
    brine_testkit::write(host.minion.config_dir().join("minion.d/site.conf"), saved("option: Å\n"));
    brine_testkit::write(host.minion.config_dir().join("grains"), saved("grain: ß\n"));
    host.fleet.write_pillar("top.sls", saved("base:\n  '*':\n    - site\n"));
    host.fleet.write_pillar("site.sls", saved("town: Tromsø\n"));
    host.fleet.write_state("top.sls", saved("base:\n  '*':\n    - sign\n"));
    host.fleet.write_state("data.yaml", saved("word: é\n"));
    host.fleet.write_state(
        "map.jinja",
        saved("{% import_yaml 'data.yaml' as data %}\n{% set word = data.word %}\n"),
    );
    let sls = "{% from 'map.jinja' import word %}
sign:
  file.replace:
    - name: {{ grains.out }}/it
    - pattern: ^nowhere$
    - repl: {{ opts.option }} {{ grains.grain }} {{ pillar.town }} {{ word }}
";
    host.fleet.write_state("sign.sls", saved(sls));
    host.write("it", saved("nowhere\n"));
    assert_eq!(host.minion.call(&["state.apply"]).state("sign")["result"], true);
    assert_eq!(host.read("it"), saved("Å ß Tromsø é\n"));
}

#[test]
fn a_dry_run_of_a_comment_that_would_change_nothing_says_so() {
    let host = Host::new();
    host.write("it", "a # a\n");
    assert_eq!(host.preview("file.uncomment", "regex: a")["result"], true);
}
