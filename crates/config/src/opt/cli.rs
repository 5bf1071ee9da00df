//! Options of the commands: output and logs.

options! {
    /// The least severe messages that reach the console.
    LOG_LEVEL: String = "log_level";
}
