//! `Roots` over real folders.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use brine_config::{Options, Role, SaltEnv};
use brine_files::{Files, Roots};
use brine_value::{Dict, dict, list};

fn write(root: &Path, path: &str, contents: &str) {
    fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
    fs::write(root.join(path), contents).unwrap();
}

fn roots(file_roots: Dict, options: Dict) -> Roots {
    options.insert("file_roots", file_roots);
    Roots::files(&Options::from_dict(Role::Master, &options).unwrap()).unwrap()
}

fn text(roots: &Roots, env: &str, path: &str) -> Option<String> {
    let bytes = roots.read(&SaltEnv::new(env).unwrap(), path).unwrap()?;
    Some(String::from_utf8(bytes.to_vec()).unwrap())
}

#[test]
fn the_first_root_wins_and_any_environment_has_its_own_folder() {
    let scratch = tempfile::tempdir().unwrap();
    let at = |path: &str| scratch.path().join(path);
    for path in ["f1/a", "f2/a", "f2/b/c", "envs/qa/a"] {
        write(scratch.path(), path, path);
    }
    let roots = roots(dict! { "base" => list![at("f*")], "__env__" => list![at("envs/__env__")] }, dict! {});
    assert_eq!(text(&roots, "base", "a").as_deref(), Some("f1/a"));
    assert_eq!(text(&roots, "qa", "a").as_deref(), Some("envs/qa/a"));
    assert_eq!(text(&roots, "base", "b"), None);
    assert_eq!(roots.list(&SaltEnv::base(), "").unwrap(), ["a", "b/c"]);
    assert_eq!(roots.list(&SaltEnv::base(), "/b/c").unwrap(), ["b/c"]);
}

#[test]
fn no_path_leaves_a_root() {
    let scratch = tempfile::tempdir().unwrap();
    let at = |path: &str| scratch.path().join(path);
    write(scratch.path(), "secret", "secret");
    write(scratch.path(), "outside/file", "linked");
    write(scratch.path(), "root/inner/file", "own");
    symlink(at("outside"), at("root/link")).unwrap();
    symlink("..", at("root/inner/loop")).unwrap();
    let base = || dict! { "base" => list![at("root")] };
    let following = roots(base(), dict! {});
    for path in
        ["../secret", "inner/../../secret", "link/../secret", "|../secret", at("secret").to_str().unwrap()]
    {
        assert_eq!(text(&following, "base", path), None, "{path}");
        assert!(following.list(&SaltEnv::base(), path).unwrap().is_empty(), "{path}");
    }
    assert_eq!(following.list(&SaltEnv::base(), "").unwrap(), ["inner/file", "link/file"]);
    assert_eq!(following.list_symlinks(&SaltEnv::base(), "").unwrap(), [("inner/loop".into(), "..".into())]);

    let strict = roots(base(), dict! { "fileserver_followsymlinks" => false });
    assert_eq!(text(&strict, "base", "link/file"), None);
    assert_eq!(strict.list(&SaltEnv::base(), "").unwrap(), ["inner/file"]);
}

#[test]
fn ignored_files_are_neither_listed_nor_served() {
    let scratch = tempfile::tempdir().unwrap();
    for path in ["a.sls", "a.sls.swp", ".git/config", "b/.git/config"] {
        write(scratch.path(), path, "");
    }
    symlink("a.sls", scratch.path().join("link")).unwrap();
    let options = dict! {
        "file_ignore_glob" => list!["*.swp"],
        "file_ignore_regex" => list![r"/\.git($|/)"],
        "fileserver_ignoresymlinks" => true,
    };
    let roots = roots(dict! { "base" => list![scratch.path()] }, options);
    assert_eq!(roots.list(&SaltEnv::base(), "").unwrap(), ["a.sls"]);
    for path in ["a.sls.swp", ".git/config", "b/.git/config"] {
        assert_eq!(text(&roots, "base", path), None, "{path}");
    }
}

#[test]
fn a_change_that_keeps_size_and_mtime_changes_the_hash() {
    let scratch = tempfile::tempdir().unwrap();
    let roots = Roots::folder(scratch.path());
    let digests = ["one", "two"].map(|contents| {
        write(scratch.path(), "file", contents);
        let file = fs::File::options().write(true).open(scratch.path().join("file")).unwrap();
        file.set_modified(std::time::UNIX_EPOCH).unwrap();
        roots.hash(&SaltEnv::base(), "file").unwrap().unwrap().digest
    });
    assert_eq!(digests.map(|digest| digest[..8].to_owned()), ["7692c3ad", "3fc4ccfe"]);
}
