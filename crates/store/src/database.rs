//! What a store needs of a database.

use brine_value::{Error, Result};

use crate::Change;

pub(crate) trait Database: Send + Sync {
    /// Applies all of `changes`, in order, or none.
    fn write(&self, changes: &[&Change]) -> Result<()>;

    /// `sql` must be good for SQLite and PostgreSQL alike, and name its values `?1`, `?2` and so on.
    fn select(&self, sql: &str, values: &[Param], each: &mut dyn FnMut(&dyn Row) -> Result<()>)
    -> Result<()>;
}

pub(crate) enum Param<'a> {
    Text(&'a str),
    Number(i64),
}

pub(crate) trait Row {
    fn text(&self, column: usize) -> Result<&str>;
    fn bytes(&self, column: usize) -> Result<&[u8]>;
    fn number(&self, column: usize) -> Result<i64>;
}

pub(crate) fn failed(error: impl std::error::Error) -> Error {
    Error::execution(error.to_string())
}
