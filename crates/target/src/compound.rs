//! The grammar of compound expressions: `or` over `and` over `not`, with parentheses.

use brine_value::{Error, ErrorKind, Result, Str};

use crate::node::{Node, Source};
use crate::{Compare, DEFAULT_DELIMITER, MAX_NESTING, shortened};

pub(crate) fn is_operator(word: &str) -> bool {
    matches!(word, "and" | "or" | "not" | "(" | ")")
}

/// Parses words whose nodegroups are already expanded.
pub(crate) fn parse(words: &[Str], exact_pillar: bool) -> Result<Node> {
    let mut parser = Parser { rest: words, exact_pillar };
    let whole = parser.any(0).and_then(|node| match parser.rest.first().map(|word| &**word) {
        None => Ok(node),
        Some(")") => Err(Error::value_error("a ')' closes nothing")),
        Some(word) => {
            Err(Error::value_error(format!("'and' or 'or' is missing before '{}'", shortened(word))))
        }
    });
    whole.map_err(|error| error.context(format!("Invalid compound target: {}", shortened(&words.join(" ")))))
}

struct Parser<'a> {
    rest: &'a [Str],
    exact_pillar: bool,
}

impl Parser<'_> {
    fn is_at(&self, word: &str) -> bool {
        self.rest.first().is_some_and(|next| **next == *word)
    }

    fn take(&mut self, word: &str) -> bool {
        self.is_at(word) && self.rest.split_off_first().is_some()
    }

    fn any(&mut self, depth: usize) -> Result<Node> {
        let mut nodes = vec![self.all(depth)?];
        while self.take("or") {
            nodes.push(self.all(depth)?);
        }
        Ok(Node::Any(nodes))
    }

    /// `a not b` is short for `a and not b`.
    fn all(&mut self, depth: usize) -> Result<Node> {
        let mut nodes = vec![self.operand(depth)?];
        while self.take("and") || self.is_at("not") {
            nodes.push(self.operand(depth)?);
        }
        Ok(Node::All(nodes))
    }

    fn operand(&mut self, depth: usize) -> Result<Node> {
        if depth > MAX_NESTING {
            return Err(Error::limit(format!("it is nested more than {MAX_NESTING} levels deep")));
        }
        match self.rest.split_off_first().map(|word| &**word) {
            None => Err(Error::value_error("it ends where a target should be")),
            Some("not") => Ok(Node::Not(Box::new(self.operand(depth + 1)?))),
            Some("(") => {
                let node = self.any(depth + 1)?;
                let unclosed =
                    || Error::value_error("a '(' is not closed; parentheses need spaces around them");
                self.take(")").then_some(node).ok_or_else(unclosed)
            }
            Some(word) if is_operator(word) => {
                Err(Error::value_error(format!("'{word}' stands where a target should be")))
            }
            Some(word) => self.leaf(word),
        }
    }

    fn leaf(&self, word: &str) -> Result<Node> {
        let Some((engine, delimiter, pattern)) = split_engine(word) else {
            return Node::glob(word);
        };
        let data = |source, compare| or_never(Node::data(source, pattern, delimiter, compare));
        match engine {
            'G' => data(Source::Grains, Compare::Glob),
            'P' => data(Source::Grains, Compare::Regex),
            'I' | 'J' if self.exact_pillar => data(Source::Pillar, Compare::Exact),
            'I' => data(Source::Pillar, Compare::Glob),
            'J' => data(Source::Pillar, Compare::Regex),
            'L' => Node::list(&pattern.into()),
            'S' => or_never(pattern.parse().map(Node::Network)),
            'E' => Node::pcre(pattern),
            'M' => Node::glob(pattern),
            _ => Err(Error::value_error(format!("the target engine '{engine}@' is not supported"))),
        }
    }
}

/// A grain, pillar or subnet word that is malformed is false, and the rest still counts.
fn or_never(node: Result<Node>) -> Result<Node> {
    node.or_else(|error| {
        if error.kind == ErrorKind::Limit {
            return Err(error);
        }
        tracing::warn!("part of a compound target matches nothing: {error}");
        Ok(Node::NEVER)
    })
}

/// Splits `G@pattern`, or `G|@pattern` with its own delimiter.
fn split_engine(word: &str) -> Option<(char, &str, &str)> {
    let engine = word.chars().next().filter(|engine| "GPIJLSERTM".contains(*engine))?;
    let rest = word.get(1..)?;
    let pattern = |text| str::strip_prefix(text, '@').filter(|pattern| !pattern.is_empty());
    let (delimiter, after) = rest.split_at(rest.chars().next()?.len_utf8());
    match pattern(after) {
        Some(pattern) if "GPIJ".contains(engine) => Some((engine, delimiter, pattern)),
        _ => Some((engine, DEFAULT_DELIMITER, pattern(rest)?)),
    }
}
