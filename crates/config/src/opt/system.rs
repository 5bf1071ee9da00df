//! Options of the functions and states that change the host.

options! {
    /// Where a replaced file is kept, for states that do not say.
    BACKUP_MODE: String = "backup_mode";
}
