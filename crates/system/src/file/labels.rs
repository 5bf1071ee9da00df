//! What a file has beside its permissions: `chattr` flags and an SELinux context.

use std::path::Path;

use brine_value::{Dict, Error, Result, dict};

use crate::tool::Tool;

/// Runs a tool whose last argument is the file, and returns what it printed.
pub fn tool<'a>(program: &str, arguments: impl IntoIterator<Item = &'a str>, path: &Path) -> Result<String> {
    Tool::new(program).args(arguments).arg(path).output()
}

/// A change to a file's `chattr` flags.
pub struct Flags {
    pub old: String,
    pub new: String,
}

impl Flags {
    /// `None` if the file has just these flags. `e` is the file system's own affair.
    pub fn drift(path: &Path, wanted: &str) -> Result<Option<Self>> {
        let listing = tool("lsattr", ["-d", "--"], path)?;
        let shown = listing.split(' ').next().unwrap_or_default();
        let flags = Self {
            old: shown.chars().filter(|flag| "aAcCdDeijPsStTu".contains(*flag)).collect(),
            new: wanted.into(),
        };
        Ok(Some(flags).filter(|flags| !flags.arguments().is_empty()))
    }

    fn arguments(&self) -> Vec<String> {
        let added = self.new.chars().filter(|flag| !self.old.contains(*flag)).map(|flag| format!("+{flag}"));
        let removed = self.old.chars().filter(|flag| *flag != 'e' && !self.new.contains(*flag));
        added.chain(removed.map(|flag| format!("-{flag}"))).collect()
    }

    pub fn changes(&self) -> Dict {
        dict! { "old" => &self.old, "new" => &self.new }
    }

    pub fn apply(&self, path: &Path) -> Result<()> {
        let done = tool("chattr", self.arguments().iter().map(String::as_str), path);
        done.map(drop)
            .map_err(|error| error.context(format_args!("Failed to change attributes to {}", self.new)))
    }
}

/// The parts of a context, in order: the state's key, the name in reports, and `chcon`'s flag.
const PARTS: [(&str, &str, &str); 4] = [
    ("seuser", "User", "-u"),
    ("serole", "Role", "-r"),
    ("setype", "Type", "-t"),
    ("serange", "Range", "-l"),
];

/// A change to a file's SELinux context.
pub struct Relabel {
    old: [String; 4],
    new: [String; 4],
}

impl Relabel {
    pub fn drift(path: &Path, wanted: &Dict) -> Result<Option<Self>> {
        let context = tool("stat", ["-L", "-c", "%C", "--"], path).unwrap_or_default();
        let old: Vec<_> = context.splitn(4, ':').map(str::to_owned).collect();
        let old: [String; 4] =
            old.try_into().map_err(|_| Error::execution("Failed to get selinux attributes"))?;
        let mut new = old.clone();
        for (part, (key, ..)) in new.iter_mut().zip(PARTS) {
            if let Some(value) = wanted.get_str(key).filter(|value| !value.is_empty()) {
                *part = value.to_string();
            }
        }
        Ok((old != new).then_some(Self { old, new }))
    }

    pub fn changes(&self) -> Dict {
        let describe = |these: &[String; 4], others: &[String; 4]| {
            let differing = PARTS.iter().zip(these).zip(others).filter(|((_, this), other)| this != other);
            differing
                .map(|(((_, title, _), this), _)| format!("{title}: {this}"))
                .collect::<Vec<_>>()
                .join(" ")
        };
        dict! { "Old" => describe(&self.old, &self.new), "New" => describe(&self.new, &self.old) }
    }

    /// Also records the context in the policy, so that a relabelling keeps it.
    pub fn apply(&self, path: &Path) -> Result<()> {
        let [user, _, kind, range] = self.new.each_ref().map(String::as_str);
        let record =
            |action| tool("semanage", ["fcontext", action, "-s", user, "-t", kind, "-r", range], path);
        record("--add")
            .or_else(|_| record("--modify"))
            .map_err(|error| error.context("Problem setting fcontext"))?;
        let flags = PARTS.iter().zip(&self.new).flat_map(|((.., flag), part)| [*flag, part.as_str()]);
        tool("chcon", flags, path)
            .map(drop)
            .map_err(|error| error.context("Failed to set selinux attributes"))
    }
}

/// Gives a new file the context that the policy has for its name, which its temporary name lacked.
pub fn restore_context(path: &Path) {
    if std::fs::read("/sys/fs/selinux/enforce").is_ok()
        && let Err(error) = tool("restorecon", [], path)
    {
        tracing::warn!("Could not restore the SELinux context of {}: {error}", path.display());
    }
}
