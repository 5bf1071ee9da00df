//! The event buses of running daemons.

use std::fs;
use std::io::{ErrorKind, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::time::Instant;

use brine_testkit::{Fleet, Json, Node, PATIENCE, json, wait_until};
use brine_value::{Dict, dict};
use brine_wire::event::{DEFAULT_MAX_SIZE, Event, Listener, MAX_BACKLOG, Sockets, fire};

use crate::plain_pair;

const RACES: usize = 10_000;
/// The event `race` with no data, as Salt sends it.
const FRAME: &[u8] = b"\0\0\0\x15\x82\xa4head\x80\xa4body\xc4\x07race\n\n\x80";

fn buses(master: &Node, minion: &Node) -> [Sockets; 2] {
    [
        Sockets::master(&master.root.join("var/run/salt/master")),
        Sockets::minion(&minion.root.join("var/run/salt/minion"), "node"),
    ]
}

fn listen(sockets: &Sockets) -> Listener {
    Listener::connect(sockets, Instant::now() + PATIENCE).unwrap()
}

fn send(sockets: &Sockets, tag: &str, data: &Dict) {
    let event = Event::new(tag, data, DEFAULT_MAX_SIZE).unwrap();
    assert!(fire(sockets, &event, Instant::now() + PATIENCE).unwrap());
}

fn hear(listener: &mut Listener, tag: &str) -> Event {
    let mut events = std::iter::from_fn(|| listener.next(Some(Instant::now() + PATIENCE)).unwrap());
    events.find(|event| event.tag() == tag).unwrap()
}

fn descriptors(node: &Node) -> usize {
    fs::read_dir(format!("/proc/{}/fd", node.pid())).unwrap().count()
}

#[test]
fn connect_close_and_send_race_with_nothing_logged() {
    let fleet = Fleet::new();
    let (master, minion) = plain_pair(&fleet);
    for (node, sockets) in [&master, &minion].into_iter().zip(buses(&master, &minion)) {
        let (before, mut steady) = (descriptors(node), listen(&sockets));
        let connect = |path| UnixStream::connect(path).unwrap();
        std::thread::scope(|threads| {
            threads.spawn(|| (0..RACES).for_each(|_| send(&sockets, "whole", &Dict::new())));
            // Senders that close at every point of an event.
            threads.spawn(|| {
                for round in 0..RACES {
                    connect(&sockets.pull).write_all(&FRAME[..round % (FRAME.len() + 1)]).unwrap();
                }
            });
            // Listeners that leave at once, wholly or by halves, while events are on their way.
            threads.spawn(|| {
                for how in [Shutdown::Read, Shutdown::Write, Shutdown::Both].into_iter().cycle().take(RACES) {
                    connect(&sockets.publish).shutdown(how).unwrap();
                }
            });
            (0..RACES).for_each(|_| drop(hear(&mut steady, "whole")));
        });
        drop(steady);
        wait_until("the connections to be closed", || descriptors(node) <= before);
    }
    assert_eq!(master.salt(&["node", "test.ping"]).local(), true);
    assert_eq!(master.logs() + &minion.logs(), "");
}

#[test]
fn a_stalled_listener_is_dropped_while_jobs_go_on() {
    let fleet = Fleet::new();
    let (master, minion) = plain_pair(&fleet);
    let data = dict! { "text" => "x".repeat(1_000_000) };
    for (node, sockets) in [&master, &minion].into_iter().zip(buses(&master, &minion)) {
        let (mut stalled, mut lively) = (listen(&sockets), listen(&sockets));
        for round in 0..MAX_BACKLOG / 1_000_000 + 5 {
            send(&sockets, "large", &data);
            hear(&mut lively, "large");
            if round == 30 {
                assert_eq!(master.salt(&["node", "test.ping"]).local(), true);
            }
        }
        let mut end =
            std::iter::repeat_with(|| stalled.next(Some(Instant::now() + PATIENCE)).map(Option::unwrap));
        assert_eq!(end.find_map(Result::err).unwrap().kind(), ErrorKind::UnexpectedEof);
        assert!(node.logs().contains("Dropped an event listener that fell 64 MiB behind"));
    }
}

#[test]
fn functions_fire_on_either_bus_and_print_what_they_hear() {
    let fleet = Fleet::new();
    let (master, minion) = plain_pair(&fleet);
    let [mut on_master, _] = buses(&master, &minion).map(|sockets| listen(&sockets));
    assert_eq!(master.salt(&["node", "event.send", "app/up", "port=80"]).local(), true);
    let sent = hear(&mut on_master, "app/up").data().unwrap();
    assert_eq!(sent.get("data").unwrap().get("port"), Some(80.into()));

    let heard = std::thread::scope(|threads| {
        let watcher =
            threads.spawn(|| minion.run("salt-call", &["--out=quiet", "state.event", "lights/*", "count=1"]));
        wait_until("the watcher to hear", || {
            assert_eq!(master.salt(&["node", "event.fire", "{colour: red}", "lights/on"]).local(), true);
            watcher.is_finished()
        });
        watcher.join().unwrap()
    });
    let (tag, data) = heard.stdout.split_once('\t').unwrap();
    assert_eq!((tag, &data.parse::<Json>().unwrap()["colour"]), ("lights/on", &json!("red")));
}
