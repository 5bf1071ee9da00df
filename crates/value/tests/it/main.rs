//! Expected values are those of Python 3.11 and Salt 3008.4.

use std::cmp::Ordering;

use brine_value::{Args, BigInt, Dict, Frozen, List, Value, dict, list, merge, nearest, path, repr};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

#[test]
fn values_print_as_in_python() {
    let ordered = Dict::ordered();
    ordered.insert("b", 1);
    let all = list![
        (),
        true,
        1e16,
        "it's",
        Value::tuple([1.into()]),
        Value::bytes(*b"\xff'"),
        ordered,
        "é\u{301}\u{a0}\n"
    ];
    assert_eq!(
        Value::from(all).repr(),
        "[None, True, 1e+16, \"it's\", (1,), b\"\\xff'\", OrderedDict([('b', 1)]), 'é\u{301}\\xa0\\n']"
    );
    for (number, text) in
        [(0.1, "0.1"), (-0.0, "-0.0"), (1e-5, "1e-05"), (1e15, "1000000000000000.0"), (f64::NAN, "nan")]
    {
        assert_eq!(repr::float(number), text);
    }
}

#[test]
fn equal_numbers_are_one_key() {
    let numbers = dict! { 1 => "int", 1.0 => "float", true => "bool" };
    assert_eq!(Value::from(numbers).repr(), "{1: 'bool'}");
    assert_ne!(Value::from((1i64 << 53) + 1), Value::from((1i64 << 53) as f64));
    assert_eq!(Value::from(BigInt::from(1) << 70), Value::from(2f64.powi(70)));
}

#[test]
fn unlike_types_have_no_order() {
    let error = Value::from("1").order(&2.into(), "<").unwrap_err();
    assert_eq!(error.message, "'<' not supported between instances of 'str' and 'int'");
    assert_eq!(Value::from(list![1, 2]).order(&list![1, 2.5].into(), "<"), Ok(Some(Ordering::Less)));
    assert_eq!(Value::from(f64::NAN).order(&1.into(), "<"), Ok(None));
}

#[test]
fn a_change_to_thawed_data_reaches_nobody_else() {
    let shared = list![1];
    let source = dict! { "a" => shared.clone(), "b" => shared.clone() };
    let frozen = Frozen::new(&source);
    shared.push(2);
    let copy = frozen.thaw();
    copy.get("a").unwrap().as_list().unwrap().push(3);
    assert_eq!(Value::from(copy).repr(), "{'a': [1, 3], 'b': [1, 3]}");
    assert_eq!(Value::from(frozen.thaw()).repr(), "{'a': [1], 'b': [1]}");
}

#[test]
fn very_deep_data_is_copied_printed_and_freed() {
    let deep = (0..200_000).fold(Value::None, |inner, _| list![inner].into());
    assert!(deep.deep_copy().repr().contains("[...]"));
}

#[test]
fn a_container_cannot_be_put_inside_itself() {
    let outer = Dict::new();
    assert!(merge::update(&outer, &dict! { "a" => list![&outer] }, false).is_err());
    assert!(outer.is_empty());
}

#[test]
fn paths_go_through_dicts_and_lists() {
    let data = dict! { "a" => list!["x", dict! { "k" => 7 }], "ports" => dict! { 80 => "http" } }.into();
    for (steps, found) in [
        ("a:0", Some("x".into())),
        ("a:-1:k", Some(7.into())),
        ("a:k", Some(7.into())),
        ("ports:80", Some("http".into())),
        ("a:9", None),
    ] {
        assert_eq!(path::get(&data, steps, ":"), found, "{steps}");
    }
}

#[test]
fn lists_merge_only_on_request() {
    let (base, overlay) = (
        dict! { "a" => dict! { "l" => list![1, 2], "x" => 1 } },
        dict! { "a" => dict! { "l" => list![2, 3] } },
    );
    let merged = |lists| Value::from(merge::recurse(&base, &overlay, lists).unwrap()).repr();
    assert_eq!(merged(false), "{'a': {'l': [2, 3], 'x': 1}}");
    assert_eq!(merged(true), "{'a': {'l': [1, 2, 3], 'x': 1}}");
}

#[test]
fn binding_fails_in_pythons_words() {
    let error = |args: Args| args.bind("f", ["a"], ["b"]).unwrap_err().message;
    assert_eq!(error(Args::default()), "f() missing 1 required positional argument: 'a'");
    assert_eq!(error(Args::new([1, 2, 3])), "f() takes from 1 to 2 positional arguments but 3 were given");
    assert_eq!(error(Args::new([1]).with("a", 1)), "f() got multiple values for argument 'a'");
}

#[test]
fn only_a_close_name_is_suggested() {
    assert_eq!(nearest("reqiure", ["watch", "require"]), Some("require"));
    assert_eq!(nearest("owner", ["user", "group"]), None);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_printed_float_reads_back(number in proptest::num::f64::NORMAL) {
        prop_assert_eq!(repr::float(number).parse::<f64>().unwrap(), number);
    }

    #[test]
    fn sorting_agrees_with_the_standard_sort(mut numbers in proptest::collection::vec(-9i64..9, 0..40)) {
        let sorted = Value::sorted(numbers.iter().copied().map(Value::from)).unwrap();
        numbers.sort_unstable();
        prop_assert_eq!(List::from(sorted), List::from_iter(numbers));
    }
}

#[test]
fn data_that_shares_itself_many_times_over_is_handled_in_step_with_its_containers() {
    let lists = |leaf: i64| (0..99).fold(Value::from(leaf), |inner, _| list![inner.clone(), inner].into());
    assert!(lists(1) == lists(1) && lists(1) != lists(2));
    let then = |last: i64| Value::from(list![lists(1), lists(last)]);
    assert_eq!(then(1).order(&then(2), "<").unwrap(), Some(Ordering::Less));

    let dicts =
        |leaf: i64| (0..99).fold(dict! { "n" => leaf }, |inner, _| dict! { "a" => &inner, "b" => &inner });
    assert!(merge::recurse(&dicts(1), &dicts(2), false).unwrap() == dicts(2));

    let tuples = (0..99).fold(Value::None, |inner, _| Value::tuple([inner.clone(), inner]));
    assert_eq!(tuples.check_hashable().err().unwrap().message, "a key holds more than 100000 tuples");
}
