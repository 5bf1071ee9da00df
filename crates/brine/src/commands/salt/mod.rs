//! `salt`: run a function on minions.

mod batch;
mod flags;
mod report;

use std::ffi::OsString;
use std::io::{IsTerminal, stderr};

use brine_client::{Gatherer, Published, Publisher, Request};
use brine_config::{Options, Role, opt};
use brine_job::input;
use brine_value::Value;
use flags::Flags;
use report::Report;

use crate::console::{self, Console};
use crate::exit::{Status, Stop};
use crate::flags::{EXECUTORS, EXTERNAL_AUTH, EXTERNAL_AUTH_SHORT};
use crate::setup;

pub fn run(words: Vec<OsString>) -> Status {
    let flags: Flags =
        crate::flags::parse(words, &[flags::LACKING, EXTERNAL_AUTH, EXTERNAL_AUTH_SHORT, EXECUTORS])?;
    let options = setup::options(Role::Master, &flags.common, flags.overrides())?;
    if flags.config_dump {
        let dump = brine_yaml::dump(&options.to_dict().into(), &brine_yaml::Style::block())?;
        return console::print(dump.trim_end()).map(|()| 0);
    }
    let mut request = flags.request()?;
    let console = Console::new(&options, &flags.output, &input::from_published(&request.arguments))?;
    if flags.preview_target {
        return console.show(&brine_client::preview(&options, &request)?.into(), None, false).map(|()| 0);
    }
    if flags.subset > 0 {
        request = random_subset(&options, &request, flags.subset)?;
    }
    let mut batch_size = flags.batch;
    if batch_size.is_none()
        && flags.batch_safe_limit > 1
        && brine_client::preview(&options, &request)?.len() >= flags.batch_safe_limit
    {
        console::print("\nNOTICE: Too many minions targeted, switching to batch execution.")?;
        batch_size = Some(flags.batch_safe_size);
    }
    if flags.detached && batch_size.is_none() {
        let Published { jid, .. } = Publisher::new(&options).publish(&request)?.ok_or_else(no_match)?;
        return console::print(&format!("Executed command with job ID: {jid}")).map(|()| 0);
    }

    let mut gatherer = Gatherer::connect(&options)?;
    if flags.verbose || stderr().is_terminal() && !flags.progress {
        gatherer.on_running = report::show_running;
    }
    let mut report = Report::new(&options, &flags, &console, request.function == "sys.doc");
    if let Some(size) = batch_size {
        batch::run(&mut gatherer, &request, size, &flags, &mut report)?;
    } else {
        let published = gatherer.start(&request)?.ok_or_else(no_match)?;
        report.started(&published, options.get(opt::SHOW_JID))?;
        while let Some(answer) = gatherer.next_answer(None)? {
            report.add(answer)?;
        }
    }
    report.finish(batch_size.is_some())
}

fn no_match() -> Stop {
    let said = console::print("No minions matched the target. No command was sent, no jid was assigned.");
    said.err().unwrap_or_else(|| Stop::new(2, "ERROR: No return received"))
}

/// Picks among the minions that are up and have the function.
fn random_subset(options: &Options, request: &Request, count: usize) -> Result<Request, Stop> {
    let wanted: Vec<Value> = request.function.to()?;
    let mut answers = Gatherer::connect(options)?.run(&request.asking("sys.list_functions"))?;
    answers.retain(|answer| {
        let offered =
            answer.result.as_ref().and_then(|result| result.value.as_sequence()).unwrap_or_default();
        wanted.iter().all(|function| offered.contains(function))
    });
    fastrand::shuffle(&mut answers);
    Ok(request.for_minions(answers.iter().take(count).map(|answer| &answer.minion)))
}
