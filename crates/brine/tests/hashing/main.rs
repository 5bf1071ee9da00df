//! The `hashutil` and `random` modules, through `salt-call`.

use std::fs;

use brine_testkit::Fleet;
use serde_json::json;

#[test]
fn functions_answer_as_salts_do() {
    let fleet = Fleet::new();
    let minion = fleet.masterless(json!({}));
    for (command, expected) in [
        ("hashutil.digest a", json!("0cc175b9c0f1b6a831c399e269772661")),
        (
            "hashutil.digest a sha256",
            json!("ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb"),
        ),
        ("hashutil.md5_digest é", json!("66ddcd97cfdeabb2f6fb8a999b4bc76f")),
        ("hashutil.base64_b64encode é", json!("w6k=")),
    ] {
        assert_eq!(minion.call(&command.split(' ').collect::<Vec<_>>()).local(), expected, "{command}");
    }
}

#[test]
fn a_file_goes_through_base64_and_back() {
    let fleet = Fleet::new();
    let minion = fleet.masterless(json!({}));
    let (source, copy) = (fleet.path("out/source"), fleet.path("out/copy"));
    let content: Vec<u8> = (0..=u8::MAX).collect();
    fs::write(&source, &content).unwrap();
    let (source, copy) = (source.to_str().unwrap(), copy.to_str().unwrap());

    let encoded = minion.call(&["hashutil.base64_encodefile", source]).local();
    let encoded = format!("instr={}", encoded.as_str().unwrap());
    assert_eq!(
        minion.call(&["hashutil.base64_decodefile", &encoded, &format!("outfile={copy}")]).local(),
        true
    );
    assert_eq!(minion.call(&["hashutil.digest_file", copy]).local(), "e2c865db4162bed963bfaa9ef6ac18f0");

    // Salt empties the file before it finds that the input is bad.
    assert!(minion.call(&["hashutil.base64_decodefile", "YQ", copy]).stderr.contains("Incorrect padding"));
    assert_eq!(fs::read(copy).unwrap(), content);
}

#[test]
fn random_strings_keep_to_their_alphabet() {
    let fleet = Fleet::new();
    let minion = fleet.masterless(json!({}));
    let only_capitals = ["random.get_str", "200", "lowercase=False", "digits=False", "punctuation=False"];
    let (first, second) = (minion.call(&only_capitals).local(), minion.call(&only_capitals).local());
    assert_eq!(first.as_str().unwrap().bytes().filter(u8::is_ascii_uppercase).count(), 200);
    assert_ne!(first, second);

    // Salt waits for ever for a random byte that is this character.
    assert_eq!(minion.call(&["random.get_str", "2", "chars=é"]).local(), "éé");
    assert!(minion.call(&["random.shadow_hash"]).local().as_str().unwrap().starts_with("$6$"));
}
