//! Expressions.

use brine_value::{Args, Dict, Error, Map, Result, Value, grow};

use super::failure::Miss;
use super::scope::Env;
use super::{Renderer, weight};
use crate::ast::{Arguments, Arithmetic, Comparison, Expr, VariableId};
use crate::objects::{Reason, collect, is_iterable, require};
use crate::operators::{self, is_true};
use crate::{builtins, text};

/// Repetition makes large values from small ones, so it counts for more than copying does.
const REPETITION_FACTOR: u64 = 32;

impl Renderer<'_> {
    #[inline]
    pub(super) fn eval(&mut self, env: &Env, expr: &Expr) -> Result<Value> {
        match expr {
            Expr::Constant(value) => Ok(value.clone()),
            Expr::Variable(variable) => Ok(self.variable(env, *variable)),
            _ => grow(|| self.compound(env, expr)),
        }
    }

    #[inline(never)]
    fn compound(&mut self, env: &Env, expr: &Expr) -> Result<Value> {
        match expr {
            Expr::Constant(_) | Expr::Variable(_) => self.eval(env, expr),
            Expr::List(items) => Ok(Value::List(self.eval_all(env, items)?.into())),
            Expr::Tuple(items) => self.eval_all(env, items).map(Value::tuple),
            Expr::Dict(entries) => self.dict(env, entries),
            Expr::Attribute(owner, name) => {
                self.eval(env, owner).and_then(|owner| self.attribute(&owner, name))
            }
            Expr::Item(parts) => self.eval_each(env, parts).and_then(|[owner, key]| self.item(&owner, &key)),
            Expr::Slice(parts) => {
                let [owner, bounds @ ..] = self.eval_each(env, parts)?;
                self.spend_on(operators::slice(&owner, &bounds)?)
            }
            Expr::Call(call) => self.call_expression(env, call, None),
            Expr::Filter(parts) => {
                self.eval(env, &parts.0).and_then(|value| self.apply_filter(env, value, &parts.1))
            }
            Expr::Test(parts) => {
                let (value, args) = (self.eval(env, &parts.0)?, self.arguments(env, &parts.1.arguments)?);
                self.test(env, &parts.1.name, value, args).map(Value::Bool)
            }
            Expr::Not(operand) => Ok(Value::Bool(!is_true(&self.eval(env, operand)?)?)),
            Expr::Negative(operand) => operators::negative(&self.eval(env, operand)?),
            Expr::Positive(operand) => operators::positive(&self.eval(env, operand)?),
            Expr::Arithmetic(operator, operands) => self.arithmetic(env, *operator, operands),
            Expr::And(operands) => self.short_circuit(env, operands, false),
            Expr::Or(operands) => self.short_circuit(env, operands, true),
            Expr::Concat(parts) => {
                let parts = self.eval_all(env, parts)?;
                self.spend_on(text::join(&parts, None, env.escape)?)
            }
            Expr::Compare(first, rest) => self.compare(env, first, rest).map(Value::Bool),
            Expr::Conditional(parts) => {
                let [test, then, otherwise] = &**parts;
                let chosen = if is_true(&self.eval(env, test)?)? { then } else { otherwise };
                self.eval(env, chosen)
            }
        }
    }

    pub(super) fn variable(&mut self, env: &Env, id: VariableId) -> Value {
        env.local(id).unwrap_or_else(|| self.outer_variable(env, id))
    }

    #[inline(never)]
    fn outer_variable(&mut self, env: &Env, id: VariableId) -> Value {
        let variable = &env.code().variables[id];
        let outside = |name: &str| {
            env.shared
                .get(name)
                .or_else(|| self.environment.host.global(name))
                .or_else(|| builtins::global(name))
        };
        variable.from_context.then(|| outside(&variable.name)).flatten().unwrap_or_else(|| {
            self.miss = Some(Miss::Variable(env.clone(), variable.name.clone()));
            self.undefined(Reason::Variable(variable.name.clone()))
        })
    }

    fn eval_all(&mut self, env: &Env, exprs: &[Expr]) -> Result<Vec<Value>> {
        let mut values = Vec::with_capacity(exprs.len());
        for expr in exprs {
            values.push(self.eval(env, expr)?);
        }
        Ok(values)
    }

    fn eval_each<const N: usize>(&mut self, env: &Env, exprs: &[Expr; N]) -> Result<[Value; N]> {
        let mut values = [const { Value::None }; N];
        for (value, expr) in values.iter_mut().zip(exprs) {
            *value = self.eval(env, expr)?;
        }
        Ok(values)
    }

    fn dict(&mut self, env: &Env, entries: &[[Expr; 2]]) -> Result<Value> {
        let mut map = Map::with_capacity(entries.len());
        for entry in entries {
            let [key, value] = self.eval_each(env, entry)?;
            key.check_hashable()?;
            map.insert(key, value);
        }
        Ok(Dict::from_map(map, false).into())
    }

    fn arithmetic(&mut self, env: &Env, operator: Arithmetic, operands: &[Expr; 2]) -> Result<Value> {
        let [left, right] = self.eval_each(env, operands)?;
        let result = operator.apply(&left, &right)?;
        self.spend(weight(&result) * if operator == Arithmetic::Multiply { REPETITION_FACTOR } else { 1 })?;
        Ok(result)
    }

    fn short_circuit(&mut self, env: &Env, [left, right]: &[Expr; 2], stop_at: bool) -> Result<Value> {
        let left = self.eval(env, left)?;
        if is_true(&left)? == stop_at { Ok(left) } else { self.eval(env, right) }
    }

    fn compare(&mut self, env: &Env, first: &Expr, rest: &[(Comparison, Expr)]) -> Result<bool> {
        let mut left = self.eval(env, first)?;
        for (comparison, right) in rest {
            let right = self.eval(env, right).and_then(|right| self.spend_on(right))?;
            if !comparison.apply(&left, &right)? {
                return Ok(false);
            }
            left = right;
        }
        Ok(true)
    }

    pub(super) fn arguments(&mut self, env: &Env, arguments: &Arguments) -> Result<Args> {
        let mut args = Args { positional: self.eval_all(env, &arguments.positional)?, keywords: Vec::new() };
        if let Some(more) = &arguments.more_positional {
            let more = self.eval(env, more)?;
            if !is_iterable(&more) {
                return Err(Error::type_error(format!(
                    "Value after * must be an iterable, not {}",
                    more.type_name()
                )));
            }
            args.positional.extend(collect(&more)?);
        }
        for (name, value) in &arguments.keywords {
            args.keywords.push((name.clone(), self.eval(env, value)?));
        }
        if let Some(more) = &arguments.more_keywords {
            add_keywords(&mut args, &self.eval(env, more)?)?;
        }
        Ok(args)
    }
}

fn add_keywords(args: &mut Args, more: &Value) -> Result<()> {
    let Value::Dict(dict) = require(more)? else {
        return Err(Error::type_error(format!(
            "argument after ** must be a mapping, not {}",
            more.type_name()
        )));
    };
    if let Some((name, _)) = args.keywords.iter().find(|(name, _)| dict.contains(&**name)) {
        return Err(Error::type_error(format!("got multiple values for keyword argument '{name}'")));
    }
    for (name, value) in dict.entries().iter() {
        args.keywords.push((
            name.to_str().ok_or_else(|| Error::type_error("keywords must be strings"))?,
            value.clone(),
        ));
    }
    Ok(())
}
