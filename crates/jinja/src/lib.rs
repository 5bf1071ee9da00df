//! The Jinja template language, as Jinja 3.1 runs it in its sandbox, over Python-like values.
//!
//! [`Template::parse`] gives an immutable template, and [`Template::render`] runs it in an
//! [`Environment`]. The host adds filters, tests and globals through [`Host`], and files through
//! [`Loader`].
//!
//! A host's object takes part in arithmetic by having Python's attribute for the operator, such as
//! `__sub__` or `__radd__`. Its `__dir__`, a list of names, serves suggestions. Templates cannot
//! read attributes that start with an underscore.

mod ast;
mod builtins;
mod error;
mod eval;
mod host;
mod lexer;
pub mod limits;
mod mentions;
mod objects;
mod operators;
mod output;
mod parser;
mod syntax;
mod template;
mod text;

pub use error::{Error, ErrorKind, Frame, FrameKind, Result};
pub use host::{Context, ContextFunction, Environment, Filter, Host, Loader, NameKind, Plain, Source, Test};
pub use mentions::{CallShape, Mention, Mentioned, is_built_in};
pub use objects::iterator;
pub use output::{LineMap, Rendered};
pub use syntax::Syntax;
pub use template::Template;
