//! What the registries hold: the page that compares them with Salt's, and what `sys` says of them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::fs;
use std::path::Path;

use brine_testkit::{Fleet, Node, json};

/// The names in each module.
type Modules = BTreeMap<String, BTreeSet<String>>;

const INTRODUCTION: &str = "# Compatibility

The functions and states that Brine has natively, beside those that Salt 3008.4 has on Linux. One that Brine
lacks is served by an [installed Salt](python.md#installed-salt) if there is one, and otherwise fails by name.
[Differences](differences.md) lists where a native one departs from Salt, and `sys.doc` and
`sys.state_doc` describe each. To regenerate this page, run `BRINE_BLESS=1 cargo test -p brine --test commands`.
";

fn salts(kind: &str) -> Modules {
    let module = |line: &str| {
        let mut words = line.strip_prefix(kind)?.split_whitespace().map(str::to_owned);
        Some((words.next()?, words.collect()))
    };
    include_str!("../../../check/src/salt-names.txt").lines().filter_map(module).collect()
}

fn natives(minion: &Node, kind: &str) -> Modules {
    let lister = if kind == "state" { "sys.list_state_functions" } else { "sys.list_functions" };
    let mut modules = Modules::new();
    for name in minion.call(&[lister]).local().as_array().unwrap() {
        let (module, name) = name.as_str().unwrap().split_once('.').unwrap();
        // The engine calls these hooks; trees do not.
        if !(kind == "state" && name.starts_with("mod_")) {
            modules.entry(module.to_owned()).or_default().insert(name.to_owned());
        }
    }
    modules
}

fn listed<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    names.into_iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(" ")
}

#[test]
fn the_compatibility_page_is_fresh() {
    let fleet = Fleet::new();
    let minion = fleet.masterless(json!({}));
    let (mut page, mut lacking) = (INTRODUCTION.to_owned(), String::new());
    for (kind, title) in [("state", "States"), ("function", "Execution functions")] {
        let (native, mut salt) = (natives(&minion, kind), salts(kind));
        writeln!(page, "\n## {title}\n\n| Module | Native | Only in Salt |\n| --- | --- | --- |").unwrap();
        for (module, names) in &native {
            let missing = listed(salt.remove(module).unwrap_or_default().difference(names));
            writeln!(page, "| `{module}` | {} | {missing} |", listed(names)).unwrap();
        }
        writeln!(lacking, "| {title} | {} |", listed(salt.keys())).unwrap();
    }
    write!(page, "\n## Modules that Brine lacks\n\n| Kind | Modules |\n| --- | --- |\n{lacking}").unwrap();
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/compatibility.md");
    if std::env::var_os("BRINE_BLESS").is_some() {
        fs::write(&path, &page).unwrap();
    }
    let is_fresh = fs::read_to_string(path).is_ok_and(|written| written == page);
    assert!(is_fresh, "docs/compatibility.md is stale; run this test with BRINE_BLESS=1");
}

#[test]
fn every_function_state_and_runner_has_a_manual() {
    let fleet = Fleet::new();
    let minion = fleet.masterless(json!({}));
    for kind in ["", "state_", "runner_"] {
        let manuals = minion.call(&[&format!("sys.{kind}doc")]).local();
        let names = minion.call(&[&format!("sys.list_{kind}functions")]).local();
        assert!(names.as_array().unwrap().len() > 5, "{names}");
        for name in names.as_array().unwrap().iter().map(|name| name.as_str().unwrap()) {
            // The first paragraph is the doc text, if there is any. The signature is next.
            let summary = manuals[name].as_str().unwrap_or_default().split("\n\n").next().unwrap();
            assert!(summary.split_whitespace().count() > 1, "{name} has no doc text");
        }
    }
}

#[test]
fn sys_lists_renderers_runners_and_no_returners() {
    let fleet = Fleet::new();
    let minion = fleet.masterless(json!({}));
    let call = |words: &[&str]| minion.call(words).local();
    assert_eq!(call(&["sys.list_renderers", "j*"]), json!(["jinja", "json"]));
    assert_eq!(call(&["sys.renderer_doc", "yaml"]).as_object().unwrap().len(), 1);
    assert_eq!(call(&["sys.list_runners", "job*"]), json!(["jobs"]));
    assert_eq!(call(&["sys.runner_argspec", "jobs.lookup_jid"])["jobs.lookup_jid"]["args"][0], "jid");
    assert_eq!(call(&["sys.list_returners"]), json!([]));
    let schema = &call(&["sys.state_schema", "http.wait_for_successful_query"])[0];
    assert_eq!(schema["x-ordering"][0], "name");
    assert_eq!(
        schema["properties"]["wait_for"]["oneOf"][1],
        json!({"type": "integer", "title": "wait_for", "description": "wait_for", "default": 300})
    );
}
