//! Options of state runs.

use brine_value::{Dict, Value};

options! {
    /// Makes every state run a dry run.
    TEST: bool = "test";
    /// Names the provider of `pkg` or `service`, in place of the one that suits the host.
    PROVIDERS: Dict = "providers";
    /// Ends a run at the first state that fails.
    FAILHARD: bool = "failhard";
    /// Refuses a run or a state that asks for an environment other than `saltenv`.
    LOCK_SALTENV: bool = "lock_saltenv";
    /// Runs states in the order in which they are written, unless requisites say otherwise.
    STATE_AUTO_ORDER: bool = "state_auto_order";
    /// Lets states of a module be done together: True, or a list of modules.
    STATE_AGGREGATE: Value = "state_aggregate";
    /// Sends the master an event as each state ends.
    STATE_EVENTS: bool = "state_events";
    /// The most parallel states that run at once, or 0 for no limit.
    STATE_MAX_PARALLEL: usize = "state_max_parallel";
    /// Makes a run wait for others instead of failing: True, or the most runs to wait behind.
    STATE_QUEUE: Value = "state_queue";
    /// `terse` leaves the states that succeeded without changes out of a run's result.
    STATE_DATA: String = "state_data";
    /// The requisites that are ignored.
    DISABLED_REQUISITES: Vec<String> = "disabled_requisites";
    /// By `*`, module or function: compound targets, one of which a minion must match to run it.
    GLOBAL_STATE_CONDITIONS: Option<Dict> = "global_state_conditions";
}
