//! Which nodes have nothing left to wait for.

use super::{Graph, Node};

pub(crate) struct Countdown {
    /// By set: its members that have not finished.
    unfinished: Vec<usize>,
    /// By node: its edges whose set has not finished.
    blocked: Vec<usize>,
}

impl Countdown {
    pub(crate) fn new(graph: &Graph) -> Self {
        let mut blocked = vec![0; graph.slots()];
        graph.edges.iter().for_each(|edge| blocked[edge.to.slot()] += 1);
        Self { unfinished: graph.sets.iter().map(|set| set.members.len()).collect(), blocked }
    }

    pub(crate) fn is_ready(&self, node: Node) -> bool {
        self.blocked[node.slot()] == 0
    }

    /// Notes that `node` has finished, and names each node that this makes ready.
    pub(crate) fn finish(&mut self, graph: &Graph, node: Node, mut ready: impl FnMut(Node)) {
        for set in graph.sets_of(node) {
            self.unfinished[set] -= 1;
            if self.unfinished[set] > 0 {
                continue;
            }
            for dependent in graph.sets[set].edges.iter().map(|&edge| graph.edges[edge].to) {
                self.blocked[dependent.slot()] -= 1;
                if self.is_ready(dependent) {
                    ready(dependent);
                }
            }
        }
    }
}
