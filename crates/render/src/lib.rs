//! Render pipes, top files and pillar.

use brine_value::{Args, Result, Value};

/// The execution functions that a template reaches through `salt[...]`.
pub trait Functions: Send + Sync {
    fn has(&self, name: &str) -> bool;

    /// Every name, for `salt.module` and for suggestions.
    fn names(&self) -> Vec<String>;

    fn call(&self, name: &str, args: Args) -> Result<Value>;
}
