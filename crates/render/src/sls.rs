//! SLS files by name.

use std::path::Path;
use std::sync::Arc;

use brine_config::{SaltEnv, opt};
use brine_text::fnmatch;
use brine_value::{Dict, Result, Value, nearest};

use crate::{Document, Origin, Renderer, pipe};

/// A rendered SLS.
pub struct Sls {
    /// The caller's own copy. An empty file gives an empty dict.
    pub data: Value,
    /// Such as `salt://web/init.sls`.
    pub source: String,
    pub origin: Origin,
}

/// An SLS whose templates have run. If it ends as YAML, that is yet to be read.
pub struct Draft {
    pub source: String,
    output: pipe::Output,
}

impl Draft {
    /// The YAML, if the file's data follows from that alone.
    pub fn yaml(&self) -> Option<&str> {
        match &self.output {
            pipe::Output::Yaml(text) => Some(&text.text),
            pipe::Output::Data(..) => None,
        }
    }

    pub fn finish(self) -> Result<Sls> {
        self.output.finish().map(|(data, origin)| Sls { data, source: self.source, origin })
    }
}

impl Renderer {
    /// Renders `web.conf` from `web/conf.sls` or `web/conf/init.sls`. `None` if neither exists.
    pub fn sls(&self, env: &SaltEnv, name: &str) -> Result<Option<Sls>> {
        self.sls_with(env, name, None)
    }

    /// Like [`Renderer::sls`], with more variables for its templates.
    pub fn sls_with(&self, env: &SaltEnv, name: &str, context: Option<&Dict>) -> Result<Option<Sls>> {
        self.draft(env, name, context)?.map(Draft::finish).transpose()
    }

    pub fn draft(&self, env: &SaltEnv, name: &str, context: Option<&Dict>) -> Result<Option<Draft>> {
        let Some((path, bytes)) = self.locate(env, name)? else { return Ok(None) };
        let file = self.file_name(env, &path);
        let document = Document { sls: Some((name, &path)), context, ..Document::new(&file, &bytes, env) };
        let output = pipe::start(self, &document)?;
        self.rendered.edit(|names| names.insert(format!("{env}:{name}").into()));
        Ok(Some(Draft { source: format!("salt://{path}"), output }))
    }

    /// Renders a file of this machine as an SLS.
    pub fn local_sls(&self, path: &Path, env: &SaltEnv) -> Result<Sls> {
        let (name, bytes) = (path.to_string_lossy(), brine_files::read_whole(path)?);
        self.document_sls(&Document { sls: Some((&name, &name)), ..Document::new(&name, &bytes, env) })
    }

    /// Renders any document as an SLS.
    pub fn document_sls(&self, document: &Document<'_>) -> Result<Sls> {
        pipe::run(self, document).map(|(data, origin)| Sls { data, source: document.name.to_owned(), origin })
    }

    /// Renders the file at `path`, which is no SLS. `None` if it does not exist.
    pub(crate) fn file(&self, env: &SaltEnv, path: &str) -> Result<Option<(Value, Origin)>> {
        let run = |bytes: Arc<[u8]>| pipe::run(self, &Document::new(&self.file_name(env, path), &bytes, env));
        self.files.read(env, path)?.map(run).transpose()
    }

    pub(crate) fn locate(&self, env: &SaltEnv, name: &str) -> Result<Option<(String, Arc<[u8]>)>> {
        let stem = name.replace('.', "/");
        let stem = stem.trim_start_matches('/');
        for path in [format!("{stem}.sls"), format!("{stem}/init.sls")] {
            if let Some(bytes) = self.files.read(env, &path)? {
                return Ok(Some((path, bytes)));
            }
        }
        Ok(None)
    }

    /// The name of every SLS in an environment, sorted.
    pub fn available(&self, env: &SaltEnv) -> Result<Arc<[String]>> {
        if let Some(names) = self.listed.lock().get(env) {
            return Ok(names.clone());
        }
        let paths = self.files.list(env, "")?;
        let stems =
            paths.iter().filter_map(|path| path.strip_suffix("/init.sls").or(path.strip_suffix(".sls")));
        let mut names: Vec<_> = stems.map(|stem| stem.replace('/', ".")).collect();
        names.sort();
        names.dedup();
        Ok(self.listed.lock().entry(env.clone()).or_insert(names.into()).clone())
    }

    /// The SLS names that `pattern` matches, sorted. A plain name lists no folder.
    pub fn glob(&self, env: &SaltEnv, pattern: &str) -> Result<Vec<String>> {
        if fnmatch::has_wildcards(pattern) {
            let names = self.available(env)?;
            return Ok(names.iter().filter(|name| fnmatch::matches(name, pattern)).cloned().collect());
        }
        let is_name =
            !pattern.contains('/') && !pattern.ends_with(".init") && !pattern.split('.').any(str::is_empty);
        let exists = is_name && self.locate(env, pattern)?.is_some();
        Ok(Vec::from_iter(exists.then(|| pattern.to_owned())))
    }

    /// The SLS that `name` most likely misspells.
    pub fn nearest_sls(&self, env: &SaltEnv, name: &str) -> Option<String> {
        nearest(name, self.available(env).ok()?.iter()).cloned()
    }

    /// The environments that states may come from, in the order that their top files are read.
    pub fn environments(&self) -> Result<Vec<SaltEnv>> {
        let (served, mut envs) = (self.files.environments()?, self.options().get(opt::ENV_ORDER));
        if envs.is_empty() {
            let configured = self.options().get(opt::FILE_ROOTS).keys();
            envs.push(SaltEnv::base());
            envs.extend(configured.iter().filter_map(|env| env.to().ok()).chain(served));
        } else if !served.is_empty() {
            envs.retain(|env| served.contains(env));
        }
        let mut seen = std::collections::HashSet::new();
        envs.retain(|env| seen.insert(env.clone()));
        Ok(envs)
    }
}
