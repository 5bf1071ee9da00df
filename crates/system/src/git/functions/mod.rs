//! The `git` functions, but for those about settings.

mod changing;
mod reading;
mod remotes;
mod worktrees;
