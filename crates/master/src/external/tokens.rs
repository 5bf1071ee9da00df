//! Tokens: a JSON file or a row for each, named by its digest, so that reading them lets nobody in.

use std::fs::{self, DirBuilder};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use brine_config::{Options, opt};
use brine_os::atomic;
use brine_store::postgres::{SharedTokens, StoredToken};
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

    fn read(path: &Path) -> Option<Self> {
        Self::parse(&fs::read_to_string(path).ok()?)
    }

    fn stored(&self, digest: String) -> Result<StoredToken> {
        let kept = self.to_dict();
        kept.insert("format", FORMAT);
        let text = json::dump(&kept.into(), &json::Style::default())?;
        Ok(StoredToken { digest, expires: self.expire.ceil() as i64, text })
    }

    /// `None` also for a format that a later release wrote.
    fn parse(text: &str) -> Option<Self> {
        let kept = json::parse(text).ok()?;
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
    /// Takes the place of the folder, with `store_url`.
    shared: Option<SharedTokens>,
    /// When the last sweep was, and how many tokens there may be by now.
    census: Mutex<Option<(Instant, usize)>>,
}

impl Tokens {
    pub(super) fn new(options: &Options) -> Result<Self> {
        Ok(Self {
            folder: options.get(opt::TOKEN_DIR),
            shared: SharedTokens::of(options)?,
            census: Mutex::default(),
        })
    }

    fn path(&self, secret: &str) -> PathBuf {
        self.folder.join(sha256_hex(secret.as_bytes())).with_extension(EXTENSION)
    }

    /// Gives the secret, which is kept nowhere.
    pub(super) fn add(&self, token: &Token) -> Result<String> {
        self.make_room()?;
        let secret = sha256_hex(SecretKey::generate()?.text().as_bytes());
        let stored = token.stored(sha256_hex(secret.as_bytes()))?;
        if let Some(shared) = &self.shared {
            return shared.add(&stored).map(|()| secret);
        }
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&self.folder);
        made.map_err(|error| Error::io(&error, &self.folder))?;
        atomic::write(self.path(&secret), stored.text, 0o600).map(|()| secret)
    }

    pub(super) fn get(&self, secret: &str) -> Result<Option<Token>> {
        let token = match &self.shared {
            Some(shared) => shared.text(&sha256_hex(secret.as_bytes()))?.as_deref().and_then(Token::parse),
            None => Token::read(&self.path(secret)),
        };
        Ok(token.filter(|token| token.expire > now()))
    }

    /// Whether there was one.
    pub(super) fn remove(&self, secret: &str) -> Result<bool> {
        if let Some(shared) = &self.shared {
            return shared.remove(&sha256_hex(secret.as_bytes()));
        }
        match fs::remove_file(self.path(secret)) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(Error::io(&error, &self.folder)),
            removed => Ok(removed.is_ok()),
        }
    }

    fn make_room(&self) -> Result<()> {
        let mut census = self.census.lock();
        let recent = census.filter(|(swept, _)| swept.elapsed() < BETWEEN_SWEEPS);
        let (_, count) =
            census.insert(recent.map_or_else(|| self.sweep().map(|left| (Instant::now(), left)), Ok)?);
        if *count >= MOST_TOKENS {
            return Err(Error::limit(format!("there are {MOST_TOKENS} tokens already")));
        }
        *count += 1;
        Ok(())
    }

    /// Gives how many are left.
    fn sweep(&self) -> Result<usize> {
        if let Some(shared) = &self.shared {
            return shared.sweep(now() as i64);
        }
        let is_removed = |path: &Path| {
            Token::read(path).is_some_and(|token| token.expire <= now()) && fs::remove_file(path).is_ok()
        };
        Ok(files(&self.folder).unwrap_or_default().iter().filter(|path| !is_removed(path)).count())
    }
}

fn files(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.map_err(|error| Error::io(&error, folder))?,
    };
    let paths = entries.flatten().map(|entry| entry.path());
    Ok(paths.filter(|path| path.extension().is_some_and(|end| end == EXTENSION)).collect())
}

/// The tokens in `token_dir` that have not expired, as PostgreSQL would keep them.
pub fn token_files(options: &Options) -> Result<Vec<StoredToken>> {
    let stored = |path: &PathBuf| {
        let token = Token::read(path).filter(|token| token.expire > now())?;
        Some(token.stored(path.file_stem()?.to_str()?.to_owned()))
    };
    files(&options.get(opt::TOKEN_DIR))?.iter().filter_map(stored).collect()
}
