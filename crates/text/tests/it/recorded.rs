//! Each line of `cases.jsonl` is a call and what Python makes of it. `record.py` fills them in.

use brine_text::regex::{Flags, Match, Regex};
use brine_text::{fnmatch, format, json, number, shell};
use brine_value::{Result, Value};

fn groups(found: Option<Match>) -> Value {
    found.map(|found| std::iter::once(Some(found.text())).chain(found.groups()).collect::<Vec<_>>()).into()
}

fn run(name: &str, arguments: &[Value]) -> Result<Value> {
    let text = |index: usize| arguments[index].as_str().unwrap();
    let bytes = |index: usize| text(index).as_bytes();
    let regex = || Regex::new(text(0), Flags::NONE);
    Ok(match name {
        "search" => groups(regex()?.search(text(1))?),
        "match" => groups(regex()?.match_start(text(1))?),
        "fullmatch" => groups(regex()?.full_match(text(1))?),
        "findall" => regex()?.find_all(text(1))?.into(),
        "split" => regex()?.split(text(1), 0)?.into(),
        "sub" => regex()?.sub(text(1), text(2), 0)?.into(),
        "sub bytes" => Value::bytes(Regex::bytes(bytes(0), Flags::NONE)?.sub(bytes(1), bytes(2), 0)?),
        "fnmatch" => fnmatch::matches(text(0), text(1)).into(),
        "shell split" => shell::split(text(0))?.into(),
        "shell quote" => shell::quote(text(0)).into(),
        "int" => number::parse_int(text(0), arguments[1].to()?)?,
        "float" => number::parse_float(text(0))?.into(),
        "round" => number::round(&arguments[0], arguments[1].as_i64())?,
        "format" => format::field(&arguments[0], text(1))?.into(),
        "percent" => format::percent(text(0), &arguments[1])?.into(),
        _ => panic!("unknown function {name}"),
    })
}

#[test]
fn calls_give_what_pythons_do() {
    let cases =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/cases.jsonl")).unwrap();
    let mut wrong = Vec::new();
    for line in cases.lines() {
        let case = json::parse(line).unwrap().iterate().unwrap();
        let [name, arguments @ .., expected] = case.as_slice() else { panic!("{line}") };
        let found = run(name.as_str().unwrap(), arguments)
            .map_or_else(|error| format!("! {error}"), |value| value.repr());
        if *expected != *found {
            wrong.push(format!("{line}\n  Brine: {found}"));
        }
    }
    assert!(wrong.is_empty(), "{} cases differ:\n{}", wrong.len(), wrong.join("\n"));
}
