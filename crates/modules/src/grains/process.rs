//! Grains about this minion and its process.

use std::env;

use brine_config::{Options, SALT_VERSION, opt};
use brine_os::accounts::{self, Group};
use brine_os::digest::Algorithm;
use brine_value::{Dict, dict, list};

use super::add_present;

pub(super) fn add(grains: &Dict, options: &Options) {
    add_minion(grains, options);
    add_surroundings(grains);
    add_program(grains, options);
}

pub(super) fn add_minion(grains: &Dict, options: &Options) {
    let id = options.get(opt::ID);
    grains.update(&dict! {
        "server_id" => server_id(&id),
        "id" => id,
        "master" => options.value("master").unwrap_or("".into()),
    });
}

pub(super) fn add_surroundings(grains: &Dict) {
    let path = variable("PATH").unwrap_or_default();
    let gid = accounts::current_gid();
    grains.update(&dict! {
        "cwd" => env::current_dir().unwrap_or_default(),
        "path" => path.trim(),
        "systempath" => path.trim().split(':').collect::<Vec<_>>(),
        "shell" => variable("SHELL").unwrap_or("/bin/sh".into()),
        "locale_info" => locale(),
        "pid" => std::process::id(),
        "uid" => accounts::current_uid(),
        "gid" => gid,
        "username" => accounts::current_user_name(),
        "groupname" => Group::by_id(gid).map_or(String::new(), |group| group.name),
    });
}

pub(super) fn add_program(grains: &Dict, options: &Options) {
    let release: Vec<i64> = SALT_VERSION.split('.').filter_map(|part| part.parse().ok()).collect();
    grains.update(&dict! {
        "saltversion" => SALT_VERSION,
        "saltversioninfo" => release,
        "saltpath" => env::current_exe().unwrap_or_default().parent(),
        "package" => (),
        // Trees choose package names by it. It is the Python whose behaviour templates have here.
        "pythonversion" => list![3, 11, 0, "final", 0],
        "pythonpath" => list![],
    });
    add_present(grains, [("append_domain", options.get(opt::APPEND_DOMAIN))]);
    add_present(
        grains,
        [("pythonexecutable", Some("/usr/bin/python3").filter(|path| std::path::Path::new(path).exists()))],
    );
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// The low 31 bits of the id's SHA-256. Databases use it as a replica number, so it must not change.
fn server_id(id: &str) -> u32 {
    let digest = Algorithm::Sha256.digest(id.as_bytes());
    digest.last_chunk().map_or(0, |low| u32::from_be_bytes(*low) & 0x7fff_ffff)
}

fn locale() -> Dict {
    let setting = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(variable).unwrap_or_default();
    let setting = setting.split('@').next().unwrap_or_default();
    let (language, encoding) = setting.split_once('.').unwrap_or((setting, "UTF-8"));
    dict! {
        // Python reports the C locale under this name.
        "defaultlanguage" => if matches!(language, "" | "C" | "POSIX") { "en_US" } else { language },
        "defaultencoding" => encoding.to_uppercase().replace("UTF8", "UTF-8"),
        "detectedencoding" => "utf-8",
        "timezone" => brine_os::time_zone().to_offset_info(jiff::Timestamp::now()).abbreviation(),
    }
}

#[test]
fn the_server_id_is_salts() {
    assert_eq!(server_id("t"), 1_982_283_224);
}
