//! The graph in Graphviz's language.

use std::fmt::Write;

use foldhash::HashSet;

use super::{Graph, Node};

impl Graph {
    pub(crate) fn to_dot(&self) -> String {
        let mut nodes = self.nodes.clone();
        nodes.sort_by_key(|node| (node.is_forecast(), node.chunk()));
        let mut dot = String::from("digraph G {\n");
        for &node in &nodes {
            let chunk = self.chunk(node);
            let name =
                if chunk.name == chunk.id { String::new() } else { format!("\\n({})", escape(&chunk.name)) };
            let (module, function, id) = (escape(&chunk.module), escape(&chunk.function), escape(&chunk.id));
            let _ =
                writeln!(dot, "  \"{}\" [label=\"{module}.{function}\\n{id}{name}\"];", self.dot_id(node));
        }
        for &node in &nodes {
            let mut seen = HashSet::default();
            for edge in self.edges_from(node, |_| true) {
                if seen.insert((edge.to.slot(), edge.requisite as usize)) {
                    let (from, to) = (self.dot_id(node), self.dot_id(edge.to));
                    let _ = writeln!(dot, "  \"{from}\" -> \"{to}\" [label=\"{}\"];", edge.requisite);
                }
            }
        }
        dot + "}"
    }

    fn dot_id(&self, node: Node) -> String {
        escape(&self.chunk(node).tag) + if node.is_forecast() { "_|-__prereq_test__" } else { "" }
    }
}

fn escape(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"")
}
