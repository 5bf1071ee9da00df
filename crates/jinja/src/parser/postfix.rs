//! What follows a value: attributes, subscripts, calls, filters and tests.

use brine_value::{Str, Value};
use foldhash::HashSet;

use super::Parser;
use crate::NameKind;
use crate::ast::{Applied, Arguments, Call, Expr, Requirement};
use crate::lexer::{Parsed, Token};

enum Subscript {
    Key(Expr),
    Slice([Expr; 3]),
}

impl Parser<'_> {
    /// A primary with its attributes, subscripts and calls.
    pub(super) fn operand(&mut self) -> Parsed<Expr> {
        let mut expr = self.primary()?;
        loop {
            let longer = match self.token() {
                Token::Operator(".") => self.attribute(expr)?,
                Token::Operator("[") => self.subscripted(expr)?,
                Token::Operator("(") => self.call(expr)?,
                _ => return Ok(expr),
            };
            expr = self.node(longer)?;
        }
    }

    pub(super) fn filtered(&mut self, mut expr: Expr) -> Parsed<Expr> {
        loop {
            let longer = if self.eat_operator("|") {
                Expr::Filter(Box::new((expr, self.filter()?)))
            } else if self.eat_word("is") {
                self.test(expr)?
            } else if self.token() == Token::Operator("(") {
                self.call(expr)?
            } else {
                return Ok(expr);
            };
            expr = self.node(longer)?;
        }
    }

    fn attribute(&mut self, owner: Expr) -> Parsed<Expr> {
        self.advance();
        match self.token() {
            Token::Name(_) => Ok(Expr::Attribute(owner.into(), self.name()?.into())),
            Token::Integer(_) => Ok(Expr::Item(Box::new([owner, self.primary()?]))),
            _ => self.fail("expected name or number"),
        }
    }

    fn subscripted(&mut self, owner: Expr) -> Parsed<Expr> {
        self.advance();
        let mut keys = Vec::new();
        while !self.eat_operator("]") {
            if !keys.is_empty() {
                self.expect_operator(",")?;
            }
            match (self.subscript()?, keys.is_empty() && self.eat_operator("]")) {
                (Subscript::Key(key), true) => return Ok(Expr::Item(Box::new([owner, key]))),
                (Subscript::Key(key), false) => keys.push(key),
                (Subscript::Slice([start, stop, step]), true) => {
                    return Ok(Expr::Slice(Box::new([owner, start, stop, step])));
                }
                (Subscript::Slice(_), false) => return self.fail_expecting("]"),
            }
        }
        Ok(Expr::Item(Box::new([owner, Expr::Tuple(keys)])))
    }

    fn subscript(&mut self) -> Parsed<Subscript> {
        let absent = || Expr::Constant(Value::None);
        let bound = |parser: &mut Self| match parser.token() {
            Token::Operator(":" | "]" | ",") => Ok(absent()),
            _ => parser.expression(),
        };
        let start = if self.token() == Token::Operator(":") { absent() } else { self.expression()? };
        if !self.eat_operator(":") {
            return Ok(Subscript::Key(start));
        }
        let stop = bound(self)?;
        Ok(Subscript::Slice([start, stop, if self.eat_operator(":") { bound(self)? } else { absent() }]))
    }

    fn call(&mut self, callee: Expr) -> Parsed<Expr> {
        Ok(Expr::Call(Box::new(Call { callee, arguments: self.arguments()? })))
    }

    /// The arguments in brackets, if any follow.
    fn arguments(&mut self) -> Parsed<Arguments> {
        let mut arguments = Arguments::default();
        if self.token() == Token::Operator("(") {
            self.separated(")", |parser| parser.argument(&mut arguments))?;
        }
        if arguments.keywords.len() > 1 {
            let mut seen = HashSet::default();
            if let Some((name, _)) = arguments.keywords.iter().find(|(name, _)| !seen.insert(name)) {
                return self.fail(format!("keyword argument repeated: {name}"));
            }
        }
        Ok(arguments)
    }

    fn argument(&mut self, arguments: &mut Arguments) -> Parsed<()> {
        let (starred, closed) = (arguments.more_positional.is_some(), arguments.more_keywords.is_some());
        match (self.token(), self.peek(1)) {
            (Token::Operator("*"), _) if !starred && !closed => {
                self.advance();
                arguments.more_positional = Some(self.expression()?);
            }
            (Token::Operator("**"), _) if !closed => {
                self.advance();
                arguments.more_keywords = Some(self.expression()?);
            }
            (Token::Name(name), Token::Operator("=")) if !closed => {
                self.at += 2;
                arguments.keywords.push((name.into(), self.expression()?));
            }
            _ if !starred && !closed && arguments.keywords.is_empty() => {
                arguments.positional.push(self.expression()?)
            }
            _ => return self.fail("invalid syntax for function call expression"),
        }
        Ok(())
    }

    /// The name of a filter or a test, which may have dots in it.
    fn applied_name(&mut self, kind: NameKind) -> Parsed<Str> {
        let line = self.line();
        let mut name = Str::from(self.name()?);
        if self.token() == Token::Operator(".") {
            let mut dotted = name.to_string();
            while self.eat_operator(".") {
                dotted.extend([".", self.name()?]);
            }
            name = dotted.into();
        }
        if !self.scopes.in_branch() {
            self.required.push(Requirement { kind, name: name.clone(), line });
        }
        Ok(name)
    }

    pub(super) fn filter(&mut self) -> Parsed<Applied> {
        Ok(Applied { name: self.applied_name(NameKind::Filter)?, arguments: self.arguments()? })
    }

    fn test(&mut self, subject: Expr) -> Parsed<Expr> {
        let negated = self.eat_word("not");
        let name = self.applied_name(NameKind::Test)?;
        let arguments = match self.token() {
            Token::Name("is") => return self.fail("You cannot chain multiple tests with is"),
            Token::Name("else" | "or" | "and") => Arguments::default(),
            Token::Name(_)
            | Token::String(_)
            | Token::Integer(_)
            | Token::Float(_)
            | Token::Operator("[" | "{") => {
                Arguments { positional: vec![self.operand()?], ..Arguments::default() }
            }
            _ => self.arguments()?,
        };
        let test = Expr::Test(Box::new((subject, Applied { name, arguments })));
        Ok(if negated { Expr::Not(test.into()) } else { test })
    }
}
