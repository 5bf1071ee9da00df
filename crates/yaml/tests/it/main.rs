//! Expected values are Salt 3008.4's, unless a test says otherwise.

use brine_value::{Dict, Value, dict, list};
use brine_yaml::{Dicts, Flow, Mark, ScalarStyle, Stage, Style, YamlError, argument, dump, load};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn loaded(text: &str) -> Value {
    load(text, Dicts::Plain).unwrap()
}

fn refusal(text: &str) -> YamlError {
    load(text, Dicts::Plain).unwrap_err()
}

#[test]
fn scalars_have_salts_types() {
    for (text, expected) in [
        ("[0644, -010, 089, 0o644, 0x1F, 1_000, 0b11, 000]", "[644, -8, '089', '0o644', 31, 1000, 3, 0]"),
        (
            "[22:22, 80:80, 1:30.5, 1e3, 1.0e+3, 1.10, -.inf]",
            "[1342, '80:80', 90.5, '1e3', 1000.0, 1.1, -inf]",
        ),
        ("[yes, OFF, y, ~, None, 2020-01-02]", "[True, False, 'y', None, 'None', '2020-01-02']"),
        (
            "[!!str 1, !!int '2', !!binary aGk, 100000000000000000000]",
            "['1', 2, b'hi', 100000000000000000000]",
        ),
        ("!!omap [a: 1, b: 2]", "[('a', 1), ('b', 2)]"),
        ("{b: 2, <<: [{a: 1, b: 1}, {c: 3}]}", "{'c': 3, 'a': 1, 'b': 2}"),
        ("\u{feff}a: |\r\n  x\r\n", "{'a': 'x\\n'}"),
        ("# nothing", "None"),
    ] {
        assert_eq!(loaded(text).repr(), expected, "{text}");
    }
    assert_eq!(load("a: {}", Dicts::Ordered).unwrap().repr(), "OrderedDict([('a', OrderedDict())])");
}

#[test]
fn standard_yaml_has_octal_and_repeated_keys() {
    let (value, _) = brine_yaml::load_standard("a: 1\nmode: 0644\na: 2\n").unwrap();
    assert_eq!(value.repr(), "{'a': 2, 'mode': 420}");
}

#[test]
fn errors_name_the_cause_and_the_place() {
    assert_eq!(
        refusal("a: 1\nb: 2\na: 3\n").to_string(),
        "while constructing a mapping\n  in \"<unicode string>\", line 1, column 1\n\
         found conflicting ID 'a'\n  in \"<unicode string>\", line 3, column 1"
    );
    for (text, cause, line, column) in [
        ("{1: a, true: b}", "found conflicting ID 'True'", 1, 8),
        ("[&a 1, &a 2]", "found duplicate anchor", 1, 8),
        ("=", "could not determine a constructor", 1, 1),
        ("[::1]", "did not find expected node content", 1, 2),
        ("a: 1\n---\nb: 2", "but found another document", 2, 1),
        ("a: 1\na: 2\nb: c: d", "mapping values are not allowed", 3, 5),
        ("a:\n\tb: 1", "Illegal tab character", 2, 1),
        ("a: 1\nb: \x00", "control characters are not allowed", 2, 4),
        ("a:\u{a0}1\nb: 2", "no-break space", 2, 2),
        ("a: {{ b }}", "possible double curly-brace", 1, 5),
    ] {
        let error = refusal(text);
        assert!(error.cause().contains(cause), "{error}");
        assert_eq!(error.mark, Mark { line, column }, "{error}");
    }
}

/// Salt crashes or runs out of memory on these.
#[test]
fn data_that_would_never_end_is_refused() {
    assert_eq!(refusal(&"[".repeat(100_000)).stage, Stage::Limit);
    let levels = |line: fn(usize) -> String, count| {
        (1..count).map(line).fold("- &a0 [x]\n".to_owned(), |all, line| all + &line)
    };
    assert_eq!(refusal(&levels(|n| format!("- &a{n} [*a{0}, *a{0}]\n", n - 1), 64)).stage, Stage::Limit);
    assert!(refusal(&levels(|n| format!("- &a{n} [*a{}]\n", n - 1), 1100)).problem.contains("nested"));
    assert_eq!(refusal("&a [*a]").problem, "found an alias inside its own anchor");
    assert_eq!(refusal(&"9".repeat(5000)).stage, Stage::Constructor);
    let deepest = "[".repeat(1000) + &"]".repeat(1000);
    assert_eq!(loaded(&dump(&loaded(&deepest), &Style::block()).unwrap()).repr(), deepest);
}

#[test]
fn lines_outlast_changes_to_the_data() {
    let text = "include: []\nmotd:\n  file.managed:\n    - name: /etc/motd\n\n    - mode: 644\n";
    let (value, lines) = brine_yaml::load_with_lines(text, Dicts::Ordered).unwrap();
    value.as_dict().unwrap().remove("include");
    let state = lines.key("motd").unwrap();
    let mode = state.key("file.managed").and_then(|arguments| arguments.item(1)?.key("mode")).unwrap();
    assert_eq!((state.line, mode.line), (2, 6));
}

#[test]
fn arguments_stay_text_where_yaml_would_lose_some() {
    for word in ["room #4", "#top", "2031_03_09", "a: b", "- a", "|", "!", "", " ", "---", "a\nb", "[1", "*"]
    {
        assert_eq!(argument(word), word);
    }
    for (word, expected) in
        [("42", "42"), ("'007'", "'007'"), ("None", "None"), ("{a: [on]}", "{'a': [True]}")]
    {
        assert_eq!(argument(word).repr(), expected);
    }
}

#[test]
fn dumps_are_salts() {
    let usual = Style::default();
    let shared = list![1];
    let ordered = Dict::ordered();
    ordered.update(&dict! { "b" => 1e17, "a" => Value::bytes(*b"hi") });
    let flow = Style { flow: Flow::Always, ..usual.clone() };
    let ascii = Style { allow_unicode: false, explicit_start: true, ..Style::block() };
    let quoted = Style { scalars: ScalarStyle::DoubleQuoted, ..usual.clone() };
    for (value, style, expected) in [
        (dict! { "b" => (), "a" => "yes" }, &usual, "{a: 'yes', b: null}\n"),
        (dict! { "a" => shared.clone(), "b" => shared }, &flow, "{a: &id001 [1], b: *id001}\n"),
        (ordered, &usual, "b: 1.0e+17\na: !!binary |\n  aGk=\n"),
        (dict! { "a" => list!["é", "2020-01-02"] }, &ascii, "---\na:\n- \"\\xE9\"\n- '2020-01-02'\n"),
        (dict! { "a" => "é😀" }, &usual, "{a: \"é\\U0001F600\"}\n"),
        (dict! { "a" => 1 }, &quoted, "\"a\": ! \"1\"\n"),
    ] {
        assert_eq!(dump(&value.into(), style).unwrap(), expected);
    }
}

#[test]
fn quoted_scalars_are_never_folded() {
    assert_eq!(brine_yaml::double_quoted("é\n\"\u{a0}"), r#""\xE9\n\"\_""#);
    assert_eq!(brine_yaml::single_quoted("it's\n\nx"), "'it''s\n\n\nx'");
    assert_eq!(brine_yaml::encode_scalar(&Value::None).unwrap(), "null");
    assert!(brine_yaml::encode_scalar(&list![].into()).is_err());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn text_survives_a_dump(key in "[-0-9a.:_ #'\"\n\t😀é<=~]{0,8}", text in ".*") {
        let data = Value::from(dict! { &key => list![text, &key] });
        prop_assert_eq!(loaded(&dump(&data, &Style::default()).unwrap()), data);
    }

    #[test]
    fn any_text_loads_or_is_refused_with_a_place(text in "([-\\[\\]{}:,&*!|>?'\"\n\t #a0é]|<<|!!set|!!int){0,24}") {
        if let Err(error) = load(&text, Dicts::Ordered) {
            prop_assert!(error.mark.line as usize <= text.split('\n').count() + 1);
        }
    }
}
