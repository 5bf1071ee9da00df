//! The left side of an assignment.

use super::Parser;
use crate::ast::{Expr, ScopeId, Target};
use crate::lexer::{Parsed, Token};

/// A target whose names are not yet declared, since the value is read before they are assigned.
pub enum Pattern<'s> {
    Name(&'s str),
    Member(&'s str, &'s str),
    Unpack(Vec<Pattern<'s>>),
}

impl Pattern<'_> {
    pub fn assigns(&self, wanted: &str) -> bool {
        match self {
            Self::Name(name) => *name == wanted,
            Self::Member(..) => false,
            Self::Unpack(parts) => parts.iter().any(|part| part.assigns(wanted)),
        }
    }
}

impl<'s> Parser<'s> {
    /// `members` allows `namespace.name`.
    pub(super) fn pattern(&mut self, members: bool) -> Parsed<Pattern<'s>> {
        if self.at_tuple_end() {
            return self.fail_empty_tuple();
        }
        let first = self.single_pattern(members)?;
        if self.token() != Token::Operator(",") {
            return Ok(first);
        }
        let mut parts = vec![first];
        while self.eat_operator(",") && !self.at_tuple_end() {
            parts.push(self.single_pattern(members)?);
        }
        Ok(Pattern::Unpack(parts))
    }

    fn single_pattern(&mut self, members: bool) -> Parsed<Pattern<'s>> {
        match self.token() {
            Token::Name(name) if super::expression::constant(name).is_none() => {
                self.advance();
                Ok(if members && self.eat_operator(".") {
                    Pattern::Member(name, self.name()?)
                } else {
                    Pattern::Name(name)
                })
            }
            Token::Operator("(") => {
                self.advance();
                let empty = self.token() == Token::Operator(")");
                let inner = if empty {
                    Pattern::Unpack(Vec::new())
                } else {
                    self.nested(|parser| parser.pattern(false))?
                };
                self.expect_operator(")")?;
                Ok(inner)
            }
            _ => match self.primary()? {
                Expr::List(_) => self.fail("can't assign to 'list'"),
                Expr::Dict(_) => self.fail("can't assign to 'dict'"),
                _ => self.fail("can't assign to 'const'"),
            },
        }
    }

    /// A lone name that is about to be assigned.
    pub(super) fn new_name(&mut self) -> Parsed<&'s str> {
        let name = self.name()?;
        if super::expression::constant(name).is_some() {
            self.fail("can't assign to 'name'")
        } else {
            Ok(name)
        }
    }

    /// Declares the names as parameters of `scope`, or else as assigned in the current one.
    pub(super) fn declare(&mut self, pattern: &Pattern<'s>, scope: Option<ScopeId>) -> Target {
        match (pattern, scope) {
            (Pattern::Name(name), Some(scope)) => Target::Variable(self.scopes.parameter(scope, name)),
            (Pattern::Name(name), None) => Target::Variable(self.scopes.assign(name)),
            (Pattern::Member(owner, name), _) => Target::Member(self.scopes.read(owner), (*name).into()),
            (Pattern::Unpack(parts), _) => {
                Target::Unpack(parts.iter().map(|part| self.declare(part, scope)).collect())
            }
        }
    }
}
