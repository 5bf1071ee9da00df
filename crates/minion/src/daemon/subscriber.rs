//! Staying with a master: signing in, taking jobs, and moving on when it is lost.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use brine_config::opt;
use brine_value::{Dict, Error, Result, dict};
use brine_wire::event::Hub;
use brine_wire::message::line::{MAX_JOBS_NAMED, Note};
use brine_wire::zmtp::{Connection, Incoming};
use tokio::time::{sleep, timeout};

use super::feed::{Arrival, Feed, alive_interval};
use super::intake::Intake;
use super::seat::Seat;
use super::waits::Waits;
use super::{Host, blocking};
use crate::backoff;
use crate::link::{Link, Session, event_load};
use crate::minion::Minion;

/// The pause before a lost connection to `ret_port` is replaced while the subscription lasts.
const PRESENCE_PAUSE: Duration = Duration::from_secs(5);
/// A stay that ends sooner counts as a failure to connect.
const SHORTEST_STAY: Duration = Duration::from_secs(1);

pub struct Subscriber<'a> {
    seat: &'a Arc<Seat>,
    link: &'a Arc<Link>,
    host: &'a Host,
    hub: &'a Hub,
    intake: Intake,
    waits: Waits,
    /// The session under which pillar was fetched.
    pillar_from: Option<Arc<Session>>,
}

impl<'a> Subscriber<'a> {
    pub fn new(seat: &'a Arc<Seat>, link: &'a Arc<Link>, host: &'a Host, hub: &'a Hub) -> Self {
        let intake = Intake::new(seat.clone(), link.clone(), host.workers.clone());
        Self { seat, link, host, hub, intake, waits: Waits::new(&seat.minion.options()), pillar_from: None }
    }

    /// Ends only when trying again cannot help.
    pub async fn run(mut self) -> Result<Infallible> {
        let (seat, link) = (self.seat, self.link);
        let delay = seat.minion.options().get(opt::RANDOM_STARTUP_DELAY);
        sleep(backoff::between(Duration::ZERO, delay)).await;
        let mut session = self.sign_in(None).await?;
        loop {
            let (master, since) = (session.channel.address.clone(), Instant::now());
            let first_is_back = tokio::select! {
                Err(cause) = self.stay(&session) => {
                    tracing::warn!("Lost the master {master}: {cause}");
                    self.tell("__master_disconnected", &session);
                    None
                }
                first = find_first_again(seat, link, &session) => Some(first),
            };
            session = if let Some(first) = first_is_back {
                tracing::info!("Failing back from {master} to {}", first.channel.address);
                self.tell("__master_failback", &first);
                let (link, moved) = (link.clone(), first.clone());
                blocking(move || link.move_to(&moved)).await;
                first
            } else {
                // Another master is tried at once, unless each is lost as soon as it is found.
                if !link.has_choice() || since.elapsed() < SHORTEST_STAY {
                    sleep(self.waits.reconnect.wait()).await;
                }
                self.sign_in(Some(session)).await?
            };
        }
    }

    async fn sign_in(&mut self, failed: Option<Arc<Session>>) -> Result<Arc<Session>> {
        loop {
            if self.host.is_stopping() {
                return std::future::pending().await;
            }
            let (link, failed) = (self.link.clone(), failed.clone());
            match blocking(move || link.sign_in(failed.as_deref())).await {
                Ok(session) => return Ok(session),
                Err(refusal) => sleep(self.waits.after(refusal)?).await,
            }
        }
    }

    /// Serves one master, and says why that ended.
    async fn stay(&mut self, session: &Arc<Session>) -> io::Result<Infallible> {
        let (identity, port, link) = (self.seat.minion.identity(), session.publish_port, self.link);
        let opening = Box::pin(Feed::open(&identity, session));
        let mut feed = match timeout(identity.options().get(opt::AUTH_TIMEOUT), opening).await {
            Ok(Ok(feed)) => feed,
            Ok(Err(error)) => {
                return Err(io::Error::other(format!("cannot subscribe on port {port}: {error}")));
            }
            Err(_) => return Err(io::Error::other(format!("port {port} does not answer"))),
        };
        // It would keep this pillar in memory after the next refresh.
        drop(identity);
        // Jobs that come meanwhile wait for the pillar.
        let wants_grains = feed.wants_grains;
        tokio::select! {
            started = self.start(session, wants_grains) => started.map_err(io::Error::other)?,
            lost = feed.hold() => return Err(lost),
        }
        self.intake.begin(session);
        tokio::select! {
            lost = self.take_jobs(&mut feed) => lost,
            never = stay_present(link, session), if !session.is_with_brine => Ok(never),
        }
    }

    async fn start(&mut self, session: &Arc<Session>, wants_grains: bool) -> Result<()> {
        let (minion, link) = (self.seat.minion.clone(), self.link.clone());
        let is_elsewhere = self.pillar_from.as_ref().is_none_or(|last| last.host != session.host);
        let needs_pillar = is_elsewhere || wants_grains || minion.is_out_of_step();
        minion.follow(&link)?;
        if needs_pillar {
            // A request that outlives this stay may fetch it from the next master.
            self.pillar_from = None;
        }
        blocking(move || {
            if needs_pillar {
                minion.load_pillar()?;
            }
            announce_start(&minion, &link)
        })
        .await?;
        tracing::info!("Minion is ready to receive requests from {}", session.channel.address);
        self.tell("__master_connected", session);
        self.pillar_from = Some(session.clone());
        self.waits.reset();
        self.seat.is_ready.send_replace(true);
        self.seat.wake_courier.notify_one();
        Ok(())
    }

    async fn take_jobs(&mut self, feed: &mut Feed) -> io::Result<Infallible> {
        let (mut is_leaving, mut outlet) = (false, feed.outlet());
        loop {
            let arrival = tokio::select! {
                biased;
                () = self.host.stopping(), if !is_leaving => {
                    is_leaving = true;
                    feed.say(&Note::Leaving)?;
                    continue;
                }
                Some(result) = async { Some(outlet.as_mut()?.next().await) } => {
                    feed.say(&result)?;
                    continue;
                }
                arrival = feed.next() => arrival?,
            };
            let answer = match arrival {
                Arrival::Note(Note::Call(call)) => {
                    let mut jobs = self.seat.spool.held(MAX_JOBS_NAMED);
                    jobs.extend(self.seat.minion.running.elsewhere());
                    jobs.truncate(MAX_JOBS_NAMED);
                    Some(Note::Here(call, jobs))
                }
                Arrival::Note(Note::Stored(jid, is_stored)) => {
                    outlet.iter_mut().for_each(|outlet| outlet.answered(&jid, is_stored));
                    None
                }
                _ if is_leaving => None,
                Arrival::Note(Note::Job(job)) => self.intake.take_own(job),
                Arrival::Note(_) => None,
                Arrival::Broadcast(message) => {
                    let taken = Box::pin(self.intake.take(&message.body)).await;
                    taken.map(|()| None).map_err(|refusal| io::Error::other(Error::from(refusal)))?
                }
            };
            answer.iter().try_for_each(|note| feed.say(note))?;
        }
    }

    /// Fires one of the events by which Salt's minion tells its own bus about its master.
    fn tell(&self, tag: &str, session: &Session) {
        _ = self.hub.fire(tag, &dict! { "master" => &session.channel.name });
    }
}

/// Ends once `master_failback` applies, the first master answers, and no job would be cut off from
/// the master that waits for it.
async fn find_first_again(seat: &Seat, link: &Arc<Link>, session: &Session) -> Arc<Session> {
    if !link.would_fail_back(session) {
        return std::future::pending().await;
    }
    let options = seat.minion.options();
    let interval = Some(options.get(opt::MASTER_FAILBACK_INTERVAL)).filter(|interval| !interval.is_zero());
    let is_idle = || seat.spool.held(1).is_empty();
    loop {
        sleep(interval.unwrap_or_else(|| alive_interval(&options))).await;
        let link = link.clone();
        if is_idle()
            && let Some(first) = blocking(move || link.try_first()).await
            && is_idle()
        {
            return first;
        }
    }
}

/// A subscriber is anonymous, so a master knows that a minion is there by a connection on which it
/// has sent a sealed request. This keeps one open, and answers its pings.
async fn stay_present(link: &Arc<Link>, session: &Session) -> Infallible {
    loop {
        if let Some(Ok(mut connection)) = session.channel.take_idle().map(Connection::adopt) {
            while let Ok(Incoming::Heartbeat) = connection.next().await {}
        }
        sleep(PRESENCE_PAUSE).await;
        let link = link.clone();
        // The cheapest request that every master knows.
        _ = blocking(move || link.ask("_file_envs", Dict::new())).await;
    }
}

fn announce_start(minion: &Minion, link: &Link) -> Result<()> {
    let identity = minion.identity();
    let (id, options) = (identity.id(), identity.options());
    let text = format!("Minion {id} started at {}", brine_os::local_time().strftime("%a %b %e %H:%M:%S %Y"));
    let names = options.get(opt::START_EVENT_GRAINS);
    let grains: Dict = names.iter().filter_map(|name| Some((name, identity.grains().get(name)?))).collect();
    let legacy = options.get(opt::ENABLE_LEGACY_STARTUP_EVENTS).then(|| "minion_start".to_owned());
    legacy.into_iter().chain([format!("salt/minion/{id}/start")]).try_for_each(|tag| {
        let load = event_load(&tag, &text.as_str().into());
        if !names.is_empty() {
            load.insert("grains", &grains);
        }
        link.send_common_event(load)
    })
}
