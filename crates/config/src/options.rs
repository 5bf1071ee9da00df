//! A checked, immutable set of options.

use brine_value::{Dict, FromValue, Frozen, Result, Value};

use crate::opt::{self, Opt};

/// Whose configuration this is. It picks the file and the defaults.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Master,
    Minion,
}

/// Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Options {
    role: Role,
    values: Frozen,
}

impl Options {
    /// The role's defaults with `values` over them. Reads no file.
    pub fn from_dict(role: Role, values: &Dict) -> Result<Self> {
        Self { role, values: Frozen::default() }.with(values)
    }

    /// These options with some replaced, for one job or one minion's pillar.
    pub fn with(&self, overrides: &Dict) -> Result<Self> {
        for declared in opt::declared() {
            if let Some(value) = overrides.get(declared.name).filter(|value| !value.is_none()) {
                (declared.check)(value)
                    .map_err(|error| error.context(format!("option '{}'", declared.name)))?;
            }
        }
        let values = self.values.inspect(Dict::shallow_copy);
        values.update(overrides);
        Ok(Self { role: self.role, values: Frozen::new(&values) })
    }

    pub fn role(&self) -> Role {
        self.role
    }

    /// A declared option. Its type was checked when it was set, so this cannot fail.
    pub fn get<T: FromValue + Default>(&self, option: Opt<T>) -> T {
        self.value(option.name).and_then(|value| T::from_value(value).ok()).unwrap_or_default()
    }

    /// A copy of any option, the user's own keys included.
    pub fn value(&self, name: &str) -> Option<Value> {
        self.values.get(name)
    }

    /// A private copy of everything: `opts` in a template.
    pub fn to_dict(&self) -> Dict {
        self.values.thaw()
    }
}
