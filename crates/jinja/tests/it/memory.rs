//! A render leaves nothing behind.

use std::sync::Arc;

use brine_jinja::Environment;
use brine_value::{Object, Value, dict};

use crate::{Files, render, render_in};

struct Canary;

impl Object for Canary {
    fn type_name(&self) -> &'static str {
        "canary"
    }
}

/// Renders with a value `c`, checks that no reference to it is left, and gives the error if any.
fn render_and_check(source: &str) -> Option<String> {
    let canary = Arc::new(Canary);
    let files = Files(&[
        ("lib", "{% set kept = [c] %}{% macro m() %}{{ kept }}{% endmacro %}{% do kept.append(m) %}"),
        ("base", "{% set me = [self, c] %}{% block a %}{% endblock %}"),
    ]);
    let globals = dict! { "c" => Value::Object(canary.clone()) };
    let outcome = render_in(&Environment { loader: &files, globals, ..Environment::default() }, source);
    assert_eq!(Arc::strong_count(&canary), 1, "{source}");
    outcome.err().map(|error| error.message)
}

#[test]
fn scopes_that_hold_their_own_macros_are_freed() {
    for source in [
        "{% set a = c %}{% macro m() %}{{ a }}{{ m }}{% endmacro %}{{ m() }}",
        "{% macro outer(a) %}{% macro inner() %}{{ a }}{% endmacro %}{% set n = namespace(m=inner) %}{% endmacro %}{{ outer(c) }}",
        "{% import 'lib' as a %}{% import 'lib' as b with context %}{{ a.m() }}{% do b.kept.append(a) %}",
        "{% set l = [c] %}{% macro m() %}{% do l.append(caller) %}{% endmacro %}{% call m() %}{{ l }}{% endcall %}",
        "{% extends 'base' %}{% block a %}{% do me.append(super) %}{% endblock %}",
        "{% set n = namespace() %}{% for a in [c] if a recursive %}{% set n.loop = loop %}{% endfor %}",
        "{% set d = {'c': c} %}{% do d.update(missing=d.nope) %}",
    ] {
        assert_eq!(render_and_check(source), None);
    }
    assert!(render_and_check("{% macro m(a) %}{{ m(a) }}{% endmacro %}{{ m(c) }}").is_some());
}

#[test]
fn nothing_can_be_put_inside_itself() {
    for source in [
        "{% set l = [c] %}{% do l.append(l) %}",
        "{% set n = namespace(c=c) %}{% set n.me = n %}",
        "{% set n = namespace(c=c) %}{% set n.me = {'in': [(n,)]} %}",
        "{% set n = namespace(l=[c]) %}{% do n.l.append(n) %}",
        "{% set l = [c] %}{% do l.append(l.append) %}",
        "{% set l = [c] %}{% do l.append([l] | select) %}",
        "{% set l = [c] %}{% do l.append(cycler(l).next) %}",
        "{% set d = {'c': c} %}{% do d.update(v=d.values()) %}",
        "{% set l = [c] %}{% for a in l %}{% do l.append(loop) %}{% endfor %}",
        "{% for a in [c] %}{% do loop.changed(loop.cycle) %}{% endfor %}",
        "{% import 'lib' as lib %}{% do lib.kept.append(lib) %}",
    ] {
        assert!(
            render_and_check(source).is_some_and(|message| message.contains("inside itself")),
            "{source}"
        );
    }
}

#[test]
fn deeply_nested_objects_are_printed_and_freed_without_overflow() {
    for wrap in ["namespace(v=v)", "[v] | select", "cycler(v)", "{'v': v}.values()", "[v].append"] {
        let statements = format!("{{% set v = {wrap} %}}").repeat(5000);
        assert!(!render(&format!("{{% set v = 1 %}}{statements}{{{{ v }}}}")).unwrap().is_empty());
    }
}
