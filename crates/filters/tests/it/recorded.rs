//! Each line of `cases/*.txt` is an expression and what Salt makes of it. `record.py` fills them in.

use std::fs;

use crate::evaluate;

fn check(name: &str) {
    let cases =
        fs::read_to_string(format!("{}/tests/it/cases/{name}.txt", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let mut wrong = Vec::new();
    for line in cases.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (case, expected) = line.split_once(" ⟹ ").unwrap();
        let found = evaluate(case);
        if found != expected && !(expected == "!" && found.starts_with("! ")) {
            wrong.push(format!("{case}\n   Salt: {expected}\n  Brine: {found}"));
        }
    }
    assert!(wrong.is_empty(), "{} cases differ:\n{}", wrong.len(), wrong.join("\n"));
}

#[test]
fn filters_give_what_salts_do() {
    check("filters");
}

#[test]
fn methods_give_what_pythons_do() {
    check("methods");
}

#[test]
fn formatting_gives_what_pythons_does() {
    check("formatting");
}
