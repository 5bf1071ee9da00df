//! The `ini` states.

use brine_job::state;
use brine_state::{Context, Plan, Report, State};
use brine_value::{Dict, Result, Value, dict};

use super::sheet::{Sheet, change};
use super::{IniFile, Syntax};
use crate::file::edit::Save;
use crate::file::path::UserPath;

/// What a state did to a sheet: a dry run tells it in lines, and a real one as changes.
#[derive(Default)]
struct Account {
    lines: Vec<String>,
    changes: Dict,
}

impl Account {
    /// The changes under a section's name.
    fn section(&self, name: &str) -> Dict {
        let changes = self.changes.get_dict(name).unwrap_or_default();
        self.changes.insert(name, &changes);
        changes
    }

    fn plan(self, file: &IniFile, no_spaces: bool, nothing_to_tell: &str) -> Result<Plan<Save>> {
        let edit = file.edit(no_spaces)?;
        let told: String = self.lines.iter().flat_map(|line| [line.as_str(), ".\n"]).collect();
        let preview = Report::new(
            edit.is_none().then_some(true),
            if told.is_empty() { nothing_to_tell } else { &told },
        );
        let report = match edit {
            Some(_) => Report::success("Changes take effect").with_changes(self.changes),
            None => Report::success("No anomaly detected"),
        };
        Ok(Save::plan(edit, preview, report))
    }
}

const NO_CHANGES: &str = "No changes detected.";

fn within(section: &str) -> String {
    if section.is_empty() { String::new() } else { format!(" in section {section}") }
}

/// The names in `present` that `wanted` does not have.
fn surplus(present: &Dict, wanted: &Dict) -> Vec<String> {
    let wanted: std::collections::HashSet<_> = wanted.keys().iter().map(Value::to_string).collect();
    present.keys().iter().map(Value::to_string).filter(|name| !wanted.contains(name)).collect()
}

/// A list's items or a dictionary's keys.
fn names(value: &Value) -> Result<Vec<String>> {
    value.as_dict().map_or_else(|| value.to(), |dict| Value::from(dict.keys()).to())
}

/// Sets options in an ini file, which is made if need be.
///
/// `sections` holds a dictionary of options for each section, and the options that belong to none.
/// `strict` removes all other options and sections. `no_spaces` writes `a=b` for `a = b`.
#[state("ini.options_present")]
struct OptionsPresent {
    name: UserPath,
    sections: Option<Dict>,
    #[flatten]
    syntax: Syntax,
    #[default(false)]
    strict: bool,
    #[default(false)]
    no_spaces: bool,
}

impl OptionsPresent {
    fn tell(present: &Dict, wanted: &Dict, section: &str, account: &mut Account) {
        for (key, value) in wanted.entries().iter() {
            let is_same =
                present.get_str(&key.to_string()).as_deref() == Some(value.to_string().trim_start());
            account.lines.push(format!(
                "{} key {key}{}",
                if is_same { "Unchanged" } else { "Changed" },
                within(section)
            ));
        }
    }

    fn remove_others(sheet: &mut Sheet, options: &Dict, sections: &Dict, account: &mut Account) {
        for key in surplus(&sheet.top_options(), options) {
            account.lines.push(format!("Removed key {key}"));
            account.changes.insert(&key, change(sheet.remove_option("", &key), ()));
        }
        for name in surplus(&sheet.sections(), sections) {
            account.lines.push(format!("Removed section {name}"));
            account.changes.insert(&name, change(sheet.remove_section(&name), ()));
        }
    }

    fn set_section(
        &self,
        sheet: &mut Sheet,
        name: &str,
        options: &Dict,
        account: &mut Account,
    ) -> Result<()> {
        let present = sheet.section(name).unwrap_or_default();
        for key in surplus(&present, options).iter().filter(|_| self.strict) {
            account.lines.push(format!("Deleted key {key}{}", within(name)));
            account.section(name).insert(key, change(sheet.remove_option(name, key), ()));
        }
        Self::tell(&present, options, name, account);
        if let Some(changes) = sheet.update(&dict! { name => options })?.get_dict(name) {
            account.section(name).update(&changes);
        }
        Ok(())
    }
}

impl State for OptionsPresent {
    type Seen = IniFile;
    type Step = Save;

    fn observe(&self, _: &Context) -> Result<IniFile> {
        self.syntax.open(&self.name)
    }

    fn plan(&self, mut file: IniFile) -> Result<Plan<Save>> {
        let (wanted, mut account) = (self.sections.clone().unwrap_or_default().entries(), Account::default());
        let [options, sections] = [false, true].map(|is_section| {
            wanted.iter().filter(|(_, body)| body.as_dict().is_some() == is_section).collect::<Dict>()
        });
        Self::tell(&file.sheet.top_options(), &options, "", &mut account);
        account.changes.update(&file.sheet.update(&options)?);
        if self.strict && !wanted.is_empty() {
            Self::remove_others(&mut file.sheet, &options, &sections, &mut account);
        }
        for (name, body) in sections.entries().iter() {
            self.set_section(&mut file.sheet, &name.to_string(), &body.to()?, &mut account)?;
        }
        account.plan(&file, self.no_spaces, "")
    }

    fn apply(&self, save: Save, cx: &Context, report: &mut Report) -> Result<()> {
        save.take(cx, report)
    }
}

/// Removes options from an ini file. `sections` holds a list of options for each section; a name
/// without a list is an option that belongs to no section.
#[state("ini.options_absent")]
struct OptionsAbsent {
    name: UserPath,
    sections: Option<Dict>,
    #[flatten]
    syntax: Syntax,
}

impl State for OptionsAbsent {
    type Seen = IniFile;
    type Step = Save;

    fn observe(&self, _: &Context) -> Result<IniFile> {
        self.syntax.open(&self.name)
    }

    fn plan(&self, mut file: IniFile) -> Result<Plan<Save>> {
        let mut account = Account::default();
        for (name, body) in self.sections.clone().unwrap_or_default().entries().iter() {
            let name = name.to::<Option<String>>()?.unwrap_or_default();
            let is_section = body.as_dict().is_some() || body.as_sequence().is_some();
            let (section, keys) =
                if is_section { (name.as_str(), names(body)?) } else { ("", vec![name.clone()]) };
            for key in keys {
                let Some(value) = file.sheet.remove_option(section, &key) else {
                    account.lines.push(format!("Key {key}{} does not exist", within(section)));
                    continue;
                };
                account.lines.push(format!("Deleted key {key}{}", within(section)));
                let changes = if is_section { account.section(section) } else { account.changes.clone() };
                changes.insert(key, value);
            }
        }
        account.plan(&file, false, NO_CHANGES)
    }

    fn apply(&self, save: Save, cx: &Context, report: &mut Report) -> Result<()> {
        save.take(cx, report)
    }
}

/// Adds the `sections` that an ini file lacks, with no options.
#[state("ini.sections_present")]
struct SectionsPresent {
    name: UserPath,
    #[default(())]
    sections: Value,
    #[flatten]
    syntax: Syntax,
}

impl State for SectionsPresent {
    type Seen = IniFile;
    type Step = Save;

    fn observe(&self, _: &Context) -> Result<IniFile> {
        self.syntax.open(&self.name)
    }

    fn plan(&self, mut file: IniFile) -> Result<Plan<Save>> {
        let mut account = Account::default();
        for name in names(&self.sections)? {
            let changes = file.sheet.update(&dict! { name.as_str() => Dict::new() })?;
            account.lines.push(if changes.is_empty() {
                format!("Section unchanged {name}")
            } else {
                format!("Created new section {name}")
            });
            account.changes.update(&changes);
        }
        account.plan(&file, false, NO_CHANGES)
    }

    fn apply(&self, save: Save, cx: &Context, report: &mut Report) -> Result<()> {
        save.take(cx, report)
    }
}

/// Removes `sections` from an ini file, with all that they hold.
#[state("ini.sections_absent")]
struct SectionsAbsent {
    name: UserPath,
    #[default(())]
    sections: Value,
    #[flatten]
    syntax: Syntax,
}

impl State for SectionsAbsent {
    type Seen = IniFile;
    type Step = Save;

    fn observe(&self, _: &Context) -> Result<IniFile> {
        self.syntax.open(&self.name)
    }

    fn plan(&self, mut file: IniFile) -> Result<Plan<Save>> {
        let mut account = Account::default();
        for name in names(&self.sections)? {
            if let Some(options) = file.sheet.remove_section(&name) {
                account.lines.push(format!("Deleted section {name}"));
                account.changes.insert(name, options);
            } else {
                account.lines.push(format!("Section {name} does not exist"));
            }
        }
        account.plan(&file, false, NO_CHANGES)
    }

    fn apply(&self, save: Save, cx: &Context, report: &mut Report) -> Result<()> {
        save.take(cx, report)
    }
}
