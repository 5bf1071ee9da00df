//! The shells and interpreters that are installed.

use std::time::Duration;

use brine_job::function;
use brine_os::process::{self, Command};
use brine_value::{Dict, Result, Value, dict};

/// Lists the valid login shells.
#[function("cmd.shells")]
fn shells() -> Result<Vec<String>> {
    let listing = std::fs::read_to_string("/etc/shells").unwrap_or_default();
    let lines = listing.lines().map(str::trim);
    Ok(lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(str::to_owned).collect())
}

/// Says whether a shell or an interpreter is installed, where, and in which version. It knows
/// bash, zsh, tcsh, perl, python, ruby and php. `list_modules` is for PowerShell alone.
#[function("cmd.shell_info", example = "bash")]
fn shell_info(shell: String, #[default(false)] _list_modules: bool) -> Result<Dict> {
    let arguments: &[&str] = match shell.as_str() {
        "bash" | "zsh" | "tcsh" => &["--version"],
        "perl" => &["-e", r#"printf "%vd\n", $^V;"#],
        "python" => &["-V"],
        "ruby" | "php" => &["-v"],
        _ => {
            let error = format!("Salt does not know how to get the version number for {shell}");
            return Ok(dict! { "error" => error, "installed" => Value::None });
        }
    };
    let output = match Command::new(&shell)
        .args(arguments)
        .merge_stderr(true)
        .timeout(Duration::from_secs(10))
        .run()
    {
        Ok(output) => String::from_utf8_lossy(&output.stdout).into_owned(),
        Err(error) => {
            let cause = brine_value::Error::io(&error, &shell);
            let error = format!("Unable to run command '{shell} {}' Reason: {cause}", arguments.join(" "));
            return Ok(dict! { "error" => error, "installed" => false });
        }
    };
    let path = process::which(&shell);
    let Some(raw) = output.split_whitespace().find(|word| word.starts_with(|c: char| c.is_ascii_digit()))
    else {
        let error = format!("The version regex pattern for shell {shell}, could not find the version string");
        return Ok(
            dict! { "installed" => Value::None, "path" => path, "error" => error, "stdout" => output },
        );
    };
    let numbers = raw.split(|c: char| !c.is_ascii_digit() && c != '.').next().unwrap_or_default();
    let mut parts: Vec<_> = numbers.split('.').take(3).collect();
    parts.resize(parts.len().max(2), "0");
    Ok(dict! { "installed" => true, "path" => path, "version_raw" => raw, "version" => parts.join(".") })
}
