//! INI files, as Python's `configparser` reads and writes them.

use std::fmt::Write;

use brine_value::{Dict, Error, Result, Value};

/// The section whose values every other has.
const DEFAULT: &str = "DEFAULT";
/// How deep `%(name)s` may refer to values that refer to others.
const DEEPEST_REFERENCE: usize = 10;
/// The longest that references may make a value.
const LONGEST_VALUE: usize = 1 << 20;

pub(super) struct Settings {
    allow_no_value: bool,
    interpolate: bool,
    strict: bool,
    delimiters: Vec<String>,
    comment_prefixes: Vec<String>,
    defaults: Dict,
}

impl Settings {
    pub(super) fn new(options: &Dict) -> Result<Self> {
        let mut settings = Self {
            allow_no_value: false,
            interpolate: true,
            strict: true,
            delimiters: vec!["=".into(), ":".into()],
            comment_prefixes: vec!["#".into(), ";".into()],
            defaults: Dict::new(),
        };
        for (name, value) in options.entries().iter() {
            match name.as_str().unwrap_or_default() {
                "allow_no_value" => settings.allow_no_value = value.is_truthy(),
                "interpolation" if value.is_none() => settings.interpolate = false,
                "strict" => settings.strict = value.is_truthy(),
                "delimiters" => settings.delimiters = value.to()?,
                "comment_prefixes" => settings.comment_prefixes = value.to()?,
                "defaults" => {
                    let given = value.to::<Option<Dict>>()?.unwrap_or_default().entries();
                    let as_read =
                        |(key, value): (&Value, &Value)| (key.to_string().to_lowercase(), value.to_string());
                    settings.defaults = given.iter().map(as_read).collect();
                }
                _ => return Err(super::unsupported(name)),
            }
        }
        Ok(settings)
    }

    /// The `defaults` option, with the data's own section of defaults over it.
    fn defaults_with(&self, own: Option<Value>) -> Result<Dict> {
        let defaults = self.defaults.shallow_copy();
        if let Some(own) = own.filter(Value::is_truthy) {
            defaults.update(&own.to().map_err(|error| error.context(format!("section '{DEFAULT}'")))?);
        }
        Ok(defaults)
    }
}

pub(super) fn dump(data: &Value, settings: &Settings) -> Result<String> {
    let kind = data.type_name();
    let only_dicts =
        || Error::type_error(format!("configparser can only serialize dictionaries, not <class '{kind}'>"));
    let sections = data.as_dict().ok_or_else(only_dicts)?.entries();
    let defaults = (&Value::from(DEFAULT), &Value::from(settings.defaults_with(data.get(DEFAULT))?));
    let named = sections.iter().filter(|(name, _)| name.as_str() != Some(DEFAULT));
    let (mut out, delimiter) = (String::new(), settings.delimiters.first().map_or("=", String::as_str));
    for (name, section) in [defaults].into_iter().filter(|(_, section)| section.is_truthy()).chain(named) {
        let _ = writeln!(out, "[{name}]");
        let section =
            section.to::<Dict>().map_err(|error| error.context(format!("section '{name}'")))?.entries();
        let lowered: Dict =
            section.iter().map(|(key, value)| (key.to_string().to_lowercase(), value)).collect();
        for (key, value) in lowered.entries().iter() {
            let _ = match value {
                Value::None if settings.allow_no_value => writeln!(out, "{key}"),
                Value::None => return Err(Error::type_error("option values must be strings")),
                _ => writeln!(out, "{key} {delimiter} {}", value.to_string().replace('\n', "\n\t")),
            };
        }
        out.push('\n');
    }
    Ok(out)
}

pub(super) fn parse(text: &str, settings: &Settings) -> Result<Dict> {
    let sections = read(text, settings)?;
    let defaults = settings.defaults_with(sections.remove(DEFAULT))?;
    for (name, own) in sections.entries().iter() {
        let (raw, section) = (defaults.shallow_copy(), Dict::new());
        raw.update(&own.to()?);
        for (key, value) in raw.entries().iter() {
            let text = value.as_str().unwrap_or_default();
            let value = if settings.interpolate { interpolate(text, &raw, 0) } else { Ok(text.to_owned()) };
            section.insert(
                key,
                value.map_err(|error| error.context(format!("option '{key}' in section '{name}'")))?,
            );
        }
        sections.insert(name, section);
    }
    Ok(sections)
}

fn read(text: &str, settings: &Settings) -> Result<Dict> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let is_comment =
        |line: &str| settings.comment_prefixes.iter().any(|start| line.trim_start().starts_with(start));
    let mut lines = text.lines().zip(1..).filter(|(line, _)| !is_comment(line)).peekable();
    let (sections, mut section) = (Dict::new(), None);
    while let Some((line, number)) = lines.next() {
        let (content, fail) =
            (line.trim(), |problem: &str| Error::render(format!("{problem}; line {number}")));
        if content.is_empty() {
            continue;
        }
        if let Some((name, _)) = content.strip_prefix('[').and_then(|rest| rest.rsplit_once(']')) {
            if settings.strict && name != DEFAULT && sections.contains(name) {
                return Err(fail(&format!("section '{name}' already exists")));
            }
            sections.insert(name, &*section.insert(sections.get_dict(name).unwrap_or_default()));
            continue;
        }
        let section: &Dict = section.as_ref().ok_or_else(|| fail("File contains no section headers."))?;
        let splits = settings.delimiters.iter().filter_map(|delimiter| content.split_once(delimiter));
        let split =
            splits.min_by_key(|(key, _)| key.len()).or(settings.allow_no_value.then_some((content, "")));
        let (key, first) =
            split.filter(|(key, _)| !key.is_empty()).ok_or_else(|| fail("Source contains parsing errors"))?;
        let mut value = vec![first.trim()];
        while let Some((more, _)) =
            lines.next_if(|(next, _)| next.trim().is_empty() || indent(next) > indent(line))
        {
            value.push(more.trim());
        }
        let key = key.trim().to_lowercase();
        if section.insert(&key, value.join("\n").trim_end()).is_some() && settings.strict {
            return Err(fail(&format!("option '{key}' already exists")));
        }
    }
    Ok(sections)
}

/// Replaces `%(name)s` and `%%`.
fn interpolate(mut text: &str, section: &Dict, depth: usize) -> Result<String> {
    let mut out = String::new();
    while let Some((before, after)) = text.split_once('%') {
        out.push_str(before);
        if let Some(rest) = after.strip_prefix('%') {
            out.push('%');
            text = rest;
            continue;
        }
        let reference = after.strip_prefix('(').and_then(|rest| rest.split_once(")s"));
        let (name, rest) = reference.ok_or_else(|| Error::render("'%' must be followed by '%' or '('"))?;
        let value = section.get_str(&name.to_lowercase());
        let value = value
            .ok_or_else(|| Error::render(format!("Bad value substitution: there is no option '{name}'")))?;
        if depth >= DEEPEST_REFERENCE || out.len() > LONGEST_VALUE {
            return Err(Error::limit("Recursion limit exceeded in value substitution"));
        }
        out.push_str(&interpolate(&value, section, depth + 1)?);
        text = rest;
    }
    Ok(out + text)
}
