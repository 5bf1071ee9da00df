//! How long to wait after each kind of failure to reach a master.

use std::time::Duration;

use brine_config::{Options, opt};
use brine_value::Result;

use crate::backoff::{self, Backoff};
use crate::link::{Refusal, may_look_again};

pub struct Waits {
    options: Options,
    pub reconnect: Backoff,
    acceptance: Backoff,
    /// So that a refusal that lasts is logged once.
    last: Option<Refusal>,
    /// How many times every master has been tried.
    rounds: u32,
    has_served: bool,
}

impl Waits {
    pub fn new(options: &Options) -> Self {
        let millis = |option| Duration::from_millis(u64::from(options.get::<u32>(option)));
        let (first, longest) =
            (options.get(opt::ACCEPTANCE_WAIT_TIME), options.get(opt::ACCEPTANCE_WAIT_TIME_MAX));
        Self {
            options: options.clone(),
            reconnect: Backoff::new(
                millis(opt::RECON_DEFAULT),
                millis(opt::RECON_MAX),
                options.get(opt::RECON_RANDOMIZE),
            ),
            acceptance: Backoff::new(first, longest, false),
            last: None,
            rounds: 0,
            has_served: false,
        }
    }

    /// Starts afresh, now that a master has been served.
    pub fn reset(&mut self) {
        *self = Self { has_served: true, ..Self::new(&self.options) };
    }

    /// An error means that the minion must stop.
    pub fn after(&mut self, refusal: Refusal) -> Result<Duration> {
        self.rounds = self.rounds.saturating_add(1);
        let wait = match &refusal {
            Refusal::Unreachable(_) => self.reconnect.wait(),
            Refusal::Nameless(_) if self.has_served || may_look_again(&self.options, self.rounds) => {
                let longest = Some(self.options.get(opt::RETRY_DNS)).filter(|longest| !longest.is_zero());
                self.reconnect.wait().min(longest.unwrap_or(Duration::MAX))
            }
            Refusal::Pending | Refusal::Full => self.acceptance.wait(),
            Refusal::Rejected if self.options.get(opt::REJECTED_RETRY) => self.acceptance.wait(),
            Refusal::Untrusted(_) => {
                backoff::between(self.reconnect.wait(), self.options.get(opt::RANDOM_REAUTH_DELAY))
            }
            Refusal::Nameless(_) | Refusal::Rejected | Refusal::Fatal(_) => return Err(refusal.into()),
        };
        match &refusal {
            _ if self.last.as_ref() == Some(&refusal) => tracing::debug!("{refusal}"),
            Refusal::Unreachable(_) | Refusal::Nameless(_) | Refusal::Pending => {
                tracing::warn!("{refusal}. The minion keeps trying.")
            }
            _ => tracing::error!("{refusal}"),
        }
        if i64::from(self.rounds) == self.options.get(opt::MASTER_TRIES) && refusal != Refusal::Pending {
            tracing::error!("No master could be reached within master_tries. The minion keeps trying.");
        }
        self.last = Some(refusal);
        Ok(wait)
    }
}
