//! Making virtual environments, and asking their Pythons where things are.

mod managed;

use std::path::Path;

use brine_job::{Job, Parameters, function};
use brine_os::process::which;
use brine_value::{Dict, Error, Result, Value, dict};

use super::system_python;
use crate::arguments::comma_separated;
use crate::file::path::base_name;
use crate::file::tree;
use crate::tool::Ran;

/// How an environment is made.
#[derive(Parameters)]
struct Recipe {
    venv_bin: Option<String>,
    #[default(false)]
    system_site_packages: bool,
    /// It has meant nothing since virtualenv 1.10.
    #[default(false)]
    _distribute: bool,
    #[default(false)]
    clear: bool,
    python: Option<String>,
    extra_search_dir: Option<Value>,
    never_download: Option<bool>,
    prompt: Option<String>,
    #[default(false)]
    pip: bool,
    symlinks: Option<bool>,
    upgrade: Option<bool>,
    user: Option<String>,
    #[default(false)]
    _use_vt: bool,
}

fn is_python(program: &str) -> bool {
    let name = base_name(program).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    name == "python" || name == "pypy"
}

fn find_python(python: &str) -> Result<String> {
    which(python)
        .map(|_| python.to_owned())
        .ok_or_else(|| Error::execution(format!("Cannot find requested python ({python}).")))
}

fn python_of(venv: &str) -> String {
    Path::new(venv).join("bin/python").to_string_lossy().into_owned()
}

impl Recipe {
    fn maker(&self, job: &Job) -> String {
        let configured = || job.pillar().get("venv_bin").or_else(|| job.options().value("venv_bin"));
        let chosen = self
            .venv_bin
            .clone()
            .or_else(|| configured().filter(Value::is_truthy).map(|name| name.to_string()));
        let found = || which("virtualenv").map(|path| path.to_string_lossy().into_owned());
        chosen.or_else(found).unwrap_or_else(|| "venv".to_owned())
    }

    /// The program and its options: `virtualenv`, or Python's own `venv`.
    fn command(&self, maker: &str) -> Result<Vec<String>> {
        let python = self.python.as_deref().filter(|python| !python.trim().is_empty());
        let search = self.extra_search_dir.as_ref().filter(|folders| folders.is_truthy());
        let refuse = |name: &str, is_given: bool| match is_given {
            false => Ok(()),
            true => Err(Error::execution(format!(
                "The `{name}`(`--{}`) option is not supported by '{maker}'",
                name.replace('_', "-")
            ))),
        };
        let through = |python: String| vec![python, "-m".to_owned(), "venv".to_owned()];
        let mut words = match python {
            _ if maker == "venv" => through(python.map_or_else(system_python, find_python)?),
            None if is_python(maker) => through(find_python(maker)?),
            Some(_) if is_python(maker) => {
                return Err(Error::execution(
                    "Pass the target interpreter either as `venv_bin` or as `python`, not both.",
                ));
            }
            _ if which(maker).is_none() => {
                return Err(Error::execution(format!(
                    "'{maker}' is not available: install the 'virtualenv' package"
                )));
            }
            _ => vec![maker.to_owned()],
        };
        if is_python(maker) || base_name(maker).contains("venv") {
            refuse("python", python.is_some() && maker != "venv")?;
            refuse("extra_search_dir", search.is_some())?;
            refuse("never_download", self.never_download.is_some())?;
        } else {
            refuse("upgrade", self.upgrade.is_some())?;
            refuse("symlinks", self.symlinks.is_some())?;
            words.extend(python.map(find_python).transpose()?.map(|python| format!("--python={python}")));
            words.extend(
                search
                    .into_iter()
                    .flat_map(comma_separated)
                    .map(|folder| format!("--extra-search-dir={folder}")),
            );
        }
        words.extend(
            self.prompt
                .iter()
                .filter(|prompt| !prompt.trim().is_empty())
                .map(|prompt| format!("--prompt={prompt}")),
        );
        let flags = [
            ("--never-download", self.never_download == Some(true)),
            ("--download", self.never_download == Some(false)),
            ("--upgrade", self.upgrade == Some(true)),
            ("--symlinks", self.symlinks == Some(true)),
            ("--clear", self.clear),
            ("--system-site-packages", self.system_site_packages),
        ];
        words.extend(flags.into_iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| flag.to_owned()));
        Ok(words)
    }

    /// `others` are further arguments of `cmd.run_all`. A new folder does not outlive a failure.
    fn create(&self, job: &Job, path: &str, others: &Dict) -> Result<Ran> {
        let mut words = self.command(&self.maker(job))?;
        words.push(if path.starts_with('-') { format!("./{path}") } else { path.to_owned() });
        let settings = dict! { "runas" => self.user.clone() };
        settings.update(others);
        // A relative path starts at the child's folder, not at ours.
        let folder = Some(Path::new(path)).filter(|folder| folder.is_absolute());
        let new_folder = folder.filter(|folder| folder.symlink_metadata().is_err());
        let ran = Ran::through_cmd(job, words, &settings)?;
        if ran.failed() {
            new_folder.map(tree::remove).transpose()?;
        } else if self.pip && folder.is_some_and(|folder| !folder.join("bin/pip").exists()) {
            return Ran::through_cmd(
                job,
                vec![python_of(path), "-m".into(), "ensurepip".into(), "--default-pip".into()],
                &settings,
            );
        }
        Ok(ran)
    }
}

/// Makes a virtual environment with `venv_bin`: by default `virtualenv`, or Python's `venv` where that
/// is missing. Returns the program's output and exit status.
#[function("virtualenv.create", example = "/srv/venv python=python3.12")]
fn create(job: &Job, path: String, #[flatten] recipe: Recipe, #[kwargs] kwargs: Dict) -> Result<Dict> {
    recipe.create(job, &path, &kwargs).map(Dict::from)
}

/// Returns the numbers of the version of a `virtualenv` program.
#[function("virtualenv.virtualenv_ver", example = "virtualenv")]
fn virtualenv_ver(
    job: &Job,
    venv_bin: String,
    user: Option<String>,
    #[kwargs] kwargs: Dict,
) -> Result<Value> {
    kwargs.insert("runas", user);
    let banner = Ran::through_cmd(job, vec![venv_bin.clone(), "--version".into()], &kwargs)?.output()?;
    let version = banner.split_whitespace().find(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    let version = version.and_then(|word| word.split(|c: char| !c.is_ascii_digit() && c != '.').next());
    let version = version.ok_or_else(|| {
        Error::execution(format!("Unable to get the virtualenv version output using '{venv_bin}'"))
    })?;
    Ok(Value::tuple(version.split('.').filter_map(|number| number.parse::<i64>().ok()).map(Value::from)))
}

/// Runs fixed code in an environment's Python. The user's words reach it as arguments.
fn ask(job: &Job, venv: &str, code: &str, arguments: &[&str]) -> Result<String> {
    let python = python_of(venv);
    if !Path::new(&python).exists() {
        return Err(Error::execution(format!(
            "Path '{venv}' does not appear to be a virtualenv: '{python}' not found."
        )));
    }
    let words = [&python, "-c", code].into_iter().chain(arguments.iter().copied()).map(str::to_owned);
    Ran::through_cmd(job, words.collect(), &Dict::new())?.output()
}

/// Returns the folder that an environment's packages are installed in.
#[function("virtualenv.get_site_packages", example = "/srv/venv")]
fn get_site_packages(job: &Job, venv: String) -> Result<String> {
    ask(job, &venv, "import sysconfig; print(sysconfig.get_paths()['purelib'])", &[])
}

/// Returns the folder that holds an installed distribution.
#[function("virtualenv.get_distribution_path", example = "/srv/venv flask")]
fn get_distribution_path(job: &Job, venv: String, distribution: String) -> Result<String> {
    let code = "import sys, importlib.metadata as m; print(m.distribution(sys.argv[1]).locate_file(''))";
    ask(job, &venv, code, &[&distribution])
}

const RESOURCE: &str = "import sys, importlib.resources as r; it = r.files(sys.argv[1]) / sys.argv[2]";

/// Returns the path of a file that is part of an installed package.
#[function("virtualenv.get_resource_path", example = "/srv/venv myapp data/schema.sql")]
fn get_resource_path(job: &Job, venv: String, package: String, resource: String) -> Result<String> {
    ask(job, &venv, &format!("{RESOURCE}; print(it)"), &[&package, &resource])
}

/// Returns the contents of a file that is part of an installed package, as Python writes bytes.
#[function("virtualenv.get_resource_content", example = "/srv/venv myapp data/schema.sql")]
fn get_resource_content(job: &Job, venv: String, package: String, resource: String) -> Result<String> {
    ask(job, &venv, &format!("{RESOURCE}; print(it.read_bytes())"), &[&package, &resource])
}
