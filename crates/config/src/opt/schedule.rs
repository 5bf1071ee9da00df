//! Options for the work that a daemon or a minion starts by itself.

use brine_value::Dict;

options! {
    /// Jobs to run at set times: functions on a minion, runners on a master.
    SCHEDULE: Dict = "schedule";
    /// Returners for the result of every job in a minion's schedule.
    SCHEDULE_RETURNER: Vec<String> = "schedule_returner";
    /// Starts the schedule without waiting for a master.
    SCHEDULER_BEFORE_CONNECT: bool = "scheduler_before_connect";
    /// What a minion watches, and sends events about.
    BEACONS: Dict = "beacons";
    /// Starts beacons without waiting for a master.
    BEACONS_BEFORE_CONNECT: bool = "beacons_before_connect";
    /// What the minion applies at start: `highstate`, `sls` or `top`.
    STARTUP_STATES: String = "startup_states";
    /// The states for `startup_states: sls`.
    SLS_LIST: Vec<String> = "sls_list";
    /// The top file for `startup_states: top`.
    TOP_FILE: String = "top_file";
    /// The functions that minions may run on each other, by patterns for their ids.
    PEER: Dict = "peer";
    /// The runners that minions may start, by patterns for their ids.
    PEER_RUN: Dict = "peer_run";
}
