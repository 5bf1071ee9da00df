//! The `ini` functions.

use brine_job::{Job, function};
use brine_value::{Dict, Result, Value};

use super::{IniFile, Syntax};
use crate::file::path::UserPath;

fn save(job: &Job, file: &IniFile, no_spaces: bool) -> Result<()> {
    file.edit(no_spaces)?.map_or(Ok(()), |edit| edit.save(job))
}

/// Sets options, and returns what each changed one was `before` and is `after`. `sections` holds a
/// dictionary of options for each section, and the options that belong to none.
#[function("ini.set_option", example = "/etc/app.ini '{db: {port: 5432}}'")]
fn set_option(
    job: &Job,
    file_name: UserPath,
    sections: Option<Dict>,
    #[flatten] syntax: Syntax,
    #[default(false)] no_spaces: bool,
) -> Result<Dict> {
    let mut file = syntax.open(&file_name)?;
    let changes = file.sheet.update(&sections.unwrap_or_default())?;
    save(job, &file, no_spaces).map(|()| changes)
}

/// Returns an option's value, or None. An empty `section` is what comes before the first header.
#[function("ini.get_option", example = "/etc/app.ini db port")]
fn get_option(
    file_name: UserPath,
    section: Value,
    option: String,
    #[flatten] syntax: Syntax,
) -> Result<Option<Value>> {
    let sheet = syntax.open(&file_name)?.sheet;
    let options =
        if section.is_truthy() { sheet.section(&section.to_string()) } else { Some(sheet.top_options()) };
    Ok(options.and_then(|options| options.get(&option)))
}

/// Removes an option, and returns the value that it had.
#[function("ini.remove_option", example = "/etc/app.ini db port")]
fn remove_option(
    job: &Job,
    file_name: UserPath,
    section: Value,
    option: String,
    #[flatten] syntax: Syntax,
) -> Result<Option<String>> {
    let mut file = syntax.open(&file_name)?;
    let value = file.sheet.remove_option(&section.to::<Option<String>>()?.unwrap_or_default(), &option);
    save(job, &file, false).map(|()| value)
}

/// Returns the options of a section, which are none if it is missing.
#[function("ini.get_section", example = "/etc/app.ini db")]
fn get_section(file_name: UserPath, section: String, #[flatten] syntax: Syntax) -> Result<Dict> {
    Ok(syntax.open(&file_name)?.sheet.section(&section).unwrap_or_default())
}

/// Removes a section, and returns the options that it had.
#[function("ini.remove_section", example = "/etc/app.ini db")]
fn remove_section(
    job: &Job,
    file_name: UserPath,
    section: String,
    #[flatten] syntax: Syntax,
) -> Result<Option<Dict>> {
    let mut file = syntax.open(&file_name)?;
    let options = file.sheet.remove_section(&section);
    save(job, &file, false).map(|()| options)
}

/// Returns every section with its options, and the options that belong to none.
#[function("ini.get_ini", example = "/etc/app.ini")]
fn get_ini(file_name: UserPath, #[flatten] syntax: Syntax) -> Result<Dict> {
    let sheet = syntax.open(&file_name)?.sheet;
    let all = sheet.top_options();
    all.update(&sheet.sections());
    Ok(all)
}
