//! The `file` provider: text, htpasswd and htdigest files. The file is read at each login.

use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use brine_os::digest::Algorithm;
use brine_value::{Dict, Error, Result, Value};

use super::users::same_text;

const SETTINGS: [&str; 7] =
    ["filename", "filetype", "hashtype", "field_separator", "username_field", "password_field", "realm"];

pub(super) struct PasswordFile {
    path: PathBuf,
    format: Format,
}

enum Format {
    Text { separator: String, name_at: usize, password_at: usize, hash: Option<Algorithm> },
    Htpasswd,
    Htdigest { realm: String },
}

impl PasswordFile {
    pub(super) fn new(settings: &Dict) -> Result<Self> {
        if let Some(unknown) =
            settings.keys().iter().find(|key| !SETTINGS.iter().any(|known| **key == *known))
        {
            return Err(Error::value_error(format!("there is no setting '^{unknown}'")));
        }
        let text = |name: &str| settings.get(name).filter(Value::is_truthy).map(|value| value.to_string());
        let needed =
            |name: &str| text(name).ok_or_else(|| Error::value_error(format!("'^{name}' must be set")));
        let index = |name: &str, usual: usize| {
            let number = settings.get(name).map_or(Some(usual), |number| number.to_string().parse().ok());
            number
                .and_then(|number| number.checked_sub(1))
                .ok_or_else(|| Error::value_error(format!("'^{name}' counts from 1")))
        };
        let format = match text("filetype").as_deref().unwrap_or("text") {
            "text" => Format::Text {
                separator: text("field_separator").unwrap_or_else(|| ":".into()),
                name_at: index("username_field", 1)?,
                password_at: index("password_field", 2)?,
                hash: text("hashtype")
                    .filter(|name| name != "plaintext")
                    .map(|name| Algorithm::new(&name))
                    .transpose()?,
            },
            "htpasswd" => Format::Htpasswd,
            "htdigest" => Format::Htdigest { realm: needed("realm")? },
            other => {
                return Err(Error::value_error(format!(
                    "'^filetype' is '{other}', not text, htpasswd or htdigest"
                )));
            }
        };
        Ok(Self { path: needed("filename")?.into(), format })
    }

    pub(super) fn check(&self, name: &str, password: &str) -> Result<bool> {
        let text = std::fs::read_to_string(&self.path).map_err(|error| Error::io(&error, &self.path))?;
        Ok(self.format.check(&text, name, password))
    }
}

impl Format {
    /// The first line that names the user decides.
    fn check(&self, text: &str, name: &str, password: &str) -> bool {
        let judge = |line: &str| match self {
            Self::Text { separator, name_at, password_at, hash } => {
                let fields: Vec<_> = line.split(separator.as_str()).collect();
                let given = hash.map_or_else(|| password.into(), |hash| hash.hex(password.as_bytes()));
                (*fields.get(*name_at)? == name)
                    .then(|| fields.get(*password_at).is_some_and(|kept| same_text(kept, &given)))
            }
            Self::Htpasswd => line
                .split_once(':')
                .filter(|(user, _)| *user == name)
                .map(|(_, kept)| fits_hash(kept, password)),
            Self::Htdigest { realm } => {
                let kept = line.strip_prefix(&format!("{name}:{realm}:"))?;
                Some(same_text(kept, &Algorithm::Md5.hex(format!("{name}:{realm}:{password}").as_bytes())))
            }
        };
        text.lines().map(str::trim).filter(|line| !line.starts_with('#')).find_map(judge).unwrap_or(false)
    }
}

/// A hash of an unknown kind fits nothing: it is never taken for the password itself.
fn fits_hash(kept: &str, password: &str) -> bool {
    if let Some(digest) = kept.strip_prefix("{SHA}") {
        same_text(digest, &BASE64_STANDARD.encode(Algorithm::Sha1.digest(password.as_bytes())))
    } else if let Some((salt, digest)) = kept.strip_prefix("$apr1$").and_then(|rest| rest.split_once('$')) {
        same_text(digest, &apr1(password.as_bytes(), salt.as_bytes()))
    } else {
        kept.is_ascii() && pwhash::unix::verify(password, kept)
    }
}

/// What `htpasswd` writes by default: MD5-crypt under another name, which `pwhash` cannot be given.
fn apr1(password: &[u8], salt: &[u8]) -> String {
    const DIGITS: &[u8; 64] = b"./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    let md5 = |parts: &[&[u8]]| Algorithm::Md5.digest(&parts.concat());
    let filler: Vec<_> = md5(&[password, salt, password]).into_iter().cycle().take(password.len()).collect();
    let bits =
        std::iter::successors(Some(password.len()), |left| Some(left >> 1)).take_while(|left| *left > 0);
    let bits: Vec<_> = bits.map(|left| if left & 1 == 1 { 0 } else { password[0] }).collect();
    let digest = (0..1000).fold(md5(&[password, b"$apr1$", salt, &filler, &bits]), |last, round| {
        let (first, second) = if round % 2 == 1 { (password, &last[..]) } else { (&last[..], password) };
        md5(&[
            first,
            if round % 3 == 0 { b"" } else { salt },
            if round % 7 == 0 { b"" } else { password },
            second,
        ])
    });
    let groups: [&[usize]; 6] = [&[0, 6, 12], &[1, 7, 13], &[2, 8, 14], &[3, 9, 15], &[4, 10, 5], &[11]];
    let digits = groups.iter().flat_map(|group| {
        let number = group.iter().fold(0usize, |number, index| number << 8 | usize::from(digest[*index]));
        (0..=group.len()).map(move |place| char::from(DIGITS[(number >> (6 * place)) & 63]))
    });
    digits.collect()
}

#[cfg(test)]
mod tests {
    use brine_value::dict;

    use super::*;

    /// The salted hashes are from `openssl passwd`, and those of bcrypt from libxcrypt.
    #[test]
    fn each_format_takes_the_right_password_only() {
        let htpasswd = || dict! { "filetype" => "htpasswd" };
        for (settings, line) in [
            (dict! {}, "ann:secret"),
            (
                dict! { "field_separator" => "|", "username_field" => 3, "password_field" => 1 },
                "secret|x|ann",
            ),
            (dict! { "hashtype" => "md5" }, "ann:5ebe2294ecd0e0f08eab7690d2a6ee69"),
            (htpasswd(), "ann:$apr1$abcdefgh$h9FWgUz3n9YxylKLlR5SQ/"),
            (htpasswd(), "ann:$5$abcd$BgCbKzckrgGdFcL/gWllSOkKJCXQV5rwJeTh9xnsJ1D"),
            (htpasswd(), "ann:$2y$04$abcdefghijklmnopqrstuu2r9OfJnfCsdneAXAGHnS4UpFFP8WIrW"),
            (htpasswd(), "ann:$2b$04$ABCDEFGHIJKLMNOPQRSTUux/yVoHLb2P5.QxxfIdIyVUJvRQqUe5S"),
            (htpasswd(), "ann:{SHA}5en6G6MezRroT3XKqkdPOmY/BfQ="),
            (
                dict! { "filetype" => "htdigest", "realm" => "salt" },
                "ann:other:0\nann:salt:775ff09ab91b80ee0745e402795ed280",
            ),
        ] {
            settings.insert("filename", "users");
            let (format, text) =
                (PasswordFile::new(&settings).unwrap().format, format!("\n#bob:secret\n{line}\n"));
            assert!(format.check(&text, "ann", "secret"), "{line}");
            let kept = line.rsplit(':').next().filter(|kept| *kept != "secret").unwrap_or("");
            for (name, password) in [("ann", "secreT"), ("ann", kept), ("bob", "secret"), ("#bob", "secret")]
            {
                assert!(!format.check(&text, name, password), "{line}: {name} {password}");
            }
        }
        assert!(["", "!", "*", "$9$x", "$2y$", "$6$", "é"].iter().all(|kept| !fits_hash(kept, kept)));
    }
}
