//! Where the outer parts of a document were written.

use std::sync::Arc;

use brine_value::{Key, Map};

/// The line of a mapping key or a list item, and those of its members, four levels down. It
/// describes the data as it was loaded, whatever is done to that later. Cloning is cheap.
#[derive(Clone, Default)]
pub struct Lines {
    /// Counted from 1.
    pub line: u32,
    members: Option<Arc<Members>>,
}

struct Members {
    /// A mapping's entries, kept for their order alone.
    keys: Option<Arc<Map>>,
    lines: Vec<Lines>,
}

impl Lines {
    pub(crate) const LEVELS: usize = 4;

    pub(crate) fn at(line: u32) -> Self {
        Self { line, members: None }
    }

    pub(crate) fn holding(line: u32, keys: Option<Arc<Map>>, lines: Vec<Lines>) -> Self {
        Self { line, members: (!lines.is_empty()).then(|| Arc::new(Members { keys, lines })) }
    }

    /// The member of a mapping.
    pub fn key(&self, key: &(impl Key + ?Sized)) -> Option<&Lines> {
        self.item(self.members.as_ref()?.keys.as_ref()?.position(key)?)
    }

    /// The member of a list or a mapping, by position.
    pub fn item(&self, index: usize) -> Option<&Lines> {
        self.members.as_ref()?.lines.get(index)
    }
}

/// Shows no data, which may be secrets.
impl std::fmt::Debug for Lines {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Lines({})", self.line)
    }
}
