//! Why a document could not be loaded, and where.

use std::fmt;

use brine_value::Error;

/// A position in the text. Both parts count from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mark {
    pub line: u32,
    pub column: u32,
}

/// Which part of loading failed. Salt's renderer words its report by it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// A character that YAML does not allow.
    Reader,
    Scanner,
    Parser,
    /// Anchors, aliases and the number of documents.
    Composer,
    /// Tags, keys and merges.
    Constructor,
    /// Nesting or aliases went past a limit.
    Limit,
}

/// It prints as Salt's does, and then gives the hint.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct YamlError {
    pub stage: Stage,
    pub problem: String,
    pub mark: Mark,
    /// What was being read, and where that began.
    pub context: Option<(String, Mark)>,
    /// The likely cause, where the problem does not name it.
    pub hint: Option<&'static str>,
}

impl YamlError {
    pub(crate) fn new(stage: Stage, problem: impl Into<String>, mark: Mark) -> Self {
        Self { stage, problem: problem.into(), mark, context: None, hint: None }
    }

    pub(crate) fn within(self, context: impl Into<String>, start: Mark) -> Self {
        Self { context: Some((context.into(), start)), ..self }
    }

    /// libyaml does not say which character it stumbled over, and the usual ones are invisible.
    pub(crate) fn with_hint(self, text: &str) -> Self {
        let line = |number: u32| text.lines().nth((number as usize).wrapping_sub(1)).unwrap_or_default();
        let culprit = line(self.mark.line).chars().nth(self.mark.column as usize - 1);
        let has_false_space = |line: &str| {
            line.contains(":\u{a0}") || line.trim_start_matches([' ', '-']).starts_with('\u{a0}')
        };
        let hint = match self.stage {
            Stage::Scanner if culprit == Some('\t') => "Illegal tab character: YAML is indented with spaces",
            Stage::Scanner | Stage::Parser
                if [self.mark.line - 1, self.mark.line].map(line).into_iter().any(has_false_space) =>
            {
                "This line or the one before has a no-break space (U+00A0) in place of a space"
            }
            _ => return self,
        };
        Self { hint: Some(hint), ..self }
    }

    /// The cause on one line, without its position.
    pub fn cause(&self) -> String {
        let context = self.context.as_ref().map(|(context, _)| format!("{context}, ")).unwrap_or_default();
        let hint = self.hint.map(|hint| format!(" ({hint})")).unwrap_or_default();
        format!("{context}{}{hint}", self.problem)
    }
}

impl fmt::Display for YamlError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let at =
            |mark: &Mark| format!("  in \"<unicode string>\", line {}, column {}", mark.line, mark.column);
        match &self.context {
            Some((context, start)) if *start == self.mark => writeln!(f, "{context}")?,
            Some((context, start)) => writeln!(f, "{context}\n{}", at(start))?,
            None => {}
        }
        write!(f, "{}\n{}", self.problem, at(&self.mark))?;
        self.hint.map_or(Ok(()), |hint| write!(f, "\n{hint}"))
    }
}

impl std::error::Error for YamlError {}

impl From<YamlError> for Error {
    fn from(error: YamlError) -> Self {
        Self::render(error.to_string())
    }
}
