//! `pkg.mod_watch`: a package state that is woken simply runs again.

use std::rc::Rc;

use brine_job::state;
use brine_state::{Context, Plan, Report, State, StateFunction};
use brine_value::{Args, Dict, Error, Result};

use super::installed::Installed;
use super::latest::Latest;
use super::removed::{Purged, Removed};

type Step = Box<dyn FnOnce(&Context, &mut Report) -> Result<()>>;

/// Runs `pkg.installed`, `pkg.latest`, `pkg.removed` or `pkg.purged` again when what it watches changes.
#[state("pkg.mod_watch")]
struct Watch {
    name: String,
    sfun: Option<String>,
    #[kwargs]
    kwargs: Dict,
}

impl Watch {
    fn again<S: State + 'static>(&self, function: &StateFunction, cx: &Context) -> Result<Plan<Step>> {
        let args = Args::default().with("name", &self.name).with_all(&self.kwargs);
        let state = Rc::new(S::take(&mut function.signature.bind(args)?)?);
        let Plan { steps, preview, report } = state.plan(state.observe(cx)?)?;
        let boxed = |step| -> Step {
            let state = state.clone();
            Box::new(move |cx, report| state.apply(step, cx, report))
        };
        Ok(Plan { steps: steps.into_iter().map(boxed).collect(), preview, report })
    }
}

impl State for Watch {
    type Seen = Plan<Step>;
    type Step = Step;

    fn observe(&self, cx: &Context) -> Result<Plan<Step>> {
        let name = self.sfun.as_deref().unwrap_or("None");
        match (name, StateFunction::find(&format!("pkg.{name}"))) {
            ("installed", Some(function)) => self.again::<Installed>(function, cx),
            ("latest", Some(function)) => self.again::<Latest>(function, cx),
            ("removed", Some(function)) => self.again::<Removed>(function, cx),
            ("purged", Some(function)) => self.again::<Purged>(function, cx),
            _ => Err(Error::execution(format!("pkg.{name} does not work with the watch requisite"))),
        }
    }

    fn plan(&self, plan: Plan<Step>) -> Result<Plan<Step>> {
        Ok(plan)
    }

    fn apply(&self, step: Step, cx: &Context, report: &mut Report) -> Result<()> {
        step(cx, report)
    }
}
