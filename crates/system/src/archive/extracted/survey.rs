//! Comparing a local archive with the target folder.

use std::io::ErrorKind;
use std::path::PathBuf;

use brine_job::Job;
use brine_state::Report;
use brine_value::{Error, Result};

use super::{Chosen, Extracted, record};
use crate::archive::listing::Listing;
use crate::archive::member::{Guard, Member, relative};
use crate::archive::{Format, functions, zip};
use crate::arguments::{changed, comma_separated};
use crate::file::permissions::Permissions;
use crate::file::tree;
use crate::source::Place;

pub struct Survey {
    pub(super) chosen: Chosen,
    pub archive: PathBuf,
    pub members: Vec<Member>,
    pub listing: Listing,
    /// Members in whose place is something of another kind.
    pub misfits: Vec<String>,
    /// The end of the comment that says why it is to be unpacked, if it is.
    pub reason: Option<&'static str>,
    /// Looked at only if it is not to be unpacked.
    pub has_wrong_owners: bool,
}

impl Extracted {
    pub(super) fn survey(&self, job: &Job, archive: PathBuf, chosen: Chosen) -> Result<Survey> {
        let Chosen { source, format, checksum, .. } = &chosen;
        self.check_signature(job, &archive, source)?;
        if *format == Format::Zip && self.password().is_none() && zip::is_encrypted(&archive)? {
            return Err(Error::invocation(format!(
                "Archive {} is password-protected, but no password was specified. Please set the 'password' argument.",
                source.shown()
            )));
        }
        let members = self.members(*format, &archive)?;
        let listing = Listing::new(*format, &members);
        self.check_listing(*format, &listing)?;
        let (misfits, is_incomplete) = self.compare(&listing)?;
        let has_changed = || {
            self.source_hash_update
                && checksum.is_some()
                && record::read(job, source).is_some_and(|last| !last.matches(&archive))
        };
        let reason = match is_incomplete {
            true => Some(", due to absence of one or more files/dirs"),
            false if self.overwrite || !misfits.is_empty() => Some(""),
            false => has_changed().then_some(", due to source_hash update"),
        };
        // Anything else was checked on its way into the cache.
        if reason.is_some()
            && matches!(source.place, Place::Local(_))
            && let Some(checksum) = checksum.as_ref().filter(|_| !self.caching.skip_verify)
            && !checksum.matches(&archive)
        {
            let (shown, digest) = (source.shown(), &checksum.digest);
            return Err(Error::execution(format!("{shown} does not match the desired source_hash {digest}")));
        }
        let has_wrong_owners = reason.is_none() && !self.wrongly_owned(&listing, &chosen.owners).is_empty();
        Ok(Survey { chosen, archive, members, listing, misfits, reason, has_wrong_owners })
    }

    /// Those that will be unpacked, by the names that they will have.
    fn members(&self, format: Format, archive: &std::path::Path) -> Result<Vec<Member>> {
        let all = functions::members(format, archive, self.list_options.as_deref(), 0)?;
        let is_tar = format == Format::Tar;
        if let Some(member) = all.iter().find(|member| member.is_absolute())
            && is_tar
            && self.options.keeps_absolute_names()
        {
            return Err(member.refusal("its absolute name leads outside the target directory"));
        }
        Guard::check(&all)?;
        let (strip, excludes) = (if is_tar { self.options.strip() } else { 0 }, self.excludes());
        let kept = all.into_iter().filter(|member| !excludes.contains(&member.shown()));
        let members: Vec<_> = kept.filter_map(|member| member.stripped(strip)).collect();
        // Names that were apart may meet once they are stripped.
        if strip > 0 {
            Guard::check(&members)?;
        }
        Ok(members)
    }

    pub(super) fn excludes(&self) -> Vec<String> {
        self.excludes.as_ref().map(comma_separated).unwrap_or_default()
    }

    fn check_listing(&self, format: Format, listing: &Listing) -> Result<()> {
        if self.enforce_toplevel && (listing.top_dirs().len() > 1 || !listing.top_files().is_empty()) {
            let (format, folder) = (format.name(), self.folder());
            return Err(Error::execution(format!(
                "Archive does not have a single top-level directory. To allow this archive to be extracted, set \
                 'enforce_toplevel' to False. To avoid a '{format}-bomb' it may also be advisable to set a top-level \
                 directory by adding it to the 'name' value (for example, setting 'name' to {folder}some_dir instead \
                 of {folder})."
            )));
        }
        if self.clean && self.clean_parent {
            return Err(Error::invocation("Only one of 'clean' and 'clean_parent' can be set to True"));
        }
        Ok(())
    }

    pub(super) fn place(&self, name: &str) -> PathBuf {
        self.target().join(relative(name.as_ref()))
    }

    /// The members whose place has something of another kind, and whether any is missing.
    fn compare(&self, Listing { dirs, files, links }: &Listing) -> Result<(Vec<String>, bool)> {
        let (mut misfits, mut is_incomplete) = (Vec::new(), false);
        for (names, kind) in [(dirs, (true, false)), (files, (false, false)), (links, (false, true))] {
            for name in names {
                // For `./` this ends with a slash, so that the target itself may be a link.
                let path = self.place(name);
                match path.symlink_metadata() {
                    Ok(there) if (there.is_dir(), there.is_symlink()) == kind => {}
                    Ok(_) => misfits.push(name.clone()),
                    Err(error) if matches!(error.kind(), ErrorKind::NotFound) => is_incomplete = true,
                    Err(error) if error.kind() == ErrorKind::NotADirectory => {
                        is_incomplete |= misfits.is_empty()
                    }
                    Err(error) => return Err(Error::io(&error, path)),
                }
            }
        }
        Ok((misfits, is_incomplete))
    }

    /// Links are never followed.
    pub(super) fn wrongly_owned(&self, listing: &Listing, owners: &Permissions) -> Vec<PathBuf> {
        if owners.is_empty() {
            return Vec::new();
        }
        let tops = match &self.enforce_ownership_on {
            Some(path) => vec![path.clone()],
            None => [listing.top_dirs(), listing.top_files(), listing.top_links()]
                .concat()
                .into_iter()
                .map(|name| self.place(name))
                .collect(),
        };
        let all = tops.into_iter().flat_map(|top| {
            let below = if top.is_symlink() { Vec::new() } else { tree::walk(&top, None) };
            below.into_iter().map(|entry| entry.path).chain([top])
        });
        all.filter(|path| path.symlink_metadata().is_ok_and(|there| !owners.drift(&there).is_empty()))
            .collect()
    }

    /// The comment on paths of the wrong kind, unless there are none or `force` deals with them.
    pub(super) fn misfit_report(&self, survey: &Survey) -> Option<Report> {
        let paths: String = survey.misfits.iter().flat_map(|name| ["\n- ", name.as_str()]).collect();
        let (result, outlook) = if paths.is_empty() {
            return None;
        } else if self.clean {
            let outlook = "Since the 'clean' option is enabled, the destination paths would be cleared and the \
                           archive would be extracted.";
            (None, format!("{outlook}\n{paths}"))
        } else if self.clean_parent {
            let outlook = "Since the 'clean_parent' option is enabled, the destination parent directory would be \
                           removed first and then re-created and the archive would be extracted";
            (None, outlook.to_owned())
        } else if self.force {
            return None;
        } else {
            let advice = "To proceed with extraction, set 'force' to True. Note that this will remove these paths \
                          before extracting.";
            (Some(false), format!("{advice}\n{paths}"))
        };
        let comment = format!(
            "The below paths (relative to {}) exist, but are the incorrect type (file instead of directory, symlink \
             instead of file, etc.). {outlook}",
            self.folder()
        );
        Some(Report::new(result, comment))
    }

    pub(super) fn preview(&self, survey: &Survey) -> Report {
        const PRESENT: &str = "All files in archive are already present";
        self.misfit_report(survey).unwrap_or_else(|| match survey.reason {
            Some(reason) => {
                let cleaning = if self.clean { ", after cleaning destination path(s)" } else { "" };
                let (source, folder) = (survey.chosen.source.shown(), self.folder());
                Report::pending(format!("Archive {source} would be extracted to {folder}{cleaning}{reason}"))
            }
            None if survey.has_wrong_owners => {
                let comment =
                    format!("{PRESENT}. Ownership would be updated on one or more files/directories.");
                changed(None, comment, "updated ownership", true)
            }
            None => Report::success(PRESENT),
        })
    }
}
