//! A `known_hosts` file. `ssh-keygen` reads and rewrites a private copy, never a user's own file.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::Path;

use brine_os::accounts::User;
use brine_value::{Error, Result, Value, dict};

use super::key_file::{KeyFile, append_line, lines};
use super::{Fingerprints, is_base64, key_type};
use crate::file::path::At;
use crate::tool::Program;

const PACKAGE: &str = "the OpenSSH client";
const DEFAULT_PORT: u16 = 22;
/// How often a host that says nothing at all is asked.
const SCAN_ATTEMPTS: usize = 5;

#[derive(Clone)]
pub struct HostKey {
    pub hostname: String,
    pub enc: String,
    pub key: String,
    /// `None` for a key that was given rather than found, or that is not base64.
    pub fingerprint: Option<String>,
    /// Where the name does not hold it already.
    port: Option<u16>,
}

impl HostKey {
    /// A line that starts with `@` revokes a key or names an authority, and so is no host's key.
    fn parse(line: &str, fingerprints: &Fingerprints) -> Option<Self> {
        let mut words = line.split_whitespace().map(str::to_owned);
        let (hostname, enc) = (words.next().filter(|host| !host.starts_with(['#', '@']))?, words.next()?);
        let key = words.next()?;
        let fingerprint = is_base64(&key).then(|| fingerprints.of(&key).ok()).flatten();
        Some(Self { fingerprint, hostname, enc, key, port: None })
    }

    fn is_of_type(&self, enc: Option<&str>) -> bool {
        enc.is_none_or(|list| {
            list.split(',')
                .any(|enc| self.enc.starts_with(enc) || key_type(enc).is_ok_and(|it| it == self.enc))
        })
    }
}

/// A list, or `None` in place of an empty one.
pub fn describe(keys: &[HostKey]) -> Value {
    let describe = |key: &HostKey| {
        let about = dict! { "hostname" => &key.hostname, "key" => &key.key, "enc" => &key.enc };
        key.fingerprint.iter().for_each(|fingerprint| drop(about.insert("fingerprint", fingerprint)));
        key.port.iter().for_each(|port| drop(about.insert("port", *port)));
        about
    };
    Some(keys.iter().map(describe).collect::<Vec<_>>()).filter(|keys| !keys.is_empty()).into()
}

#[derive(Clone, Copy)]
pub struct Host<'a> {
    pub name: &'a str,
    pub port: Option<u16>,
}

impl Host<'_> {
    fn unusual_port(self) -> Option<u16> {
        self.port.filter(|port| ![0, DEFAULT_PORT].contains(port))
    }

    /// As `known_hosts` spells it.
    fn pattern(self) -> String {
        self.unusual_port().map_or_else(|| self.name.to_owned(), |port| format!("[{}]:{port}", self.name))
    }

    pub fn scan(
        self,
        enc: Option<&str>,
        hash: bool,
        timeout: u32,
        prints: &Fingerprints,
    ) -> Result<Vec<HostKey>> {
        for _ in 0..SCAN_ATTEMPTS {
            let tool =
                Program("ssh-keyscan", PACKAGE).tool()?.option("-p", self.unusual_port()).option("-t", enc);
            let ran = tool.flag("-H", hash).option("-T", Some(timeout)).operand(self.name).run()?;
            if !ran.complaint().is_empty() {
                return Ok(ran.stdout.lines().filter_map(|line| HostKey::parse(line, prints)).collect());
            }
        }
        Ok(Vec::new())
    }
}

/// What a host's entry should be. Without a `key`, the host is asked.
pub struct Wanted<'a> {
    pub host: Host<'a>,
    pub key: Option<&'a str>,
    pub fingerprint: Option<&'a str>,
    pub enc: Option<&'a str>,
    pub hash: bool,
    pub timeout: u32,
    pub fingerprints: &'a Fingerprints,
}

impl Wanted<'_> {
    pub fn is_among(&self, known: &[HostKey]) -> bool {
        let has_key = |key| known.iter().any(|it| it.key == key && it.is_of_type(self.enc));
        let has_print = |print| known.iter().any(|it| it.fingerprint.as_deref() == Some(print));
        !known.is_empty() && self.key.is_none_or(has_key) && self.fingerprint.is_none_or(has_print)
    }

    fn obtain(&self) -> Result<Vec<HostKey>> {
        if let Some(key) = self.key {
            let enc = self.enc.ok_or_else(|| Error::invocation(NEEDS_ENC))?;
            let is_word = |word: &str| !word.is_empty() && !word.contains(char::is_whitespace);
            if ![self.host.name, enc, key].into_iter().all(is_word) {
                return Err(Error::invocation("The host, the key and its type must be single words"));
            }
            if !is_base64(key) {
                tracing::warn!("The key for {} is not base64, so ssh will ignore it", self.host.name);
            }
            let (hostname, enc) = (self.host.name.to_owned(), key_type(enc).unwrap_or(enc).to_owned());
            let port = self.host.unusual_port();
            return Ok(vec![HostKey { hostname, enc, key: key.to_owned(), fingerprint: None, port }]);
        }
        match self.host.scan(self.enc, self.hash, self.timeout, self.fingerprints)? {
            keys if keys.is_empty() => Err(Error::execution("Unable to receive remote host keys")),
            keys if self.is_among(&keys) => Ok(keys),
            _ => Err(Error::execution(
                "Remote host public keys found but none of their fingerprints match the one you have provided",
            )),
        }
    }
}

pub const NEEDS_ENC: &str = r#"Required argument "enc" if using "key" argument."#;

pub enum Outcome {
    Exists(Vec<String>),
    Updated { old: Vec<HostKey>, new: Vec<HostKey> },
}

pub fn default_config(user: Option<&str>) -> &'static str {
    if user.is_some() { ".ssh/known_hosts" } else { "/etc/ssh/ssh_known_hosts" }
}

pub struct KnownHosts(pub(super) KeyFile);

impl KnownHosts {
    pub fn locate(user: Option<&str>, config: Option<&str>) -> Result<Self> {
        let user = user.filter(|user| !user.is_empty());
        let config = Path::new(config.filter(|config| !config.is_empty()).unwrap_or(default_config(user)));
        let unknown = |user| Error::execution(format!("User {user} does not exist"));
        let owner = user.map(|user| User::by_name(user).ok_or_else(|| unknown(user))).transpose()?;
        let path = match &owner {
            Some(owner) => owner.home.join(config),
            None if config.is_absolute() => config.to_owned(),
            None => return Err(Error::execution("Cannot determine absolute path to file.")),
        };
        Ok(Self(KeyFile { path, owner }))
    }

    pub fn entries(&self, host: Host<'_>, fingerprints: &Fingerprints) -> Result<Vec<HostKey>> {
        let found = self.find(&mut self.0.read()?.unwrap_or_default(), host, fingerprints)?;
        Ok(found.into_iter().map(|(_, key)| key).collect())
    }

    pub fn set(&self, wanted: &Wanted<'_>) -> Result<Outcome> {
        if wanted.hash && wanted.host.unusual_port().is_some() {
            let why = "argument port can not be used in conjunction with argument hash_known_hosts";
            return Err(Error::invocation(why));
        }
        let old = self.entries(wanted.host, wanted.fingerprints)?;
        let stored: Vec<_> =
            old.iter().filter(|it| it.is_of_type(wanted.enc)).map(|it| it.key.clone()).collect();
        let is_pinned = wanted.key.or(wanted.fingerprint).is_some();
        if is_pinned && wanted.is_among(&old) {
            return Ok(Outcome::Exists(stored));
        }
        let new = wanted.obtain()?;
        if new.iter().map(|it| &it.key).collect::<BTreeSet<_>>() == stored.iter().collect() {
            return Ok(Outcome::Exists(stored));
        }
        self.0.edit(|contents| self.put(contents, wanted, &new))?;
        Ok(Outcome::Updated { old, new })
    }

    fn put(&self, contents: &mut Vec<u8>, wanted: &Wanted<'_>, keys: &[HostKey]) -> Result<()> {
        let found = self.find(contents, wanted.host, wanted.fingerprints)?.into_iter();
        let stale: HashSet<_> =
            found.filter(|(_, key)| key.is_of_type(wanted.enc)).map(|(line, _)| line).collect();
        let kept = lines(contents).zip(1..).filter(|(_, number)| !stale.contains(number));
        *contents = kept.flat_map(|(line, _)| line).copied().collect();
        for HostKey { hostname, enc, key, .. } in keys {
            let host = if wanted.key.is_some() { &wanted.host.pattern() } else { hostname };
            append_line(contents, &format!("{host} {enc} {key}"));
        }
        if wanted.hash && wanted.key.is_some() {
            self.rewrite(contents, &["-H"])?;
        }
        Ok(())
    }

    /// Returns what `ssh-keygen` said.
    pub fn remove(&self, host: Host<'_>) -> Result<String> {
        self.edit_existing(&["-R", &host.pattern()])
    }

    /// Returns what `ssh-keygen` said.
    pub fn hash(&self) -> Result<String> {
        self.edit_existing(&["-H"])
    }

    fn edit_existing(&self, arguments: &[&str]) -> Result<String> {
        if self.0.read()?.is_none() {
            return Err(Error::execution(format!(
                "Known hosts file {} does not exist",
                self.0.path.display()
            )));
        }
        self.0.edit(|contents| self.rewrite(contents, arguments))
    }

    /// Keeps the former contents in a file that ends in `.old`, as `ssh-keygen` says it does.
    fn rewrite(&self, contents: &mut Vec<u8>, arguments: &[&str]) -> Result<String> {
        let former = contents.clone();
        let said = self.keygen(contents, arguments)?;
        if *contents != former {
            self.0.save_beside(".old", &former)?;
        }
        Ok(said)
    }

    /// A host's keys, each with the number of its line.
    fn find(
        &self,
        contents: &mut Vec<u8>,
        host: Host<'_>,
        prints: &Fingerprints,
    ) -> Result<Vec<(usize, HostKey)>> {
        if contents.is_empty() {
            return Ok(Vec::new());
        }
        let said = self.keygen(contents, &["-F", &host.pattern()])?;
        let found = |(heading, line): (&str, &str)| {
            let number = heading.strip_prefix("# Host ")?.rsplit_once(": line ")?.1.trim().parse().ok()?;
            Some((number, HostKey::parse(line, prints)?))
        };
        Ok(said.lines().zip(said.lines().skip(1)).filter_map(found).collect())
    }

    /// Runs `ssh-keygen` on a copy of `contents`, which become what it leaves there.
    fn keygen(&self, contents: &mut Vec<u8>, arguments: &[&str]) -> Result<String> {
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let folder = tempfile::Builder::new().permissions(private).tempdir().at(std::env::temp_dir())?;
        let copy = folder.path().join("known_hosts");
        fs::write(&copy, &contents).at(&copy)?;
        let tool = Program("ssh-keygen", PACKAGE).tool()?;
        let mut ran = tool.args(arguments).arg("-f").arg(&copy).merged(true).run()?;
        ran.stdout = ran.stdout.replace(&*copy.to_string_lossy(), &self.0.path.to_string_lossy());
        // Finding nothing is no failure.
        let said = if arguments.first() == Some(&"-F") && ran.code == 1 { ran.stdout } else { ran.output()? };
        *contents = fs::read(&copy).at(&copy)?;
        Ok(said)
    }
}
