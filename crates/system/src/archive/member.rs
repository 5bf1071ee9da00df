//! What an archive holds, and whether it is safe to unpack.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use brine_value::{Error, Result};

const MAX_MEMBERS: usize = 5_000_000;
/// The kernel's limit on a path.
const MAX_NAME: usize = 4096;

#[derive(Clone, PartialEq, Eq)]
pub enum Kind {
    /// Also a device or a pipe.
    File,
    Folder,
    Symlink,
    /// With the name of the earlier member.
    HardLink(PathBuf),
}

#[derive(Clone)]
pub struct Member {
    /// As the archive has it, less a trailing slash.
    pub name: PathBuf,
    pub kind: Kind,
}

impl Member {
    /// `index` is how many came before it.
    pub fn new(name: &[u8], kind: Kind, index: usize) -> Result<Self> {
        if index >= MAX_MEMBERS || name.len() > MAX_NAME {
            return Err(Error::limit(format!(
                "the archive has more than {MAX_MEMBERS} members, or a name longer than {MAX_NAME} bytes"
            )));
        }
        let (name, kind) = match name.strip_suffix(b"/") {
            Some(folder) if matches!(kind, Kind::File | Kind::Folder) => (folder, Kind::Folder),
            _ => (name, kind),
        };
        Ok(Self { name: path_of(name), kind })
    }

    /// As listings show it: a folder ends with a slash.
    pub fn shown(&self) -> String {
        format!("{}{}", self.name.display(), if self.kind == Kind::Folder { "/" } else { "" })
    }

    /// What `tar --strip-components` makes of it, if anything is left.
    pub fn stripped(self, count: usize) -> Option<Self> {
        let strip = |name: &Path| {
            let mut parts = name.components().filter(|part| *part != Component::RootDir);
            parts.by_ref().take(count).for_each(drop);
            Some(parts.collect::<PathBuf>()).filter(|rest| !rest.as_os_str().is_empty())
        };
        match &self.kind {
            _ if count == 0 => Some(self),
            Kind::HardLink(to) => {
                Some(Self { name: strip(&self.name)?, kind: Kind::HardLink(strip(to).unwrap_or_default()) })
            }
            _ => Some(Self { name: strip(&self.name)?, ..self }),
        }
    }

    pub fn is_absolute(&self) -> bool {
        self.name.is_absolute() || matches!(&self.kind, Kind::HardLink(to) if to.is_absolute())
    }

    pub fn refusal(&self, reason: &str) -> Error {
        Error::execution(format!("Refusing to extract '{}': {reason}", self.name.display()))
    }
}

pub fn path_of(bytes: &[u8]) -> PathBuf {
    <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into()
}

/// Where a name goes, relative to the target. A leading slash is dropped, as `tar` drops it.
pub fn relative(name: &Path) -> PathBuf {
    name.components().filter(|part| matches!(part, Component::Normal(_))).collect()
}

/// Admits members one by one, so that in a folder that starts empty none can lead out of it: no
/// name has `..`, and nothing is below a link or is a folder in the place of one.
#[derive(Default)]
pub struct Guard {
    folders: HashSet<PathBuf>,
    leaves: HashSet<PathBuf>,
}

impl Guard {
    pub fn check(members: &[Member]) -> Result<()> {
        let mut guard = Self::default();
        members.iter().try_for_each(|member| guard.admit(member).map(drop))
    }

    /// Returns the member's place.
    pub fn admit(&mut self, member: &Member) -> Result<PathBuf> {
        let climbs = |name: &Path| name.components().any(|part| part == Component::ParentDir);
        if climbs(&member.name) {
            return Err(member.refusal("'..' could lead outside the target directory"));
        }
        if let Kind::HardLink(to) = &member.kind
            && (climbs(to) || !self.leaves.contains(&relative(to)))
        {
            return Err(member.refusal("it is a hard link to something outside the archive"));
        }
        let (place, is_folder) = (relative(&member.name), member.kind == Kind::Folder);
        for folder in place.ancestors().skip(usize::from(!is_folder)) {
            if self.leaves.contains(folder) {
                return Err(member.refusal("its path goes through a link or a file of the archive"));
            }
            if !self.folders.insert(folder.to_owned()) {
                break;
            }
        }
        if !is_folder {
            if self.folders.contains(&place) || place.as_os_str().is_empty() {
                return Err(member.refusal("it would replace a directory of the archive"));
            }
            self.leaves.insert(place.clone());
        }
        Ok(place)
    }
}

/// Fails if a link that is already in `target` would take one of these members out of it.
pub fn check_on_disk(target: &Path, members: &[Member]) -> Result<()> {
    let (Ok(real), mut seen) = (target.canonicalize(), HashSet::new()) else { return Ok(()) };
    for member in members {
        let place = relative(&member.name);
        for folder in place.ancestors().skip(usize::from(member.kind != Kind::Folder)) {
            if !seen.insert(folder.to_owned()) {
                break;
            }
            if real.join(folder).canonicalize().is_ok_and(|end| !end.starts_with(&real)) {
                let link = target.join(folder);
                return Err(member.refusal(&format!("{} leads outside the target directory", link.display())));
            }
        }
    }
    Ok(())
}
