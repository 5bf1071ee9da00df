//! The requisite graph.
//!
//! An edge leads from a *set* of nodes to one node. A thousand states that require one SLS of a
//! thousand states therefore make one set and a thousand edges, not a million.

use brine_value::Dict;
use smallvec::SmallVec;

use super::Chunk;
use crate::keywords::Requisite;

/// One turn in a run: a chunk's own, or the dry run of it that a `prereq` asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Node(u32);

impl Node {
    pub(crate) fn state(chunk: usize) -> Self {
        Self(2 * chunk as u32)
    }

    pub(crate) fn forecast(chunk: usize) -> Self {
        Self(2 * chunk as u32 + 1)
    }

    pub(crate) fn chunk(self) -> usize {
        self.slot() / 2
    }

    pub(crate) fn is_forecast(self) -> bool {
        self.0 % 2 == 1
    }

    /// Its position in a table of [`Graph::slots`] entries.
    pub(crate) fn slot(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Edge {
    pub(crate) set: usize,
    pub(crate) to: Node,
    pub(crate) requisite: Requisite,
    /// Whether it is the `require` that a `prereq` in the other direction implies.
    pub(crate) is_implied: bool,
}

pub(crate) struct Set {
    pub(crate) members: SmallVec<[Node; 4]>,
    /// Positions in [`Graph::edges`], ascending.
    pub(crate) edges: SmallVec<[usize; 2]>,
}

#[derive(Default)]
pub(super) struct Links {
    /// The edges that lead here.
    needs: SmallVec<[u32; 4]>,
    /// The sets that it is a member of.
    sets: SmallVec<[u32; 4]>,
}

pub(crate) struct Graph {
    pub(crate) chunks: Vec<Chunk>,
    /// Every node; once the graph is linked, in the order of the run.
    pub(crate) nodes: Vec<Node>,
    pub(crate) sets: Vec<Set>,
    /// In the order in which they were declared.
    pub(crate) edges: Vec<Edge>,
    pub(super) links: Vec<Links>,
    /// What states leave for later ones.
    pub(crate) notes: Dict,
}

impl Graph {
    /// The chunks in the order given, with no requisites.
    pub(crate) fn unlinked(chunks: Vec<Chunk>) -> Self {
        let empty = Self::with_room_for(chunks.len());
        Self { chunks, ..empty }
    }

    /// A graph to which `count` chunks are yet to be given.
    pub(super) fn with_room_for(count: usize) -> Self {
        Self {
            chunks: Vec::new(),
            nodes: (0..count).map(Node::state).collect(),
            sets: Vec::with_capacity(count),
            edges: Vec::with_capacity(count),
            links: std::iter::repeat_with(Links::default).take(2 * count).collect(),
            notes: Dict::new(),
        }
    }

    pub(crate) fn slots(&self) -> usize {
        self.links.len()
    }

    pub(super) fn node_at(&self, slot: usize) -> Option<Node> {
        (slot < self.slots()).then_some(Node(slot as u32))
    }

    pub(crate) fn chunk(&self, node: Node) -> &Chunk {
        &self.chunks[node.chunk()]
    }

    pub(crate) fn needs(&self, node: Node) -> impl Iterator<Item = &Edge> {
        self.links[node.slot()].needs.iter().map(|&edge| &self.edges[edge as usize])
    }

    pub(crate) fn sets_of(&self, node: Node) -> impl Iterator<Item = usize> {
        self.links[node.slot()].sets.iter().map(|&set| set as usize)
    }

    /// The chunks that `node` has these requisites on, each once, in the order declared.
    pub(crate) fn targets(&self, node: Node, wanted: impl Fn(&Edge) -> bool) -> Vec<&Chunk> {
        let mut seen = foldhash::HashSet::default();
        let members =
            self.needs(node).filter(|edge| wanted(edge)).flat_map(|edge| &self.sets[edge.set].members);
        members.filter(|member| seen.insert(member.chunk())).map(|&member| self.chunk(member)).collect()
    }

    /// Every edge out of `node`, in the order declared.
    pub(super) fn edges_from(&self, node: Node, mut through: impl FnMut(usize) -> bool) -> Vec<Edge> {
        let sets = self.sets_of(node).filter(|&set| through(set));
        let mut edges: Vec<usize> = sets.flat_map(|set| self.sets[set].edges.iter().copied()).collect();
        edges.sort_unstable();
        edges.into_iter().map(|edge| self.edges[edge]).collect()
    }

    /// Cuts the run down to the chunks of one ID and all that they need.
    pub(crate) fn keep_only(&mut self, id: &str) {
        let (mut kept, mut opened) = (vec![false; self.slots()], vec![false; self.sets.len()]);
        let mut pending: Vec<Node> =
            self.nodes.iter().copied().filter(|&node| *self.chunk(node).id == *id).collect();
        while let Some(node) = pending.pop() {
            if !std::mem::replace(&mut kept[node.slot()], true) {
                for edge in self.needs(node).filter(|edge| !std::mem::replace(&mut opened[edge.set], true)) {
                    pending.extend(&self.sets[edge.set].members);
                }
            }
        }
        self.nodes.retain(|node| kept[node.slot()]);
    }

    pub(super) fn add_set(&mut self, members: impl IntoIterator<Item = Node>) -> usize {
        let set = self.sets.len();
        self.sets.push(Set { members: SmallVec::new(), edges: SmallVec::new() });
        members.into_iter().for_each(|member| self.add_member(set, member));
        set
    }

    pub(super) fn add_member(&mut self, set: usize, member: Node) {
        self.sets[set].members.push(member);
        self.links[member.slot()].sets.push(set as u32);
    }

    pub(super) fn add_edge(&mut self, edge: Edge) {
        self.sets[edge.set].edges.push(self.edges.len());
        self.links[edge.to.slot()].needs.push(self.edges.len() as u32);
        self.edges.push(edge);
    }
}
