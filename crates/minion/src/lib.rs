//! The minion daemon, and the caller that runs one function.
