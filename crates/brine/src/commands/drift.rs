//! `brine drift`: a dry run across the fleet, with the hosts grouped by what would change.

use std::ffi::OsString;
use std::io::{IsTerminal, Write, stderr};
use std::time::{Duration, Instant};

use brine_client::batch::{Batch, Plan, Progress, RollCall, Size};
use brine_client::drift::{Standing, Survey};
use brine_client::{Answer, Gatherer, Request};
use brine_config::{Options, Role, opt};
use brine_value::{Args, Value};
use clap::{ColorChoice, Parser};

use super::salt::TargetKind;
use crate::console::Console;
use crate::exit::{Status, Stop};
use crate::flags::{self, CommonFlags, OutputFlags, set};
use crate::setup;

const DRIFTED: u8 = 2;
const BAR_WIDTH: usize = 24;
const BETWEEN_DRAWINGS: Duration = Duration::from_millis(100);

/// Dry-run the highstate, and group the hosts by what would change. Exits 0 if nothing would, 2 if
/// something would, and 1 if a host failed or stayed silent.
#[derive(Parser)]
#[command(name = "brine drift")]
struct Flags {
    /// A glob of minion ids, unless a flag says otherwise
    target: String,
    /// Check these SLS files in place of the highstate
    #[arg(long, value_name = "NAMES")]
    sls: Option<String>,
    /// The environment of the states
    #[arg(long, value_name = "NAME")]
    saltenv: Option<String>,
    /// The environment of the pillar
    #[arg(long, value_name = "NAME")]
    pillarenv: Option<String>,
    /// Run on this many minions at a time: a number, or a percentage
    #[arg(short = 'b', long = "batch-size", alias = "batch", value_name = "SIZE")]
    batch: Option<Size>,
    /// How long to wait before asking whether the job is still running
    #[arg(short = 't', long, value_name = "SECONDS")]
    timeout: Option<f64>,
    /// When to draw a progress bar on standard error
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    progress: ColorChoice,
    #[command(flatten)]
    kind: TargetKind,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    common: CommonFlags,
}

pub fn run(words: Vec<OsString>) -> Status {
    let flags: Flags = flags::parse(words, &[])?;
    let overrides = flags.output.overrides();
    set(&overrides, opt::TIMEOUT, flags.timeout.filter(|seconds| *seconds > 0.0));
    let options = setup::options(Role::Master, &flags.common, overrides)?;
    let console = Console::new(&options, &flags.output, &Args::default())?;
    let mut tally = Tally {
        survey: Survey::default(),
        expected: 0,
        drawn: None,
        is_shown: match flags.progress {
            ColorChoice::Auto => stderr().is_terminal(),
            choice => choice == ColorChoice::Always,
        },
    };
    let gathered = gather(&options, &flags, &mut tally);
    let survey = tally.finish();
    gathered?;
    if survey.total() == 0 {
        return Err(Stop::new(1, "No minions matched the target."));
    }
    let code = match survey.count(Standing::Failed) + survey.count(Standing::Silent) {
        0 if survey.count(Standing::Drifted) == 0 => 0,
        0 => DRIFTED,
        _ => 1,
    };
    console.show(&survey.report().into(), Some("drift"), false).map(|()| code)
}

fn request(flags: &Flags) -> Request {
    // A run that is under way on a minion is no reason to leave it out.
    let mut args = Args::default().with("test", true).with("concurrent", true);
    for (name, value) in [("mods", &flags.sls), ("saltenv", &flags.saltenv), ("pillarenv", &flags.pillarenv)]
    {
        args.keywords.extend(value.iter().map(|value| (name.into(), value.into())));
    }
    let target = match flags.kind.name() {
        "list" => Vec::from_iter(flags.target.split([',', ' ']).filter(|id| !id.is_empty())).into(),
        _ => Value::from(&flags.target),
    };
    Request::new(target, flags.kind.name(), "state.apply", &args)
}

fn gather(options: &Options, flags: &Flags, tally: &mut Tally) -> Result<(), Stop> {
    let (mut gatherer, request) = (Gatherer::connect(options)?, request(flags));
    let Some(size) = flags.batch else {
        tally.expect(gatherer.start(&request)?.map_or(0, |job| job.minions.len() + job.missing.len()));
        while let Some(answer) = gatherer.next_answer(None)? {
            tally.add(answer);
        }
        return Ok(());
    };
    let RollCall { up, down } = RollCall::take(&mut gatherer, &request)?;
    tally.expect(up.len() + down.len());
    down.into_iter().for_each(|minion| tally.survey.add(minion, None));
    let (size, wait) = (size.of(up.len()), Duration::ZERO);
    let plan = Plan {
        jid: gatherer.new_jid()?,
        request,
        minions: up,
        size,
        wait,
        failhard: false,
        is_detached: false,
    };
    let mut batch = Batch::new(options, &mut gatherer, plan);
    while let Some(progress) = batch.advance()? {
        if let Progress::Ended(answer) = progress {
            tally.add(answer);
        }
    }
    Ok(())
}

/// The survey so far, and its progress bar.
struct Tally {
    survey: Survey,
    expected: usize,
    is_shown: bool,
    drawn: Option<Instant>,
}

impl Tally {
    fn expect(&mut self, minions: usize) {
        self.expected = minions;
        self.draw();
    }

    fn add(&mut self, answer: Answer) {
        match answer.is_from_target() {
            true => self.survey.add(answer.minion, answer.result),
            false => self.expected = self.expected.saturating_sub(1),
        }
        // The last few are those that are waited for, so the bar must be right for each of them.
        let is_near_end = self.expected.saturating_sub(self.survey.total()) < BAR_WIDTH;
        if is_near_end || self.drawn.is_none_or(|drawn| drawn.elapsed() >= BETWEEN_DRAWINGS) {
            self.draw();
        }
    }

    fn draw(&mut self) {
        let (done, all) = (self.survey.total(), self.expected.max(self.survey.total()));
        if self.is_shown && all > 0 {
            let bar = "#".repeat(done * BAR_WIDTH / all);
            let [drifted, failed] = [Standing::Drifted, Standing::Failed].map(|one| self.survey.count(one));
            _ = write!(stderr(), "\r[{bar:<BAR_WIDTH$}] {done}/{all}, {drifted} drifted, {failed} failed");
            self.drawn = Some(Instant::now());
        }
    }

    fn finish(mut self) -> Survey {
        self.draw();
        if self.drawn.is_some() {
            _ = writeln!(stderr());
        }
        self.survey
    }
}
