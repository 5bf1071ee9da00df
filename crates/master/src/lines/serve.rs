//! One line, from its hello to its end.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use brine_config::{Jid, opt};
use brine_value::{Dict, dict};
use brine_wire::invalid;
use brine_wire::message::field;
use brine_wire::message::line::{self, Hello, MAX_JOBS_NAMED, Note};
use brine_wire::zmtp::{Incoming, SHORT_MESSAGE};
use tokio::task::JoinHandle;

use super::{Line, record};
use crate::link::Link;
use crate::master::Master;
use crate::presence::Peer;
use crate::session::Session;
use crate::{commands, metrics};

/// Room for [`MAX_JOBS_NAMED`] of the longest job ids.
const MAX_NOTE: usize = 2 << 20;
/// The room that an empty queue keeps.
const SHORT_QUEUE: usize = 4;

pub(crate) async fn serve(
    master: &Arc<Master>,
    link: &mut Link,
    address: IpAddr,
    hello: Hello,
) -> io::Result<()> {
    // As after a restart. The minion signs in again.
    let Some(session) = master.sessions.current(&hello.id) else { return Ok(()) };
    let (mut keys, welcome) = hello.welcome(&session.key).map_err(invalid)?;
    link.send(welcome).await?;
    if keys.open(&link.answer().await?.body).map_err(invalid)? != Note::Ready {
        return Err(invalid("a line did not begin as it must"));
    }
    link.session().set_max_message(MAX_NOTE);
    let mut peer = Peer::new(address, master.presence.clone());
    peer.has_proved(&session.id, false);

    let line = Arc::new(Line { session, state: Default::default(), changed: Default::default() });
    if master.lines.add(&line) {
        // Until now its jobs were broadcast, and whoever waits for one of those need wait no longer.
        master.fire(&format!("brine/found/{}", hello.id), &dict! { "id" => &hello.id });
        Box::pin(record(master, &hello.id, true)).await;
    }
    if let Some(cluster) = &master.cluster {
        // Before the minion says that it has started, which another master may answer with a job.
        Box::pin(cluster.show_presence()).await;
    }
    let ended = converse(master, link, &mut keys, &line).await;
    drop(peer);
    if master.lines.remove(&line) {
        let untaken = Vec::from(std::mem::take(&mut line.state.lock().untaken));
        master.fire(&format!("brine/lost/{}", hello.id), &dict! { "id" => &hello.id, "untaken" => untaken });
    }
    ended
}

async fn converse(
    master: &Arc<Master>,
    link: &mut Link,
    keys: &mut line::Line,
    line: &Line,
) -> io::Result<()> {
    let wants_grains = Box::pin(lacks_grains(master, line)).await;
    link.send(keys.seal(&Note::Open { wants_grains, takes_returns: true }).map_err(invalid)?).await?;
    let mut storing: Option<JoinHandle<Note>> = None;
    loop {
        tokio::select! {
            // Notes are read between any two that are sent, so neither side can block the other.
            biased;
            incoming = link.next() => {
                let Incoming::Message(message) = incoming? else { continue };
                match keys.open(&message.body).map_err(invalid)? {
                    Note::Return(load) => {
                        let jid: Jid = field(&load, "jid").map_err(invalid)?;
                        if storing.is_some() || message.body.len() > SHORT_MESSAGE {
                            link.send(keys.seal(&Note::Stored(jid, false)).map_err(invalid)?).await?;
                        } else {
                            // A task, so that a result that is stored is announced even if the line ends.
                            storing = Some(tokio::spawn(store(master.clone(), line.session.clone(), jid, load)));
                        }
                    }
                    note => hear(master, line, note),
                }
            }
            Some(answer) = async { Some(storing.as_mut()?.await) } => {
                storing = None;
                link.send(keys.seal(&answer?).map_err(invalid)?).await?;
            }
            () = line.changed.notified() => {
                if let Some(note) = next_note(line)? {
                    link.send(keys.seal(&note).map_err(invalid)?).await?;
                }
            }
        }
    }
}

/// Takes a result as `ret_port` would. One that is refused goes there next, and the log then says why.
async fn store(master: Arc<Master>, sender: Arc<Session>, jid: Jid, load: Dict) -> Note {
    let began = Instant::now();
    load.update(
        &dict! { "cmd" => "_return", "id" => &sender.id, "ts" => jiff::Timestamp::now().as_second() },
    );
    if let Some(cluster) = &master.cluster
        && !cluster.try_to_catch_up().await
    {
        return Note::Stored(jid, false);
    }
    let is_stored = sender.is_accepted() && commands::take_return(&master, &sender, &load).await.is_ok();
    metrics::count_request(&master.metrics, "_return", began.elapsed());
    Note::Stored(jid, is_stored)
}

/// A minion is targeted by what the master has of it, so a new or emptied store must be filled.
async fn lacks_grains(master: &Arc<Master>, line: &Line) -> bool {
    let (shared, id) = (master.clone(), line.session.id.clone());
    let look = move || shared.roster.reread_grains(&id);
    master.options.get(opt::MINION_DATA_CACHE) && master.pools.general.run(look).await != Ok(true)
}

/// Jobs go before a call, so that its answer covers them.
fn next_note(line: &Line) -> io::Result<Option<Note>> {
    let mut state = line.state.lock();
    if state.must_close {
        return Err(io::ErrorKind::ConnectionAborted.into());
    }
    let note = match state.unsent.pop_front() {
        Some(parcel) => Some(Note::Job(parcel.job_for(&line.session.id))),
        None => state.call.take().map(Note::Call),
    };
    if !state.unsent.is_empty() || state.call.is_some() {
        line.changed.notify_one();
    }
    // What a burst has grown is not kept.
    if state.unsent.is_empty() {
        state.unsent.shrink_to(SHORT_QUEUE);
    }
    drop(state);
    match note.is_none() || line.session.is_accepted() {
        true => Ok(note),
        false => Err(io::Error::other("its key is no longer accepted")),
    }
}

fn hear(master: &Master, line: &Line, note: Note) {
    let acknowledge = |jid: &Jid| {
        let untaken = &mut line.state.lock().untaken;
        let found = untaken.iter().position(|sent| sent == jid).and_then(|index| untaken.remove(index));
        if untaken.is_empty() {
            untaken.shrink_to(SHORT_QUEUE);
        }
        found.is_some()
    };
    match note {
        Note::Took(jid) => drop(acknowledge(&jid)),
        Note::Declined(jid) if acknowledge(&jid) => {
            let id = &line.session.id;
            master.fire(&format!("brine/declined/{id}"), &dict! { "id" => id, "jid" => jid });
        }
        Note::Here(call, mut jobs) => {
            jobs.truncate(MAX_JOBS_NAMED);
            jobs.shrink_to_fit();
            line.state.lock().answer = (call, jobs);
        }
        Note::Leaving => line.state.lock().is_leaving = true,
        _ => {}
    }
}
