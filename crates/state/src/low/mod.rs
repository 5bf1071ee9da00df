//! Low data: one chunk for each call of a state, and the graph that orders them.

mod chunk;
mod countdown;
mod cycle;
mod dot;
mod graph;
mod image;
mod index;
mod link;
mod order;

pub(crate) use self::chunk::{Chunk, chunks, distinct, without_disabled};
pub(crate) use self::countdown::Countdown;
pub(crate) use self::graph::{Graph, Node};
pub(crate) use self::index::{Index, Reference};
pub(crate) use self::link::{link, reacts};
