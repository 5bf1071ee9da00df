//! `extends`, blocks, `self` and `super`.

use std::rc::Rc;

use brine_value::{Args, Error, Result, Str, Value};

use super::Renderer;
use super::scope::{Env, File, Shared};
use crate::FrameKind;
use crate::ast::{Expr, Routine, ScopeId};
use crate::objects::{BlockRef, Blocks, Handle, Reason};

/// The file whose definition of a block comes after `level` others that override it.
fn definer(shared: &Shared, name: &str, level: usize) -> Option<Rc<File>> {
    shared.lineage.borrow().iter().filter(|file| file.code.blocks.contains_key(name)).nth(level).cloned()
}

impl Renderer<'_> {
    fn start(&mut self, file: &Rc<File>, shared: &Rc<Shared>, routine: &Routine) -> Env {
        let env = Env::new(file.clone(), shared.clone(), routine.inner.scope);
        if let Some(variable) = routine.this {
            env.assign(variable, Value::object(Blocks(self.keep(&env))));
        }
        env
    }

    pub(super) fn run_top_level(&mut self, file: &Rc<File>, shared: &Rc<Shared>) -> Result<()> {
        let env = self.start(file, shared, &file.code.root);
        self.run(&env, &file.code.root.inner.body)?;
        let Some((parent, at)) = self.parent.take() else { return Ok(()) };
        self.at = at;
        self.enter(FrameKind::Extends, |renderer| renderer.run_top_level(&parent, shared))
    }

    pub(super) fn extend(&mut self, env: &Env, name: &Expr) -> Result<()> {
        if self.parent.is_some() {
            return Err(Error::render("extended multiple times"));
        }
        let name = self.eval(env, name)?;
        let parent = self.load(env, &name, FrameKind::Extends)?;
        env.shared.lineage.borrow_mut().push(parent.clone());
        self.parent = Some((parent, self.at));
        Ok(())
    }

    pub(super) fn block_tag(&mut self, env: &Env, name: &Str, context: Option<ScopeId>) -> Result<()> {
        let required = env.code().blocks.get(name).is_some_and(|block| block.required);
        if required && definer(&env.shared, name, 1).is_none() {
            return Err(Error::render(format!("Required block '{name}' not found")));
        }
        let Some(scope) = context else { return self.run_block(&env.shared, name, 0) };
        let derived = Shared::new(env.snapshot(scope), env.shared.lineage.borrow().clone());
        derived.autoescape.set(env.shared.autoescape.get());
        self.run_block(&derived, name, 0)
    }

    fn run_block(&mut self, shared: &Rc<Shared>, name: &Str, level: usize) -> Result<()> {
        let Some(file) = definer(shared, name, level) else { return Ok(()) };
        let block = &file.code.blocks[name];
        let env = self.start(&file, shared, &block.routine);
        if let Some(variable) = block.parent {
            let closure = self.keep(&env);
            env.assign(variable, self.parent_block(closure, name, level)?);
        }
        self.enter(FrameKind::Call, |renderer| renderer.run(&env, &block.routine.inner.body)).map(drop)
    }

    pub(super) fn call_block(&mut self, block: &BlockRef, args: Args) -> Result<Str> {
        args.bind("BlockReference.__call__", [], [])?;
        let env = self.kept(block.closure)?;
        Ok(self.capture(|renderer| renderer.run_block(&env.shared, &block.name, block.level))?.1)
    }

    pub(super) fn block(&self, closure: Handle, name: &Str, level: usize) -> Result<Option<Value>> {
        let defined = definer(&self.kept(closure)?.shared, name, level);
        Ok(defined.map(|_| Value::object(BlockRef { closure, name: name.clone(), level })))
    }

    pub(super) fn parent_block(&self, closure: Handle, name: &Str, level: usize) -> Result<Value> {
        let missing = || self.undefined(Reason::Other(format!("there is no parent block called '{name}'.")));
        Ok(self.block(closure, name, level + 1)?.unwrap_or_else(missing))
    }
}
