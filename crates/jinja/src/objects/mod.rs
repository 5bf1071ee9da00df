//! The values that only templates make.
//!
//! None of them points into a render. Those that need one, such as macros, hold a [`Handle`] to it,
//! so a render's scopes are freed when it ends wherever its values have gone.

mod callable;
mod iterator;
mod looping;
mod namespace;
mod range;
mod undefined;

pub use callable::{BlockRef, Blocks, Handle, MacroRef, Native};
pub use iterator::{Items, collect, generator, is_iterable, iterator};
pub use looping::LoopState;
pub use namespace::{Module, Namespace};
pub use range::Range;
pub use undefined::{Reason, UNSAFE_PREFIX, Undefined, is_undefined, require};
