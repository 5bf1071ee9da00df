//! `salt-master`, `salt-minion`, `salt-proxy` and `salt-api`.

use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use brine_config::{Options, Role, opt};
use brine_value::{Error, Result, dict};
use clap::{Args, Parser};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use crate::exit::{Status, Stop};
use crate::flags::{self, CommonFlags, set};
use crate::{account, memory, service_manager, setup};

const API: &str = "salt-api";

/// Serve minions: keys, jobs, files, pillar and events, in one process.
#[derive(Parser)]
#[command(name = "salt-master")]
struct MasterFlags {
    #[command(flatten)]
    all: Flags,
}

/// Take jobs from a master and run them on this host, in one process.
#[derive(Parser)]
#[command(name = "salt-minion")]
struct MinionFlags {
    #[command(flatten)]
    all: Flags,
}

/// Take jobs for the master of this host over HTTPS.
#[derive(Parser)]
#[command(name = "salt-api")]
struct ApiFlags {
    #[command(flatten)]
    all: Flags,
}

/// Take jobs for devices that cannot run a minion, in one process.
#[derive(Parser)]
#[command(name = "salt-proxy")]
struct ProxyFlags {
    /// The id of the device, or of a deltaproxy's control proxy
    #[arg(long, value_name = "ID")]
    proxyid: String,
    #[command(flatten)]
    all: Flags,
}

#[derive(Args)]
struct Flags {
    /// Go into the background
    #[arg(short, long)]
    daemon: bool,
    #[arg(skip)]
    device: Option<String>,
    /// Marks the copy that `--daemon` starts
    #[arg(long, hide = true)]
    in_background: bool,
    /// Where to write the process id
    #[arg(long = "pid-file", value_name = "FILE")]
    pidfile: Option<PathBuf>,
    /// The account to run as
    #[arg(short, long)]
    user: Option<String>,
    /// There is no supervising process to disable
    #[arg(long, hide = true)]
    disable_keepalive: bool,
    #[command(flatten)]
    common: CommonFlags,
}

pub fn master(words: Vec<OsString>) -> Status {
    flags::parse::<MasterFlags>(words, &[])?.all.run(Role::Master, "salt-master", brine_master::serve)
}

pub fn minion(words: Vec<OsString>) -> Status {
    flags::parse::<MinionFlags>(words, &[])?.all.run(Role::Minion, "salt-minion", brine_minion::serve)
}

pub fn api(words: Vec<OsString>) -> Status {
    flags::parse::<ApiFlags>(words, &[])?.all.run(Role::Master, API, brine_api::serve)
}

pub fn proxy(words: Vec<OsString>) -> Status {
    let ProxyFlags { proxyid, all } = flags::parse(words, &[])?;
    // Each device has sockets of its own.
    _ = getrlimit(Resource::RLIMIT_NOFILE)
        .and_then(|(soft, hard)| setrlimit(Resource::RLIMIT_NOFILE, hard.min(1 << 17).max(soft), hard));
    Flags { device: Some(proxyid), ..all }.run(Role::Minion, "salt-proxy", brine_minion::serve)
}

impl Flags {
    fn run(&self, role: Role, name: &str, serve: fn(Options, fn()) -> Result<()>) -> Status {
        let overrides = dict! { "__cli" => name };
        if name == API {
            // It reads the master's configuration, but has a log and a pid file of its own.
            let shared = brine_config::load(role, self.common.config_dir.as_deref(), &dict! {});
            let shared = shared.map_err(|error| Stop::usage(error.message))?;
            set(&overrides, opt::PIDFILE, shared.get(opt::API_PIDFILE));
            set(&overrides, opt::LOG_FILE, shared.get(opt::API_LOGFILE));
        }
        set(&overrides, opt::PIDFILE, self.pidfile.clone());
        set(&overrides, opt::PROXYID, self.device.as_ref());
        set(&overrides, opt::USER, self.user.as_ref());
        let options = setup::options(role, &self.common, overrides)?;
        setup::check_implemented(&options)?;
        if role == Role::Minion && options.get(opt::METRICS).flag("enabled") {
            tracing::warn!("option 'metrics' is not implemented on a minion, and has no effect");
        }
        if self.in_background {
            nix::unistd::setsid()
                .map_err(|error| Stop::new(1, format!("cannot leave the terminal: {error}")))?;
        } else if self.daemon {
            return start_in_background().map(|()| 0).map_err(|error| Error::io(&error, name).into());
        }

        let _pid_file = PidFile::claim(&options.get(opt::PIDFILE), name)?;
        let log = PathBuf::from(options.get(opt::LOG_FILE));
        let folders = [opt::PKI_DIR, opt::CACHEDIR, opt::SOCK_DIR].map(|folder| options.get(folder));
        let folders =
            folders.iter().map(PathBuf::as_path).chain(log.parent().filter(|folder| folder.is_absolute()));
        account::become_configured_user(&options, &folders.collect::<Vec<_>>())?;
        service_manager::outlive_hangups();
        memory::give_back_when_free();
        role.index_defaults();
        serve(options, service_manager::notify_ready).map(|()| 0).map_err(|error| {
            // In the background the log is the only place where this is seen.
            tracing::error!("{error}");
            Stop::new(1, if tracing::enabled!(tracing::Level::ERROR) { String::new() } else { error.message })
        })
    }
}

/// Starts this command again rather than forking, since nothing in Brine forks without exec.
fn start_in_background() -> io::Result<()> {
    let mut words = std::env::args_os();
    let mut command = Command::new(std::env::current_exe()?);
    command.arg0(words.next().unwrap_or_default()).args(words).arg("--in-background");
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(drop)
}

/// Locked for as long as the daemon lives, so one left by a crash misleads nobody.
struct PidFile {
    path: PathBuf,
    _lock: File,
}

impl PidFile {
    /// `None` if it cannot be written, as without root.
    fn claim(path: &Path, name: &str) -> std::result::Result<Option<Self>, Stop> {
        let claim = || {
            path.parent().map(fs::create_dir_all).transpose().map_err(TryLockError::Error)?;
            let mut file =
                File::options().create(true).append(true).open(path).map_err(TryLockError::Error)?;
            file.try_lock()?;
            file.set_len(0)
                .and_then(|()| write!(file, "{}", std::process::id()))
                .map_err(TryLockError::Error)?;
            Ok(Self { path: path.into(), _lock: file })
        };
        match claim() {
            Ok(claimed) => Ok(Some(claimed)),
            Err(TryLockError::WouldBlock) => Err(Stop::new(
                1,
                format!("An instance is already running. Exiting: another {name} holds {}", path.display()),
            )),
            Err(TryLockError::Error(error)) => {
                tracing::info!("Running without a pid file: {}", Error::io(&error, path));
                Ok(None)
            }
        }
    }
}

impl Drop for PidFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
