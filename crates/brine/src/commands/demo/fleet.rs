//! The demo's daemons and their folder.

use std::fs::{self, File};
use std::io;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use brine_client::{Gatherer, Request};
use brine_config::Role;
use brine_text::shell;
use brine_value::{Args, Dict, Error, Result, dict};
use tempfile::TempDir;

use crate::commands::link::make_links;

/// Each with its `role` grain.
pub const MINIONS: [(&str, &str); 3] = [("web1", "web"), ("web2", "web"), ("db1", "db")];

macro_rules! examples {
    ($($path:literal),+ $(,)?) => {
        [$(($path, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/", $path)))),+]
    };
}

/// Built in, so that an installed Brine needs no checkout.
const TREE: &[(&str, &str)] = &examples![
    "pillar/top.sls",
    "pillar/common.sls",
    "pillar/db.sls",
    "pillar/web.sls",
    "states/top.sls",
    "states/site/init.sls",
    "states/site/map.jinja",
    "states/site/pages.sls",
    "states/site/files/site.conf.jinja",
];

/// Dropping it stops the daemons, then removes the folder.
pub struct Fleet {
    daemons: Vec<Child>,
    folder: TempDir,
    /// Set by Ctrl-C, which would otherwise end this process before it had cleaned up.
    interrupted: Arc<AtomicBool>,
}

impl Fleet {
    /// Returns once every minion answers.
    pub fn start() -> Result<Self> {
        let interrupted = Arc::new(AtomicBool::new(false));
        for signal in signal_hook::consts::TERM_SIGNALS {
            signal_hook::flag::register(*signal, interrupted.clone())
                .map_err(|error| Error::io(&error, "signals"))?;
        }
        let folder = tempfile::Builder::new().prefix("brine-demo-").tempdir();
        let folder = folder.map_err(|error| Error::io(&error, std::env::temp_dir()))?;
        let mut fleet = Self { daemons: Vec::new(), folder, interrupted };
        make_links(&fleet.folder().join("bin"), false)?;
        TREE.iter().try_for_each(|(path, text)| fleet.write(path, text))?;

        let [publish_port, ret_port] = free_ports().map_err(|error| Error::io(&error, "127.0.0.1"))?;
        let roots = |name| dict! { "base" => vec![fleet.folder().join(name)] };
        let master = dict! {
            "interface" => "127.0.0.1", "publish_port" => publish_port, "ret_port" => ret_port,
            "file_roots" => roots("states"), "pillar_roots" => roots("pillar"),
        };
        // Other users of this machine can reach loopback too, so only these ids are let in, once each.
        MINIONS
            .iter()
            .try_for_each(|(id, _)| fleet.write(&format!("master/pki/minions_autosign/{id}"), ""))?;
        fleet.spawn(Role::Master, "master", &master)?;
        let options = brine_config::load(Role::Master, Some(&fleet.folder().join("master")), &Dict::new())?;
        fleet.wait("the master", || brine_client::Publisher::new(&options).presence().is_ok())?;

        for (id, role) in MINIONS {
            let minion = dict! {
                "id" => id, "master" => "127.0.0.1", "master_port" => ret_port, "grains" => dict! { "role" => role },
            };
            fleet.spawn(Role::Minion, id, &minion)?;
        }
        let hasty = options.with(&dict! { "timeout" => 0.1, "gather_job_timeout" => 0 })?;
        let ping = Request::new("*", "glob", "test.ping", &Args::default());
        fleet.wait("the minions", || {
            let answers =
                Gatherer::connect(&hasty).and_then(|mut gatherer| gatherer.run(&ping)).unwrap_or_default();
            answers.iter().filter(|answer| answer.result.is_some()).count() == MINIONS.len()
        })?;
        Ok(fleet)
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// `tool`, on the configuration of `node`.
    pub fn command(&self, tool: &str, node: &str) -> Command {
        let mut command = Command::new(self.folder().join("bin").join(tool));
        command.arg("-c").arg(self.folder().join(node)).stdin(Stdio::null());
        command
    }

    fn write(&self, relative: &str, text: &str) -> Result<()> {
        let path = self.folder().join(relative);
        let written =
            fs::create_dir_all(path.parent().unwrap_or(&path)).and_then(|()| fs::write(&path, text));
        written.map_err(|error| Error::io(&error, &path))
    }

    fn spawn(&mut self, role: Role, node: &str, options: &Dict) -> Result<()> {
        // Short paths, because a socket's may have only 107 bytes.
        options.update(
            &dict! { "root_dir" => self.folder().join(node), "pki_dir" => "/pki", "sock_dir" => "/run" },
        );
        self.write(
            &format!("{node}/{}", role.name()),
            &brine_yaml::dump(&options.into(), &brine_yaml::Style::block())?,
        )?;
        let log = self.folder().join("console.log");
        let console =
            File::options().create(true).append(true).open(&log).map_err(|error| Error::io(&error, &log))?;
        let mut command = self.command(&format!("salt-{}", role.name()), node);
        let daemon = command.stdout(Stdio::null()).stderr(console).process_group(0).spawn();
        self.daemons.push(daemon.map_err(|error| Error::io(&error, command.get_program()))?);
        Ok(())
    }

    fn wait(&mut self, what: &str, mut is_ready: impl FnMut() -> bool) -> Result<()> {
        let deadline = Instant::now() + Duration::from_secs(120);
        while !is_ready() {
            if self.interrupted.load(Ordering::Relaxed) {
                return Err(Error::execution("Interrupted"));
            }
            if Instant::now() > deadline
                || self.daemons.iter_mut().any(|daemon| !matches!(daemon.try_wait(), Ok(None)))
            {
                return Err(Error::execution(format!("{}{what} did not start", self.logs())));
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }

    /// What the daemons have printed.
    pub fn logs(&self) -> String {
        fs::read_to_string(self.folder().join("console.log")).unwrap_or_default()
    }

    /// Leaves everything as it is, and says how to go on.
    pub fn keep(mut self) -> String {
        self.folder.disable_cleanup(true);
        let pids: Vec<_> = self.daemons.drain(..).map(|daemon| daemon.id().to_string()).collect();
        let (pids, path) = (pids.join(" "), self.folder().to_string_lossy());
        let folder = shell::quote(&path);
        format!(
            "\nThe fleet is still up, and its states are in {folder}/states. To use it:\n\n    \
             export PATH={folder}/bin:\"$PATH\" SALT_CONFIG_DIR={folder}/master\n    \
             salt '*' test.ping\n\n\
             To stop it:\n\n    kill {pids} && rm -r {folder}"
        )
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        for daemon in self.daemons.iter_mut().rev() {
            let _ = daemon.kill().and_then(|()| daemon.wait());
        }
    }
}

fn free_ports() -> io::Result<[u16; 2]> {
    let (first, second) = (TcpListener::bind("127.0.0.1:0")?, TcpListener::bind("127.0.0.1:0")?);
    Ok([first.local_addr()?.port(), second.local_addr()?.port()])
}
