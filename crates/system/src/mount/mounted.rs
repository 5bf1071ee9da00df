//! `mount.mounted`, and what a watched change does to it.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use brine_job::{Job, state};
use brine_state::{Context, Plan, Report, State};
use brine_text::regex::{Flags, Regex};
use brine_value::{Dict, Error, Result};

use super::fstab::{Entry, Fstab, MatchOn, Standing};
use super::options::Comparison;
use super::table::{self, Mount};
use super::{Opts, Request, real, record, tagged, trimmed, unmount};
use crate::arguments::{comma_separated, warn_of_unused};
use crate::machine::{one_step, settled};

/// Keeps `device` mounted at `name` with `opts`, unless `mount` is false, and with `persist` in the
/// fstab. Another device there is unmounted, unless it matches one of `device_name_regex`.
/// `hidden_opts` and the `extra_mount_` arguments name options that the kernel lists otherwise or not at all.
#[state("mount.mounted")]
struct Mounted {
    name: String,
    device: String,
    fstype: String,
    #[default(false)]
    mkmnt: bool,
    #[default("defaults")]
    opts: Opts,
    #[default(0)]
    dump: u32,
    #[default(0)]
    pass_num: u32,
    #[default("/etc/fstab")]
    config: PathBuf,
    #[default(true)]
    persist: bool,
    #[default(true)]
    mount: bool,
    user: Option<String>,
    #[default("auto")]
    match_on: MatchOn,
    #[default(())]
    device_name_regex: Vec<String>,
    #[flatten]
    comparison: Comparison,
    #[default(true)]
    bind_mount_copy_active_opts: bool,
    #[kwargs]
    other: Dict,
}

enum Point {
    Missing,
    Empty,
    /// Something is mounted, and the state has no say in it.
    Unmanaged,
    /// With the options that it lacks, those that are no longer asked for, and all that it should have.
    Right {
        lacking: Vec<String>,
        dropped: Vec<String>,
        opts: Opts,
    },
    Tolerated(String),
    Other(String),
}

enum Step {
    MakePoint,
    Mount,
    /// With the options that differ.
    Remount(String, Opts),
    Displace(String),
    Record,
    Persist(Fstab, Standing),
}

impl Mounted {
    fn request<'a>(&'a self, opts: &'a Opts) -> Request<'a> {
        let (point, user) = (trimmed(&self.name), self.user.as_deref());
        Request { point, device: Some(&self.device), fstype: &self.fstype, opts, user }
    }

    fn is_bind(&self) -> bool {
        self.opts.has("bind") || self.opts.has("rbind")
    }

    fn is_our_device(&self, job: &Job, mount: &Mount) -> Result<bool> {
        let (device, current) = (self.device.replace("\\ ", " "), real(&mount.device()));
        let identity =
            |path: &str| Path::new(path).metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()));
        if self.is_bind() {
            return Ok(identity(&device) == identity(&self.name));
        }
        if let Some((tag, value)) =
            device.split_once('=').filter(|(tag, _)| tag.chars().all(|c| c.is_ascii_alphabetic()))
        {
            let devices = tagged(job, &format!("{}={value}", tag.to_uppercase()))?;
            if devices.is_empty() {
                return Err(Error::execution(format!(
                    "Unable to find device with {} {value}.",
                    tag.to_lowercase()
                )));
            }
            return Ok(devices.iter().any(|device| real(device) == current));
        }
        if let Some(number) = current.strip_prefix("/dev/loop") {
            let backing = std::fs::read_to_string(format!("/sys/block/loop{number}/loop/backing_file"));
            if backing.is_ok_and(|file| file.trim_end() == real(&device)) {
                return Ok(true);
            }
        }
        // FUSE's older syntax puts the helper's name and `#` first.
        Ok([device.as_str(), device.split_once('#').unwrap_or_default().1]
            .iter()
            .any(|device| real(device) == current))
    }

    /// A bind mount keeps the options of the mount that it copies, but for those that it contradicts.
    fn all_opts(&self) -> Result<Opts> {
        let source = if self.is_bind() && self.bind_mount_copy_active_opts {
            table::find(&self.device)?
        } else {
            None
        };
        let copied = source.map(|source| source.options()).unwrap_or_default();
        let is_overruled = |opt: &String| self.opts.has(opt) || (opt == "rw" && self.opts.has("ro"));
        Ok(Opts(copied.into_iter().filter(|opt| !is_overruled(opt)).chain(self.opts.0.clone()).collect()))
    }

    fn point(&self, job: &Job) -> Result<Point> {
        let Some(mount) = table::find(&self.name)? else {
            return Ok(if Path::new(&self.name).exists() { Point::Empty } else { Point::Missing });
        };
        if !self.mount {
            return Ok(Point::Unmanaged);
        }
        if !self.is_our_device(job, &mount)? {
            for pattern in &self.device_name_regex {
                if Regex::new(pattern, Flags::NONE)?.match_start(mount.device().as_str())?.is_some() {
                    return Ok(Point::Tolerated(mount.device()));
                }
            }
            return Ok(Point::Other(mount.device()));
        }
        let (opts, recorded) =
            (self.all_opts()?, record::read_mount_cache(job, real(&self.name))?.get("opts"));
        let mut dropped = comma_separated(&recorded.unwrap_or_default());
        dropped.retain(|opt| !opts.has(opt));
        Ok(Point::Right {
            lacking: self.comparison.lacking(job, &self.fstype, &self.opts, &mount.options()),
            dropped,
            opts,
        })
    }

    fn fstab(&self) -> Result<(Fstab, Standing)> {
        let entry = |opts: &Opts| {
            Entry::new(&self.device, trimmed(&self.name), &self.fstype, opts, [self.dump, self.pass_num])
        };
        let mut fstab = Fstab::read_existing(&self.config)?;
        let standing = match fstab.has_exactly(&entry(&self.all_opts()?)?) {
            true => Standing::Present,
            false => fstab.set(&entry(&self.opts)?, &self.match_on, false),
        };
        Ok((fstab, standing))
    }

    /// The plan for the mount itself, and whether a dry run goes on to speak of the fstab.
    fn plan_point(&self, point: Point) -> (Plan<Step>, bool) {
        const ALREADY: &str = "Target was already mounted";
        let name = trimmed(&self.name);
        let plan =
            |steps, preview: Report, done: &str| Plan { steps, preview, report: Report::success(done) };
        let mounting =
            |steps, preview: String| plan(steps, Report::pending(preview), "Target was successfully mounted");
        let remounting = |differing: Vec<String>, opts, gap: &str| {
            let differing = differing.join(",");
            let preview =
                Report::pending(format!("Remount would be forced because options ({differing}){gap}changed"));
            (plan(vec![Step::Remount(differing, opts), Step::Record], preview, ALREADY), false)
        };
        match point {
            Point::Empty if self.mount => {
                (mounting(vec![Step::Mount, Step::Record], format!("{name} would be mounted")), false)
            }
            Point::Missing if self.mount && self.mkmnt => (
                mounting(
                    vec![Step::MakePoint, Step::Mount, Step::Record],
                    format!("{name} would be created and mounted"),
                ),
                false,
            ),
            Point::Missing if self.mount => {
                let preview = Report::pending(format!("{name} does not exist and would not be created"));
                (
                    Plan {
                        steps: Vec::new(),
                        preview,
                        report: Report::failure("Mount directory is not present"),
                    },
                    false,
                )
            }
            Point::Missing if self.mkmnt => {
                let report = Report::success(format!("{name} was created, not mounted"));
                (one_step(Step::MakePoint, format!("{name} would be created, but not mounted"), report), true)
            }
            Point::Missing => {
                let preview = Report::pending(format!(
                    "{name} does not exist and would neither be created nor mounted"
                ));
                (plan(Vec::new(), preview, &format!("{name} not present and not mounted")), true)
            }
            Point::Empty => (
                plan(
                    Vec::new(),
                    Report::success(format!("{name} would not be mounted")),
                    &format!("{name} not mounted"),
                ),
                true,
            ),
            Point::Unmanaged => (settled(""), true),
            Point::Right { lacking, opts, .. } if !lacking.is_empty() => remounting(lacking, opts, " "),
            Point::Right { dropped, opts, .. } if !dropped.is_empty() => remounting(dropped, opts, ""),
            Point::Right { .. } => (plan(vec![Step::Record], Report::success(ALREADY), ALREADY), true),
            Point::Tolerated(device) => (
                settled(format!(
                    "An umount will not be forced because device matched device_name_regex: {device}"
                )),
                true,
            ),
            Point::Other(current) => {
                let preview = format!(
                    "An umount would have been forced because devices do not match.  Watched: {}",
                    self.device
                );
                (mounting(vec![Step::Displace(current), Step::Mount, Step::Record], preview), true)
            }
        }
    }

    fn remount(&self, job: &Job, differing: &str, opts: &Opts) -> Result<String> {
        let request = self.request(opts);
        if !(matches!(self.fstype.as_str(), "nfs" | "cvfs") || self.fstype.starts_with("fuse")) {
            return request
                .remount(job)
                .map(|()| format!("Forced remount because options ({differing}) changed"));
        }
        // These cannot change their options while mounted.
        let how = if unmount(job, request.point, request.user, false).is_ok() {
            "unmount and mount because"
        } else {
            let what = format!("Unable to unmount {}", request.point);
            unmount(job, request.point, request.user, true).map_err(|error| error.context(what))?;
            "a lazy unmount and mount because the previous unmount failed and because the"
        };
        request.mount(job).map(|()| format!("Forced {how} options ({differing}) changed"))
    }
}

impl State for Mounted {
    type Seen = (Point, Option<(Fstab, Standing)>);
    type Step = Step;

    fn observe(&self, cx: &Context) -> Result<Self::Seen> {
        warn_of_unused("mount.mounted", &self.other);
        let required = [("name", &self.name), ("device", &self.device), ("fstype", &self.fstype)];
        if let Some((argument, _)) = required.iter().find(|(_, given)| given.is_empty()) {
            return Err(Error::invocation(format!("Must provide {argument} to mount.mounted")));
        }
        Ok((self.point(cx.job())?, self.persist.then(|| self.fstab()).transpose()?))
    }

    fn plan(&self, (point, fstab): Self::Seen) -> Result<Plan<Step>> {
        let (name, (mut plan, speaks_of_fstab)) = (trimmed(&self.name), self.plan_point(point));
        let Some((fstab, standing)) = fstab.filter(|_| plan.report.result == Some(true)) else {
            return Ok(plan);
        };
        plan.steps.push(Step::Persist(fstab, standing));
        if speaks_of_fstab {
            plan.preview.result = plan.preview.result.filter(|_| standing == Standing::Present);
            plan.preview.comment += &match (standing, self.mount) {
                (Standing::Present, _) => ". Entry already exists in the fstab.".into(),
                (Standing::New, true) => format!(
                    ". {name} is mounted, but needs to be written to the fstab in order to be made persistent."
                ),
                (Standing::New, false) => {
                    format!(". {name} needs to be written to the fstab in order to be made persistent.")
                }
                (Standing::Change, true) => {
                    format!(". {name} is mounted, but its fstab entry must be updated.")
                }
                (Standing::Change, false) => format!(". The {name} fstab entry must be updated."),
            };
        }
        Ok(plan)
    }

    fn apply(&self, step: Step, cx: &Context, report: &mut Report) -> Result<()> {
        let (job, request) = (cx.job(), self.request(&self.opts));
        match step {
            Step::MakePoint => request.make_point(job)?,
            Step::Mount => {
                request.mount(job)?;
                report.changes.insert("mount", true);
            }
            Step::Remount(differing, opts) => {
                drop(report.changes.insert("umount", self.remount(job, &differing, &opts)?))
            }
            Step::Displace(current) => {
                unmount(job, request.point, request.user, false)
                    .map_err(|error| Error::execution(format!("Unable to unmount\n{error}")))?;
                let change = format!(
                    "Forced unmount because devices don't match. Wanted: {}, current: {current}",
                    self.device
                );
                report.changes.insert("umount", change);
            }
            Step::Record => {
                let (device, fstype, opts) = (self.device.clone(), self.fstype.clone(), self.opts.0.clone());
                record::write_mount_cache(job, real(&self.name), device, self.mkmnt, fstype, opts.into())?;
            }
            Step::Persist(_, Standing::Present) => report.comment += ". Entry already exists in the fstab.",
            Step::Persist(fstab, standing) => persist(&fstab, standing, report)?,
        }
        Ok(())
    }
}

/// Saves an fstab whose entry is new or changed.
pub fn persist(fstab: &Fstab, standing: Standing, report: &mut Report) -> Result<()> {
    fstab.save()?;
    let (change, comment) = match standing {
        Standing::New => ("new", ". Added new entry to the fstab."),
        _ => ("update", ". Updated the entry in the fstab."),
    };
    report.changes.insert("persist", change);
    report.comment += comment;
    Ok(())
}

/// What a watched change does: `mount.mounted` mounts its device again.
#[state("mount.mod_watch")]
struct Watched {
    name: String,
    sfun: String,
    device: Option<String>,
    #[default("")]
    fstype: String,
    #[default("defaults")]
    opts: Opts,
    user: Option<String>,
}

impl State for Watched {
    type Seen = ();
    type Step = ();

    fn observe(&self, _: &Context) -> Result<()> {
        Ok(())
    }

    fn plan(&self, (): ()) -> Result<Plan<()>> {
        let name = &self.name;
        Ok(match self.sfun.as_str() {
            "mounted" => one_step(
                (),
                format!("{name} would be remounted"),
                Report::success(format!("{name} remounted")),
            ),
            other => settled(format!("Watch not supported in {other} at this time")),
        })
    }

    fn apply(&self, (): (), cx: &Context, _: &mut Report) -> Result<()> {
        let Self { name, device, fstype, opts, user, .. } = self;
        let request = Request { point: name, device: device.as_deref(), fstype, opts, user: user.as_deref() };
        request.remount(cx.job()).map_err(|error| error.context(format_args!("{name} failed to remount")))
    }
}
