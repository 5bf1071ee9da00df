//! A crontab in Salt's layout: the user's own lines, a marker, variables, timed entries, special ones.

use std::fmt;

use brine_value::{Dict, Error, Result, Value, dict};

use super::Change;
use super::schedule::{FIELDS, Schedule};

const MARKER: &str = "# Lines below here are managed by Salt, do not edit";
const IDENTIFIER: &str = "SALT_CRON_IDENTIFIER:";
/// Older releases wrote this where there was no identifier.
const NO_IDENTIFIER: &str = "NO ID SET";
const DISABLED: &str = "#DISABLED#";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub schedule: Schedule,
    pub cmd: String,
    pub identifier: Option<String>,
    pub comment: Option<String>,
    pub commented: bool,
}

impl Entry {
    fn parse(line: &str) -> Option<Self> {
        let (commented, line) = line.strip_prefix(DISABLED).map_or((false, line), |rest| (true, rest));
        let mut rest = line.trim_start();
        let mut word = || {
            let (word, after) = rest.split_once([' ', '\t'])?;
            rest = after.trim_start();
            Some(word.to_owned())
        };
        let schedule = match word()? {
            first if first.starts_with('@') => Schedule::Special(first),
            first if first.starts_with('#') || first.contains('=') => return None,
            first => {
                Schedule::Times([first, word().filter(|it| !it.starts_with('='))?, word()?, word()?, word()?])
            }
        };
        Some(Self { schedule, cmd: rest.to_owned(), identifier: None, comment: None, commented })
    }

    /// An entry with an identifier is known by that, and any other by its command.
    pub fn is(&self, cmd: &str, identifier: Option<&str>) -> bool {
        match self.identifier.as_deref() {
            None | Some(NO_IDENTIFIER) => self.cmd == cmd,
            own => own == identifier,
        }
    }

    pub fn describe(&self) -> Dict {
        let names = if self.schedule.is_special() { &["spec"][..] } else { &FIELDS };
        let about: Dict = names.iter().copied().zip(self.schedule.words()).collect();
        about.update(&dict! {
            "identifier" => self.identifier.as_ref(),
            "cmd" => &self.cmd,
            "comment" => self.comment.as_ref(),
            "commented" => self.commented,
        });
        about
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.comment.is_some() || self.identifier.is_some() {
            out.write_str("#")?;
            if let Some(comment) = self.comment.as_ref().filter(|comment| !comment.is_empty()) {
                write!(out, " {}", comment.replace('\n', "\n# "))?;
            }
            self.identifier.iter().try_for_each(|identifier| write!(out, " {IDENTIFIER}{identifier}"))?;
            out.write_str("\n")?;
        }
        let prefix = if self.commented { DISABLED } else { "" };
        writeln!(out, "{prefix}{} {}", self.schedule.words().join(" "), self.cmd)
    }
}

#[derive(Default)]
pub struct Table {
    /// The lines above the marker.
    own: Vec<String>,
    variables: Vec<(String, String)>,
    /// Lines below the marker that are neither variables nor entries as Salt writes them.
    foreign: Vec<String>,
    pub entries: Vec<Entry>,
    /// Comments that no entry follows.
    trailing: Vec<String>,
}

fn one_line(what: &str, text: &str) -> Result<()> {
    if text.contains(['\n', '\r']) {
        return Err(Error::invocation(format!("A crontab's {what} cannot hold a line break")));
    }
    Ok(())
}

impl Table {
    pub fn parse(text: &str) -> Self {
        let mut lines = text.split_terminator('\n');
        let own = lines.by_ref().take_while(|line| *line != MARKER).map(str::to_owned).collect();
        let mut table = Self { own, ..Self::default() };
        for line in lines.filter(|line| *line != MARKER && !line.trim().is_empty()) {
            let variable = line.split_once('=').filter(|(name, _)| !name.contains(char::is_whitespace));
            match (Entry::parse(line), variable) {
                (Some(entry), _) => table.add_commented(entry),
                _ if line.starts_with('#') => table.trailing.push(line.to_owned()),
                (_, Some((name, value))) => table.variables.push((name.to_owned(), value.to_owned())),
                _ => table.foreign.push(line.to_owned()),
            }
        }
        table
    }

    /// The comments since the last entry are this one's.
    fn add_commented(&mut self, mut entry: Entry) {
        let mut comment = Vec::new();
        for line in self.trailing.drain(..) {
            let mut text = line.trim_start_matches(['#', ' ']);
            if let Some((before, identifier)) = text.split_once(IDENTIFIER) {
                entry.identifier = Some(identifier.to_owned()).filter(|identifier| !identifier.is_empty());
                text = before.trim_end();
            }
            comment.push(text.to_owned());
        }
        entry.comment = (!comment.is_empty()).then(|| comment.join("\n"));
        self.entries.push(entry);
    }

    /// Adds an entry or brings one up to date. A comment that is not given stays as it is.
    pub fn set(&mut self, wanted: &Entry) -> Result<Change> {
        one_line("command", &wanted.cmd)?;
        wanted.identifier.iter().try_for_each(|identifier| one_line("identifier", identifier))?;
        let place = self.entries.iter().position(|entry| entry.is(&wanted.cmd, wanted.identifier.as_deref()));
        let current = place.and_then(|place| self.entries.get(place));
        let entry = Entry {
            schedule: wanted.schedule.settle(current.map(|current| &current.schedule))?,
            comment: wanted.comment.clone().or_else(|| current?.comment.clone()),
            identifier: wanted.identifier.clone().or_else(|| current?.identifier.clone()),
            ..wanted.clone()
        };
        // Compared as it would be read back, which loses the spaces around a comment.
        if current.is_some() && Self::parse(&format!("{MARKER}\n{entry}")).entries.first() == current {
            return Ok(Change::Present);
        }
        let replaced = place.map(|place| self.entries.remove(place));
        self.entries.push(entry);
        Ok(replaced.map_or(Change::New, |_| Change::Updated))
    }

    /// Removes the first entry that fits.
    pub fn remove(&mut self, fits: impl Fn(&Entry) -> bool) -> Change {
        self.entries.iter().position(fits).map_or(Change::Absent, |place| {
            self.entries.remove(place);
            Change::Removed
        })
    }

    pub fn set_variable(&mut self, name: &str, value: Option<&str>) -> Result<Change> {
        let value = value.filter(|value| !value.is_empty()).unwrap_or(r#""""#);
        one_line("variable", value)?;
        if name.is_empty() || name.starts_with('#') || name.contains(|c: char| c == '=' || c.is_whitespace())
        {
            return Err(Error::invocation(format!("'{name}' cannot be the name of a variable")));
        }
        if self.variables.iter().rfind(|(own, _)| own == name).is_some_and(|(_, own)| own == value) {
            return Ok(Change::Present);
        }
        let change =
            if self.remove_variable(name) == Change::Removed { Change::Updated } else { Change::New };
        self.variables.push((name.to_owned(), value.to_owned()));
        Ok(change)
    }

    pub fn remove_variable(&mut self, name: &str) -> Change {
        let count = self.variables.len();
        self.variables.retain(|(own, _)| own != name);
        if self.variables.len() == count { Change::Absent } else { Change::Removed }
    }

    fn of_kind(&self, is_special: bool) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| entry.schedule.is_special() == is_special)
    }

    pub fn describe(&self) -> Dict {
        let entries =
            |is_special| Value::from(self.of_kind(is_special).map(Entry::describe).collect::<Vec<_>>());
        let variables = self.variables.iter().map(|(name, value)| dict! { "name" => name, "value" => value });
        dict! {
            "pre" => self.own.clone(),
            "crons" => entries(false),
            "special" => entries(true),
            "env" => variables.collect::<Vec<_>>(),
        }
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.own.iter().try_for_each(|line| writeln!(out, "{line}"))?;
        writeln!(out, "{MARKER}")?;
        self.variables.iter().try_for_each(|(name, value)| writeln!(out, "{name}={value}"))?;
        self.foreign.iter().try_for_each(|line| writeln!(out, "{line}"))?;
        self.of_kind(false).chain(self.of_kind(true)).try_for_each(|entry| write!(out, "{entry}"))?;
        self.trailing.iter().try_for_each(|line| writeln!(out, "{line}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(minute: &str, comment: Option<&str>) -> Entry {
        Entry {
            schedule: Schedule::times([minute, "*", "*", "*", "*"]),
            cmd: "true".into(),
            identifier: None,
            comment: comment.map(str::to_owned),
            commented: false,
        }
    }

    #[test]
    fn lines_that_salt_did_not_write_survive() {
        let text = format!("# mine\n{MARKER}\nA=1\nB = 2\n1 2 * * * tabs\n@daily echo 'a  b'\n# the end\n");
        assert_eq!(Table::parse(&text.replace("2 * * * ", "2\t*\t*\t*\t")).to_string(), text);
    }

    #[test]
    fn what_was_set_needs_no_change_when_it_is_read_back() {
        for wanted in [entry("random", None), entry("5:40", Some(" one\n# two\n")), entry("*/5", Some(""))] {
            let mut table = Table::default();
            assert_eq!(table.set(&wanted).unwrap(), Change::New);
            assert_eq!(table.set_variable("A", None).unwrap(), Change::New);
            let mut table = Table::parse(&table.to_string());
            assert_eq!(table.set(&wanted).unwrap(), Change::Present);
            assert_eq!(table.set_variable("A", Some("")).unwrap(), Change::Present);
        }
    }

    #[test]
    fn no_argument_can_add_a_line() {
        let mut table = Table::default();
        assert!(table.set(&Entry { cmd: "a\n* * * * * b".into(), ..entry("1", None) }).is_err());
        assert!(table.set(&entry("1 2", None)).is_err() && table.set_variable("A", Some("1\nB=2")).is_err());
    }
}
