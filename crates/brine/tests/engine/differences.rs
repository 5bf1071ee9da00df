//! Where the engine differs from Salt on purpose.

use brine_testkit::json;

use crate::{Site, assert_says, ids};

#[test]
fn an_sls_without_states_succeeds() {
    let run = Site::of("{% if false %}a: test.nop{% endif %}").apply();
    assert_eq!((run.code, run.local()), (0, json!({})));
}

#[test]
fn an_exclude_does_not_disturb_a_require_in_by_name() {
    let text = "exclude: [id: x]\nx: test.nop\nb: {test.nop: [name: it]}\na: {test.nop: [require_in: [it]]}";
    assert_eq!(ids(&Site::of(text).apply()), ["a", "b"]);
}

#[test]
fn a_misspelt_run_argument_runs_nothing() {
    let run = Site::of("a: test.nop").minion_says(&["state.apply", "site", "tset=True"]);
    assert_says(&run, &["Did you mean 'test'"]);
}

#[test]
fn sls_id_honours_extend() {
    let site = Site::of("include: [base]\nextend: {a: {test: [comment: extended]}}")
        .with("base.sls", "a: test.succeed_without_changes");
    assert_eq!(site.minion.call(&["state.sls_id", "a", "site"]).state("a")["comment"], "extended");
}

#[test]
fn listen_takes_globs_sls_names_and_bare_ids() {
    let text = "include: [conf]\na: {test.nop: [listen: [test: 'conf_*']]}\nb: {test.nop: [listen: [sls: conf]]}\nc: test.nop";
    let site = Site::of(text).with("conf.sls", "conf_one: {test.succeed_with_changes: [listen_in: [c]]}");
    assert_eq!(ids(&site.apply())[4..], ["listener_c", "listener_a", "listener_b"]);
}

#[test]
fn states_may_share_arguments_through_an_alias() {
    let run = Site::of(
        "a: {test.succeed_without_changes: &args [comment: same]}\nb: {test.succeed_without_changes: *args}",
    )
    .apply();
    assert_eq!(run.state("b")["comment"], "same");
}

#[test]
fn one_condition_does_not_see_the_exit_status_of_another() {
    let text = "a: {test.nop: [onlyif: [fun: test.retcode]]}\nb: {test.nop: [onlyif: [fun: test.true]]}";
    assert_eq!(Site::of(text).apply().state("b")["comment"], "Success!");
}

#[test]
fn a_top_file_that_does_not_render_says_why() {
    let site = Site::of("").with("top.sls", "base: {{ nothing }}");
    assert_says(&site.minion_says(&["state.apply"]), &["Unable to render top file", "nothing"]);
}

#[test]
fn running_one_request_keeps_the_others() {
    let site = Site::of("a: test.succeed_with_changes");
    for name in ["name=one", "name=two"] {
        assert_eq!(site.minion.call(&["state.request", "site", name]).state("a")["result"], json!(null));
    }
    assert_eq!(site.minion.call(&["state.run_request", "one"]).state("a")["result"], true);
    let staged = site.minion.call(&["state.check_request"]).local();
    assert_eq!(staged.as_object().unwrap().keys().collect::<Vec<_>>(), ["two"]);
    assert_eq!(site.minion.call(&["state.clear_request", "one"]).local(), false);
    assert_eq!(site.minion.call(&["state.clear_request"]).local(), true);
    assert_eq!(site.minion.call(&["state.check_request"]).local(), json!({}));
}

#[test]
fn check_pillar_sees_types_through_the_mask() {
    let site = Site::of("a: {test.check_pillar: [integer: port, boolean: tls]}");
    let run = site.minion.call(&["state.apply", "site", "pillar={port: 80, tls: true}"]);
    assert_eq!(run.state("a")["result"], true);
}

#[test]
fn showing_a_tree_that_does_not_compile_fails() {
    let site = Site::of("a: {test.nop: [require: [absent]]}").with("top.sls", "base: {'*': [site]}");
    assert_eq!(site.minion.call(&["state.show_lowstate"]).code, 1);
}

#[test]
fn the_target_of_a_prereq_has_a_result_even_if_its_function_is_unknown() {
    let run = Site::of("a: {test.nop: [prereq: [b]]}\nb: nowhere.nothing").apply();
    assert_eq!([&run.state("a")["result"], &run.state("b")["result"]], [false, false]);
}

#[test]
fn an_in_requisite_takes_id_and_outlives_an_excluded_neighbour() {
    let text = "include: [gone]\nexclude: [gone]\nb: test.nop\na: {test.nop: [require_in: [id: b]]}";
    let site = Site::of(text).with("gone.sls", "c: {test.nop: [require_in: [test: b]]}");
    assert_eq!(ids(&site.apply()), ["a", "b"]);
}

#[test]
fn module_run_words_several_functions_in_the_plural() {
    let site = Site::of("a: {module.run: [test.ping: , test.true: ]}");
    let comment = "Functions test.ping, test.true to be executed.";
    assert_eq!(site.minion.call(&["state.test", "site"]).state("a")["comment"], comment);
}
