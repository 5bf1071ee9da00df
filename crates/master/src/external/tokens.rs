//! Tokens: a JSON file for each, named by its digest, so that reading the folder lets nobody in.

use std::fs::{self, DirBuilder};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use brine_os::atomic;
use brine_text::json;
use brine_value::{Dict, Error, Result, dict};
use brine_wire::crypto::{SecretKey, sha256_hex};
use parking_lot::Mutex;

const FORMAT: i64 = 1;
const EXTENSION: &str = "token";
const MOST_TOKENS: usize = 100_000;
/// Expired tokens are removed at the first login after this long.
const BETWEEN_SWEEPS: Duration = Duration::from_secs(600);

pub(super) struct Token {
    pub(super) eauth: String,
    pub(super) name: String,
    start: f64,
    expire: f64,
}

impl Token {
    pub(super) fn new(eauth: String, name: String, lifetime: Duration) -> Self {
        let start = now();
        Self { eauth, name, start, expire: start + lifetime.as_secs_f64() }
    }

    pub(super) fn to_dict(&self) -> Dict {
        dict! { "start" => self.start, "expire" => self.expire, "name" => &self.name, "eauth" => &self.eauth }
    }

    /// `None` also for a format that a later release wrote.
    fn read(path: &Path) -> Option<Self> {
        let kept = json::parse(&fs::read_to_string(path).ok()?).ok()?;
        kept.get("format").filter(|format| format.as_i64() == Some(FORMAT))?;
        let (text, time) = (|name| kept.get(name)?.to().ok(), |name| kept.get(name)?.as_f64());
        Some(Self {
            eauth: text("eauth")?,
            name: text("name")?,
            start: time("start")?,
            expire: time("expire")?,
        })
    }
}

fn now() -> f64 {
    jiff::Timestamp::now().as_duration().as_secs_f64()
}

pub(super) struct Tokens {
    folder: PathBuf,
    /// When the last sweep was, and how many tokens there may be by now.
    census: Mutex<Option<(Instant, usize)>>,
}

impl Tokens {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self { folder, census: Mutex::default() }
    }

    fn path(&self, secret: &str) -> PathBuf {
        self.folder.join(sha256_hex(secret.as_bytes())).with_extension(EXTENSION)
    }

    /// Gives the secret, which is kept nowhere.
    pub(super) fn add(&self, token: &Token) -> Result<String> {
        self.make_room()?;
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&self.folder);
        made.map_err(|error| Error::io(&error, &self.folder))?;
        let (secret, kept) = (sha256_hex(SecretKey::generate()?.text().as_bytes()), token.to_dict());
        kept.insert("format", FORMAT);
        atomic::write(self.path(&secret), json::dump(&kept.into(), &json::Style::default())?, 0o600)
            .map(|()| secret)
    }

    pub(super) fn get(&self, secret: &str) -> Option<Token> {
        Token::read(&self.path(secret)).filter(|token| token.expire > now())
    }

    /// Whether there was one.
    pub(super) fn remove(&self, secret: &str) -> Result<bool> {
        match fs::remove_file(self.path(secret)) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(Error::io(&error, &self.folder)),
            removed => Ok(removed.is_ok()),
        }
    }

    fn make_room(&self) -> Result<()> {
        let mut census = self.census.lock();
        let recent = census.filter(|(swept, _)| swept.elapsed() < BETWEEN_SWEEPS);
        let (_, count) = census.insert(recent.unwrap_or_else(|| (Instant::now(), self.sweep())));
        if *count >= MOST_TOKENS {
            return Err(Error::limit(format!("there are {MOST_TOKENS} tokens already")));
        }
        *count += 1;
        Ok(())
    }

    /// Gives how many are left.
    fn sweep(&self) -> usize {
        let files = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let is_removed = |path: &Path| {
            Token::read(path).is_some_and(|token| token.expire <= now()) && fs::remove_file(path).is_ok()
        };
        files.filter(|path| path.extension().is_some_and(|end| end == EXTENSION) && !is_removed(path)).count()
    }
}
