//! The one error that values, templates and functions share.

use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Which exception Salt would have raised. Commands word their reports by it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    Type,
    Value,
    Key,
    Index,
    Attribute,
    ZeroDivision,
    Overflow,
    /// A template used a name or member that is not defined.
    Undefined,
    /// Input went past a stated limit of size or depth.
    Limit,
    /// A function was called wrongly (`SaltInvocationError`).
    Invocation,
    /// A function could not do its work (`CommandExecutionError`).
    Execution,
    /// A template or data file could not be rendered (`SaltRenderError`).
    Render,
}

impl ErrorKind {
    pub fn python_name(self) -> &'static str {
        match self {
            Self::Type => "TypeError",
            Self::Value => "ValueError",
            Self::Key => "KeyError",
            Self::Index => "IndexError",
            Self::Attribute => "AttributeError",
            Self::ZeroDivision => "ZeroDivisionError",
            Self::Overflow => "OverflowError",
            Self::Undefined => "UndefinedError",
            Self::Limit => "RecursionError",
            Self::Invocation => "SaltInvocationError",
            Self::Execution => "CommandExecutionError",
            Self::Render => "SaltRenderError",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub fn type_error(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Type, message)
    }

    pub fn value_error(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Value, message)
    }

    pub fn limit(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Limit, message)
    }

    pub fn invocation(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invocation, message)
    }

    pub fn execution(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Execution, message)
    }

    pub fn render(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Render, message)
    }

    /// Data that is nested past [`MAX_DEPTH`](crate::MAX_DEPTH), or that holds itself.
    pub fn too_deep() -> Self {
        Self::limit(format!("data is nested more than {} levels deep", crate::MAX_DEPTH))
    }

    /// Words an I/O failure as Python does: `[Errno 2] No such file or directory: '/etc/x'`.
    pub fn io(error: &std::io::Error, path: impl AsRef<std::path::Path>) -> Self {
        let (text, path) = (error.to_string(), path.as_ref().display());
        Self::execution(match (error.raw_os_error(), text.split_once(" (os error")) {
            (Some(code), Some((reason, _))) => format!("[Errno {code}] {reason}: '{path}'"),
            _ => format!("{text}: '{path}'"),
        })
    }

    /// Puts `what: ` before the message.
    pub fn context(self, what: impl fmt::Display) -> Self {
        Self::new(self.kind, format!("{what}: {}", self.message))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
