//! The `cmd` states. A command cannot be foreseen, so each plans one opaque step.

use std::path::Path;

use brine_job::{Parameters, state};
use brine_state::{Context, Plan, Report, State};
use brine_value::{Args, Dict, Error, Result, Value, dict};

use super::stateful;
use crate::arguments::{is_not_a_dict, template_context};

#[derive(Clone, Copy)]
enum Kind {
    Command,
    Script,
}

/// The arguments that the states read themselves. The rest go to the `cmd` function.
#[derive(Parameters)]
struct Task {
    name: String,
    cwd: Option<String>,
    root: Option<String>,
    shell: Option<String>,
    env: Option<Value>,
    #[default(false)]
    stateful: Value,
    #[default(false)]
    ignore_timeout: bool,
    source: Option<String>,
    args: Option<Value>,
    defaults: Option<Value>,
    context: Option<Value>,
    runas: Option<Value>,
    #[kwargs]
    other: Dict,
}

impl Task {
    fn is_stateful(&self) -> bool {
        matches!(self.stateful, Value::Bool(true))
            || self.stateful.as_list().is_some_and(|list| !list.is_empty())
    }

    fn plan(&self, kind: Kind) -> Result<Plan<()>> {
        if !matches!(self.env, None | Some(Value::List(_) | Value::Dict(_))) {
            return Err(Error::invocation("Invalidly-formatted 'env' parameter. See documentation."));
        }
        for (name, value) in [("context", &self.context), ("defaults", &self.defaults)] {
            if value.as_ref().is_some_and(is_not_a_dict) {
                let problem = format!("Invalidly-formatted '{name}' parameter. Must be formed as a dict.");
                return Err(Error::invocation(problem));
            }
        }
        let name = &self.name;
        let preview = match kind {
            _ if self.is_stateful() => Report::pending(""),
            Kind::Command => Report::pending(format!("Command \"{name}\" would have been executed"))
                .with_changes(dict! { "cmd" => name }),
            Kind::Script => Report::pending(format!("Command '{name}' would have been executed")),
        };
        Ok(Plan { steps: vec![()], preview, report: Report::success("") })
    }

    /// `stateful` may name a second, harmless command that answers for this one in a dry run.
    fn rehearse(&self, kind: Kind, preview: Report, cx: &Context) -> Report {
        let first = self.stateful.as_list().and_then(|list| list.get(0));
        let Some(test_name) = first.and_then(|item| item.get("test_name")).filter(Value::is_truthy) else {
            return preview;
        };
        let mut report = Report::success("");
        match self.run(kind, &test_name.to_string(), cx, &mut report) {
            Err(error) => (report.result, report.comment) = (Some(false), error.message),
            Ok(()) if report.result == Some(true) && !report.changes.is_empty() => report.result = None,
            Ok(()) => {}
        }
        report
    }

    fn run(&self, kind: Kind, name: &str, cx: &Context, report: &mut Report) -> Result<()> {
        if let Some(cwd) = self.cwd.as_ref().filter(|cwd| !cwd.is_empty())
            && !is_folder(cx, cwd)?
        {
            return Err(Error::execution(format!("Desired working directory \"{cwd}\" is not available")));
        }
        let shell =
            self.shell.as_ref().map(Value::from).or_else(|| cx.job().identity().grains().get("shell"));
        let args = (Args::default().with_all(&self.other))
            .with("cwd", self.cwd.clone())
            .with("shell", shell)
            .with("env", self.env.clone())
            .with("runas", self.runas.clone())
            .with("saltenv", cx.saltenv())
            .with("python_shell", true);
        (report.changes, report.comment) = match kind {
            Kind::Command => self.run_command(name, args, cx)?,
            Kind::Script => self.run_script(name, args, cx)?,
        };
        let ran = &report.changes;
        let timed_out = ran.get("retcode") == Some(1.into())
            && ran.get_str("stdout").is_some_and(|stdout| stdout.contains("Timed out after"));
        if self.ignore_timeout && timed_out {
            ran.insert("retcode", 0);
        }
        report.result = Some(!ran.flag("retcode"));
        if self.is_stateful() && !ran.flag("cache_error") { stateful::interpret(report) } else { Ok(()) }
    }

    fn run_command(&self, name: &str, args: Args, cx: &Context) -> Result<(Dict, String)> {
        let args = args.with("cmd", name);
        let ran = match self.root.as_deref().filter(|root| !root.is_empty()) {
            Some(root) => cx.job().call("cmd.run_chroot", args.with("root", root))?,
            None => cx.job().call("cmd.run_all", args)?,
        };
        Ok((ran.to()?, format!("Command \"{name}\" run")))
    }

    fn run_script(&self, name: &str, args: Args, cx: &Context) -> Result<(Dict, String)> {
        let (_, rest) = name.split_once(' ').unwrap_or_default();
        let source = self.source.as_deref().unwrap_or(name);
        let arguments = self.args.clone().filter(Value::is_truthy).unwrap_or_else(|| rest.into());
        let [defaults, context] = [&self.defaults, &self.context].map(|layer| layer.as_ref()?.as_dict());
        let args = args
            .with("source", source)
            .with("args", arguments)
            .with("context", template_context(defaults, context));
        let ran: Dict = cx.job().call("cmd.script", args)?.to()?;
        let comment = if ran.flag("cache_error") {
            format!(
                "Unable to cache script {} from saltenv '{}'",
                brine_os::http::redact(source),
                cx.saltenv()
            )
        } else {
            format!("Command '{name}' run")
        };
        Ok((ran, comment))
    }
}

fn is_folder(cx: &Context, path: &str) -> Result<bool> {
    match crate::remote::is_in_use(cx.job()) {
        true => Ok(cx.job().call("file.directory_exists", Args::new([path]))?.is_truthy()),
        false => Ok(Path::new(path).is_dir()),
    }
}

/// Makes a state of a struct with a `task` and a `kind()`.
macro_rules! runs_its_task {
    ($($state:ty),+) => {$(
        impl State for $state {
            type Seen = ();
            type Step = ();

            fn observe(&self, _: &Context) -> Result<()> {
                Ok(())
            }

            fn plan(&self, (): ()) -> Result<Plan<()>> {
                self.task.plan(self.kind())
            }

            fn rehearse(&self, preview: Report, cx: &Context) -> Report {
                self.task.rehearse(self.kind(), preview, cx)
            }

            fn apply(&self, (): (), cx: &Context, report: &mut Report) -> Result<()> {
                self.task.run(self.kind(), &self.task.name, cx, report)
            }
        }
    )+};
}

runs_its_task!(Run, Script, Watched);

/// Runs the command `name` through a shell, every time; `creates`, `unless` and `onchanges` narrow
/// that. With `stateful`, the command's output says whether it changed anything. With `root`, it
/// runs under that root folder. It also takes the arguments of the function `cmd.run`.
#[state("cmd.run")]
struct Run {
    #[flatten]
    task: Task,
}

impl Run {
    fn kind(&self) -> Kind {
        Kind::Command
    }
}

/// Fetches the script at `source` (or `name`), renders it if `template` is given, and runs it with
/// `args`. Other arguments are as for the state `cmd.run`.
#[state("cmd.script")]
struct Script {
    #[flatten]
    task: Task,
}

impl Script {
    fn kind(&self) -> Kind {
        Kind::Script
    }
}

/// Runs a `cmd` state because something that it watches has changed.
#[state("cmd.mod_watch")]
struct Watched {
    #[flatten]
    task: Task,
    sfun: String,
}

impl Watched {
    fn kind(&self) -> Kind {
        if self.sfun.ends_with("script") { Kind::Script } else { Kind::Command }
    }
}

/// As `cmd.run`, or `cmd.script` for `cmd.wait_script`, but only when a watched state has changed.
#[state("cmd.wait", "cmd.watch", "cmd.wait_script")]
struct Wait {
    #[flatten]
    _task: Task,
}

impl State for Wait {
    type Seen = ();
    type Step = std::convert::Infallible;

    fn observe(&self, _: &Context) -> Result<()> {
        Ok(())
    }

    fn plan(&self, (): ()) -> Result<Plan<Self::Step>> {
        Ok(Plan::settled(Report::success("")))
    }

    fn apply(&self, step: Self::Step, _: &Context, _: &mut Report) -> Result<()> {
        match step {}
    }
}
