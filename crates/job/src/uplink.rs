//! What a job asks of the world outside its own process.

use std::path::Path;
use std::time::Instant;

use brine_config::{Identity, Jid, Role, SaltEnv};
use brine_os::stop::Signal;
use brine_value::{Dict, Error, Result, Value};

/// What to compile a pillar for, beyond the identity's id and grains.
#[derive(Clone, Default)]
pub struct PillarRequest {
    pub saltenv: Option<SaltEnv>,
    pub pillarenv: Option<SaltEnv>,
    /// Pillar from the command line, merged over the result.
    pub overrides: Dict,
    /// An on-demand external pillar (`pillar.ext`).
    pub external: Option<Value>,
}

pub enum MineRequest {
    /// Stores `{function: value}`, after dropping everything else if `clear`.
    Put {
        data: Dict,
        clear: bool,
    },
    /// `function` is one name, or a list of them.
    Get {
        target: Value,
        target_type: String,
        function: Value,
    },
    Delete {
        function: String,
    },
    Flush,
}

/// The events that a daemon's bus carries from now on.
pub trait Events {
    /// The next tag with its data, or `None` at the deadline.
    fn next(&mut self, deadline: Option<Instant>) -> Result<Option<(String, Value)>>;
}

/// The master and the daemon that a job belongs to, or stand-ins for them on a masterless minion.
/// Every method blocks, has a deadline, and may be called from several threads at once.
pub trait Uplink: Send + Sync {
    /// A freshly compiled pillar. As in Salt, what failed to render is listed under `_errors`.
    fn pillar(&self, identity: &Identity, request: &PillarRequest) -> Result<Dict>;

    /// The state and Jinja settings that the master imposes on state runs. Empty without one.
    fn master_options(&self) -> Result<Dict>;

    /// `{environment: [sls]}` from the master's `master_tops`.
    fn master_tops(&self, identity: &Identity) -> Result<Dict>;

    fn mine(&self, request: MineRequest) -> Result<Value>;

    /// Fires an event on the master's bus. `false` if there is no master.
    fn send_event(&self, tag: &str, data: &Value) -> Result<bool>;

    /// Fires an event on the minion's own bus. `false` if no daemon listens.
    fn fire_event(&self, tag: &str, data: &Value) -> Result<bool>;

    /// Has the daemon, if one runs, take up new pillar for later jobs, and new grains if `grains`.
    fn refresh(&self, grains: bool) -> Result<()>;

    /// The jobs under way in this minion, other than `except`, as `saltutil.running` lists them.
    fn running(&self, except: &Jid) -> Result<Vec<Dict>>;

    /// Signals a job that [`Self::running`] lists. `false` if it has ended.
    fn signal_job(&self, _jid: &Jid, _signal: Signal) -> Result<bool> {
        Ok(false)
    }

    /// Sends the master one of its commands, such as `revoke_auth`. `None` if there is no master.
    fn ask_master(&self, _command: &str, _load: Dict) -> Result<Option<Value>> {
        Ok(None)
    }

    /// Listens to this host's minion or master. `None` if it is not running.
    fn listen(&self, _daemon: Role, _sock_dir: &Path) -> Result<Option<Box<dyn Events>>> {
        Ok(None)
    }

    /// Replaces the minion's key pair, and forgets the master's key.
    fn regenerate_keys(&self) -> Result<()> {
        Err(Error::execution("only a minion has keys to regenerate"))
    }
}
