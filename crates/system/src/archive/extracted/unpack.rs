//! Changing the target folder. Nothing there is removed or replaced until the archive is unpacked whole.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use brine_job::Job;
use brine_os::accounts::User;
use brine_state::{Context, Report};
use brine_value::{Error, Result, dict};

use super::survey::Survey;
use super::{Chosen, Extracted, record};
use crate::archive::member::{self, Kind, Member};
use crate::archive::programs::{self, Caller};
use crate::archive::stage::Stage;
use crate::archive::zip::Unzip;
use crate::archive::{Format, tar};
use crate::file::path::At;
use crate::file::permissions::Permissions;
use crate::file::states::files_of_others;
use crate::file::tree;
use crate::source::checksum::Checksum;

impl Extracted {
    pub(super) fn carry_out(&self, cx: &Context, survey: &Survey, report: &mut Report) -> Result<()> {
        if let Some(refusal) = self.misfit_report(survey).filter(|verdict| verdict.result == Some(false)) {
            return Err(Error::execution(refusal.comment));
        }
        match survey.reason {
            Some(reason) => self.extract(cx, survey, reason, report)?,
            None => report.comment = "All files in archive are already present".to_owned(),
        }
        if survey.reason.is_some() || survey.has_wrong_owners {
            for path in self.wrongly_owned(&survey.listing, &survey.chosen.owners) {
                survey.chosen.owners.apply(&path, false)?;
                report.changes.insert("updated ownership", true);
            }
        }
        let owned = self.enforce_ownership_on.as_ref().filter(|_| !survey.chosen.owners.is_empty());
        if let Some(missing) = owned.filter(|path| path.symlink_metadata().is_err()) {
            return Err(Error::execution(format!(
                "{}\n\nWhile trying to enforce user/group ownership, the following paths were missing:\n\n- {}",
                report.comment,
                missing.display()
            )));
        }
        self.remember(cx.job(), survey)
    }

    fn remember(
        &self,
        job: &Job,
        Survey { chosen: Chosen { source, checksum, .. }, archive, .. }: &Survey,
    ) -> Result<()> {
        let Some(given) = checksum.as_ref().filter(|_| self.source_hash_update && !self.caching.skip_verify)
        else {
            return Ok(());
        };
        let last = record::read(job, source);
        if last.as_ref() == Some(given) {
            return Ok(());
        }
        let actual = Checksum { algorithm: given.algorithm, digest: given.algorithm.hex_of_file(archive)? };
        record::write(job, source, &actual)
    }

    fn extract(&self, cx: &Context, survey: &Survey, reason: &str, report: &mut Report) -> Result<()> {
        let (target, folder) = (self.target(), self.folder());
        let is_new = !target.is_dir();
        let owner = Permissions { user: survey.chosen.owners.user.clone(), ..Permissions::default() };
        tree::make_folders(cx.job(), target, &owner)?;
        let files = self.unpack(cx, survey, is_new, report).inspect_err(|_| {
            if is_new {
                let _ = fs::remove_dir(target);
            }
        })?;
        if is_new || self.clean_parent {
            report.changes.insert("directories_created", vec![&folder]);
        }
        match files.is_empty() {
            true => report.changes.insert("extracted_files", "no tar output so far"),
            false => report.changes.insert("extracted_files", files),
        };
        let trimmed =
            self.trim_output.0.map(|most| format!(". Output was trimmed to {most} number of lines"));
        let source = survey.chosen.source.shown();
        report.comment = format!("{source} extracted to {folder}{reason}{}", trimmed.unwrap_or_default());
        Ok(())
    }

    /// Returns the lines of `extracted_files`.
    fn unpack(&self, cx: &Context, survey: &Survey, is_new: bool, report: &Report) -> Result<Vec<String>> {
        let (job, mut stage) = (cx.job(), Stage::new(self.target())?);
        let is_tar = survey.chosen.format == Format::Tar;
        let in_place = if is_tar {
            self.options.look_at_the_target()
        } else {
            self.options.has_letter(&['n', 'u', 'f'])
        };
        if !self.clean && !self.clean_parent && survey.misfits.is_empty() {
            member::check_on_disk(self.target(), &survey.members)?;
        }
        if in_place {
            self.check_renaming(survey)?;
            self.clear(cx, survey, &stage, is_new, report)?;
            member::check_on_disk(self.target(), &survey.members)?;
            return self.run_program(job, survey, Path::new(&self.folder()), report);
        }
        let files = match survey.chosen.format {
            Format::Tar if !self.options.is_given() => {
                let members = tar::unpack(&survey.archive, self.list_options.as_deref(), &mut stage)?;
                let names = members.iter().map(|member| member.name.display().to_string());
                names.take(self.trim_output.0.unwrap_or(usize::MAX)).collect()
            }
            Format::Zip if !self.uses_unzip() => {
                let unzip = Unzip {
                    password: self.password(),
                    excludes: &self.excludes(),
                    keeps_modes: self.extract_perms,
                };
                self.trim_output.with_notice(
                    unzip.unpack(&survey.archive, &mut stage)?.iter().map(Member::shown).collect(),
                )
            }
            _ => {
                job.children()
                    .runas
                    .as_deref()
                    .and_then(User::by_name)
                    .map_or(Ok(()), |user| stage.hand_to(user.uid))?;
                let (root, folder) = (stage.root().join(""), self.folder());
                let lines = self.run_program(job, survey, &root, report)?;
                lines.iter().map(|line| line.replace(&*root.to_string_lossy(), &folder)).collect()
            }
        };
        self.clear(cx, survey, &stage, is_new, report)?;
        stage.commit(if is_tar || self.extract_perms { &survey.members } else { &[] })?;
        Ok(files)
    }

    /// In the target itself, a member whose name is not known could go through any link there.
    fn check_renaming(&self, survey: &Survey) -> Result<()> {
        if survey.chosen.format != Format::Tar || !self.options.rename() {
            return Ok(());
        }
        let real = self.target().canonicalize().at(self.target())?;
        let leads_out = |entry: &tree::Entry| {
            entry.is_folder && entry.path.canonicalize().is_ok_and(|end| !end.starts_with(&real))
        };
        match tree::walk(&real, None).into_iter().find(leads_out) {
            Some(link) => {
                Err(Error::execution(format!("{} leads outside the target directory", link.path.display())))
            }
            None => Ok(()),
        }
    }

    fn run_program(&self, job: &Job, survey: &Survey, into: &Path, report: &Report) -> Result<Vec<String>> {
        let (caller, archive) = (Caller::default(), &survey.archive);
        let words = match survey.chosen.format {
            Format::Zip => {
                programs::unzip_line(archive, into, &self.options.0, self.password(), &self.excludes())
            }
            Format::Rar => programs::unrar_line(archive, into, &self.excludes())?,
            Format::Tar => {
                let ran = caller.run(job, self.options.tar_line(archive), &dict! { "cwd" => into })?;
                if ran.flag("retcode") {
                    report.changes.update(&ran);
                    return Err(Error::execution(ran.get("stderr").unwrap_or_default().to_string()));
                }
                let listed = ran.get_str("stdout").unwrap_or_default();
                return Ok(listed
                    .lines()
                    .take(self.trim_output.0.unwrap_or(usize::MAX))
                    .map(str::to_owned)
                    .collect());
            }
        };
        Ok(self.trim_output.with_notice(caller.checked(job, words, None)?))
    }

    /// What a cleaning leaves to other states: all of theirs that is in no member's way.
    fn spared(&self, cx: &Context, members: &[Member]) -> Vec<PathBuf> {
        let mut files =
            if self.clean || self.clean_parent { files_of_others(cx, self.target()) } else { Vec::new() };
        for member in members {
            let place = member::relative(&member.name);
            files.retain(|file| {
                !place.starts_with(file) && (member.kind == Kind::Folder || !file.starts_with(&place))
            });
        }
        files.iter().map(|file| self.target().join(file)).collect()
    }

    /// Removes what `clean_parent`, `clean` or `force` says must go.
    fn clear(
        &self,
        cx: &Context,
        survey: &Survey,
        stage: &Stage,
        is_new: bool,
        report: &Report,
    ) -> Result<()> {
        let (target, folder) = (self.target(), self.folder());
        let spared = self.spared(cx, &survey.members);
        if self.clean_parent && !is_new {
            if target.canonicalize().at(target)? == Path::new("/") {
                return Err(Error::execution("Refusing to empty the root directory"));
            }
            let children = tree::walk(target, Some(1)).into_iter().map(|entry| entry.path);
            children
                .filter(|path| !stage.is_scratch(path))
                .try_for_each(|path| remove_but(&path, &spared).map(drop))?;
            report
                .changes
                .insert("removed", format!("Directory {folder} was removed prior to the extraction"));
            return Ok(());
        }
        let (real, mut removed) = (target.canonicalize().at(target)?, Vec::new());
        for name in if self.clean { tops(&survey.members) } else { survey.misfits.clone() } {
            let path = self.place(&name);
            // Nothing is removed through a link that leads out.
            let is_inside = path
                .parent()
                .and_then(|above| above.canonicalize().ok())
                .is_some_and(|above| above.starts_with(&real));
            if is_inside && remove_but(&path, &spared)? {
                removed.push(format!("{folder}{name}"));
            }
        }
        if !removed.is_empty() {
            report.changes.insert("removed", removed);
        }
        Ok(())
    }
}

/// Whether anything was removed.
fn remove_but(path: &Path, spared: &[PathBuf]) -> Result<bool> {
    let path: PathBuf = path.components().collect();
    if spared.contains(&path) {
        return Ok(false);
    }
    if path.is_symlink() || !spared.iter().any(|file| file.starts_with(&path)) {
        return tree::remove(&path);
    }
    tree::walk(&path, Some(1))
        .iter()
        .try_fold(false, |any, entry| Ok(remove_but(&entry.path, spared)? || any))
}

/// The folders at the top of the archive, then the rest of what is there.
fn tops(members: &[Member]) -> Vec<String> {
    let top = |member: &Member| {
        let place = member::relative(&member.name);
        let is_folder = member.kind == Kind::Folder || place.iter().count() > 1;
        Some((!is_folder, format!("{}{}", place.iter().next()?.display(), if is_folder { "/" } else { "" })))
    };
    members.iter().filter_map(top).collect::<BTreeSet<_>>().into_iter().map(|(_, name)| name).collect()
}
