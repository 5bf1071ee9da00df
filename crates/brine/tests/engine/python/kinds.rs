//! Each kind of extension on a masterless minion, with no Salt installed.

use brine_testkit::{Json, json};

use super::tree;
use crate::{Site, assert_says};

#[test]
fn a_module_has_its_names_globals_and_manual() {
    let site = Site::with_python(json!({}));
    site.fleet.write_pillar("top.sls", "base: {'*': [all]}");
    site.fleet.write_pillar("all.sls", "colour: teal");
    assert_eq!(site.answer(&["kit.list", "a", "{b: 1}", "c"]), json!(["a", {"b": 1}, "c"]));
    assert_eq!(site.minion_says(&["kit.list", "a"]), "local: ['a', 2]\n");
    assert_eq!(
        site.answer(&["kit.globals_seen"]),
        json!({"id": ["solo", "solo"], "pillar": "teal", "utils": [4, 6], "native": "native", "has": [true, true, false]})
    );
    assert_eq!(site.answer(&["hashutil.md5_digest", "a"]), "overridden ca97");
    assert_eq!(site.minion.call(&["--retcode-passthrough", "kit.exit_with", "7"]).code, 7);

    let manuals = site.answer(&["sys.doc", "kit", "hashutil"]);
    let manual = |name: &str| manuals[name].as_str().unwrap_or_default();
    assert_says(
        manual("kit.list"),
        &["Returns its arguments.", "Served by Python, from", "modules/kit_impl.py"],
    );
    assert_says(manual("hashutil.md5_digest"), &["override.py"]);
    assert!(!manual("hashutil.sha256_digest").contains("Served by") && manual("kit.withheld").is_empty());
    assert_eq!(
        site.answer(&["sys.argspec", "kit.list"])["kit.list"],
        json!({"args": ["first", "second"], "defaults": [2], "varargs": true, "kwargs": null})
    );
}

#[test]
fn calls_nest_both_ways_in_one_child_and_share_what_they_change() {
    let site = Site::with_python(json!({}));
    assert_eq!(site.answer(&["kit.descend", "3"]), json!([1, 2, 3, 4]));
    assert_eq!(site.starts(), 1);
    let changed = site.rendered(
        "{% set ports = [80] %}{% set settings = {'ports': ports} %}{% do salt.kit.extend(settings) %}\
         {{ [ports, settings.merged, salt['grains.get']('touched'), salt['kit.catch']()] | json }}",
    );
    assert_eq!(changed, json!([[80, 443], true, true, "caught from below"]));
    assert_eq!(
        site.answer(&["kit.odd_values"]),
        json!([
            "b'\\xff'",
            "(1, 2)",
            "{3}",
            "{4: None, '\\x00': 5}",
            "1180591620717411303424",
            "inf",
            "'é\\n'",
            "datetime.datetime(2024, 1, 31, 12, 0)",
        ])
    );
    assert_says(&site.minion_says(&["kit.descend", "1000"]), &["nested more than"]);
}

#[test]
fn a_state_has_its_hooks_and_reaches_native_states() {
    let site = Site::with_python(json!({})).with(
        "site.sls",
        "
early: {note.placed: []}
write: {note.written: [name: OUT/note, text: hello]}
react: {note.placed: [watch: [write]]}
late: {note.placed: []}",
    );
    let dry = site.minion.call(&["state.apply", "site", "test=True"]);
    assert_eq!((&dry.state("write")["result"], site.out("note")), (&Json::Null, None));
    assert_eq!(dry.state("early")["comment"], "['base', 'site', ['early'], 0, 4] test=True");

    let run = site.apply();
    assert_eq!(site.out("note").as_deref(), Some("HELLO\n"));
    assert_eq!(run.state("react")["comment"], "placed reacted");
    assert_eq!(run.state("late")["comment"], "['base', 'site', ['early'], 3, 4] test=False");
    assert_eq!(site.apply().state("react")["changes"], json!({}));
}

#[test]
fn a_state_gathers_later_ones_of_its_module() {
    let site = Site::with_python(json!({"state_aggregate": true}))
        .with("site.sls", "a: note.gathered\nb: note.gathered\nc: note.gathered");
    let comments: Vec<_> = site.apply().states().iter().map(|state| state["comment"].clone()).collect();
    assert_eq!(comments, ["a b c", "b", "c"]);
}

#[test]
fn parallel_states_do_not_wait_on_one_another() {
    let site = Site::with_python(json!({})).with(
        "site.sls",
        "
a: {note.met: [folder: OUT, other: b, parallel: true]}
b: {note.met: [folder: OUT, other: c, parallel: true]}
context: {note.placed: []}
c: {note.met: [folder: OUT, other: a]}",
    );
    let run = site.apply();
    assert!(run.states().iter().all(|state| state["result"] == true), "{run:#?}");
    assert_says(run.state("context")["comment"].as_str().unwrap(), &["['a']"]);
}

#[test]
fn python_renders_sls_files_and_templates() {
    let site = Site::with_python(json!({}))
        .with("site.sls", "include: [coded, shouted]")
        .with(
            "coded.sls",
            "#!py
def run():
    file = [{'name': 'OUT/made'}, {'source': 'salt://made.py'}, {'template': 'py'}, {'context': {'port': 80}}]
    return {f'{__sls__}-{__env__}-' + __salt__['test.echo'](grains['id']): {'file.managed': file}}",
        )
        .with("made.py", "def run():\n    return f\"{context['port']} {port} {__grains__['id']}\\n\"")
        .with("shouted.sls", "#!jinja|shout loud|yaml\nWORD-{{ 1 + 1 }}: test.nop")
        .with("wrong.sls", "#!py\ndef run():\n    return {}['lost']");
    let run = site.apply();
    assert_eq!(crate::ids(&run), ["coded-base-solo", "loud-base-shouted-2"]);
    assert_eq!(site.out("made").as_deref(), Some("80 80 solo\n"));
    assert_says(
        &site.minion_says(&["state.apply", "wrong"]),
        &["Rendering SLS 'base:wrong' failed", "wrong.sls\", line 3", "KeyError: 'lost'"],
    );
}

#[test]
fn a_highstate_syncs_grains_before_it_renders() {
    let site = Site::with_python(json!({}))
        .with("top.sls", "base: {'*': [site]}")
        .with("site.sls", "{{ grains.rack }}: test.nop");
    assert_eq!(crate::ids(&site.minion.call(&["state.apply"])), ["r1-Linux"]);
    assert_eq!(site.answer(&["grains.get", "rack"]), "r1-Linux");
}

#[test]
fn pillars_tops_and_returners_serve_a_masterless_minion() {
    let mut site = Site::with_python(json!({}));
    site.minion.configure(json!({
        "ext_pillar": [{"inventory": {"site": "oslo"}}], "master_tops": {"by_id": true},
        "ledger.path": site.fleet.path("out/ledger"),
    }));
    assert_eq!(site.answer(&["state.show_top"]), json!({"base": ["for_solo"]}));
    assert_eq!(site.rendered("{{ pillar.place | json }}"), "solo@oslo");
    assert_eq!(site.answer(&["--return=ledger", "test.echo", "hi"]), "hi");
    assert_eq!(site.out("ledger").unwrap(), "[\"return\", \"solo\", \"test.echo\", \"hi\", null]\n");
    assert_eq!(site.answer(&["sys.list_returners"]), json!(["ledger"]));
}

#[test]
fn folders_are_named_by_options_and_flags_and_may_hold_packages() {
    let site = Site::new(json!({"module_dirs": [tree()]}))
        .with("more/nest/__init__.py", "from .inner import WORD\ndef word():\n    return WORD")
        .with("more/nest/inner.py", "WORD = 'inner'")
        .with(
            "more/vague.py",
            "def __virtual__():\n    return 'com' + 'puted'\ndef word():\n    return 'found'",
        );
    assert_eq!(site.answer(&["kit.count"]), 1);
    let more = site.fleet.path("states/more");
    assert_eq!(site.answer(&["-m", more.to_str().unwrap(), "nest.word"]), "inner");
    assert_eq!(site.answer(&["-m", more.to_str().unwrap(), "computed.word"]), "found");
}

#[test]
fn pip_installs_for_the_interpreter_of_extensions() {
    let mut site = Site::new(json!({}));
    let python = super::script(site.fleet.path("python"), "echo 'pip 99.1 from /nowhere (python 3.11)'");
    site.minion.configure(json!({"python_interpreter": python}));
    assert_eq!(site.answer(&["pip.version"]), "99.1");
}

#[test]
fn the_shim_answers_as_salt_does() {
    let recorded: Json = serde_json::from_str(include_str!("shimmed.json")).unwrap();
    assert_eq!(Site::with_python(json!({})).answer(&["shimmed.answers"]), recorded);
}

#[test]
fn native_work_starts_no_python_although_extensions_are_there() {
    let site = Site::with_python(json!({})).with(
        "site.sls",
        "
a: {file.managed: [name: OUT/a, contents: {{ salt['cmd.run']('echo a') }}]}
b: {test.nop: [watch: [a]]}",
    );
    assert_eq!((site.apply().code, site.answer(&["test.ping"])), (0, json!(true)));
    assert_says(&site.minion_says(&["sys.doc", "test.ping"]), &["test.ping"]);
    assert_eq!(site.starts(), 0);
}
