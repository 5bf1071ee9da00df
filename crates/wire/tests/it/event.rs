use std::io::{ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use brine_value::{Dict, dict};
use brine_wire::event::{DEFAULT_MAX_SIZE, Event, Hub, Listener, MAX_BACKLOG, Reader, Sockets, fire};
use tokio::runtime::Runtime;

use crate::{damaged, recorded};

fn far() -> Instant {
    Instant::now() + Duration::from_secs(120)
}

struct Bus {
    sockets: Sockets,
    runtime: Runtime,
    _folder: tempfile::TempDir,
}

impl Bus {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self {
            sockets: Sockets::master(&folder.path().join("run")),
            runtime: Runtime::new().unwrap(),
            _folder: folder,
        }
    }

    fn hub(&self) -> brine_value::Result<Hub> {
        let _inside = self.runtime.enter();
        Hub::bind(&self.sockets, DEFAULT_MAX_SIZE)
    }

    fn listener(&self) -> Listener {
        Listener::connect(&self.sockets, far()).unwrap()
    }
}

fn next(listener: &mut Listener) -> Event {
    listener.next(Some(far())).unwrap().unwrap()
}

#[test]
fn a_minions_sockets_are_where_salt_has_them() {
    assert_eq!(
        Sockets::minion("/run".as_ref(), "web1").pull.to_str(),
        Some("/run/minion_event_659a7fb2af_pull.ipc")
    );
}

#[test]
fn both_of_salts_framings_are_taken_and_garbage_harms_only_its_sender() {
    let bus = Bus::new();
    let (_hub, mut listener, framed) = (bus.hub().unwrap(), bus.listener(), recorded("event_with_length"));
    UnixStream::connect(&bus.sockets.pull).unwrap().write_all(b"\x82\xc1 no event").unwrap();
    let mut sender = UnixStream::connect(&bus.sockets.pull).unwrap();
    for byte in [&framed[..], &framed[4..], &framed[..]].concat() {
        sender.write_all(&[byte]).unwrap();
    }
    for event in [(); 3].map(|()| next(&mut listener)) {
        assert_eq!((event.tag(), &*event.data().unwrap().repr()), ("a/b", "{'n': 1, 'raw': b'ok'}"));
    }
    assert!(listener.next(Some(Instant::now() + Duration::from_millis(5))).unwrap().is_none());
}

#[test]
fn a_listener_misses_nothing_that_is_fired_after_it_has_connected() {
    let bus = Bus::new();
    let hub = bus.hub().unwrap();
    for round in 0..500 {
        let mut listener = bus.listener();
        hub.fire("round", &dict! { "n" => round }).unwrap();
        assert_eq!(next(&mut listener).data().unwrap().get("n"), Some(round.into()));
    }
}

#[test]
fn events_that_each_have_a_connection_keep_their_order() {
    let bus = Bus::new();
    let (_hub, mut listener) = (bus.hub().unwrap(), bus.listener());
    for round in 0..2000 {
        // A large one takes several reads, in which the next could overtake it.
        let data = dict! { "n" => round, "text" => "x".repeat(if round % 50 == 0 { 300_000 } else { 0 }) };
        assert!(fire(&bus.sockets, &Event::new("round", &data, DEFAULT_MAX_SIZE).unwrap(), far()).unwrap());
    }
    for round in 0..2000 {
        assert_eq!(next(&mut listener).data().unwrap().get("n"), Some(round.into()));
    }
}

#[test]
fn a_stalled_listener_is_dropped_and_holds_up_nobody() {
    let bus = Bus::new();
    let (hub, mut stalled, mut lively) = (bus.hub().unwrap(), bus.listener(), bus.listener());
    let (data, count) = (dict! { "text" => "x".repeat(1_000_000) }, MAX_BACKLOG / 1_000_000 + 10);
    for _ in 0..count {
        hub.fire("big", &data).unwrap();
        assert_eq!(next(&mut lively).tag(), "big");
    }
    let end = (0..count).find_map(|_| stalled.next(Some(far())).err());
    assert_eq!(end.unwrap().kind(), ErrorKind::UnexpectedEof);
}

#[test]
fn the_hub_may_close_at_any_moment() {
    let (bus, event) = (Bus::new(), Event::new("race", &Dict::new(), DEFAULT_MAX_SIZE).unwrap());
    assert!(!fire(&bus.sockets, &event, far()).unwrap());
    std::thread::scope(|scope| {
        let sender = scope.spawn(|| {
            for _ in 0..10_000 {
                fire(&bus.sockets, &event, far()).unwrap();
                drop(Listener::connect(&bus.sockets, far()));
            }
        });
        while !sender.is_finished() {
            bus.hub().unwrap().fire("race", &Dict::new()).unwrap();
        }
    });
    let (_hub, mut listener) = (bus.hub().unwrap(), bus.listener());
    assert!(bus.hub().err().unwrap().message.contains("another daemon"));
    assert!(fire(&bus.sockets, &event, far()).unwrap());
    assert_eq!(next(&mut listener).tag(), "race");
}

#[test]
fn a_large_event_loses_its_largest_values_only() {
    let data =
        dict! { "jid" => "1", "return" => dict! { "large" => "x".repeat(5000), "small" => "y".repeat(500) } };
    let trimmed = Event::new("tag", &data, 1000).unwrap().data().unwrap();
    assert_eq!(
        trimmed.as_dict().unwrap().get_dict("return").unwrap(),
        dict! { "large" => "VALUE_TRIMMED", "small" => "y".repeat(500) }
    );
    assert_eq!(data.get_dict("return").unwrap().get_str("large").unwrap().len(), 5000);

    let crumbs: Dict = (0..1000).map(|key| (key, key)).collect();
    let trimmed =
        Event::new("tag", &dict! { "jid" => "1", "return" => crumbs }, 1000).unwrap().data().unwrap();
    assert_eq!((trimmed.get("jid"), trimmed.get("return")), (Some("1".into()), Some("VALUE_TRIMMED".into())));
}

#[test]
fn a_tag_cannot_end_early_and_smuggle_data() {
    for tag in ["", "a\n\nb", "a\n"] {
        assert!(Event::new(tag, &Dict::new(), DEFAULT_MAX_SIZE).is_err());
    }
}

#[test]
fn a_damaged_frame_is_refused_or_is_one_event() {
    let (framed, mut rng, mut refused) = (recorded("event_with_length"), fastrand::Rng::with_seed(1), 0);
    for _ in 0..5000 {
        let mut reader = Reader::default();
        reader.feed(&damaged(&mut rng, &framed));
        match reader.poll() {
            Ok(event) => {
                assert!(event.is_none_or(|event| event.data().is_err() || event.tag().len() < framed.len()))
            }
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 500, "{refused}");
}
