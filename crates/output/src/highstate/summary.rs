//! The totals under a minion's report.

use brine_config::opt;
use brine_value::repr;

use super::Entry;
use crate::Settings;
use crate::palette::Colour;

#[derive(Default)]
pub struct Summary {
    succeeded: usize,
    pending: usize,
    failed: usize,
    pub changed: usize,
    pub warnings: usize,
    serial_ms: f64,
    /// Parallel states overlap, so only the longest counts.
    parallel_ms: f64,
}

impl Summary {
    pub fn count(&mut self, entry: &Entry, changed: usize) {
        *match entry.result {
            Some(true) => &mut self.succeeded,
            Some(false) => &mut self.failed,
            None => &mut self.pending,
        } += entry.weight;
        self.changed += changed;
        if entry.fields.contains("__parallel__") {
            self.parallel_ms = self.parallel_ms.max(entry.duration());
        } else {
            self.serial_ms += entry.duration();
        }
    }

    pub fn show(&self, host: &str, settings: &Settings, lines: &mut Vec<String>) {
        let paint = |colour, text: String| settings.palette.paint(colour, text);
        let (good, total) = (self.succeeded + self.pending, self.succeeded + self.pending + self.failed);
        let largest = self.succeeded.max(self.pending).max(self.failed).max(self.warnings);
        let width = "Succeeded: ".len() + if total == 0 { 0 } else { largest.to_string().len() };
        let rule = "-".repeat(width);
        let row = |colour, label: &str, figure: String| {
            paint(colour, format!("{label}: {figure:>0$}", width - label.len() - 2))
        };
        let failure_colour = if self.failed > 0 { Colour::Red } else { Colour::Cyan };

        lines.push(paint(Colour::Cyan, format!("\nSummary for {}\n{rule}", settings.tame(host))));
        let notes =
            [(Colour::LightYellow, "unchanged", self.pending), (Colour::Green, "changed", self.changed)];
        let notes = notes.into_iter().filter(|(_, _, count)| *count > 0);
        let notes: Vec<_> =
            notes.map(|(colour, label, count)| paint(colour, format!("{label}={count}"))).collect();
        let notes = if notes.is_empty() { String::new() } else { format!(" ({})", notes.join(", ")) };
        lines.push(row(Colour::Green, "Succeeded", good.to_string()) + &notes);
        lines.push(row(failure_colour, "Failed", self.failed.to_string()));
        if total > 0 && settings.options.get(opt::STATE_OUTPUT_PCT) {
            let percent = |count: usize| repr::float((count as f64 / total as f64 * 1e4).round() / 100.0);
            lines.push(row(Colour::Green, "Success %", percent(good)));
            lines.push(row(failure_colour, "Failure %", percent(self.failed)));
        }
        if self.warnings > 0 {
            lines.push(row(Colour::LightRed, "Warnings", self.warnings.to_string()));
        }
        lines.push(paint(Colour::Cyan, format!("{rule}\nTotal states run: {total:>0$}", width - 7)));
        if settings.options.get(opt::STATE_OUTPUT_PROFILE) {
            let ms = self.serial_ms + self.parallel_ms;
            let (time, unit) = if ms > 999.0 { (ms / 1000.0, "s") } else { (ms, "ms") };
            lines.push(paint(Colour::Cyan, format!("Total run time: {time:>0$.3} {unit}", width - 5)));
        }
    }
}
