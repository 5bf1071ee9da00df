//! The `ssh_known_hosts` states.

use std::path::Path;

use brine_job::{Parameters, state};
use brine_state::{Context, Plan, Report, State};
use brine_value::{Error, Result, Value, dict};

use super::Fingerprints;
use super::known_hosts::{Host, HostKey, KnownHosts, NEEDS_ENC, Outcome, Wanted, default_config, describe};
use crate::arguments::given;

/// Whose file it is.
#[derive(Parameters)]
struct Whose {
    user: Option<String>,
    config: Option<String>,
}

impl Whose {
    fn config(&self) -> &str {
        given(&self.config).unwrap_or(default_config(given(&self.user)))
    }

    fn check(&self) -> Result<()> {
        if given(&self.user).is_none() && !Path::new(self.config()).is_absolute() {
            return Err(Error::invocation(r#"If not specifying a "user", specify an absolute "config"."#));
        }
        Ok(())
    }

    fn file(&self) -> Result<KnownHosts> {
        KnownHosts::locate(given(&self.user), given(&self.config))
    }
}

/// Makes sure that a host's key is known to a user, or without `user` to everyone.
///
/// Give the `key` with its type in `enc`, or let the host be asked, and check it by `fingerprint`.
/// A dry run never asks the host. A `port` other than 22 needs `hash_known_hosts: False`.
#[state("ssh_known_hosts.present")]
struct Present {
    name: String,
    #[flatten]
    whose: Whose,
    fingerprint: Option<String>,
    key: Option<String>,
    port: Option<u16>,
    enc: Option<String>,
    #[default(true)]
    hash_known_hosts: bool,
    #[default(5)]
    timeout: u32,
    #[default(())]
    fingerprint_hash_type: Fingerprints,
}

impl Present {
    fn wanted(&self) -> Wanted<'_> {
        Wanted {
            host: Host { name: &self.name, port: self.port },
            key: given(&self.key).map(str::trim),
            fingerprint: given(&self.fingerprint),
            enc: given(&self.enc),
            hash: self.hash_known_hosts,
            timeout: self.timeout,
            fingerprints: &self.fingerprint_hash_type,
        }
    }

    fn saved(&self, first: Option<&HostKey>) -> String {
        let (name, config, wanted) = (&self.name, self.whose.config(), self.wanted());
        let key = first.map_or("", |first| &first.key);
        match (wanted.key, wanted.fingerprint, wanted.enc) {
            (Some(_), ..) => format!("{name}'s key saved to {config} (key: {key})"),
            (_, Some(fingerprint), _) => {
                format!("{name}'s key saved to {config} (fingerprint: {fingerprint})")
            }
            (.., Some(enc)) => format!("{name}'s {enc} key saved to {config} (key: {key})"),
            _ => format!("{name}'s key(s) saved to {config}"),
        }
    }
}

impl State for Present {
    type Seen = Result<Vec<HostKey>>;
    type Step = ();

    fn observe(&self, _: &Context) -> Result<Self::Seen> {
        self.whose.check()?;
        Ok(self.whose.file().and_then(|file| file.entries(self.wanted().host, &self.fingerprint_hash_type)))
    }

    fn plan(&self, known: Self::Seen) -> Result<Plan<()>> {
        let (name, config, wanted) = (&self.name, self.whose.config(), self.wanted());
        let preview = match (wanted.key, known) {
            (Some(_), _) if wanted.fingerprint.is_some() => {
                Report::failure(r#"Specify either "key" or "fingerprint", not both."#)
            }
            (Some(_), _) if wanted.enc.is_none() => Report::failure(NEEDS_ENC),
            (_, Err(error)) => Report::failure(error.message),
            (_, Ok(known)) if wanted.is_among(&known) => {
                Report::success(format!("Host {name} is already in {config}"))
            }
            (_, Ok(known)) if known.is_empty() => {
                Report::pending(format!("Key for {name} is set to be added to {config}"))
            }
            _ => Report::pending(format!("Key for {name} is set to be updated in {config}")),
        };
        // What the host offers cannot be foreseen, so there is always a step.
        Ok(Plan {
            steps: vec![()],
            preview,
            report: Report::success(format!("{name} already exists in {config}")),
        })
    }

    fn apply(&self, (): (), _: &Context, report: &mut Report) -> Result<()> {
        if let Outcome::Updated { old, new } = self.whose.file()?.set(&self.wanted())? {
            report.comment = self.saved(new.first());
            report.changes = dict! { "old" => describe(&old), "new" => describe(&new) };
        }
        Ok(())
    }
}

/// Makes sure that no key of a host is known to a user, or without `user` to everyone.
#[state("ssh_known_hosts.absent")]
struct Absent {
    name: String,
    #[flatten]
    whose: Whose,
}

impl Absent {
    fn host(&self) -> Host<'_> {
        Host { name: &self.name, port: None }
    }
}

impl State for Absent {
    /// An error if the user is missing, whom an earlier state may be about to make.
    type Seen = Result<Vec<HostKey>>;
    type Step = Vec<HostKey>;

    fn observe(&self, _: &Context) -> Result<Self::Seen> {
        self.whose.check()?;
        match self.whose.file() {
            Ok(file) => file.entries(self.host(), &Value::None.to()?).map(Ok),
            Err(error) => Ok(Err(error)),
        }
    }

    fn plan(&self, known: Self::Seen) -> Result<Plan<Self::Step>> {
        let preview = Report::pending(format!(
            "Key for {} is set to be removed from {}",
            self.name,
            self.whose.config()
        ));
        Ok(match known {
            Ok(known) if known.is_empty() => Plan::settled(Report::success("Host is already absent")),
            Ok(known) => Plan { steps: vec![known], preview, report: Report::success("") },
            Err(error) => Plan { steps: Vec::new(), preview, report: Report::failure(error.message) },
        })
    }

    fn apply(&self, known: Self::Step, _: &Context, report: &mut Report) -> Result<()> {
        report.comment = self.whose.file()?.remove(self.host())?;
        report.changes = dict! { "old" => describe(&known), "new" => () };
        Ok(())
    }
}
