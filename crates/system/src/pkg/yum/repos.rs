//! dnf's and yum's `.repo` files. An edit leaves every other line as it was.

use std::fs;
use std::path::{Path, PathBuf};

use brine_config::SaltEnv;
use brine_job::Job;
use brine_value::{Dict, Error, Result, Value, dict};

use crate::arguments::{comma_separated, texts};
use crate::file::path::At;
use crate::file::write::{overwrite, terminated};
use crate::pkg::repo::{Repositories, is_true};
use crate::pkg::tool::check_name;

const LINKS: [&str; 3] = ["baseurl", "mirrorlist", "metalink"];

/// Keywords that steer the change, and are not written.
const NOT_SETTINGS: [&str; 8] =
    ["basedir", "strict_config", "copr", "ppa", "aptkey", "refresh", "refresh_db", "clean_file"];

pub struct RepoFiles;

/// A repository's lines, from its `[id]` on; or those before the first.
struct Section(Vec<String>);

fn id_of(line: &str) -> Option<&str> {
    line.trim_end().strip_prefix('[')?.strip_suffix(']')
}

/// The name, in lower case, and the value that a line sets.
fn setting_of(line: &str) -> Option<(String, &str)> {
    let (name, value) = line.split_once('=').filter(|_| !line.starts_with([' ', '\t', '#', ';']))?;
    Some((name.trim().to_ascii_lowercase(), value.trim()))
}

fn is_folded(line: &str) -> bool {
    line.starts_with([' ', '\t']) && !line.trim().is_empty()
}

fn comment_of(line: &str) -> Option<&str> {
    line.trim().strip_prefix('#').map(str::trim_start)
}

/// A setting as its file holds it.
fn written(value: &Value) -> String {
    match value {
        Value::Bool(flag) => u8::from(*flag).to_string(),
        _ => texts(value).join("\n").trim().to_owned(),
    }
}

fn comments(value: &Value) -> Vec<String> {
    written(value).lines().map(|line| comment_of(line).unwrap_or(line).to_owned()).collect()
}

fn is_deletion(value: &Value) -> bool {
    value.is_none() || value.length() == Some(0)
}

impl Section {
    fn id(&self) -> Option<&str> {
        id_of(self.0.first()?)
    }

    fn describe(&self) -> Dict {
        let described = Dict::new();
        for (at, line) in self.0.iter().enumerate() {
            if let Some((name, first)) = setting_of(line) {
                let rest =
                    self.0.iter().skip(at + 1).take_while(|line| is_folded(line)).map(|line| line.trim());
                described.insert(name, [first].into_iter().chain(rest).collect::<Vec<_>>().join("\n"));
            }
        }
        let comments: Vec<_> = self.0.iter().filter_map(|line| comment_of(line)).collect();
        if !comments.is_empty() {
            described.insert("comments", comments);
        }
        described
    }

    /// Just after the last line that is not blank.
    fn end(&self) -> usize {
        self.0.iter().rposition(|line| !line.trim().is_empty()).map_or(0, |last| last + 1)
    }

    fn set(&mut self, name: &str, value: &Value) {
        if name == "comments" {
            self.0.retain(|line| comment_of(line).is_none());
            let (end, lines) = (self.end(), if is_deletion(value) { Vec::new() } else { comments(value) });
            self.0.splice(end..end, lines.iter().map(|line| format!("# {line}")));
            return;
        }
        let is_it =
            |line: &String| setting_of(line).is_some_and(|(known, _)| known.eq_ignore_ascii_case(name));
        let place = match self.0.iter().position(is_it) {
            Some(start) => {
                start..start + 1 + self.0.iter().skip(start + 1).take_while(|line| is_folded(line)).count()
            }
            None => self.end()..self.end(),
        };
        let text = if is_deletion(value) {
            String::new()
        } else {
            format!("{name}={}", written(value).replace('\n', "\n "))
        };
        self.0.splice(place, text.lines().map(str::to_owned));
    }
}

struct RepoFile {
    path: PathBuf,
    sections: Vec<Section>,
}

/// `basedir`, or else the package manager's `reposdir`.
fn folders(settings: &Dict) -> Vec<PathBuf> {
    let configured = || {
        let text = ["/etc/dnf/dnf.conf", "/etc/yum.conf"]
            .into_iter()
            .find_map(|path| fs::read_to_string(path).ok())?;
        text.lines()
            .filter_map(setting_of)
            .find(|(name, _)| name == "reposdir")
            .map(|(_, value)| Value::from(value))
    };
    let list = settings.get("basedir").filter(Value::is_truthy).or_else(configured);
    comma_separated(&list.unwrap_or("/etc/yum.repos.d,/etc/yum/repos.d".into()))
        .into_iter()
        .map(PathBuf::from)
        .collect()
}

impl RepoFile {
    fn read(path: PathBuf) -> Result<Self> {
        let text = if path.exists() { fs::read_to_string(&path).at(&path)? } else { String::new() };
        let lines: Vec<_> = text.lines().map(str::to_owned).collect();
        let sections = lines.chunk_by(|_, next| id_of(next).is_none()).map(|lines| Section(lines.to_vec()));
        Ok(Self { path, sections: sections.collect() })
    }

    fn all(settings: &Dict) -> Result<Vec<Self>> {
        let entries =
            folders(settings).into_iter().filter_map(|folder| fs::read_dir(folder).ok()).flatten().flatten();
        let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "repo"));
        paths.sort_unstable();
        paths.into_iter().map(Self::read).collect()
    }

    fn with(id: &str, settings: &Dict) -> Result<Option<Self>> {
        Ok(Self::all(settings)?.into_iter().rfind(|file| file.repos().any(|(known, _)| known == id)))
    }

    /// The file that a new repository goes in, with an empty section for it.
    fn begin(id: &str, settings: &Dict) -> Result<Self> {
        let refusal = |why: String| {
            Error::invocation(format!("The repo does not exist and needs to be created, but {why}"))
        };
        let folders = folders(settings);
        let folder = folders.iter().find(|folder| folder.is_dir()).ok_or_else(|| {
            refusal(format!(
                "none of the following basedir directories exist: {}",
                Value::from(folders.clone())
            ))
        })?;
        if !settings.flag("name") {
            return Err(refusal("a name was not given".to_owned()));
        }
        if !LINKS.into_iter().any(|link| settings.flag(link)) {
            return Err(refusal(format!("none of {} was given", LINKS.join(", "))));
        }
        if id.contains(['/', '[', ']', '\n']) {
            return Err(refusal(format!("'{id}' is not a valid ID")));
        }
        let mut file = Self::read(folder.join(format!("{id}.repo")))?;
        file.sections.push(Section(vec![format!("[{id}]"), String::new()]));
        Ok(file)
    }

    fn repos(&self) -> impl Iterator<Item = (&str, &Section)> {
        self.sections.iter().filter_map(|section| Some((section.id()?, section)))
    }

    fn save(&self) -> Result<()> {
        overwrite(
            &self.path,
            self.sections.iter().map(|section| terminated(&section.0)).collect::<String>().as_bytes(),
        )
    }
}

/// The ID that dnf gives a repository, which for `copr:owner/project` is another.
fn id(repo: &str) -> String {
    match repo.strip_prefix("copr:").and_then(|project| project.split_once('/')) {
        Some((owner, project)) => {
            format!("copr:copr.fedorainfracloud.org:{}:{project}", owner.replace('@', "group_"))
        }
        None => repo.to_owned(),
    }
}

fn to_write(settings: &Dict) -> Dict {
    let is_setting = |name: &str| !name.starts_with("__") && !NOT_SETTINGS.contains(&name);
    settings.entries().iter().filter(|(name, _)| is_setting(&name.to_string())).collect()
}

fn is_met(name: &str, wanted: &Value, current: Option<Value>) -> bool {
    match current {
        None => is_deletion(wanted) || name == "enabled" && is_true(wanted),
        Some(current) if name == "comments" => comments(wanted) == comments(&current),
        Some(current) if matches!(wanted, Value::Bool(_)) => is_true(wanted) == is_true(&current),
        Some(current) => {
            !is_deletion(wanted)
                && written(wanted).split_whitespace().eq(written(&current).split_whitespace())
        }
    }
}

impl Repositories for RepoFiles {
    fn address(&self, _: &Job, name: &str, settings: &Dict) -> Result<String> {
        let title = settings.remove("humanname").unwrap_or_else(|| name.into());
        let in_order = dict! { "name" => title };
        in_order.update(settings);
        settings.edit(|entries| entries.clear());
        settings.update(&in_order);
        let copr = settings.get_str("copr");
        Ok(copr.map_or_else(
            || name.to_owned(),
            |project| format!("copr:{}", project.trim_start_matches("copr:")),
        ))
    }

    fn list(&self, settings: &Dict) -> Result<Dict> {
        let all = Dict::new();
        for file in RepoFile::all(settings)? {
            for (id, section) in file.repos() {
                let described = section.describe();
                described.insert("file", Path::new(&file.path));
                all.insert(id, described);
            }
        }
        Ok(all)
    }

    fn get(&self, _: &Job, repo: &str, settings: &Dict) -> Result<Dict> {
        let described = self.list(settings)?.get_dict(&id(repo)).unwrap_or_default();
        described.remove("file");
        Ok(described)
    }

    fn shortfall(&self, job: &Job, repo: &str, settings: &Dict) -> Result<Option<Dict>> {
        let (current, wanted) = (self.get(job, repo, settings)?, to_write(settings));
        wanted.remove("file");
        let is_as_wanted = wanted.entries().iter().all(|(name, value)| {
            let name = name.to_string().to_ascii_lowercase();
            is_met(&name, value, current.get(&name))
        });
        Ok((current.is_empty() || !is_as_wanted).then_some(wanted))
    }

    fn modify(&self, job: &Job, repo: &str, settings: &Dict, _: &SaltEnv) -> Result<Dict> {
        let (id, wanted) = (id(repo), to_write(settings));
        let links: Vec<_> = LINKS.into_iter().filter(|link| wanted.flag(link)).collect();
        if links.len() > 1 {
            return Err(Error::invocation(format!("One and only one of {} can be used", LINKS.join(", "))));
        }
        if wanted.contains("name") && !wanted.flag("name") {
            return Err(Error::invocation("The repo name cannot be deleted"));
        }
        if let Some(project) = repo.strip_prefix("copr:").filter(|_| id != repo)
            && RepoFile::with(&id, settings)?.is_none()
        {
            let added = super::manager(job).args(["copr", "enable", check_name(project)?]).output();
            added.map_err(|error| Error::execution(format!("Unable to add COPR '{project}'. {error}")))?;
        }
        let mut file = RepoFile::with(&id, settings)?.map_or_else(|| RepoFile::begin(&id, settings), Ok)?;
        for section in file.sections.iter_mut().filter(|section| section.id() == Some(&id)) {
            LINKS
                .into_iter()
                .filter(|link| !links.is_empty() && !links.contains(link))
                .for_each(|link| section.set(link, &Value::None));
            wanted.entries().iter().for_each(|(name, value)| section.set(&name.to_string(), value));
            if !LINKS.into_iter().any(|link| section.describe().contains(link)) {
                return Err(Error::invocation(format!("A repo needs one of {}", LINKS.join(", "))));
            }
        }
        file.save()?;
        let repos: Dict = file.repos().map(|(id, section)| (id, section.describe())).collect();
        Ok(dict! { file.path => repos })
    }

    fn delete(&self, _: &Job, repo: &str, settings: &Dict) -> Result<String> {
        let id = id(repo);
        let Some(mut file) = RepoFile::with(&id, settings)? else {
            return Ok(format!("Error: the {id} repo does not exist in {}", Value::from(folders(settings))));
        };
        file.sections.retain(|section| section.id() != Some(&id));
        let path = file.path.display();
        if file.repos().next().is_some() {
            return file.save().map(|()| format!("Repo {id} has been removed from {path}"));
        }
        fs::remove_file(&file.path)
            .at(&file.path)
            .map(|()| format!("File {path} containing repo {id} has been removed"))
    }
}
