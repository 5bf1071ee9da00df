//! The states of one rule.

use brine_job::{Parameters, state};
use brine_state::{Context, Plan, Report, State};
use brine_value::{Dict, Error, Result};

use super::chains::Place;
use super::rule;
use super::saved::Save;
use crate::machine::{or_unchanged, settled};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verb {
    Append,
    Insert,
    Delete,
}

#[derive(Parameters)]
struct Rule {
    #[flatten]
    place: Place,
    chain: String,
    position: Option<i64>,
    #[default(false)]
    save: Save,
    #[kwargs]
    options: Dict,
}

/// The rule's text, and the whole command as users are shown it.
struct Spelt {
    rule: String,
    command: String,
}

struct Seen {
    spelt: Spelt,
    is_settled: bool,
    is_unsaved: bool,
}

enum Step {
    Change(Spelt),
    Save(Spelt),
}

impl Rule {
    fn observe(&self, cx: &Context, verb: Verb) -> Result<Seen> {
        if self.options.contains("rules") {
            return Err(Error::invocation("The 'rules' argument is not implemented: give each rule a state"));
        }
        let letter = match verb {
            Verb::Append => "A",
            Verb::Insert if self.position.is_none() => {
                return Err(Error::invocation("iptables.insert needs a 'position'"));
            }
            Verb::Insert => "I",
            Verb::Delete => "D",
        };
        let (rule, position) =
            (rule::spell(&self.options)?, self.position.map(|position| position.to_string()));
        let words = [&self.place.table, letter, &self.chain, position.as_deref().unwrap_or_default()];
        let command = rule::command_line(self.place.family, words, &rule)?.trim_end().to_owned();
        let is_there = !rule.is_empty() && self.place.chain(cx, &self.chain).has(&rule)?;
        let is_settled = if verb == Verb::Delete { !is_there && position.is_none() } else { is_there };
        if rule.is_empty() && verb != Verb::Delete {
            return Err(Error::invocation("Error: Rule needs to be specified"));
        }
        let is_unsaved =
            is_settled && verb != Verb::Delete && self.save.is_behind(cx.job(), self.place.family)?;
        Ok(Seen { spelt: Spelt { rule, command }, is_settled, is_unsaved })
    }

    fn plan(&self, Seen { spelt, is_settled, is_unsaved }: Seen, verb: Verb) -> Plan<Step> {
        let (Place { name, family, .. }, command) = (&self.place, &spelt.command);
        let says = |what| match verb {
            Verb::Append => format!("iptables rule for {name} {what} ({command}) for {family}"),
            _ => format!("iptables rule for {name} {what} for {family} ({command})"),
        };
        if is_settled {
            let plan = settled(says(if verb == Verb::Delete { "already absent" } else { "already set" }));
            return Plan { steps: Vec::from_iter(is_unsaved.then_some(Step::Save(spelt))), ..plan };
        }
        let (preview, done) = match verb {
            Verb::Delete => {
                (says("needs to be deleted"), format!("Delete iptables rule for {name} {command}"))
            }
            _ => {
                (says("needs to be set"), format!("Set iptables rule for {name} to: {command} for {family}"))
            }
        };
        self.place.change(Step::Change(spelt), preview, done)
    }

    fn change(&self, cx: &Context, Spelt { rule, command }: &Spelt, verb: Verb) -> Result<()> {
        let (Place { name, family, .. }, chain) = (&self.place, self.place.chain(cx, &self.chain));
        let outcome = match (verb, self.position) {
            (Verb::Insert, Some(position)) => chain.insert(position, rule),
            (Verb::Delete, Some(position)) => chain.change("-D", &position.to_string()),
            (Verb::Delete, None) => chain.change("-D", rule),
            _ => chain.change("-A", rule),
        };
        let action = if verb == Verb::Delete { "delete" } else { "set" };
        let family = if verb == Verb::Append { format!(" for {family}") } else { String::new() };
        outcome.map_err(|error| {
            Error::execution(format!(
                "Failed to {action} iptables rule for {name}.\nAttempted rule was {command}{family}\n{error}"
            ))
        })
    }

    fn apply(&self, step: Step, cx: &Context, report: &mut Report, verb: Verb) -> Result<()> {
        let (opening, spelt) = match step {
            Step::Save(spelt) => (format!("{}\nSaved", report.comment), spelt),
            Step::Change(spelt) => {
                or_unchanged(self.change(cx, &spelt, verb), report)?;
                (format!("{} and saved", if verb == Verb::Delete { "Deleted" } else { "Set" }), spelt)
            }
        };
        let Place { name, family, .. } = &self.place;
        if let Some(written) = self.save.run(cx.job(), *family)? {
            report.comment =
                format!("{opening} iptables rule {name} for {family}\n{}\n{written}", spelt.command);
        }
        Ok(())
    }
}

macro_rules! rule_state {
    ($(#[$attribute:meta])* $state:ident) => {
        $(#[$attribute])*
        ///
        /// The other arguments spell the rule, as for `iptables.build_rule`. `save` is `True` or a file
        /// to save the rules to.
        struct $state {
            #[flatten]
            rule: Rule,
        }

        impl State for $state {
            type Seen = Seen;
            type Step = Step;

            fn observe(&self, cx: &Context) -> Result<Seen> {
                self.rule.observe(cx, Verb::$state)
            }

            fn plan(&self, seen: Seen) -> Result<Plan<Step>> {
                Ok(self.rule.plan(seen, Verb::$state))
            }

            fn apply(&self, step: Step, cx: &Context, report: &mut Report) -> Result<()> {
                self.rule.apply(step, cx, report, Verb::$state)
            }
        }
    };
}

rule_state! {
    #[state("iptables.append")]
    /// Adds a rule at the end of a chain that lacks it.
    Append
}

rule_state! {
    #[state("iptables.insert")]
    /// Adds a rule at `position` in a chain that lacks it. A position below zero counts from the end.
    Insert
}

rule_state! {
    #[state("iptables.delete")]
    /// Deletes a rule from a chain; with `position`, whichever rule is there, on every run.
    Delete
}
