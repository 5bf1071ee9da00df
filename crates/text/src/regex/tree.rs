//! A parsed pattern. Each leaf carries the flags that are in force where it stands.

use super::Flags;

pub(super) struct Tree {
    pub root: Node,
    pub groups: usize,
    pub names: Vec<(String, usize)>,
    pub flags: Flags,
}

pub(super) enum Node {
    Literal(u32, Flags),
    Any(Flags),
    Class { members: Vec<Member>, negated: bool, flags: Flags },
    Anchor(Anchor, Flags),
    Reference { group: usize, width: Width, flags: Flags },
    Sequence(Vec<Node>),
    Choice(Vec<Node>),
    Group(Group, Box<Node>),
    Repeat { body: Box<Node>, min: u32, max: Option<u32>, greed: Greed },
    Conditional { group: usize, yes: Box<Node>, no: Box<Node> },
}

#[derive(Clone, Copy)]
pub(super) enum Member {
    /// Code points, which may be surrogates.
    Range(u32, u32),
    /// One of `dDsSwW`.
    Category(char),
}

#[derive(Clone, Copy)]
pub(super) enum Anchor {
    LineStart,
    LineEnd,
    TextStart,
    TextEnd,
    Boundary,
    NoBoundary,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Group {
    Capture,
    Plain,
    Atomic,
    Ahead { negated: bool },
    Behind { negated: bool },
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Greed {
    Greedy,
    Lazy,
    Possessive,
}

/// The fewest and the most characters that a node matches. Both saturate.
#[derive(Clone, Copy)]
pub(super) struct Width {
    pub min: u64,
    pub max: u64,
}

impl Width {
    const ZERO: Self = Self { min: 0, max: 0 };

    fn then(self, next: Self) -> Self {
        Self { min: self.min.saturating_add(next.min), max: self.max.saturating_add(next.max) }
    }

    fn or(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }
}

impl Node {
    pub fn width(&self) -> Width {
        match self {
            Self::Literal(..) | Self::Any(_) | Self::Class { .. } => Width { min: 1, max: 1 },
            Self::Anchor(..) | Self::Group(Group::Ahead { .. } | Group::Behind { .. }, _) => Width::ZERO,
            Self::Reference { width, .. } => *width,
            Self::Sequence(nodes) => nodes.iter().map(Self::width).fold(Width::ZERO, Width::then),
            Self::Choice(nodes) => nodes.iter().map(Self::width).reduce(Width::or).unwrap_or(Width::ZERO),
            Self::Group(_, body) => body.width(),
            Self::Conditional { yes, no, .. } => yes.width().or(no.width()),
            Self::Repeat { body, min, max, .. } => {
                let once = body.width();
                let most = max.map_or(u64::MAX, u64::from);
                Width { min: once.min.saturating_mul((*min).into()), max: once.max.saturating_mul(most) }
            }
        }
    }
}
