//! `json_query`. The `jmespath` crate parses; its evaluator would sort the keys of every dict.

mod functions;

use std::cell::Cell;
use std::cmp::Ordering;

use brine_text::json;
use brine_text::methods::MAX_ITEMS;
use brine_value::{Dict, Error, Result, Value, grow};
use jmespath::ast::{Ast, Comparator};

use crate::argument::Text;

filters! {
    "json_query" => query(expr),
}

/// The longest expression, in bytes. The parser recurses at most once for each.
const MAX_EXPRESSION: usize = 2048;
const PARSER_STACK_PER_BYTE: usize = 32 << 10;

fn query(data: Value, expression: Text) -> Result<Value> {
    if expression.len() > MAX_EXPRESSION {
        return Err(Error::limit(format!("the JMESPath expression is longer than {MAX_EXPRESSION} bytes")));
    }
    let stack = (expression.len() + 8) * PARSER_STACK_PER_BYTE;
    stacker::maybe_grow(stack, stack, || {
        let tree = jmespath::parse(&expression)
            .map_err(|error| Error::value_error(format!("Invalid jmespath expression: {error}")))?;
        Query { steps_left: Cell::new(MAX_ITEMS) }.evaluate(&tree, data.check_defined()?)
    })
}

struct Query {
    steps_left: Cell<usize>,
}

/// Zero is true in JMESPath.
fn is_true(value: &Value) -> bool {
    value.is_truthy() || is_number(value)
}

fn is_number(value: &Value) -> bool {
    matches!(value, Value::Int(_) | Value::BigInt(_) | Value::Float(_))
}

/// `change` of the items of a list. Anything else gives null.
fn with_list(value: &Value, change: impl FnOnce(&[Value]) -> Result<Value>) -> Result<Value> {
    value.as_list().map_or(Ok(Value::None), |list| change(&list.items()))
}

impl Query {
    fn spend(&self, steps: usize) -> Result<()> {
        let too_long = || Error::limit(format!("the query takes more than {MAX_ITEMS} steps"));
        self.steps_left.set(self.steps_left.get().checked_sub(steps).ok_or_else(too_long)?);
        Ok(())
    }

    fn evaluate(&self, node: &Ast, here: &Value) -> Result<Value> {
        self.spend(1)?;
        let of = |node: &Ast| grow(|| self.evaluate(node, here));
        match node {
            Ast::Identity { .. } => Ok(here.clone()),
            Ast::Field { name, .. } => Ok(here.get(name).unwrap_or_default()),
            Ast::Literal { value, .. } => Ok(json::parse(&value.to_string())?),
            Ast::Subexpr { lhs, rhs, .. } => self.evaluate(rhs, &of(lhs)?),
            Ast::Index { idx, .. } => with_list(here, |items| {
                let index = i64::from(*idx) + if *idx < 0 { items.len() as i64 } else { 0 };
                Ok(usize::try_from(index).ok().and_then(|index| items.get(index)).into())
            }),
            Ast::Slice { start, stop, step, .. } => {
                with_list(here, |items| slice(items, *start, *stop, *step))
            }
            Ast::Projection { lhs, rhs, .. } => with_list(&of(lhs)?, |items| {
                let results = items.iter().map(|item| self.evaluate(rhs, item));
                results
                    .filter(|result| !matches!(result, Ok(Value::None)))
                    .collect::<Result<_>>()
                    .map(Value::List)
            }),
            Ast::Flatten { node, .. } => with_list(&of(node)?, |items| {
                self.spend(items.iter().filter_map(Value::as_list).map(|inner| inner.len()).sum())?;
                let spread =
                    |item: &Value| item.as_list().map_or_else(|| vec![item.clone()], |inner| inner.to_vec());
                Ok(Value::List(items.iter().flat_map(spread).collect()))
            }),
            Ast::ObjectValues { node, .. } => Ok(of(node)?.as_dict().map(functions::values).into()),
            Ast::Condition { predicate, then, .. } if is_true(&of(predicate)?) => of(then),
            Ast::Condition { .. } => Ok(Value::None),
            Ast::Comparison { comparator, lhs, rhs, .. } => compare(comparator, &of(lhs)?, &of(rhs)?),
            Ast::Not { node, .. } => Ok((!is_true(&of(node)?)).into()),
            Ast::And { lhs, rhs, .. } => {
                of(lhs).and_then(|left| if is_true(&left) { of(rhs) } else { Ok(left) })
            }
            Ast::Or { lhs, rhs, .. } => {
                of(lhs).and_then(|left| if is_true(&left) { Ok(left) } else { of(rhs) })
            }
            Ast::MultiList { .. } | Ast::MultiHash { .. } if here.is_none() => Ok(Value::None),
            Ast::MultiList { elements, .. } => {
                elements.iter().map(of).collect::<Result<_>>().map(Value::List)
            }
            Ast::MultiHash { elements, .. } => elements
                .iter()
                .map(|pair| Ok((&pair.key, of(&pair.value)?)))
                .collect::<Result<Dict>>()
                .map(Value::from),
            Ast::Function { name, args, .. } => match (name.as_str(), args.as_slice()) {
                ("map", [Ast::Expref { ast, .. }, list])
                | ("sort_by" | "min_by" | "max_by", [list, Ast::Expref { ast, .. }]) => {
                    functions::call_with_key(name, &of(list)?, |item| self.evaluate(ast, item))
                }
                _ => functions::call(name, &args.iter().map(of).collect::<Result<Vec<_>>>()?),
            },
            Ast::Expref { .. } => {
                Err(Error::type_error("only map, sort_by, min_by and max_by take an &expression"))
            }
        }
    }
}

fn slice(items: &[Value], start: Option<i32>, stop: Option<i32>, step: i32) -> Result<Value> {
    let length = items.len() as i64;
    // Going backwards, a bound stands after its item instead of before it.
    let bound = |index: Option<i32>, default: i64| {
        let place = |index: i64| index + i64::from(step < 0) + if index < 0 { length } else { 0 };
        index.map_or(default, |index| place(index.into()).clamp(0, length)) as usize
    };
    let part = |low, high| items.get(low..high).unwrap_or_default().iter();
    let stride = step.unsigned_abs() as usize;
    Ok(Value::List(match step {
        0 => return Err(Error::value_error("slice step cannot be zero")),
        1.. => part(bound(start, 0), bound(stop, length)).step_by(stride).collect(),
        _ => part(bound(stop, 0), bound(start, length)).rev().step_by(stride).collect(),
    }))
}

fn compare(comparator: &Comparator, left: &Value, right: &Value) -> Result<Value> {
    let equal = left == right && left.as_bool().is_some() == right.as_bool().is_some();
    let (operator, holds): (_, fn(Ordering) -> bool) = match comparator {
        Comparator::Equal => return Ok(equal.into()),
        Comparator::NotEqual => return Ok((!equal).into()),
        Comparator::LessThan => ("<", Ordering::is_lt),
        Comparator::LessThanEqual => ("<=", Ordering::is_le),
        Comparator::GreaterThan => (">", Ordering::is_gt),
        Comparator::GreaterThanEqual => (">=", Ordering::is_ge),
    };
    if ![left, right].iter().all(|side| is_number(side) || side.as_str().is_some()) {
        return Ok(Value::None);
    }
    Ok(left.order(right, operator)?.is_some_and(holds).into())
}
