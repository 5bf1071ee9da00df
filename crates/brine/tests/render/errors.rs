//! An error keeps Salt's first line, and then points into the user's own file.

use brine_testkit::json;

use crate::{Site, assert_mentions};

fn failure(files: &[(&str, &str)]) -> String {
    Site::new(files).failure(&["state.show_sls", "a"])
}

#[test]
fn an_undefined_name_has_its_line_and_a_suggestion() {
    let text = failure(&[("states/a.sls", "#jinja2: {\"trim_blocks\": true}\n\nx: {{ grainz.os }}\n")]);
    assert_mentions(
        &text,
        &[
            "Rendering SLS 'base:a' failed: Jinja variable 'grainz' is undefined; line 3",
            "in salt://a.sls, line 3",
            "Did you mean 'grains'?",
            "x: {{ grainz.os }}    <====",
        ],
    );
}

#[test]
fn an_error_in_an_import_shows_the_chain() {
    let text = failure(&[
        ("states/a.sls", "\n{% import 'map.j2' as m %}"),
        ("states/map.j2", "\n\n{{ salt['pilar.get']('x') }}"),
    ]);
    assert_mentions(
        &text,
        &[
            "Jinja variable 'salt.utils.templates.AliasedLoader object' has no attribute 'pilar.get'",
            "in salt://map.j2, line 3",
            "imported from salt://a.sls, line 2",
            "Did you mean 'pillar.get'?",
        ],
    );
}

#[test]
fn a_missing_import_says_where_it_was_looked_for() {
    let text =
        failure(&[("states/a/init.sls", "{% import './mapp.jinja' as m %}"), ("states/a/map.jinja", "")]);
    assert_mentions(
        &text,
        &["Jinja error: ./mapp.jinja", "no file 'a/mapp.jinja'", "Did you mean 'a/map.jinja'?"],
    );
}

#[test]
fn bad_yaml_is_traced_to_the_template_line_that_wrote_it() {
    let text = failure(&[(
        "states/a.sls",
        "{% for n in range(9) %}\ns{{ n }}: test.nop\n{% endfor %}\nx: {{ 'a: b' }}\n",
    )]);
    assert_mentions(
        &text,
        &[
            "mapping values are not allowed in this context; line 4",
            "x: {{ 'a: b' }}    <====",
            "x: a: b    <====",
        ],
    );
}

#[test]
fn json_and_alias_errors_start_as_in_salt() {
    let start = "Rendering SLS a failed, render error: ";
    assert_mentions(&failure(&[("states/a.sls", "a: *b")]), &[&format!("{start}found undefined alias")]);
    assert_mentions(&failure(&[("states/a.sls", "#!json\n{")]), &[start, "salt://a.sls, line 2"]);
}

/// Salt logs the name and takes the file to be empty, so that its states are silently dropped.
#[test]
fn an_unknown_renderer_fails_by_name() {
    assert_mentions(&failure(&[("states/a.sls", "#!mako\n")]), &["The renderer \"mako\" is not available"]);
    assert_mentions(&failure(&[("states/a.sls", "#!jinja|yml\n")]), &["Did you mean 'yaml'?"]);
}

#[test]
fn a_template_that_renders_itself_meets_a_limit() {
    let text = failure(&[("states/a.sls", "{{ salt.slsutil.renderer('salt://a.sls') }}")]);
    assert_mentions(&text, &["function calls are nested more than"]);
    assert!(text.len() < 20_000, "{} bytes", text.len());
}

/// Salt logs the error and reports that no top file matched.
#[test]
fn a_broken_top_file_is_an_error() {
    let site = Site::new(&[("states/top.sls", "base:\n  '*':\n    - {{ nothing }}\n")]);
    assert_mentions(
        &site.failure(&["state.show_top"]),
        &["'nothing' is undefined", "salt://top.sls, line 3"],
    );
}

#[test]
fn pillar_errors_show_no_source_unless_allowed() {
    let site = Site::new(&[
        ("pillar/top.sls", "base: {'*': [broken, absent]}"),
        ("pillar/broken.sls", "other: hunter2\nx: {{ nothing }}\n"),
    ]);
    let output = site.run(&["pillar.raw"]);
    assert_eq!(
        output.local()["_errors"],
        json!([
            "Rendering SLS 'broken' failed. Please see master log for details.",
            "Specified SLS 'absent' in environment 'base' is not available on the salt master",
        ])
    );
    assert_mentions(&output.stderr, &["pillar/broken.sls, line 2"]);
    let errors = site.with(json!({"pillar_safe_render_error": false})).pillar()["_errors"].to_string();
    assert_mentions(
        &errors,
        &["Rendering SLS 'broken' failed, render error:\\nJinja variable 'nothing' is undefined"],
    );
}

#[test]
fn a_template_that_hoards_memory_is_stopped() {
    let hoard = "{% set big, all = 'x' * 10 ** 7, [] %}{% for n in range(300) %}{% do all.append(big ~ n) %}{% endfor %}";
    assert_mentions(&failure(&[("states/a.sls", hoard)]), &["more than 1024 MiB of memory", "a.sls, line 1"]);
}

#[test]
fn data_that_holds_itself_many_times_over_is_not_written_out() {
    for (written, limit) in [
        ("n.v | json(indent=10 ** 6)", "longer than 256 MiB"),
        ("salt.slsutil.serialize('toml', n.v)", "at most 1000000 values"),
    ] {
        let doubled = "{% set n = namespace(v=1) %}{% for _ in range(60) %}{% set n.v = {'a': n.v, 'b': n.v} %}{% endfor %}";
        assert_mentions(&failure(&[("states/a.sls", &format!("{doubled}{{{{ {written} }}}}"))]), &[limit]);
    }
}

#[test]
fn an_error_in_loaded_data_points_at_the_line_that_wrote_it() {
    let text = failure(&[
        ("states/a.sls", "\n{% import_yaml 'defaults.yaml' as d %}"),
        ("states/defaults.yaml", "{#-\n-#}\nok: 1\nbad: a: b\n"),
    ]);
    let place =
        ["in salt://defaults.yaml, line 4", "imported from salt://a.sls, line 2", "bad: a: b    <===="];
    assert_mentions(&text, &["Jinja syntax error: Encountered error loading yaml: mapping values"]);
    assert_mentions(&text, &place);

    let text = failure(&[("states/a.sls", "{% load_json as d %}\n[1,\n oops]\n{% endload %}")]);
    assert_mentions(&text, &["in salt://a.sls, line 3", " oops]    <===="]);
}

#[test]
fn an_argument_that_a_state_passes_over_gets_a_suggestion() {
    let site = Site::new(&[("states/a.sls", "/no/such: {file.managed: [contnts: a, requires: []]}")]);
    let log = site.run(&["state.apply", "a", "test=True"]).stderr;
    assert_mentions(&log, &["Did you mean 'contents'?", "Did you mean 'require'?"]);
}
