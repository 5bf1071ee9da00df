//! Pillar: a minion's own, and the files that it is not given.

use std::path::Path;

use brine_config::{Role, SaltEnv, opt};
use brine_job::extension::{Kind, Reach};
use brine_value::{Dict, Result, Value, dict};

use super::Checker;
use crate::guard::{GIT, PYTHON};
use crate::report::{Severity, Spot};
use crate::site::{environments, named_entries};
use crate::subject::{Subject, inline};
use crate::{config, message};

/// External pillars that only read files and render them. `gpg` is held back where it decrypts.
const HARMLESS: [&str; 4] = ["file_tree", "gpg", "nodegroups", "stack"];

impl Checker<'_> {
    /// Compiles the subject's pillar, and gives it to the subject.
    pub(super) fn pillar(&mut self, subject: &mut Subject) -> Result<()> {
        let (site, source) = (self.site, self.source);
        let (options, mut kept) = (subject.pillar_options(source)?, Vec::<Value>::new());
        let mut lacking = Vec::new();
        for (name, settings) in named_entries(&options.get(opt::EXT_PILLAR)) {
            let is_native = config::EXT_PILLARS.contains(&&*name);
            let in_python = site.catalog.in_python(
                Kind::Pillar,
                &format!("{name}.ext_pillar"),
                Reach::for_name(is_native),
            );
            let needs = match &*name {
                _ if in_python.is_some() || !is_native => Some(PYTHON),
                _ if HARMLESS.contains(&&*name) => None,
                "git" => Some(GIT),
                "cmd_yaml" => Some("cmd.run_stdout"),
                _ => Some("cmd.run"),
            };
            match needs.filter(|word| !site.settings.allowed.has(word)) {
                None => kept.push(dict! { name => settings }.into()),
                Some(word) => {
                    self.report.withheld.insert(word.into());
                    lacking.push(format!("ext_pillar {name}"));
                }
            }
        }
        let options = options.with(&dict! { "ext_pillar" => kept })?;
        let overrides = self.given_pillar(subject)?;
        let (job, guard) = subject.job(site, &options, &source.files);
        job.pillar().update(&options.value("pillar").and_then(|own| own.to().ok()).unwrap_or_default());
        let compiled = brine_render::pillar::compile(&job.renderer(), &overrides, None);
        let pillar = compiled.unwrap_or_else(|error| dict! { "_errors" => vec![error.message] });
        let spot = self.option_spot("pillar_roots");
        lacking.extend(self.absorb(guard.take_trace(), &spot));
        subject.doubts.extend(lacking);
        let errors: Vec<String> = pillar.remove("_errors").unwrap_or_default().to()?;
        self.top_names(&job, true);
        for (text, place) in errors.iter().map(|error| message::of_render(error)) {
            if !self.report.has_said("top", &text) {
                self.fault(
                    "pillar",
                    &text,
                    place.unwrap_or_else(|| spot.clone()),
                    Severity::Error,
                    &subject.doubts,
                );
            }
        }
        if !errors.is_empty() {
            subject.doubts.push("pillar".into());
        }
        for duty in
            ["schedule", "mine_functions", "beacons"].into_iter().filter(|name| pillar.contains(*name))
        {
            let spot = self.key_in_pillar(duty).unwrap_or_else(|| spot.clone());
            config::duties(&dict! { duty => pillar.get(duty) }, Role::Minion, &spot, site, self.report);
        }
        subject.identity = subject.identity.with_pillar(&pillar);
        Ok(())
    }

    /// `--pillar`. A file is rendered as an SLS, as a formula's `pillar.example` must be.
    fn given_pillar(&mut self, subject: &mut Subject) -> Result<Dict> {
        let merged = Dict::new();
        for given in &self.site.settings.pillar {
            let (job, guard) = subject.job(self.site, &self.source.server, &self.source.files);
            let rendered = || job.renderer().local_sls(Path::new(given), &SaltEnv::base())?.data.to();
            let data = inline(given)
                .transpose()
                .unwrap_or_else(rendered)
                .map_err(|error| error.context("--pillar"))?;
            subject.doubts.extend(self.absorb(guard.take_trace(), &Spot::new(given, 0)));
            brine_value::merge::update(&merged, &data, false)?;
        }
        Ok(merged)
    }

    fn pillar_files(&self) -> Vec<(SaltEnv, String)> {
        let files = &self.source.pillar;
        let of = |env: SaltEnv| {
            files.list(&env, "").unwrap_or_default().into_iter().map(move |path| (env.clone(), path))
        };
        environments(&**files).into_iter().flat_map(of).filter(|(_, path)| path.ends_with(".sls")).collect()
    }

    /// Where a top-level key is written, if only one file has it. Merged pillar does not remember.
    fn key_in_pillar(&self, key: &str) -> Option<Spot> {
        let files = &self.source.pillar;
        let find = |(env, path): (SaltEnv, String)| {
            let text = String::from_utf8_lossy(&files.read(&env, &path).ok()??).into_owned();
            let line = text
                .lines()
                .position(|line| line.strip_prefix(key).is_some_and(|rest| rest.starts_with(':')))?;
            Some(Spot::new(self.name_of(files, &env, &path), line as u32 + 1))
        };
        let mut found = self.pillar_files().into_iter().filter_map(find);
        found.next().filter(|_| found.next().is_none())
    }

    /// Renders each pillar file alone. One that is meant for other minions may well not render for this one.
    pub(super) fn other_pillar(&mut self, subject: &Subject) -> Result<()> {
        let (files, options) = (&self.source.pillar, subject.pillar_options(self.source)?);
        for (env, path) in self.pillar_files() {
            let file = Spot::new(self.name_of(files, &env, &path), 0);
            let Some(is_plain) = self.scanned.get(&file.file).map(|scanned| scanned.is_plain) else {
                continue;
            };
            let (job, guard) = subject.job(self.site, &options, files);
            let name = path
                .strip_suffix("/init.sls")
                .or(path.strip_suffix(".sls"))
                .unwrap_or_default()
                .replace('/', ".");
            let rendered = job.renderer().sls(&env, &name);
            let doubts = [subject.doubts.clone(), self.absorb(guard.take_trace(), &file)].concat();
            let Err(error) = rendered else { continue };
            let (text, place) = message::of_render(&error.message);
            let severity = match text.starts_with("Jinja ") || text.starts_with("Problem running") {
                _ if is_plain => Severity::Error,
                true => Severity::Unchecked,
                false => Severity::Warning,
            };
            self.fault(
                "pillar",
                &text,
                place.map_or(file, |place| self.locate(files, place)),
                severity,
                &doubts,
            );
        }
        Ok(())
    }
}
