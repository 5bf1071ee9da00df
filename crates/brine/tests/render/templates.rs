//! Salt's set-up of Jinja, and the other renderers.

use brine_testkit::json;

use crate::Site;

#[test]
fn an_sls_knows_its_place() {
    let probe = "probe: {test.nop: [v: {{ [sls, saltenv, tplfile, tpldir, tpldot, slspath, sls_path, slsdotpath, \
                 slscolonpath, grains.role, opts.id] | tojson }}]}";
    let site = Site::new(&[("states/a/b/init.sls", probe), ("states/flat.sls", probe)]);
    let nested =
        json!(["a.b", "base", "a/b/init.sls", "a/b", "a.b", "a/b", "a_b", "a.b", "a:b", "web", "solo"]);
    assert_eq!(site.probe("a.b"), nested);
    assert_eq!(
        site.probe("flat"),
        json!(["flat", "base", "flat.sls", ".", "", "", "", "", "", "web", "solo"])
    );
}

#[test]
fn an_sls_knows_which_came_before_it() {
    let site = Site::new(&[
        ("states/a.sls", "include: [b]"),
        ("states/b.sls", "probe: {test.nop: [v: {{ rendered_sls | list }}]}"),
    ]);
    assert_eq!(site.probe("a"), json!(["base:a"]));
}

#[test]
fn an_import_moves_tpldir_for_files_without_context() {
    let site = Site::new(&[
        (
            "states/f/init.sls",
            "{% from './own.j2' import own %}{% from 'g/lib.j2' import here as bare %}\
             {% from 'g/lib.j2' import here as shared with context %}{% from './own.j2' import own as again %}\
             {% from './x.j2' import x %}\nprobe: {test.nop: [v: {{ [own, bare, shared, again, x, tpldir] }}]}",
        ),
        ("states/f/own.j2", "{% set own = tplfile %}"),
        ("states/g/lib.j2", "{% set here = tpldir %}"),
        ("states/f/x.j2", "{% set x = 'in f' %}"),
        ("states/g/x.j2", "{% set x = 'in g' %}"),
    ]);
    assert_eq!(site.probe("f"), json!(["./own.j2", "g", "f", "./own.j2", "in g", "f"]));
}

#[test]
fn dicts_print_so_that_yaml_reads_them_back() {
    let printed = Site::new(&[]).jinja("{{ {'a': 'x\\né', 'b': [odict(c=(1,)), 'x\\ny']} }}");
    assert_eq!(printed, r#"{'a': "x\né", 'b': [{'c': (1,)}, 'x\ny']}"#);
}

#[test]
fn functions_are_reached_by_key_and_by_attribute() {
    let values = Site::new(&[]).evaluate(&[
        "salt['test.ping']()",
        "salt.test.ping()",
        "'test.ping' in salt",
        "'test.pong' in salt",
        "salt['test.pong'] is defined",
        "salt.get('test.ping')()",
        "ifelse('db*', 1, 'G@role:web', 2, 3)",
    ]);
    assert_eq!(values, json!([true, true, true, false, false, true, 2]));
}

#[test]
fn only_the_top_template_keeps_its_last_newline() {
    let site = Site::new(&[("states/part", "part\n")]);
    assert_eq!(site.jinja("{% include 'part' %}|\n"), "part|\n");
    assert_eq!(site.jinja("a\r\n{{ 1 }}\r\n"), "a\r\n1\r\n");
}

#[test]
fn settings_come_from_options_and_from_a_header() {
    let site =
        Site::new(&[("states/s.sls", "probe: {test.nop: [v: '<< 1 >>{{ 2 }}<< nothing >>']}")]).with(json!({
            "jinja_env": {"trim_blocks": true},
            "jinja_sls_env": {"variable_start_string": "<<", "variable_end_string": ">>"},
            "allow_undefined": true,
        }));
    assert_eq!(site.probe("s"), "1{{ 2 }}");
    assert_eq!(
        site.jinja("#jinja2: {\"lstrip_blocks\": true}\n  {% if true %}\nx\n  {% endif %}\ny"),
        "x\ny"
    );
}

#[test]
fn a_first_line_picks_the_pipe() {
    let site = Site::new(&[
        ("states/json.sls", "#!jinja | json\n{\"probe\": {\"test.nop\": [{\"v\": {{ 1 + 1 }}}]}}"),
        ("states/plain.sls", "#!yaml\nprobe: {test.nop: [v: '{{ 1 }}']}"),
        ("states/old.sls", "#!yaml_jinja\nprobe: {test.nop: [v: '{{ 1 }}']}"),
    ]);
    assert_eq!(
        [site.probe("json"), site.probe("plain"), site.probe("old")],
        [json!(2), json!("{{ 1 }}"), json!("1")]
    );
    assert_eq!(site.with(json!({"renderer_blacklist": ["jinja"]})).probe("old"), "{{ 1 }}");
}

#[test]
fn files_are_read_as_people_save_them() {
    let (site, clean) = (Site::new(&[]), "#!jinja|yaml\nprobe:\n  test.nop:\n    - v: {{ 'né' }}\n");
    let wide = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms = [
        format!("\u{feff}{clean}"),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.trim().into(),
    ];
    for form in forms.map(String::into_bytes).into_iter().chain([wide]) {
        site.fleet.write_state("s.sls", form);
        assert_eq!(site.probe("s"), "né");
    }
    site.fleet.write_state("s.sls", b"a: b\nc: n\xe9\n");
    crate::assert_mentions(&site.failure(&["state.show_sls", "s"]), &["salt://s.sls: line 2:", "UTF-8"]);
}

#[test]
fn toml_is_a_renderer() {
    let site =
        Site::new(&[("states/t.sls", "#!jinja|toml\n[[probe.\"test.nop\"]]\nv = [{{ 1 + 1 }}, \"a\"]\n")]);
    assert_eq!(site.probe("t"), json!([2, "a"]));
}

#[test]
fn stateconf_makes_ids_private_and_lets_settings_be_extended() {
    let site = Site::new(&[
        (
            "states/app/base.sls",
            "#!stateconf -os yaml . jinja\n.params:\n  stateconf.set:\n    - port: 80\n    - user: www\n\
             # --- end of state config ---\n.listen:\n  test.nop:\n    - v: {{ params.port }} {{ params.user }} {{ sls_dir }}\n",
        ),
        (
            "states/app/site.sls",
            "#!stateconf\ninclude: [.base]\nextend:\n  .base::params:\n    stateconf.set:\n      - port: 8080\n\
             .after:\n  test.nop:\n    - require:\n      - stateconf: .base::goal\n",
        ),
    ]);
    let high = site.call(&["state.show_sls", "app.site"]);
    let argument = |id: &str, module: &str, name: &str| {
        high[id][module]
            .as_array()
            .and_then(|all| all.iter().find_map(|argument| argument.get(name)).cloned())
    };
    assert_eq!(argument("app.base::listen", "test", "v"), Some(json!("8080 www app")), "{high}");
    assert_eq!(argument("app.base::listen", "test", "name"), Some(json!("listen")));
    assert_eq!(
        argument("app.base::listen", "test", "require"),
        Some(json!([{"stateconf": "app.base::params"}]))
    );
    assert_eq!(
        argument("app.base::start", "stateconf", "require_in"),
        Some(json!([{"stateconf": "app.base::params"}]))
    );
    assert_eq!(
        argument("app.site::after", "test", "require"),
        Some(json!([{"stateconf": "app.base::goal"}]))
    );
    assert_eq!(
        argument("app.site::goal", "stateconf", "require"),
        Some(json!([{"test": "app.site::after"}]))
    );
    assert_eq!(site.run(&["state.apply", "app.site"]).code, 0);
}
