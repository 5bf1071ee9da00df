//! A run that reuses an earlier run's graph must come out as if it had compiled its own.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use brine_testkit::{Json, Output, json, write};

use crate::{Site, assert_says, ids};

const FILLER: &str = "{% for n in range(100) %}filler{{ n }}: test.nop\n{% endfor %}";
pub(crate) const REUSED: &str = "highstate.cache.graph, which is used";

/// `site` is `text` and enough states to be worth keeping.
fn site(text: &str) -> Site {
    Site::of(&format!("{text}\n{FILLER}"))
}

/// All but the times.
fn results(output: &Output) -> Json {
    let mut results = output.local();
    for state in results.as_object_mut().into_iter().flat_map(|all| all.values_mut()) {
        (state["start_time"], state["duration"]) = (Json::Null, Json::Null);
    }
    results
}

impl Site {
    fn logged(&self, words: &[&str]) -> Output {
        self.minion.call(&[&["-l", "debug", "state.apply"], words].concat())
    }

    /// Applies `site` until its graph is reused, and returns that run.
    #[track_caller]
    fn settle(&self) -> Output {
        let [first, _, third] = [(); 3].map(|()| self.logged(&["site"]));
        assert_says(&third.stderr, &[REUSED]);
        assert_eq!((results(&third), third.code), (results(&first), first.code));
        third
    }

    /// A run that must not reuse the graph, nor do as the settled one did.
    #[track_caller]
    fn after(&self, change: impl FnOnce(), words: &[&str]) -> Output {
        let before = self.settle();
        change();
        let after = self.logged(words);
        assert!(!after.stderr.contains(REUSED));
        assert_ne!(results(&after), results(&before));
        after
    }

    fn graph_file(&self) -> PathBuf {
        let folder = self.minion.call(&["config.get", "cachedir"]).local();
        PathBuf::from(folder.as_str().unwrap()).join("highstate.cache.graph")
    }
}

#[test]
fn every_requisite_and_order_means_the_same_in_a_reused_graph() {
    const KINDS: [&str; 12] = [
        "require",
        "require_any",
        "watch",
        "watch_any",
        "onchanges",
        "onchanges_any",
        "onfail",
        "onfail_any",
        "onfail_all",
        "listen",
        "use",
        "listen_in",
    ];
    const FUNCTIONS: [&str; 3] = ["succeed_with_changes", "succeed_without_changes", "fail_without_changes"];
    for seed in 0..3 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut text = String::from(
            "include: [other]\nextend: {o1: {test: [comment: extended]}}\n\
             first: {test.succeed_with_changes: [prereq: [second], require_in: [sls: other]]}\n\
             second: {test.succeed_with_changes: [names: [x, y], order: last]}\n\
             s0: {test.configurable_test_state: [changes: true, comment: [1, 2.5, 99999999999999999999, {a: null}]]}\n",
        );
        for n in 1..80 {
            let (function, order) = (FUNCTIONS[random.usize(..3)], random.i32(-3..9));
            let mut requisite =
                |kinds: &[&str]| format!("{}: [s{}]", kinds[random.usize(..kinds.len())], random.usize(..n));
            let (one, other) = (requisite(&KINDS[..6]), requisite(&KINDS[6..]));
            text += &format!("s{n}: {{test.{function}: [order: {order}, {one}, {other}]}}\n");
        }
        let run = site(&text).with("other.sls", "o1: test.succeed_without_changes\no2: test.nop").settle();
        assert_eq!(run.state("o1")["comment"], "extended");
    }
}

#[test]
fn whatever_a_template_reads_is_read_again() {
    let site = site("{% from 'map' import word %}{{ word }}-{{ pillar.get('a') }}-{{ salt.cmd.run('cat OUT/word') }}: test.nop")
        .with("map", "{% set word = 'one' %}");
    let word = write(site.fleet.path("out/word"), "x");
    let first = |change: &dyn Fn(), words: &[&str]| ids(&site.after(change, words)).remove(0);
    assert_eq!(first(&|| drop(write(&word, "y")), &["site"]), "one-None-y");
    assert_eq!(
        first(&|| drop(site.fleet.write_state("map", "{% set word = 'two' %}")), &["site"]),
        "two-None-y"
    );
    assert_eq!(first(&|| (), &["site", "pillar={a: 1}"]), "two-1-y");
}

#[test]
fn files_that_come_go_and_move_are_noticed() {
    let site = site("include: [parts.*, web]")
        .with("parts/a.sls", "a: test.nop")
        .with("web/init.sls", "include: [.conf]")
        .with("web/conf.sls", "inner: test.nop")
        .with("conf.sls", "outer: test.nop");
    let (at, after) =
        (|name| site.fleet.path("states").join(name), |change: &dyn Fn()| site.after(change, &["site"]));
    assert_eq!(ids(&after(&|| drop(write(at("parts/b.sls"), "b: test.nop"))))[..3], ["a", "b", "inner"]);
    // The same text now includes another file.
    assert_eq!(ids(&after(&|| fs::rename(at("web/init.sls"), at("web.sls")).unwrap()))[2], "outer");
    assert_says(
        &after(&|| fs::remove_file(at("conf.sls")).unwrap()).stdout,
        &["Specified SLS conf in saltenv base"],
    );
}

#[test]
fn each_template_runs_once_and_in_its_order_whatever_has_changed() {
    let noting =
        |name: &str, rest: &str| format!("{{% do salt.cmd.shell('printf {name} >>OUT/order') %}}\n{rest}");
    let mut site = site(&noting("s", "include: [a, b]"));
    for (name, rest) in [("a", "include: [c]"), ("b", ""), ("c", "c: test.nop")] {
        site = site.with(&format!("{name}.sls"), &noting(name, rest));
    }
    let order = write(site.fleet.path("out/order"), "");
    site.settle();
    assert_eq!(site.out("order").unwrap(), "sacb".repeat(3));
    write(order, "");
    let site = site.with("a.sls", &noting("a", "include: [b]"));
    assert!(!ids(&site.apply()).contains(&"c".to_owned()));
    assert_eq!(site.out("order").unwrap(), "sab");
}

#[test]
fn a_mistake_in_a_late_file_is_explained_with_the_early_ones() {
    let site = site("include: [late]\ntwice: test.nop").with("late.sls", "once: test.nop");
    site.settle();
    let said = site.with("late.sls", "\n\ntwice: test.nop").printed();
    assert_says(&said, &["Detected conflicting IDs", "salt://late.sls, line 3", "salt://site.sls, line 2"]);
}

#[test]
fn the_arguments_and_options_that_shape_a_graph_are_heeded() {
    let text = "z: {test.nop: [onchanges: [y]]}\ny: test.succeed_without_changes";
    let after = |change: &dyn Fn(&Site), words: &[&str]| {
        let site = site(text).with("more.sls", "more: test.nop");
        site.after(|| change(&site), words)
    };
    let setting = |line: &'static str| {
        move |site: &Site| drop(write(site.minion.config_dir().join("minion.d/more.conf"), line))
    };
    assert_eq!(ids(&after(&|_| (), &["more,site"]))[0], "more");
    assert_eq!(ids(&after(&|_| (), &["site", "exclude=[{id: z}]"])).len(), 101);
    assert_eq!(ids(&after(&setting("state_auto_order: false"), &["site"]))[0], "filler0");
    assert_eq!(
        after(&setting("disabled_requisites: [onchanges]"), &["site"]).state("z")["comment"],
        "Success!"
    );
    assert_eq!(ids(&after(&|site| drop(site.minion.call(&["state.disable", "test.nop"])), &["site"])), ["y"]);
}

#[test]
fn a_reused_graph_still_observes_and_obeys_test() {
    let site = site("a: {file.managed: [name: OUT/a, contents: good]}");
    write(site.fleet.path("out/a"), "good\n");
    site.settle();
    write(site.fleet.path("out/a"), "evil\n");
    for (flag, left) in [("test=True", "evil\n"), ("test=False", "good\n")] {
        assert_says(&site.logged(&["site", flag]).stderr, &[REUSED]);
        assert_eq!(site.out("a").unwrap(), left);
    }
}

#[test]
fn the_warnings_of_compiling_are_repeated() {
    let run = site("exclude: [{odd: x}]\na: {test.nop: [require_in: [nobody]]}").settle();
    assert_says(&run.stderr, &["refers to 'nobody', which is no state", "Ignoring the exclude entry"]);
}

#[test]
fn a_damaged_file_is_replaced() {
    let site = site("a: {test.succeed_without_changes: [comment: right]}");
    let (expected, file) = (results(&site.settle()), site.graph_file());
    let good = fs::read(&file).unwrap();
    let with = |old: &[u8], new: &[u8]| {
        let at = good.windows(old.len()).position(|part| part == old).unwrap();
        [&good[..at], new, &good[at + old.len()..]].concat()
    };
    for bad in [vec![], good[..good.len() / 2].to_vec(), with(b"right", b"wrong")] {
        fs::write(&file, bad).unwrap();
        assert_eq!(results(&site.apply()), expected);
        assert!(fs::read(&file).unwrap() == good);
    }
}

#[test]
fn another_executable_compiles_for_itself() {
    let mut site = site("");
    site.settle();
    let other = site.fleet.path("other");
    fs::create_dir(&other).unwrap();
    // A copy made here could be open in another test's child, and so be busy.
    let mut copy = std::process::Command::new("cp");
    assert!(copy.arg(brine_testkit::executable()).arg(other.join("salt-call")).status().unwrap().success());
    site.minion = site.minion.using(&other);
    assert_eq!([(); 2].map(|()| site.logged(&["site"]).stderr.contains(REUSED)), [false, true]);
}

#[test]
fn the_file_is_private_and_goes_with_its_high_data() {
    let site = site("").with("small.sls", "small: test.nop");
    let file = site.graph_file();
    site.settle();
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(ids(&site.logged(&["site", "cache=True"])).len(), 100);
    site.logged(&["small"]);
    assert!(!file.exists());
    site.settle();
    assert_eq!(site.minion.call(&["state.clear_cache"]).local(), json!(["highstate.cache.p"]));
    assert!(!file.exists());
}

#[test]
fn data_that_yaml_does_not_settle_is_compiled_each_time() {
    let site = site("include: [other]");
    for id in ["one", "one", "two"] {
        site.fleet.write_state("other.sls", format!("#!json\n{{\"{id}\": \"test.nop\"}}"));
        assert_eq!(ids(&site.apply())[0], id);
    }
    assert!(!site.graph_file().exists());
}

#[test]
fn watch_follows_a_module_that_learns_to_react() {
    let module = "def up(name):\n    return {'name': name, 'result': True, 'changes': {}, 'comment': 'up'}\n";
    let mut site =
        site("a: test.succeed_with_changes\nb: {lamp.up: [watch: [a]]}").with("_states/lamp.py", module);
    site.minion.configure(json!({"python_interpreter": "python3"}));
    let sync = || drop(site.minion.call(&["saltutil.sync_states"]));
    sync();
    let teach = || {
        let reaction = module.replace("up(name)", "mod_watch(name, **_)").replace("'up'", "'reacted'");
        site.fleet.write_state("_states/lamp.py", format!("{module}{reaction}"));
        sync();
    };
    assert_eq!(site.after(teach, &["site"]).state("b")["comment"], "reacted");
}
