//! The files that states take from the file server.

use brine_config::SaltEnv;
use brine_files::SaltUrl;
use brine_job::Job;
use brine_state::inspection::belongs_to_engine;
use brine_value::{Dict, Value, dict};

use super::scan::{Role, Shelf};
use super::{Checker, depends_on_data, is_spelled};
use crate::message;
use crate::report::{Severity, Sort, Spot, Verdict};
use crate::site::named_entries;

impl Checker<'_> {
    pub(super) fn sources(
        &mut self,
        job: &Job,
        state: &str,
        low: &Dict,
        spot: Spot,
        severity: Severity,
        doubts: &[String],
    ) {
        let files = &self.source.files;
        let own_env: SaltEnv = low
            .get("saltenv")
            .or(low.get("__env__"))
            .and_then(|env| env.to().ok())
            .unwrap_or_else(SaltEnv::base);
        let given = named_entries(&low.get("source").unwrap_or_default());
        for scheme in given
            .iter()
            .filter_map(|(url, _)| ["s3://", "swift://"].into_iter().find(|it| url.starts_with(it)))
        {
            let verdict = Verdict::unsupported(Severity::Error, "Brine cannot fetch from there");
            self.report.note(
                Sort::Argument,
                &format!("{state}:source={scheme}"),
                verdict,
                spot.clone(),
                true,
            );
        }
        // With any other kind of source among them, the files here do not settle it.
        let urls: Option<Vec<_>> = given.iter().map(|(url, _)| SaltUrl::parse(url).ok().flatten()).collect();
        let Some(urls) = urls.filter(|urls| !urls.is_empty()) else { return };
        let is_folder = state == "file.recurse";
        let members = |url: &SaltUrl| match is_folder {
            true => {
                let (env, folder) = (url.env_or(&own_env), url.path.trim_end_matches('/'));
                let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
                let is_there =
                    files.list_dirs(env, folder).is_ok_and(|all| all.iter().any(|it| it == folder));
                files.list(env, &prefix).ok().filter(|paths| is_there || !paths.is_empty())
            }
            false => {
                files.fetch(url.env_or(&own_env), &url.path).ok().flatten().map(|_| vec![url.path.clone()])
            }
        };
        // The state may be one that is not meant to run here.
        let is_guarded = ["onlyif", "unless", "creates"].iter().any(|guard| low.contains(*guard));
        let severity = if is_guarded { severity.min(Severity::Warning) } else { severity };
        let Some((url, paths)) = urls.iter().find_map(|url| Some((url, members(url)?))) else {
            let (last, others) = (
                &given[given.len() - 1].0,
                if given.len() > 1 { ", nor any other of the sources" } else { "" },
            );
            // A list is there to be chosen from by grains, and only a path's end is often written out.
            let end = last.rmatch_indices('/').nth(1).map_or(&**last, |(at, _)| &last[at..]);
            let severity = match severity {
                _ if self.source.is_partial => Severity::Unchecked,
                _ if !self.is_assigned && (given.len() > 1 || !is_spelled(end, &spot)) => {
                    severity.min(Severity::Warning)
                }
                usual => usual,
            };
            return self.fault("source", &format!("There is no {last}{others}"), spot, severity, doubts);
        };
        if low.get("template").is_none_or(|engine| engine != "jinja") {
            return;
        }
        let (env, renderer) = (url.env_or(&own_env), job.renderer());
        for path in &paths {
            self.scan(
                &Shelf { files, renderer: &renderer, env, is_pillar: false },
                path,
                Role::Template { is_of_sls: false },
            );
        }
        if state == "file.managed" && !is_guarded {
            self.render_source(job, low, url, &own_env, severity, doubts);
        }
    }

    /// An earlier state may make what the template reads of the host, so such a look counts as a doubt.
    fn render_source(
        &mut self,
        job: &Job,
        low: &Dict,
        url: &SaltUrl,
        env: &SaltEnv,
        severity: Severity,
        doubts: &[String],
    ) {
        let files = &self.source.files;
        let Some(bytes) = files.read(url.env_or(env), &url.path).ok().flatten() else { return };
        let variables =
            dict! { "user" => (), "group" => (), "mode" => (), "attrs" => (), "accumulator" => Dict::new() };
        variables
            .update(&low.entries().iter().filter(|(key, _)| !belongs_to_engine(&key.to_string())).collect());
        variables.insert("source", url.to_string());
        for layer in ["defaults", "context"] {
            variables.update(&low.get_dict(layer).unwrap_or_default());
        }
        let guard =
            crate::guard::Guard::new(self.site.catalog.clone(), self.site.settings.allowed.clone(), false);
        let (renderer, variables) =
            (job.with_warden(guard.clone()).renderer(), Value::from(variables).deep_copy());
        let rendered =
            renderer.template("jinja", &url.to_string(), &bytes, env, &variables.to().unwrap_or_default());
        let file = Spot::new(self.name_of(files, url.env_or(env), &url.path), 0);
        let mut doubts = doubts.to_vec();
        doubts.extend(self.absorb(guard.take_trace(), &file));
        let Err(error) = rendered else { return };
        if bytes.windows(11).any(|word| word == b"accumulator") {
            doubts.push("accumulators".into());
        }
        let (text, place) = message::of_render(&error.message);
        let spot = place.map_or(file, |place| self.locate(files, place));
        let severity =
            if !self.is_assigned && depends_on_data(&text, &spot) { Severity::Unchecked } else { severity };
        self.fault("template", &text, spot, severity, &doubts);
    }
}
