//! Compiling and reading pillar.

use brine_testkit::json;

use crate::{Site, assert_mentions};

#[test]
fn files_merge_by_the_strategy() {
    let mut site = Site::new(&[
        (
            "pillar/top.sls",
            "base:\n  solo: [order: 2, b]\n  '*': [order: 1, a]\n  's*': [ignore_missing: true, gone]\n",
        ),
        ("pillar/a.sls", "app: {list: [1, 2], a: 1, last: a}"),
        ("pillar/b.sls", "app: {list: [2, 3], last: b}"),
    ]);
    let cases = [
        (json!({}), json!({"list": [2, 3], "a": 1, "last": "b"})),
        (json!({"pillar_merge_lists": true}), json!({"list": [1, 2, 3], "a": 1, "last": "b"})),
        (json!({"pillar_source_merging_strategy": "overwrite"}), json!({"list": [2, 3], "last": "b"})),
        (json!({"pillar_source_merging_strategy": "aggregate"}), json!({"list": [2, 3], "last": "b"})),
    ];
    for (options, expected) in cases {
        site = site.with(options);
        assert_eq!(site.pillar(), json!({"app": expected}));
    }
}

#[test]
fn a_local_call_compiles_it_once_and_only_if_it_is_read() {
    let site = Site::new(&[
        ("pillar/top.sls", "base: {'*': [noted]}"),
        (
            "pillar/noted.sls",
            "{% do salt['cmd.shell']('echo once >>' ~ opts.root_dir ~ '/notes') %}role: {{ grains.role }}",
        ),
        ("states/both.sls", "{{ pillar.role }}-{{ salt['pillar.get']('role') }}: test.nop"),
    ]);
    assert_eq!(site.call(&["test.ping"]), true);
    assert!(!site.fleet.path("solo/notes").exists());
    assert_eq!(site.run(&["state.apply", "both"]).state("web-web")["result"], true);
    assert_eq!(std::fs::read_to_string(site.fleet.path("solo/notes")).unwrap(), "once\n");
}

#[test]
fn includes_take_keys_defaults_globs_and_relative_names() {
    let site = Site::new(&[
        ("pillar/top.sls", "base: {'*': [app]}"),
        (
            "pillar/app/init.sls",
            "include:\n  - .near\n  - 'more.*'\n  - user: {key: 'users:admin', defaults: {name: ann}}\nwho: own\n",
        ),
        ("pillar/app/near.sls", "include: [app.near]\nnear: {{ sls }}\nwho: included"),
        ("pillar/more/one.sls", "one: {{ grains.role }}"),
        ("pillar/more/two.sls", "{% import_yaml 'data.yaml' as data %}two: {{ data.n }}"),
        ("pillar/data.yaml", "n: 2"),
        ("pillar/user.sls", "name: {{ name }}"),
    ]);
    let expected = json!({"near": "app.near", "one": "web", "two": 2, "users": {"admin": {"name": "ann"}}, "who": "own"});
    assert_eq!(site.pillar(), expected);
    assert_eq!(site.with(json!({"pillar_includes_override_sls": true})).pillar()["who"], "included");
}

#[test]
fn environments_merge_unless_one_is_picked() {
    let site = Site::new(&[
        ("pillar/top.sls", "base: {'*': [p]}"),
        ("pillar/p.sls", "{base: 1, env: base}"),
        ("dev/top.sls", "dev: {'*': [p]}"),
        ("dev/p.sls", "env: dev"),
        ("any/qa/top.sls", "{{ saltenv }}: {'*': [p]}"),
        ("any/qa/p.sls", "env: {{ saltenv }}"),
    ])
    .with(json!({"pillar_roots": {"base": ["@/pillar"], "dev": ["@/dev"], "__env__": ["@/any/__env__"]}}));
    assert_eq!(site.pillar(), json!({"base": 1, "env": "dev"}));
    assert_eq!(site.evaluate(&["salt.pillar.get('env', pillarenv='qa')"]), json!(["qa"]));
    assert_eq!(
        site.with(json!({"saltenv": "dev", "pillarenv_from_saltenv": true})).pillar(),
        json!({"env": "dev"})
    );
}

#[test]
fn output_is_masked_and_templates_are_not() {
    let site = Site::new(&[
        ("pillar/top.sls", "base: {'*': [p]}"),
        ("pillar/p.sls", "db: {password: s3, port: 5, empty: ''}"),
    ]);
    let masked = json!({"password": "**********", "port": "**********", "empty": ""});
    assert_eq!(site.call(&["pillar.get", "db"]), masked);
    assert_eq!(site.call(&["pillar.items"]), json!({"db": masked}));
    assert_eq!(site.call(&["pillar.items", "unmask=True", "pillar={db: {port: 6}}"])["db"]["port"], 6);
    let values = site.evaluate(&[
        "salt.pillar.get('db:password')",
        "salt.pillar.get('none')",
        "salt.pillar.get('none', None)",
        "salt.pillar.get('db', {'user': 'u', 'port': 1}, merge=True)",
        "salt.pillar.item('db:port', 'none')",
        "salt.pillar.keys('db')",
        "salt.pillar.obfuscate()",
        "salt.pillar.ls()",
        "salt.pillar.filter_by({'s*': 'yes', 'default': 'no'}, 'db:password')",
        "salt.pillar.file_exists('p.sls')",
    ]);
    assert_eq!(
        values,
        json!([
            "s3", "", null, {"user": "u", "port": 5, "password": "s3", "empty": ""}, {"db:port": 5, "none": ""},
            ["password", "port", "empty"], {"db": {"password": "<str>", "port": "<int>", "empty": "<str>"}}, ["db"], "yes", true,
        ])
    );
}

#[test]
fn commands_give_pillar_before_or_after_files() {
    let site = Site::new(&[
        ("pillar/top.sls", "base: {'*': [p]}"),
        ("pillar/p.sls", "who: file\nseen: {{ pillar.get('id', 'nothing') }}"),
        ("extra.json", r#"{"json": [1]}"#),
    ])
    .with(json!({"ext_pillar": [{"cmd_yaml": "echo '{id: %s, who: command}'"}, {"cmd_json": "cat @/extra.json"}]}));
    assert_eq!(site.pillar(), json!({"who": "command", "seen": "nothing", "id": "solo", "json": [1]}));
    let site = site.with(json!({"ext_pillar_first": true, "exclude_ext_pillar": ["cmd_json"]}));
    assert_eq!(site.pillar(), json!({"who": "file", "seen": "solo", "id": "solo"}));
}

/// Salt finds a minion's nodegroups on a master only, and there by the grains that it last cached.
#[test]
fn a_file_tree_gives_keys_by_host_and_nodegroup() {
    let site = Site::new(&[
        ("tree/hosts/solo/ssh/key", "own\n"),
        ("tree/hosts/solo/ssh/key.pem", "kept\n"),
        ("tree/hosts/other/ssh/other", "not ours\n"),
        ("tree/nodegroups/front/ssh/key", "of the group\n"),
        ("tree/nodegroups/front/motd", "{{ grains.role }}"),
        ("tree/nodegroups/back/secret", "not ours\n"),
    ])
    .with(json!({
        "nodegroups": {"front": "G@role:web", "back": "db*"},
        "ext_pillar": [
            {"file_tree": {"root_dir": "@/tree", "keep_newline": ["*.pem"], "template": true, "render_default": "jinja"}},
            {"nodegroups": {"pillar_name": "groups"}},
        ],
    }));
    assert_eq!(
        site.pillar(),
        json!({"ssh": {"key": "own", "key.pem": "kept\n"}, "motd": "web", "groups": ["front"]})
    );
}

#[test]
fn a_stack_sees_and_merges_over_what_came_before() {
    let site = Site::new(&[
        ("stack/main.cfg", "core.yml\nroles/{{ __grains__.role }}*.yml\nabsent.yml\n"),
        ("stack/core.yml", "{a: [1], b: [1, 2], c: {x: 1, y: 1}, d: {x: 1}, e: {x: 1}, id: {{ minion_id }}}"),
        (
            "stack/roles/web.yml",
            "a: [{__: merge-first}, 0]\nb: [{__: remove}, 1]\nc: {__: remove, x: ~}\nd: {__: overwrite, y: 2}\n\
             e: {__: merge-first, x: 2, y: 2}\nseen: {{ __stack__.traverse(stack, 'c:y') }}\n",
        ),
    ])
    .with(json!({"ext_pillar": [{"stack": {"grains:role": {"web": "@/stack/main.cfg"}}}]}));
    let expected = json!({"a": [0, 1], "b": [2], "c": {"y": 1}, "d": {"y": 2}, "e": {"x": 1, "y": 2}, "id": "solo", "seen": 1});
    assert_eq!(site.pillar(), expected);
}

/// Salt only logs each of these, and states then run on a pillar that lacks its data.
#[test]
fn an_external_pillar_that_gives_nothing_is_an_error() {
    let site = Site::new(&[]).with(json!({"ext_pillar": [{"vault": {}}, {"cmd_json": "echo {"}]}));
    let errors = site.pillar()["_errors"].to_string();
    assert_mentions(
        &errors,
        &["Failed to load ext_pillar vault: there is no such", "Failed to load ext_pillar cmd_json"],
    );
}

#[test]
fn a_minion_gets_only_the_external_pillars_that_are_offered() {
    let site = Site::new(&[]);
    let ask = |site: &Site| site.call(&["pillar.ext", "{cmd_yaml: 'echo ran: 1'}", "unmask=True"]);
    assert_eq!(ask(&site).get("ran"), None);
    assert_eq!(ask(&site.with(json!({"on_demand_ext_pillar": ["cmd_yaml"]}))), json!({"ran": 1}));
}

/// Salt hands the id to the shell as it is.
#[test]
fn an_id_is_never_shell_code() {
    let site = Site::new(&[]).with(json!({"id": "a;echo ran: 1", "ext_pillar": [{"cmd_yaml": "true %s"}]}));
    let pillar = site.pillar();
    assert_eq!(pillar.get("ran"), None);
    assert_mentions(&pillar["_errors"].to_string(), &["cannot safely be put in a command"]);
}

#[test]
fn a_pillar_template_that_compiles_pillar_meets_a_limit() {
    let site = Site::new(&[
        ("pillar/top.sls", "base: {'*': [p]}"),
        ("pillar/p.sls", "{% do salt.pillar.items() %}a: 1"),
    ]);
    let output = site.run(&["pillar.raw"]);
    assert_eq!(output.local(), json!({"a": 1}));
    assert_mentions(&output.stderr, &["asks for pillar to be compiled"]);
}
