//! Adding, changing and removing apt's sources.

use std::path::{Path, PathBuf};

use brine_config::SaltEnv;
use brine_job::Job;
use brine_value::{Dict, Error, Result, Value};

use super::keys::Keys;
use super::source::{Source, is_deb822, is_same_uri, set_of};
use super::source_file::{self, SourceFile};
use crate::arguments::{comma_separated, texts};
use crate::pkg::grain;
use crate::pkg::repo::{Repositories, is_true};
use crate::pkg::tool::tool;
use crate::pkg::tuning::refuse;

const FOLDER: &str = "/etc/apt";

/// Where Launchpad serves personal archives from, now and before.
const PPA_HOSTS: [&str; 2] = ["https://ppa.launchpadcontent.net", "http://ppa.launchpad.net"];

struct Sources;
pub const SOURCES: &dyn Repositories = &Sources;

fn has_ppas(job: &Job) -> bool {
    matches!(grain(job, "os").as_str(), "Ubuntu" | "Mint" | "neon")
}

/// The sources that `repo` may stand for: none if it is not a source at all.
fn meanings(job: &Job, repo: &str) -> Vec<Source> {
    match repo.strip_prefix("ppa:").filter(|_| has_ppas(job)) {
        Some(archive) => {
            let line = |host| format!("deb {host}/{archive}/ubuntu {} main", grain(job, "oscodename"));
            PPA_HOSTS.into_iter().filter_map(|host| Source::from_line(&line(host))).collect()
        }
        None => Source::from_line(repo).into_iter().collect(),
    }
}

fn given(settings: &Dict, name: &str) -> Option<Value> {
    settings.get(name).filter(|value| !value.is_none())
}

fn named_file(settings: &Dict) -> Option<PathBuf> {
    given(settings, "file").map(|file| file.to_string().into())
}

/// `source` with the settings over it.
fn adjusted(mut source: Source, settings: &Dict) -> Source {
    let list = |names: &[&str]| {
        let items = comma_separated(&names.iter().find_map(|name| given(settings, name))?);
        Some(items.iter().flat_map(|item| item.split_whitespace()).map(str::to_owned).collect::<Vec<_>>())
    };
    source.types = list(&["types"]).unwrap_or(source.types);
    source.uris = list(&["uris", "uri"]).unwrap_or(source.uris);
    source.suites = list(&["suites", "dist"]).unwrap_or(source.suites);
    source.components = list(&["comps"]).unwrap_or(source.components);
    if let Some(architectures) = list(&["architectures"]) {
        source.set_option("arch", architectures.join(","));
    }
    if let Some(key) = given(settings, "signedby") {
        source.set_option("signed-by", key.to_string());
    }
    if let Some(trusted) = given(settings, "trusted") {
        source.set_option("trusted", if is_true(&trusted) { "yes".into() } else { String::new() });
    }
    if let Some(comments) = given(settings, "comments") {
        source.comment = texts(&comments).join(" ").replace(['\n', '\r'], " ").trim().to_owned();
    }
    let enabled = given(settings, "enabled").map(|enabled| !is_true(&enabled));
    source.is_disabled =
        given(settings, "disabled").map(|it| is_true(&it)).or(enabled).unwrap_or(source.is_disabled);
    source
}

/// A source where it stands.
struct Found {
    file: SourceFile,
    place: usize,
    source: Source,
    /// What was asked for.
    named: Source,
}

impl Found {
    /// Looks under the settings first, since a source that has them may no longer answer to `repo`.
    fn search(job: &Job, repo: &str, settings: &Dict) -> Result<Option<Self>> {
        let mut files = SourceFile::all(Path::new(FOLDER))?;
        if let Some(path) = named_file(settings) {
            files.retain(|file| file.path != path);
            files.insert(0, SourceFile::read(path)?);
        }
        let meanings =
            meanings(job, repo).into_iter().flat_map(|named| [adjusted(named.clone(), settings), named]);
        for named in meanings {
            let places = files
                .iter()
                .enumerate()
                .flat_map(|(at, file)| file.sources().map(move |source| (at, source)));
            let fits = places.filter(|(_, (_, source))| source.answers_to(&named));
            let best = fits.min_by_key(|(_, (_, source))| {
                (source.is_disabled, set_of(&source.architectures()) != set_of(&named.architectures()))
            });
            if let Some((at, place, source)) = best.map(|(at, (place, source))| (at, place, source.clone())) {
                return Ok(Some(Self { file: files.swap_remove(at), place, source, named }));
            }
        }
        Ok(None)
    }

    fn describe(&self) -> Option<Dict> {
        self.file.describe(self.place).into_iter().find(|(one, _)| one.covers(&self.named)).map(|(_, it)| it)
    }

    /// What the source should become. A paragraph keeps what a line has no way to mention.
    fn revised(&self, wanted: &Source) -> Source {
        let (old, mut new) = (&self.source, wanted.clone());
        if new.comment.is_empty() || is_deb822(&self.file.path) {
            new.comment.clone_from(&old.comment);
        }
        if is_deb822(&self.file.path) {
            for (new, old) in
                [(&mut new.types, &old.types), (&mut new.uris, &old.uris), (&mut new.suites, &old.suites)]
            {
                if matches!(new.as_slice(), [only] if old.len() > 1 && old.iter().any(|one| is_same_uri(one, only)))
                {
                    new.clone_from(old);
                }
            }
            if let (None, Some(key)) = (wanted.option("signed-by"), old.option("signed-by")) {
                new.set_option("signed-by", key.to_owned());
            }
        }
        new
    }

    /// Whether `clean_file` would have anything to do.
    fn is_untidy(&self, settings: &Dict) -> bool {
        let has_company =
            self.file.sources().any(|(place, source)| place != self.place && !source.is_disabled);
        file_to_clean(settings).is_some_and(|path| path != self.file.path || has_company)
    }
}

fn file_to_clean(settings: &Dict) -> Option<PathBuf> {
    named_file(settings).filter(|_| settings.flag("clean_file"))
}

fn refresh(job: &Job, settings: &Dict) -> Result<()> {
    let setting = given(settings, "refresh_db").or_else(|| given(settings, "refresh"));
    if setting.is_none_or(|refresh| refresh.is_truthy()) {
        super::update(job, false).map(drop)
    } else {
        Ok(())
    }
}

fn add_ppa(job: &Job, repo: &str) -> Result<()> {
    if !has_ppas(job) {
        return Err(Error::execution(format!(r#"cannot parse "ppa:" style repo definitions: {repo}"#)));
    }
    let added = tool(job, &["apt-add-repository", "-y", repo]).output();
    added.map(drop).map_err(|error| {
        Error::execution(format!("Unable to add PPA '{}'. {error}", repo.trim_start_matches("ppa:")))
    })
}

/// Puts `wanted` in the place of what was found, or else at the end of its file.
fn write(found: Option<Found>, wanted: Source, settings: &Dict) -> Result<()> {
    let path = named_file(settings)
        .or_else(|| found.as_ref().map(|found| found.file.path.clone()))
        .unwrap_or_else(|| Path::new(FOLDER).join("sources.list"));
    if let Some(option) = wanted.option_without_field().filter(|_| is_deb822(&path)) {
        return Err(Error::invocation(format!(
            "The option '{option}' is not implemented for deb822 sources"
        )));
    }
    let is_cleaned = file_to_clean(settings).is_some();
    let moved = match found {
        Some(mut found) if found.file.path == path && !is_cleaned => {
            found.file.set(found.place, Some(found.revised(&wanted)));
            return found.file.save();
        }
        found => found.filter(|found| found.file.path != path),
    };
    let mut file = if is_cleaned { SourceFile::empty(path) } else { SourceFile::read(path)? };
    // A line holds one combination, and a paragraph all of them.
    let sources = if is_deb822(&file.path) { vec![wanted] } else { wanted.combinations() };
    sources.into_iter().for_each(|source| file.push(source));
    file.save()?;
    let Some(Found { mut file, place, source, named }) = moved else { return Ok(()) };
    file.set(place, without(&source, &Source { components: source.components.clone(), ..named }));
    file.save()
}

/// What is left of `source` once `gone` is taken out of it.
fn without(source: &Source, gone: &Source) -> Option<Source> {
    let mut left = source.clone();
    left.components.retain(|component| !gone.components.contains(component));
    if !left.components.is_empty() {
        return Some(left);
    }
    left.components.clone_from(&source.components);
    let lists =
        [(&mut left.suites, &gone.suites), (&mut left.uris, &gone.uris), (&mut left.types, &gone.types)];
    let (list, gone) = lists.into_iter().find(|(list, _)| list.len() > 1)?;
    list.retain(|item| !gone.first().is_some_and(|gone| is_same_uri(gone, item)));
    Some(left)
}

/// Whether removing `named` touches `source`. An archive's source packages go with it.
fn is_removed_by(source: &Source, named: &Source, is_ppa: bool) -> bool {
    let named =
        Source { types: if is_ppa { source.types.clone() } else { named.types.clone() }, ..named.clone() };
    source.answers_to(&named)
        && named.components.is_empty() == source.components.is_empty()
        && set_of(&source.architectures()) == set_of(&named.architectures())
}

impl Repositories for Sources {
    fn address(&self, job: &Job, name: &str, settings: &Dict) -> Result<String> {
        refuse(settings, &["ppa_auth", "keyid_ppa", "consolidate"])?;
        // Off Ubuntu, a `ppa` cannot be added, and so is never there to be removed.
        let ppa = given(settings, "ppa").filter(|_| has_ppas(job) || settings.contains("enabled"));
        Ok(ppa.map_or_else(
            || name.to_owned(),
            |ppa| format!("ppa:{}", ppa.to_string().trim_start_matches("ppa:")),
        ))
    }

    fn list(&self, _: &Dict) -> Result<Dict> {
        source_file::list(Path::new(FOLDER))
    }

    fn get(&self, job: &Job, repo: &str, settings: &Dict) -> Result<Dict> {
        Ok(Found::search(job, repo, settings)?.and_then(|found| found.describe()).unwrap_or_default())
    }

    fn shortfall(&self, job: &Job, repo: &str, settings: &Dict) -> Result<Option<Dict>> {
        let Some(found) = Found::search(job, repo, settings)? else { return Ok(Some(Dict::new())) };
        let named = Source::from_line(repo).unwrap_or_else(|| found.source.clone());
        let wanted = adjusted(named, settings);
        let (revised, is_untidy) = (found.revised(&wanted), found.is_untidy(settings));
        if revised.is_equivalent(&found.source) && !is_untidy {
            return Ok(None);
        }
        let one = revised.combinations().into_iter().find(|one| one.covers(&wanted)).unwrap_or(wanted);
        let described = revised.describe(&one, &file_to_clean(settings).unwrap_or(found.file.path));
        described.remove("enabled");
        Ok(Some(described))
    }

    fn modify(&self, job: &Job, repo: &str, settings: &Dict, env: &SaltEnv) -> Result<Dict> {
        let found = Found::search(job, repo, settings)?;
        let named = Source::from_line(repo).or_else(|| found.as_ref().map(|found| found.source.clone()));
        match named.filter(|_| !repo.trim().contains('\n')).map(|named| adjusted(named, settings)) {
            Some(wanted) => {
                let keys = Keys::for_source(job, settings, wanted.option("signed-by"));
                if found.is_none()
                    && !keys.uses_apt_key
                    && ["signed-by", "trusted"].iter().all(|it| wanted.option(it).is_none())
                {
                    return Err(Error::invocation(
                        "missing 'signedby' or 'trusted' option when apt-key is missing",
                    ));
                }
                keys.add_from(settings, env)?;
                write(found, wanted, settings)?;
            }
            None if repo.starts_with("ppa:") => add_ppa(job, repo)?,
            None => {
                return Err(Error::invocation(format!(
                    "Name {repo} is not valid. This must be the complete repo entry as seen in the sources file"
                )));
            }
        }
        refresh(job, settings)?;
        Ok(Dict::from_iter([(repo, self.get(job, repo, settings)?)]))
    }

    fn can_delete(&self, job: &Job, repo: &str, _: &Dict) -> Result<bool> {
        let (files, meanings) = (SourceFile::all(Path::new(FOLDER))?, meanings(job, repo));
        let mut sources = files.iter().flat_map(SourceFile::sources);
        Ok(sources.any(|(_, source)| meanings.iter().any(|named| is_removed_by(source, named, false))))
    }

    fn delete(&self, job: &Job, repo: &str, settings: &Dict) -> Result<String> {
        let (meanings, mut said) = (meanings(job, repo), String::new());
        for mut file in SourceFile::all(Path::new(FOLDER))? {
            let edit = |(place, source): (usize, &Source)| {
                let named =
                    meanings.iter().find(|named| is_removed_by(source, named, repo.starts_with("ppa:")))?;
                Some((place, without(source, named)))
            };
            let edits: Vec<_> = file.sources().filter_map(edit).collect();
            if edits.is_empty() {
                continue;
            }
            edits.into_iter().for_each(|(place, left)| file.set(place, left));
            let path = file.path.display();
            said.push_str(&if file.save_or_delete()? {
                format!("File {path} containing repo '{repo}' has been removed.")
            } else {
                format!("Repo '{repo}' has been removed from {path}.\n")
            });
        }
        if said.is_empty() {
            return Err(Error::execution(format!("Repo {repo} doesn't exist in the sources.list(s)")));
        }
        refresh(job, settings).map(|()| said)
    }

    fn delete_key(&self, job: &Job, keyid: &str, settings: &Dict) -> Result<bool> {
        Keys::new(job, settings).remove(keyid)
    }
}
