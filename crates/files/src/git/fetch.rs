//! Reaching a remote. Settings go to `git` after `--` or in its environment, never among its options.

use std::path::Path;

use brine_os::atomic;
use brine_os::process::Command;
use brine_value::{Error, Result};

use super::settings::Settings;

const CREDENTIAL_HELPER: &str =
    r#"!f() { test "$1" != get || printf 'username=%s\npassword=%s\n' "$BRINE_USER" "$BRINE_PASSWORD"; }; f"#;
const SSH_WITH_KEY: &str = r#"ssh -o IdentitiesOnly=yes -i "$BRINE_KEY""#;
/// It answers no other question, so an unknown host is refused.
const ASKPASS: &str =
    "#!/bin/sh\ncase $1 in 'Enter passphrase'*) printf '%s\\n' \"$BRINE_PASSPHRASE\" ;; *) exit 1 ;; esac\n";

pub(super) struct Origin {
    pub url: String,
    refspecs: Vec<String>,
    depth: u32,
    ssl_verify: bool,
    proxy: Option<String>,
    login: Option<(String, String)>,
    key: Option<String>,
    passphrase: Option<String>,
}

impl Origin {
    pub fn new(url: &str, settings: &Settings<'_>) -> Result<Self> {
        let is_odd = |text: &str| text.is_empty() || text.starts_with('-') || text.contains(char::is_control);
        if is_odd(url) {
            return Err(Error::value_error("this is not a URL"));
        }
        let refspecs = settings.words("refspecs");
        if refspecs.is_empty() || refspecs.iter().any(|refspec| is_odd(refspec)) {
            return Err(Error::value_error("refspecs must be like '+refs/heads/*:refs/remotes/origin/*'"));
        }
        let is_shallow = settings.text("provider").is_some_and(|name| name.eq_ignore_ascii_case("gitcli"));
        Ok(Self {
            url: url.into(),
            refspecs,
            depth: if is_shallow { settings.get("depth")? } else { 0 },
            ssl_verify: settings.switch("ssl_verify")?,
            proxy: settings.text("proxy"),
            login: login(url, settings)?,
            key: settings.text("privkey"),
            passphrase: settings.text("passphrase"),
        })
    }

    /// Equal for remotes that fetch the same things as the same user. A new password keeps the copy.
    pub fn identity(&self) -> String {
        let user = self.login.as_ref().map(|(user, _)| user.as_str());
        let (url, depth) = (without_password(&self.url), self.depth.to_string());
        let parts =
            [&*url, &self.refspecs.join(" "), &depth, user.unwrap_or(""), self.key.as_deref().unwrap_or("")];
        parts.join("\n")
    }

    /// Makes a fetch of `git`. `scratch` is a private folder.
    pub fn fetch(&self, mut git: Command, scratch: &Path) -> Result<Command> {
        git = git.envs([
            ("GIT_TERMINAL_PROMPT", "0"),
            ("GIT_ALLOW_PROTOCOL", "file:git:http:https:ssh"),
            ("GIT_HTTP_LOW_SPEED_LIMIT", "1"),
            ("GIT_HTTP_LOW_SPEED_TIME", "60"),
            ("SSH_ASKPASS", "false"),
            ("SSH_ASKPASS_REQUIRE", "force"),
        ]);
        if !self.ssl_verify {
            git = git.env("GIT_SSL_NO_VERIFY", "1");
        }
        if let Some(proxy) = &self.proxy {
            git = git.envs([("http_proxy", proxy), ("https_proxy", proxy)]);
        }
        if let Some((user, password)) = &self.login {
            // For this site alone, so that a redirect cannot carry the password off.
            let helper = format!("credential.{}.helper={CREDENTIAL_HELPER}", site(&self.url));
            git = git.args(["-c", "credential.helper=", "-c", &helper]);
            git = git.envs([("BRINE_USER", user), ("BRINE_PASSWORD", password)]);
        }
        if let Some(key) = &self.key {
            git = git.envs([("GIT_SSH_COMMAND", SSH_WITH_KEY), ("BRINE_KEY", key)]);
        }
        if let Some(passphrase) = &self.passphrase {
            let askpass = scratch.join("askpass");
            atomic::write(&askpass, ASKPASS, 0o700)?;
            git = git.env("SSH_ASKPASS", askpass).env("BRINE_PASSPHRASE", passphrase);
        }
        git = git.args(["-c", "gc.auto=0", "fetch", "--quiet", "--force", "--prune", "--no-tags"]);
        let depth = (self.depth > 0).then(|| format!("--depth={}", self.depth));
        Ok(git.args(depth).args(["--", &self.url]).args(&self.refspecs))
    }
}

fn login(url: &str, settings: &Settings<'_>) -> Result<Option<(String, String)>> {
    let starts =
        |scheme: &str| url.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme));
    let problem = match (settings.text("user"), settings.text("password")) {
        _ if !starts("http://") && !starts("https://") => return Ok(None),
        (None, None) => return Ok(None),
        (Some(user), Some(password)) if format!("{user}{password}").contains(char::is_control) => {
            "user and password cannot hold control characters"
        }
        (Some(_), Some(_)) if site(url).contains('=') => "this is not a URL",
        (Some(_), Some(_)) if starts("http://") && !settings.switch("insecure_auth")? => {
            "a password is not sent over plain HTTP unless insecure_auth is set"
        }
        (Some(user), Some(password)) => return Ok(Some((user, password))),
        _ => "user and password must be set together",
    };
    Err(Error::value_error(problem))
}

/// `scheme://host:port`.
fn site(url: &str) -> String {
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let authority = rest.split('/').next().unwrap_or_default();
    format!("{scheme}://{}", authority.rsplit('@').next().unwrap_or_default())
}

/// Text with the logins of its URLs hidden. Over HTTP a user name alone may be a token.
pub(super) fn without_password(text: &str) -> String {
    let mut pieces = text.split("://");
    let mut shown = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let authority = piece.split(['/', ' ', '\n']).next().unwrap_or_default();
        let is_secret = |at: &usize| !shown.ends_with("ssh") || authority[..*at].contains(':');
        match authority.rfind('@').filter(is_secret) {
            Some(at) => shown.extend(["://***", &piece[at..]]),
            None => shown.extend(["://", piece]),
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logins_are_hidden() {
        let text = "'https://ann:p@ss@host/a@b' or https://token@host or ssh://git@host/x";
        assert_eq!(without_password(text), "'https://***@host/a@b' or https://***@host or ssh://git@host/x");
        assert_eq!(site("https://ann@host:8/a"), "https://host:8");
    }
}
