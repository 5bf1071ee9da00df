//! The checks that Salt once lacked, in the order of docs/master.md.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};

use brine_testkit::{json, write};
use brine_value::{Value, dict, list};
use brine_wire::message::{SignInReply, TOK, bad_load};
use brine_wire::msgpack::{pack, unpack};

use crate::peer::{KEYS, Site, at, deadline, same, sign_in_request};

#[test]
fn commands_come_from_fixed_lists() {
    let site = Site::new(json!({}));
    let (web, mut events) = (site.minion("web"), site.events());
    for command in ["_prep_auth_info", "_send_pub", "_file_envs", "_return", ""] {
        same(site.command(command, dict! { "id" => "web", "jid" => "1", "return" => 1 }), dict! {});
    }
    for command in
        ["publish", "_auth", "verify_minion", "minion_pub", "minion_publish", "minion_runner", "pub_ret"]
    {
        same(
            web.ask(command, dict! { "tgt" => "*", "fun" => "test.ping", "arg" => list![], "ret" => "" }),
            dict! {},
        );
    }
    assert_eq!(events.tags_so_far(&web), [""; 0]);
}

#[test]
fn the_sender_is_whoever_sealed_the_request() {
    let site = Site::new(json!({}));
    let (web, mut db) = (site.minion("web"), site.minion("db"));
    for command in ["_pillar", "_return", "_mine", "_minion_event", "_file_envs", "revoke_auth"] {
        assert_eq!(web.try_ask(command, dict! { "id" => "db" }), None, "{command}");
    }
    assert_eq!(web.try_ask("_file_envs", dict! { "tok" => () }), None);
    assert_eq!(web.try_ask("_file_envs", dict! { "tok" => Value::bytes(KEYS[1].prove(TOK).unwrap()) }), None);
    db.session = web.session.clone();
    assert_eq!(db.try_ask("_file_envs", dict! {}), None);
    same(web.ask("_file_envs", dict! {}), list!["base"]);
}

#[test]
fn a_key_stops_working_when_it_is_removed_or_replaced() {
    let site = Site::new(json!({}));
    let (web, db, folder) = (site.minion("web"), site.minion("db"), site.master.pki_dir().join("minions"));
    assert!(web.try_ask("_file_envs", dict! {}).and(db.try_ask("_file_envs", dict! {})).is_some());
    std::fs::remove_file(folder.join("web")).unwrap();
    std::fs::rename(write(folder.join(".new"), KEYS[1].public_pem().unwrap()), folder.join("db")).unwrap();
    assert_eq!(web.try_ask("_file_envs", dict! {}).or(db.try_ask("_file_envs", dict! {})), None);
}

#[test]
fn old_versions_need_the_operator_s_leave() {
    let strict = Site::new(json!({}));
    assert_eq!(strict.minion("web").seal(2, "_file_envs", dict! {}).send(&strict), None);
    let sign_in = unpack(&sign_in_request("old", &KEYS[0], None).to_request().unwrap()).unwrap();
    sign_in.as_dict().unwrap().insert("version", 2);
    assert_eq!(strict.exchange(&pack(&sign_in).unwrap()), bad_load());

    let lenient = Site::new(json!({"minimum_auth_version": 0}));
    let web = lenient.minion("web");
    let ask = |version, command, fields| web.seal(version, command, fields).send(&lenient);
    same(ask(2, "_file_envs", dict! { "id" => (), "tok" => () }), list!["base"]);
    same(ask(2, "_mine_flush", dict! {}), true);
    same(ask(2, "_mine_flush", dict! { "id" => () }), "");
    assert_eq!(ask(2, "_mine_flush", dict! { "id" => "stranger" }), None);
    assert_eq!(ask(1, "_file_envs", dict! {}), None);
}

#[test]
fn no_name_leads_out_of_its_folder() {
    let site = Site::new(json!({"file_recv": true}));
    for id in ["../escaped", "a/b", "..", "a\0b", "", ".hidden"] {
        let request = sign_in_request("web", &KEYS[0], None);
        let envelope = unpack(&request.to_request().unwrap()).unwrap();
        at(&envelope, "load").as_dict().unwrap().insert("id", id);
        let reply = SignInReply::parse(&site.exchange(&pack(&envelope).unwrap()), &request).unwrap();
        assert!(matches!(reply.verdict, brine_wire::message::Verdict::Rejected), "{id}");
    }
    assert_eq!(site.master.pki_dir().join("minions").read_dir().unwrap().count(), 0);

    let (web, secret) = (site.minion("web"), write(site.fleet.path("secret"), "hush"));
    for (env, path) in [
        ("base", "../secret"),
        ("base", secret.to_str().unwrap()),
        ("..", "secret"),
        ("base", "a/../../secret"),
    ] {
        let asked = dict! { "saltenv" => env, "path" => path, "loc" => 0 };
        same(web.ask("_serve_file", asked.clone()), dict! { "data" => "", "dest" => "" });
        same(web.ask("_file_hash", asked), "");
        same(web.ask("_file_list", dict! { "saltenv" => env, "prefix" => ".." }), list![]);
    }
    for path in [list!["..", "x"], list!["a/../../x"], list![secret.as_path()], list![]] {
        same(web.ask("_file_recv", dict! { "path" => path, "loc" => 0, "data" => "x" }), false);
    }
    assert!(!site.cache("minions").exists());
    same(web.ask("_return", dict! { "jid" => "../x", "return" => 1 }), "");
    same(at(site.publish("*", "glob", dict! { "jid" => "../x" }), "error:name"), "SaltInvocationError");
    assert!(web.pillar(dict! {}, dict! { "pillarenv" => "../.." }).contains("_errors"));
}

#[test]
fn minions_cannot_fire_the_master_s_events() {
    let site = Site::new(json!({}));
    let (web, mut events) = (site.minion("web"), site.events());
    let listed = |tag, data| dict! { "events" => list![dict! { "tag" => tag, "data" => data }] };
    let forbidden = "salt/auth salt/key key salt/job/1/new salt/job/1/publish salt/job/1/ret/db salt/job/1/ret/web \
        salt/job/1/prog/db/0 salt/run/1/ret salt/wheel/1/new salt/presence/change salt/minion/db/start salt/beacon/db/load/";
    for tag in forbidden.split_whitespace() {
        web.ask("_minion_event", dict! { "tag" => tag, "data" => dict! {} });
        web.ask("_minion_event", listed(tag, dict! {}));
    }
    let prefixed = listed("auth", dict! {});
    prefixed.insert("pretag", "salt");
    web.ask("_minion_event", prefixed);
    web.ask("_minion_event", listed("salt/job/1/prog/web/0", dict! { "id" => "db", "return" => 1 }));
    let allowed = ["salt/minion/web/start", "salt/job/1/prog/web/0", "salt/beacon/web/load/", "my/own"];
    allowed
        .into_iter()
        .for_each(|tag| same(web.ask("_minion_event", listed(tag, dict! { "id" => "web" })), ()));
    assert_eq!(events.tags_so_far(&web), allowed);
}

#[test]
fn grains_and_pillar_arguments_are_not_trusted() {
    let site = Site::new(json!({}));
    site.fleet.write_pillar("top.sls", "base: {'id:db': [{match: grain}, db], '*': [all]}");
    site.fleet.write_pillar("db.sls", "secret: plum");
    site.fleet.write_pillar("all.sls", "said: {{ grains.get('say') | json }}");
    let (web, marker) = (site.minion("web"), site.fleet.path("out/ran"));
    same(
        web.pillar(dict! { "id" => "db", "say" => "{{ 6 * 7 }}" }, dict! {}),
        dict! { "said" => "{{ 6 * 7 }}" },
    );
    web.pillar(dict! {}, dict! { "ext" => dict! { "cmd_yaml" => format!("touch {}", marker.display()) } });
    assert!(!marker.exists());
    same(at(web.pillar(dict! {}, dict! { "pillar_override" => dict! { "tier" => "db" } }), "tier"), "db");
    same(at(site.publish("tier:db", "pillar", dict! {}), "minions"), list![]);
}

#[test]
fn replies_are_signed_and_bound_to_their_requests() {
    let site = Site::new(json!({}));
    let mut request = sign_in_request("web", &KEYS[0], None);
    request.token = Some(site.public_key().wrap(b"challenge", request.algorithms.wrapping).unwrap().into());
    let bytes = site.exchange(&request.to_request().unwrap());
    assert!(SignInReply::parse(&bytes, &sign_in_request("web", &KEYS[0], None)).is_err());
    let reply = SignInReply::parse(&bytes, &request).unwrap();
    assert!(reply.is_signed_by(&site.public_key()));
    let brine_wire::message::Verdict::Accepted(grant) = reply.verdict else { panic!("not accepted") };
    assert_eq!(KEYS[0].unwrap(&grant.token.unwrap(), request.algorithms.wrapping).unwrap(), b"challenge");

    let web = site.minion("web");
    same(web.pillar(dict! {}, dict! {}), dict! {});
    assert_eq!(site.minion("web").session, web.session, "a repeated sign-in keeps the session");
}

#[test]
fn a_recorded_request_has_no_second_effect() {
    let site = Site::new(json!({"request_server_ttl": 5000}));
    let (web, mut events, now) = (site.minion("web"), site.events(), jiff::Timestamp::now().as_second());
    let recorded = web.seal(3, "_minion_event", dict! { "tag" => "once", "data" => 1, "ts" => now - 1000 });
    assert_eq!([recorded.send(&site), recorded.send(&site)], [Some(Value::None), Some(Value::None)]);
    assert_eq!(
        web.try_ask("_minion_event", dict! { "tag" => "stale", "data" => 1, "ts" => now - 9000 }),
        None
    );
    assert_eq!(events.tags_so_far(&web), ["once"]);

    (0..70).for_each(|_| same(web.ask("_mine_flush", dict! {}), true));
    assert_eq!(recorded.send(&site), None, "its nonce is forgotten by now");
    let again = site.minion("web");
    assert_eq!((recorded.send(&site), events.tags_so_far(&again)), (None, vec!["salt/auth".to_owned()]));
}

#[test]
fn malformed_messages_are_answered_and_logged_sparingly() {
    let site = Site::new(json!({}));
    let (web, mut random) = (site.minion("web"), fastrand::Rng::with_seed(1));
    let whole = [web.seal(3, "_file_envs", dict! {}).bytes, pack(&dict! { "enc" => "clear", "version" => 3, "load" => dict! { "cmd" => "publish", "fun" => list![1] } }.into()).unwrap()];
    let mut connection = site.connect();
    for round in 0..1000 {
        let mut bytes = whole[round % 2].clone();
        let place = random.usize(..bytes.len());
        if round % 3 == 0 {
            bytes.truncate(place)
        } else {
            bytes[place] = random.u8(..)
        }
        connection = connection.request(&bytes, deadline()).unwrap().1;
    }
    assert_eq!(site.exchange(&[0x91; 100_000]), bad_load());
    assert_eq!(site.exchange(b"\xdd\xff\xff\xff\xff"), bad_load());

    let odd = [
        Value::None,
        (-1).into(),
        "".into(),
        list![list![]].into(),
        dict! { 1 => 2 }.into(),
        f64::NAN.into(),
    ];
    let fields = "jid return tag data events fun tgt tgt_type path saltenv loc gzip prefix grains";
    for command in
        "_return _minion_event _mine _mine_get _mine_delete _serve_file _file_list _master_opts".split(' ')
    {
        for value in &odd {
            web.ask(command, fields.split(' ').map(|name| (name, value)).collect());
        }
    }
    let logs = site.master.logs();
    assert!(logs.contains("Bad load from 127.0.0.1") && !logs.contains("panicked"));
    assert!(logs.lines().count() < 60, "{logs}");
}

#[test]
fn any_bytes_on_a_port_close_only_that_connection() {
    let site = Site::new(json!({}));
    for (port, kind) in [("ret_port", "REQ"), ("publish_port", "SUB")] {
        let mut hello = b"\xff\0\0\0\0\0\0\0\0\x7f\x03\x01NULL".to_vec();
        hello.resize(64, 0);
        hello.extend([b"\x04\x19\x05READY\x0bSocket-Type\0\0\0\x03", kind.as_bytes()].concat());
        let huge_frame = [&hello[..], b"\x02\0\0\0\xff\0\0\0\0"].concat();
        let many_frames = [hello, b"\x01\0".repeat(100)].concat();
        for bytes in [b"GET / HTTP/1.1\r\n\r\n".to_vec(), huge_frame, many_frames] {
            let mut stream = TcpStream::connect(site.address(port)).unwrap();
            stream.write_all(&bytes).unwrap();
            // It ends, with or without a reset, only when the master closes it.
            let _ = stream.read_to_end(&mut Vec::new());
            let _ = stream.shutdown(Shutdown::Both);
        }
    }
    same(site.minion("web").ask("_file_envs", dict! {}), list!["base"]);
}

#[test]
fn strangers_cannot_fill_the_memory() {
    let site = Site::new(json!({}));
    let mut hello = b"\xff\0\0\0\0\0\0\0\0\x7f\x03\x01NULL".to_vec();
    hello.resize(64, 0);
    hello.extend(b"\x04\x19\x05READY\x0bSocket-Type\0\0\0\x03REQ");
    // Each promises 112 MiB and sends 100, so a fourth cannot fit in 256 whatever the kernel buffers.
    let (header, body) = (b"\x02\0\0\0\0\x07\0\0\0", vec![0; 100 << 20]);
    let half_send = |_| {
        let mut stream = TcpStream::connect(site.address("ret_port")).unwrap();
        [&hello[..], header, &body].iter().try_for_each(|bytes| stream.write_all(bytes)).map(|()| stream)
    };
    let streams: Vec<_> = (0..4).map(half_send).collect();
    assert!(streams[0].is_ok() && streams.iter().any(Result::is_err));
    same(site.minion("web").ask("_file_envs", dict! {}), list!["base"]);

    let padded = dict! { "padding" => "x".repeat(20_000) };
    assert_eq!(
        site.exchange(&sign_in_request("db", &KEYS[1], Some(padded)).to_request().unwrap()),
        bad_load()
    );
}

#[test]
fn a_return_that_is_sent_afresh_is_announced_once() {
    let site = Site::new(json!({}));
    let (web, mut events) = (site.minion("web"), site.events());
    for _ in 0..2 {
        same(
            web.ask(
                "_return",
                dict! { "jid" => "20260101000000000000", "fun" => "test.ping", "return" => true },
            ),
            (),
        );
    }
    assert_eq!(events.tags_so_far(&web).iter().filter(|tag| tag.ends_with("/ret/web")).count(), 1);
}

#[test]
fn unusable_keys_and_algorithms_are_refused() {
    let site = Site::new(json!({}));
    let mut request = sign_in_request("web", &KEYS[0], None);
    request.public_pem = request.public_pem.repeat(20).into();
    let reply = SignInReply::parse(&site.exchange(&request.to_request().unwrap()), &request).unwrap();
    assert!(matches!(reply.verdict, brine_wire::message::Verdict::Rejected));
    assert!(!site.master.pki_dir().join("minions/web").exists());
    same(at(site.clear(dict! { "cmd" => "_auth", "sig_algo" => "none" }), "load:ret"), "bad sig algo");
}

#[test]
fn strangers_cannot_fill_the_disk_with_keys() {
    let site = Site::new(json!({"auto_accept": false}));
    let first = write(site.master.pki_dir().join("minions_pre/0"), KEYS[0].public_pem().unwrap());
    (1..20_000).for_each(|name| std::fs::hard_link(&first, first.with_file_name(name.to_string())).unwrap());
    assert_eq!([site.verdict("new", &KEYS[0]), site.verdict("7", &KEYS[0])], ["full", "pending"]);
}

#[test]
fn every_client_call_needs_a_key() {
    let site = Site::new(json!({}));
    let (web, mut events) = (site.minion("web"), site.events());
    let publish_key = web.publish.text();
    let job = dict! { "tgt" => "*", "fun" => "test.ping" };
    let token = dict! { "kwargs" => dict! { "token" => "abc" } };
    let eauth = dict! { "eauth" => "auto", "username" => "root", "password" => "" };
    let refuses = |command| {
        for proof in [
            dict! { "key" => () },
            dict! { "key" => "" },
            dict! { "key" => &publish_key },
            token.clone(),
            eauth.clone(),
        ] {
            let proof = proof.shallow_copy();
            proof.update(&job);
            same(at(site.command(command, proof), "error:name"), "AuthenticationError");
        }
    };
    // Side by side, since each wrong password is answered after a pause.
    std::thread::scope(|scope| {
        for command in ["publish", "ping", "runner", "wheel", "_brine_present"] {
            scope.spawn(move || refuses(command));
        }
    });
    same(site.command("mk_token", eauth), "");
    same(site.command("get_token", dict! { "token" => "../.root_key" }), false);
    same(at(site.command("wheel", dict! { "fun" => "no.such" }), "error:name"), "SaltInvocationError");
    assert_eq!(events.tags_so_far(&web), [""; 0]);
}

#[test]
fn a_minion_returns_only_for_itself() {
    let site = Site::new(json!({}));
    let (web, mut events) = (site.minion("web"), site.events());
    same(web.ask("_return", dict! { "jid" => "1", "return" => 1, "resource_id" => "db" }), "");
    let relayed =
        dict! { "id" => "web", "jid" => "1", "return" => dict! { "db" => dict! { "return" => 1 } } };
    same(web.ask("_syndic_return", dict! { "load" => list![relayed] }), "");
    assert!(events.tags_so_far(&web).is_empty() && site.store().jobs().unwrap().is_empty());
}
