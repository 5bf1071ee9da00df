//! Printing minions' answers, and what they add up to.

use std::cell::OnceCell;
use std::io::{IsTerminal, Write, stderr};

use brine_client::{Answer, Published, Publisher, Return, Silence};
use brine_config::{Jid, MinionId, Options, opt};
use brine_value::{Dict, dict};

use super::Flags;
use crate::commands::call::print_manuals;
use crate::console::{self, Console};
use crate::exit::{self, Status, Stop};

pub struct Report<'a> {
    options: &'a Options,
    flags: &'a Flags,
    console: &'a Console,
    /// Whether the results are manuals, which are merged and printed once.
    manuals: bool,
    /// Results that are printed at the end, and their outputter.
    held: (Dict, Option<String>),
    presence: OnceCell<Option<Dict>>,
    /// Whether each result comes with its job id and retcode, as in Salt's batches.
    is_labelled: bool,
    expected: usize,
    returned: usize,
    failed: Vec<MinionId>,
    not_connected: Vec<MinionId>,
    not_responding: Vec<MinionId>,
    worst_retcode: i64,
}

/// Tells a person who is waiting what for.
pub fn show_running(jid: &Jid, minions: &[&MinionId]) {
    const MOST: usize = 20;
    let names = Vec::from_iter(minions.iter().take(MOST).map(|id| id.as_str())).join(", ");
    let rest = minions.len().checked_sub(MOST + 1).map(|rest| format!(" and {} more", rest + 1));
    _ = writeln!(stderr(), "Job {jid} is still running on {names}{}", rest.unwrap_or_default());
}

impl<'a> Report<'a> {
    pub fn new(options: &'a Options, flags: &'a Flags, console: &'a Console, manuals: bool) -> Self {
        Self {
            options,
            flags,
            console,
            manuals,
            held: Default::default(),
            presence: OnceCell::new(),
            is_labelled: false,
            expected: 0,
            returned: 0,
            failed: Vec::new(),
            not_connected: Vec::new(),
            not_responding: Vec::new(),
            worst_retcode: 0,
        }
    }

    pub fn started(
        &mut self,
        Published { jid, minions, .. }: &Published,
        show_jid: bool,
    ) -> Result<(), Stop> {
        self.expected = minions.len();
        if self.flags.verbose {
            let heading = format!("Executing job with jid {jid}");
            console::print(&format!("{heading}\n{}\n", "-".repeat(heading.len())))?;
        } else if show_jid {
            console::print(&format!("jid: {jid}"))?;
        }
        Ok(())
    }

    pub fn started_batch(&mut self, minions: usize) {
        (self.expected, self.is_labelled) = (minions, true);
    }

    /// Counts a minion that did not answer, without printing it.
    pub fn count_silent(&mut self, minion: MinionId) {
        self.count(self.is_connected(&minion), minion);
    }

    fn count(&mut self, is_connected: bool, minion: MinionId) {
        let list = if is_connected { &mut self.not_responding } else { &mut self.not_connected };
        list.push(minion);
        self.worst_retcode = self.worst_retcode.max(1);
    }

    fn is_connected(&self, minion: &MinionId) -> bool {
        let presence = self.presence.get_or_init(|| Publisher::new(self.options).presence().ok());
        presence.as_ref().is_none_or(|connected| connected.contains(minion.as_str()))
    }

    pub fn add(&mut self, Answer { jid, minion, result, silence }: Answer) -> Result<(), Stop> {
        let Some(Return { value, retcode, outputter }) = result else {
            return self.add_silent(&jid, minion, silence);
        };
        self.returned += 1;
        if retcode != 0 {
            self.failed.push(minion.clone());
            self.worst_retcode = self.worst_retcode.max(retcode.abs());
        }
        if self.flags.progress {
            if stderr().is_terminal() {
                eprint!("\r{} of {} minions have returned", self.returned, self.expected.max(self.returned));
            }
        } else if let Some(manuals) = value.as_dict().filter(|_| self.manuals) {
            self.held.0.update(manuals);
        } else if self.flags.together {
            self.held.0.insert(minion, value);
            self.held.1 = outputter.or(self.held.1.take());
        } else {
            let is_report = outputter.as_deref() == Some("highstate") && !self.console.has_choice();
            let shown = match self.is_labelled && !is_report {
                true => dict! { "retcode" => retcode, "jid" => jid, minion => value },
                false => dict! { minion => value },
            };
            self.console.show(&shown.into(), outputter.as_deref(), retcode != 0)?;
        }
        Ok(())
    }

    fn add_silent(&mut self, jid: &Jid, minion: MinionId, silence: Option<Silence>) -> Result<(), Stop> {
        let (is_connected, detail) = match silence {
            None if self.is_connected(&minion) => (
                true,
                "The minions may not have all finished running and any remaining minions will return upon completion.",
            ),
            None | Some(Silence::Offline) => (false, ""),
            Some(Silence::Missed) => (false, "It lost its connection before it acknowledged the job."),
            Some(Silence::Lost) => {
                (false, "It stopped or lost its connection during the job, and will report once it is back.")
            }
            Some(Silence::Untaken) => (true, "It has not acknowledged the job, and may still run it."),
            Some(Silence::Hung) => (true, "It took the job, and has stopped answering."),
            Some(Silence::Unheard) => (true, "The database is away, so its result has to wait."),
            Some(Silence::Declined) => {
                (true, "By its own grains and pillar it is not a target, so it did not run the job.")
            }
        };
        let mut reason = format!(
            "Minion did not return. [{}]",
            if is_connected { "No response" } else { "Not connected" }
        );
        if !detail.is_empty() {
            reason += &format!("\n{detail}");
        }
        if !detail.is_empty() && silence != Some(Silence::Declined) {
            reason += &format!(
                " To look up the return data for this job later, run the following command:\n\n\
                 salt-run jobs.lookup_jid {jid}"
            );
        }
        self.count(is_connected, minion.clone());
        let is_listed = self.flags.verbose || self.options.get(opt::SHOW_TIMEOUT);
        if !is_listed || self.manuals || self.flags.progress {
            Ok(())
        } else if self.flags.together {
            self.held.0.insert(minion, reason);
            Ok(())
        } else {
            self.console.show(&dict! { minion => reason }.into(), Some("no_return"), true)
        }
    }

    /// A run in batches exits with the highest retcode; any other with 1 for any failure.
    pub fn finish(self, in_batches: bool) -> Status {
        let (held, outputter) = &self.held;
        if self.manuals && !self.console.has_choice() {
            print_manuals(held)?;
        } else if !held.is_empty() {
            self.console.show(&held.into(), outputter.as_deref(), self.worst_retcode != 0)?;
        }
        if self.flags.progress
            || (self.options.get(opt::CLI_SUMMARY) && !self.console.has_choice() && !self.manuals)
        {
            console::print(&self.summary())?;
        }
        match self.worst_retcode {
            0 => Ok(0),
            worst if in_batches => Ok(exit::code_of(worst)),
            _ => Err(Stop::new(1, "ERROR: Minions returned with non-zero exit code")),
        }
    }

    fn summary(&self) -> String {
        const RULE: &str = "-------------------------------------------";
        let (returned, errors) = (self.returned, self.failed.len());
        let silent = self.not_connected.len() + self.not_responding.len();
        let lists = [
            ("not connected", &self.not_connected),
            ("not responding", &self.not_responding),
            ("with failures", &self.failed),
        ];
        let lists = lists.into_iter().filter(|(_, minions)| self.flags.verbose && !minions.is_empty());
        let names: String =
            lists.map(|(what, minions)| format!("Minions {what}: {}\n", minions.join(" "))).collect();
        format!(
            "\n\n{RULE}\nSummary\n{RULE}\n# of minions targeted: {}\n# of minions returned: {returned}\n\
             # of minions that did not return: {silent}\n# of minions with errors: {errors}\n{names}{RULE}",
            returned + silent
        )
    }
}
