//! Runaway templates stop with an error, and large honest ones do not.

use brine_jinja::limits::{MAX_NESTING, MAX_OPERATORS, MAX_SOURCE};

use crate::{render, render_with};

#[track_caller]
fn refused(source: &str, because: &str) {
    let files = [
        ("itself", "{% include 'itself' %}"),
        ("imports", "{% import 'imports' as i %}"),
        ("extends", "{% extends 'extends' %}"),
    ];
    let error = render_with(&files, source).map(drop).expect_err(&source[..source.len().min(200)]);
    assert!(error.message.contains(because), "{}", error.message);
}

#[test]
fn a_huge_source_is_refused() {
    refused(&"x".repeat(MAX_SOURCE + 9), "larger than 32 MiB");
}

#[test]
fn nesting_is_limited() {
    let around =
        |open: &str, middle: &str, close: &str, depth| open.repeat(depth) + middle + &close.repeat(depth);
    for (open, close) in [
        ("(", ")"),
        ("[", "]"),
        ("{1: ", "}"),
        ("-", ""),
        ("not ", ""),
        ("0 if 0 else ", ""),
        ("1 | d(", ")"),
    ] {
        refused(&format!("{{{{ {} }}}}", around(open, "1", close, 5000)), "nested more than");
        render(&format!("{{{{ {} }}}}", around(open, "1", close, MAX_NESTING - 1))).unwrap();
    }
    refused(&around("{% if 1 %}", "x", "{% endif %}", 5000), "nested more than");
    refused(&format!("{{% set {} = 1 %}}", around("(", "a", ",)", 5000)), "nested more than");
    assert_eq!(render(&around("{% for a in [1] %}", "x", "{% endfor %}", MAX_NESTING - 2)).unwrap(), "x");
}

#[test]
fn chains_are_limited_but_lists_are_not() {
    for link in [" + 1", " | abs", ".real", " or 1", " if 1"] {
        refused(&format!("{{{{ 1{} }}}}", link.repeat(MAX_OPERATORS + 1)), "operators in a row");
        render(&format!("{{{{ 1{} }}}}", link.repeat(MAX_OPERATORS))).unwrap();
    }
    assert_eq!(render(&format!("{{{{ [{}] | length }}}}", "1 + 1,".repeat(5000))).unwrap(), "5000");
    assert_eq!(
        render(&format!("{{% if 0 %}}{}{{% else %}}x{{% endif %}}", "{% elif 0 + 0 %}".repeat(5000)))
            .unwrap(),
        "x"
    );
}

#[test]
fn recursion_is_limited() {
    for source in [
        "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
        "{% macro m(a=m()) %}{% endmacro %}{{ m() }}",
        "{% for a in [1] recursive %}{{ loop([1]) }}{% endfor %}",
        "{% block a %}{{ self.a() }}{% endblock %}",
        "{% include 'itself' %}",
        "{% include 'imports' %}",
        "{% include 'extends' %}",
        "{{ 'a' | map(*['map'] * 2000) | list }}",
        "{% set n = namespace() %}{% for a in range(5000) if a == 0 or n.l.last %}{% set n.l = loop %}{% endfor %}",
    ] {
        refused(source, "maximum recursion depth exceeded");
    }
    let countdown = "{% macro m(n) %}{{ m(n - 1) if n else 'done' }}{% endmacro %}{{ m(900) }}";
    assert_eq!(render(countdown).unwrap(), "done");
}

#[test]
fn values_are_limited() {
    let doubling = |start: &str, step: &str| {
        format!(
            "{{% set n = namespace(v={start}) %}}{{% for _ in range(99) %}}{{% set n.v = {step} %}}{{% endfor %}}"
        )
    };
    for source in [
        "{{ 'x' * 10 ** 12 }}",
        "{{ 'x' * 10 ** 30 }}",
        "{{ 'a\\nb' | indent(10 ** 12) }}",
        "{{ (['x' * 10 ** 6] * 1000) | join }}",
        "{% for _ in range(100) %}{{ 'x' * 10 ** 6 }}{% endfor %}",
        &doubling("'x'", "n.v ~ n.v"),
        &doubling("'x'", "n.v + n.v"),
    ] {
        refused(source, "more than 64 MiB of text");
    }
    for source in [
        "{{ [1] * 10 ** 12 }}",
        "{{ ('x' * 10 ** 7) | list }}",
        "{{ [1] | batch(10 ** 12, 0) }}",
        "{{ [1] | slice(10 ** 12) }}",
    ] {
        refused(source, "more than 4000000 items");
    }
    for source in ["{{ 9 ** (9 ** 9) }}", "{{ 2 ** (2 ** 99) }}", &doubling("3", "n.v * n.v")] {
        refused(source, "more than 65536 bits");
    }
}

#[test]
fn an_endless_loop_runs_out_of_steps() {
    let source = "{% set text = 'x' * 10 ** 7 %}{% set l = [1] %}{% for a in l %}{% do l.append('' == text) %}{% endfor %}";
    refused(source, "more than 50000000 steps");
}

#[test]
fn twenty_thousand_states_render() {
    let source = "{% macro state(i) %}s{{ i }}:\n  test.nop: []\n{% endmacro %}{% for i in range(20000) %}{{ state(i) }}{% endfor %}";
    assert_eq!(render(source).unwrap().lines().count(), 40_000);
}

#[test]
fn looking_up_a_large_value_costs_no_more_than_a_small_one() {
    let source = "{% set d = {'l': [0] * 10 ** 6, 't': 'x' * 10 ** 7} %}{% for i in range(6000) %}\
                  {% do d.get('l') | default([]) | length, d.get('t') %}{% endfor %}";
    render(source).unwrap();
}
