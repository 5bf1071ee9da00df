//! The renderers that read data: YAML, JSON and TOML.

use std::sync::OnceLock;

use brine_value::{Dict, Error, ErrorKind, Result, Value};
use brine_yaml::{Dicts, Stage, YamlError};

use crate::origin::{Lines, Text};
use crate::{pipe, serializers};

fn or_empty(data: Value) -> Value {
    if data.is_truthy() { data } else { Dict::new().into() }
}

/// The kind is `Render` where Salt's renderer catches the parser's error, and `Value` where it does not.
fn failure(text: &Text, kind: ErrorKind, message: String, line: u32) -> Error {
    Error::new(kind, format!("{message}\n{}", text.describe_with_output(line)))
}

pub(crate) fn yaml(text: &Text) -> Result<Value> {
    let loaded = match text.lines {
        Lines::Secret => brine_yaml::load(&text.text, Dicts::Ordered),
        _ => brine_yaml::load_cached(&text.text, Dicts::Ordered),
    };
    loaded.map(or_empty).map_err(|error| yaml_failure(text, &error))
}

pub(crate) fn yamlex(text: &Text) -> Result<Value> {
    brine_yaml::load_yamlex(&text.text).map(or_empty).map_err(|error| yaml_failure(text, &error))
}

fn yaml_failure(text: &Text, error: &YamlError) -> Error {
    let message = match error.stage {
        Stage::Scanner | Stage::Reader | Stage::Limit => {
            let line = text.source(error.mark.line).map_or(error.mark.line, |(place, _)| place.line);
            let hint = error.hint.map(|hint| format!("\n{hint}")).unwrap_or_default();
            format!("{}; line {line}{hint}", error.problem)
        }
        _ => error.to_string(),
    };
    let is_caught = !matches!(error.stage, Stage::Reader | Stage::Composer);
    failure(text, if is_caught { ErrorKind::Render } else { ErrorKind::Value }, message, error.mark.line)
}

pub(crate) fn json(text: &Text) -> Result<Value> {
    // The newline stays, so that lines keep their numbers.
    let body = pipe::shebang(&text.text).and_then(|pipe| text.text.strip_prefix("#!")?.strip_prefix(pipe));
    match body.unwrap_or(&text.text) {
        blank if blank.trim().is_empty() => Ok(Dict::new().into()),
        body => brine_text::json::parse(body)
            .map_err(|error| failure(text, ErrorKind::Value, error.to_string(), error.line)),
    }
}

pub(crate) fn toml(text: &Text) -> Result<Value> {
    serializers::toml::parse(&text.text)
        .map_err(|(message, line)| failure(text, ErrorKind::Value, message, line))
}

/// YAML that is no user's file. An error is one line.
pub(crate) fn plain_yaml(text: &str) -> Result<Value> {
    brine_yaml::load(text, Dicts::Plain)
        .map_err(|error| Error::render(format!("{} in line {} of the YAML", error.cause(), error.mark.line)))
}

/// Finds the lines of a YAML document's keys, by reading it again when first asked.
pub(crate) struct Keys {
    pub text: Text,
    read: OnceLock<Option<(Value, brine_yaml::Lines)>>,
}

impl Keys {
    pub(crate) fn new(text: Text) -> Self {
        Self { text, read: OnceLock::new() }
    }

    /// The line of the last step of `path` that is found.
    pub(crate) fn line(&self, path: &[&str]) -> Option<u32> {
        let read = self.read.get_or_init(|| brine_yaml::load_with_lines(&self.text.text, Dicts::Plain).ok());
        let (data, lines) = read.as_ref()?;
        let steps = path.iter().enumerate().scan((data.clone(), lines), |here, (depth, name)| {
            *here = member(&here.0, here.1, name, depth > 0)?;
            Some(here.1.line)
        });
        steps.last()
    }
}

fn member<'a>(
    data: &Value,
    lines: &'a brine_yaml::Lines,
    name: &str,
    may_be_declaration: bool,
) -> Option<(Value, &'a brine_yaml::Lines)> {
    if let Value::Dict(dict) = data {
        // `file` and `file.managed` stand for each other, and an ID may have been read as a number.
        let module = |name: &str| name.split('.').next().map(str::to_owned);
        let entries = dict.entries();
        let like = |same: &dyn Fn(&str) -> bool| entries.keys().position(|key| same(&key.to_string()));
        let index = entries.position(name).or_else(|| like(&|key| key == name));
        let index = index.or_else(|| like(&|key| may_be_declaration && module(key) == module(name)))?;
        return Some((entries.iter().nth(index)?.1.clone(), lines.item(index)?));
    }
    let items = data.as_list()?.items();
    let index = items.iter().position(|item| item.as_str() == Some(name) || item.get(name).is_some())?;
    Some((items.get(index)?.get(name).unwrap_or_default(), lines.item(index)?))
}
