//! Functions for `chattr` flags and SELinux contexts.

use brine_job::function;
use brine_os::process;
use brine_value::{Dict, Error, Result, Value};

use crate::file::labels::tool;
use crate::file::path::UserPath;

const FLAGS: &str = "aAcCdDeijPsStTu";

/// Returns the `chattr` flags of a file, or of each file in a folder. `None` without `lsattr`.
#[function("file.lsattr", example = "/etc/resolv.conf")]
fn lsattr(path: UserPath) -> Result<Option<Dict>> {
    let Some(program) = process::which("lsattr") else { return Ok(None) };
    if !path.exists() {
        return Err(Error::invocation(format!("File or directory does not exist: {path}")));
    }
    // It fails for a link or a device, and still lists the rest.
    let output = process::Command::new(program).arg("--").arg(path.as_str()).run();
    let output = output.map_err(|error| Error::io(&error, "lsattr"))?;
    let listing = String::from_utf8_lossy(&output.stdout);
    let flags = |shown: &str| shown.chars().filter(|flag| FLAGS.contains(*flag)).collect::<Vec<_>>();
    Ok(Some(
        listing
            .lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(shown, file)| (file, flags(shown)))
            .collect(),
    ))
}

/// Adds or removes `chattr` flags. `flags` are the program's own, such as `R`.
#[function("file.chattr", example = "/etc/resolv.conf operator=add attributes=i")]
fn chattr(
    #[args] files: Vec<UserPath>,
    operator: Option<String>,
    attributes: Option<String>,
    flags: Option<String>,
    version: Option<String>,
) -> Result<bool> {
    let sign = match operator.as_deref() {
        Some("add") => '+',
        Some("remove") => '-',
        _ => return Err(Error::invocation("Need an operator: 'add' or 'remove' to modify attributes.")),
    };
    let attributes = attributes.ok_or_else(|| Error::invocation(format!("Need attributes: [{FLAGS}]")))?;
    let mut words = vec![format!("{sign}{attributes}")];
    words.extend(flags.map(|flags| format!("-{flags}")));
    words.extend(version.into_iter().flat_map(|version| ["-v".to_owned(), version]));
    let change =
        |file: &&UserPath| tool("chattr", words.iter().map(String::as_str).chain(["--"]), file).is_ok();
    Ok(!files.is_empty() && files.iter().filter(change).count() == files.len())
}

/// Gives a path the SELinux context that the policy has for it.
#[function("file.restorecon", example = "/home/me/.ssh recursive=True")]
fn restorecon(path: UserPath, #[default(false)] recursive: bool) -> Result<bool> {
    if process::which("restorecon").is_none() {
        return Err(Error::execution("restorecon was not found: install policycoreutils"));
    }
    Ok(tool("restorecon", [if recursive { "-FR" } else { "-F" }, "--"], &path).is_ok())
}

/// Returns a path's SELinux context.
#[function("file.get_selinux_context", example = "/etc/hosts")]
fn get_selinux_context(path: UserPath) -> Result<String> {
    let context = tool("stat", ["-c", "%C", "--"], &path);
    Ok(context.unwrap_or_else(|_| format!("No selinux context information is available for {path}")))
}

/// Sets parts of a path's SELinux context and returns the whole, or `False`. `persist` also records
/// it in the policy.
#[function("file.set_selinux_context", example = "/srv/www type=httpd_sys_content_t")]
fn set_selinux_context(
    path: UserPath,
    user: Option<String>,
    role: Option<String>,
    r#type: Option<String>,
    range: Option<String>,
    #[default(false)] persist: bool,
) -> Result<Value> {
    fn words<'a>(parts: &[(&'a str, &'a Option<String>)]) -> Vec<&'a str> {
        let given = parts
            .iter()
            .filter_map(|(flag, part)| Some([*flag, part.as_deref().filter(|part| !part.is_empty())?]));
        given.flatten().chain(["--"]).collect()
    }
    let change = words(&[("-u", &user), ("-r", &role), ("-t", &r#type), ("-l", &range)]);
    if change == ["--"] {
        return Ok(false.into());
    }
    if persist {
        let policy = words(&[("-s", &user), ("-t", &r#type), ("-r", &range)]);
        let record = |action| tool("semanage", ["fcontext", action].into_iter().chain(policy.clone()), &path);
        record("--add")
            .or_else(|_| record("--modify"))
            .map_err(|error| error.context("Problem setting fcontext"))?;
    }
    if tool("chcon", change, &path).is_ok() {
        get_selinux_context(path).map(Value::from)
    } else {
        Ok(false.into())
    }
}
