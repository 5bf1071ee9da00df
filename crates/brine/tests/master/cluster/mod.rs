//! Several masters on one real PostgreSQL.

mod outages;
mod together;

use std::fs;
use std::process::Command;

use brine_testkit::{Fleet, Json, Node, Output, Postgres, executable, json, wait_until, write};
use brine_value::{Dict, Value, dict};

use crate::peer::{Events, Site, at};

const AWAY: &str = "The database is away";

/// Masters with one key pair, each in a fleet of its own but with the trees of `shared`.
struct Cluster {
    sites: Vec<Site>,
    shared: Fleet,
    database: Postgres,
}

impl Cluster {
    /// The first master has every duty at first.
    fn new(count: usize, options: impl Fn(&Fleet) -> Json) -> Self {
        let mut cluster = Self { sites: Vec::new(), shared: Fleet::new(), database: Postgres::started() };
        for number in 0..count {
            let mut site = cluster.lay_out(options(&cluster.shared));
            site.master.start();
            cluster.sites.push(site);
            wait_until("a master to take the duties", || number > 0 || cluster.database.sql(LOCKS) != "1");
        }
        cluster
    }

    fn lay_out(&self, options: Json) -> Site {
        let fleet = Fleet::new();
        let mut master = fleet.master(json!({
            "id": format!("master{}", self.sites.len()), "store_url": self.database.url(), "timeout": 60,
            "file_roots": {"base": [self.shared.path("states")]}, "pillar_roots": {"base": [self.shared.path("pillar")]},
        }));
        master.configure(options);
        self.sites.first().inspect(|first| copy_pair(&first.master, &master));
        Site { master, fleet }
    }

    fn master(&self, number: usize) -> &Node {
        &self.sites[number].master
    }

    /// A minion of all of these masters.
    fn minion(&self, id: &str, masters: &[usize], options: Json) -> Node {
        let names =
            masters.iter().map(|number| format!("127.0.0.1:{}", self.master(*number).config["ret_port"]));
        let mut minion = self.shared.minion(id, self.master(masters[0]), options);
        minion.configure(json!({
            "master": Vec::from_iter(names), "return_retry_timer": 1, "return_retry_timer_max": 2, "return_retry_tries": 2,
        }));
        minion
    }

    fn wait_for_lines(&self, count: usize) {
        let lines = || self.database.sql("SELECT count(*) FROM brine.presence WHERE has_line");
        wait_until("the minions' lines", || lines() == count.to_string());
    }

    fn lines_of(&self, name: &str) -> Vec<String> {
        fs::read_to_string(self.shared.path("out").join(name))
            .unwrap_or_default()
            .lines()
            .map(str::to_owned)
            .collect()
    }

    /// A command that appends a word to a file of `out`.
    fn append(&self, word: &str, name: &str) -> String {
        format!("echo {word} >> {}", self.shared.path("out").join(name).display())
    }
}

const LOCKS: &str = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'";

fn copy_pair(from: &Node, to: &Node) {
    for name in ["master.pem", "master.pub"] {
        write(to.pki_dir().join(name), fs::read(from.pki_dir().join(name)).unwrap());
    }
}

fn store_command(master: &Node, action: &str) -> Output {
    Output::of(Command::new(executable()).args(["store", action, "-c"]).arg(master.config_dir()))
}

/// The tags that a listener has had before one that `sender` now fires.
fn tags_so_far(events: &mut Events, sender: &Node) -> Vec<String> {
    sender.runner(&["event.send", "the/end", "{}"]);
    std::iter::repeat_with(|| events.next().0).take_while(|tag| tag != "the/end").collect()
}

#[track_caller]
fn says(output: &Output, text: &str) {
    let said = format!("{}{}", output.stdout, output.stderr);
    assert!(output.code != 0 && said.contains(text) && !said.contains(Postgres::PASSWORD), "{output:#?}");
}

fn login(site: &Site) -> Dict {
    let load =
        dict! { "cmd" => "mk_token", "eauth" => "sharedsecret", "username" => "ann", "password" => "open" };
    dict! { "token" => at(site.clear(load), "token") }
}

fn with_token(site: &Site, command: &str, token: &Dict) -> Value {
    let load = dict! { "cmd" => command };
    load.update(token);
    site.clear(load)
}

fn logins() -> Json {
    json!({"sharedsecret": "open", "external_auth": {"sharedsecret": {"ann": [".*", "@wheel"]}}})
}
