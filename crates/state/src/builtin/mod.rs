//! The states that need nothing but the engine.

mod check_pillar;
mod module;
mod test;

/// Implements [`State`](crate::State) for a state that never touches the host, from one expression
/// that gives its plan.
#[macro_export]
macro_rules! inert {
    ($state:ty, |$this:pat_param, $cx:pat_param| $plan:expr) => {
        impl $crate::State for $state {
            type Seen = $crate::Plan<Self::Step>;
            type Step = std::convert::Infallible;

            fn observe(&self, $cx: &$crate::Context) -> brine_value::Result<Self::Seen> {
                let $this = self;
                Ok($plan)
            }

            fn plan(&self, plan: Self::Seen) -> brine_value::Result<Self::Seen> {
                Ok(plan)
            }

            fn apply(
                &self,
                step: Self::Step,
                _: &$crate::Context,
                _: &mut $crate::Report,
            ) -> brine_value::Result<()> {
                match step {}
            }
        }
    };
}
use crate::inert;
