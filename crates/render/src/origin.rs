//! Leading from rendered text and data back to the line that the user wrote.

use brine_jinja::LineMap;
use brine_value::{Place, Str};

use crate::formats;

/// Text on its way through a pipe.
#[derive(Clone)]
pub(crate) struct Text {
    /// The file that it came from.
    pub name: Str,
    pub text: String,
    pub lines: Lines,
}

#[derive(Clone)]
pub(crate) enum Lines {
    /// The text is the file's own.
    Own,
    /// A template wrote it.
    Written(LineMap, Option<Header>),
    /// It holds what was decrypted, so no part of it may be shown.
    Secret,
}

/// A `#jinja2:` line, which is taken out of a template before Jinja sees it.
#[derive(Clone)]
pub(crate) struct Header {
    pub place: Place,
    /// The template with the line still in it.
    pub source: Str,
}

impl Header {
    /// Moves a place that Jinja gave to where it is in the user's file. Tells whether it is in that file.
    pub(crate) fn restore(&self, place: &mut Place) -> bool {
        let here = place.file == self.place.file;
        place.line = place.line.saturating_add(u32::from(here && place.line >= self.place.line));
        here
    }
}

impl Text {
    /// Where a line came from, and the text of that file.
    pub(crate) fn source(&self, line: u32) -> Option<(Place, &str)> {
        match &self.lines {
            Lines::Own => Some((Place { file: self.name.clone(), line }, &self.text)),
            Lines::Written(map, header) => {
                let mut place = map.place(line)?;
                let source = match header {
                    Some(header) if header.restore(&mut place) => &header.source,
                    _ => map.source(&place.file)?,
                };
                Some((place, source))
            }
            Lines::Secret => None,
        }
    }

    /// `in FILE, line N` and the lines around it.
    pub(crate) fn describe(&self, line: u32) -> String {
        match self.source(line) {
            Some((place, source)) => format!("in {place}\n{}", place.excerpt(source)),
            None => format!("in {}", self.name),
        }
    }

    /// Like [`Text::describe`], followed by what a template made of the line if that differs.
    pub(crate) fn describe_with_output(&self, line: u32) -> String {
        let nth =
            |text: &str, line: u32| text.lines().nth((line as usize).saturating_sub(1)).map(str::to_owned);
        let described = self.describe(line);
        let as_written = self.source(line).map(|(place, source)| nth(source, place.line));
        if matches!(self.lines, Lines::Written(..)) && as_written != Some(nth(&self.text, line)) {
            let output = Place { file: self.name.clone(), line }.excerpt(&self.text);
            return format!("{described}\nwhich rendered as line {line} of\n{output}");
        }
        described
    }
}

/// Where the parts of a rendered file were written. It does its work only when it is asked.
///
/// A path is a state's ID, then perhaps a declaration such as `file.managed` or just `file`, then
/// perhaps an argument. Where a step is not found, the one before it answers.
pub struct Origin {
    name: Str,
    yaml: Option<formats::Keys>,
}

impl Origin {
    pub(crate) fn new(name: Str, yaml: Option<Text>) -> Self {
        Self { name, yaml: yaml.map(formats::Keys::new) }
    }

    /// What errors call the file.
    pub fn file(&self) -> &Str {
        &self.name
    }

    pub fn place(&self, path: &[&str]) -> Option<Place> {
        let keys = self.yaml.as_ref()?;
        keys.text.source(keys.line(path)?).map(|(place, _)| place)
    }

    /// `in FILE, line N` and the lines around it, or as much of that as is known.
    pub fn describe(&self, path: &[&str]) -> String {
        let found = self.yaml.as_ref().and_then(|keys| Some(keys.text.describe(keys.line(path)?)));
        found.unwrap_or_else(|| format!("in {}", self.name))
    }
}
