//! Clients that bring a password or a token, and runner and wheel calls from any client.

mod file;
mod functions;
mod tokens;
pub(crate) mod users;

use std::sync::Arc;
use std::time::Duration;

use brine_config::{Options, opt};
use brine_store::postgres::is_away;
use brine_value::{Dict, Result, Str, Value};
use brine_wire::msgpack::pack;
pub use tokens::token_files;
use tokens::{Token, Tokens};
use tokio::sync::Semaphore;
use tokio::time::Instant;
use users::Users;

use crate::clients::{self, Client, refusal};
use crate::log::throttled;
use crate::master::Master;
use crate::pool::Pool;

/// How many passwords are checked at once.
const CHECKS: usize = 16;
/// No refusal of a password comes sooner, so that its timing does not say why.
const REFUSAL_DELAY: Duration = Duration::from_secs(1);

pub(crate) struct External {
    users: Users,
    tokens: Tokens,
    checks: Pool,
    running: Arc<Semaphore>,
}

impl External {
    pub(crate) fn new(options: &Options) -> Result<Self> {
        Ok(Self {
            users: Users::new(options)?,
            tokens: Tokens::new(options)?,
            checks: Pool::new(CHECKS),
            running: Arc::new(Semaphore::new(functions::MOST_AT_ONCE)),
        })
    }

    /// A token counts only while the configuration still lists its user.
    fn holder(&self, secret: Option<Str>) -> Result<Option<(Token, Client)>> {
        let token = secret.map_or(Ok(None), |secret| self.tokens.get(&secret))?;
        Ok(token.and_then(|token| self.users.client(&token.eauth, &token.name).map(|client| (token, client))))
    }

    /// What Salt gives for a token, and the user's rules.
    fn describe(&self, token: &Token, secret: &str) -> Value {
        let shown = token.to_dict();
        shown.insert("token", secret);
        shown.update(&self.users.describe(&token.eauth, &token.name));
        shown.into()
    }
}

/// The part of a request that holds a token or a password. Salt puts those of a job in `kwargs`.
fn proof(load: &Dict) -> Option<Dict> {
    let places = [Some(load.clone()), load.get_dict("kwargs")];
    places.into_iter().flatten().find(|place| place.contains("token") || place.contains("eauth"))
}

pub(crate) fn handles(command: &str, load: &Dict) -> bool {
    matches!(command, "runner" | "wheel" | "mk_token" | "get_token" | "_brine_drop_token")
        || proof(load).is_some()
}

pub(crate) async fn answer(master: &Arc<Master>, command: Str, load: Dict) -> Result<Vec<u8>> {
    let shared = master.clone();
    let reply = match &*command {
        "mk_token" => match check_password(master, &load).await? {
            Some((eauth, client)) => {
                master.pools.clients.run(move || grant(&shared, eauth, client, &load)).await?
            }
            None => "".into(),
        },
        "get_token" => {
            let look = move || {
                let (external, secret) = (&shared.external, load.get_str("token"));
                let found = external.holder(secret.clone())?.zip(secret);
                Ok(found.map_or(false.into(), |((token, _), secret)| external.describe(&token, &secret)))
            };
            master.pools.clients.run(look).await?
        }
        "_brine_drop_token" => {
            let secret = load.get_str("token").unwrap_or_default();
            master.pools.clients.run(move || shared.external.tokens.remove(&secret)).await?.into()
        }
        _ => match identify(master, &load).await? {
            None => refusal("AuthenticationError", "Authentication error occurred."),
            Some(client) if matches!(&*command, "runner" | "wheel") => {
                functions::run(master, &client, &command, &load).await
            }
            Some(client) => {
                master
                    .pools
                    .clients
                    .run(move || Ok(clients::answer(&shared, &command, &load, Some(client))))
                    .await?
            }
        },
    };
    pack(&reply)
}

/// A request that brings a token or a password is judged by that alone, never by its key.
async fn identify(master: &Arc<Master>, load: &Dict) -> Result<Option<Client>> {
    let Some(proof) = proof(load) else { return Ok(master.clients.identify(load)) };
    if !proof.contains("token") {
        return Ok(check_password(master, &proof).await?.map(|(_, client)| client));
    }
    let shared = master.clone();
    let holder = master.pools.clients.run(move || shared.external.holder(proof.get_str("token"))).await?;
    if holder.is_none() {
        throttled!(warn, "Authentication failure of type \"token\" occurred.");
    }
    Ok(holder.map(|(_, client)| client))
}

async fn check_password(master: &Arc<Master>, proof: &Dict) -> Result<Option<(String, Client)>> {
    let (began, shared) = (Instant::now(), master.clone());
    let text = |name| proof.get(name).filter(|value| value.as_str().is_some() || value.as_i64().is_some());
    let [eauth, name, password] =
        ["eauth", "username", "password"].map(|name| text(name).map(|value| value.to_string()));
    let check = move || {
        let (eauth, name) = (eauth.unwrap_or_default(), name.unwrap_or_default());
        let checked = shared.external.users.check(&eauth, &name, &password.unwrap_or_default());
        let refused = |why: &_| {
            throttled!(warn, "Authentication failure of type \"eauth\" occurred for user {name}: {why}")
        };
        Ok(checked.inspect_err(refused).ok().map(|client| (eauth, client)))
    };
    let client = master.external.checks.run(check).await?;
    master
        .metrics
        .count("brine_logins_total", &[("result", if client.is_some() { "success" } else { "refused" })]);
    if client.is_none() {
        tokio::time::sleep_until(began + REFUSAL_DELAY).await;
    }
    Ok(client)
}

fn grant(master: &Master, eauth: String, client: Client, load: &Dict) -> Result<Value> {
    let may_choose = match master.options.get(opt::TOKEN_EXPIRE_USER_OVERRIDE) {
        Value::Dict(users) => users
            .get(&eauth)
            .and_then(|names| names.to::<Vec<String>>().ok())
            .is_some_and(|names| names.contains(&client.name)),
        everyone => everyone.as_bool() == Some(true),
    };
    let chosen = load.get("token_expire").filter(|_| may_choose).and_then(|seconds| seconds.to().ok());
    let token =
        Token::new(eauth, client.name, chosen.unwrap_or_else(|| master.options.get(opt::TOKEN_EXPIRE)));
    match master.external.tokens.add(&token) {
        Ok(secret) => Ok(master.external.describe(&token, &secret)),
        Err(error) if is_away(&error) => Err(error),
        Err(error) => {
            throttled!(error, "Could not store a token for {}: {error}", token.name);
            Ok("".into())
        }
    }
}
