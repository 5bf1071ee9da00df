//! A report for people: a summary, then what needs attention.

use crate::report::{Report, Severity, Sort, Spot, Support};

/// Without `--all`, of each severity.
const MOST_FINDINGS: [(Severity, usize); 3] =
    [(Severity::Error, 30), (Severity::Warning, 15), (Severity::Unchecked, 5)];
const MOST_NAMES: usize = 12;
const MOST_PLACES: usize = 2;

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn listed(items: impl IntoIterator<Item = impl ToString>, most: usize) -> String {
    let all: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    let more = all.len().saturating_sub(most);
    all[..all.len() - more].join(", ") + &if more > 0 { format!(" and {more} more") } else { String::new() }
}

impl Report {
    /// With `in_full` nothing is cut short, and every use is listed.
    pub fn to_text(&self, in_full: bool) -> String {
        let most = |usual| if in_full { usize::MAX } else { usual };
        let mut parts = vec![self.heading(most(3)), self.table()];
        if in_full {
            parts.push(self.every_use());
        }
        for (severity, usual) in MOST_FINDINGS {
            parts.push(self.section(severity, most(usual), most(MOST_PLACES)));
        }
        let mut last = Vec::new();
        let in_python = self
            .uses
            .keys()
            .filter(|(sort, _, support)| *support == Support::Python && *sort != Sort::Argument);
        let in_python: Vec<_> = in_python.map(|(_, name, _)| name).collect();
        if !in_python.is_empty() {
            last.push(format!("Served by Python: {}", listed(in_python, most(MOST_NAMES))));
        }
        if !self.withheld.is_empty() {
            last.push(format!("Not run (see --allow): {}", listed(&self.withheld, most(MOST_NAMES))));
        }
        let [errors, warnings, unchecked] = Severity::ALL.map(|severity| self.count(severity));
        last.push(format!(
            "{}, {}, {unchecked} unchecked",
            counted(errors, "error"),
            counted(warnings, "warning")
        ));
        parts.push(last.join("\n"));
        parts.retain(|part| !part.is_empty());
        // File names and messages hold the user's text, which must not steer a terminal.
        parts.join("\n\n").replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
    }

    fn heading(&self, most: usize) -> String {
        let mut read: Vec<_> = self.configs.iter().map(|file| Spot::new(file, 0).to_string()).collect();
        read.push(counted(self.files.len(), "file") + " of states and pillar");
        let whom = if self.minions.is_empty() {
            String::new()
        } else {
            format!(", as {}", listed(&self.minions, most))
        };
        format!("Checked {}{whom}", read.join(", "))
    }

    fn table(&self) -> String {
        let row = |sort: Sort| {
            let counts @ [native, python, unsupported] =
                Support::ALL.map(|support| self.tally(sort, support));
            (counts != [0; 3]).then(|| {
                format!("\n  {:<11}{native:>6}{python:>8}{unsupported:>13}", format!("{}s", sort.name()))
            })
        };
        let rows: String = Sort::ALL.into_iter().filter_map(row).collect();
        if rows.is_empty() { rows } else { format!("             native  Python  unsupported{rows}") }
    }

    fn every_use(&self) -> String {
        let lines = self.uses.iter().map(|((sort, name, support), one)| {
            format!("{:<12}{:<10}{name}: {}", support.name(), sort.name(), listed(&one.spots, usize::MAX))
        });
        lines.collect::<Vec<_>>().join("\n")
    }

    fn section(&self, severity: Severity, most: usize, most_places: usize) -> String {
        let (findings, mut lines) = (self.findings(severity), Vec::new());
        for finding in findings.iter().take(most) {
            let (first, others) = (finding.spots[0], &finding.spots[1..]);
            lines.push(format!("{first}: {}: {}", severity.name(), finding.message));
            if !others.is_empty() {
                lines.push(format!("    also at {}", listed(others, most_places)));
            }
        }
        if findings.len() > most {
            lines.push(format!("... and {} more, which --all shows", findings.len() - most));
        }
        lines.join("\n")
    }
}
