//! The request port: who sent a message, and whether it is answered.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use brine_config::{MinionId, opt};
use brine_store::postgres::{AWAY, is_away};
use brine_value::{Dict, Error, Result, Str, Value};
use brine_wire::crypto::{Algorithms, Nonce, SecretKey};
use brine_wire::message::{Blob, Request, SealedRequest, VERSION, bad_load, field, seal_reply};
use brine_wire::msgpack::pack;
use brine_wire::zmtp::{Incoming, Message};

use crate::cluster::Cluster;
use crate::commands::{self, Command};
use crate::link::Link;
use crate::log::throttled;
use crate::master::Master;
use crate::presence::Peer;
use crate::session::Session;
use crate::{clients, external, lines, metrics, sign_in};

/// The largest request. A return is the only one that comes near it.
const MAX_REQUEST: usize = 128 << 20;
/// A larger one is opened off the threads that serve sockets.
const SMALL_REQUEST: usize = 256 << 10;
/// The largest sign-in, of which thousands may be waiting.
const MAX_SIGN_IN: usize = 16 << 10;
/// When descriptors are short, how long a connection may be idle after a reply, and before its first request.
const GRACE: Duration = Duration::from_millis(250);
const FIRST_GRACE: Duration = Duration::from_secs(5);
/// Earlier versions bind no reply to its request.
const OLDEST_VERSION: i64 = 2;

/// A sealed request that has been opened, from a sender whose key is accepted.
pub(crate) struct Opened {
    /// Without `tok` and `nonce`.
    pub(crate) load: Dict,
    pub(crate) nonce: Nonce,
    pub(crate) algorithms: Algorithms,
    /// Only version 2 can name no sender, as it does when it asks for files.
    sender: Option<Arc<Session>>,
    key: SecretKey,
    pub(crate) is_from_brine: bool,
}

impl Opened {
    pub(crate) fn session(&self) -> Result<&Arc<Session>> {
        self.sender.as_ref().ok_or_else(|| Error::value_error("the request names no sender"))
    }

    pub(crate) fn id(&self) -> Result<&MinionId> {
        self.session().map(|session| &session.id)
    }

    pub(crate) fn seal(&self, reply: &Value) -> Result<Vec<u8>> {
        seal_reply(reply, &self.key, Some(&self.nonce))
    }
}

enum Admitted {
    SignIn(Dict),
    Client(Str, Dict),
    Minion(Command, Opened),
    Refused,
    /// A client's command, while the database is away.
    Untimely,
}

impl Admitted {
    fn command(&self) -> Str {
        match self {
            Self::SignIn(_) => "_auth".into(),
            Self::Client(command, _) => command.clone(),
            Self::Minion(_, request) => request.load.get_str("cmd").unwrap_or_default(),
            Self::Refused | Self::Untimely => "refused".into(),
        }
    }
}

pub(crate) async fn serve(master: Arc<Master>, mut link: Link, address: IpAddr) -> io::Result<()> {
    link.session().set_max_message(MAX_REQUEST);
    link.connection().draw_on(Some(master.strangers.clone()));
    link.connection().read_through(master.intake.clone());
    let (mut peer, mut early, mut grace) = (Peer::new(address, master.presence.clone()), None, FIRST_GRACE);
    loop {
        let mut message = match early.take() {
            Some(message) => message,
            None => match next_unless_crowded(&master, &mut link, grace).await? {
                Some(message) => message,
                None => return Ok(()),
            },
        };
        grace = GRACE;
        let turn = link.connection().take_turn();
        let body = std::mem::take(&mut message.body);
        let size = body.len();
        // Its frames would keep the whole request in memory.
        message.route.iter_mut().for_each(|frame| *frame = frame.to_vec().into());
        let admitted = Box::pin(admit(&master, body, &mut peer)).await;
        if matches!(admitted, Admitted::Minion(..)) {
            link.connection().draw_on(None);
        }
        // Results wait for the store, and while they do, further ones wait in their sockets.
        let mut turn =
            turn.filter(|_| matches!(&admitted, Admitted::Minion(command, _) if command.is_return()));
        let admitted = match &master.cluster {
            Some(cluster) => {
                Box::pin(hold(&master, cluster, (admitted, size), &mut link, &mut early, &mut turn)).await?
            }
            None => admitted,
        };
        // Work for a peer that has gone is dropped, unless it must not be left half done.
        let must_finish = matches!(&admitted, Admitted::Minion(command, _) if command.has_effect());
        let (command, began) = (admitted.command(), Instant::now());
        let mut answering = Box::pin(answer(&master, admitted));
        let reply = loop {
            tokio::select! {
                biased;
                reply = &mut answering => break reply,
                next = next_message(&mut link), if !must_finish && early.is_none() => {
                    early = Some(next?);
                    link.connection().take_turn();
                }
            }
        };
        drop(turn);
        metrics::count_request(&master.metrics, &command, began.elapsed());
        let reply = reply.unwrap_or_else(|error| {
            throttled!(warn, "Could not answer {address}: {error}");
            bad_load()
        });
        link.send(message.reply(&reply)).await?;
    }
}

/// `None` if the connection is idle, and its descriptor is needed for another.
async fn next_unless_crowded(
    master: &Master,
    link: &mut Link,
    grace: Duration,
) -> io::Result<Option<Message>> {
    let idle = Instant::now();
    loop {
        tokio::select! {
            biased;
            message = next_message(link) => return message.map(Some),
            () = master.seats.wanted() => if idle.elapsed() >= grace && link.connection().held() == 0 {
                return Ok(None);
            },
        }
    }
}

/// Holds a request until this master knows all that the others have committed, so that a key which one
/// of them has deleted does not work here. While the database is away, a client is told so. A minion gets
/// no answer, since Salt's would take any for success.
async fn hold(
    master: &Master,
    cluster: &Cluster,
    (admitted, size): (Admitted, usize),
    link: &mut Link,
    early: &mut Option<Message>,
    turn: &mut Option<impl Send>,
) -> io::Result<Admitted> {
    let must_keep = match &admitted {
        Admitted::Client(..) => {
            return Ok(if cluster.try_to_catch_up().await { admitted } else { Admitted::Untimely });
        }
        Admitted::Refused | Admitted::Untimely => return Ok(admitted),
        Admitted::SignIn(_) => false,
        // Salt's minion drops a result after a few tries.
        Admitted::Minion(command, request) => command.is_return() && !request.is_from_brine,
    };
    let (mut caught_up, mut room) = (std::pin::pin!(cluster.catch_up()), None);
    loop {
        tokio::select! {
            biased;
            () = &mut caught_up => break,
            next = next_message(link), if early.is_none() && room.is_none() => match next {
                Ok(message) => {
                    *early = Some(message);
                    link.connection().take_turn();
                }
                Err(gone) => {
                    room = Some(must_keep.then(|| cluster.room_for(size)).flatten().ok_or(gone)?);
                    *turn = None;
                }
            },
        }
    }
    cluster.show_subscribers(master.publisher.has_subscribers()).await;
    let stands = |request: &Opened| match &request.sender {
        Some(session) => session.is_accepted(),
        None => request.key == master.publisher.epoch().key,
    };
    Ok(match admitted {
        Admitted::Minion(_, request) if !stands(&request) => Admitted::Refused,
        admitted => admitted,
    })
}

async fn next_message(link: &mut Link) -> io::Result<Message> {
    loop {
        if let Incoming::Message(message) = link.next().await? {
            return Ok(message);
        }
    }
}

async fn admit(master: &Arc<Master>, bytes: impl AsRef<[u8]> + Send + 'static, peer: &mut Peer) -> Admitted {
    let admitted = if bytes.as_ref().len() <= SMALL_REQUEST {
        read(master, bytes.as_ref())
    } else {
        let shared = master.clone();
        master.pools.general.run(move || read(&shared, bytes.as_ref())).await
    };
    if let Ok(Admitted::Minion(_, Opened { sender: Some(session), is_from_brine, .. })) = &admitted {
        peer.has_proved(&session.id, !is_from_brine);
        if !is_from_brine {
            lines::heard_salt(master, &session.id).await;
        }
    }
    admitted.unwrap_or_else(|error| {
        throttled!(warn, "Bad load from {}: {error}", peer.address);
        Admitted::Refused
    })
}

async fn answer(master: &Arc<Master>, admitted: Admitted) -> Result<Vec<u8>> {
    match admitted {
        Admitted::SignIn(load) => sign_in::answer(master, load).await,
        Admitted::Client(command, load) if external::handles(&command, &load) => {
            external::answer(master, command, load)
                .await
                .or_else(|error| if is_away(&error) { untimely() } else { Err(error) })
        }
        Admitted::Client(command, load) => {
            let shared = master.clone();
            master.pools.clients.run(move || pack(&clients::answer(&shared, &command, &load, None))).await
        }
        Admitted::Minion(command, request) => commands::answer(master, command, request).await,
        Admitted::Refused => Ok(bad_load()),
        Admitted::Untimely => untimely(),
    }
}

/// The cause is for the log, since the client may be anyone.
fn untimely() -> Result<Vec<u8>> {
    pack(&clients::refusal(
        "SaltMasterError",
        &format!("{AWAY}, so the master takes no commands until it is back."),
    ))
}

fn read(master: &Master, bytes: &[u8]) -> Result<Admitted> {
    let request = Request::parse(bytes)?;
    let (Request::Clear { version, .. } | Request::Sealed(SealedRequest { version, .. })) = request;
    let least = master.options.get(opt::MINIMUM_AUTH_VERSION).max(OLDEST_VERSION);
    if version < least {
        return Err(Error::value_error(format!(
            "it has protocol version {version}; minimum_auth_version asks for {least}"
        )));
    }
    Ok(match request {
        Request::Clear { load, .. } => match field::<Str>(&load, "cmd")? {
            command if &*command != "_auth" => Admitted::Client(command, load),
            _ if bytes.len() <= MAX_SIGN_IN => Admitted::SignIn(load),
            _ => return Err(Error::limit(format!("a sign-in may have at most {MAX_SIGN_IN} bytes"))),
        },
        // A key that we do not know is the ordinary result of a restart or a rotation.
        Request::Sealed(sealed) => match open(master, &sealed)? {
            Some(opened) => Admitted::Minion(Command::of(&opened.load), opened),
            None => Admitted::Refused,
        },
    })
}

fn open(master: &Master, sealed: &SealedRequest) -> Result<Option<Opened>> {
    let session =
        sealed.id.as_ref().filter(|_| sealed.version >= VERSION).and_then(|id| master.sessions.current(id));
    let key = match &session {
        Some(session) => session.key.clone(),
        None if sealed.version < VERSION => master.publisher.epoch().key.clone(),
        None => return Ok(None),
    };
    let Some(load) = sealed.open(&key)? else { return Ok(None) };
    let (named, tok): (Option<MinionId>, Option<Blob>) = (field(&load, "id")?, field(&load, "tok")?);
    let sender = match (session, &named) {
        (Some(session), _) => {
            check_version_3(master, &session, &load, named.as_ref(), tok.is_some())?;
            Some(session)
        }
        (None, Some(id)) => Some(
            master
                .sessions
                .open(id)?
                .ok_or_else(|| Error::value_error(format!("{id} has no accepted key")))?,
        ),
        (None, None) => None,
    };
    if let (Some(sender), Some(tok)) = (&sender, &tok)
        && !sender.owns(tok)
    {
        return Err(Error::value_error(format!("Minion token did not validate: {}", sender.id)));
    }
    let nonce = field(&load, "nonce")?;
    load.remove("nonce");
    load.remove("tok");
    Ok(Some(Opened {
        load,
        nonce,
        algorithms: sealed.algorithms,
        sender,
        key,
        is_from_brine: sealed.is_from_brine,
    }))
}

fn check_version_3(
    master: &Master,
    session: &Session,
    load: &Dict,
    named: Option<&MinionId>,
    has_tok: bool,
) -> Result<()> {
    let (id, longest) = (&session.id, i64::from(master.options.get(opt::REQUEST_SERVER_TTL)));
    let age = jiff::Timestamp::now().as_second().saturating_sub(field(load, "ts")?);
    let problem = if named != Some(id) {
        format!("Request id mismatch: {id} sealed a request under another id")
    } else if !has_tok {
        format!("{id} sent no token")
    } else if longest > 0 && age > longest {
        format!("Received request from {id} with expired ttl: {age} > {longest}")
    } else {
        return Ok(());
    };
    Err(Error::value_error(problem))
}
