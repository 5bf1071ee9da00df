//! Functions that read, search and write what a file holds.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use brine_config::{SaltEnv, opt};
use brine_files::read_whole;
use brine_job::{Job, function};
use brine_os::digest::Algorithm;
use brine_os::http::redact;
use brine_text::regex::{Flags, Regex};
use brine_text::{codec, fnmatch};
use brine_value::{Args, Dict, Error, FromValue, Result, Value};

use crate::arguments::{texts, warn_of_unused};
use crate::file::content::Content;
use crate::file::diff::{self, Difference, Ignored};
use crate::file::edit::Document;
use crate::file::path::{At, UserPath};
use crate::file::write;
use crate::source::checksum::known_lengths;

/// Returns a file's text, or with `binary` its bytes.
#[function("file.read", example = "/etc/hostname")]
fn read(path: UserPath, #[default(false)] binary: bool) -> Result<Value> {
    let bytes = read_whole(&path)?;
    if binary {
        return Ok(Value::bytes(bytes));
    }
    Ok(codec::decode(&bytes, "utf-8", "strict")?.into())
}

/// Returns `size` bytes from `offset` on.
#[function("file.seek_read", example = "/var/log/syslog 4096 0")]
fn seek_read(path: UserPath, size: usize, offset: u64) -> Result<Value> {
    let (size, mut bytes) = (brine_text::check_size(size)? as u64, Vec::new());
    let mut file = File::open(&path).at(&path)?;
    file.seek(SeekFrom::Start(offset)).and_then(|_| file.take(size).read_to_end(&mut bytes)).at(&path)?;
    Ok(Value::bytes(bytes))
}

/// Returns the hex digest of a file, which is streamed.
#[function("file.get_hash", example = "/etc/hosts sha512")]
fn get_hash(
    path: UserPath,
    #[default("sha256")] form: Algorithm,
    #[default(65536)] _chunk_size: u64,
) -> Result<String> {
    form.hex_of_file(path)
}

/// As `file.get_hash`, but answers `File not found` for a missing file.
#[function("file.get_sum", example = "/etc/hosts sha512")]
fn get_sum(path: UserPath, #[default("sha256")] form: Algorithm) -> Result<String> {
    if path.is_file() { form.hex_of_file(path) } else { Ok("File not found".to_owned()) }
}

/// Whether a file has a digest, which may be written `type:digest` or `type=digest`.
#[function("file.check_hash", example = "/etc/hosts md5:d41d8cd98f00b204e9800998ecf8427e")]
fn check_hash(path: UserPath, file_hash: String) -> Result<bool> {
    let (algorithm, digest) = match file_hash.split_once([':', '=']) {
        Some((name, digest)) => (Algorithm::new(name)?, digest),
        None => {
            let unknown = || {
                Error::invocation(format!(
                    "Hash {file_hash} (length: {}) could not be matched to a supported hash type. The supported hash \
                     types and lengths are: {}",
                    file_hash.len(),
                    known_lengths()
                ))
            };
            (Algorithm::with_hex_length(file_hash.len()).ok_or_else(unknown)?, file_hash.as_str())
        }
    };
    Ok(algorithm.hex_of_file(path)? == digest)
}

/// Returns the unified diff of two files, each a local path or a URL. A download that has its
/// `source_hash_file1` or `source_hash_file2` is not repeated. With one of the `ignore_` arguments,
/// returns whether any change is of another kind, and the diff.
#[function("file.get_diff", example = "/etc/motd salt://motd")]
fn get_diff(
    job: &Job,
    file1: String,
    file2: String,
    #[default("base")] saltenv: SaltEnv,
    #[default(true)] show_filenames: bool,
    #[default(true)] show_changes: bool,
    #[default(false)] template: Value,
    source_hash_file1: Option<String>,
    source_hash_file2: Option<String>,
    #[flatten] ignored: Ignored,
) -> Result<Value> {
    let fetch = |url: &str, hash: Option<String>| {
        let cached =
            job.call("cp.cache_file", Args::new([url, saltenv.as_str()]).with("source_hash", hash))?;
        cached.as_str().map(PathBuf::from).filter(|path| path.exists()).ok_or_else(|| {
            Error::execution(format!("Failed to cache one or more files: File {} not found", redact(url)))
        })
    };
    let (old, new) = (fetch(&file1, source_hash_file1)?, fetch(&file2, source_hash_file2)?);
    let names =
        [&old, &new].map(|path| if show_filenames { path.display().to_string() } else { String::new() });
    let new = Content::File(new);
    let (counts, text) = if new.is_in(&old)? {
        (false, String::new())
    } else if template.is_truthy() && job.options().get(opt::OBFUSCATE_TEMPLATES) {
        return Ok("<Obfuscated Template>".into());
    } else if !show_changes {
        return Ok(diff::HIDDEN.into());
    } else {
        match Difference::between(&Content::File(old), &new, [&names[0], &names[1]])? {
            Difference::Summary(summary) => return Ok(summary.into()),
            lines => (!ignored.covers(&lines), lines.into_text()),
        }
    };
    Ok(if ignored.is_in_use() { Value::tuple([counts.into(), text.into()]) } else { text.into() })
}

/// Flags of a regular expression: a number, a name or a list of names.
pub struct PatternFlags(pub Flags);

impl FromValue for PatternFlags {
    fn from_value(value: Value) -> Result<Self> {
        if let Value::Int(_) = value {
            return value.to().map(Flags::from_bits).map(Self);
        }
        let add = |flags: Flags, name: &String| match Flags::from_name(&name.to_ascii_uppercase()) {
            Some(flag) => Ok(flags | flag),
            None => Err(Error::execution(format!("Invalid re flag given: {name}"))),
        };
        value.to::<Vec<String>>()?.iter().try_fold(Flags::NONE, add).map(Self)
    }
}

/// Whether a regular expression matches anywhere in a file. The whole file is searched at once.
#[function("file.search", example = "/etc/fstab '^UUID='")]
fn search(
    path: UserPath,
    pattern: String,
    #[default(8)] flags: PatternFlags,
    #[default(1)] _bufsize: Value,
    #[default(false)] ignore_if_missing: bool,
    #[default(false)] multiline: bool,
) -> Result<bool> {
    if !path.exists() {
        return if ignore_if_missing {
            Ok(false)
        } else {
            Err(Error::invocation(format!("File not found: {path}")))
        };
    }
    let bytes = read_whole(&path)?;
    if diff::is_binary(&bytes) {
        return Err(Error::invocation(format!(
            "Cannot perform string replacements on a binary file: {path}"
        )));
    }
    let pattern = Regex::bytes(pattern.as_bytes(), flags.0 | Flags::MULTILINE.when(multiline))?;
    Ok(pattern.search(&bytes)?.is_some())
}

/// The text of a file that can be read.
fn text_of(path: &UserPath) -> Result<Option<String>> {
    let bytes = (!path.is_dir() && File::open(path).is_ok()).then(|| read_whole(path)).transpose()?;
    Ok(bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
}

/// Whether a file holds a text. Whitespace around the text does not count.
#[function("file.contains", example = "/etc/hosts localhost")]
fn contains(path: UserPath, text: String) -> Result<bool> {
    Ok(text_of(&path)?.is_some_and(|whole| whole.contains(text.trim())))
}

/// Whether a file's whole text matches a shell pattern.
#[function("file.contains_glob", example = "/etc/hosts '*localhost*'")]
fn contains_glob(path: UserPath, glob_expr: String) -> Result<bool> {
    Ok(text_of(&path)?.is_some_and(|whole| fnmatch::matches(&whole, &glob_expr)))
}

/// Whether a regular expression matches in any line, once the characters in `lchar` are off its start.
#[function("file.contains_regex", example = "/etc/hosts '^127'")]
fn contains_regex(path: UserPath, regex: String, #[default("")] lchar: String) -> Result<bool> {
    let Some(file) = File::open(&path).ok().filter(|_| !path.is_dir()) else { return Ok(false) };
    let (pattern, mut reader, mut line) =
        (Regex::new(&regex, Flags::NONE)?, BufReader::new(file), Vec::new());
    while reader.by_ref().take(brine_text::MAX_TEXT as u64).read_until(b'\n', &mut line).at(&path)? > 0 {
        let text = String::from_utf8_lossy(&line);
        if pattern.search(text.trim_start_matches(|c| lchar.contains(c)))?.is_some() {
            return Ok(true);
        }
        line.clear();
    }
    Ok(false)
}

/// The positional arguments, or the keyword `args`, which lets a line hold an equals sign.
fn lines(function: &str, positional: &[Value], keywords: &Dict) -> Vec<String> {
    let lines = keywords
        .remove("args")
        .map_or_else(|| positional.iter().map(Value::to_string).collect(), |args| texts(&args));
    warn_of_unused(function, keywords);
    lines
}

/// Replaces a file's contents with these lines.
#[function("file.write", example = "/etc/motd 'First line' 'Second line'")]
fn write(path: UserPath, #[args] args: Vec<Value>, #[kwargs] kwargs: Dict) -> Result<String> {
    let lines = lines("file.write", &args, &kwargs);
    write::overwrite(&path, write::terminated(&lines).as_bytes())?;
    Ok(format!("Wrote {} lines to \"{path}\"", lines.len()))
}

/// Adds lines to the end of a file that exists.
#[function("file.append", example = "/etc/motd 'Last line'")]
fn append(path: UserPath, #[args] args: Vec<Value>, #[kwargs] kwargs: Dict) -> Result<String> {
    let lines = lines("file.append", &args, &kwargs);
    write::append_lines(&path, &lines)?;
    Ok(format!("Wrote {} lines to \"{path}\"", lines.len()))
}

/// Adds lines to the start of a file.
#[function("file.prepend", example = "/etc/motd 'First line'")]
fn prepend(job: &Job, path: UserPath, #[args] args: Vec<Value>, #[kwargs] kwargs: Dict) -> Result<String> {
    let lines = lines("file.prepend", &args, &kwargs);
    let document = Document::read(&path, None)?;
    document.edit(&(write::terminated(&lines) + document.text()))?.map_or(Ok(()), |edit| edit.save(job))?;
    Ok(format!("Prepended {} lines to \"{path}\"", lines.len()))
}

/// Writes over a file's bytes from `offset` on, and returns how many.
#[function("file.seek_write", example = "/tmp/a 'some data' 4096")]
fn seek_write(path: UserPath, data: Value, offset: u64) -> Result<usize> {
    let bytes = data.as_bytes().map_or_else(|| data.to_string().into_bytes(), <[u8]>::to_vec);
    let file = File::options().write(true).open(&path).at(&path)?;
    file.write_all_at(&bytes, offset).and_then(|()| file.sync_all()).at(&path)?;
    Ok(bytes.len())
}

/// Cuts a file to a length, or pads it with zeros.
#[function("file.truncate", example = "/var/log/app.log 0")]
fn truncate(path: UserPath, length: u64) -> Result<()> {
    File::options().write(true).open(&path).and_then(|file| file.set_len(length)).at(&path)
}
