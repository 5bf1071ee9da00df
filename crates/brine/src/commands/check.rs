//! `brine check`: what Brine would make of a site's configuration and trees.

use std::ffi::OsString;
use std::path::PathBuf;

use brine_check::{Allowed, Settings, Severity};
use brine_config::SaltEnv;
use brine_text::json;
use clap::{Parser, ValueEnum};

use crate::exit::{Status, Stop};
use crate::{console, flags};

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

/// Say what in a Salt site is native, served by Python or unsupported, and what does not compile. It writes
/// nothing and runs no command. Exits 0 if there are no errors, and 1 if there are.
#[derive(Parser)]
#[command(name = "brine check")]
struct Flags {
    /// State trees to check in place of file_roots. No configuration is then read without -c
    #[arg(value_name = "TREE")]
    trees: Vec<PathBuf>,
    /// The configuration folder [default: /etc/salt]
    #[arg(short = 'c', long, value_name = "FOLDER")]
    config_dir: Option<PathBuf>,
    /// A pillar tree, in place of pillar_roots
    #[arg(long, value_name = "FOLDER")]
    pillar_root: Vec<PathBuf>,
    /// More pillar: an SLS file, or a mapping in braces
    #[arg(long, value_name = "DATA")]
    pillar: Vec<String>,
    /// Grains over this host's: a file, or a mapping in braces. Give it once for each minion to check as
    #[arg(long, value_name = "DATA")]
    grains: Vec<String>,
    /// The id of the minion to check as
    #[arg(long)]
    id: Option<String>,
    /// Check as each minion whose grains a Salt master has cached here
    #[arg(long, value_name = "GLOB", conflicts_with = "id")]
    minions: Option<String>,
    /// Check only this environment
    #[arg(long, value_name = "NAME")]
    saltenv: Option<String>,
    /// Compile these together, in place of the highstate
    #[arg(long, value_name = "NAMES")]
    sls: Vec<String>,
    /// Leave out these paths of a tree, unless something uses them
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// Let these run: globs of functions and filters, python, gpg or git
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    allow: Vec<String>,
    /// Exit 1 for warnings too
    #[arg(long)]
    strict: bool,
    /// Print every finding and every use
    #[arg(long)]
    all: bool,
    /// The form of the report
    #[arg(long, alias = "output", value_name = "FORMAT", default_value = "text")]
    out: Format,
}

pub fn run(words: Vec<OsString>) -> Status {
    let flags: Flags = flags::parse(words, &[])?;
    let refuse = |error: brine_value::Error| Stop::usage(format!("brine check: {error}"));
    let settings = Settings {
        config_dir: flags.config_dir,
        trees: flags.trees,
        pillar_roots: flags.pillar_root,
        grains: flags.grains,
        pillar: flags.pillar,
        id: flags.id,
        minions: flags.minions,
        saltenv: flags.saltenv.as_deref().map(SaltEnv::new).transpose().map_err(refuse)?,
        sls: flags.sls,
        exclude: flags.exclude,
        allowed: Allowed(flags.allow),
    };
    let report = brine_check::run(&settings).map_err(refuse)?;
    console::print(&match flags.out {
        Format::Text => report.to_text(flags.all),
        Format::Json => json::dump(&report.to_dict().into(), &json::Style::indented(2))?,
    })?;
    Ok((report.count(Severity::Error) > 0 || flags.strict && report.count(Severity::Warning) > 0).into())
}
