//! Options of the master daemon.

options! {
    /// The port that takes requests and returns.
    RET_PORT: u16 = "ret_port";
}
