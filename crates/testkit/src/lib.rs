//! Real daemons and commands in scratch folders, for tests and benchmarks.
//!
//! Everything here treats the product as a black box, so Salt can fill any role. Unlike the rest of
//! Brine it panics on failure: that is how a test fails.
//!
//! ```text
//! let fleet = Fleet::new();
//! fleet.write_state("hello.sls", "hello: test.nop");
//! let master = fleet.master(json!({})).started();
//! let minion = fleet.minion("web", &master, json!({"grains": {"role": "web"}})).started();
//! master.wait_for(&["web"]);
//! assert_eq!(master.salt(&["web", "state.apply", "hello"]).state("hello")["result"], true);
//! ```

mod fleet;
mod node;
mod output;
mod ports;
mod postgres;
mod strays;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use fleet::Fleet;
pub use node::Node;
pub use output::Output;
pub use postgres::Postgres;
pub use serde_json::{Value as Json, json};

/// Spent only when something is broken or the machine is very busy.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Returns the first `Some` that `probe` gives.
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let (deadline, mut pause) = (Instant::now() + PATIENCE, Duration::from_millis(2));
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < deadline, "waited {PATIENCE:?} for {what}");
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(200));
    }
}

pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

/// Writes a file and its folders.
pub fn write(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
    let path = path.as_ref();
    std::fs::create_dir_all(path.parent().expect("a file has a folder")).expect("make the folder");
    std::fs::write(path, contents).expect("write the file");
    path.to_owned()
}

/// The `brine` that Cargo built beside the running test, unless `BRINE_TEST_EXE` names another.
pub fn executable() -> PathBuf {
    std::env::var_os("BRINE_TEST_EXE").map_or_else(
        || {
            std::env::current_exe()
                .expect("the test's own path")
                .ancestors()
                .nth(2)
                .expect("target")
                .join("brine")
        },
        PathBuf::from,
    )
}

/// The bin folders of the Salt releases in `BRINE_TEST_SALT`, oldest first.
pub fn salt_bins() -> Vec<PathBuf> {
    let listed = std::env::var_os("BRINE_TEST_SALT").expect("BRINE_TEST_SALT lists Salt's bin folders");
    std::env::split_paths(&listed).collect()
}
