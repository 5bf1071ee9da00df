//! Writing values as Salt's dumpers do.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ffi::{CStr, CString};

use base64::Engine;
use brine_value::{Error, MAX_DEPTH, Result, Value, grow, repr};

use crate::libyaml::{Emitter, ScalarStyle, Step};
use crate::scalar::Type;

/// PyYAML's `default_flow_style`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    /// `True`: brackets and braces throughout.
    Always,
    /// `False`: block style throughout.
    Never,
    /// `None`: brackets and braces around containers that hold only scalars.
    Leaves,
}

impl From<Option<bool>> for Flow {
    fn from(default_flow_style: Option<bool>) -> Self {
        default_flow_style.map_or(Self::Leaves, |flow| if flow { Self::Always } else { Self::Never })
    }
}

/// The arguments of `salt.utils.yaml.safe_dump`, with its defaults.
#[derive(Debug, Clone)]
pub struct Style {
    pub flow: Flow,
    /// From 2 to 9. Anything else means 2.
    pub indent: i32,
    /// The column to fold near. Negative means never.
    pub width: i32,
    /// Sorts plain dicts. Ordered ones always keep their order.
    pub sort_keys: bool,
    pub allow_unicode: bool,
    /// Writes a container that appears twice once, with an anchor.
    pub anchors: bool,
    pub explicit_start: bool,
    pub explicit_end: bool,
    pub canonical: bool,
    /// PyYAML's `default_style`.
    pub scalars: ScalarStyle,
}

impl Default for Style {
    fn default() -> Self {
        Self {
            flow: Flow::Leaves,
            indent: 2,
            width: 80,
            sort_keys: true,
            allow_unicode: true,
            anchors: true,
            explicit_start: false,
            explicit_end: false,
            canonical: false,
            scalars: ScalarStyle::Plain,
        }
    }
}

impl Style {
    pub fn block() -> Self {
        Self { flow: Flow::Never, ..Self::default() }
    }

    /// Applies one of PyYAML's keyword arguments, as a user gives it.
    pub fn set(&mut self, name: &str, value: &Value) -> Result<()> {
        match name {
            "default_flow_style" => self.flow = value.to::<Option<bool>>()?.into(),
            "indent" => self.indent = value.to::<Option<i32>>()?.unwrap_or(2),
            "width" => self.width = value.to::<Option<f64>>()?.map_or(80, |width| width as i32),
            "sort_keys" => self.sort_keys = value.is_truthy(),
            "allow_unicode" => self.allow_unicode = value.is_truthy(),
            "explicit_start" => self.explicit_start = value.is_truthy(),
            "explicit_end" => self.explicit_end = value.is_truthy(),
            "canonical" => self.canonical = value.is_truthy(),
            "default_style" => {
                self.scalars = match value.as_str() {
                    Some("'") => ScalarStyle::SingleQuoted,
                    Some("\"") => ScalarStyle::DoubleQuoted,
                    Some("|") => ScalarStyle::Literal,
                    Some(">") => ScalarStyle::Folded,
                    _ => ScalarStyle::Plain,
                }
            }
            _ => return Err(Error::type_error(format!("the YAML option '{name}' is not supported"))),
        }
        Ok(())
    }
}

/// One document, ending in a newline. A value that YAML has no form for is written as `NULL`.
pub fn dump(value: &Value, style: &Style) -> Result<String> {
    let text = emit(value, style, None)?;
    if !text.contains(is_astral) {
        return Ok(text);
    }
    // Salt's libyaml escapes characters past U+FFFF and ours does not. So the document is written
    // again with a stand-in that is escaped to the same width, and the true escapes are put in.
    let spelled = |last: char| format!("\\uFFFE\\x{:02X}", u32::from(last));
    let Some(last) = ('\x0e'..='\x1a').find(|last| !text.contains(&spelled(*last))) else { return Ok(text) };
    let mut escapes = text.chars().filter(|c| is_astral(*c)).map(|c| format!("\\U{:08X}", u32::from(c)));
    let again = emit(value, style, Some(&format!("\u{fffe}{last}")))?;
    Ok(again
        .split(&spelled(last))
        .map(|part| part.to_owned() + &escapes.next().unwrap_or_default())
        .collect())
}

fn is_astral(c: char) -> bool {
    c > '\u{ffff}'
}

fn emit(value: &Value, style: &Style, stand_in: Option<&str>) -> Result<String> {
    let mut out = Vec::new();
    let mut writer = Writer {
        emitter: Emitter::new(&mut out, style),
        style,
        stand_in,
        anchors: HashMap::new(),
        seen: HashSet::new(),
    };
    if style.anchors {
        writer.find_anchors(value, 0)?;
        writer.seen.clear();
    }
    writer.emitter.emit(Step::StreamStart)?;
    writer.emitter.emit(Step::DocumentStart { explicit: style.explicit_start })?;
    writer.node(value, 0)?;
    writer.emitter.emit(Step::DocumentEnd { explicit: style.explicit_end })?;
    writer.emitter.emit(Step::StreamEnd)?;
    drop(writer);
    String::from_utf8(out).map_err(|error| Error::value_error(format!("cannot write YAML: {error}")))
}

/// The type and the text of a scalar.
pub(crate) fn represent(value: &Value) -> Option<(Type, Cow<'_, str>)> {
    Some(match value {
        Value::None => (Type::Null, "null".into()),
        Value::Bool(flag) => (Type::Bool, flag.to_string().into()),
        Value::Int(_) | Value::BigInt(_) => (Type::Int, value.to_string().into()),
        Value::Float(number) => {
            let text = match repr::float(*number) {
                text if !number.is_finite() => text.replace("inf", ".inf").replace("nan", ".nan"),
                text if !text.contains('.') => text.replace('e', ".0e"),
                text => text,
            };
            (Type::Float, text.into())
        }
        Value::Str(text) | Value::Markup(text) => (Type::Str, Cow::Borrowed(&**text)),
        Value::Bytes(bytes) => {
            let line = |chunk| base64::engine::general_purpose::STANDARD.encode(chunk) + "\n";
            (Type::Binary, bytes.chunks(57).map(line).collect())
        }
        Value::Object(object) if matches!(object.type_name(), "date" | "datetime") => {
            (Type::Timestamp, object.text().into())
        }
        _ => return None,
    })
}

fn tag(kind: Type) -> &'static CStr {
    match kind {
        Type::Null => c"tag:yaml.org,2002:null",
        Type::Bool => c"tag:yaml.org,2002:bool",
        Type::Int => c"tag:yaml.org,2002:int",
        Type::Float => c"tag:yaml.org,2002:float",
        Type::Timestamp => c"tag:yaml.org,2002:timestamp",
        Type::Binary => c"tag:yaml.org,2002:binary",
        Type::Str | Type::Merge | Type::Equals => c"tag:yaml.org,2002:str",
    }
}

fn is_container(value: &Value) -> bool {
    matches!(value, Value::List(_) | Value::Tuple(_) | Value::Dict(_) | Value::Set(_))
}

struct Writer<'a> {
    emitter: Emitter<'a>,
    style: &'a Style,
    stand_in: Option<&'a str>,
    /// The names of the containers that appear more than once, by address.
    anchors: HashMap<usize, CString>,
    seen: HashSet<usize>,
}

impl Writer<'_> {
    /// A container's members in the order of writing. Keys and values take turns.
    fn members(&self, value: &Value) -> Vec<Value> {
        let (mut pairs, sorts): (Vec<_>, _) = match value {
            Value::Dict(dict) => (
                dict.entries().iter().map(|(key, value)| [key.clone(), value.clone()]).collect(),
                !dict.is_ordered(),
            ),
            Value::Set(set) => (set.members().iter().map(|key| [key.clone(), Value::None]).collect(), true),
            _ => return value.iterate().unwrap_or_default(),
        };
        if sorts && self.style.sort_keys {
            // Keys that cannot be compared stay as they are.
            let keyed = pairs.iter().map(|pair| (pair[0].clone(), pair.clone())).collect();
            pairs = Value::sorted_by_key(keyed, false).unwrap_or(pairs);
        }
        pairs.into_flattened()
    }

    /// Anchors are numbered in the order that their second appearances come.
    fn find_anchors(&mut self, value: &Value, depth: usize) -> Result<()> {
        let can_repeat = is_container(value) && !matches!(value, Value::Tuple(items) if items.is_empty());
        let Some(address) = value.address().filter(|_| can_repeat) else { return Ok(()) };
        if depth >= MAX_DEPTH {
            return Err(Error::too_deep());
        }
        if self.seen.insert(address) {
            return grow(|| {
                self.members(value).iter().try_for_each(|member| self.find_anchors(member, depth + 1))
            });
        }
        let number = self.anchors.len() + 1;
        self.anchors
            .entry(address)
            .or_insert_with(|| CString::new(format!("id{number:03}")).unwrap_or_default());
        Ok(())
    }

    fn node(&mut self, value: &Value, depth: usize) -> Result<()> {
        let Some(address) = value.address().filter(|_| is_container(value)) else {
            return self.scalar(value);
        };
        if depth >= MAX_DEPTH {
            return Err(Error::too_deep());
        }
        let anchor = self.anchors.get(&address).map(CString::as_c_str);
        if let Some(anchor) = anchor.filter(|_| !self.seen.insert(address)) {
            return self.emitter.emit(Step::Alias(anchor));
        }
        let members = self.members(value);
        let is_plain = |member: &Value| {
            self.style.scalars == ScalarStyle::Plain
                && !is_container(member)
                && !matches!(member, Value::Bytes(_))
        };
        let flow = match self.style.flow {
            Flow::Leaves => members.iter().all(is_plain),
            flow => flow == Flow::Always,
        };
        let (start, end) = match value {
            Value::List(_) | Value::Tuple(_) => (Step::Sequence { anchor, flow }, Step::SequenceEnd),
            _ => (Step::Mapping { anchor, flow, is_set: matches!(value, Value::Set(_)) }, Step::MappingEnd),
        };
        self.emitter.emit(start)?;
        grow(|| members.iter().try_for_each(|member| self.node(member, depth + 1)))?;
        self.emitter.emit(end)
    }

    fn scalar(&mut self, value: &Value) -> Result<()> {
        let (kind, mut text) = represent(value).unwrap_or((Type::Null, "NULL".into()));
        if let Some(stand_in) = self.stand_in {
            text = text.replace(is_astral, stand_in).into();
        }
        self.emitter.emit(Step::Scalar {
            text: &text,
            tag: tag(kind),
            style: if kind == Type::Binary { ScalarStyle::Literal } else { self.style.scalars },
            plain: Type::of_plain(&text) == kind,
            quoted: kind == Type::Str,
        })
    }
}
