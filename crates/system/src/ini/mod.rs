//! `ini`: files of sections and options.

mod functions;
mod sheet;
mod states;

use brine_job::Parameters;
use brine_value::{Error, Result};

use self::sheet::Sheet;
use crate::file::edit::{Document, Edit};
use crate::file::path::UserPath;

/// How a file is written.
#[derive(Parameters)]
struct Syntax {
    #[default("=")]
    separator: String,
    encoding: Option<String>,
}

impl Syntax {
    /// A missing file is an empty one.
    fn open(&self, path: &UserPath) -> Result<IniFile> {
        if self.separator.is_empty() {
            return Err(Error::invocation("The separator cannot be empty"));
        }
        let document = Document::read(path, self.encoding.as_deref())?;
        Ok(IniFile { sheet: Sheet::parse(document.text(), &self.separator), document })
    }
}

struct IniFile {
    document: Document,
    sheet: Sheet,
}

impl IniFile {
    /// A file in which nothing was changed is not laid out afresh.
    fn edit(&self, no_spaces: bool) -> Result<Option<Edit>> {
        if self.sheet.is_changed() { self.document.edit(&self.sheet.write(no_spaces)) } else { Ok(None) }
    }
}
