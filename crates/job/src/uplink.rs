//! What a job asks of the world outside its own process.

use brine_config::{Identity, Jid, SaltEnv};
use brine_value::{Dict, Result, Value};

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
}
