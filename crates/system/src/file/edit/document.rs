//! A file as text that can be edited and written back in the form that it had.

use std::borrow::Cow;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use brine_files::read_whole;
use brine_job::Job;
use brine_text::regex::{Flags, Regex};
use brine_value::{Args, Error, Result};

use super::form::{self, Form};
use super::save::Edit;
use crate::file::content::Content;
use crate::file::diff::{self, Difference};
use crate::file::path::{self, At};

pub struct Document {
    path: PathBuf,
    exists: bool,
    form: Form,
    text: String,
}

impl Document {
    /// A missing file is an empty one. Without an `encoding`, a byte order mark tells it.
    pub fn read(path: &Path, encoding: Option<&str>) -> Result<Self> {
        let bytes = match path.metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Ok(metadata) if !metadata.is_file() => {
                return Err(Error::execution(format!("{} is not a regular file", path.display())));
            }
            other => Some(other.at(path).and_then(|_| read_whole(path))?),
        };
        let (form, text) =
            Form::read(bytes.as_deref().unwrap_or_default(), encoding.filter(|name| !name.is_empty()))
                .map_err(|error| Error::execution(format!("Unable to read {}: {error}", path.display())))?;
        Ok(Self { path: path.to_owned(), exists: bytes.is_some(), form, text })
    }

    /// As [`Self::read`], for a file that must be there and must not be binary.
    pub fn read_text(path: &Path, encoding: Option<&str>) -> Result<Self> {
        let document = Self::read(path, encoding)?;
        let fault = if !document.exists {
            "File not found"
        } else if !document.form.is_transcoded() && diff::is_binary(&document.bytes()) {
            "Cannot perform string replacements on a binary file"
        } else {
            return Ok(document);
        };
        Err(Error::invocation(format!("{fault}: {}", path::resolve(path).display())))
    }

    /// The file that a setting such as `hosts.file` names, in the options, the grains or the pillar.
    pub fn configured(job: &Job, setting: &str) -> Result<Self> {
        Self::read(&job.call("config.option", Args::new([setting]))?.to::<PathBuf>()?, None)
    }

    /// For an edit that is about the mark or the line ends themselves, which the text then holds.
    pub fn verbatim(self) -> Self {
        Self { text: self.form.spell(&self.text).into_owned(), form: self.form.verbatim(), ..self }
    }

    pub fn exists(&self) -> bool {
        self.exists
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The text in UTF-8, with any bytes that were not.
    pub fn bytes(&self) -> Cow<'_, [u8]> {
        form::to_bytes(&self.text)
    }

    /// Whether a pattern is in `text`, which is this document's or an edit of it.
    pub(super) fn search(&self, pattern: &str, flags: Flags, text: &str) -> Result<bool> {
        Ok(match self.form.is_transcoded() {
            true => Regex::new(pattern, flags)?.search(text)?.is_some(),
            false => Regex::bytes(pattern.as_bytes(), flags)?.search(&form::to_bytes(text))?.is_some(),
        })
    }

    /// The text with a pattern replaced, and how often it was. As in Salt, a pattern works on bytes
    /// unless the file has an encoding of its own.
    pub(super) fn substitute(
        &self,
        pattern: &str,
        flags: Flags,
        template: &str,
        count: usize,
    ) -> Result<(String, usize)> {
        if self.form.is_transcoded() {
            return Regex::new(pattern, flags)?.subn(template, &self.text, count);
        }
        let (bytes, count) =
            Regex::bytes(pattern.as_bytes(), flags)?.subn(template.as_bytes(), &self.bytes(), count)?;
        Ok((form::from_bytes(&bytes), count))
    }

    /// A text in this file's form.
    pub fn encode(&self, text: &str, errors: &str) -> Result<Vec<u8>> {
        self.form.encode(&self.form.spell(text), errors)
    }

    /// What would give the file this text, if it has another.
    pub fn edit(&self, text: &str) -> Result<Option<Edit>> {
        if text == self.text {
            return Ok(None);
        }
        let [old, new] = [self.text.as_str(), text].map(|text| self.form.spell(text));
        if old == new {
            return Ok(None);
        }
        let bytes = self
            .form
            .encode(&new, "strict")
            .map_err(|error| Error::execution(error.message).context(self.path.display()))?;
        let [old, new] = [old, new].map(|spelt| Content::Bytes(self.form.show(&spelt)));
        let diff = Difference::between(&old, &new, ["", ""])?.into_text();
        Ok(Some(Edit::new(self.path.clone(), bytes, diff)))
    }
}
