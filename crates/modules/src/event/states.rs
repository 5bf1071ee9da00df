//! The `event.*` states.

use brine_job::state;
use brine_state::{Context, Plan, Report, State};
use brine_value::{Args, Dict, Result, Value, dict};

/// Sends an event whose tag is `name`. Further arguments are those of the function `event.send`.
///
/// With `show_changed: False` it reports no changes.
#[state("event.send", "event.fire_master", "event.mod_watch")]
struct Fire {
    name: String,
    #[default(())]
    data: Value,
    #[default(true)]
    show_changed: bool,
    #[kwargs]
    kwargs: Dict,
}

impl State for Fire {
    type Seen = ();
    type Step = ();

    fn observe(&self, _: &Context) -> Result<()> {
        Ok(())
    }

    fn plan(&self, (): ()) -> Result<Plan<()>> {
        let changes = if self.show_changed {
            dict! { "tag" => self.name.as_str(), "data" => &self.data }
        } else {
            Dict::new()
        };
        Ok(Plan {
            steps: vec![()],
            preview: Report::pending("Event would have been fired").with_changes(changes.clone()),
            report: Report::success("Event fired").with_changes(changes),
        })
    }

    fn apply(&self, (): (), cx: &Context, report: &mut Report) -> Result<()> {
        let args = Args::new([self.name.as_str()]).with("data", &self.data).with_all(&self.kwargs);
        report.result = Some(cx.job().call("event.send", args)?.is_truthy());
        Ok(())
    }
}

/// Does nothing until a state that it watches changes, and then does what `event.send` does.
#[state("event.wait")]
struct Wait {
    _name: String,
    #[kwargs]
    _kwargs: Dict,
}

brine_state::inert!(Wait, |_, _| Plan::settled(Report::success("")));
