//! Debian's control format, and dpkg's database, which is written in it.

use crate::pkg::inventory::{Inventory, add};

/// One paragraph of a file in Debian's control format.
pub struct Paragraph<'a>(Vec<&'a str>);

impl<'a> Paragraph<'a> {
    pub fn all(text: &'a str) -> Vec<Self> {
        let lines: Vec<_> = text.lines().filter(|line| !line.starts_with('#')).collect();
        lines
            .split(|line| line.trim().is_empty())
            .filter(|lines| !lines.is_empty())
            .map(|lines| Self(lines.to_vec()))
            .collect()
    }

    /// A field with its continuation lines.
    pub fn get(&self, name: &str) -> Option<String> {
        let mut lines = self.0.iter();
        let first =
            lines.find_map(|line| line.split_once(':').filter(|(key, _)| key.eq_ignore_ascii_case(name)))?.1;
        let rest = lines.take_while(|line| line.starts_with([' ', '\t'])).copied();
        Some([first].into_iter().chain(rest).collect::<Vec<_>>().join("\n").trim().to_owned())
    }

    /// The first line of each field.
    pub fn fields(&self) -> impl Iterator<Item = (&'a str, &'a str)> + '_ {
        let starts = self.0.iter().copied().filter(|line| !line.starts_with([' ', '\t']));
        starts.filter_map(|line| line.split_once(':')).map(|(name, value)| (name, value.trim()))
    }

    pub fn words(&self, name: &str) -> Vec<String> {
        self.get(name).unwrap_or_default().split_whitespace().map(str::to_owned).collect()
    }
}

pub fn inventory(status: &str, native: Option<&str>) -> Inventory {
    let mut inventory = Inventory::default();
    for package in Paragraph::all(status) {
        let (Some(mut name), status) = (package.get("Package"), package.words("Status")) else { continue };
        let [selection, _, progress] = status.as_slice() else { continue };
        // Salt tells foreign packages apart on amd64 alone.
        let arch = package.get("Architecture").filter(|arch| !matches!(arch.as_str(), "all" | "amd64"));
        if let Some(arch) = arch.filter(|_| native == Some("amd64")) {
            name = format!("{name}:{arch}");
        }
        inventory.selections.insert(name.clone(), selection.clone());
        let Some(version) = package.get("Version") else { continue };
        match (selection.as_str(), progress.as_str()) {
            ("install" | "deinstall" | "hold", "installed" | "half-installed") => {
                add(&mut inventory.installed, &name, &version);
            }
            ("deinstall", _) => add(&mut inventory.removed, &name, &version),
            ("purge", "installed") => {
                add(&mut inventory.installed, &name, &version);
                add(&mut inventory.purge_desired, &name, &version);
            }
            _ => {}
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
