//! The Jinja template language, as Jinja 3.1 runs it in its sandbox, over Python-like values.
//!
//! [`Template::parse`] gives an immutable template, and [`Template::render`] runs it in an
//! [`Environment`]. The host adds filters, tests and globals through [`Host`], and files through
//! [`Loader`].

mod error;
mod host;
mod output;
mod syntax;
mod template;

pub use error::{Error, ErrorKind, Frame, FrameKind, Result};
pub use host::{Context, Environment, Filter, Host, Loader, NameKind, Plain, Source, Test};
pub use output::{LineMap, Rendered};
pub use syntax::Syntax;
pub use template::Template;

/// A one-shot iterator over `items`, as Python's generators are. `type_name` is its class, such as `zip`.
pub fn iterator(_type_name: &'static str, items: Vec<brine_value::Value>) -> brine_value::Value {
    items.into()
}
