//! `pip.installed`

use brine_job::state;
use brine_os::accounts::User;
use brine_state::{Context, Plan, Report, State};
use brine_value::{Error, Result, Value};

use crate::python::pip::install::Install;
use crate::python::pip::{Packages, Pip, Whose};
use crate::python::requirement::Requirement;
use crate::python::version::{Stage, Version};
use crate::tool::Ran;

/// Makes sure that a Python package is installed: `name` or each of `pkgs`, with any conditions on its
/// version; or else the contents of `requirements` files, or an `editable` project.
#[state("pip.installed")]
struct Installed {
    name: String,
    pkgs: Option<Value>,
    pip_bin: Option<String>,

    repo: Option<Value>,
    #[flatten]
    install: Install,
}

#[derive(Default)]
struct Seen {
    before: Packages,
    needed: Vec<Requirement>,
    /// A line for each package that is as it should be.
    settled: Vec<String>,
}

impl Installed {
    fn wanted(&self) -> Result<Vec<String>> {
        let text = |package: &Value| match package.as_dict() {
            Some(pair) => {
                pair.entries().iter().map(|(name, versions)| format!("{name} {versions}")).collect()
            }
            None => package.to_string(),
        };
        match self.pkgs.as_ref().filter(|pkgs| pkgs.is_truthy()) {
            Some(Value::List(pkgs)) => Ok(pkgs.items().iter().map(text).collect()),
            Some(_) => Err(Error::execution("pkgs argument must be formatted as a list")),
            None => Ok(vec![self.name.clone()]),
        }
    }

    /// Whether pip alone knows which packages are meant.
    fn is_indirect(&self) -> bool {
        self.install.common.requirements().is_some() || self.install.editable().is_some()
    }

    fn pip<'a>(&self, cx: &'a Context) -> Result<Pip<'a>> {
        let whose = &self.install.common.whose;
        let bin_env = whose.bin_env.clone().or_else(|| self.pip_bin.clone());
        self.install.pip(cx.job(), &Whose { bin_env, ..whose.clone() }).map_err(|error| self.cannot(error))
    }

    fn cannot(&self, error: Error) -> Error {
        error.context(format_args!("Error installing '{}'", self.name))
    }

    fn survey(&self, cx: &Context) -> Result<Seen> {
        let pip = self.pip(cx)?;
        let (wanted, problems): (Vec<_>, Vec<_>) = self
            .wanted()?
            .iter()
            .filter(|_| !self.is_indirect())
            .map(|text| Requirement::parse(text))
            .partition(Result::is_ok);
        if !problems.is_empty() {
            let lines: Vec<_> =
                problems.into_iter().filter_map(Result::err).map(|error| error.message).collect();
            return Err(Error::execution(lines.join("\n")));
        }
        if let Some(user) = self
            .install
            .common
            .whose
            .user
            .as_ref()
            .filter(|user| !user.is_empty() && User::by_name(user).is_none())
        {
            return Err(Error::execution(format!("User {user} does not exist")));
        }
        self.install.dated.check_wheels(&pip)?;
        if self.is_indirect() {
            return Ok(Seen::default());
        }
        let mut seen =
            Seen { before: pip.packages().map_err(|error| self.cannot(error))?, ..Seen::default() };
        for package in wanted.into_iter().flatten() {
            match self.reason_to_leave(&pip, &package, &seen.before)? {
                Some(line) => seen.settled.push(line),
                None => seen.needed.push(package),
            }
        }
        Ok(seen)
    }

    fn reinstalls(&self) -> bool {
        self.install.force_reinstall || self.install.ignore_installed
    }

    fn reason_to_leave(
        &self,
        pip: &Pip<'_>,
        package: &Requirement,
        installed: &Packages,
    ) -> Result<Option<String>> {
        let found = package.name.as_ref().and_then(|name| installed.get_key_value(name));
        let Some((name, version)) =
            found.filter(|(_, version)| !self.reinstalls() && package.admits(version))
        else {
            return Ok(None);
        };
        let already = format!("Python package {} was already installed", package.text);
        if !self.install.upgrade {
            return Ok(Some(already));
        }
        // No index knows what an address holds now.
        if package.text.contains('/') && package.specifiers.is_empty() {
            return Ok(None);
        }
        let mut options = self.install.index.options()?;
        if package
            .specifiers
            .iter()
            .any(|specifier| specifier.stage().is_some_and(|stage| stage != Stage::Final))
        {
            options.push("--pre".into());
        }
        Ok(match pip.offered(name, options)?.into_iter().rfind(|(_, text)| package.admits(text)) {
            Some((best, _)) => (Some(best) <= Version::parse(version)).then_some(already),
            None => Some(format!(
                "Python package {name} was already installed and\nthe available upgrade doesn't fulfills the version \
                 requirements"
            )),
        })
    }

    /// A sentence about the requirements files and one about the editable project, for those that are given.
    fn about(&self, files: impl Fn(&Value) -> String, project: impl Fn(&Value) -> String) -> String {
        let sentences = self.install.common.requirements().map(files).into_iter();
        sentences.chain(self.install.editable().map(project)).collect::<Vec<_>>().join(" ")
    }

    fn forecast(&self, seen: &Seen) -> Result<Report> {
        if self.is_indirect() {
            return Ok(Report::pending(self.about(
                |files| format!("Requirements file '{files}' will be processed."),
                |project| format!("Package will be installed in editable mode (i.e. setuptools \"develop mode\") from {project}."),
            )));
        }
        if seen.needed.is_empty() {
            let also = if self.install.upgrade { " and up-to-date" } else { "" };
            return Ok(Report::success(
                seen.then(format!("All specified packages are already installed{also}")),
            ));
        }
        Ok(Report::pending(match self.wanted()?.as_slice() {
            [one] => format!("Python package {one} is set to be installed"),
            all => format!("Python package(s) set to be installed:\n{}", all.join("\n")),
        }))
    }

    fn failure(&self, seen: &Seen, ran: &Result<Ran>) -> String {
        let error = match ran {
            Ok(ran) => format!("Error: {} {}", ran.stdout, ran.stderr),
            Err(error) => format!("Error: {error}"),
        };
        if !self.is_indirect() {
            let names: Vec<_> = seen.needed.iter().map(|package| package.text.replace(',', ";")).collect();
            return seen.then(format!("Failed to install packages: {}. {error}", names.join(", ")));
        }
        let opening = self.about(
            |files| format!("Unable to process requirements file \"{files}\""),
            |project| format!("Unable to install from VCS checkout {project}."),
        );
        format!("{opening} {error}")
    }

    fn report_indirect(&self, output: &str, report: &mut Report) {
        // When pip is told to be quiet, there is no knowing.
        let has_installed =
            output.is_empty() || output.lines().any(|line| line.starts_with("Successfully installed"));
        if has_installed && self.install.common.requirements().is_some() {
            report.changes.insert("requirements", true);
        }
        if self.install.editable().is_some() {
            report.changes.insert("editable", true);
        }
        report.comment = self.about(
            |files| match has_installed {
                true => format!("Successfully processed requirements file {files}."),
                false => "Requirements were already installed.".to_owned(),
            },
            |project| format!("Package successfully installed from VCS checkout {project}."),
        );
    }

    fn report_packages(&self, seen: &Seen, after: &Packages, report: &mut Report) {
        let mut unseen = Vec::new();
        for Requirement { text, name, .. } in &seen.needed {
            let Some(name) = name else {
                report.changes.insert(format!("{text}==???"), "Installed");
                continue;
            };
            match after.get(name) {
                Some(version) if self.reinstalls() || text.contains('/') || seen.before.get(name) != Some(version) => {
                    report.changes.insert(format!("{name}=={version}"), "Installed");
                }
                Some(_) => {}
                None => unseen.push(format!(
                    "There was no error installing package '{text}' although it does not show when calling 'pip.freeze'."
                )),
            }
        }
        report.comment = seen.then(if unseen.is_empty() {
            "All packages were successfully installed".into()
        } else {
            unseen.join("\n")
        });
    }
}

impl Seen {
    /// The lines about settled packages, and then `last`.
    fn then(&self, last: String) -> String {
        self.settled.iter().cloned().chain([last]).collect::<Vec<_>>().join("\n")
    }
}

impl State for Installed {
    /// A failure is kept, so that it too is reported under the packages' names.
    type Seen = Result<Seen>;
    type Step = Seen;

    fn observe(&self, cx: &Context) -> Result<Self::Seen> {
        if self.repo.is_some() {
            tracing::warn!(
                "The 'repo' argument of pip.installed has no effect: give the address as the name"
            );
        }
        Ok(self.survey(cx))
    }

    fn plan(&self, seen: Self::Seen) -> Result<Plan<Seen>> {
        let plan = match seen {
            Ok(seen) if seen.needed.is_empty() && !self.is_indirect() => Plan::settled(self.forecast(&seen)?),
            Ok(seen) => {
                Plan { preview: self.forecast(&seen)?, steps: vec![seen], report: Report::success("") }
            }
            Err(error) => Plan::settled(Report::failure(error.message)),
        };
        for report in [&plan.preview, &plan.report] {
            report.extra.insert("name", self.wanted()?.join(";"));
        }
        Ok(plan)
    }

    fn apply(&self, seen: Seen, cx: &Context, report: &mut Report) -> Result<()> {
        let (pip, packages) = (self.pip(cx)?, seen.needed.iter().map(|package| package.text.clone()));
        match self.install.run(&pip, &packages.collect::<Vec<_>>(), true, Some(cx.saltenv())) {
            Ok(ran) if !ran.failed() && self.is_indirect() => self.report_indirect(&ran.stdout, report),
            Ok(ran) if !ran.failed() => self.report_packages(&seen, &pip.packages()?, report),
            failed => return Err(Error::execution(self.failure(&seen, &failed))),
        }
        Ok(())
    }
}
