//! `external_auth`, tokens and each kind of rule, over the wire and through `salt -a`.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use brine_testkit::{Fleet, Json, Output, json, wait_until, write};
use brine_value::{Dict, Value, dict, list};

use crate::peer::{Site, at, same};

fn site(users: Json, more: Json) -> Site {
    let mut options = json!({"sharedsecret": "open", "external_auth": {"sharedsecret": users}});
    options.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    Site::new(options)
}

fn password(user: &str, password: &str) -> Dict {
    dict! { "eauth" => "sharedsecret", "username" => user, "password" => password }
}

fn with(load: Dict, more: &Dict) -> Dict {
    load.update(more);
    load
}

fn token(site: &Site, user: &str) -> Dict {
    dict! { "token" => at(site.clear(with(dict! { "cmd" => "mk_token" }, &password(user, "open"))), "token") }
}

/// `ok`, or the name of the refusal. The master's own key goes along, and must count for nothing.
fn outcome(site: &Site, proof: &Dict, what: &str, function: &str, arguments: Value) -> String {
    let load = dict! { "fun" => function, "arg" => arguments };
    let reply = match what.strip_prefix('@') {
        Some(command) => site.command(command, with(load, proof)),
        None => site.publish(what, "glob", with(load, &dict! { "kwargs" => proof })),
    };
    reply.get("error").map_or("ok".into(), |error| at(error, "name").to_string())
}

#[test]
fn each_kind_of_rule_allows_and_denies() {
    let by_arguments = json!({"my.run": {"args": ["a.$"], "kwargs": {"mode": "safe$"}}});
    let site = site(
        json!({
            "function": ["test.ping"], "pattern": ["pkg.*"], "everything": [".*"],
            "target": [{"web*": ["test.ping"]}], "grain": [{"G@role:web": ["test.ping"]}],
            "arguments": [{"*": [by_arguments]}], "runners": ["@runner"], "wheels": ["@wheel"], "module": ["@jobs"],
            "one": [{"@runner": ["jobs.list_jobs$"]}], "short": [{"@key": ["list_all"]}],
            "keyword": [{"@wheel": [{"key.finger": {"kwargs": {"match": "web$"}}}]}],
            "barred": [".*", "@runner"], "idle": [],
        }),
        json!({"publisher_acl_blacklist": {"users": ["barred"], "modules": ["cmd.*"]}}),
    );
    for id in ["web", "db"] {
        site.minion(id).pillar(dict! { "role" => id }, dict! {});
    }
    let (none, keywords) =
        (Value::from(list![]), |name: &str, value| dict! { "__kwarg__" => true, name => value });
    let check = |user, expected, (what, function): (&str, &str), arguments: Value| {
        assert_eq!(
            outcome(&site, &token(&site, user), what, function, arguments),
            expected,
            "{user} {what} {function}"
        );
    };
    for (user, allowed, denied) in [
        ("function", ("db", "test.ping"), ("db", "test.echo")),
        ("pattern", ("db", "pkg.install"), ("db", "file.remove")),
        ("everything", ("db", "file.remove"), ("@runner", "jobs.list_jobs")),
        ("everything", ("db", "test.ping"), ("db", "cmd.run")),
        ("target", ("web", "test.ping"), ("*", "test.ping")),
        ("grain", ("web", "test.ping"), ("db", "test.ping")),
        ("runners", ("@runner", "jobs.list_jobs"), ("@wheel", "key.list_all")),
        ("runners", ("@runner", "jobs.list_jobs"), ("web", "test.ping")),
        ("wheels", ("@wheel", "key.list_all"), ("@runner", "jobs.list_jobs")),
        ("module", ("@runner", "jobs.list_jobs"), ("@runner", "manage.present")),
        ("one", ("@runner", "jobs.list_jobs"), ("@runner", "jobs.list_jobs_filter")),
        ("short", ("@wheel", "key.list_all"), ("@wheel", "key.delete")),
    ] {
        check(user, "ok", allowed, none.clone());
        check(user, "AuthorizationError", denied, none.clone());
    }
    check("arguments", "ok", ("db", "my.run"), list!["ab", keywords("mode", "safe")].into());
    check("arguments", "AuthorizationError", ("db", "my.run"), list!["abc", keywords("mode", "safe")].into());
    check("arguments", "AuthorizationError", ("db", "my.run"), list!["ab", keywords("mode", "wild")].into());
    check("keyword", "ok", ("@wheel", "key.finger"), list![keywords("match", "web")].into());
    check("keyword", "AuthorizationError", ("@wheel", "key.finger"), list![keywords("match", "*")].into());
    check("keyword", "AuthorizationError", ("@wheel", "key.finger"), list!["*"].into());
    for user in ["barred", "idle"] {
        check(user, "AuthorizationError", ("db", "test.ping"), none.clone());
        check(user, "AuthorizationError", ("@runner", "jobs.list_jobs"), none.clone());
    }
}

#[test]
fn a_local_user_needs_a_rule_for_runners() {
    let site = Site::new(json!({"publisher_acl": {"nobody": [".*", "@jobs"]}}));
    let nobody = dict! { "key" => site.key_of("nobody") };
    let run = |proof: &Dict, what, function| outcome(&site, proof, what, function, list![].into());
    assert_eq!(run(&nobody, "@runner", "jobs.list_jobs"), "ok");
    assert_eq!(run(&nobody, "@wheel", "key.list_all"), "AuthorizationError");
    assert_eq!(run(&dict! { "key" => "wrong" }, "@wheel", "key.list_all"), "AuthenticationError");
    assert_eq!(run(&dict! {}, "@wheel", "key.list_all"), "ok");
}

#[test]
fn only_a_listed_user_with_the_right_password_gets_in() {
    let site = site(json!({"ann": [".*"]}), json!({"log_level_logfile": "debug"}));
    let (web, mut jobs) = (site.minion("web"), site.subscribe(&[""]));
    let ping = |proof: &Dict| outcome(&site, proof, "web", "test.ping", list![].into());
    let wrong = [
        password("ann", "hunter2"),
        password("ann", ""),
        password("bob", "open"),
        with(password("ann", "open"), &dict! { "eauth" => "auto" }),
        dict! { "eauth" => "sharedsecret", "username" => "ann" },
        dict! { "token" => "../.root_key" },
        dict! { "token" => () },
    ];
    std::thread::scope(|scope| {
        for proof in &wrong {
            scope.spawn(|| assert_eq!(ping(proof), "AuthenticationError", "{}", proof.len()));
        }
    });
    assert_eq!(ping(&password("ann", "open")), "ok");
    let job = Value::from(jobs.publication().open(&web.publish).unwrap().unwrap().load);
    same(at(job.clone(), "user"), "ann");
    assert!(!job.repr().contains("open") && !site.master.logs().contains("hunter2"));
}

#[test]
fn a_token_lasts_until_it_expires_is_dropped_or_loses_its_user() {
    let users = json!({"ann": [".*"], "bob": [".*"]});
    let mut site = site(users, json!({"token_expire_user_override": {"sharedsecret": ["ann"]}}));
    let look = |site: &Site, token: &Dict| site.clear(with(dict! { "cmd" => "get_token" }, token));
    let brief = |user| {
        let made =
            site.clear(with(dict! { "cmd" => "mk_token", "token_expire" => 0.1 }, &password(user, "open")));
        dict! { "token" => at(made, "token") }
    };
    let (bob, brief_ann, ann, dropped) =
        (brief("bob"), brief("ann"), token(&site, "ann"), token(&site, "ann"));
    wait_until("the token to expire", || !look(&site, &brief_ann).is_truthy());
    same(at(look(&site, &bob), "name"), "bob");
    same(site.clear(with(dict! { "cmd" => "_brine_drop_token" }, &dropped)), true);
    for file in std::fs::read_dir(site.cache("tokens")).unwrap().map(Result::unwrap) {
        let kept = format!("{:?} {}", file.file_name(), std::fs::read_to_string(file.path()).unwrap());
        assert!(kept.contains(r#""format": 1"#) && !kept.contains(&*ann.get_str("token").unwrap()), "{kept}");
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }

    site.master.kill();
    site.master.configure(json!({"external_auth": {"sharedsecret": {"ann": ["test.ping"]}}}));
    site.master.start();
    same(at(look(&site, &ann), "auth_list"), list!["test.ping"]);
    assert!(!look(&site, &bob).is_truthy() && !look(&site, &dropped).is_truthy());
}

#[test]
fn commands_log_in_and_keep_a_token() {
    let fleet = Fleet::new();
    let users =
        json!({"^filename": write(fleet.path("users"), "ann:secret\n"), "ann": ["test.ping", "@jobs"]});
    let master =
        fleet.master(json!({"external_auth": {"file": users}, "token_file": fleet.path("token")})).started();
    let _minion = fleet.minion("web", &master, json!({})).started();
    master.wait_for(&["web"]);
    let answers = std::fs::File::open(write(fleet.path("answers"), "ann\nsecret\n")).unwrap();
    let asked = Output::of(
        master.command("salt").args(["-a", "file", "--out=json", "web", "test.ping"]).stdin(answers),
    );
    assert_eq!(asked.local(), true, "{asked:?}");
    assert!(!fleet.path("token").exists());

    let first = master.salt(&["-a", "file", "-T", "--username=ann", "--password=secret", "web", "test.ping"]);
    assert_eq!(first.local(), true);
    assert_eq!(master.salt(&["-a", "file", "web", "test.ping"]).local(), true);
    assert!(master.runner(&["-a", "file", "jobs.list_jobs"]).stdout.contains(r#""User": "ann""#));
    for refused in
        [master.salt(&["-a", "file", "web", "test.echo", "x"]), master.runner(&["-a", "file", "manage.up"])]
    {
        assert!(refused.code != 0 && refused.stderr.contains("Authorization error occurred."), "{refused:?}");
    }
    assert_eq!(master.salt(&["web", "test.echo", "x"]).local(), "x");
}

#[test]
fn broken_settings_stop_the_master() {
    let fleet = Fleet::new();
    for (section, cause) in [
        (json!({"sharedsecret": {"ann": [".*"]}}), "sharedsecret is not set"),
        (json!({"file": {"ann": [".*"]}}), "'^filename' must be set"),
        (json!({"pam": {"ann": ["test.("]}}), "external_auth for 'pam': ann: 'test.(' is not a regular"),
    ] {
        let run = fleet.master(json!({"external_auth": section})).run("salt-master", &[]);
        assert!(run.code != 0 && run.stderr.contains(cause), "{run:?}");
    }
}

#[test]
#[ignore = "adds users"]
fn pam_checks_passwords_accounts_and_groups() {
    let script = "groupadd pam-ops && for u in pam-ann pam-old pam-out; do useradd $u && echo $u:secret | chpasswd; done \
        && usermod -aG pam-ops pam-ann && usermod -aG pam-ops -e 1 pam-old";
    assert_eq!(Output::of(Command::new("sh").args(["-c", script])).code, 0);
    let site = Site::new(json!({"external_auth": {"pam": {"pam-ops%": ["test.ping"]}}}));
    site.minion("web");
    let proof = |user, secret| with(password(user, secret), &dict! { "eauth" => "pam" });
    let ping = |proof: &Dict| outcome(&site, proof, "web", "test.ping", list![].into());
    std::thread::scope(|scope| {
        for (user, secret) in
            [("pam-ann", "wrong"), ("pam-old", "secret"), ("pam-out", "secret"), ("pam-none", "secret")]
        {
            scope.spawn(move || assert_eq!(ping(&proof(user, secret)), "AuthenticationError", "{user}"));
        }
    });
    let made = site.clear(with(dict! { "cmd" => "mk_token" }, &proof("pam-ann", "secret")));
    let token = dict! { "token" => at(made, "token") };
    assert_eq!(ping(&token), "ok");
    assert_eq!(Output::of(Command::new("gpasswd").args(["-d", "pam-ann", "pam-ops"])).code, 0);
    assert_eq!(ping(&token), "AuthenticationError");
}
