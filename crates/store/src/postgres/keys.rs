//! Keys as rows. A master also holds a copy of the accepted ones, which it renews as the log tells it to.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use brine_config::MinionId;
use brine_value::Result;
use parking_lot::{Mutex, RwLock};

use super::connection::{Connection, cell};
use super::log::Draft;
use super::{Server, Topic};
use crate::keys::Keeper;
use crate::{KeyState, Stamp};

pub(crate) struct SharedKeys {
    server: Arc<Server>,
    /// Only a master has one.
    copy: Option<RwLock<Accepted>>,
    /// Held from a read of the table until the copy has it, so that an older read cannot win.
    renewing: Mutex<()>,
    pub(super) must_rotate: AtomicBool,
}

#[derive(Default)]
struct Accepted {
    /// Each key, and the count of changes when it came.
    keys: HashMap<MinionId, (String, u64)>,
    changes: u64,
}

impl SharedKeys {
    pub(crate) fn new(server: Arc<Server>) -> Self {
        Self { server, copy: None, renewing: Mutex::default(), must_rotate: AtomicBool::new(false) }
    }

    pub(super) fn with_copy(server: Arc<Server>) -> Self {
        Self { copy: Some(RwLock::default()), ..Self::new(server) }
    }

    /// Renews the copy for some ids, or for all. Gives whether a key was deleted or replaced.
    pub(super) fn renew(&self, ids: Option<&[MinionId]>) -> Result<bool> {
        let Some(copy) = &self.copy else { return Ok(false) };
        let _alone = self.renewing.lock();
        let rows = self.server.with(|connection| match ids {
            None => connection.query("SELECT minion, key FROM keys WHERE state = 'minions'", &[]),
            Some(ids) => connection.query(
                "SELECT minion, key FROM keys WHERE state = 'minions' AND minion = ANY ($1)",
                &[&Vec::from_iter(ids.iter().map(MinionId::as_str))],
            ),
        })?;
        let stored = rows.iter().map(|row| Ok((MinionId::new(cell(row, 0)?)?, cell(row, 1)?)));
        let stored: HashMap<MinionId, String> = stored.collect::<Result<_>>()?;

        let Accepted { keys, changes } = &mut *copy.write();
        let mut has_lost = false;
        for id in ids.map_or_else(|| keys.keys().cloned().collect(), <[_]>::to_vec) {
            if keys.get(&id).is_some_and(|(key, _)| stored.get(&id) != Some(key)) {
                keys.remove(&id);
                (has_lost, *changes) = (true, *changes + 1);
            }
        }
        for (id, key) in stored {
            keys.entry(id).or_insert_with(|| {
                *changes += 1;
                (key, *changes)
            });
        }
        Ok(has_lost)
    }

    fn copied(&self, id: &MinionId) -> Option<String> {
        Some(self.copy.as_ref()?.read().keys.get(id)?.0.clone())
    }

    /// Every master hears of it if `work` says that it changed something.
    fn change(&self, id: &MinionId, work: impl FnOnce(&mut Connection) -> Result<bool>) -> Result<bool> {
        let has_changed = self.server.write(0, |connection, notes| {
            let has_changed = work(connection)?;
            notes.extend(has_changed.then(|| Draft::new(Topic::Key, id.as_bytes())));
            Ok(has_changed)
        })?;
        self.renew(Some(std::slice::from_ref(id))).map(|_| has_changed)
    }
}

impl Keeper for SharedKeys {
    fn list(&self, state: KeyState) -> Result<Vec<MinionId>> {
        if let (KeyState::Accepted, Some(copy)) = (state, &self.copy) {
            return Ok(copy.read().keys.keys().cloned().collect());
        }
        let sql = "SELECT minion FROM keys WHERE state = $1";
        let rows = self.server.with(|connection| connection.query(sql, &[&state.folder()]))?;
        rows.iter().map(|row| MinionId::new(cell(row, 0)?)).collect()
    }

    fn read(&self, state: KeyState, id: &MinionId) -> Result<Option<String>> {
        if state == KeyState::Accepted && self.copy.is_some() {
            return Ok(self.copied(id));
        }
        let sql = "SELECT key FROM keys WHERE minion = $1 AND state = $2";
        self.server.with(|connection| connection.first(sql, &[&id.as_str(), &state.folder()]))
    }

    fn find(&self, id: &MinionId) -> Result<Option<(KeyState, String)>> {
        if let Some(key) = self.copied(id) {
            return Ok(Some((KeyState::Accepted, key)));
        }
        let found = self.server.with(|connection| find(connection, id))?;
        if matches!(found, Some((KeyState::Accepted, _))) {
            self.renew(Some(std::slice::from_ref(id)))?;
        }
        Ok(found)
    }

    fn write(&self, state: KeyState, id: &MinionId, key: &str) -> Result<()> {
        self.change(id, |connection| put(connection, state, id, key).map(|()| true)).map(drop)
    }

    fn write_over(
        &self,
        known: Option<&(KeyState, String)>,
        state: KeyState,
        id: &MinionId,
        key: &str,
    ) -> Result<bool> {
        self.change(id, |connection| match find(connection, id)?.as_ref() == known {
            true => put(connection, state, id, key).map(|()| true),
            false => Ok(false),
        })
    }

    fn transfer(&self, id: &MinionId, from: KeyState, to: KeyState) -> Result<bool> {
        self.change(id, |connection| match take(connection, from, id)? {
            Some(key) => put(connection, to, id, &key).map(|()| true),
            None => Ok(false),
        })
    }

    fn delete(&self, state: KeyState, id: &MinionId) -> Result<bool> {
        self.change(id, |connection| Ok(take(connection, state, id)?.is_some()))
    }

    fn stamp(&self, id: &MinionId) -> Option<Stamp> {
        Some(Stamp(self.copy.as_ref()?.read().keys.get(id)?.1, 0, 0))
    }

    fn list_stamp(&self) -> Option<Stamp> {
        Some(Stamp(self.copy.as_ref()?.read().changes, 0, 0))
    }

    fn request_rotation(&self) -> Result<()> {
        self.server.write(0, |_, notes| {
            notes.push(Draft::new(Topic::Rotation, []));
            Ok(())
        })
    }

    fn take_rotation_request(&self) -> Result<bool> {
        Ok(self.must_rotate.swap(false, Ordering::Relaxed))
    }
}

fn find(connection: &mut Connection, id: &MinionId) -> Result<Option<(KeyState, String)>> {
    let sql = "SELECT state, key FROM keys WHERE minion = $1 AND state != 'minions_denied'";
    let Some(row) = connection.query(sql, &[&id.as_str()])?.pop() else { return Ok(None) };
    let (name, key): (&str, String) = (cell(&row, 0)?, cell(&row, 1)?);
    Ok(KeyState::ALL.into_iter().find(|state| state.folder() == name).map(|state| (state, key)))
}

fn take(connection: &mut Connection, state: KeyState, id: &MinionId) -> Result<Option<String>> {
    let sql = "DELETE FROM keys WHERE minion = $1 AND state = $2 RETURNING key";
    connection.first(sql, &[&id.as_str(), &state.folder()])
}

fn put(connection: &mut Connection, state: KeyState, id: &MinionId, key: &str) -> Result<()> {
    let replaced = Vec::from_iter(state.displaces().chain([state]).map(KeyState::folder));
    connection.run("DELETE FROM keys WHERE minion = $1 AND state = ANY ($2)", &[&id.as_str(), &replaced])?;
    connection.run("INSERT INTO keys VALUES ($1, $2, $3)", &[&id.as_str(), &state.folder(), &key])
}
