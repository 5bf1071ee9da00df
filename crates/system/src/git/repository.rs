//! What functions and states both ask of a repository, and do to it.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use brine_job::Parameters;
use brine_value::{Dict, Result, Value, dict};

use super::runner::{Call, Extra, Git};

/// The full name of each ref, with the object that it points at.
pub type Refs = BTreeMap<String, String>;

pub fn read_refs(listing: Call<'_>) -> Result<Refs> {
    let text = listing.remote().text()?;
    let pairs = text.lines().filter_map(|line| line.split_once('\t'));
    Ok(pairs.map(|(id, name)| (name.to_owned(), id.to_owned())).collect())
}

/// Adds an item to the list under `key`.
pub fn append(lists: &Dict, key: &str, item: &str) {
    match lists.get(key) {
        Some(Value::List(list)) => list.push(item),
        _ => drop(lists.insert(key, vec![item])),
    }
}

/// How a new repository is laid out.
#[derive(Parameters)]
pub struct Layout {
    pub template: Option<String>,
    pub separate_git_dir: Option<String>,
    shared: Option<Value>,
}

impl Git {
    /// The commit that `rev` names, if the repository has it.
    pub fn commit_of(&self, rev: &str) -> Option<String> {
        self.call(&["rev-parse", "--verify"]).names([format!("{rev}^{{commit}}")]).quiet().text().ok()
    }

    /// The short name of the ref that `rev` stands for, if there is one.
    pub fn ref_of(&self, rev: &str) -> Option<String> {
        self.call(&["rev-parse", "--abbrev-ref"]).names([rev]).quiet().text().ok()
    }

    pub fn current_branch(&self) -> Result<String> {
        self.call(&["rev-parse", "--abbrev-ref", "HEAD"]).text()
    }

    /// `kind` is `heads`, `remotes` or `tags`.
    pub fn ref_names(&self, kind: &str) -> Result<Vec<String>> {
        self.call(&["for-each-ref", "--format", "%(refname:lstrip=2)", &format!("refs/{kind}/")]).lines()
    }

    pub fn is_ancestor(&self, older: &str, newer: &str) -> Result<bool> {
        Ok(self.call(&["merge-base", "--is-ancestor"]).names([older, newer]).quiet().answer()?.code == 0)
    }

    /// Whether the folder is in a working copy whose repository is kept elsewhere.
    pub fn is_worktree(&self) -> bool {
        let top = self.call(&["rev-parse", "--show-toplevel"]).quiet().text();
        let link = top.ok().and_then(|top| fs::read_to_string(Path::new(&top).join(".git")).ok());
        link.is_some_and(|link| link.starts_with("gitdir: /"))
    }

    /// Each remote's name, direction (`fetch` or `push`) and address.
    pub fn remotes(&self) -> Result<Vec<[String; 3]>> {
        let parse = |line: &String| {
            let (name, rest) = line.split_once('\t')?;
            let (url, rest) = rest.rsplit_once(" (")?;
            Some([name, rest.split_once(')')?.0, url].map(str::to_owned))
        };
        Ok(self.call(&["remote", "--verbose"]).lines()?.iter().filter_map(parse).collect())
    }

    pub fn fetch_url(&self, remote: &str) -> Result<Option<String>> {
        let found = self.remotes()?.into_iter().find(|[name, way, _]| name == remote && way == "fetch");
        Ok(found.map(|[_, _, url]| url))
    }

    /// Points a remote at `url` for both directions. Branches that track it go on doing so.
    pub fn set_remote(&self, remote: &str, url: &str) -> Result<()> {
        if self.fetch_url(remote)?.is_none() {
            return self.call(&["remote", "add"]).operands([remote, url]).run();
        }
        self.call(&["config", "--replace-all", &format!("remote.{remote}.url"), url]).run()?;
        self.call(&["config", "--unset-all", &format!("remote.{remote}.pushurl")]).quiet().answer().map(drop)
    }

    /// Clones into this folder, which need not exist.
    pub fn clone_here(&self, url: &str, options: &[&str], extra: &Extra) -> Result<()> {
        let (anywhere, target) = (self.at("/"), self.folder().to_string_lossy());
        anywhere.call_with(&["clone"], extra).args(options).args(["--", url, &target]).remote().run()
    }

    /// Makes a repository in this folder, which need not exist.
    pub fn init(&self, bare: bool, layout: &Layout, extra: &Extra) -> Result<String> {
        let shared = layout.shared.as_ref().map(|shared| match shared {
            // YAML has dropped the zero that marks a mode.
            Value::Int(mode) => format!("0{mode}"),
            other => other.to_string().to_lowercase(),
        });
        let options = [
            ("template", &layout.template),
            ("separate-git-dir", &layout.separate_git_dir),
            ("shared", &shared),
        ];
        let options =
            options.iter().filter_map(|(name, value)| Some(format!("--{name}={}", value.as_ref()?)));
        let (anywhere, target) = (self.at("/"), self.folder().to_string_lossy());
        anywhere.call_with(&["init"], extra).flag("--bare", bare).args(options).args([target]).text()
    }

    /// Returns the refs that changed, by kind.
    pub fn fetch(
        &self,
        remote: Option<&str>,
        force: bool,
        refspecs: &[String],
        extra: &Extra,
    ) -> Result<Dict> {
        let call = self.call_with(&["fetch"], extra).flag("--force", force);
        let output =
            call.operands(remote.into_iter().chain(refspecs.iter().map(String::as_str))).merged().remote();
        let changed = Dict::new();
        for line in output.lines()? {
            let Some((line, _)) = line.split_once(" -> ") else { continue };
            let Some((summary, name)) = line.trim_end().rsplit_once(' ') else { continue };
            match summary.trim_start_matches([' ', '*', 't']).trim_end() {
                "[new tag]" => append(&changed, "new tags", name),
                "[new branch]" => append(&changed, "new branches", name),
                "[tag update]" => append(&changed, "updated tags", name),
                range => {
                    if let Some((old, new)) = range.split_once("..").filter(|(old, _)| is_hash(old)) {
                        let branches = changed.get_dict("updated branches").unwrap_or_default();
                        branches.insert(name, dict! { "old" => old, "new" => new });
                        changed.insert("updated branches", branches);
                    }
                }
            }
        }
        Ok(changed)
    }

    /// Checks `rev` out, on a new branch if one is named.
    pub fn check_out(&self, rev: &str, new_branch: Option<&str>, force: bool) -> Result<()> {
        let call = self.call(&["checkout"]).flag("--force", force).option("-b", new_branch);
        call.names([rev]).merged().remote().run()
    }

    pub fn hard_reset(&self, rev: &str) -> Result<()> {
        self.call(&["reset", "--hard"]).names([rev]).remote().run()
    }

    pub fn update_submodules(&self) -> Result<()> {
        self.call(&["submodule", "update", "--init", "--recursive"]).remote().run()
    }
}

/// Whether `rev` could be a commit's id, or the start of one.
pub fn is_hash(rev: &str) -> bool {
    (1..=64).contains(&rev.len()) && rev.bytes().all(|byte| byte.is_ascii_hexdigit())
}
