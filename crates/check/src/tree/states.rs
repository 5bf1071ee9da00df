//! Single states: their functions, their arguments, and the functions that those name.

use brine_config::SaltEnv;
use brine_job::Job;
use brine_job::extension::Kind;
use brine_state::StateFunction;
use brine_state::inspection::{Inspection, belongs_to_engine};
use brine_system::keywords::{Fate, fate};
use brine_value::{Args, Dict, Value};

use super::{Checker, Nature, reactor};
use crate::outline::Outline;
use crate::report::{Severity, Sort, Spot, Support, Verdict};

const SLOT: &str = "__slot__:salt:";

/// Whether a name is neither worked out at run time nor made of a stand-in.
fn is_real(name: &str) -> bool {
    !name.contains(SLOT) && !name.contains(crate::guard::UNKNOWN)
}

/// What the compiler adds to a state's low data, or consumes.
fn is_compilers(key: &str) -> bool {
    key.starts_with("__") || matches!(key, "state" | "fun" | "name" | "names" | "name_order" | "order")
}

fn argument(state: &str, native: &StateFunction, name: &str, low: &Dict) -> Verdict {
    let (signature, module) = (&native.signature, state.split('.').next().unwrap_or_default());
    let reaction = StateFunction::find(&format!("{module}.mod_watch"));
    let near = native
        .nearest_argument(name)
        .filter(|near| *near != "use")
        .map(|near| format!(". Did you mean '{near}'?"));
    let fate = match module {
        "salt" if name == "ssh" && low.flag(name) => Fate::Refused,
        _ if signature.declares(name) || belongs_to_engine(name) => Fate::Taken,
        _ if !signature.takes_any_keyword() => Fate::Refused,
        _ if reaction.is_some_and(|reaction| reaction.signature.declares(name)) => Fate::Taken,
        _ if matches!(state, "salt.state" | "salt.function") => {
            if near.is_some() {
                Fate::Refused
            } else {
                Fate::Ignored
            }
        }
        _ => fate(state, name, low),
    };
    let hint = near.unwrap_or_default();
    match fate {
        Fate::Taken => Verdict::native(),
        Fate::Ignored => Verdict::unsupported(Severity::Warning, format!("it has no effect{hint}")),
        Fate::Refused => Verdict::unsupported(Severity::Error, format!("the state would fail{hint}")),
    }
}

/// The functions of the slots in an argument, as deep as the engine looks for them.
fn slots(value: &Value, depth: u8, found: &mut Vec<String>) {
    match value {
        Value::List(items) if depth == 0 => items.items().iter().for_each(|item| slots(item, 1, found)),
        Value::Dict(all) if depth < 2 => all.entries().values().for_each(|item| slots(item, 2, found)),
        _ => found.extend(
            value.as_str().and_then(|text| Some(text.strip_prefix(SLOT)?.split_once('(')?.0.to_owned())),
        ),
    }
}

impl Checker<'_> {
    /// Notes the states that a file's text shows.
    pub(super) fn outline(&mut self, outline: &Outline, env: &SaltEnv, spot: &Spot) -> Nature {
        if outline.declared.iter().any(|one| reactor::is_reaction(&one.name)) {
            outline.declared.iter().for_each(|one| self.reaction(&one.name, spot.at(one.line), false));
            return Nature::Reactions;
        }
        for id in &outline.ids {
            let pieces: Vec<_> =
                id.split("{{").map(|piece| piece.rsplit("}}").next().unwrap_or(piece)).collect();
            match pieces.len() {
                1 => drop(self.declared.entry(env.to_string()).or_default().insert(id.clone())),
                _ => self
                    .templated
                    .extend(Some(pieces.join("*")).filter(|glob| glob.contains(char::is_alphabetic))),
            }
        }
        let mut nature = if outline.has_includes { Nature::States } else { Nature::Unclear };
        for one in outline.declared.iter().filter(|one| one.name.split('.').count() == 2) {
            let verdict = self.site.catalog.state(&one.name);
            // Keys such as `example.com` are common in data, but seldom have a list of arguments below them.
            if verdict.support == Support::Unsupported && one.arguments.is_empty() {
                continue;
            }
            nature = Nature::States;
            let low: Dict = one.arguments.iter().map(|(_, name)| (name, true)).collect();
            for (line, name) in one.arguments.iter().filter(|(_, name)| !is_compilers(name) && name != "ssh")
            {
                self.argument(&one.name, &verdict, name, &low, spot.at(*line), false);
            }
            self.report.note(Sort::State, &one.name, verdict, spot.at(one.line), false);
        }
        nature
    }

    fn argument(
        &mut self,
        state: &str,
        of_state: &Verdict,
        name: &str,
        low: &Dict,
        spot: Spot,
        is_reached: bool,
    ) {
        let verdict = match (of_state.support, StateFunction::find(state)) {
            (Support::Unsupported, _) => return,
            _ if belongs_to_engine(name) => Verdict::native(),
            // Its arguments are those of the function that it calls.
            _ if state.starts_with("module.") => return,
            (Support::Native, Some(native)) => argument(state, native, name, low),
            _ => Verdict::python(&of_state.note),
        };
        self.report.note(Sort::Argument, &format!("{state}:{name}"), verdict, spot, is_reached);
    }

    /// Checks one compiled state. `severity` is that of a fault that may come of its data.
    pub(super) fn state(
        &mut self,
        job: &Job,
        run: &Inspection,
        low: &Dict,
        severity: Severity,
        doubts: &[String],
    ) {
        let text = |key: &str| low.get(key).unwrap_or_default().to_string();
        let (name, files) = (format!("{}.{}", text("state"), text("fun")), &self.source.files);
        if !doubts.is_empty() && !is_real(&name) {
            return;
        }
        let place = |this: &Self, key| {
            this.locate(files, run.place(low, key).as_ref().map(Spot::from).unwrap_or_default())
        };
        let (verdict, spot) = (self.site.catalog.state(&name), place(self, None));
        let (entries, mut has_slots) = (low.entries(), false);
        let keys: Vec<_> = entries.iter().filter_map(|(key, value)| Some((key.as_str()?, value))).collect();
        for &(key, value) in &keys {
            let mut functions = Vec::new();
            slots(value, 0, &mut functions);
            has_slots |= !functions.is_empty();
            functions.extend(named_functions(&name, key, value, low));
            if is_compilers(key) && functions.is_empty() && key != "name" {
                continue;
            }
            let spot = place(self, Some(key));
            for function in functions {
                self.report.note(
                    Sort::Function,
                    &function,
                    self.site.catalog.function(&function),
                    spot.clone(),
                    true,
                );
            }
            self.special(&name, key, value, &spot);
            if !is_compilers(key) {
                self.argument(&name, &verdict, key, low, spot, true);
            }
        }
        if let Some(native) =
            StateFunction::find(&name).filter(|_| verdict.support == Support::Native && !has_slots)
        {
            let declared = keys.iter().filter(|(key, _)| native.signature.declares(key));
            let args = declared.fold(Args::default(), |args, (key, value)| args.with(key, value.deep_copy()));
            if let Err(error) = native.check_arguments(args) {
                self.fault("state", &format!("{name} would fail: {error}"), spot.clone(), severity, doubts);
            }
            if name.starts_with("pkg")
                && !low.contains("provider")
                && brine_system::provider(job, "pkg").is_none()
            {
                let family = job.grains().get("os_family").unwrap_or_default();
                let verdict =
                    Verdict::unsupported(severity, "Brine manages packages with apt, dnf and yum only");
                self.report.note(Sort::State, &format!("pkg@{family}"), verdict, spot.clone(), true);
            }
            let spot = place(self, Some("source"));
            self.sources(job, &name, low, spot, severity, doubts);
        }
        self.report.note(Sort::State, &name, verdict, spot, true);
    }

    /// Arguments whose values name a runner or a template engine.
    fn special(&mut self, state: &str, key: &str, value: &Value, spot: &Spot) {
        let runners = match (state, key) {
            ("salt.runner", "name") => vec![value.to_string()],
            ("salt.wheel", "name") => vec![format!("wheel.{value}")],
            ("salt.parallel_runners", "runners") => {
                let all = crate::site::named_entries(value).into_iter();
                let own = |settings: &Value| {
                    crate::site::named_entries(settings).into_iter().find(|(key, _)| key == "name")
                };
                all.map(|(id, settings)| own(&settings).map_or(id, |(_, name)| name.to_string())).collect()
            }
            (_, "template")
                if state.starts_with("file.")
                    && let Some(engine) = value.as_str().filter(|it| !it.is_empty()) =>
            {
                let verdict = self.site.catalog.whole(Kind::Template, engine, &["jinja"]);
                return self.report.note(Sort::Renderer, engine, verdict, spot.clone(), true);
            }
            _ => return,
        };
        for name in runners.iter().filter(|name| is_real(name)) {
            self.report.note(Sort::Runner, name, self.site.catalog.runner(name), spot.clone(), true);
        }
    }
}

/// The execution functions that one argument names.
fn named_functions(state: &str, key: &str, value: &Value, low: &Dict) -> Vec<String> {
    let has_calls = || low.keys().iter().any(|key| key.to_string().contains('.'));
    let names = match (state.split('.').next(), key) {
        (_, "onlyif" | "unless") => {
            value.to::<Vec<Value>>().unwrap_or_default().iter().filter_map(|it| it.get("fun")).collect()
        }
        (Some("module"), "name") if !has_calls() => vec![value.clone()],
        (Some("module"), _) if key.contains('.') => Vec::from_iter(key.split(':').next().map(Value::from)),
        (_, "name") if matches!(state, "salt.function" | "loop.until_no_eval") => vec![value.clone()],
        (_, "function") if state == "schedule.present" => vec![value.clone()],
        _ => Vec::new(),
    };
    names.iter().map(Value::to_string).filter(|name| is_real(name)).collect()
}
