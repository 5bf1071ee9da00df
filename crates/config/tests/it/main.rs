use std::fmt::Write;
use std::fs;
use std::path::Path;

use brine_config::{Options, Role, load, opt};
use brine_text::codec;
use brine_value::{Dict, Result, Value, dict};
use tempfile::TempDir;

/// A scratch `root_dir`. The files are under its `etc/salt`.
struct Root(TempDir);

impl Root {
    fn with<T: AsRef<[u8]>>(files: &[(&str, T)]) -> Self {
        let root = Self(tempfile::tempdir().unwrap());
        for (name, contents) in files {
            let path = root.0.path().join("etc/salt").join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, contents).unwrap();
        }
        root
    }

    fn load_with(&self, role: Role, flags: Dict) -> Result<Options> {
        flags.insert("root_dir", self.0.path());
        load(role, Some(&self.0.path().join("etc/salt")), &flags)
    }

    fn load(&self, role: Role) -> Options {
        self.load_with(role, Dict::new()).unwrap()
    }

    /// The text, with this root written as `ROOT`.
    fn shorten(&self, text: impl ToString) -> String {
        text.to_string().replace(self.0.path().to_str().unwrap(), "ROOT")
    }

    fn show(&self, role: Role, name: &str) -> String {
        self.shorten(self.load(role).value(name).unwrap())
    }
}

#[test]
fn every_default_has_its_declared_type() {
    for role in [Role::Master, Role::Minion] {
        let defaults = Options::from_dict(role, &Dict::new()).unwrap();
        assert_eq!(defaults.get(opt::PKI_DIR), Path::new("/etc/salt/pki").join(role.name()));
        defaults.with(&defaults.to_dict()).unwrap();
    }
}

#[test]
fn included_files_merge_with_each_other_and_replace_the_main_file() {
    let root = Root::with(&[
        ("minion", "mine: {main: 1}\nlast: main\ninclude: [extra/*, missing]\n"),
        ("minion.d/a.conf", "mine: {roles: [web]}\nlast: a\n"),
        ("minion.d/b.conf", "mine: {roles: [db], b: 1}\n"),
        ("minion.d/.hidden.conf", "mine: {hidden: 1}\n"),
        ("minion.d/c.conf.bak", "mine: {backup: 1}\n"),
        ("extra/one", "last: one\ninclude: ../nested\n"),
        ("nested", "last: nested\n"),
    ]);
    assert_eq!(root.show(Role::Minion, "mine"), "{'roles': ['web', 'db'], 'b': 1}");
    assert_eq!(root.show(Role::Minion, "last"), "nested");
    assert_eq!(
        root.shorten(root.load(Role::Minion).warnings().join("\n")),
        "ROOT/etc/salt/minion, line 3: \"include\" path/glob 'missing' matches no files"
    );
}

#[test]
fn paths_go_under_the_root_but_flags_do_not() {
    let root = Root::with(&[
        (
            "master",
            "cachedir: /c\nlog_file: udp://logs:514\nautosign_file: sign\nsock_dir: /run/salt/far-too-long\n",
        ),
        ("minion", "id: web1\nappend_minionid_config_dirs: [pki_dir]\nlog_dir: /logs\n"),
    ]);
    for (role, name, expected) in [
        (Role::Master, "pki_dir", "ROOT/etc/salt/pki/master"),
        (Role::Master, "token_dir", "ROOT/c/tokens"),
        (Role::Master, "sock_dir", "ROOT/c/.salt-unix"),
        (Role::Master, "autosign_file", "ROOT/sign"),
        (Role::Master, "log_file", "udp://logs:514"),
        (Role::Minion, "pki_dir", "ROOT/etc/salt/pki/minion/web1"),
        (Role::Minion, "log_file", "ROOT/logs/minion"),
        (Role::Minion, "file_roots", "{'base': ['/srv/salt', '/srv/spm/salt']}"),
    ] {
        assert_eq!(root.show(role, name), expected);
    }
    let flagged = root.load_with(Role::Minion, dict! { "log_file" => "/tmp/log" }).unwrap();
    assert_eq!(flagged.value("log_file").unwrap(), "/tmp/log");
}

/// Salt serves nothing from a folder that is not in a list.
#[test]
fn roots_expand_wildcards_and_take_a_lone_folder() {
    let root = Root::with(&[("trees/b/top.sls", ""), ("trees/a/top.sls", "")]);
    let folder = root.0.path().join("etc/salt");
    fs::write(
        folder.join("master"),
        format!("file_roots:\n  1: [{}/trees/*]\n  dev: /dev-tree\n", folder.display()),
    )
    .unwrap();
    assert_eq!(
        root.show(Role::Master, "file_roots"),
        "{'1': ['ROOT/etc/salt/trees/a', 'ROOT/etc/salt/trees/b'], 'dev': ['/dev-tree']}"
    );
}

#[test]
fn the_id_is_configured_or_cached_or_guessed() {
    assert_eq!(
        Root::with(&[("minion", "id: 12\nappend_domain: a.org\n")]).show(Role::Minion, "id"),
        "12.a.org"
    );
    for encoding in ["utf-8", "utf-8-sig", "utf-16"] {
        let root = Root::with(&[("minion_id", codec::encode("web1\r\n", encoding, "strict").unwrap())]);
        assert_eq!([root.show(Role::Minion, "id"), root.show(Role::Master, "id")], ["web1", "web1_master"]);
    }
    let root = Root::with(&[("minion", "")]);
    let guessed = root.show(Role::Minion, "id");
    assert_eq!(fs::read_to_string(root.0.path().join("etc/salt/minion_id")).unwrap(), guessed);
}

#[test]
fn files_may_come_from_other_systems() {
    for encoding in ["utf-8-sig", "utf-16", "utf-32"] {
        let text =
            codec::encode("# café\r\nid: web1\r\nkeysize: '4096'\r\ncachedir:\r\n", encoding, "strict")
                .unwrap();
        let options = Root::with(&[("minion", text)]).load(Role::Minion);
        assert_eq!((options.get(opt::ID).as_str(), options.get(opt::KEYSIZE)), ("web1", 4096));
        assert!(options.get(opt::CACHEDIR).ends_with("var/cache/salt/minion"));
    }
}

#[test]
fn mistakes_are_named_by_file_line_and_cause() {
    let cases: [(&[u8], &str); 9] = [
        (b"a: 1\n\tb: 2\n", "line 2, column 1: while scanning a plain scalar, found a tab character"),
        (b"a: 1\na: 2\n", "line 2, column 1: while constructing a mapping, found conflicting ID 'a'"),
        (b"\nmaster:salt\n", "line 2: expected lines of the form 'name: value'"),
        (b"a: 1\n# caf\xe9\n", "line 2: byte 0xe9 is not valid UTF-8"),
        (b"\nkeysize: big\n", "line 2: option 'keysize': expected an integer, not str"),
        (b"test: maybe\n", "line 1: option 'test': expected True or False, not str"),
        (b"id: ../x\n", "line 1: option 'id': \"../x\" is not a valid minion id"),
        (b"user: sdb://a/b\n", "line 1: option 'user': sdb:// values are not implemented"),
        (b"include: ../minion\n", "line 1: ROOT/etc/salt/minion.d/../minion includes itself"),
    ];
    for (text, expected) in cases {
        let root = Root::with(&[("minion", &b""[..]), ("minion.d/a.conf", text)]);
        let message = root.shorten(root.load_with(Role::Minion, Dict::new()).unwrap_err());
        assert!(message.contains(&format!("ROOT/etc/salt/minion.d/a.conf, {expected}")), "{message}");
    }
}

/// Salt takes any quoted text as true, but for these two options.
#[test]
fn a_quoted_false_is_false() {
    let options = Root::with(&[("master", "test: 'False'\nopen_mode: 'False'\nauto_accept: 'True'\n")])
        .load(Role::Master);
    for name in ["test", "open_mode", "auto_accept"] {
        assert_eq!(options.value(name), Some(Value::Bool(false)));
    }
    assert_eq!(options.warnings().len(), 3);
}

#[test]
fn only_salts_own_options_that_were_changed_are_unimplemented() {
    let text = "my_key: 1\nworker_pools: {a: 1}\nsearch: ''\nthorium_top: other.sls\nfips_mode: true\nssh_port: '22'\n";
    let root = Root::with(&[("master", text)]);
    let options = root.load(Role::Master);
    let found: Vec<_> =
        options.unimplemented().iter().map(|it| (&*it.name, it.place.line, it.restricts_access)).collect();
    assert_eq!(found, [("thorium_top", 4, false), ("fips_mode", 5, true)]);
}

#[test]
fn the_table_of_options_is_fresh() {
    let mut page = String::from(
        "# Options\n\nBrine acts on these options. [Configuration](configuration.md) tells what happens to the others.\n\
         To regenerate this page, run `BRINE_BLESS=1 cargo test -p brine-config`.\n\n\
         | Option | Default | Meaning |\n| --- | --- | --- |\n",
    );
    let mut declared: Vec<_> = opt::declared().collect();
    declared.sort_by_key(|option| option.name);
    for option in declared {
        let default = |role: Role| {
            let value =
                role.default_for(option.name).filter(|value| !value.is_none() && value.length() != Some(0));
            value.map(|value| format!("`{value}`"))
        };
        let shown = match (default(Role::Master), default(Role::Minion)) {
            _ if option.name == opt::USER.name => "The current account".into(),
            (Some(master), Some(minion)) if master != minion => format!("Master: {master}. Minion: {minion}"),
            (master, minion) => master.or(minion).unwrap_or_default(),
        };
        let [shown, doc] = [&shown, option.doc.trim()].map(|cell| cell.replace('|', "\\|"));
        writeln!(page, "| `{}` | {shown} | {doc} |", option.name).unwrap();
    }
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/options.md");
    if std::env::var_os("BRINE_BLESS").is_some() {
        fs::write(&path, &page).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == page,
        "docs/options.md is stale; run this test with BRINE_BLESS=1"
    );
}
