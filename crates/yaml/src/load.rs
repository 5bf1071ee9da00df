//! Building values from the parser's events, in one pass.

use std::collections::HashMap;

use brine_value::{Dict, List, MAX_DEPTH, Map, Value, grow, merge, repr};

use crate::libyaml::{Event, Kind, Parser};
use crate::scalar::Type;
use crate::{Lines, Mark, Stage, YamlError, quick};

/// How much a document's aliases may stand for, in all. A node counts as 1, and so do 64 bytes of text.
pub const MAX_ALIAS_EXPANSION: usize = 2_000_000;

/// What a mapping becomes. Salt's renderer makes ordered dicts; its other callers make plain ones.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dicts {
    Plain,
    Ordered,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Dialect {
    Salt,
    Standard,
    Yamlex,
}

const AGGREGATE: &str = "!aggregate";
const RESET: &str = "!reset";

type Loaded<T> = Result<T, YamlError>;

/// The one document in `text`, or `None` if there is none. An alias is another handle to its container.
pub fn load(text: &str, dicts: Dicts) -> Loaded<Value> {
    quick::read(text, dicts == Dicts::Ordered).map_or_else(|| load_with_libyaml(text, dicts), Ok)
}

pub(crate) fn load_with_libyaml(text: &str, dicts: Dicts) -> Loaded<Value> {
    Loader::new(text, dicts, 0).run(text).map(|(value, _)| value)
}

/// As [`load`], and where the outer keys and items were written.
pub fn load_with_lines(text: &str, dicts: Dicts) -> Loaded<(Value, Lines)> {
    Loader::new(text, dicts, Lines::LEVELS).run(text)
}

/// Without Salt's changes to YAML 1.1: `0644` is octal, and a repeated key takes its last value.
/// Salt reads the `grains` file this way.
pub fn load_standard(text: &str) -> Loaded<(Value, Lines)> {
    Loader { dialect: Dialect::Standard, ..Loader::new(text, Dicts::Plain, 0) }.run(text)
}

/// Salt's YAMLEX: a repeated key is merged by [`merge::aggregate`], unless it is tagged `!reset`.
pub fn load_yamlex(text: &str) -> Loaded<Value> {
    Loader { dialect: Dialect::Yamlex, ..Loader::new(text, Dicts::Ordered, 0) }
        .run(text)
        .map(|(value, _)| value)
}

#[derive(Clone)]
struct Node {
    value: Value,
    lines: Lines,
    /// The levels of containers in it.
    height: usize,
}

struct Anchor {
    mark: Mark,
    /// The node and its size, once all of it has been read.
    target: Option<(Node, usize)>,
}

struct Loader<'a> {
    parser: Parser<'a>,
    ordered: bool,
    dialect: Dialect,
    levels_with_lines: usize,
    anchors: HashMap<String, Anchor>,
    /// The containers that the parser is inside.
    depth: usize,
    /// The size of all that has been read, with aliases written out.
    size: usize,
    /// The part of `size` that is due to aliases.
    aliased: usize,
}

impl<'a> Loader<'a> {
    fn new(text: &'a str, dicts: Dicts, levels_with_lines: usize) -> Self {
        let (parser, ordered) = (Parser::new(text), dicts == Dicts::Ordered);
        Self {
            parser,
            ordered,
            dialect: Dialect::Salt,
            levels_with_lines,
            anchors: HashMap::new(),
            depth: 0,
            size: 0,
            aliased: 0,
        }
    }

    fn run(mut self, text: &str) -> Loaded<(Value, Lines)> {
        self.stream().map_err(|error| match error.stage {
            // Salt reads the whole text before it builds anything, so bad syntax is what it reports.
            Stage::Constructor => self.skip_to_end().err().unwrap_or(error).with_hint(text),
            _ => error.with_hint(text),
        })
    }

    fn next(&mut self) -> Loaded<Event> {
        let event = self.parser.next()?;
        match event.kind() {
            Kind::Sequence | Kind::Mapping if self.depth >= MAX_DEPTH => return Err(too_deep(event.mark())),
            Kind::Sequence | Kind::Mapping => self.depth += 1,
            Kind::End => self.depth -= 1,
            _ => {}
        }
        Ok(event)
    }

    /// The next member of the open container.
    fn member(&mut self) -> Loaded<Option<Event>> {
        Ok(Some(self.next()?).filter(|event| !matches!(event.kind(), Kind::End)))
    }

    fn skip_to_end(&mut self) -> Loaded<()> {
        while !matches!(self.next()?.kind(), Kind::StreamEnd) {}
        Ok(())
    }

    fn stream(&mut self) -> Loaded<(Value, Lines)> {
        let mut document: Option<(Node, Mark)> = None;
        loop {
            let event = self.next()?;
            match (event.kind(), &document) {
                (Kind::StreamEnd, _) => break,
                (Kind::DocumentStart, Some((_, first))) => {
                    let error = YamlError::new(Stage::Composer, "but found another document", event.mark());
                    return Err(error.within("expected a single document in the stream", *first));
                }
                (Kind::DocumentStart | Kind::Other, _) => {}
                _ => document = Some((self.value(&event)?, event.mark())),
            }
        }
        Ok(document.map(|(node, _)| (node.value, node.lines)).unwrap_or_default())
    }

    fn value(&mut self, event: &Event) -> Loaded<Node> {
        match self.scalar_type(event) {
            Some(Type::Merge) => Err(unknown_tag("tag:yaml.org,2002:merge", event.mark())),
            Some(Type::Equals) => Err(unknown_tag("tag:yaml.org,2002:value", event.mark())),
            kind if self.yamlex_tag(event) == Some(AGGREGATE) => {
                self.node(event, kind).map(|node| Node { value: aggregating(node.value), ..node })
            }
            kind => self.node(event, kind),
        }
    }

    fn yamlex_tag<'e>(&self, event: &'e Event) -> Option<&'e str> {
        event.properties().1.filter(|tag| self.dialect == Dialect::Yamlex && [AGGREGATE, RESET].contains(tag))
    }

    fn scalar_type(&self, event: &Event) -> Option<Type> {
        let Kind::Scalar { text, plain } = event.kind() else { return None };
        match event.properties().1 {
            Some(_) if self.yamlex_tag(event).is_some() => Some(Type::of_plain(text)),
            Some(tag) => Type::of_tag(tag),
            None if plain => Some(Type::of_plain(text)),
            None => Some(Type::Str),
        }
    }

    fn node(&mut self, event: &Event, kind: Option<Type>) -> Loaded<Node> {
        let Some(name) = event.properties().0 else { return self.build(event, kind) };
        let (mark, size_before) = (event.mark(), self.size);
        if let Some(first) = self.anchors.insert(name.to_owned(), Anchor { mark, target: None }) {
            let error = YamlError::new(Stage::Composer, "second occurrence", mark);
            return Err(error.within("found duplicate anchor; first occurrence", first.mark));
        }
        let node = self.build(event, kind)?;
        let target = Some((node.clone(), self.size - size_before));
        self.anchors.insert(name.to_owned(), Anchor { mark, target });
        Ok(node)
    }

    fn build(&mut self, event: &Event, kind: Option<Type>) -> Loaded<Node> {
        let mark = event.mark();
        let mut node = match (event.kind(), kind) {
            (Kind::Alias(name), _) => return self.alias(name, mark),
            (Kind::Scalar { text, .. }, Some(kind)) => {
                self.size += 1 + text.len() / 64;
                let value = kind
                    .read(text, self.dialect == Dialect::Standard)
                    .map_err(|problem| YamlError::new(Stage::Constructor, problem, mark))?;
                return Ok(Node { value, lines: Lines::at(mark.line), height: 0 });
            }
            (Kind::Sequence, _) => grow(|| self.sequence(mark))?,
            (Kind::Mapping, _) => grow(|| self.mapping(mark))?,
            _ => Node { value: Value::None, lines: Lines::at(mark.line), height: 0 },
        };
        self.size += 1;
        if let Some(tag) = event.properties().1.filter(|_| self.yamlex_tag(event).is_none()) {
            node.value = tagged(node.value, tag, mark)?;
        }
        Ok(node)
    }

    fn alias(&mut self, name: &str, mark: Mark) -> Loaded<Node> {
        let (node, size) = match self.anchors.get(name) {
            Some(Anchor { target: Some(target), .. }) => target.clone(),
            Some(_) => {
                return Err(YamlError::new(Stage::Composer, "found an alias inside its own anchor", mark));
            }
            None => return Err(YamlError::new(Stage::Composer, "found undefined alias", mark)),
        };
        self.size += size;
        self.aliased += size;
        if self.aliased > MAX_ALIAS_EXPANSION {
            let problem = format!("aliases expand to more than {MAX_ALIAS_EXPANSION} nodes");
            return Err(YamlError::new(Stage::Limit, problem, mark));
        }
        if self.depth + node.height > MAX_DEPTH { Err(too_deep(mark)) } else { Ok(node) }
    }

    fn sequence(&mut self, start: Mark) -> Loaded<Node> {
        let keeps_lines = self.depth <= self.levels_with_lines;
        let (mut items, mut lines, mut height) = (Vec::new(), Vec::new(), 0);
        while let Some(event) = self.member()? {
            let mut item = self.value(&event)?;
            item.lines.line = event.mark().line;
            height = height.max(item.height);
            items.push(item.value);
            lines.extend(keeps_lines.then_some(item.lines));
        }
        let lines = Lines::holding(start.line, None, lines);
        Ok(Node { value: Value::List(items.into()), lines, height: height + 1 })
    }

    fn mapping(&mut self, start: Mark) -> Loaded<Node> {
        let mut own = Entries::new(start, self.depth <= self.levels_with_lines, self.dialect);
        let (mut merges, mut height) = (Vec::new(), 0);
        while let Some(event) = self.member()? {
            let kind = self.scalar_type(&event);
            let key = self.node(&event, kind)?.value;
            let value_event = self.next()?;
            let mut node = self.value(&value_event)?;
            match self.yamlex_tag(&event) {
                Some(AGGREGATE) => node.value = aggregating(node.value),
                Some(_) => own.map.get_mut(&key).into_iter().for_each(|earlier| *earlier = Value::None),
                None => {}
            }
            height = height.max(node.height);
            if kind == Some(Type::Merge) {
                let sources = merge_sources(&node.value, value_event.mark())
                    .map_err(|error| error.within(IN_A_MAPPING, start))?;
                merges.extend(sources.into_iter().map(|source| (source, event.mark())));
            } else {
                own.add(key, node.value, node.lines, event.mark())?;
            }
        }
        let entries = if merges.is_empty() { own } else { own.merged_over(&merges)? };
        let dict = Dict::from_map(entries.map, self.ordered);
        let lines = entries.lines.unwrap_or_default();
        let lines = Lines::holding(start.line, (!lines.is_empty()).then(|| dict.entries()), lines);
        Ok(Node { value: dict.into(), lines, height: height + 1 })
    }
}

const IN_A_MAPPING: &str = "while constructing a mapping";

/// A mapping that is being built.
struct Entries {
    start: Mark,
    map: Map,
    lines: Option<Vec<Lines>>,
    dialect: Dialect,
}

impl Entries {
    fn new(start: Mark, keeps_lines: bool, dialect: Dialect) -> Self {
        Self { start, map: Map::default(), lines: keeps_lines.then(Vec::new), dialect }
    }

    fn add(&mut self, key: Value, value: Value, mut lines: Lines, mark: Mark) -> Loaded<()> {
        let fail =
            |problem| YamlError::new(Stage::Constructor, problem, mark).within(IN_A_MAPPING, self.start);
        if key.check_hashable().is_err() {
            let hint = key.as_dict().map(|_| "Invalid YAML, possible double curly-brace");
            let problem = format!("found unacceptable key of type {}", node_name(&key));
            return Err(YamlError { hint, ..fail(problem) });
        }
        match (self.map.insert(key.clone(), value.clone()), self.dialect) {
            (Some(_), Dialect::Salt) => return Err(fail(format!("found conflicting ID '{key}'"))),
            (Some(earlier), Dialect::Yamlex) => {
                self.map
                    .insert(key, merge::aggregate(&earlier, &value).map_err(|error| fail(error.message))?);
            }
            _ => {}
        }
        if let Some(all) = &mut self.lines {
            lines.line = mark.line;
            all.push(lines);
        }
        Ok(())
    }

    /// Merged keys come first and yield to the mapping's own. Two sources may not both give a key.
    fn merged_over(self, sources: &[(Dict, Mark)]) -> Loaded<Self> {
        let mut all = Self::new(self.start, self.lines.is_some(), self.dialect);
        for (source, mark) in sources {
            for (key, value) in source.entries().iter().filter(|(key, _)| !self.map.contains_key(*key)) {
                all.add(key.clone(), value.clone(), Lines::default(), *mark)?;
            }
        }
        all.map.extend(self.map);
        all.lines = all.lines.zip(self.lines).map(|(merged, own)| [merged, own].concat());
        Ok(all)
    }
}

/// What `!aggregate` makes of a value.
fn aggregating(value: Value) -> Value {
    match value {
        Value::Dict(dict) => Dict::aggregating(Map::clone(&dict.entries())).into(),
        Value::List(list) => List::aggregating(list.to_vec()).into(),
        Value::None => List::aggregating(Vec::new()).into(),
        scalar => List::aggregating(vec![scalar]).into(),
    }
}

fn node_name(value: &Value) -> &'static str {
    match value {
        Value::Dict(_) | Value::Set(_) => "mapping",
        Value::List(_) => "sequence",
        _ => "scalar",
    }
}

fn merge_sources(value: &Value, mark: Mark) -> Loaded<Vec<Dict>> {
    let mapping = |value: &Value, wanted: &str| {
        let problem = || format!("expected {wanted} for merging, but found {}", node_name(value));
        value.as_dict().cloned().ok_or_else(|| YamlError::new(Stage::Constructor, problem(), mark))
    };
    match value {
        Value::List(list) => list.items().iter().rev().map(|item| mapping(item, "a mapping")).collect(),
        _ => Ok(vec![mapping(value, "a mapping or list of mappings")?]),
    }
}

/// Applies a tag to a container, or to a scalar whose tag is no scalar's.
fn tagged(value: Value, tag: &str, mark: Mark) -> Loaded<Value> {
    let wrong = |wanted: &str, found: &Value| {
        let problem = format!("expected a {wanted} node, but found {}", node_name(found));
        YamlError::new(Stage::Constructor, problem, mark)
    };
    let pair = |item: &Value| match item.as_dict().map(Dict::entries).filter(|entries| entries.len() == 1) {
        Some(entries) => {
            Ok(Value::tuple(entries.iter().flat_map(|(key, value)| [key.clone(), value.clone()])))
        }
        None => Err(wrong("single-key mapping", item)),
    };
    match (tag.strip_prefix("tag:yaml.org,2002:"), &value) {
        (Some("seq"), Value::List(_)) | (Some("map" | "omap"), Value::Dict(_)) => Ok(value),
        (Some("set"), Value::Dict(dict)) => Ok(Value::Set(dict.keys().into_iter().collect())),
        (Some("omap" | "pairs"), Value::List(list)) => {
            list.items().iter().map(pair).collect::<Loaded<Vec<_>>>().map(Value::from)
        }
        (Some("seq" | "pairs"), _) => Err(wrong("sequence", &value)),
        (Some("map" | "omap" | "set"), _) => Err(wrong("mapping", &value)),
        _ if Type::of_tag(tag).is_some() => Err(wrong("scalar", &value)),
        _ => Err(unknown_tag(tag, mark)),
    }
}

fn unknown_tag(tag: &str, mark: Mark) -> YamlError {
    let problem = format!("could not determine a constructor for the tag {}", repr::text(tag));
    YamlError::new(Stage::Constructor, problem, mark)
}

fn too_deep(mark: Mark) -> YamlError {
    YamlError::new(Stage::Limit, format!("data is nested more than {MAX_DEPTH} levels deep"), mark)
}
