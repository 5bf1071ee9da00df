//! The configurations of a site, and the trees that they name.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use brine_config::{Options, Role, SaltEnv, opt};
use brine_files::{FileServer, Files, Roots};
use brine_value::{Args, Dict, Error, Result, Value, dict, list};
use tempfile::TempDir;

use crate::catalog::Catalog;
use crate::guard::{GIT, PYTHON};
use crate::report::{Report, Severity, Spot};
use crate::{Settings, message};

/// What a master imposes on its minions' state runs.
const IMPOSED: &str = "
    default_top env_order file_roots jinja_env jinja_lstrip_blocks jinja_sls_env jinja_trim_blocks nodegroups renderer
    state_top state_top_saltenv top_file_merging_strategy";
/// No folder can be below it.
const NOWHERE: &str = "/dev/null/none";

/// The configuration of a master, a minion or a proxy.
pub(crate) struct Part {
    pub options: Options,
    pub file: Spot,
    /// Each option that is set.
    pub places: Vec<(String, Spot)>,
}

impl Part {
    pub(crate) fn spot(&self, option: &str) -> Spot {
        self.places.iter().find(|(name, _)| name == option).map_or(&self.file, |(_, spot)| spot).clone()
    }
}

/// One pair of state and pillar trees.
pub(crate) struct Source {
    /// Those of whoever serves the files and compiles pillar.
    pub server: Options,
    /// Those of a minion that uses them.
    pub minion: Options,
    pub files: Arc<dyn Files>,
    pub pillar: Arc<dyn Files>,
    /// A backend is left unread, so a file that is not found may exist all the same.
    pub is_partial: bool,
    /// Where a Salt master would have its minions' grains.
    pub cachedir: PathBuf,
    /// The part that names the trees.
    pub part: Option<usize>,
}

pub(crate) struct Site<'a> {
    pub settings: &'a Settings,
    pub parts: Vec<Part>,
    pub sources: Vec<Source>,
    pub catalog: Arc<Catalog>,
    /// For what `--allow` lets be written.
    _scratch: Option<TempDir>,
}

fn absolute_folders(env: &SaltEnv, paths: &[PathBuf]) -> Result<Dict> {
    let absolute = |path: &PathBuf| {
        let found = std::fs::read_dir(path).and_then(|_| path.canonicalize());
        found.map_err(|error| Error::io(&error, path))
    };
    Ok(dict! { env => paths.iter().map(absolute).collect::<Result<Vec<_>>>()? })
}

fn read_parts(settings: &Settings, report: &mut Report) -> Result<Vec<Part>> {
    let named = std::env::var_os("SALT_CONFIG_DIR").filter(|name| !name.is_empty()).map(PathBuf::from);
    let folder = settings.config_dir.clone().or(named).unwrap_or_else(|| "/etc/salt".into());
    let folder = std::fs::read_dir(&folder)
        .and_then(|_| folder.canonicalize())
        .map_err(|error| Error::io(&error, &folder))?;
    let members = |name: &str| std::fs::read_dir(folder.join(name)).into_iter().flatten().flatten();
    let is_there = |name: &str| {
        let is_read =
            |path: PathBuf| path.is_dir() || path.extension().is_some_and(|ending| ending == "conf");
        folder.join(name).exists() || members(&format!("{name}.d")).any(|entry| is_read(entry.path()))
    };
    let mut wanted = Vec::new();
    for role in [Role::Master, Role::Minion].into_iter().filter(|role| is_there(role.name())) {
        wanted.push((role, role.name(), Dict::new()));
    }
    if is_there("proxy") {
        let devices = members("proxy.d").filter(|entry| entry.path().is_dir());
        let mut devices: Vec<_> = devices.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        devices.sort();
        devices.extend(devices.is_empty().then(|| "proxy".into()));
        wanted
            .extend(devices.into_iter().map(|id| (Role::Minion, "proxy", dict! { opt::PROXYID.name => id })));
    }
    if wanted.is_empty() {
        let advice = "To check a state tree, name it without -c.";
        return Err(Error::invocation(format!(
            "{} has no master, minion or proxy file. {advice}",
            folder.display()
        )));
    }
    let mut parts = Vec::new();
    for (role, name, overrides) in wanted {
        let file = Spot::new(folder.join(name).to_string_lossy(), 0);
        report.configs.extend((!report.configs.contains(&file.file)).then(|| file.file.clone()));
        let (reading, faults) = match brine_config::inspect(role, Some(&folder), &overrides) {
            Ok(reading) => (Some((reading.options, reading.places)), reading.faults),
            Err(error) => (None, vec![error]),
        };
        for (text, spot) in faults.iter().map(|fault| message::of_config(&fault.message)) {
            report.find(Severity::Error, "config", text, spot.unwrap_or_else(|| file.clone()));
        }
        if let Some((options, places)) = reading {
            let places = places.iter().map(|(name, place)| (name.to_string(), place.into())).collect();
            parts.push(Part { options, file, places });
        }
    }
    Ok(parts)
}

impl<'a> Site<'a> {
    pub(crate) fn open(settings: &'a Settings, report: &mut Report) -> Result<Self> {
        let is_bare = !settings.trees.is_empty() && settings.config_dir.is_none();
        let parts = if is_bare { Vec::new() } else { read_parts(settings, report)? };
        let scratch =
            (!settings.allowed.is_empty()).then(|| tempfile::Builder::new().prefix("brine-check").tempdir());
        let scratch = scratch.transpose().map_err(|error| Error::io(&error, std::env::temp_dir()))?;
        let private = scratch.as_ref().map_or(Path::new(NOWHERE), TempDir::path);

        let of_role =
            |role| parts.iter().position(|part| part.options.role() == role && !part.options.is_proxy());
        let (master, minion) = (of_role(Role::Master), of_role(Role::Minion));
        let own = match minion {
            Some(at) => parts[at].options.clone(),
            None => Options::from_dict(
                Role::Minion,
                &dict! {
                    "id" => brine_config::host::name(), "conf_file" => format!("{NOWHERE}/minion"), "extension_modules" => NOWHERE,
                    "pillar_roots" => Dict::new(),
                },
            )?,
        };
        let is_masterless = own.get(opt::FILE_CLIENT) == "local" || own.get(opt::MASTER_TYPE) == "disable";
        let mut servers = Vec::from_iter(master.map(Some));
        if settings.trees.is_empty() {
            let roots =
                |options: &Options| [opt::FILE_ROOTS, opt::PILLAR_ROOTS].map(|roots| options.get(roots));
            let is_other = master.is_none_or(|at| roots(&parts[at].options) != roots(&own));
            servers.extend((is_masterless && is_other).then_some(minion));
        } else if servers.is_empty() {
            servers.push(minion);
        }
        let mut sources = Vec::new();
        for part in servers {
            let server = part.map_or(&own, |at| &parts[at].options);
            match Source::open(settings, server, &own, private) {
                Ok(source) => sources.push(Source { part, ..source }),
                Err(error) if error.kind == brine_value::ErrorKind::Execution => return Err(error),
                Err(error) => {
                    let spot = part.map(|at| parts[at].spot("file_roots")).unwrap_or_default();
                    report.find(Severity::Error, "config", error.message, spot);
                }
            }
        }
        let mut all: Vec<_> = parts.iter().map(|part| &part.options).collect();
        all.insert(if minion.is_some() { 0 } else { all.len() }, &own);
        let catalog =
            Arc::new(Catalog::new(&all, &Vec::from_iter(sources.iter().map(|source| &*source.files))));
        Ok(Self { settings, parts, sources, catalog, _scratch: scratch })
    }
}

impl Source {
    fn open(settings: &Settings, server: &Options, minion: &Options, private: &Path) -> Result<Self> {
        let cachedir = server.get(opt::CACHEDIR);
        let mut backends = server.get(opt::FILESERVER_BACKEND);
        let configured = backends.len();
        backends.retain(|name| {
            name == "roots" || matches!(&**name, "git" | "gitfs") && settings.allowed.has(GIT)
        });
        let is_partial = backends.len() < configured && settings.trees.is_empty();
        let own = dict! { "fileserver_backend" => backends, "pillar_safe_render_error" => false };
        if !settings.trees.is_empty() {
            own.update(&dict! { "fileserver_backend" => list!["roots"], "file_roots" => absolute_folders(&settings.saltenv.clone().unwrap_or_else(SaltEnv::base), &settings.trees)? });
        }
        if !settings.pillar_roots.is_empty() {
            own.insert("pillar_roots", absolute_folders(&SaltEnv::base(), &settings.pillar_roots)?);
        }
        let server = apart(server, settings, private)?.with(&own)?;
        let imposed: Dict =
            IMPOSED.split_ascii_whitespace().filter_map(|name| Some((name, server.value(name)?))).collect();
        imposed.update(&settings.saltenv.iter().map(|env| ("saltenv", env)).collect());
        let minion =
            if server.role() == Role::Minion { server.clone() } else { apart(minion, settings, private)? };
        let (files, pillar) = (Arc::new(FileServer::new(&server)?), Arc::new(Roots::pillar(&server)?));
        let source =
            Self { minion: minion.with(&imposed)?, server, files, pillar, is_partial, cachedir, part: None };
        if settings.allowed.has(PYTHON) {
            source.sync()?;
        }
        Ok(source)
    }

    /// Copies the trees' extensions to the scratch folder, so that Python writes nothing beside the user's own.
    fn sync(&self) -> Result<()> {
        let id = brine_config::MinionId::new("check")?;
        let job = brine_modules::standalone::errand(brine_config::Identity::new(
            id,
            self.minion.clone(),
            &Dict::new(),
        ))?;
        let args = Args::new([self.environments()]).with("refresh", false);
        job.with_files(self.files.clone()).call("saltutil.sync_all", args).map(drop)
    }

    pub(crate) fn environments(&self) -> Vec<SaltEnv> {
        environments(&*self.files)
    }
}

/// `__env__` stands for any, and is looked at as base.
pub(crate) fn environments(files: &dyn Files) -> Vec<SaltEnv> {
    let mut all = files.environments().unwrap_or_default();
    all.iter_mut().filter(|env| env.as_str() == "__env__").for_each(|env| *env = SaltEnv::base());
    all.sort_by_key(|env| (env.as_str() != "base", env.clone()));
    all.dedup();
    all
}

/// Options under which nothing is written to the site's own folders, and grains ask nobody.
fn apart(options: &Options, settings: &Settings, private: &Path) -> Result<Options> {
    let changes = dict! {
        "cachedir" => private.join("cache"), "extension_modules" => private.join("extmods"), "sock_dir" => NOWHERE,
        "file_client" => "local", "enable_fqdns_grains" => false, "__cli" => "salt-call",
    };
    let mut folders = options.get(opt::MODULE_DIRS);
    folders.insert(0, options.get(opt::EXTENSION_MODULES));
    match settings.allowed.has(PYTHON) {
        true => changes.update(&dict! { "module_dirs" => folders }),
        // Grains are collected outside any guarded job.
        false => changes.update(&dict! { "module_dirs" => list![], "grains_dirs" => list![] }),
    }
    options.with(&changes)
}

/// The entries of a list that are `{name: settings}` or a bare name.
pub(crate) fn named_entries(list: &Value) -> Vec<(String, Value)> {
    let entries = |entry: &Value| match entry.as_dict() {
        Some(all) => {
            all.entries().iter().map(|(name, settings)| (name.to_string(), settings.clone())).collect()
        }
        None => vec![(entry.to_string(), Value::None)],
    };
    list.to::<Vec<Value>>()
        .unwrap_or_default()
        .iter()
        .filter(|entry| entry.is_truthy())
        .flat_map(entries)
        .collect()
}
