//! A linked graph as part of an [image](brine_value::image).

use brine_value::image::{Reader, Writer};

use super::graph::Edge;
use super::{Chunk, Graph, Node};
use crate::keywords::Requisite;

fn write_nodes(nodes: &[Node], image: &mut Writer) {
    image.number(nodes.len());
    nodes.iter().for_each(|node| image.number(node.slot()));
}

impl Graph {
    /// `None` if a chunk holds what an image cannot.
    pub(crate) fn write(&self, image: &mut Writer) -> Option<()> {
        image.number(self.chunks.len());
        self.chunks.iter().try_for_each(|chunk| image.dict(&chunk.low))?;
        image.number(self.sets.len());
        self.sets.iter().for_each(|set| write_nodes(&set.members, image));
        image.number(self.edges.len());
        for &Edge { set, to, requisite, is_implied } in &self.edges {
            let requisite = Requisite::ALL.iter().position(|known| *known == requisite)?;
            [set, to.slot(), requisite, is_implied.into()].into_iter().for_each(|field| image.number(field));
        }
        write_nodes(&self.nodes, image);
        Some(())
    }

    pub(crate) fn read(image: &mut Reader<'_>) -> Option<Self> {
        let count = image.count()?;
        let mut graph = Self::with_room_for(count);
        graph.chunks.reserve_exact(count);
        for _ in 0..count {
            graph.chunks.push(Chunk::new(image.value()?.as_dict()?.clone()));
        }
        for _ in 0..image.count()? {
            let set = graph.add_set([]);
            for _ in 0..image.count()? {
                graph.add_member(set, graph.node_at(image.number()?)?);
            }
        }
        for _ in 0..image.count()? {
            graph.add_edge(Edge {
                set: image.number().filter(|set| *set < graph.sets.len())?,
                to: graph.node_at(image.number()?)?,
                requisite: *Requisite::ALL.get(image.number()?)?,
                is_implied: image.number()? != 0,
            });
        }
        graph.nodes = (0..image.count()?).map(|_| graph.node_at(image.number()?)).collect::<Option<_>>()?;
        Some(graph)
    }
}
