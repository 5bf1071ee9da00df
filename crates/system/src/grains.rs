//! The `grains` states. They change grains through the `grains` functions.

use brine_job::{Job, Parameters, state};
use brine_state::{Context, Plan, Report, State};
use brine_value::{Args, Dict, Error, Result, Value, dict, path};
use parking_lot::Mutex;

use crate::arguments::changed;
use crate::machine::{or_unchanged, settled};

#[derive(Parameters)]
struct Grain {
    name: String,
    #[default(":")]
    delimiter: String,
}

impl Grain {
    /// The name with colons between its steps.
    fn key(&self) -> String {
        // It is documented as text, but trees escape it as the pattern that Salt takes it for.
        let delimiter = self.delimiter.strip_prefix('\\').unwrap_or(&self.delimiter);
        if delimiter.is_empty() { self.name.clone() } else { self.name.replace(delimiter, ":") }
    }

    fn get(&self, cx: &Context) -> Option<Value> {
        path::get(&cx.job().grains().into(), &self.key(), ":").map(|value| value.deep_copy())
    }

    fn call(&self, job: &Job, function: &str, value: &Value, keywords: &Dict) -> Result<Value> {
        job.call(function, Args::new([&self.key().into(), value]).with_all(keywords))
    }

    /// Returns the changes.
    fn set(&self, job: &Job, value: &Value, keywords: &Dict) -> Result<Dict> {
        let answer = self.call(job, "grains.set", value, keywords)?;
        let field = |name| answer.get(name).unwrap_or_default();
        if field("result").is_truthy() {
            field("changes").to()
        } else {
            Err(Error::execution(field("comment").to_string()))
        }
    }

    /// Results are named by the key.
    fn named<Step>(&self, plan: Plan<Step>) -> Result<Plan<Step>> {
        for report in [&plan.preview, &plan.report] {
            report.extra.insert("name", self.key());
        }
        Ok(plan)
    }

    fn not_a_list<Step>(&self) -> Result<Plan<Step>> {
        self.named(Plan::settled(Report::failure(format!("Grain {} is not a valid list", self.key()))))
    }
}

/// One step, of which both kinds of run report the same changes.
fn change<Step>(step: Step, preview: String, done: String, changes: Dict) -> Plan<Step> {
    let preview = Report::pending(preview).with_changes(changes.shallow_copy());
    Plan { steps: vec![step], preview, report: Report::success(done).with_changes(changes) }
}

fn members(value: &Value) -> Vec<Value> {
    value.as_list().map_or_else(|| vec![value.clone()], |list| list.to_vec())
}

/// Fails unless a grain exists.
#[state("grains.exists")]
struct Exists {
    #[flatten]
    grain: Grain,
}

impl State for Exists {
    type Seen = bool;
    type Step = std::convert::Infallible;

    fn observe(&self, cx: &Context) -> Result<bool> {
        Ok(self.grain.get(cx).is_some())
    }

    fn plan(&self, exists: bool) -> Result<Plan<Self::Step>> {
        self.grain.named(Plan::settled(Report::new(
            Some(exists),
            if exists { "Grain exists" } else { "Grain does not exist" },
        )))
    }

    fn apply(&self, step: Self::Step, _: &Context, _: &mut Report) -> Result<()> {
        match step {}
    }
}

/// Gives a grain a value. Replacing a list or a dictionary, or making one of a plain value, takes `force`.
#[state("grains.present")]
struct Present {
    #[flatten]
    grain: Grain,
    value: Value,
    #[default(false)]
    force: bool,
}

impl State for Present {
    type Seen = Option<Value>;
    type Step = ();

    fn observe(&self, cx: &Context) -> Result<Option<Value>> {
        Ok(self.grain.get(cx))
    }

    fn plan(&self, current: Option<Value>) -> Result<Plan<()>> {
        let (key, value) = (self.grain.key(), &self.value);
        let preview = match current {
            Some(current) if current == *value => return self.grain.named(settled("Grain is already set")),
            Some(_) => {
                changed(None, format!("Grain {key} is set to be changed"), "changed", dict! { &key => value })
            }
            None => changed(None, format!("Grain {key} is set to be added"), "new", &key),
        };
        self.grain.named(Plan {
            steps: vec![()],
            preview,
            report: Report::success(format!("Set grain {key} to {value}")),
        })
    }

    fn apply(&self, (): (), cx: &Context, report: &mut Report) -> Result<()> {
        report.changes = self.grain.set(cx.job(), &self.value, &dict! { "force" => self.force })?;
        Ok(())
    }
}

/// Sets a grain to `None`, or removes it if `destructive`. A list or a dictionary takes `force`.
#[state("grains.absent")]
struct Absent {
    #[flatten]
    grain: Grain,
    #[default(false)]
    destructive: bool,
    #[default(false)]
    force: bool,
}

impl State for Absent {
    type Seen = Option<Value>;
    type Step = ();

    fn observe(&self, cx: &Context) -> Result<Option<Value>> {
        Ok(self.grain.get(cx))
    }

    fn plan(&self, current: Option<Value>) -> Result<Plan<()>> {
        let key = self.grain.key();
        self.grain.named(match current {
            None => settled(format!("Grain {key} does not exist")),
            Some(_) if self.destructive => change(
                (),
                format!("Grain {key} is set to be deleted"),
                format!("Grain {key} was deleted"),
                dict! { "deleted" => &key },
            ),
            Some(Value::None) => settled("Grain is already set"),
            Some(_) => change(
                (),
                format!("Value for grain {key} is set to be deleted (None)"),
                format!("Value for grain {key} was set to None"),
                dict! { "grain" => &key, "value" => () },
            ),
        })
    }

    fn apply(&self, (): (), cx: &Context, report: &mut Report) -> Result<()> {
        let keywords = dict! { "destructive" => self.destructive, "force" => self.force };
        or_unchanged(self.grain.set(cx.job(), &Value::None, &keywords), report)
    }
}

/// Adds a value to a grain that is a list. `convert` first makes any other grain a list.
#[state("grains.append")]
struct Append {
    #[flatten]
    grain: Grain,
    value: Value,
    #[default(false)]
    convert: bool,
}

impl State for Append {
    type Seen = Option<Value>;
    type Step = ();

    fn observe(&self, cx: &Context) -> Result<Option<Value>> {
        Ok(self.grain.get(cx))
    }

    fn plan(&self, current: Option<Value>) -> Result<Plan<()>> {
        let (key, value) = (self.grain.key(), &self.value);
        let holds = |items: &[Value]| {
            items.contains(value) || members(value).iter().all(|member| items.contains(member))
        };
        let preview = match current {
            None => {
                return self
                    .grain
                    .named(Plan::settled(Report::failure(format!("Grain {key} does not exist"))));
            }
            Some(Value::List(list)) if holds(&list.items()) => {
                return self
                    .grain
                    .named(settled(format!("Value {value} is already in the list for grain {key}")));
            }
            Some(Value::List(_)) => format!("Value {value} in grain {key} is set to be added"),
            Some(_) if self.convert => {
                format!("Grain {key} is set to be converted to list and value {value} will be added")
            }
            Some(_) => return self.grain.not_a_list(),
        };
        self.grain.named(change(
            (),
            preview,
            format!("Value {value} was added to grain {key}"),
            dict! { "added" => value },
        ))
    }

    fn apply(&self, (): (), cx: &Context, report: &mut Report) -> Result<()> {
        let keywords = dict! { "convert" => self.convert };
        or_unchanged(self.grain.call(cx.job(), "grains.append", &self.value, &keywords), report)
    }
}

/// What the states of a dry run would have added so far: the state's id, the grain and the value.
#[derive(Default)]
struct Pending(Mutex<Vec<(Option<Value>, String, Value)>>);

/// Keeps a value, or each of a list of values, in a grain that is a list.
#[state("grains.list_present")]
struct ListPresent {
    #[flatten]
    grain: Grain,
    value: Value,
}

impl State for ListPresent {
    /// The grain, and what other states would have added to it.
    type Seen = (Value, Vec<Value>);
    type Step = Value;

    fn observe(&self, cx: &Context) -> Result<Self::Seen> {
        let (id, key, pending) = (cx.low().get("__id__"), self.grain.key(), cx.job().context::<Pending>());
        let pending = pending.0.lock();
        let others = pending.iter().filter(|(owner, grain, _)| *owner != id && *grain == key);
        Ok((
            self.grain.get(cx).unwrap_or_else(|| "".into()),
            others.map(|(.., value)| value.clone()).collect(),
        ))
    }

    fn plan(&self, (current, pending): Self::Seen) -> Result<Plan<Value>> {
        let (key, exists) = (self.grain.key(), current.is_truthy());
        if exists && current.as_list().is_none() {
            return self.grain.not_a_list();
        }
        let held = if exists { members(&current) } else { Vec::new() };
        let (there, new): (Vec<_>, Vec<_>) = members(&self.value)
            .into_iter()
            .partition(|value| held.contains(value) || pending.contains(value));
        if new.is_empty() {
            let place = if exists {
                format!("in grain {key} (or pending)")
            } else {
                format!("pending in grain {key}")
            };
            return self.grain.named(settled(format!("Value {} is already {place}", self.value)));
        }
        let value = if self.value.as_list().is_some() { new.into() } else { self.value.clone() };
        let skipped = match Value::from(there) {
            there if there.is_truthy() => {
                format!("Removed value {there} from update due to value found in \"{key}\" (or pending).\n")
            }
            _ => String::new(),
        };
        let preview = match exists {
            true => format!("Value {value} is set to be appended to grain {key}"),
            false => format!("Grain {key} is set to be added"),
        };
        let report = Report::success(format!("{skipped}Append value {value} to grain {key}"));
        self.grain.named(Plan { steps: vec![value], preview: changed(None, preview, "new", current), report })
    }

    fn rehearse(&self, preview: Report, cx: &Context) -> Report {
        let entries =
            members(&self.value).into_iter().map(|value| (cx.low().get("__id__"), self.grain.key(), value));
        cx.job().context::<Pending>().0.lock().extend(entries);
        preview
    }

    fn apply(&self, value: Value, cx: &Context, report: &mut Report) -> Result<()> {
        let answer = self.grain.call(cx.job(), "grains.append", &value, &Dict::new())?;
        if answer.as_dict().is_none() {
            return Err(Error::execution(format!(
                "Failed append value {value} to grain {}\n{answer}",
                self.grain.key()
            )));
        }
        report.changes.insert("new", answer.deep_copy());
        Ok(())
    }
}

/// Keeps a value, or each of a list of values, out of a grain that is a list.
#[state("grains.list_absent")]
struct ListAbsent {
    #[flatten]
    grain: Grain,
    value: Value,
}

impl State for ListAbsent {
    type Seen = Value;
    type Step = Vec<Value>;

    fn observe(&self, cx: &Context) -> Result<Value> {
        Ok(self.grain.get(cx).unwrap_or_default())
    }

    fn plan(&self, current: Value) -> Result<Plan<Vec<Value>>> {
        let (key, values) = (self.grain.key(), members(&self.value));
        let held = match current {
            _ if !current.is_truthy() => {
                return self.grain.named(settled(format!("Grain {key} does not exist")));
            }
            Value::List(list) => list.items(),
            _ => return self.grain.not_a_list(),
        };
        let comment = |fate: String| {
            let line = |value| match held.contains(value) {
                true => format!("Value {value} {fate}"),
                false => format!("Value {value} is absent from grain {key}"),
            };
            values.iter().map(line).collect::<Vec<_>>().join("\n")
        };
        let [preview, done] =
            [format!("in grain {key} is set to be deleted"), format!("was deleted from grain {key}")]
                .map(comment);
        let unwanted: Vec<_> = values.iter().filter(|value| held.contains(value)).cloned().collect();
        self.grain.named(match unwanted.is_empty() {
            true => settled(done),
            false => change(unwanted.clone(), preview, done, dict! { "deleted" => unwanted }),
        })
    }

    fn apply(&self, unwanted: Vec<Value>, cx: &Context, report: &mut Report) -> Result<()> {
        let remove = |value| self.grain.call(cx.job(), "grains.remove", value, &Dict::new()).map(drop);
        or_unchanged(unwanted.iter().try_for_each(remove), report)
    }
}
