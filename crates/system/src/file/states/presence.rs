//! States about whether a path exists: `file.absent`, `file.exists`, `file.missing` and `file.touch`.

use std::convert::Infallible;
use std::path::Path;

use brine_job::state;
use brine_state::{Context, Plan, Report, State};
use brine_value::{Dict, Error, Result, Value};

use super::{named, refused, respelt};
use crate::arguments::{changed, warn_of_unused};
use crate::file::path::{self, At, UserPath};
use crate::file::permissions::Permissions;
use crate::file::{tree, write};

/// Makes sure that nothing is at a path. A folder goes with all that is in it; a link goes alone.
#[state("file.absent")]
struct Absent {
    name: UserPath,
    #[kwargs]
    other: Dict,
}

impl State for Absent {
    /// Whether what is there is a folder, and the state's name.
    type Seen = (Option<bool>, Option<Value>);
    type Step = ();

    fn observe(&self, cx: &Context) -> Result<Self::Seen> {
        warn_of_unused("file.absent", &self.other);
        self.name.check_given("file.absent")?;
        self.name.check_absolute()?;
        if path::normalize(&self.name) == Path::new("/") {
            return Err(Error::invocation("Refusing to make \"/\" absent"));
        }
        let there = self.name.without_trailing_slash().symlink_metadata().ok();
        Ok((there.map(|metadata| metadata.is_dir()), respelt(cx, &self.name)))
    }

    fn plan(&self, (there, respelt): Self::Seen) -> Result<Plan<Self::Step>> {
        let name = &self.name;
        let plan = match there
            .map(|is_folder| if is_folder { ("Directory", "directory") } else { ("File", "file") })
        {
            None => Plan::settled(Report::success(format!("File {name} is not present"))),
            Some((title, kind)) => Plan {
                steps: vec![()],
                preview: changed(None, format!("{title} {name} is set for removal"), "removed", name),
                report: Report::success(format!("Removed {kind} {name}")),
            },
        };
        Ok(named(plan, respelt))
    }

    fn apply(&self, (): (), _: &Context, report: &mut Report) -> Result<()> {
        tree::remove(&self.name)?;
        report.changes.insert("removed", &self.name);
        Ok(())
    }
}

/// Makes a state that only looks at whether its `name` exists.
macro_rules! looks_only {
    ($state:ty, $name:literal, $verdict:expr) => {
        impl State for $state {
            type Seen = (bool, Option<Value>);
            type Step = Infallible;

            fn observe(&self, cx: &Context) -> Result<Self::Seen> {
                warn_of_unused($name, &self.other);
                self.name.check_given($name)?;
                Ok((self.name.exists(), respelt(cx, &self.name)))
            }

            fn plan(&self, (exists, respelt): Self::Seen) -> Result<Plan<Infallible>> {
                Ok(named(Plan::settled($verdict(&self.name, exists)), respelt))
            }

            fn apply(&self, step: Infallible, _: &Context, _: &mut Report) -> Result<()> {
                match step {}
            }
        }
    };
}

/// Fails unless a path exists. It changes nothing.
#[state("file.exists")]
struct Exists {
    name: UserPath,
    #[kwargs]
    other: Dict,
}

looks_only!(Exists, "file.exists", |name, exists| match exists {
    true => Report::success(format!("Path {name} exists")),
    false => Report::failure(format!("Specified path {name} does not exist")),
});

/// Fails if a path exists. It changes nothing.
#[state("file.missing")]
struct Missing {
    name: UserPath,
    #[kwargs]
    other: Dict,
}

looks_only!(Missing, "file.missing", |name, exists| match exists {
    true => Report::failure(format!("Specified path {name} exists")),
    false => Report::success(format!("Path {name} is missing")),
});

/// Creates an empty file, or sets the times of one that exists: to `atime` and `mtime`, in seconds
/// since 1970, or to now.
#[state("file.touch")]
struct Touch {
    name: UserPath,
    atime: Option<f64>,
    mtime: Option<f64>,
    #[default(false)]
    makedirs: bool,
}

struct Spot {
    /// What is there, as comments name it.
    kind: Option<&'static str>,
    has_folder: bool,
    respelt: Option<Value>,
}

impl State for Touch {
    type Seen = Spot;
    /// The key to report the change under.
    type Step = &'static str;

    fn observe(&self, cx: &Context) -> Result<Spot> {
        self.name.check_given("file.touch")?;
        self.name.check_absolute()?;
        let kind =
            self.name.metadata().ok().map(|metadata| if metadata.is_dir() { "directory" } else { "file" });
        Ok(Spot { kind, has_folder: self.name.folder().is_dir(), respelt: respelt(cx, &self.name) })
    }

    fn plan(&self, Spot { kind, has_folder, respelt }: Spot) -> Result<Plan<Self::Step>> {
        let name = &self.name;
        let (key, promise, done) = match kind {
            None => {
                ("new", format!("File {name} is set to be created"), format!("Created empty file {name}"))
            }
            Some(kind) => (
                "touched",
                format!("Times set to be updated on file {name}"),
                format!("Updated times on {kind} {name}"),
            ),
        };
        let preview = changed(None, promise, key, name);
        let plan = match has_folder || self.makedirs {
            true => Plan { steps: vec![key], preview, report: Report::success(done) },
            false => {
                refused(preview, Error::execution(format!("Directory not present to touch file {name}")))
            }
        };
        Ok(named(plan, respelt))
    }

    fn apply(&self, key: Self::Step, cx: &Context, report: &mut Report) -> Result<()> {
        tree::make_folders(cx.job(), self.name.folder(), &Permissions::default())?;
        write::touch(cx.job(), &self.name, self.atime, self.mtime).at(&self.name)?;
        report.changes.insert(key, &self.name);
        Ok(())
    }
}
