//! Debian's packages, read from dpkg's and apt's own files.

mod sources;
mod version;

use std::cmp::Ordering;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use brine_job::Job;
use brine_value::{Dict, Result};
use parking_lot::Mutex;

use super::{Inventory, Provider};
use crate::file::path::At;

const STATUS: &str = "/var/lib/dpkg/status";

pub struct Apt;

/// The job's last reading, with the identity of the file that it was made from. dpkg writes a new
/// file each time.
#[derive(Default)]
struct LastRead(Mutex<Option<(Stamp, Arc<Inventory>)>>);

/// Inode and time of change.
type Stamp = (u64, i64, i64);

impl Provider for Apt {
    fn name(&self) -> &'static str {
        "aptpkg"
    }

    fn inventory(&self, job: &Job) -> Result<Arc<Inventory>> {
        let file = std::fs::metadata(STATUS).at(STATUS)?;
        let stamp = (file.ino(), file.ctime(), file.ctime_nsec());
        let last = job.context::<LastRead>();
        let mut last = last.0.lock();
        if let Some((_, inventory)) = last.as_ref().filter(|(read_at, _)| *read_at == stamp) {
            return Ok(inventory.clone());
        }
        let status = brine_files::read_whole(Path::new(STATUS))?;
        let native = job.identity().grains().get("osarch").map(|arch| arch.to_string());
        let inventory = Arc::new(inventory(&String::from_utf8_lossy(&status), native.as_deref()));
        *last = Some((stamp, inventory.clone()));
        Ok(inventory)
    }

    fn compare(&self, left: &str, right: &str) -> Option<Ordering> {
        version::compare(left, right)
    }

    fn repositories(&self) -> Result<Dict> {
        sources::list(Path::new("/etc/apt"))
    }
}

/// One paragraph of a file in Debian's control format.
struct Paragraph<'a>(Vec<&'a str>);

impl<'a> Paragraph<'a> {
    fn all(text: &'a str) -> Vec<Self> {
        let lines: Vec<_> = text.lines().filter(|line| !line.starts_with('#')).collect();
        lines
            .split(|line| line.trim().is_empty())
            .filter(|lines| !lines.is_empty())
            .map(|lines| Self(lines.to_vec()))
            .collect()
    }

    /// A field with its continuation lines.
    fn get(&self, name: &str) -> Option<String> {
        let mut lines = self.0.iter();
        let first =
            lines.find_map(|line| line.split_once(':').filter(|(key, _)| key.eq_ignore_ascii_case(name)))?.1;
        let rest = lines.take_while(|line| line.starts_with([' ', '\t'])).copied();
        Some([first].into_iter().chain(rest).collect::<Vec<_>>().join("\n").trim().to_owned())
    }

    fn words(&self, name: &str) -> Vec<String> {
        self.get(name).unwrap_or_default().split_whitespace().map(str::to_owned).collect()
    }
}

fn inventory(status: &str, native: Option<&str>) -> Inventory {
    let mut inventory = Inventory::default();
    for package in Paragraph::all(status) {
        let [Some(mut name), Some(version), Some(arch)] =
            ["Package", "Version", "Architecture"].map(|field| package.get(field))
        else {
            continue;
        };
        // Salt tells foreign packages apart on amd64 alone.
        if native == Some("amd64") && !matches!(arch.as_str(), "all" | "amd64") {
            name = format!("{name}:{arch}");
        }
        let status = package.words("Status");
        let list = match (status.first().map(String::as_str), status.get(2).map(String::as_str)) {
            (Some("install" | "deinstall" | "hold"), Some("installed" | "half-installed")) => {
                &mut inventory.installed
            }
            (Some("deinstall"), _) => &mut inventory.removed,
            (Some("purge"), Some("installed")) => &mut inventory.purge_desired,
            _ => continue,
        };
        let versions = list.entry(name).or_default();
        if let Err(place) = versions.binary_search(&version) {
            versions.insert(place, version);
        }
    }
    inventory
}

#[cfg(test)]
mod tests {
    #[test]
    fn packages_are_sorted_by_their_status() {
        let package = |name, status, arch| {
            format!(
                "Package: {name}\nStatus: {status}\nArchitecture: {arch}\nDescription: x\n Version: 0\nVersion: 1:2-3\n\n"
            )
        };
        let status = [
            package("held", "hold ok installed", "all"),
            package("libc6", "install ok installed", "i386"),
            package("gone", "deinstall ok config-files", "amd64"),
            package("unpacked", "install ok unpacked", "amd64"),
        ];
        let inventory = super::inventory(&status.concat(), Some("amd64"));
        assert_eq!(inventory.installed.keys().collect::<Vec<_>>(), ["held", "libc6:i386"]);
        assert_eq!(inventory.removed["gone"], ["1:2-3"]);
    }
}
