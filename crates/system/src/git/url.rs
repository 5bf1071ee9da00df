//! Credentials in the address of a repository.

use brine_job::Parameters;
use brine_value::{Error, Result};

#[derive(Parameters)]
pub struct Login {
    pub https_user: Option<String>,
    pub https_pass: Option<String>,
}

impl Login {
    pub fn add_to(&self, url: &str) -> Result<String> {
        if self.https_user.is_none() && self.https_pass.is_none() {
            return Ok(url.to_owned());
        }
        let Some((_, rest)) =
            url.split_once("://").filter(|(scheme, _)| scheme.eq_ignore_ascii_case("https"))
        else {
            return Err(Error::invocation("Basic Auth only supported for HTTPS"));
        };
        let user = escape(self.https_user.as_deref().unwrap_or_default());
        let password = self.https_pass.as_ref().map(|password| format!(":{}", escape(password)));
        Ok(format!("https://{user}{}@{rest}", password.unwrap_or_default()))
    }
}

fn escape(text: &str) -> String {
    let escape_byte = |byte: u8| match byte {
        b'-' | b'.' | b'_' | b'~' => char::from(byte).to_string(),
        _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    text.bytes().map(escape_byte).collect()
}

/// Hides the login of every web address in `text`. It goes by the last `@` of a word, since a
/// password that was not escaped may hold `/` or `@`.
pub fn redact(text: &str) -> String {
    let redact_word = |word: &str| {
        let is_web = |start: &str| start.to_ascii_lowercase().trim_end_matches('s').ends_with("http");
        let (start, rest) = word.split_once("://").filter(|(start, _)| is_web(start))?;
        rest.rsplit_once('@').map(|(_, place)| format!("{start}://<redacted>@{place}"))
    };
    let words = text.split_inclusive(char::is_whitespace);
    words.map(|word| redact_word(word).unwrap_or_else(|| word.to_owned())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_is_escaped_and_then_hidden() {
        let login = Login { https_user: Some("a@b".into()), https_pass: Some("p/ é".into()) };
        let url = login.add_to("https://host/repo").unwrap();
        assert_eq!(url, "https://a%40b:p%2F%20%C3%A9@host/repo");
        assert_eq!(
            redact(&format!("'{url}' HTTP://u:a/b@c@host ssh://git@host")),
            "'https://<redacted>@host/repo' HTTP://<redacted>@host ssh://git@host"
        );
        assert!(login.add_to("http://host/repo").is_err());
    }
}
