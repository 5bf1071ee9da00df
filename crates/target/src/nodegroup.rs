//! Replaces the names of nodegroups by the words that they stand for.

use brine_value::{Dict, Error, Result, Str, Value};

use crate::compound::is_operator;
use crate::{MAX_NESTING, MAX_WORDS, shortened};

/// The compound words of one nodegroup, which a minion can match without knowing the groups.
pub fn expand_nodegroup(name: &str, nodegroups: &Dict) -> Result<Vec<Str>> {
    let mut expansion = Expansion::new(nodegroups);
    expansion.group(name)?;
    Ok(expansion.words)
}

/// The words of a compound expression, with every `N@` replaced.
pub fn expand_compound(expression: &Value, nodegroups: &Dict) -> Result<Vec<Str>> {
    let mut expansion = Expansion::new(nodegroups);
    expansion.extend(words_of(expression).map_err(|error| error.context("compound target"))?)?;
    Ok(expansion.words)
}

struct Expansion<'a> {
    nodegroups: &'a Dict,
    /// The groups being expanded, outermost first.
    open: Vec<String>,
    words: Vec<Str>,
}

impl<'a> Expansion<'a> {
    fn new(nodegroups: &'a Dict) -> Self {
        Self { nodegroups, open: Vec::new(), words: Vec::new() }
    }

    fn extend(&mut self, words: Vec<Str>) -> Result<()> {
        words.into_iter().try_for_each(|word| match group_name(&word) {
            Some(name) => self.group(name),
            None => self.push(word),
        })
    }

    fn push(&mut self, word: Str) -> Result<()> {
        if self.words.len() >= MAX_WORDS {
            return Err(Error::limit(format!("a compound target may have at most {MAX_WORDS} words")));
        }
        self.words.push(word);
        Ok(())
    }

    fn group(&mut self, name: &str) -> Result<()> {
        let words = self.definition(name).map_err(|error| error.context("Failed nodegroup expansion"))?;
        if let Some(word) = as_one_word(&words) {
            return self.push(word.into());
        }
        // As in Salt, an outermost group that names no other is spliced in without parentheses.
        let enclosed = !self.open.is_empty() || words.iter().any(|word| group_name(word).is_some());
        self.open.push(name.to_owned());
        if enclosed {
            self.push("(".into())?;
            self.extend(words)?;
            self.push(")".into())?;
        } else {
            self.extend(words)?;
        }
        self.open.pop();
        Ok(())
    }

    fn definition(&self, name: &str) -> Result<Vec<Str>> {
        if self.open.iter().any(|open| open == name) {
            let chain = self.open.join(" -> ");
            return Err(Error::value_error(format!(
                "illegal nested nodegroup \"{name}\" ({chain} -> {name})"
            )));
        }
        if self.open.len() >= MAX_NESTING {
            return Err(Error::limit(format!("nodegroups are nested more than {MAX_NESTING} levels deep")));
        }
        let unknown = || Error::value_error(format!("unknown nodegroup \"{}\"", shortened(name)));
        let definition = self.nodegroups.get(name).ok_or_else(unknown)?;
        words_of(&definition).map_err(|error| error.context(format!("nodegroup \"{name}\"")))
    }
}

fn group_name(word: &str) -> Option<&str> {
    word.strip_prefix("N@").filter(|name| !name.is_empty())
}

fn words_of(expression: &Value) -> Result<Vec<Str>> {
    match expression.as_str() {
        Some(text) => Ok(text.split_whitespace().take(MAX_WORDS + 1).map(Str::from).collect()),
        None => expression.to(),
    }
}

/// A group of bare names is a list of ids, or a regular expression if it looks like one.
fn as_one_word(words: &[Str]) -> Option<String> {
    let is_compound = |word: &Str| {
        is_operator(word) || word.contains('*') || matches!(word.as_bytes(), [b'A'..=b'Z', b'@', ..])
    };
    if words.iter().any(is_compound) {
        return None;
    }
    let is_regex = words.iter().any(|word| word.contains(['(', ')', '[', ']', '{', '}', '\\', '?']));
    Some(format!("{}@{}", if is_regex { 'E' } else { 'L' }, words.join(",")))
}
