//! The options of one daemon, and what their values name.

use brine_config::{Role, opt};
use brine_job::extension::Kind;
use brine_modules::schedule::Timetable;
use brine_value::{Dict, Value};

use crate::guard::GIT;
use crate::report::{Report, Severity, Sort, Spot, Verdict};
use crate::site::{Part, Site, named_entries};
use crate::{logged, message};

/// A daemon starts without these, but its peers could not reach it.
const STRUCTURAL: [&str; 4] = ["cluster_id", "order_masters", "syndic_master", "transport"];
pub(crate) const EXT_PILLARS: [&str; 7] =
    ["cmd_json", "cmd_yaml", "file_tree", "git", "gpg", "nodegroups", "stack"];
const RETURNER_OPTIONS: [(&str, &str); 5] = [
    ("return", "returner"),
    ("schedule_returner", "returner"),
    ("ext_job_cache", "returner"),
    ("master_job_cache", "returner"),
    ("event_return", "event_return"),
];

struct Checker<'a> {
    part: &'a Part,
    site: &'a Site<'a>,
    report: &'a mut Report,
}

pub(crate) fn check(part: &Part, site: &Site<'_>, report: &mut Report) {
    for (text, spot) in part.options.warnings().iter().map(|warning| message::of_config(warning)) {
        report.find(Severity::Warning, "config", text, spot.unwrap_or_else(|| part.file.clone()));
    }
    let mut checker = Checker { part, site, report };
    part.places.iter().for_each(|(name, spot)| checker.option(name, spot));
    checker.choices();
    checker.extensions();
    checker.refusals();
    let duties = ["schedule", "mine_functions", "beacons"].into_iter();
    for (name, spot) in duties.map(|name| (name, part.spot(name))) {
        let data = Dict::from_iter([(name, checker.value(name))]);
        self::duties(&data, part.options.role(), &spot, site, checker.report);
    }
}

impl Checker<'_> {
    fn value(&self, option: &str) -> Value {
        self.part.options.value(option).unwrap_or_default()
    }

    fn option(&mut self, name: &str, spot: &Spot) {
        let options = &self.part.options;
        let verdict = match options.unimplemented().iter().find(|option| *option.name == *name) {
            Some(option) if option.restricts_access => {
                Verdict::unsupported(Severity::Error, "it restricts access, so the daemon would not start")
            }
            Some(_) if STRUCTURAL.contains(&name) => Verdict::unsupported(
                Severity::Error,
                "Brine has only Salt's zeromq transport, and no syndic or cluster",
            ),
            Some(_) => Verdict::unsupported(Severity::Warning, "it has no effect"),
            None if opt::find(name).is_some() || options.role().default_for(name).is_some() => {
                Verdict::native()
            }
            // Any other key is the user's own, for `config.get`.
            None => {
                let is_near =
                    |known: &&opt::Declared| name.len() > 5 && strsim::osa_distance(name, known.name) == 1;
                if let Some(near) = opt::declared().find(is_near) {
                    let text = format!("'{name}' is not an option. Did you mean '{}'?", near.name);
                    self.report.find(Severity::Warning, "config", text, spot.clone());
                }
                return;
            }
        };
        self.report.note(Sort::Option, name, verdict, spot.clone(), true);
    }

    /// Options that Brine has, but not with every value that Salt takes.
    fn choices(&mut self) {
        let choices: [(&str, &[&str], Severity); 3] = [
            ("fileserver_backend", &["roots", "git", "gitfs"], Severity::Error),
            ("master_type", &["str", "failover", "disable"], Severity::Error),
            ("engines", &["reactor"], Severity::Warning),
        ];
        for (option, known, severity) in choices {
            for (name, _) in
                named_entries(&self.value(option)).iter().filter(|(name, _)| !known.contains(&&**name))
            {
                let verdict = Verdict::unsupported(severity, format!("Brine has {}", known.join(", ")));
                self.report.note(
                    Sort::Option,
                    &format!("{option}={name}"),
                    verdict,
                    self.part.spot(option),
                    true,
                );
            }
        }
        let has_git =
            named_entries(&self.value("fileserver_backend")).iter().any(|(name, _)| name.starts_with("git"));
        if has_git && !self.site.settings.allowed.has(GIT) && self.site.settings.trees.is_empty() {
            self.report.withheld.insert(GIT.into());
            let text = "The files of gitfs were not read, since that means fetching them";
            self.report.find(Severity::Unchecked, "config", text, self.part.spot("fileserver_backend"));
        }
    }

    fn extensions(&mut self) {
        let catalog = &self.site.catalog;
        let proxy = self.value("proxy").get("proxytype").unwrap_or_default();
        let wholes: [(&str, Value, Kind, &[&'static str]); 3] = [
            ("ext_pillar", self.value("ext_pillar"), Kind::Pillar, &EXT_PILLARS),
            ("master_tops", self.value("master_tops"), Kind::Top, &["ext_nodes"]),
            ("proxy", proxy, Kind::Proxy, &["deltaproxy", "dummy", "ssh"]),
        ];
        for (option, value, kind, natives) in wholes {
            for (name, _) in named_entries(&value) {
                let verdict = catalog.whole(kind, &name, natives);
                self.report.note(
                    Sort::Extension,
                    &format!("{option}:{name}"),
                    verdict,
                    self.part.spot(option),
                    true,
                );
            }
        }
        for (option, function) in RETURNER_OPTIONS {
            returners(&self.value(option), function, &self.part.spot(option), self.site, self.report);
        }
    }

    /// What would keep a daemon from starting.
    fn refusals(&mut self) {
        let options = &self.part.options;
        let (mut faults, warnings) = logged::during(|| match options.role() {
            Role::Master => brine_master::faults(options),
            Role::Minion => Vec::new(),
        });
        if options.role() == Role::Master && self.value("rest_cherrypy").is_truthy() {
            let (checked, warnings) = logged::during(|| brine_api::check_settings(options));
            faults.extend(checked.err().map(|error| ("rest_cherrypy", error.context("rest_cherrypy"))));
            for warning in warnings {
                self.report.find(Severity::Warning, "config", warning, self.part.spot("rest_cherrypy"));
            }
        }
        faults.extend(brine_files::git::gitfs_mirrors(options).err().map(|error| ("gitfs_remotes", error)));
        faults.extend(brine_files::git::pillar_mirrors(options).err().map(|error| ("ext_pillar", error)));
        let faults = faults.into_iter().map(|(option, error)| (Severity::Error, option, error.message));
        for (severity, usual, text) in
            faults.chain(warnings.into_iter().map(|text| (Severity::Warning, "external_auth", text)))
        {
            let first = text.split([' ', ':']).next().filter(|word| opt::find(word).is_some());
            let spot = self.part.spot(first.unwrap_or(usual));
            self.report.find(severity, "config", text, spot);
        }
    }
}

fn returners(names: &Value, function: &str, spot: &Spot, site: &Site<'_>, report: &mut Report) {
    let names = named_entries(names);
    for name in names.iter().flat_map(|(names, _)| names.split(',')).map(str::trim) {
        let verdict = site.catalog.verdict(
            Kind::Returner,
            &format!("{name}.{function}"),
            name == "local_cache",
            &Vec::new,
        );
        report.note(Sort::Extension, &format!("returner:{name}"), verdict, spot.clone(), true);
    }
}

/// `schedule`, `mine_functions` and `beacons`, from options or from pillar.
pub(crate) fn duties(data: &Dict, role: Role, spot: &Spot, site: &Site<'_>, report: &mut Report) {
    let section = |name| data.get_dict(name).unwrap_or_default();
    let (schedule, mut timetable) = (section("schedule"), Timetable::new(brine_os::time_zone()));
    // A `when` may be a name that a minion's grains or pillar define.
    let times = schedule.entries().values().filter_map(|job| job.get("when")).collect::<Vec<_>>();
    let whens: Dict = times.iter().flat_map(named_entries).map(|(name, _)| (name, "5:00pm")).collect();
    for complaint in logged::during(|| timetable.load(&schedule, &whens, jiff::Timestamp::now())).1 {
        let severity = if complaint.starts_with("Ignoring") { Severity::Error } else { Severity::Warning };
        report.find(severity, "config", complaint, spot.clone());
    }
    for job in schedule.entries().values().filter_map(Value::as_dict) {
        returners(&job.get("returner").unwrap_or_default(), "returner", spot, site, report);
        match (job.get_str("function"), role) {
            (Some(name), Role::Master) => {
                report.note(Sort::Runner, &name, site.catalog.runner(&name), spot.clone(), true)
            }
            (Some(name), _) => {
                report.note(Sort::Function, &name, site.catalog.function(&name), spot.clone(), true)
            }
            (None, _) => {}
        }
    }
    for (alias, settings) in section("mine_functions").entries().iter() {
        let named = named_entries(settings).into_iter().find(|(key, _)| key == "mine_function");
        let name = named.map_or_else(|| alias.to_string(), |(_, name)| name.to_string());
        report.note(Sort::Function, &name, site.catalog.function(&name), spot.clone(), true);
    }
    for (name, settings) in section("beacons").entries().iter().filter(|(name, _)| **name != "enabled") {
        let (module, verdict) = match brine_modules::beacons::check(&name.to_string(), settings) {
            Ok(checked) => {
                let faults =
                    checked.err().map(|error| format!("The beacon {name} would be ignored: {error}"));
                faults
                    .into_iter()
                    .for_each(|text| report.find(Severity::Error, "config", text, spot.clone()));
                (name.to_string(), Verdict::native())
            }
            Err(module) => (module.clone(), site.catalog.whole(Kind::Beacon, &module, &[])),
        };
        report.note(Sort::Extension, &format!("beacon:{module}"), verdict, spot.clone(), true);
    }
}
