//! Salt's serializers: data to text and back, by the name of a format.

mod ini;
pub(crate) mod toml;

use std::collections::HashMap;

use brine_text::json;
use brine_value::{Dict, Error, MAX_DEPTH, Result, Value, grow};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Serializer {
    Yaml,
    Yamlex,
    Json,
    Toml,
    Python,
    ConfigParser,
    Msgpack,
}

impl Serializer {
    pub fn named(name: &str) -> Result<Self> {
        match name {
            "yaml" => Ok(Self::Yaml),
            "yamlex" => Ok(Self::Yamlex),
            "json" => Ok(Self::Json),
            "toml" => Ok(Self::Toml),
            "python" => Ok(Self::Python),
            "configparser" => Ok(Self::ConfigParser),
            "msgpack" => Ok(Self::Msgpack),
            _ => Err(Error::execution(format!("Serializer '{name}' not found."))),
        }
    }

    /// Text, or for msgpack bytes. `options` are the keyword arguments of the Python library.
    pub fn serialize(self, data: &Value, options: &Dict) -> Result<Value> {
        data.check_defined()?;
        match self {
            Self::Yaml => to_yaml(&unordered(data, &mut HashMap::new(), 0)?, options).map(Value::from),
            Self::Yamlex => to_yaml(data, options).map(Value::from),
            Self::Json => json::dump(data, &json_style(options)?).map(Value::from),
            Self::ConfigParser => ini::dump(data, &ini::Settings::new(options)?).map(Value::from),
            Self::Toml => refuse(options).and_then(|()| toml::dump(&data.to()?)).map(Value::from),
            Self::Python => refuse(options).and_then(|()| brine_text::pprint::pformat(data)).map(Value::from),
            Self::Msgpack => refuse(options).and_then(|()| brine_msgpack::pack(data)).map(Value::bytes),
        }
    }

    pub fn deserialize(self, bytes: &[u8], options: &Dict) -> Result<Value> {
        if self != Self::ConfigParser {
            refuse(options)?;
        }
        let text = || brine_text::codec::source_text(bytes);
        match self {
            Self::Yaml => Ok(brine_yaml::load(&text()?, brine_yaml::Dicts::Plain)?),
            Self::Yamlex => Ok(brine_yaml::load_yamlex(&text()?)?),
            Self::Json => Ok(json::parse(&text()?)?),
            Self::ConfigParser => ini::parse(&text()?, &ini::Settings::new(options)?).map(Value::from),
            Self::Toml => toml::parse(&text()?).map_err(|(message, _)| Error::render(message)),
            Self::Python => Err(Error::execution("Serializer 'python' does not implement deserialize.")),
            Self::Msgpack => brine_msgpack::unpack_exact(bytes),
        }
    }
}

fn unsupported(option: &Value) -> Error {
    Error::invocation(format!("The serializer option '{option}' is not supported"))
}

fn refuse(options: &Dict) -> Result<()> {
    options.keys().first().map_or(Ok(()), |option| Err(unsupported(option)))
}

fn json_style(options: &Dict) -> Result<json::Style> {
    let mut style = json::Style { ensure_ascii: false, ..json::Style::default() };
    for (name, value) in options.entries().iter() {
        match (name.as_str().unwrap_or_default(), value) {
            ("sort_keys", _) => style.sort_keys = value.is_truthy(),
            ("ensure_ascii", _) => style.ensure_ascii = value.is_truthy(),
            ("indent" | "separators", Value::None) => {}
            ("indent", Value::Str(text)) => style.indent = Some(text.to_string()),
            ("indent", _) => style.indent = Some(" ".repeat(value.to::<u16>()?.into())),
            ("separators", _) => {
                let pair: [String; 2] =
                    value.to::<Vec<_>>()?.try_into().map_err(|_| value.expected("two separators"))?;
                style.separators = Some(pair.into());
            }
            _ => return Err(unsupported(name)),
        }
    }
    Ok(style)
}

fn to_yaml(data: &Value, options: &Dict) -> Result<String> {
    let mut style = brine_yaml::Style { allow_unicode: false, ..Default::default() };
    options.entries().iter().try_for_each(|(name, value)| style.set(&name.to_string(), value))?;
    let text = brine_yaml::dump(data, &style)?;
    Ok(text.strip_suffix("\n...\n").or(text.strip_suffix('\n')).unwrap_or(&text).to_owned())
}

/// A copy in which every dict is a plain one, and so gets sorted. What was shared is still shared.
fn unordered(value: &Value, copies: &mut HashMap<usize, Value>, depth: usize) -> Result<Value> {
    let Some(address) = value.address() else { return Ok(value.clone()) };
    if let Some(copy) = copies.get(&address) {
        return Ok(copy.clone());
    }
    let mut inner = |item: &Value| grow(|| unordered(item, copies, depth + 1));
    let copy: Value = match value {
        _ if depth > MAX_DEPTH => return Err(Error::too_deep()),
        Value::Dict(dict) => {
            let entries = dict.entries();
            entries.iter().map(|(key, item)| Ok((key, inner(item)?))).collect::<Result<Dict>>()?.into()
        }
        Value::List(list) => list.items().iter().map(inner).collect::<Result<Vec<_>>>()?.into(),
        Value::Tuple(items) => Value::tuple(items.iter().map(inner).collect::<Result<Vec<_>>>()?),
        _ => value.check_defined()?.clone(),
    };
    copies.insert(address, copy.clone());
    Ok(copy)
}
