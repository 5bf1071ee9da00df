//! Options of state runs.

options! {
    /// Makes every state run a dry run.
    TEST: bool = "test";
}
