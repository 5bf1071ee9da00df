//! Writing values as Salt's dumpers do.

use std::borrow::Cow;
use std::ffi::{CStr, CString};

use base64::Engine;
use brine_value::{Error, MAX_DEPTH, Result, Value, grow, repr};
use foldhash::{HashMap, HashSet};

use crate::libyaml::{Emitter, ScalarStyle, Step};
use crate::quick_emitter::QuickEmitter;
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
    if let Some(text) = emit_quickly(value, style) {
        return Ok(text);
    }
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

fn emit_quickly(value: &Value, style: &Style) -> Option<String> {
    let mut emitter = QuickEmitter::new(style)?;
    let emit = |step: Step<'_>| emitter.emit(step).ok_or_else(|| Error::value_error("it is left to libyaml"));
    write(value, style, None, emit).ok().map(|()| emitter.text)
}

fn emit(value: &Value, style: &Style, stand_in: Option<&str>) -> Result<String> {
    let mut out = Vec::new();
    let mut emitter = Emitter::new(&mut out, style);
    write(value, style, stand_in, |step| emitter.emit(step))?;
    drop(emitter);
    String::from_utf8(out).map_err(|error| Error::value_error(format!("cannot write YAML: {error}")))
}

fn write(
    value: &Value,
    style: &Style,
    stand_in: Option<&str>,
    emit: impl FnMut(Step<'_>) -> Result<()>,
) -> Result<()> {
    let mut writer = Writer { emit, style, stand_in, anchors: HashMap::default(), seen: HashSet::default() };
    // Sorting is needed only to number the anchors, and most data has none.
    if style.anchors {
        writer.name_anchors(value, false)?;
    }
    if writer.anchors.len() > 1 && style.sort_keys {
        writer.name_anchors(value, true)?;
    }
    (writer.emit)(Step::StreamStart)?;
    (writer.emit)(Step::DocumentStart { explicit: style.explicit_start })?;
    writer.node(value, 0)?;
    (writer.emit)(Step::DocumentEnd { explicit: style.explicit_end })?;
    (writer.emit)(Step::StreamEnd)
}

/// The type and the text of a scalar.
pub(crate) fn represent(value: &Value) -> Option<(Type, Cow<'_, str>)> {
    Some(match value {
        Value::None => (Type::Null, "null".into()),
        Value::Bool(flag) => (Type::Bool, if *flag { "true" } else { "false" }.into()),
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

struct Writer<'a, Emit> {
    emit: Emit,
    style: &'a Style,
    stand_in: Option<&'a str>,
    /// The names of the containers that appear more than once, by address.
    anchors: HashMap<usize, CString>,
    seen: HashSet<usize>,
}

/// Lends a container's members in the order of writing. Keys and values take turns.
fn with_members<R>(value: &Value, sorts: bool, look: impl FnOnce(&[&Value]) -> R) -> R {
    fn flat(mut pairs: Vec<[&Value; 2]>, sorts: bool) -> Vec<&Value> {
        if sorts && !Value::sort_if_text(&mut pairs, |[key, _]| key) {
            // Keys that cannot be compared stay as they are.
            let keyed = pairs.iter().map(|pair| (pair[0].clone(), *pair)).collect();
            pairs = Value::sorted_by_key(keyed, false).unwrap_or(pairs);
        }
        pairs.into_flattened()
    }
    match value {
        Value::Dict(dict) => {
            look(&flat(dict.entries().iter().map(Into::into).collect(), sorts && !dict.is_ordered()))
        }
        Value::Set(set) => look(&flat(set.members().iter().map(|key| [key, &Value::None]).collect(), sorts)),
        _ => look(&Vec::from_iter(value.as_sequence().unwrap_or_default().iter())),
    }
}

impl<Emit: FnMut(Step<'_>) -> Result<()>> Writer<'_, Emit> {
    fn name_anchors(&mut self, value: &Value, sorts: bool) -> Result<()> {
        self.anchors.clear();
        self.find_anchors(value, sorts, 0).map(|()| self.seen.clear())
    }

    /// Anchors are numbered in the order that their second appearances come.
    fn find_anchors(&mut self, value: &Value, sorts: bool, depth: usize) -> Result<()> {
        let can_repeat = is_container(value) && !matches!(value, Value::Tuple(items) if items.is_empty());
        let Some(address) = value.address().filter(|_| can_repeat) else { return Ok(()) };
        if depth >= MAX_DEPTH {
            return Err(Error::too_deep());
        }
        if self.seen.insert(address) {
            return with_members(value, sorts, |members| {
                let mut inner = members.iter().filter(|member| is_container(member));
                grow(|| inner.try_for_each(|member| self.find_anchors(member, sorts, depth + 1)))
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
        if let Some(anchor) = self.anchors.get(&address).filter(|_| !self.seen.insert(address)) {
            return (self.emit)(Step::Alias(anchor));
        }
        with_members(value, self.style.sort_keys, |members| self.container(value, members, depth))
    }

    fn container(&mut self, value: &Value, members: &[&Value], depth: usize) -> Result<()> {
        let anchor = value.address().and_then(|address| self.anchors.get(&address)).map(CString::as_c_str);
        let is_plain = |member: &&Value| {
            self.style.scalars == ScalarStyle::Plain
                && !is_container(member)
                && !matches!(member, Value::Bytes(_))
        };
        let flow = match self.style.flow {
            Flow::Leaves => members.iter().all(is_plain),
            flow => flow == Flow::Always || members.is_empty(),
        };
        let (start, end) = match value {
            Value::List(_) | Value::Tuple(_) => (Step::Sequence { anchor, flow }, Step::SequenceEnd),
            _ => (Step::Mapping { anchor, flow, is_set: matches!(value, Value::Set(_)) }, Step::MappingEnd),
        };
        (self.emit)(start)?;
        grow(|| members.iter().try_for_each(|member| self.node(member, depth + 1)))?;
        (self.emit)(end)
    }

    fn scalar(&mut self, value: &Value) -> Result<()> {
        let (kind, mut text) = represent(value).unwrap_or((Type::Null, "NULL".into()));
        if let Some(stand_in) = self.stand_in {
            text = text.replace(is_astral, stand_in).into();
        }
        (self.emit)(Step::Scalar {
            text: &text,
            tag: tag(kind),
            style: if kind == Type::Binary { ScalarStyle::Literal } else { self.style.scalars },
            plain: Type::of_plain(&text) == kind,
            quoted: kind == Type::Str,
        })
    }
}

#[cfg(test)]
mod tests {
    use brine_value::Dict;

    use super::*;

    const PIECES: [&str; 32] = [
        "a",
        "word",
        "a-longer-word.than/that",
        " ",
        " ",
        " and ",
        " then some more words follow it ",
        "  ",
        "\n",
        "\n\n",
        ":",
        ": ",
        "#",
        " #",
        "-",
        "- ",
        "?",
        "'",
        "\"",
        ",",
        "[",
        "}",
        "---",
        "...",
        "*",
        "1",
        ".5",
        "true",
        "~",
        "=",
        "<<",
        "\t",
    ];

    /// `known` holds the containers so far, of which some appear again.
    fn data(random: &mut fastrand::Rng, depth: usize, known: &mut Vec<Value>) -> Value {
        let count = random.usize(..5);
        let text = |random: &mut fastrand::Rng, most| {
            let kinds = [3, 7, PIECES.len()][random.usize(..3)];
            (0..random.usize(..most)).map(|_| PIECES[random.usize(..kinds)]).collect::<String>()
        };
        let container: Value = match random.usize(if depth == 0 {
            0..4
        } else if depth < 5 {
            0..10
        } else {
            4..10
        }) {
            0 | 1 => Vec::from_iter((0..count).map(|_| data(random, depth + 1, known))).into(),
            2 | 3 => {
                Dict::from_iter((0..count).map(|_| (text(random, 3), data(random, depth + 1, known)))).into()
            }
            4 => return random.choice(known.iter()).cloned().unwrap_or_default(),
            5 => {
                return [Value::Int(-7), 1e30.into(), true.into(), f64::NAN.into()][random.usize(..4)]
                    .clone();
            }
            _ => return text(random, 12).into(),
        };
        known.push(container.clone());
        container
    }

    #[test]
    fn whatever_the_quick_emitter_writes_libyaml_writes_alike() {
        let rounds = std::env::var("BRINE_TEST_ROUNDS").map_or(4000, |rounds| rounds.parse().unwrap());
        let mut random = fastrand::Rng::with_seed(3);
        let taken = (0..rounds).filter(|round| {
            let value = data(&mut random, 0, &mut Vec::new());
            let style =
                Style { flow: [Flow::Always, Flow::Never, Flow::Leaves][round % 3], ..Style::default() };
            let quick = emit_quickly(&value, &style);
            quick.inspect(|quick| assert_eq!(*quick, emit(&value, &style, None).unwrap())).is_some()
        });
        assert!(taken.count() > rounds / 2);
    }
}
