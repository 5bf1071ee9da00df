//! Calls of functions, macros, filters and tests.

use brine_text::methods;
use brine_value::{Args, Dict, Error, Result, Str, Value, grow, repr};

use super::failure::Miss;
use super::scope::Env;
use super::{Renderer, weight};
use crate::ast::{Applied, Call, Expr, Macro};
use crate::limits::{check_items, check_text};
use crate::objects::{BlockRef, LoopState, MacroRef, Module, Reason};
use crate::text::{self, markup_if, text_of};
use crate::{Context, ContextFunction, Filter, FrameKind, NameKind, Test, builtins};

impl Renderer<'_> {
    pub(super) fn define(&mut self, env: &Env, index: usize) -> Value {
        Value::object(MacroRef { code: env.file.code.clone(), index, closure: self.keep(env) })
    }

    pub(super) fn call_tag(&mut self, env: &Env, call: &Call, index: usize) -> Result<()> {
        let caller = self.define(env, index);
        let result = self.call_expression(env, call, Some(caller))?;
        self.emit(&text_of(&result)?)
    }

    pub(super) fn call_expression(&mut self, env: &Env, call: &Call, caller: Option<Value>) -> Result<Value> {
        // A built-in method is called on its owner, without making a bound method first.
        let (subject, method) = match &call.callee {
            Expr::Attribute(owner, name) => match self.eval(env, owner)? {
                owner if methods::has(&owner, name) => (owner, Some(name)),
                owner => (self.attribute(&owner, name)?, None),
            },
            callee => (self.eval(env, callee)?, None),
        };
        let mut args = match (&subject, call.arguments.lone()) {
            (Value::Object(object), Some(text @ (Expr::Concat(_) | Expr::Filter(_))))
                if method.is_none() && object.ignores_text() =>
            {
                Args::new([self.unread(env, text)?])
            }
            _ => self.arguments(env, &call.arguments)?,
        };
        args.keywords.extend(caller.map(|caller| ("caller".into(), caller)));
        let result = match method {
            Some(name) => {
                let result = methods::call(&subject, name, args)?;
                check_items(subject.as_list().map_or(0, |list| list.len()))?;
                result
            }
            None => self.call(env, &subject, args)?,
        };
        self.accept(result)
    }

    /// Has the effects and the errors of `expr`, but leaves out text that is dear to make, and so the limits on
    /// that. Formulas write their settings as YAML for the debug log, again and again.
    fn unread(&mut self, env: &Env, expr: &Expr) -> Result<Value> {
        grow(|| match expr {
            Expr::Concat(parts) => {
                let parts = parts.iter().map(|part| self.unread(env, part)).collect::<Result<Vec<_>>>()?;
                self.spend_on(text::join(&parts, None, env.escape)?)
            }
            Expr::Filter(parts) if &*parts.1.name == "indent" => {
                self.unread(env, &parts.0).and_then(|text| self.apply_filter(env, text, &parts.1))
            }
            Expr::Filter(parts) if let Some(hollow) = self.environment.host.hollow_filter(&parts.1.name) => {
                let (value, args) = (self.eval(env, &parts.0)?, self.arguments(env, &parts.1.arguments)?);
                self.spend(1 + weight(&value))?;
                hollow(&mut Running { renderer: self, env }, value, args)
            }
            _ => self.eval(env, expr),
        })
    }

    /// Counts and checks the text that code outside the renderer has made, not merely looked up.
    fn accept(&mut self, result: Value) -> Result<Value> {
        match &result {
            Value::Str(text) | Value::Markup(text) if text.is_unshared() => {
                check_text(text.len())?;
                self.spend_on(result)
            }
            // A container may be new or old, so it costs no steps, but it is a reason to look at memory.
            Value::Dict(dict) => {
                self.memory.count(dict.len() as u64 / super::ITEMS_PER_STEP).map(|()| result)
            }
            _ => self.memory.count(weight(&result)).map(|()| result),
        }
    }

    fn call(&mut self, env: &Env, callee: &Value, args: Args) -> Result<Value> {
        let text = match callee {
            _ if let Some(called) = callee.as_object::<MacroRef>() => self.call_macro(called, args)?,
            _ if let Some(state) = callee.as_object::<LoopState>() => self.recurse(state, args)?,
            _ if let Some(block) = callee.as_object::<BlockRef>() => self.call_block(block, args)?,
            _ if let Some(ContextFunction(function)) = callee.as_object() => {
                return function(&mut Running { renderer: self, env }, args);
            }
            Value::Object(object) => return object.call(args),
            _ => return Err(Error::type_error(format!("'{}' object is not callable", callee.type_name()))),
        };
        Ok(markup_if(env.shared.autoescape.get(), text))
    }

    fn call_macro(&mut self, called: &MacroRef, args: Args) -> Result<Str> {
        let definition = called.definition();
        let env = self.kept(called.closure)?.inner(definition.inner.scope);
        self.bind(&env, definition, args)?;
        self.enter(FrameKind::Call, |renderer| {
            renderer.go_to(&env, definition.line);
            renderer.fill_defaults(&env, definition)?;
            Ok(renderer.capture(|renderer| renderer.run(&env, &definition.inner.body))?.1)
        })
    }

    fn bind(&self, env: &Env, definition: &Macro, mut args: Args) -> Result<()> {
        let fail = |problem: String| {
            let name = Value::from(definition.name.clone());
            Err(Error::type_error(format!("macro {name:?} {problem}")))
        };
        let mut positional = std::mem::take(&mut args.positional).into_iter();
        for parameter in &definition.parameters {
            if let Some(value) = positional.next().or_else(|| args.take(&parameter.name)) {
                env.assign(parameter.variable, value);
            }
        }
        if let Some(variable) = definition.caller {
            let caller = args.take("caller").filter(|caller| !caller.is_none());
            env.assign(
                variable,
                caller.unwrap_or_else(|| self.undefined(Reason::Other("No caller defined".into()))),
            );
        }
        match (definition.kwargs, args.keywords.first()) {
            (Some(variable), _) => env.assign(variable, args.keywords_dict().into()),
            (None, Some(_)) if args.keywords.iter().any(|(name, _)| &**name == "caller") => {
                return fail(
                    "was invoked with two values for the special caller argument. This is most likely a bug."
                        .into(),
                );
            }
            (None, Some((name, _))) => {
                return fail(format!("takes no keyword argument {}", repr::text(name)));
            }
            (None, None) => {}
        }
        match definition.varargs {
            Some(variable) => env.assign(variable, Value::tuple(positional)),
            None if positional.len() == 0 => {}
            None => return fail(format!("takes not more than {} argument(s)", definition.parameters.len())),
        }
        Ok(())
    }

    fn fill_defaults(&mut self, env: &Env, definition: &Macro) -> Result<()> {
        for parameter in
            definition.parameters.iter().filter(|parameter| env.local(parameter.variable).is_none())
        {
            let value = match &parameter.default {
                Some(default) => self.eval(env, default)?,
                None => {
                    self.undefined(Reason::Other(format!("parameter '{}' was not provided", parameter.name)))
                }
            };
            env.assign(parameter.variable, value);
        }
        Ok(())
    }

    fn find_filter(&self, name: &str) -> Option<Filter> {
        self.environment.host.filter(name).or_else(|| builtins::filter(name))
    }

    fn find_test(&self, name: &str) -> Option<Test> {
        self.environment.host.test(name).or_else(|| builtins::test(name))
    }

    pub(super) fn knows(&self, kind: NameKind, name: &str) -> bool {
        match kind {
            NameKind::Filter => self.find_filter(name).is_some(),
            NameKind::Test => self.find_test(name).is_some(),
            NameKind::Global => {
                self.environment.host.global(name).or_else(|| builtins::global(name)).is_some()
            }
        }
    }

    /// The start of the message for a filter or a test that does not exist.
    pub(super) fn unknown(&mut self, kind: NameKind, name: &str) -> String {
        self.miss = Some(Miss::Applied(kind, name.into()));
        format!("No {} named {}", if kind == NameKind::Test { "test" } else { "filter" }, repr::text(name))
    }

    pub(super) fn apply_filter(&mut self, env: &Env, value: Value, filter: &Applied) -> Result<Value> {
        let args = self.arguments(env, &filter.arguments)?;
        self.filter(env, &filter.name, value, args)
    }

    pub(super) fn filter(&mut self, env: &Env, name: &str, value: Value, args: Args) -> Result<Value> {
        let Some(filter) = self.find_filter(name) else {
            return Err(Error::render(self.unknown(NameKind::Filter, name) + " found."));
        };
        // The filters that parse a file take an imported one as its text.
        let value = match value.as_object::<Module>() {
            Some(module) if name.starts_with("load_") => module.body.clone().into(),
            _ => value,
        };
        if let (Some(state), "length" | "count") = (value.as_object::<LoopState>(), name) {
            return self.loop_length(state).map(Value::from);
        }
        let is_quick = matches!(name, "default" | "d" | "length" | "count" | "first" | "last");
        self.spend(1 + if is_quick { 0 } else { weight(&value) })?;
        let result = filter(&mut Running { renderer: self, env }, value, args)?;
        self.accept(result)
    }

    pub(super) fn test(&mut self, env: &Env, name: &str, value: Value, args: Args) -> Result<bool> {
        let Some(test) = self.find_test(name) else {
            return Err(Error::render(self.unknown(NameKind::Test, name) + " found."));
        };
        self.spend(1)?;
        test(&mut Running { renderer: self, env }, value, args)
    }
}

struct Running<'r, 'a> {
    renderer: &'r mut Renderer<'a>,
    env: &'r Env,
}

impl Running<'_, '_> {
    fn check_known(&mut self, kind: NameKind, name: &str) -> Result<()> {
        if self.knows(kind, name) {
            Ok(())
        } else {
            Err(Error::render(self.renderer.unknown(kind, name) + "."))
        }
    }
}

impl Context for Running<'_, '_> {
    fn filter(&mut self, name: &str, value: Value, args: Args) -> Result<Value> {
        self.check_known(NameKind::Filter, name)?;
        // `map` can be told to apply `map`, and so on as deep as its arguments go.
        self.renderer.deeper(|renderer| renderer.filter(self.env, name, value, args))
    }

    fn test(&mut self, name: &str, value: Value, args: Args) -> Result<bool> {
        self.check_known(NameKind::Test, name)?;
        self.renderer.test(self.env, name, value, args)
    }

    fn call(&mut self, callee: &Value, args: Args) -> Result<Value> {
        self.renderer.call(self.env, callee, args)
    }

    fn attribute(&mut self, value: &Value, name: &str) -> Result<Value> {
        self.renderer.attribute(value, &name.into())
    }

    fn item(&mut self, value: &Value, key: &Value) -> Result<Value> {
        self.renderer.item(value, key)
    }

    fn undefined(&self, message: &str) -> Value {
        self.renderer.undefined(Reason::Other(message.into()))
    }

    fn autoescape(&self) -> bool {
        self.env.shared.autoescape.get()
    }

    fn newline(&self) -> &str {
        &self.env.code().syntax.newline_sequence
    }

    fn knows(&self, kind: NameKind, name: &str) -> bool {
        self.renderer.knows(kind, name)
    }

    fn blame_line(&mut self, line: u32) {
        self.renderer.blamed = Some(line);
    }

    fn variables(&self) -> Dict {
        self.env.shared.all()
    }
}
