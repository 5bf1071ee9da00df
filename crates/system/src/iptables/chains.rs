//! The states of a whole chain.

use brine_job::{Parameters, state};
use brine_state::{Context, Plan, Report, State};
use brine_value::{Dict, Error, Result};

use super::saved::Save;
use super::{Chain, Family};
use crate::arguments::{changed, warn_of_unused};
use crate::machine::{one_step, or_unchanged, settled};

#[derive(Parameters)]
pub struct Place {
    pub name: String,
    #[default("filter")]
    pub table: String,
    #[default("ipv4")]
    pub family: Family,
}

impl Place {
    pub fn chain<'a>(&'a self, cx: &'a Context, name: &'a str) -> Chain<'a> {
        Chain { job: cx.job(), family: self.family, table: &self.table, name }
    }

    /// Salt reports every change to the filter under the key `locale`.
    pub fn change<Step>(&self, step: Step, preview: String, done: String) -> Plan<Step> {
        one_step(step, preview, changed(Some(true), done, "locale", &self.name))
    }

    /// Runs a command on the chain that the state is named for.
    fn run(&self, cx: &Context, verb: &str, command: &str) -> Result<()> {
        let Self { name, table, family } = self;
        let failed = |error| {
            Error::execution(format!("Failed to {verb} {name} chain in {table} table: {error} for {family}"))
        };
        self.chain(cx, name).change(command, "").map_err(failed)
    }

    fn exists(&self, cx: &Context) -> Result<bool> {
        Ok(self.chain(cx, crate::machine::plain("chain", &self.name)?).policy()?.is_some())
    }
}

/// Keeps a chain in a table.
#[state("iptables.chain_present")]
struct Present {
    #[flatten]
    place: Place,
}

impl State for Present {
    type Seen = bool;
    type Step = ();

    fn observe(&self, cx: &Context) -> Result<bool> {
        self.place.exists(cx)
    }

    fn plan(&self, exists: bool) -> Result<Plan<()>> {
        let Place { name, table, family } = &self.place;
        if exists {
            return Ok(settled(format!(
                "iptables {name} chain is already exist in {table} table for {family}"
            )));
        }
        let says = |what| format!("iptables {name} chain in {table} table {what} for {family}");
        Ok(self.place.change((), says("needs to be set"), says("create success")))
    }

    fn apply(&self, (): (), cx: &Context, report: &mut Report) -> Result<()> {
        or_unchanged(self.place.run(cx, "create", "-N"), report)
    }
}

/// Keeps a chain out of a table, deleting its rules if need be.
#[state("iptables.chain_absent")]
struct Absent {
    #[flatten]
    place: Place,
}

impl State for Absent {
    type Seen = bool;
    type Step = ();

    fn observe(&self, cx: &Context) -> Result<bool> {
        self.place.exists(cx)
    }

    fn plan(&self, exists: bool) -> Result<Plan<()>> {
        let Place { name, table, family } = &self.place;
        if !exists {
            return Ok(settled(format!(
                "iptables {name} chain is already absent in {table} table for {family}"
            )));
        }
        let says = |what| format!("iptables {name} chain in {table} table {what} {family}");
        Ok(self.place.change((), says("needs to be removed"), says("delete success for")))
    }

    fn apply(&self, (): (), cx: &Context, report: &mut Report) -> Result<()> {
        or_unchanged(
            self.place.run(cx, "flush", "-F").and_then(|()| self.place.run(cx, "delete", "-X")),
            report,
        )
    }
}

/// Gives a built-in chain a policy. `save` is `True` or a file to save the rules to after a change.
#[state("iptables.set_policy")]
struct Policy {
    #[flatten]
    place: Place,
    chain: String,
    policy: String,
    #[default(false)]
    save: Save,
    #[kwargs]
    other: Dict,
}

impl State for Policy {
    type Seen = Option<String>;
    type Step = ();

    fn observe(&self, cx: &Context) -> Result<Option<String>> {
        warn_of_unused("iptables.set_policy", &self.other);
        self.place.chain(cx, &self.chain).policy()
    }

    fn plan(&self, current: Option<String>) -> Result<Plan<()>> {
        let Self { place: Place { table, family, .. }, chain, policy, .. } = self;
        let says = |what| {
            format!(
                "iptables default policy for chain {chain} on table {table} for {family} {what} to {policy}"
            )
        };
        if current.as_ref() == Some(policy) {
            return Ok(settled(says("already set")));
        }
        Ok(self.place.change(
            (),
            says("needs to be set"),
            format!("Set default policy for {chain} to {policy} family {family}"),
        ))
    }

    fn apply(&self, (): (), cx: &Context, report: &mut Report) -> Result<()> {
        let outcome = self.place.chain(cx, &self.chain).change("-P", &brine_text::shell::quote(&self.policy));
        or_unchanged(outcome, report)
            .map_err(|error| Error::execution(format!("Failed to set iptables default policy\n{error}")))?;
        if self.save.run(cx.job(), self.place.family)?.is_some() {
            report.comment = report.comment.replacen("Set", "Set and saved", 1);
        }
        Ok(())
    }
}

/// Deletes all the rules of `chain`, or of the whole table, on every run.
#[state("iptables.flush")]
struct Flush {
    #[flatten]
    place: Place,
    #[default("")]
    chain: String,
    #[kwargs]
    other: Dict,
}

impl State for Flush {
    type Seen = ();
    type Step = ();

    fn observe(&self, _: &Context) -> Result<()> {
        warn_of_unused("iptables.flush", &self.other);
        self.place.family.program().path().map(drop)
    }

    fn plan(&self, (): ()) -> Result<Plan<()>> {
        let Self { place: Place { name, table, family }, chain, .. } = self;
        let preview =
            format!("iptables rules in {name} table {table} chain {family} family needs to be flushed");
        Ok(self.place.change(
            (),
            preview,
            format!("Flush iptables rules in {table} table {chain} chain {family} family"),
        ))
    }

    fn apply(&self, (): (), cx: &Context, report: &mut Report) -> Result<()> {
        or_unchanged(self.place.chain(cx, &self.chain).change("-F", ""), report)
            .map_err(|error| Error::execution(format!("Failed to flush iptables rules\n{error}")))
    }
}
