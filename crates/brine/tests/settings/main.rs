//! Grains, settings and the host's network, through `salt-call`.

use std::fs;
use std::net::{TcpListener, TcpStream, UdpSocket};

use brine_testkit::{Fleet, Json, Node, PATIENCE, json, write};

fn result(node: &Node, args: &[&str]) -> Json {
    let output = node.call(args);
    assert!(output.json().get("local").is_some(), "{output:?}");
    output.local()
}

#[test]
fn functions_answer_as_salts_do() {
    let fleet = Fleet::new();
    fleet.write_pillar("top.sls", "#!yaml\nbase: {'*': [data]}");
    fleet.write_pillar(
        "data.sls",
        "#!yaml\nsecret: {password: hunter2}\nshared: {b: pillar, c: 3, list: [3]}\n",
    );
    let options =
        json!({"grains": {"os_family": "Plan9"}, "shared": {"a": "option", "list": [1]}, "my.key": 1});
    let node = fleet.masterless(options);
    write(node.config_dir().join("grains"), include_str!("grains.yaml"));
    for (call, expected) in include_str!("calls.txt").lines().filter_map(|line| line.split_once(" => ")) {
        let words = brine_text::shell::split(call).unwrap();
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        assert_eq!(result(&node, &words), expected.parse::<Json>().unwrap(), "{call}");
    }
}

#[test]
fn core_grains_describe_the_host_and_can_be_left_out() {
    let fleet = Fleet::new();
    let mut node = fleet.masterless(json!({"grains_blacklist": ["cpu_*", "ip[46]_gw|pid"]}));
    let grains = result(&node, &["grains.items"]);
    assert_eq!([&grains["id"], &grains["kernel"], &grains["saltversion"]], ["solo", "Linux", "3008.4"]);
    assert_eq!(grains["ip4_interfaces"]["lo"][0], "127.0.0.1");
    assert!(grains["num_cpus"].as_u64() > Some(0) && grains["mem_total"].as_u64() > Some(0));
    assert!(["cpu_flags", "ip4_gw", "pid"].iter().all(|name| grains.get(name).is_none()));
    node.configure(json!({"skip_grains": true}));
    assert_eq!(result(&node, &["grains.ls"]), json!([]));
}

#[test]
fn a_broken_grains_file_is_reported_and_never_overwritten() {
    let fleet = Fleet::new();
    let node = fleet.masterless(json!({}));
    let path = write(node.config_dir().join("grains"), "role: web\n\track: 4\n");
    let read = node.call(&["grains.get", "role"]);
    assert_eq!(read.local(), "");
    assert!(
        read.stderr.contains("Bad syntax in grains file!") && read.stderr.contains("grains, line 2"),
        "{read:?}"
    );
    assert_ne!(node.call(&["grains.setval", "a", "1"]).code, 0);
    assert_eq!(fs::read_to_string(path).unwrap(), "role: web\n\track: 4\n");
}

#[test]
fn grains_that_are_set_at_once_are_all_kept() {
    let fleet = Fleet::new();
    let node = fleet.masterless(json!({}));
    std::thread::scope(|scope| {
        for name in ["a", "b", "c", "d"] {
            let node = &node;
            scope.spawn(move || result(node, &["grains.setval", name, "1"]));
        }
    });
    assert_eq!(fs::read_to_string(node.config_dir().join("grains")).unwrap(), "a: 1\nb: 1\nc: 1\nd: 1\n");
}

#[test]
fn sockets_are_listed_and_reached() {
    let fleet = Fleet::new();
    let node = fleet.masterless(json!({}));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let _connection = TcpStream::connect(address).unwrap();
    let sockets = result(&node, &["network.netstat"]);
    let is_listener =
        |socket: &&Json| socket["local-address"] == address.to_string() && socket["state"] == "LISTEN";
    let listed = sockets.as_array().unwrap().iter().find(is_listener).unwrap();
    assert!(listed["program"].as_str().unwrap().starts_with(&format!("{}/", std::process::id())));
    let active = result(&node, &["network.active_tcp"]);
    assert!(
        active.as_object().unwrap().values().any(|connection| connection["remote_port"] == address.port())
    );
    assert_eq!(result(&node, &["network.connect", "127.0.0.1", &address.port().to_string()])["result"], true);

    let sleeper = UdpSocket::bind("127.0.0.1:0").unwrap();
    sleeper.set_read_timeout(Some(PATIENCE)).unwrap();
    result(
        &node,
        &["network.wol", "0a-0a-0a-0a-0a-0a", "127.0.0.1", &sleeper.local_addr().unwrap().port().to_string()],
    );
    let mut packet = [0; 200];
    let size = sleeper.recv(&mut packet).unwrap();
    assert_eq!(packet[..size], [&[0xff; 6][..], &[0x0a; 96]].concat());
}

/// Salt takes a comment for names, and adds a name again when the one before it is known too.
#[test]
fn a_hosts_file_is_edited_by_name() {
    let fleet = Fleet::new();
    let node = fleet.masterless(json!({}));
    let path = write(fleet.path("out/hosts"), "# ours\n10.0.0.1 a b # two\n10.0.0.2 c # one\n");
    let file = path.to_str().unwrap();
    result(&node, &["dnsutil.hosts_append", file, "10.0.0.1", "a,b,d"]);
    result(&node, &["dnsutil.hosts_remove", file, "a,c"]);
    assert_eq!(fs::read_to_string(&path).unwrap(), "# ours\n10.0.0.1 b # two\n\n10.0.0.1 d\n");
    assert_eq!(result(&node, &["dnsutil.parse_hosts", file]), json!({"10.0.0.1": ["b", "d"]}));
}

/// Salt keeps only the first mail server.
#[test]
fn a_zone_is_read_by_type() {
    let fleet = Fleet::new();
    let zone = "$TTL 300\na.org. IN SOA ns.a.org. root.a.org. (\n 7 ; serial\n 1H 900 2W 1D )\n\
                IN NS ns.a.org.\n@ IN MX 10 m1\n@ IN MX 20 m2\nwww IN A 10.0.0.1\ndb 60 IN A 10.0.0.2\n";
    let expected = json!({
        "TTL": "300", "ORIGIN": "a.org.", "NETWORK": "IN", "SOURCE": "ns.a.org.", "CONTACT": "root@a.org.",
        "SERIAL": "7", "REFRESH": 3600, "RETRY": 900, "EXPIRE": 604800, "MINTTL": 86400, "NS": ["ns.a.org."],
        "MX": [{"priority": "10", "host": "m1"}, {"priority": "20", "host": "m2"}],
        "A": {"www.a.org.": "10.0.0.1", "db.a.org.": {"TARGET": "10.0.0.2", "TTL": "60"}},
    });
    let node = fleet.masterless(json!({}));
    let path = write(fleet.path("out/zone"), zone);
    assert_eq!(result(&node, &["dnsutil.parse_zone", path.to_str().unwrap()]), expected);
    write(node.config_dir().join("grains"), "dnsserial_a.org: '2999010107'\n");
    assert_eq!(result(&node, &["dnsutil.serial", "a.org", "update=True"]), "2999010108");
    assert_eq!(result(&node, &["dnsutil.serial", "a.org"]), "2999010108");
}

/// A stand-in for `dig` answers from a table, so that no query leaves the test.
#[test]
fn records_are_looked_up_with_dig() {
    use std::os::unix::fs::PermissionsExt;
    let fleet = Fleet::new();
    let script = r#"#!/bin/sh
case "$3 $5" in
  "a.test MX") echo "10 mail.a.test." ;;
  "a.test NS") echo "mail.a.test." ;;
  "mail.a.test. A") printf 'alias.a.test.\n10.0.0.1\n' ;;
  "a.test TXT") echo '"v=spf1 ip4:10.0.0.0/8 include:b.test -all"' ;;
  "b.test TXT") echo '"v=spf1 ip6:2001:db8::/32"' ;;
  "loop.test TXT") echo '"v=spf1 include:loop.test"' ;;
esac
"#;
    fs::set_permissions(write(fleet.path("out/dig"), script), PermissionsExt::from_mode(0o755)).unwrap();
    let node = fleet.masterless(json!({}));
    let call = |args: &[&str]| {
        brine_testkit::Output::of(
            node.command("salt-call").env("PATH", fleet.path("out")).arg("--out=json").args(args),
        )
    };
    assert_eq!(call(&["dnsutil.MX", "a.test"]).local(), json!([["10", "mail.a.test."]]));
    assert_eq!(call(&["dnsutil.NS", "a.test"]).local(), json!(["10.0.0.1"]));
    assert_eq!(call(&["dnsutil.SPF", "a.test"]).local(), json!(["10.0.0.0/8", "2001:db8::/32"]));
    assert!(call(&["dnsutil.SPF", "loop.test"]).stderr.contains("more than 100 records"));
}

#[test]
fn a_daemon_takes_up_changed_grains_and_salt_call_masks_its_pillar() {
    let fleet = Fleet::new();
    fleet.write_pillar("top.sls", "#!yaml\nbase: {'*': [data]}");
    fleet.write_pillar("data.sls", "#!yaml\nsecret: {password: hunter2}");
    let master = fleet.master(json!({})).started();
    let minion = fleet.minion("web1", &master, json!({})).started();
    master.wait_for(&["web1"]);
    write(minion.config_dir().join("minion.d/site.conf"), "grains: {site: oslo}");
    master.salt(&["web1", "grains.setval", "rack", "4"]);
    assert_eq!(
        master.salt(&["web1", "grains.item", "site", "rack"]).local(),
        json!({"site": "oslo", "rack": 4})
    );
    assert_eq!(master.salt(&["web1", "config.get", "secret"]).local(), json!({"password": "hunter2"}));
    assert_eq!(result(&minion, &["config.get", "secret"]), json!({"password": "**********"}));
}
