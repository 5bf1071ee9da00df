//! What Brine adds to Salt's error messages.

use brine_testkit::json;

use crate::{Site, assert_says};

#[test]
fn a_cycle_names_the_line_of_each_member() {
    let site = Site::of(
        "include: [other]\na:\n  test.nop:\n    - require: [b]\nb:\n  test.nop:\n    - watch: [c]\n",
    )
    .with("other.sls", "{% set id = 'c' %}\n\n{{ id }}:\n  test.nop:\n    - name: x\n    - onchanges: [a]\n");
    let members = ["site.sls, line 4: a", "site.sls, line 7: b", "other.sls, line 6: c"];
    assert_says(&site.printed(), &["Recursive requisites were found: "]);
    assert_says(&site.printed(), &members);
    assert_says(&site.apply().stderr, &members);
}

#[test]
fn a_misspelt_target_gets_a_suggestion_an_excerpt_and_the_includes() {
    let site = Site::of("first: test.nop\ninclude: [middle]\n")
        .with("middle.sls", "include: [inner]\n")
        .with("inner.sls", "nginx: test.nop\nconf:\n  test.nop:\n    - require:\n      - test: ngnix\n");
    let parts = [
        "Referenced state does not exist for requisite [require: (test: ngnix)] in state [conf] in SLS [inner]\n",
        "Did you mean 'test: nginx'?",
        "inner.sls, line 4",
        "- require:    <=====",
        "Included from SLS 'base:middle'",
        "site.sls, line 2)",
    ];
    assert_says(&site.printed(), &parts);
}

#[test]
fn a_file_that_does_not_render_names_its_includer() {
    let site = Site::of("include: [inner]\n").with("inner.sls", "a: {{ nothing }}\n");
    assert_says(&site.printed(), &["Rendering SLS 'base:inner' failed", "Included from SLS 'base:site'"]);
}

#[test]
fn a_misspelt_include_gets_a_suggestion() {
    let site = Site::of("include: [databse]\n").with("database.sls", "");
    assert_says(&site.printed(), &["Specified SLS databse in saltenv base", "Did you mean 'database'?"]);
}

#[test]
fn a_misspelt_function_or_argument_fails_only_its_state() {
    let run =
        Site::of("a: test.npo\nb: {test.configurable_test_state: [reslut: true, requier: []]}\nc: test.nop")
            .apply();
    let comments: Vec<_> =
        run.states().iter().map(|state| state["comment"].as_str().unwrap().to_owned()).collect();
    assert_says(
        &comments[0],
        &["State 'test.npo' was not found in SLS 'site'\n", "Did you mean 'test.nop'?"],
    );
    let complaint =
        "'reslut' and 'requier' are invalid keyword arguments for 'test.configurable_test_state'\n";
    assert_says(&comments[1], &[complaint, "Did you mean 'result'?", "Did you mean 'require'?"]);
    assert_eq!((run.code, &run.state("c")["result"]), (1, &json!(true)));
}

#[test]
fn a_pillar_that_does_not_render_stops_the_run_unless_forced() {
    let site = Site::of("a: test.nop");
    site.fleet.write_pillar("top.sls", "base: {'*': [absent]}");
    let run = site.minion.call(&["--retcode-passthrough", "state.apply", "site"]);
    assert_eq!(
        (run.code, &run.local()[0]),
        (5, &json!("Pillar failed to render with the following messages:"))
    );
    assert_eq!(site.minion.call(&["state.apply", "site", "force=True"]).state("a")["result"], true);
}

#[test]
fn shapes_that_crash_salt_are_named() {
    for (text, message) in [
        ("a: {7: [nop]}", "'7' in state 'a' in SLS 'site' is not the name of a state"),
        ("a: {test.nop: [names: [{x: 1}]]}", "An entry of 'names' in state 'a'"),
        ("- a list", "SLS site does not render to a dictionary"),
        ("include: [[x]]", "Badly formatted include"),
        ("exclude: 7", "Exclude Declaration in SLS site is not formed as a list"),
        ("a: {test.nop: [require_in: [test: [x]]]}", "Illegal requisite"),
    ] {
        assert_says(&Site::of(text).printed(), &[message]);
    }
}
