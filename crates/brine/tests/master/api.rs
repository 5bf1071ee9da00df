//! `salt-api` over TLS, in front of a real master and minion.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use brine_testkit::{Fleet, Json, Node, Output, json, salt_bins, wait_for, wait_until, write};
use openssl::asn1::Asn1Time;
use openssl::ec::{EcGroup, EcKey};
use openssl::hash::MessageDigest;
use openssl::nid::Nid;
use openssl::pkey::PKey;
use openssl::x509::extension::SubjectAlternativeName;
use openssl::x509::{X509, X509Name};

use crate::http::Client;

const FORM: &str = "Content-Type: application/x-www-form-urlencoded";

struct Site {
    api: Child,
    client: Client,
    minion: Option<Node>,
    master: Node,
    fleet: Fleet,
}

pub fn certificate(fleet: &Fleet) -> (PathBuf, PathBuf) {
    let make = || -> Result<_, openssl::error::ErrorStack> {
        let key = PKey::from_ec_key(EcKey::generate(&*EcGroup::from_curve_name(Nid::X9_62_PRIME256V1)?)?)?;
        let (mut name, mut made) = (X509Name::builder()?, X509::builder()?);
        name.append_entry_by_text("CN", "test")?;
        let name = name.build();
        made.set_version(2)?;
        made.set_subject_name(&name)?;
        made.set_issuer_name(&name)?;
        made.set_pubkey(&key)?;
        made.set_not_before(&*Asn1Time::from_unix(0)?)?;
        made.set_not_after(&*Asn1Time::days_from_now(1)?)?;
        made.append_extension(
            SubjectAlternativeName::new().ip("127.0.0.1").build(&made.x509v3_context(None, None))?,
        )?;
        made.sign(&key, MessageDigest::sha256())?;
        Ok((made.build().to_pem()?, key.private_key_to_pem_pkcs8()?))
    };
    let (certificate, key) = make().unwrap();
    (write(fleet.path("api.crt"), certificate), write(fleet.path("api.key"), key))
}

impl Site {
    fn new(settings: Json) -> Self {
        Self::using(None, settings)
    }

    fn using(bin: Option<&Path>, settings: Json) -> Self {
        let fleet = Fleet::new();
        let ((certificate, key), port) = (certificate(&fleet), fleet.free_port());
        let mut section = json!({"host": "127.0.0.1", "port": port, "ssl_crt": certificate, "ssl_key": key});
        section.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
        write(fleet.path("static/index.html"), "<p>");
        section["static"] = json!(fleet.path("static"));
        let mut master = fleet.master(json!({
            "rest_cherrypy": section, "sharedsecret": "open",
            "external_auth": {"sharedsecret": {"ann": ["@wheel", ".*", "@runner"], "bob": [{"db*": ["test.ping"]}]}},
            "netapi_enable_clients": ["local", "local_async", "local_batch", "local_subset", "runner", "runner_async", "wheel"],
        }));
        if let Some(bin) = bin {
            master = master.using(bin);
        }
        master.start();
        let api = master.command("salt-api").spawn().unwrap();
        wait_until("the API to listen", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self { api, client: Client { port, certificate: Some(certificate) }, minion: None, master, fleet }
    }

    fn with_minion(mut self) -> Self {
        self.minion = Some(self.fleet.minion("web", &self.master, json!({})).started());
        self.master.wait_for(&["web"]);
        self
    }

    /// The header that carries the session.
    fn log_in(&self, user: &str) -> String {
        let answer = self.client.post("/login", &[], login(user, "open"));
        assert_eq!(answer.status, 200, "{answer:?}");
        format!("X-Auth-Token: {}", answer.header("X-Auth-Token"))
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        // Salt's has a child, which only a polite signal ends.
        Output::of(Command::new("sh").args(["-c", &format!("kill {}", self.api.id())]));
        let _ = self.api.wait();
    }
}

fn login(user: &str, password: &str) -> Json {
    json!({"eauth": "sharedsecret", "username": user, "password": password})
}

fn ping_as(mut low: Json) -> Json {
    low.as_object_mut()
        .unwrap()
        .extend(json!({"client": "local", "tgt": "web", "fun": "test.ping"}).as_object().unwrap().clone());
    low
}

/// What is expected here is what Salt 3008.4 answers, as the next test shows.
fn check_routes(site: &Site) {
    let client = &site.client;
    let welcomed = client.send("POST /login", &[FORM], "username=ann&password=open&eauth=sharedsecret");
    let session = &welcomed.json()["return"][0];
    assert_eq!((&session["user"], &session["eauth"]), (&json!("ann"), &json!("sharedsecret")));
    assert_eq!(session["perms"], json!([".*", "@runner", "@wheel"]));
    assert_eq!(session["token"], welcomed.header("X-Auth-Token"));
    let cookie = format!("Cookie: {}", welcomed.header("Set-Cookie").split(';').next().unwrap());
    let header = format!("X-Auth-Token: {}", welcomed.header("X-Auth-Token"));
    let ann: &[&str] = &[&header];
    let run = |low: Json| client.post("/", ann, low).json()["return"].take();

    let echo = json!({"client": "local", "tgt": ["web"], "tgt_type": "list", "fun": "test.echo", "kwarg": {"text": "7"}});
    assert_eq!(run(json!([ping_as(json!({})), echo])), json!([{"web": true}, {"web": "7"}]));
    assert_eq!(run(json!({"client": "local", "tgt": "none", "fun": "test.ping"})), json!([{}]));
    let full = &run(ping_as(json!({"full_return": true})))[0]["web"];
    assert_eq!((&full["ret"], &full["retcode"]), (&json!(true), &json!(0)));
    assert_eq!(
        run(json!({"client": "local_subset", "tgt": "*", "fun": "test.ping", "subset": 1})),
        json!([{"web": true}])
    );
    assert_eq!(
        run(json!({"client": "local_batch", "tgt": "*", "fun": "test.ping", "batch": "1"})),
        json!([{"web": true}])
    );
    let by_form = client.send(
        "POST /",
        &[&cookie, FORM, "Accept: application/x-yaml"],
        "client=local&tgt=web&fun=test.echo&arg=a+b",
    );
    assert_eq!(by_form.body, "return:\n- web: a b\n");
    assert_eq!(
        client.post("/run", &[], json!([ping_as(login("ann", "open"))])).json(),
        json!({"return": [{"web": true}]})
    );
    assert_eq!(client.get("/minions/web", ann).json()["return"][0]["web"]["id"], "web");

    let started = client.post("/minions", ann, json!({"tgt": "web", "fun": "test.echo", "arg": "later"}));
    let (status, started) = (started.status, started.json());
    let (jid, link) = (
        started["return"][0]["jid"].as_str().unwrap(),
        started["_links"]["jobs"][0]["href"].as_str().unwrap(),
    );
    assert_eq!((status, &started["return"][0]["minions"]), (202, &json!(["web"])));
    wait_until("the result", || client.get(link, ann).json()["return"] == json!([{"web": "later"}]));
    assert_eq!(client.get(link, ann).json()["info"][0]["User"], "ann");
    assert_eq!(client.get("/jobs", ann).json()["return"][0][jid]["Function"], "test.echo");
    assert_eq!(
        run(json!({"client": "runner", "fun": "jobs.lookup_jid", "jid": jid})),
        json!([{"web": "later"}])
    );
    let detached = &run(json!({"client": "runner_async", "fun": "jobs.list_jobs"}))[0];
    assert_eq!(detached["tag"], format!("salt/run/{}", detached["jid"].as_str().unwrap()));

    let wheel = &run(json!({"client": "wheel", "fun": "key.name_match", "match": "w*"}))[0]["data"];
    assert_eq!((&wheel["return"], &wheel["success"]), (&json!({"minions": ["web"]}), &json!(true)));
    let archive = client.send("POST /keys", &[FORM], "mid=new&username=ann&password=open&eauth=sharedsecret");
    assert!(archive.body.contains("minion.pem") && archive.body.contains("PRIVATE KEY"), "{archive:?}");
    assert_eq!(client.get("/keys", ann).json()["return"]["minions"], json!(["new", "web"]));
    assert!(client.get("/keys/web", ann).json()["return"]["minions"]["web"].is_string());

    let bob = site.log_in("bob");
    for (status, answer) in [
        (401, client.post("/", &[], ping_as(json!({})))),
        (401, client.post("/", &["X-Auth-Token: abc"], ping_as(json!({})))),
        (401, client.post("/", &[&bob], ping_as(json!({})))),
        (401, client.post("/run", &[], ping_as(json!({})))),
        (401, client.post("/login", &[], login("ann", "wrong"))),
        (401, client.get("/jobs", &[&bob])),
        (401, client.get("/keys", &[&bob])),
        (401, client.get("/events", &[])),
        (401, client.post("/hook", &[], json!({}))),
        (400, client.post("/", ann, json!({"client": "wheel_async", "fun": "key.list_all"}))),
        (400, client.post("/", ann, json!({"client": "other"}))),
        (400, client.send("POST /", &[&header, "Content-Type: application/json"], "{")),
        (400, client.get("/events?token=abc", ann)),
        (200, client.post("/logout", ann, json!({}))),
        (401, client.post("/", ann, ping_as(json!({})))),
    ] {
        assert_eq!(answer.status, status, "{answer:?}");
    }
}

#[test]
fn the_routes_answer_as_rest_cherrypy_does() {
    check_routes(&Site::new(json!({})).with_minion());
}

#[test]
#[ignore = "needs Salt"]
fn salt_gives_the_same_answers() {
    check_routes(&Site::using(salt_bins().last().map(PathBuf::as_path), json!({})).with_minion());
}

#[test]
fn python_runners_and_returners_are_reached() {
    let site = Site::new(json!({})).with_minion();
    let kept = site.fleet.path("out/kept");
    site.fleet.write_state("_runners/own.py", "def pair(a, b=2):\n    return [a, b]\n");
    let returner =
        format!("def returner(ret):\n    open({kept:?}, 'w').write(ret['ret_config'] + ret['fun'])\n");
    site.fleet.write_state("_returners/keep.py", returner);
    site.master.runner(&["saltutil.sync_runners"]);
    site.master.salt(&["web", "saltutil.sync_returners"]);
    let session = site.log_in("ann");
    let lows = json!([
        {"client": "runner", "fun": "own.pair", "a": 1},
        ping_as(json!({"ret": "keep", "ret_config": "other:"})),
    ]);
    let answer = site.client.post("/", &[&session], lows);
    assert_eq!(answer.json()["return"], json!([[1, 2], {"web": true}]), "{answer:?}");
    wait_until("the returner", || std::fs::read(&kept).is_ok_and(|text| text == b"other:test.ping"));
}

#[test]
fn a_hook_reaches_a_stream_that_outlasts_the_master_but_not_its_token() {
    let mut site = Site::new(json!({}));
    let (ann, bob) = (site.log_in("ann"), site.log_in("bob"));
    let mut lines =
        BufReader::new(site.client.open("GET /events", &[&bob], "")).lines().map_while(Result::ok);
    lines.find(|line| line == "retry: 400").unwrap();
    let hook = |site: &Site, tag: &str| {
        site.client.post(&format!("/hook/{tag}"), &[&ann, "x-build: 7"], json!({"a": "{{ 1 }}"}))
    };
    assert_eq!(hook(&site, "ci/done").json(), json!({"success": true}));
    lines.find(|line| line == "tag: salt/netapi/hook/ci/done").unwrap();
    let data = &lines.next().unwrap()["data: ".len()..].parse::<Json>().unwrap()["data"];
    assert_eq!((&data["post"], &data["body"]), (&json!({"a": "{{ 1 }}"}), &json!(r#"{"a":"{{ 1 }}"}"#)));
    assert_eq!((&data["headers"]["X-Build"], &data["headers"]["X-Auth-Token"]), (&json!("7"), &Json::Null));
    assert_eq!(hook(&site, "a%0A%0Ab").status, 404);

    site.master.kill();
    assert_eq!(hook(&site, "down").status, 503);
    site.master.start();
    let (done, has_ended) = std::sync::mpsc::channel();
    std::thread::scope(|scope| {
        let (site, hook) = (&site, &hook);
        scope.spawn(move || {
            wait_until("the stream to end", || {
                hook(site, "again").status != 200 || has_ended.try_recv().is_ok()
            })
        });
        lines.find(|line| line.ends_with("hook/again")).unwrap();
        assert_eq!(site.client.post("/logout", &[&bob], json!({})).status, 200);
        assert!(lines.any(|line| line == "0"), "the stream ends with an empty chunk");
        done.send(()).unwrap();
    });
}

#[test]
fn requests_past_a_limit_are_refused() {
    let site = Site::new(json!({
        "max_request_body_size": 1000, "max_failed_logins_per_minute": 2, "root_prefix": "/salt",
        "api_acl": {"users": {"ann": ["127.0.0.1"], "*": ["192.0.2.1"]}},
    }));
    let client = &site.client;
    let aliases: String =
        (1..6).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9))).collect();
    let chunks = format!("3e9\r\n{}\r\n", "x".repeat(1001));
    let long = format!("X-Long: {}", "x".repeat(70_000));
    for (status, answer) in [
        (413, client.send("POST /salt/login", &["Content-Length: 1001"], "")),
        (413, client.send("POST /salt/login", &["Transfer-Encoding: chunked"], &chunks)),
        (
            413,
            client.send("POST /salt/login", &["Content-Type: text/yaml"], &format!("a0: &a0 x\n{aliases}")),
        ),
        (431, client.get("/salt", &[&long])),
        (406, client.send("POST /salt/login", &["Content-Type: text/xml"], "<a/>")),
        (400, client.post("/salt/run", &[], json!([1]))),
        (404, client.get("/login", &[])),
        (200, client.get("/salt/static/index.html", &[])),
        (404, client.get("/salt/static/%2e%2e/api.key", &[])),
        (200, client.post("/salt/login", &[], login("ann", "open"))),
        (401, client.post("/salt/login", &[], login("bob", "open"))),
        (401, client.post("/salt/run", &[], ping_as(login("bob", "open")))),
    ] {
        assert_eq!(answer.status, status, "{answer:?}");
    }
    wait_until("logins to be limited", || {
        client.post("/salt/login", &[], login("bob", "open")).status == 429
    });

    let closed = Site::new(json!({"authorized_ips": ["192.0.2.1"], "max_requests_per_second": 2}));
    assert_eq!(closed.client.get("/", &[]).status, 403);
    let limited = wait_for("the rate to be limited", || {
        Some(closed.client.get("/", &[])).filter(|answer| answer.status == 429)
    });
    assert_eq!(limited.header("Retry-After"), "1");
}

#[test]
fn it_does_not_start_without_a_usable_certificate() {
    let fleet = Fleet::new();
    let (certificate, port) = (certificate(&fleet).0, fleet.free_port());
    for (section, cause) in [
        (json!({}), "'port' not specified"),
        (json!({"host": "127.0.0.1", "port": port}), "'ssl_crt' and 'ssl_key' are required"),
        (json!({"host": "127.0.0.1", "port": port, "disable_ssl": "False"}), "disable_ssl"),
        (
            json!({"host": "127.0.0.1", "port": port, "ssl_crt": certificate, "ssl_key": certificate}),
            "holds no private key",
        ),
    ] {
        let run = fleet.master(json!({"rest_cherrypy": section})).run("salt-api", &[]);
        assert!(run.code != 0 && run.stderr.contains(cause), "{run:?}");
    }
}

#[test]
#[ignore = "needs pepper"]
fn pepper_logs_in_runs_jobs_and_is_held_to_the_acl() {
    let site = Site::new(json!({})).with_minion();
    let pepper = |user: &str, words: &[&str]| {
        let mut pepper =
            Command::new(std::env::var_os("BRINE_TEST_PEPPER").expect("BRINE_TEST_PEPPER is pepper's path"));
        pepper
            .env("HOME", site.fleet.path("out"))
            .env("SSL_CERT_FILE", site.fleet.path("api.crt"))
            .env("no_proxy", "*");
        pepper.args(["-u", &format!("https://127.0.0.1:{}", site.client.port), "-a", "sharedsecret"]);
        Output::of(pepper.args(["--username", user, "--password", "open", "--out=json"]).args(words))
    };
    for how in [&[][..], &["--run-uri"], &["--make-token"], &["--fail-if-incomplete"]] {
        let run = pepper("ann", &[how, &["web", "test.echo", "hello"]].concat());
        assert!(run.code == 0 && run.stdout.contains(r#": "hello""#), "{how:?}: {run:?}");
    }
    let listed = pepper("ann", &["--client=runner", "jobs.list_jobs"]);
    assert!(listed.code == 0 && listed.stdout.contains("test.echo"), "{listed:?}");
    for user in ["bob", "eve"] {
        let run = pepper(user, &["web", "test.echo", "hello"]);
        assert!(run.code != 0 && run.stderr.contains("Authentication denied"), "{user}: {run:?}");
    }
}
