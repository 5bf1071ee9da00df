//! Options of the minion daemon and its link to a master.

options! {
    /// The master's port for requests and returns.
    MASTER_PORT: u16 = "master_port";
}
