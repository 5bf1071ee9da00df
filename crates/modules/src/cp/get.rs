//! Copying files to a place that the user names.

use std::path::{Path, PathBuf};

use brine_config::{SaltEnv, opt};
use brine_job::{Job, Parameters, PillarRequest, function};
use brine_system::{Download, Place, Source};
use brine_value::{Dict, Error, Result, Value};

use super::cache::{Web, cached, inside, make_room};
use super::{
    below, copy_from_server, env_or_default, has_folder, make_folders, or_false, replace, server_path, source,
};

/// How `path` and `dest` are rendered before they are used.
#[derive(Parameters)]
struct Names {
    template: Option<String>,
    /// Compression on the wire, which changes no result.
    _gzip: Option<Value>,
    pillar: Option<Dict>,
    pillarenv: Option<SaltEnv>,
}

impl Names {
    fn render(self, job: &Job, names: [String; 2], env: &SaltEnv) -> Result<[String; 2]> {
        let Some(engine) = self.template else { return Ok(names) };
        if engine != "jinja" {
            return Err(Error::execution(format!(
                "Attempted to render file paths with unavailable engine {engine}"
            )));
        }
        let context = Dict::new();
        if self.pillar.is_some() || self.pillarenv.is_some() {
            let pillarenv = self.pillarenv.or(job.options().get(opt::PILLARENV));
            let request =
                PillarRequest { pillarenv, overrides: self.pillar.unwrap_or_default(), ..Default::default() };
            context.insert("pillar", job.uplink().pillar(job.identity(), &request)?);
        }
        let [path, dest] = names.map(|name| {
            let rendered = job.renderer().template(&engine, "<path>", name.as_bytes(), env, &context);
            let failed = |error| Error::execution(format!("Failed to render file path with error: {error}"));
            rendered.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).map_err(failed)
        });
        Ok([path?, dest?])
    }
}

/// `dest`, or if that is a folder, the source's own name in it.
fn destination(source: &Source, dest: &str) -> Result<PathBuf> {
    if !dest.ends_with('/') && !Path::new(dest).is_dir() {
        return Ok(dest.into());
    }
    let path = match &source.place {
        Place::Server(path) => Some(path.as_str()),
        _ => source.url.splitn(4, '/').nth(3),
    };
    let name = path.and_then(|path| path.rsplit('/').next()).filter(|name| !name.is_empty());
    below(Path::new(dest), name.unwrap_or("index.html"))
}

/// Copies a `salt://` file. Returns `dest`, an empty string if there is no such file, or `False` if
/// the folder of `dest` is missing. With `template=jinja`, both names are rendered first.
#[function("cp.get_file", example = "salt://path/to/file /minion/dest")]
fn get_file(
    job: &Job,
    path: String,
    dest: String,
    saltenv: Option<SaltEnv>,
    #[default(false)] makedirs: bool,
    #[flatten] names: Names,
) -> Result<Value> {
    let env = env_or_default(job, saltenv)?;
    let [path, dest] = names.render(job, [path, dest], &env)?;
    let source = Source::new(&path, &env)?;
    if job.files().hash(&source.env, server_path(&source)?)?.is_none() {
        return Ok("".into());
    }
    get(job, &source, &dest, makedirs, &Web::default())
}

fn get(job: &Job, source: &Source, dest: &str, makedirs: bool, web: &Web) -> Result<Value> {
    if dest.is_empty() || matches!(source.place, Place::Local(_)) {
        return cached(job, source, web).map(or_false);
    }
    let dest = destination(source, dest)?;
    match &source.place {
        Place::Server(path) => {
            let copied = job.files().hash(&source.env, path)?.is_some()
                && has_folder(&dest, makedirs)?
                && copy_from_server(job, &source.env, path, &dest, None)?;
            Ok(or_false(copied.then_some(dest)))
        }
        _ if has_folder(&dest, makedirs)? => {
            Download { path: dest, ..source.download(job) }.run().map(Value::from)
        }
        _ => Ok("".into()),
    }
}

/// Copies a `salt://` or web file to `dest`, or to the cache if that is empty, and returns where it
/// is. With `dest=None` it returns the contents.
#[function("cp.get_url", example = "https://example.com/index.html /tmp/index.html")]
fn get_url(
    job: &Job,
    path: String,
    #[default("")] dest: Option<String>,
    saltenv: Option<SaltEnv>,
    #[default(false)] makedirs: bool,
    source_hash: Option<String>,
) -> Result<Value> {
    let source = source(job, &path, saltenv)?;
    match (dest, &source.place) {
        (Some(dest), _) => get(job, &source, &dest, makedirs, &Web { source_hash, ..Web::default() }),
        (None, Place::Web) if path.to_ascii_lowercase().starts_with("http") => {
            let response = brine_system::http_request(job.options(), &path).send()?.require_success()?;
            Ok(Value::text_or_bytes(&response.bytes(brine_files::LARGEST_READ)?))
        }
        (None, _) => contents(job, &source),
    }
}

fn contents(job: &Job, source: &Source) -> Result<Value> {
    Ok(or_false(source.read(job)?.map(|bytes| Value::text_or_bytes(&bytes))))
}

/// Returns the contents of a file, or `False` if there is none.
#[function("cp.get_file_str", example = "salt://my/file")]
fn get_file_str(job: &Job, path: String, saltenv: Option<SaltEnv>) -> Result<Value> {
    contents(job, &source(job, &path, saltenv)?)
}

/// Renders a template to `dest`, with other keywords as its variables. Returns `dest`, or an empty
/// string if the template or the folder of `dest` is missing.
#[function("cp.get_template", example = "salt://path/to/template /minion/dest")]
fn get_template(
    job: &Job,
    path: String,
    dest: String,
    #[default("jinja")] template: String,
    saltenv: Option<SaltEnv>,
    #[default(false)] makedirs: bool,
    #[kwargs] variables: Dict,
) -> Result<PathBuf> {
    let source = source(job, &path, saltenv)?;
    let Some(bytes) = source.read(job)? else { return Ok(PathBuf::new()) };
    variables.update(&variables.remove("context").unwrap_or_default().to::<Option<_>>()?.unwrap_or_default());
    let rendered = source.render(job, &template, &bytes, &source.env, &variables)?;
    let mut dest = PathBuf::from(dest);
    if dest.as_os_str().is_empty() {
        dest = source.download(job).path;
        make_room(&dest)?;
    }
    if !has_folder(&dest, makedirs)? {
        return Ok(PathBuf::new());
    }
    // As in Salt, what may hold pillar is for its owner alone.
    replace(&dest, Some(0o600), |file| file.append(&rendered)).map(|()| dest)
}

/// Copies a `salt://` folder into `dest`, and lists what it copied.
#[function("cp.get_dir", example = "salt://path/to/dir /minion/dest")]
fn get_dir(
    job: &Job,
    path: String,
    dest: String,
    saltenv: Option<SaltEnv>,
    #[flatten] names: Names,
) -> Result<Vec<String>> {
    let env = env_or_default(job, saltenv)?;
    let [path, dest] = names.render(job, [path, dest], &env)?;
    let source = Source::new(&path, &env)?;
    let (env, folder) = (&source.env, server_path(&source)?.trim_end_matches('/'));
    let parent = folder.rsplit_once('/').map_or("", |(parent, _)| parent);
    let place = |path: &str| below(Path::new(&format!("{dest}/")), path.strip_prefix(parent).unwrap_or(path));
    let mut made = Vec::new();
    for file in inside(folder, job.files().list(env, folder)?) {
        let target = place(&file)?;
        if has_folder(&target, true)? && copy_from_server(job, env, &file, &target, None)? {
            made.push(target.to_string_lossy().into_owned());
        }
    }
    for empty in inside(folder, job.files().list_empty_dirs(env, folder)?) {
        let target = place(&empty)?;
        make_folders(&target, 0o777)?;
        made.push(target.to_string_lossy().into_owned());
    }
    made.sort();
    Ok(made)
}
