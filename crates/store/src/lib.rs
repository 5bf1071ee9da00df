//! Keys, jobs, returns, minion data and the mine.
