//! `-a`, `-T` and `~/.salt_token`.

use std::io::{self, IsTerminal, Write};

use brine_client::{Credentials, Publisher};
use brine_config::{Options, opt};
use brine_os::{accounts, atomic};
use brine_value::{Error, Result};
use clap::Args;
use nix::sys::termios::{LocalFlags, SetArg, tcgetattr, tcsetattr};

#[derive(Args)]
pub struct LoginFlags {
    /// Log in through pam, file or sharedsecret
    #[arg(short = 'a', long = "auth", aliases = ["eauth", "external-auth"], value_name = "SYSTEM")]
    eauth: Option<String>,
    /// Keep a token, so that later commands need no password
    #[arg(short = 'T', long, requires = "eauth")]
    make_token: bool,
    /// Asked for if it is not given
    #[arg(long, requires = "eauth")]
    username: Option<String>,
    /// Asked for if it is not given; other users can see a command line
    #[arg(long, requires = "eauth")]
    password: Option<String>,
}

impl LoginFlags {
    pub fn is_asked_for(&self) -> bool {
        self.eauth.is_some()
    }

    /// Options that act as the user who logs in. `None` if the caller goes by their local key.
    pub fn log_in(&self, options: &Options) -> Result<Option<Options>> {
        let path =
            accounts::expand_user(&options.get(opt::TOKEN_FILE).unwrap_or_else(|| "~/.salt_token".into()));
        let kept = || {
            let token = Credentials::Token(std::fs::read_to_string(&path).ok()?.trim().into())
                .attach(options)
                .ok()?;
            let holder = Publisher::new(&token).check_token().ok()?;
            let fits = |given: &Option<String>, name| {
                given.is_none() || given.as_deref() == holder.get_str(name).as_deref()
            };
            (fits(&self.eauth, "eauth") && fits(&self.username, "name")).then_some(token)
        };
        let Some(eauth) = self.eauth.clone() else {
            return Ok(if Publisher::new(options).has_key() { None } else { kept() });
        };
        if let Some(token) = (self.password.is_none() && !self.make_token).then(kept).flatten() {
            return Ok(Some(token));
        }
        let username = self.username.clone().map_or_else(|| ask("username: ", false), Ok)?;
        let username = if username.is_empty() { accounts::current_user_name() } else { username };
        let password = self.password.clone().map_or_else(|| ask("password: ", true), Ok)?;
        let with_password = Credentials::Password { eauth, username, password }.attach(options)?;
        if !self.make_token {
            return Ok(Some(with_password));
        }
        let token = Publisher::new(&with_password).make_token(None)?.get_str("token").unwrap_or_default();
        atomic::write(&path, &*token, 0o600)?;
        Credentials::Token(token.to_string()).attach(options).map(Some)
    }
}

fn ask(prompt: &str, is_secret: bool) -> Result<String> {
    let (input, mut line) = (io::stdin(), String::new());
    let before = (is_secret && input.is_terminal()).then(|| tcgetattr(&input).ok()).flatten();
    if let Some(mut silent) = before.clone() {
        // Without ISIG, Ctrl-C cannot end the command and leave the terminal silent.
        silent.local_flags.remove(LocalFlags::ECHO | LocalFlags::ISIG);
        silent.local_flags.insert(LocalFlags::ECHONL);
        let _ = tcsetattr(&input, SetArg::TCSANOW, &silent);
    }
    let _ = write!(io::stderr(), "{prompt}");
    let read = input.read_line(&mut line);
    if let Some(before) = before {
        let _ = tcsetattr(&input, SetArg::TCSANOW, &before);
    }
    match read.map_err(|error| Error::io(&error, "standard input"))? {
        1.. if !line.contains('\x03') => Ok(line.trim_end_matches(['\r', '\n']).into()),
        _ => Err(Error::execution("ERROR: Authentication failed")),
    }
}
