//! The tables, and the version that names their layout.

use brine_value::Result;

use super::connection::Connection;
use super::lock;

/// It has `idle_session_timeout`, which takes a hung master's duties away.
const OLDEST_SERVER: i32 = 14;

/// Each step takes the schema from one version to the next. A released step never changes.
pub(super) const STEPS: &[&str] = &[r#"
    CREATE TABLE jobs (
        jid text COLLATE "C" PRIMARY KEY, created bigint NOT NULL, load bytea NOT NULL, minions bytea NOT NULL);
    CREATE INDEX jobs_by_age ON jobs (created);
    CREATE TABLE returns (
        jid text COLLATE "C" REFERENCES jobs ON DELETE CASCADE, minion text COLLATE "C", result bytea NOT NULL,
        PRIMARY KEY (jid, minion));
    CREATE TABLE minion_data (
        kind text COLLATE "C", minion text COLLATE "C", data bytea NOT NULL, PRIMARY KEY (minion, kind));
    CREATE TABLE mine (
        minion text COLLATE "C", function text COLLATE "C", data bytea NOT NULL, PRIMARY KEY (minion, function));
    CREATE INDEX mine_by_function ON mine (function, minion);
    CREATE TABLE keys (
        minion text COLLATE "C", state text COLLATE "C", key text NOT NULL, PRIMARY KEY (minion, state));
    CREATE UNIQUE INDEX one_key_counts ON keys (minion) WHERE state != 'minions_denied';
    CREATE TABLE tokens (
        digest text COLLATE "C" PRIMARY KEY, expires bigint NOT NULL, token text NOT NULL);
    CREATE TABLE master_key (pair text NOT NULL, signer text);
    CREATE SEQUENCE master_numbers AS integer CYCLE;
    CREATE TABLE masters (
        number integer PRIMARY KEY, id text NOT NULL, joined timestamptz NOT NULL DEFAULT now(),
        has_subscribers boolean NOT NULL DEFAULT false);
    CREATE TABLE presence (
        minion text COLLATE "C", master integer REFERENCES masters ON DELETE CASCADE, address text NOT NULL,
        has_line boolean NOT NULL, PRIMARY KEY (minion, master));
    CREATE TABLE log (
        number bigint PRIMARY KEY, total bigint NOT NULL, written timestamptz NOT NULL, origin integer NOT NULL,
        serial bigint, topic text NOT NULL, body bytea NOT NULL);
    INSERT INTO log VALUES (0, 0, now(), 0, NULL, 'start', '');
    CREATE TABLE marks (
        name text COLLATE "C" PRIMARY KEY, value bigint NOT NULL, master integer NOT NULL DEFAULT 0);
    INSERT INTO marks VALUES ('jid', 0), ('reactor', 0);
    CREATE TABLE imported (kind text COLLATE "C", name text COLLATE "C", PRIMARY KEY (kind, name));
"#, "
    CREATE UNLOGGED TABLE heard (digest text NOT NULL, first timestamptz NOT NULL, masters integer[] NOT NULL);
    CREATE INDEX heard_by_digest ON heard (digest, first);
"];

/// Brings the database up to date, in one transaction. One that is already current is not written to.
pub(super) fn upgrade(connection: &mut Connection, steps: &[&str]) -> Result<()> {
    if missing(connection, steps)?.is_empty() {
        return Ok(());
    }
    check_server(connection)?;
    // The lock comes before the transaction, which then is sure to see the tables of whoever was first.
    connection.script(&format!("SELECT pg_advisory_lock({}, 0)", lock::SCHEMA))?;
    connection.script("BEGIN")?;
    // Even with IF NOT EXISTS, making it takes a right that the owner of a ready schema may lack.
    if connection.one("SELECT to_regnamespace('brine') IS NULL", &[])? {
        connection.script("CREATE SCHEMA brine")?;
    }
    connection.script("CREATE TABLE IF NOT EXISTS version (version integer NOT NULL)")?;
    for step in missing(connection, steps)? {
        connection.script(step)?;
    }
    let (version, lock) = (steps.len(), lock::SCHEMA);
    connection.script(&format!(
        "DELETE FROM version; INSERT INTO version VALUES ({version}); COMMIT; SELECT pg_advisory_unlock({lock}, 0)"
    ))
}

fn missing<'a>(connection: &mut Connection, steps: &'a [&'a str]) -> Result<&'a [&'a str]> {
    let version: i32 = match connection.one("SELECT to_regclass('brine.version') IS NULL", &[])? {
        true => 0,
        false => connection.first("SELECT version FROM version", &[])?.unwrap_or(0),
    };
    steps.get(version as usize..).ok_or_else(|| {
        let known = steps.len();
        connection.unusable(&format!(
            "its schema is version {version}, and this Brine knows only up to {known}; upgrade Brine"
        ))
    })
}

fn check_server(connection: &mut Connection) -> Result<()> {
    let version: i32 =
        connection.one("SELECT current_setting('server_version_num')::integer / 10000", &[])?;
    let encoding: String = connection.one("SELECT current_setting('server_encoding')", &[])?;
    if version < OLDEST_SERVER {
        Err(connection
            .unusable(&format!("it is version {version}, and Brine needs {OLDEST_SERVER} or later")))
    } else if !matches!(&*encoding, "UTF8" | "SQL_ASCII") {
        Err(connection.unusable(&format!("its encoding is {encoding}, and Brine needs UTF8")))
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::postgres::Server;
    use crate::tests::Site;
    use crate::{KeyState, Keys, Store};

    #[test]
    #[ignore = "needs PostgreSQL"]
    fn first_starts_may_race_and_later_steps_keep_the_data() {
        let site = Site::on_postgres(brine_value::dict! {});
        let address = Server::of(&site.options).unwrap().unwrap().address.clone();
        let race = |steps: &[&str]| {
            let connections = [(); 6].map(|()| Connection::open(&address, None).unwrap());
            std::thread::scope(|threads| {
                for mut connection in connections {
                    threads.spawn(move || upgrade(&mut connection, steps).unwrap());
                }
            });
        };
        race(&STEPS[..1]);
        let id = brine_config::MinionId::new("web").unwrap();
        Keys::new(&site.options).write(KeyState::Accepted, &id, "key").unwrap();

        let later = [STEPS, &["ALTER TABLE keys ADD later integer DEFAULT 7"]].concat();
        let mut connection = Connection::open(&address, None).unwrap();
        assert!(upgrade(&mut connection, &[&later[..], &["not SQL"]].concat()).is_err());
        drop(connection);
        race(&later);
        let mut connection = Connection::open(&address, None).unwrap();
        assert_eq!(connection.one::<i32>("SELECT later FROM keys", &[]), Ok(7));

        let url = format!("{}&application_name=older", site.url());
        let older = site.options.with(&brine_value::dict! { "store_url" => url }).unwrap();
        let refusal = Store::existing(&older).and_then(|store| store.jobs()).unwrap_err();
        assert!(refusal.message.contains(&format!("its schema is version {}", later.len())), "{refusal}");
    }
}
