//! What the program around the language can add.

use std::cell::RefCell;
use std::fmt;

use brine_jinja::{Environment, ErrorKind, Filter, Host, Loader, NameKind, Source, Template, Test};
use brine_value::{Args, Dict, Error, Object, Result, Str, Value, dict, list};

use crate::render_in;

struct Extras;

impl Host for Extras {
    fn filter(&self, name: &str) -> Option<Filter> {
        Some(match name {
            "lower" => |_, _, _| Ok("replaced".into()),
            "shout" => |context, value, args| context.filter("upper", value, args),
            "invoke" => |context, value, args| context.call(&value, args),
            "visible" => |context, _, _| Ok(context.variables().into()),
            "refuse" => |_, _, _| Err(Error::execution("no")),
            _ => return None,
        })
    }

    fn test(&self, name: &str) -> Option<Test> {
        (name == "uneven").then_some(|context, value, args| context.test("odd", value, args))
    }

    fn global(&self, name: &str) -> Option<Value> {
        (name == "today").then(|| Value::object(Day(10)))
    }

    fn names(&self, kind: NameKind) -> Vec<&str> {
        if kind == NameKind::Filter { vec!["shout"] } else { Vec::new() }
    }

    fn print(&self, value: &Value, out: &mut dyn fmt::Write) -> fmt::Result {
        write!(out, "<{}>", value.type_name())
    }
}

/// Its `__sub__` is itself, called with the days to take away.
struct Day(i64);

impl Object for Day {
    fn type_name(&self) -> &'static str {
        "day"
    }

    fn attribute(&self, name: &str) -> Option<Value> {
        (name == "__sub__").then(|| Value::object(Day(self.0)))
    }

    fn call(&self, args: Args) -> Result<Value> {
        Ok((self.0 - args.positional[0].to::<i64>()?).into())
    }
}

fn render(source: &str) -> brine_jinja::Result<String> {
    render_in(&Environment { host: &Extras, ..Environment::default() }, source).map(|rendered| rendered.text)
}

#[test]
fn additions_hide_built_ins_and_can_use_them() {
    let source =
        "{{ 'A' | lower }} {{ ['a'] | map('shout') | first }} {{ 3 is uneven }} {{ 'shout' is filter }}";
    assert_eq!(render(source).unwrap(), "replaced A True True");
    assert_eq!(render("{% set a = 1 %}{{ 0 | visible | string }}").unwrap(), "{'a': 1}");
    assert_eq!(render("{{ 1 | shuot }}").unwrap_err().suggestion.as_deref(), Some("shout"));
}

#[test]
fn errors_keep_their_kind_and_place_through_a_filter() {
    assert_eq!(
        render("{{ 1 | refuse }}").unwrap_err().kind,
        ErrorKind::Runtime(brine_value::ErrorKind::Execution)
    );
    let error = render("{% macro m() %}\n{% include 'gone' %}{% endmacro %}\n{{ m | invoke }}").unwrap_err();
    assert_eq!((error.kind, error.place.line, error.chain[0].place.line), (ErrorKind::NotFound, 2, 3));
}

#[test]
fn the_host_prints_containers_but_does_not_convert_them() {
    assert_eq!(render("{{ {} }} {{ [1] }} {{ [1] ~ '' }} {{ 1 }}").unwrap(), "<dict> <list> [1] 1");
}

#[test]
fn an_object_takes_part_in_arithmetic_without_showing_how() {
    assert_eq!(render("{{ today - 3 }} {{ today.__sub__ is defined }}").unwrap(), "7 False");
}

#[test]
fn an_ordered_dict_converts_as_in_python() {
    let ordered = Dict::ordered();
    ordered.insert("b", 1);
    let environment = Environment { variables: dict! { "o" => ordered }, ..Environment::default() };
    assert_eq!(render_in(&environment, "{{ o ~ '' }}").unwrap().text, "OrderedDict([('b', 1)])");
    let error = render_in(&environment, "{{ o.a }}").unwrap_err();
    assert_eq!(error.message, "'collections.OrderedDict object' has no attribute 'a'");
}

#[derive(Default)]
struct Folders {
    loads: RefCell<Vec<String>>,
}

impl Loader for Folders {
    fn resolve(&self, name: &Str, importer: &str) -> Str {
        let folder = importer.rsplit_once('/').map_or("", |(folder, _)| folder);
        name.strip_prefix('.').map_or_else(|| name.clone(), |rest| format!("{folder}{rest}").into())
    }

    fn load(&self, name: &str, globals: &Dict) -> Result<Option<Source>> {
        self.loads.borrow_mut().push(name.into());
        globals.insert("file", name);
        let text = if name.ends_with("/map") {
            "{% import './leaf' as leaf %}{{ file }}>{{ leaf }}"
        } else {
            "{{ file }}"
        };
        Ok(Some(Source { name: name.into(), text: text.into() }))
    }
}

#[test]
fn a_file_is_loaded_once_and_sees_the_globals_of_its_start() {
    let loader = Folders::default();
    let environment =
        Environment { loader: &loader, globals: dict! { "file" => "top" }, ..Environment::default() };
    let source =
        "{% import 'a/map' as a %}{% import 'b/map' as b %}{{ a }} {{ b }} {% include 'a/leaf' %} {{ file }}";
    assert_eq!(render_in(&environment, source).unwrap().text, "a/map>a/leaf b/map>b/leaf top top");
    assert_eq!(*loader.loads.borrow(), ["a/map", "a/leaf", "b/map", "b/leaf"]);
}

#[test]
fn a_macro_cannot_be_called_from_another_render() {
    let environment = Environment { globals: dict! { "kept" => list![] }, ..Environment::default() };
    render_in(&environment, "{% macro m() %}{% endmacro %}{% do kept.append(m) %}").unwrap();
    let error = render_in(&environment, "{% macro other() %}{% endmacro %}{{ kept[0]() }}").unwrap_err();
    assert!(error.message.contains("the render that defined it"), "{error}");
}

#[test]
fn one_template_renders_on_many_threads_and_keeps_nothing() {
    let source = "{% set l = [] %}{% do l.append(n) %}{{ l }}";
    let template = &Template::parse("top", source, &Default::default()).unwrap();
    std::thread::scope(|threads| {
        for n in 0..4 {
            threads.spawn(move || {
                let environment = Environment { variables: dict! { "n" => n }, ..Environment::default() };
                assert_eq!(template.render(&environment).unwrap().text, format!("[{n}]"));
            });
        }
    });
}
