//! One master or minion: its configuration, its daemon and its commands.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use crate::{Json, Output, json, strays, wait_for, wait_until, write};

/// Dropping it kills its daemon, and prints the log if the test is failing.
pub struct Node {
    role: &'static str,
    /// Its `root_dir`.
    pub root: PathBuf,
    pub config: Json,
    bin: PathBuf,
    daemon: Option<Child>,
}

impl Node {
    pub(crate) fn new(
        role: &'static str,
        root: PathBuf,
        bin: PathBuf,
        layers: impl IntoIterator<Item = Json>,
    ) -> Self {
        let config = json!({
            "root_dir": root, "pki_dir": root.join("etc/salt/pki").join(role),
            "log_file": root.join("var/log/salt").join(role),
            // A Salt that happens to be installed must not answer for Brine.
            "python_fallback": false,
        });
        let mut node = Self { role, root, config, bin, daemon: None };
        layers.into_iter().for_each(|options| node.configure(options));
        node
    }

    /// Sets options and rewrites the configuration file.
    pub fn configure(&mut self, options: Json) {
        let all = self.config.as_object_mut().expect("options are an object");
        all.extend(options.as_object().expect("options are an object").clone());
        let text: String = all.iter().map(|(name, value)| format!("{name}: {value}\n")).collect();
        write(self.config_dir().join(self.role), text);
    }

    /// Takes its commands from another bin folder, such as Salt's.
    pub fn using(mut self, bin: &Path) -> Self {
        bin.clone_into(&mut self.bin);
        self
    }

    pub fn config_dir(&self) -> PathBuf {
        self.root.join("etc/salt")
    }

    pub fn pki_dir(&self) -> PathBuf {
        self.config_dir().join("pki").join(self.role)
    }

    /// `tool -c CONFIG`, for a test that needs pipes or a signal.
    pub fn command(&self, tool: &str) -> Command {
        let mut command = Command::new(self.bin.join(tool));
        command.arg("-c").arg(self.config_dir()).stdin(Stdio::null());
        command.env(strays::MARK, self.root.parent().expect("a node is in its fleet's folder"));
        command.env_remove("BRINE_PYTHON").env_remove("BRINE_PYTHON_FALLBACK");
        command
    }

    /// Runs a command with no flag added but `-c`.
    pub fn run(&self, tool: &str, args: &[&str]) -> Output {
        Output::of(self.command(tool).args(args))
    }

    fn run_json(&self, tool: &str, args: &[&str]) -> Output {
        Output::of(self.command(tool).arg("--out=json").args(args))
    }

    /// `salt-call --out=json`.
    pub fn call(&self, args: &[&str]) -> Output {
        self.run_json("salt-call", args)
    }

    /// `salt --out=json`.
    pub fn salt(&self, args: &[&str]) -> Output {
        self.run_json("salt", args)
    }

    /// `salt-key --out=json`.
    pub fn key(&self, args: &[&str]) -> Output {
        self.run_json("salt-key", args)
    }

    /// `salt-run --out=json`.
    pub fn runner(&self, args: &[&str]) -> Output {
        self.run_json("salt-run", args)
    }

    pub fn started(mut self) -> Self {
        self.start();
        self
    }

    /// Starts the daemon. For a master, waits until it listens.
    pub fn start(&mut self) {
        let console = File::options()
            .create(true)
            .append(true)
            .open(self.root.join("console"))
            .expect("open the console");
        let mut command = self.command(&format!("salt-{}", self.role));
        if self.role == "proxy" {
            command.arg("--proxyid").arg(self.config["id"].as_str().expect("a proxy has an id"));
        }
        command.stdout(console.try_clone().expect("share the console")).stderr(console).process_group(0);
        self.daemon = Some(command.spawn().expect("start the daemon"));
        if self.role == "master" {
            let ports = ["ret_port", "publish_port"].map(|name| self.config[name].as_u64().expect("a port"));
            wait_until("the master to listen", || {
                assert!(self.is_running(), "the master stopped");
                let table = fs::read_to_string("/proc/net/tcp").expect("read the socket table");
                ports.iter().all(|port| table.contains(&format!(":{port:04X} 00000000:0000 0A")))
            });
        }
    }

    pub fn pid(&self) -> u32 {
        self.daemon.as_ref().expect("the daemon was started").id()
    }

    pub fn is_running(&mut self) -> bool {
        self.daemon.as_mut().is_some_and(|daemon| matches!(daemon.try_wait(), Ok(None)))
    }

    /// Waits for the daemon to end by itself.
    pub fn wait_exit(&mut self) -> ExitStatus {
        let daemon = self.daemon.as_mut().expect("the daemon was started");
        let status = wait_for("the daemon to end", || daemon.try_wait().expect("poll the daemon"));
        self.kill();
        status
    }

    /// Sends SIGTERM and waits.
    pub fn stop(&mut self) -> ExitStatus {
        kill(Pid::from_raw(self.pid() as i32), Signal::SIGTERM).expect("signal the daemon");
        self.wait_exit()
    }

    /// Makes the daemon hang, with its sockets open.
    pub fn freeze(&self) {
        kill(Pid::from_raw(self.pid() as i32), Signal::SIGSTOP).expect("signal the daemon");
    }

    pub fn thaw(&self) {
        kill(Pid::from_raw(self.pid() as i32), Signal::SIGCONT).expect("signal the daemon");
    }

    /// Sends SIGKILL to the daemon's process group.
    pub fn kill(&mut self) {
        if let Some(mut daemon) = self.daemon.take() {
            // The daemon first, or it might see its children die.
            let _ = daemon.kill();
            let _ = killpg(Pid::from_raw(daemon.id() as i32), Signal::SIGKILL);
            let _ = daemon.wait();
        }
    }

    /// On a master: waits until each of these minions answers a ping.
    pub fn wait_for(&self, ids: &[&str]) {
        let list = ids.join(",");
        wait_until(&format!("{list} to answer"), || {
            // `--async` does not wait out a ping that went before the minion had subscribed.
            let sent = self.run("salt", &["--async", "-L", &list, "test.ping"]).stdout;
            let jid = sent.split_whitespace().last().filter(|word| word.len() == 20);
            jid.is_some_and(|jid| {
                (1..=4).any(|round| {
                    std::thread::sleep(std::time::Duration::from_millis(25 << round));
                    let answers = self.runner(&["jobs.lookup_jid", jid]).json();
                    ids.iter().all(|id| answers[id] == true)
                })
            })
        });
    }

    /// The log file, then everything that the daemon has printed.
    pub fn logs(&self) -> String {
        let files = [self.root.join("var/log/salt").join(self.role), self.root.join("console")];
        files
            .iter()
            .map(|file| String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into_owned())
            .collect()
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("-- log of {}\n{}", self.root.display(), self.logs());
        }
    }
}
