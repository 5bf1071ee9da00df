//! `hosts` and `host`: the file of addresses and their names.

mod states;
mod table;

use brine_job::{Job, function};
use brine_value::{Dict, Result};

use self::table::Table;
use crate::file::edit::Document;

fn read(job: &Job) -> Result<Document> {
    Document::configured(job, "hosts.file")
}

fn table(job: &Job) -> Result<Table> {
    Ok(Table::parse(read(job)?.text()))
}

fn rewrite(job: &Job, change: impl FnOnce(&str) -> Result<String>) -> Result<bool> {
    let document = read(job)?;
    document.edit(&change(document.text())?)?.map_or(Ok(()), |edit| edit.save(job))?;
    Ok(true)
}

/// Returns the `aliases` and the `comment` of each address in the hosts file, and its comment lines.
/// The option `hosts.file` says where that is.
#[function("hosts.list_hosts")]
fn list_hosts(job: &Job) -> Result<Dict> {
    Ok(table(job)?.to_dict())
}

/// Returns the first address that has a name, or an empty text.
#[function("hosts.get_ip", example = "localhost")]
fn get_ip(job: &Job, host: String) -> Result<String> {
    Ok(table(job)?
        .hosts()
        .find(|entry| entry.has(&host))
        .map(|entry| entry.address.clone())
        .unwrap_or_default())
}

/// Returns the names of an address.
#[function("hosts.get_alias", example = "127.0.0.1")]
fn get_alias(job: &Job, ip: String) -> Result<Vec<String>> {
    Ok(table(job)?.get(&ip).map(|entry| entry.names.clone()).unwrap_or_default())
}

/// Whether an address has a name, or all of a list of them.
#[function("hosts.has_pair", example = "127.0.0.1 localhost")]
fn has_pair(job: &Job, ip: String, alias: Vec<String>) -> Result<bool> {
    Ok(table(job)?.get(&ip).is_some_and(|entry| alias.iter().all(|name| entry.has(name))))
}

/// Gives an address exactly the names in `alias`, which has spaces between them. With none, the
/// address is removed.
#[function("hosts.set_host", example = "10.0.0.5 'db db.example.com'")]
fn set_host(job: &Job, ip: String, alias: String, comment: Option<String>) -> Result<bool> {
    rewrite(job, |text| table::set(text, &ip, &alias, comment.as_deref()))
}

/// Takes a name from an address, and removes an address that is left without any.
#[function("hosts.rm_host", example = "10.0.0.5 db")]
fn rm_host(job: &Job, ip: String, alias: String) -> Result<bool> {
    rewrite(job, |text| Ok(table::remove(text, &ip, &alias)))
}

/// Adds a name to an address.
#[function("hosts.add_host", example = "10.0.0.5 db")]
fn add_host(job: &Job, ip: String, alias: String) -> Result<bool> {
    rewrite(job, |text| table::add(text, &ip, &alias))
}

/// Sets the comment at the end of an address's line. Returns false if there is no such address.
#[function("hosts.set_comment", example = "10.0.0.5 'The database'")]
fn set_comment(job: &Job, ip: String, comment: String) -> Result<bool> {
    Ok(table(job)?.get(&ip).is_some() && rewrite(job, |text| table::annotate(text, &ip, &comment))?)
}
