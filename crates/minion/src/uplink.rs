//! What a job asks of its master and its daemon.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use brine_config::{Identity, Jid, Role, opt};
use brine_job::{Events, MineRequest, PillarRequest, Uplink};
use brine_modules::standalone::Masterless;
use brine_os::stop::{self, Signal};
use brine_value::{Dict, Error, Result, Value, dict};
use brine_wire::event::{self, Event, Listener, Sockets};
use parking_lot::Mutex;

use crate::link::{self, Link};
use crate::minion::{Minion, Refresh, Source};

/// How long a daemon on this host may take to accept an event or a listener.
const BUS_TIMEOUT: Duration = Duration::from_secs(5);
/// How soon a job that waits for an event notices that it is to stop.
const BETWEEN_LOOKS: Duration = Duration::from_millis(250);

pub struct JobUplink {
    minion: Arc<Minion>,
    /// However often a job asks for a refresh, one is done, when it ends.
    refresh: Mutex<Option<Refresh>>,
}

impl JobUplink {
    pub fn new(minion: Arc<Minion>) -> Self {
        Self { minion, refresh: Mutex::default() }
    }

    pub fn wanted_refresh(&self) -> Option<Refresh> {
        *self.refresh.lock()
    }

    fn masterless(&self) -> Masterless {
        Masterless::new(self.minion.identity())
    }
}

/// Fires an event at the minion's daemon. `false` if it is not running.
pub fn fire(minion: &Minion, tag: &str, data: &Dict) -> Result<bool> {
    let (event, sockets) =
        (Event::new(tag, data, minion.options().get(opt::MAX_EVENT_SIZE))?, minion.sockets());
    event::fire(&sockets, &event, Instant::now() + BUS_TIMEOUT)
        .map_err(|error| Error::io(&error, &sockets.pull))
}

fn ask_for_dict(link: &Link, command: &str, load: Dict) -> Result<Dict> {
    let failed = |_| Error::execution(format!("The master failed to answer {command}; its log says why"));
    link.ask(command, load)?.to().map_err(failed)
}

impl Uplink for JobUplink {
    fn pillar(&self, identity: &Identity, request: &PillarRequest) -> Result<Dict> {
        self.minion.pillar(identity, request, false)
    }

    fn master_options(&self) -> Result<Dict> {
        match &self.minion.source {
            Source::Master(link) => ask_for_dict(link, "_master_opts", Dict::new()),
            Source::Local(_) => self.masterless().master_options(),
        }
    }

    fn master_tops(&self, identity: &Identity) -> Result<Dict> {
        match &self.minion.source {
            Source::Master(link) => {
                let opts = identity.options().to_dict();
                opts.insert("grains", identity.grains().thaw());
                ask_for_dict(link, "_master_tops", dict! { "opts" => opts })
            }
            Source::Local(_) => self.masterless().master_tops(identity),
        }
    }

    fn mine(&self, request: MineRequest) -> Result<Value> {
        let link = match &self.minion.source {
            Source::Master(link) => link,
            Source::Local(_) => return self.masterless().mine(request),
        };
        match request {
            MineRequest::Put { data, clear } => {
                // A Salt 3008 master fails on `clear`, and stores nothing.
                if clear {
                    link.ask("_mine_flush", Dict::new())?;
                }
                link.ask("_mine", dict! { "data" => data, "clear" => false })
            }
            MineRequest::Get { target, target_type, function } => {
                let load = dict! { "tgt" => target, "tgt_type" => target_type, "fun" => function };
                ask_for_dict(link, "_mine_get", load).map(Value::from)
            }
            MineRequest::Delete { function } => link.ask("_mine_delete", dict! { "fun" => function }),
            MineRequest::Flush => link.ask("_mine_flush", Dict::new()),
        }
    }

    fn send_event(&self, tag: &str, data: &Value) -> Result<bool> {
        self.ask_master("_minion_event", link::event_load(tag, data)).map(|answer| answer.is_some())
    }

    fn fire_event(&self, tag: &str, data: &Value) -> Result<bool> {
        fire(&self.minion, tag, &data.to()?)
    }

    fn refresh(&self, grains: bool) -> Result<()> {
        self.refresh.lock().get_or_insert(Refresh { grains }).grains |= grains;
        Ok(())
    }

    fn running(&self, except: &Jid) -> Result<Vec<Dict>> {
        Ok(self.minion.running.list(except))
    }

    fn signal_job(&self, jid: &Jid, signal: Signal) -> Result<bool> {
        self.minion.running.signal(jid, signal)
    }

    fn ask_master(&self, command: &str, load: Dict) -> Result<Option<Value>> {
        self.minion.link.as_ref().map(|link| link.ask(command, load)).transpose()
    }

    fn listen(&self, daemon: Role, sock_dir: &Path) -> Result<Option<Box<dyn Events>>> {
        let sockets = match daemon {
            Role::Master => Sockets::master(sock_dir),
            Role::Minion => Sockets::minion(sock_dir, self.minion.identity().id()),
        };
        match Listener::connect(&sockets, Instant::now() + BUS_TIMEOUT) {
            Ok(listener) => Ok(Some(Box::new(Heard(listener)))),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) => {
                Ok(None)
            }
            Err(error) => Err(Error::io(&error, &sockets.publish)),
        }
    }

    fn regenerate_keys(&self) -> Result<()> {
        link::regenerate_keys(&self.minion.options())
    }
}

struct Heard(Listener);

impl Events for Heard {
    fn next(&mut self, deadline: Option<Instant>) -> Result<Option<(String, Value)>> {
        let event = loop {
            stop::check()?;
            let look = Instant::now() + BETWEEN_LOOKS;
            let until = deadline.map_or(look, |deadline| deadline.min(look));
            let event = self.0.next(Some(until)).map_err(|error| Error::execution(error.to_string()))?;
            if event.is_some() || Some(until) == deadline {
                break event;
            }
        };
        // What a stranger to msgpack has fired is heard without its data.
        Ok(event.map(|event| (event.tag().to_owned(), event.data().unwrap_or_default())))
    }
}
