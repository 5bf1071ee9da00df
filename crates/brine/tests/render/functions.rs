//! The functions that templates lean on.

use std::os::unix::fs::PermissionsExt;

use brine_testkit::{Output, json};

use crate::Site;

#[test]
fn merges_copy_or_change_as_in_salt() {
    let site = Site::new(&[]);
    let printed = site.jinja(
        "{% set d = {'a': {'x': [1]}} %}{% set more = {'a': {'x': [2], 'y': 2}, 'b': 1} %}\
         {{ salt.slsutil.merge(d, more, merge_lists=True) }} {{ salt.slsutil.merge(d, more, 'list') }} {{ d }}\n\
         {% do salt.defaults.merge(d, {'c': 1}) %}{% do salt.slsutil.update(d, {'a': {'z': 1}}, False) %}{{ d }}\n\
         {{ salt.defaults.update({'n': {'l': [2]}, 'm': None}, {'l': [1]}) }} {{ salt.slsutil.merge_all([d, {'c': 2}]) }}",
    );
    let expected = "{'a': {'x': [1, 2], 'y': 2}, 'b': 1} {'a': [{'x': [1]}, {'x': [2], 'y': 2}]} {'a': {'x': [1]}}\n\
                    {'a': {'z': 1}, 'c': 1}\n{'n': {'l': [1, 2]}, 'm': {'l': [1]}} {'a': {'z': 1}, 'c': 2}";
    assert_eq!(printed, expected);
}

#[test]
fn serializers_write_what_salt_writes() {
    let values = Site::new(&[]).evaluate(&[
        "salt.slsutil.serialize('yaml', {'k': odict(b='é', a=[1])})",
        "salt.slsutil.serialize('yaml', {'k': {'b': 'é', 'a': [1]}}, default_flow_style=False, allow_unicode=True)",
        "salt.slsutil.serialize('yaml', 'word')",
        "salt.slsutil.serialize('json', {'b': 'é', 'a': [1]}, indent=1, sort_keys=True)",
        "salt.slsutil.serialize('configparser', {'s': {'Key': 1, 'm': 'a\\nb'}, 'DEFAULT': {'d': True}})",
        "salt.slsutil.deserialize('configparser', '[DEFAULT]\\nr = /x\\n[s]\\n; note\\nP: %(r)s/y\\n  more\\n')",
        "salt.slsutil.deserialize('yaml', 'a: [1, yes]')",
    ]);
    assert_eq!(
        values,
        json!([
            "k:\n  a: [1]\n  b: \"\\xE9\"",
            "k:\n  a:\n  - 1\n  b: é",
            "word",
            "{\n \"a\": [\n  1\n ],\n \"b\": \"é\"\n}",
            "[DEFAULT]\nd = True\n\n[s]\nkey = 1\nm = a\n\tb\n\n",
            {"s": {"r": "/x", "p": "/x/y\nmore"}},
            {"a": [1, true]},
        ])
    );
}

#[test]
fn toml_is_laid_out_as_pythons_package_does() {
    let data =
        "{'t': {'u': {'n': 1}, 's': 'a\"b'}, 'l': [1, 2], 'none': None, 'rows': [{'x': True}, {'x': False}]}";
    let expected =
        "l = [ 1, 2,]\n[[rows]]\nx = true\n\n[[rows]]\nx = false\n\n[t]\ns = \"a\\\"b\"\n\n[t.u]\nn = 1\n";
    assert_eq!(Site::new(&[]).jinja(&format!("{{{{ salt.slsutil.serialize('toml', {data}) }}}}")), expected);
}

#[test]
fn a_banner_is_wrapped_and_centred() {
    let banner =
        Site::new(&[]).call(&["slsutil.banner", "width=16", "title=Top", "text=do not hand-edit this"]);
    let lines = [
        "################",
        "#              #",
        "#     Top      #",
        "#              #",
        "# do not hand- #",
        "# edit this    #",
        "################",
    ];
    assert_eq!(banner, lines.join("\n"));
}

#[test]
fn the_state_tree_can_be_searched_and_imported() {
    let site = Site::new(&[
        ("states/app/defaults.yaml", "db: {port: 5}"),
        ("states/app/map.jinja", "{% set app = {'role': grains.role} %}"),
        ("states/app/deep/init.sls", ""),
    ]);
    let values = site.evaluate(&[
        "salt.slsutil.findup('app/deep', ['nothing', 'map.jinja'])",
        "[salt.slsutil.file_exists('app'), salt.slsutil.dir_exists('app'), salt.slsutil.path_exists('app/map.jinja')]",
        "salt.defaults.get('app:db:port')",
        "salt.jinja.load_map('app/map.jinja', 'app')",
        "salt.jinja.import_yaml('app/defaults.yaml')",
        "salt.slsutil.renderer(string='a: {{ n }}', n=1)",
    ]);
    assert_eq!(
        values,
        json!(["app/map.jinja", [false, true, true], 5, {"role": "web"}, {"db": {"port": 5}}, {"a": 1}])
    );
}

#[test]
fn targets_can_be_asked_about() {
    let values = Site::new(&[]).evaluate(&[
        "[salt.match.glob('so*'), salt.match.glob('so*', 'db1'), salt.match.list('a,solo'), salt.match.pcre('s.l')]",
        "[salt.match.grain('role|web', '|'), salt.match.compound('G@role:db or solo'), salt.match.compound('( and')]",
        "salt.match.filter_by({'db*': {'a': 1}, 'G@role:web': {'a': 2}}, merge={'b': 3})",
        "salt.match.filter_by({'db*': 1, 'default': 2})",
        "salt.match.search_by({'x': ['db1', 'solo'], 'y': ['db1']})",
    ]);
    assert_eq!(values, json!([[true, false, true, true], [true, true, false], {"a": 2, "b": 3}, 2, ["x"]]));
}

#[test]
fn the_data_store_and_a_masterless_mine_outlast_a_call() {
    let site = Site::new(&[]);
    site.evaluate(&["salt.data.update('k', 'v')", "salt.mine.send('grains.get', 'role')"]);
    let values = site.evaluate(&[
        "salt.data.get('k')",
        "salt.mine.get('*', 'grains.get')",
        "salt.mine.get('db*', 'grains.get')",
    ]);
    assert_eq!(values, json!(["v", {"solo": "web"}, {}]));
}

#[test]
fn an_alternative_that_does_not_exist_is_false() {
    let values = Site::new(&[]).evaluate(&[
        "salt.alternatives.show_current('no-such-alternative')",
        "salt.alternatives.check_installed('no-such-alternative', '/bin/sh')",
    ]);
    assert_eq!(values, json!([false, false]));
}

#[test]
fn dig_answers_are_shaped_as_salts() {
    let dig = "#!/bin/sh\ncase \"$*\" in\n*none*) ;;\n*-x*|*CNAME*|*NS*) echo web.test. ;;\n*MX*) echo 10 web.test. ;;\n\
               *TXT*) echo '\"v=spf1 ip4:192.0.2.0/24 -all\"' ;;\n*SPF*) ;;\n*AAAA*) echo 2001:db8::1 ;;\n\
               *) echo alias.test.; echo 192.0.2.1 ;;\nesac\n";
    let calls = "{% set d = salt.dig %}{{ [d.A('h'), d.AAAA('h'), d.PTR('192.0.2.1'), d.CNAME('h'), d.NS('h'), \
                 d.MX('h', True), d.SPF('h'), d.TXT('none'), d.A('none')] }}";
    let site = Site::new(&[("tools/dig", dig), ("states/calls", calls)]);
    std::fs::set_permissions(site.path("tools/dig"), PermissionsExt::from_mode(0o755)).unwrap();
    let mut command = site.minion.command("salt-call");
    command.env("PATH", site.path("tools")).args([
        "--out=json",
        "slsutil.renderer",
        "salt://calls",
        "default_renderer=jinja",
    ]);
    let expected = "[['192.0.2.1'], ['2001:db8::1'], ['web.test.'], 'web.test.', ['192.0.2.1'], \
                    [['10', '192.0.2.1']], ['192.0.2.0/24'], [''], []]";
    assert_eq!(Output::of(&mut command).local(), expected);
}
