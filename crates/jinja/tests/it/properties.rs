//! What holds for any input. The targets in `fuzz/` check the same.

use brine_jinja::{Environment, Syntax, Template};
use brine_text::regex::{self, Flags, Regex};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::Files;

fn soup(pieces: &'static str, most: usize) -> impl Strategy<Value = String> {
    prop::collection::vec(select(Vec::from_iter(pieces.split('¦'))), 0..most)
        .prop_map(|pieces| pieces.concat())
}

const PIECES: &str = "{{¦}}¦{%¦%}¦{#¦#}¦-¦+¦ ¦\n¦\r¦é¦#¦##¦'¦\"¦\\¦(¦)¦[¦]¦{¦}¦,¦:¦.¦|¦=¦0¦1e¦0x¦_¦a¦ is ¦ if ¦ in ¦{% raw %}¦\
    {% endraw %}¦{% if a %}¦{% else %}¦{% endif %}¦{% for a in 'xy' %}¦{% endfor %}¦{% break %}¦{% set a¦{% endset %}¦\
    {% macro a(b) %}¦{% endmacro %}¦{% call a() %}¦{% endcall %}¦{% block a %}¦{% endblock %}¦{% include 'top' %}¦{{ a }}";

const ATOMS: &str = "0¦1¦-3¦7¦2.5¦1e308¦9223372036854775807¦(-9223372036854775807 - 1)¦(2 ** 70)¦true¦none¦nope¦''¦'é a-b\\n<'¦\
    '%s'¦'0'¦'upper'¦'odd'¦('<' | safe)¦'é'.encode()¦[]¦[1, 'a']¦[[2], [1]]¦(1, 2)¦{}¦{'a': 1}¦{'a': 1}.items()¦range(3)¦namespace()";

const FILTERS: &str = "abs attr batch capitalize center default dictsort escape filesizeformat first float format groupby indent int \
    items join last length list map max min pprint random reject rejectattr replace reverse round select selectattr slice sort \
    string striptags sum title tojson trim truncate unique urlencode urlize wordcount wordwrap xmlattr";

fn expression() -> impl Strategy<Value = String> {
    select(Vec::from_iter(ATOMS.split('¦'))).prop_map(String::from).prop_recursive(3, 12, 3, |inner| {
        let operators = select(vec!["+", "-", "*", "/", "//", "%", "**", "~", "<", "==", "in", "and"]);
        let arguments = prop::collection::vec(inner.clone(), 0..3).prop_map(|arguments| arguments.join(", "));
        let filters = select(Vec::from_iter(FILTERS.split_whitespace()));
        prop_oneof![
            2 => (inner.clone(), operators, inner.clone()).prop_map(|(a, operator, b)| format!("({a} {operator} {b})")),
            4 => (inner.clone(), filters, arguments.clone()).prop_map(|(a, name, rest)| format!("({a} | {name}({rest}))")),
            1 => (inner.clone(), inner.clone()).prop_map(|(a, b)| format!("{a}[{b}]")),
            1 => (inner.clone(), inner.clone(), inner).prop_map(|(a, b, c)| format!("{a}[{b}::{c}]")),
            1 => arguments.prop_map(|arguments| format!("range({arguments})")),
        ]
    })
}

/// Either outcome is fine, so long as every line that it names exists.
fn check_places(source: &str, syntax: &Syntax, allow_undefined: bool) {
    let lines = 1..=source.split(['\n', '\r']).count() as u32;
    let environment =
        Environment { loader: &Files(&[("top", source)]), allow_undefined, ..Environment::default() };
    match Template::parse("top", source, syntax).and_then(|template| template.render(&environment)) {
        Ok(rendered) => {
            let numbers = 1..=rendered.text.lines().count().min(100) as u32;
            assert!(
                numbers
                    .filter_map(|line| rendered.lines.place(line))
                    .all(|place| lines.contains(&place.line))
            );
        }
        Err(error) => {
            assert!(lines.contains(&error.place.line) && error.to_string().starts_with(&error.message))
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_renders_or_fails_at_one_of_its_lines(source in soup(PIECES, 12), [trim, by_line, lenient] in any::<[bool; 3]>()) {
        let syntax = Syntax {
            trim_blocks: trim,
            lstrip_blocks: trim,
            line_statement_prefix: by_line.then_some("#".into()),
            line_comment_prefix: by_line.then_some("##".into()),
            ..Syntax::default()
        };
        check_places(&source, &syntax, lenient);
    }

    #[test]
    fn any_expression_renders_or_fails(expression in expression(), lenient: bool) {
        check_places(&format!("{{{{ {expression} }}}}"), &Syntax::default(), lenient);
    }

    #[test]
    fn a_printed_string_reads_back_the_same(text in prop::collection::vec(any::<char>(), 0..12).prop_map(String::from_iter)) {
        prop_assert_eq!(crate::render(&format!("{{{{ {} }}}}", brine_value::repr::text(&text))).unwrap(), text);
    }

    #[test]
    fn any_pattern_compiles_or_fails_and_matches_itself_once_escaped(
        pattern in soup(r"(¦)¦(?¦(?:¦(?P<a>¦(?P=a)¦(?<=¦(?!¦(?(1)¦(?x)¦[¦]¦[^¦-¦\¦\1¦\x¦\b¦\N¦{¦}¦,¦2¦*¦+¦?¦|¦^¦$¦.¦a¦é¦ ¦#", 8),
    ) {
        if let Ok(compiled) = Regex::new(&pattern, Flags::NONE) {
            let _ = compiled.search(&pattern);
        }
        let literal = Regex::new(&regex::escape(pattern.as_str()), Flags::NONE).unwrap();
        prop_assert!(literal.full_match(&pattern).unwrap().is_some());
    }
}
