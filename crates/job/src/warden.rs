//! Keeping a job from having effects.

use brine_render::Filter;
use brine_value::{Args, Value};

use crate::extension::Extensions;

/// Stands between a job and everything that its templates could run.
pub trait Warden: Send + Sync {
    /// The answer to a call that is not to be made. `None` lets the function run.
    fn instead_of(&self, function: &str, args: &Args) -> Option<Value>;

    /// As [`brine_render::Functions::filter`].
    fn filter(&self, name: &str) -> Option<Filter>;

    /// As [`brine_render::Functions::secret_stand_in`].
    fn secret_stand_in(&self) -> Option<&'static str>;

    /// What answers for extensions, if Python is not to be started.
    fn extensions(&self) -> Option<&dyn Extensions>;
}
