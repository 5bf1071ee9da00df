//! Rendering, top files and pillar, through `salt-call`. Expected values are Salt's, except in
//! tests of error details and those marked as differing.

mod errors;
mod files;
mod functions;
mod gpg;
mod master;
mod pillar;
mod templates;
mod top;

use brine_testkit::{Fleet, Json, Node, Output, json, write};

/// A masterless minion named `solo`, and its files.
struct Site {
    minion: Node,
    fleet: Fleet,
}

impl Site {
    /// Files are named from the scratch folder, so most start with `states/` or `pillar/`.
    fn new(files: &[(&str, &str)]) -> Self {
        let fleet = Fleet::new();
        files.iter().for_each(|(path, contents)| drop(write(fleet.path(path), contents)));
        let minion = fleet.masterless(json!({"grains": {"role": "web"}}));
        Self { minion, fleet }
    }

    /// Sets options, in which `@` stands for the scratch folder.
    fn with(mut self, options: Json) -> Self {
        let text = options.to_string().replace("@/", &self.path(""));
        self.minion.configure(text.parse().expect("options are JSON"));
        self
    }

    fn path(&self, relative: &str) -> String {
        self.fleet.path(relative).to_string_lossy().into_owned()
    }

    fn run(&self, args: &[&str]) -> Output {
        self.minion.call(args)
    }

    fn call(&self, args: &[&str]) -> Json {
        self.run(args).local()
    }

    fn pillar(&self) -> Json {
        self.call(&["pillar.raw"])
    }

    /// What a Jinja template prints.
    fn jinja(&self, template: &str) -> Json {
        self.fleet.write_state("probe.j2", template);
        self.call(&["slsutil.renderer", "salt://probe.j2", "default_renderer=jinja"])
    }

    /// The values of Jinja expressions.
    fn evaluate(&self, expressions: &[&str]) -> Json {
        let printed = self.jinja(&format!("{{{{ [{}] | tojson }}}}", expressions.join(",\n")));
        printed.as_str().expect("text").parse().expect("JSON")
    }

    /// The `v` argument of the `test.nop` state `probe` in an SLS.
    fn probe(&self, sls: &str) -> Json {
        let high = self.call(&["state.show_sls", sls]);
        assert!(high.is_object(), "{high}");
        high["probe"]["test"][0]["v"].clone()
    }

    /// Everything that a failing call printed.
    fn failure(&self, args: &[&str]) -> String {
        let output = self.minion.run("salt-call", args);
        assert_ne!(output.code, 0, "{output:#?}");
        output.stdout + &output.stderr
    }
}

#[track_caller]
fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
