//! `locale`: the locales that are generated, and the host's default one.

use std::path::Path;

use brine_job::{Job, function, state};
use brine_state::{Context, Plan, Report, State};
use brine_value::{Dict, Error, Result, Value};

use crate::arguments::changed;
use crate::machine::{self, Settings, one_step, or_unchanged, settled};
use crate::tool::{Program, Ran};

const LOCALECTL: Program = Program("localectl", "systemd");
const LOCALE_GEN: Program = Program("locale-gen", "locales");
const SUPPORTED: &str = "/usr/share/i18n/SUPPORTED";
const WANTED: &str = "/etc/locale.gen";

/// `language_TERRITORY.codeset@modifier charmap`, of which all but the language may be missing.
struct Name<'a> {
    region: &'a str,
    codeset: &'a str,
    modifier: &'a str,
    charmap: &'a str,
}

impl<'a> Name<'a> {
    fn parse(text: &'a str) -> Self {
        let cut = |text: &'a str, at: char| text.split_once(at).unwrap_or((text, ""));
        let (text, charmap) = cut(text, ' ');
        let (text, modifier) = cut(text, '@');
        let (region, codeset) = cut(text, '.');
        Self { region, codeset, modifier, charmap }
    }

    /// Whether both name one locale, as `en_US.UTF-8` and `en_US.utf8` do.
    fn is(&self, other: &Self) -> bool {
        let codeset = |name: &Self| name.codeset.to_lowercase().replace('-', "");
        self.region.eq_ignore_ascii_case(other.region)
            && self.modifier == other.modifier
            && codeset(self) == codeset(other)
    }
}

/// A locale's name ends up in files that shells read.
fn checked(locale: &str) -> Result<&str> {
    if !locale.chars().all(|c| c.is_ascii_alphanumeric() || "_.@- ".contains(c)) {
        return Err(Error::invocation(format!("'{}' is not a valid locale", locale.escape_debug())));
    }
    machine::plain("locale", locale)
}

/// The file and the variable that hold the default locale.
fn default_place(job: &Job) -> (&'static str, &'static str) {
    const OLD_RED_HAT: &str = "/etc/sysconfig/i18n";
    match (machine::grain(job, "os_family").as_str(), machine::runs_systemd()) {
        ("Debian", _) => ("/etc/default/locale", "LANG"),
        ("Suse", false) => ("/etc/sysconfig/language", "RC_LANG"),
        ("RedHat", false) if Path::new(OLD_RED_HAT).exists() => (OLD_RED_HAT, "LANG"),
        _ => ("/etc/locale.conf", "LANG"),
    }
}

/// Lists the locales that are generated.
#[function("locale.list_avail")]
fn list_avail(job: &Job) -> Result<Vec<String>> {
    Ok(Program("locale", "libc-bin").run(job, &["-a"])?.output()?.lines().map(String::from).collect())
}

/// Whether a locale is generated.
#[function("locale.avail", example = "en_US.UTF-8")]
fn avail(job: &Job, locale: String) -> Result<bool> {
    let wanted = Name::parse(&locale);
    Ok(list_avail(job)?.iter().any(|name| Name::parse(name).is(&wanted)))
}

/// Returns the host's default locale.
#[function("locale.get_locale")]
fn get_locale(job: &Job) -> Result<String> {
    let (file, variable) = default_place(job);
    Ok(Settings::read(file)?.variable(variable).unwrap_or_default())
}

/// Sets the host's default locale.
#[function("locale.set_locale", example = "en_US.UTF-8")]
fn set_locale(job: &Job, locale: String) -> Result<bool> {
    let (locale, (file, variable)) = (checked(&locale)?, default_place(job));
    let mut settings = Settings::read(file)?;
    settings.set_variable(variable, locale);
    if machine::runs_systemd() && LOCALECTL.is_installed() {
        // It replaces all the variables, so it is given those that stay too.
        let assignment =
            |(key, value): (String, String)| format!("{key}={}", value.trim_matches(['"', '\'']));
        let assignments: Vec<_> = settings.pairs().into_iter().map(assignment).collect();
        let words: Vec<_> =
            ["set-locale", "--"].into_iter().chain(assignments.iter().map(String::as_str)).collect();
        if LOCALECTL.run(job, &words)?.ok() {
            return Ok(true);
        }
    }
    settings.save().map(|()| true)
}

fn generate(job: &Job, locale: &str) -> Result<Ran> {
    let wanted = Name::parse(checked(locale)?);
    if !(LOCALE_GEN.is_installed() && Path::new(WANTED).exists()) {
        let source = [wanted.region, wanted.modifier].join("@");
        let charmap =
            [wanted.charmap, wanted.codeset].into_iter().find(|name| !name.is_empty()).unwrap_or("UTF-8");
        let name = locale.split(' ').next().unwrap_or(locale);
        return Program("localedef", "locales")
            .run(job, &["-i", source.trim_end_matches('@'), "-f", charmap, name]);
    }
    let supported = Settings::read(SUPPORTED)?;
    let fits = |name: Name| name.is(&wanted) && (wanted.charmap.is_empty() || name.charmap == wanted.charmap);
    let Some(entry) = supported.lines().find(|line| fits(Name::parse(line))) else {
        let stderr = format!("The provided locale \"{locale}\" is not found in {SUPPORTED}");
        return Ok(Ran { code: 1, stderr, ..Ran::default() });
    };
    let mut file = Settings::read(WANTED)?;
    if !file.lines().any(|line| line == entry) {
        file.put(&entry, |line| line.trim_start_matches(['#', ' ', '\t']) == entry);
        file.save()?;
    }
    LOCALE_GEN.run(job, &[])
}

/// Generates a locale, and returns whether that worked; with `verbose`, what the generator said.
#[function("locale.gen_locale", example = "en_US.UTF-8")]
fn gen_locale(job: &Job, locale: String, #[default(false)] verbose: bool) -> Result<Value> {
    let ran = generate(job, &locale)?;
    if ran.failed() {
        tracing::error!("{}", ran.complaint());
    }
    Ok(if verbose { Dict::from(ran).into() } else { ran.ok().into() })
}

/// Sets the host's default locale.
#[state("locale.system")]
struct System {
    name: String,
}

impl State for System {
    type Seen = String;
    type Step = ();

    fn observe(&self, cx: &Context) -> Result<String> {
        checked(&self.name)?;
        get_locale(cx.job())
    }

    fn plan(&self, current: String) -> Result<Plan<()>> {
        let name = &self.name;
        if current == *name {
            return Ok(settled(format!("System locale {name} already set")));
        }
        let report = changed(Some(true), format!("Set system locale {name}"), "locale", name);
        Ok(one_step((), format!("System locale {name} needs to be set"), report))
    }

    fn apply(&self, (): (), cx: &Context, report: &mut Report) -> Result<()> {
        or_unchanged(set_locale(cx.job(), self.name.clone()), report)
            .map_err(|error| error.context("Failed to set system locale"))
    }
}

/// Generates a locale, if it has not been.
#[state("locale.present")]
struct Present {
    name: String,
}

impl State for Present {
    type Seen = bool;
    type Step = ();

    fn observe(&self, cx: &Context) -> Result<bool> {
        avail(cx.job(), checked(&self.name)?.into())
    }

    fn plan(&self, is_present: bool) -> Result<Plan<()>> {
        let name = &self.name;
        if is_present {
            return Ok(settled(format!("Locale {name} is already present")));
        }
        let report = changed(Some(true), format!("Generated locale {name}"), "locale", name);
        Ok(one_step((), format!("Locale {name} needs to be generated"), report))
    }

    fn apply(&self, (): (), cx: &Context, report: &mut Report) -> Result<()> {
        let generated = generate(cx.job(), &self.name).and_then(Ran::output);
        or_unchanged(generated, report)
            .map_err(|error| Error::execution(format!("Failed to generate locale {}\n{error}", self.name)))
    }
}
