use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use brine_config::{Jid, MinionId, Options, Role};
use brine_value::{Dict, Value, dict};
use tempfile::TempDir;

use crate::KeyState::{Accepted, Denied, Pending, Rejected};
use crate::{Change, DataKind, Keys, Store, retention};

fn setting(more: Dict) -> (TempDir, Options) {
    let root = tempfile::tempdir().unwrap();
    more.update(&dict! { "id" => "boss", "cachedir" => root.path(), "pki_dir" => root.path().join("pki") });
    (root, Options::from_dict(Role::Master, &more).unwrap())
}

fn id(name: &str) -> MinionId {
    MinionId::new(name).unwrap()
}

#[test]
fn a_key_is_in_one_state_at_a_time() {
    let (root, options) = setting(dict! {});
    let keys = Keys::new(&options);
    assert_eq!(keys.list(Pending).unwrap(), []);
    keys.create_folders().unwrap();
    for name in ["b", "C", "a"] {
        keys.write(Pending, &id(name), name).unwrap();
    }
    fs::write(root.path().join("pki/minions_pre/.key_cache"), "").unwrap();
    assert_eq!(keys.list(Pending).unwrap(), ["a", "b", "C"].map(id));

    keys.write(Denied, &id("a"), "other").unwrap();
    assert!(keys.transfer(&id("a"), Pending, Rejected).unwrap());
    assert!(!keys.transfer(&id("a"), Pending, Accepted).unwrap());
    assert_eq!(keys.find(&id("a")).unwrap(), Some((Rejected, "a".into())));
    assert!(keys.transfer(&id("a"), Denied, Accepted).unwrap());
    assert_eq!(keys.find(&id("a")).unwrap(), Some((Accepted, "other".into())));
}

#[test]
fn removal_signals_rotation_and_drops_data() {
    let (root, options) = setting(dict! { "rotate_aes_key" => true });
    let (keys, store) = (Keys::new(&options), Store::create(&options).unwrap());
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

    let signal = root.path().join(".dfn");
    assert_eq!(fs::metadata(&signal).unwrap().mode() & 0o777, 0o400);
    assert_eq!(fs::read_to_string(&signal).unwrap(), "boss");
    assert!(keys.take_rotation_request().unwrap());
    assert!(!keys.take_rotation_request().unwrap());
}

#[test]
fn jobs_keep_their_first_returns_until_they_expire() {
    let (_root, options) = setting(dict! {});
    assert!(Store::existing(&options).unwrap().jobs().unwrap().is_empty());
    assert!(!Store::path(&options).exists());
    let (store, jid) = (Store::create(&options).unwrap(), Jid::now());
    let result = |value: Value| Change::job_return(&jid, &id("a"), &dict! { "return" => value }).unwrap();
    let job = Change::job(&jid, &dict! { "fun" => "test.ping" }, &[id("a"), id("b")]).unwrap();
    store.write(&[job, result(Value::bytes([0xff])), result(2.into())]).unwrap();
    assert_eq!(fs::metadata(Store::path(&options)).unwrap().mode() & 0o777, 0o600);

    let reader = Store::existing(&options).unwrap();
    assert_eq!(reader.job(&jid).unwrap().unwrap().minions, [id("a"), id("b")]);
    assert_eq!(reader.returns(&jid).unwrap(), [(id("a"), dict! { "return" => Value::bytes([0xff]) })]);
    store.write(&[Change::expire(0, 10)]).unwrap();
    assert_eq!(reader.jobs().unwrap(), [(jid.clone(), dict! { "fun" => "test.ping" })]);
    store.write(&[Change::expire(i64::MAX, 10)]).unwrap();
    assert!(!reader.has_job_before(i64::MAX).unwrap() && reader.returns(&jid).unwrap().is_empty());
}

#[test]
fn the_mine_is_updated_cleared_and_deleted_from() {
    let (_root, options) = setting(dict! {});
    let (store, minion) = (Store::create(&options).unwrap(), id("a'; DROP TABLE mine; --"));
    let put = |entries, clear| store.write(&[Change::mine(&minion, &entries, clear).unwrap()]).unwrap();
    let get = |function| store.mine(function).unwrap().pop().map(|(_, value)| value);
    put(dict! { "x" => 1, "y" => 2 }, false);
    put(dict! { "x" => 3 }, false);
    assert_eq!((get("x"), get("y")), (Some(3.into()), Some(2.into())));
    put(dict! { "x" => 4, "z" => 5 }, true);
    store.write(&[Change::mine_delete(&minion, "z")]).unwrap();
    assert_eq!((get("x"), get("y"), get("z")), (Some(4.into()), None, None));
}

#[test]
fn a_newer_or_foreign_file_is_refused() {
    let (_root, options) = setting(dict! {});
    let path = Store::path(&options);
    rusqlite::Connection::open(&path).unwrap().pragma_update(None, "user_version", 99).unwrap();
    assert!(Store::create(&options).err().unwrap().message.contains("its schema is version 99"));
    fs::write(&path, "This is no database, though it is long enough to look at.").unwrap();
    assert!(
        Store::existing(&options).err().unwrap().message.ends_with("brine.sqlite: file is not a database")
    );
}

#[test]
fn keep_jobs_counts_only_when_the_seconds_are_left_alone() {
    let kept = |seconds, hours| {
        retention(&setting(dict! { "keep_jobs_seconds" => seconds, "keep_jobs" => hours }).1)
    };
    assert_eq!(kept(86_400, 2), Some(Duration::from_secs(7200)));
    assert_eq!(kept(5, 2), Some(Duration::from_secs(5)));
    assert_eq!((kept(0, 24), kept(86_400, 0)), (None, None));
}
