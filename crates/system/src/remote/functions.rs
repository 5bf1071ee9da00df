//! The functions that look at the device. Those that run commands are the host's own, which come here.

use brine_job::{Job, function};
use brine_value::{Error, Result, Value};

use super::entry::Path;
use super::{output, quote, run, text};

fn holds(job: &Job, test: char, path: &Path) -> Result<bool> {
    Ok(run(job, None, &format!("[ -{test} {} ]", path.word()), &[], None)?.code == 0)
}

/// Tells whether a path on the device exists (`f`), or can be read (`r`), written (`w`) or run (`x`).
#[function("ssh:file.access", example = "/etc/hosts r")]
fn access(job: &Job, path: Path, mode: String) -> Result<bool> {
    match mode.chars().collect::<Vec<_>>()[..] {
        ['f'] => holds(job, 'e', &path),
        [test @ ('r' | 'w' | 'x')] => holds(job, test, &path),
        _ => Err(Error::invocation("Invalid mode specified.")),
    }
}

/// Tells whether a path on the device is a file.
#[function("ssh:file.file_exists", example = "/etc/hosts")]
fn file_exists(job: &Job, path: Path) -> Result<bool> {
    holds(job, 'f', &path)
}

/// Tells whether a path on the device is a folder.
#[function("ssh:file.directory_exists", example = "/etc")]
fn directory_exists(job: &Job, path: Path) -> Result<bool> {
    holds(job, 'd', &path)
}

/// Returns the contents of a file on the device.
#[function("ssh:file.read", example = "/etc/hosts")]
fn read(job: &Job, path: Path, #[default(false)] binary: bool) -> Result<Value> {
    let bytes = output(job, &format!("cat {}", path.word()), &[])?;
    match binary {
        true => Ok(Value::Bytes(bytes.into())),
        false => brine_text::codec::decode(&bytes, "utf-8", "strict").map(Value::from),
    }
}

/// Returns the path of a program on the device, or `None`.
#[function("ssh:cmd.which", example = "cat")]
fn which(job: &Job, cmd: String) -> Result<Option<String>> {
    let folders = if cmd.contains('/') { "''" } else { "$PATH" };
    let script = format!(
        "IFS=:; for folder in {folders}; do found=${{folder:+$folder/}}{}; \
         if [ -f \"$found\" ] && [ -x \"$found\" ]; then printf %s \"$found\"; break; fi; done",
        quote(&cmd)
    );
    Ok(Some(text(job, &script, &[])?).filter(|path| !path.is_empty()))
}

/// Tells whether a program is installed on the device.
#[function("ssh:cmd.has_exec", example = "cat")]
fn has_exec(job: &Job, cmd: String) -> Result<bool> {
    Ok(which(job, cmd)?.is_some())
}
