//! The `beacon.*` states, and what `beacon: True` does on other states.

use brine_job::state;
use brine_state::{Context, Plan, Report, State};
use brine_value::{Args, Dict, Error, List, Result, Value, dict};

use super::functions::NAME;
use super::settings;
use crate::book::Book;
use crate::errand::{Call, Errand, errand_state};

fn configured(cx: &Context, name: &str) -> Result<Option<Value>> {
    Ok(Book::open(cx.job(), NAME)?.all().get(name))
}

/// Calls `function` if there is such a beacon. The words are for when it has, and for when there is none.
fn if_there(cx: &Context, name: &str, function: &'static str, [said, absent]: [String; 2]) -> Result<Errand> {
    match configured(cx, name)? {
        Some(_) => Errand::consider(cx, function, Args::new([name]), said),
        None => Ok(Errand::settled(absent)),
    }
}

fn then_save(name: &str, save: bool, mut plan: Plan<Call>) -> Plan<Call> {
    if save && plan.preview.result != Some(false) {
        plan.preview.comment += &format!("\nBeacon {name} would be saved");
        plan.steps.push(Call::new("beacons.save", format!("Beacon {name} saved")));
    }
    plan
}

/// A beacon runs. Further arguments are the items of its configuration.
///
/// With `save`, it is also written to `minion.d/beacons.conf`.
#[state("beacon.present", example = "memusage percent=90%")]
struct Present {
    name: String,
    #[default(false)]
    save: bool,
    #[kwargs]
    kwargs: Dict,
}

impl Present {
    fn errand(&self, cx: &Context) -> Result<Errand> {
        let (name, given) = (self.name.as_str(), self.kwargs.entries());
        let given = given.iter().filter(|(key, _)| !key.to_string().starts_with("__"));
        let config = Value::from(given.map(|(key, value)| dict! { key => value }).collect::<List>());
        let args = Args::new([Value::from(name), config.clone()]);
        match configured(cx, name)? {
            None => Errand::consider(cx, "beacons.add", args, format!("Adding {name} to beacons")),
            Some(old) if settings(&old) == settings(&config) => {
                Ok(Errand::settled(format!("Job {name} in correct state")))
            }
            Some(_) => Errand::consider(cx, "beacons.modify", args, format!("Modifying {name} in beacons")),
        }
    }
}

errand_state!(Present, |own: &Present, plan| then_save(&own.name, own.save, plan));

/// What `beacon: True` does: it adds a beacon that watches the state's file, service or packages.
/// `beacon_data` has that beacon's settings.
#[state("file.mod_beacon", "pkg.mod_beacon", "service.mod_beacon")]
struct Watching {
    name: String,
    sfun: Option<String>,
    #[default(false)]
    beacon: bool,
    beacon_data: Option<Dict>,
    pkgs: Option<Value>,
}

impl State for Watching {
    /// With the name under which it is reported.
    type Seen = (Errand, String);
    type Step = Call;

    fn observe(&self, cx: &Context) -> Result<Self::Seen> {
        let (name, given) = (self.name.as_str(), self.beacon_data.clone().unwrap_or_default());
        let settle = |defaults: Dict| -> Dict {
            let entries = defaults.entries();
            entries
                .iter()
                .map(|(key, usual)| (key, given.get(key).unwrap_or_else(|| usual.clone())))
                .collect()
        };
        let (module, function) =
            (cx.low().get("state").unwrap_or_default().to_string(), self.sfun.as_deref());
        let (kind, subject, watched): (_, _, Value) = match (module.as_str(), function.unwrap_or("None")) {
            ("file", function @ ("managed" | "directory")) => {
                let own = dict! { "mask" => vec!["create", "delete", "modify"] };
                if function == "directory" {
                    own.update(&dict! { "auto_add" => true, "recurse" => true, "exclude" => List::new() });
                }
                ("inotify", "files", dict! { name => settle(own) }.into())
            }
            ("service", "running" | "dead") => {
                let own = dict! { "onchangeonly" => true, "delay" => 0, "emitatstartup" => false, "uncleanshutdown" => () };
                ("service", "services", dict! { name => settle(own) }.into())
            }
            ("pkg", "installed" | "removed") => {
                ("pkg", "pkgs", self.pkgs.clone().unwrap_or_else(|| vec![name].into()))
            }
            (_, function) => {
                let what = if module == "pkg" { "mod_beacon" } else { "beacon" };
                return Err(Error::execution(format!(
                    "{module}.{function} does not work with the {what} state function"
                )));
            }
        };
        if !self.beacon {
            return Ok((Errand::settled("Not adding beacon.".into()), name.into()));
        }
        let kwargs = dict! { subject => watched };
        kwargs.update(&settle(dict! { "interval" => 60 }));
        if kind == "inotify" {
            kwargs.update(&settle(dict! { "coalesce" => false }));
        }
        kwargs.insert("beacon_module", kind);
        let present = Present { name: format!("beacon_{kind}_{name}"), save: false, kwargs };
        Ok((present.errand(cx)?, present.name))
    }

    fn plan(&self, (errand, name): Self::Seen) -> Result<Plan<Call>> {
        let plan = errand.plan();
        plan.preview.extra.insert("name", &name);
        plan.report.extra.insert("name", &name);
        Ok(plan)
    }

    fn apply(&self, call: Call, cx: &Context, report: &mut Report) -> Result<()> {
        call.make(cx, report)
    }
}

/// A beacon is not configured. With `save`, it also goes from `minion.d/beacons.conf`.
#[state("beacon.absent", example = "memusage")]
struct Absent {
    name: String,
    #[default(false)]
    save: bool,
    #[kwargs]
    _kwargs: Dict,
}

impl Absent {
    fn errand(&self, cx: &Context) -> Result<Errand> {
        let name = &self.name;
        if_there(
            cx,
            name,
            "beacons.delete",
            [format!("Removed {name} from beacons"), format!("{name} not configured in beacons")],
        )
    }
}

errand_state!(Absent, |own: &Absent, plan| then_save(&own.name, own.save, plan));

/// A beacon is turned on.
#[state("beacon.enabled", example = "memusage")]
struct Enabled {
    name: String,
    #[kwargs]
    _kwargs: Dict,
}

impl Enabled {
    fn errand(&self, cx: &Context) -> Result<Errand> {
        let name = &self.name;
        if_there(
            cx,
            name,
            "beacons.enable_beacon",
            [format!("Enabled {name} from beacons"), format!("{name} not a configured beacon")],
        )
    }
}

errand_state!(Enabled);

/// A beacon is turned off.
#[state("beacon.disabled", example = "memusage")]
struct Disabled {
    name: String,
    #[kwargs]
    _kwargs: Dict,
}

impl Disabled {
    fn errand(&self, cx: &Context) -> Result<Errand> {
        let name = &self.name;
        if_there(
            cx,
            name,
            "beacons.disable_beacon",
            [format!("Disabled beacon {name}."), format!("Job {name} is not configured.")],
        )
    }
}

errand_state!(Disabled);
