//! Finding pip, running it, and asking it what is installed.

pub mod files;
mod functions;
mod install;
mod states;

use std::collections::BTreeMap;
use std::path::Path;

use brine_job::{Job, Parameters};
use brine_os::process::is_executable;
use brine_text::json;
use brine_value::{Dict, Error, Result, Value, dict};

use super::requirement::normalize;
use super::version::Version;
use crate::file::path::base_name;
use crate::tool::Ran;

/// The version of each package, by its normalized name.
pub type Packages = BTreeMap<String, String>;

const NO_CHECK: &str = "--disable-pip-version-check";

/// Which pip to run, as whom and where.
#[derive(Clone, Parameters)]
pub struct Whose {
    pub bin_env: Option<String>,
    pub user: Option<String>,
    pub cwd: Option<String>,
}

pub struct Pip<'a> {
    job: &'a Job,
    words: Vec<String>,
    /// Arguments for `cmd.run_all`, but for `env`.
    settings: Dict,
    env: Dict,
}

/// `bin_env` is a virtual environment, a Python or a pip.
fn locate(job: &Job, bin_env: Option<&str>) -> Result<Vec<String>> {
    let through = |python: String| vec![python, "-m".to_owned(), "pip".to_owned()];
    let Some(bin_env) = bin_env else {
        return brine_config::python::find(job.options())
            .map(|python| through(python.to_string_lossy().into_owned()));
    };
    let path = Path::new(bin_env);
    if path.is_dir() {
        let python = ["python", "bin/python", "bin/python3"].map(|name| path.join(name));
        let python = python.iter().find(|python| is_executable(python));
        let missing = || Error::execution(format!("Could not find a pip binary in virtualenv {bin_env}"));
        python.map(|python| through(python.to_string_lossy().into_owned())).ok_or_else(missing)
    } else if !is_executable(path) {
        Err(Error::execution(format!("Access denied to {bin_env}, could not find a pip binary")))
    } else if base_name(bin_env).contains("python") {
        Ok(through(bin_env.to_owned()))
    } else {
        Ok(vec![bin_env.to_owned()])
    }
}

impl Whose {
    pub fn pip<'a>(&self, job: &'a Job) -> Result<Pip<'a>> {
        let bin_env = self.bin_env.as_deref().filter(|path| !path.is_empty());
        let env = bin_env
            .filter(|path| Path::new(path).is_dir())
            .map(|path| ("VIRTUAL_ENV", path))
            .into_iter()
            .collect();
        let settings = dict! { "runas" => self.user.clone(), "cwd" => self.cwd.clone() };
        Ok(Pip { job, words: locate(job, bin_env)?, settings, env })
    }
}

impl Pip<'_> {
    /// Adds variables, and other arguments of `cmd.run_all`.
    fn with(self, env_vars: Option<&Value>, others: &Dict) -> Result<Self> {
        self.settings.update(others);
        self.settings.remove("python_shell");
        for variables in self.settings.remove("env").unwrap_or_default().to::<Vec<Dict>>()? {
            self.env.update(&variables);
        }
        if let Some(variables) = env_vars.filter(|variables| variables.is_truthy()) {
            let wrong = || Error::execution(format!("env_vars {variables} is not a dictionary"));
            self.env.update(variables.as_dict().ok_or_else(wrong)?);
        }
        Ok(self)
    }

    fn run(&self, arguments: impl IntoIterator<Item = impl Into<String>>) -> Result<Ran> {
        self.run_with(arguments, false)
    }

    fn run_with(
        &self,
        arguments: impl IntoIterator<Item = impl Into<String>>,
        may_fail: bool,
    ) -> Result<Ran> {
        let settings = dict! { "env" => &self.env, "ignore_retcode" => may_fail };
        settings.update(&self.settings);
        Ran::through_cmd(
            self.job,
            self.words.iter().cloned().chain(arguments.into_iter().map(Into::into)).collect(),
            &settings,
        )
    }

    pub fn version(&self) -> Result<String> {
        let banner = self.run(["--version"])?.output().unwrap_or_default();
        let version = banner.strip_prefix("pip ").and_then(|rest| rest.split(' ').next());
        version.map(str::to_owned).ok_or_else(|| Error::execution("Could not find a `pip` binary"))
    }

    /// Fails if `option`, which pip 10 dropped, cannot be used.
    pub fn check_old_option(&self, option: &str) -> Result<()> {
        let version = self.version()?;
        if Version::parse(&version) <= Version::parse("9.0.3") {
            return Ok(());
        }
        Err(Error::execution(format!(
            "The '{option}' option is only supported in pip between 1.4 and 9.0.3. The version of pip detected was \
             {version}."
        )))
    }

    pub fn freeze(&self) -> Result<Vec<String>> {
        Ok(self.run(["freeze", "--all", NO_CHECK])?.output()?.lines().map(str::to_owned).collect())
    }

    fn listing(&self, options: &[&str]) -> Result<Vec<Dict>> {
        let ran = self.run(["list", "--format=json", NO_CHECK].iter().chain(options).copied())?;
        // That there is no pip is the better explanation.
        let output = ran.output().or_else(|error| self.version().and(Err(error)))?;
        let line = output.lines().find(|line| line.starts_with('[')).unwrap_or_default();
        json::parse(line).map_err(|_| Error::execution(format!("Invalid JSON from pip: {output}")))?.to()
    }

    fn packages(&self) -> Result<Packages> {
        Ok(self
            .listing(&[])?
            .iter()
            .map(|about| (normalize(&field(about, "name")), field(about, "version")))
            .collect())
    }

    /// The packages that have a newer version, each with that version and its kind of file.
    fn upgrades(&self) -> Result<Vec<(String, String)>> {
        let describe = |about: &Dict| {
            (
                field(about, "name"),
                format!("{} [{}]", field(about, "latest_version"), field(about, "latest_filetype")),
            )
        };
        Ok(self.listing(&["--outdated"])?.iter().map(describe).collect())
    }

    /// Upgrades each of `names`, going on after a failure. Returns `result`, `comment` and `changes`.
    fn upgrade(&self, names: &[(String, String)]) -> Result<Dict> {
        let (old, mut succeeded, mut comment) = (self.packages()?, true, String::new());
        for (name, _) in names {
            let ran = self.run(["install", "-U", NO_CHECK, name])?;
            succeeded &= !ran.failed();
            comment += &ran.stderr;
        }
        let (new, changes) = (self.packages()?, Dict::new());
        for name in old.keys().chain(new.keys()).filter(|name| old.get(*name) != new.get(*name)) {
            let version = |packages: &Packages| packages.get(name).cloned().unwrap_or_default();
            changes.insert(name, dict! { "old" => version(&old), "new" => version(&new) });
        }
        Ok(dict! { "changes" => changes, "result" => succeeded, "comment" => comment })
    }

    /// The versions on offer, oldest first. `options` say where to look.
    fn offered(&self, name: &str, options: Vec<String>) -> Result<Vec<(Version, String)>> {
        let words = ["index", "versions", NO_CHECK].map(str::to_owned).into_iter().chain(options);
        let ran = self.run_with(words.chain(["--".to_owned(), name.to_owned()]), true)?;
        if ran.stderr.contains("unknown command") {
            return Err(Error::execution("Listing the versions of a package needs pip 21.2 or later"));
        }

        let listed =
            ran.stdout.lines().find_map(|line| line.strip_prefix("Available versions: ")).unwrap_or_default();
        let mut versions: Vec<_> =
            listed.split(", ").filter_map(|text| Some((Version::parse(text)?, text.to_owned()))).collect();
        versions.sort();
        Ok(versions)
    }
}

fn field(about: &Dict, name: &str) -> String {
    about.get_str(name).unwrap_or_default().to_string()
}
