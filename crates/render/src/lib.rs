//! Render pipes, top files and pillar.
//!
//! A [`Renderer`] holds everything that templates may see of one minion. It reads files through
//! [`Files`](brine_files::Files) and calls functions through [`Functions`], and knows nothing of
//! where either comes from.

mod foreign;
mod formats;
mod gpg;
mod jinja;
pub mod mask;
mod matching;
mod merge;
mod origin;
pub mod pillar;
mod pipe;
mod renderer;
pub mod serializers;
mod sls;
mod stateconf;
mod top;

pub use brine_filters::{NETWORK_FILTERS, filter as salt_filter};
pub use brine_jinja::Filter;
use brine_value::{Args, Result, Value};
pub use merge::Strategy;
pub use origin::Origin;
pub use pipe::RENDERERS;
pub use renderer::{Document, Renderer, Subject};
pub use sls::{Draft, Sls};
pub use top::{Matches, Top};

/// A part of rendering that an extension may provide, by its name.
#[derive(Clone, Copy)]
pub enum Extension<'a> {
    Renderer(&'a str),
    Template(&'a str),
    Pillar(&'a str),
    Top(&'a str),
}

/// The execution functions that a template reaches through `salt[...]`.
pub trait Functions: Send + Sync {
    fn has(&self, name: &str) -> bool;

    /// Whether any function is named `module.something`.
    fn has_module(&self, module: &str) -> bool;

    /// Every name, for suggestions.
    fn names(&self) -> Vec<String>;

    fn call(&self, name: &str, args: Args) -> Result<Value>;

    /// See [`Object::ignores_text`](brine_value::Object::ignores_text).
    fn ignores_text(&self, _name: &str) -> bool {
        false
    }

    /// One of Salt's filters. A job that may have no effects puts others in place of some.
    fn filter(&self, name: &str) -> Option<Filter> {
        salt_filter(name)
    }

    /// What a PGP message stands for, if `gpg` is not to be run.
    fn secret_stand_in(&self) -> Option<&'static str> {
        None
    }

    /// Runs an extension, with the arguments that Salt would give it. `None` if there is none. In place
    /// of what is built in, only the user's own counts.
    fn extension(
        &self,
        which: Extension<'_>,
        is_built_in: bool,
        args: &dyn Fn() -> Args,
    ) -> Option<Result<Value>>;
}
