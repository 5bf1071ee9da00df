//! The keys that sign apt's sources: in apt-key's keyring, or else in files of their own.

use std::fs;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use brine_config::{SaltEnv, opt};
use brine_job::{Job, function};
use brine_os::process;
use brine_value::{Dict, Error, Result, Value, dict};

use super::Apt;
use crate::arguments::texts;
use crate::file::path::{At, base_name};
use crate::pkg::only_on;
use crate::pkg::tool::{check_name, tool};
use crate::source::{Source, default_env};
use crate::tool::{Ran, Tool};

const FOLDER: &str = "/etc/apt/keyrings";

pub struct Keys<'a> {
    job: &'a Job,
    pub uses_apt_key: bool,
    folder: PathBuf,
    /// The file in `folder` that a new key goes to.
    file: Option<PathBuf>,
}

impl<'a> Keys<'a> {
    /// By the settings `aptkey`, `keydir` and `keyfile`.
    pub fn new(job: &'a Job, settings: &Dict) -> Self {
        let path = |name: &str| {
            settings.get(name).filter(Value::is_truthy).map(|path| PathBuf::from(path.to_string()))
        };
        let wants_apt_key = settings.get("aptkey").is_none_or(|wanted| wanted.is_truthy());
        Self {
            job,
            uses_apt_key: wants_apt_key && process::which("apt-key").is_some(),
            folder: path("keydir").unwrap_or_else(|| FOLDER.into()),
            file: path("keyfile"),
        }
    }

    pub fn for_source(job: &'a Job, settings: &Dict, signed_by: Option<&str>) -> Self {
        let keys = Self::new(job, settings);
        Self { file: signed_by.map(PathBuf::from).filter(|path| path.is_absolute()).or(keys.file), ..keys }
    }

    /// Adds the key that a source's settings name, if they name one.
    pub fn add_from(&self, settings: &Dict, env: &SaltEnv) -> Result<()> {
        let given = |name: &str| settings.get(name).filter(Value::is_truthy);
        if let Some(ids) = given("keyid") {
            let missing = || Error::invocation("both keyserver and keyid options required.");
            let server = given("keyserver").ok_or_else(missing)?.to_string();
            // YAML reads an ID that starts with 0x as a number.
            let ids = ids.as_i64().map_or_else(|| texts(&ids), |number| vec![format!("{number:08X}")]);
            ids.iter().try_for_each(|id| self.receive(&server, id))
        } else if let Some(url) = given("key_url") {
            self.fetch(&url.to_string(), env)
        } else {
            given("key_text").map_or(Ok(()), |text| self.add(text.to_string().as_bytes(), None))
        }
    }

    fn fetch(&self, url: &str, env: &SaltEnv) -> Result<()> {
        let source = Source::new(url, env)?;
        let missing = || Error::execution(format!("Error: file not found: {}", source.shown()));
        self.add(&source.read(self.job)?.ok_or_else(missing)?, url.split('?').next().map(base_name))
    }

    fn add(&self, key: &[u8], name: Option<&str>) -> Result<()> {
        if self.uses_apt_key {
            return pipe(&["apt-key", "add", "-"], key).map(drop);
        }
        let unnamed = || Error::invocation("A key needs 'signed-by' or 'keyfile' when apt-key is not used");
        let path = self.folder.join(self.file.as_deref().or(name.map(Path::new)).ok_or_else(unnamed)?);
        // apt goes by the extension to tell text from binary.
        let is_armoured = key.windows(14).any(|window| window == b"-----BEGIN PGP");
        let must_convert = is_armoured && path.extension().is_none_or(|extension| extension != "asc");
        let converted =
            must_convert.then(|| pipe(&["gpg", "--batch", "--no-options", "--dearmor"], key)).transpose()?;
        let folder = path.parent().unwrap_or(&self.folder);
        fs::DirBuilder::new().recursive(true).mode(0o755).create(folder).at(folder)?;
        brine_os::atomic::write(&path, converted.as_deref().unwrap_or(key), 0o644)
    }

    fn receive(&self, server: &str, id: &str) -> Result<()> {
        let own = self.file.as_ref().map(|file| self.folder.join(file)).filter(|_| !self.uses_apt_key);
        let known = own.as_deref().map_or_else(|| self.list(), |file| self.list_file(file))?;
        if has_key(&known, id) {
            return Ok(());
        }
        let home = tempfile::tempdir().at("a folder for gpg")?;
        let gpg =
            |words: &[&str]| tool(self.job, &["gpg", "--batch", "--homedir"]).arg(home.path()).args(words);
        let received = gpg(&["--keyserver", server])
            .args(self.proxy_option(server))
            .args(["--recv-keys", check_name(id)?])
            .run();
        let exported = gpg(&["--armor", "--export"]).run();
        // Best effort: gpg leaves its helpers running.
        drop(tool(self.job, &["gpgconf", "--homedir"]).arg(home.path()).args(["--kill", "all"]).run());
        received?
            .output()
            .map_err(|error| Error::execution(format!("Error: key retrieval failed: {error}")))?;
        let key = exported?.output()? + "\n";
        match own.filter(|file| file.is_file()) {
            // A keyring is its keys one after another.
            Some(file) if file.extension().is_none_or(|extension| extension != "asc") => {
                let added = pipe(&["gpg", "--batch", "--no-options", "--dearmor"], key.as_bytes())?;
                self.add(&[brine_files::read_whole(&file)?, added].concat(), None)
            }
            Some(file) => self.add(&[brine_files::read_whole(&file)?, key.into_bytes()].concat(), None),
            None => self.add(key.as_bytes(), None),
        }
    }

    fn proxy_option(&self, server: &str) -> Option<String> {
        let options = self.job.options();
        let (host, port) = (options.get(opt::PROXY_HOST), options.get(opt::PROXY_PORT));
        let (user, password) = (options.get(opt::PROXY_USERNAME), options.get(opt::PROXY_PASSWORD));
        let login = if user.is_empty() { user } else { format!("{user}:{password}@") };
        let is_used = !host.is_empty() && !options.get(opt::NO_PROXY).iter().any(|spared| spared == server);
        is_used.then(|| format!("--keyserver-options=http-proxy=http://{login}{host}:{port}"))
    }

    fn files(&self) -> Vec<PathBuf> {
        fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
    }

    fn list_file(&self, file: &Path) -> Result<Dict> {
        Ok(parse(
            &tool(self.job, &["gpg", "--batch", "--with-colons", "--show-keys", "--"])
                .arg(file)
                .run()?
                .stdout,
        ))
    }

    fn list(&self) -> Result<Dict> {
        if self.uses_apt_key {
            let words = [
                "apt-key",
                "adv",
                "--batch",
                "--list-public-keys",
                "--with-fingerprint",
                "--with-fingerprint",
                "--with-colons",
            ];
            return Ok(parse(&tool(self.job, &words).run()?.stdout));
        }
        let all = Dict::new();
        self.files()
            .iter()
            .try_for_each(|file| self.list_file(file).map(|keys| all.update(&keys)))
            .map(|()| all)
    }

    /// Returns whether there was such a key.
    pub fn remove(&self, id: &str) -> Result<bool> {
        if self.uses_apt_key {
            let removed = tool(self.job, &["apt-key", "del", check_name(id)?]).output();
            return removed
                .map(|_| true)
                .map_err(|error| Error::execution(format!("Failed to remove keyid {id}: {error}")));
        }
        for file in self.files() {
            if has_key(&self.list_file(&file)?, id) {
                return fs::remove_file(&file).at(&file).map(|()| true);
            }
        }
        Ok(false)
    }
}

/// Runs a filter on bytes.
fn pipe(words: &[&str], input: &[u8]) -> Result<Vec<u8>> {
    let output = Tool::default().args(words).input(input).raw()?;
    Ran::decode(&output, None)?.output().map_err(|error| error.context("Error: failed to add key"))?;
    Ok(output.stdout)
}

/// The shortest ID that gpg itself accepts.
const SHORT_ID: usize = 8;

fn has_key(keys: &Dict, id: &str) -> bool {
    let id = id.trim_start_matches("0x").to_ascii_uppercase();
    let is_it = |key: &Value| key.get("fingerprint").is_some_and(|whole| whole.to_string().ends_with(&id));
    id.len() >= SHORT_ID && keys.entries().values().any(is_it)
}

/// Reads gpg's `--with-colons` listing.
fn parse(listing: &str) -> Dict {
    let (keys, mut primary, mut latest) = (Dict::new(), Dict::new(), Dict::new());
    for line in listing.lines() {
        let fields: Vec<_> = line.split(':').collect();
        let text = |at: usize| fields.get(at).copied().filter(|field| !field.is_empty());
        let number = |at: usize| text(at).and_then(|field| field.parse::<i64>().ok());
        match text(0) {
            Some(kind @ ("pub" | "sub")) => {
                latest = dict! {
                    "algorithm" => number(3), "bits" => number(2), "capability" => text(11),
                    "date_creation" => number(5), "date_expiration" => number(6),
                    "keyid" => text(4), "validity" => text(1),
                };
                if kind == "pub" {
                    primary = latest.clone();
                    keys.insert(text(4), &primary);
                } else {
                    primary.insert("subkey", &latest);
                }
            }
            Some("fpr") => drop(latest.insert("fingerprint", text(9))),
            Some("uid") => primary.update(&dict! { "uid" => text(9), "uid_hash" => text(7) }),
            _ => {}
        }
    }
    keys
}

/// Lists the keys that apt-key has, or without it those in the folder `keydir`.
#[function("pkg.get_repo_keys")]
fn get_repo_keys(job: &Job, #[default(true)] aptkey: bool, keydir: Option<String>) -> Result<Dict> {
    only_on(job, &Apt, "pkg.get_repo_keys")?;
    Keys::new(job, &dict! { "aptkey" => aptkey, "keydir" => keydir }).list()
}

/// Adds a key from a file, from text, or from a key server. Without apt-key it is saved as `keyfile`
/// in `keydir`.
#[function("pkg.add_repo_key", example = "salt://keys/vendor.asc")]
fn add_repo_key(
    job: &Job,
    path: Option<String>,
    text: Option<String>,
    keyserver: Option<String>,
    keyid: Option<String>,
    saltenv: Option<SaltEnv>,
    #[default(true)] aptkey: bool,
    keydir: Option<String>,
    keyfile: Option<String>,
) -> Result<bool> {
    only_on(job, &Apt, "pkg.add_repo_key")?;
    let keys = Keys::new(job, &dict! { "aptkey" => aptkey, "keydir" => keydir, "keyfile" => keyfile });
    let added = match (path, text, keyserver, keyid) {
        (.., Some(id)) if has_key(&keys.list()?, &id) => Ok(()),
        (Some(path), ..) => keys.fetch(&path, &saltenv.map_or_else(|| default_env(job), Ok)?),
        (_, Some(text), ..) => keys.add(text.as_bytes(), None),
        (.., Some(server), Some(id)) => keys.receive(&server, &id),
        (.., Some(server), None) => {
            return Err(Error::invocation(format!("No keyid or keyid too short for keyserver: {server}")));
        }
        (.., None, Some(id)) => {
            return Err(Error::invocation(format!("No keyserver specified for keyid: {id}")));
        }
        (.., None, None) => {
            return Err(Error::type_error("add_repo_key() takes at least 1 argument (0 given)"));
        }
    };
    Ok(added.inspect_err(|error| tracing::error!("{error}")).is_ok())
}

/// Removes the key `keyid` and returns that ID, or `False` if no file in `keydir` has it.
#[function("pkg.del_repo_key", example = "keyid=0123ABCD")]
fn del_repo_key(
    job: &Job,
    _name: Option<String>,
    keyid: Option<String>,
    #[kwargs] kwargs: Dict,
) -> Result<Value> {
    only_on(job, &Apt, "pkg.del_repo_key")?;
    crate::pkg::tuning::refuse(&kwargs, &["keyid_ppa"])?;
    let id = keyid.ok_or_else(|| Error::invocation("keyid or keyid_ppa and PPA name must be passed"))?;
    Ok(if Keys::new(job, &kwargs).remove(&id)? { id.into() } else { false.into() })
}
