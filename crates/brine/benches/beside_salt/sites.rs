//! A tree of 500 states: for each of 100 sites a folder, a template, a plain file, a link and a reload.

use brine_testkit::{Fleet, Json, json};

const SITES: usize = 100;
const STATES: usize = SITES * 5;

const SLS: &str = r#"
{% import_yaml "sites/defaults.yaml" as defaults %}
{% set root = pillar.root ~ "/" ~ grains.id %}
{% for name, own in pillar.sites.items() %}
{% set site = defaults.copy() %}
{% do site.update(own) %}
{{ name }}-home:
  file.directory:
    - name: {{ root }}/{{ name }}
    - makedirs: True
    - mode: "0750"
{{ name }}-config:
  file.managed:
    - name: {{ root }}/{{ name }}/site.conf
    - source: salt://sites/site.conf.jinja
    - template: jinja
    - mode: "0640"
    - context: {site: {{ site | json }}}
    - require: [{file: {{ name }}-home}]
{{ name }}-index:
  file.managed:
    - name: {{ root }}/{{ name }}/index.html
    - source: salt://sites/index.html
    - require: [{file: {{ name }}-home}]
{{ name }}-enabled:
  file.symlink:
    - name: {{ root }}/{{ name }}/enabled.conf
    - target: site.conf
    - require: [{file: {{ name }}-config}]
{{ name }}-reload:
  cmd.run:
    - name: "true"
    - onchanges: [{file: {{ name }}-config}]
{% endfor %}
"#;

const TEMPLATE: &str =
    "host {{ grains.id }}\n{% for key, value in site | dictsort %}{{ key }} {{ value }}\n{% endfor %}";

/// Applies the tree once, and returns what times a run that has nothing to change.
pub fn converge(
    fleet: &Fleet,
    hosts: usize,
    apply: impl Fn() -> (f64, Json) + 'static,
) -> Box<dyn Fn() -> f64> {
    let sites: Json = (0..SITES).map(|n| (format!("site{n}"), json!({"port": 8000 + n}))).collect();
    fleet.write_state("top.sls", "base: {'*': [sites]}");
    fleet.write_state("sites/init.sls", SLS);
    fleet
        .write_state("sites/defaults.yaml", (0..20).map(|n| format!("option{n}: {n}\n")).collect::<String>());
    fleet.write_state("sites/site.conf.jinja", TEMPLATE);
    fleet.write_state("sites/index.html", "<p>hello</p>\n".repeat(300));
    fleet.write_pillar("top.sls", "base: {'*': [sites]}");
    fleet.write_pillar("sites.sls", json!({"root": fleet.path("out"), "sites": sites}).to_string());

    let run = move |expect_changes: bool| {
        let (ms, reports) = apply();
        let reports = reports.as_object().expect("reports by minion").values();
        let states = reports.flat_map(|report| report.as_object().expect("states").values());
        let as_expected =
            |state: &&Json| state["result"] == true && (state["changes"] != json!({})) == expect_changes;
        assert_eq!(states.filter(as_expected).count(), hosts * STATES);
        ms
    };
    run(true);
    Box::new(move || run(false))
}
