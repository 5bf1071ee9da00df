//! Finding declarations by name.
//!
//! The compiler hashes the names, so that making an index does not read them: they are spread over
//! the whole executable, and a short command would spend its time paging them in.

use foldhash::HashMap;
use hashbrown::HashTable;

use crate::device::is_drivers;

/// Has the linker add a value to a list that another module declares. No code runs for it at start.
#[macro_export]
macro_rules! register {
    ($list:path, $kind:ty = $value:expr) => {
        // The entry goes in a section of its own, whose type `linkme` checks.
        #[allow(unsafe_code)]
        const _: () = {
            #[$crate::linkme::distributed_slice($list)]
            #[linkme(crate = $crate::linkme)]
            static ENTRY: $kind = $value;
        };
    };
}

/// One name or alias of a declaration.
pub struct Named<T: 'static> {
    pub name: &'static str,
    pub declared: &'static T,
    hash: u32,
    module_hash: u32,
}

impl<T> Named<T> {
    pub const fn new(name: &'static str, declared: &'static T) -> Self {
        Self { name, declared, hash: hash_until(name, 0), module_hash: hash_until(name, b'.') }
    }
}

/// FNV-1a. No user adds to an index, so none can make its names collide.
const fn hash_until(text: &str, end: u8) -> u32 {
    let (mut hash, mut rest) = (0x811c_9dc5_u32, text.as_bytes());
    while let [byte, more @ ..] = rest
        && *byte != end
    {
        (hash, rest) = ((hash ^ *byte as u32).wrapping_mul(0x0100_0193), more);
    }
    hash
}

/// The table reads both ends of a hash.
fn widened(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

pub struct Index<T: 'static> {
    all: &'static [Named<T>],
    positions: HashTable<u16>,
}

impl<T> Index<T> {
    pub fn new(all: &'static [Named<T>]) -> Self {
        let (mut positions, hash) =
            (HashTable::with_capacity(all.len()), |at: &u16| widened(all[usize::from(*at)].hash));
        for at in 0..u16::try_from(all.len()).expect("the program has fewer than 65,536 functions") {
            positions.insert_unique(hash(&at), at, hash);
        }
        Self { all, positions }
    }

    pub fn find(&self, name: &str) -> Option<&'static T> {
        let (hash, named) = (hash_until(name, 0), |at: &u16| &self.all[usize::from(*at)]);
        let found = self.positions.find(widened(hash), |at| named(at).hash == hash && named(at).name == name);
        found.map(|at| named(at).declared)
    }

    /// Whether any name is `module.something`.
    pub fn has_module(&self, module: &str) -> bool {
        let hash = hash_until(module, b'.');
        let is_in =
            |name: &str| name.split_once('.').is_some_and(|(its, _)| its == module) && !is_drivers(name);
        self.all.iter().any(|named| named.module_hash == hash && is_in(named.name))
    }

    /// In no order. Those of drivers are left out.
    pub fn listed(&self) -> HashMap<&'static str, &'static T> {
        self.all
            .iter()
            .filter(|named| !is_drivers(named.name))
            .map(|named| (named.name, named.declared))
            .collect()
    }
}
