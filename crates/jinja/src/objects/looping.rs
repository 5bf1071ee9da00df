//! The `loop` variable.

use std::collections::VecDeque;

use brine_value::{Args, Error, Object, Result, Value};
use parking_lot::Mutex;

use super::{Handle, Items, Native};

pub struct LoopState {
    /// The scope of the loop and its index in the code, if it has a filter or is recursive.
    pub source: Option<(Handle, usize)>,
    pub depth: usize,
    pub progress: Mutex<Progress>,
}

pub struct Progress {
    pub items: Items,
    /// Items that have passed the filter before their turn, for `loop.last` or `loop.length`.
    pub ahead: VecDeque<Value>,
    pub length: Option<usize>,
    /// The number of the current item, from 1.
    pub index: usize,
    pub previous: Option<Value>,
    current: Option<Value>,
    last_changed: Option<Value>,
}

impl LoopState {
    #[rustfmt::skip]
    pub const MEMBERS: [&str; 13] = [
        "changed", "cycle", "depth", "depth0", "first", "index", "index0", "last", "length", "nextitem",
        "previtem", "revindex", "revindex0",
    ];

    pub fn new(items: Items, depth: usize, source: Option<(Handle, usize)>) -> Self {
        let progress = Progress {
            items,
            ahead: VecDeque::new(),
            length: None,
            index: 0,
            previous: None,
            current: None,
            last_changed: None,
        };
        Self { source, depth, progress: Mutex::new(progress) }
    }

    pub fn advance(&self, item: Value) {
        let mut progress = self.progress.lock();
        progress.index += 1;
        progress.previous = progress.current.replace(item);
    }

    /// `loop.cycle` or `loop.changed`.
    pub fn method(this: &Value, name: &str) -> Option<Value> {
        match name {
            "cycle" => Some(Native::value("cycle", this.clone(), cycle)),
            "changed" => Some(Native::value("changed", this.clone(), changed)),
            _ => None,
        }
    }
}

fn cycle(this: &Value, args: Args) -> Result<Value> {
    let index = this.as_object::<LoopState>().map_or(1, |state| state.progress.lock().index);
    let chosen = index.saturating_sub(1).checked_rem(args.positional.len());
    chosen
        .map(|index| args.positional[index].clone())
        .ok_or_else(|| Error::type_error("no items for cycling given"))
}

fn changed(this: &Value, args: Args) -> Result<Value> {
    let (Some(state), Some(address)) = (this.as_object::<LoopState>(), this.address()) else {
        return Ok(Value::None);
    };
    args.positional
        .iter()
        .try_for_each(|value| value.check_defined()?.check_insertable(address).map(drop))?;
    let now = Some(Value::tuple(args.positional));
    let before = std::mem::replace(&mut state.progress.lock().last_changed, now.clone());
    Ok((before != now).into())
}

impl Object for LoopState {
    fn type_name(&self) -> &'static str {
        "LoopContext"
    }

    fn held(&self) -> Vec<Value> {
        let progress = self.progress.lock();
        let kept = progress
            .ahead
            .iter()
            .chain(&progress.previous)
            .chain(&progress.current)
            .chain(&progress.last_changed);
        kept.cloned().chain(progress.items.held()).collect()
    }

    /// The members that need no look at later items.
    fn attribute(&self, name: &str) -> Option<Value> {
        let index = self.progress.lock().index;
        Some(match name {
            "index" => index.into(),
            "index0" => index.saturating_sub(1).into(),
            "first" => (index == 1).into(),
            "depth" => (self.depth + 1).into(),
            "depth0" => self.depth.into(),
            _ => return None,
        })
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, _args: Args) -> Result<Value> {
        Err(Handle::out_of_reach())
    }
}

impl Drop for Progress {
    /// An item may be an earlier `loop`, and so on without limit.
    fn drop(&mut self) {
        brine_value::grow(|| {
            drop((std::mem::take(&mut self.ahead), self.previous.take(), self.current.take()))
        });
    }
}
