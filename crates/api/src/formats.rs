//! Reading a request's body and writing an answer, in the formats that the client names.

use brine_text::json;
use brine_value::{Dict, List, Value, dict, list};
use brine_web::{Request, Response};
use percent_encoding::percent_decode_str;

use crate::{Failure, Outcome};

pub(crate) const JSON: &str = "application/json";
const YAML: &str = "application/x-yaml";
/// How many times its own size a body may stand for, through YAML's aliases.
const LARGEST_GROWTH: usize = 16;

fn bad(message: &str) -> Failure {
    Failure(400, message.into())
}

pub(crate) fn text(request: &Request) -> Outcome<&str> {
    std::str::from_utf8(&request.body).map_err(|_| bad("The body is not UTF-8"))
}

/// None for an empty body.
pub(crate) fn body(request: &Request) -> Outcome<Value> {
    let (text, kind) = (text(request)?, request.header("content-type").unwrap_or_default().to_lowercase());
    let data = match kind.split(';').next().unwrap_or_default().trim() {
        _ if text.is_empty() => Value::None,
        JSON => json::parse(text).map_err(|_| bad("Invalid JSON document"))?,
        YAML | "text/yaml" => brine_yaml::load_standard(text).map_err(|_| bad("Invalid YAML document"))?.0,
        "text/plain" => json::parse(text).unwrap_or_else(|_| text.into()),
        "application/x-www-form-urlencoded" => form(text).into(),
        _ => return Err(Failure(406, "Content type not supported".into())),
    };
    check_size(&data, request).map(|()| data)
}

/// For whatever has been read as YAML.
pub(crate) fn check_size(data: &Value, request: &Request) -> Outcome<()> {
    let (mut left, mut ahead) = (LARGEST_GROWTH * request.body.len() + 4096, vec![data.clone()]);
    while let Some(value) = ahead.pop() {
        let size = value.as_str().map(str::len).or_else(|| value.length()).unwrap_or(0);
        left = left
            .checked_sub(1 + size)
            .ok_or_else(|| Failure(413, "The body's aliases stand for too much".into()))?;
        match &value {
            Value::Dict(dict) => {
                ahead.extend(dict.entries().iter().flat_map(|(key, value)| [key.clone(), value.clone()]))
            }
            other => ahead.extend(other.as_sequence().unwrap_or_default().iter().cloned()),
        }
    }
    Ok(())
}

/// A name that is given several times has a list. `arg` and `kwarg` are typed as YAML.
fn form(text: &str) -> Dict {
    let decode = |text: &str| percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned();
    let lists = Dict::new();
    for (name, value) in
        text.split('&').filter_map(|pair| pair.split_once('=')).filter(|(_, value)| !value.is_empty())
    {
        let (name, value) = (decode(name), decode(value));
        let value =
            if matches!(&*name, "arg" | "kwarg") { brine_yaml::argument(&value) } else { value.into() };
        match lists.get(&name) {
            Some(Value::List(values)) => values.push(value),
            _ => drop(lists.insert(name, list![value])),
        }
    }
    let entries = lists.entries();
    let only = |name: &Value, values: &List| values.get(0).filter(|_| values.len() == 1 && *name != "arg");
    entries
        .iter()
        .map(|(name, all)| {
            (name, all.as_list().and_then(|values| only(name, values)).unwrap_or_else(|| all.clone()))
        })
        .collect()
}

/// The one of `offered` that the client likes best.
pub(crate) fn accepted(request: &Request, offered: &[&'static str]) -> Option<&'static str> {
    let mut wishes: Vec<(f32, &str)> = Vec::new();
    for wish in request.header("accept").filter(|all| !all.is_empty()).unwrap_or("*/*").split(',') {
        let mut parts = wish.split(';').map(str::trim);
        let name = parts.next().unwrap_or_default();
        wishes.push((parts.find_map(|part| part.strip_prefix("q=")?.parse().ok()).unwrap_or(1.0), name));
    }
    wishes.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.contains('*').cmp(&b.1.contains('*'))));
    wishes.iter().filter(|(quality, _)| *quality > 0.0).find_map(|(_, wish)| {
        let start = wish.strip_suffix('*').map(|start| start.trim_start_matches("*/"));
        offered
            .iter()
            .copied()
            .find(|kind| kind == wish || start.is_some_and(|start| kind.starts_with(start)))
    })
}

/// Asked before anything is run, so that no job's result is thrown away.
pub(crate) fn negotiate(request: &Request) -> Outcome<&'static str> {
    accepted(request, &[JSON, YAML])
        .ok_or_else(|| Failure(406, format!("This resource only emits {JSON} and {YAML}")))
}

pub(crate) fn to_json(data: &Value) -> brine_value::Result<String> {
    json::dump(data, &json::Style { repr_unknown: true, ..Default::default() })
}

pub(crate) fn respond(request: &Request, status: u16, data: impl Into<Value>) -> Response {
    let (kind, data) = (negotiate(request).unwrap_or(JSON), data.into());
    let written =
        if kind == YAML { brine_yaml::dump(&data, &brine_yaml::Style::block()) } else { to_json(&data) };
    match written {
        Ok(text) => Response::new(status, kind, text).with("cache-control", "private, no-store"),
        Err(error) => Response::new(
            500,
            "text/plain",
            format!("Could not serialize the return data from Salt: {error}"),
        ),
    }
}

pub(crate) fn failure(request: &Request, Failure(status, message): Failure) -> Response {
    let response = respond(request, status, dict! { "status" => u32::from(status), "return" => message });
    if status == 429 { response.with("retry-after", "60") } else { response }
}
