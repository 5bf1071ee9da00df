//! The processor time that compiling public formulas takes, each with the pillar of its own tests.

use std::path::{Path, PathBuf};

use brine_testkit::{Fleet, json};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

/// The folder that holds checkouts named `nginx`, `openssh` and `users`.
pub fn folder() -> Option<PathBuf> {
    std::env::var_os("BRINE_FORMULAS").map(PathBuf::from)
}

fn children_ms() -> f64 {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).expect("read the processor time");
    (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1000.0
}

pub fn show_sls(fleet: &Fleet, bin: &Path, sls: &'static str, pillar: &str) -> Box<dyn Fn() -> f64> {
    let tree = folder().expect("the formulas").join(sls.split('.').next().unwrap_or(sls));
    fleet.write_pillar("top.sls", "base: {'*': [example]}");
    fleet.write_pillar("example.sls", std::fs::read(tree.join(pillar)).expect("read the formula's pillar"));
    let minion = fleet.masterless(json!({"file_roots": {"base": [tree]}})).using(bin);
    let round = move || {
        let before = children_ms();
        let (_, answer) = crate::timed(&minion, "salt-call", &["state.show_sls", sls]);
        assert!(answer["local"].as_object().is_some_and(|states| states.len() > 1), "{answer}");
        children_ms() - before
    };
    round();
    Box::new(round)
}
