//! What a file should hold: bytes in memory, or another file, which is only ever streamed.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use brine_os::atomic::Replacement;
use brine_value::Result;

use super::path::At;
use crate::source::SMALL;

#[derive(Clone)]
pub enum Content {
    Bytes(Vec<u8>),
    File(PathBuf),
}

impl Content {
    /// Compares every byte; size and time prove nothing.
    pub fn is_in(&self, path: &Path) -> Result<bool> {
        let current = File::open(path).at(path)?;
        match self {
            Self::Bytes(bytes) => same(current, bytes.as_slice()),
            Self::File(source) => same(current, File::open(source).at(source)?),
        }
        .at(path)
    }

    /// The same for a regular file that was just looked at. If it is small, one read reaches its end.
    pub fn is_in_file(&self, path: &Path, seen: &Metadata) -> Result<bool> {
        if let Self::Bytes(bytes) = self
            && bytes.len() as u64 == seen.len()
            && seen.len() <= SMALL
        {
            let mut found = vec![0; bytes.len() + 1];
            if File::open(path).at(path)?.read(&mut found).is_ok_and(|count| count == bytes.len()) {
                return Ok(found.starts_with(bytes));
            }
        }
        self.is_in(path)
    }

    /// The first `limit` bytes.
    pub fn head(&self, limit: usize) -> Result<Vec<u8>> {
        match self {
            Self::Bytes(bytes) => Ok(bytes.get(..limit).unwrap_or(bytes).to_vec()),
            Self::File(path) => {
                let mut bytes = Vec::new();
                File::open(path).and_then(|file| file.take(limit as u64).read_to_end(&mut bytes)).at(path)?;
                Ok(bytes)
            }
        }
    }

    pub fn write_to(&self, replacement: &mut Replacement) -> Result<()> {
        match self {
            Self::Bytes(bytes) => replacement.append(bytes),
            Self::File(path) => replacement.copy_from(&mut File::open(path).at(path)?).map(drop),
        }
    }
}

fn same(mut left: impl Read, mut right: impl Read) -> io::Result<bool> {
    // Most files are small, and clearing a large buffer would cost more than reading them.
    const FIRST_BLOCK: usize = 4 << 10;
    const LARGEST_BLOCK: usize = 64 << 10;
    let mut buffer = vec![0; 2 * FIRST_BLOCK];
    loop {
        let block = buffer.len() / 2;
        let (ours, theirs) = buffer.split_at_mut(block);
        let count = match left.read(ours) {
            Ok(0) => return Ok(right.read(theirs)? == 0),
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            other => other?,
        };
        match right.read_exact(&mut theirs[..count]) {
            Ok(()) if ours[..count] == theirs[..count] => {}
            Err(error) if error.kind() != ErrorKind::UnexpectedEof => return Err(error),
            _ => return Ok(false),
        }
        if count == block {
            buffer.resize(2 * LARGEST_BLOCK, 0);
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_difference_is_found_wherever_it_is() {
        let whole = vec![7_u8; 40_000];
        let same = |left: &[u8], right: &[u8]| super::same(left, right).unwrap();
        assert!(same(&whole, &whole) && same(&[], &[]));
        for place in [0, 4095, 4096, 39_999] {
            let mut other = whole.clone();
            other[place] = 8;
            assert!(
                !same(&whole, &other) && !same(&whole, &whole[..place]) && !same(&whole[..place], &whole)
            );
        }
    }
}
