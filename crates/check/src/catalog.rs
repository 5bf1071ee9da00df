//! Who would serve a name: Brine, Python or nobody.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use brine_config::Options;
use brine_files::Files;
use brine_job::extension::{Kind, Reach};
use brine_value::nearest;
use parking_lot::Mutex;

use crate::python::{Module, stem_of};
use crate::report::{Severity, Verdict};

/// Each kind that is run, with its word in `salt-names.txt` and the function that a whole module stands for.
const KINDS: [(Kind, &str, &str); 13] = [
    (Kind::Module, "function", ""),
    (Kind::State, "state", ""),
    (Kind::Runner, "runner", ""),
    (Kind::Renderer, "renderer", "render"),
    (Kind::Template, "template", "template"),
    (Kind::Pillar, "pillar", "ext_pillar"),
    (Kind::Top, "top", "top"),
    (Kind::Returner, "returner", ""),
    (Kind::Beacon, "beacon", "beacon"),
    (Kind::Proxy, "proxy", "init"),
    (Kind::Grains, "", ""),
    (Kind::Serializer, "", ""),
    (Kind::Utility, "", ""),
];

/// Salt's code for the insides of its own daemons, which is never loaded.
const WITHHELD: [(Kind, &str); 3] = [
    (Kind::Module, "beacons mine pillar saltutil schedule state sys"),
    (Kind::State, "beacon salt saltutil schedule"),
    (Kind::Returner, "local_cache salt_cache"),
];
/// Such files of Salt's claim names that they do not have on Linux.
const OTHER_SYSTEMS: [&str; 8] = ["aix", "freebsd", "mac", "netbsd", "openbsd", "smartos", "solaris", "win_"];

/// By kind and module. A module without functions has all that its kind calls for.
static SALTS: LazyLock<HashMap<(Kind, &str), Vec<&str>>> = LazyLock::new(|| {
    let entry = |line: &'static str| {
        let mut words = line.split_whitespace();
        let word = words.next()?;
        Some(((KINDS.iter().find(|(_, known, _)| *known == word)?.0, words.next()?), words.collect()))
    };
    include_str!("salt-names.txt").lines().filter_map(entry).collect()
});

pub(crate) enum Provider {
    Own(String),
    Installed(String),
    /// Brine's Python host has it.
    Host,
    /// Salt has it, and is not installed.
    Absent,
}

pub(crate) struct Catalog {
    pub own: Vec<(Kind, Module)>,
    /// The folders of `salt` and of each `saltext`, if they may serve.
    packages: Vec<PathBuf>,
    pub has_salt: bool,
    may_fall_back: bool,
    installed: Mutex<HashMap<Kind, Arc<[Module]>>>,
}

pub(crate) fn kinds() -> impl Iterator<Item = Kind> {
    KINDS.into_iter().map(|(kind, ..)| kind)
}

fn modules_in(folder: &Path) -> Vec<Module> {
    let mut paths: Vec<_> =
        std::fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()).collect();
    paths.sort();
    let read = |path: PathBuf| {
        let path = if path.is_dir() { path.join("__init__.py") } else { path };
        let stem = stem_of(path.strip_prefix(folder).ok()?.to_str()?).filter(|_| path.is_file())?;
        Some(Module::read(path.to_string_lossy().into(), stem, &brine_files::read_whole(&path).ok()?))
    };
    paths.into_iter().filter_map(read).collect()
}

fn is_withheld(kind: Kind, module: &str) -> bool {
    WITHHELD.iter().any(|(own, names)| *own == kind && names.split(' ').any(|name| name == module))
        || kind == Kind::Runner && !SALTS.contains_key(&(kind, module))
}

impl Catalog {
    /// The first of `options` names the interpreter.
    pub(crate) fn new(options: &[&Options], trees: &[&dyn Files]) -> Self {
        let mut own: Vec<(Kind, Module)> = Vec::new();
        for kind in kinds() {
            let served = trees.iter().flat_map(|files| served_modules(*files, kind));
            let folders = options.iter().flat_map(|options| brine_python::own_folders(options, kind));
            for module in served.chain(folders.flat_map(|folder| modules_in(&folder))) {
                if !own.iter().any(|(other, earlier)| *other == kind && earlier.stem == module.stem) {
                    own.push((kind, module));
                }
            }
        }
        let interpreter = options.first().and_then(|options| brine_config::python::find(options).ok());
        let folders = interpreter.map(|path| brine_python::package_folders(&path)).unwrap_or_default();
        let extensions = folders.iter().flat_map(|folder| std::fs::read_dir(folder.join("saltext")));
        let mut packages: Vec<_> = extensions.flatten().flatten().map(|entry| entry.path()).collect();
        let salt =
            folders.iter().map(|folder| folder.join("salt")).find(|salt| salt.join("__init__.py").exists());
        let has_salt = salt.is_some();
        packages.extend(salt);
        let may_fall_back = options.first().is_some_and(|options| brine_python::allows_fallback(options));
        Self { own, packages, has_salt, may_fall_back, installed: Mutex::default() }
    }

    fn installed(&self, kind: Kind) -> Arc<[Module]> {
        let read = |package: &PathBuf| {
            let mut modules = modules_in(&package.join(brine_python::folder_name(kind)));
            modules.retain(|module| {
                !package.ends_with("salt")
                    || !OTHER_SYSTEMS.iter().any(|system| module.stem.starts_with(system))
                        && !module.names.iter().any(|name| is_withheld(kind, name))
            });
            modules
        };
        self.installed
            .lock()
            .entry(kind)
            .or_insert_with(|| self.packages.iter().flat_map(read).collect())
            .clone()
    }

    /// `name` is `module.function`.
    pub(crate) fn in_python(&self, kind: Kind, name: &str, reach: Reach) -> Option<Provider> {
        let (module, function) = name.split_once('.')?;
        let has = |one: &&Module| one.names.contains(module) && one.functions.contains(function);
        if let Some(own) = self.own.iter().filter(|(own, _)| *own == kind).map(|(_, one)| one).find(has) {
            return Some(Provider::Own(own.file.clone()));
        }
        if module == "py" && matches!(kind, Kind::Renderer | Kind::Template) {
            return Some(Provider::Host);
        }
        if reach == Reach::Own || !self.may_fall_back {
            return None;
        }
        if let Some(installed) = self.installed(kind).iter().find(has) {
            return Some(Provider::Installed(installed.file.clone()));
        }
        let functions = SALTS.get(&(kind, module)).filter(|_| !is_withheld(kind, module))?;
        (functions.is_empty() || functions.contains(&function)).then_some(Provider::Absent)
    }

    /// Every `module.function` of the modules that are `wanted`.
    pub(crate) fn python_names(
        &self,
        kind: Kind,
        reach: Reach,
        wanted: &dyn Fn(&str) -> bool,
    ) -> Vec<String> {
        let is_wide = reach == Reach::All && self.may_fall_back;
        let (installed, mut names) =
            (if is_wide { self.installed(kind) } else { Arc::default() }, Vec::new());
        for one in self.own.iter().filter(|(own, _)| *own == kind).map(|(_, one)| one).chain(&*installed) {
            for module in one.names.iter().filter(|module| wanted(module)) {
                names.extend(one.functions.iter().map(|function| format!("{module}.{function}")));
            }
        }
        for ((_, module), functions) in
            SALTS.iter().filter(|((own, module), _)| *own == kind && wanted(module))
        {
            names.extend(functions.iter().filter(|_| is_wide).map(|function| format!("{module}.{function}")));
        }
        names
    }

    /// For `module.function`. `natives` are for a suggestion.
    pub(crate) fn verdict(
        &self,
        kind: Kind,
        name: &str,
        is_native: bool,
        natives: &dyn Fn() -> Vec<&'static str>,
    ) -> Verdict {
        let (module, function) = name.split_once('.').unwrap_or((name, ""));
        match self.in_python(kind, name, Reach::for_name(is_native)) {
            Some(Provider::Own(file) | Provider::Installed(file)) => Verdict::python(format!("from {file}")),
            Some(Provider::Host) => Verdict::python("which needs no Salt"),
            Some(Provider::Absent) if self.has_salt => Verdict::python("from Salt"),
            Some(Provider::Absent) => Verdict::needs_salt(),
            None if is_native => Verdict::native(),
            None => {
                let is_salts =
                    SALTS.get(&(kind, module)).is_some_and(|all| all.is_empty() || all.contains(&function));
                let natives = natives();
                let most = |near: &str| if near.split('.').next() == Some(module) { 2 } else { 1 };
                let is_slip = |near: &&&str| strsim::osa_distance(name, near) <= most(near);
                let near = nearest(name, &natives).filter(is_slip);
                Verdict::unsupported(
                    Severity::Error,
                    match near.or_else(|| nearest(module, natives.iter().filter(|it| !it.contains('.')))) {
                        _ if is_salts && !self.may_fall_back => {
                            "only Salt has it, and python_fallback is off".into()
                        }
                        _ if is_salts => "only Salt's own daemons have it".into(),
                        Some(near) => format!("there is none of that name. Did you mean '{near}'?"),
                        None => "it is not in Brine, in Salt 3008 for Linux or in an extension here".into(),
                    },
                )
            }
        }
    }

    pub(crate) fn function(&self, name: &str) -> Verdict {
        let all = brine_job::functions();
        self.verdict(Kind::Module, name, all.contains_key(name), &|| all.keys().copied().collect())
    }

    pub(crate) fn state(&self, name: &str) -> Verdict {
        let all = brine_state::states();
        self.verdict(Kind::State, name, all.contains_key(name), &|| all.keys().copied().collect())
    }

    /// A runner, or a wheel function as `wheel.module.function`.
    pub(crate) fn runner(&self, name: &str) -> Verdict {
        use brine_client::runners::Kind as Runners;
        match name.strip_prefix("wheel.") {
            Some(name) if Runners::Wheel.functions().contains_key(name) => Verdict::native(),
            Some(_) => Verdict::unsupported(Severity::Error, "Brine has no such wheel function"),
            None => {
                let all = Runners::Runner.functions();
                let mut verdict = self
                    .verdict(Kind::Runner, name, all.contains_key(name), &|| all.keys().copied().collect());
                if verdict.note.starts_with("it is not in Brine") {
                    verdict.note = "Brine has no such runner, and loads few of Salt's".into();
                }
                verdict
            }
        }
    }

    /// For what is named by its module alone, such as a renderer.
    pub(crate) fn whole(&self, kind: Kind, module: &str, natives: &[&'static str]) -> Verdict {
        let function = KINDS.iter().find(|(known, ..)| *known == kind).map_or("", |(.., function)| function);
        self.verdict(kind, &format!("{module}.{function}"), natives.contains(&module), &|| natives.to_vec())
    }
}

fn served_modules(files: &dyn Files, kind: Kind) -> Vec<Module> {
    let (folder, mut modules) = (format!("_{}/", brine_python::folder_name(kind)), Vec::new());
    for env in files.environments().unwrap_or_default() {
        for path in files.list(&env, &folder).unwrap_or_default() {
            let read = || {
                let (stem, file) = (stem_of(path.strip_prefix(&folder)?)?, files.fetch(&env, &path).ok()??);
                Some(Module::read(file.to_string_lossy().into(), stem, &brine_files::read_whole(&file).ok()?))
            };
            modules.extend(read());
        }
    }
    modules
}
