//! Any text renders or fails, and every line that the outcome names exists.

#![no_main]

use brine_jinja::{Environment, Loader, Source, Syntax, Template};
use brine_value::{Dict, Result};

/// Every name leads back to the template itself.
struct Mirror<'a>(&'a str);

impl Loader for Mirror<'_> {
    fn load(&self, name: &str, _globals: &Dict) -> Result<Option<Source>> {
        Ok(Some(Source { name: name.into(), text: self.0.into() }))
    }
}

libfuzzer_sys::fuzz_target!(|input: ([bool; 3], &str)| {
    let ([trim, by_line, allow_undefined], source) = input;
    let syntax = Syntax {
        trim_blocks: trim,
        lstrip_blocks: trim,
        line_statement_prefix: by_line.then_some("#".into()),
        line_comment_prefix: by_line.then_some("##".into()),
        ..Syntax::default()
    };
    let lines = 1..=source.split(['\n', '\r']).count() as u32;
    let environment = Environment { loader: &Mirror(source), allow_undefined, ..Environment::default() };
    match Template::parse("top", source, &syntax).and_then(|template| template.render(&environment)) {
        Ok(rendered) => {
            let mut places = (1..100).filter_map(|line| rendered.lines.place(line));
            assert!(places.all(|place| lines.contains(&place.line)));
        }
        Err(error) => {
            assert!(lines.contains(&error.place.line));
            assert!(error.to_string().starts_with(&error.message));
        }
    }
});
