//! What only the SQLite file and the key folders do.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use brine_config::Jid;
use brine_value::dict;

use super::{Site, id};
use crate::{KeyState, Keys, Store, retention};

#[test]
fn only_a_master_makes_the_file_and_it_is_private() {
    let site = Site::on_sqlite(dict! {});
    assert!(Store::existing(&site.options).unwrap().jobs().unwrap().is_empty());
    assert!(!Store::path(&site.options).exists());
    Store::create(&site.options).unwrap();
    assert_eq!(fs::metadata(Store::path(&site.options)).unwrap().mode() & 0o777, 0o600);
}

#[test]
fn hidden_files_are_not_keys_and_removal_signals_rotation() {
    let site = Site::on_sqlite(dict! { "rotate_aes_key" => true });
    let keys = Keys::new(&site.options);
    keys.create_folders().unwrap();
    fs::write(site.root.path().join("pki/minions_pre/.key_cache"), "").unwrap();
    assert_eq!(keys.list(KeyState::Pending).unwrap(), []);

    keys.finish_removal(false).unwrap();
    let signal = site.root.path().join(".dfn");
    assert_eq!(fs::metadata(&signal).unwrap().mode() & 0o777, 0o400);
    assert_eq!(fs::read_to_string(&signal).unwrap(), "boss");
    assert!(keys.take_rotation_request().unwrap());
    assert!(!keys.take_rotation_request().unwrap());
}

#[test]
fn a_file_of_version_1_opens() {
    let site = Site::on_sqlite(dict! {});
    let released = "
        CREATE TABLE jobs (jid TEXT PRIMARY KEY, created INTEGER NOT NULL, load BLOB NOT NULL, minions BLOB NOT NULL);
        CREATE INDEX jobs_by_age ON jobs (created);
        CREATE TABLE returns (
            jid TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE, minion TEXT NOT NULL, result BLOB NOT NULL,
            PRIMARY KEY (jid, minion));
        CREATE TABLE minion_data (kind TEXT NOT NULL, minion TEXT NOT NULL, data BLOB NOT NULL, PRIMARY KEY (minion, kind));
        CREATE TABLE mine (minion TEXT NOT NULL, function TEXT NOT NULL, data BLOB NOT NULL, PRIMARY KEY (minion, function));
        CREATE INDEX mine_by_function ON mine (function, minion);
        INSERT INTO jobs VALUES ('1', 0, x'80', x'91a161');
        INSERT INTO returns VALUES ('1', 'a', x'81a672657475726ec3');
        PRAGMA user_version = 1";
    rusqlite::Connection::open(Store::path(&site.options)).unwrap().execute_batch(released).unwrap();
    let returns = Store::create(&site.options).unwrap().returns(&Jid::new("1").unwrap());
    assert_eq!(returns.unwrap(), [(id("a"), dict! { "return" => true })]);
}

#[test]
fn a_newer_or_foreign_file_is_refused() {
    let site = Site::on_sqlite(dict! {});
    let (options, path) = (&site.options, Store::path(&site.options));
    rusqlite::Connection::open(&path).unwrap().pragma_update(None, "user_version", 99).unwrap();
    assert!(Store::create(options).err().unwrap().message.contains("its schema is version 99"));
    fs::write(&path, "This is no database, though it is long enough to look at.").unwrap();
    assert!(
        Store::existing(options).err().unwrap().message.ends_with("brine.sqlite: file is not a database")
    );
}

#[test]
fn keep_jobs_counts_only_when_the_seconds_are_left_alone() {
    let kept = |seconds, hours| {
        retention(&Site::on_sqlite(dict! { "keep_jobs_seconds" => seconds, "keep_jobs" => hours }).options)
    };
    assert_eq!(kept(86_400, 2), Some(Duration::from_secs(7200)));
    assert_eq!(kept(5, 2), Some(Duration::from_secs(5)));
    assert_eq!((kept(0, 24), kept(86_400, 0)), (None, None));
}
