//! The `host` states.

use std::net::IpAddr;

use brine_job::state;
use brine_state::{Context, Plan, Report, State};
use brine_value::{Dict, Result, dict};

use super::table::{self, Table};
use crate::arguments::changed;
use crate::file::edit::{Document, Save};

/// The lines of a state's comment, as a dry run and a real one say them.
#[derive(Default)]
struct Told {
    preview: Vec<String>,
    report: Vec<String>,
}

impl Told {
    fn say(&mut self, preview: String, report: String) {
        self.preview.push(preview);
        self.report.push(report);
    }

    fn note(&mut self, line: String) {
        self.say(line.clone(), line);
    }

    fn reports(self, is_pending: bool) -> [Report; 2] {
        [
            Report::new((!is_pending).then_some(true), self.preview.join("\n")),
            Report::success(self.report.join("\n")),
        ]
    }
}

/// Gives each address in `ip` the name `name` in the hosts file, and `comment` at the end of its
/// line. `clean` takes the name from every other address.
#[state("host.present")]
struct Present {
    name: String,
    ip: Vec<String>,
    #[default("")]
    comment: String,
    #[default(false)]
    clean: bool,
}

/// Addresses, by what is to be done about them.
#[derive(Default)]
struct Survey<'a> {
    lacking: Vec<&'a str>,
    uncommented: Vec<&'a str>,
    others: Vec<&'a str>,
    has_invalid: bool,
}

impl Present {
    fn survey<'a>(&'a self, table: &'a Table, told: &mut Told) -> Survey<'a> {
        let (name, mut survey) = (&self.name, Survey::default());
        for address in self.ip.iter().map(String::as_str).filter(|address| table.get(address).is_none()) {
            if !survey.lacking.contains(&address) {
                survey.lacking.push(address);
            }
        }
        for host in table.hosts() {
            let address = host.address.as_str();
            match (self.ip.contains(&host.address), host.has(name)) {
                (false, false) => {}
                (false, true) => survey.others.push(address),
                (true, true) if self.comment.is_empty() || host.comment() == Some(self.comment.trim()) => {
                    told.note(format!("Host {name} ({address}) already present"));
                }
                (true, true) => survey.uncommented.push(address),
                _ if address.split(['%', '/']).next().is_some_and(|bare| bare.parse::<IpAddr>().is_ok()) => {
                    survey.lacking.push(address)
                }
                _ => {
                    survey.has_invalid = true;
                    told.note(format!("Invalid IP Address for {name} ({address})"));
                }
            }
        }
        survey.uncommented.extend(survey.lacking.iter().copied().filter(|_| !self.comment.is_empty()));
        survey
    }

    fn revise(&self, text: &str, survey: &Survey<'_>, told: &mut Told) -> Result<(String, Dict)> {
        let (Self { name, comment, .. }, mut text, changes) = (self, text.to_owned(), Dict::new());
        let record = |kind: &str, address: &str, what: &str| {
            let addresses = changes.get_dict(kind).unwrap_or_default();
            addresses.insert(address, vec![what]);
            changes.insert(kind, addresses);
        };
        for address in &survey.lacking {
            text = table::add(&text, address, name)?;
            told.say(
                format!("Host {name} ({address}) would be added"),
                format!("Added host {name} ({address})"),
            );
            record("added", address, name);
        }
        for address in &survey.uncommented {
            text = table::annotate(&text, address, comment)?;
            told.say(
                format!("Comment for {address} ({comment}) would be added"),
                format!("Set comment for host {address} ({comment})"),
            );
            record("comment_added", address, comment);
        }
        for address in survey.others.iter().filter(|_| self.clean) {
            text = table::remove(&text, address, name);
            told.say(
                format!("Host {name} ({address}) would be removed"),
                format!("Removed host {name} ({address})"),
            );
            record("removed", address, name);
        }
        Ok((text, changes))
    }
}

impl State for Present {
    type Seen = Document;
    type Step = Save;

    fn observe(&self, cx: &Context) -> Result<Document> {
        super::read(cx.job())
    }

    fn plan(&self, document: Document) -> Result<Plan<Save>> {
        let (name, table, mut told) = (&self.name, Table::parse(document.text()), Told::default());
        let survey = self.survey(&table, &mut told);
        let (text, changes) = self.revise(document.text(), &survey, &mut told)?;
        let edit = document.edit(&text)?;
        let [preview, report] = told.reports(edit.is_some()).map(|mut report| {
            for address in survey.others.iter().filter(|_| !self.clean) {
                report.warn(format!(
                    "Host {name} present for IP address {address}. To get rid of this warning, either run this state with \
                     'clean' set to True to remove {name} from {address}, or add {address} to the 'ip' argument."
                ));
            }
            if survey.has_invalid {
                report.result = Some(false);
            }
            report.with_changes(changes.clone())
        });
        Ok(Save::plan(edit, preview, report))
    }

    fn apply(&self, save: Save, cx: &Context, report: &mut Report) -> Result<()> {
        save.take(cx, report)
    }
}

/// Takes the name `name` from each address in `ip` in the hosts file.
#[state("host.absent")]
struct Absent {
    name: String,
    ip: Vec<String>,
}

impl State for Absent {
    type Seen = Document;
    type Step = Save;

    fn observe(&self, cx: &Context) -> Result<Document> {
        super::read(cx.job())
    }

    fn plan(&self, document: Document) -> Result<Plan<Save>> {
        let (name, mut text, mut told) = (&self.name, document.text().to_owned(), Told::default());
        for address in &self.ip {
            let without = table::remove(&text, address, name);
            if without == text {
                told.note(format!("Host {name} ({address}) already absent"));
            } else {
                told.say(
                    format!("Host {name} ({address}) needs to be removed"),
                    format!("Removed host {name} ({address})"),
                );
            }
            text = without;
        }
        let edit = document.edit(&text)?;
        let [preview, report] = told.reports(edit.is_some());
        if edit.is_some() {
            report.changes.insert("host", name);
        }
        Ok(Save::plan(edit, preview, report))
    }

    fn apply(&self, save: Save, cx: &Context, report: &mut Report) -> Result<()> {
        save.take(cx, report)
    }
}

/// Gives the address `name` exactly the `hostnames` in the hosts file. With none, it is removed.
#[state("host.only")]
struct Only {
    name: String,
    hostnames: Vec<String>,
}

impl State for Only {
    type Seen = Document;
    type Step = Save;

    fn observe(&self, cx: &Context) -> Result<Document> {
        super::read(cx.job())
    }

    fn plan(&self, document: Document) -> Result<Plan<Save>> {
        let address = &self.name;
        let old =
            Table::parse(document.text()).get(address).map(|host| host.names.join(" ")).unwrap_or_default();
        let new =
            self.hostnames.iter().flat_map(|names| names.split_whitespace()).collect::<Vec<_>>().join(" ");
        let text = table::set(document.text(), address, &new, None)?;
        let Some(edit) = document.edit(&text)?.filter(|_| old != new) else {
            return Ok(Plan::settled(Report::success(format!(
                "IP address {address} already set to \"{new}\""
            ))));
        };
        let change = format!("{address} from \"{old}\" to \"{new}\"");
        let report = changed(
            Some(true),
            format!("successfully changed {change}"),
            address,
            dict! { "old" => old, "new" => new },
        );
        Ok(edit.plan(Report::pending(format!("Would change {change}")), report))
    }

    fn apply(&self, save: Save, cx: &Context, report: &mut Report) -> Result<()> {
        save.take(cx, report)
    }
}
