//! Compiling states: what is assigned to a minion, and then each SLS that is not.

use std::collections::HashMap;

use brine_config::SaltEnv;
use brine_render::Matches;
use brine_state::inspection::{Fault, Inspection, Stage};
use brine_text::fnmatch;
use brine_value::Dict;

use super::{Checker, Nature, depends_on_data, is_spelled};
use crate::message;
use crate::report::{Severity, Spot, Support};
use crate::subject::Subject;

#[derive(Clone, Copy)]
pub(super) enum Occasion {
    Assigned,
    /// One SLS, for a minion that it may not be meant for.
    Alone {
        severity: Severity,
        nature: Nature,
    },
}

impl Occasion {
    fn severity(self) -> Severity {
        if let Self::Alone { severity, .. } = self { severity } else { Severity::Error }
    }
}

/// A requisite or an `extend` whose target is missing from its run, and may be declared elsewhere.
pub(super) struct Loose {
    env: String,
    text: String,
    spot: Spot,
    severity: Severity,
    doubts: Vec<String>,
    /// In an assigned run: why that run may lack states that a real one has.
    excuse: Option<String>,
}

/// The name that a problem says is missing.
fn missing_name(text: &str) -> Option<&str> {
    match text.strip_prefix("Referenced state does not exist for requisite [") {
        Some(rest) => rest.split_once(": (")?.1.split_once(": ")?.1.rsplit_once(")]").map(|(name, _)| name),
        None => text.strip_prefix("Cannot extend ID '")?.split_once("' in '").map(|(name, _)| name),
    }
}

fn field(low: &Dict, key: &str) -> String {
    low.get(key).unwrap_or_default().to_string()
}

impl Checker<'_> {
    /// Compiles each SLS that no run has reached, with what it includes.
    pub(super) fn others(&mut self, subject: &Subject, has_top: bool) {
        let named =
            self.scanned.iter().filter_map(|(file, it)| Some((it.sls.clone()?, it.nature, file.clone())));
        let mut all: Vec<_> =
            named.filter(|((_, name), ..)| name.rsplit('.').next() != Some("top")).collect();
        all.sort_by(|a, b| a.0.cmp(&b.0));
        self.is_assigned = false;
        let severity = if has_top { Severity::Warning } else { Severity::Error };
        for ((env, name), nature, file) in all {
            if nature == Nature::Reactions {
                self.reactor_file(subject, "tag", &env, file.as_ref(), &file);
            } else if !self.covered.contains(&(env.to_string(), name.clone())) {
                self.run(
                    subject,
                    &vec![(env, vec![name])],
                    &Spot::new(file, 0),
                    Occasion::Alone { severity, nature },
                    &[],
                );
            }
        }
    }

    /// Now that every state has been seen.
    pub(super) fn settle_loose(&mut self) {
        for Loose { env, text, spot, severity, doubts, excuse } in std::mem::take(&mut self.loose) {
            let declared = self.declared.get(&env);
            let is_declared = |name: &str| {
                declared.is_some_and(|all| all.contains(name))
                    || fnmatch::has_wildcards(name)
                        && declared.into_iter().flatten().any(|it| fnmatch::matches(it, name))
                    || self.templated.iter().any(|glob| fnmatch::matches(name, glob))
            };
            match excuse {
                _ if !missing_name(&text).is_some_and(is_declared) => {
                    self.fault("requisite", &text, spot, severity, &doubts)
                }
                Some(why) => self.report.find(
                    Severity::Unchecked,
                    "requisite",
                    format!("{text} (without the real {why})"),
                    spot,
                ),
                None => {}
            }
        }
    }

    /// Whether a file that shows no state has compiled to nothing like one, as pillar does.
    fn is_data(&self, run: &Inspection) -> bool {
        let is_malformed =
            |fault: &Fault| fault.stage != Stage::Link && !fault.text.starts_with("Rendering ");
        let is_like_a_state = |low: &Dict| {
            let verdict = self.site.catalog.state(&format!("{}.{}", field(low, "state"), field(low, "fun")));
            verdict.support != Support::Unsupported || verdict.note.contains("Did you mean")
        };
        !run.states.iter().any(is_like_a_state)
            && (run.faults.iter().any(is_malformed) || !run.states.is_empty())
    }

    /// `doubts` are those about which files make up the run.
    pub(super) fn run(
        &mut self,
        subject: &Subject,
        matches: &Matches,
        origin: &Spot,
        occasion: Occasion,
        doubts: &[String],
    ) {
        let (job, guard) = subject.job(self.site, subject.identity.options(), &self.source.files);
        let mut traces = Vec::new();
        let mut observe =
            |env: &SaltEnv, sls: &str| traces.push(((env.to_string(), sls.to_owned()), guard.take_trace()));
        let inspected = Inspection::new(&job, matches, &mut observe);
        // A stand-in casts doubt on the SLS that got it, and on no other.
        let mut own = HashMap::new();
        for (sls, trace) in traces {
            own.insert(sls, self.absorb(trace, origin));
        }
        let doubts_of =
            |sls: &(String, String)| [own.get(sls).map_or(&[][..], Vec::as_slice), &subject.doubts].concat();
        let run = match inspected {
            Ok(run) => run,
            Err(error) => {
                return self.fault(
                    "render",
                    &message::of_render(&error.message).0,
                    origin.clone(),
                    occasion.severity(),
                    &[],
                );
            }
        };
        if matches!(occasion, Occasion::Alone { nature: Nature::Unclear, .. }) && self.is_data(&run) {
            return self.report.find(
                Severity::Unchecked,
                "render",
                "This file does not seem to hold states",
                origin.clone(),
            );
        }
        // A secret's stand-in changes no ID.
        let of_subject = subject.doubts.iter().filter(|why| *why != crate::guard::GPG);
        let excuse = own.values().flatten().chain(doubts).chain(of_subject).min();
        for fault in &run.faults {
            let sls =
                fault.sls.as_ref().map(|(env, sls)| (env.to_string(), sls.to_string())).unwrap_or_default();
            self.compile_fault(fault, origin, occasion, doubts_of(&sls), excuse);
        }
        for low in &run.states {
            let sls = (field(low, "__env__"), field(low, "__sls__"));
            self.declared
                .entry(sls.0.clone())
                .or_default()
                .extend(["__id__", "name", "__sls__"].map(|key| field(low, key)));
            if matches!(occasion, Occasion::Assigned) || !self.covered.contains(&sls) {
                self.state(&job, &run, low, occasion.severity(), &doubts_of(&sls));
            }
        }
        self.covered.extend(own.into_keys());
    }

    fn compile_fault(
        &mut self,
        fault: &Fault,
        origin: &Spot,
        occasion: Occasion,
        mut doubts: Vec<String>,
        excuse: Option<&String>,
    ) {
        let (text, place) = message::of_render(&fault.text);
        let spot = place.map_or_else(|| origin.clone(), |place| self.locate(&self.source.files, place));
        let (severity, is_alone) = (occasion.severity(), matches!(occasion, Occasion::Alone { .. }));
        if self.report.has_said("top", &text) || text.starts_with("The renderer \"") {
            return;
        }
        if fault.stage == Stage::Link {
            doubts.retain(|why| why != crate::guard::GPG);
            let env = fault.sls.as_ref().map(|(env, _)| env.to_string()).unwrap_or_default();
            let partial = self.source.is_partial.then(|| "gitfs".to_owned());
            return match (missing_name(&text), excuse.cloned().or(partial.clone())) {
                (Some(name), excuse) if is_alone || excuse.is_some() => {
                    let severity = match severity {
                        _ if partial.is_some() => Severity::Unchecked,
                        _ if is_alone && !is_spelled(name, &spot) => Severity::Warning,
                        usual => usual,
                    };
                    self.loose.push(Loose {
                        env,
                        text,
                        spot,
                        severity,
                        doubts,
                        excuse: excuse.filter(|_| !is_alone),
                    });
                }
                _ => self.fault("requisite", &text, spot, Severity::Error, &doubts),
            };
        }
        let is_plain = self.scanned.get(&spot.file).is_some_and(|file| file.is_plain);
        let is_of_a_file = message::is_of_a_missing_file(&text);
        // A file of macros or data may be meant only to be imported, with its importer's variables.
        let may_be_data = matches!(occasion, Occasion::Alone { nature: Nature::Unclear, .. });
        let severity = match severity {
            _ if is_of_a_file && self.source.is_partial => Severity::Unchecked,
            _ if is_plain && !is_of_a_file => Severity::Error,
            _ if is_alone && (may_be_data && text.starts_with("Jinja ") || depends_on_data(&text, &spot)) => {
                Severity::Unchecked
            }
            // A loop over data that this minion lacks leaves a list or an ID empty.
            _ if is_alone && (text.contains("formed as a list") || text.contains("is not a dictionary")) => {
                Severity::Warning
            }
            usual => usual,
        };
        self.fault("render", &text, spot, severity, &doubts);
    }
}
