//! Where Brine answers otherwise than Salt on purpose, and its limits.

use crate::evaluate;

#[test]
fn digits_in_text_are_a_unix_time() {
    // Salt reads this one as 14:57:45 in the year 6400.
    assert_eq!(evaluate("'1457456400' | strftime('%s')"), "'1457456400'");
}

#[test]
fn a_list_that_appears_twice_is_flattened() {
    assert_eq!(evaluate("{% set l = [1] %} [l, l] | flatten"), "[1, 1]");
}

#[test]
fn a_number_can_seed_a_shuffle() {
    assert_eq!(evaluate("range(9) | random_shuffle(5) == range(9) | random_shuffle('5')"), "True");
}

#[test]
fn xml_takes_empty_lists_and_single_letters() {
    let expected = r#"Markup('<?xml version="1.0" ?>\n<a>\n <c>x</c>\n</a>\n')"#;
    assert_eq!(evaluate("{'a': {'b': [], 'c': ['x']}} | xml"), expected);
}

#[test]
fn method_call_keeps_to_the_sandbox() {
    assert_eq!(evaluate("'a' | method_call('__len__')"), "! access to attribute '__len__' is unsafe");
}

#[test]
fn a_container_cannot_be_put_inside_itself() {
    for change in [
        "l.append(l)",
        "l.extend([d])",
        "l.insert(0, d.values())",
        "d.update(b=d)",
        "d | set_dict_key_value('x:y', d)",
    ] {
        let found = evaluate(&format!("{{% set l = [] %}}{{% set d = {{'a': l}} %}} {change}"));
        assert_eq!(found, "! a list or dict cannot be put inside itself", "{change}");
    }
}

#[test]
fn results_past_a_limit_are_refused() {
    let too_long = "! the result would be longer than 256 MiB";
    for (case, expected) in [
        ("'a'.ljust(10 ** 12)", too_long),
        ("'a'.zfill(10 ** 30)", too_long),
        ("('a' * 20000).replace('a', 'b' * 20000)", too_long),
        ("'%999999999999d' % 1", too_long),
        ("'{:.999999999999f}'.format(1)", too_long),
        ("'10.0.0.0/8' | network_hosts", "! 10.0.0.0/8 has more than 1048576 hosts"),
        ("range(99) | permutations", "! the result would have more than 10000000 items"),
        ("{} | json_query('!' * 5000)", "! the JMESPath expression is longer than 2048 bytes"),
    ] {
        assert_eq!(evaluate(case), expected, "{case}");
    }
}

#[test]
fn the_deepest_query_fits_on_the_stack() {
    assert_eq!(evaluate("1 | json_query('(' * 1023 ~ '@' ~ ')' * 1023)"), "1");
    assert_eq!(evaluate("1 | json_query('!' * 2046 ~ '@')"), "True");
}

#[test]
fn ordered_dict_makes_ordered_dicts() {
    // Salt fails here with a NameError.
    let found = evaluate("{} | set_dict_key_value('a:b', 1, ordered_dict=True)");
    assert_eq!(found, "{'a': OrderedDict([('b', 1)])}");
}
