//! A linked graph as part of an [image](brine_value::image).

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use brine_value::Dict;
use brine_value::image::{Image, Place, Writer};

use super::graph::Edge;
use super::{Chunk, Graph, Node};
use crate::keywords::Requisite;

/// A chunk's low data. If it is in an image it stays there until it is wanted, since it is most of a run's memory.
pub(crate) struct Low {
    held: OnceLock<Dict>,
    stored: Option<(Arc<Image>, Place)>,
}

impl Low {
    pub(super) fn stored(image: Arc<Image>, place: Place) -> Self {
        Self { held: OnceLock::new(), stored: Some((image, place)) }
    }

    /// For one who will not change it, and need not have it kept.
    pub(crate) fn in_passing(&self) -> Dict {
        self.held.get().cloned().unwrap_or_else(|| self.read())
    }

    /// The image has passed its checksum. If it were wrong even so, the state would fail for want of data.
    fn read(&self) -> Dict {
        let value = self.stored.as_ref().and_then(|(image, place)| image.reader_at(*place).value());
        value.and_then(|value| value.to().ok()).unwrap_or_default()
    }
}

impl From<Dict> for Low {
    fn from(low: Dict) -> Self {
        Self { held: low.into(), stored: None }
    }
}

impl Deref for Low {
    type Target = Dict;

    fn deref(&self) -> &Dict {
        self.held.get_or_init(|| self.read())
    }
}

fn write_nodes(nodes: &[Node], image: &mut Writer) {
    image.number(nodes.len());
    nodes.iter().for_each(|node| image.number(node.slot()));
}

impl Graph {
    /// `None` if a chunk holds what an image cannot.
    pub(crate) fn write(&self, image: &mut Writer) -> Option<()> {
        image.number(self.chunks.len());
        self.chunks.iter().try_for_each(|chunk| chunk.write(image))?;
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

    pub(crate) fn read(whole: &Arc<Image>) -> Option<Self> {
        let image = &mut whole.reader();
        let count = image.count()?;
        let mut graph = Self::with_room_for(count);
        graph.chunks.reserve_exact(count);
        for _ in 0..count {
            graph.chunks.push(Chunk::read(image, whole)?);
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
