//! Turns tokens into [`Code`]. This file holds the cursor and the sequence of statements.

mod expression;
mod files;
mod postfix;
mod scopes;
mod statement;
mod target;

use std::borrow::Cow;

use brine_value::{Str, nearest};
use foldhash::{HashMap, HashSet};

use crate::Syntax;
use crate::ast::{Block, Code, Kind, Loop, Macro, Requirement, Routine, ScopeId, Scoped, Statement};
use crate::lexer::{self, Lexer, Parsed, Problem, Token};
use crate::limits::{MAX_NESTING, MAX_SOURCE};
use crate::output::Shape;
use scopes::Scopes;

pub fn parse(source: &Str, syntax: &Syntax) -> Parsed<Code> {
    if source.len() > MAX_SOURCE {
        return Err(Problem::new(format!("the template is larger than {} MiB", MAX_SOURCE >> 20), 1));
    }
    syntax.check().map_err(|message| Problem::new(message, 1))?;
    let text = lexer::normalize(source, syntax);
    let mut parser = Parser::new(&text, syntax);
    let body = parser.statements(&[]);
    // Running out of tokens is only a symptom of the lexer's problem.
    if let Some(problem) = parser.lexer.problem.take().filter(|_| parser.at >= parser.lexer.tokens.len()) {
        return Err(problem);
    }
    let root = parser.routine(Scoped { scope: Scopes::ROOT, body: body? });
    let Parser { blocks, macros, loops, scopes, mut required, .. } = parser;
    let mut seen = HashSet::default();
    required.retain(|needed| seen.insert((needed.kind, needed.name.clone())));
    let (scopes, variables) = scopes.finish();
    Ok(Code {
        source: source.clone(),
        syntax: syntax.clone(),
        root,
        blocks,
        macros,
        loops,
        scopes,
        variables,
        required,
    })
}

/// A tag whose end has not been reached.
struct OpenTag<'s> {
    name: &'s str,
    /// The tags that may end the part of it that is being read.
    ends: &'static [&'static str],
}

struct Parser<'s> {
    lexer: Lexer<'s>,
    at: usize,
    syntax: &'s Syntax,
    scopes: Scopes<'s>,
    open: Vec<OpenTag<'s>>,
    blocks: HashMap<Str, Block>,
    macros: Vec<Macro>,
    loops: Vec<Loop>,
    /// The filters and tests used outside any condition.
    required: Vec<Requirement>,
    nesting: usize,
    /// An upper bound on the height of the expression being read.
    height: usize,
    in_loop: bool,
}

impl<'s> Parser<'s> {
    fn new(text: &'s str, syntax: &'s Syntax) -> Self {
        Self {
            lexer: Lexer::new(text, syntax),
            at: 0,
            syntax,
            scopes: Scopes::new(),
            open: Vec::new(),
            blocks: HashMap::default(),
            macros: Vec::new(),
            loops: Vec::new(),
            required: Vec::new(),
            nesting: 0,
            height: 0,
            in_loop: false,
        }
    }

    fn peek(&self, ahead: usize) -> Token<'s> {
        self.lexer.tokens.get(self.at + ahead).map_or(Token::End, |(token, _)| *token)
    }

    fn token(&self) -> Token<'s> {
        self.peek(0)
    }

    fn line(&self) -> u32 {
        self.lexer.tokens.get(self.at).or(self.lexer.tokens.last()).map_or(1, |(_, line)| *line)
    }

    fn advance(&mut self) -> Token<'s> {
        let token = self.token();
        self.at += 1;
        token
    }

    fn eat(&mut self, token: Token) -> bool {
        let found = self.token() == token;
        self.at += usize::from(found);
        found
    }

    fn eat_word(&mut self, word: &str) -> bool {
        self.eat(Token::Name(word))
    }

    fn eat_operator(&mut self, operator: &str) -> bool {
        self.eat(Token::Operator(operator))
    }

    fn eat_words(&mut self, first: &str, second: &str) -> bool {
        let found = self.token() == Token::Name(first) && self.peek(1) == Token::Name(second);
        self.at += 2 * usize::from(found);
        found
    }

    fn fail<T>(&self, message: impl Into<String>) -> Parsed<T> {
        Err(Problem::new(message, self.line()))
    }

    fn fail_expecting<T>(&self, expected: &str) -> Parsed<T> {
        self.fail(match self.token() {
            Token::End => format!("unexpected end of template, expected '{expected}'."),
            found => format!("expected token '{expected}', got '{}'", found.describe()),
        })
    }

    fn expect(&mut self, token: Token) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { self.fail_expecting(token.describe()) }
    }

    fn expect_operator(&mut self, operator: &str) -> Parsed<()> {
        self.expect(Token::Operator(operator))
    }

    fn name(&mut self) -> Parsed<&'s str> {
        let Token::Name(name) = self.token() else { return self.fail_expecting("name") };
        self.at += 1;
        Ok(name)
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.nesting >= MAX_NESTING {
            return self.fail(format!("the template is nested more than {MAX_NESTING} levels deep"));
        }
        self.nesting += 1;
        let parsed = brine_value::grow(|| parse(self));
        self.nesting -= 1;
        parsed
    }

    fn new_scope(&mut self) -> ScopeId {
        self.scopes.add(Some(self.scopes.current))
    }

    fn within<T>(&mut self, scope: ScopeId, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let outer = std::mem::replace(&mut self.scopes.current, scope);
        let parsed = parse(self);
        self.scopes.current = outer;
        parsed
    }

    /// Parses with `break` and `continue` allowed or not.
    fn looping<T>(&mut self, in_loop: bool, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let outer = std::mem::replace(&mut self.in_loop, in_loop);
        let parsed = parse(self);
        self.in_loop = outer;
        parsed
    }

    fn routine(&mut self, inner: Scoped) -> Routine {
        Routine { this: self.scopes.implicit(inner.scope, "self"), inner }
    }

    fn with_newlines(&self, text: &'s str) -> Cow<'s, str> {
        match &*self.syntax.newline_sequence {
            "\n" => text.into(),
            other => text.replace('\n', other).into(),
        }
    }

    /// Reads from the end of an opening tag to the name of one of `ends`, and tells which it was.
    fn body(&mut self, ends: &'static [&'static str]) -> Parsed<(Vec<Statement>, &'s str)> {
        self.eat_operator(":");
        self.expect(Token::TagEnd)?;
        if let Some(tag) = self.open.last_mut() {
            tag.ends = ends;
        }
        let body = self.nested(|parser| parser.statements(ends))?;
        match self.token() {
            Token::Name(_) => Ok((body, self.name()?)),
            _ => Err(self.unfinished("Unexpected end of template.".into(), None)),
        }
    }

    fn scoped_body(&mut self, scope: ScopeId, end: &'static [&'static str]) -> Parsed<Scoped> {
        self.within(scope, |parser| Ok(Scoped { scope, body: parser.body(end)?.0 }))
    }

    fn statements(&mut self, ends: &[&str]) -> Parsed<Vec<Statement>> {
        let mut body = Vec::new();
        loop {
            self.at = self.lexer.read_past(self.at);
            let line = self.line();
            self.height = 0;
            if self.token() == Token::End {
                break;
            }
            match (self.advance(), self.token()) {
                (Token::Text(text), _) => {
                    let text: Box<str> = self.with_newlines(text).into();
                    let shape = Shape::of(&text);
                    body.push(Statement { line, kind: Kind::Text(text, shape) })
                }
                (Token::PrintStart, _) => {
                    body.push(Statement {
                        line: self.line(),
                        kind: Kind::Print(self.tuple(Self::expression)?),
                    });
                    self.expect(Token::PrintEnd)?;
                }
                (_, Token::Name(name)) if ends.contains(&name) => break,
                (_, Token::Name(name)) => {
                    self.open.push(OpenTag { name, ends: &[] });
                    self.tag(name, &mut body)?;
                    self.open.pop();
                    self.expect(Token::TagEnd)?;
                }
                _ => return self.fail("tag name expected"),
            }
        }
        body.shrink_to_fit();
        Ok(body)
    }

    fn unknown_tag(&mut self, name: &str) -> Box<Problem> {
        self.open.pop();
        let mut problem = self.unfinished(format!("Encountered unknown tag '{name}'."), Some(name));
        let ends = self.open.last().map_or(&[][..], |tag| tag.ends);
        problem.suggestion = nearest(name, ends.iter().chain(statement::TAGS)).map(|tag| tag.to_string());
        problem
    }

    /// Adds to `message` which tag is still open and what would close it.
    fn unfinished(&self, mut message: String, found: Option<&str>) -> Box<Problem> {
        if let Some(OpenTag { name, ends }) = self.open.last() {
            let wanted = format!("'{}'", ends.join("' or '"));
            message += &if found.is_some_and(|found| self.open.iter().any(|tag| tag.ends.contains(&found))) {
                format!(
                    " You probably made a nesting mistake. Jinja is expecting this tag, but currently looking for {wanted}."
                )
            } else {
                format!(" Jinja was looking for the following tags: {wanted}.")
            };
            message += &format!(" The innermost block that needs to be closed is '{name}'.");
        }
        Problem::new(message, self.line())
    }
}
