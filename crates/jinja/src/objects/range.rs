//! Python's `range`.

use std::cmp::Ordering;

use brine_value::{BigInt, Object, Result, Value};

#[derive(Clone, Copy)]
pub struct Range {
    pub start: i128,
    pub stop: i128,
    /// Never zero.
    pub step: i128,
}

fn integer(number: i128) -> Value {
    i64::try_from(number).map_or_else(|_| BigInt::from(number).into(), Value::Int)
}

impl Range {
    pub fn count(&self) -> usize {
        let span = (self.stop - self.start) * self.step.signum();
        if span <= 0 { 0 } else { usize::try_from((span - 1) / self.step.abs() + 1).unwrap_or(usize::MAX) }
    }

    pub fn at(&self, index: usize) -> i128 {
        self.start + self.step * index as i128
    }

    pub fn get(&self, index: usize) -> Option<Value> {
        let number = self.at(index);
        (if self.step > 0 { number < self.stop } else { number > self.stop }).then(|| integer(number))
    }

    /// The members at the positions that `positions` lists, unless the bounds would pass 64 bits.
    pub fn select(&self, positions: Self) -> Option<Self> {
        let fits = |number: i128| i64::try_from(number).ok().map(i128::from);
        let bound = |position: i128| fits(self.start + self.step * position);
        Some(Self {
            start: bound(positions.start)?,
            stop: bound(positions.stop)?,
            step: fits(self.step * positions.step)?,
        })
    }
}

impl Object for Range {
    fn type_name(&self) -> &'static str {
        "range"
    }

    fn repr(&self) -> String {
        match self.step {
            1 => format!("range({}, {})", self.start, self.stop),
            step => format!("range({}, {}, {step})", self.start, self.stop),
        }
    }

    fn length(&self) -> Option<usize> {
        Some(self.count())
    }

    fn items(&self) -> Option<Result<Vec<Value>>> {
        Some(Ok((0..).map_while(|index| self.get(index)).collect()))
    }

    fn is_iterable(&self) -> bool {
        true
    }

    fn attribute(&self, name: &str) -> Option<Value> {
        match name {
            "start" => Some(integer(self.start)),
            "stop" => Some(integer(self.stop)),
            "step" => Some(integer(self.step)),
            "index" | "count" => brine_text::methods::attribute(&Value::tuple(self.items()?.ok()?), name),
            _ => None,
        }
    }

    fn item(&self, key: &Value) -> Option<Value> {
        self.get(crate::operators::position(key, self.count())?)
    }

    fn contains(&self, needle: &Value) -> Option<bool> {
        let offset = i128::from(needle.as_i64()?) - self.start;
        Some(
            offset % self.step == 0
                && usize::try_from(offset / self.step).is_ok_and(|index| index < self.count()),
        )
    }

    fn compare(&self, other: &Value) -> Option<Ordering> {
        let outline = |range: &Self| (range.count(), range.get(0), range.get(1));
        (outline(self) == outline(other.as_object()?)).then_some(Ordering::Equal)
    }
}
