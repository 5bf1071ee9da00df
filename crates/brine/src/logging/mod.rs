//! Log messages in Salt's layout, on the console and in a file.

mod sink;

use std::fmt::{self, Write};

use brine_config::{Options, opt};
use brine_value::{Error, Result, Value, dict};
use sink::Sink;
use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Metadata, Subscriber, span};

pub const LEVEL_NAMES: [&str; 10] =
    ["all", "garbage", "trace", "debug", "profile", "info", "warning", "error", "critical", "quiet"];

/// Starts logging for the whole process. The file is not touched until there is something to say.
pub fn start(options: &Options) -> Result<()> {
    let console_level = options.get(opt::LOG_LEVEL);
    let file_level = options.get(opt::LOG_LEVEL_LOGFILE).unwrap_or_else(|| console_level.clone());
    let outlets = [
        Outlet {
            level: level(&console_level)?,
            layout: options.get(opt::LOG_FMT_CONSOLE),
            date_layout: options.get(opt::LOG_DATEFMT),
            sink: Sink::Console,
        },
        Outlet {
            level: level(&file_level)?,
            layout: options.get(opt::LOG_FMT_LOGFILE),
            date_layout: options.get(opt::LOG_DATEFMT_LOGFILE),
            sink: Sink::parse(&options.get(opt::LOG_FILE))?,
        },
    ];
    if tracing::subscriber::set_global_default(Log(outlets)).is_ok() {
        std::panic::set_hook(Box::new(|panic| tracing::error!("This is a bug in Brine: {panic}")));
    }
    Ok(())
}

fn level(name: &str) -> Result<LevelFilter> {
    Ok(match &*name.to_lowercase() {
        "all" | "garbage" | "trace" => LevelFilter::TRACE,
        "debug" => LevelFilter::DEBUG,
        "profile" | "info" => LevelFilter::INFO,
        "warning" | "warn" | "" => LevelFilter::WARN,
        "error" => LevelFilter::ERROR,
        // What stops a command is printed whatever the level.
        "critical" | "quiet" => LevelFilter::OFF,
        _ => {
            return Err(Error::value_error(format!(
                "log level '{name}' is not one of {}",
                LEVEL_NAMES.join(", ")
            )));
        }
    })
}

struct Outlet {
    level: LevelFilter,
    layout: String,
    date_layout: String,
    sink: Sink,
}

impl Outlet {
    fn line(&self, about: &Metadata<'_>, message: &str) -> String {
        let now = brine_os::local_time();
        let level = if *about.level() == Level::WARN { "WARNING" } else { about.level().as_str() };
        let (name, process) = (about.target(), std::process::id());
        let is_main = nix::unistd::gettid() == nix::unistd::getpid();
        let fields = dict! {
            "message" => message, "levelname" => level, "name" => name, "module" => name, "process" => process,
            "lineno" => about.line().unwrap_or_default(), "pathname" => about.file(), "filename" => about.file(),
            "asctime" => jiff::fmt::strtime::format(&self.date_layout, &now).unwrap_or_default(),
            "msecs" => i32::from(now.millisecond()), "threadName" => std::thread::current().name().or(is_main.then_some("main")),
            "colormsg" => message, "colorlevel" => format!("[{level:<8}]"), "colorname" => format!("[{name:<17}]"),
            "colorprocess" => format!("[{process}]"), "bracketlevel" => format!("[{level:<8}]"),
            "bracketname" => format!("[{name:<17}]"), "bracketprocess" => format!("[{process}]"),
            "jid" => "", "minion_id" => "", "processName" => "MainProcess", "funcName" => "",
        };
        brine_text::format::percent(&self.layout, &Value::from(fields))
            .unwrap_or_else(|error| format!("[{level:<8}] {message} (the log's layout is wrong: {error})"))
    }
}

struct Log([Outlet; 2]);

impl Subscriber for Log {
    fn enabled(&self, about: &Metadata<'_>) -> bool {
        about.is_event() && self.0.iter().any(|outlet| *about.level() <= outlet.level)
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        self.0.iter().map(|outlet| outlet.level).max()
    }

    fn event(&self, event: &Event<'_>) {
        let (about, mut message) = (event.metadata(), Message::default());
        event.record(&mut message);
        for outlet in self.0.iter().filter(|outlet| *about.level() <= outlet.level) {
            outlet.sink.write(*about.level(), &outlet.line(about, &message.0));
        }
    }

    // Spans are never enabled.
    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }
    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

#[derive(Default)]
struct Message(String);

impl Visit for Message {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        let _ = match field.name() {
            "message" => write!(self.0, "{value:?}"),
            name => write!(self.0, " {name}={value:?}"),
        };
    }
}
