//! The host's name and description.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use brine_job::{Job, function};
use brine_os::process::which;
use brine_value::{Args, Error, Result, Value};

use crate::file::path::At;
use crate::file::write::overwrite;
use crate::tool::{self, Operand};

const MACHINE_INFO: &str = "/etc/machine-info";

/// A file that is missing starts empty.
fn edit(path: &str, change: impl FnOnce(&str) -> String) -> Result<()> {
    let old = match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
        read => read.at(path)?,
    };
    let new = change(&old);
    if new == old {
        return Ok(());
    }
    overwrite(Path::new(path), new.as_bytes())
}

fn assigned<'a>(line: &'a str, variable: &str) -> Option<&'a str> {
    line.trim().strip_prefix(variable)?.strip_prefix('=')
}

fn with_variable(text: &str, variable: &str, value: &str) -> String {
    let assignment = format!("{variable}={value}");
    let mut lines: Vec<_> =
        text.lines().map(|line| assigned(line, variable).map_or(line, |_| assignment.as_str())).collect();
    if !lines.contains(&assignment.as_str()) {
        lines.push(&assignment);
    }
    lines.join("\n") + "\n"
}

fn with_word_replaced(text: &str, old: &str, new: &str) -> String {
    let replace = |piece: &str| match piece.strip_prefix(old) {
        Some(space) if !old.is_empty() && space.trim().is_empty() => format!("{new}{space}"),
        _ => piece.to_owned(),
    };
    text.split_inclusive(char::is_whitespace).map(replace).collect()
}

/// Returns the host's name.
#[function("system.get_computer_name")]
fn get_computer_name() -> Result<String> {
    Ok(brine_config::host::name())
}

/// Renames the host, now and for later boots, and replaces its old name in `/etc/hosts`.
#[function("network.mod_hostname", "system.set_computer_name", example = "web1.example.com")]
fn mod_hostname(job: &Job, hostname: Operand) -> Result<bool> {
    let new = hostname.0.as_str();
    if new.is_empty() || !new.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)) {
        return Err(Error::invocation(format!("'{new}' is not a host name")));
    }
    let (old, renamed) = if which("hostnamectl").is_some() {
        let old = tool::ask(job, "hostnamectl", &["status", "--static"])?.output();
        (old.or_else(|_| get_computer_name())?, tool::run(job, "hostnamectl", &["set-hostname", new])?)
    } else {
        (job.call("network.get_fqdn", Args::default())?.to_string(), tool::run(job, "hostname", &[new])?)
    };
    if !renamed.ok() {
        return Ok(false);
    }
    edit("/etc/hosts", |hosts| with_word_replaced(hosts, &old, new))?;
    edit("/etc/hostname", |_| format!("{new}\n"))?;
    const RED_HAT: &str = "/etc/sysconfig/network";
    if Path::new(RED_HAT).is_file() {
        let has_name = |text: &str| text.lines().any(|line| assigned(line, "HOSTNAME").is_some());
        edit(
            RED_HAT,
            |text| if has_name(text) { with_variable(text, "HOSTNAME", new) } else { text.to_owned() },
        )?;
    }
    Ok(true)
}

/// Returns the host's description, which is its pretty host name, or `False` if it has none.
#[function("system.get_computer_desc")]
fn get_computer_desc(job: &Job) -> Result<Value> {
    let description = if which("hostnamectl").is_some() {
        Some(tool::printed(job, "hostnamectl", &["status", "--pretty"])?)
    } else {
        let text = fs::read_to_string(MACHINE_INFO).unwrap_or_default();
        let value = text.lines().rev().find_map(|line| assigned(line, "PRETTY_HOSTNAME"));
        value.map(|value| {
            let unquoted =
                ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
            unquoted.unwrap_or(value).to_owned()
        })
    };
    Ok(description.map_or(false.into(), |text| unescape(&text).into()))
}

/// Sets the host's description, which is its pretty host name.
#[function("system.set_computer_desc", example = "'Rack 4, web'")]
fn set_computer_desc(job: &Job, desc: String) -> Result<bool> {
    let escaped = escape(&desc);
    if which("hostnamectl").is_some() {
        return Ok(tool::run(job, "hostnamectl", &["set-hostname", "--pretty", "--", &escaped])?.ok());
    }
    edit(MACHINE_INFO, |text| with_variable(text, "PRETTY_HOSTNAME", &format!("\"{escaped}\"")))?;
    Ok(true)
}

fn escape(text: &str) -> String {
    text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n").replace('\t', r"\t")
}

fn unescape(text: &str) -> String {
    let plain = |part: &str| part.replace("\\\"", "\"").replace(r"\n", "\n").replace(r"\t", "\t");
    text.split(r"\\").map(plain).collect::<Vec<_>>().join("\\")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rename_keeps_the_layout_of_hosts_and_its_longer_names() {
        let hosts = "# The  hosts\n127.0.1.1\tweb  web.lan\n10.0.0.1 web";
        assert_eq!(
            with_word_replaced(hosts, "web", "db"),
            "# The  hosts\n127.0.1.1\tdb  web.lan\n10.0.0.1 db"
        );
        assert_eq!(with_word_replaced(hosts, "", "db"), hosts);
    }

    #[test]
    fn a_description_stays_on_its_own_line() {
        let description = "a \"b\"\n\tC:\\new";
        assert_eq!(unescape(&escape(description)), description);
        assert_eq!(with_variable("A=1\nB=2\n", "A", &escape("x\ny")), "A=x\\ny\nB=2\n");
        assert_eq!(with_variable("AB=2", "A", "x"), "AB=2\nA=x\n");
    }
}
