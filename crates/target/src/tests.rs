use brine_value::{Dict, ErrorKind, Result, Value, dict, list};

use crate::{Compare, MAX_NESTING, MAX_STEPS, Needs, Subdict, Target, expand_nodegroup};

/// Each answer is Salt 3008.4's for the minion below.
#[rustfmt::skip]
const RECORDED: &[(&str, &str, bool)] = &[
    ("glob", "web*", true),
    ("glob", "WEB*", false),
    ("glob", "web?.example.com", true),
    ("glob", "web[!1]*", false),
    ("list", "a,web1.example.com", true),
    ("list", "web1", false),
    ("pcre", "web\\d", true),
    ("pcre", "example", false),
    ("grain", "os:deb*", true),
    ("grain", "os:Arch", false),
    ("grain", "OS:Debian", false),
    ("grain", "cpus:4", true),
    ("grain", "virtual:false", true),
    ("grain", "roles:cache", true),
    ("grain", "roles:1:cache", true),
    ("grain", "roles:0:cache", false),
    ("grain", "url:http://a:80", true),
    ("grain", "ipv6:fe80::5", true),
    ("grain", "empty:*", false),
    ("grain", "site:*", true),
    ("grain", "site:eu", true),
    ("grain", "site:e?", true),
    ("grain", "site:eu:rack:r1", true),
    ("grain", "site:*:rack:r1", true),
    ("grain", "site:*:x", true),
    ("grain", "site:*:y", false),
    ("grain", "*:debian", true),
    ("grain", "*:r1", false),
    ("grain", "*:*:*:r1", true),
    ("grain", "disks:name:sdb", true),
    ("grain", "disks:name:sdc", false),
    ("grain", "none:*", false),
    ("grain", "os", false),
    ("grain_pcre", "os:(arch|deb)", true),
    ("grain_pcre", "os:ebian", false),
    ("grain_pcre", "os:(?:Deb|x)ian$", true),
    ("grain_pcre", "os:(", false),
    ("grain_pcre", "site:e.", true),
    ("pillar", "tier:p*", true),
    ("pillar", "ports:80:http", true),
    ("pillar", "a:b:c:d", false),
    ("pillar_pcre", "tier:p.o", true),
    ("pillar_exact", "tier:PROD", true),
    ("pillar_exact", "tier:p*", false),
    ("ipcidr", "10.1.2.3", true),
    ("ipcidr", "10.0.0.0/8", true),
    ("ipcidr", "10.0.0.0/255.0.0.0", true),
    ("ipcidr", "10.0.0.0/0.255.255.255", true),
    ("ipcidr", "10.1.2.3/8", false),
    ("ipcidr", "192.168.0.0/16", false),
    ("ipcidr", "fe80::/10", true),
    ("ipcidr", "0:0::1", true),
    ("ipcidr", "x", false),
    ("compound", "web* and G@os:Debian", true),
    ("compound", "web* not G@os:Debian", false),
    ("compound", "db* and db* or web*", true),
    ("compound", "db* and ( db* or web* )", false),
    ("compound", "not db* and not I@tier:dev", true),
    ("compound", "not ( web* or db* )", false),
    ("compound", "I|@a:b|c|d", true),
    ("compound", "J@tier:^pr and S@10.0.0.0/8 and E@web and L@x,web1.example.com and P@os:deb", true),
    ("compound", "G@os or web*", true),
    ("compound", "S@x or web*", true),
    ("compound", "web* web*", false),
    ("compound", "and web*", false),
    ("compound", "( web*", false),
    ("compound", "web* )", false),
    ("compound", "(web*)", false),
    ("compound", "N@ids", true),
    ("compound", "N@re", true),
    ("compound", "N@outer", false),
    ("compound", "N@one", false),
    ("compound", "N@either and db*", true),
    ("compound", "not N@one", true),
    ("compound", "N@missing", false),
    ("compound", "R@x or web*", false),
    ("compound", "", false),
];

fn nodegroups() -> Dict {
    dict! {
        "ids" => list!["db1", "web1.example.com"], "re" => "web[0-9]", "either" => "web* or db*",
        "outer" => "N@either and G@os:Arch", "one" => "db1", "ping" => "N@pong", "pong" => "web* or N@ping",
    }
}

fn parse(kind: &str, expression: impl Into<Value>) -> Result<Target> {
    Target::parse(&expression.into(), kind, ":", &nodegroups())
}

fn matches(kind: &str, expression: impl Into<Value>) -> bool {
    let grains = dict! {
        "os" => "Debian", "cpus" => 4, "virtual" => false, "roles" => list!["web", "Cache"],
        "ipv4" => list!["127.0.0.1", "10.1.2.3"], "ipv6" => list!["::1", "fe80::5"],
        "url" => "http://a:80", "empty" => dict! {},
        "site" => dict! { "eu" => dict! { "rack" => "r1" }, "us" => list!["x"] },
        "disks" => list![dict! { "name" => "sda" }, dict! { "name" => "sdb" }],
    };
    let pillar = dict! { "tier" => "prod", "a:b" => dict! { "c" => "d" }, "ports" => dict! { 80 => "http" } };
    parse(kind, expression).is_ok_and(|target| target.matches("web1.example.com", &grains, &pillar))
}

fn error(kind: &str, expression: &str) -> brine_value::Error {
    parse(kind, expression).err().expect("an error")
}

#[test]
fn matches_as_salt_does() {
    for (kind, expression, expected) in RECORDED {
        assert_eq!(matches(kind, *expression), *expected, "{kind} {expression}");
    }
}

#[test]
fn lists_may_stand_for_text() {
    assert!(matches("list", list![7, "web1.example.com"]));
    assert!(matches("compound", list!["not", "G@os:Arch Linux"]));
}

#[test]
fn exact_compounds_do_not_glob_pillar() {
    assert!(matches("compound_pillar_exact", "I@tier:prod and G@os:Deb*"));
    assert!(!matches("compound_pillar_exact", "I@tier:p* or J@tier:p.*"));
}

#[test]
fn nested_groups_are_enclosed() {
    let words = expand_nodegroup("outer", &nodegroups()).unwrap();
    assert_eq!(words.join(" "), "( ( web* or db* ) and G@os:Arch )");
    assert!(matches("nodegroup", "ids"));
}

#[test]
fn says_what_it_reads_and_lists() {
    assert_eq!(parse("compound", "web* or L@a").unwrap().needs(), Needs::default());
    assert_eq!(parse("nodegroup", "outer").unwrap().needs(), Needs { grains: true, pillar: false });
    assert_eq!(parse("compound", "not I@a:b").unwrap().needs(), Needs { grains: false, pillar: true });
    assert_eq!(parse("compound", "L@b,a and not L@c").unwrap().listed().join(","), "b,a");
}

#[test]
fn errors_name_the_cause() {
    assert!(error("nodegroup", "ping").message.ends_with("(ping -> pong -> ping)"));
    assert!(error("compound", "a b").message.ends_with("'and' or 'or' is missing before 'b'"));
    assert!(error("ipcidr", "10.1.2.3/8").message.ends_with("its network is 10.0.0.0/8"));
    assert!(error("grain", "os").message.contains("key:value"));
    assert!(error("range", "%a").message.starts_with("'range' is not a supported target type"));
}

#[test]
fn limits_are_met_quickly() {
    assert_eq!(error("compound", &"( ".repeat(MAX_NESTING + 2)).kind, ErrorKind::Limit);
    assert_eq!(error("grain", &"a:".repeat(MAX_STEPS + 1)).kind, ErrorKind::Limit);
    let doubling: Dict = (0..60).map(|n| (format!("g{n}"), format!("N@g{0} or N@g{0}", n + 1))).collect();
    doubling.insert("g60", "a");
    assert_eq!(expand_nodegroup("g0", &doubling).unwrap_err().kind, ErrorKind::Limit);
    let deep = (0..MAX_STEPS).fold(dict! { "z" => 1 }, |inner, _| dict! { "a" => inner });
    assert!(!Subdict::new(&("a:".repeat(MAX_STEPS) + "b"), ":", Compare::Exact).unwrap().matches(&deep));
}
