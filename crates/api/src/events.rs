//! The event bus, both ways: `/events` and `/hook`.

use std::time::{Duration, Instant};

use brine_client::{Publisher, Refusal};
use brine_config::opt;
use brine_value::{Dict, Error, Value, dict};
use brine_web::{Request, Response, Stream};
use brine_wire::event::{self, Event, Listener, Sockets};

use crate::formats::{self, respond};
use crate::{Api, Failure, Outcome};

pub(crate) const MOST_STREAMS: usize = 100;

const PATIENCE: Duration = Duration::from_secs(10);
/// No event is sent on a token that was last checked longer ago.
const TRUST: Duration = Duration::from_secs(1);
/// How often the token of a stream with no events is checked.
const IDLE_TRUST: Duration = Duration::from_secs(30);
/// Whoever reads events must not learn others' sessions from them.
const SECRET_HEADERS: [&str; 2] = ["x-auth-token", "cookie"];

fn unavailable() -> Failure {
    Failure(503, "Salt Master is not available.".into())
}

impl Api {
    fn sockets(&self) -> Sockets {
        Sockets::master(&self.options.get(opt::SOCK_DIR))
    }

    pub(crate) fn events(&self, request: &Request) -> Outcome<Response> {
        if !request.query.is_empty() {
            let advice = "Send the token in the 'X-Auth-Token' header or the session cookie.";
            return Err(Failure(400, format!("The /events endpoint takes no query parameters. {advice}")));
        }
        let master = Publisher::new(&self.session(request)?.attach(&self.options)?);
        let place = self.streams.clone().try_acquire_owned();
        let place =
            place.map_err(|_| Failure(503, format!("There are {MOST_STREAMS} event streams already")))?;
        let sockets = self.sockets();
        let listener = Listener::connect(&sockets, Instant::now() + PATIENCE).map_err(|_| unavailable())?;
        let (response, stream) = Response::streamed("text/event-stream;charset=utf-8");
        let relaying = std::thread::Builder::new().spawn(move || {
            relay(listener, &sockets, &master, &stream);
            drop(place);
        });
        relaying.map_err(|error| Failure(503, error.to_string()))?;
        Ok(response.with("cache-control", "no-cache").with("x-accel-buffering", "no"))
    }

    pub(crate) fn hook(&self, request: &Request, tag: &str) -> Outcome<Response> {
        if !self.settings.webhook_disable_auth {
            self.session(request)?;
        }
        formats::negotiate(request)?;
        let shown = request.headers().filter(|(name, _)| !SECRET_HEADERS.contains(name));
        let headers: Dict = shown.map(|(name, value)| (capitalized(name), value)).collect();
        headers.insert("Remote-Addr", request.peer.to_string());
        let post =
            Some(formats::body(request)?).filter(Value::is_truthy).unwrap_or_else(|| Dict::new().into());
        let data = dict! { "body" => formats::text(request)?, "post" => post, "headers" => headers };
        let tag = format!("salt/netapi/hook/{tag}");
        let event = Event::new(tag.trim_end_matches('/'), &data, self.options.get(opt::MAX_EVENT_SIZE))?;
        match event::fire(&self.sockets(), &event, Instant::now() + PATIENCE) {
            Ok(true) => Ok(respond(request, 200, dict! { "success" => true })),
            _ => Err(unavailable()),
        }
    }
}

fn capitalized(name: &str) -> String {
    let word =
        |word: &str| word.get(..1).unwrap_or_default().to_uppercase() + word.get(1..).unwrap_or_default();
    name.split('-').map(word).collect::<Vec<_>>().join("-")
}

/// Until the reader goes or its token does. It outlasts a restart of the master.
fn relay(mut listener: Listener, sockets: &Sockets, master: &Publisher, stream: &Stream) {
    let mut checked = Instant::now();
    stream.send("retry: 400\n".into());
    while !stream.is_closed() {
        let event = listener.next(Some(Instant::now() + TRUST)).unwrap_or_else(|_| {
            std::thread::sleep(TRUST / 4);
            if let Ok(again) = Listener::connect(sockets, Instant::now() + TRUST) {
                listener = again;
            }
            None
        });
        if checked.elapsed() >= if event.is_some() { TRUST } else { IDLE_TRUST } {
            match master.check_token() {
                Ok(_) => checked = Instant::now(),
                Err(error) if matches!(Refusal::of(&error), Refusal::Unavailable | Refusal::NoDatabase) => {
                    continue;
                }
                Err(_) => return,
            }
        }
        match event.as_ref().map(as_message) {
            Some(Ok(message)) => drop(stream.send(message)),
            Some(Err(error)) => tracing::debug!("An event was left out of a stream: {error}"),
            None => {}
        }
    }
}

fn as_message(event: &Event) -> Result<String, Error> {
    let data = formats::to_json(&dict! { "data" => event.data()?, "tag" => event.tag() }.into())?;
    // A minion chooses its tags, and a line break would let it write another message.
    Ok(format!("tag: {}\ndata: {data}\n\n", event.tag().replace(char::is_control, " ")))
}
