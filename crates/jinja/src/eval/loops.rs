//! `for` loops. A loop's filter runs just before each item's turn, so it sees what the body has done.

use std::sync::Arc;

use brine_value::{Args, Error, Object, Result, Str, Value};

use super::Renderer;
use super::scope::Env;
use super::statement::Flow;
use crate::FrameKind;
use crate::ast::{Expr, Loop};
use crate::limits::check_items;
use crate::objects::{Items, LoopState, Reason};
use crate::operators::is_true;

impl Renderer<'_> {
    pub(super) fn for_tag(&mut self, env: &Env, items: &Expr, index: usize) -> Result<Flow> {
        let items = self.eval(env, items)?;
        match &env.code().loops[index] {
            spec if spec.recursive => self.iterate(&env.inner(spec.scope), index, &items, 0),
            _ => self.iterate(env, index, &items, 0),
        }
    }

    /// `loop(items)`.
    pub(super) fn recurse(&mut self, state: &LoopState, args: Args) -> Result<Str> {
        let ([items], []) = args.bind("LoopContext.__call__", ["iterable"], [])?;
        let source =
            state.source.map(|(closure, index)| self.kept(closure).map(|env| (env, index))).transpose()?;
        let Some((env, index)) = source.filter(|(env, index)| env.code().loops[*index].recursive) else {
            return Err(Error::type_error(
                "The loop must have the 'recursive' marker to be called recursively.",
            ));
        };
        let sibling = env.again(env.code().loops[index].scope);
        let depth = state.depth + 1;
        self.enter(FrameKind::Call, |renderer| {
            Ok(renderer.capture(|renderer| renderer.iterate(&sibling, index, &items, depth))?.1)
        })
    }

    fn iterate(&mut self, env: &Env, index: usize, items: &Value, depth: usize) -> Result<Flow> {
        let spec = &env.code().loops[index];
        let mut items = Items::of(items)?;
        let completed_a_pass = match spec.cursor {
            None => self.passes(env, spec, None, |renderer| renderer.accepted(env, spec, || items.pull()))?,
            Some(_) => {
                let source = (spec.recursive || spec.filter.is_some()).then(|| (self.keep(env), index));
                let state = Arc::new(LoopState::new(items, depth, source));
                self.passes(env, spec, Some(Value::Object(state.clone())), |renderer| {
                    let waiting = state.progress.lock().ahead.pop_front();
                    let item = match waiting {
                        Some(item) => Some(item),
                        None => renderer.accepted(env, spec, || state.progress.lock().items.pull())?,
                    };
                    Ok(item.inspect(|item| state.advance(item.clone())))
                })?
            }
        };
        match &spec.otherwise {
            Some(otherwise) if !completed_a_pass => self.run_scoped(env, otherwise),
            _ => Ok(Flow::Finished),
        }
    }

    /// Runs the body for each item. Jinja skips `else` only if a pass has reached the body's end.
    fn passes(
        &mut self,
        env: &Env,
        spec: &Loop,
        cursor: Option<Value>,
        mut next: impl FnMut(&mut Self) -> Result<Option<Value>>,
    ) -> Result<bool> {
        let mut completed = false;
        loop {
            self.go_to(env, spec.line);
            let Some(item) = next(self)? else { return Ok(completed) };
            env.reset(spec.each.scope);
            self.assign(env, &spec.target, item)?;
            if let (Some(variable), Some(cursor)) = (spec.cursor, &cursor) {
                env.assign(variable, cursor.clone());
            }
            match self.run(env, &spec.each.body)? {
                Flow::Finished => completed = true,
                Flow::Continue => {}
                Flow::Break => return Ok(completed),
            }
        }
    }

    /// The next item that passes the loop's filter.
    fn accepted(
        &mut self,
        env: &Env,
        spec: &Loop,
        mut pull: impl FnMut() -> Result<Option<Value>>,
    ) -> Result<Option<Value>> {
        while let Some(item) = pull()? {
            self.spend(1)?;
            let Some((target, test)) = &spec.filter else { return Ok(Some(item)) };
            self.assign(env, target, item.clone())?;
            if is_true(&self.eval(env, test)?)? {
                return Ok(Some(item));
            }
        }
        Ok(None)
    }

    /// Takes one more item before its turn, if there is one.
    fn look_ahead(&mut self, state: &LoopState) -> Result<bool> {
        let pull = || state.progress.lock().items.pull();
        let item = match state.source {
            None => pull()?,
            Some((closure, index)) => {
                let env = self.kept(closure)?;
                self.deeper(|renderer| renderer.accepted(&env, &env.code().loops[index], pull))?
            }
        };
        let (mut progress, found) = (state.progress.lock(), item.is_some());
        progress.ahead.extend(item);
        check_items(progress.ahead.len()).map(|_| found)
    }

    fn next_item(&mut self, state: &LoopState) -> Result<Option<Value>> {
        if state.progress.lock().ahead.is_empty() {
            self.look_ahead(state)?;
        }
        Ok(state.progress.lock().ahead.front().cloned())
    }

    pub(super) fn loop_length(&mut self, state: &LoopState) -> Result<usize> {
        if let Some(length) = state.progress.lock().length {
            return Ok(length);
        }
        while self.look_ahead(state)? {}
        let mut progress = state.progress.lock();
        let length = progress.index + progress.ahead.len();
        Ok(*progress.length.insert(length))
    }

    pub(super) fn loop_attribute(
        &mut self,
        this: &Value,
        state: &LoopState,
        name: &str,
    ) -> Result<Option<Value>> {
        let left = |length: usize| length.saturating_sub(state.progress.lock().index);
        let none = |which: &str| Reason::Other(format!("there is no {which} item"));
        Ok(Some(match name {
            "last" => self.next_item(state)?.is_none().into(),
            "length" => self.loop_length(state)?.into(),
            "revindex" => (left(self.loop_length(state)?) + 1).into(),
            "revindex0" => left(self.loop_length(state)?).into(),
            "nextitem" => self.next_item(state)?.unwrap_or_else(|| self.undefined(none("next"))),
            "previtem" => {
                state.progress.lock().previous.clone().unwrap_or_else(|| self.undefined(none("previous")))
            }
            _ => return Ok(state.attribute(name).or_else(|| LoopState::method(this, name))),
        }))
    }
}
