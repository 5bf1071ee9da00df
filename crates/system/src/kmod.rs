//! `kmod`: kernel modules, now and after a boot.

use std::collections::BTreeSet;
use std::path::Path;

use brine_job::{Job, function, state};
use brine_state::{Context, Plan, Report, State};
use brine_value::{Dict, Error, Result, Value, dict};

use crate::file::tree;
use crate::machine::{self, Edit, Settings, settled};
use crate::tool::Program;

type Names = BTreeSet<String>;

/// The kernel makes no difference between `-` and `_`, and lists the latter.
fn canonical(module: &str) -> String {
    module.split_whitespace().next().unwrap_or_default().replace('-', "_")
}

fn boot_file(job: &Job) -> Result<Settings> {
    Settings::read(if job.grains().contains("systemd") {
        "/etc/modules-load.d/salt_managed.conf"
    } else {
        "/etc/modules"
    })
}

fn at_boot(job: &Job) -> Result<Names> {
    let file = boot_file(job)?;
    Ok(file
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(|line| canonical(&line))
        .collect())
}

fn loaded(job: &Job) -> Result<Names> {
    Ok(lsmod(job)?.iter().filter_map(|module| module.get("module")).map(|name| name.to_string()).collect())
}

fn installed(with_files: bool) -> Result<Names> {
    let system = nix::sys::utsname::uname().map_err(|error| Error::execution(error.to_string()))?;
    let folder = Path::new("/lib/modules").join(system.release());
    let name = |path: &Path| Some(canonical(path.file_name()?.to_str()?.split_once(".ko")?.0));
    let mut names: Names = Settings::read(folder.join("modules.builtin"))?
        .lines()
        .filter_map(|line| name(Path::new(&*line)))
        .collect();
    if with_files {
        names.extend(tree::walk(&folder, None).iter().filter_map(|entry| name(&entry.path)));
    }
    Ok(names)
}

/// Loads a module, and returns the names of all that this loaded or recorded.
fn add(job: &Job, module: &str, persist: bool) -> Result<Names> {
    let words: Vec<_> =
        ["--"].into_iter().chain(machine::plain("module", module)?.split_whitespace()).collect();
    let before = loaded(job)?;
    let ran = Program("modprobe", "kmod").run(job, &words)?;
    ran.output().map_err(|error| error.context(format_args!("Error loading module {module}")))?;
    let mut added = &loaded(job)? - &before;
    if persist && !at_boot(job)?.contains(&canonical(module)) {
        let mut file = boot_file(job)?;
        file.put(module, |line| line.strip_prefix('#').is_some_and(|rest| rest.trim() == module));
        file.save()?;
        added.insert(canonical(module));
    }
    Ok(added)
}

/// Unloads a module, and returns the names of all that this unloaded or struck out.
fn take_out(job: &Job, module: &str, persist: bool, comment: bool) -> Result<Names> {
    let (name, before) = (canonical(machine::plain("module", module)?), loaded(job)?);
    if before.contains(&name) || !persist {
        let ran = Program("rmmod", "kmod").run(job, &["--", module])?;
        ran.output().map_err(|error| error.context(format_args!("Error removing module {module}")))?;
    }
    let (mut removed, mut file) = (&before - &loaded(job)?, boot_file(job)?);
    let strike = |line: &str| match canonical(line) == name {
        true if comment => Edit::Replace(format!("#{line}")),
        true => Edit::Remove,
        false => Edit::Keep,
    };
    if persist && file.edit(strike) {
        file.save()?;
        removed.insert(name);
    }
    Ok(removed)
}

fn names_or_complaint(outcome: Result<Names>) -> Value {
    outcome.map_or_else(|error| error.message.into(), |names| Vec::from_iter(names).into())
}

/// Lists the modules that this kernel has, built in or as files.
#[function("kmod.available")]
fn available() -> Result<Vec<String>> {
    installed(true).map(Vec::from_iter)
}

/// Whether this kernel has a module.
#[function("kmod.check_available", example = "kvm")]
fn check_available(r#mod: String) -> Result<bool> {
    Ok(installed(true)?.contains(&canonical(&r#mod)))
}

/// Describes the loaded modules.
#[function("kmod.lsmod")]
fn lsmod(job: &Job) -> Result<Vec<Dict>> {
    let describe = |line: &str| match line.split_whitespace().collect::<Vec<_>>().as_slice() {
        [module, size, count, users @ ..] if *module != "Module" => {
            let users: Vec<_> = users.iter().take(1).flat_map(|users| users.split(',')).collect();
            Some(dict! { "size" => *size, "module" => *module, "depcount" => *count, "deps" => users })
        }
        _ => None,
    };
    Ok(Program("lsmod", "kmod").run(job, &[])?.stdout.lines().filter_map(describe).collect())
}

/// Lists the loaded modules, or with `only_persist` those that are loaded at boot.
#[function("kmod.mod_list")]
fn mod_list(job: &Job, #[default(false)] only_persist: bool) -> Result<Vec<String>> {
    Ok(Vec::from_iter(if only_persist { at_boot(job)? } else { loaded(job)? }))
}

/// Whether a module is loaded.
#[function("kmod.is_loaded", example = "kvm")]
fn is_loaded(job: &Job, r#mod: String) -> Result<bool> {
    Ok(loaded(job)?.contains(&canonical(&r#mod)))
}

/// Loads a module, with `persist` at every boot too. Returns what was loaded, or why nothing was.
#[function("kmod.load", example = "kvm")]
fn load(job: &Job, r#mod: String, #[default(false)] persist: bool) -> Result<Value> {
    Ok(names_or_complaint(add(job, &r#mod, persist)))
}

/// Unloads a module. With `persist`, its line for boot is commented out, or without `comment` removed.
#[function("kmod.remove", example = "kvm")]
fn remove(
    job: &Job,
    r#mod: String,
    #[default(false)] persist: bool,
    #[default(true)] comment: bool,
) -> Result<Value> {
    Ok(names_or_complaint(take_out(job, &r#mod, persist, comment)))
}

/// `Kernel module a is ...` or `Kernel modules a, b are ...`; nothing for no modules.
fn said_of(modules: &[String], what: &str) -> Option<String> {
    match modules {
        [] => None,
        [one] => Some(format!("Kernel module {one} is {what}")),
        several => Some(format!("Kernel modules {} are {what}", several.join(", "))),
    }
}

fn lines(lines: impl IntoIterator<Item = Option<String>>) -> String {
    lines.into_iter().flatten().filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}

/// Tries every module, whatever becomes of the others. The verbs are such as `load` and `Loaded`.
fn change_each(
    modules: Vec<String>,
    [verb, done]: [&str; 2],
    report: &mut Report,
    change: impl Fn(&str) -> Result<Names>,
) {
    let (mut worked, mut failures) = (Vec::new(), Vec::new());
    for module in modules {
        match change(&module) {
            Ok(names) => {
                names.iter().for_each(|name| drop(report.changes.insert(name, done.to_lowercase())));
                worked.push(module);
            }
            Err(error) => {
                report.result = Some(false);
                failures.push(Some(format!("Failed to {verb} kernel module {module}: {error}")));
            }
        }
    }
    let plural = if worked.len() > 1 { "s" } else { "" };
    let worked = (!worked.is_empty()).then(|| format!("{done} kernel module{plural} {}", worked.join(", ")));
    report.comment = lines([Some(report.comment.clone()), worked].into_iter().chain(failures));
}

/// The modules of a state: those that are among `names`, and the others.
fn sorted_by(names: &Names, name: &str, mods: Option<&[String]>) -> (Vec<String>, Vec<String>) {
    let wanted = mods.map_or_else(|| vec![name.to_owned()], <[String]>::to_vec);
    wanted.into_iter().partition(|module| names.contains(&canonical(module)))
}

/// Keeps the kernel module `name`, or all of `mods`, loaded; with `persist`, after a boot too.
#[state("kmod.present")]
struct Present {
    name: String,
    #[default(false)]
    persist: bool,
    mods: Option<Vec<String>>,
}

impl State for Present {
    /// The modules that need nothing done.
    type Seen = Names;
    type Step = Vec<String>;

    fn observe(&self, cx: &Context) -> Result<Names> {
        let present = &loaded(cx.job())? | &installed(false)?;
        Ok(if self.persist { &present & &at_boot(cx.job())? } else { present })
    }

    fn plan(&self, present: Names) -> Result<Plan<Vec<String>>> {
        let (present, missing) = sorted_by(&present, &self.name, self.mods.as_deref());
        let already = said_of(&present, "already present");
        if missing.is_empty() {
            return Ok(settled(lines([already])));
        }
        let preview = lines([already.clone(), said_of(&missing, "set to be loaded")]);
        Ok(machine::one_step(missing, preview, Report::success(lines([already]))))
    }

    fn apply(&self, missing: Vec<String>, cx: &Context, report: &mut Report) -> Result<()> {
        let (known, unknown) = sorted_by(&installed(true)?, &self.name, Some(&missing));
        report.result = Some(unknown.is_empty());
        report.comment = lines([Some(report.comment.clone()), said_of(&unknown, "unavailable")]);
        change_each(known, ["load", "Loaded"], report, |module| add(cx.job(), module, self.persist));
        Ok(())
    }
}

/// Keeps the kernel module `name`, or all of `mods`, unloaded. With `persist`, its line for boot is
/// commented out, or without `comment` removed.
#[state("kmod.absent")]
struct Absent {
    name: String,
    #[default(false)]
    persist: bool,
    #[default(true)]
    comment: bool,
    mods: Option<Vec<String>>,
}

impl State for Absent {
    /// The modules that would need something done.
    type Seen = Names;
    type Step = Vec<String>;

    fn observe(&self, cx: &Context) -> Result<Names> {
        let present = loaded(cx.job())?;
        Ok(if self.persist { &present | &at_boot(cx.job())? } else { present })
    }

    fn plan(&self, present: Names) -> Result<Plan<Vec<String>>> {
        let (present, gone) = sorted_by(&present, &self.name, self.mods.as_deref());
        Ok(match said_of(&present, "set to be removed") {
            Some(preview) => machine::one_step(present, preview, Report::success("")),
            None => settled(lines([said_of(&gone, "already removed")])),
        })
    }

    fn apply(&self, present: Vec<String>, cx: &Context, report: &mut Report) -> Result<()> {
        change_each(present, ["remove", "Removed"], report, |module| {
            take_out(cx.job(), module, self.persist, self.comment)
        });
        Ok(())
    }
}
