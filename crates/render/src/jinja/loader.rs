//! Finding the files that a template imports or includes.

use std::cell::RefCell;

use brine_config::SaltEnv;
use brine_files::{SaltUrl, normalize};
use brine_jinja::Source;
use brine_value::{Dict, Result, nearest};

use super::context::{folder_of, set_file};
use crate::Renderer;
use crate::renderer::source_text;

pub(super) struct Loader<'a> {
    renderer: &'a Renderer,
    env: &'a SaltEnv,
    last_miss: RefCell<Option<String>>,
}

impl<'a> Loader<'a> {
    pub(super) fn new(renderer: &'a Renderer, env: &'a SaltEnv) -> Self {
        Self { renderer, env, last_miss: RefCell::default() }
    }

    /// A line on where the last file that was not found was looked for.
    pub(super) fn explain_last_miss(&self) -> String {
        let Some(path) = self.last_miss.take() else {
            return "\nA relative path needs 'tpldir', and may not lead out of the environment.".into();
        };
        let near = nearest(&path, self.renderer.files.list(self.env, "").unwrap_or_default());
        let hint = near.map(|near| format!(" Did you mean '{near}'?")).unwrap_or_default();
        format!("\nThere is no file '{path}' in environment '{}'.{hint}", self.env)
    }
}

impl brine_jinja::Loader for Loader<'_> {
    /// As in Salt, each load moves `tpldir` for the rest of the render, and `./x` starts from there.
    fn load(&self, name: &str, globals: &Dict) -> Result<Option<Source>> {
        self.last_miss.take();
        let path = if matches!(name.split('/').next(), Some("." | "..")) {
            let Some(folder) = globals.get_str("tpldir") else { return Ok(None) };
            let Some(path) = normalize(format!("{folder}/{name}").trim_start_matches('/')) else {
                return Ok(None);
            };
            set_file(globals, name, &folder);
            path
        } else {
            set_file(globals, name, folder_of(name));
            name.to_owned()
        };
        let Some(url) = SaltUrl::parse(&format!("salt://{path}"))? else { return Ok(None) };
        let env = url.env_or(self.env);
        let Some(bytes) = self.renderer.files.read(env, &url.path)? else {
            self.last_miss.replace(Some(path));
            return Ok(None);
        };
        let name = self.renderer.file_name(env, &url.path);
        Ok(Some(Source { text: source_text(&name, &bytes)?.into(), name }))
    }
}
