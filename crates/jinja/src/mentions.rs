//! What a template names, in every branch, without running it.

use brine_value::{Str, Value, grow};

use crate::ast::{Applied, Arguments, Call, Code, Comparison, Expr, Kind, Statement};
use crate::{NameKind, Template, builtins};

pub struct Mention {
    /// That of the tag that holds it.
    pub line: u32,
    pub what: Mentioned,
}

pub enum Mentioned {
    /// A filter or a test.
    Applied(NameKind, Str),
    /// A file that is included, imported or extended by a constant name.
    File(Str),
    /// `variable.a['b']` as `a.b`, and how it is called if it is.
    Member(String, Option<CallShape>),
    /// A member that the template asks about, with `in`, `get`, `default` or `is defined`.
    Asked(String),
}

pub struct CallShape {
    pub positional: usize,
    pub keywords: Vec<Str>,
    /// It has `*list` or `**dict` too.
    pub has_more: bool,
}

/// Whether Jinja itself has this filter, test or global.
pub fn is_built_in(kind: NameKind, name: &str) -> bool {
    builtins::names(kind).any(|known| known == name)
}

impl Template {
    /// Its filters, tests and files, and the members of `variable` that it names with constants.
    pub fn mentions(&self, variable: &str) -> Vec<Mention> {
        let code = &*self.code;
        let mut walk = Walk { code, variable, line: 1, found: Vec::new() };
        walk.body(&code.root.inner.body);
        code.blocks.values().for_each(|block| walk.body(&block.routine.inner.body));
        for one in &code.macros {
            walk.line = one.line;
            walk.all(one.parameters.iter().filter_map(|parameter| parameter.default.as_ref()));
            walk.body(&one.inner.body);
        }
        for one in &code.loops {
            walk.line = one.line;
            walk.all(one.filter.iter().map(|(_, test)| test));
            walk.body(&one.each.body);
            one.otherwise.iter().for_each(|otherwise| walk.body(&otherwise.body));
        }
        walk.found.sort_by_key(|mention| mention.line);
        walk.found
    }
}

struct Walk<'a> {
    code: &'a Code,
    variable: &'a str,
    line: u32,
    found: Vec<Mention>,
}

fn constant(expr: &Expr) -> Option<Str> {
    if let Expr::Constant(Value::Str(text)) = expr { Some(text.clone()) } else { None }
}

impl Walk<'_> {
    fn note(&mut self, what: Mentioned) {
        self.found.push(Mention { line: self.line, what });
    }

    /// The bodies of macros and loops are kept apart, and are not reached from here.
    fn body(&mut self, body: &[Statement]) {
        for statement in body {
            self.line = statement.line;
            grow(|| self.statement(&statement.kind));
        }
    }

    fn statement(&mut self, kind: &Kind) {
        match kind {
            Kind::Text(..) | Kind::Break | Kind::Continue | Kind::Macro(..) | Kind::Block { .. } => {}
            Kind::Print(expr) | Kind::Do(expr) | Kind::For(expr, _) | Kind::Set(_, expr) => self.expr(expr),
            Kind::If(branches) => {
                for branch in branches {
                    self.line = branch.line;
                    self.expr(&branch.test);
                    self.body(&branch.body);
                }
            }
            Kind::Capture(capture) => {
                capture.filters.iter().for_each(|filter| self.applied(NameKind::Filter, filter));
                self.body(&capture.inner.body);
            }
            Kind::With(pairs, inner) => {
                self.all(pairs.iter().map(|(_, value)| value));
                self.body(&inner.body);
            }
            Kind::Autoescape(expr, inner) => {
                self.expr(expr);
                self.body(&inner.body);
            }
            Kind::Profile(expr, body) => {
                self.expr(expr);
                self.body(body);
            }
            Kind::Call(call, _) => self.call(call),
            Kind::Include { names: name, .. } | Kind::Import { name, .. } | Kind::Extends(name) => {
                constant(name).into_iter().for_each(|name| self.note(Mentioned::File(name)));
                self.expr(name);
            }
        }
    }

    fn all<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) {
        exprs.into_iter().for_each(|expr| self.expr(expr));
    }

    /// The steps from the variable to this expression, joined by dots.
    fn path(&self, expr: &Expr) -> Option<String> {
        let (owner, step) = match expr {
            Expr::Variable(id) => {
                return (*self.code.variables.get(*id)?.name == *self.variable).then(String::new);
            }
            Expr::Attribute(owner, name) => (&**owner, name.clone()),
            Expr::Item(pair) => (&pair[0], constant(&pair[1])?),
            _ => return None,
        };
        grow(|| self.path(owner))
            .map(|path| if path.is_empty() { step.to_string() } else { format!("{path}.{step}") })
    }

    fn member(&self, expr: &Expr) -> Option<String> {
        self.path(expr).filter(|path| !path.is_empty())
    }

    fn expr(&mut self, expr: &Expr) {
        if let Some(path) = self.member(expr) {
            return self.note(Mentioned::Member(path, None));
        }
        grow(|| match expr {
            Expr::Constant(_) | Expr::Variable(_) => {}
            Expr::List(items) | Expr::Tuple(items) | Expr::Concat(items) => self.all(items),
            Expr::Dict(pairs) => self.all(pairs.iter().flatten()),
            Expr::Attribute(one, _) | Expr::Not(one) | Expr::Negative(one) | Expr::Positive(one) => {
                self.expr(one)
            }
            Expr::Item(two) | Expr::Arithmetic(_, two) | Expr::And(two) | Expr::Or(two) => self.all(&**two),
            Expr::Slice(parts) => self.all(&**parts),
            Expr::Conditional(parts) => self.all(&**parts),
            Expr::Call(call) => self.call(call),
            Expr::Filter(pair) => self.applied_to(&pair.0, NameKind::Filter, &pair.1),
            Expr::Test(pair) => self.applied_to(&pair.0, NameKind::Test, &pair.1),
            Expr::Compare(first, rest) => {
                if let [(Comparison::In | Comparison::NotIn, whole)] = &rest[..]
                    && let (Some(name), Some(_)) = (constant(first), self.path(whole))
                {
                    self.note(Mentioned::Asked(name.to_string()));
                }
                self.all([&**first].into_iter().chain(rest.iter().map(|(_, operand)| operand)));
            }
        })
    }

    fn applied_to(&mut self, subject: &Expr, kind: NameKind, applied: &Applied) {
        match self.member(subject) {
            Some(path)
                if matches!(&*applied.name, "defined" | "undefined" | "default" | "d" | "callable") =>
            {
                self.note(Mentioned::Asked(path));
            }
            _ => self.expr(subject),
        }
        self.applied(kind, applied);
    }

    fn applied(&mut self, kind: NameKind, Applied { name, arguments }: &Applied) {
        self.note(Mentioned::Applied(kind, name.clone()));
        // These take the name of another filter or of a test.
        let named = match (kind, &**name) {
            (NameKind::Filter, "map") => Some((NameKind::Filter, 0)),
            (NameKind::Filter, "select" | "reject") => Some((NameKind::Test, 0)),
            (NameKind::Filter, "selectattr" | "rejectattr") => Some((NameKind::Test, 1)),
            _ => None,
        };
        if let Some((kind, place)) = named
            && let Some(name) = arguments.positional.get(place).and_then(constant)
        {
            self.note(Mentioned::Applied(kind, name));
        }
        self.arguments(arguments);
    }

    fn call(&mut self, Call { callee, arguments }: &Call) {
        match (self.member(callee), arguments.positional.first().and_then(constant)) {
            (Some(path), Some(name)) if path == "get" => self.note(Mentioned::Asked(name.to_string())),
            (Some(path), _) => {
                let shape = CallShape {
                    positional: arguments.positional.len(),
                    keywords: arguments.keywords.iter().map(|(name, _)| name.clone()).collect(),
                    has_more: arguments.more_positional.is_some() || arguments.more_keywords.is_some(),
                };
                self.note(Mentioned::Member(path, Some(shape)));
            }
            (None, _) => self.expr(callee),
        }
        self.arguments(arguments);
    }

    fn arguments(&mut self, arguments: &Arguments) {
        self.all(arguments.positional.iter().chain(arguments.keywords.iter().map(|(_, value)| value)));
        self.all(arguments.more_positional.iter().chain(&arguments.more_keywords));
    }
}
