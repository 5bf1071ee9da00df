//! The system's own programs, run through `cmd` so that they are logged and set the job's retcode.

use brine_job::Job;
use brine_os::process::which;
use brine_value::{Args, Error, FromValue, Result, Value};

pub struct Ran {
    pub ok: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// The output, or the program's complaint as an error.
    pub fn checked(self) -> Result<String> {
        if self.ok { Ok(self.stdout) } else { Err(Error::execution(self.stderr)) }
    }
}

fn invocation(program: &str, arguments: &[&str]) -> Result<Args> {
    let missing = || Error::execution(format!("The '{program}' binary was not found in $PATH."));
    let mut words = vec![Value::from(which(program).ok_or_else(missing)?)];
    words.extend(arguments.iter().map(|&word| Value::from(word)));
    Ok(Args::new([words]).with("python_shell", false))
}

fn run_all(job: &Job, args: Args) -> Result<Ran> {
    let ran = job.call("cmd.run_all", args)?;
    let field = |name| ran.get(name).unwrap_or_default();
    Ok(Ran {
        ok: !field("retcode").is_truthy(),
        stdout: field("stdout").to_string(),
        stderr: field("stderr").to_string(),
    })
}

pub fn run(job: &Job, program: &str, arguments: &[&str]) -> Result<Ran> {
    run_all(job, invocation(program, arguments)?)
}

/// As [`run`], where a failure is an answer.
pub fn ask(job: &Job, program: &str, arguments: &[&str]) -> Result<Ran> {
    run_all(job, invocation(program, arguments)?.with("ignore_retcode", true))
}

/// All that the program printed, on either stream.
pub fn printed(job: &Job, program: &str, arguments: &[&str]) -> Result<String> {
    Ok(job.call("cmd.run", invocation(program, arguments)?)?.to_string())
}

/// An argument that no program can take for an option.
pub struct Operand(pub String);

impl FromValue for Operand {
    fn from_value(value: Value) -> Result<Self> {
        match String::from_value(value)? {
            text if text.starts_with('-') => {
                Err(Error::invocation(format!("'{text}' cannot start with '-'")))
            }
            text => Ok(Self(text)),
        }
    }
}
