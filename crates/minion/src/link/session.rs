//! Signing in, and the keys that come of it.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use brine_config::{Identity, Options, opt};
use brine_value::{Dict, Error, Result, Value};
use brine_wire::crypto::{Algorithms, KeyPair, Nonce, PrivateKey, PublicKey, SecretKey, same_secret};
use brine_wire::message::{Grant, Sender, SignIn, SignInReply, Verdict};

use super::channel::{Channel, Unanswered};
use super::trust::{Trust, pin_path};

/// Why a sign-in gave no session.
#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    Pending,
    Rejected,
    Full,
    Unreachable(String),
    /// The master's name has no address.
    Nameless(String),
    /// The answer was malformed, or did not come from our master.
    Untrusted(String),
    /// Trying again cannot help.
    Fatal(Error),
}

impl Refusal {
    pub(super) fn untrusted(problem: impl ToString) -> Self {
        Self::Untrusted(problem.to_string())
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pending => f.write_str(
                "The Salt Master has cached the public key for this node, but has not accepted it",
            ),
            Self::Rejected => f.write_str(
                "The Salt Master has rejected this minion's public key!\n\
                 Delete the key on the master with salt-key -d, then start this minion again.",
            ),
            Self::Full => f.write_str("The Salt Master has as many minions as its max_minions allows"),
            Self::Unreachable(cause) | Self::Nameless(cause) => {
                write!(f, "Unable to sign_in to master: {cause}")
            }
            Self::Untrusted(cause) => {
                write!(f, "The Salt Master server's public key did not authenticate!\n{cause}")
            }
            Self::Fatal(error) => error.fmt(f),
        }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::execution(refusal.to_string())
    }
}

/// What one sign-in gave. It never changes; the next sign-in makes another.
pub struct Session {
    pub channel: Arc<Channel>,
    pub master_key: PublicKey,
    pub publish_key: SecretKey,
    pub publish_port: u16,
    /// Whether both ends are Brine, so that jobs come on a line.
    pub is_with_brine: bool,
    /// Where the master was found.
    pub host: Option<SocketAddr>,
    pub request_key: SecretKey,
    pub(super) own_key: PrivateKey,
    pub(super) sender: Sender,
    pub(super) algorithms: Algorithms,
}

pub fn algorithms(options: &Options) -> Result<Algorithms> {
    fn read<T: brine_value::FromValue>(options: &Options, option: opt::Opt<String>) -> Result<T> {
        Value::from(options.get(option))
            .to()
            .map_err(|error| error.context(format!("option '{}'", option.name)))
    }
    Ok(Algorithms {
        wrapping: read(options, opt::ENCRYPTION_ALGORITHM)?,
        signing: read(options, opt::SIGNING_ALGORITHM)?,
    })
}

fn own_keys(options: &Options) -> Result<KeyPair> {
    KeyPair::load_or_generate(&options.get(opt::PKI_DIR), "minion", options.get(opt::KEYSIZE), None)
}

/// The next sign-in uses the new pair.
pub fn regenerate_keys(options: &Options) -> Result<()> {
    let pin = pin_path(options);
    for path in [pin.with_file_name("minion.pem"), pin.with_file_name("minion.pub"), pin] {
        match std::fs::remove_file(&path) {
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
                return Err(Error::io(&error, path));
            }
            _ => {}
        }
    }
    own_keys(options).map(drop)
}

/// One sign-in under way.
struct Attempt<'a> {
    identity: &'a Identity,
    keys: KeyPair,
    trust: Trust<'a>,
    /// Only the owner of the pinned key can send this back.
    token: String,
    request: SignIn,
}

impl Session {
    pub fn sign_in(identity: &Identity, channel: &Arc<Channel>) -> Result<Self, Refusal> {
        let attempt = Attempt::new(identity).map_err(Refusal::Fatal)?;
        let request = attempt.request.to_request().map_err(Refusal::Fatal)?;
        let deadline = Instant::now() + identity.options().get(opt::AUTH_TIMEOUT);
        let reply = channel
            .exchange(&request, deadline, |reply| SignInReply::parse(reply, &attempt.request))
            .map_err(|failure| {
                let cause = format!("{}: {}", channel.address, failure.cause());
                if let Unanswered::Nameless(_) = failure {
                    Refusal::Nameless(cause)
                } else {
                    Refusal::Unreachable(cause)
                }
            })?
            .map_err(Refusal::untrusted)?;
        let is_forged = || attempt.trust.pinned.as_ref().is_some_and(|pinned| !reply.is_signed_by(pinned));
        Err(match &reply.verdict {
            Verdict::Accepted(grant) => return attempt.accept(&reply, grant, channel),
            _ if is_forged() => Refusal::untrusted(format!(
                "The payload signature did not validate. If the master has a new key, remove {}",
                pin_path(identity.options()).display()
            )),
            Verdict::Pending => Refusal::Pending,
            Verdict::Rejected => Refusal::Rejected,
            Verdict::Full => Refusal::Full,
        })
    }
}

impl<'a> Attempt<'a> {
    fn new(identity: &'a Identity) -> Result<Self> {
        let options = identity.options();
        let (keys, trust, algorithms) = (own_keys(options)?, Trust::load(options)?, algorithms(options)?);
        let token = SecretKey::generate()?.text();
        let wrapped = trust.pinned.as_ref().map(|key| key.wrap(token.as_bytes(), algorithms.wrapping));
        let with_values = |names: Vec<String>| -> Dict {
            names.into_iter().map(|name| (Value::from(&name), identity.grains().get(&name))).collect()
        };
        let request = SignIn {
            id: identity.id().clone(),
            nonce: Nonce::generate()?,
            algorithms,
            public_pem: keys.public_pem.as_str().into(),
            token: wrapped.transpose()?.map(Into::into),
            autosign_grains: options.get(opt::AUTOSIGN_GRAINS).map(with_values),
            // A line brings only the jobs that the master's copy of grains and pillar selects, and
            // it has none of a minion that makes its own pillar.
            is_from_brine: options.get(opt::FILE_CLIENT) != "local",
        };
        Ok(Self { identity, keys, trust, token, request })
    }

    fn accept(&self, reply: &SignInReply, grant: &Grant, channel: &Arc<Channel>) -> Result<Session, Refusal> {
        let algorithms = self.request.algorithms;
        let master_key = PublicKey::from_pem(&grant.master_pem).map_err(Refusal::untrusted)?;
        if !reply.is_signed_by(&master_key) {
            return Err(Refusal::untrusted("The payload signature did not validate."));
        }
        self.trust.check(grant, &master_key, algorithms.signing)?;
        let (publish_key, request_key) = self.unwrap_keys(grant, &master_key).map_err(Refusal::untrusted)?;
        self.trust.pin(&grant.master_pem, &master_key).map_err(Refusal::Fatal)?;
        let signs = self.identity.options().get(opt::MINION_SIGN_MESSAGES);
        let mut sender = Sender::new(self.identity.id().clone(), &self.keys.private, algorithms, signs)
            .map_err(Refusal::Fatal)?;
        sender.is_with_brine = reply.is_from_brine && grant.session_key.is_some();
        Ok(Session {
            channel: channel.clone(),
            master_key,
            publish_key,
            publish_port: grant.publish_port,
            is_with_brine: sender.is_with_brine,
            host: channel.found(),
            request_key,
            own_key: self.keys.private.clone(),
            sender,
            algorithms,
        })
    }

    /// The publish key, and the key for requests.
    fn unwrap_keys(&self, grant: &Grant, master_key: &PublicKey) -> Result<(SecretKey, SecretKey)> {
        let (own, wrapping) = (&self.keys.private, self.request.algorithms.wrapping);
        let publish_key = own.unwrap_key(&grant.publish_key, wrapping)?;
        if !master_key.proves(publish_key.digest().as_bytes(), &grant.proof) {
            return Err(Error::value_error("The master did not prove that the publish key is its own"));
        }
        if self.trust.is_pinned(master_key) {
            let echoed = grant.token.as_ref().map(|token| own.unwrap(token, wrapping)).transpose()?;
            if !echoed.is_some_and(|echoed| same_secret(&echoed, self.token.as_bytes())) {
                return Err(Error::value_error("The master failed to decrypt the random minion token"));
            }
        }
        let request_key = match &grant.session_key {
            Some(wrapped) => own.unwrap_key(wrapped, wrapping)?,
            None => publish_key.clone(),
        };
        Ok((publish_key, request_key))
    }
}
