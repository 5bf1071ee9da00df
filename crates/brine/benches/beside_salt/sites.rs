//! A tree with five states for each site in pillar: a folder, a template, a plain file, a link and a reload.

use brine_testkit::{Fleet, Json, json};

const STATES_OF_A_SITE: usize = 5;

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

fn write(fleet: &Fleet, states: usize) {
    let sites: Json =
        (0..states / STATES_OF_A_SITE).map(|n| (format!("site{n}"), json!({"port": 8000 + n}))).collect();
    fleet.write_state("top.sls", "base: {'*': [sites]}");
    fleet.write_state("sites/init.sls", SLS);
    fleet
        .write_state("sites/defaults.yaml", (0..20).map(|n| format!("option{n}: {n}\n")).collect::<String>());
    fleet.write_state("sites/site.conf.jinja", TEMPLATE);
    fleet.write_state("sites/index.html", "<p>hello</p>\n".repeat(300));
    fleet.write_pillar("top.sls", "base: {'*': [sites]}");
    fleet.write_pillar("sites.sls", json!({"root": fleet.path("out"), "sites": sites}).to_string());
}

/// The time of a run, once `count` states have all succeeded, and all changed or all not.
fn checked((ms, reports): (f64, Json), count: usize, expect_changes: bool) -> f64 {
    let reports = reports.as_object().expect("reports by minion").values();
    let states = reports.flat_map(|report| report.as_object().expect("states").values());
    let as_expected =
        |state: &&Json| state["result"] == true && (state["changes"] != json!({})) == expect_changes;
    assert_eq!(states.filter(as_expected).count(), count);
    ms
}

/// Applies the tree once, and returns what times a run that has nothing to change.
pub fn converge(
    fleet: &Fleet,
    hosts: usize,
    states: usize,
    apply: impl Fn() -> (f64, Json) + 'static,
) -> Box<dyn Fn() -> f64> {
    write(fleet, states);
    checked(apply(), hosts * states, true);
    Box::new(move || checked(apply(), hosts * states, false))
}

/// The same for one host, whose SLS gains a comment before each run and so is compiled afresh.
pub fn edited(
    fleet: &Fleet,
    states: usize,
    apply: impl Fn() -> (f64, Json) + 'static,
) -> Box<dyn Fn() -> f64> {
    let (round, file) = (converge(fleet, 1, states, apply), fleet.path("states/sites/init.sls"));
    Box::new(move || {
        brine_testkit::write(&file, std::fs::read_to_string(&file).expect("read the SLS") + "# edited\n");
        round()
    })
}

/// Times 500 states that must all make changes, on a minion with an empty cache folder.
pub fn first_run(fleet: &Fleet, apply: impl Fn() -> (f64, Json) + 'static) -> Box<dyn Fn() -> f64> {
    write(fleet, 500);
    let made = [fleet.path("out/solo"), fleet.path("solo/var/cache")];
    Box::new(move || {
        made.iter()
            .filter(|folder| folder.exists())
            .for_each(|folder| std::fs::remove_dir_all(folder).expect("start afresh"));
        checked(apply(), 500, true)
    })
}
