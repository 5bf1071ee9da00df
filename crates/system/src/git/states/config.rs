//! `git.config_set` and `git.config_unset`

use brine_job::{Parameters, state};
use brine_state::{Context, Plan, Report, State};
use brine_value::{Dict, Result, Value, dict};

use super::{because, fail, refuse_unknown};
use crate::arguments::texts;
use crate::git::config::{Config, wanted};
use crate::git::runner::Caller;

/// Whose settings a state is about.
#[derive(Parameters)]
struct Scope {
    repo: Option<String>,
    #[flatten]
    caller: Caller,
    #[default(false)]
    global: bool,
    #[kwargs]
    unknown: Dict,
}

impl Scope {
    fn open(&self, cx: &Context) -> Result<Config> {
        refuse_unknown(&self.unknown)?;
        if !self.global && self.repo.is_none() {
            return fail("Non-global config options require the 'repo' argument to be set");
        }
        Config::open(cx.job(), &self.caller, self.repo.as_deref(), self.global)
    }
}

/// Gives the key `name` one `value` or several (`multivar`), in `repo` or in the user's `global` settings.
#[state("git.config_set")]
struct Set {
    name: String,
    value: Option<String>,
    multivar: Option<Value>,
    #[flatten]
    scope: Scope,
}

struct Setting {
    config: Config,
    old: Option<Vec<String>>,
    new: Vec<String>,
}

impl Set {
    fn shown(&self, values: &[String]) -> String {
        self.value.as_ref().map_or_else(|| Value::from(values.to_vec()).repr(), |value| format!("'{value}'"))
    }
}

impl State for Set {
    type Seen = Setting;
    type Step = Setting;

    fn observe(&self, cx: &Context) -> Result<Setting> {
        let (new, config) = (wanted(self.value.as_ref(), self.multivar.as_ref())?, self.scope.open(cx)?);
        Ok(Setting { old: config.get(&self.name)?, config, new })
    }

    fn plan(&self, setting: Setting) -> Result<Plan<Setting>> {
        let key = format!("{}'{}'", if self.scope.global { "Global key " } else { "" }, self.name);
        let Setting { old, new, .. } = &setting;
        let values = self.shown(new);
        if old.as_ref() == Some(new) {
            return Ok(Plan::settled(Report::success(format!("{key} is already set to {values}"))));
        }
        let verb = if old.is_none() { "added as" } else { "set to" };
        let preview = Report::pending(format!("{key} would be {verb} {values}"))
            .with_changes(dict! { "old" => old.clone(), "new" => new.clone() });
        Ok(Plan {
            steps: vec![setting],
            preview,
            report: Report::success(format!("{key} was {verb} {values}")),
        })
    }

    fn apply(&self, Setting { config, old, new }: Setting, _: &Context, report: &mut Report) -> Result<()> {
        let global = if self.scope.global { "global key " } else { "" };
        let opening = format!("Failed to set {global}'{}' to {}: ", self.name, self.shown(&new));
        config.set(&self.name, &new, false).map_err(because(&opening))?;
        report.changes.insert(&self.name, dict! { "old" => old, "new" => new });
        Ok(())
    }
}

/// Removes the keys that the regular expression `name` matches whole, or just their values that
/// match `value_regex`. Removing several values of one key needs `all`.
#[state("git.config_unset")]
struct Unset {
    name: String,
    value_regex: Option<String>,
    #[default(false)]
    all: bool,
    #[flatten]
    scope: Scope,
}

impl State for Unset {
    type Seen = (Config, Dict);
    type Step = (Config, Dict);

    fn observe(&self, cx: &Context) -> Result<Self::Seen> {
        let config = self.scope.open(cx)?;
        let whole = format!("^{}$", self.name.trim_start_matches('^').trim_end_matches('$'));
        config.search(&whole, self.value_regex.as_deref()).map(|found| (config, found))
    }

    fn plan(&self, (config, found): Self::Seen) -> Result<Plan<Self::Step>> {
        if found.is_empty() {
            return Ok(Plan::settled(Report::success("No matching keys are set")));
        }
        let several: Vec<_> = (found.entries().iter())
            .filter(|(_, values)| values.length() > Some(1))
            .map(|(key, values)| format!("{key} ({})", texts(values).join(", ")))
            .collect();
        if !self.all && !several.is_empty() {
            let opening = match self.value_regex {
                Some(_) => "Multiple values are matched by value_regex for the following keys",
                None => "Multivar(s) matched by the key expression",
            };
            return fail(format!("{opening} (set 'all' to True to force removal): {}", several.join("; ")));
        }
        let preview = Report::pending(format!("{} key(s) would have value(s) unset", found.len()))
            .with_changes(found.clone());
        Ok(Plan {
            steps: vec![(config, found)],
            preview,
            report: Report::success("Value(s) successfully unset"),
        })
    }

    fn apply(&self, (config, found): Self::Step, _: &Context, report: &mut Report) -> Result<()> {
        for (key, values) in found.entries().iter() {
            let unset = config.unset(&key.to_string(), self.value_regex.as_deref(), self.all);
            unset.map_err(because(&format!("Failed to unset '{key}': ")))?;
            report.changes.insert(key, values);
        }
        Ok(())
    }
}
