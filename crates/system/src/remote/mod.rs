//! The `ssh` driver of proxy minions: commands and files on a device that has a shell and no agent.

mod client;
mod entry;
mod functions;
mod managed;
mod states;

use brine_job::Job;
use brine_os::process::Output;
use brine_value::{Dict, Error, Result, dict};

use self::client::Client;
use crate::source::{Place, Source};

/// Whether the job's commands run on a device, through this driver.
pub(crate) fn is_in_use(job: &Job) -> bool {
    job.native_driver() == Some("ssh")
}

/// One word of a script. Scripts are sent as one line, so a newline is spelled with a variable.
pub(crate) fn quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''").replace('\n', "'\"$brine_newline\"'"))
}

/// Reads a script from the next line of standard input, as the first shell on the device does.
const SECOND_SHELL: &str = r#"IFS= read -r brine_script || exit; brine_newline=$(printf "\nx"); brine_newline=${brine_newline%x}; cd 2>/dev/null || cd /; eval "$brine_script""#;

/// Runs a script on the device, as `user` if that is not the one who logs in. An error means that the
/// device did not report the script's end.
pub(crate) fn run(
    job: &Job,
    user: Option<&str>,
    script: &str,
    input: &[u8],
    timeout: Option<std::time::Duration>,
) -> Result<Output> {
    let umask = job.children().umask.map(|mask| format!("umask {mask:o}; ")).unwrap_or_default();
    let (client, script) = (Client::of(job)?, format!("{umask}{script}"));
    let Some(user) = user.map(quote) else { return client.run(&script, input, timeout) };
    client::check_line(&script)?;
    let shell = quote(SECOND_SHELL);
    let switch = format!(
        "if [ \"$(id -un)\" = {user} ]; then exec /bin/sh -c {shell}; \
         elif [ \"$(id -u)\" = 0 ]; then exec su -s /bin/sh -c {shell} -- {user}; \
         else exec sudo -n -H -u {user} -- /bin/sh -c {shell}; fi"
    );
    client.run(&switch, &[script.as_bytes(), b"\n", input].concat(), timeout)
}

/// The output of a script in which no command may fail.
pub(crate) fn output(job: &Job, script: &str, input: &[u8]) -> Result<Vec<u8>> {
    output_as(job, None, script, input)
}

fn output_as(job: &Job, user: Option<&str>, script: &str, input: &[u8]) -> Result<Vec<u8>> {
    let ran = run(job, user, &format!("set -e; export LC_ALL=C; {script}"), input, None)?;
    match String::from_utf8_lossy(&ran.stderr).trim() {
        _ if ran.code == 0 => Ok(ran.stdout),
        "" => Err(Error::execution(format!("A command on the device failed with status {}", ran.code))),
        complaint => Err(Error::execution(complaint)),
    }
}

pub(crate) fn text(job: &Job, script: &str, input: &[u8]) -> Result<String> {
    text_as(job, None, script, input)
}

pub(crate) fn text_as(job: &Job, user: Option<&str>, script: &str, input: &[u8]) -> Result<String> {
    let text = String::from_utf8_lossy(&output_as(job, user, script, input)?).into_owned();
    Ok(text.strip_suffix('\n').unwrap_or(&text).to_owned())
}

pub(crate) fn unsupported(argument: &str) -> Error {
    Error::invocation(format!("'{argument}' is not implemented for the ssh driver"))
}

/// A local path would be read on the proxy's host, and nothing here checks a download's hash.
pub(crate) fn require_server(source: &Source) -> Result<()> {
    match source.place {
        Place::Server(_) => Ok(()),
        _ => Err(Error::invocation(format!(
            "The ssh driver takes only salt:// sources, not {}",
            source.shown()
        ))),
    }
}

/// Logs in, if no connection is open, and runs nothing.
pub fn ping(job: &Job) -> Result<()> {
    output(job, ":", &[]).map(drop)
}

pub fn grains(job: &Job) -> Result<Dict> {
    let names =
        ["kernel", "kernelrelease", "kernelversion", "cpuarch", "nodename", "username", "groupname", "path"];
    let script =
        r#"for flag in s r v m n; do uname -$flag; done; id -un; id -gn; echo "$PATH"; id -u; id -g"#;
    let (answer, grains) = (text(job, script, &[])?, dict! { "shell" => "/bin/sh" });
    let mut lines = answer.lines();
    grains.update(&names.into_iter().zip(&mut lines).collect());
    grains.update(&["uid", "gid"].into_iter().zip(lines.map(|id| id.parse::<u32>().ok())).collect());
    Ok(grains)
}

/// Lets the shared connection end with its last command.
pub fn close(job: &Job) -> Result<()> {
    Client::of(job)?.close()
}
