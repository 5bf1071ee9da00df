//! Salt's dialect of YAML, read and written.

mod argument;
mod cache;
mod dump;
mod error;
mod libyaml;
mod lines;
mod load;
mod quick;
mod quick_emitter;
mod quote;
mod scalar;

pub use argument::argument;
pub use cache::{load_cached, load_simple, load_unusual};
pub use dump::{Flow, Style, dump};
pub use error::{Mark, Stage, YamlError};
pub use libyaml::ScalarStyle;
pub use lines::Lines;
pub use load::{Dicts, MAX_ALIAS_EXPANSION, load, load_standard, load_with_lines, load_yamlex};
pub use quote::{double_quoted, encode_scalar, single_quoted};
