//! Logging in and out. A session is the master's token, so it outlasts a restart of either daemon.

use brine_client::{Credentials, Publisher, Refusal};
use brine_config::Options;
use brine_value::{Dict, Result, Value, dict, list};
use brine_web::{Request, Response};

use crate::formats::respond;
use crate::lowstate::chunks;
use crate::{Api, Failure, Outcome};

const COOKIE: &str = "session_id";

fn unknown() -> Failure {
    Failure(401, "Could not authenticate using provided credentials".into())
}

/// The token, or else the password, that a chunk of lowstate carries.
pub(crate) fn credentials_in(low: &Dict) -> Outcome<Credentials> {
    match low.get_str("token") {
        Some(token) => Ok(Credentials::Token(token.to_string())),
        None => password_in(low),
    }
}

fn password_in(low: &Dict) -> Outcome<Credentials> {
    let text = |name| low.get(name).filter(|value| value.as_str().is_some() || value.as_i64().is_some());
    match ["eauth", "username", "password"].map(|name| text(name).map(|value| value.to_string())) {
        [Some(eauth), Some(username), Some(password)] => {
            Ok(Credentials::Password { eauth, username, password })
        }
        _ => Err(Failure(401, "No authentication credentials given".into())),
    }
}

impl Api {
    /// The token of the header or the cookie, once the master has said that it is good.
    pub(crate) fn session(&self, request: &Request) -> Outcome<Credentials> {
        let mut cookies =
            request.headers().filter(|(name, _)| *name == "cookie").flat_map(|(_, all)| all.split(';'));
        let in_cookie = || cookies.find_map(|cookie| cookie.trim().strip_prefix(COOKIE)?.strip_prefix('='));
        let token = request.header("x-auth-token").filter(|token| !token.is_empty()).or_else(in_cookie);
        let user = Credentials::Token(token.ok_or_else(|| Failure(401, "Please log in".into()))?.into());
        self.acting_as(request, &user, |options| Publisher::new(options).check_token())?;
        Ok(user)
    }

    /// The one way to the master. Every password passes `api_acl` and the limit on failures here.
    pub(crate) fn acting_as<T>(
        &self,
        request: &Request,
        user: &Credentials,
        ask: impl FnOnce(&Options) -> Result<T>,
    ) -> Outcome<T> {
        let Credentials::Password { username, .. } = user else {
            return Ok(ask(&user.attach(&self.options)?)?);
        };
        if self.failed_logins.is_spent(request.peer) {
            return Err(Failure(429, "Too many failed logins from this address".into()));
        }
        let outcome =
            self.settings.may_log_in(username, request.peer).then(|| ask(&user.attach(&self.options)?));
        match outcome {
            Some(Err(error)) if Refusal::of(&error) != Refusal::Unknown => Err(error.into()),
            Some(Ok(answer)) => Ok(answer),
            _ => {
                self.failed_logins.spend(request.peer);
                let name: String = username.chars().take(64).collect();
                tracing::warn!("Authentication failed for user {name:?} from IP {}", request.peer);
                Err(unknown())
            }
        }
    }

    fn make_token(&self, request: &Request, low: &Dict) -> Outcome<Dict> {
        self.acting_as(request, &password_in(low)?, |options| {
            Publisher::new(options).make_token(low.get("token_expire"))
        })
    }

    pub(crate) fn log_in(&self, request: &Request) -> Outcome<Response> {
        let token = self.make_token(request, chunks(request)?.first().ok_or_else(unknown)?)?;
        let mut rules: Vec<Value> = token.get("auth_list").unwrap_or_default().to()?;
        rules.sort_by_cached_key(|rule| (rule.as_str().is_none(), rule.to_string()));
        rules.dedup();
        let secret = token.get_str("token").unwrap_or_default();
        let session = dict! {
            "token" => &secret, "expire" => token.get("expire"), "start" => token.get("start"),
            "user" => token.get("name"), "eauth" => token.get("eauth"),
            "perms" => if rules.is_empty() { Value::from(Dict::new()) } else { rules.into() },
        };
        let time = |name| token.get(name).and_then(|time| time.as_f64()).unwrap_or_default();
        let cookie = self.cookie(&secret, (time("expire") - time("start")).round() as u64);
        Ok(respond(request, 200, dict! { "return" => list![session] })
            .with("x-auth-token", &secret)
            .with("set-cookie", &cookie))
    }

    pub(crate) fn log_out(&self, request: &Request) -> Outcome<Response> {
        self.acting_as(request, &self.session(request)?, |options| Publisher::new(options).drop_token())?;
        Ok(respond(request, 200, dict! { "return" => "Your token has been cleared" })
            .with("set-cookie", &self.cookie("", 0)))
    }

    pub(crate) fn tokens(&self, request: &Request) -> Outcome<Response> {
        let tokens =
            chunks(request)?.iter().map(|low| self.make_token(request, low)).collect::<Outcome<Vec<_>>>()?;
        tokens.iter().for_each(|token| drop(token.remove("auth_list")));
        Ok(respond(request, 200, tokens))
    }

    fn cookie(&self, value: &str, seconds: u64) -> String {
        let secure = if self.settings.has_tls() { "; Secure" } else { "" };
        format!("{COOKIE}={value}; Max-Age={seconds}; Path=/; HttpOnly; SameSite=Lax{secure}")
    }
}
