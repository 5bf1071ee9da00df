//! The states that start, stop, enable and disable services.

use std::time::Duration;

use brine_job::extension::Kind;
use brine_job::{Parameters, state};
use brine_state::{Context, Plan, Report, State};
use brine_value::{Dict, Error, FromValue, Result, Value};

use super::device::Device;
use super::masks::Mask;
use super::{Action, Provider, Switches, is_offline};
use crate::arguments::warn_of_unused;
use crate::machine::{one_step, settled};

/// `enable`, which may be written as text.
#[derive(Clone, Copy)]
struct AtBoot(bool);

impl FromValue for AtBoot {
    fn from_value(value: Value) -> Result<Self> {
        Ok(Self(match value.as_str() {
            Some(text) => {
                text.eq_ignore_ascii_case("true") || text.parse::<i64>().is_ok_and(|number| number > 0)
            }
            None => value.is_truthy(),
        }))
    }
}

/// The arguments of all these states, since `mod_watch` gets those of the state that watches.
#[derive(Parameters)]
struct Service {
    name: String,
    enable: Option<AtBoot>,
    sig: Option<String>,
    init_delay: Option<Value>,
    #[flatten]
    switches: Switches,
    #[default(false)]
    reload: bool,
    #[default(false)]
    force: bool,
    /// No init system of Linux has a fuller restart than its ordinary one.
    #[default(false)]
    _full_restart: bool,
    #[kwargs]
    other: Dict,
}

/// What a state is about.
#[derive(Clone, Copy)]
enum Goal {
    Running(bool),
    Enabled(bool),
}

enum Seen {
    Offline,
    Missing,
    /// `is_enabled` is looked up only where it matters, and can be changed.
    Present {
        is_running: bool,
        is_enabled: Option<bool>,
        is_masked: Option<bool>,
    },
}

enum Step {
    Refresh,
    Unmask,
    /// With what is said of unmasking.
    Switch {
        start: bool,
        note: Option<String>,
    },
    SetAtBoot(bool),
}

/// Whether the state is about a proxy minion's device, and so must leave this host alone.
fn is_for_device(cx: &Context) -> bool {
    let name = || format!("service.{}", cx.low().get("fun").unwrap_or_default());
    cx.job().device().is_some() && cx.job().withheld(Kind::State, &name()).is_some()
}

fn provider<'a>(cx: &'a Context) -> Box<dyn Provider + 'a> {
    if is_for_device(cx) { Box::new(Device(cx.job())) } else { super::provider(cx.job()) }
}

fn enabled_word(enabled: bool) -> &'static str {
    if enabled { "enabled" } else { "disabled" }
}

/// How a comment about booting ends. `is_running` is `None` if the state did not start or stop anything.
fn condition(is_running: Option<bool>) -> &'static str {
    match is_running {
        Some(true) => "running",
        Some(false) => "dead",
        None => "in the desired state",
    }
}

impl Service {
    fn wanted_at_boot(&self, goal: Goal) -> Option<bool> {
        match goal {
            Goal::Running(_) => self.enable.map(|AtBoot(enable)| enable),
            Goal::Enabled(enable) => Some(enable),
        }
    }

    fn mask(&self) -> Mask {
        Mask { name: self.name.clone(), runtime: self.switches.unmask_runtime }
    }

    fn is_running(&self, cx: &Context) -> Result<bool> {
        provider(cx).is_running(&self.name, self.sig.as_deref())
    }

    fn delay(&self) -> Result<Duration> {
        let given = self.init_delay.as_ref().filter(|delay| delay.is_truthy());
        given.map_or(Ok(Duration::ZERO), Value::to).map_err(|error| error.context("init_delay"))
    }

    fn observe(&self, cx: &Context, goal: Goal) -> Result<Seen> {
        let (name, provider, is_about_running) = (&self.name, provider(cx), matches!(goal, Goal::Running(_)));
        if is_about_running && self.other.contains("enabled") {
            return Err(Error::invocation(format!(
                "Service {name} uses non-existent option \"enabled\".  Perhaps \"enable\" option was intended?"
            )));
        }
        warn_of_unused("The service state", &self.other);
        self.delay()?;
        if is_for_device(cx) && self.switches.unmask {
            return Err(Error::invocation("'unmask' is not implemented for a proxy minion's device"));
        }
        if is_about_running && !is_for_device(cx) && is_offline() {
            return Ok(Seen::Offline);
        }
        if !provider.has(name)? {
            return Ok(Seen::Missing);
        }
        Ok(Seen::Present {
            is_running: is_about_running && self.is_running(cx)?,
            is_enabled: self
                .wanted_at_boot(goal)
                .filter(|wanted| provider.can_set_at_boot(*wanted))
                .map(|_| provider.is_enabled(name))
                .transpose()?,
            is_masked: self.switches.unmask.then(|| self.mask().observe(cx.job())).flatten(),
        })
    }

    fn plan(&self, seen: Seen, goal: Goal) -> Plan<Step> {
        let (is_running, is_enabled, is_masked) = match seen {
            Seen::Offline => return settled("Running in OFFLINE mode. Nothing to do"),
            Seen::Missing => return self.plan_missing(goal),
            Seen::Present { is_running, is_enabled, is_masked } => (is_running, is_enabled, is_masked),
        };
        let name = &self.name;
        let unmasking = (self.switches.unmask && matches!(goal, Goal::Running(true)))
            .then(|| self.mask().plan(is_masked, false));
        let at_boot = self.wanted_at_boot(goal).filter(|wanted| Some(*wanted) != is_enabled);
        let mut plan = match (goal, at_boot) {
            (Goal::Running(start), _) if start != is_running => {
                let note = unmasking.as_ref().map(|plan| plan.report.comment.clone());
                let preview =
                    format!("Service {name} is set to {}", if start { "start" } else { "be killed" });
                one_step(Step::Switch { start, note }, preview, Report::success(""))
            }
            (_, Some(enable)) if is_enabled.is_none() => settled(self.cannot_set_at_boot(enable, None)),
            (_, Some(enable)) => {
                let preview = format!("Service {name} set to be {}", enabled_word(enable));
                one_step(Step::SetAtBoot(enable), preview, Report::success(""))
            }
            (Goal::Running(true), None) => settled(format!("The service {name} is already running")),
            (Goal::Running(false), None) => settled(format!("The service {name} is already dead")),
            (Goal::Enabled(enabled), None) => settled(self.boot_comment("is already", enabled, None)),
        };
        if let Some(Plan { steps, preview, report }) = unmasking {
            if !matches!(plan.steps.as_slice(), [Step::SetAtBoot(_)]) {
                plan.preview.comment += &format!("\n{}", preview.comment);
                plan.report.comment += &format!("\n{}", report.comment);
            }
            plan.steps.splice(..0, steps.into_iter().map(|()| Step::Unmask));
        }
        if plan.steps.is_empty() {
            plan.steps.push(Step::Refresh);
        }
        plan
    }

    fn plan_missing(&self, goal: Goal) -> Plan<Step> {
        let name = &self.name;
        let is_needed = matches!(goal, Goal::Running(true) | Goal::Enabled(true));
        let report = Report::new(Some(!is_needed), format!("The named service {name} is not available"));
        let would = match goal {
            Goal::Running(true) => "started",
            Goal::Running(false) => "stopped",
            Goal::Enabled(true) => "enabled",
            Goal::Enabled(false) => return Plan::settled(report),
        };
        let preview =
            format!("Service {name} not present; if created in this state run, it would have been {would}");
        Plan { steps: Vec::new(), preview: Report::pending(preview), report }
    }

    fn boot_comment(&self, verb: &str, enabled: bool, is_running: Option<bool>) -> String {
        format!("Service {} {verb} {}, and is {}", self.name, enabled_word(enabled), condition(is_running))
    }

    fn cannot_set_at_boot(&self, enable: bool, is_running: Option<bool>) -> String {
        let verb = if enable { "Enable" } else { "Disable" };
        let now =
            if is_running == Some(true) { "started".into() } else { format!("is {}", condition(is_running)) };
        format!("{verb} is not available on this minion, service {} {now}", self.name)
    }

    fn apply(&self, step: Step, cx: &Context, report: &mut Report) -> Result<()> {
        match step {
            Step::Refresh => provider(cx).refresh(&self.name),
            Step::Unmask => self.mask().apply(cx.job(), false),
            Step::SetAtBoot(enable) => self.set_at_boot(cx, enable, None, report),
            Step::Switch { start, note } => {
                self.switch(cx, start, report)?;
                report.comment.extend(note.map(|note| format!("\n{note}")));
                Ok(())
            }
        }
    }

    /// Starts or stops the service, and sees to `enable` whether or not that worked.
    fn switch(&self, cx: &Context, start: bool, report: &mut Report) -> Result<()> {
        let name = &self.name;
        let obeyed =
            provider(cx).act(name, if start { Action::Start } else { Action::Stop }, self.switches)?;
        if obeyed {
            cx.job().stop().sleep(self.delay()?)?;
        }
        let worked = obeyed && self.is_running(cx)? == start;
        report.result = Some(worked);
        report.comment = match (worked, start) {
            (true, true) => format!("Started service {name}"),
            (true, false) => format!("Service {name} was killed"),
            (false, true) => format!("Service {name} failed to start"),
            (false, false) => format!("Service {name} failed to die"),
        };
        if worked {
            report.changes.insert(name, start);
        }
        if let Some(AtBoot(enable)) = self.enable {
            self.set_at_boot(cx, enable, Some(worked == start), report)?;
        }
        if let Some(delay) = self.init_delay.as_ref().filter(|delay| obeyed && start && delay.is_truthy()) {
            report.comment += &format!("\nDelayed return for {delay} seconds");
        }
        Ok(())
    }

    fn set_at_boot(
        &self,
        cx: &Context,
        enable: bool,
        is_running: Option<bool>,
        report: &mut Report,
    ) -> Result<()> {
        let (name, provider) = (&self.name, provider(cx));
        if !provider.can_set_at_boot(enable) {
            report.comment = self.cannot_set_at_boot(enable, is_running);
            return Ok(());
        }
        if provider.is_enabled(name)? == enable {
            report.comment = self.boot_comment("is already", enable, is_running);
            return Ok(());
        }
        let outcome =
            provider.act(name, if enable { Action::Enable } else { Action::Disable }, self.switches);
        if outcome == Ok(true) {
            if provider.is_enabled(name)? == enable {
                report.changes.insert(name, true);
            }
            report.comment = self.boot_comment("has been", enable, is_running);
            return Ok(());
        }
        let though = match is_running {
            Some(true) if enable => "but the service is running",
            Some(true) => "and is running",
            Some(false) => "and the service is dead",
            None => "but the service was already running",
        };
        let cause = outcome.err().map(|error| format!(". Additional information follows:\n\n{error}"));
        let (not, cause) = (if enable { "" } else { "not " }, cause.unwrap_or_default());
        Err(Error::execution(format!(
            "Failed when setting service {name} to {not}start at boot, {though}{cause}"
        )))
    }
}

macro_rules! service_state {
    ($(#[$attribute:meta])* $state:ident, $goal:expr) => {
        $(#[$attribute])*
        struct $state {
            #[flatten]
            service: Service,
        }

        impl State for $state {
            type Seen = Seen;
            type Step = Step;

            fn observe(&self, cx: &Context) -> Result<Seen> {
                self.service.observe(cx, $goal)
            }

            fn plan(&self, seen: Seen) -> Result<Plan<Step>> {
                Ok(self.service.plan(seen, $goal))
            }

            fn apply(&self, step: Step, cx: &Context, report: &mut Report) -> Result<()> {
                self.service.apply(step, cx, report)
            }
        }
    };
}

service_state! {
    #[state("service.running")]
    /// Keeps a service running. `enable` says whether it starts at boot, and `init_delay` is the
    /// seconds to wait before it is checked. A watched change restarts it, or with `reload` reloads it.
    Running, Goal::Running(true)
}

service_state! {
    #[state("service.dead")]
    /// Keeps a service stopped. `enable` says whether it starts at boot.
    Dead, Goal::Running(false)
}

service_state! {
    #[state("service.enabled")]
    /// Makes a service start at boot, and leaves it running or not.
    Enabled, Goal::Enabled(true)
}

service_state! {
    #[state("service.disabled")]
    /// Keeps a service from starting at boot, and leaves it running or not.
    Disabled, Goal::Enabled(false)
}

/// What a watched change does: `service.running` restarts its service, or reloads it if `reload`
/// is set, by force if `force` is too; `service.dead` stops it.
#[state("service.mod_watch")]
struct Watched {
    sfun: Option<Value>,
    #[flatten]
    service: Service,
}

/// The verb for an action, and its past participle.
fn verbs(action: Action) -> (&'static str, String) {
    let verb = if action == Action::ForceReload { "forcefully reload" } else { action.word() };
    (verb, format!("{verb}{}", if action == Action::Stop { "ped" } else { "ed" }))
}

impl State for Watched {
    /// Whether it is running.
    type Seen = bool;
    type Step = Action;

    fn observe(&self, cx: &Context) -> Result<bool> {
        self.service.is_running(cx)
    }

    fn plan(&self, is_running: bool) -> Result<Plan<Action>> {
        let Service { reload, force, .. } = self.service;
        let action = match (self.sfun.clone().unwrap_or_default().to_string().as_str(), is_running) {
            ("dead", false) => return Ok(settled("Service is already stopped")),
            ("dead", true) => Action::Stop,
            ("running", false) => Action::Start,
            ("running", true) if reload && force => Action::ForceReload,
            ("running", true) if reload => Action::Reload,
            ("running", true) => Action::Restart,
            (other, _) => {
                return Err(Error::execution(format!("Unable to trigger watch for service.{other}")));
            }
        };
        let (_, done) = verbs(action);
        Ok(one_step(
            action,
            format!("Service is set to be {done}"),
            Report::success(format!("Service {done}")),
        ))
    }

    fn apply(&self, action: Action, cx: &Context, report: &mut Report) -> Result<()> {
        let (Service { name, switches, .. }, provider) = (&self.service, provider(cx));
        // A service that crashed may have left a lock or a child behind.
        if action == Action::Start {
            provider.act(name, Action::Stop, Switches::NONE)?;
        }
        let worked = provider.act(name, action, *switches)?;
        brine_os::stop::sleep(self.service.delay()?)?;
        report.changes.insert(name, worked);
        if worked {
            Ok(())
        } else {
            Err(Error::execution(format!("Failed to {} the service", verbs(action).0)))
        }
    }
}
