//! Trees too deep or too wide for recursion, or for an edge between every two states.

use std::fmt::Write;

use crate::{Site, ids};

fn repeated(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).fold(String::from("#!yaml\n"), |mut text, n| {
        writeln!(text, "{}", line(n)).unwrap();
        text
    })
}

#[test]
fn a_long_chain_runs_backwards() {
    let text = repeated(5000, |n| format!("s{n}: {{test.nop: [require: [s{}]]}}", n + 1)) + "s5000: test.nop";
    let order = ids(&Site::of(&text).apply());
    assert!(order.iter().rev().enumerate().all(|(n, id)| *id == format!("s{n}")) && order.len() == 5001);
}

#[test]
fn thousands_may_each_require_thousands() {
    let site = Site::of("include: [c, b, a]")
        .with("a.sls", &repeated(2000, |n| format!("a{n}: {{test.nop: [require_in: [sls: b]]}}")))
        .with("b.sls", &repeated(2000, |n| format!("b{n}: test.nop")))
        .with("c.sls", &repeated(2000, |n| format!("c{n}: {{test.nop: [require: [sls: b, test: 'a*']]}}")));
    let order = ids(&site.apply());
    assert!(order.len() == 6000 && order.is_sorted_by_key(|id| id.chars().next()));
}

#[test]
fn a_declaration_that_thousands_share_is_ordered_once() {
    let text =
        repeated(3000, |n| format!("s{n}: {}", if n == 0 { "&same {test.nop: [], }" } else { "*same" }));
    let high = Site::of(&text).minion.call(&["state.show_sls", "site"]).local();
    assert!(
        (0..3000).all(|n| high[format!("s{n}")]["test"] == brine_testkit::json!(["nop", {"order": 10000}]))
    );
}

#[test]
fn large_high_data_is_cached_as_it_was_rendered() {
    let text = repeated(1500, |n| format!("s{n}: test.nop")) + "last: {test.nop: [require_in: [s0]]}";
    let site = Site::of(&text);
    let apply = |argument| ids(&site.minion.call(&["state.apply", "site", argument]));
    assert_eq!(apply("exclude=[{id: s1}]").len(), 1500);
    let replayed = apply("cache=True");
    assert_eq!((replayed.len(), &replayed[..3]), (1501, &["last", "s0", "s1"].map(String::from)[..]));
}
