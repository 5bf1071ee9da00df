//! Requirements files, put where the user that runs pip can read them.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use brine_config::SaltEnv;
use brine_job::Job;
use brine_os::accounts::User;
use brine_value::{Error, Result};
use tempfile::NamedTempFile;

use crate::file::path::{dir_name, normalize};
use crate::source::private::private_copy;
use crate::source::{Place, Source};

/// The most files that are copied for one call, with those that they include.
const MAX_FILES: usize = 100;
const INCLUDES: [&str; 4] = ["--requirement", "--constraint", "-r", "-c"];

pub struct Staging<'a> {
    job: &'a Job,
    user: Option<User>,
    copies: Vec<NamedTempFile>,
    opened: usize,
}

pub fn not_found(file: &str) -> Error {
    Error::execution(format!("pip requirements file '{file}' not found"))
}

impl<'a> Staging<'a> {
    pub fn new(job: &'a Job, user: Option<&str>) -> Self {
        let user = user.or(job.children().runas.as_deref()).and_then(User::by_name);
        Self { job, user, copies: Vec::new(), opened: 0 }
    }

    /// What to tell pip for `file`. It holds for as long as `self` does.
    pub fn stage(&mut self, file: &str, env: &SaltEnv) -> Result<String> {
        let is_private = |path: &Path| path.metadata().is_ok_and(|metadata| metadata.mode() & 0o004 == 0);
        let is_out_of_reach =
            self.user.is_some() && file.starts_with('/') && Path::new(file).ancestors().any(is_private);
        if !file.starts_with("salt://") && !is_out_of_reach {
            return Ok(file.to_owned());
        }
        self.opened += 1;
        if self.opened > MAX_FILES {
            return Err(Error::limit(format!(
                "'{file}' is past the limit of {MAX_FILES} requirements files"
            )));
        }
        let source = Source::new(file, env)?;
        let contents = source.read(self.job)?.ok_or_else(|| not_found(file))?;
        let mut copy = Vec::with_capacity(contents.len());
        for line in contents.split_inclusive(|byte| *byte == b'\n') {
            match str::from_utf8(line).ok().and_then(included) {
                Some((option, other)) => {
                    let staged = self.stage(&beside(&source, other), &source.env)?;
                    copy.extend(format!("{option} {}\n", brine_text::shell::quote(&staged)).bytes());
                }
                None => copy.extend(line),
            }
        }
        let copy = private_copy(&copy, self.user.as_ref())?;
        let path = copy.path().to_string_lossy().into_owned();
        self.copies.push(copy);
        Ok(path)
    }
}

/// The option and the file of a line that includes one by a path.
fn included(line: &str) -> Option<(&'static str, &str)> {
    let (option, rest) =
        INCLUDES.into_iter().find_map(|option| Some((option, line.trim().strip_prefix(option)?)))?;
    let file = rest.trim_start_matches([' ', '\t', '=']).split(" #").next()?.trim().trim_matches(['"', '\'']);
    (!file.contains("://")).then_some((option, file))
}

fn beside(source: &Source, other: &str) -> String {
    let from = |path: &str| normalize(&Path::new(dir_name(path)).join(other)).to_string_lossy().into_owned();
    match &source.place {
        Place::Server(path) if !other.starts_with('/') => format!("salt://{}", from(path)),
        _ => from(&source.url),
    }
}
