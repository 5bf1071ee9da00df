//! Low chunks, and making them from high data.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use brine_text::fnmatch;
use brine_value::image::{Image, Reader, Writer};
use brine_value::{Dict, Map, Str, Value, aside};
use foldhash::{HashMap, HashSet, HashSetExt};

use super::image::Low;
use crate::high::{calls, declarations, pair};
use crate::keywords::is_setting;
use crate::problem::Site;

/// One call of one state.
pub(crate) struct Chunk {
    /// Everything about it, in the form that `state.show_low_sls` prints.
    pub(crate) low: Low,
    pub(crate) module: Str,
    pub(crate) function: Str,
    pub(crate) id: Str,
    pub(crate) name: Str,
    /// Whether `low` has those two as text.
    is_named: bool,
    sls: Value,
    /// How many entries `low` had at first.
    pub(crate) width: usize,
    /// The key of its result.
    pub(crate) tag: Str,
    /// `low`, if it may hold one of the engine's settings. Few do, and each is asked for dozens.
    settings: OnceLock<Dict>,
    /// What linking needs of `low`, noted while that is in the processor's cache.
    pub(crate) has_watch: bool,
    pub(super) order: Option<Value>,
    pub(super) is_of_names: bool,
    /// Set once it has run and reported changes.
    pub(crate) changed: AtomicBool,
}

impl Chunk {
    pub(crate) fn new(low: Dict) -> Self {
        let entries = low.entries();
        let [module, function, id, name] = ["state", "fun", "__id__", "name"].map(|key| {
            let value = entries.get(key).unwrap_or(&Value::None);
            value.to_str().unwrap_or_else(|| value.to_string().into())
        });
        let is_named =
            ["__id__", "name"].into_iter().all(|key| matches!(entries.get(key), Some(Value::Str(_))));
        let sls = entries.get("__sls__").cloned().unwrap_or_default();
        let (mut has_settings, mut has_watch, mut order, mut is_of_names) = (false, false, None, false);
        for (key, value) in entries.iter() {
            match key.as_str() {
                Some("watch" | "watch_any") => has_watch = true,
                Some("order") => order = Some(value.clone()),
                Some("name_order") => is_of_names = true,
                key => has_settings |= key.is_some_and(is_setting),
            }
        }
        let settings = if has_settings { low.clone().into() } else { OnceLock::new() };
        let (tag, changed) = (tag_of([&module, &id, &name, &function]), AtomicBool::new(false));
        let (low, width) = (low.into(), entries.len());
        Self {
            low,
            module,
            function,
            id,
            name,
            is_named,
            sls,
            width,
            tag,
            settings,
            has_watch,
            order,
            is_of_names,
            changed,
        }
    }

    /// Once it is linked. A plain one comes with all that the scheduler asks of it.
    pub(super) fn write(&self, image: &mut Writer) -> Option<()> {
        image.apart(&self.low)?;
        image.number(self.is_plain().into());
        if self.is_plain() {
            let texts = [&self.module, &self.function, &self.id, &self.name].map(Value::from);
            texts.iter().chain([&self.sls]).try_for_each(|field| image.value(field))?;
            image.number(self.width);
        }
        Some(())
    }

    pub(super) fn read(image: &mut Reader<'_>, whole: &Arc<Image>) -> Option<Self> {
        let low = Low::stored(whole.clone(), image.pass()?);
        if image.number()? == 0 {
            return Some(Self::new(low.in_passing()));
        }
        let mut text = || image.value()?.to::<Str>().ok();
        let (module, function, id, name) = (text()?, text()?, text()?, text()?);
        Some(Self {
            tag: tag_of([&module, &id, &name, &function]),
            sls: image.value()?,
            width: image.number()?,
            low,
            module,
            function,
            id,
            name,
            is_named: true,
            settings: OnceLock::new(),
            has_watch: false,
            order: None,
            is_of_names: false,
            changed: AtomicBool::new(false),
        })
    }

    /// For one whose `low` may yet gain some.
    pub(crate) fn expect_settings(&self) {
        self.settings.get_or_init(|| self.low.clone());
    }

    /// Whether it has no settings, and so `low` stays as it is, with `name` and `id` in it.
    pub(crate) fn is_plain(&self) -> bool {
        self.is_named && self.settings.get().is_none()
    }

    /// An argument such as `unless`, `retry` or `parallel`.
    #[inline]
    pub(crate) fn setting(&self, keyword: &str) -> Option<Value> {
        debug_assert!(is_setting(keyword), "{keyword}");
        self.settings.get()?.get(keyword)
    }

    #[inline]
    pub(crate) fn is_set(&self, keyword: &str) -> bool {
        self.setting(keyword).is_some_and(|value| value.is_truthy())
    }

    pub(crate) fn sls(&self) -> Value {
        self.sls.clone()
    }

    pub(crate) fn site(&self) -> Site {
        Site::of(&self.low, &self.id)
    }

    /// The place of one of its arguments.
    pub(crate) fn site_of(&self, keyword: &str) -> Site {
        self.site().then(format!("{}.{}", self.module, self.function)).then(keyword)
    }

    /// The same arguments for another function of the module, such as `mod_watch`.
    pub(crate) fn redirected(&self, function: &str) -> Dict {
        let low = self.low.shallow_copy();
        low.insert("sfun", &self.function);
        low.insert("fun", function);
        low
    }
}

fn tag_of([module, id, name, function]: [&str; 4]) -> Str {
    let mut tag = String::with_capacity(module.len() + id.len() + name.len() + function.len() + 9);
    tag.extend([module, "_|-", id, "_|-", name, "_|-", function]);
    tag.into()
}

/// The chunks of verified high data, in its order.
pub(crate) fn chunks(high: Dict, orchestration_jid: Option<&Value>) -> Vec<Chunk> {
    let declarations = declarations(&high);
    // Each is then freed as soon as it has been read, while it is still in the processor's cache.
    drop(high);
    distinct(aside::share(declarations, |block| chunks_of(block, orchestration_jid)))
}

fn chunks_of(declarations: Vec<(Str, Dict)>, orchestration_jid: Option<&Value>) -> Vec<Chunk> {
    let mut chunks = Vec::with_capacity(declarations.len());
    for (id, body) in declarations {
        let declared = body.entries();
        for (module, args) in calls(&body) {
            let Some(function) = args.iter().find(|item| item.as_str().is_some()) else { continue };
            let mut low = Map::with_capacity(args.len() + 6);
            low.append("state", module.into());
            low.append("name", (&id).into());
            orchestration_jid.into_iter().for_each(|jid| low.append("__orchestration_jid__", jid.clone()));
            for key in ["__sls__", "__env__", "__sls_included_from__"] {
                declared.get(key).into_iter().for_each(|value| low.append(key, value.clone()));
            }
            low.append("__id__", (&id).into());
            let names = add_arguments(&mut low, &args, &id);
            let mut finish = |mut low: Map| {
                low.insert("fun".into(), function.clone());
                chunks.push(Chunk::new(Dict::from_map(low, false)));
            };
            if names.is_empty() {
                finish(low);
            } else {
                names.iter().enumerate().for_each(|(position, entry)| finish(named(&low, entry, position)));
            }
        }
    }
    chunks
}

/// Returns the distinct entries of `names`.
fn add_arguments(low: &mut Map, args: &[Value], id: &Str) -> Vec<Value> {
    let mut names = Vec::new();
    for item in args.iter().filter_map(Value::as_dict) {
        for (key, value) in item.entries().iter() {
            match key.as_str() {
                Some("names") => names.extend(value.as_sequence().unwrap_or_default().iter().cloned()),
                Some("state") => {}
                Some("name") if value.as_str().is_none() => drop(low.insert(key.clone(), id.into())),
                _ => drop(low.insert(key.clone(), value.clone())),
            }
        }
    }
    if names.len() > 1 {
        let mut seen = HashSet::default();
        names.retain(|entry| seen.insert((pair(entry).map(|(name, _)| name), entry.clone())));
    }
    names
}

/// The chunk for one entry of `names`, which may bring arguments of its own.
fn named(shared: &Map, entry: &Value, position: usize) -> Map {
    let (name, args) = pair(entry).unwrap_or_else(|| (entry.clone(), Value::None));
    let mut low = shared.clone();
    low.insert("name".into(), name);
    for item in args.as_sequence().unwrap_or_default().iter().filter_map(Value::as_dict) {
        low.extend(item.entries().iter().map(|(key, value)| (key.clone(), value.clone())));
    }
    low.insert("name_order".into(), (position + 1).into());
    low
}

/// Two chunks with one tag would share one result, so only the last is kept.
pub(crate) fn distinct(chunks: Vec<Chunk>) -> Vec<Chunk> {
    let mut tags = HashSet::with_capacity(chunks.len());
    if chunks.iter().all(|chunk| tags.insert(&*chunk.tag)) {
        drop(tags);
        return chunks;
    }
    let last: HashMap<Str, usize> =
        chunks.iter().enumerate().map(|(at, chunk)| (chunk.tag.clone(), at)).collect();
    let kept = chunks.into_iter().enumerate().filter(|(at, chunk)| last.get(&chunk.tag) == Some(at));
    kept.map(|(_, chunk)| chunk).collect()
}

/// Drops the chunks whose function `state.disable` has turned off.
pub(crate) fn without_disabled(mut chunks: Vec<Chunk>, patterns: &[String]) -> Vec<Chunk> {
    chunks.retain(|chunk| {
        let function = || format!("{}.{}", chunk.module, chunk.function);
        let pattern = patterns.iter().find(|pattern| fnmatch::matches(&function(), pattern));
        if let Some(pattern) = pattern {
            tracing::warn!(
                "The state function \"{}\" is currently disabled by \"{pattern}\", to re-enable, run \
                 state.enable {pattern}.",
                function()
            );
        }
        pattern.is_none()
    });
    chunks
}
