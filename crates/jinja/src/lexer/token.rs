//! What the lexer hands to the parser.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Token<'s> {
    Text(&'s str),
    PrintStart,
    PrintEnd,
    TagStart,
    TagEnd,
    Name(&'s str),
    /// What stands between the quotes, with its escapes still in it.
    String(&'s str),
    Integer(&'s str),
    Float(&'s str),
    Operator(&'s str),
    End,
}

impl<'s> Token<'s> {
    /// What Jinja's messages call this token.
    pub fn describe(self) -> &'s str {
        match self {
            Self::Text(_) => "template data / text",
            Self::PrintStart => "begin of print statement",
            Self::PrintEnd => "end of print statement",
            Self::TagStart => "begin of statement block",
            Self::TagEnd => "end of statement block",
            Self::Name(text) | Self::Operator(text) => text,
            Self::String(_) => "string",
            Self::Integer(_) => "integer",
            Self::Float(_) => "float",
            Self::End => "end of template",
        }
    }
}

/// A syntax error that does not yet know its file.
#[derive(Debug, Clone)]
pub struct Problem {
    pub message: String,
    pub line: u32,
    pub suggestion: Option<String>,
}

impl Problem {
    pub fn new(message: impl Into<String>, line: u32) -> Box<Self> {
        Box::new(Self { message: message.into(), line, suggestion: None })
    }
}

pub type Parsed<T> = Result<T, Box<Problem>>;
