//! What rpm knows of an installed package.

use brine_job::Job;
use brine_value::{Dict, Error, Result, Value};

use super::version;
use crate::pkg::tool::{check_names, tool};

const FIELD_END: char = '\x1e';
const RECORD_END: char = '\x04';

/// Salt's name for each of rpm's tags.
const DETAILS: [(&str, &str); 22] = [
    ("name", "%{NAME}"),
    ("edition", "%|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}"),
    ("epoch", "%|EPOCH?{%{EPOCH}}|"),
    ("version", "%{VERSION}"),
    ("release", "%{RELEASE}"),
    ("arch", "%{ARCH}"),
    ("summary", "%{SUMMARY}"),
    ("description", "%{DESCRIPTION}"),
    ("group", "%{GROUP}"),
    ("license", "%|LICENSE?{%{LICENSE}}|"),
    ("url", "%|URL?{%{URL}}|"),
    ("vendor", "%{VENDOR}"),
    ("packager", "%|PACKAGER?{%{PACKAGER}}|"),
    ("size", "%{LONGSIZE}"),
    ("source_rpm", "%{SOURCERPM}"),
    ("signature", "%|DSAHEADER?{%{DSAHEADER:pgpsig}}:{%{RSAHEADER:pgpsig}}|"),
    ("relocations", "%|PREFIXES?{[%{PREFIXES} ]}:{(not relocatable)}|"),
    ("build_host", "%{BUILDHOST}"),
    ("build_date", "%{BUILDTIME}"),
    ("build_date_time_t", "%{BUILDTIME}"),
    ("install_date", "%{INSTALLTIME}"),
    ("install_date_time_t", "%{INSTALLTIME}"),
];

fn field(name: &'static str, text: &str) -> (&'static str, Value) {
    let seconds = text.parse::<i64>().ok();
    match name {
        "source_rpm" => ("source", text.into()),
        _ if name.ends_with("_time_t") => (name, seconds.into()),
        _ if name.ends_with("_date") => {
            let moment = seconds.and_then(|seconds| jiff::Timestamp::from_second(seconds).ok());
            (name, moment.map(|moment| moment.to_string()).into())
        }
        _ => (name, text.into()),
    }
}

/// Describes the newest version of each package, or lists all. `only` names the fields to keep.
pub fn describe(job: &Job, names: &[String], only: &[String], all_versions: bool) -> Result<Dict> {
    let is_wanted = |name: &str| only.is_empty() || only.iter().any(|wanted| wanted == name);
    if !DETAILS.iter().any(|(name, _)| is_wanted(name)) {
        return Err(Error::execution("No valid attributes found."));
    }
    let tags: String = DETAILS.iter().map(|(_, tag)| format!("{FIELD_END}{tag}")).collect();
    let query = if names.is_empty() { "-qa" } else { "-q" };
    let text = tool(job, &["rpm", query, &format!("--queryformat={tags}{RECORD_END}")])
        .args(check_names(names)?)
        .run()?
        .stdout;
    // What comes before a record's first field is rpm's remark on a name that is not installed.
    let mut records: Vec<Vec<_>> = (text.split(RECORD_END))
        .map(|record| record.split(FIELD_END).skip(1).map(str::trim).collect::<Vec<_>>())
        .filter(|record| record.len() == DETAILS.len() && record[0] != "gpg-pubkey")
        .collect();
    records.sort_by(|one, other| one[0].cmp(other[0]).then_with(|| version::compare(other[1], one[1])));

    let details = |record: &Vec<&str>| -> Dict {
        let fields = DETAILS.iter().map(|(name, _)| *name).zip(record).skip(1);
        fields
            .filter(|(name, text)| {
                !text.is_empty() && if *name == "edition" { all_versions } else { is_wanted(name) }
            })
            .map(|(name, text)| field(name, text))
            .collect()
    };
    let packages = Dict::new();
    for versions in records.chunk_by(|one, other| one[0] == other[0]) {
        let described: Value = match all_versions {
            true => versions.iter().map(details).collect::<Vec<_>>().into(),
            false => details(&versions[0]).into(),
        };
        packages.insert(versions[0][0], described);
    }
    Ok(packages)
}
