//! The order of a run.
//!
//! Of the states whose requisites have had their turn, the one with the lowest `order` goes next.
//! A state borrows a lower `order` from those that need it directly. Ties go by module and name.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use brine_value::Value;
use smallvec::SmallVec;

use super::{Chunk, Countdown, Graph, Node};
use crate::keywords::Requisite;

/// How far past the other states `order: last` is.
const FAR: i64 = 1_000_000;
const RANKS: usize = Requisite::ALL.len();

/// Every node in its turn, or `None` if there is a cycle. Settles the `order` of each chunk.
pub(super) fn sort(graph: &Graph) -> Option<Vec<Node>> {
    let unordered = after_all_numbered(&graph.chunks);
    let orders: Vec<Order> = graph.chunks.iter().map(|chunk| Order::settle(chunk, unordered)).collect();
    let pulls: Vec<Pulls> = graph.sets.iter().map(|set| pulls(graph, &set.edges, &orders)).collect();
    let turn = |node: Node| {
        let own = orders[node.chunk()].settled;
        let borrowed = strongest(|| graph.sets_of(node).flat_map(|set| &pulls[set]));
        Reverse(Turn { order: own.min(borrowed), own, chunk: graph.chunk(node), node })
    };
    let mut countdown = Countdown::new(graph);
    // Those that wait for nothing are nearly in order already, and stay out of the heap to keep it small.
    let mut free: Vec<_> =
        graph.nodes.iter().rev().copied().filter(|&node| countdown.is_ready(node)).map(turn).collect();
    free.sort();
    let (mut released, mut sorted) = (BinaryHeap::new(), Vec::with_capacity(graph.nodes.len()));
    while let Some(Reverse(Turn { node, .. })) =
        if free.last() > released.peek() { free.pop() } else { released.pop() }
    {
        sorted.push(node);
        countdown.finish(graph, node, |next| released.push(turn(next)));
    }
    (sorted.len() == graph.nodes.len()).then_some(sorted)
}

/// The `order` of a state that has none.
fn after_all_numbered(chunks: &[Chunk]) -> i64 {
    let numbered = chunks.iter().filter_map(|chunk| chunk.order.as_ref()?.as_i64());
    numbered.fold(1, |after, order| if order >= after { order.saturating_add(100) } else { after })
}

struct Order {
    /// As written, which is what a state's requisites borrow.
    declared: f64,
    /// With its place in `names` added, and counted from the end if negative.
    settled: f64,
}

impl Order {
    fn settle(chunk: &Chunk, unordered: i64) -> Self {
        let last = unordered.saturating_add(FAR);
        let given = chunk.order.as_ref();
        let mut order = match given {
            Some(number) if number.as_f64().is_some() => number.clone(),
            Some(word) if word.as_str() == Some("first") => Value::Int(0),
            Some(word) if word.as_str() == Some("last") => Value::Int(last),
            _ => Value::Int(unordered),
        };
        let number = |order: &Value| order.as_f64().unwrap_or_default();
        let declared = if given.is_some() { number(&order) } else { f64::INFINITY };
        if chunk.is_of_names
            && let Some(position) = chunk.low.remove("name_order")
        {
            order = Value::Float(number(&order) + number(&position) / 10_000.0);
        }
        if number(&order) < 0.0 {
            order = order
                .as_i64()
                .map_or_else(|| Value::Float(number(&order) + last as f64), |n| (n + last).into());
        }
        let settled = number(&order);
        if given != Some(&order) {
            chunk.low.insert("order", order);
        }
        Self { declared, settled }
    }
}

/// The `order` that one edge offers to the states it leads from.
struct Pull {
    edge: usize,
    rank: usize,
    order: f64,
}

type Pulls = SmallVec<[Pull; 1]>;

/// Leaves out each edge that offers no more than an earlier one of its rank.
fn pulls(graph: &Graph, edges: &[usize], orders: &[Order]) -> Pulls {
    let mut lowest = [None; RANKS];
    let all = edges.iter().map(|&at| {
        let edge = &graph.edges[at];
        let order = &orders[edge.to.chunk()];
        let order = if edge.is_implied { order.settled } else { order.declared };
        Pull { edge: at, rank: edge.requisite as usize, order }
    });
    all.filter(|pull| {
        let is_lower = lowest[pull.rank].is_none_or(|lowest| pull.order < lowest);
        if is_lower {
            lowest[pull.rank] = Some(pull.order);
        }
        is_lower
    })
    .collect()
}

/// The lowest `order` on offer. An edge counts unless one of a higher rank was declared before it.
fn strongest<'a, All: Iterator<Item = &'a Pull>>(pulls: impl Fn() -> All) -> f64 {
    let mut outranked_from = [usize::MAX; RANKS];
    for pull in pulls() {
        outranked_from[..pull.rank].iter_mut().for_each(|edge| *edge = pull.edge.min(*edge));
    }
    let counted = pulls().filter(|pull| pull.edge < outranked_from[pull.rank]);
    counted.fold(f64::INFINITY, |lowest, pull| lowest.min(pull.order))
}

struct Turn<'a> {
    order: f64,
    own: f64,
    chunk: &'a Chunk,
    node: Node,
}

impl Turn<'_> {
    fn label(&self) -> impl Iterator<Item = u8> {
        self.chunk.module.bytes().chain(self.chunk.name.bytes()).chain(self.chunk.function.bytes())
    }
}

impl Ord for Turn<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.order.total_cmp(&other.order))
            .then(self.own.total_cmp(&other.own))
            .then_with(|| self.label().cmp(other.label()))
            .then_with(|| (&self.chunk.tag, self.node.slot()).cmp(&(&other.chunk.tag, other.node.slot())))
    }
}

impl PartialOrd for Turn<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Turn<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Turn<'_> {}
