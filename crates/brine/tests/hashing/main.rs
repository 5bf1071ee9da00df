//! The `hashutil` and `random` modules, through `salt-call`.

use std::fs;

use brine_testkit::{Fleet, json};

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
        ("hashutil.base64_b64decode instr=w6k=", json!("é")),
        (
            "hashutil.base64_encodestring aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa",
            json!("YWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFh\nYQ==\n"),
        ),
        ("hashutil.base64_decodestring YWJj", json!("abc")),
        (
            "hashutil.hmac_compute body k",
            json!("c6d811ef3aeb02437cd423f1abe13209041864630bdc4e2c04def5c7b0031a23"),
        ),
        ("hashutil.hmac_signature body k x", json!(false)),
        (
            "hashutil.github_signature body k challenge_hmac=sha1=a2282e7648e8caf7d224d6531dcd95c2808a5d89",
            json!(true),
        ),
        (
            "hashutil.github_signature other k challenge_hmac=sha1=a2282e7648e8caf7d224d6531dcd95c2808a5d89",
            json!(false),
        ),
        ("random.hash a md5", json!("0cc175b9c0f1b6a831c399e269772661")),
        ("random.hash a sha3_224", json!("9e86ff69557ca95f405f081269685b38e3a819b309ee942f482b6a8b")),
        ("random.str_encode abc", json!("YWJj")),
        ("random.seed 1000", json!(701)),
        ("random.seed 1000000 hash=web1", json!(860308)),
        ("random.seed 1000000 hash=-7", json!(339563)),
        ("random.seed 1000000 hash=0", json!(885440)),
        ("random.seed 1000000 hash=2.5", json!(439117)),
        ("random.seed 1000000000000000 hash=123456789012345678901234567890", json!(248269414203031_i64)),
        ("random.rand_int 5 59 seed=x", json!(45)),
        ("random.sample [a,b,c,d] 2 seed=x", json!(["d", "c"])),
        ("random.shuffle [1,2,3,4,5] seed=x", json!([4, 3, 1, 5, 2])),
        ("random.get_str 3 chars=x", json!("xxx")),
        (
            "random.shadow_hash My5alT secret sha512",
            json!(
                "$6$My5alT$Q8w5112Y2/3kSer1J5P3HAu8JwtFXQ2WP5Q83R6vEqybGuuMHTZffRc/Aa6D2YgfaNYR2txyS6m7FXuJa4jNa/"
            ),
        ),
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
    assert_eq!(minion.call(&["hashutil.base64_decodefile", encoded.as_str().unwrap(), copy]).local(), true);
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
