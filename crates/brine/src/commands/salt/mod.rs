//! `salt`: run a function on minions.

pub mod batch;
pub mod copy;
mod flags;
mod report;

use std::ffi::OsString;
use std::io::{IsTerminal, stderr};

use brine_client::batch::random_subset;
use brine_client::{Gatherer, Published, Publisher};
use brine_config::{Options, Role, opt};
use brine_job::input;
use flags::Flags;
pub use flags::TargetKind;
use report::Report;

use crate::console::{self, Console};
use crate::exit::{Status, Stop};
use crate::flags::EXECUTORS;
use crate::setup;

pub fn run(words: Vec<OsString>) -> Status {
    let flags: Flags = crate::flags::parse(words, &[flags::LACKING, EXECUTORS])?;
    let overrides = flags.overrides();
    overrides.insert("__cli", "salt");
    let options = setup::options(Role::Master, &flags.common, overrides)?;
    if flags.config_dump {
        let dump = brine_yaml::dump(&options.to_dict().into(), &brine_yaml::Style::block())?;
        return console::print(dump.trim_end()).map(|()| 0);
    }
    let mut request = flags.request()?;
    let console = Console::new(&options, &flags.output, &input::from_published(&request.arguments))?;
    if flags.preview_target {
        return console.show(&brine_client::preview(&options, &request)?.into(), None, false).map(|()| 0);
    }
    let user = flags.login.log_in(&options)?;
    let (has_logged_in, options) = (user.is_some(), user.unwrap_or(options));
    if flags.subset > 0 {
        request = random_subset(&mut Gatherer::connect(&options)?, &request, flags.subset)?;
    }
    let mut batch_size = flags.batch;
    let safe_limit = options.get(opt::BATCH_SAFE_LIMIT);
    if batch_size.is_none()
        && safe_limit > 1
        && brine_client::preview(&options, &request)?.len() >= safe_limit
    {
        console::print("\nNOTICE: Too many minions targeted, switching to batch execution.")?;
        let size = Some(options.get(opt::BATCH_SAFE_SIZE)).filter(|size| !size.is_none());
        let size = size.map_or_else(|| "8".into(), |size| size.to_string()).parse();
        batch_size = Some(size.map_err(|error| Stop::usage(format!("batch_safe_size: {error}")))?);
    }
    let mut report = Report::new(&options, &flags, &console, request.function == "sys.doc");
    if let Some(size) = batch_size {
        // The process that would drive it goes by the local key.
        if flags.detached && has_logged_in {
            return Err(Stop::usage("salt: error: a batch cannot be run with --async after a login"));
        }
        return batch::run(&options, &request, size, &flags, report);
    }
    if flags.detached {
        let Published { jid, .. } = Publisher::new(&options).publish(&request)?.ok_or_else(no_match)?;
        return console::print(&format!("Executed command with job ID: {jid}")).map(|()| 0);
    }

    let mut gatherer = connect(&options, &flags)?;
    let published = gatherer.start(&request)?.ok_or_else(no_match)?;
    report.started(&published, options.get(opt::SHOW_JID))?;
    while let Some(answer) = gatherer.next_answer(None)? {
        report.add(answer)?;
    }
    report.finish(false)
}

fn connect(options: &Options, flags: &Flags) -> Result<Gatherer, Stop> {
    let mut gatherer = Gatherer::connect(options)?;
    if flags.verbose || stderr().is_terminal() && !flags.progress {
        gatherer.on_running = report::show_running;
    }
    Ok(gatherer)
}

fn no_match() -> Stop {
    let said = console::print("No minions matched the target. No command was sent, no jid was assigned.");
    said.err().unwrap_or_else(|| Stop::new(2, "ERROR: No return received"))
}
