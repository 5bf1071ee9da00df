//! No input makes a filter panic.

use brine_jinja::NameKind;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{evaluate, evaluate_with};

/// These look at the machine or the network, and are tested on ones that the tests set up.
const OUTWARD: [&str; 8] = [
    "dns_check",
    "http_query",
    "list_files",
    "file_hashsum",
    "is_bin_file",
    "is_text_file",
    "is_empty",
    "which",
];

#[test]
fn every_filter_takes_every_kind_of_value() {
    let values = ["None", "-1", "10 ** 30", "''", "'é:é'", "[]", "[[2], 'a']", "{'a': {1: None}}", "nope"];
    for name in brine_filters::names(NameKind::Filter).into_iter().filter(|name| !OUTWARD.contains(name)) {
        for subject in values {
            for argument in values.into_iter().chain([""]) {
                let found = evaluate(&format!("({subject}) | {name}({argument})"));
                assert!(!found.contains("No filter named"), "{found}");
            }
        }
    }
}

fn text_of(pieces: &'static str) -> impl Strategy<Value = String> {
    let piece = proptest::sample::select(pieces.split('¦').collect::<Vec<_>>());
    proptest::collection::vec(piece, 0..8).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn a_date_is_read_or_refused(text in text_of("2020¦-¦/¦12¦31¦ ¦ ¦:¦t¦é¦pm¦next ¦ year¦ ago¦2147483647¦dec¦@¦.¦monday")) {
        let found = evaluate_with("it | strftime('ok')", text);
        prop_assert!(found == "'ok'" || found.starts_with("! Unable to parse"), "{found}");
    }

    #[test]
    fn any_date_format_is_written(format in text_of("%¦%¦-¦_¦^¦9¦999¦E¦Y¦c¦é¦s¦f")) {
        prop_assert!(evaluate_with("0 | strftime(it)", format).starts_with('\''));
    }

    #[test]
    fn a_query_is_run_or_refused(query in text_of("a¦.¦[¦]¦*¦?¦:¦-¦1¦99999999999¦`¦'¦\"¦é¦\\¦&¦(¦)¦sort_by¦,¦|¦{¦}¦@¦==¦\n")) {
        let found = evaluate_with("{'a': [1, {'a': 2}]} | json_query(it)", query);
        prop_assert!(!found.is_empty());
    }
}
