//! The user's own Python.

use brine_job::extension::Kind;

use super::Checker;
use crate::report::{Severity, Sort, Spot, Verdict};

/// Folders that Salt loads from, and Brine only copies.
const NOT_RUN: [&str; 14] = [
    "_auth",
    "_cache",
    "_clouds",
    "_engines",
    "_executors",
    "_fileserver",
    "_log_handlers",
    "_matchers",
    "_output",
    "_queues",
    "_sdb",
    "_thorium",
    "_tokens",
    "_wheel",
];

impl Checker<'_> {
    pub(super) fn extensions(&mut self) {
        let catalog = &self.site.catalog;
        for (kind, module) in &catalog.own {
            let (spot, name) = (
                Spot::new(&module.file, 0),
                format!("_{}/{}", brine_python::folder_name(*kind), module.stem),
            );
            self.report.note(
                Sort::Extension,
                &name,
                Verdict::python(format!("from {}", module.file)),
                spot.clone(),
                true,
            );
            for (line, import) in
                module.imports.iter().filter(|(_, name)| !catalog.has_salt && !brine_python::shim_has(name))
            {
                let text =
                    format!("import {import} needs Salt's Python package, which is not installed here");
                self.report.find(Severity::Warning, "python", text, spot.at(*line));
            }
            for (line, name) in &module.calls {
                let (sort, verdict) = match kind {
                    Kind::Runner => (Sort::Runner, catalog.runner(name)),
                    _ => (Sort::Function, catalog.function(name)),
                };
                self.report.note(sort, name, verdict, spot.at(*line), false);
            }
        }
        let files = &self.source.files;
        for (env, folder) in
            self.source.environments().iter().flat_map(|env| NOT_RUN.map(|folder| (env, folder)))
        {
            for path in files.list(env, &format!("{folder}/")).unwrap_or_default() {
                let Some(name) = path.strip_suffix(".py").filter(|name| !name.ends_with("__init__")) else {
                    continue;
                };
                let verdict =
                    Verdict::unsupported(Severity::Warning, "Brine runs no extensions of this kind");
                let spot = Spot::new(self.name_of(files, env, &path), 0);
                self.report.note(Sort::Extension, name, verdict, spot, true);
            }
        }
    }
}
