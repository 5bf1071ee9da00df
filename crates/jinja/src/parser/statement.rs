//! The tags that act within one file.

use brine_value::Value;
use foldhash::HashSet;

use super::Parser;
use crate::ast::{
    Applied, Arguments, Branch, Capture, Expr, Kind, Loop, Macro, Parameter, ScopeId, Scoped, Statement,
};
use crate::lexer::{Parsed, Problem, Token};

#[rustfmt::skip]
pub const TAGS: &[&str] = &[
    "autoescape", "block", "break", "call", "continue", "do", "extends", "filter", "for", "from", "if",
    "import", "import_json", "import_text", "import_yaml", "include", "load_json", "load_text",
    "load_yaml", "macro", "print", "profile", "raw", "set", "with",
];

impl<'s> Parser<'s> {
    /// Reads from a tag's name to just before the delimiter that finally closes it.
    pub(super) fn tag(&mut self, name: &'s str, body: &mut Vec<Statement>) -> Parsed<()> {
        let line = self.line();
        self.advance();
        let kind = match name {
            "if" => self.if_tag(line)?,
            "set" => self.set_tag()?,
            "for" => self.for_tag(line)?,
            "do" => Kind::Do(self.tuple(Self::expression)?),
            "break" if self.in_loop => Kind::Break,
            "continue" if self.in_loop => Kind::Continue,
            "break" => return self.fail("'break' outside loop"),
            "continue" => return self.fail("'continue' not properly in loop"),
            "with" => self.with_tag()?,
            "filter" => self.filter_tag()?,
            "autoescape" => self.autoescape_tag()?,
            "macro" => self.macro_tag(line)?,
            "call" => self.call_tag(line)?,
            "print" => return self.print_tag(body),
            "include" => self.include_tag()?,
            "import" => self.import_tag(None)?,
            "import_yaml" => self.import_tag(Some("load_yaml"))?,
            "import_json" => self.import_tag(Some("load_json"))?,
            "import_text" => self.import_tag(Some("load_text"))?,
            "load_yaml" | "load_json" | "load_text" => self.load_tag(name)?,
            "from" => self.import_names_tag()?,
            "extends" => self.extends_tag()?,
            "block" => self.block_tag(line)?,
            "profile" => self.profile_tag()?,
            _ => {
                self.at -= 1;
                return Err(self.unknown_tag(name));
            }
        };
        body.push(Statement { line, kind });
        Ok(())
    }

    fn if_tag(&mut self, mut line: u32) -> Parsed<Kind> {
        self.scopes.open_branch();
        let (mut branches, mut keyword) = (Vec::with_capacity(1), "if");
        while keyword != "endif" {
            self.height = 0;
            let (test, ends): (_, &[_]) = match keyword {
                "else" => (Expr::Constant(Value::Bool(true)), &["endif"]),
                _ => (self.tuple(Self::unconditional)?, &["elif", "else", "endif"]),
            };
            let (body, end) = self.body(ends)?;
            branches.push(Branch { line, test, body });
            (keyword, line) = (end, self.line());
        }
        self.scopes.close_branch();
        Ok(Kind::If(branches))
    }

    fn for_tag(&mut self, line: u32) -> Parsed<Kind> {
        let pattern = self.pattern(false)?;
        self.expect(Token::Name("in"))?;
        let items = self.tuple(Self::unconditional)?;
        if pattern.assigns("loop") {
            return self.fail(LOOP_ASSIGNED);
        }
        let scope = self.new_scope();
        let [filtering, each, otherwise] = [(); 3].map(|()| self.scopes.add(Some(scope)));
        let filter = match self.eat_word("if") {
            true => {
                Some((self.declare(&pattern, Some(filtering)), self.within(filtering, Self::expression)?))
            }
            false => None,
        };
        let recursive = self.eat_word("recursive");
        if recursive {
            self.scopes.make_reentrant(scope);
        }
        let target = self.declare(&pattern, Some(each));
        let (body, end) =
            self.within(each, |parser| parser.looping(true, |parser| parser.body(&["endfor", "else"])))?;
        let otherwise =
            match end {
                "else" => Some(self.looping(self.in_loop && !recursive, |parser| {
                    parser.scoped_body(otherwise, &["endfor"])
                })?),
                _ => None,
            };
        let cursor = if recursive {
            Some(self.scopes.parameter(each, "loop"))
        } else {
            self.scopes.implicit(each, "loop")
        };
        let each = Scoped { scope: each, body };
        self.loops.push(Loop { line, scope, target, filter, recursive, cursor, each, otherwise });
        Ok(Kind::For(items, self.loops.len() - 1))
    }

    fn set_tag(&mut self) -> Parsed<Kind> {
        let pattern = self.pattern(true)?;
        if pattern.assigns("loop") && self.open.iter().any(|tag| tag.name == "for") {
            return self.fail(LOOP_ASSIGNED);
        }
        if self.eat_operator("=") {
            let value = self.tuple(Self::expression)?;
            return Ok(Kind::Set(self.declare(&pattern, None), value));
        }
        let scope = self.new_scope();
        let filters = self.within(scope, |parser| parser.filters(Vec::new()))?;
        let inner = self.scoped_body(scope, &["endset"])?;
        Ok(Kind::Capture(Box::new(Capture { inner, filters, target: Some(self.declare(&pattern, None)) })))
    }

    fn filters(&mut self, mut filters: Vec<Applied>) -> Parsed<Vec<Applied>> {
        while self.eat_operator("|") {
            filters.push(self.filter()?);
        }
        Ok(filters)
    }

    fn filter_tag(&mut self) -> Parsed<Kind> {
        let scope = self.new_scope();
        let filters = self.within(scope, |parser| {
            let first = parser.filter()?;
            parser.filters(vec![first])
        })?;
        let inner = self.scoped_body(scope, &["endfilter"])?;
        Ok(Kind::Capture(Box::new(Capture { inner, filters, target: None })))
    }

    fn load_tag(&mut self, filter: &str) -> Parsed<Kind> {
        self.expect(Token::Name("as"))?;
        let (pattern, scope) = (self.pattern(false)?, self.new_scope());
        let inner = self.looping(false, |parser| parser.scoped_body(scope, &["endload"]))?;
        let filters = vec![Applied { name: filter.into(), arguments: Arguments::default() }];
        Ok(Kind::Capture(Box::new(Capture { inner, filters, target: Some(self.declare(&pattern, None)) })))
    }

    fn profile_tag(&mut self) -> Parsed<Kind> {
        self.expect(Token::Name("as"))?;
        Ok(Kind::Profile(self.expression()?, self.body(&["endprofile"])?.0))
    }

    fn with_tag(&mut self) -> Parsed<Kind> {
        let (scope, mut bindings) = (self.new_scope(), Vec::new());
        while self.token() != Token::TagEnd {
            if !bindings.is_empty() {
                self.expect_operator(",")?;
            }
            let pattern = self.pattern(false)?;
            self.expect_operator("=")?;
            bindings.push((self.declare(&pattern, Some(scope)), self.expression()?));
        }
        Ok(Kind::With(bindings, self.scoped_body(scope, &["endwith"])?))
    }

    fn autoescape_tag(&mut self) -> Parsed<Kind> {
        let (enabled, scope) = (self.expression()?, self.new_scope());
        Ok(Kind::Autoescape(enabled, self.scoped_body(scope, &["endautoescape"])?))
    }

    fn print_tag(&mut self, body: &mut Vec<Statement>) -> Parsed<()> {
        let before = body.len();
        while self.token() != Token::TagEnd {
            if body.len() > before {
                self.expect_operator(",")?;
            }
            body.push(Statement { line: self.line(), kind: Kind::Print(self.expression()?) });
        }
        Ok(())
    }

    fn macro_tag(&mut self, line: u32) -> Parsed<Kind> {
        let (name, scope) = (self.new_name()?, self.new_scope());
        let parameters = self.within(scope, Self::signature)?;
        let index = self.macro_body(Some(name), line, scope, parameters)?;
        Ok(Kind::Macro(self.scopes.assign(name), index))
    }

    fn call_tag(&mut self, line: u32) -> Parsed<Kind> {
        let scope = self.new_scope();
        let parameters = if self.token() == Token::Operator("(") {
            self.within(scope, Self::signature)?
        } else {
            Vec::new()
        };
        let Expr::Call(call) = self.expression()? else { return Err(Problem::new("expected call", line)) };
        Ok(Kind::Call(call, self.macro_body(None, line, scope, parameters)?))
    }

    fn signature(&mut self) -> Parsed<Vec<Parameter>> {
        self.expect_operator("(")?;
        let (mut parameters, mut seen) = (Vec::<Parameter>::new(), HashSet::default());
        while !self.eat_operator(")") {
            if !parameters.is_empty() {
                self.expect_operator(",")?;
            }
            let name = self.new_name()?;
            if !seen.insert(name) {
                return self.fail(format!("duplicate argument '{name}' in function definition"));
            }
            let variable = self.scopes.parameter(self.scopes.current, name);
            let default = if self.eat_operator("=") { Some(self.expression()?) } else { None };
            if default.is_none() && parameters.last().is_some_and(|last| last.default.is_some()) {
                return self.fail("non-default argument follows default argument");
            }
            parameters.push(Parameter { name: name.into(), variable, default });
        }
        Ok(parameters)
    }

    fn macro_body(
        &mut self,
        name: Option<&str>,
        line: u32,
        scope: ScopeId,
        parameters: Vec<Parameter>,
    ) -> Parsed<usize> {
        self.scopes.make_reentrant(scope);
        let end: &[_] = if name.is_some() { &["endmacro"] } else { &["endcall"] };
        let inner = self.looping(false, |parser| parser.scoped_body(scope, end))?;
        let explicit = |name: &str| parameters.iter().find(|parameter| &*parameter.name == name);
        let needs_caller = explicit("caller").is_some_and(|caller| caller.default.is_none());
        if needs_caller && self.scopes.implicit(scope, "caller").is_some() {
            let message = "When defining macros or call blocks the special \"caller\" argument must be omitted \
                           or be given a default.";
            return Err(Problem::new(message, line));
        }
        let [caller, varargs, kwargs] = ["caller", "varargs", "kwargs"]
            .map(|name| self.scopes.implicit(scope, name).filter(|_| explicit(name).is_none()));
        self.macros.push(Macro {
            name: name.map(Into::into),
            line,
            parameters,
            caller,
            varargs,
            kwargs,
            inner,
        });
        Ok(self.macros.len() - 1)
    }
}

const LOOP_ASSIGNED: &str = "Can't assign to special loop variable in for-loop target";
