//! What a command printed.

use std::io::{Read, Seek};
use std::process::Command;

use crate::{Json, wait_for};

#[derive(Debug)]
pub struct Output {
    /// `-1` if a signal ended it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Runs a command to its end. It writes to files, since a child left in the background would
    /// hold a pipe open.
    pub fn of(command: &mut Command) -> Self {
        let [mut out, mut err] = [(); 2].map(|()| tempfile::tempfile().expect("make a scratch file"));
        let share = |file: &std::fs::File| file.try_clone().expect("share a scratch file");
        let mut child = command.stdout(share(&out)).stderr(share(&err)).spawn().expect("start the command");
        let status = wait_for(&format!("{command:?} to end"), || child.try_wait().expect("poll the command"));
        let [stdout, stderr] = [&mut out, &mut err].map(|file| {
            let mut bytes = Vec::new();
            file.rewind().and_then(|()| file.read_to_end(&mut bytes)).expect("read the output");
            String::from_utf8_lossy(&bytes).into_owned()
        });
        Self { code: status.code().unwrap_or(-1), stdout, stderr }
    }

    /// The JSON on stdout, or null. `salt` prints one object for each minion; those are merged.
    pub fn json(&self) -> Json {
        let documents =
            serde_json::Deserializer::from_str(&self.stdout).into_iter::<Json>().map_while(Result::ok);
        let merged = documents.reduce(|mut all, next| {
            if let (Json::Object(all), Json::Object(next)) = (&mut all, next) {
                all.extend(next);
            }
            all
        });
        merged.unwrap_or_default()
    }

    /// The result of `salt-call`, or of the one minion that `salt` reached.
    pub fn local(&self) -> Json {
        match self.json() {
            Json::Object(all) if all.len() == 1 => all.into_values().next().unwrap_or_default(),
            _ => panic!("expected one result: {self:#?}"),
        }
    }

    /// The states of [`Output::local`], in the order that they ran.
    pub fn states(&self) -> Vec<Json> {
        let Json::Object(all) = self.local() else { panic!("expected states: {self:#?}") };
        let mut states: Vec<_> = all.into_values().collect();
        states.sort_by_key(|state| state["__run_num__"].as_u64());
        states
    }

    /// The first state with this ID.
    pub fn state(&self, id: &str) -> Json {
        let found = self.states().into_iter().find(|state| state["__id__"] == id);
        found.unwrap_or_else(|| panic!("no state {id}: {self:#?}"))
    }
}
