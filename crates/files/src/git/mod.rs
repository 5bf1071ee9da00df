//! Files from git repositories: `gitfs` and `git_pillar`.
//!
//! What a process knows of a remote is all on disk, so the master, its runners and masterless
//! commands see the same. Nothing is checked out: a file is written when it is first asked for.

mod fetch;
mod gitfs;
mod mirror;
mod pillar;
mod settings;
mod tree;
mod view;

use std::fs;
use std::sync::Arc;

use brine_config::Options;
use brine_value::Result;
pub(crate) use gitfs::Gitfs;
pub use mirror::{Health, Mirror};
pub use pillar::{PillarRemote, PillarSource, pillar_remotes, pillar_sources};
pub use view::View;

/// What `gitfs` fetches, if it is among the backends.
pub fn gitfs_mirrors(options: &Options) -> Result<Vec<Arc<Mirror>>> {
    some_gitfs_mirrors(options, &|_| true)
}

/// The same, of the remotes whose URL or name is `wanted`.
pub fn some_gitfs_mirrors(options: &Options, wanted: &dyn Fn(&str) -> bool) -> Result<Vec<Arc<Mirror>>> {
    let mut remotes = if crate::server::has_gitfs(options) { gitfs::remotes(options)? } else { Vec::new() };
    remotes.retain(|remote| wanted(&remote.mirror.url()) || remote.name.as_deref().is_some_and(wanted));
    Ok(distinct(remotes.into_iter().map(|remote| remote.mirror)))
}

/// What `git_pillar` fetches.
pub fn pillar_mirrors(options: &Options) -> Result<Vec<Arc<Mirror>>> {
    Ok(distinct(pillar_remotes(options)?.into_iter().map(|remote| remote.mirror)))
}

/// Remotes that share a mirror have it fetched as often as the most eager asks.
fn distinct(mirrors: impl Iterator<Item = Arc<Mirror>>) -> Vec<Arc<Mirror>> {
    let mut all: Vec<_> = mirrors.collect();
    all.sort_by(|a, b| (&a.folder, a.interval).cmp(&(&b.folder, b.interval)));
    all.dedup_by(|later, first| later.folder == first.folder);
    all
}

/// Deletes the copies of remotes that are no longer configured.
pub fn remove_others<'a>(options: &Options, wanted: impl Iterator<Item = &'a Arc<Mirror>> + Clone) {
    for entry in fs::read_dir(mirror::home(options)).into_iter().flatten().flatten() {
        let path = entry.path();
        if !wanted.clone().any(|mirror| mirror.folder == path)
            && let Err(error) = fs::remove_dir_all(&path)
        {
            tracing::warn!("Could not remove {}: {error}", path.display());
        }
    }
}
