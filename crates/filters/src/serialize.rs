//! Data to text and back.

use std::cell::Cell;

use brine_jinja::Context;
use brine_text::{check_size, codec, json, number, pprint};
use brine_value::{Args, Dict, Error, Result, Value, dict};
use brine_yaml::Dicts;
use foldhash::HashSet;

use crate::xml;

filters! {
    "yaml" => to_yaml,
    "dict_to_sls_yaml_params" => to_sls_parameters,
    "json" => to_json,
    "tojson" => to_html_safe_json,
    "xml" => to_xml,
    "python" => to_python,
    "load_yaml" => load_yaml,
    "load_json" => load_json,
    "load_text" => load_text,
    "yaml_encode" => yaml_encode(),
    "yaml_dquote" => yaml_dquote(),
    "yaml_squote" => yaml_squote(),
}

/// Runs `filter`, unless `value` holds anything undefined. Then the result is undefined too, so that
/// it fails where it is used, or gives way to `default`.
pub(crate) fn if_defined(
    context: &dyn Context,
    value: &Value,
    filter: impl FnOnce() -> Result<Value>,
) -> Result<Value> {
    if matches!(value, Value::Str(_) | Value::Markup(_)) {
        return filter();
    }
    let (mut pending, mut seen, mut problems) = (vec![value.clone()], HashSet::default(), Vec::new());
    let has_identity = |value: &&Value| value.address().is_some();
    while let Some(value) = pending.pop() {
        match &value {
            _ if !seen.insert(value.address()) => {}
            Value::List(list) => pending.extend(list.items().iter().rev().filter(has_identity).cloned()),
            Value::Tuple(items) => pending.extend(items.iter().rev().filter(has_identity).cloned()),
            Value::Dict(dict) => pending.extend(dict.entries().values().rev().filter(has_identity).cloned()),
            _ => problems.extend(value.check_defined().err().map(|error| error.message)),
        }
    }
    if problems.is_empty() { filter() } else { Ok(context.undefined(&problems.join("\n"))) }
}

fn markup(text: &str) -> Value {
    Value::Markup(text.into())
}

fn yaml_text(value: &Value, flow_style: &Value) -> Result<Value> {
    let style = brine_yaml::Style { flow: flow_style.to::<Option<bool>>()?.into(), ..Default::default() };
    let text = brine_yaml::dump(value, &style)?;
    let text = text.trim();
    Ok(markup(text.strip_suffix("\n...").unwrap_or(text)))
}

fn to_yaml(context: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    let ([], [flow_style]) = args.bind("yaml", [], ["flow_style"])?;
    if_defined(context, &value, || yaml_text(&value, &flow_style.unwrap_or(true.into())))
}

pub(crate) fn to_no_yaml(context: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    let ([], [flow_style]) = args.bind("yaml", [], ["flow_style"])?;
    if_defined(context, &value, || flow_style.unwrap_or_default().to::<Option<bool>>().map(|_| markup("")))
}

fn to_sls_parameters(context: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    let ([], [flow_style]) = args.bind("dict_to_sls_yaml_params", [], ["flow_style"])?;
    if_defined(context, &value, || {
        let entries = value.to::<Dict>()?.entries();
        let parameters = Value::List(entries.iter().map(|(key, value)| dict! { key => value }).collect());
        yaml_text(&parameters, &flow_style.unwrap_or(false.into()))
    })
}

fn indentation(indent: Option<Value>) -> Result<Option<String>> {
    Ok(match indent.unwrap_or_default() {
        Value::None => None,
        Value::Str(text) | Value::Markup(text) => Some(text.to_string()),
        width => Some(" ".repeat(check_size(usize::try_from(number::index(&width)?).unwrap_or(0))?)),
    })
}

fn to_json(context: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    let ([], [sort_keys, indent]) = args.bind("json", [], ["sort_keys", "indent"])?;
    let sort_keys = sort_keys.is_none_or(|sort| sort.is_truthy());
    let style =
        json::Style { sort_keys, indent: indentation(indent)?, ensure_ascii: false, ..Default::default() };
    if_defined(context, &value, || Ok(markup(&json::dump(&value, &style)?)))
}

fn to_html_safe_json(context: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    let ([], [indent, sort_keys, ensure_ascii, separators]) =
        args.bind("tojson", [], ["indent", "sort_keys", "ensure_ascii", "separators"])?;
    let separators = match separators.unwrap_or_default().to::<Vec<String>>()?.as_slice() {
        [] => None,
        [after_item, after_key] => Some((after_item.clone(), after_key.clone())),
        _ => return Err(Error::value_error("separators must be two strings")),
    };
    let style = json::Style {
        indent: indentation(indent)?,
        separators,
        sort_keys: sort_keys.is_some_and(|sort| sort.is_truthy()),
        ensure_ascii: ensure_ascii.is_none_or(|ensure| ensure.is_truthy()),
        ..Default::default()
    };
    let escape = |text: String, c: char| text.replace(c, &format!("\\u{:04x}", u32::from(c)));
    if_defined(context, &value, || Ok("<>&'".chars().fold(json::dump(&value, &style)?, escape).into()))
}

fn to_xml(context: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    args.bind("xml", [], [])?;
    if_defined(context, &value, || Ok(markup(&xml::document(&value)?)))
}

fn to_python(context: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    args.bind("python", [], [])?;
    if_defined(context, &value, || Ok(markup(&pprint::pformat(&value)?)))
}

/// Reads `value` as a document in `language`. An imported template stands for its text.
fn load(
    context: &mut dyn Context,
    value: &Value,
    language: &str,
    read: fn(&str, &Cell<Option<u32>>) -> Result<Value>,
) -> Result<Value> {
    let bad_line = Cell::new(None);
    let read = |text: &str| read(text, &bad_line);
    let loaded = if_defined(context, value, || match value {
        Value::Str(text) | Value::Markup(text) => read(text),
        Value::Bytes(bytes) => read(&codec::source_text(bytes)?),
        _ if value.type_name() == "TemplateModule" => read(&value.to_string()),
        _ => Err(Error::render(format!("Unable to load {language} from {value}"))),
    });
    if let Some(line) = bad_line.get() {
        context.blame_line(line);
    }
    loaded
}

fn load_yaml(context: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    args.bind("load_yaml", [], [])?;
    load(context, &value, "yaml", |text, bad_line| {
        if let Some(loaded) = brine_yaml::load_simple(text, Dicts::Plain) {
            return Ok(loaded);
        }
        let loaded = brine_yaml::load_unusual(text, Dicts::Plain)
            .inspect_err(|error| bad_line.set(Some(error.mark.line)));
        // Salt decodes what it has loaded, which also unties aliases from their anchors.
        let loaded =
            loaded.map_err(|error| Error::render(format!("Encountered error loading yaml: {error}")))?;
        crate::data::decode(&loaded)
    })
}

fn load_json(context: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    args.bind("load_json", [], [])?;
    load(context, &value, "json", |text, bad_line| {
        json::parse(text)
            .inspect_err(|error| bad_line.set(Some(error.line)))
            .map_err(|error| Error::render(format!("Unable to load json from {text}\n{error}")))
    })
}

fn load_text(context: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    args.bind("load_text", [], [])?;
    let is_template = value.type_name() == "TemplateModule";
    if_defined(context, &value, || Ok(if is_template { value.to_string().into() } else { value.clone() }))
}

fn yaml_encode(value: Value) -> Result<String> {
    brine_yaml::encode_scalar(value.check_defined()?)
}

fn yaml_dquote(value: Value) -> Result<String> {
    Ok(brine_yaml::double_quoted(&value.check_defined()?.to_string()))
}

fn yaml_squote(value: Value) -> Result<String> {
    Ok(brine_yaml::single_quoted(&value.check_defined()?.to_string()))
}
