//! A PostgreSQL server of Debian's packages, in a scratch folder and on loopback.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::OnceLock;

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, Uid};
use tempfile::TempDir;

use crate::{Output, ports, wait_until, write};

/// It refuses to run as root.
const NOBODY: u32 = 65_534;

/// It has a database `brine`, owned by a user `brine` with no other rights. Dropping it stops it.
pub struct Postgres {
    root: TempDir,
    bin: PathBuf,
    pub port: u16,
    _claim: UnixListener,
    server: Option<Child>,
}

impl Postgres {
    pub const PASSWORD: &str = "hush-hush";

    pub fn started() -> Self {
        let releases = fs::read_dir("/usr/lib/postgresql").expect("the package postgresql is installed");
        let bins = releases.flatten().map(|release| release.path().join("bin"));
        let bin = bins.filter(|bin| bin.join("initdb").exists()).max().expect("a server is installed");
        let root = tempfile::Builder::new().prefix("brine-pg").tempdir().expect("make a scratch folder");
        chown(root.path(), owner(), owner()).expect("give the folder away");
        let (port, _claim) = ports::claim();
        let mut postgres = Self { root, bin, port, _claim, server: None };
        postgres.make_data();
        // SCRAM is slow in a debug build, and every command connects anew.
        postgres.put("pg_hba.conf", "local all postgres trust\nhost all brine 127.0.0.1/32 password\n");
        postgres.start(&[]);
        postgres.psql("postgres", &format!("CREATE USER brine PASSWORD '{}'", Self::PASSWORD));
        postgres.psql("postgres", "CREATE DATABASE brine OWNER brine");
        postgres
    }

    /// `initdb` is slow, so a process runs it once and keeps an archive of what it made.
    fn make_data(&self) {
        static ARCHIVE: OnceLock<Vec<u8>> = OnceLock::new();
        let tar = |args: &[&str]| {
            let output =
                Command::new("tar").current_dir(self.root.path()).args(args).output().expect("run tar");
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
            output.stdout
        };
        let archive = ARCHIVE.get_or_init(|| {
            let flags =
                ["-D", "data", "-U", "postgres", "-E", "UTF8", "--no-locale", "--no-sync", "--wal-segsize=1"];
            let made = Output::of(self.command("initdb").args(flags));
            assert_eq!(made.code, 0, "{}", made.stderr);
            tar(&["-cf", "-", "data"])
        });
        if !self.root.path().join("data").exists() {
            write(self.root.path().join("data.tar"), archive);
            tar(&["-xpf", "data.tar"]);
        }
    }

    /// More settings can follow an `&`.
    pub fn url(&self) -> String {
        // A process remembers a server by its URL, and an earlier test's may have had this port.
        let name = self.root.path().file_name().unwrap_or_default().display();
        let settings = format!("connect_timeout=60&application_name={name}");
        format!("postgresql://brine:{}@127.0.0.1:{}/brine?{settings}", Self::PASSWORD, self.port)
    }

    /// Writes a file in its data folder, for it alone to read.
    pub fn put(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = write(self.root.path().join("data").join(name), contents);
        fs::set_permissions(&path, Permissions::from_mode(0o600)).expect("set the mode");
        chown(&path, owner(), owner()).expect("give the file away");
        path
    }

    /// Waits until it takes connections. Each setting is `name=value`.
    pub fn start(&mut self, settings: &[&str]) {
        let log = File::options()
            .create(true)
            .append(true)
            .open(self.root.path().join("log"))
            .expect("open the log");
        let usual = [
            "listen_addresses=127.0.0.1",
            "shared_buffers=16MB",
            "dynamic_shared_memory_type=mmap",
            "fsync=off",
        ];
        let mut command = self.command("postgres");
        command.args(["-D", "data", "-k"]).arg(self.root.path()).stderr(log);
        command.args(usual.iter().chain(settings).flat_map(|setting| ["-c", setting]));
        let mut server = command.spawn().expect("start PostgreSQL");
        wait_until("PostgreSQL to start", || {
            assert!(matches!(server.try_wait(), Ok(None)), "PostgreSQL stopped: {}", self.log());
            Output::of(self.command("pg_isready").args(["-U", "postgres"])).code == 0
        });
        self.server = Some(server);
    }

    /// Stops it as a crash would: with no checkpoint, and in the middle of transactions.
    pub fn crash(&mut self) {
        if let Some(mut server) = self.server.take() {
            _ = kill(Pid::from_raw(server.id() as i32), Signal::SIGQUIT);
            _ = server.wait();
        }
    }

    /// Runs SQL in the database `brine` as the superuser, and gives its bare output.
    pub fn sql(&self, sql: &str) -> String {
        self.psql("brine", sql)
    }

    fn psql(&self, database: &str, sql: &str) -> String {
        let output =
            Output::of(self.command("psql").args(["-XAtq", "-U", "postgres", "-d", database, "-c", sql]));
        assert_eq!(output.code, 0, "{}", output.stderr);
        output.stdout.trim_end().to_owned()
    }

    fn command(&self, tool: &str) -> Command {
        let mut command = Command::new(self.bin.join(tool));
        command.current_dir(self.root.path()).env_clear();
        command.env("PGHOST", self.root.path()).env("PGPORT", self.port.to_string());
        if let Some(id) = owner() {
            command.uid(id).gid(id);
        }
        command
    }

    fn log(&self) -> String {
        fs::read_to_string(self.root.path().join("log")).unwrap_or_default()
    }
}

fn owner() -> Option<u32> {
    Uid::effective().is_root().then_some(NOBODY)
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
        if std::thread::panicking() {
            eprintln!("-- log of PostgreSQL\n{}", self.log());
        }
    }
}
