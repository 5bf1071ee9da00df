//! Options that follow from others.

use std::path::{Path, PathBuf};

use brine_text::fnmatch;
use brine_value::{Dict, Result, Value, dict};

use crate::{Options, Role, files, opt};

/// Every option that `root_dir` goes before, with its final value.
pub(crate) fn paths(options: &Options, settings: &Dict, id: &str) -> Dict {
    let get = |name: &str| options.value(name).filter(Value::is_truthy)?.to::<PathBuf>().ok();
    let own_folders = options.get(opt::APPEND_MINIONID_CONFIG_DIRS);
    let wants_id =
        |name: &str| options.role() == Role::Minion && own_folders.iter().any(|listed| listed == name);
    let with_id = |name: &str, folder: PathBuf| if wants_id(name) { folder.join(id) } else { folder };

    let cachedir = with_id("cachedir", options.get(opt::CACHEDIR));
    // Salt's guard against socket paths that are too long. Its programs look for the sockets there.
    let sock_dir = Some(options.get(opt::SOCK_DIR))
        .filter(|folder| folder.as_os_str().len() <= cachedir.as_os_str().len() + 10)
        .unwrap_or_else(|| cachedir.join(".salt-unix"));
    let extensions = get("extension_modules").unwrap_or_else(|| cachedir.join("extmods"));
    let pidfile = get("pidfile").map(|path| match path.file_name().filter(|_| wants_id("pidfile")) {
        Some(name) => path.with_file_name("salt").join(id).join(name),
        None => path,
    });
    let mut found = vec![
        ("pki_dir", Some(with_id("pki_dir", options.get(opt::PKI_DIR)))),
        ("sock_dir", Some(sock_dir)),
        ("extension_modules", Some(with_id("extension_modules", extensions))),
        ("pidfile", pidfile),
        ("log_file", get("log_file").map(|file| in_log_dir(options, settings, file))),
        ("key_logfile", get("key_logfile")),
    ];
    if options.role() == Role::Master {
        found.extend([
            ("api_pidfile", get("api_pidfile").or_else(|| Some("/var/run/salt-api.pid".into()))),
            ("api_logfile", get("api_logfile").or_else(|| Some("/var/log/salt/api".into()))),
            ("token_dir", Some(cachedir.join("tokens"))),
            ("syndic_dir", Some(cachedir.join("syndics"))),
        ]);
        let given =
            ["autosign_file", "autoreject_file", "autosign_grains_dir", "sqlite_queue_dir", "ssh_log_file"];
        found.extend(given.map(|name| (name, get(name))));
    }
    found.push(("cachedir", Some(cachedir)));
    let root = options.get(opt::ROOT_DIR);
    let root = std::path::absolute(&root).unwrap_or_else(|_| "/".into());
    found.into_iter().filter_map(|(name, path)| Some((name, under(&root, path?)))).collect()
}

fn in_log_dir(options: &Options, settings: &Dict, file: PathBuf) -> PathBuf {
    match options.get(opt::LOG_DIR) {
        Some(folder) if !settings.flag("log_file") => folder.join(options.role().name()),
        Some(folder) if !is_url(&file) => folder.join(file),
        _ => file,
    }
}

fn is_url(path: &Path) -> bool {
    path.to_string_lossy().contains("://")
}

fn under(root: &Path, path: PathBuf) -> PathBuf {
    if is_url(&path) {
        return path;
    }
    let below = path.strip_prefix(root).or_else(|_| path.strip_prefix("/")).unwrap_or(&path);
    root.join(below).components().collect()
}

/// `{environment: [folder]}` with every name as text and wildcards expanded.
pub(crate) fn roots(roots: &Dict) -> Result<Dict> {
    let expand = |folder: String| match fnmatch::has_wildcards(&folder) {
        true => files::expand(Path::new(""), &folder),
        false => vec![folder.into()],
    };
    let expanded = dict! {};
    for (env, folders) in roots.entries().iter() {
        let folders: Vec<String> =
            folders.to().map_err(|error| error.context(format!("the folders of '{env}'")))?;
        expanded.insert(env.to_string(), folders.into_iter().flat_map(expand).collect::<Vec<_>>());
    }
    Ok(expanded)
}
