//! `options`: words for the `tar` or `unzip` program, and what they mean for safety.

use brine_text::shell;
use brine_value::{FromValue, Result, Value};

pub struct Options(pub Vec<String>);

impl FromValue for Options {
    fn from_value(value: Value) -> Result<Self> {
        shell::split(&String::from_value(value)?).map(Self)
    }
}

impl Options {
    pub fn is_given(&self) -> bool {
        !self.0.is_empty()
    }

    /// Whether one of these letters is given. A first word without a dash is letters too.
    pub fn has_letter(&self, letters: &[char]) -> bool {
        let is_letters = |index, word: &str| !word.starts_with("--") && (index == 0 || word.starts_with('-'));
        self.0.iter().enumerate().any(|(index, word)| is_letters(index, word) && word.contains(letters))
    }

    fn has_long(&self, starts: &[&str]) -> bool {
        self.0.iter().any(|word| starts.iter().any(|start| word.starts_with(start)))
    }

    /// The count of `--strip-components`, which tar lets one abbreviate.
    pub fn strip(&self) -> usize {
        let following = self.0.iter().skip(1).map(String::as_str).chain([""]);
        let counts = self.0.iter().zip(following).filter_map(|(word, next)| {
            let (name, count) = word.split_once('=').unwrap_or((word, next));
            (name.starts_with("--str") && "--strip-components".starts_with(name))
                .then(|| count.parse().ok())?
        });
        counts.last().unwrap_or(0)
    }

    /// Whether tar is to honour a leading slash.
    pub fn keeps_absolute_names(&self) -> bool {
        self.has_letter(&['P']) || self.has_long(&["--ab"])
    }

    /// Whether tar needs to see what is already in the target.
    pub fn look_at_the_target(&self) -> bool {
        self.has_letter(&['k', 'C'])
            || self.has_long(&[
                "--keep",
                "--skip-old",
                "--directory",
                "--backup",
                "--no-overwrite",
                "--recursive-unlink",
            ])
    }

    /// Whether tar gives members other names than those that were checked.
    pub fn rename(&self) -> bool {
        self.has_letter(&['C']) || self.has_long(&["--tr", "--xf", "--directory", "--one-top"])
    }

    pub fn tar_line(&self, archive: &std::path::Path) -> Vec<String> {
        let mut words =
            self.0.iter().filter(|word| !matches!(word.as_str(), "v" | "-v" | "--verbose")).peekable();
        let letters =
            words.next_if(|word| !word.starts_with('-')).map(|word| word.replace(['x', 'f', 'v'], ""));
        let mut line = vec!["tar".to_owned(), format!("xv{}", letters.unwrap_or_default())];
        line.extend(words.cloned());
        line.extend(["-f".to_owned(), archive.display().to_string()]);
        line
    }
}
