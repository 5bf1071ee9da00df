//! From a published message to a job that runs here once, or not at all.

use std::sync::Arc;
use std::time::Duration;

use brine_config::{Identity, opt};
use brine_target::{DEFAULT_DELIMITER, Target};
use brine_value::{Dict, Error, Result};
use brine_wire::message::line::Note;
use brine_wire::message::{Publication, PublishedJob};
use tokio::time::{Instant, sleep_until};

use super::blocking;
use super::seat::Seat;
use super::task::Task;
use super::workers::Workers;
use crate::link::{Link, Refusal, Session};

/// The pause before signing in again, when the last sign-in did not explain a sealed job.
const FRUITLESS_PAUSE: Duration = Duration::from_secs(1);

pub struct Intake {
    seat: Arc<Seat>,
    link: Arc<Link>,
    workers: Arc<Workers>,
    /// The session whose publish key the last job was sealed with, and that key's last serial.
    current: Option<(Arc<Session>, u64)>,
    next_sign_in: Instant,
}

impl Intake {
    pub fn new(seat: Arc<Seat>, link: Arc<Link>, workers: Arc<Workers>) -> Self {
        Self { seat, link, workers, current: None, next_sign_in: Instant::now() }
    }

    /// Takes up a session. Serials start anew only with a new publish key.
    pub fn begin(&mut self, session: &Arc<Session>) {
        let kept = self.current.take().filter(|(old, _)| old.publish_key == session.publish_key);
        self.current = Some((session.clone(), kept.map_or(0, |(_, serial)| serial)));
    }

    /// Takes a job that came on a line, and gives the answer to it.
    pub fn take_own(&self, job: Dict) -> Option<Note> {
        let job = PublishedJob::from_load(job);
        let job = job.inspect_err(|error| tracing::warn!("Dropped a job from the master: {error}")).ok()?;
        let (jid, identity) = (job.jid.clone(), self.seat.minion.identity());
        if !is_target(&job, &identity) {
            return Some(Note::Declined(jid));
        }
        self.start_once(job);
        Some(Note::Took(jid))
    }

    /// Takes a broadcast. Fails only if the master no longer lets the minion sign in.
    pub async fn take(&mut self, message: &[u8]) -> Result<(), Refusal> {
        let identity = self.seat.minion.identity();
        let mut opened = self.open(message, &identity);
        // A master does not announce a new key. A request may have come by it already.
        if let (Ok(None), Some(latest)) = (&opened, self.link.session()) {
            self.begin(&latest);
            opened = self.open(message, &identity);
            if let Ok(None) = opened {
                sleep_until(self.next_sign_in).await;
                let link = self.link.clone();
                self.begin(&blocking(move || link.renew(&latest)).await?);
                opened = self.open(message, &identity);
            }
        }
        match opened {
            Ok(Some(job)) => self.start(job, &identity),
            Ok(None) => {
                self.next_sign_in = Instant::now() + FRUITLESS_PAUSE;
                tracing::warn!("Dropped a job that is not sealed with the master's publish key");
            }
            Err(error) => tracing::warn!("Dropped a message from the master: {error}"),
        }
        Ok(())
    }

    fn open(&self, message: &[u8], identity: &Identity) -> Result<Option<PublishedJob>> {
        let (publication, Some((session, _))) = (Publication::parse(message)?, &self.current) else {
            return Ok(None);
        };
        if identity.options().get(opt::SIGN_PUB_MESSAGES) && !publication.is_signed_by(&session.master_key) {
            return Err(Error::value_error("Message signature failed to validate."));
        }
        publication.open(&session.publish_key)
    }

    fn start(&mut self, job: PublishedJob, identity: &Identity) {
        if let (Some(serial), Some((_, last))) = (job.serial, &mut self.current) {
            if serial <= *last {
                return tracing::warn!("Dropped job {}, whose serial {serial} is not above {last}", job.jid);
            }
            *last = serial;
        }
        if is_target(&job, identity) {
            self.start_once(job);
        }
    }

    fn start_once(&self, job: PublishedJob) {
        if let Some(slot) = self.seat.admit(&job.jid) {
            self.workers.start(Task::new(self.seat.clone(), self.link.clone(), job, slot));
        }
    }
}

fn is_target(job: &PublishedJob, identity: &Identity) -> bool {
    let delimiter = job.load.get_str("delimiter");
    let delimiter = delimiter.as_deref().unwrap_or(DEFAULT_DELIMITER);
    Target::parse(&job.target, &job.target_type, delimiter, &identity.options().get(opt::NODEGROUPS))
        .inspect_err(|error| tracing::warn!("Job {} has a target that cannot be read: {error}", job.jid))
        .is_ok_and(|target| target.matches_identity(identity))
}
