//! Python extensions. `tree/` holds them, and the expected values are what Salt 3008.4 makes of it.

mod daemons;
mod embedding;
mod faults;
mod installed;
mod kinds;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use brine_testkit::{Fleet, Json, json, write};

use crate::Site;

fn tree() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/engine/python/tree")
}

fn script(path: PathBuf, body: &str) -> PathBuf {
    write(&path, format!("#!/bin/sh\n{body}\n"));
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    path
}

/// An interpreter that sees no installed package, and notes each start in `out/starts`.
fn bare_python(fleet: &Fleet) -> PathBuf {
    let starts = write(fleet.path("out/starts"), "");
    script(fleet.path("python"), &format!("echo >>'{}'\nexec python3 -S -E \"$@\"", starts.display()))
}

fn copy_tree(fleet: &Fleet) {
    for folder in fs::read_dir(tree()).unwrap() {
        for file in fs::read_dir(folder.unwrap().path()).unwrap() {
            let path = file.unwrap().path();
            fleet.write_state(path.strip_prefix(tree()).unwrap().to_str().unwrap(), fs::read(&path).unwrap());
        }
    }
}

impl Site {
    /// The tree's modules, states and renderers are synced. Grains are not, as they start Python on each call.
    fn with_python(options: Json) -> Self {
        let mut site = Self::new(options);
        site.minion.configure(json!({"python_interpreter": bare_python(&site.fleet)}));
        copy_tree(&site.fleet);
        let synced = site.minion.call(&["saltutil.sync_all", "extmod_blacklist={grains: [rack]}"]).local();
        assert_eq!(synced["states"], json!(["states.note"]));
        site
    }

    fn answer(&self, words: &[&str]) -> Json {
        self.minion.call(words).local()
    }

    fn rendered(&self, jinja: &str) -> Json {
        let path = self.fleet.write_state("probe.jinja", jinja);
        self.answer(&["slsutil.renderer", path.to_str().unwrap(), "default_renderer=jinja|json"])
    }

    fn starts(&self) -> usize {
        self.out("starts").unwrap().len()
    }
}
