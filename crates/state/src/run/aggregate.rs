//! `aggregate`: letting one state do the work of later ones too, as one call of a package manager can.

use brine_job::extension::Found;
use brine_value::{Args, Dict, Result, Value};

use super::call::Call;
use crate::low::{Chunk, Graph, Node};
use crate::{Context, foreign};

/// How many turns ahead a state looks for others.
const LOOKAHEAD: usize = 500;

/// Offers the state whose turn it is those later ones that `would_run` if their turn were now.
pub(super) fn absorb(
    call: &Call,
    graph: &Graph,
    turn: usize,
    setting: &Value,
    would_run: impl Fn(Node) -> bool,
) {
    let own = graph.chunk(graph.nodes[turn]);
    if !may_aggregate(own, setting) {
        return;
    }
    let Ok(cx) = call.context() else { return };
    let native = match foreign::find(&cx.job, &format!("{}.{}", own.module, own.function)) {
        Some(Found::Native(function)) if function.aggregate.is_some() => function.aggregate,
        Some(Found::Foreign(_)) => None,
        _ => return,
    };
    let later = graph.nodes[turn + 1..].iter().take(LOOKAHEAD).filter(|node| !node.is_forecast());
    let others = later.filter_map(|&node| {
        let chunk = graph.chunk(node);
        // A condition is only good at its own state's turn.
        let is_guarded = ["onlyif", "unless", "creates"].into_iter().any(|guard| chunk.low.contains(guard));
        let fits = chunk.module == own.module && !is_guarded && may_aggregate(chunk, setting);
        (fits && would_run(node)).then_some(chunk)
    });
    own.expect_settings();
    let others =
        Vec::from_iter(others.inspect(|other| other.expect_settings()).map(|other| other.low.clone()));
    match native {
        Some(aggregate) => aggregate(&own.low, &others),
        None => ask_extension(own, others, &cx).unwrap_or_else(|error| {
            tracing::error!("Failed to execute aggregate for state {}: {error}", own.module)
        }),
    }
}

fn ask_extension(own: &Chunk, others: Vec<Dict>, cx: &Context) -> Result<()> {
    let hook = foreign::hook(&cx.job, &own.module, &own.function, "mod_aggregate");
    let Some(hook) = hook.filter(|_| !others.is_empty()) else { return Ok(()) };
    own.low.insert("__agg__", true);
    let args =
        Args::new([Value::from(&*own.low), others.into(), foreign::finished(&cx.stage.results).into()]);
    own.low.update(&foreign::call(&hook, args, cx)?.to()?);
    Ok(())
}

/// The setting is `True`, or a list of modules. A state's own `aggregate` overrides it.
fn may_aggregate(chunk: &Chunk, setting: &Value) -> bool {
    let is_allowed = match chunk.setting("aggregate").as_ref().unwrap_or(setting) {
        Value::Bool(all) => *all,
        Value::List(modules) => modules.items().contains(&(&chunk.module).into()),
        _ => false,
    };
    is_allowed && !chunk.low.flag("__agg__")
}
