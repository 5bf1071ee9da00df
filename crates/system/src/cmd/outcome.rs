//! What a command's output means: its text, its exit status and what is logged of it.

use brine_job::Parameters;
use brine_os::process::{MAX_OUTPUT, Output};
use brine_text::codec;
use brine_value::{Dict, Error, Result, Value, dict};
use tracing::Level;

use crate::arguments::comma_separated;

#[derive(Default)]
pub struct Outcome {
    pub pid: u32,
    /// `None` while it runs in the background.
    pub retcode: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Outcome> for Dict {
    fn from(Outcome { pid, retcode, stdout, stderr }: Outcome) -> Self {
        dict! { "pid" => pid, "retcode" => retcode, "stdout" => stdout, "stderr" => stderr }
    }
}

/// The arguments that say how to read a command's output.
#[derive(Parameters)]
pub struct Reading {
    #[default(true)]
    rstrip: bool,
    output_encoding: Option<String>,
    #[default("debug")]
    pub output_loglevel: Value,
    #[default(false)]
    pub hide_output: bool,
    #[default(false)]
    pub ignore_retcode: bool,
    success_retcodes: Option<SuccessCodes>,
    success_stdout: Option<Value>,
    success_stderr: Option<Value>,
}

struct SuccessCodes(Vec<i32>);

impl brine_value::FromValue for SuccessCodes {
    fn from_value(value: Value) -> Result<Self> {
        let codes: Result<_, _> = comma_separated(&value).iter().map(|code| code.parse()).collect();
        codes.map(Self).map_err(|_| Error::invocation("success_retcodes must be a list of integers"))
    }
}

impl Reading {
    pub fn read(&self, output: Output) -> Result<Outcome> {
        if output.truncated {
            tracing::warn!("Only the first {MAX_OUTPUT} bytes of a command's output were kept");
        }
        let (stdout, stderr) = (self.decode(output.stdout)?, self.decode(output.stderr)?);
        let shows = |text: &str, marks: &Option<Value>| {
            marks.iter().flat_map(comma_separated).any(|mark| text.contains(&mark))
        };
        let succeeded = self.success_retcodes.as_ref().is_some_and(|codes| codes.0.contains(&output.code))
            || shows(&stdout, &self.success_stdout)
            || shows(&stderr, &self.success_stderr);
        Ok(Outcome {
            pid: output.pid,
            retcode: Some(if succeeded { 0 } else { output.code }),
            stdout,
            stderr,
        })
    }

    fn decode(&self, bytes: Vec<u8>) -> Result<String> {
        let mut text = match &self.output_encoding {
            Some(encoding) => codec::decode(&bytes, encoding, "replace")?,
            None => String::from_utf8(bytes)
                .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into()),
        };
        if self.rstrip {
            text.truncate(text.trim_end().len());
        }
        Ok(text)
    }

    /// `None` is `quiet`.
    pub fn log_level(&self) -> Option<Level> {
        Some(match self.output_loglevel.to_string().to_ascii_lowercase().as_str() {
            "quiet" => return None,
            "all" | "garbage" | "trace" => Level::TRACE,
            "debug" | "profile" => Level::DEBUG,
            "warning" => Level::WARN,
            "error" | "critical" => Level::ERROR,
            _ => Level::INFO,
        })
    }

    pub fn has_failed(&self, outcome: &Outcome) -> bool {
        !self.ignore_retcode && outcome.retcode.is_some_and(|retcode| retcode != 0)
    }

    /// Names only the program, since its arguments may be secrets.
    pub fn log(&self, program: &str, outcome: &Outcome) {
        let Some(mut level) = self.log_level() else { return };
        let retcode = outcome.retcode.unwrap_or_default();
        if self.has_failed(outcome) {
            level = Level::ERROR;
            tracing::error!("Command '{program}' failed with return code: {retcode}");
        }
        let retcode = if retcode == 0 { String::new() } else { retcode.to_string() };
        for (name, text) in [("stdout", &outcome.stdout), ("stderr", &outcome.stderr), ("retcode", &retcode)]
        {
            match level {
                _ if text.is_empty() => {}
                Level::ERROR => tracing::error!("{name}: {text}"),
                Level::WARN => tracing::warn!("{name}: {text}"),
                Level::INFO => tracing::info!("{name}: {text}"),
                Level::DEBUG => tracing::debug!("{name}: {text}"),
                _ => tracing::trace!("{name}: {text}"),
            }
        }
    }
}
