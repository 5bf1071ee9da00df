//! Options of the file server, rendering and pillar.

use brine_value::Dict;

use crate::SaltEnv;

options! {
    /// The folders that each environment's files are served from.
    FILE_ROOTS: Dict = "file_roots";
    /// The folders that each environment's pillar is compiled from.
    PILLAR_ROOTS: Dict = "pillar_roots";
    /// The one environment that states come from.
    SALTENV: Option<SaltEnv> = "saltenv";
    /// The one environment that pillar comes from.
    PILLARENV: Option<SaltEnv> = "pillarenv";
}
