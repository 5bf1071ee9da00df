//! One minion's connection to `publish_port`: a line, or a subscription.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::net::SocketAddrV4;
use std::sync::Arc;

use brine_config::Jid;
use brine_target::{DEFAULT_DELIMITER, Target};
use brine_value::Dict;
use brine_wire::invalid;
use brine_wire::message::line::{Hello, Line, Note};
use brine_wire::message::{Publication, PublishedJob};
use brine_wire::zmtp::{Connection, Message, SocketType};
use tokio::sync::{mpsc, oneshot};

use crate::minion::{Minion, Session};
use crate::requests::connect;
use crate::{jobs, site};

/// A short result, and who waits to hear whether the master has it.
pub(crate) type Parcel = Box<(Jid, Dict, oneshot::Sender<bool>)>;

pub(crate) struct Feed {
    connection: Connection,
    line: Option<Line>,
    unopened: VecDeque<Message>,
    pub(crate) wants_grains: bool,
    takes_returns: bool,
}

impl Feed {
    pub(crate) async fn open(minion: &Minion, session: &Session) -> io::Result<Self> {
        let port = SocketAddrV4::new(*minion.hive.plan.master.ip(), session.publish_port);
        let connection = connect(minion.number, port, SocketType::Sub).await?;
        let mut feed = Self {
            connection,
            line: None,
            unopened: VecDeque::new(),
            wants_grains: false,
            takes_returns: false,
        };
        if !session.sender.is_with_brine {
            feed.connection.session().subscribe(b"");
            return feed.connection.flush().await.map(|()| feed);
        }
        let hello = Hello::new(minion.id.clone()).map_err(invalid)?;
        feed.connection.send(hello.to_message().map_err(invalid)?).await?;
        let mut line = hello.accept(&feed.connection.receive().await?.body, &session.key).map_err(invalid)?;
        feed.connection.send(line.seal(&Note::Ready).map_err(invalid)?).await?;
        let first = line.open(&feed.connection.receive().await?.body).map_err(invalid)?;
        let Note::Open { wants_grains, takes_returns } = first else {
            return Err(invalid("the line did not open"));
        };
        Ok(Self { line: Some(line), wants_grains, takes_returns, ..feed })
    }

    /// Keeps what comes for later, until the master is lost.
    pub(crate) async fn hold(&mut self) -> io::Result<Infallible> {
        loop {
            let message = self.connection.receive().await?;
            self.unopened.push_back(message);
        }
    }

    async fn next(&mut self) -> io::Result<Message> {
        match self.unopened.pop_front() {
            Some(message) => Ok(message),
            None => self.connection.receive().await,
        }
    }

    async fn say(&mut self, note: Note) -> io::Result<()> {
        let Some(line) = &mut self.line else { return Ok(()) };
        self.connection.send(line.seal(&note).map_err(invalid)?).await
    }

    pub(crate) async fn take_jobs(
        &mut self,
        minion: &Arc<Minion>,
        mut session: Arc<Session>,
    ) -> io::Result<Infallible> {
        let (shortcut, mut parcels) = mpsc::channel::<Parcel>(1);
        let (shortcut, mut unanswered) = (self.takes_returns.then_some(shortcut), None);
        loop {
            let message = tokio::select! {
                biased;
                Some(parcel) = parcels.recv(), if unanswered.is_none() => {
                    let (jid, load, stored) = *parcel;
                    unanswered = Some((jid, stored));
                    self.say(Note::Return(load)).await?;
                    continue;
                }
                message = self.next() => message?,
            };
            let Some(line) = &mut self.line else {
                let publication = Publication::parse(&message.body).map_err(invalid)?;
                let mut job = publication.open(&session.publish_key).map_err(invalid)?;
                if job.is_none() {
                    session = Box::pin(minion.sign_in()).await?;
                    job = publication.open(&session.publish_key).map_err(invalid)?;
                }
                job.filter(|job| is_target(minion, job))
                    .into_iter()
                    .for_each(|job| jobs::start(minion, job, None));
                continue;
            };
            match line.open(&message.body).map_err(invalid)? {
                Note::Job(job) => {
                    let job = PublishedJob::from_load(job).map_err(invalid)?;
                    let jid = job.jid.clone();
                    if is_target(minion, &job) {
                        jobs::start(minion, job, shortcut.clone());
                        self.say(Note::Took(jid)).await?;
                    } else {
                        self.say(Note::Declined(jid)).await?;
                    }
                }
                Note::Call(call) => {
                    let jobs = minion.jobs.lock().clone();
                    self.say(Note::Here(call, jobs)).await?;
                }
                Note::Stored(jid, is_stored) => {
                    if let Some((_, stored)) = unanswered.take_if(|(sent, _)| *sent == jid) {
                        _ = stored.send(is_stored);
                    }
                }
                _ => {}
            }
        }
    }
}

fn is_target(minion: &Minion, job: &PublishedJob) -> bool {
    Target::parse(&job.target, &job.target_type, DEFAULT_DELIMITER, &Dict::new()).is_ok_and(|target| {
        let grains = if target.needs().grains { site::grains(minion.number) } else { Dict::new() };
        target.matches(&minion.id, &grains, &minion.pillar.lock().clone().unwrap_or_default())
    })
}
