//! `salt-call`: run one function on this host.

use std::ffi::OsString;
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use brine_config::{Options, Role, opt};
use brine_job::{Failure, Outcome};
use brine_value::{Args, Dict, Error, ErrorKind, Value, dict};
use clap::{CommandFactory, Parser};

use crate::console::{self, Console};
use crate::exit::{self, Status, Stop};
use crate::flags::{self, CommonFlags, InputFlags, Lacking, OutputFlags, set};
use crate::{account, memory, setup};

const LACKING: Lacking = &[(&["resources", "r"], false), (&["tgt"], true), (&["tgt-type"], true)];

/// Run a function on this host, with or without a master.
#[derive(Parser)]
#[command(name = "salt-call")]
struct Flags {
    /// Such as test.ping or state.apply
    function: Option<String>,
    /// Typed as YAML; NAME=VALUE is a keyword argument
    arguments: Vec<String>,
    /// Use this host's own file and pillar roots, and no master
    #[arg(long)]
    local: bool,
    /// The master to use
    #[arg(long, value_name = "HOST")]
    master: Option<String>,
    /// The minion id to use
    #[arg(long)]
    id: Option<String>,
    /// Run the function for this device, with the configuration of salt-proxy
    #[arg(long, value_name = "ID", conflicts_with = "id")]
    proxyid: Option<String>,
    /// A root of the base environment's files; may be repeated
    #[arg(long, value_name = "DIR")]
    file_root: Vec<PathBuf>,
    /// A root of the base environment's pillar; may be repeated
    #[arg(long, value_name = "DIR")]
    pillar_root: Vec<PathBuf>,
    /// A folder of Python execution modules; may be repeated
    #[arg(short = 'm', long, value_name = "DIR", value_delimiter = ',')]
    module_dirs: Vec<PathBuf>,
    /// A folder of Python state modules; may be repeated
    #[arg(long, value_name = "DIR")]
    states_dir: Vec<PathBuf>,
    /// Returners that also get the result, with commas between them
    #[arg(long = "return", value_name = "RETURNERS")]
    returners: Option<String>,
    /// The cache folder
    #[arg(long, value_name = "DIR")]
    cachedir: Option<PathBuf>,
    /// Print this host's grains
    #[arg(short = 'g', long = "grains")]
    grains_run: bool,
    /// Print the manual of a function or module, or of all
    #[arg(short = 'd', long, alias = "documentation")]
    doc: bool,
    /// Exit with the function's own retcode, not just 0 or 1
    #[arg(long)]
    retcode_passthrough: bool,
    /// Print the job's id, arguments and retcode with its result
    #[arg(long = "metadata")]
    print_metadata: bool,
    /// Data to store with the job, for searching
    #[arg(long = "set-metadata", value_name = "YAML")]
    metadata: Option<String>,
    /// Gather no grains
    #[arg(long)]
    skip_grains: bool,
    /// Grains are always fresh
    #[arg(long, hide = true)]
    refresh_grains_cache: bool,
    /// Do not send the result to the master
    #[arg(long)]
    no_return_event: bool,
    /// How long to wait for the master at sign-in
    #[arg(short = 't', long = "timeout", value_name = "SECONDS")]
    auth_timeout: Option<u32>,
    /// The account to run as
    #[arg(long = "priv", value_name = "USER")]
    user: Option<String>,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    common: CommonFlags,
}

pub fn run(words: Vec<OsString>) -> Status {
    memory::keep_one_c_heap();
    let flags: Flags = flags::parse(words, &[LACKING, flags::EXECUTORS, flags::PROFILING])?;
    let (function, args) = match &flags.function {
        _ if flags.doc => ("sys.doc", Args::new(&flags.function)),
        None if flags.grains_run => ("grains.items", Args::default()),
        Some(_) if flags.grains_run => {
            return Err(Stop::usage("salt-call: error: -g/--grains does not accept any arguments"));
        }
        Some(function) => (function.as_str(), flags.input.parse(&flags.arguments)),
        None => {
            return Err(Stop::usage(format!(
                "{}\nsalt-call: error: Requires function, '--grains' or '--doc'",
                Flags::command().render_usage()
            )));
        }
    };
    let options = setup::options(Role::Minion, &flags.common, flags.overrides()?)?;
    setup::check_implemented(&options)?;
    flags.warn_of_unused_roots(&options);
    let console = Console::new(&options, &flags.output, &args)?;
    account::become_configured_user(&options, &[&options.get(opt::PKI_DIR), &options.get(opt::CACHEDIR)])?;
    make_key_folder(&options);

    let outcome = brine_minion::call(options.clone(), function, args)?;
    if let Some(stop) = failure(function, &outcome)? {
        return Err(stop);
    }
    if flags.doc {
        print_manuals(&outcome.value.to()?)?;
    } else if flags.print_metadata {
        let job = dict! {
            "fun" => function, "fun_args" => flags.arguments.clone(), "id" => options.get(opt::ID),
            "jid" => &outcome.jid, "retcode" => outcome.retcode, "return" => &outcome.value,
        };
        job.update(&outcome.outputter.as_ref().map(|name| ("out", name)).into_iter().collect());
        console.show(&dict! { "local" => job }.into(), None, !outcome.success())?;
    } else {
        console.show(
            &dict! { "local" => &outcome.value }.into(),
            outcome.outputter.as_deref(),
            !outcome.success(),
        )?;
    }
    let code = if flags.retcode_passthrough {
        exit::code_of(outcome.retcode.into())
    } else {
        u8::from(!outcome.success())
    };
    // The process is about to end, and freeing thousands of results one by one takes time.
    std::mem::forget(outcome);
    Ok(code)
}

impl Flags {
    fn overrides(&self) -> Result<Dict, Stop> {
        let absolute = |path: &PathBuf| std::path::absolute(path).map_err(|error| Error::io(&error, path));
        let overrides = self.output.overrides();
        overrides.insert("__cli", "salt-call");
        for (option, roots) in [(opt::FILE_ROOTS, &self.file_root), (opt::PILLAR_ROOTS, &self.pillar_root)] {
            let roots = roots.iter().map(absolute).collect::<Result<Vec<_>, _>>()?;
            set(&overrides, option, (!roots.is_empty()).then(|| dict! { "base" => roots }));
        }
        for (option, folders) in [(opt::MODULE_DIRS, &self.module_dirs), (opt::STATES_DIRS, &self.states_dir)]
        {
            let folders = folders.iter().map(absolute).collect::<Result<Vec<_>, _>>()?;
            set(&overrides, option, (!folders.is_empty()).then_some(folders));
        }
        set(&overrides, opt::RETURN, self.returners.as_ref());
        overrides.insert("local", self.local);
        set(&overrides, opt::FILE_CLIENT, self.local.then_some("local"));
        set(&overrides, opt::PROXYID, self.proxyid.as_ref());
        set(&overrides, opt::ID, self.id.as_ref());
        set(&overrides, opt::CACHEDIR, self.cachedir.as_ref().map(absolute).transpose()?);
        set(&overrides, opt::USER, self.user.as_ref());
        set(&overrides, opt::SKIP_GRAINS, self.skip_grains.then_some(true));
        set(&overrides, opt::MASTER, self.master.as_ref());
        set(&overrides, opt::AUTH_TIMEOUT, self.auth_timeout);
        set(&overrides, opt::NO_RETURN_EVENT, self.no_return_event.then_some(true));
        set(&overrides, opt::METADATA, self.metadata.as_deref().map(brine_yaml::argument));
        Ok(overrides)
    }

    fn warn_of_unused_roots(&self, options: &Options) {
        let given = !self.file_root.is_empty() || !self.pillar_root.is_empty();
        if given && options.get(opt::FILE_CLIENT) != "local" {
            tracing::warn!(
                "--file-root and --pillar-root are ignored without --local: the master serves files and pillar"
            );
        }
    }
}

/// States that manage this folder expect to find it, as Salt makes it on every call. Only signing in
/// needs it, and that says so if it cannot be made.
fn make_key_folder(options: &Options) {
    let folder = options.get(opt::PKI_DIR);
    if !folder.exists() {
        let _ = folder.parent().map(std::fs::create_dir_all);
        let _ = DirBuilder::new().mode(0o700).create(folder);
    }
}

/// How `salt-call` words a function that gave no result.
fn failure(name: &str, outcome: &Outcome) -> Result<Option<Stop>, Stop> {
    Ok(match &outcome.failure {
        None => None,
        // The manuals of functions with similar names are shown as a result.
        Some(Failure::NoSuchFunction) => outcome.value.as_str().map(|message| Stop::new(255, message)),
        Some(Failure::UnknownKeywords(error)) => Some(Stop::new(1, &error.message)),
        Some(Failure::Error(error, manual)) => Some(Stop::new(
            1,
            match error.kind {
                ErrorKind::Type | ErrorKind::Invocation => {
                    eprintln!(
                        "\nPassed invalid arguments: {}.\n\nUsage:",
                        error.message.trim_end_matches('?')
                    );
                    console::print(manual)?;
                    String::new()
                }
                _ => format!("Error running '{name}': {error}"),
            },
        )),
    })
}

/// Prints `{function: manual}` in order of name.
pub fn print_manuals(manuals: &Dict) -> Result<(), Stop> {
    Value::sorted(manuals.keys())?
        .iter()
        .try_for_each(|name| console::print(&format!("{name}:\n{}\n", manuals.get(name).unwrap_or_default())))
}
