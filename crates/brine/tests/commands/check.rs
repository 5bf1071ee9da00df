//! `brine check`.

use std::collections::BTreeMap;
use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;

use brine_testkit::{Fleet, Json, Output, executable, json, write};

/// Runs in the fleet's folder, so that paths in the report are relative to it.
fn check(fleet: &Fleet, words: &[&str]) -> Output {
    let mut command = Command::new(executable());
    command.current_dir(fleet.path("").canonicalize().unwrap()).env_remove("BRINE_PYTHON_FALLBACK");
    // An interpreter without Salt, whatever is installed.
    let python = if words.contains(&"python") { "python3" } else { "/bin/false" };
    Output::of(command.env("BRINE_PYTHON", python).arg("check").args(words))
}

fn report(fleet: &Fleet, words: &[&str]) -> Json {
    let ran = check(fleet, &[words, &["--out=json"]].concat());
    assert_eq!(ran.code, i32::from(ran.json()["summary"]["error"] != 0), "{ran:#?}");
    ran.json()
}

fn place(place: &Json) -> String {
    format!("{}:{}", place["file"].as_str().unwrap(), place["line"].as_u64().unwrap_or(0))
}

/// The findings must be just these: each is `SEVERITY FILE:LINE`, and a part of the message.
#[track_caller]
fn expect(report: &Json, expected: &[(&str, &str)]) {
    let mut found = Vec::new();
    for finding in report["findings"].as_array().unwrap() {
        let (severity, message) =
            (finding["severity"].as_str().unwrap(), finding["message"].as_str().unwrap());
        found.extend(
            finding["places"]
                .as_array()
                .unwrap()
                .iter()
                .map(|at| (format!("{severity} {}", place(at)), message)),
        );
    }
    let mut lacking = expected.to_vec();
    found.retain(|(at, message)| {
        let known = lacking.iter().position(|(place, part)| place == at && message.contains(part));
        known.map(|index| lacking.remove(index)).is_none()
    });
    assert!(found.is_empty() && lacking.is_empty(), "not expected: {found:#?}\nnot found: {lacking:#?}");
}

/// `SUPPORT FILE:LINE` of the first use of something.
fn used(report: &Json, kind: &str, name: &str) -> String {
    let found = report["uses"].as_array().unwrap().iter().find(|it| it["kind"] == kind && it["name"] == name);
    found.map_or("unused".into(), |it| {
        format!("{} {}", it["support"].as_str().unwrap(), place(&it["places"][0]))
    })
}

fn snapshot(folder: &Path, all: &mut BTreeMap<PathBuf, std::time::SystemTime>) {
    for entry in fs::read_dir(folder).unwrap().flatten() {
        all.insert(entry.path(), entry.metadata().unwrap().modified().unwrap());
        if entry.file_type().unwrap().is_dir() {
            snapshot(&entry.path(), all);
        }
    }
}

/// A configuration folder `etc` whose master serves the fleet's trees. `more` starts at line 4.
fn master(fleet: &Fleet, more: &str) {
    let root = fleet.path("").canonicalize().unwrap();
    let roots =
        format!("file_roots: {{base: [{0}/states]}}\npillar_roots: {{base: [{0}/pillar]}}", root.display());
    write(fleet.path("etc/master"), format!("root_dir: {}\n{roots}\n{more}", root.display()));
}

#[test]
fn each_use_is_native_python_or_unsupported_in_every_branch() {
    let fleet = Fleet::new();
    fleet.write_state(
        "_modules/mine2.py",
        "import salt.crypt\n__virtualname__ = 'own'\ndef hello():\n    return __salt__['no.such']()\n",
    );
    fleet.write_state("_states/motd.py", "def present(name, text):\n    pass\n");
    fleet.write_state("_engines/bot.py", "");
    fleet.write_state("code.sls", "#!py\ndef run():\n    return {}\n");
    fleet.write_state("map.yaml", "a: {{ salt.grains.get('os', nothing=1) if false }}");
    fleet.write_state(
        "web.sls",
        "\
{% import_yaml 'map.yaml' as map %}
a:
  file.managed:
    - name: /a
    - make_dirs: True
    - contents: {{ salt.own.hello() }}
b: {motd.present: [{text: hi}]}
c: {postgres_user.present: []}
d: {test.nop: [{unless: [{fun: file.exsts}]}]}
e: {group.present: [{gidd: 5}, {system: '__slot__:salt:test.ture()'}]}
{% if grains.os == 'Plan 9' %}
{% set x = [1,
   salt['plan9.boot']() | no_filter] %}
f:
  docker_container.running:
    - image: x
{% elif 'other.thing' in salt %}{{ salt['other.thing']() }}
{% endif %}
",
    );
    let report = report(&fleet, &["states"]);
    expect(
        &report,
        &[
            ("error states/web.sls:9", "function file.exsts is unsupported"),
            (
                "error states/web.sls:10",
                "group.present:gidd is unsupported: the state would fail. Did you mean 'gid'?",
            ),
            ("error states/web.sls:10", "Did you mean 'test.true'?"),
            ("warning states/web.sls:5", "file.managed:make_dirs has no effect. Did you mean 'makedirs'?"),
            ("warning states/web.sls:8", "postgres_user.present needs Salt's Python package"),
            ("warning states/web.sls:13", "function plan9.boot is unsupported"),
            ("warning states/web.sls:13", "filter no_filter is unsupported"),
            ("warning states/web.sls:15", "state docker_container.running is unsupported"),
            ("warning states/map.yaml:1", "argument grains.get:nothing is unsupported"),
            ("warning states/_modules/mine2.py:1", "import salt.crypt needs Salt's"),
            ("warning states/_modules/mine2.py:4", "function no.such is unsupported"),
            ("warning states/_engines/bot.py:0", "runs no extensions of this kind"),
        ],
    );
    for (kind, name, expected) in [
        ("state", "file.managed", "native states/web.sls:3"),
        ("argument", "file.managed:contents", "native states/web.sls:6"),
        ("function", "own.hello", "python states/web.sls:6"),
        ("state", "motd.present", "python states/web.sls:7"),
        ("argument", "motd.present:text", "python states/web.sls:7"),
        ("renderer", "py", "python states/code.sls:1"),
        ("function", "other.thing", "unused"),
    ] {
        assert_eq!(used(&report, kind, name), expected, "{name}");
    }
    assert_eq!((&report["format"], &report["withheld"]), (&json!(1), &json!(["python"])));
}

#[test]
fn faults_count_by_whether_the_minion_would_meet_them() {
    let fleet = Fleet::new();
    fleet.write_state(
        "top.sls",
        "base:\n  '*': [a, guess]\n  'role:db':\n    - match: grain\n    - db\n  other: [gone]\n",
    );
    fleet.write_state("a.sls", "a:\n  test.nop:\n    - require:\n      - pkg: nowhere\nconf:\n  file.managed:\n    - source: salt://conf\n    - template: jinja\n    - context: {port: 1}\n");
    fleet.write_state("conf", "{{ port }}\n{{ prot }}");
    fleet.write_state("guess.sls", "g{{ salt['cmd.run']('false') }}: test.nop");
    fleet.write_state("db.sls", "db:\n  test.nop:\n    - name: {{ pillar.db.name }}");
    fleet.write_state(
        "needs.sls",
        "n: {test.nop: [{require: [a]}]}\nm: {test.nop: [{require_in: [{test: nowhere}]}]}",
    );
    fleet.write_state("syntax.sls", "\n{% if %}");
    fleet.write_state("yaml.sls", "a:\n\tb: c");
    fleet.write_state("cycle.sls", "x: {test.nop: [{require: [y]}]}\ny: {test.nop: [{require: [x]}]}");
    fleet.write_state("types.sls", "t:\n  file.symlink:\n    - force: True");
    let mut expected = vec![
        ("error states/top.sls:6", "No matching sls found for 'gone'"),
        ("error states/a.sls:3", "Referenced state does not exist"),
        ("error states/conf:2", "'prot' is undefined; Did you mean 'port'?"),
        ("error states/syntax.sls:2", "Jinja syntax error"),
        ("error states/yaml.sls:2", "cannot start any token"),
        ("error states/cycle.sls:2", "Recursive requisites"),
        ("warning states/types.sls:2", "missing 1 required positional argument: 'target'"),
        ("warning states/needs.sls:2", "nowhere"),
    ];
    let (db, web) = (["states", "--grains", "{role: db}"], ["states", "--grains", "{role: web}"]);
    let unchecked = ("unchecked states/db.sls:3", "has no attribute 'db'");
    expect(&report(&fleet, &web), &[&expected[..], &[unchecked]].concat());
    let pillar = write(fleet.path("given.sls"), "db: {name: {{ grains.role }} }");
    expect(&report(&fleet, &[&db[..], &["--pillar", pillar.to_str().unwrap()]].concat()), &expected);
    // What a file that does not render would have declared is unknown.
    expected[1] = ("error states/db.sls:3", "has no attribute 'db'");
    expect(&report(&fleet, &db), &expected);
}

#[test]
fn without_a_top_file_only_what_no_data_could_mend_is_an_error() {
    let fleet = Fleet::new();
    let managed = |source: &str| format!("/a:\n  file.managed:\n    - source: {source}");
    fleet.write_state("fixed.sls", managed("salt://{{ sls }}/files/gone"));
    fleet.write_state("chosen.sls", managed("[salt://{{ grains.id }}/files/a, salt://default/files/a]"));
    fleet.write_state(
        "loop.sls",
        "include:\n{% for name in pillar.get('all', []) %}\n  - {{ name }}\n{% endfor %}",
    );
    fleet.write_state("needs.sls", "a: {test.nop: [{require: [{pkg: gone}]}]}");
    fleet.write_state("test/pillar.sls", "app:\n  port: 80");
    let expected = [
        ("error states/fixed.sls:3", "There is no salt://fixed/files/gone"),
        ("error states/needs.sls:1", "(pkg: gone)"),
        ("warning states/chosen.sls:3", "nor any other"),
        ("warning states/loop.sls:1", "not formed as a list"),
        ("unchecked states/test/pillar.sls:0", "does not seem to hold states"),
    ];
    expect(&report(&fleet, &["states"]), &expected);
}

#[test]
fn nothing_is_run_written_or_asked_unless_it_is_allowed() {
    let fleet = Fleet::new();
    let (out, server) = (fleet.path("out").display().to_string(), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("http://{}/", server.local_addr().unwrap());
    let touch = |name: &str| format!("open('{out}/{name}', 'w')\n");
    master(
        &fleet,
        &format!(
            "fileserver_backend: [roots, gitfs]\ngitfs_remotes: ['{url}']\nmaster_tops: {{ext_nodes: touch {out}/tops}}\n\
         ext_pillar: [{{cmd_yaml: touch {out}/ext}}, {{own: x}}, {{git: ['main {url}']}}]"
        ),
    );
    write(fleet.path("etc/minion"), format!("root_dir: {out}\nmaster: 127.0.0.1\nenable_fqdns_grains: True"));
    fleet.write_pillar("top.sls", "base: {'*': [secret]}");
    fleet.write_pillar(
        "secret.sls",
        "#!yaml|gpg\nkey: |\n  -----BEGIN PGP MESSAGE-----\n  x\n  -----END PGP MESSAGE-----",
    );
    fleet.write_state("_grains/own.py", touch("grains"));
    fleet.write_state("_pillar/own.py", touch("pillar") + "def ext_pillar(*args):\n    return {}");
    fleet.write_state("_modules/own.py", touch("module") + "def f():\n    pass");
    fleet.write_state("code.sls", format!("#!py\n{}def run():\n    return {{}}", touch("py")));
    let calls = [
        format!("salt['cmd.run']('touch {out}/cmd')"),
        format!("salt['file.' ~ 'touch']('{out}/computed')"),
        format!("salt.slsutil.renderer(string=\"{{{{ salt.file.mkdir('{out}/nested') }}}}\")"),
        format!("salt.slsutil.renderer('{url}')"),
        format!("salt.cp.get_file_str(path='{url}')"),
        format!("['{url}'] | map('http_query') | list"),
        format!("'127.0.0.1' | dns_check({})", server.local_addr().unwrap().port()),
        "salt.grains.setval('a', 1)".into(),
        "salt.own.f()".into(),
    ];
    let calls: String = calls.iter().map(|call| format!("{{% do {call} %}}\n")).collect();
    let slot = format!(
        "a: {{test.nop: [{{name: '__slot__:salt:file.touch({out}/slot)'}}, {{onlyif: touch {out}/guard}}]}}"
    );
    fleet.write_state("all.sls", calls + &slot);

    let (mut before, mut after) = Default::default();
    snapshot(&fleet.path(""), &mut before);
    let withheld = json!([
        "cmd.run",
        "cmd.run_stdout",
        "cp.get_file_str",
        "dns_check",
        "file.mkdir",
        "file.touch",
        "git",
        "gpg",
        "grains.setval",
        "http_query",
        "python",
        "slsutil.renderer",
    ]);
    // With anything allowed the kernel refuses nothing, so the second run tries the lists alone.
    for (allowed, is_confined) in [(&[][..], true), (&["--allow", "test.sleep"], false)] {
        let report = report(&fleet, &[&["-c", "etc"], allowed].concat());
        assert_eq!(
            (&report["withheld"], &report["confined"]),
            (&withheld, &json!(is_confined)),
            "{report:#}"
        );
        expect(&report, &[("unchecked etc/master:4", "gitfs were not read")]);
    }
    snapshot(&fleet.path(""), &mut after);
    assert_eq!(before, after);
    server.set_nonblocking(true).unwrap();
    assert!(server.accept().is_err());

    report(&fleet, &["states", "--allow", "cmd.*", "--allow", "python"]);
    let mut made: Vec<_> = fs::read_dir(&out).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    made.sort();
    assert_eq!(made, ["cmd", "grains", "module", "py"]);
    assert!(!fleet.path("states/_modules/__pycache__").exists());
}

#[test]
fn options_and_what_they_name_are_checked_with_their_lines() {
    let fleet = Fleet::new();
    master(
        &fleet,
        "transport: tcp\nworker_threads: 9\nauto_acept: True\nmy_own: 1\npublish_port: many\ninclude: more.conf",
    );
    write(
        fleet.path("etc/more.conf"),
        "peer: {'(': [test.ping]}\nfileserver_backend: [roots, s3fs]\next_pillar: [{nowhere: 1}]",
    );
    write(
        fleet.path("etc/master.d/a.conf"),
        "reactor: [{'a/*': [salt://react.sls, /no/file.sls]}]\nschedule: {j: {function: cloud.query, hours: 1}}",
    );
    write(
        fleet.path("etc/minion"),
        "master: 127.0.0.1\nsudo_user: ann\nbeacons: {load: 1, ps: []}\nmine_functions: {ip: {mine_function: network.ip_adrs}}",
    );
    write(fleet.path("etc/proxy"), "master: 127.0.0.1");
    write(fleet.path("etc/proxy.d/switch/a.conf"), "proxy: {proxytype: telnet}");
    fleet.write_state("react.sls", "a:\n  local.state.apply:\n    - tgt: {{ data.id }}\nb:\n  wheel.config.apply: []\nc:\n  local.test.ping: []");
    fleet.write_state("orch.sls", "a:\n  salt.runner:\n    - name: manage.upp\nb: {salt.state: [{tgt: x}, {highstate: True}, {ssh: True}]}");
    fleet.write_pillar("top.sls", "base:\n  '*': [broken]\n  db: [gone]");
    fleet.write_pillar("broken.sls", "password: hunter2\na: [b\nc: d");
    let report = report(&fleet, &["-c", "etc"]);
    expect(
        &report,
        &[
            ("error etc/master:4", "option transport is unsupported"),
            ("warning etc/master:6", "Did you mean 'auto_accept'?"),
            ("error etc/master:8", "option 'publish_port'"),
            ("error etc/more.conf:1", "peer for '('"),
            ("error etc/more.conf:2", "fileserver_backend=s3fs"),
            ("error etc/more.conf:3", "ext_pillar:nowhere"),
            ("error etc/master.d/a.conf:1", "There is no /no/file.sls"),
            ("error etc/master.d/a.conf:2", "runner cloud.query"),
            ("error etc/minion:2", "it restricts access"),
            ("error etc/minion:3", "load beacon must be a list"),
            ("warning etc/minion:3", "beacon:ps needs Salt's"),
            ("error etc/minion:4", "Did you mean 'network.ip_addrs'?"),
            ("error etc/proxy.d/switch/a.conf:1", "proxy:telnet"),
            ("error states/react.sls:5", "wheel.config.apply"),
            ("error states/react.sls:7", "has no 'tgt'"),
            ("error states/orch.sls:3", "Did you mean 'manage.up'?"),
            ("error states/orch.sls:4", "salt.state:ssh"),
            ("error pillar/top.sls:3", "Specified SLS 'gone'"),
            ("error pillar/broken.sls:3", "did not find expected"),
        ],
    );
    assert_eq!(used(&report, "option", "worker_threads"), "native etc/master:5");
    assert_eq!(used(&report, "function", "state.apply"), "native states/react.sls:2");
    assert!(!report.to_string().contains("hunter2"));
}

#[test]
fn git_roots_are_read_when_allowed_and_minions_come_from_salts_cache() {
    let fleet = Fleet::new();
    write(fleet.path("repo/top.sls"), "base: {'web*': [web]}");
    write(fleet.path("repo/web.sls"), "a:\n  test.nop:\n    - name: {{ grains.port }}");
    let script = "git init -q -b master && git add . && git -c user.name=A -c user.email=a@b commit -q -m a";
    let mut git = Command::new("sh");
    git.args(["-c", script]).env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(fleet.path("repo"));
    assert_eq!(Output::of(&mut git).code, 0);
    master(
        &fleet,
        &format!("fileserver_backend: [gitfs]\ngitfs_remotes: ['file://{}']", fleet.path("repo").display()),
    );
    // `{grains: {port: 80}}` as Salt 3007 keeps it, and `{kernel: ...}` as 3008 does.
    write(fleet.path("var/cache/salt/master/minions/web1/data.p"), b"\x81\xa6grains\x81\xa4port\x50");
    write(fleet.path("var/cache/salt/master/grains/web2.p"), b"\x81\xa6kernel\xa5Linux");
    write(fleet.path("var/cache/salt/master/grains/web3.p"), b"\x81\xa6kernel\xa7Windows");
    let words = ["-c", "etc", "--allow", "git", "--minions"];
    expect(&report(&fleet, &[&words[..], &["web1"]].concat()), &[]);
    let all = report(&fleet, &[&words[..], &["*"]].concat());
    expect(
        &all,
        &[("error salt://web.sls:3", "has no attribute 'port'"), ("unchecked web3:0", "must keep Salt")],
    );
    assert_eq!(all["minions"], json!(["web1", "web2"]));
    assert!(!fleet.path("var/cache/salt/master/git.v1").exists());
}

#[test]
fn the_text_is_short_and_the_exit_code_says_how_it_went() {
    let fleet = Fleet::new();
    fleet.write_state("a.sls", "/a:\n  file.absent:\n    - mode: 1\n");
    let ran = check(&fleet, &["states", "--id", "web"]);
    let expected = "\
Checked 1 file of states and pillar, as web

             native  Python  unsupported
  renderers       2       0            0
  states          1       0            0
  arguments       0       0            1

states/a.sls:3: warning: argument file.absent:mode has no effect

0 errors, 1 warning, 0 unchecked
";
    assert_eq!((ran.code, &*ran.stdout), (0, expected));
    assert_eq!(check(&fleet, &["states", "--strict"]).code, 1);
    assert_eq!(check(&fleet, &["states", "--strict", "--exclude", "a.sls"]).code, 0);
    assert_eq!(check(&fleet, &["states", "--sls", "a,gone"]).code, 1);
    assert_eq!(check(&fleet, &["out", "--strict"]).code, 1);
    for number in 0..100 {
        fleet.write_state(&format!("many/{number}.sls"), format!("a:\n  no{number}.such:\n    - b: 1"));
    }
    let lines = |words: &[&str]| check(&fleet, words).stdout.lines().count();
    assert!(lines(&["states"]) < 50 && lines(&["states", "--all"]) > 200);
    for words in
        [&["nowhere"][..], &["-c", "out"], &["states", "--grains", "nofile"], &["states", "--pillar", "{a"]]
    {
        let refused = check(&fleet, words);
        assert!(refused.code == 64 && refused.stderr.starts_with("brine check: "), "{refused:?}");
    }
}

#[test]
fn any_line_ends_and_a_byte_order_mark_give_the_same_report() {
    let fleet = Fleet::new();
    for end in ["\n", "\r\n", "\r"] {
        let save = |name, text: &str| fleet.write_state(name, format!("\u{feff}{}", text.replace('\n', end)));
        save("_modules/own.py", "import os\ndef f():\n    pass\n");
        save("a.sls", "{% if not salt.own.f() %}\na:\n  no.such:\n    - b: 1\n{% endif %}\n");
        expect(&report(&fleet, &["states"]), &[("warning states/a.sls:3", "state no.such")]);
    }
    fleet.write_state("a.sls", b"caf\xe9: test.nop");
    expect(&report(&fleet, &["states"]), &[("error states/a.sls:0", "is not valid UTF-8")]);
}

#[test]
fn the_examples_are_clean() {
    let (fleet, examples) = (Fleet::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples"));
    let [states, pillar] = ["states", "pillar"].map(|name| examples.join(name).display().to_string());
    expect(&report(&fleet, &[&states, "--pillar-root", &pillar, "--grains", "{id: web1, role: web}"]), &[]);
}
