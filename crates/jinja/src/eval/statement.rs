//! Statements.

use std::time::Instant;

use brine_value::{Error, Result, Value, grow};

use super::Renderer;
use super::scope::Env;
use crate::ast::{Branch, Capture, Expr, Kind, Scoped, Statement, Target};
use crate::limits::{Bounded, too_much_text};
use crate::objects::Namespace;
use crate::operators::{is_true, unpack};
use crate::output::Origin;
use crate::text::{escaped_if, markup_if, text_of};

/// How a run of statements ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Finished,
    Break,
    Continue,
}

impl Renderer<'_> {
    pub(super) fn go_to(&mut self, env: &Env, line: u32) {
        self.at = Origin { file: env.file.index, line };
    }

    pub(super) fn run(&mut self, env: &Env, body: &[Statement]) -> Result<Flow> {
        grow(|| {
            for statement in body {
                self.go_to(env, statement.line);
                self.spend(1)?;
                // Most statements are of these kinds, and the general case has a large frame to set up.
                match &statement.kind {
                    Kind::Text(..) | Kind::Print(_) | Kind::Call(..) | Kind::Block { .. }
                        if self.parent.is_some() => {}
                    Kind::Text(text, shape) => self.out.literal(text, *shape, self.at)?,
                    Kind::Print(expr) => self.print(env, expr)?,
                    kind => match self.statement(env, kind)? {
                        Flow::Finished => {}
                        leave => return Ok(leave),
                    },
                }
            }
            Ok(Flow::Finished)
        })
    }

    pub(super) fn run_scoped(&mut self, env: &Env, scoped: &Scoped) -> Result<Flow> {
        env.reset(scoped.scope);
        self.run(env, &scoped.body)
    }

    #[inline(never)]
    fn statement(&mut self, env: &Env, kind: &Kind) -> Result<Flow> {
        match kind {
            Kind::Text(text, shape) => self.out.literal(text, *shape, self.at)?,
            Kind::Print(expr) => self.print(env, expr)?,
            Kind::Do(expr) => drop(self.eval(env, expr)?),
            Kind::If(branches) => return self.branch(env, branches),
            Kind::For(items, index) => return self.for_tag(env, items, *index),
            Kind::Break => return Ok(Flow::Break),
            Kind::Continue => return Ok(Flow::Continue),
            Kind::Set(target, value) => self.set(env, target, value)?,
            Kind::Capture(capture) => return self.capture_tag(env, capture),
            Kind::With(bindings, inner) => return self.with_tag(env, bindings, inner),
            Kind::Autoescape(enabled, inner) => return self.autoescape_tag(env, enabled, inner),
            Kind::Macro(variable, index) => env.assign(*variable, self.define(env, *index)),
            Kind::Call(call, index) => self.call_tag(env, call, *index)?,
            Kind::Include { names, context, ignore_missing } => {
                self.include(env, names, *context, *ignore_missing)?
            }
            Kind::Import { name, context, imported } => self.import(env, name, *context, imported)?,
            Kind::Extends(name) => self.extend(env, name)?,
            Kind::Block { name, context } => self.block_tag(env, name, *context)?,
            Kind::Profile(label, body) => return self.profile_tag(env, label, body),
        }
        Ok(Flow::Finished)
    }

    fn print(&mut self, env: &Env, expr: &Expr) -> Result<()> {
        self.captured = None;
        let mut value = self.eval(env, expr)?;
        match &value {
            Value::Str(text) if !env.escape => return self.emit(text),
            Value::Int(number) => return self.emit(itoa::Buffer::new().format(*number)),
            _ => {}
        }
        if matches!(value, Value::List(_) | Value::Tuple(_) | Value::Dict(_) | Value::Set(_)) {
            let mut text = Bounded::default();
            self.environment.host.print(&value, &mut text).map_err(|_| too_much_text())?;
            value = text.0.into();
        }
        self.emit(&escaped_if(env.escape, &value)?)
    }

    /// Prints computed text, whose lines keep their origins if a macro or the like has just made them.
    pub(super) fn emit(&mut self, text: &str) -> Result<()> {
        self.out.value(text, self.at, self.captured.take().as_ref())
    }

    fn branch(&mut self, env: &Env, branches: &[Branch]) -> Result<Flow> {
        for branch in branches {
            self.at.line = branch.line;
            if is_true(&self.eval(env, &branch.test)?)? {
                return self.run(env, &branch.body);
            }
        }
        Ok(Flow::Finished)
    }

    fn set(&mut self, env: &Env, target: &Target, value: &Expr) -> Result<()> {
        let value = self.eval(env, value)?;
        self.assign(env, target, value)
    }

    pub(super) fn assign(&mut self, env: &Env, target: &Target, value: Value) -> Result<()> {
        match target {
            Target::Variable(variable) => env.assign(*variable, value),
            Target::Member(owner, name) => {
                let owner = self.variable(env, *owner);
                let Some(Namespace(members)) = owner.as_object() else {
                    return Err(Error::render("cannot assign attribute on non-namespace object"));
                };
                value.check_insertable(members.address())?;
                members.insert(name, self.spend_on(value)?);
            }
            // `for key, value in`, which is most loops.
            Target::Unpack(targets)
                if let ([Target::Variable(first), Target::Variable(second)], Value::Tuple(pair)) =
                    (&targets[..], &value)
                    && let [key, value] = &**pair =>
            {
                env.assign(*first, key.clone());
                env.assign(*second, value.clone());
            }
            Target::Unpack(targets) => {
                for (target, item) in targets.iter().zip(unpack(&value, targets.len())?) {
                    grow(|| self.assign(env, target, item))?;
                }
            }
        }
        Ok(())
    }

    fn capture_tag(&mut self, env: &Env, capture: &Capture) -> Result<Flow> {
        let at = self.at;
        let (flow, text) = self.capture(|renderer| renderer.run_scoped(env, &capture.inner))?;
        if flow != Flow::Finished {
            return Ok(flow);
        }
        self.at = at;
        let mut value = markup_if(env.escape, text);
        for filter in &capture.filters {
            value = self.filter_captured(|renderer| renderer.apply_filter(env, value, filter))?;
        }
        match (&capture.target, value) {
            (Some(target), Value::Str(text)) => {
                self.assign(env, target, markup_if(env.shared.autoescape.get(), text))?
            }
            (Some(target), value) => self.assign(env, target, value)?,
            (None, _) if self.parent.is_some() => {}
            (None, value) => self.emit(&text_of(&value)?)?,
        }
        Ok(flow)
    }

    fn with_tag(&mut self, env: &Env, bindings: &[(Target, Expr)], inner: &Scoped) -> Result<Flow> {
        env.reset(inner.scope);
        for (target, value) in bindings {
            self.set(env, target, value)?;
        }
        self.run(env, &inner.body)
    }

    fn autoescape_tag(&mut self, env: &Env, enabled: &Expr, inner: &Scoped) -> Result<Flow> {
        let mut env = env.clone();
        env.escape = is_true(&self.eval(&env, enabled)?)?;
        let before = env.shared.autoescape.replace(env.escape);
        let flow = self.run_scoped(&env, inner);
        env.shared.autoescape.set(before);
        flow
    }

    fn profile_tag(&mut self, env: &Env, label: &Expr, body: &[Statement]) -> Result<Flow> {
        let (label, start) = (self.eval(env, label)?, Instant::now());
        let flow = self.run(env, body)?;
        log_time("profile block", &label, start);
        Ok(flow)
    }
}

pub fn log_time(what: &str, label: &Value, start: Instant) {
    tracing::debug!("Time (in seconds) to render {what} '{label}': {}", start.elapsed().as_secs_f64());
}
