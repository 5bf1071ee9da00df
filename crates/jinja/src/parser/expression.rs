//! Operators and literals.

use brine_value::Value;

use super::Parser;
use crate::ast::{Arithmetic, Comparison, Expr};
use crate::lexer::{Parsed, Token, literal};
use crate::limits::MAX_OPERATORS;
use crate::objects::Undefined;

/// From the loosest to the tightest. Unlike Python's, `**` groups from the left and yields to a sign.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Or,
    And,
    Not,
    Compare,
    Sum,
    Concat,
    Product,
    Power,
    Sign,
}

pub fn constant(name: &str) -> Option<Value> {
    match name {
        "true" | "True" => Some(Value::Bool(true)),
        "false" | "False" => Some(Value::Bool(false)),
        "none" | "None" => Some(Value::None),
        _ => None,
    }
}

/// An arithmetic operator, its level, and that of its right side.
fn arithmetic(operator: &str) -> Option<(Arithmetic, Level, Level)> {
    Some(match operator {
        "+" => (Arithmetic::Add, Level::Sum, Level::Concat),
        "-" => (Arithmetic::Subtract, Level::Sum, Level::Concat),
        "*" => (Arithmetic::Multiply, Level::Product, Level::Power),
        "/" => (Arithmetic::Divide, Level::Product, Level::Power),
        "//" => (Arithmetic::FloorDivide, Level::Product, Level::Power),
        "%" => (Arithmetic::Remainder, Level::Product, Level::Power),
        "**" => (Arithmetic::Power, Level::Power, Level::Sign),
        _ => return None,
    })
}

impl Parser<'_> {
    /// Counts a node against the height of its tree, which evaluating and dropping recurse over.
    pub(super) fn node(&mut self, expr: Expr) -> Parsed<Expr> {
        self.height += 1;
        if self.height > MAX_OPERATORS {
            return self.fail(format!("the expression has more than {MAX_OPERATORS} operators in a row"));
        }
        Ok(expr)
    }

    pub(super) fn at_tuple_end(&self) -> bool {
        matches!(self.token(), Token::PrintEnd | Token::TagEnd | Token::Operator(")"))
    }

    pub(super) fn fail_empty_tuple<T>(&self) -> Parsed<T> {
        self.fail(format!("Expected an expression, got '{}'", self.token().describe()))
    }

    /// One item, or a tuple of several without brackets.
    pub(super) fn tuple(&mut self, item: fn(&mut Self) -> Parsed<Expr>) -> Parsed<Expr> {
        if self.at_tuple_end() {
            return self.fail_empty_tuple();
        }
        let first = item(self)?;
        if self.token() != Token::Operator(",") {
            return Ok(first);
        }
        let mut items = vec![first];
        while self.eat_operator(",") && !self.at_tuple_end() {
            items.push(item(self)?);
        }
        Ok(Expr::Tuple(items))
    }

    pub(super) fn expression(&mut self) -> Parsed<Expr> {
        let siblings = std::mem::take(&mut self.height);
        let expr = self.nested(Self::conditional);
        self.height = self.height.max(siblings);
        expr
    }

    /// An expression that stops at `if`.
    pub(super) fn unconditional(&mut self) -> Parsed<Expr> {
        self.binary(Level::Or)
    }

    fn conditional(&mut self) -> Parsed<Expr> {
        let (line, required) = (self.line(), self.required.len());
        let mut expr = self.unconditional()?;
        while self.eat_word("if") {
            let test = self.unconditional()?;
            let otherwise = match self.eat_word("else") {
                true => self.expression()?,
                false => Expr::Constant(Undefined::missing_else(line)),
            };
            expr = self.node(Expr::Conditional(Box::new([test, expr, otherwise])))?;
            self.required.truncate(required);
        }
        Ok(expr)
    }

    fn binary(&mut self, loosest: Level) -> Parsed<Expr> {
        let mut left = if loosest <= Level::Not && self.eat_word("not") {
            let operand = self.nested(|parser| parser.binary(Level::Not))?;
            self.node(Expr::Not(operand.into()))?
        } else {
            let operand = self.signed()?;
            self.filtered(operand)?
        };
        loop {
            let combined = match self.token() {
                Token::Name("or") if loosest <= Level::Or => Expr::Or(self.pair(left, Level::And)?),
                Token::Name("and") if loosest <= Level::And => Expr::And(self.pair(left, Level::Not)?),
                Token::Operator("~") if loosest <= Level::Concat => self.concat(left)?,
                Token::Operator(symbol)
                    if let Some((operator, level, right)) = arithmetic(symbol)
                        && loosest <= level =>
                {
                    Expr::Arithmetic(operator, self.pair(left, right)?)
                }
                _ if loosest <= Level::Compare && self.comparison().is_some() => self.comparisons(left)?,
                _ => return Ok(left),
            };
            left = self.node(combined)?;
        }
    }

    fn pair(&mut self, left: Expr, right: Level) -> Parsed<Box<[Expr; 2]>> {
        self.advance();
        Ok(Box::new([left, self.binary(right)?]))
    }

    fn concat(&mut self, first: Expr) -> Parsed<Expr> {
        let mut parts = vec![first];
        while self.eat_operator("~") {
            parts.push(self.binary(Level::Product)?);
        }
        Ok(Expr::Concat(parts))
    }

    fn comparison(&self) -> Option<Comparison> {
        Some(match self.token() {
            Token::Operator("==") => Comparison::Equal,
            Token::Operator("!=") => Comparison::NotEqual,
            Token::Operator("<") => Comparison::Less,
            Token::Operator("<=") => Comparison::LessOrEqual,
            Token::Operator(">") => Comparison::Greater,
            Token::Operator(">=") => Comparison::GreaterOrEqual,
            Token::Name("in") => Comparison::In,
            Token::Name("not") if self.peek(1) == Token::Name("in") => Comparison::NotIn,
            _ => return None,
        })
    }

    fn comparisons(&mut self, first: Expr) -> Parsed<Expr> {
        let mut rest = Vec::with_capacity(1);
        while let Some(comparison) = self.comparison() {
            self.at += 1 + usize::from(comparison == Comparison::NotIn);
            rest.push((comparison, self.binary(Level::Sum)?));
        }
        Ok(Expr::Compare(first.into(), rest))
    }

    fn signed(&mut self) -> Parsed<Expr> {
        let sign = match self.token() {
            Token::Operator("-") => Expr::Negative,
            Token::Operator("+") => Expr::Positive,
            _ => return self.operand(),
        };
        self.advance();
        let operand = self.nested(Self::signed)?;
        self.node(sign(operand.into()))
    }

    pub(super) fn primary(&mut self) -> Parsed<Expr> {
        let value = match self.token() {
            Token::Name(name) => match constant(name) {
                Some(value) => Ok(value),
                None => {
                    self.advance();
                    return Ok(Expr::Variable(self.scopes.read(name)));
                }
            },
            Token::String(_) => return self.strings(),
            Token::Integer(text) => literal::integer(text),
            Token::Float(text) => literal::float(text),
            Token::Operator("(") => return self.parenthesized(),
            Token::Operator("[") => return self.separated("]", Self::expression).map(Expr::List),
            Token::Operator("{") => return self.separated("}", Self::entry).map(Expr::Dict),
            other => Err(format!("unexpected '{}'", other.describe())),
        };
        let value = value.or_else(|message| self.fail(message))?;
        self.advance();
        Ok(Expr::Constant(value))
    }

    /// Strings side by side are one string.
    fn strings(&mut self) -> Parsed<Expr> {
        if let (Token::String(raw), false) = (self.token(), matches!(self.peek(1), Token::String(_)))
            && !raw.bytes().any(|byte| matches!(byte, b'\\' | b'\n'))
        {
            self.advance();
            return Ok(Expr::Constant(raw.into()));
        }
        let mut text = String::new();
        while let Token::String(raw) = self.token() {
            literal::string(&self.with_newlines(raw), &mut text).or_else(|message| self.fail(message))?;
            self.advance();
        }
        Ok(Expr::Constant(text.into()))
    }

    fn parenthesized(&mut self) -> Parsed<Expr> {
        self.advance();
        let inner = if self.at_tuple_end() { Expr::Tuple(Vec::new()) } else { self.tuple(Self::expression)? };
        self.expect_operator(")")?;
        Ok(inner)
    }

    fn entry(&mut self) -> Parsed<[Expr; 2]> {
        let key = self.expression()?;
        self.expect_operator(":")?;
        Ok([key, self.expression()?])
    }

    /// Reads from an opening bracket to `close`. A comma may follow the last item.
    pub(super) fn separated<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        self.advance();
        let mut items = Vec::new();
        while !self.eat_operator(close) {
            items.push(item(self)?);
            if self.token() != Token::Operator(close) {
                self.expect_operator(",")?;
            }
        }
        Ok(items)
    }
}
