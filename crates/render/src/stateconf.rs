//! The `stateconf` renderer: IDs that are private to a file, a goal state, and settings that other
//! files may extend.

use std::collections::HashSet;

use brine_config::opt::{self, Opt};
use brine_text::regex::{Flags, Regex};
use brine_value::{Dict, Error, List, Result, Value, dict, list};
use parking_lot::Mutex;

use crate::origin::Text;
use crate::pipe::{self, Stream};
use crate::{Document, Renderer};

const END_MARKER: &str = r"#\s*-+\s*end of state config\s*-+";
const USAGE: &str =
    "Invalid use of stateconf renderer!\nUsage: #!stateconf [-Gosp] [DATA_RENDERER . TEMPLATE_RENDERER]";
/// The requisites that make a state wait. Each also has an `_in` form, as has `use`.
const WAITING: [&str; 5] = ["require", "watch", "listen", "onchanges", "onfail"];

/// `stateconf.set` arguments by state ID.
#[derive(Default)]
pub(crate) struct Memory(Mutex<Settings>);

#[derive(Default)]
struct Settings {
    declared: Dict,
    extended: Dict,
}

pub(crate) fn render(
    renderer: &Renderer,
    document: &Document<'_>,
    arguments: &str,
    input: Stream,
) -> Result<Stream> {
    let mut words = arguments.split_whitespace().peekable();
    let flags: String = std::iter::from_fn(|| words.next_if(|word| word.starts_with('-'))).collect();
    let rest = words.collect::<Vec<_>>().join(" ");
    let pair = if rest.is_empty() { Some(("yaml", "jinja")) } else { rest.split_once(" . ") };
    let known = flags.chars().all(|flag| "-Gosp".contains(flag));
    let nested = pair
        .is_some_and(|(data, template)| [data, template].iter().any(|name| name.starts_with("stateconf")));
    let Some((data, template)) = pair.filter(|_| known && !nested) else { return Err(Error::render(USAGE)) };
    let file = File { renderer, document, sls: document.sls.map_or("", |(name, _)| name), flags: &flags };
    if flags.contains('p') {
        return file.rewrite(input, true);
    }
    let text = input.into_text(document, "stateconf")?;
    let end_marker = renderer.options().get(opt::STATECONF_END_MARKER);
    if let Some(marker) =
        Regex::new(end_marker.as_deref().unwrap_or(END_MARKER), Flags::NONE)?.search(&text.text)?
    {
        let head = text.text.get(..marker.start()).unwrap_or_default().to_owned();
        file.rewrite(file.read(Text { text: head, ..text.clone() }, &Dict::new(), [template, data])?, false)?;
    }
    file.rewrite(file.read(text, &file.settings(), [template, data])?, true)
}

struct File<'a> {
    renderer: &'a Renderer,
    document: &'a Document<'a>,
    sls: &'a str,
    flags: &'a str,
}

impl File<'_> {
    /// What has been set so far, this file's own under their short names.
    fn settings(&self) -> Dict {
        let (declared, prefix) =
            (self.renderer.stateconf.0.lock().declared.entries(), format!("{}::", self.sls));
        let short = |id: String| id.strip_prefix(&prefix).unwrap_or(&id).to_owned();
        declared.iter().map(|(id, settings)| (short(id.to_string()), settings)).collect()
    }

    fn read(&self, text: Text, settings: &Dict, commands: [&str; 2]) -> Result<Stream> {
        let folder = self.sls.rsplit_once('.').map_or(self.sls, |(package, _)| package).replace('.', "/");
        let context = self.document.context.map(Dict::shallow_copy).unwrap_or_default();
        context.insert("sls_dir", if folder.is_empty() { "." } else { &folder });
        context.update(settings);
        let document = Document { context: Some(&context), ..self.document.clone() };
        commands.iter().try_fold(Stream::Text(text), |input, command| {
            pipe::step(self.renderer, &document, command, input)
        })
    }

    fn rewrite(&self, input: Stream, whole: bool) -> Result<Stream> {
        let (data, yaml) = input.into_data();
        let rewritten = data.to().and_then(|high| self.rewrite_high(&high, whole));
        rewritten.map_err(|error| Error::render(format!("{error}\nin {}", self.document.name)))?;
        Ok(Stream::Data(data, yaml))
    }

    fn rewrite_high(&self, high: &Dict, whole: bool) -> Result<()> {
        for (id, body) in high.entries().iter().filter(|(_, body)| body.as_str().is_some()) {
            high.insert(id, dict! { body => List::new() });
        }
        self.resolve_references(high)?;
        if whole && self.flags.contains('o') {
            chain(high)?;
        }
        if let Some(first) = states(high).first().filter(|_| self.flags.contains('s')) {
            self.generate(
                high,
                "start",
                opt::STATECONF_START_STATE,
                dict! { "require_in" => list![first.reference()] },
            )?;
        }
        if whole && !self.flags.contains('G') {
            let own = states(high).into_iter().filter(|state| !state.included);
            self.generate(
                high,
                "goal",
                opt::STATECONF_GOAL_STATE,
                dict! { "require" => own.map(|state| state.reference()).collect::<List>() },
            )?;
        }
        let extensions = high.get_dict("extend").unwrap_or_default();
        self.rename(&extensions)?;
        self.rename(high)?;
        self.remember(high, &extensions);
        Ok(())
    }

    fn function(&self) -> String {
        self.renderer.options().get(opt::STATECONF_STATE_FUNC).unwrap_or_else(|| "stateconf.set".into())
    }

    fn holds_settings(&self, state: &State) -> bool {
        self.function().split('.').next() == Some(&state.module)
    }

    fn generate(&self, high: &Dict, what: &str, id: Opt<Option<String>>, requisite: Dict) -> Result<()> {
        let id = self.renderer.options().get(id).unwrap_or_else(|| format!(".{what}"));
        match high.insert(&id, dict! { self.function() => list![requisite] }) {
            Some(_) => Err(Error::render(format!(
                "Can't generate {what} state({id})! The same state id already exists!"
            ))),
            None => Ok(()),
        }
    }

    /// Makes the relative names under `include` and `exclude` absolute.
    fn resolve_references(&self, high: &Dict) -> Result<()> {
        let absolute = |name: &Value| match name.as_str() {
            Some(relative) if relative.starts_with('.') => absolute_sls(relative, self.sls).map(Value::from),
            _ => Ok(name.clone()),
        };
        for section in ["include", "exclude"] {
            let Some(Value::List(entries)) = high.get(section) else { continue };
            let resolve = |entry: &Value| match entry.as_dict().filter(|entry| !entry.contains("id")) {
                Some(entry) => {
                    let pairs = entry.entries();
                    pairs
                        .iter()
                        .map(|(key, name)| Ok((key, absolute(name)?)))
                        .collect::<Result<Dict>>()
                        .map(Value::from)
                }
                None => absolute(entry),
            };
            high.insert(section, entries.items().iter().map(resolve).collect::<Result<List>>()?);
        }
        Ok(())
    }

    /// `.name` becomes `this.sls::name`, and `.sibling::name` becomes `this.sibling::name`.
    fn absolute_id(&self, id: &str) -> Result<String> {
        if id.contains("::") {
            return absolute_sls(id, self.sls);
        }
        let name = id.trim_start_matches('.');
        let dots = id.strip_suffix(name).unwrap_or_default();
        let owner = absolute_sls(dots, &format!("{}.", self.sls))?;
        Ok(format!("{}::{name}", owner.trim_end_matches('.')))
    }

    fn rename(&self, high: &Dict) -> Result<()> {
        let is_requisite = |name: &str| {
            name.trim_end_matches("_in") == "use" || WAITING.contains(&name.trim_end_matches("_in"))
        };
        for target in states(high).iter().flat_map(|state| state.targets(is_requisite)) {
            for (module, id) in target.entries().iter() {
                if let Some(id) = id.as_str().filter(|id| id.starts_with('.')) {
                    target.insert(module, self.absolute_id(id)?);
                }
            }
        }
        for state in states(high)
            .iter()
            .filter(|state| !self.holds_settings(state) && state.argument("name").is_none())
        {
            if let Some(name) = state.id.as_str().and_then(|id| id.strip_prefix('.')) {
                state.arguments.edit(|arguments| arguments.insert(0, dict! { "name" => name }.into()));
            }
        }
        let renamed = Dict::ordered();
        let entries = high.entries();
        let (private, public): (Vec<_>, Vec<_>) =
            entries.iter().partition(|(id, _)| id.to_string().starts_with('.'));
        public.into_iter().for_each(|(id, body)| drop(renamed.insert(id, body)));
        for (id, body) in private {
            let absolute = self.absolute_id(&id.to_string())?;
            if renamed.insert(&absolute, body).is_some() {
                return Err(Error::render(format!(
                    "Can't rename state id({id}) into {absolute} because the later already exists!"
                )));
            }
        }
        high.edit(brine_value::Map::clear);
        high.update(&renamed);
        Ok(())
    }

    fn remember(&self, high: &Dict, extensions: &Dict) {
        let memory = self.renderer.stateconf.0.lock();
        for (source, known) in [(extensions, &memory.extended), (high, &memory.declared)] {
            for state in states(source).iter().filter(|state| self.holds_settings(state)) {
                let settings = known.get_dict(&state.id.to_string()).unwrap_or_default();
                state
                    .arguments
                    .items()
                    .iter()
                    .filter_map(Value::as_dict)
                    .for_each(|pair| settings.update(pair));
                settings.update(&memory.extended.get_dict(&state.id.to_string()).unwrap_or_default());
                known.insert(state.id.to_string(), settings.deep_copy());
            }
        }
    }
}

/// Each leading dot drops one part of `sls`.
fn absolute_sls(relative: &str, sls: &str) -> Result<String> {
    let (name, mut parts) = (relative.trim_start_matches('.'), sls.split('.').collect::<Vec<_>>());
    let kept = parts.len().checked_sub(relative.len() - name.len());
    parts.truncate(
        kept.ok_or_else(|| Error::render("Attempted relative include goes beyond top level package"))?,
    );
    parts.push(name);
    Ok(parts.join("."))
}

/// One state declaration. Its arguments are the file's own, to be changed in place.
struct State {
    id: Value,
    module: String,
    arguments: List,
    /// Whether another file declared it.
    included: bool,
}

impl State {
    fn reference(&self) -> Dict {
        dict! { &self.module => &self.id }
    }

    fn argument(&self, name: &str) -> Option<Value> {
        self.arguments.items().iter().find_map(|argument| argument.get(name))
    }

    /// The `{module: id}` entries of the requisites whose names are `wanted`.
    fn targets(&self, wanted: impl Fn(&str) -> bool) -> Vec<Dict> {
        let arguments = self.arguments.items();
        let lists = arguments.iter().filter_map(|argument| {
            let pair = argument.as_dict()?.entries();
            pair.first()
                .filter(|(name, _)| wanted(&name.to_string()))
                .and_then(|(_, list)| list.as_list().cloned())
        });
        lists.flat_map(|list| list.to_vec()).filter_map(|target| target.as_dict().cloned()).collect()
    }
}

fn states(high: &Dict) -> Vec<State> {
    let is_special = |key: &Value| key.as_str().is_some_and(|key| key.starts_with("__") || key == "extend");
    let mut states = Vec::new();
    for (id, body) in high.entries().iter().filter(|(id, _)| !is_special(id)) {
        let Value::Dict(body) = body else { continue };
        for (declaration, arguments) in body.entries().iter() {
            let (Some(declaration), Value::List(arguments)) = (declaration.as_str(), arguments) else {
                continue;
            };
            let module = declaration.split('.').next().unwrap_or_default().to_owned();
            states.push(State {
                id: id.clone(),
                module,
                arguments: arguments.clone(),
                included: body.contains("__sls__"),
            });
        }
    }
    states
}

/// Makes each state require the one before it.
fn chain(high: &Dict) -> Result<()> {
    let states = states(high);
    let tag = |module: &dyn std::fmt::Display, id: &Value| format!("{id}:{module}");
    let mut later: HashSet<_> = states.iter().map(|state| tag(&state.module, &state.id)).collect();
    let (mut earlier, mut previous) = (HashSet::new(), None::<&State>);
    for state in &states {
        let own = tag(&state.module, &state.id);
        if state.argument("names").is_some() {
            return Err(Error::render(format!(
                "'names' declaration(found in state id: {}) is not supported with implicitly ordered states! \
                 You should generate the states in a template for-loop instead.",
                state.id
            )));
        }
        later.remove(&own);
        for (suffix, forbidden, side) in [("", &later, "after"), ("_in", &earlier, "before")] {
            let targets =
                state.targets(|name| name.strip_suffix(suffix).is_some_and(|name| WAITING.contains(&name)));
            let mut tags = targets
                .iter()
                .filter_map(|target| target.entries().first().map(|(module, id)| tag(module, id)));
            if let Some(other) = tags.find(|other| forbidden.contains(other)) {
                let verbs = WAITING.map(|name| format!("{name}{suffix}")).join("/");
                return Err(Error::render(format!(
                    "State({own}) can't {verbs} a state({other}) defined {side} it!"
                )));
            }
        }
        match (previous.replace(state).map(State::reference), state.argument("require")) {
            (Some(before), Some(Value::List(required))) => {
                required.edit(|list| list.insert(0, before.into()))
            }
            (Some(before), _) => state.arguments.push(dict! { "require" => list![before] }),
            (None, _) => {}
        }
        earlier.insert(own);
    }
    Ok(())
}
