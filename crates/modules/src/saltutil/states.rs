//! The `saltutil.sync_*` states.

use brine_job::state;
use brine_state::{Context, Plan, Report, State};
use brine_value::{Args, Dict, Error, Result, Value};

/// Calls the function of the same name, with the same arguments.
#[state(
    "saltutil.sync_all",
    "saltutil.sync_beacons",
    "saltutil.sync_clouds",
    "saltutil.sync_engines",
    "saltutil.sync_executors",
    "saltutil.sync_grains",
    "saltutil.sync_log_handlers",
    "saltutil.sync_matchers",
    "saltutil.sync_modules",
    "saltutil.sync_output",
    "saltutil.sync_outputters",
    "saltutil.sync_pillar",
    "saltutil.sync_proxymodules",
    "saltutil.sync_renderers",
    "saltutil.sync_resources",
    "saltutil.sync_returners",
    "saltutil.sync_sdb",
    "saltutil.sync_serializers",
    "saltutil.sync_states",
    "saltutil.sync_thorium",
    "saltutil.sync_tops",
    "saltutil.sync_utils",
    "saltutil.sync_wrapper"
)]
struct Synchronize {
    _name: Value,
    #[kwargs]
    kwargs: Dict,
}

impl State for Synchronize {
    /// Both are the function's name, without its module.
    type Seen = String;
    type Step = String;

    fn observe(&self, cx: &Context) -> Result<String> {
        Ok(cx.low().get("fun").unwrap_or_default().to_string())
    }

    fn plan(&self, function: String) -> Result<Plan<String>> {
        let preview = Report::pending(format!("saltutil.{function} would have been run"));
        Ok(Plan { steps: vec![function], preview, report: Report::success("No updates to sync") })
    }

    fn apply(&self, function: String, cx: &Context, _: &mut Report) -> Result<()> {
        let args = Args::default().with_all(&self.kwargs);
        let synced = cx.job().call(&format!("saltutil.{function}"), args);
        synced.map(drop).map_err(|error| Error::execution(format!("Failed to run {function}: {error}")))
    }
}
