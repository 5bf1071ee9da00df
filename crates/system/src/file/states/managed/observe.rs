//! Comparing a managed file with what it should be.

use std::fs::{self, Metadata};
use std::io::Write as _;
use std::path::PathBuf;
use std::sync::Arc;

use brine_files::read_whole;
use brine_job::Job;
use brine_state::Context;
use brine_text::codec;
use brine_value::{Dict, Error, Result, Str, Value, dict};

use super::apply::Write;
use super::inline::Given;
use super::origin::{self, Chosen, Obstacle};
use super::{Drift, Finding, Managed, Seen, WantedMode};
use crate::arguments::{is_not_a_dict, template_context, warn_of_unused};
use crate::file::content::Content;
use crate::file::edit::accumulated;
use crate::file::labels::{Flags, Relabel};
use crate::file::path::{self, At};
use crate::file::permissions::{Mode, Permissions};
use crate::file::states::{respelt, user_or_owner};
use crate::source::{Place, SMALL};

/// What is at the state's path.
struct Target {
    /// Where the file is or will be.
    path: PathBuf,
    /// Of what the path leads to.
    metadata: Option<Metadata>,
    /// The link itself, if it is to give way to a file.
    link: Option<Metadata>,
}

impl Managed {
    pub(super) fn look(&self, cx: &Context) -> Result<Seen> {
        self.check_arguments()?;
        self.look_for(cx, self.inline.read(cx.job(), self.encoding.as_deref())?)
    }

    pub(super) fn look_for(&self, cx: &Context, given: Option<Given>) -> Result<Seen> {
        let mode =
            self.mode.and_then(|mode| if let WantedMode::Exactly(mode) = mode { Some(mode) } else { None });
        let permissions = Permissions::new(cx.job(), self.user(), self.group.as_ref(), mode);
        let unknown_account = permissions.check_accounts().err();
        let target = self.target();
        cx.early_only_if(|| {
            let is_small = |old: &Metadata| old.is_file() && old.len() <= SMALL;
            self.origin.is_plain()
                && self.attrs.is_none()
                && self.selinux.is_none()
                && target.metadata.as_ref().is_some_and(is_small)
        })?;
        let finding = if !self.create && !target.metadata.as_ref().is_some_and(Metadata::is_file) {
            Finding::Unwanted
        } else {
            self.check_target(&target)?;
            self.examine(cx, target, given, permissions).unwrap_or_else(Finding::Blocked)
        };
        Ok(Seen { finding, unknown_account, name: respelt(cx, &self.name) })
    }

    fn user(&self) -> Option<&Value> {
        user_or_owner(&self.user, &self.owner)
    }

    fn engine(&self) -> Option<Str> {
        let engine = self.template.as_ref().filter(|engine| engine.is_truthy())?;
        engine.to_str().or_else(|| Some(engine.to_string().into()))
    }

    fn check_arguments(&self) -> Result<()> {
        const INLINE: &str = "'contents', 'contents_pillar', or 'contents_grains'";
        if self.engine().is_none() {
            warn_of_unused("file.managed", &self.other);
        }
        Err(Error::invocation(match self.inline.count() {
            _ if self.name.as_str().is_empty() => "Destination file name is required".to_owned(),
            1.. if self.origin.is_given() => format!("'source' cannot be used in combination with {INLINE}"),
            1.. if self.mode == Some(WantedMode::Keep) => {
                format!("Mode preservation cannot be used in combination with {INLINE}")
            }
            2.. => "Only one of 'contents', 'contents_pillar', and 'contents_grains' is permitted".to_owned(),
            _ if self.context.as_ref().is_some_and(|context| context.as_dict().is_none()) => {
                "Context must be formed as a dict".to_owned()
            }
            _ if self.defaults.as_ref().is_some_and(is_not_a_dict) => {
                "Defaults must be formed as a dict".to_owned()
            }
            _ => return Ok(()),
        }))
    }

    fn target(&self) -> Target {
        let path = self.name.to_path_buf();
        match fs::symlink_metadata(&path).ok() {
            Some(link) if link.is_symlink() => {
                let metadata = fs::metadata(&path).ok();
                match self.follow_symlinks {
                    true => Target { path: path::resolve(&path), metadata, link: None },
                    false => Target { path, metadata, link: Some(link) },
                }
            }
            metadata => Target { path, metadata, link: None },
        }
    }

    fn check_target(&self, target: &Target) -> Result<()> {
        self.name.check_absolute()?;
        if target.metadata.as_ref().is_some_and(Metadata::is_dir) {
            return Err(Error::execution(format!("Specified target {} is a directory", self.name)));
        }
        Ok(())
    }

    fn examine(
        &self,
        cx: &Context,
        target: Target,
        given: Option<Given>,
        permissions: Permissions,
    ) -> Result<Finding, Obstacle> {
        let has_contents = given.is_some() || self.origin.is_given();
        if target.metadata.is_some() && !(self.replace && has_contents) {
            return self.leave(&target, &permissions).map_err(Obstacle::Other);
        }
        if target.link.is_none() && target.metadata.as_ref().is_some_and(|metadata| !metadata.is_file()) {
            return Err(Obstacle::Rejected(format!("Specified target {} is not a regular file", self.name)));
        }
        if !self.origin.is_given() {
            let content = given.map(|given| self.render_inline(cx, given)).transpose()?;
            return self.compare(cx.job(), target, content, permissions).map_err(Obstacle::Other);
        }
        self.examine_source(cx, target, permissions)
    }

    fn examine_source(
        &self,
        cx: &Context,
        target: Target,
        mut permissions: Permissions,
    ) -> Result<Finding, Obstacle> {
        let (job, env) = (cx.job(), cx.saltenv());
        let chosen = self.origin.choose(job, env, self.name.as_str())?;
        if self.is_known_good(&chosen, &target) {
            return self.leave(&target, &permissions).map_err(Obstacle::Other);
        }
        if self.mode == Some(WantedMode::Keep) {
            permissions.mode = chosen.source.mode(job).map_err(Obstacle::Other)?.map(Mode::new);
        }
        let discard = self.origin.discard(job, &chosen.source);
        let small = chosen.source.glance(job).map_err(Obstacle::Source)?;
        let content = match self.engine() {
            Some(engine) => Content::Bytes(self.render_source(cx, &engine, &chosen, small, &permissions)?),
            None if let Some(bytes) = small => Content::Bytes(bytes.to_vec()),
            None => Content::File(self.origin.fetch(job, &chosen, &target.path)?),
        };
        let mut finding = self.compare(job, target, Some(content), permissions).map_err(Obstacle::Other)?;
        if let Finding::Outdated(write, _) = &mut finding {
            self.check_signature(cx, write.content.as_ref())?;
            write.discard = discard;
            write.source = Some(chosen.source);
        }
        Ok(finding)
    }

    /// A file that already has the hash of a web source needs no download.
    fn is_known_good(&self, chosen: &Chosen, target: &Target) -> bool {
        matches!(chosen.source.place, Place::Web)
            && self.engine().is_none()
            && target.link.is_none()
            && chosen.checksum.as_ref().is_some_and(|checksum| checksum.matches(&target.path))
    }

    fn check_signature(&self, cx: &Context, content: Option<&Content>) -> Result<(), Obstacle> {
        match content.filter(|_| self.origin.is_signed()) {
            None => Ok(()),
            Some(Content::File(path)) => self.origin.check_signature(cx.job(), path, cx.saltenv()),
            Some(Content::Bytes(bytes)) => {
                let file =
                    tempfile::NamedTempFile::new().and_then(|mut file| file.write_all(bytes).map(|()| file));
                let file = file.at(std::env::temp_dir()).map_err(Obstacle::Other)?;
                self.origin.check_signature(cx.job(), file.path(), cx.saltenv())
            }
        }
    }

    fn variables(&self, cx: &Context) -> Dict {
        let [defaults, context] = [&self.defaults, &self.context].map(|layer| layer.as_ref()?.as_dict());
        let variables = template_context(defaults, context);
        if let Some(accumulators) = accumulated::for_template(cx, &self.name) {
            variables.insert("accumulator", accumulators);
        }
        variables
    }

    fn render_inline(&self, cx: &Context, given: Given) -> Result<Content, Obstacle> {
        let bytes = match (given, self.engine()) {
            (Given::Binary(bytes), None) => return Ok(Content::Bytes(bytes)),
            (Given::Binary(_), Some(_)) => {
                return Err(Obstacle::Rejected(
                    "Contents specified by contents/contents_pillar/contents_grains appears to be binary data, and as \
                     will not be able to be treated as a Jinja template."
                        .to_owned(),
                ));
            }
            (Given::Text(text), None) => Ok(text.into_bytes()),
            (Given::Text(text), Some(engine)) => cx.job().renderer().template(
                &engine,
                "<contents>",
                text.as_bytes(),
                cx.saltenv(),
                &self.variables(cx),
            ),
        };
        bytes.and_then(|bytes| self.encode(bytes)).map(Content::Bytes).map_err(Obstacle::Other)
    }

    fn render_source(
        &self,
        cx: &Context,
        engine: &str,
        chosen: &Chosen,
        small: Option<Arc<[u8]>>,
        permissions: &Permissions,
    ) -> Result<Vec<u8>, Obstacle> {
        let (job, source) = (cx.job(), &chosen.source);
        let template = match &source.place {
            _ if let Some(template) = small => Ok(template),
            // Rendering it would destroy the template.
            Place::Local(path) if path::resolve(path) == path::resolve(&self.name) => {
                return Err(Obstacle::Other(Error::invocation(
                    "Source file cannot be the same as destination",
                )));
            }
            Place::Server(_) => {
                source.read(job).and_then(|read| read.ok_or_else(|| origin::not_found(source)))
            }
            _ => read_whole(&self.origin.fetch(job, chosen, &self.name)?).map(Into::into),
        }
        .map_err(Obstacle::Source)?;
        let variables = dict! {
            "name" => &self.name,
            "source" => &source.url,
            "user" => self.user(),
            "group" => self.group.as_ref(),
            "mode" => permissions.mode,
            "attrs" => self.attrs.as_ref(),
        };
        self.owner.iter().for_each(|owner| drop(variables.insert("owner", owner)));
        variables.update(&self.other);
        variables.update(&self.variables(cx));
        let rendered = source.render(job, engine, &template, cx.saltenv(), &variables);
        rendered.and_then(|bytes| self.encode(bytes)).map_err(Obstacle::Other)
    }

    /// What is not text has no encoding to change.
    fn encode(&self, bytes: Vec<u8>) -> Result<Vec<u8>> {
        let encoding = self.encoding.as_deref().filter(|encoding| !encoding.is_empty());
        match encoding.and_then(|encoding| Some((encoding, str::from_utf8(&bytes).ok()?))) {
            Some((encoding, text)) => codec::encode(text, encoding, &self.encoding_errors),
            None => Ok(bytes),
        }
    }

    fn drift(&self, target: &Target, metadata: &Metadata, permissions: &Permissions) -> Result<Drift> {
        let (flags, relabel) = self.label_drift(&target.path)?;
        Ok(Drift { permissions: permissions.drift(metadata), flags, relabel })
    }

    pub(super) fn label_drift(&self, path: &std::path::Path) -> Result<(Option<Flags>, Option<Relabel>)> {
        let flags = self.attrs.as_ref().map(|attrs| Flags::drift(path, attrs));
        let relabel = self
            .selinux
            .as_ref()
            .filter(|context| !context.is_empty())
            .map(|context| Relabel::drift(path, context));
        Ok((flags.transpose()?.flatten(), relabel.transpose()?.flatten()))
    }

    fn leave(&self, target: &Target, permissions: &Permissions) -> Result<Finding> {
        Ok(match (&target.link, &target.metadata) {
            (Some(link), _) => Finding::Left(
                Drift { permissions: permissions.drift(link), ..Drift::default() },
                Mode::of(link),
            ),
            (_, Some(metadata)) => {
                Finding::Left(self.drift(target, metadata, permissions)?, Mode::of(metadata))
            }
            _ => Finding::Unwanted,
        })
    }

    fn compare(
        &self,
        job: &Job,
        target: Target,
        content: Option<Content>,
        permissions: Permissions,
    ) -> Result<Finding> {
        let old = target.metadata.clone().filter(Metadata::is_file);
        let (mut diff, mut is_negligible, mut drift) = (None, false, Drift::default());
        match (&old, &content) {
            (Some(old), Some(content))
                if target.link.is_none() && content.is_in_file(&target.path, old)? =>
            {
                return self.drift(&target, old, &permissions).map(Finding::Current);
            }
            (Some(old), Some(content)) => {
                drift = match target.link {
                    None => self.drift(&target, old, &permissions)?,
                    Some(_) => Drift { permissions: permissions.drift(old), ..drift },
                };
                let (text, negligible) = self.ignored.describe(
                    job,
                    &Content::File(target.path.clone()),
                    content,
                    self.show_changes,
                )?;
                (diff, is_negligible) = (Some(text).filter(|text| !text.is_empty()), negligible);
            }
            (None, Some(content)) if self.new_file_diff => {
                diff = Some(
                    self.ignored.describe(job, &Content::Bytes(Vec::new()), content, self.show_changes)?.0,
                )
            }
            _ => {}
        }
        if target.link.is_some() {
            diff.get_or_insert_with(|| "Replace symbolic link with regular file".to_owned());
        }
        let write = Write {
            path: target.path,
            content,
            permissions,
            old,
            diff,
            is_negligible,
            discard: None,
            source: None,
        };
        Ok(Finding::Outdated(Box::new(write), drift))
    }
}
