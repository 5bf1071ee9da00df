//! The `gpg` renderer, with a real `gpg` and a key made for the test.

use std::os::unix::fs::DirBuilderExt;
use std::process::Command;

use brine_testkit::{Output, json, write};

use crate::{Site, assert_mentions};

/// Stops the agent that `gpg` starts for its folder.
struct Keys(String);

impl Keys {
    fn new(folder: String) -> Self {
        std::fs::DirBuilder::new().mode(0o700).create(&folder).unwrap();
        let keys = Self(folder);
        keys.gpg(&["--passphrase", "", "--quick-generate-key", "test@example.test", "future-default"]);
        keys
    }

    fn gpg(&self, args: &[&str]) -> String {
        let output = Output::of(Command::new("gpg").args(["--homedir", &self.0, "--batch"]).args(args));
        assert_eq!(output.code, 0, "{output:#?}");
        output.stdout
    }

    fn encrypt(&self, text: &str) -> String {
        let clear = write(format!("{}/clear", self.0), text);
        self.gpg(&[
            "--armor",
            "--output",
            "-",
            "--recipient",
            "test@example.test",
            "--encrypt",
            clear.to_str().unwrap(),
        ])
    }
}

impl Drop for Keys {
    fn drop(&mut self) {
        let _ = Command::new("gpgconf").args(["--homedir", &self.0, "--kill", "gpg-agent"]).status();
    }
}

#[test]
fn messages_are_decrypted_whole_inline_and_by_key() {
    let site = Site::new(&[("pillar/top.sls", "base: {'*': [inline, whole, keyed]}")])
        .with(json!({"gpg_keydir": "@/keys", "decrypt_pillar": ["vault:key"]}));
    let keys = Keys::new(site.path("keys"));
    let secret = keys.encrypt("s3cret\n");
    site.fleet.write_pillar("inline.sls", format!("#!yaml|gpg\ninline: [{}]", json!(format!("is {secret}"))));
    site.fleet.write_pillar("whole.sls", format!("#!gpg|yaml\n{}", keys.encrypt("whole: {a: 1}\n")));
    site.fleet.write_pillar("keyed.sls", json!({"vault": {"key": secret, "other": secret}}).to_string());
    let expected =
        json!({"inline": ["is s3cret"], "whole": {"a": 1}, "vault": {"key": "s3cret", "other": secret}});
    assert_eq!(site.pillar(), expected);

    let given = format!("pillar={{given: '{}'}}", secret.replace('\n', "\\n"));
    assert_eq!(site.call(&["pillar.items", &given, "pillar_enc=gpg", "unmask=True"])["given"], "s3cret");

    site.fleet.write_pillar("whole.sls", format!("#!gpg|yaml\n{}", keys.encrypt("a: hunter2: b\n")));
    let output = site.run(&["pillar.raw"]);
    assert_mentions(&output.stderr, &["mapping values are not allowed"]);
    assert!(!output.stderr.contains("hunter2"), "{output:#?}");
}

#[test]
fn a_message_that_cannot_be_read_is_an_error_unless_allowed() {
    let message = "-----BEGIN PGP MESSAGE-----\n\nnonsense\n-----END PGP MESSAGE-----";
    let site = Site::new(&[
        ("pillar/top.sls", "base: {'*': [p]}"),
        ("pillar/p.sls", &format!("#!yaml|gpg\na: {}", json!(message))),
    ])
    .with(json!({"gpg_keydir": "@/out"}));
    assert_eq!(
        site.pillar(),
        json!({"_errors": ["Rendering SLS 'p' failed. Please see master log for details."]})
    );
    assert_eq!(site.with(json!({"gpg_decrypt_must_succeed": false})).pillar(), json!({"a": message}));
}
