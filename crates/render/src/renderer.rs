//! What one minion's templates may see, and the ways into rendering.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use brine_config::{MinionId, Options, SaltEnv};
use brine_files::Files;
use brine_text::codec;
use brine_value::{Dict, Error, Result, Set, Str, Value};
use parking_lot::Mutex;

use crate::{Functions, foreign, jinja, pipe};

/// The minion that is rendered for. The dicts are the job's own, and templates may change them.
#[derive(Clone)]
pub struct Subject {
    pub id: MinionId,
    pub options: Options,
    pub opts: Dict,
    pub grains: Dict,
    pub pillar: Dict,
}

/// Serves one job. Making one is cheap.
pub struct Renderer {
    pub(crate) subject: Subject,
    pub(crate) files: Arc<dyn Files>,
    pub(crate) functions: Arc<dyn Functions>,
    /// Whether errors call a file by its local path, since it has no `salt://` URL.
    pub(crate) private_files: bool,
    pub(crate) listed: Mutex<HashMap<SaltEnv, Arc<[String]>>>,
    /// `env:name` of each SLS rendered so far.
    pub(crate) rendered: Set,
    /// What `stateconf` files have set for those rendered after them.
    pub(crate) stateconf: crate::stateconf::Memory,
}

/// A file or a string to render.
#[derive(Clone)]
pub struct Document<'a> {
    /// What errors call it.
    pub name: &'a str,
    pub bytes: &'a [u8],
    /// Where its imports are looked for.
    pub env: &'a SaltEnv,
    /// Its name as an SLS and its path in the environment, if it is one.
    pub sls: Option<(&'a str, &'a str)>,
    /// More variables for templates. They hide the usual ones.
    pub context: Option<&'a Dict>,
    /// The pipe to use if it has no `#!` line, in place of the `renderer` option.
    pub pipe: Option<&'a str>,
}

impl<'a> Document<'a> {
    pub fn new(name: &'a str, bytes: &'a [u8], env: &'a SaltEnv) -> Self {
        Self { name, bytes, env, sls: None, context: None, pipe: None }
    }
}

impl Renderer {
    pub fn new(subject: Subject, files: Arc<dyn Files>, functions: Arc<dyn Functions>) -> Self {
        let (listed, rendered, stateconf) = Default::default();
        Self { subject, files, functions, private_files: false, listed, rendered, stateconf }
    }

    /// The same minion, with files that the file server does not offer.
    pub(crate) fn over(&self, files: Arc<dyn Files>) -> Self {
        Self { private_files: true, ..Self::new(self.subject.clone(), files, self.functions.clone()) }
    }

    pub(crate) fn options(&self) -> &Options {
        &self.subject.options
    }

    /// Runs a document through its pipe. The result is data, or text if the pipe ends in a template.
    pub fn render(&self, document: &Document<'_>) -> Result<Value> {
        pipe::run(self, document).map(|(data, _)| data)
    }

    /// Renders a file for `template: jinja`. As in Salt, a binary file comes back as it is.
    pub fn template(
        &self,
        engine: &str,
        name: &str,
        bytes: &[u8],
        env: &SaltEnv,
        context: &Dict,
    ) -> Result<Vec<u8>> {
        if engine != "jinja" {
            return foreign::template(self, engine, (name, bytes), env, context);
        }
        let text = match str::from_utf8(bytes) {
            Ok(text) => Cow::from(text),
            Err(_) if is_binary(bytes) => {
                if !bytes.contains(&0) && bytes.windows(2).any(|pair| matches!(pair, b"{{" | b"{%")) {
                    tracing::warn!("{name} is not UTF-8, so it is copied without being rendered");
                }
                return Ok(bytes.to_vec());
            }
            Err(_) => source_text(name, bytes)?.into(),
        };
        let document = Document { context: Some(context), ..Document::new(name, bytes, env) };
        Ok(jinja::render(self, &document, &text, jinja::Role::File)?.text.into_bytes())
    }

    /// What errors call the file at `path`.
    pub(crate) fn file_name(&self, env: &SaltEnv, path: &str) -> Str {
        let local = self.private_files.then(|| self.files.fetch(env, path).ok().flatten()).flatten();
        match local {
            Some(local) => local.to_string_lossy().into(),
            None if env.as_str() == "base" => format!("salt://{path}").into(),
            None => format!("salt://{path}?saltenv={env}").into(),
        }
    }
}

pub(crate) fn source_text(name: &str, bytes: &[u8]) -> Result<String> {
    codec::source_text(bytes).map(String::from).map_err(|error| Error::render(format!("{name}: {error}")))
}

/// Salt's test, for bytes that are not UTF-8: a NUL near the top, or over 30% that is not ASCII text.
fn is_binary(bytes: &[u8]) -> bool {
    const LOOKED_AT: usize = 2048;
    let start = &bytes[..bytes.len().min(LOOKED_AT)];
    let is_odd = |byte: &&u8| !matches!(byte, b' '..=b'~' | b'\n' | b'\r' | b'\t' | 0x0c | 0x08);
    let is_utf8 = str::from_utf8(start).map_or_else(|error| error.error_len().is_none(), |_| true);
    start.contains(&0) || (!is_utf8 && start.iter().filter(is_odd).count() * 10 > start.len() * 3)
}
