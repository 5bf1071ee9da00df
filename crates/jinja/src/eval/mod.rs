//! Runs parsed templates.
//!
//! Everything here fails with the plain error of values. The renderer always knows which line it is
//! on, and `failure` adds that and the chain of calls while the error passes outward.

mod access;
mod calls;
mod expression;
mod failure;
mod files;
mod inheritance;
mod loops;
mod memory;
mod scope;
mod statement;

use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};

use brine_value::{Result, Str, Value};
use foldhash::HashMap;

use crate::limits::{MAX_RECURSION, MAX_STEPS};
use crate::objects::{Handle, Reason, Undefined};
use crate::output::{Lines, Origin, Output};
use crate::{Environment, Error, FrameKind, LineMap, Rendered, Source, Template};
use failure::Miss;
use scope::{Env, File, Layer};

/// The steps that a call, an include or a kept scope counts for.
const CALL_STEPS: u64 = 16;
/// How often the host is asked whether to go on.
const STEPS_BETWEEN_CHECKS: u64 = 4096;

pub fn render(template: &Template, environment: &Environment<'_>) -> crate::Result<Rendered> {
    let mut renderer = Renderer::new(environment);
    let file = renderer.register(template.clone(), None);
    let globals = Layer::over(None, environment.globals.entries());
    let names = Layer::over(globals, environment.variables.entries());
    match renderer.check_requirements(&file).and_then(|()| renderer.run_file(&file, names)) {
        Ok(_) => {
            let Renderer { out, sources, .. } = renderer;
            Ok(Rendered { text: out.text.0, lines: LineMap { files: sources, lines: out.lines } })
        }
        Err(error) => Err(renderer.locate(&error)),
    }
}

struct Renderer<'a> {
    environment: &'a Environment<'a>,
    /// Tells this render's handles from those of another.
    id: u64,
    closures: Vec<Env>,
    /// Every file so far, indexed by [`Origin::file`].
    sources: Vec<Source>,
    loaded: HashMap<Str, Rc<File>>,
    out: Output,
    /// The lines of the latest output that was turned into a value.
    captured: Option<Lines>,
    /// Set once the running top level has met `extends`, after which it prints nothing.
    parent: Option<(Rc<File>, Origin)>,
    at: Origin,
    depth: usize,
    steps: u64,
    next_check: u64,
    memory: memory::Gauge,
    miss: Option<Miss>,
    /// The line of its input on which a filter has just failed.
    blamed: Option<u32>,
    failure: Option<Box<Error>>,
}

impl<'a> Renderer<'a> {
    fn new(environment: &'a Environment<'a>) -> Self {
        static RENDERS: AtomicU64 = AtomicU64::new(0);
        Self {
            environment,
            id: RENDERS.fetch_add(1, Ordering::Relaxed),
            closures: Vec::new(),
            sources: Vec::new(),
            loaded: HashMap::default(),
            out: Output::roomy(environment.maps_lines),
            captured: None,
            parent: None,
            at: Origin { file: 0, line: 1 },
            depth: 0,
            steps: 0,
            next_check: STEPS_BETWEEN_CHECKS,
            memory: memory::Gauge::default(),
            miss: None,
            blamed: None,
            failure: None,
        }
    }

    fn undefined(&self, reason: Reason) -> Value {
        Value::object(Undefined { reason, strict: !self.environment.allow_undefined })
    }

    fn spend(&mut self, steps: u64) -> Result<()> {
        self.steps += steps;
        if self.steps > self.next_check { self.check() } else { Ok(()) }
    }

    #[cold]
    fn check(&mut self) -> Result<()> {
        if self.steps > MAX_STEPS {
            return Err(brine_value::Error::limit(format!(
                "the template runs for more than {MAX_STEPS} steps"
            )));
        }
        self.memory.count(STEPS_BETWEEN_CHECKS + self.steps - self.next_check)?;
        self.next_check = MAX_STEPS.min(self.steps + STEPS_BETWEEN_CHECKS);
        self.environment.host.proceed()
    }

    /// Counts the work of making or searching `value`, and passes it on.
    fn spend_on(&mut self, value: Value) -> Result<Value> {
        self.spend(weight(&value))?;
        Ok(value)
    }

    /// Keeps a scope for a macro or the like to come back to.
    fn keep(&mut self, env: &Env) -> Handle {
        if !self.closures.last().is_some_and(|last| last.is_same(env)) {
            self.steps += CALL_STEPS;
            self.closures.push(env.clone());
        }
        Handle { render: self.id, index: self.closures.len() - 1 }
    }

    fn kept(&self, handle: Handle) -> Result<Env> {
        let env = self.closures.get(handle.index).filter(|_| handle.render == self.id);
        env.cloned().ok_or_else(Handle::out_of_reach)
    }

    fn deeper<T>(&mut self, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= MAX_RECURSION {
            let message = format!(
                "maximum recursion depth exceeded: more than {MAX_RECURSION} nested calls and includes"
            );
            return Err(brine_value::Error::limit(message));
        }
        self.depth += 1;
        let result = brine_value::grow(|| run(self));
        self.depth -= 1;
        result
    }

    /// Runs other template code on behalf of the current line.
    fn enter<T>(&mut self, kind: FrameKind, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.spend(CALL_STEPS)?;
        let (from, parent) = (self.at, self.parent.take());
        let result =
            self.deeper(|renderer| run(renderer).inspect_err(|error| renderer.add_frame(error, kind, from)));
        (self.at, self.parent) = (from, parent);
        result
    }

    /// Gives what `run` prints instead of printing it.
    fn capture<T>(&mut self, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, Str)> {
        let (outer, parent) = (std::mem::take(&mut self.out), self.parent.take());
        let result = run(self);
        let inner = std::mem::replace(&mut self.out, outer);
        (self.captured, self.parent) = (Some(inner.lines), parent);
        let result = result?;
        self.spend(inner.text.0.len() as u64 / BYTES_PER_STEP)?;
        Ok((result, inner.text.0.into()))
    }
}

const BYTES_PER_STEP: u64 = 1024;
const ITEMS_PER_STEP: u64 = 32;

fn weight(value: &Value) -> u64 {
    match value {
        Value::Str(text) | Value::Markup(text) => text.len() as u64 / BYTES_PER_STEP,
        Value::Bytes(bytes) => bytes.len() as u64 / BYTES_PER_STEP,
        Value::BigInt(number) => number.bits() / 64,
        Value::List(list) => list.len() as u64 / ITEMS_PER_STEP,
        Value::Tuple(items) => items.len() as u64 / ITEMS_PER_STEP,
        _ => 0,
    }
}
