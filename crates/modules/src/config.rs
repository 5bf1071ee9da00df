//! `config.*`: one setting, wherever it is kept.

use std::path::Path;
use std::sync::{LazyLock, OnceLock};

use brine_config::{Role, opt};
use brine_job::{Job, function};
use brine_text::fnmatch;
use brine_value::{Dict, Error, Frozen, Result, Str, Value, dict, merge, path};

/// What Salt's modules fall back on.
static FALLBACKS: LazyLock<Frozen> = LazyLock::new(|| {
    let table = brine_yaml::load(include_str!("config.yaml"), brine_yaml::Dicts::Plain);
    Frozen::new(&table.ok().and_then(|table| table.to().ok()).unwrap_or_default())
});

#[derive(Clone, Copy, PartialEq)]
enum Source {
    Options,
    Grains,
    Pillar,
    /// The master's options, which `pillar_opts` puts in the pillar.
    Master,
    Fallbacks,
}

impl Source {
    /// In order of precedence, less those that are omitted.
    fn all_but([options, grains, pillar, master]: [bool; 4]) -> impl DoubleEndedIterator<Item = Self> {
        let sources = [Self::Options, Self::Grains, Self::Pillar, Self::Master, Self::Fallbacks];
        sources
            .into_iter()
            .zip([options, grains, pillar, master, false])
            .filter(|pair| !pair.1)
            .map(|pair| pair.0)
    }

    fn data(self, job: &Job) -> Dict {
        match self {
            Self::Options => job.opts().clone(),
            Self::Grains => job.grains().clone(),
            Self::Pillar => job.pillar().clone(),
            Self::Master => job.pillar().get_dict("master").unwrap_or_default(),
            Self::Fallbacks => FALLBACKS.thaw(),
        }
    }

    fn member(self, job: &Job, name: &str) -> Option<Value> {
        match (self, name) {
            (Self::Options, "grains") => Some(job.grains().into()),
            (Self::Fallbacks, _) => FALLBACKS.get(name),
            _ => path::step(&self.data(job).into(), name),
        }
    }

    /// Salt masks a container that came in a master's pillar, and only where `salt-call` prints it.
    fn shown(self, job: &Job, value: Value) -> Value {
        let is_masked = || {
            let is_printed = !job.is_nested()
                && job.options().value("__cli").is_some_and(|command| command == "salt-call");
            is_printed && job.options().get(opt::FILE_CLIENT) != "local"
        };
        match (self, &value) {
            (Self::Pillar | Self::Master, Value::Dict(_) | Value::List(_)) if is_masked() => {
                brine_render::mask::values(&value)
            }
            _ => value,
        }
    }
}

/// Returns the value at a path in the minion's options, grains, pillar or the master's options,
/// whichever has it first. `merge` (`recurse` or `overwrite`) combines all of them instead.
#[function("config.get", example = "pkg:apache")]
fn get(
    job: &Job,
    key: Str,
    #[default("")] default: Value,
    #[default(":")] delimiter: Str,
    merge: Option<Value>,
    #[default(false)] omit_opts: bool,
    #[default(false)] omit_pillar: bool,
    #[default(false)] omit_master: bool,
    #[default(false)] omit_grains: bool,
) -> Result<Value> {
    if delimiter.is_empty() {
        return Err(Error::value_error("empty separator"));
    }
    let (name, rest) = key.split_once(&*delimiter).map_or((&*key, None), |(name, rest)| (name, Some(rest)));
    let below = |top: Value| rest.map_or(Some(top.clone()), |rest| path::get(&top, rest, &delimiter));
    let found = match merge {
        Some(strategy) => merged(job, name, &strategy)?.and_then(|(source, top)| Some((source, below(top)?))),
        None => Source::all_but([omit_opts, omit_grains, omit_pillar, omit_master])
            .find_map(|source| Some((source, below(source.member(job, name)?)?))),
    };
    let Some((source, value)) = found else { return Ok(default) };
    crate::sdb::resolve(job, source.shown(job, value))
}

/// A top-level key from every source, combined, and the most secret source that had it.
fn merged(job: &Job, name: &str, strategy: &Value) -> Result<Option<(Source, Value)>> {
    if *strategy != "recurse" && *strategy != "overwrite" {
        tracing::warn!("Unsupported merge strategy '{strategy}'. Falling back to 'recurse'.");
    }
    let (all, mut origin) = (Dict::new(), Source::Options);
    for source in Source::all_but([false; 4]).rev() {
        let Some(value) = source.member(job, name) else { continue };
        if matches!(source, Source::Pillar | Source::Master) {
            origin = source;
        }
        if *strategy == "overwrite" || all.is_empty() {
            all.insert(name, value.deep_copy());
        } else {
            merge::update(&all, &dict! { name => value.deep_copy() }, merges_lists(job))?;
        }
    }
    Ok(all.get(name).map(|value| (origin, value)))
}

/// Salt takes this from a master's configuration on the same host, even on a minion.
fn merges_lists(job: &Job) -> bool {
    #[derive(Default)]
    struct Setting(OnceLock<bool>);
    *job.context::<Setting>().0.get_or_init(|| {
        let master =
            brine_config::load(Role::Master, Some(Path::new("/etc/salt")), &dict! { "id" => "master" });
        master.is_ok_and(|master| master.get(opt::PILLAR_MERGE_LISTS))
    })
}

/// Returns a top-level setting from the first source that has it. With `wildcard`, returns all
/// whose names match.
#[function("config.option", example = "redis.host")]
fn option(
    job: &Job,
    value: Str,
    default: Option<Value>,
    #[default(false)] omit_opts: bool,
    #[default(false)] omit_grains: bool,
    #[default(false)] omit_pillar: bool,
    #[default(false)] omit_master: bool,
    #[default(false)] omit_all: bool,
    #[default(false)] wildcard: bool,
) -> Result<Value> {
    let mut sources =
        Source::all_but([omit_opts, omit_grains, omit_pillar, omit_master].map(|omit| omit || omit_all));
    if !wildcard {
        let found = sources.find_map(|source| Some(source.shown(job, source.member(job, &value)?)));
        return Ok(found.or(default).unwrap_or("".into()));
    }
    let found = matching(job, sources.rev(), |name| fnmatch::matches(name, &value));
    Ok(default.filter(|_| found.is_empty()).unwrap_or(found.into()))
}

/// The top-level settings whose names are wanted. Later sources win.
fn matching(job: &Job, sources: impl Iterator<Item = Source>, wanted: impl Fn(&str) -> bool) -> Dict {
    let found = Dict::new();
    for source in sources {
        for (name, value) in
            source.data(job).entries().iter().filter(|(name, _)| name.as_str().is_some_and(&wanted))
        {
            found.insert(name, source.shown(job, value.clone()));
        }
    }
    found
}

/// Returns a top-level setting, with the lists or dictionaries of the minion's options, the
/// master's options and the pillar joined.
#[function("config.merge", example = "schedule")]
fn merge_sources(
    job: &Job,
    value: Str,
    #[default("")] default: Value,
    #[default(false)] omit_opts: bool,
    #[default(false)] omit_master: bool,
    #[default(false)] omit_pillar: bool,
) -> Result<Value> {
    let mut joined = Value::None;
    for (source, omitted) in
        [(Source::Options, omit_opts), (Source::Master, omit_master), (Source::Pillar, omit_pillar)]
    {
        let Some(more) = source.member(job, &value).filter(|_| !omitted) else { continue };
        joined = match (&joined, source.shown(job, more)) {
            (Value::None, more) => more,
            (Value::Dict(first), Value::Dict(more)) => {
                let all = more.shallow_copy();
                all.update(first);
                all.into()
            }
            (Value::List(first), Value::List(more)) => [first.to_vec(), more.to_vec()].concat().into(),
            _ => continue,
        };
    }
    Ok(if joined.is_none() { FALLBACKS.get(&*value).unwrap_or(default) } else { joined })
}

/// Returns the options whose names start with a word and a dot.
#[function("config.dot_vals", example = "redis")]
fn dot_vals(job: &Job, value: Str) -> Result<Dict> {
    let prefix = format!("{value}.");
    Ok(matching(job, [Source::Master, Source::Options].into_iter(), |name| name.starts_with(&prefix)))
}

/// Returns all of the minion's options.
#[function("config.items")]
fn items(job: &Job) -> Result<Dict> {
    let options = job.opts().shallow_copy();
    options.insert("grains", job.grains());
    Ok(options)
}

/// Returns the given backup mode, or else the configured one.
#[function("config.backup_mode")]
fn backup_mode(job: &Job, #[default("")] backup: Value) -> Result<Value> {
    Ok(if backup.is_truthy() { backup } else { job.options().get(opt::BACKUP_MODE).into() })
}

/// Returns a file mode as four digits.
#[function("config.manage_mode", example = "644")]
fn manage_mode(mode: Value) -> Result<Option<String>> {
    let digits = |mode: String| {
        format!("{:0>4}", mode.replace("0o", "0").trim_matches(['"', '\'']).trim_start_matches('0'))
    };
    Ok(mode.to::<Option<String>>()?.map(digits))
}

/// Tells whether a URL has a scheme that Salt takes as a file's source.
#[function("config.valid_fileproto", example = "salt://motd")]
fn valid_fileproto(uri: Str) -> Result<bool> {
    let scheme = uri.split_once(':').unwrap_or_default().0.to_ascii_lowercase();
    Ok(matches!(scheme.as_str(), "salt" | "file" | "http" | "https" | "ftp" | "swift" | "s3"))
}
