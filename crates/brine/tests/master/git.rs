//! `gitfs` and `git_pillar` on real repositories.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::Command;

use brine_testkit::{Fleet, Json, Node, Output, json, salt_bins, wait_until, write};
use openssl::ssl::{SslAcceptor, SslFiletype, SslMethod};

struct Repo(PathBuf);

impl Repo {
    fn new(fleet: &Fleet, name: &str) -> Self {
        let repo = Self(fleet.path(name));
        std::fs::create_dir(&repo.0).unwrap();
        repo.git("init -q -b master");
        repo
    }

    fn git(&self, words: &str) -> String {
        let mut git = Command::new("git");
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(&self.0);
        let ran = Output::of(git.args(["-c", "user.name=A", "-c", "user.email=a@b"]).args(words.split(' ')));
        assert_eq!(ran.code, 0, "{ran:?}");
        ran.stdout.trim().into()
    }

    /// Commits to a branch, which starts from the current one if it is new.
    fn commit(&self, branch: &str, files: &[(&str, &str)]) -> String {
        let is_new = self.git(&format!("branch --list {branch}")).is_empty();
        self.git(&format!("checkout -q {}{branch}", if is_new { "-b " } else { "" }));
        files.iter().for_each(|(name, text)| drop(write(self.0.join(name), text)));
        self.git("add -A");
        self.git("commit -q -m change");
        self.git("rev-parse HEAD")
    }

    fn url(&self) -> String {
        format!("file://{}", self.0.display())
    }
}

/// Evaluates a Jinja expression on a minion, so that one start answers many questions.
fn ask(minion: &Node, expression: &str) -> Json {
    let template = format!(
        "{{% macro text(path, env) %}}{{{{ salt.cp.get_file_str('salt://' ~ path, env) }}}}{{% endmacro %}}\
         {{{{ ({expression}) | tojson }}}}"
    );
    let file = write(minion.root.join("question.sls"), template);
    minion.call(&["slsutil.renderer", file.to_str().unwrap()]).local()
}

/// The answers are those of Salt 3008.4, as the test below this one shows.
fn check_mapping(fleet: &Fleet, using: impl Fn(Node) -> Node) {
    let (site, formula) = (Repo::new(fleet, "site"), Repo::new(fleet, "formula"));
    let first = site.commit("master", &[("salt/a", "one"), ("salt/d/b", "b"), ("outside", "out")]);
    site.git("tag -a -m note v1");
    symlink("../outside", site.0.join("salt/link")).unwrap();
    site.commit("master", &[("salt/a", "two")]);
    site.commit("develop", &[("salt/a", "dev"), ("other/c", "c")]);
    site.commit("qa", &[("salt/a", "qa")]);
    site.commit("secret-1", &[("salt/a", "secret")]);
    formula.commit("master", &[("init.sls", "formula"), ("a", "hidden")]);
    fleet.write_state("d/b", "from roots");
    let minion = using(fleet.masterless(json!({
        "fileserver_backend": ["roots", "gitfs"], "gitfs_root": "salt", "gitfs_saltenv_blacklist": ["secret-\\d"],
        "gitfs_saltenv": [{"dev": [{"ref": "develop"}]}],
        "gitfs_remotes": [
            {site.url(): [{"saltenv": [{"alt": [{"ref": "develop"}, {"root": "other"}, {"mountpoint": "salt://m"}]}]}]},
            {formula.url(): [{"root": ""}, {"mountpoint": "salt://x/y"}, {"all_saltenvs": "master"}]},
        ],
    })));
    let texts = format!(
        "[text('a', 'base'), text('a', 'v1'), text('a', 'dev'), text('a', 'qa'), text('a', '{first}')]"
    );
    let answer = ask(
        &minion,
        &format!(
            "[salt.cp.envs() | sort, salt.cp.list_master(), salt.cp.list_master('alt'), salt.cp.list_master('secret-1'), \
             salt.cp.list_master('none'), salt.cp.list_master_symlinks(), {texts}, \
             [text('d/b', 'base'), text('d/b', 'qa'), text('link', 'base'), text('x/y/init.sls', 'qa')]]"
        ),
    );
    let expected = json!([
        ["alt", "base", "dev", "qa", "v1"],
        ["a", "d/b", "link", "x/y/a", "x/y/init.sls"],
        ["m/c", "x/y/a", "x/y/init.sls"],
        [],
        [],
        {"link": "../outside"},
        ["two", "one", "dev", "qa", "one"],
        ["from roots", "b", "out", "formula"],
    ]);
    assert_eq!(answer, expected);
}

#[test]
fn branches_tags_and_commits_are_environments() {
    check_mapping(&Fleet::new(), |minion| minion);
}

fn check_pillar(fleet: &Fleet, using: impl Fn(Node) -> Node) {
    let (main, mounted) = (Repo::new(fleet, "main"), Repo::new(fleet, "mounted"));
    let top = "{{ saltenv }}: {'*': [own, web.server]}";
    main.commit("master", &[("p/top.sls", top), ("p/own.sls", "from: master\nenv: {{ saltenv }}")]);
    main.commit("dev", &[("p/own.sls", "from: dev\nenv: {{ saltenv }}")]);
    mounted.commit("master", &[("server.sls", "port: 80")]);
    fleet.write_pillar("top.sls", "base: {'*': [local]}");
    fleet.write_pillar("local.sls", "from: roots\nlocal: 1");
    let mut minion = using(fleet.masterless(json!({"ext_pillar": [{"git": [
        {format!("__env__ {}", main.url()): [{"root": "p"}]},
        {format!("__env__ {}", mounted.url()): [{"mountpoint": "web/"}, {"all_saltenvs": "master"}]},
    ]}]})));
    let mut items = |env: &str| {
        minion.configure(json!({"pillarenv": env}));
        minion.call(&["pillar.items", "unmask=True"]).local()
    };
    assert_eq!(items("base"), json!({"from": "master", "env": "base", "port": 80, "local": 1}));
    assert_eq!(items("dev"), json!({"from": "dev", "env": "dev", "port": 80}));
}

#[test]
fn pillar_follows_the_environment_and_includes_mounted_remotes() {
    check_pillar(&Fleet::new(), |minion| minion);
}

#[test]
#[ignore = "needs Salt"]
fn salt_gives_the_same_files_and_pillar() {
    let salt = salt_bins().pop().unwrap();
    check_mapping(&Fleet::new(), |minion| minion.using(&salt));
    check_pillar(&Fleet::new(), |minion| minion.using(&salt));
}

#[test]
fn a_master_follows_commits_and_keeps_the_last_good_ones() {
    let fleet = Fleet::new();
    let repo = Repo::new(&fleet, "repo");
    let state = |version: u8| {
        let name = fleet.path("out/run");
        format!(
            "run: {{file.managed: [name: {}, source: 'salt://run', mode: keep]}} # {version}",
            name.display()
        )
    };
    std::fs::set_permissions(write(repo.0.join("run"), "1"), PermissionsExt::from_mode(0o755)).unwrap();
    symlink("/etc/passwd", repo.0.join("host")).unwrap();
    symlink("loop", repo.0.join("loop")).unwrap();
    repo.commit("master", &[("a.sls", &state(1)), ("p/top.sls", "base: {'*': [v]}"), ("p/v.sls", "v: 1")]);
    let mut master = fleet.master(json!({
        "fileserver_backend": ["git"], "gitfs_remotes": [repo.url()], "gitfs_provider": "gitcli",
        "ext_pillar": [{"git": [{format!("master {}", repo.url()): [{"root": "p"}]}]}],
        "gitfs_update_interval": 1, "git_pillar_update_interval": 1,
    }));
    master.start();
    let minion = fleet.minion("web", &master, json!({}));
    assert_eq!(minion.call(&["state.apply", "a"]).state("run")["result"], true);
    assert_eq!(fleet.path("out/run").metadata().unwrap().permissions().mode() & 0o777, 0o755);
    for path in ["salt://host", "salt://loop", "salt://../repo/run"] {
        assert_eq!(minion.call(&["cp.hash_file", path]).local().get("hsum"), None, "{path}");
    }

    let seen = || ask(&minion, "[text('run', 'base'), pillar.get('v'), salt.cp.envs()]");
    repo.commit("feature/x", &[("run", "3")]);
    repo.commit("master", &[("run", "2"), ("p/v.sls", "v: 2")]);
    wait_until("the commits", || seen() == json!(["2", 2, ["base", "feature/x"]]));
    repo.git("branch -D feature/x");
    wait_until("the branch to go", || seen() == json!(["2", 2, ["base"]]));

    std::fs::rename(&repo.0, fleet.path("away")).unwrap();
    master.kill();
    master.start();
    wait_until("fetches to fail", || master.logs().contains("git_pillar: Could not fetch"));
    assert_eq!(seen(), json!(["2", 2, ["base"]]));

    std::fs::rename(fleet.path("away"), &repo.0).unwrap();
    repo.commit("master", &[("p/v.sls", "v: {{ broken")]);
    wait_until("the run to fail", || {
        minion.call(&["state.apply", "a"]).stdout.contains("Rendering SLS 'v' failed")
    });
    assert_ne!(minion.call(&["state.apply", "a"]).code, 0);
}

#[test]
fn pillar_that_cannot_be_had_fails_the_run() {
    let fleet = Fleet::new();
    let repo = Repo::new(&fleet, "repo");
    let commit = repo.commit("master", &[("top.sls", "{{ saltenv }}: {'*': [v]}"), ("v.sls", "v: 1")]);
    fleet.write_state("a.sls", "a: test.nop");
    let with = |remote: Json| fleet.masterless(json!({"ext_pillar": [{"git": [remote]}]}));
    for (remote, cause) in [
        (json!(format!("master {}-gone", repo.url())), "Could not fetch"),
        (json!(format!("main {}", repo.url())), "has no branch or tag 'main'"),
        (json!({repo.url(): [{"root": "p"}]}), "has no folder 'p'"),
    ] {
        let run = with(remote).call(&["state.apply", "a"]);
        assert!(run.code != 0 && run.stdout.contains(cause), "{run:?}");
    }
    let by_commit = with(json!(format!("__env__ {}", repo.url())));
    assert_eq!(by_commit.call(&["pillar.items", &format!("pillarenv='{commit}'")]).local(), json!({}));
    let fallen_back = with(json!({format!("main {}", repo.url()): [{"fallback": "master"}]}));
    assert_eq!(fallen_back.call(&["pillar.raw"]).local(), json!({"v": 1}));
}

#[test]
fn the_runner_says_what_a_fetch_did() {
    let fleet = Fleet::new();
    let repo = Repo::new(&fleet, "repo");
    repo.commit("master", &[("top.sls", "")]);
    let id = format!("master {}", repo.url());
    let master = fleet.master(json!({"ext_pillar": [{"git": [id]}]}));
    let update = || master.runner(&["git_pillar.update"]);
    assert_eq!([update().json(), update().json()], [json!({&id: true}), json!({&id: null})]);
    std::fs::remove_dir_all(&repo.0).unwrap();
    let failed = update();
    assert!(failed.code != 0 && failed.json() == json!({&id: false}), "{failed:?}");
}

#[test]
fn a_bad_remote_stops_the_master_and_shows_no_password() {
    let fleet = Fleet::new();
    for (remote, cause) in [
        (json!("--upload-pack=true"), "this is not a URL"),
        (json!({"/repo": [{"refspecs": ["--all"]}]}), "refspecs must be"),
        (json!({"/repo": [{"mountpont": "a"}]}), "Did you mean 'mountpoint'?"),
        (json!({"/repo": [{"root": "../a"}]}), "leads out of its folder"),
        (json!({"/repo": [{"ref_types": "branch, note"}]}), "'note' is none of"),
        (json!({"http://a:hunter2@127.0.0.1/r": [{"user": "a"}, {"password": "hunter2"}]}), "insecure_auth"),
    ] {
        let master = fleet.master(json!({"fileserver_backend": ["gitfs"], "gitfs_remotes": [remote]}));
        let run = master.run("salt-master", &[]);
        assert!(run.code != 0 && run.stderr.contains(cause) && !run.stderr.contains("hunter2"), "{run:?}");
    }
}

#[test]
fn the_fileserver_runner_fetches_now_and_a_failed_fetch_leaves_the_files() {
    let fleet = Fleet::new();
    let repo = Repo::new(&fleet, "repo");
    repo.commit("master", &[("a", "")]);
    let settings = json!({"fileserver_backend": ["gitfs"], "gitfs_remotes": [{repo.url(): [{"name": "site"}]}], "gitfs_update_interval": 9000});
    let master = fleet.master(settings).started();
    let minion = fleet.minion("web", &master, json!({}));
    let listed = || minion.call(&["cp.list_master"]).local();
    assert_eq!(listed(), json!(["a"]));
    repo.commit("master", &[("b", "")]);
    let said = |done| json!([format!("{done} update lock for gitfs remote '{}'", repo.url())]);
    assert_eq!(master.runner(&["fileserver.lock"]).json()["locked"], said("Set"));
    assert_eq!((master.runner(&["fileserver.update"]).json(), listed()), (json!(true), json!(["a"])));
    assert_eq!(master.runner(&["fileserver.clear_lock", "remote=none"]).json(), "No locks were removed");
    assert_eq!(master.runner(&["fileserver.clear_lock"]).json()["cleared"], said("Removed"));
    assert_ne!(master.runner(&["fileserver.update", "remotes=other"]).code, 0);
    assert_eq!(master.runner(&["fileserver.update", "backend=git", "remotes=site"]).json(), true);
    assert_eq!(listed(), json!(["a", "b"]));
    std::fs::remove_dir_all(&repo.0).unwrap();
    let failed = master.runner(&["fileserver.update"]);
    assert!(failed.code != 0 && failed.stderr.contains("Could not fetch"), "{failed:?}");
    assert_eq!(listed(), json!(["a", "b"]));
}

/// Serves a repository on loopback to the user `ann` with the password `p $"x`, and returns the address.
fn serve<S: Read + Write>(repo: &Repo, open: impl Fn(TcpStream) -> Option<S> + Send + 'static) -> SocketAddr {
    repo.git("update-server-info");
    let (listener, folder) = (TcpListener::bind("127.0.0.1:0").unwrap(), repo.0.join(".git"));
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten().filter_map(open) {
            let lines = BufReader::new(&mut stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let Some(path) = head.first().and_then(|line| line.split([' ', '?']).nth(1)) else { continue };
            let (status, body) = match std::fs::read(folder.join(&path[1..])) {
                _ if !head.contains(&"Authorization: Basic YW5uOnAgJCJ4".into()) => (401, Vec::new()),
                Ok(body) => (200, body),
                Err(_) => (404, Vec::new()),
            };
            let fields =
                format!("WWW-Authenticate: Basic\r\nConnection: close\r\nContent-Length: {}", body.len());
            let _ = write!(stream, "HTTP/1.1 {status} X\r\n{fields}\r\n\r\n")
                .and_then(|()| stream.write_all(&body));
        }
    });
    address
}

#[test]
fn an_https_remote_needs_a_certificate_that_git_trusts() {
    let fleet = Fleet::new();
    let repo = Repo::new(&fleet, "repo");
    repo.commit("master", &[("a", "private")]);
    let (certificate, key) = crate::api::certificate(&fleet);
    let mut tls = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls_server()).unwrap();
    tls.set_certificate_chain_file(&certificate).unwrap();
    tls.set_private_key_file(key, SslFiletype::PEM).unwrap();
    let tls = tls.build();
    let url = format!("https://{}/", serve(&repo, move |stream| tls.accept(stream).ok()));
    let list = |is_verified: bool, is_trusted: bool| {
        let remote = json!({&url: [{"user": "ann"}, {"password": "p $\"x"}, {"ssl_verify": is_verified}]});
        let cachedir = format!("cache-{is_verified}-{is_trusted}");
        let minion = fleet.masterless(
            json!({"fileserver_backend": ["gitfs"], "gitfs_remotes": [remote], "cachedir": cachedir}),
        );
        let mut call = minion.command("salt-call");
        call.args(["--out=json", "cp.list_master"]).env("no_proxy", "127.0.0.1");
        Output::of(call.envs(is_trusted.then_some(("GIT_SSL_CAINFO", &certificate))))
    };
    let refused = list(true, false);
    assert!(refused.local() == json!([]) && refused.stderr.contains("certificate"), "{refused:?}");
    assert_eq!([list(true, true).local(), list(false, false).local()], [json!(["a"]), json!(["a"])]);
}

#[test]
fn a_password_reaches_an_http_remote() {
    let fleet = Fleet::new();
    let repo = Repo::new(&fleet, "repo");
    repo.commit("master", &[("a", "private")]);
    let url = format!("http://{}/", serve(&repo, Some));
    let list = |password: &str| {
        let remote = json!({&url: [{"user": "ann"}, {"password": password}, {"insecure_auth": true}]});
        fleet
            .masterless(json!({"fileserver_backend": ["gitfs"], "gitfs_remotes": [remote]}))
            .call(&["cp.list_master"])
    };
    let refused = list("hunter2");
    assert!(
        refused.stderr.contains("Authentication failed") && !refused.stderr.contains("hunter2"),
        "{refused:?}"
    );
    assert_eq!(list("p $\"x").local(), json!(["a"]));
}

#[test]
#[ignore = "runs sshd"]
fn a_key_with_a_passphrase_reaches_an_ssh_remote() {
    let fleet = Fleet::new();
    let repo = Repo::new(&fleet, "repo");
    repo.commit("master", &[("a", "private")]);
    let (port, host, key) = (fleet.free_port(), fleet.path("host"), fleet.path("my key"));
    for (path, passphrase) in [(&host, ""), (&key, "open $esame")] {
        let made =
            Output::of(Command::new("ssh-keygen").args(["-t", "ed25519", "-N", passphrase, "-f"]).arg(path));
        assert_eq!(made.code, 0);
    }
    std::fs::create_dir_all("/run/sshd").unwrap();
    let settings = format!(
        "ListenAddress 127.0.0.1:{port}\nHostKey {}\nAuthorizedKeysFile \"{}.pub\"\nStrictModes no\nUsePAM yes\nPidFile none",
        host.display(),
        key.display()
    );
    let settings = write(fleet.path("sshd_config"), settings);
    let mut sshd = Command::new("/usr/sbin/sshd").args(["-D", "-f"]).arg(settings).spawn().unwrap();
    wait_until("sshd", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    let minion = fleet.masterless(json!({
        "fileserver_backend": ["gitfs"], "gitfs_privkey": key, "gitfs_passphrase": "open $esame",
        "gitfs_remotes": [format!("ssh://root@127.0.0.1:{port}{}", repo.0.display())],
    }));
    let unknown = minion.call(&["cp.list_master"]);
    let public = std::fs::read_to_string(host.with_extension("pub")).unwrap();
    let mut hosts =
        std::fs::File::options().create(true).append(true).open("/etc/ssh/ssh_known_hosts").unwrap();
    write!(hosts, "[127.0.0.1]:{port} {public}").unwrap();
    let known = minion.call(&["cp.list_master"]);
    sshd.kill().and_then(|()| sshd.wait()).unwrap();
    assert!(unknown.stderr.contains("Host key verification failed"), "{unknown:?}");
    assert_eq!(known.local(), json!(["a"]), "{known:?}");
}
