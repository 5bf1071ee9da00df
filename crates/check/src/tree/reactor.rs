//! The reactor's files. They are written for events that only a running fleet has.

use std::path::Path;

use brine_config::SaltEnv;
use brine_files::SaltUrl;
use brine_render::Document;
use brine_text::fnmatch;
use brine_value::{Dict, Value, dict};

use super::scan::{Role, Shelf};
use super::{Checker, Nature};
use crate::message;
use crate::report::{Severity, Sort, Spot, Verdict};
use crate::site::named_entries;
use crate::subject::Subject;

pub(super) fn is_reaction(declared: &str) -> bool {
    matches!(
        declared.split('.').collect::<Vec<_>>()[..],
        ["local" | "cmd" | "caller" | "runner" | "wheel", _, _]
    )
}

impl Checker<'_> {
    pub(super) fn reaction(&mut self, declared: &str, spot: Spot, is_reached: bool) {
        let catalog = &self.site.catalog;
        let (sort, name, verdict) = match declared.split_once('.') {
            Some(("local" | "cmd" | "caller", name)) => (Sort::Function, name, catalog.function(name)),
            Some(("runner", name)) => (Sort::Runner, name, catalog.runner(name)),
            Some(("wheel", _)) => (Sort::Runner, declared, catalog.runner(declared)),
            _ => (
                Sort::Function,
                declared,
                Verdict::unsupported(
                    Severity::Error,
                    "a reaction starts with local, runner, wheel or caller",
                ),
            ),
        };
        self.report.note(sort, name, verdict, spot, is_reached);
    }

    /// The files that the `reactor` option names.
    pub(super) fn reactor(&mut self, subject: &Subject) {
        let (spot, mut rules) =
            (self.option_spot("reactor"), self.source.server.value("reactor").unwrap_or_default());
        if let Some(path) = rules.as_str().map(Path::new) {
            let read = brine_files::read_whole(path).and_then(|bytes| {
                Ok(brine_yaml::load(&brine_text::codec::source_text(&bytes)?, brine_yaml::Dicts::Plain)?)
            });
            rules = read.unwrap_or_else(|error| {
                self.report.find(
                    Severity::Error,
                    "reactor",
                    message::of_render(&error.message).0,
                    spot.clone(),
                );
                Value::None
            });
        }
        for (tag, references) in named_entries(&rules) {
            if !references.is_truthy() {
                self.report.find(
                    Severity::Error,
                    "reactor",
                    format!("The reactor's entry '{tag}' has no list of files"),
                    spot.clone(),
                );
            }
            for (reference, _) in named_entries(&references) {
                let found = self.reactor_files(&reference);
                if found.is_empty() {
                    let is_unsure = self.source.is_partial && reference.starts_with("salt://");
                    let severity = if is_unsure { Severity::Unchecked } else { Severity::Error };
                    self.report.find(severity, "reactor", format!("There is no {reference}"), spot.clone());
                }
                found.iter().for_each(|(env, path, name)| self.reactor_file(subject, &tag, env, path, name));
            }
        }
    }

    /// Each with its environment, its path on this host and its name in the report.
    fn reactor_files(&self, reference: &str) -> Vec<(SaltEnv, std::path::PathBuf, String)> {
        let (files, base) = (&self.source.files, SaltEnv::base());
        if let Ok(Some(url)) = SaltUrl::parse(reference) {
            let (env, local) = (url.env_or(&base), files.fetch(url.env_or(&base), &url.path).ok().flatten());
            return Vec::from_iter(
                local.map(|local| (env.clone(), local, self.name_of(files, env, &url.path))),
            );
        }
        let paths: Vec<std::path::PathBuf> = match fnmatch::has_wildcards(reference) {
            true => glob::glob(reference).into_iter().flatten().flatten().collect(),
            false => vec![reference.into()],
        };
        let found = paths.into_iter().filter(|path| path.is_file());
        found.map(|path| (base.clone(), path.clone(), path.to_string_lossy().into())).collect()
    }

    pub(super) fn reactor_file(
        &mut self,
        subject: &Subject,
        tag: &str,
        env: &SaltEnv,
        path: &Path,
        name: &str,
    ) {
        let (files, file) = (&self.source.files, Spot::new(name, 0));
        let (job, guard) = subject.job(self.site, &self.source.server, files);
        let (renderer, bytes) = (job.renderer(), brine_files::read_whole(path));
        if !self.scanned.contains_key(name) {
            let shelf = Shelf { files, renderer: &renderer, env, is_pillar: false };
            self.scan_bytes(&shelf, name, bytes.clone().map(Into::into), Role::Sls);
        }
        let Some(scanned) = self.scanned.get_mut(name) else { return };
        (scanned.nature, scanned.sls) = (Nature::Reactions, None);
        let id = subject.identity.id();
        let data =
            dict! { "id" => id, "act" => "pend", "fun" => "test.ping", "jid" => "1", "data" => Dict::new() };
        let (context, bytes) =
            (dict! { "tag" => tag.replace('*', id), "data" => data }, bytes.unwrap_or_default());
        let rendered =
            renderer.document_sls(&Document { context: Some(&context), ..Document::new(name, &bytes, env) });
        self.absorb(guard.take_trace(), &file);
        let doubts = ["event".to_owned()];
        let sls = match rendered {
            Ok(sls) => sls,
            // A template that wants more of the event than this one has is no fault of the file's.
            Err(error) => {
                let (text, place) = message::of_render(&error.message);
                let spot = place.map_or(file, |place| self.locate(files, place));
                return self.fault("reactor", &text, spot, Severity::Error, &doubts);
            }
        };
        for (id, body) in named_entries(&sls.data) {
            for (declared, arguments) in named_entries(&body) {
                let spot = sls.origin.place(&[&id, &declared]).as_ref().map_or(file.clone(), Spot::from);
                let arguments = named_entries(&arguments);
                // In the older form, the function is an item of the list.
                let function = arguments.iter().find(|(name, value)| value.is_none() && name.contains('.'));
                let declared = function
                    .filter(|_| !declared.contains('.'))
                    .map_or(declared.clone(), |(it, _)| format!("{declared}.{it}"));
                if declared.starts_with("local.") && !arguments.iter().any(|(name, _)| name == "tgt") {
                    self.report.find(
                        Severity::Error,
                        "reactor",
                        format!("The reaction '{id}' has no 'tgt'"),
                        spot.clone(),
                    );
                }
                self.reaction(&declared, spot, true);
            }
        }
    }
}
