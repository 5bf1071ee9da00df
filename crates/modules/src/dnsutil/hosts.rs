//! Reading and changing a hosts file.

use std::path::{Path, PathBuf};

use brine_job::function;
use brine_os::atomic::{Attributes, Replacement};
use brine_value::{Dict, Error, Result, Str, Value};

fn read(path: &Path) -> Result<String> {
    std::fs::read_to_string(path).map_err(|error| Error::io(&error, path))
}

fn write(path: &Path, text: &str) -> Result<()> {
    let mut file = Replacement::begin(path.canonicalize().map_err(|error| Error::io(&error, path))?)?;
    file.append(text.as_bytes())?;
    file.seal(Attributes::default())?.commit()
}

/// A line's address, its names, and its comment with the `#`.
fn entry(line: &str) -> Option<(&str, Vec<&str>, &str)> {
    let (data, comment) = line.split_at(line.find('#').unwrap_or(line.len()));
    let mut words = data.split_whitespace();
    Some((words.next()?, words.collect(), comment))
}

/// Returns the names in a hosts file, or in the text `hosts`, by address.
#[function("dnsutil.parse_hosts")]
fn parse_hosts(#[default("/etc/hosts")] hostsfile: PathBuf, hosts: Option<String>) -> Result<Value> {
    let Some(text) = hosts.filter(|text| !text.is_empty()).or_else(|| read(&hostsfile).ok()) else {
        return Ok("Error: hosts data was not found".into());
    };
    let table = Dict::new();
    for (address, names, _) in text.lines().filter_map(entry) {
        let known = table.get(address).and_then(|known| known.as_list().cloned()).unwrap_or_default();
        names.into_iter().for_each(|name| known.push(name));
        table.insert(address, known);
    }
    Ok(table.into())
}

/// Adds a line to a hosts file, with those of the comma-separated `entries` that the address lacks.
#[function("dnsutil.hosts_append", example = "/etc/hosts 10.0.0.5 db,db.example.org")]
fn hosts_append(
    #[default("/etc/hosts")] hostsfile: PathBuf,
    ip_addr: Option<Str>,
    entries: Option<Str>,
) -> Result<String> {
    let (address, entries) =
        ip_addr.zip(entries).ok_or_else(|| Error::invocation("ip_addr and entries are required"))?;
    if [&address, &entries].iter().any(|text| text.contains(['\n', '\r', '#'])) {
        return Err(Error::invocation("ip_addr and entries may not hold a line break or a '#'"));
    }
    let (text, shown) = (read(&hostsfile)?, hostsfile.display());
    let own_lines = text.lines().filter_map(entry).filter(|(known, ..)| *known == &*address);
    let known: Vec<_> = own_lines.flat_map(|(_, names, _)| names).collect();
    let new: Vec<_> = entries.split(',').filter(|name| !known.contains(name)).collect();
    if new.is_empty() {
        return Ok(format!("No additional hosts were added to {shown}"));
    }
    let line = format!("\n{address} {}", new.join(" "));
    write(&hostsfile, &(text + &line))?;
    Ok(format!("The following line was added to {shown}:{line}"))
}

/// Takes the comma-separated `entries` out of a hosts file, and any line that is left without a name.
#[function("dnsutil.hosts_remove", example = "/etc/hosts db,db.example.org")]
fn hosts_remove(#[default("/etc/hosts")] hostsfile: PathBuf, entries: Option<Str>) -> Result<()> {
    let entries = entries.ok_or_else(|| Error::invocation("entries is required"))?;
    let is_kept = |name: &&str| !entries.split(',').any(|unwanted| unwanted == *name);
    let edit = |line: &str| {
        let Some((address, mut names, comment)) = entry(line) else { return Some(format!("{line}\n")) };
        names.retain(is_kept);
        (!names.is_empty())
            .then(|| format!("{address} {} {comment}", names.join(" ")).trim_end().to_owned() + "\n")
    };
    write(&hostsfile, &read(&hostsfile)?.lines().filter_map(edit).collect::<String>())
}
