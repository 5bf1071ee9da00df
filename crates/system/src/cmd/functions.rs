//! The functions that run one command.

use std::path::PathBuf;

use brine_job::{Job, function};
use brine_os::process;
use brine_value::{Dict, Error, Result, dict};

use super::launch::{CommandLine, Launch};

/// Runs a command and returns its output, standard error included.
///
/// A direct call goes through `shell`. A call from a template or a module does not, unless
/// `python_shell=True`. `runas` and `group` say who runs it; `env`, `clean_env` and `prepend_path`
/// what it sees; `stdin` what it reads. After `timeout` seconds its whole process group is killed.
/// `success_retcodes`, `success_stdout` and `success_stderr` name other outcomes that count as
/// success, and `raise_err=True` makes a failure an error.
#[function("cmd.run", example = "'ls -l /etc | head'")]
fn run(
    job: &Job,
    cmd: CommandLine,
    #[flatten] launch: Launch,
    #[default(false)] raise_err: bool,
) -> Result<String> {
    let strict = raise_err && !launch.reading.ignore_retcode;
    let outcome = launch.merged().run(job, cmd)?;
    if strict && outcome.retcode.is_some_and(|retcode| retcode != 0) {
        return Err(Error::execution(outcome.stdout));
    }
    Ok(outcome.stdout)
}

/// As `cmd.run`, but through a shell wherever it is called from.
#[function("cmd.shell", example = "'ls -l /etc | head'")]
fn shell(
    job: &Job,
    cmd: CommandLine,
    #[flatten] mut launch: Launch,
    #[default(false)] raise_err: bool,
) -> Result<String> {
    launch.python_shell.get_or_insert(true);
    run(job, cmd, launch, raise_err)
}

/// As `cmd.run`, but returns standard output alone.
#[function("cmd.run_stdout", example = "'ls /etc'")]
fn run_stdout(job: &Job, cmd: CommandLine, #[flatten] launch: Launch) -> Result<String> {
    Ok(launch.run(job, cmd)?.stdout)
}

/// As `cmd.run`, but returns standard error alone.
#[function("cmd.run_stderr", example = "'ls /missing'")]
fn run_stderr(job: &Job, cmd: CommandLine, #[flatten] launch: Launch) -> Result<String> {
    Ok(launch.run(job, cmd)?.stderr)
}

/// As `cmd.run`, but returns `pid`, `retcode`, `stdout` and `stderr`.
#[function("cmd.run_all", example = "'ls /etc'")]
fn run_all(job: &Job, cmd: CommandLine, #[flatten] launch: Launch) -> Result<Dict> {
    launch.run(job, cmd).map(Dict::from)
}

/// As `cmd.run`, but returns the exit status.
#[function("cmd.retcode", example = "'test -d /etc'")]
fn retcode(job: &Job, cmd: CommandLine, #[flatten] launch: Launch) -> Result<Option<i32>> {
    Ok(launch.merged().run(job, cmd)?.retcode)
}

/// Starts a command in the background and returns its `pid`. Its output is discarded.
/// `cwd`, `runas` and `group` may follow the command in that order.
#[function("cmd.run_bg", example = "'sleep 60'")]
fn run_bg(
    job: &Job,
    cmd: CommandLine,
    #[args] args: Vec<Option<String>>,
    #[flatten] mut launch: Launch,
) -> Result<Dict> {
    // Unlike its siblings it has no `stdin`, which would otherwise take the user's name.
    let places = [&mut launch.cwd, &mut launch.runas, &mut launch.group];
    if args.len() > places.len() {
        return Err(Error::invocation("cmd.run_bg takes the arguments after 'group' by name only"));
    }
    places.into_iter().zip(args).for_each(|(place, given)| *place = given);
    launch.bg = true;
    Ok(dict! { "pid" => launch.run(job, cmd)?.pid })
}

/// Returns the path of a program, or `None`.
#[function("cmd.which", example = "cat")]
fn which(cmd: Option<String>) -> Result<Option<PathBuf>> {
    Ok(cmd.as_deref().and_then(process::which))
}

/// Returns the path of the first of these programs that is installed.
#[function("cmd.which_bin", example = "'[pip3, pip]'")]
fn which_bin(cmds: Vec<String>) -> Result<Option<PathBuf>> {
    Ok(cmds.iter().find_map(|cmd| process::which(cmd)))
}

/// Whether a program is installed.
#[function("cmd.has_exec", example = "cat")]
fn has_exec(cmd: String) -> Result<bool> {
    Ok(process::which(&cmd).is_some())
}

/// Writes text to a terminal such as `tty0` or `pts3`.
#[function("cmd.tty", example = "pts3 'Back in five minutes'")]
fn tty(device: String, #[default("")] echo: String) -> Result<Dict> {
    let path = match device.strip_prefix("pts") {
        _ if device.contains("..") => None,
        Some(number) => Some(format!("/dev/pts/{}", number.trim_start_matches('/'))),
        None => device.starts_with("tty").then(|| format!("/dev/{device}")),
    };
    let write = |path: &str| {
        use std::io::Write;
        use std::os::unix::fs::OpenOptionsExt;
        let flags = nix::fcntl::OFlag::O_NOCTTY.bits();
        std::fs::File::options().write(true).custom_flags(flags).open(path)?.write_all(echo.as_bytes())
    };
    Ok(match path {
        None => dict! { "Error" => "The specified device is not a valid TTY" },
        Some(path) if write(&path).is_ok() => {
            dict! { "Success" => format!("Message was successfully echoed to {path}") }
        }
        Some(path) => dict! { "Error" => format!("Echoing to {path} returned error") },
    })
}
