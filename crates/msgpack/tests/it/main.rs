//! The hex in these tests is what Salt 3008.4 packs.

use brine_msgpack::{MAX_SMALL_VALUES, pack, unpack, unpack_exact, unpack_first, unpack_small};
use brine_value::{BigInt, Dict, ErrorKind, MAX_DEPTH, Value, dict, list};
use fastrand::Rng;

fn bytes(text: &str) -> Vec<u8> {
    hex::decode(text).unwrap()
}

#[test]
fn reads_and_writes_what_salt_does() {
    for (repr, packed) in [
        ("None", "c0"),
        (
            "[True, False, 0, 127, 128, -1, -33, 65536, 9223372036854775808, -9223372036854775808, 1.5]",
            "9bc3c2007fcc80ffd0dfce00010000cf8000000000000000d38000000000000000cb3ff8000000000000",
        ),
        ("{'b': 1, 2: 'é'}", "82a1620102a2c3a9"),
        (
            "datetime.datetime(2026, 1, 2, 3, 4, 5, 60)",
            "c7184e32303236303130325430333a30343a30352e303030303630",
        ),
        (r"b'\xff'", "c401ff"),
    ] {
        let value = unpack(&bytes(packed)).unwrap();
        assert_eq!(value.repr(), repr);
        assert_eq!(hex::encode(pack(&value).unwrap()), packed);
    }
    let past_64_bits = Value::from(BigInt::from(u64::MAX) + 1);
    assert_eq!(pack(&past_64_bits).unwrap(), bytes("b43138343436373434303733373039353531363136"));
}

#[test]
fn str_and_bin_are_told_apart_by_their_contents() {
    assert_eq!(unpack(&bytes("a1ff")).unwrap().repr(), r"b'\xff'");
    assert_eq!(unpack(&bytes("c40161")).unwrap().repr(), "'a'");
    assert_eq!(unpack_exact(&bytes("c40161")).unwrap().repr(), "b'a'");
}

#[test]
fn keys_that_no_reader_takes_are_written_as_text_and_refused_as_input() {
    let packed = pack(&dict! { Value::tuple([1.into()]) => 1, f64::NAN => 2 }.into()).unwrap();
    assert_eq!(unpack(&packed).unwrap().repr(), "{'(1,)': 1, 'nan': 2}");
    for map in ["819001", "818001", "81cb7ff800000000000001"] {
        assert!(unpack(&bytes(map)).unwrap_err().message.contains("not a scalar"));
    }
}

#[test]
fn a_declared_length_is_not_believed() {
    for huge in ["ddffffffff", "dfffffffff", "dbffffffff", "c6ffffffff", "c9ffffffff4e"] {
        assert!(unpack(&bytes(huge)).unwrap_err().message.contains("ends too soon"));
    }
}

#[test]
fn depth_and_count_have_limits() {
    let nested = |depth| [vec![0x91; depth], vec![0]].concat();
    let deepest = unpack(&nested(MAX_DEPTH)).unwrap();
    assert_eq!(pack(&deepest).unwrap(), nested(MAX_DEPTH));
    assert_eq!(pack(&list![deepest].into()).unwrap_err().kind, ErrorKind::Limit);
    assert_eq!(unpack(&nested(1_000_000)).unwrap_err().kind, ErrorKind::Limit);

    let many = pack(&vec![0; MAX_SMALL_VALUES].into()).unwrap();
    assert_eq!(unpack_small(&many).unwrap_err().kind, ErrorKind::Limit);
    assert_eq!(unpack(&many).unwrap().length(), Some(MAX_SMALL_VALUES));
}

#[test]
fn aliases_cannot_pack_without_end() {
    let bomb = (0..40).fold(Value::from("x".repeat(1 << 20)), |inner, _| list![&inner, &inner].into());
    assert_eq!(pack(&bomb).unwrap_err().kind, ErrorKind::Limit);
}

fn random_value(rng: &mut Rng, depth: u8) -> Value {
    let length = [0, 1, 15, 16, 31, 32, 255, 256][rng.usize(..8)];
    match rng.u8(..if depth == 0 { 6 } else { 8 }) {
        0 => rng.bool().then(|| rng.bool()).into(),
        1 => (rng.i64(..) >> rng.u8(..64)).into(),
        2 => rng.u64(..).into(),
        3 => rng.f64().into(),
        4 => (0..length).map(|_| rng.char(..)).collect::<String>().into(),
        5 => Value::bytes((0..length).map(|_| rng.u8(..)).collect::<Vec<_>>()),
        6 => (0..length % 19).map(|_| random_value(rng, depth - 1)).collect::<Vec<_>>().into(),
        _ => (0..length % 19)
            .map(|_| (random_value(rng, 0), random_value(rng, depth - 1)))
            .collect::<Dict>()
            .into(),
    }
}

#[test]
fn any_value_comes_back_and_no_part_of_it_does() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..500 {
        let value = random_value(&mut rng, 3);
        let packed = pack(&value).unwrap();
        assert_eq!(unpack_exact(&packed).unwrap(), value);
        assert_eq!(unpack_first(&packed[..rng.usize(..packed.len())], usize::MAX).unwrap(), None);
    }
}

#[test]
fn damaged_input_is_refused_or_gives_a_value_that_packs() {
    let (mut rng, mut accepted) = (Rng::with_seed(2), 0);
    for _ in 0..3000 {
        let mut packed = pack(&random_value(&mut rng, 2)).unwrap();
        for _ in 0..rng.u8(1..4) {
            let at = rng.usize(..packed.len().min(40));
            packed[at] = rng.u8(..);
        }
        if let Ok(value) = unpack(&packed) {
            pack(&value).unwrap();
            accepted += 1;
        }
    }
    assert!((100..2900).contains(&accepted), "{accepted}");
}
