//! The map from output lines to template lines.

use crate::render_with;

/// Each line of output, followed by its origin.
fn traced(files: &[(&str, &str)], source: &str) -> Vec<String> {
    let rendered = render_with(files, source).unwrap();
    let trace = |(number, text)| {
        let place = rendered.lines.place(number).unwrap();
        format!("{text} @{}:{}", place.file, place.line)
    };
    (1..).zip(rendered.text.lines()).filter(|(_, text)| !text.trim().is_empty()).map(trace).collect()
}

#[test]
fn lines_are_traced_through_tags_and_stripped_whitespace() {
    let source = "{# a\nb #}\nfirst\n{%- for i in [1, 2] %}\n  {% if i %}item {{ i }}{% endif %}\n{%- endfor %}\n\n{{ 'x\\ny' }} z\nlast";
    assert_eq!(
        traced(&[], source),
        ["first @top:3", "  item 1 @top:5", "  item 2 @top:5", "x @top:8", "y z @top:8", "last @top:9"]
    );
}

#[test]
fn lines_are_traced_into_other_files() {
    let files = [
        ("part", "p1\np2"),
        ("lib", "\n{% macro m() -%}\nm1\n{{ caller() if caller is defined else 'm2' }}\n{%- endmacro %}"),
    ];
    let source = "{% from 'lib' import m %}{% include 'part' %}\n{% include 'part' without context %}\n\
                  key: {{ m() | indent(2) }}\n{% call m() %}c{% endcall %}\nend";
    assert_eq!(
        traced(&files, source),
        [
            "p1 @part:1",
            "p2 @part:2",
            "p1 @part:1",
            "p2 @part:2",
            "key: m1 @top:3",
            "  m2 @lib:4",
            "m1 @lib:3",
            "c @top:4",
            "end @top:5"
        ]
    );
}

#[test]
fn reshaped_output_belongs_to_the_line_that_printed_it() {
    let source = "{% macro m() %}\na\nb\n{% endmacro %}\n{{ m() | trim }}";
    assert_eq!(traced(&[], source), ["a @top:5", "b @top:5"]);
}

#[test]
fn the_map_gives_sources_and_takes_any_line_number() {
    let lines = render_with(&[("part", "p")], "a\n{% include 'part' %}").unwrap().lines;
    assert_eq!(lines.source("part").map(|text| &**text), Some("p"));
    assert_eq!(
        [0, u32::MAX].map(|line| lines.place(line).unwrap().to_string()),
        ["top, line 1", "part, line 1"]
    );
    assert_eq!(render_with(&[], "").unwrap().lines.place(1), None);
}
