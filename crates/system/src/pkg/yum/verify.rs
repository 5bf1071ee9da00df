//! Finding the files that are no longer as their package installed them.

use brine_job::{Job, function};
use brine_value::{Dict, Error, Result, Value};

use super::Yum;
use crate::arguments::comma_separated;
use crate::pkg::only_on;
use crate::pkg::tool::{check_names, tool};

/// What each of the marks at the start of rpm's line stands for.
const MARKS: [(char, &str); 9] = [
    ('S', "size"),
    ('M', "mode"),
    ('5', "md5sum"),
    ('D', "device major/minor number"),
    ('L', "readlink path"),
    ('U', "user"),
    ('G', "group"),
    ('T', "mtime"),
    ('P', "capabilities"),
];

const KINDS: [(&str, &str); 5] =
    [("c", "config"), ("d", "doc"), ("g", "ghost"), ("l", "license"), ("r", "readme")];

/// Lists the altered files of the named packages, or of all. `ignore_types` may hold `config`, `doc`,
/// `ghost`, `license` and `readme`; `verify_options` are rpm's, such as `nomtime`.
#[function("pkg.verify", example = "httpd ignore_types=config,doc")]
pub fn verify(
    job: &Job,
    #[args] names: Vec<String>,
    #[default(())] ignore_types: Value,
    #[default(())] verify_options: Value,
) -> Result<Dict> {
    only_on(job, &Yum, "pkg.verify").map_err(|_| Error::invocation("pkg.verify not implemented"))?;
    let ran = tool(job, &["rpm", if names.is_empty() { "-Va" } else { "-V" }])
        .args(comma_separated(&verify_options).iter().map(|option| format!("--{option}")))
        .args(check_names(&names)?)
        .run()?;
    if ran.failed() && !ran.stdout.contains(" /") && !ran.stdout.starts_with("Unsatisfied") {
        return Err(Error::execution(format!("Failed to verify package(s): {}", ran.complaint())));
    }
    let (ignored, altered) = (comma_separated(&ignore_types), Dict::new());
    for (head, path) in ran.stdout.lines().filter_map(|line| line.split_once(" /")) {
        let mut words = head.split_whitespace();
        let (marks, letter) = (words.next().unwrap_or_default(), words.next());
        let kind = KINDS.into_iter().find(|(known, _)| letter == Some(known)).map(|(_, kind)| kind);
        if ignored.iter().any(|ignored| kind == Some(ignored)) {
            continue;
        }
        let file: Dict = kind.map(|kind| ("type", kind)).into_iter().collect();
        if marks == "missing" {
            file.insert("missing", true);
        } else {
            let found = MARKS.into_iter().filter(|(mark, _)| marks.contains(*mark));
            file.insert("mismatch", found.map(|(_, meaning)| meaning).collect::<Vec<_>>());
        }
        altered.insert(format!("/{path}"), file);
    }
    Ok(altered)
}

/// Lists what has changed about each altered file of the named packages, or of all. A keyword such as
/// `config=True` or `time=False` keeps only the files with, or without, that mark.
#[function("pkg.modified", example = "httpd config=True")]
fn modified(job: &Job, #[args] names: Vec<String>, #[kwargs] marks: Dict) -> Result<Dict> {
    const NAMES: [&str; 9] =
        ["size", "mode", "checksum", "device", "symlink", "owner", "group", "time", "capabilities"];
    only_on(job, &Yum, "pkg.modified").and_then(|()| crate::pkg::tuning::refuse(&marks, &["root"]))?;
    let listing = tool(job, &["rpm", "-Va"]).args(check_names(&names)?).run()?.stdout;
    let altered = Dict::new();
    for (head, path) in listing.lines().filter_map(|line| line.split_once(" /")) {
        let mut words = head.split_whitespace();
        let letters = words.next().unwrap_or_default().chars();
        let mut found: Vec<_> = NAMES
            .into_iter()
            .zip(letters)
            .filter(|(_, letter)| *letter != '.')
            .map(|(name, _)| name)
            .collect();
        found.extend(words.next().map(|_| "config"));
        let agrees = |mark: &str, wanted: bool| mark.starts_with('_') || found.contains(&mark) == wanted;
        if marks.entries().iter().all(|(mark, wanted)| agrees(&mark.to_string(), wanted.is_truthy())) {
            altered.insert(format!("/{path}"), found);
        }
    }
    Ok(altered)
}
