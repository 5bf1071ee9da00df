//! Compile errors: Salt's own words, then the place in the user's files.

use std::fmt::{Display, Write};

use brine_render::Origin;
use brine_value::{Dict, Str};
use foldhash::fast::RandomState;
use indexmap::IndexMap;

/// One SLS file of one environment.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct SlsKey {
    pub(crate) env: Str,
    pub(crate) sls: Str,
}

/// Somewhere in an SLS file, as the keys that lead to it.
#[derive(Clone)]
pub(crate) struct Site {
    file: SlsKey,
    path: Vec<String>,
}

impl Site {
    pub(crate) fn new(file: SlsKey, key: impl Display) -> Self {
        Self { file, path: vec![key.to_string()] }
    }

    /// The top-level `key` of the file that a declaration or a low chunk came from.
    pub(crate) fn of(data: &Dict, key: impl Display) -> Self {
        let text = |name| data.get_str(name).unwrap_or_default();
        Self::new(SlsKey { env: text("__env__"), sls: text("__sls__") }, key)
    }

    pub(crate) fn then(mut self, key: impl Display) -> Self {
        self.path.push(key.to_string());
        self
    }
}

pub(crate) struct Problem {
    pub(crate) message: String,
    hint: Option<String>,
    sites: Vec<Site>,
    /// The file whose chain of includes matters, if that is not the first site's.
    within: Option<SlsKey>,
}

impl Problem {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), hint: None, sites: Vec::new(), within: None }
    }

    pub(crate) fn at(mut self, site: Site) -> Self {
        self.sites.push(site);
        self
    }

    pub(crate) fn within(self, file: SlsKey) -> Self {
        Self { within: Some(file), ..self }
    }

    /// The SLS that it is in.
    pub(crate) fn file(&self) -> Option<&SlsKey> {
        self.within.as_ref().or(self.sites.first().map(|site| &site.file))
    }

    pub(crate) fn suggesting(self, nearest: Option<impl Display>) -> Self {
        Self { hint: nearest.map(|name| format!("Did you mean '{name}'?")), ..self }
    }
}

/// A search for the nearest name reads every name, so only this many problems get one.
pub(crate) const MOST_SUGGESTIONS: usize = 20;

/// The files that a run was rendered from.
#[derive(Default)]
pub(crate) struct Sources {
    /// In the order in which they were read.
    files: IndexMap<SlsKey, Source, RandomState>,
}

struct Source {
    origin: Option<Origin>,
    includer: Option<SlsKey>,
}

impl Sources {
    pub(crate) fn contains(&self, file: &SlsKey) -> bool {
        self.files.contains_key(file)
    }

    /// `origin` is `None` for a file that failed to render.
    pub(crate) fn add(&mut self, file: SlsKey, origin: Option<Origin>, includer: Option<SlsKey>) {
        self.files.entry(file).or_insert(Source { origin, includer });
    }

    pub(crate) fn origin(&self, env: Str, sls: Str) -> Option<&Origin> {
        self.files.get(&SlsKey { env, sls })?.origin.as_ref()
    }

    /// What Salt does not say about a problem, as lines to follow its message. It may be empty.
    pub(crate) fn explain(&self, problem: &Problem) -> String {
        const MOST_EXCERPTS: usize = 2;
        let mut text = problem.hint.iter().map(|hint| format!("\n{hint}")).collect::<String>();
        for site in &problem.sites {
            let Some(origin) = self.files.get(&site.file).and_then(|source| source.origin.as_ref()) else {
                continue;
            };
            let path: Vec<&str> = site.path.iter().map(String::as_str).collect();
            if problem.sites.len() <= MOST_EXCERPTS {
                let _ = write!(text, "\n{}", origin.describe(&path).trim());
            } else if let (Some(place), Some(id)) = (origin.place(&path), site.path.first()) {
                let _ = write!(text, "\n{place}: {id}");
            }
        }
        let mut file = problem.file();
        while let Some(includer) = file.and_then(|file| self.files.get(file)?.includer.as_ref()) {
            let origin = self.files.get(includer).and_then(|source| source.origin.as_ref());
            let _ = write!(text, "\nIncluded from SLS '{}:{}'", includer.env, includer.sls);
            if let Some(place) = origin.and_then(|origin| origin.place(&["include"])) {
                let _ = write!(text, " ({place})");
            }
            file = Some(includer);
        }
        text
    }
}
