//! Copying one master's SQLite store, key folders and tokens into PostgreSQL, in one transaction.
//!
//! What PostgreSQL has already stands. Each key, token and minion's data is copied only once, ever,
//! so that a repeat cannot bring back what has been deleted since.

use std::collections::HashSet;

use brine_config::{MinionId, Options};
use brine_value::{Error, Result};

use super::connection::{Connection, cell};
use super::log::{self, Draft, PAGE_BYTES};
use super::write::{ADD_RETURNS, note_data};
use super::{Server, StoredToken, Topic, lock};
use crate::database::{Database, Row};
use crate::keys::{Folders, Keeper};
use crate::sqlite::Sqlite;
use crate::{KeyState, Store};

const PAGE_ROWS: usize = 5000;

/// How many of each were added.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Imported {
    pub keys: usize,
    pub tokens: usize,
    pub jobs: usize,
    pub returns: usize,
    pub minion_data: usize,
    pub mine: usize,
    /// Ids for which PostgreSQL has another key, or the same in another state.
    pub conflicts: Vec<MinionId>,
}

/// The source is only read.
pub fn import(options: &Options, tokens: &[StoredToken]) -> Result<Imported> {
    let server =
        Server::of(options)?.ok_or_else(|| Error::invocation("store_url must name the server to move to"))?;
    let source = Store(Box::new(Sqlite::existing(Store::path(options))?));
    let keys = keys_in(&Folders::new(options))?;
    server.with(|connection| {
        let (mut imported, mut notes) = (Imported::default(), Vec::new());
        connection.script("BEGIN; SET LOCAL idle_in_transaction_session_timeout = '10min'")?;
        // These are the bulk, and masters that are running need not wait for them.
        copy_jobs(&*source.0, connection, &mut imported)?;
        connection.script(&format!("SELECT pg_advisory_xact_lock({}, 0)", lock::WRITING))?;
        copy_data(&source, connection, &mut imported, &mut notes)?;
        copy_keys(&keys, connection, &mut imported, &mut notes)?;
        let unseen =
            first_time(connection, "token", tokens.iter().map(|token| token.digest.clone()).collect())?;
        for StoredToken { digest, expires, text } in
            tokens.iter().filter(|token| unseen.contains(&token.digest))
        {
            let sql = "INSERT INTO tokens VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING 1";
            imported.tokens += connection.query(sql, &[digest, expires, text])?.len();
        }
        log::append_and_commit(connection, 0, &notes).map(|()| imported)
    })
}

type Key = (KeyState, MinionId, String);

/// For each id, the key that counts and any that was denied.
fn keys_in(folders: &Folders) -> Result<Vec<Key>> {
    let mut keys = Vec::new();
    for state in KeyState::ALL {
        for id in folders.list(state)? {
            let found = match state {
                KeyState::Denied => folders.read(state, &id)?,
                _ => folders.find(&id)?.filter(|(counts, _)| *counts == state).map(|(_, key)| key),
            };
            if found.as_ref().is_some_and(|key| key.contains('\0')) {
                return Err(Error::value_error(format!(
                    "{}/{id} in pki_dir is not text; delete it",
                    state.folder()
                )));
            }
            keys.extend(found.map(|key| (state, id, key)));
        }
    }
    Ok(keys)
}

/// Those of `names` that no import has had before.
fn first_time(connection: &mut Connection, kind: &str, names: Vec<String>) -> Result<HashSet<String>> {
    let sql = "INSERT INTO imported SELECT $1, unnest($2::text[]) ON CONFLICT DO NOTHING RETURNING name";
    connection.query(sql, &[&kind, &names])?.iter().map(|row| cell(row, 0)).collect()
}

/// Reads rows and their sizes, and hands them on a page at a time.
fn in_pages<T>(
    source: &dyn Database,
    sql: &str,
    read: impl Fn(&dyn Row) -> Result<(T, usize)>,
    mut write: impl FnMut(Vec<T>) -> Result<()>,
) -> Result<()> {
    let (mut page, mut bytes, mut refused) = (Vec::new(), 0, None);
    let selected = source.select(sql, &[], &mut |row| {
        let (row, size) = read(row)?;
        page.push(row);
        bytes += size;
        if bytes < PAGE_BYTES && page.len() < PAGE_ROWS {
            return Ok(());
        }
        bytes = 0;
        write(std::mem::take(&mut page)).inspect_err(|error| refused = Some(error.clone()))
    });
    // The source would put its own name to the server's error.
    selected.map_err(|error| refused.unwrap_or(error)).and_then(|()| write(page))
}

type Triple = (String, (String, Vec<u8>));
type Columns = (Vec<String>, (Vec<String>, Vec<Vec<u8>>));

fn triple(row: &dyn Row) -> Result<(Triple, usize)> {
    let data = row.bytes(2)?;
    Ok(((row.text(0)?.to_owned(), (row.text(1)?.to_owned(), data.to_vec())), data.len()))
}

fn copy_jobs(source: &dyn Database, connection: &mut Connection, imported: &mut Imported) -> Result<()> {
    let job = |row: &dyn Row| {
        let (load, minions) = (row.bytes(2)?, row.bytes(3)?);
        Ok((
            ((row.text(0)?.to_owned(), row.number(1)?), (load.to_vec(), minions.to_vec())),
            load.len() + minions.len(),
        ))
    };
    in_pages(source, "SELECT jid, created, load, minions FROM jobs", job, |page| {
        let (heads, bodies): (Vec<_>, Vec<_>) = page.into_iter().unzip();
        let (jids, times): (Vec<_>, Vec<_>) = heads.into_iter().unzip();
        let (loads, minions): (Vec<_>, Vec<_>) = bodies.into_iter().unzip();
        let sql = "
            INSERT INTO jobs SELECT * FROM unnest($1::text[], $2::bigint[], $3::bytea[], $4::bytea[])
            ON CONFLICT DO NOTHING RETURNING 1";
        connection.query(sql, &[&jids, &times, &loads, &minions]).map(|added| imported.jobs += added.len())
    })?;
    in_pages(source, "SELECT jid, minion, result FROM returns", triple, |page| {
        let (jids, (minions, results)): Columns = page.into_iter().unzip();
        connection
            .query(ADD_RETURNS, &[&jids, &minions, &results])
            .map(|added| imported.returns += added.len())
    })
}

fn copy_data(
    source: &Store,
    connection: &mut Connection,
    imported: &mut Imported,
    notes: &mut Vec<Draft>,
) -> Result<()> {
    let unseen =
        first_time(connection, "data", source.known_minions()?.iter().map(ToString::to_string).collect())?;
    let columns =
        |page: Vec<Triple>| -> Columns { page.into_iter().filter(|(id, _)| unseen.contains(id)).unzip() };
    in_pages(&*source.0, "SELECT minion, kind, data FROM minion_data", triple, |page| {
        let (minions, (kinds, data)) = columns(page);
        let sql = "
            INSERT INTO minion_data SELECT * FROM unnest($1::text[], $2::text[], $3::bytea[])
            ON CONFLICT DO NOTHING RETURNING kind, minion";
        let added = connection.query(sql, &[&kinds, &minions, &data])?;
        imported.minion_data += added.len();
        note_data(&added, notes)
    })?;
    in_pages(&*source.0, "SELECT minion, function, data FROM mine", triple, |page| {
        let (minions, (functions, data)) = columns(page);
        let sql = "
            INSERT INTO mine SELECT * FROM unnest($1::text[], $2::text[], $3::bytea[])
            ON CONFLICT DO NOTHING RETURNING 1";
        connection.query(sql, &[&minions, &functions, &data]).map(|added| imported.mine += added.len())
    })
}

fn copy_keys(
    keys: &[Key],
    connection: &mut Connection,
    imported: &mut Imported,
    notes: &mut Vec<Draft>,
) -> Result<()> {
    let name = |(state, id, key): &Key| {
        let digest = brine_os::digest::Algorithm::new("sha256")?.hex(key.trim().as_bytes());
        Ok(format!("{}/{id}/{digest}", state.folder()))
    };
    let names: Vec<_> = keys.iter().map(name).collect::<Result<_>>()?;
    let unseen = first_time(connection, "key", names.clone())?;
    for ((state, id, key), _) in keys.iter().zip(&names).filter(|(_, name)| unseen.contains(*name)) {
        let (minion, folder) = (id.as_str(), state.folder());
        let sql = "INSERT INTO keys VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING 1";
        if !connection.query(sql, &[&minion, &folder, key])?.is_empty() {
            imported.keys += 1;
            notes.push(Draft::new(Topic::Key, id.as_bytes()));
            continue;
        }
        let sql = "SELECT key FROM keys WHERE minion = $1 AND state = $2";
        if connection
            .first::<String>(sql, &[&minion, &folder])?
            .is_none_or(|theirs| theirs.trim() != key.trim())
        {
            imported.conflicts.push(id.clone());
        }
    }
    Ok(())
}
