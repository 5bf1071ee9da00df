//! Rar files, which only their own program can read.

use std::path::{Path, PathBuf};

use brine_os::process::{Command, which};
use brine_value::{Error, Result};

use super::member::{Kind, Member};
use crate::file::path::At;

pub fn program() -> Result<PathBuf> {
    which("unrar").or_else(|| which("rar")).ok_or_else(|| {
        Error::execution("archive.unrar function not available, rar/unrar might not be installed on minion")
    })
}

pub fn members(archive: &Path) -> Result<Vec<Member>> {
    let output = Command::new(program()?).args(["lt", "-p-", "--"]).arg(archive).run().at("unrar")?;
    let members = parse(&String::from_utf8_lossy(&output.stdout))?;
    if !output.success() || members.is_empty() {
        return Err(Error::execution(format!("Failed to list {}, is it a rar file?", archive.display())));
    }
    Ok(members)
}

/// The technical listing has a `Name:`, a `Type:` and, for a link, a `Target:` line for each member.
fn parse(listing: &str) -> Result<Vec<Member>> {
    let mut members: Vec<Member> = Vec::new();
    for (key, value) in listing.lines().filter_map(|line| line.trim_start().split_once(": ")) {
        let count = members.len();
        match (key, members.last_mut()) {
            ("Name", _) => members.push(Member::new(value.as_bytes(), Kind::File, count)?),
            ("Type", Some(member)) if value == "Directory" => member.kind = Kind::Folder,
            ("Type", Some(member)) if value.contains("symbolic link") => member.kind = Kind::Symlink,
            ("Target", Some(member)) if member.kind == Kind::File => {
                member.kind = Kind::HardLink(value.into())
            }
            _ => {}
        }
    }
    Ok(members)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_gives_each_member_its_kind() {
        let listing = "Archive: a.rar\nDetails: RAR 5\n\n  Name: top/a: b\n  Type: File\n  Size: 2\n\n  Name: top\n  \
                       Type: Directory\n\n  Name: top/l\n  Type: Unix symbolic link\n  Target: /etc\n\n  \
                       Name: top/h\n  Type: Hard link\n  Target: ../x\n";
        let members = parse(listing).unwrap();
        assert_eq!(
            members.iter().map(Member::shown).collect::<Vec<_>>(),
            ["top/a: b", "top/", "top/l", "top/h"]
        );
        assert!(members[2].kind == Kind::Symlink && members[3].kind == Kind::HardLink("../x".into()));
    }
}
