//! The state compiler and scheduler, through `salt-call`.

mod differences;
mod early;
mod errors;
mod locking;
mod minion;
mod parallel;
mod python;
mod recorded;
mod reuse;
mod scale;
mod unread;

use brine_testkit::{Fleet, Json, Node, Output, json};

/// A masterless minion with its scratch folder.
struct Site {
    minion: Node,
    fleet: Fleet,
}

impl Site {
    fn new(options: Json) -> Self {
        let fleet = Fleet::new();
        Self { minion: fleet.masterless(options), fleet }
    }

    /// `OUT` in the text stands for a scratch folder.
    fn with(self, name: &str, text: &str) -> Self {
        self.fleet.write_state(name, text.replace("OUT", &self.fleet.path("out").to_string_lossy()));
        self
    }

    fn of(text: &str) -> Self {
        Self::new(json!({})).with("site.sls", text)
    }

    fn apply(&self) -> Output {
        self.minion.call(&["state.apply", "site"])
    }

    /// What a person sees.
    fn printed(&self) -> String {
        self.minion_says(&["--no-color", "state.apply", "site"])
    }

    fn minion_says(&self, args: &[&str]) -> String {
        let output = self.minion.run("salt-call", args);
        output.stdout + &output.stderr
    }

    fn out(&self, name: &str) -> Option<String> {
        std::fs::read_to_string(self.fleet.path("out").join(name)).ok()
    }
}

/// The IDs of the states that have results, in the order of the run.
fn ids(output: &Output) -> Vec<String> {
    output.states().iter().map(|state| state["__id__"].as_str().unwrap_or_default().to_owned()).collect()
}

/// A command that ends once the file `OUT/name` exists, or fails after two minutes.
fn awaits(name: &str) -> String {
    format!("'for n in $(seq 6000); do test -e OUT/{name} && exit 0; sleep 0.02; done; exit 1'")
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
