//! Top files, and what they assign to a minion.

use brine_config::{SaltEnv, opt};
use brine_job::Job;
use brine_value::{Dict, Result, Value};

use super::Checker;
use super::runs::Occasion;
use crate::guard::PYTHON;
use crate::report::{Severity, Spot};
use crate::site::named_entries;
use crate::subject::Subject;
use crate::{logged, message};

impl Checker<'_> {
    fn top_file(&self, job: &Job, env: &SaltEnv, is_pillar: bool) -> Option<(Spot, String)> {
        let files = if is_pillar { &self.source.pillar } else { &self.source.files };
        let name = job.options().get(opt::STATE_TOP);
        let path = name.trim_start_matches("salt://").trim_start_matches('/');
        let text = String::from_utf8_lossy(&files.read(env, path).ok()??).into_owned();
        Some((Spot::new(self.name_of(files, env, path), 0), text))
    }

    /// Whether each name that a top file gives to any minion exists.
    pub(super) fn top_names(&mut self, job: &Job, is_pillar: bool) {
        let top = match is_pillar {
            true => brine_render::pillar::top(&job.renderer()).map(|(top, _)| top),
            false => job.renderer().top().map(|top| top.to_dict()),
        };
        let renderer =
            if is_pillar { job.with_files(self.source.pillar.clone()).renderer() } else { job.renderer() };
        for (env, targets) in top.unwrap_or_default().entries().iter() {
            let Ok(env) = env.to::<SaltEnv>() else { continue };
            let tops = [&env, &SaltEnv::base()].map(|env| self.top_file(job, env, is_pillar));
            for entries in
                targets.as_dict().cloned().unwrap_or_default().entries().values().filter_map(Value::as_list)
            {
                let entries = entries.to_vec();
                let may_lack =
                    entries.iter().any(|entry| entry.get("ignore_missing").is_some_and(|it| it.is_truthy()));
                for name in entries.iter().filter_map(Value::as_str).filter(|_| !may_lack) {
                    let dotted = name.replace('/', ".");
                    if renderer
                        .glob(&env, dotted.trim_end_matches(".init"))
                        .is_ok_and(|found| !found.is_empty())
                    {
                        continue;
                    }
                    let lists =
                        |line: &str| line.split(|c: char| " [],'\"\t".contains(c)).any(|word| word == name);
                    let line = |text: &str| text.lines().position(lists);
                    let spot =
                        tops.iter().flatten().find_map(|(spot, text)| Some(spot.at(line(text)? as u32 + 1)));
                    let spot =
                        spot.or_else(|| Some(tops.iter().flatten().next()?.0.clone())).unwrap_or_default();
                    let hint = renderer
                        .nearest_sls(&env, name)
                        .map(|near| format!("; Did you mean '{near}'?"))
                        .unwrap_or_default();
                    let (text, is_unsure) = match is_pillar {
                        true => (
                            format!(
                                "Specified SLS '{name}' in environment '{env}' is not available on the salt master{hint}"
                            ),
                            false,
                        ),
                        false => (
                            format!("No matching sls found for '{name}' in env '{env}'{hint}"),
                            self.source.is_partial,
                        ),
                    };
                    self.report.find(
                        if is_unsure { Severity::Unchecked } else { Severity::Error },
                        "top",
                        text,
                        spot,
                    );
                }
            }
        }
    }

    /// What `master_tops` adds, if it may be asked.
    fn master_tops(&mut self, subject: &Subject, doubts: &mut Vec<String>) -> Result<Dict> {
        let (server, allowed) = (&self.source.server, &self.site.settings.allowed);
        let needs = |(name, _): &(String, Value)| if name == "ext_nodes" { "cmd.run" } else { PYTHON };
        let sources = named_entries(&server.get(opt::MASTER_TOPS).into());
        // A user's own `_tops` may have a built-in one's name, and is then held back by the guard.
        let lacking: Vec<_> = sources.iter().map(needs).filter(|word| !allowed.has(word)).collect();
        if lacking.is_empty() {
            let job = subject.job(self.site, &subject.pillar_options(self.source)?, &self.source.files).0;
            return job.renderer().master_tops(job.opts());
        }
        self.report.withheld.extend(lacking.into_iter().map(str::to_owned));
        doubts.push("master_tops".into());
        Ok(Dict::new())
    }

    /// Compiles what `--sls` or the top file gives this minion. Says whether either names anything at all.
    pub(super) fn assigned(&mut self, subject: &Subject) -> Result<bool> {
        let (options, settings) = (subject.identity.options(), self.site.settings);
        let env = options.get(opt::SALTENV).unwrap_or_else(SaltEnv::base);
        for names in &settings.sls {
            let matches = vec![(env.clone(), names.split(',').map(|name| name.trim().to_owned()).collect())];
            self.run(subject, &matches, &Spot::new("--sls", 0), Occasion::Assigned, &[]);
        }
        let (job, guard) = subject.job(self.site, options, &self.source.files);
        let file = self.source.environments().iter().find_map(|env| self.top_file(&job, env, false));
        let (has_top, spot) =
            (file.is_some(), file.map_or_else(|| self.option_spot("file_roots"), |(spot, _)| spot));
        if !settings.sls.is_empty() {
            return Ok(true);
        }
        self.top_names(&job, false);
        let mut doubts = Vec::new();
        let more = self.master_tops(subject, &mut doubts);
        let (matches, complaints) = logged::during(|| {
            let top = job.renderer().top()?;
            top.problems()
                .into_iter()
                .next()
                .map_or(Ok(()), |problem| Err(brine_value::Error::render(problem)))?;
            job.renderer().top_matches(&top, &more?)
        });
        for text in complaints {
            if self.source.part.is_none() && text.contains("unknown nodegroup") {
                let text = "Nodegroups match nothing here, since only -c can say what they are";
                self.report.find(Severity::Unchecked, "top", text, spot.clone());
            } else {
                self.report.find(Severity::Warning, "top", text, spot.clone());
            }
        }
        doubts.extend(self.absorb(guard.take_trace(), &spot));
        match matches {
            Ok(matches) => self.run(subject, &matches, &spot, Occasion::Assigned, &doubts),
            Err(error) => {
                let (text, place) = message::of_render(&error.message);
                let spot = place.map_or(spot, |place| self.locate(&self.source.files, place));
                self.fault("top", &text, spot, Severity::Error, &[&subject.doubts[..], &doubts].concat());
            }
        }
        Ok(has_top)
    }
}
