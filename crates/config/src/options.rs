//! A checked, immutable set of options.

use std::fmt;
use std::sync::Arc;

use brine_value::{Dict, FromValue, Frozen, Result, Str, Value};

use crate::opt::{self, Opt};
use crate::{Unimplemented, defaults};

/// Whose configuration this is. It picks the file and the defaults.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Master,
    Minion,
}

impl Role {
    /// Also the name of its configuration file.
    pub fn name(self) -> &'static str {
        match self {
            Self::Master => "master",
            Self::Minion => "minion",
        }
    }

    /// Salt's default for an option.
    pub fn default_for(self, name: &str) -> Option<Value> {
        defaults::get(self, name)
    }

    /// Makes every later look-up quicker. For a process that will make thousands.
    pub fn index_defaults(self) {
        defaults::of(self);
    }
}

/// What loading found to tell the user. It is kept because logging is set up only afterwards.
#[derive(Debug, Default)]
pub(crate) struct Findings {
    pub(crate) unimplemented: Vec<Unimplemented>,
    pub(crate) warnings: Vec<String>,
}

/// Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Options {
    role: Role,
    /// Only what was set or derived. The role's defaults lie beneath.
    values: Frozen,
    findings: Arc<Findings>,
    store_url: Secret,
}

/// What stands in `values` for a secret, so that no template, function or log can show it.
const HIDDEN: &str = "**********";

#[derive(Clone, Default)]
struct Secret(Option<Str>);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(HIDDEN)
    }
}

impl Options {
    /// The role's defaults with `values` over them. Reads no file.
    pub fn from_dict(role: Role, values: &Dict) -> Result<Self> {
        Self { role, values: Frozen::default(), findings: Arc::default(), store_url: Secret::default() }
            .with(values)
    }

    /// These options with some replaced, for one job or one minion's pillar.
    pub fn with(&self, overrides: &Dict) -> Result<Self> {
        let values = self.values.inspect(Dict::shallow_copy);
        for (name, value) in overrides.entries().iter() {
            let accepted = match name.as_str().and_then(opt::find) {
                Some(declared) => {
                    declared.accept(value).map_err(|error| error.context(format!("option '{name}'")))?
                }
                None => value.clone(),
            };
            values.insert(name, accepted);
        }
        let mut store_url = self.store_url.clone();
        // The asterisks keep a secret that is known. Otherwise they are a URL that fails, and not SQLite.
        let is_kept = |url: &Value| *url == HIDDEN && self.store_url.0.is_some();
        if let Some(url) = overrides.get(opt::STORE_URL.name).filter(|url| !is_kept(url)) {
            store_url = Secret(url.to_str().filter(|url| !url.is_empty()));
            values.insert(opt::STORE_URL.name, store_url.0.as_ref().map(|_| HIDDEN));
        }
        Ok(Self { values: Frozen::new(&values), store_url, ..self.clone() })
    }

    /// `store_url` holds a password, so it reads as asterisks in every other way.
    pub fn store_url(&self) -> Option<&str> {
        self.store_url.0.as_deref()
    }

    /// [`to_dict`](Self::to_dict) with nothing hidden, for a process that carries on this one's work.
    pub fn to_dict_with_secrets(&self) -> Dict {
        let all = self.to_dict();
        all.update(&self.store_url().map(|url| (opt::STORE_URL.name, url)).into_iter().collect());
        all
    }

    pub(crate) fn with_findings(self, findings: Findings) -> Self {
        Self { findings: Arc::new(findings), ..self }
    }

    pub fn role(&self) -> Role {
        self.role
    }

    /// Whether these are the options of a proxy minion, which stands for a device and not for this host.
    pub fn is_proxy(&self) -> bool {
        self.role == Role::Minion && self.values.inspect(|values| values.flag(opt::PROXYID.name))
    }

    /// A declared option. Its type was checked when it was set, so this cannot fail. One that was
    /// left empty, and whose type has no empty value, has its default.
    pub fn get<T: FromValue + Default>(&self, option: Opt<T>) -> T {
        let from = |found: Option<Value>| T::from_value(found?).ok();
        from(self.values.get(option.name))
            .or_else(|| from(self.role.default_for(option.name)))
            .unwrap_or_default()
    }

    /// A copy of any option, the user's own keys included.
    pub fn value(&self, name: &str) -> Option<Value> {
        self.values.get(name).or_else(|| self.role.default_for(name))
    }

    /// A private copy of everything: `opts` in a template.
    pub fn to_dict(&self) -> Dict {
        self.to_dict_with(&Dict::new())
    }

    /// The same, with `more` over it.
    pub fn to_dict_with(&self, more: &Dict) -> Dict {
        let own = self.values.thaw();
        own.update(more);
        Dict::backed(Arc::new(self.role), own.edit(std::mem::take))
    }

    /// The options of Salt's that the files set and that Brine does not act on.
    pub fn unimplemented(&self) -> &[Unimplemented] {
        &self.findings.unimplemented
    }

    /// What was odd about the files, but not wrong enough to refuse them.
    pub fn warnings(&self) -> &[String] {
        &self.findings.warnings
    }
}
