//! Masters and minions that share one state tree and one pillar tree.

use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;

use tempfile::TempDir;

use crate::{Json, Node, json, ports, strays, write};

/// Lays nodes out without starting them. Their `options` are Salt's, over defaults that keep
/// everything on loopback and inside the scratch folder.
pub struct Fleet {
    root: TempDir,
    /// Abstract sockets that keep other tests off the ports that this fleet has picked.
    claims: Mutex<Vec<UnixListener>>,
}

impl Fleet {
    pub fn new() -> Self {
        let root = tempfile::Builder::new().prefix("brine").tempdir().expect("make a scratch folder");
        let fleet = Self { root, claims: Mutex::default() };
        for folder in ["states", "pillar", "out"] {
            std::fs::create_dir(fleet.path(folder)).expect("make a folder");
        }
        let linked = Command::new(crate::executable())
            .arg("link")
            .arg(fleet.path("bin"))
            .stdout(Stdio::null())
            .status();
        assert!(linked.expect("run brine link").success());
        fleet
    }

    /// A path in the scratch folder. `states`, `pillar` and `out` exist from the start.
    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.root.path().join(relative)
    }

    pub fn write_state(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        write(self.path("states").join(name), contents)
    }

    pub fn write_pillar(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        write(self.path("pillar").join(name), contents)
    }

    /// A master that accepts every key.
    pub fn master(&self, options: Json) -> Node {
        let defaults = json!({
            "interface": "127.0.0.1", "publish_port": self.free_port(), "ret_port": self.free_port(),
            "auto_accept": true, "worker_threads": 3,
        });
        Node::new("master", self.path("master"), self.path("bin"), [self.roots(), defaults, options])
    }

    pub fn minion(&self, id: &str, master: &Node, options: Json) -> Node {
        let defaults = json!({
            "id": id, "master": "127.0.0.1", "master_port": master.config["ret_port"],
            "acceptance_wait_time": 1, "recon_default": 200, "recon_max": 1000, "random_reauth_delay": 1,
            "enable_fqdns_grains": false,
        });
        Node::new("minion", self.path(id), self.path("bin"), [defaults, options])
    }

    /// A `salt-proxy`. The caller writes its `proxy` pillar.
    pub fn proxy(&self, id: &str, master: &Node, options: Json) -> Node {
        let defaults = json!({
            "id": id, "master": "127.0.0.1", "master_port": master.config["ret_port"],
            "acceptance_wait_time": 1, "recon_default": 200, "recon_max": 1000, "saltenv": "base",
        });
        Node::new("proxy", self.path(id), self.path("bin"), [defaults, options])
    }

    /// A minion named `solo` that needs no master and no daemon.
    pub fn masterless(&self, options: Json) -> Node {
        let defaults = json!({"id": "solo", "master": "127.0.0.1", "file_client": "local", "enable_fqdns_grains": false});
        Node::new("minion", self.path("solo"), self.path("bin"), [self.roots(), defaults, options])
    }

    fn roots(&self) -> Json {
        json!({"file_roots": {"base": [self.path("states")]}, "pillar_roots": {"base": [self.path("pillar")]}})
    }

    /// A port below the range that the kernel gives to outgoing connections.
    pub fn free_port(&self) -> u16 {
        let (port, claim) = ports::claim();
        self.claims.lock().expect("the list of claims").push(claim);
        port
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        strays::kill(self.root.path());
    }
}

impl Default for Fleet {
    fn default() -> Self {
        Self::new()
    }
}
