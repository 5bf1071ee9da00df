//! `/metrics` and `/health`, under Salt's `metrics` option and with its names where it has one.

mod registry;

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use brine_config::{Jid, Options, Role, opt};
use brine_store::KeyState;
use brine_text::json;
use brine_value::{Dict, Error, Result, Value, dict};
use brine_web::{Limits, Request, Response, Server};
use brine_wire::event::Event;
pub(crate) use registry::Registry;
use registry::{JOB_DURATION, Page, REQUEST_DURATION};

use crate::log::throttled;
use crate::master::Master;

const LIMITS: Limits = Limits { connections: 64, handlers: 8, body: 0, requests_per_second: 100 };

/// A section of `metrics`, and Salt's defaults for it.
fn section(options: &Options, name: &str) -> (Dict, Dict) {
    let usual = Role::Master.default_for(opt::METRICS.name).and_then(|all| all.get(name)?.to().ok());
    (options.get(opt::METRICS).get_dict(name).unwrap_or_default(), usual.unwrap_or_default())
}

pub(crate) fn registry(options: &Options) -> Result<Registry> {
    let settings = options.get(opt::METRICS);
    let exporter = settings.get_str("exporter").unwrap_or_else(|| "otlp-http".into());
    if !settings.flag("enabled") {
        return Ok(Registry::default());
    }
    if &*exporter != "prometheus" {
        tracing::warn!(
            "metrics: the exporter '{exporter}' is not implemented, and has no effect. 'prometheus' is."
        );
        return Ok(Registry::default());
    }
    let (boundaries, usual) = section(options, "histogram_boundaries");
    Registry::new(&boundaries, &usual).map_err(|error| error.context("metrics"))
}

pub(crate) async fn start(master: &Arc<Master>) -> Result<()> {
    if !master.metrics.is_on() {
        return Ok(());
    }
    let (given, usual) = section(&master.options, "prometheus");
    let setting = |name| given.get(name).or_else(|| usual.get(name)).unwrap_or_default();
    let bound =
        async { Server::bind(&setting("host").to::<String>()?, setting("port").to()?, None, LIMITS).await };
    let server = bound.await.map_err(|error| error.context("metrics"))?;
    let (shared, began) = (master.clone(), jiff::Timestamp::now().as_second());
    tokio::spawn(server.serve(move |request| answer(&shared, &request, began)));

    let (master, mut events) = (master.clone(), master.hub.subscribe());
    tokio::spawn(async move {
        loop {
            while let Some(event) = events.next().await {
                if !event.is_foreign() {
                    count_event(&master.metrics, &event);
                }
            }
            throttled!(warn, "Metrics fell behind the event bus, and missed some events");
            events = master.hub.subscribe();
        }
    });
    Ok(())
}

pub(crate) fn count_request(metrics: &Registry, command: &str, time: Duration) {
    metrics.count("salt_master_requests_handled_total", &[("cmd", command)]);
    metrics.observe(REQUEST_DURATION, &[("cmd", command)], time);
}

fn count_event(metrics: &Registry, event: &Event) {
    let parts: Vec<_> = event.tag().split('/').take(5).collect();
    let prefix = parts.iter().find(|part| **part != "salt").unwrap_or(&"salt");
    metrics.count("salt_events_fired_total", &[("tag_prefix", prefix)]);
    let data = || event.data().ok().and_then(|data| data.to::<Dict>().ok()).unwrap_or_default();
    let function = |data: &Dict| data.get_str("fun").unwrap_or_else(|| "compound".into());
    match parts[..] {
        ["salt", "job", _, "new"] => {
            metrics.count("salt_jobs_published_total", &[("fun", &function(&data()))])
        }
        ["salt", "job", jid, "ret", _] => {
            let data = data();
            let (function, has_failed) = (function(&data), data.get("success") == Some(false.into()));
            let has_failed = has_failed
                || data.get("retcode").and_then(|code| code.as_i64()).is_some_and(|code| code != 0);
            let success = if has_failed { "false" } else { "true" };
            metrics.count("salt_jobs_completed_total", &[("fun", &function), ("success", success)]);
            if let Some(time) = age(jid) {
                metrics.observe(JOB_DURATION, &[("fun", &function)], time);
            }
        }
        _ => {}
    }
}

fn age(jid: &str) -> Option<Duration> {
    Jid::now().time()?.duration_since(Jid::new(jid).ok()?.time()?).try_into().ok()
}

fn answer(master: &Master, request: &Request, began: i64) -> Response {
    match (request.method.as_str(), request.path.as_str()) {
        ("GET" | "HEAD", "/metrics") => {
            Response::new(200, "text/plain; version=0.0.4; charset=utf-8", page(master, began))
        }
        ("GET" | "HEAD", "/health") => health(master),
        _ => Response::new(404, "text/plain", "GET /metrics or /health\n"),
    }
}

fn page(master: &Master, began: i64) -> String {
    let mut page = Page::default();
    master.metrics.write(&mut page);
    page.gauge("salt_master_connected_minions_count", master.present().len());
    page.gauge("process_start_time_seconds", began);
    if let Ok(descriptors) = std::fs::read_dir("/proc/self/fd") {
        page.gauge("salt_process_open_fds", descriptors.count());
    }
    if let Some(kib) = resident_kib() {
        page.gauge("process_resident_memory_bytes", kib << 10);
    }
    let (pools, name) = (&master.pools, "salt_master_workers_queue_depth");
    page.begin(name, "gauge");
    for (label, pool) in [
        ("sign_in", &pools.sign_in),
        ("pillar", &pools.pillar),
        ("general", &pools.general),
        ("clients", &pools.clients),
    ] {
        page.sample(name, &[("pool", label)], pool.depth());
    }
    page.begin("brine_keys", "gauge");
    for state in KeyState::ALL {
        if let Ok(ids) = master.keys.list(state) {
            page.sample("brine_keys", &[("folder", state.folder())], ids.len());
        }
    }
    let (mut failing, mut fetched) = (Page::default(), Page::default());
    failing.begin("brine_git_fetch_failing", "gauge");
    fetched.begin("brine_git_last_fetch_timestamp_seconds", "gauge");
    for (index, (backend, mirror)) in master.mirrors.0.iter().enumerate() {
        let (health, url, index) = (mirror.health(), mirror.url(), index.to_string());
        // One URL may have several copies, and no two series may have the same labels.
        let labels = [("backend", *backend), ("url", url.as_str()), ("copy", index.as_str())];
        let last =
            health.last_success.and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
        failing.sample("brine_git_fetch_failing", &labels, u8::from(health.failure.is_some()));
        fetched.sample("brine_git_last_fetch_timestamp_seconds", &labels, last.as_secs());
    }
    page.0 + &failing.0 + &fetched.0
}

fn resident_kib() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next()?.parse().ok())
}

/// Causes go to the log, since anyone who can reach the port reads this.
fn health(master: &Master) -> Response {
    let passes = |name: &str, check: Result<()>| {
        check.inspect_err(|error: &Error| throttled!(error, "Health of {name}: {error}")).is_ok()
    };
    let store = master.ledger.queue(Vec::new()).and_then(|committed| committed());
    let store = passes("the store", store.and_then(|()| master.store.has_job_before(0)).map(drop));
    let keys = passes("the keys", master.keys.list(KeyState::Accepted).map(drop));
    let git = master.mirrors.0.iter().all(|(_, mirror)| mirror.health().failure.is_none());
    let (code, status) = match (store && keys, git) {
        (false, _) => (503, "failing"),
        (true, false) => (200, "degraded"),
        (true, true) => (200, "ok"),
    };
    let report = Value::from(
        dict! { "status" => status, "checks" => dict! { "store" => store, "keys" => keys, "git" => git } },
    );
    Response::new(code, "application/json", json::dump(&report, &json::Style::default()).unwrap_or_default())
}
