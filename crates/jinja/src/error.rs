//! What went wrong in a template, and where.

use std::fmt;

use brine_value::{Place, Str};

pub type Result<T, E = Box<Error>> = std::result::Result<T, E>;

/// Which exception Jinja would have raised.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// `TemplateSyntaxError`, which covers an unknown filter or test.
    Syntax,
    /// `UndefinedError`.
    Undefined,
    /// `TemplateNotFound`. The message is the name that was asked for.
    NotFound,
    /// `SecurityError`.
    Security,
    /// Whatever an operator, filter or function raised. `Render` stands for `TemplateRuntimeError`.
    Runtime(brine_value::ErrorKind),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error {
    pub kind: ErrorKind,
    /// Jinja's own words, such as `'x' is undefined`.
    pub message: String,
    pub place: Place,
    /// The whole text of the file at `place`.
    pub source: Str,
    /// How the render came to `place`, innermost first. Empty in the top template.
    pub chain: Vec<Frame>,
    /// The known name nearest to a misspelt one.
    pub suggestion: Option<String>,
}

/// One include, import or call on the way to an error.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Frame {
    pub kind: FrameKind,
    pub place: Place,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FrameKind {
    Include,
    Import,
    Extends,
    Call,
}

impl Error {
    /// Everything but the message, one item to a line: the place, a suggestion, the chain and the
    /// source around the place.
    pub fn details(&self) -> String {
        const MOST_FRAMES: usize = 12;
        let mut lines = vec![format!("in {}", self.place)];
        lines.extend(self.chain.iter().take(MOST_FRAMES).map(|frame| format!("  {frame}")));
        if self.chain.len() > MOST_FRAMES {
            lines.push(format!("  and {} more", self.chain.len() - MOST_FRAMES));
        }
        lines.extend(self.suggestion.iter().map(|name| format!("Did you mean '{name}'?")));
        lines.push(self.place.excerpt(&self.source));
        lines.join("\n")
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}", self.message, self.details())
    }
}

impl std::error::Error for Error {}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match self.kind {
            FrameKind::Include => "included",
            FrameKind::Import => "imported",
            FrameKind::Extends => "extended",
            FrameKind::Call => "called",
        };
        write!(f, "{verb} from {}", self.place)
    }
}
