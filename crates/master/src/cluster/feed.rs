//! Following the log, and holding this master's session and duties.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use brine_config::{Jid, MinionId, opt};
use brine_store::DataKind;
use brine_store::postgres::{Duty, Note, Session, Topic};
use brine_value::{Dict, Error, Result};
use brine_wire::event::Event;
use brine_wire::msgpack::unpack_exact;

use super::{Cluster, RETRY, jobs, roll_call};
use crate::log::throttled;
use crate::master::Master;
use crate::{commands, upkeep};

/// How often the log is read, and a free duty looked for, if no notification comes.
const POLL: Duration = Duration::from_secs(1);

struct Feed<'a> {
    master: &'a Arc<Master>,
    cluster: &'a Cluster,
    /// The number of the last note that has been dealt with.
    cursor: i64,
    /// Jobs up to this note were sent before this master was struck off, and are reported as missed.
    void_until: i64,
    /// Whether what is in memory may differ from the store in ways that no note to come will tell.
    is_stale: bool,
    duties_checked: Option<Instant>,
    last_term: u64,
}

pub(super) fn follow(master: &Arc<Master>, cluster: &Cluster) {
    let (mut session, cursor) =
        (cluster.session.lock().take(), cluster.started_after.load(Ordering::Relaxed));
    let mut feed =
        Feed { master, cluster, cursor, void_until: 0, is_stale: false, duties_checked: None, last_term: 0 };
    let (mut trouble, mut pause): (Option<Error>, _) = (None, Duration::ZERO);
    loop {
        let went_well = cluster.readings.serve(pause, || {
            let had_session = session.is_some();
            // One connection that has ended does not show that the database is away.
            let read = feed
                .round(&mut session)
                .or_else(|error| if had_session { feed.round(&mut session) } else { Err(error) });
            match (&trouble, read.as_ref().err()) {
                (Some(_), None) => tracing::warn!("The database is back"),
                (known, Some(error)) if known.as_ref() != Some(error) => {
                    throttled!(error, "{error}. Until it is back, commands are refused and minions wait");
                }
                _ => {}
            }
            trouble = read.err();
            trouble.is_none()
        });
        pause = if went_well { POLL } else { Duration::ZERO };
        if !went_well {
            std::thread::sleep(RETRY);
        }
    }
}

impl Feed<'_> {
    /// After a failure there is no session, and so no duty.
    fn round(&mut self, kept: &mut Option<Session>) -> Result<()> {
        let mut session = kept.take().map_or_else(|| self.rejoin(), Ok)?;
        let done = self.read_all(&mut session).and_then(|()| self.settle_duties(&mut session));
        match done {
            Ok(()) => *kept = Some(session),
            Err(_) => self.cluster.terms.iter().for_each(|term| term.store(0, Ordering::Relaxed)),
        }
        done
    }

    fn rejoin(&mut self) -> Result<Session> {
        let (cluster, session) = (self.cluster, Session::open(&self.cluster.member)?);
        if session.head < self.cursor {
            tracing::error!(
                "The database has gone back in time, as after a restore, and has lost what came since"
            );
            cluster.started_after.fetch_min(session.head, Ordering::Relaxed);
            (self.cursor, self.void_until, self.is_stale) = (session.head, 0, true);
        }
        if session.is_new {
            tracing::warn!("The other masters had taken this one for dead");
            self.void_until = session.head;
        }
        // A standby that has taken over may lack the last changes to keys, whatever its log's length.
        self.is_stale |= cluster.member.renew_keys(None)?;
        cluster.must_show_all.store(true, Ordering::Relaxed);
        *cluster.back_since.lock() = Some(Instant::now());
        self.duties_checked = None;
        Ok(session)
    }

    fn read_all(&mut self, session: &mut Session) -> Result<()> {
        loop {
            let (notes, is_all) = session.read(self.cursor)?;
            if let Some(first) = notes.first().filter(|first| first.number != self.cursor + 1) {
                let missed = first.number - self.cursor - 1;
                tracing::error!(
                    "This master fell behind the others, and missed {missed} jobs, events and changes"
                );
                (self.cursor, self.is_stale) = (first.number - 1, true);
            }
            self.reread(&notes)?;
            for note in &notes {
                self.cursor = note.number;
                if let Err(error) = self.take(note) {
                    throttled!(error, "Could not act on note {} of the log: {error}", note.number);
                }
            }
            if !notes.is_empty() {
                self.cluster.has_events.ring();
            }
            if is_all {
                return Ok(());
            }
        }
    }

    /// Renews what the notes say has changed in the store. It may fail and be repeated.
    fn reread(&mut self, notes: &[Note]) -> Result<()> {
        let (master, member) = (self.master, &self.cluster.member);
        if self.is_stale {
            member.renew_keys(None)?;
            master.roster.forget();
            master.lines.relearn(&master.store, None)?;
            if master.options.get(opt::ROTATE_AES_KEY) {
                self.rotate()?;
            }
            self.is_stale = false;
        }
        let ids = |topic| {
            let notes = notes.iter().filter(|note| note.topic == topic && note.origin != member.number);
            Vec::from_iter(notes.filter_map(|note| MinionId::new(str::from_utf8(&note.body).ok()?).ok()))
        };
        if let keys @ [_, ..] = &ids(Topic::Key)[..] {
            member.renew_keys(Some(keys))?;
        }
        if let daemons @ [_, ..] = &ids(Topic::Data(DataKind::Daemon))[..] {
            master.lines.relearn(&master.store, Some(daemons))?;
        }
        for kind in [DataKind::Grains, DataKind::Pillar] {
            ids(Topic::Data(kind)).iter().for_each(|id| master.roster.forget_minion(id));
        }
        Ok(())
    }

    fn take(&self, note: &Note) -> Result<()> {
        let (master, cluster) = (self.master, self.cluster);
        let (is_own, body) =
            (note.origin == cluster.member.number, || unpack_exact(&note.body)?.to::<Dict>());
        let event =
            || Event::relayed(note.body.clone(), !is_own).ok_or_else(|| Error::value_error("it is no event"));
        match note.topic {
            Topic::Event if !is_own => master.hub.pass_in(&event()?),
            Topic::Announcement => announce(master, event()?),
            Topic::Job => jobs::deliver(master, cluster, &body()?, note.age, note.number <= self.void_until)?,
            Topic::RollCall => roll_call::answer(master, cluster, note, &body()?)?,
            Topic::RollAnswer => roll_call::hear(cluster, note.origin, &body()?)?,
            Topic::ReactorRule if !is_own => {
                master.reactor.as_ref().map(|reactor| reactor.manage(&body()?)).transpose()?;
            }
            Topic::Rotation => self.rotate()?,
            _ => {}
        }
        Ok(())
    }

    fn rotate(&self) -> Result<()> {
        self.cluster.member.pass_on_rotation();
        upkeep::rotate_if_due(self.master)
    }

    fn settle_duties(&mut self, session: &mut Session) -> Result<()> {
        if self.duties_checked.is_some_and(|checked| checked.elapsed() < POLL / 2) {
            return Ok(());
        }
        let wanted = [
            (Duty::Upkeep, true),
            (Duty::Reactor, self.master.reactor.as_ref().is_some_and(|reactor| reactor.is_leader())),
            (Duty::Schedule, !self.master.options.get(opt::SCHEDULE).is_empty()),
        ];
        for (duty, is_wanted) in wanted {
            let term = &self.cluster.terms[duty as usize];
            let is_held = term.load(Ordering::Relaxed) != 0;
            if is_held && !is_wanted {
                term.store(0, Ordering::Relaxed);
                session.lay_down(duty)?;
            } else if is_wanted && !is_held && session.take_up(duty)? {
                tracing::info!("This master now has the duty: {duty:?}");
                self.last_term += 1;
                term.store(self.last_term, Ordering::Relaxed);
                self.cluster.has_events.ring();
            }
        }
        self.duties_checked = Some(Instant::now());
        Ok(())
    }
}

/// Salt's client looks for results in files on the master that it published on, wherever they come in.
fn announce(master: &Arc<Master>, event: Event) {
    let for_salt = || {
        let (jid, id) = event.tag().strip_prefix("salt/job/")?.split_once("/ret/")?;
        let (jid, id) = (Jid::new(jid).ok()?, MinionId::new(id).ok()?);
        master.job_files.age(&jid).map(|age| (jid, id, age))
    };
    let Some((jid, id, age)) = for_salt() else { return master.hub.pass_in(&event) };
    let master = master.clone();
    tokio::spawn(async move {
        let (store, wanted) = (master.store.clone(), (jid.clone(), id.clone()));
        let stored = master.pools.general.run(move || store.job_return(&wanted.0, &wanted.1)).await;
        if let Some(result) = stored.ok().flatten().or_else(|| event.data().ok()?.to().ok()) {
            commands::file_for_salt(&master, &jid, &id, &result, age).await;
        }
        master.hub.pass_in(&event);
    });
}
