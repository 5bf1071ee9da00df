//! `aggregate`: letting one state do the work of later ones too, as one call of a package manager can.

use brine_value::Value;

use crate::StateFunction;
use crate::low::{Chunk, Graph, Node};

/// How many turns ahead a state looks for others.
const LOOKAHEAD: usize = 500;

/// Offers the state whose turn it is those later ones that `would_run` if their turn were now.
pub(super) fn absorb(graph: &Graph, turn: usize, setting: &Value, would_run: impl Fn(Node) -> bool) {
    let own = graph.chunk(graph.nodes[turn]);
    if !may_aggregate(own, setting) {
        return;
    }
    let function = StateFunction::find(&format!("{}.{}", own.module, own.function));
    let Some(aggregate) = function.and_then(|function| function.aggregate) else { return };
    let later = graph.nodes[turn + 1..].iter().take(LOOKAHEAD).filter(|node| !node.is_forecast());
    let others = later.filter_map(|&node| {
        let chunk = graph.chunk(node);
        // A condition is only good at its own state's turn.
        let is_guarded = ["onlyif", "unless", "creates"].into_iter().any(|guard| chunk.low.contains(guard));
        let fits = chunk.module == own.module && !is_guarded && may_aggregate(chunk, setting);
        (fits && would_run(node)).then(|| chunk.low.clone())
    });
    aggregate(&own.low, &others.collect::<Vec<_>>());
}

/// The setting is `True`, or a list of modules. A state's own `aggregate` overrides it.
fn may_aggregate(chunk: &Chunk, setting: &Value) -> bool {
    let is_allowed = match chunk.low.get("aggregate").as_ref().unwrap_or(setting) {
        Value::Bool(all) => *all,
        Value::List(modules) => modules.items().contains(&(&chunk.module).into()),
        _ => false,
    };
    is_allowed && !chunk.low.flag("__agg__")
}
