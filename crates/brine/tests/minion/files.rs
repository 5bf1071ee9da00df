//! What a minion remembers of its master's files, and that it misses no change by it.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

use brine_testkit::{Fleet, json, wait_until, write};

use crate::jobs::start;
use crate::pair;
use crate::signals::result;

/// How many `_file_hash` requests the master has answered.
fn hash_requests(metrics_port: u16) -> usize {
    let (mut stream, mut page) = (TcpStream::connect(("127.0.0.1", metrics_port)).unwrap(), String::new());
    stream.write_all(b"GET /metrics HTTP/1.1\r\nHost: master\r\nConnection: close\r\n\r\n").unwrap();
    stream.read_to_string(&mut page).unwrap();
    let count = page
        .lines()
        .find_map(|line| line.strip_prefix(r#"salt_master_requests_handled_total{cmd="_file_hash"} "#));
    count.unwrap().parse().unwrap()
}

#[test]
fn a_second_run_asks_for_its_hashes_together_and_still_sees_every_change() {
    let fleet = Fleet::new();
    let (port, out, states) = (fleet.free_port(), fleet.path("out"), fleet.path("states"));
    let (out, states) = (out.display(), states.display());
    (0..20).for_each(|number| drop(fleet.write_state(&format!("f{number}"), "old")));
    let sls = format!(
        "{{% for n in range(20) %}}
{{% if n == 10 and pillar.get('edit') %}}
{states}/f15: {{file.managed: [{{contents: edited}}]}}
{{% endif %}}
{out}/f{{{{ n }}}}: {{file.managed: [{{source: ['salt://new{{{{ n }}}}', 'salt://f{{{{ n }}}}']}}]}}
{{% endfor %}}"
    );
    fleet.write_state("copies.sls", sls);
    let metrics =
        json!({"metrics": {"enabled": true, "exporter": "prometheus", "prometheus": {"port": port}}});
    let (master, _minion) = pair(&fleet, metrics, json!({}));
    let apply = |pillar| assert_eq!(master.salt(&["node", "state.apply", "copies", pillar]).code, 0);
    let copy = |name| fs::read_to_string(fleet.path("out").join(name)).unwrap();

    apply("pillar={}");
    let before = hash_requests(port);
    apply("pillar={}");
    // One, unless the machine is so busy that answers grow old.
    assert!(before == 21 && hash_requests(port) - before < 10);

    fleet.write_state("f3", "new");
    fleet.write_state("new4", "preferred");
    apply("pillar={}");
    assert_eq!([copy("f3"), copy("f4"), copy("f5")], ["new", "preferred", "old"]);

    apply("pillar={}");
    apply("pillar={edit: true}");
    assert_eq!(copy("f15"), "edited\n");
}

#[test]
fn a_file_that_changes_while_the_run_waits_is_seen() {
    let fleet = Fleet::new();
    let (gate, copy) = (write(fleet.path("out/gate"), ""), fleet.path("out/copy"));
    let states = json!({
        "gate": {"file.exists": [{"name": gate}, {"retry": {"attempts": 200, "interval": 1}}]},
        "copy": {"file.managed": [{"name": copy}, {"source": "salt://source"}]},
    });
    fleet.write_state("gated.sls", states.to_string());
    fleet.write_state("source", "old");
    let (master, minion) = pair(&fleet, json!({}), json!({"log_level_logfile": "info"}));
    assert_eq!(master.salt(&["node", "state.apply", "gated"]).code, 0);

    fs::remove_file(&gate).unwrap();
    let jid = start(&master, &["state.apply", "gated"]);
    wait_until("the run to reach the gate", || minion.logs().matches("Running state [gate]").count() == 2);
    fleet.write_state("source", "new");
    write(gate, "");
    assert_eq!(result(&master, &jid)["retcode"], 0);
    assert_eq!(fs::read_to_string(copy).unwrap(), "new");
}

#[test]
fn a_source_that_the_run_changes_is_read_again_at_once() {
    let fleet = Fleet::new();
    let source = fleet.write_state("source", "old\n");
    let copy = |name: &str| {
        let path = write(fleet.path("out").join(name), "old\n");
        json!({"file.managed": [{"name": path}, {"source": "salt://source"}]})
    };
    let edit = json!({"module.run": [{"file.write": [source, "new"]}]});
    fleet.write_state("copies.sls", json!({"a": copy("a"), "edit": edit, "b": copy("b")}).to_string());
    assert_eq!(fleet.masterless(json!({})).call(&["state.apply", "copies"]).code, 0);
    assert_eq!(
        ["a", "b"].map(|name| fs::read_to_string(fleet.path("out").join(name)).unwrap()),
        ["old\n", "new\n"]
    );
}
