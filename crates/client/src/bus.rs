//! The master's event bus, from a command.

use std::time::{Duration, Instant};

use brine_config::{Options, opt};
use brine_value::{Dict, Error, Result};
use brine_wire::event::{self, Event, Listener, Sockets};

use crate::publish::not_running;

const PATIENCE: Duration = Duration::from_secs(10);

pub fn listen(options: &Options) -> Result<Listener> {
    let sockets = Sockets::master(&options.get(opt::SOCK_DIR));
    Listener::connect(&sockets, Instant::now() + PATIENCE)
        .map_err(|error| not_running(format_args!("{}: {error}", sockets.publish.display())))
}

/// Tells whoever listens. The master need not be running.
pub fn fire(options: &Options, tag: &str, data: &Dict) {
    let sockets = Sockets::master(&options.get(opt::SOCK_DIR));
    let send = |event| {
        event::fire(&sockets, &event, Instant::now() + PATIENCE)
            .map_err(|error| Error::io(&error, &sockets.pull))
    };
    if let Err(error) = Event::new(tag, data, event::DEFAULT_MAX_SIZE).and_then(send) {
        tracing::warn!("The event {tag} was not fired: {error}");
    }
}
