//! One state in a report.

use std::collections::HashMap;

use brine_config::opt;
use brine_value::{Args, Dict, Value, dict};

use crate::palette::Colour;
use crate::settings::Detail;
use crate::{Settings, nested};

/// Where the values of a state's lines start.
const MARGIN: &str = "              ";

pub struct Entry {
    module: String,
    id: String,
    name: String,
    function: String,
    pub result: Option<bool>,
    /// How many states this stands for.
    pub weight: usize,
    pub fields: Dict,
}

pub struct Changes {
    text: String,
    /// How many states changed.
    pub count: usize,
}

impl Entry {
    /// `None` unless this is a state's result.
    pub fn new(tag: &Value, state: &Value) -> Option<Self> {
        let (module, rest) = tag.as_str()?.split_once("_|-")?;
        let (id, rest) = rest.split_once("_|-")?;
        let (name, function) = rest.rsplit_once("_|-")?;
        let result = state.get("result")?;
        Some(Self {
            module: module.into(),
            id: id.into(),
            name: name.into(),
            function: function.into(),
            result: (!result.is_none()).then(|| result.is_truthy()),
            weight: 1,
            fields: state.as_dict()?.clone(),
        })
    }

    fn field(&self, name: &str) -> Value {
        self.fields.get(name).unwrap_or_else(|| "".into())
    }

    pub fn run_number(&self) -> i64 {
        self.field("__run_num__").as_i64().unwrap_or_default()
    }

    /// In milliseconds. Old minions add the unit.
    pub fn duration(&self) -> f64 {
        self.field("duration").to_string().trim_end_matches(" ms").parse().unwrap_or_default()
    }

    pub fn changes(&self, depth: usize, settings: &Settings) -> Changes {
        let changes = self.field("changes");
        let shifted = |text: &str| text.lines().map(|line| format!("\n{MARGIN}{line}")).collect::<String>();
        let inner_runs =
            changes.get("ret").filter(|_| changes.get("out").is_some_and(|out| out == "highstate"));
        let inner_reports = inner_runs.and_then(|runs| {
            let runs = runs.as_dict()?.entries();
            let each =
                runs.iter().map(|(host, run)| super::report(&host.to_string(), run, depth + 1, settings));
            each.collect::<Option<Vec<_>>>()
        });
        let is_inner_run = matches!(&*self.name, "state.orch" | "state.orchestrate" | "state.sls");
        let (text, count) = if !changes.is_truthy() {
            (String::new(), 0)
        } else if let Some(reports) = inner_reports {
            let changed = reports.iter().any(|report| report.changed);
            (reports.iter().map(|report| shifted(&report.text)).collect(), usize::from(changed))
        } else if let Some(text) =
            is_inner_run.then(|| super::render_at(&changes, depth + 1, settings)).flatten()
        {
            (format!("{MARGIN}{}", shifted(&text)), 1)
        } else if changes.as_dict().is_some() {
            let merged = changes.get(MERGED).filter(|_| self.weight > 1).and_then(|each| each.length());
            (format!("\n{}", nested::render(&changes, MARGIN.len(), false, settings)), merged.unwrap_or(1))
        } else {
            (format!("Invalid Changes data: {changes:?}"), 1)
        };
        Changes { text, count }
    }

    pub fn colour(&self, changes: &Changes) -> Colour {
        match self.result {
            Some(false) => Colour::Red,
            None => Colour::LightYellow,
            Some(true) if changes.count > 0 => Colour::Cyan,
            Some(true) => Colour::Green,
        }
    }

    /// Adds this state's lines. Returns whether they include a block of warnings.
    pub fn show(&self, changes: &Changes, settings: &Settings, lines: &mut Vec<String>) -> bool {
        let result = Value::from(self.result).to_string();
        let terse = match &settings.detail {
            Detail::Full => false,
            Detail::Terse => true,
            Detail::Mixed => self.result != Some(false),
            Detail::Changes => self.result == Some(true) && changes.count == 0,
            Detail::Filter { terse, .. } if terse.contains(&result) => true,
            Detail::Filter { exclude, .. } if exclude.contains(&result) => return false,
            Detail::Filter { .. } => false,
        };
        if terse {
            lines.push(self.terse(self.colour(changes), settings));
            return false;
        }
        self.full(changes, settings, lines);
        let warnings = self.warnings(settings);
        if let Some(text) = &warnings {
            let block = format!(" Warnings: {}", fill(text, 80 - MARGIN.len()).join(&format!("\n{MARGIN}")));
            lines.push(format!("   {}", settings.palette.paint(Colour::LightRed, block)));
        }
        warnings.is_some()
    }

    fn shown_name(&self, settings: &Settings) -> &str {
        if settings.by_id { &self.id } else { &self.name }
    }

    fn is_timed(&self, settings: &Settings) -> bool {
        self.fields.contains("start_time") && settings.options.get(opt::STATE_OUTPUT_PROFILE)
    }

    fn warnings(&self, settings: &Settings) -> Option<String> {
        let each = self.fields.get("warnings")?.to::<Vec<Value>>().ok()?;
        Some(settings.tame(&each.iter().map(Value::to_string).collect::<Vec<_>>().join("\n")).into())
    }

    fn comment(&self) -> String {
        let comment = self.field("comment").to_string().trim().replace('\n', &format!("\n{MARGIN}"));
        let data: String = match self.fields.get("data") {
            None => String::new(),
            Some(Value::List(items)) => items.items().iter().map(|item| format!(" {item}")).collect(),
            Some(Value::Dict(data)) => {
                data.entries().iter().map(|(key, value)| format!("\n\t\t{key}: {value}")).collect()
            }
            Some(other) => format!(" {other}"),
        };
        comment + &data
    }

    fn full(&self, changes: &Changes, settings: &Settings, lines: &mut Vec<String>) {
        let colour = self.colour(changes);
        lines.push(settings.palette.paint(colour, "----------"));
        let mut row = |label: &str, text: &str| {
            let text = format_args!("{label:>8}: {}", settings.tame(text));
            lines.push(format!("    {}", settings.palette.paint(colour, text)));
        };
        row("ID", &self.id);
        row("Function", &format!("{}.{}", self.module, self.function));
        if self.shown_name(settings) != self.id {
            row("Name", &self.name);
        }
        row("Result", &self.field("result").to_string());
        row("Comment", &self.comment());
        if self.is_timed(settings) {
            row("Started", &self.field("start_time").to_string());
            row("Duration", &self.fields.get("duration").map(|ms| format!("{ms} ms")).unwrap_or_default());
        }
        lines.push(settings.palette.paint(colour, format_args!("     Changes:   {}", changes.text)));
    }

    fn terse(&self, colour: Colour, settings: &Settings) -> String {
        let verdict = match self.result {
            Some(false) => "Failed",
            None => "Differs",
            Some(true) if self.field("changes").is_truthy() => "Changed",
            Some(true) => "Clean",
        };
        let (Self { module, function, .. }, palette) = (self, &settings.palette);
        let (name, timed) = (settings.tame(self.shown_name(settings)), self.is_timed(settings));
        let (started, duration) = (self.field("start_time"), self.field("duration").to_string());
        let warnings = self
            .warnings(settings)
            .map(|text| palette.paint(Colour::LightRed, format_args!("Warnings:\n{text}")));
        match settings.options.get(opt::STATE_TABULAR) {
            Value::Str(layout) => {
                let mut args = Args::new([
                    palette.code(colour),
                    &name,
                    module,
                    function,
                    verdict,
                    palette.code(Colour::End),
                ]);
                args.positional.push(self.fields.clone().into());
                brine_text::format::format(&layout, &args)
                    .unwrap_or_else(|error| format!("state_tabular: {error}"))
            }
            Value::Bool(true) => {
                let times = if timed { format!("{started} [{duration:>7} ms] ") } else { String::new() };
                let row = format_args!("{times}{module:>10}.{function:<10} {verdict:7}   Name: {name}");
                warnings.map(|block| block + "\n").unwrap_or_default() + &palette.paint(colour, row)
            }
            _ => {
                let times = if timed {
                    format!(" - Started: {started} - Duration: {duration} ms")
                } else {
                    String::new()
                };
                let row =
                    format_args!(" Name: {name} - Function: {module}.{function} - Result: {verdict}{times}");
                format!("{} {}", warnings.unwrap_or_default(), palette.paint(colour, row))
            }
        }
    }
}

/// Breaks text into lines of at most `width` characters, at spaces where it can.
fn fill(text: &str, width: usize) -> Vec<String> {
    let (mut lines, mut line) = (Vec::new(), Vec::new());
    for word in text.split([' ', '\n', '\t']) {
        let word: Vec<char> = word.chars().collect();
        if !line.is_empty() && line.len() + 1 + word.len() > width && word.len() <= width {
            lines.push(std::mem::take(&mut line));
        } else if !line.is_empty() {
            line.push(' ');
        }
        for c in word {
            if line.len() >= width {
                lines.push(std::mem::take(&mut line));
            }
            line.push(c);
        }
    }
    lines.push(line);
    lines.iter().map(|line| String::from_iter(line).trim_end().to_owned()).collect()
}

const MERGED: &str = "compressed changes";

/// Merges the states that one ID made through `names`, where their results agree.
pub fn compress(entries: Vec<Entry>) -> Vec<Entry> {
    let (mut groups, mut index_of) = (Vec::<Vec<Entry>>::new(), HashMap::new());
    for entry in entries {
        let key = (entry.module.clone(), entry.id.clone(), entry.field("__sls__").to_string(), entry.result);
        let index = *index_of.entry(key).or_insert(groups.len());
        groups.resize_with(groups.len().max(index + 1), Vec::new);
        groups[index].push(entry);
    }
    groups.into_iter().filter_map(merge).collect()
}

fn merge(group: Vec<Entry>) -> Option<Entry> {
    let (weight, duration) = (group.len(), group.iter().map(Entry::duration).sum::<f64>());
    let changed = group.iter().filter(|entry| entry.field("changes").is_truthy());
    let changes: Dict = changed.map(|entry| (entry.field("name"), entry.field("changes"))).collect();
    let first = group.into_iter().next()?;
    if weight == 1 {
        return Some(first);
    }
    let fields = first.fields.shallow_copy();
    fields.insert("duration", (duration * 1000.0).round() / 1000.0);
    if !changes.is_empty() {
        fields.insert("changes", dict! { MERGED => changes });
    }
    let name = format!("state_compressed_{}_{}_{}", first.field("__sls__"), first.id, first.field("result"));
    Some(Entry { id: format!("{} ({weight})", first.id), name, weight, fields, ..first })
}
