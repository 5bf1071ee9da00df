//! `archive`: tar, zip and rar files.
//!
//! Unpacking has three stages. [`member::Guard`] refuses members that could leave their folder; the rest
//! go into a private folder inside the target; and only when all are whole are they moved into place.

mod extracted;
mod functions;
mod listing;
mod member;
mod programs;
mod rar;
mod stage;
mod tar;
mod zip;

use std::path::Path;

use brine_value::Result;

use self::member::Member;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Tar,
    Zip,
    Rar,
}

impl Format {
    fn named(name: &str) -> Option<Self> {
        [Self::Tar, Self::Zip, Self::Rar].into_iter().find(|format| format.name().eq_ignore_ascii_case(name))
    }

    fn name(self) -> &'static str {
        match self {
            Self::Tar => "tar",
            Self::Zip => "zip",
            Self::Rar => "rar",
        }
    }

    /// By the ending of a path or a URL.
    fn guess(url: &str) -> Option<Self> {
        let path = if url.contains("://") { url.split(['?', '#']).next()? } else { url };
        let path = path.trim_end_matches('/').to_lowercase();
        match path.rsplit_once('.')? {
            (_, "tgz" | "tbz" | "tbz2" | "txz" | "tlz" | "tzst") => Some(Self::Tar),
            (stem, "gz" | "bz2" | "xz" | "lzma" | "zst") if stem.ends_with(".tar") => Some(Self::Tar),
            (_, ending) => Self::named(ending),
        }
    }

    /// `decompressor` is a command line for a tar file whose compression is not known here.
    fn members(self, archive: &Path, decompressor: Option<&str>) -> Result<Vec<Member>> {
        match self {
            Self::Tar => tar::members(archive, decompressor),
            Self::Zip => zip::members(archive),
            Self::Rar => rar::members(archive),
        }
    }
}
