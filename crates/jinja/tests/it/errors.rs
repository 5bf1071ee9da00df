//! What errors tell beyond Jinja's message, and the few that Jinja words otherwise.

use brine_jinja::{ErrorKind, FrameKind, Syntax, Template};

use crate::{render, render_with};

#[test]
fn an_error_names_its_file_and_the_way_there() {
    let files = [
        ("page", "one\n{% from 'lib' import show %}\n{{ show({'port': 1}) }}"),
        ("lib", "{% macro show(site) %}\n{{ site.prot }}\n{% endmacro %}"),
    ];
    let error = render_with(&files, "\n\n\n{% include 'page' %}").unwrap_err();
    assert_eq!(error.kind, ErrorKind::Undefined);
    assert_eq!(
        error.to_string(),
        "'dict object' has no attribute 'prot'\n\
         in lib, line 2\n  called from page, line 3\n  included from top, line 4\n\
         Did you mean 'port'?\n\
         ---\n{% macro show(site) %}\n{{ site.prot }}    <======================\n{% endmacro %}\n---"
    );
}

#[test]
fn a_syntax_error_in_another_file_keeps_its_place() {
    let files = [
        ("child", "\n{% extends 'base' %}\n"),
        ("base", "\n\n{% import 'bad' as b %}"),
        ("bad", "{{ 1 + }}"),
    ];
    let error = render_with(&files, "{% include 'child' %}").unwrap_err();
    assert_eq!((error.kind, &*error.place.file, &*error.source), (ErrorKind::Syntax, "bad", "{{ 1 + }}"));
    let chain: Vec<_> =
        error.chain.iter().map(|frame| (frame.kind, &*frame.place.file, frame.place.line)).collect();
    assert_eq!(
        chain,
        [(FrameKind::Import, "base", 3), (FrameKind::Extends, "child", 2), (FrameKind::Include, "top", 1)]
    );
}

#[test]
fn misspelt_names_get_a_suggestion() {
    for (source, expected) in [
        ("{% set server = 1 %}{{ sever }}", Some("server")),
        ("{{ rnage(3) }}", Some("range")),
        ("{{ {}.itmes() }}", Some("items")),
        ("{{ namespace(total=1).totl }}", Some("total")),
        ("{% for a in [1] %}{{ loop.indx }}{% endfor %}", Some("index")),
        ("{% from 'lib' import confg %}{{ confg }}", Some("config")),
        ("{{ 1 | defualt }}", Some("default")),
        ("{% if true %}{{ 1 is defiend }}{% endif %}", Some("defined")),
        ("{% inlcude 'a' %}", Some("include")),
        ("{% for a in b %}{% endfro %}", Some("endfor")),
        ("{{ unheard_of }}", None),
        ("{{ rnage is defined }}{{ 1 / 0 }}", None),
    ] {
        let error = render_with(&[("lib", "{% set config = 1 %}")], source).unwrap_err();
        assert_eq!(error.suggestion.as_deref(), expected, "{source}");
    }
}

/// Jinja2 leaves these to Python's compiler, which reports a line of generated code.
#[test]
fn misplaced_and_repeated_things_are_syntax_errors() {
    for (source, message) in [
        ("\n{% break %}", "'break' outside loop"),
        (
            "{% for a in b %}\n{% macro m() %}{% continue %}{% endmacro %}{% endfor %}",
            "'continue' not properly in loop",
        ),
        ("\n{% macro m(a, a) %}{% endmacro %}", "duplicate argument 'a' in function definition"),
        ("\n{{ dict(a=1, a=2) }}", "keyword argument repeated: a"),
    ] {
        let error = render(source).unwrap_err();
        assert_eq!((error.kind, error.place.line, &*error.message), (ErrorKind::Syntax, 2, message));
    }
}

#[test]
fn a_character_is_found_by_its_name_or_the_error_says_why_not() {
    assert!(render(r"{{ {'•!': 1}['\N{BULLET}\N{exclamation mark}'] + 1 }}").is_ok());
    assert!(render(r"{{ '\N{NO SUCH}' }}").unwrap_err().message.contains("unknown Unicode character name"));
    assert!(render(r"{{ '\N{BULLET' }}").unwrap_err().message.contains(r"malformed \N character escape"));
}

#[test]
fn what_is_not_implemented_fails_by_name() {
    assert!(render("{{ (-1) ** 0.5 }}").unwrap_err().message.contains("complex numbers"));
}

/// Python stops with "dictionary changed size during iteration".
#[test]
fn a_dict_may_change_while_it_is_iterated() {
    let source = "{% set d = {'a': 1, 'b': 2} %}{% for k in d %}{% do d.pop(k) %}{{ k }}{% endfor %}{{ d }}";
    assert_eq!(render(source).unwrap(), "ab{}");
}

#[test]
fn a_generator_works_on_the_list_as_it_was() {
    let source = "{% set l = [1] %}{% set g = l | select %}{% do l.append(2) %}{{ g | list }}";
    assert_eq!(render(source).unwrap(), "[1]");
}

#[test]
fn unusable_syntax_options_are_refused() {
    for (name, value) in [
        ("block_end_string", ""),
        ("line_comment_prefix", ""),
        ("block_start_string", "{{"),
        ("newline_sequence", "x"),
    ] {
        let mut syntax = Syntax::default();
        assert!(syntax.set(name, &value.into()).unwrap());
        assert_eq!(
            Template::parse("top", "", &syntax).err().map(|error| error.kind),
            Some(ErrorKind::Syntax),
            "{name}"
        );
    }
    assert!(!Syntax::default().set("autoescape", &true.into()).unwrap());
}
