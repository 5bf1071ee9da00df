//! `salt-api`: the routes of `rest_cherrypy`.
//!
//! It decides nothing about what a user may run. Each request goes to the master with that user's
//! password or token, and never with the master's own key.

mod assets;
mod events;
mod formats;
mod lowstate;
mod routes;
mod sessions;
mod settings;

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::sync::Arc;
use std::time::Duration;

use brine_client::Refusal;
use brine_config::Options;
use brine_value::{Error, Result};
use brine_web::{Rate, Request, Response, Server};
use settings::Settings;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Semaphore;

/// How long requests that are under way may hold up the stop.
const GRACE: Duration = Duration::from_secs(2);

struct Api {
    options: Options,
    settings: Settings,
    failed_logins: Rate,
    streams: Arc<Semaphore>,
}

/// An answer other than the route's own: its status, and what to tell the client.
struct Failure(u16, String);

type Outcome<T> = Result<T, Failure>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match Refusal::of(&error) {
            Refusal::Unknown | Refusal::NotAllowed => Self(401, error.message),
            Refusal::Invalid => Self(400, error.message),
            Refusal::NoDatabase => {
                tracing::warn!("{error}");
                Self(503, "The database is away.".into())
            }
            Refusal::Unavailable => {
                tracing::warn!("{error}");
                Self(503, "Salt Master is not available.".into())
            }
        }
    }
}

/// Runs until SIGTERM or SIGINT. It is ready, and calls `started`, once its port accepts.
pub fn serve(options: Options, started: fn()) -> Result<()> {
    let settings = Settings::new(&options).map_err(|error| error.context("rest_cherrypy"))?;
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    runtime.worker_threads(2).max_blocking_threads(settings.thread_pool + 1).enable_all();
    let runtime = runtime.build().map_err(cannot_start)?;
    let failed_logins = Rate::new(settings.failed_logins_per_minute, Duration::from_secs(60));
    let api =
        Api { options, settings, failed_logins, streams: Arc::new(Semaphore::new(events::MOST_STREAMS)) };
    let served = runtime.block_on(api.run(started));
    runtime.shutdown_timeout(GRACE);
    served
}

/// Whether the `rest_cherrypy` section would let it start. Its files are not opened.
pub fn check_settings(options: &Options) -> Result<()> {
    Settings::new(options).map(drop)
}

impl Api {
    async fn run(self, started: fn()) -> Result<()> {
        let mut terminate = signal(SignalKind::terminate()).map_err(cannot_start)?;
        let mut interrupt = signal(SignalKind::interrupt()).map_err(cannot_start)?;
        let settings = &self.settings;
        let server = Server::bind(&settings.host, settings.port, settings.tls()?, settings.limits()).await?;
        tracing::info!("The API is ready");
        started();
        tokio::select! {
            () = server.serve(move |request| self.answer(&request)) => {}
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        Ok(())
    }

    fn answer(&self, request: &Request) -> Response {
        let response = self.route(request).unwrap_or_else(|failure| formats::failure(request, failure));
        self.log(request, response.status());
        response
            .with("access-control-allow-origin", request.header("origin").unwrap_or("*"))
            .with("access-control-allow-credentials", "true")
            .with("access-control-expose-headers", "GET, POST")
            .with("x-content-type-options", "nosniff")
            .with("vary", "Accept, Origin")
    }

    /// Without the query, where a client may have put a secret. The file is opened each time, so it may be rotated.
    fn log(&self, request: &Request, status: u16) {
        let (peer, asked) = (request.peer, format!("{} {}", request.method, request.path.escape_default()));
        tracing::debug!("{peer} {asked} {status}");
        if let Some(path) = &self.settings.log_access_file {
            let time = jiff::Timestamp::now().strftime("%d/%b/%Y:%H:%M:%S +0000");
            let line = format!("{peer} - - [{time}] \"{asked} HTTP/1.1\" {status} -\n");
            let file = File::options().create(true).append(true).mode(0o640).open(path);
            if let Err(error) = file.and_then(|mut file| file.write_all(line.as_bytes())) {
                tracing::warn!("{}", Error::io(&error, path));
            }
        }
    }
}

fn cannot_start(error: std::io::Error) -> Error {
    Error::execution(format!("cannot start the API: {error}"))
}
