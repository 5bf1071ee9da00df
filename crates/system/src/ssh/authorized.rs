//! The `authorized_keys` format. Lines that an edit is not about stay as they are, byte for byte.

use std::collections::{HashMap, HashSet};

use brine_config::SaltEnv;
use brine_job::Job;
use brine_os::accounts::User;
use brine_value::{Error, Result};

use super::key_file::{KeyFile, append_line, lines};
use super::{is_base64, key_type};
use crate::source::Source;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Key {
    /// With commas between.
    pub options: String,
    pub enc: String,
    pub key: String,
    pub comment: String,
}

/// The first word, in which quotes may hold spaces, and the rest.
fn first_word(text: &str) -> (&str, &str) {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let end = text.find(|c: char| {
        is_quoted ^= c == '"' && !is_escaped;
        is_escaped = c == '\\';
        c.is_whitespace() && !is_quoted
    });
    let (word, rest) = text.split_at(end.unwrap_or(text.len()));
    (word, rest.trim_start())
}

fn looks_like_type(word: &str) -> bool {
    let name = word.strip_prefix("sk-").unwrap_or(word);
    ["ssh-", "ecdsa", "rsa-sha2-"].iter().any(|start| name.starts_with(start)) && !word.contains(['=', ','])
}

impl Key {
    /// `[options] type key [comment]`.
    fn parse(line: &str) -> Option<Self> {
        let line = line.trim();
        let mut rest = line;
        while !rest.is_empty() && !line.starts_with('#') {
            let (enc, after) = first_word(rest);
            if looks_like_type(enc) && !after.is_empty() {
                let (key, comment) = first_word(after);
                let options = line.strip_suffix(rest)?.trim_end().to_owned();
                return Some(Self { options, enc: enc.into(), key: key.into(), comment: comment.into() });
            }
            rest = after;
        }
        None
    }

    pub fn new(key: &str, enc: &str, comment: Option<&str>, options: &[String]) -> Result<Self> {
        let (enc, comment) = (key_type(enc)?.to_owned(), comment.unwrap_or_default().to_owned());
        Ok(Self { options: options.join(","), enc, key: key.to_owned(), comment })
    }

    /// A state's name is a whole line, or a bare key and perhaps a comment. What it lacks comes from `self`.
    pub fn completing(&self, name: &str) -> Result<Self> {
        let or = |own: String, ours: &str| if own.is_empty() { ours.to_owned() } else { own };
        let named = Self::parse(name).unwrap_or_else(|| {
            let (key, comment) = first_word(name.trim());
            Self { key: key.into(), comment: comment.into(), ..self.clone() }
        });
        Ok(Self {
            options: or(named.options, &self.options),
            enc: key_type(&named.enc)?.to_owned(),
            key: named.key,
            comment: or(named.comment, &self.comment),
        })
    }

    fn line(&self) -> String {
        let gap = if self.options.is_empty() { "" } else { " " };
        format!("{}{gap}{} {} {}", self.options, self.enc, self.key, self.comment.trim_end())
    }

    /// Whether it makes one line, which reads back as this key.
    pub fn is_valid(&self) -> bool {
        let line = self.line();
        is_base64(&self.key)
            && !line.contains(['\n', '\r'])
            && Self::parse(&line).is_some_and(|read| read.key == self.key)
    }

    fn says_the_same(&self, other: &Self) -> bool {
        (self.options.trim(), &self.enc) == (other.options.trim(), &other.enc)
            && self.comment.split_whitespace().eq(other.comment.split_whitespace())
    }
}

fn key_on(line: &[u8]) -> Option<Key> {
    Key::parse(&String::from_utf8_lossy(line)).filter(|key| is_base64(&key.key))
}

pub fn keys(contents: &[u8]) -> Vec<Key> {
    lines(contents).filter_map(key_on).collect()
}

/// The keys in a file of the file server, this host or the web, with `options` in place of their own if
/// there are any. `None` if there is no such file.
pub fn fetch(job: &Job, source: &str, env: &SaltEnv, options: &[String]) -> Result<Option<Vec<Key>>> {
    let mut keys = Source::new(source, env)?.read(job)?.map(|contents| keys(&contents));
    for key in keys.iter_mut().flatten().filter(|_| !options.is_empty()) {
        key.options = options.join(",");
    }
    Ok(keys)
}

pub fn no_keys_in(source: &str) -> String {
    format!("No keys detected in {}. Is file properly formatted?", brine_os::http::redact(source))
}

/// What a file needs so as to have a key. The later outweigh the earlier.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    Nothing,
    Add,
    Update,
}

impl Need {
    pub fn word(self) -> &'static str {
        match self {
            Self::Nothing => "exists",
            Self::Add => "add",
            Self::Update => "update",
        }
    }
}

/// A file's keys, by their base64 text.
pub struct Index(HashMap<String, Key>);

impl Index {
    pub fn new(contents: &[u8]) -> Self {
        Self(keys(contents).into_iter().map(|key| (key.key.clone(), key)).collect())
    }

    pub fn need(&self, wanted: &Key) -> Need {
        match self.0.get(&wanted.key) {
            Some(current) if current.says_the_same(wanted) => Need::Nothing,
            Some(_) => Need::Update,
            None => Need::Add,
        }
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }
}

/// Removes keys, then rewrites or adds others, and returns the most that any of those needed.
pub fn revise(contents: &mut Vec<u8>, remove: &[String], put: &[Key]) -> Need {
    let (index, remove) = (Index::new(contents), remove.iter().collect::<HashSet<_>>());
    let mut wanted: HashMap<_, _> = put.iter().map(|key| (&key.key, key)).collect();
    let need = wanted.values().map(|key| index.need(key)).max().unwrap_or(Need::Nothing);
    wanted.retain(|_, key| index.need(key) != Need::Nothing);
    let mut revised = Vec::with_capacity(contents.len());
    for line in lines(contents) {
        let key = key_on(line).map(|key| key.key);
        match key.as_ref().and_then(|key| wanted.get(key)) {
            Some(wanted) => append_line(&mut revised, &wanted.line()),
            None if key.is_some_and(|key| remove.contains(&key)) => {}
            None => revised.extend(line),
        }
    }
    for key in put.iter().filter(|key| !index.has(&key.key)).filter_map(|key| wanted.remove(&key.key)) {
        append_line(&mut revised, &key.line());
    }
    *contents = revised;
    need
}

/// A user's file, by sshd's `AuthorizedKeysFile` syntax. `None` if there is no such user.
pub fn locate(user: &str, config: &str) -> Result<Option<KeyFile>> {
    let Some(owner) = User::by_name(user) else { return Ok(None) };
    let refused = |why: &str| Err(Error::execution(format!("AuthorizedKeysFile path: {why}")));
    let (mut path, mut characters) = (String::new(), config.chars());
    while let Some(character) = characters.next() {
        match (character == '%').then(|| characters.next()) {
            None | Some(Some('%')) => path.push(character),
            Some(Some('u')) => path.push_str(user),
            Some(Some('h')) => path.push_str(&owner.home.to_string_lossy()),
            Some(Some(other)) => return refused(&format!("unknown token character \"%{other}\"")),
            Some(None) => return refused("Last character can't be escape character"),
        }
    }
    Ok(Some(KeyFile { path: owner.home.join(path), owner: Some(owner) }))
}

pub fn contents(file: Option<&KeyFile>) -> Result<Vec<u8>> {
    Ok(file.map(KeyFile::read).transpose()?.flatten().unwrap_or_default())
}

/// A key is no reason to make a home folder.
pub fn is_writable(file: &KeyFile) -> bool {
    file.owner.as_ref().is_none_or(|owner| !file.path.starts_with(&owner.home) || owner.home.is_dir())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_type_inside_quotes_is_part_of_the_options() {
        let key = Key::parse(r#"command="ssh-agent \"a b\" c",no-pty ssh-ed25519 AAAA me  too"#).unwrap();
        assert_eq!(key.options, r#"command="ssh-agent \"a b\" c",no-pty"#);
        assert_eq!([key.enc, key.key, key.comment], ["ssh-ed25519", "AAAA", "me  too"]);
    }

    #[test]
    fn other_lines_survive_an_edit() {
        let mut contents =
            b"# caf\xe9\r\n\nnew-type AAAA\nssh-rsa BBBB gone\nssh-rsa CCCC old\nlast".to_vec();
        let put = ["CCCC", "DDDD"].map(|key| Key::new(key, "rsa", Some("new"), &[]).unwrap());
        assert!(revise(&mut contents, &["BBBB".into()], &put) == Need::Update);
        assert_eq!(contents, b"# caf\xe9\r\n\nnew-type AAAA\nssh-rsa CCCC new\nlast\nssh-rsa DDDD new\n");
        assert!(revise(&mut contents, &[], &put) == Need::Nothing);
    }

    #[test]
    fn a_key_that_would_not_make_one_line_is_invalid() {
        let is_valid =
            |comment, option: &str| Key::new("AAAA", "rsa", comment, &[option.into()]).unwrap().is_valid();
        assert!(is_valid(Some("me\n"), "no-pty"));
        assert!(!is_valid(Some("me\nssh-rsa BBBB"), "no-pty") && !is_valid(None, "command=\"open"));
    }
}
