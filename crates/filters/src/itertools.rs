//! Python's `zip` and the combinatoric part of `itertools`.

use brine_jinja::{Context, iterator};
use brine_text::methods::MAX_ITEMS;
use brine_text::number;
use brine_value::{Args, Error, Result, Value};

use crate::collections::too_many;
use crate::serialize::if_defined;

filters! {
    "zip" => zip,
    "zip_longest" => zip_longest,
    "product" => product,
    "compress" => compress,
    "permutations" => permutations,
    "combinations" => combinations,
    "combinations_with_replacement" => combinations_with_replacement,
}

/// The items of the filtered value and of each positional argument.
fn columns(name: &str, first: &Value, mut args: Args) -> Result<Vec<Vec<Value>>> {
    let others = std::mem::take(&mut args.positional);
    args.bind(name, [], [])?;
    std::iter::once(first).chain(&others).map(Value::iterate).collect()
}

fn rows(name: &'static str, columns: &[Vec<Value>], count: Option<usize>, fill: &Value) -> Value {
    let row = |index| Value::tuple(columns.iter().map(|column| column.get(index).unwrap_or(fill).clone()));
    iterator(name, (0..count.unwrap_or(0)).map(row).collect())
}

fn zip(context: &mut dyn Context, value: Value, mut args: Args) -> Result<Value> {
    let strict = args.take("strict").is_some_and(|strict| strict.is_truthy());
    if_defined(context, &value, || {
        let columns = columns("zip", &value, args)?;
        let (shortest, longest) = (columns.iter().map(Vec::len).min(), columns.iter().map(Vec::len).max());
        if strict && shortest != longest {
            return Err(Error::value_error("zip() arguments differ in length"));
        }
        Ok(rows("zip", &columns, shortest, &Value::None))
    })
}

fn zip_longest(context: &mut dyn Context, value: Value, mut args: Args) -> Result<Value> {
    let fill = args.take("fillvalue").unwrap_or_default();
    if_defined(context, &value, || {
        let columns = columns("zip_longest", &value, args)?;
        Ok(rows("itertools.zip_longest", &columns, columns.iter().map(Vec::len).max(), &fill))
    })
}

fn compress(context: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    let ([selectors], []) = args.bind("compress", ["selectors"], [])?;
    if_defined(context, &value, || {
        let chosen =
            value.iterate()?.into_iter().zip(selectors.iterate()?).filter(|(_, keep)| keep.is_truthy());
        Ok(iterator("itertools.compress", chosen.map(|(item, _)| item).collect()))
    })
}

fn count(value: &Value, name: &str) -> Result<usize> {
    usize::try_from(number::index(value)?)
        .map_err(|_| Error::value_error(format!("{name} must be non-negative")))
}

/// Every tuple of `length` items, in order. `choices` gives the positions that may follow those
/// already chosen, and `item` gives the item for a place in the tuple and a position.
fn arrange(
    name: &'static str,
    length: usize,
    choices: impl Fn(&[usize]) -> Vec<usize>,
    item: impl Fn(usize, usize) -> Value,
) -> Result<Value> {
    let (mut tuples, mut chosen, mut untried) = (Vec::new(), Vec::new(), Vec::new());
    let mut budget = MAX_ITEMS;
    loop {
        let next = if chosen.len() == length {
            tuples.push(Value::tuple(chosen.iter().enumerate().map(|(place, at)| item(place, *at))));
            Vec::new()
        } else {
            choices(&chosen)
        };
        budget = budget.checked_sub(chosen.len() + next.len()).ok_or_else(too_many)?;
        untried.push(next.into_iter());
        loop {
            let Some(options) = untried.last_mut() else { return Ok(iterator(name, tuples)) };
            if let Some(at) = options.next() {
                chosen.truncate(untried.len() - 1);
                chosen.push(at);
                break;
            }
            untried.pop();
        }
    }
}

fn product(context: &mut dyn Context, value: Value, mut args: Args) -> Result<Value> {
    let repeat = args.take("repeat").map_or(Ok(1), |repeat| count(&repeat, "repeat"))?;
    if_defined(context, &value, || {
        let columns = columns("product", &value, args)?;
        let column = |place: usize| &columns[place % columns.len()];
        let choices = |chosen: &[usize]| (0..column(chosen.len()).len()).collect();
        arrange("itertools.product", columns.len().saturating_mul(repeat), choices, |place, at| {
            column(place)[at].clone()
        })
    })
}

fn permutations(context: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    let ([], [length]) = args.bind("permutations", [], ["r"])?;
    if_defined(context, &value, || {
        let items = value.iterate()?;
        let length = length
            .filter(|length| !length.is_none())
            .map_or(Ok(items.len()), |length| count(&length, "r"))?;
        let positions = if length <= items.len() { 0..items.len() } else { 0..0 };
        let choices = |chosen: &[usize]| positions.clone().filter(|at| !chosen.contains(at)).collect();
        arrange("itertools.permutations", length, choices, |_, at| items[at].clone())
    })
}

fn combinations(context: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    choose(context, &value, args, "itertools.combinations", 1)
}

fn combinations_with_replacement(context: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    choose(context, &value, args, "itertools.combinations_with_replacement", 0)
}

/// Each position in a tuple is at least `gap` past the one before.
fn choose(context: &dyn Context, value: &Value, args: Args, name: &'static str, gap: usize) -> Result<Value> {
    let ([length], []) = args.bind(name, ["r"], [])?;
    if_defined(context, value, || {
        let (items, length) = (value.iterate()?, count(&length, "r")?);
        let choices = |chosen: &[usize]| {
            let needed_later = gap * (length - chosen.len() - 1);
            (chosen.last().map_or(0, |last| last + gap)..items.len().saturating_sub(needed_later)).collect()
        };
        arrange(name, length, choices, |_, at| items[at].clone())
    })
}
