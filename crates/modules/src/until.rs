//! `loop.until_no_eval`: waiting for a function to give an answer.

use brine_os::stop::sleep;
use std::cmp::Ordering;
use std::time::{Duration, Instant};

use brine_job::{Job, state};
use brine_state::{Context, Plan, Report, State};
use brine_target::{Compare, Subdict};
use brine_value::{Args, Dict, Error, Result, Value};

/// Calls the function `name` every `period` seconds, until it gives `expected` or `timeout` passes.
///
/// `compare_operator` is `eq`, `ne`, `lt`, `le`, `gt`, `ge`, `contains`, `data.subdict_match`, or
/// a function that takes the answer and `expected`.
#[state("loop.until_no_eval")]
struct Until {
    name: String,
    expected: Value,
    #[default("eq")]
    compare_operator: String,
    #[default(60)]
    timeout: Duration,
    #[default(1)]
    period: Duration,
    #[default(0)]
    init_wait: Duration,
    args: Option<Vec<Value>>,
    kwargs: Option<Dict>,
}

type Comparison = Box<dyn Fn(&Job, &Value, &Value) -> Result<bool>>;

fn comparison(job: &Job, name: &str) -> Option<Comparison> {
    let by_order = |symbol: &'static str, holds: fn(Ordering) -> bool| -> Comparison {
        Box::new(move |_, answer, expected| Ok(answer.order(expected, symbol)?.is_some_and(holds)))
    };
    Some(match name {
        "eq" => Box::new(|_, answer, expected| Ok(answer == expected)),
        "ne" => Box::new(|_, answer, expected| Ok(answer != expected)),
        "lt" => by_order("<", Ordering::is_lt),
        "le" => by_order("<=", Ordering::is_le),
        "gt" => by_order(">", Ordering::is_gt),
        "ge" => by_order(">=", Ordering::is_ge),
        "contains" => Box::new(|_, answer, expected| match answer.as_str() {
            Some(text) => Ok(text.contains(&expected.to::<String>()?)),
            None => Ok(answer.iterate()?.contains(expected)),
        }),
        "data.subdict_match" => Box::new(|_, answer, expected| {
            let pattern = Subdict::new(&expected.to::<String>()?, ":", Compare::Glob)?;
            Ok(answer.as_dict().is_some_and(|answer| pattern.matches(answer)))
        }),
        _ => {
            let function = job.function(name).map(|_| name.to_owned())?;
            Box::new(move |job, answer, expected| {
                Ok(job.call(&function, Args::new([answer, expected]))?.is_truthy())
            })
        }
    })
}

impl State for Until {
    type Seen = ();
    type Step = ();

    fn observe(&self, _: &Context) -> Result<()> {
        Ok(())
    }

    fn plan(&self, (): ()) -> Result<Plan<()>> {
        let preview = format!("Would have waited for \"{}\" to produce \"{}\".", self.name, self.expected);
        Ok(Plan { steps: vec![()], preview: Report::pending(preview), report: Report::success("") })
    }

    fn apply(&self, (): (), cx: &Context, report: &mut Report) -> Result<()> {
        let Self { name, compare_operator: operator, .. } = self;
        cx.job()
            .function(name)
            .ok_or_else(|| Error::execution(format!("Module.function \"{name}\" is unavailable.")))?;
        let is_expected = comparison(cx.job(), operator)
            .ok_or_else(|| Error::invocation(format!("Invalid operator \"{operator}\" supplied.")))?;
        let args = Args::new(self.args.iter().flatten()).with_all(&self.kwargs.clone().unwrap_or_default());
        sleep(self.init_wait)?;
        let (started, mut attempts) = (Instant::now(), 0u64);
        while started.elapsed() < self.timeout {
            attempts += 1;
            let answer = (cx.job().call(name, args.clone()))
                .map_err(|error| error.context(format!("Exception occurred while executing {name}")))?;
            if is_expected(cx.job(), &answer, &self.expected)? {
                report.comment = format!("Call provided the expected results in {attempts} attempts");
                return Ok(());
            }
            sleep(self.period.min(self.timeout))?;
        }
        Err(Error::execution(format!("Call did not produce the expected result after {attempts} attempts")))
    }
}
