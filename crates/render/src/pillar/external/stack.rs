//! `stack` (PillarStack): configuration files list YAML templates, each of which sees the data so far.

use std::path::Path;
use std::sync::Arc;

use brine_config::{SaltEnv, opt};
use brine_files::Roots;
use brine_value::{Args, Dict, Error, Object, Result, Value, dict, grow, path};

use crate::origin::Text;
use crate::renderer::source_text;
use crate::{Document, Renderer, formats, jinja};

pub(super) fn load(minion: &Renderer, args: Args) -> Result<Dict> {
    let mut stack = Dict::new();
    for config in configs(minion, args)? {
        let config = Path::new(&config);
        if config.is_file() {
            stack = Stack::new(minion, config)?.apply(config, stack)?;
        }
    }
    Ok(stack)
}

/// Those named outright, then those that keywords such as `grains:os: {Debian: file}` select.
fn configs(minion: &Renderer, args: Args) -> Result<Vec<String>> {
    let (subject, options) = (&minion.subject, minion.options());
    let env = options.get(opt::PILLARENV).or_else(|| options.get(opt::SALTENV)).unwrap_or_else(SaltEnv::base);
    let mut configs: Vec<String> = Value::from(args.positional).to()?;
    for (selector, choices) in args.keywords {
        let (data, key) = match selector.split_once(':') {
            Some(("pillar", key)) => (&subject.pillar, key),
            Some(("grains", key)) => (&subject.grains, key),
            Some(("opts", key)) => (&subject.opts, key),
            _ => {
                let problem =
                    format!("Unknown traverse option \"{selector}\", should be one of pillar, grains, opts");
                return Err(Error::execution(problem));
            }
        };
        let (choices, found) = (choices.to::<Dict>()?, path::get(&data.into(), key, ":").unwrap_or_default());
        let for_any_env = choices.get("__env__").filter(|_| found.as_str() == Some(&env));
        let chosen: Vec<String> = choices.get(&found).or(for_any_env).unwrap_or_default().to()?;
        configs.extend(chosen.iter().map(|config| config.replace("__env__", &env)));
    }
    Ok(configs)
}

/// Renders the files beside one configuration file.
struct Stack<'a> {
    renderer: Renderer,
    folder: &'a Path,
    variables: Dict,
}

impl<'a> Stack<'a> {
    fn new(minion: &Renderer, config: &'a Path) -> Result<Self> {
        let (subject, folder) = (&minion.subject, config.parent().unwrap_or(config));
        let mut renderer = minion.over(Arc::new(Roots::folder(folder)));
        renderer.subject.options = subject.options.with(&dict! {
            "allow_undefined" => true,
            "jinja_env" => Dict::new(),
            "jinja_trim_blocks" => false,
            "jinja_lstrip_blocks" => false,
        })?;
        let variables = dict! {
            "__opts__" => &subject.opts,
            "__salt__" => jinja::functions(&minion.functions),
            "__grains__" => &subject.grains,
            "__stack__" => dict! { "traverse" => Value::object(Traverse), "cfg_path" => config },
            "minion_id" => &subject.id,
            "pillarenv" => subject.options.get(opt::PILLARENV),
        };
        Ok(Self { renderer, folder, variables })
    }

    fn apply(&self, config: &Path, mut stack: Dict) -> Result<Dict> {
        let listing = self.render(config, &stack)?.text;
        let patterns: Vec<String> = match formats::plain_yaml(&listing) {
            Ok(list @ Value::List(_)) => list.to()?,
            _ => listing.lines().map(str::to_owned).collect(),
        };
        let folder = glob::Pattern::escape(&self.folder.to_string_lossy());
        let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
        for pattern in patterns.iter().filter(|pattern| !pattern.trim().is_empty()) {
            // As in Python, `**` is no more than `*`.
            let pattern = Path::new(&folder).join(pattern.replace("**", "*"));
            for file in glob::glob_with(&pattern.to_string_lossy(), options).into_iter().flatten().flatten() {
                let failed = |what: &str, error: Error| {
                    error.context(format!("Stack pillar {what} error in {}", file.display()))
                };
                let text = self.render(&file, &stack).map_err(|error| failed("template render", error))?;
                if let Value::Dict(data) =
                    formats::yaml(&text).map_err(|error| failed("yaml parsing", error))?
                {
                    stack = merge_dicts(stack, data).map_err(|error| failed("merge", error))?;
                }
            }
        }
        Ok(stack)
    }

    fn render(&self, file: &Path, stack: &Dict) -> Result<Text> {
        let (name, env) = (file.to_string_lossy(), SaltEnv::base());
        // Grains may have a say in the path, so it is read through the root, which it cannot leave.
        let inside = file.strip_prefix(self.folder).ok().and_then(Path::to_str);
        let bytes = inside.map(|path| self.renderer.files.read(&env, path)).transpose()?.flatten();
        let bytes = bytes
            .ok_or_else(|| Error::render(format!("{name} is not a file in {}", self.folder.display())))?;
        self.variables.update(&dict! { "stack" => stack, "ymlpath" => file });
        let document = Document { context: Some(&self.variables), ..Document::new(&name, &bytes, &env) };
        let source = source_text(&name, &bytes)?;
        // Here the newline that Jinja drops is not put back.
        jinja::render(
            &self.renderer,
            &document,
            source.strip_suffix('\n').unwrap_or(&source),
            jinja::Role::File,
        )
    }
}

/// `__stack__['traverse']`.
struct Traverse;

impl Object for Traverse {
    fn type_name(&self) -> &'static str {
        "function"
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, args: Args) -> Result<Value> {
        let ([data, key], [default, delimiter]) =
            args.bind("traverse", ["data", "key"], ["default", "delimiter"])?;
        let delimiter = delimiter.map_or_else(|| ":".to_owned(), |delimiter| delimiter.to_string());
        Ok(path::get(&data, &key.to_string(), &delimiter).or(default).unwrap_or_default())
    }
}

/// What a `__` key in a dict, or a first item that has one in a list, asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Strategy {
    MergeLast,
    MergeFirst,
    Remove,
    Overwrite,
}

impl Strategy {
    fn parse(mark: Option<Value>) -> Result<Self> {
        match mark.map(|mark| mark.to_string()).as_deref() {
            None | Some("merge-last") => Ok(Self::MergeLast),
            Some("merge-first") => Ok(Self::MergeFirst),
            Some("remove") => Ok(Self::Remove),
            Some("overwrite") => Ok(Self::Overwrite),
            Some(other) => Err(Error::execution(format!(
                "Unknown strategy \"{other}\", should be one of overwrite, merge-first, merge-last, remove"
            ))),
        }
    }
}

fn merge_dicts(stack: Dict, data: Dict) -> Result<Dict> {
    let strategy = Strategy::parse(data.remove("__"))?;
    if strategy == Strategy::Overwrite {
        return unmarked(&data.into()).to();
    }
    for (key, new) in data.entries().iter() {
        match (strategy, stack.get(key)) {
            (Strategy::Remove, _) => stack.remove(key),
            (_, None) => stack.insert(key, unmarked(new)),
            (Strategy::MergeFirst, Some(old)) => stack.insert(key, merge_values(unmarked(new), &old)?),
            (_, Some(old)) => stack.insert(key, merge_values(old, new)?),
        };
    }
    Ok(stack)
}

fn merge_values(old: Value, new: &Value) -> Result<Value> {
    match (old, new) {
        (Value::Dict(old), Value::Dict(new)) => {
            grow(|| merge_dicts(old, new.shallow_copy())).map(Value::from)
        }
        (Value::List(old), Value::List(new)) => {
            let (mark, new) = split_mark(new.to_vec());
            Ok(Value::from(match Strategy::parse(mark)? {
                Strategy::MergeLast => [old.to_vec(), new].concat(),
                Strategy::MergeFirst => [new, old.to_vec()].concat(),
                Strategy::Remove => old.to_vec().into_iter().filter(|item| !new.contains(item)).collect(),
                Strategy::Overwrite => new,
            }))
        }
        _ => Ok(unmarked(new)),
    }
}

fn split_mark(mut items: Vec<Value>) -> (Option<Value>, Vec<Value>) {
    let mark = items.first().and_then(|first| first.get("__"));
    items.drain(..usize::from(mark.is_some()));
    (mark, items)
}

/// A copy without the marks that name strategies.
fn unmarked(value: &Value) -> Value {
    match value {
        Value::Dict(dict) => {
            let entries = dict.entries();
            let kept = entries.iter().filter(|(key, _)| key.as_str() != Some("__"));
            grow(|| kept.map(|(key, item)| (key, unmarked(item))).collect::<Dict>().into())
        }
        Value::List(list) => split_mark(list.to_vec()).1.into(),
        _ => value.clone(),
    }
}
