//! Outputters: results as text for people and for scripts.

mod drift;
mod highstate;
mod key;
mod nested;
mod palette;
mod settings;

use std::str::FromStr;

use brine_config::opt;
use brine_text::{json, methods, pprint};
use brine_value::{Error, Result, Value};
pub use settings::Settings;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outputter {
    Nested,
    Highstate,
    Json,
    Yaml,
    Txt,
    Raw,
    Pprint,
    Quiet,
    Key,
    NoReturn,
    Drift,
}

const NAMES: [(&str, Outputter); 12] = [
    ("nested", Outputter::Nested),
    ("highstate", Outputter::Highstate),
    ("json", Outputter::Json),
    ("yaml", Outputter::Yaml),
    ("txt", Outputter::Txt),
    ("text", Outputter::Txt),
    ("raw", Outputter::Raw),
    ("pprint", Outputter::Pprint),
    ("quiet", Outputter::Quiet),
    ("key", Outputter::Key),
    ("no_return", Outputter::NoReturn),
    ("drift", Outputter::Drift),
];

impl FromStr for Outputter {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        NAMES.iter().find(|(known, _)| *known == name).map(|(_, outputter)| *outputter).ok_or_else(|| {
            let known = NAMES.map(|(known, _)| known).join(", ");
            Error::value_error(format!("Invalid outputter {name} specified: Brine has {known}"))
        })
    }
}

/// The text to print, in pieces and with no final newline. Data that an outputter has no shape for is `nested`.
pub fn render(data: &Value, preferred: Outputter, failed: bool, settings: &Settings) -> Result<Vec<String>> {
    let indent = settings.options.get(opt::OUTPUT_INDENT);
    // `output: highstate` in a configuration must not garble the results of other functions.
    let shaped = match settings.chosen.filter(|chosen| *chosen != Outputter::Highstate).unwrap_or(preferred) {
        Outputter::Nested => None,
        Outputter::Highstate => highstate::render(data, settings),
        Outputter::Json => return json::dump_in_pieces(data, &json_style(&indent)),
        Outputter::Yaml => Some(brine_yaml::dump(data, &yaml_style(&indent))?),
        Outputter::Txt => Some(txt(data)?),
        Outputter::Raw => Some(data.to_string()),
        Outputter::Pprint => Some(pprint::pformat(data)?),
        Outputter::Quiet => Some(String::new()),
        Outputter::Key => data.as_dict().and_then(|groups| key::render(groups, settings)),
        Outputter::Drift => drift::render(data, settings),
        Outputter::NoReturn => data.as_dict().map(|silent| nested::no_return(silent, settings)),
    };
    let margin = settings.options.get(opt::NESTED_INDENT).into();
    let mut text = shaped.unwrap_or_else(|| nested::render(data, margin, failed, settings));
    text.truncate(text.trim_end().len());
    Ok(vec![text])
}

fn json_style(indent: &Value) -> json::Style {
    let layout = match indent.as_i64() {
        Some(..0) => json::Style::default(),
        Some(spaces) => json::Style::indented(spaces.try_into().unwrap_or(u8::MAX)),
        None => json::Style::indented(4),
    };
    json::Style { sort_keys: *indent == "pretty", repr_unknown: true, ensure_ascii: false, ..layout }
}

fn yaml_style(indent: &Value) -> brine_yaml::Style {
    let block = brine_yaml::Style::block();
    match indent.to::<i32>() {
        Ok(..0) => brine_yaml::Style { flow: brine_yaml::Flow::Always, ..block },
        Ok(indent) => brine_yaml::Style { indent, ..block },
        Err(_) => block,
    }
}

/// One `minion: line` for each line of each result.
fn txt(data: &Value) -> Result<String> {
    let Value::Dict(results) = data else {
        return data.as_str().map_or_else(|| pprint::pformat(data), |text| Ok(text.to_owned()));
    };
    let lines = |(minion, result): (&Value, &Value)| match result.as_str() {
        Some(text) => {
            methods::splitlines(text, false).iter().map(|line| format!("{minion}: {line}\n")).collect()
        }
        None => format!("{minion}: {result}\n"),
    };
    Ok(results.entries().iter().map(lines).collect())
}

/// `data` in the nested form and without colour, for quoting in a message.
pub fn nested_text(data: &Value, options: &brine_config::Options) -> String {
    let settings = Settings::new(options, false, &brine_value::Args::default());
    settings.map_or_else(|_| data.to_string(), |settings| nested::render(data, 0, false, &settings))
}
