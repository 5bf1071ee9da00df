//! Reading a command line as Salt does, and the flags that several commands share.
//!
//! A flag's field has the name of its key in a Saltfile.

mod login;
mod saltfile;

use std::ffi::OsString;
use std::path::PathBuf;

use brine_config::{SALT_CODENAME, SALT_VERSION, opt};
use brine_value::{Dict, Value};
use clap::builder::PossibleValuesParser;
use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, Parser};

pub use login::LoginFlags;

use crate::console;
use crate::exit::{Status, Stop};
use crate::logging::LEVEL_NAMES;

/// Flags of Salt's that Brine lacks, as `(names, takes a value)`. Using one fails by name.
pub type Lacking = &'static [(&'static [&'static str], bool)];

pub const EXTERNAL_AUTH: Lacking = &[
    (&["auth", "eauth"], true),
    (&["make-token", "T"], false),
    (&["username"], true),
    (&["password"], true),
];
pub const EXECUTORS: Lacking = &[(&["module-executors"], true), (&["executor-opts"], true)];
pub const PROFILING: Lacking = &[(&["enable-profiling"], false), (&["profiling-path"], true)];

/// No command line can hold this word.
const DESCRIBE: &str = "\0describe";

/// A command's flags. Each starts with [`parse`], which then stops it before it has done anything.
pub fn definition(run: fn(Vec<OsString>) -> Status) -> Option<Command> {
    run(vec![DESCRIBE.into()]).err()?.definition.map(|definition| *definition)
}

pub fn parse<F: Parser>(mut words: Vec<OsString>, lacking: &[Lacking]) -> Result<F, Stop> {
    if words == [DESCRIBE] {
        return Err(Stop::describing(F::command()));
    }
    let lacking = || lacking.iter().copied().flatten();
    let mut command = F::command()
        .no_binary_name(true)
        .infer_long_args(true)
        .args_override_self(true)
        .allow_negative_numbers(true)
        .args(lacking().map(|(names, takes_value)| hidden(names, *takes_value)));
    let mut matches = read(&mut command, &words)?;
    let given = |id: &str| matches.try_get_one::<bool>(id).is_ok_and(|flag| flag == Some(&true));

    if given("version") || given("versions_report") {
        console::print(&version(command.get_name(), given("versions_report")))?;
        return Err(Stop::new(0, ""));
    }
    let typed = words.len();
    if given("args_stdin") {
        words.extend(std::io::stdin().lines().map_while(Result::ok).map(OsString::from));
    }
    words.splice(0..0, saltfile::flags(&command, &matches).map_err(|error| Stop::usage(error.message))?);
    if words.len() > typed {
        matches = read(&mut command, &words)?;
    }
    if let Some((names, _)) = lacking().find(|(names, _)| matches.contains_id(names[0])) {
        return Err(Stop::usage(format!(
            "{}: error: --{} is not implemented in Brine",
            command.get_name(),
            names[0]
        )));
    }
    F::from_arg_matches(&matches).map_err(|error| Stop::usage(error.to_string()))
}

fn hidden(names: &'static [&'static str], takes_value: bool) -> Arg {
    let base = Arg::new(names[0]).long(names[0]).hide(true).action(ArgAction::Set);
    let base = if takes_value { base } else { base.num_args(0).default_missing_value("") };
    names[1..].iter().fold(base, |arg, name| match name.parse::<char>() {
        Ok(letter) => arg.short(letter),
        Err(_) => arg.alias(name),
    })
}

fn read(command: &mut Command, words: &[OsString]) -> Result<ArgMatches, Stop> {
    command.try_get_matches_from_mut(words).map_err(|error| match error.kind() {
        ErrorKind::DisplayHelp => {
            console::print(error.to_string().trim_end()).err().unwrap_or(Stop::new(0, ""))
        }
        _ => Stop::usage(format!("{}: {error}", command.get_name())),
    })
}

/// Scripts read the second word as Salt's version.
fn version(program: &str, report: bool) -> String {
    if report {
        brine_config::versions::report()
    } else {
        format!("{program} {SALT_VERSION} ({SALT_CODENAME})")
    }
}

/// Sets an option if its flag was given.
pub fn set<T>(overrides: &Dict, option: opt::Opt<T>, value: Option<impl Into<Value>>) {
    if let Some(value) = value {
        overrides.insert(option.name, value);
    }
}

#[derive(Args)]
#[command(next_help_heading = "Configuration and logging")]
pub struct CommonFlags {
    /// The configuration folder [default: /etc/salt]
    #[arg(short = 'c', long, value_name = "DIR")]
    pub config_dir: Option<PathBuf>,
    /// A file of default flags [default: ./Saltfile, or ~/.salt/Saltfile]
    #[arg(long, env = "SALT_SALTFILE", value_name = "FILE")]
    saltfile: Option<PathBuf>,
    /// The least severe messages to show on the console
    #[arg(short = 'l', long, value_name = "LEVEL", value_parser = PossibleValuesParser::new(LEVEL_NAMES))]
    log_level: Option<String>,
    /// The log to write
    #[arg(long, value_name = "FILE")]
    pub log_file: Option<String>,
    /// The least severe messages to write to the log
    #[arg(long = "log-file-level", value_name = "LEVEL", value_parser = PossibleValuesParser::new(LEVEL_NAMES))]
    log_level_logfile: Option<String>,
    /// Print the release of Salt that Brine answers as
    #[arg(long)]
    version: bool,
    /// Print that release, and Brine's own
    #[arg(short = 'V', long)]
    versions_report: bool,
    /// Asks Salt for Python's traceback, of which Brine has none
    #[arg(long, hide = true)]
    hard_crash: bool,
}

impl CommonFlags {
    pub fn apply(&self, overrides: &Dict) {
        set(overrides, opt::LOG_LEVEL, self.log_level.as_ref());
        set(overrides, opt::LOG_FILE, self.log_file.as_ref());
        set(overrides, opt::LOG_LEVEL_LOGFILE, self.log_level_logfile.as_ref());
    }
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct OutputFlags {
    /// The outputter: nested, highstate, json, yaml, txt, raw, pprint or quiet
    #[arg(long = "out", alias = "output", value_name = "NAME")]
    output: Option<String>,
    /// Indentation; negative for one line
    #[arg(
        long = "out-indent",
        alias = "output-indent",
        value_name = "SPACES",
        allow_negative_numbers = true
    )]
    output_indent: Option<i32>,
    /// Write the output to a file
    #[arg(long = "out-file", alias = "output-file", value_name = "FILE")]
    output_file: Option<PathBuf>,
    /// Add to that file instead of emptying it
    #[arg(long = "out-file-append", alias = "output-file-append")]
    output_file_append: bool,
    /// Never use colour
    #[arg(long, alias = "no-colour")]
    pub no_color: bool,
    /// Use colour even when the output is not a terminal
    #[arg(long, alias = "force-colour")]
    pub force_color: bool,
    /// How much to show of each state: full, terse, mixed, changes or filter
    #[arg(long, alias = "state_output", value_name = "MODE")]
    state_output: Option<String>,
    /// Whether to show states that succeeded with no change
    #[arg(long, alias = "state_verbose", value_name = "BOOL", value_parser = truth)]
    state_verbose: Option<bool>,
    /// Show only states that changed or failed
    #[arg(long = "output-diff")]
    state_output_diff: bool,
}

impl OutputFlags {
    pub fn overrides(&self) -> Dict {
        let overrides = Dict::new();
        set(&overrides, opt::OUTPUT, self.output.as_ref());
        set(&overrides, opt::OUTPUT_INDENT, self.output_indent);
        set(&overrides, opt::OUTPUT_FILE, self.output_file.clone());
        set(&overrides, opt::OUTPUT_FILE_APPEND, self.output_file_append.then_some(true));
        set(&overrides, opt::STATE_OUTPUT, self.state_output.as_ref());
        set(&overrides, opt::STATE_VERBOSE, self.state_verbose);
        set(&overrides, opt::STATE_OUTPUT_DIFF, self.state_output_diff.then_some(true));
        overrides
    }
}

/// How a function's arguments are read.
#[derive(Args)]
#[command(next_help_heading = "Function arguments")]
pub struct InputFlags {
    /// Keyword arguments whose values stay text
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    no_parse: Vec<String>,
    /// Read further flags and arguments from standard input, one to a line
    #[arg(long)]
    args_stdin: bool,
}

impl InputFlags {
    pub fn parse(&self, words: &[impl AsRef<str>]) -> brine_value::Args {
        let no_parse: Vec<_> = self.no_parse.iter().map(|name| name.trim().to_owned()).collect();
        brine_job::input::parse(words, &no_parse)
    }
}

pub fn truth(text: &str) -> Result<bool, &'static str> {
    text.to_lowercase().parse().map_err(|_| "expected True or False")
}
