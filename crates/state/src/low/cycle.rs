//! Naming the states that wait for each other.

use brine_value::{Value, dict};

use super::graph::Edge;
use super::{Chunk, Graph, Node};
use crate::keywords::Requisite;
use crate::problem::Problem;

pub(super) fn describe(graph: &Graph) -> Problem {
    let steps = find(graph);
    let worded = steps.iter().map(|&(from, edge)| {
        let dependent = graph.chunk(edge.to);
        // The `require` that a `prereq` implies is named after what the user wrote.
        let is_prereq = edge.requisite == Requisite::Require && !dependent.low.contains("require");
        let requisite = if is_prereq { Requisite::Prereq } else { edge.requisite };
        format!("({}, '{requisite}', {})", label(dependent), label(graph.chunk(from)))
    });
    let message = format!("Recursive requisites were found: {}", worded.collect::<Vec<_>>().join(", "));
    steps.iter().fold(Problem::new(message), |problem, (_, edge)| {
        problem.at(graph.chunk(edge.to).site_of(edge.requisite.keyword()))
    })
}

fn label(chunk: &Chunk) -> Value {
    let label = dict! { "SLS" => chunk.sls(), "ID" => &chunk.id };
    if chunk.name != chunk.id {
        label.insert("NAME", &chunk.name);
    }
    label.into()
}

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    Never,
    /// With its depth in the path.
    OnPath(usize),
    Done,
}

struct Step {
    node: Node,
    untried: std::vec::IntoIter<Edge>,
    taken: Option<Edge>,
}

/// The first cycle that a depth-first search meets, as each node with the edge that leaves it.
fn find(graph: &Graph) -> Vec<(Node, Edge)> {
    let mut visits = vec![Visit::Never; graph.slots()];
    // Once one member of a set is done, so is everything that the set leads to.
    let mut exhausted = vec![false; graph.sets.len()];
    let mut path: Vec<Step> = Vec::new();
    let mut starts = graph.nodes.iter().copied();
    loop {
        let next = match path.last_mut() {
            Some(step) => {
                step.taken = step.untried.next();
                let Some(edge) = step.taken else {
                    visits[step.node.slot()] = Visit::Done;
                    graph.sets_of(step.node).for_each(|set| exhausted[set] = true);
                    path.pop();
                    continue;
                };
                edge.to
            }
            None => match starts.next() {
                Some(node) => node,
                None => return Vec::new(),
            },
        };
        match visits[next.slot()] {
            Visit::OnPath(depth) => {
                return path[depth..].iter().filter_map(|step| Some((step.node, step.taken?))).collect();
            }
            Visit::Never => {
                visits[next.slot()] = Visit::OnPath(path.len());
                let untried = graph.edges_from(next, |set| !exhausted[set]).into_iter();
                path.push(Step { node: next, untried, taken: None });
            }
            Visit::Done => {}
        }
    }
}
