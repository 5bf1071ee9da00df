//! The `xml` filter: a dict's scalars become attributes, and its dicts and lists become elements.

use brine_text::check_size;
use brine_value::{Error, MAX_DEPTH, Result, Value, grow};

pub(crate) fn document(value: &Value) -> Result<String> {
    let not_xml = || Error::render("Value is not a dict or list. Cannot render as XML");
    // A document has one root, and Salt keeps the last.
    let entries = value.as_dict().ok_or_else(not_xml)?.entries();
    let (tag, content) =
        entries.iter().next_back().filter(|(_, content)| content.as_list().is_none()).ok_or_else(|| {
            Error::value_error("an XML document needs one root element: a key whose value is not a list")
        })?;
    if content.is_none() {
        return Err(not_xml());
    }
    let mut out = String::from("<?xml version=\"1.0\" ?>\n");
    write_element(&mut out, name(tag)?, content, 0)?;
    Ok(out)
}

fn name(key: &Value) -> Result<&str> {
    let is_name = |name: &&str| {
        name.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_alphanumeric() || "_-.:".contains(c))
    };
    key.as_str().filter(is_name).ok_or_else(|| Error::value_error(format!("{key:?} is not an XML name")))
}

fn escape(value: &Value) -> String {
    value.to_string().replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;").replace('>', "&gt;")
}

fn write_element(out: &mut String, tag: &str, content: &Value, depth: usize) -> Result<()> {
    if depth >= MAX_DEPTH {
        return Err(Error::too_deep());
    }
    check_size(out.len())?;
    let indent = " ".repeat(depth);
    match content {
        Value::List(list) => write_list(out, tag, &list.items(), depth)?,
        Value::Dict(dict) => {
            let entries = dict.entries();
            let is_child = |(_, value): &(&Value, &Value)| matches!(value, Value::Dict(_) | Value::List(_));
            let (children, attributes): (Vec<_>, Vec<_>) = entries.iter().partition(is_child);
            *out += &format!("{indent}<{tag}");
            for (key, value) in attributes {
                *out += &format!(" {}=\"{}\"", name(key)?, escape(value));
            }
            *out += if children.is_empty() { "/>\n" } else { ">\n" };
            for (key, child) in &children {
                grow(|| write_element(out, name(key)?, child, depth + 1))?;
            }
            if !children.is_empty() {
                *out += &format!("{indent}</{tag}>\n");
            }
        }
        Value::None => return Err(Error::render("Value is not a dict or list. Cannot render as XML")),
        _ if content == "" => *out += &format!("{indent}<{tag}/>\n"),
        _ => *out += &format!("{indent}<{tag}>{}</{tag}>\n", escape(content)),
    }
    Ok(())
}

/// Each item is an element of the list's name, and lists within it are run together.
fn write_list(out: &mut String, tag: &str, items: &[Value], depth: usize) -> Result<()> {
    let mut pending: Vec<_> = items.iter().rev().cloned().collect();
    for _ in 0..brine_text::methods::MAX_ITEMS {
        match pending.pop() {
            None => return Ok(()),
            Some(Value::List(inner)) => pending.extend(inner.items().iter().rev().cloned()),
            Some(item) => write_element(out, tag, &item, depth)?,
        }
    }
    Err(crate::collections::too_many())
}
