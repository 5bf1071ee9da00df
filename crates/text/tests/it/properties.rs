//! What holds for any input, and the limits.

use brine_text::regex::{self, Flags, Regex};
use brine_text::{fnmatch, format, methods, shell};
use brine_value::{Args, ErrorKind, Value};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn text_of(pieces: &'static str) -> impl Strategy<Value = String> {
    let piece = proptest::sample::select(pieces.split('¦').collect::<Vec<_>>());
    proptest::collection::vec(piece, 0..9).prop_map(|pieces| pieces.concat())
}

fn pattern() -> impl Strategy<Value = String> {
    text_of(r"a¦é¦.¦(¦)¦)¦(?:¦(?=¦(?<!¦(?P<n>¦(?(1)¦(?i)¦(?¦|¦*¦+¦?¦{2}¦{¦[¦]¦^¦$¦-¦\¦\1¦\b¦\d¦\x¦\07")
}

fn value() -> impl Strategy<Value = Value> {
    prop_oneof![
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        text_of("a¦é").prop_map(Value::from)
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn a_pattern_that_parses_also_runs(pattern in pattern(), text in text_of("a¦é¦\n¦1")) {
        if let Ok(regex) = Regex::new(&pattern, Flags::NONE) {
            prop_assert_eq!(&regex.sub(r"\g<0>", &text, 0).unwrap(), &text);
        }
        if let Ok(regex) = Regex::bytes(pattern.as_bytes(), Flags::NONE) {
            prop_assert_eq!(regex.sub(br"\g<0>", text.as_bytes(), 0).unwrap(), text.as_bytes());
        }
    }

    #[test]
    fn escaped_text_matches_itself(text in pattern()) {
        let regex = Regex::new(&regex::escape(text.as_str()), Flags::VERBOSE).unwrap();
        prop_assert!(regex.full_match(&text).unwrap().is_some());
    }

    #[test]
    fn a_replacement_is_made_or_refused(template in text_of(r"\¦\¦g¦<¦>¦1¦7¦0¦n¦é")) {
        if let Ok(text) = Regex::new("(?P<n>a)", Flags::NONE).unwrap().sub(&template, "<a>", 0) {
            prop_assert!(text.starts_with('<') && text.ends_with('>'));
        }
    }

    #[test]
    fn a_field_is_as_wide_as_asked(
        value in value(), flags in text_of("é<¦=¦+¦#¦0"), tail in text_of(",¦_¦.3¦f¦g¦x¦e¦%¦c"),
    ) {
        if let Ok(text) = format::field(&value, &format!("{flags}12{tail}")) {
            prop_assert!(text.chars().count() >= 12);
        }
    }

    #[test]
    fn a_template_keeps_its_start(value in value(), rest in text_of("{¦}¦{¦}¦:¦!¦[¦]¦.¦0¦é¦r¦%¦%¦(¦)¦*¦d¦s¦g")) {
        let template = format!("start{rest}");
        for result in [format::percent(&template, &value), format::format(&template, &Args::new([&value]))] {
            prop_assert!(result.ok().is_none_or(|text| text.starts_with("start")));
        }
    }

    #[test]
    fn a_found_position_is_within_the_text(text in text_of("a¦é¦𝄞"), start in -9..9_i64, end in any::<i64>()) {
        let (length, text) = (text.chars().count() as i64, Value::from(text));
        let found = methods::call(&text, "rfind", Args::new([Value::from("é"), start.into(), end.into()])).unwrap();
        prop_assert!((-1..length.max(0)).contains(&found.as_i64().unwrap()));
    }

    #[test]
    fn quoted_words_split_back(words in proptest::collection::vec(text_of("a¦ ¦'¦\"¦\\¦\n¦é¦$"), 0..4)) {
        prop_assert_eq!(shell::split(&shell::join(&words)).unwrap(), words);
    }

    #[test]
    fn a_star_extends_any_wildcard(name in text_of("a¦é¦]"), pattern in text_of("a¦é¦*¦?¦[¦]¦!¦-")) {
        let (longer, extended) = (format!("x{name}"), format!("*{pattern}"));
        prop_assert!(!fnmatch::matches(&name, &pattern) || fnmatch::matches(&longer, &extended));
    }
}

#[test]
fn many_stars_do_not_multiply_the_work() {
    assert!(!fnmatch::matches(&"a".repeat(5000), &("*a".repeat(100) + "b")));
}

#[test]
fn groups_nest_to_the_limit_and_no_further() {
    let nested =
        |depth: usize| Regex::new(&format!("{}a{}", "(".repeat(depth), ")+".repeat(depth)), Flags::NONE);
    assert!(nested(regex::MAX_NESTING).unwrap().search("a").unwrap().is_some());
    assert_eq!(nested(regex::MAX_NESTING + 1).unwrap_err().kind, ErrorKind::Limit);
}

#[test]
fn a_search_past_a_limit_is_an_error_and_not_a_miss() {
    let regex = Regex::new("(?:(?!END).)*END", Flags::NONE).unwrap();
    assert_eq!(
        regex.search(&("x".repeat(1_200_000) + "END")).err().map(|error| error.kind),
        Some(ErrorKind::Limit)
    );
}

#[test]
fn a_character_is_found_by_its_name() {
    let pattern = Regex::new(r"\N{DIGIT ONE}[\N{bullet}]", Flags::NONE).unwrap();
    assert!(pattern.full_match("1•").unwrap().is_some());
    let long = "A".repeat(500);
    for name in ["NO SUCH", "-", "é", &long] {
        let error = Regex::new(&format!(r"a\N{{{name}}}"), Flags::NONE).unwrap_err();
        assert_eq!(error.message, format!("undefined character name '{name}' at position 1"));
    }
    assert_eq!(brine_text::codec::decode(br"\N{BULLET}!", "unicode_escape", "strict").unwrap(), "•!");
}
