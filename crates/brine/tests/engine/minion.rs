//! What a run reads from and leaves on its minion.

use std::process::Command;

use brine_testkit::{Output, json, write};

use crate::{Site, assert_says, ids};

#[test]
fn the_cache_replays_the_last_high_data_until_it_is_cleared() {
    let site = Site::of("old: test.nop");
    site.apply();
    let site = site.with("site.sls", "new: test.nop");
    let cached = || ids(&site.minion.call(&["state.apply", "site", "cache=True"]));
    assert_eq!(cached(), ["old"]);
    assert_eq!(site.minion.call(&["state.clear_cache"]).local(), json!(["highstate.cache.p"]));
    assert_eq!(cached(), ["new"]);
}

#[test]
fn the_cache_is_rewritten_whenever_the_high_data_may_differ() {
    let site = Site::of("include: [a, b]")
        .with("a.sls", "{{ pillar.get('id', 'a') }}: test.nop")
        .with("b.sls", "b: test.nop");
    let cached_after = |site: &Site, words: &[&str]| {
        site.minion.call(&[&["state.apply"], words].concat());
        ids(&site.minion.call(&["state.apply", "site", "cache=True"]))
    };
    assert_eq!(cached_after(&site, &["site"]), ["a", "b"]);
    assert_eq!(cached_after(&site, &["site", "pillar={id: x}"]), ["x", "b"]);
    assert_eq!(cached_after(&site, &["a,b"]), ["a", "b"]);
    assert_eq!(cached_after(&site, &["b,a"]), ["b", "a"]);
    for id in ["one", "two"] {
        site.fleet.write_state("b.sls", format!("#!json\n{{\"{id}\": \"test.nop\"}}"));
        assert_eq!(cached_after(&site, &["b"]), [id]);
    }

    let folder = site.minion.call(&["config.get", "cachedir"]).local();
    let file = std::path::Path::new(folder.as_str().unwrap()).join("highstate.cache.p");
    let written =
        || (site.minion.call(&["state.apply", "a"]), file.metadata().unwrap().modified().unwrap()).1;
    assert_eq!(written(), written());
}

#[test]
fn a_disabled_sls_is_refused_until_it_is_enabled() {
    let site = Site::of("a: test.nop");
    assert_eq!(site.minion.call(&["state.disable", "site"]).local()["msg"], "Info: site state disabled.");
    assert_eq!(site.minion.call(&["state.list_disabled"]).local(), json!(["site"]));
    assert_says(
        &site.printed(),
        &["The state file \"site\" is currently disabled, to re-enable, run state.enable site."],
    );
    site.minion.call(&["state.enable", "site"]);
    assert_eq!(ids(&site.apply()), ["a"]);
}

#[test]
fn later_states_see_reloaded_pillar_and_grains() {
    let site = Site::new(json!({}));
    let (pillar, grains) =
        (site.fleet.write_pillar("data.sls", "n: old"), site.minion.config_dir().join("grains"));
    site.fleet.write_pillar("top.sls", "base: {'*': [data]}");
    let text = format!(
        "write: {{cmd.run: [name: 'echo n: new | tee {} {}', reload_pillar: true, reload_grains: true]}}\n\
         read: {{test.succeed_without_changes: [comment: ['__slot__:salt:pillar.get(n)', '__slot__:salt:grains.get(n)']]}}",
        pillar.display(),
        grains.display()
    );
    assert_eq!(site.with("site.sls", &text).apply().state("read")["comment"], "new\nnew");
}

#[test]
fn a_umask_reaches_only_its_own_state() {
    let run = Site::of(
        "a: {cmd.run: [name: umask]}\nb: {cmd.run: [name: umask, umask: 0077]}\nc: {cmd.run: [name: umask]}",
    )
    .apply();
    let [before, own, after] = ["a", "b", "c"].map(|id| run.state(id)["changes"]["stdout"].clone());
    assert_eq!((own, after), (json!("0077"), before));
}

#[test]
fn a_locked_environment_cannot_be_changed() {
    let site = Site::new(json!({"saltenv": "base", "lock_saltenv": true})).with("site.sls", "a: test.nop");
    assert_says(&site.minion_says(&["state.apply", "site", "saltenv=dev"]), &["lock_saltenv is enabled"]);
}

#[test]
fn a_package_runs_with_its_own_files_and_pillar() {
    let site = Site::of("");
    let (folder, package) = (site.fleet.path("package"), site.fleet.path("package.tgz"));
    let chunk = json!({
        "state": "file", "fun": "managed", "__id__": "a", "__env__": "base", "template": "jinja",
        "name": site.fleet.path("out/made"), "source": "salt://template",
    });
    write(folder.join("lowstate.json"), json!([chunk]).to_string());
    write(folder.join("pillar.json"), r#"{"word": "packed"}"#);
    write(folder.join("base/template"), "{{ pillar.word }}");
    assert_eq!(
        Output::of(Command::new("tar").arg("czf").arg(&package).arg("-C").arg(&folder).arg(".")).code,
        0
    );
    let digest = Output::of(Command::new("sha256sum").arg(&package)).stdout;
    let apply = |digest: &str| site.minion.call(&["state.pkg", &package.to_string_lossy(), digest, "sha256"]);
    assert_eq!((apply("wrong").local(), site.out("made")), (json!({}), None));
    assert_eq!((apply(&digest[..64]).code, site.out("made")), (0, Some("packed".into())));
}
