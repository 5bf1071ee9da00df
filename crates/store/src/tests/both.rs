//! What either store must do.

use brine_config::{Jid, Options};
use brine_value::{Value, dict};

use super::{Site, id};
use crate::KeyState::{Accepted, Denied, Pending, Rejected};
use crate::{Change, DataKind, Keys, Store};

const SUITE: [fn(&Options); 6] = [
    a_key_is_in_one_state_at_a_time,
    removal_drops_data,
    jobs_keep_their_first_returns_until_they_expire,
    a_batch_is_applied_in_order,
    the_mine_is_updated_cleared_and_deleted_from,
    ids_are_sorted_by_their_bytes,
];

#[test]
fn on_sqlite() {
    SUITE.iter().for_each(|test| test(&Site::on_sqlite(dict! {}).options));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn on_postgresql() {
    let mut site = Site::on_postgres(dict! {});
    for test in SUITE {
        test(&site.options);
        site.server().sql("SET search_path = brine; TRUNCATE jobs, returns, minion_data, mine, keys");
    }
    assert!(!Store::path(&site.options).exists());
}

fn a_key_is_in_one_state_at_a_time(options: &Options) {
    let keys = Keys::new(options);
    assert_eq!(keys.list(Pending).unwrap(), []);
    keys.create_folders().unwrap();
    for name in ["b", "C", "a"] {
        keys.write(Pending, &id(name), name).unwrap();
    }
    assert_eq!(keys.list(Pending).unwrap(), ["a", "b", "C"].map(id));

    keys.write(Denied, &id("a"), "other").unwrap();
    assert!(keys.transfer(&id("a"), Pending, Rejected).unwrap());
    assert!(!keys.transfer(&id("a"), Pending, Accepted).unwrap());
    assert_eq!(keys.find(&id("a")).unwrap(), Some((Rejected, "a".into())));
    assert!(keys.transfer(&id("a"), Denied, Accepted).unwrap());
    assert_eq!(keys.find(&id("a")).unwrap(), Some((Accepted, "other".into())));
    assert_eq!((keys.read(Rejected, &id("a")), keys.read(Denied, &id("a"))), (Ok(None), Ok(None)));
    assert!(keys.delete(Accepted, &id("a")).unwrap() && !keys.delete(Accepted, &id("a")).unwrap());
}

fn removal_drops_data(options: &Options) {
    let (keys, store) = (Keys::new(options), Store::create(options).unwrap());
    keys.create_folders().unwrap();
    for minion in ["kept", "gone"].map(id) {
        keys.write(Accepted, &minion, "key").unwrap();
        let data = dict! { "a" => 1 };
        let grains = Change::data(DataKind::Grains, &minion, &data).unwrap();
        store.write(&[grains, Change::mine(&minion, &data, false).unwrap()]).unwrap();
    }
    assert!(keys.delete(Accepted, &id("gone")).unwrap());
    keys.finish_removal(true).unwrap();
    assert_eq!(store.known_minions().unwrap().len(), 2);
    keys.finish_removal(false).unwrap();
    assert_eq!(store.known_minions().unwrap(), [id("kept")]);
}

fn jobs_keep_their_first_returns_until_they_expire(options: &Options) {
    assert!(Store::existing(options).unwrap().jobs().unwrap().is_empty());
    let (store, jid) = (Store::create(options).unwrap(), crate::new_jid(options).unwrap());
    let result = |value: Value| Change::job_return(&jid, &id("a"), &dict! { "return" => value }).unwrap();
    let job = |name| Change::job(&jid, &dict! { "fun" => name }, &[id("a"), id("b")]).unwrap();
    let results = [result(Value::bytes([0xff])), result(2.into()), result(3.into())];
    store.write([&job("test.ping"), &results[0], &job("other"), &results[1]]).unwrap();
    store.write([&job("other"), &results[2]]).unwrap();
    assert_eq!(results.map(|result| result.was_first()()), [true, false, false]);

    let (reader, first) = (Store::existing(options).unwrap(), dict! { "return" => Value::bytes([0xff]) });
    assert_eq!(reader.job(&jid).unwrap().unwrap().minions, [id("a"), id("b")]);
    assert_eq!(reader.job_return(&jid, &id("a")).unwrap().as_ref(), Some(&first));
    assert_eq!(reader.returns(&jid).unwrap(), [(id("a"), first)]);
    store.write(&[Change::expire(0, 10)]).unwrap();
    assert_eq!(reader.jobs().unwrap(), [(jid.clone(), dict! { "fun" => "test.ping" })]);
    assert!(reader.has_job_before(i64::MAX).unwrap());
    store.write(&[Change::expire(i64::MAX, 10), result(4.into())]).unwrap();
    assert!(!reader.has_job_before(i64::MAX).unwrap() && reader.returns(&jid).unwrap().is_empty());
}

fn a_batch_is_applied_in_order(options: &Options) {
    let (store, jid, [a, b]) = (Store::create(options).unwrap(), Jid::now(), ["a", "b"].map(id));
    let grains = |minion, value| Change::data(DataKind::Grains, minion, &dict! { "n" => value }).unwrap();
    // More than goes in one statement.
    let large = dict! { "return" => "x".repeat(9 << 20) };
    let changes = [
        Change::job(&jid, &dict! {}, &[]).unwrap(),
        Change::job_minions(&jid, std::slice::from_ref(&b)).unwrap(),
        grains(&a, 1),
        Change::job_return(&jid, &b, &large).unwrap(),
        grains(&a, 2),
        grains(&a, 3),
        grains(&b, 4),
        Change::data_delete(DataKind::Grains, &b),
    ];
    store.write(&changes).unwrap();
    assert_eq!(store.all_data(DataKind::Grains).unwrap(), [(a.clone(), dict! { "n" => 3 })]);
    assert_eq!(store.data(DataKind::Pillar, &a), Ok(None));
    let many = Vec::from_iter((0..258).map(|number| id(&number.to_string())).chain([a.clone()]));
    assert_eq!(store.data_of(DataKind::Grains, &many), store.all_data(DataKind::Grains));
    assert!(store.job_return(&jid, &b).unwrap() == Some(large));
    assert_eq!(store.job(&jid).unwrap().unwrap().minions, [b]);
}

fn the_mine_is_updated_cleared_and_deleted_from(options: &Options) {
    let (store, minion) = (Store::create(options).unwrap(), id("a'; DROP TABLE mine; --"));
    let put = |entries, clear| store.write(&[Change::mine(&minion, &entries, clear).unwrap()]).unwrap();
    let get = |function| store.mine(function).unwrap().pop().map(|(_, value)| value);
    put(dict! { "x" => 1, "y" => 2 }, false);
    put(dict! { "x" => 3, 1 => "number", "1" => "text" }, false);
    assert_eq!((get("x"), get("y"), get("1")), (Some(3.into()), Some(2.into()), Some("text".into())));
    put(dict! { "x" => 4, "z" => 5 }, true);
    store.write(&[Change::mine_delete(&minion, "z"), Change::mine_delete(&minion, "x\0")]).unwrap();
    assert_eq!(store.mine_of(&minion).unwrap(), [("x".to_owned(), 4.into())]);
    assert!(
        ["x\0".to_owned(), "x".repeat(3000)].iter().all(|name| Change::mine(
            &minion,
            &dict! { name => 1 },
            false
        )
        .is_err())
    );
}

fn ids_are_sorted_by_their_bytes(options: &Options) {
    let (store, sorted) = (Store::create(options).unwrap(), ["B", "_", "a", "é"].map(id));
    let changes =
        sorted.iter().rev().map(|minion| Change::data(DataKind::Grains, minion, &dict! {}).unwrap());
    store.write(&Vec::from_iter(changes)).unwrap();
    assert!(store.all_data(DataKind::Grains).unwrap().into_iter().map(|(minion, _)| minion).eq(sorted));
}
