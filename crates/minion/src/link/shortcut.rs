//! Short results go back on the line that brought their job, and so need no connection.
//!
//! Whatever goes wrong, the result is then sent to `ret_port`. The master takes it only once.

use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::Duration;

use brine_config::Jid;
use brine_value::Dict;
use brine_wire::message::field;
use brine_wire::message::line::{MAX_RETURN, Note};
use brine_wire::msgpack::pack;
use parking_lot::Mutex;
use tokio::sync::mpsc;

/// The jobs' end. It is empty while a result is on its way, and while there is no line.
#[derive(Default)]
pub struct Shortcut(Mutex<Option<mpsc::Sender<Parcel>>>);

struct Parcel {
    jid: Jid,
    load: Dict,
    stored: SyncSender<bool>,
}

/// The line's end. Dropping it sends those that wait the long way.
pub struct Outlet {
    parcels: mpsc::Receiver<Parcel>,
    unanswered: Option<Parcel>,
}

impl Shortcut {
    pub fn open(&self) -> Outlet {
        let (sender, parcels) = mpsc::channel(1);
        *self.0.lock() = Some(sender);
        Outlet { parcels, unanswered: None }
    }

    /// Whether the master has stored it.
    pub(super) fn send(&self, load: &Dict, patience: Duration) -> bool {
        // The master cannot tell a second of these from a new one.
        let jid = field::<Jid>(load, "jid").ok().filter(|jid| !matches!(jid.as_str(), "req" | "nocache"));
        let Some(jid) = jid else { return false };
        let Some(line) = self.0.lock().take() else { return false };
        let (stored, answer) = sync_channel(1);
        let is_stored = pack(&load.into()).is_ok_and(|packed| packed.len() <= MAX_RETURN)
            && line.try_send(Parcel { jid, load: load.clone(), stored }).is_ok()
            && answer.recv_timeout(patience) == Ok(true);
        self.0.lock().get_or_insert(line);
        is_stored
    }
}

impl Outlet {
    /// The next result to send. It may be cancelled.
    pub async fn next(&mut self) -> Note {
        match self.parcels.recv().await {
            Some(parcel) => Note::Return(self.unanswered.insert(parcel).load.clone()),
            None => std::future::pending().await,
        }
    }

    pub fn answered(&mut self, jid: &Jid, is_stored: bool) {
        if let Some(parcel) = self.unanswered.take_if(|parcel| parcel.jid == *jid) {
            _ = parcel.stored.try_send(is_stored);
        }
    }
}
