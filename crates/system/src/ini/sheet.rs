//! The contents of an ini file, comments and all.

use std::collections::HashMap;

use brine_value::{Dict, Error, Result, Value, dict};

use crate::file::edit::check_one_line;

pub struct Sheet {
    separator: String,
    /// What comes before the first header.
    top: Section,
    sections: Vec<(String, Section)>,
    is_changed: bool,
}

#[derive(Default)]
struct Section(Vec<Entry>);

/// An option, or with no name a comment or any other line. Its text may go on over indented lines.
struct Entry {
    name: Option<String>,
    text: String,
}

fn split_option<'a>(line: &'a str, separator: &str) -> Option<(&'a str, &'a str)> {
    let line = line.trim_start();
    let (at, _) = line.match_indices(separator).find(|(at, _)| *at > 0)?;
    Some((line.get(..at)?.trim_end(), line.get(at + separator.len()..)?.trim_start()))
}

fn header(line: &str) -> Option<&str> {
    line.trim().strip_prefix('[')?.strip_suffix(']').filter(|name| !name.is_empty())
}

pub fn change(before: impl Into<Value>, after: impl Into<Value>) -> Dict {
    dict! { "before" => before.into(), "after" => after.into() }
}

impl Section {
    /// Blank lines at either end are dropped, since writing puts one before each header.
    fn read(&mut self, lines: &[&str], separator: &str) {
        let is_filled = |line: &&str| !line.trim().is_empty();
        let (first, last) = (lines.iter().position(is_filled), lines.iter().rposition(is_filled));
        let (mut entries, mut depth) = (Vec::<Entry>::new(), 0);
        for line in first.zip(last).and_then(|(first, last)| lines.get(first..=last)).unwrap_or_default() {
            let indent: usize =
                line.chars().take_while(|c| c.is_whitespace()).map(|c| if c == '\t' { 4 } else { 1 }).sum();
            let is_comment = line.trim_start().starts_with(['#', ';']);
            if let Some(previous) =
                entries.last_mut().filter(|_| !is_comment && is_filled(line) && indent > depth)
            {
                previous.text.extend(["\n", *line]);
            } else if let Some((name, value)) = split_option(line, separator).filter(|_| !is_comment) {
                depth = indent;
                entries.push(Entry { name: Some(name.to_owned()), text: value.to_owned() });
            } else {
                entries.push(Entry { name: None, text: (*line).to_owned() });
            }
        }
        self.0.append(&mut entries);
    }

    /// Of an option that is repeated, the last counts.
    fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().rfind(|entry| entry.name.as_deref() == Some(name)).map(|entry| entry.text.as_str())
    }

    fn options(&self) -> Dict {
        self.0.iter().filter_map(|entry| Some((entry.name.as_ref()?, &entry.text))).collect()
    }

    fn remove(&mut self, name: &str) -> Option<String> {
        let value = self.get(name)?.to_owned();
        self.0.retain(|entry| entry.name.as_deref() != Some(name));
        Some(value)
    }

    /// A new option takes the place of a comment that is its disabled twin.
    fn set(&mut self, name: &str, value: String, separator: &str) {
        let is_twin = |entry: &Entry| {
            let option = entry
                .text
                .strip_prefix('#')
                .and_then(|text| split_option(text.trim_start_matches('#'), separator));
            entry.name.is_none()
                && !entry.text.contains('\n')
                && option.is_some_and(|(other, _)| other == name)
        };
        let mut place = self.0.iter().position(|entry| entry.name.as_deref() == Some(name));
        if self.remove(name).is_none() {
            place = self.0.iter().position(is_twin).inspect(|place| drop(self.0.remove(*place)));
        }
        self.0.insert(place.unwrap_or(self.0.len()), Entry { name: Some(name.to_owned()), text: value });
    }

    /// Sets an option, and notes in `changes` if that changed it.
    fn update(&mut self, name: &Value, value: &Value, separator: &str, changes: &Dict) -> Result<()> {
        let (name, text) = (name.to_string(), value.to_string());
        check_one_line("name of an option", &name)?;
        if value.as_dict().is_some() {
            return Err(Error::invocation(format!(
                "The option '{name}' is a dictionary, but sections cannot be nested"
            )));
        }
        // A reader drops the space before a value.
        if self.get(&name) != Some(text.trim_start()) {
            changes.insert(&name, change(self.get(&name), &text));
            self.set(&name, text, separator);
        }
        Ok(())
    }

    fn write(&self, separator: &str, out: &mut String) {
        let last = self.0.iter().rposition(|entry| entry.name.is_some() || !entry.text.trim().is_empty());
        for Entry { name, text } in self.0.iter().take(last.map_or(0, |last| last + 1)) {
            out.extend(name.iter().flat_map(|name| [name.as_str(), separator]).chain([text.as_str(), "\n"]));
        }
    }
}

impl Sheet {
    /// Sections of one name are joined.
    pub fn parse(text: &str, separator: &str) -> Self {
        let mut sheet = Self {
            separator: separator.to_owned(),
            top: Section::default(),
            sections: Vec::new(),
            is_changed: false,
        };
        let (lines, mut places) = (text.lines().collect::<Vec<_>>(), HashMap::new());
        for part in lines.chunk_by(|_, next| header(next).is_none()) {
            let Some((name, body)) =
                part.split_first().and_then(|(first, body)| Some((header(first)?, body)))
            else {
                sheet.top.read(part, separator);
                continue;
            };
            let place = *places.entry(name).or_insert_with(|| {
                sheet.sections.push((name.to_owned(), Section::default()));
                sheet.sections.len() - 1
            });
            if let Some((_, section)) = sheet.sections.get_mut(place) {
                section.read(body, separator);
            }
        }
        sheet
    }

    pub fn write(&self, no_spaces: bool) -> String {
        let separator = match self.separator.trim() {
            "" if self.separator.contains('\t') => self.separator.clone(),
            "" => " ".to_owned(),
            bare if no_spaces => bare.to_owned(),
            bare => format!(" {bare} "),
        };
        let mut out = String::new();
        self.top.write(&separator, &mut out);
        for (name, section) in &self.sections {
            out.extend([if out.is_empty() { "[" } else { "\n[" }, name.as_str(), "]\n"]);
            section.write(&separator, &mut out);
        }
        out
    }

    pub fn is_changed(&self) -> bool {
        self.is_changed
    }

    fn place(&self, section: &str) -> Option<usize> {
        self.sections.iter().position(|(name, _)| name == section)
    }

    pub fn top_options(&self) -> Dict {
        self.top.options()
    }

    pub fn section(&self, name: &str) -> Option<Dict> {
        Some(self.sections.get(self.place(name)?)?.1.options())
    }

    pub fn sections(&self) -> Dict {
        self.sections.iter().map(|(name, section)| (name, section.options())).collect()
    }

    /// Sets options: those of a section under its name, and the others by their own. Returns the changes.
    pub fn update(&mut self, wanted: &Dict) -> Result<Dict> {
        let changes = Dict::new();
        for (name, value) in wanted.entries().iter() {
            match value.as_dict() {
                Some(options) => self.update_section(&name.to_string(), options, &changes)?,
                None => self.top.update(name, value, &self.separator, &changes)?,
            }
        }
        self.is_changed |= !changes.is_empty();
        Ok(changes)
    }

    fn update_section(&mut self, name: &str, options: &Dict, changes: &Dict) -> Result<()> {
        check_one_line("name of a section", name)?;
        let own = Dict::new();
        let fill = |section: &mut Section| {
            options
                .entries()
                .iter()
                .try_for_each(|(option, value)| section.update(option, value, &self.separator, &own))
        };
        if let Some((_, section)) = self.sections.iter_mut().find(|(other, _)| other == name) {
            fill(section)?;
            if !own.is_empty() {
                changes.insert(name, own);
            }
        } else {
            let mut section = Section::default();
            fill(&mut section)?;
            changes.insert(name, change((), section.options()));
            self.sections.push((name.to_owned(), section));
        }
        Ok(())
    }

    /// Where there is no such section, the option is looked for before the first header.
    pub fn remove_option(&mut self, section: &str, option: &str) -> Option<String> {
        let named = self.sections.iter_mut().find(|(name, _)| name == section);
        let value = named.map_or(&mut self.top, |(_, section)| section).remove(option)?;
        self.is_changed = true;
        Some(value)
    }

    pub fn remove_section(&mut self, name: &str) -> Option<Dict> {
        let place = self.place(name)?;
        self.is_changed = true;
        Some(self.sections.remove(place).1.options())
    }
}
