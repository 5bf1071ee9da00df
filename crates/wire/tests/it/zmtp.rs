use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use brine_wire::zmtp::{
    Connection, Encoded, Incoming, MAX_FRAMES, MAX_TOPICS, Message, Requester, Session, SocketType,
};
use tokio::net::TcpListener;

use crate::{damaged, recorded};

fn output(session: &mut Session) -> Vec<u8> {
    let mut all = Vec::new();
    while let Some(bytes) = session.output().map(<[u8]>::to_vec) {
        session.wrote(bytes.len());
        all.extend(bytes);
    }
    all
}

fn hear(session: &mut Session, bytes: &[u8]) -> io::Result<Vec<Incoming>> {
    session.feed(bytes);
    std::iter::from_fn(|| session.poll().transpose()).collect()
}

/// A session whose handshake with a `peer` is over.
fn open(kind: SocketType, peer: SocketType) -> Session {
    let mut session = Session::new(kind);
    hear(&mut session, &output(&mut Session::new(peer))).unwrap();
    output(&mut session);
    session
}

#[test]
fn libzmqs_request_is_read_however_it_is_split() {
    let (stream, mut rng) = (recorded("zmtp_req"), fastrand::Rng::with_seed(1));
    for _ in 0..100 {
        let mut router = Session::new(SocketType::Router);
        let heard: Vec<_> =
            stream.chunks(rng.usize(1..80)).flat_map(|part| hear(&mut router, part).unwrap()).collect();
        assert_eq!(
            heard,
            [Incoming::Message(Message { route: vec!["".into()], body: "x".repeat(300).into() })]
        );
    }
}

#[test]
fn subscriptions_come_as_commands_or_messages() {
    let mut publisher = Session::new(SocketType::Pub);
    assert_eq!(hear(&mut publisher, &recorded("zmtp_sub")).unwrap(), [Incoming::Subscription]);
    assert!(publisher.wants(b"broadcast") && !publisher.wants(b"other"));
    hear(&mut publisher, b"\x00\x02\x01o\x00\x0a\x00broadcast").unwrap();
    assert!(!publisher.wants(b"broadcast") && publisher.wants(b"other"));

    let too_many: Vec<u8> = (0..MAX_TOPICS as u8).flat_map(|topic| [0, 2, 1, topic]).collect();
    assert!(hear(&mut publisher, &too_many).is_err());
}

#[test]
fn a_peer_of_version_3_0_gets_no_commands() {
    let (mut subscriber, mut hello) =
        (Session::new(SocketType::Sub), output(&mut Session::new(SocketType::Pub)));
    hello[11] = 0;
    hear(&mut subscriber, &hello).unwrap();
    output(&mut subscriber);
    subscriber.subscribe(b"t");
    assert!(!subscriber.ping());
    assert_eq!(output(&mut subscriber), b"\x00\x02\x01t");
}

#[test]
fn a_ping_between_frames_is_answered() {
    let mut requester = open(SocketType::Req, SocketType::Router);
    let heard = hear(&mut requester, b"\x01\x00\x04\x09\x04PING\x00\x0ahi\x00\x02ok").unwrap();
    assert!(matches!(&heard[..], [Incoming::Heartbeat, Incoming::Message(message)] if message.body == "ok"));
    assert_eq!(output(&mut requester), b"\x04\x07\x04PONGhi");
}

#[test]
fn strangers_and_excess_are_refused_early() {
    let problem = |session: &mut Session, bytes: &[u8]| hear(session, bytes).unwrap_err().to_string();
    let (fresh, router) = (|| Session::new(SocketType::Router), || open(SocketType::Router, SocketType::Req));
    assert!(problem(&mut fresh(), b"G").contains("does not speak ZeroMQ"));
    assert!(problem(&mut fresh(), &recorded("zmtp_sub")).contains("cannot talk to a SUB"));
    assert!(problem(&mut router(), b"\x02\xff\xff\xff\xff\xff\xff\xff\xff").contains("over the limit"));
    assert!(problem(&mut router(), b"\x06\0\0\0\0\0\x01\0\0").contains("over the limit"));
    assert!(problem(&mut router(), &b"\x01\x00".repeat(MAX_FRAMES)).contains("frames"));
    let mut small = router();
    small.set_max_message(3);
    assert!(problem(&mut small, b"\x01\x02ab\x00\x02").contains("over the limit"));
}

#[test]
fn a_damaged_stream_is_refused_or_gives_no_more_than_it_held() {
    let (mut rng, mut refused) = (fastrand::Rng::with_seed(2), 0);
    for (kind, stream) in
        [(SocketType::Router, recorded("zmtp_req")), (SocketType::Pub, recorded("zmtp_sub"))]
    {
        for _ in 0..5000 {
            match hear(&mut Session::new(kind), &damaged(&mut rng, &stream)) {
                Ok(heard) => assert!(heard.len() < stream.len() / 2),
                Err(error) => refused += usize::from(error.kind() == ErrorKind::InvalidData),
            }
        }
    }
    assert!(refused > 1000, "{refused}");
}

#[tokio::test]
async fn a_requester_gets_its_reply_then_sees_the_close_or_its_deadline() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, large) = (listener.local_addr().unwrap(), vec![7; 3 << 20]);
    let (far, sent) = (Instant::now() + Duration::from_secs(120), large.clone());
    let client = tokio::task::spawn_blocking(move || Requester::connect(address, far)?.request(&sent, far));
    let mut server = Connection::open(listener.accept().await.unwrap().0, SocketType::Router).await.unwrap();
    let request = server.receive().await.unwrap();
    server.session().ping();
    server.send(request.reply(&request.body)).await.unwrap();
    let (reply, requester) = client.await.unwrap().unwrap();
    assert!(reply == large);

    let requester = requester.if_open().expect("still open");
    let late = requester.request(b"", Instant::now() + Duration::from_millis(20));
    assert_eq!(late.err().unwrap().kind(), ErrorKind::TimedOut);
    while server.receive().await.is_ok() {}
    assert!(server.send(Encoded::request(&large)).await.is_err());
}
