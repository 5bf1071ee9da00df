//! Cases whose outcomes were recorded from Jinja2 by `record.py`, which describes their format.

use brine_jinja::{Environment, Error, ErrorKind, Filter, Host, Syntax, Template};
use brine_text::json;
use brine_value::{Dict, dict, list};

use crate::Files;

struct Loaders;

impl Host for Loaders {
    fn filter(&self, name: &str) -> Option<Filter> {
        match name {
            "load_json" => Some(|_, text, _| Ok(json::parse(text.as_str().unwrap())?)),
            "load_text" => Some(|_, text, _| Ok(text)),
            _ => None,
        }
    }
}

fn run(source: &str, options: &Dict, files: &[(String, String)]) -> Result<String, Box<Error>> {
    let mut syntax = Syntax::default();
    for (name, value) in options.entries().iter().filter(|(name, _)| *name != "allow_undefined") {
        assert!(syntax.set(name.as_str().unwrap(), value).unwrap());
    }
    let files: Vec<_> = files.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect();
    let environment = Environment {
        host: &Loaders,
        loader: &Files(&files),
        globals: dict! { "site" => dict! { "name" => "hq", "racks" => list![1, 2] } },
        variables: dict! { "user" => "ann" },
        allow_undefined: options.flag("allow_undefined"),
        maps_lines: true,
    };
    Ok(Template::parse("top", source, &syntax)?.render(&environment)?.text)
}

fn describe(outcome: Result<String, Box<Error>>, exact: bool) -> String {
    let quoted = |text: &str| {
        json::dump(&text.into(), &json::Style { ensure_ascii: false, ..Default::default() }).unwrap()
    };
    let error = match outcome {
        Ok(text) => return format!("= {}", quoted(&text)),
        Err(error) => error,
    };
    let kind = match error.kind {
        ErrorKind::Runtime(brine_value::ErrorKind::Render) => "Render".into(),
        ErrorKind::Runtime(_) => "Runtime".into(),
        other => format!("{other:?}"),
    };
    let line = error.place.line;
    if exact { format!("! {kind} {line} {}", quoted(&error.message)) } else { format!("!? {kind} {line}") }
}

fn check(cases: &str) {
    let (mut options, mut files, mut wrong, mut count) = (Dict::new(), Vec::new(), Vec::new(), 0);
    let mut lines = cases.lines();
    while let Some(line) = lines.next() {
        let (mark, rest) = line.split_once(' ').unwrap_or_default();
        let text = rest.replace('¶', "\n").replace('→', "\t").replace('␍', "\r");
        match mark {
            "@" => options = json::parse(rest).unwrap().to().unwrap(),
            "+" => files.extend(text.split_once(' ').map(|(name, text)| (name.to_owned(), text.to_owned()))),
            ">" | ">?" => {
                let (expected, got) =
                    (lines.next().unwrap(), describe(run(&text, &options, &files), mark == ">"));
                wrong.extend(
                    (got != expected).then(|| format!("{line}\n  Jinja2 {expected}\n  Brine  {got}")),
                );
                count += 1;
            }
            _ => assert!(matches!(mark, "" | "#"), "stray line: {line}"),
        }
    }
    assert!(count > 0 && wrong.is_empty(), "{} of {count} differ:\n{}", wrong.len(), wrong.join("\n"));
}

macro_rules! case_files {
    ($($name:ident),+) => {$(
        #[test]
        fn $name() {
            check(include_str!(concat!("../cases/", stringify!($name), ".txt")));
        }
    )+};
}

case_files!(expressions, files, filters, lexer, statements, syntax, undefined);
