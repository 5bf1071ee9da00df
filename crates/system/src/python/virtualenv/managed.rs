//! `virtualenv.managed`

use std::path::Path;

use brine_job::state;
use brine_state::{Context, Plan, Report, State};
use brine_value::{Args, Dict, Error, Result, Value, dict};

use super::{Recipe, python_of};
use crate::arguments::comma_separated;
use crate::python::pip::files::not_found;
use crate::python::pip::{Pip, Whose};
use crate::source::Source;
use crate::tool::Ran;

/// The arguments of `pip.install` that this state takes with `pip_` before them.
const PREFIXED: [&str; 7] = [
    "download",
    "download_cache",
    "exists_action",
    "ignore_installed",
    "upgrade",
    "no_cache_dir",
    "cache_dir",
];

/// Makes sure that there is a virtual environment at `name`, and installs `requirements` and `pip_pkgs`
/// in it. Other arguments go to `pip.install`; `pip_upgrade`, `pip_exists_action`, `pip_ignore_installed`,
/// `pip_cache_dir`, `pip_no_cache_dir`, `pip_download` and `pip_download_cache` go without their `pip_`.
#[state("virtualenv.managed", "virtualenv.manage")]
struct Managed {
    name: String,
    requirements: Option<Value>,
    pip_pkgs: Option<Value>,
    #[flatten]
    recipe: Recipe,
    #[kwargs]
    for_pip: Dict,
}

enum Seen {
    Missing,
    Present,
    /// It is to be cleared, and this is what it holds.
    Doomed(Dict),
}

enum Step {
    /// With the changes that come of clearing what was there.
    Create(Dict),
    Install,
}

impl Managed {
    fn pip<'a>(&self, cx: &'a Context) -> Result<Pip<'a>> {
        Whose { bin_env: Some(self.name.clone()), user: self.recipe.user.clone(), cwd: None }.pip(cx.job())
    }

    /// What `python -V` puts on standard error, which since Python 3.4 is nothing.
    fn banner(&self, cx: &Context) -> Result<String> {
        let settings = dict! { "runas" => self.recipe.user.clone() };
        Ok(Ran::through_cmd(cx.job(), vec![python_of(&self.name), "-V".into()], &settings)?.stderr)
    }

    fn create(&self, cx: &Context, cleared: &Dict, report: &mut Report) -> Result<()> {
        let shared = ["env", "umask"].into_iter().filter_map(|name| Some((name, self.for_pip.get(name)?)));
        let ran = self.recipe.create(cx.job(), &self.name, &shared.collect());
        let ran = ran.map_err(|error| error.context("Failed to create virtualenv"))?;
        if ran.failed() {
            return Err(Error::execution(ran.stdout + &ran.stderr));
        }
        report.changes.update(cleared);
        report.changes.insert("new", self.banner(cx)?);
        Ok(())
    }

    fn install(&self, cx: &Context, report: &mut Report) -> Result<()> {
        let pip = self.pip(cx)?;
        let mut old_options =
            ["use_wheel", "no_use_wheel"].into_iter().filter(|name| self.for_pip.flag(name));
        old_options.try_for_each(|name| pip.check_old_option(name))?;
        let arguments = dict! { "saltenv" => cx.saltenv().to_string(), "disable_version_check" => true };
        arguments.update(&self.for_pip);
        for name in PREFIXED {
            if let Some(value) = arguments.remove(&format!("pip_{name}")) {
                arguments.insert(name, value);
            }
        }
        let args = Args::new([self.pip_pkgs.clone(), self.requirements.clone()]).with_all(&arguments);
        let args = args.with("bin_env", &self.name).with("user", self.recipe.user.clone());
        let before = pip.freeze()?;
        let ran = Ran::from(&cx.job().call("pip.install", args)?.to()?);
        let after = pip.freeze()?;
        if before != after {
            report.changes.insert(
                "packages",
                dict! { "new" => only_in(&after, &before), "old" => only_in(&before, &after) },
            );
        }
        if ran.failed() {
            return Err(Error::execution(format!("{}\n{}\n{}", report.comment, ran.stdout, ran.stderr)));
        }
        Ok(())
    }
}

/// A list, or empty text for none.
fn only_in(these: &[String], others: &[String]) -> Value {
    let lines: Vec<_> = these.iter().filter(|line| !others.contains(line)).collect();
    if lines.is_empty() { "".into() } else { lines.into() }
}

impl State for Managed {
    type Seen = Seen;
    type Step = Step;

    fn observe(&self, cx: &Context) -> Result<Seen> {
        for file in
            self.requirements.iter().flat_map(comma_separated).filter(|file| file.starts_with("salt://"))
        {
            Source::new(&file, cx.saltenv())?.mode(cx.job())?.ok_or_else(|| not_found(&file))?;
        }
        Ok(match Path::new(&python_of(&self.name)).exists() {
            false => Seen::Missing,
            true if self.recipe.clear => Seen::Doomed(
                dict! { "cleared_packages" => self.pip(cx)?.freeze()?, "old" => self.banner(cx)? },
            ),
            true => Seen::Present,
        })
    }

    fn plan(&self, seen: Seen) -> Result<Plan<Step>> {
        let say = |result, words: &str| Report::new(result, format!("Virtualenv {} is {words}", self.name));
        let made = if self.recipe.clear { "Cleared existing virtualenv" } else { "Created new virtualenv" };
        let (mut steps, preview, comment) = match seen {
            Seen::Present => (Vec::new(), say(Some(true), "already created"), "virtualenv exists"),
            Seen::Missing => (vec![Step::Create(Dict::new())], say(None, "set to be created"), made),
            Seen::Doomed(held) => {
                (vec![Step::Create(held.clone())], say(None, "set to be cleared").with_changes(held), made)
            }
        };
        if self.requirements.iter().chain(&self.pip_pkgs).any(Value::is_truthy) {
            steps.push(Step::Install);
        }
        Ok(Plan { steps, preview, report: Report::success(comment) })
    }

    fn apply(&self, step: Step, cx: &Context, report: &mut Report) -> Result<()> {
        match step {
            Step::Create(cleared) => self.create(cx, &cleared, report),
            Step::Install => self.install(cx, report),
        }
    }
}
