//! `git`: working copies.

use brine_job::{Job, function};
use brine_os::accounts::expand_user;
use brine_value::{Args, Dict, Error, Result, Value};

/// Returns the name of the branch that is checked out in `cwd`, or `HEAD` if none is.
#[function("git.current_branch", example = "/srv/app")]
fn current_branch(
    job: &Job,
    cwd: String,
    user: Option<String>,
    _password: Option<Value>,
    #[default(false)] ignore_retcode: bool,
    output_encoding: Option<String>,
) -> Result<Option<Value>> {
    const COMMAND: [&str; 4] = ["git", "rev-parse", "--abbrev-ref", "HEAD"];
    let home = expand_user(&format!("~{}", user.as_deref().unwrap_or_default()));
    let args = Args::new([COMMAND.to_vec()])
        .with("cwd", std::path::Path::new(&home).join(cwd))
        .with("runas", user)
        .with("python_shell", false)
        .with("ignore_retcode", ignore_retcode)
        .with("output_encoding", output_encoding);
    let ran: Dict = job.call("cmd.run_all", args)?.to()?;
    if ran.flag("retcode") {
        let cause = ran.get_str("stderr").unwrap_or_default();
        return Err(Error::execution(format!("Command '{}' failed: {cause}", COMMAND.join(" "))));
    }
    Ok(ran.get("stdout"))
}
