//! The command line of `salt`.

use std::time::Duration;

use brine_client::Request;
use brine_client::batch::Size;
use brine_config::opt;
use brine_job::input;
use brine_value::{Dict, Value, dict};
use clap::{Args, Parser};

use crate::exit::Stop;
use crate::flags::{CommonFlags, InputFlags, Lacking, LoginFlags, OutputFlags, set};

pub const LACKING: Lacking = &[(&["start-event"], false), (&["hosts", "H"], false), (&["range", "R"], false)];

/// Salt's exit code for a job that is not fully spelt out.
const INCOMPLETE: u8 = 42;

/// Run a function on minions, through the master on this host.
#[derive(Parser)]
#[command(name = "salt")]
pub struct Flags {
    /// A glob of minion ids, unless a flag says otherwise
    target: Option<String>,
    /// Such as test.ping or state.apply; several may be joined by commas
    function: Option<String>,
    /// Typed as YAML; NAME=VALUE is a keyword argument
    arguments: Vec<String>,
    /// How long to wait before asking whether the job is still running
    #[arg(short = 't', long, value_name = "SECONDS")]
    timeout: Option<f64>,
    /// Print all results together, at the end
    #[arg(short = 's', long = "static", id = "static")]
    pub together: bool,
    /// Print the job id and do not wait
    #[arg(long = "async", id = "async")]
    pub detached: bool,
    /// Count the returns instead of printing them
    #[arg(short = 'p', long)]
    pub progress: bool,
    /// Print the job id, and name the silent minions in the summary
    #[arg(short = 'v', long)]
    pub verbose: bool,
    /// Print the job id
    #[arg(long)]
    show_jid: bool,
    /// Do not list minions that stay silent
    #[arg(long)]
    hide_timeout: bool,
    /// End with a count of returns and errors
    #[arg(long = "summary")]
    cli_summary: bool,
    /// Run on this many of the targeted minions, picked at random
    #[arg(long, value_name = "COUNT", default_value_t = 0, hide_default_value = true)]
    pub subset: usize,
    /// Run on this many minions at a time: a number, or a percentage
    #[arg(short = 'b', long = "batch-size", alias = "batch", value_name = "SIZE")]
    pub batch: Option<Size>,
    /// Pause before a finished minion's place in the batch is filled
    #[arg(long, value_name = "SECONDS", default_value = "0", value_parser = seconds)]
    pub batch_wait: Duration,
    /// Use batches if the target has at least this many minions
    #[arg(long, value_name = "COUNT")]
    batch_safe_limit: Option<usize>,
    /// The size of those batches [default: 8]
    #[arg(long, value_name = "SIZE")]
    batch_safe_size: Option<String>,
    /// Start no more of the batch after a failure
    #[arg(long)]
    failhard: bool,
    /// Print the manual of a function or module, or of all
    #[arg(short = 'd', long, alias = "documentation")]
    doc: bool,
    /// What separates the arguments of joined functions
    #[arg(long, value_name = "TEXT", default_value = ",")]
    args_separator: String,
    /// Returners to which each minion also sends its result, with commas between them
    #[arg(long = "return", value_name = "RETURNERS")]
    returners: Option<String>,
    /// The prefix of another set of options for those returners
    #[arg(long = "return_config", value_name = "NAME")]
    return_config: Option<String>,
    /// Options for those returners
    #[arg(long = "return_kwargs", value_name = "YAML")]
    return_kwargs: Option<String>,
    /// Data to store with the job, for searching
    #[arg(long, value_name = "YAML")]
    metadata: Option<String>,
    /// Print the master's options
    #[arg(long)]
    pub config_dump: bool,
    /// List the minions that the target would reach, and send nothing
    #[arg(long)]
    pub preview_target: bool,
    /// What separates the levels of a grain or pillar key
    #[arg(long, value_name = "TEXT", default_value = ":")]
    delimiter: String,
    #[command(flatten)]
    kind: TargetKind,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    pub login: LoginFlags,
    #[command(flatten)]
    pub output: OutputFlags,
    #[command(flatten)]
    pub common: CommonFlags,
}

#[derive(Args)]
#[group(multiple = false)]
#[command(next_help_heading = "The target is")]
pub struct TargetKind {
    /// A regular expression on ids
    #[arg(short = 'E', long)]
    pcre: bool,
    /// Ids, separated by commas or spaces
    #[arg(short = 'L', long)]
    list: bool,
    /// GRAIN:GLOB
    #[arg(short = 'G', long)]
    grain: bool,
    /// GRAIN:REGEX
    #[arg(short = 'P', long)]
    grain_pcre: bool,
    /// A nodegroup's name
    #[arg(short = 'N', long)]
    nodegroup: bool,
    /// An expression such as 'web* and not G@os:Debian'
    #[arg(short = 'C', long)]
    compound: bool,
    /// KEY:GLOB, in pillar
    #[arg(short = 'I', long = "pillar")]
    pillar_target: bool,
    /// KEY:REGEX, in pillar
    #[arg(short = 'J', long)]
    pillar_pcre: bool,
    /// An address or a subnet
    #[arg(short = 'S', long)]
    ipcidr: bool,
}

impl TargetKind {
    pub fn name(&self) -> &'static str {
        let kinds = [
            (self.pcre, "pcre"),
            (self.list, "list"),
            (self.grain, "grain"),
            (self.grain_pcre, "grain_pcre"),
            (self.nodegroup, "nodegroup"),
            (self.compound, "compound"),
            (self.pillar_target, "pillar"),
            (self.pillar_pcre, "pillar_pcre"),
            (self.ipcidr, "ipcidr"),
        ];
        kinds.into_iter().find_map(|(given, name)| given.then_some(name)).unwrap_or("glob")
    }
}

pub fn list_target(ids: &str) -> Value {
    match ids.contains(',') {
        true => Vec::from_iter(ids.replace(' ', "").split(',')).into(),
        false => Vec::from_iter(ids.split_whitespace()).into(),
    }
}

fn seconds(text: &str) -> brine_value::Result<Duration> {
    Value::from(text).to()
}

impl Flags {
    pub fn overrides(&self) -> Dict {
        let overrides = self.output.overrides();
        set(&overrides, opt::TIMEOUT, self.timeout.filter(|seconds| *seconds > 0.0));
        set(&overrides, opt::SHOW_JID, self.show_jid.then_some(true));
        set(&overrides, opt::SHOW_TIMEOUT, self.hide_timeout.then_some(false));
        set(&overrides, opt::CLI_SUMMARY, self.cli_summary.then_some(true));
        set(&overrides, opt::FAILHARD, self.failhard.then_some(true));
        set(&overrides, opt::BATCH_SAFE_LIMIT, self.batch_safe_limit);
        set(&overrides, opt::BATCH_SAFE_SIZE, self.batch_safe_size.as_ref());
        overrides
    }

    pub fn request(&self) -> Result<Request, Stop> {
        let target = match self.target.as_deref() {
            None if self.doc => "*".into(),
            None => {
                return Err(Stop::new(INCOMPLETE, "\nCannot execute command without defining a target.\n"));
            }
            Some(ids) if self.kind.list => list_target(ids),
            Some(expression) => expression.into(),
        };
        let published = |words: &[&str]| input::to_published(&self.input.parse(words));
        let words: Vec<_> = self.arguments.iter().map(String::as_str).collect();
        let (function, arguments) = match self.function.as_deref() {
            subject if self.doc => ("sys.doc".into(), subject.into_iter().map(Value::from).collect()),
            None if self.preview_target => (Value::None, Vec::new()),
            None => return Err(Stop::new(INCOMPLETE, "\nIncomplete options passed.\n")),
            Some(joined) if joined.contains(',') => {
                let names = Vec::from_iter(joined.split(','));
                let groups = split_arguments(&words, &self.args_separator, names.len())?;
                (names.into(), groups.iter().map(|group| published(group).into()).collect())
            }
            Some(name) => (name.into(), published(&words)),
        };
        let extra = dict! { "delimiter" => &self.delimiter };
        extra.update(&self.metadata.iter().map(|text| ("metadata", brine_yaml::argument(text))).collect());
        for (name, text) in [("ret_config", &self.return_config), ("ret_kwargs", &self.return_kwargs)] {
            extra.update(&text.iter().map(|text| (name, brine_yaml::argument(text))).collect());
        }
        extra.update(&self.returners.iter().map(|names| ("ret", names)).collect());
        Ok(Request { target, target_type: self.kind.name().into(), function, arguments, extra, jid: None })
    }
}

/// Shares words out among joined functions. Separators that stand alone decide if there are just
/// enough of them; otherwise those inside words count too.
fn split_arguments<'a>(
    words: &[&'a str],
    separator: &str,
    functions: usize,
) -> Result<Vec<Vec<&'a str>>, Stop> {
    let mut groups: Vec<Vec<_>> = words.split(|word| *word == separator).map(<[_]>::to_vec).collect();
    if groups.len() != functions && !separator.is_empty() {
        let pieces: Vec<_> = words
            .iter()
            .flat_map(|word| word.split(separator).flat_map(|piece| [None, Some(piece)]).skip(1))
            .collect();
        let group = |pieces: &[Option<&'a str>]| {
            pieces.iter().flatten().copied().filter(|piece| !piece.is_empty()).collect()
        };
        groups = pieces.split(Option::is_none).map(group).collect();
    }
    let problem = match groups.len().cmp(&functions) {
        std::cmp::Ordering::Equal => return Ok(groups),
        std::cmp::Ordering::Less => "without defining all arguments",
        std::cmp::Ordering::Greater => "with more arguments than commands",
    };
    Err(Stop::new(INCOMPLETE, format!("Cannot execute compound command {problem}.")))
}
