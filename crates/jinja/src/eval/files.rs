//! Loading, including and importing files.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Instant;

use brine_value::{Args, Result, Str, Value, repr};

use super::Renderer;
use super::scope::{Env, File, Layer, Layers, Shared};
use super::statement::log_time;
use crate::ast::{Expr, Imported, ScopeId};
use crate::objects::{Module, Reason, collect, require};
use crate::output::Origin;
use crate::{ErrorKind, FrameKind, Source, Template};

impl Renderer<'_> {
    pub(super) fn register(&mut self, template: Template, requested: Option<Str>) -> Rc<File> {
        let Template { name, code } = template;
        let index = self.sources.len() as u32;
        self.sources.push(Source { name: name.clone(), text: code.source.clone() });
        Rc::new(File { name, requested, index, code, module: RefCell::new(None) })
    }

    /// Jinja refuses a file that names an unknown filter or test outside any condition, before running it.
    pub(super) fn check_requirements(&mut self, file: &File) -> Result<()> {
        let Some(needed) = file.code.required.iter().find(|needed| !self.knows(needed.kind, &needed.name))
        else {
            return Ok(());
        };
        self.at = Origin { file: file.index, line: needed.line };
        let message = self.unknown(needed.kind, &needed.name) + ".";
        Err(self.raise_here(ErrorKind::Syntax, message))
    }

    fn find(&mut self, env: &Env, name: &Str, why: FrameKind) -> Result<Option<Rc<File>>> {
        let environment = self.environment;
        let key = environment.loader.resolve(name, &env.file.name);
        if let Some(known) = self.loaded.get(&key) {
            return Ok(Some(known.clone()));
        }
        let file = environment.loader.load(&key, &environment.globals)?.map(|source| {
            self.enter(why, |renderer| {
                let template = Template::parse(source.name, &source.text, &env.code().syntax);
                let template = template.map_err(|failure| renderer.raise(failure))?;
                let file = renderer.register(template, Some(name.clone()));
                renderer.check_requirements(&file).map(|()| file)
            })
        });
        let file = file.transpose()?;
        self.loaded.extend(file.clone().map(|file| (key, file)));
        Ok(file)
    }

    pub(super) fn load(&mut self, env: &Env, name: &Value, why: FrameKind) -> Result<Rc<File>> {
        let name = require(name)?.to_str().ok_or_else(|| name.expected("the name of a template"))?;
        self.find(env, &name, why)?.ok_or_else(|| self.raise_here(ErrorKind::NotFound, name.to_string()))
    }

    /// Runs a file's top level, and then that of each file that it extends.
    pub(super) fn run_file(&mut self, file: &Rc<File>, given: Layers) -> Result<Rc<Shared>> {
        let shared = Shared::new(given, vec![file.clone()]);
        self.run_top_level(file, &shared).map(|()| shared)
    }

    /// Runs `file` for its names and its output. Without context that is done only once.
    fn module(
        &mut self,
        env: &Env,
        file: &Rc<File>,
        context: Option<ScopeId>,
        why: FrameKind,
    ) -> Result<Value> {
        if let (None, Some((module, lines))) = (context, &*file.module.borrow()) {
            self.captured = Some(lines.clone());
            return Ok(module.clone());
        }
        let given = match context {
            Some(scope) => env.snapshot(scope),
            None => Layer::over(None, self.environment.globals.entries()),
        };
        let (shared, body) =
            self.enter(why, |renderer| renderer.capture(|renderer| renderer.run_file(file, given)))?;
        let name = file.requested.clone().unwrap_or_default();
        let module = Value::object(Module { name, exports: shared.exports(), body });
        if context.is_none() {
            file.module.replace(Some((module.clone(), self.captured.clone().unwrap_or_default())));
        }
        Ok(module)
    }

    pub(super) fn include(
        &mut self,
        env: &Env,
        names: &Expr,
        context: Option<ScopeId>,
        ignore_missing: bool,
    ) -> Result<()> {
        let names = self.eval(env, names)?;
        let candidates = match require(&names)? {
            Value::Str(_) | Value::Markup(_) => vec![names.clone()],
            _ if !names.is_truthy() => Vec::new(),
            _ => collect(&names)?,
        };
        let mut found =
            candidates.iter().filter_map(Value::to_str).map(|name| self.find(env, &name, FrameKind::Include));
        match (found.find_map(Result::transpose).transpose()?, context) {
            (Some(file), Some(scope)) => self
                .enter(FrameKind::Include, |renderer| renderer.run_file(&file, env.snapshot(scope)))
                .map(drop),
            (Some(file), None) => {
                let module = self.module(env, &file, None, FrameKind::Include)?;
                self.emit(&module.to_string())
            }
            (None, _) if ignore_missing => Ok(()),
            (None, _) => Err(self.raise_here(ErrorKind::NotFound, none_found(&names, &candidates))),
        }
    }

    pub(super) fn import(
        &mut self,
        env: &Env,
        name: &Expr,
        context: Option<ScopeId>,
        imported: &Imported,
    ) -> Result<()> {
        let (start, name) = (Instant::now(), self.eval(env, name)?);
        let file = self.load(env, &name, FrameKind::Import)?;
        let module = self.module(env, &file, context, FrameKind::Import)?;
        match imported {
            Imported::Module(variable) => env.assign_import(*variable, module),
            Imported::Data(variable, filter) => {
                let data =
                    self.filter_captured(|renderer| renderer.filter(env, filter, module, Args::default()))?;
                env.assign(*variable, data);
                log_time(filter, &name, start);
            }
            Imported::Names(names) => {
                for (name, variable) in names {
                    let value = module.as_object::<Module>().and_then(|module| module.exports.get(&**name));
                    env.assign_import(
                        *variable,
                        value.unwrap_or_else(|| self.not_exported(env, &file, &module, name)),
                    );
                }
            }
        }
        Ok(())
    }

    fn not_exported(&mut self, env: &Env, file: &File, module: &Value, name: &Str) -> Value {
        self.miss = Some(super::Miss::Member(module.clone(), name.clone()));
        let importer =
            env.file.requested.as_deref().map(|name| format!(" in {}", repr::text(name))).unwrap_or_default();
        self.undefined(Reason::Other(format!(
            "the template {:?} (imported on line {}{importer}) does not export the requested name '{name}'",
            Value::from(file.requested.clone()),
            self.at.line,
        )))
    }
}

fn none_found(names: &Value, candidates: &[Value]) -> String {
    let shown = |name: &Value| require(name).map_or_else(|error| error.message, Value::to_string);
    match names.as_str() {
        Some(name) => name.into(),
        None if candidates.is_empty() => "Tried to select from an empty list of templates.".into(),
        None => format!(
            "none of the templates given were found: {}",
            Vec::from_iter(candidates.iter().map(shown)).join(", ")
        ),
    }
}
