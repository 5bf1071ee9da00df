//! The command lines of `pip install` and `pip uninstall`.

use std::path::Path;

use brine_config::{SaltEnv, opt};
use brine_job::{Job, Parameters};
use brine_value::{Dict, Error, FromValue, Result, Value};

use super::files::Staging;
use super::{NO_CHECK, Pip, Whose};
use crate::arguments::{comma_separated, texts};
use crate::source::default_env;
use crate::tool::Ran;

/// A list, or text with commas between its items.
#[derive(Default)]
pub struct Items(pub Vec<String>);

impl FromValue for Items {
    fn from_value(value: Value) -> Result<Self> {
        Ok(Self(if value.is_truthy() { comma_separated(&value) } else { Vec::new() }))
    }
}

#[derive(Default)]
struct Line(Vec<String>);

impl Line {
    fn flags<const N: usize>(&mut self, flags: [(&str, bool); N]) {
        self.0.extend(flags.into_iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| flag.to_owned()));
    }

    /// Joined by `=`, so that a value cannot be taken for an option.
    fn each<'a>(&mut self, option: &str, values: impl IntoIterator<Item = &'a String>) {
        self.0.extend(
            values.into_iter().filter(|value| !value.is_empty()).map(|value| format!("{option}={value}")),
        );
    }

    fn items(&mut self, option: &str, items: &Option<Items>) {
        self.each(option, items.iter().flat_map(|items| &items.0));
    }
}

/// What installing and removing both take.
#[derive(Parameters)]
pub struct Common {
    pub requirements: Option<Value>,
    #[flatten]
    pub whose: Whose,
    log: Option<String>,
    proxy: Option<Value>,
    timeout: Option<Value>,
    pub saltenv: Option<SaltEnv>,
    /// Output is returned when pip ends, terminal or not.
    #[default(false)]
    _use_vt: bool,
    extra_args: Option<Vec<Value>>,
}

impl Common {
    pub fn requirements(&self) -> Option<&Value> {
        self.requirements.as_ref().filter(|files| files.is_truthy())
    }

    /// The proxy goes in a variable, since its address may hold a password.
    pub fn pip<'a>(&self, job: &'a Job, whose: &Whose) -> Result<Pip<'a>> {
        let (pip, options) = (whose.pip(job)?, job.options());
        let (host, port) = (options.get(opt::PROXY_HOST), options.get(opt::PROXY_PORT));
        let (user, password) = (options.get(opt::PROXY_USERNAME), options.get(opt::PROXY_PASSWORD));
        let proxy = match &self.proxy {
            Some(proxy) if proxy.is_truthy() => Some(proxy.to_string()),
            Some(Value::Bool(false)) => None,
            _ if host.is_empty() || port == 0 => None,
            _ if user.is_empty() || password.is_empty() => Some(format!("http://{host}:{port}")),
            _ => Some(format!("http://{user}:{password}@{host}:{port}")),
        };
        pip.env.update(&proxy.map(|proxy| ("PIP_PROXY", proxy)).into_iter().collect());
        Ok(pip)
    }

    fn run(&self, pip: &Pip<'_>, mut line: Line, packages: &[String], env: Option<&SaltEnv>) -> Result<Ran> {
        let env = self.saltenv.as_ref().or(env).cloned().map_or_else(|| default_env(pip.job), Ok)?;
        let mut staging = Staging::new(pip.job, self.whose.user.as_deref());
        for file in self.requirements().map(comma_separated).unwrap_or_default() {
            line.each("--requirement", [&staging.stage(&file, &env)?]);
        }
        if let Some(log) = self.log.as_ref().filter(|log| Path::new(log).is_dir()) {
            return Err(Error::execution(format!("'{log}' is a directory. Use --log path_to_file")));
        }
        line.each("--log", &self.log);
        if let Some(timeout) =
            self.timeout.as_ref().filter(|timeout| timeout.is_truthy()).map(Value::to_string)
        {
            let wrong =
                |_| Error::value_error(format!("'{timeout}' is not a valid timeout, must be an integer"));
            timeout.parse::<u64>().map_err(wrong)?;
            line.each("--timeout", [&timeout]);
        }
        for argument in self.extra_args.iter().flatten() {
            line.0.extend(extra_words(argument)?);
        }
        line.flags([("--", packages.iter().any(|package| package.starts_with('-')))]);
        pip.run(line.0.iter().chain(packages))
    }

    pub(in crate::python) fn uninstall(
        &self,
        pip: &Pip<'_>,
        packages: &[String],
        env: Option<&SaltEnv>,
    ) -> Result<Ran> {
        self.run(pip, Line(vec!["uninstall".into(), "-y".into()]), packages, env)
    }
}

/// One of `extra_args`: a word, or an option with its value.
fn extra_words(argument: &Value) -> Result<Vec<String>> {
    let Some(pairs) = argument.as_dict() else { return Ok(texts(argument)) };
    let mut words = Vec::new();
    for (option, value) in pairs.entries().iter() {
        words.push(option.to_string());
        words.push(value.to().map_err(|_| Error::type_error(format!("Too many levels in: {option}")))?);
    }
    Ok(words)
}

/// Where packages are looked for.
#[derive(Parameters)]
pub struct Index {
    index_url: Option<String>,
    extra_index_url: Option<String>,
    find_links: Option<Items>,
    #[default(false)]
    no_index: bool,
    #[default(false)]
    pub pre_releases: bool,
    cert: Option<String>,
    trusted_host: Option<Items>,
}

fn is_url(text: &str) -> bool {
    ["http://", "https://", "ftp://", "file:"].iter().any(|scheme| text.starts_with(scheme))
}

impl Index {
    pub fn options(&self) -> Result<Vec<String>> {
        let mut links = self.find_links.iter().flat_map(|links| &links.0);
        if let Some(link) = links.find(|link| !is_url(link) && !Path::new(link).exists()) {
            return Err(Error::execution(format!("'{link}' is not a valid URL or path")));
        }
        for url in self.index_url.iter().chain(&self.extra_index_url).filter(|url| !url.is_empty()) {
            if self.no_index {
                return Err(Error::execution(
                    "'no_index' and ('index_url' or 'extra_index_url') are mutually exclusive.",
                ));
            }
            if !is_url(url) {
                return Err(Error::execution(format!("'{url}' is not a valid URL")));
            }
        }
        let mut line = Line::default();
        line.items("--find-links", &self.find_links);
        line.items("--trusted-host", &self.trusted_host);
        line.each("--index-url", &self.index_url);
        line.each("--extra-index-url", &self.extra_index_url);
        line.each("--cert", &self.cert);
        line.flags([("--no-index", self.no_index), ("--pre", self.pre_releases)]);
        Ok(line.0)
    }
}

/// Options that only old versions of pip know. They are passed on, and pip refuses those that it has dropped.
#[derive(Parameters)]
pub struct Dated {
    #[default(false)]
    use_wheel: bool,
    #[default(false)]
    no_use_wheel: bool,
    mirrors: Option<Items>,
    build: Option<String>,
    download: Option<String>,
    #[default(false)]
    no_install: bool,
    #[default(false)]
    no_download: bool,
    global_options: Option<Items>,
    install_options: Option<Items>,
    #[default(false)]
    allow_all_external: bool,
    allow_external: Option<Items>,
    allow_unverified: Option<Items>,
    #[default(false)]
    process_dependency_links: bool,
}

impl Dated {
    /// Fails if an option about wheels is set that this pip does not know.
    pub fn check_wheels(&self, pip: &Pip<'_>) -> Result<()> {
        let options = [("use_wheel", self.use_wheel), ("no_use_wheel", self.no_use_wheel)];
        options.into_iter().filter(|(_, is_set)| *is_set).try_for_each(|(name, _)| pip.check_old_option(name))
    }

    fn add_to(&self, line: &mut Line, pip: &Pip<'_>) -> Result<()> {
        if self.mirrors.as_ref().is_some_and(|mirrors| !mirrors.0.is_empty()) {
            return Err(Error::execution(
                "pip >= 7.0.0 does not support mirror argument: use index_url and/or extra_index_url instead",
            ));
        }
        match self.check_wheels(pip) {
            Ok(()) => line.flags([("--use-wheel", self.use_wheel), ("--no-use-wheel", self.no_use_wheel)]),
            Err(error) => tracing::error!("{error} This option will be ignored."),
        }
        line.each("--build", &self.build);
        line.each("--download", &self.download);
        line.items("--global-option", &self.global_options);
        line.items("--install-option", &self.install_options);
        line.items("--allow-external", &self.allow_external);
        line.items("--allow-unverified", &self.allow_unverified);
        line.flags([
            ("--no-install", self.no_install),
            ("--no-download", self.no_download),
            ("--allow-all-external", self.allow_all_external),
            ("--process-dependency-links", self.process_dependency_links),
        ]);
        Ok(())
    }
}

#[derive(Parameters)]
pub struct Install {
    #[flatten]
    pub common: Common,
    #[flatten]
    pub index: Index,
    pub editable: Option<Value>,
    target: Option<String>,
    source: Option<String>,
    #[default(false)]
    pub upgrade: bool,
    #[default(false)]
    pub force_reinstall: bool,
    #[default(false)]
    pub ignore_installed: bool,
    exists_action: Option<String>,
    #[default(false)]
    no_deps: bool,
    no_binary: Option<Items>,
    #[default(false)]
    no_cache_dir: bool,
    cache_dir: Option<String>,
    download_cache: Option<String>,
    env_vars: Option<Value>,
    #[flatten]
    pub dated: Dated,
    #[kwargs]
    others: Dict,
}

impl Install {
    pub fn editable(&self) -> Option<&Value> {
        self.editable.as_ref().filter(|projects| projects.is_truthy())
    }

    pub fn pip<'a>(&self, job: &'a Job, whose: &Whose) -> Result<Pip<'a>> {
        self.common.pip(job, whose)?.with(self.env_vars.as_ref(), &self.others)
    }

    pub(in crate::python) fn run(
        &self,
        pip: &Pip<'_>,
        packages: &[String],
        skip_version_check: bool,
        env: Option<&SaltEnv>,
    ) -> Result<Ran> {
        let editable = self.editable().map(comma_separated).unwrap_or_default();
        let is_named = |project: &String| {
            project == "."
                || project.starts_with('/')
                || project.starts_with("file://")
                || project.contains("egg=")
        };
        if !editable.iter().all(is_named) {
            return Err(Error::execution("You must specify an egg for this editable"));
        }
        let action = self.exists_action.as_ref().map(|action| action.to_lowercase());
        if let Some(action) = action.as_deref().filter(|action| !["s", "i", "w", "b", ""].contains(action)) {
            return Err(Error::execution(format!(
                "The exists_action pip option only supports the values s, i, w, and b. '{action}' is not valid."
            )));
        }
        let mut line = Line(vec!["install".into()]);
        line.0.extend(self.index.options()?);
        self.dated.add_to(&mut line, pip)?;
        let usual_target =
            std::env::var("VENV_PIP_TARGET").ok().filter(|_| self.common.whose.bin_env.is_none());
        line.each("--target", self.target.as_ref().or(usual_target.as_ref()));
        line.each("--editable", &editable);
        line.each("--src", &self.source);
        line.each("--exists-action", &action);
        line.each("--cache-dir", self.download_cache.as_ref().or(self.cache_dir.as_ref()));
        line.items("--no-binary", &self.no_binary);
        line.flags([
            ("--upgrade", self.upgrade),
            ("--force-reinstall", self.force_reinstall),
            ("--ignore-installed", self.ignore_installed),
            ("--no-deps", self.no_deps),
            ("--no-cache-dir", self.no_cache_dir),
            (NO_CHECK, skip_version_check),
        ]);
        self.common.run(pip, line, packages, env)
    }
}
