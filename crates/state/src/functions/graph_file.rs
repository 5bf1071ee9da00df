//! The file that keeps a run's graph for the next run.
//!
//! It is [`MAGIC`], the length of the head, two images (the head and the graph), and a CRC-32 of all that.
//! Only the executable that wrote it reads it. Any other, or any doubt, means compiling afresh.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use brine_value::image::{Image, Writer};
use brine_value::{Dict, aside};
use parking_lot::Mutex;

use crate::low::Graph;

/// With the version of the format.
const MAGIC: &[u8] = b"brine graph 1\n";

/// Differs between builds, which may compile differently whatever their version.
fn build() -> Option<String> {
    let own = std::fs::metadata("/proc/self/exe").ok()?;
    Some(format!("{} {} {}.{}", own.ino(), own.len(), own.ctime(), own.ctime_nsec()))
}

fn checksum(bytes: &[u8]) -> [u8; 4] {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum().to_le_bytes()
}

/// `None` if the graph has no exact image.
pub(super) fn encode(head: &Dict, graph: &Graph) -> Option<Vec<u8>> {
    let (mut first, mut second) = (Writer::default(), Writer::default());
    first.value(&build()?.into())?;
    first.value(&head.into())?;
    graph.write(&mut second)?;
    let (first, second) = (first.finish(), second.finish());
    let mut bytes = [MAGIC, &u32::try_from(first.len()).ok()?.to_le_bytes(), &first, &second].concat();
    bytes.extend(checksum(&bytes));
    Some(bytes)
}

/// Each part is read once, by the first thread that wants it.
pub(super) struct GraphFile {
    pub(super) path: PathBuf,
    /// The head, and the image of the graph.
    parts: OnceLock<Option<(Dict, Arc<Image>)>>,
    graph: OnceLock<Mutex<Option<Graph>>>,
}

impl GraphFile {
    pub(super) fn new(path: PathBuf) -> Arc<Self> {
        Arc::new(Self { path, parts: OnceLock::new(), graph: OnceLock::new() })
    }

    /// Has another core read it while this one renders, and then fault in `room` bytes.
    pub(super) fn read_aside(self: Arc<Self>, room: usize) {
        aside::spawn("graph", move || {
            self.graph();
            drop(self);
            aside::fault_in(room);
        });
    }

    fn read(&self) -> Option<(Dict, Arc<Image>)> {
        let bytes = std::fs::read(&self.path).ok()?;
        let (checked, _) = bytes.split_last_chunk().filter(|(checked, sum)| checksum(checked) == **sum)?;
        let (length, images) = checked.strip_prefix(MAGIC)?.split_first_chunk()?;
        let (head, graph) = images.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        let (head, skipped) = (Image::new(head.to_vec(), 0)?, checked.len() - graph.len());
        let mut head = head.reader();
        if head.value()?.as_str()? != build()? {
            return None;
        }
        Some((head.value()?.as_dict()?.clone(), Image::new(bytes, skipped)?.into()))
    }

    fn parts(&self) -> Option<&(Dict, Arc<Image>)> {
        self.parts.get_or_init(|| self.read()).as_ref()
    }

    fn graph(&self) -> &Mutex<Option<Graph>> {
        self.graph.get_or_init(|| self.parts().and_then(|(_, image)| Graph::read(image)).into())
    }

    pub(super) fn head(&self) -> Option<&Dict> {
        self.parts().map(|(head, _)| head)
    }

    pub(super) fn take_graph(&self) -> Option<Graph> {
        self.graph().lock().take()
    }
}

#[test]
fn another_format_is_not_read() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut bytes = encode(&Dict::new(), &Graph::unlinked(Vec::new())).unwrap();
    for (version, is_read) in [(b'1', true), (b'2', false)] {
        bytes[MAGIC.len() - 2] = version;
        let checked = &bytes[..bytes.len() - 4];
        std::fs::write(&file, [checked, &checksum(checked)].concat()).unwrap();
        assert_eq!(GraphFile::new(file.path().into()).take_graph().is_some(), is_read);
    }
}
