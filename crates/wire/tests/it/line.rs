use brine_config::{Jid, MinionId};
use brine_value::dict;
use brine_wire::crypto::SecretKey;
use brine_wire::message::line::{Hello, Line, Note};
use brine_wire::zmtp::{Encoded, Session, SocketType};

use crate::damaged;

/// What the other end reads.
fn body(message: Encoded) -> Vec<u8> {
    let mut session = Session::new(SocketType::Pub);
    session.wrote(usize::MAX);
    session.send(message);
    let frame = session.output().unwrap();
    let is_long = frame[0] & 2 != 0;
    frame[if is_long { 9 } else { 2 }..].to_vec()
}

fn hello() -> Hello {
    Hello::new(MinionId::new("web").unwrap()).unwrap()
}

/// The master's end and the minion's.
fn ends(session: &SecretKey) -> (Line, Line) {
    let hello = hello();
    let (master, welcome) =
        Hello::parse(&body(hello.to_message().unwrap())).unwrap().welcome(session).unwrap();
    (master, hello.accept(&body(welcome), session).unwrap())
}

#[test]
fn notes_arrive_as_they_were_sent() {
    let (mut master, mut minion) = ends(&SecretKey::generate().unwrap());
    let jid = Jid::now();
    for note in [
        Note::Open { wants_grains: true, takes_returns: true },
        Note::Stored(jid.clone(), true),
        Note::Job(dict! { "jid" => &jid }),
        Note::Call(7),
    ] {
        assert_eq!(minion.open(&body(master.seal(&note).unwrap())).unwrap(), note);
    }
    for note in [
        Note::Ready,
        Note::Took(jid.clone()),
        Note::Declined(jid.clone()),
        Note::Here(7, vec![jid]),
        Note::Leaving,
    ] {
        assert_eq!(master.open(&body(minion.seal(&note).unwrap())).unwrap(), note);
    }
}

#[test]
fn a_note_opens_once_in_its_turn_and_at_the_other_end_of_its_own_line() {
    let session = SecretKey::generate().unwrap();
    let opens = |order: &[usize]| {
        let (mut master, mut minion) = ends(&session);
        let notes = [1, 2].map(|call| body(master.seal(&Note::Call(call)).unwrap()));
        assert!(master.open(&notes[0]).is_err() && ends(&session).1.open(&notes[0]).is_err());
        order.iter().all(|index| minion.open(&notes[*index]).is_ok())
    };
    assert_eq!([opens(&[0, 1]), opens(&[0, 0]), opens(&[1])], [true, false, false]);
}

#[test]
fn a_welcome_fits_one_hello_and_one_session() {
    let (session, asked) = (SecretKey::generate().unwrap(), hello());
    let welcome = body(asked.welcome(&session).unwrap().1);
    assert!(hello().accept(&welcome, &session).is_err());
    assert!(asked.accept(&welcome, &SecretKey::generate().unwrap()).is_err());
    let mut rng = fastrand::Rng::with_seed(1);
    for bytes in (0..200).map(|_| damaged(&mut rng, &welcome)).filter(|bytes| *bytes != welcome) {
        assert!(asked.accept(&bytes, &session).is_err() && Hello::parse(&bytes).is_err());
    }
}
