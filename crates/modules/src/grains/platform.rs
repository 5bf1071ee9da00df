//! Grains about the kernel and what runs directly on it.

use brine_value::{Dict, Value, dict};

use super::{Root, add_present};

pub(super) fn add_kernel(grains: &Dict) {
    if let Ok(system) = nix::sys::utsname::uname() {
        grains.update(&dict! {
            "kernel" => system.sysname().to_string_lossy(),
            "nodename" => system.nodename().to_string_lossy(),
            "kernelrelease" => system.release().to_string_lossy(),
            "kernelversion" => system.version().to_string_lossy(),
            "cpuarch" => system.machine().to_string_lossy(),
        });
    }
}

pub(super) fn add(grains: &Dict, root: &Root) {
    let secure_boot =
        root.bytes("/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c", 8);
    grains.update(&dict! {
        "init" => init(root),
        "ps" => "ps -efHww",
        "transactional" => root.has_program("transactional-update"),
        "efi" => root.has("/sys/firmware/efi"),
        "efi-secure-boot" => secure_boot.is_some_and(|variable| variable.last() == Some(&1)),
    });
    let machine_id = root.text("/etc/machine-id").or_else(|| root.text("/var/lib/dbus/machine-id"));
    add_present(grains, [("machine_id", machine_id)]);
    add_present(grains, [("kernelparams", root.text("/proc/cmdline").map(|line| kernel_parameters(&line)))]);
    add_present(grains, [("selinux", selinux(root)), ("systemd", systemd(root))]);
}

fn kernel_parameters(line: &str) -> Vec<Value> {
    let words =
        brine_text::shell::split(line).unwrap_or_else(|_| line.split_whitespace().map(Into::into).collect());
    let pair = |word: &String| {
        let (name, value) =
            word.split_once('=').map_or((word.as_str(), None), |(name, value)| (name, Some(value)));
        Value::tuple([name.into(), value.into()])
    };
    words.iter().map(pair).collect()
}

fn init(root: &Root) -> &'static str {
    if root.has("/run/systemd/system") {
        return "systemd";
    }
    let command = root.text("/proc/1/cmdline").unwrap_or_default();
    let words: Vec<_> = command.split(['\0', ' ']).collect();
    let runs = |name: &str| words.iter().any(|word| word.rsplit('/').next() == Some(name));
    match words.first() {
        Some(first) if *first == "init" || first.ends_with("bin/init") => {
            let program = root.text(if *first == "init" { "/sbin/init" } else { first }).unwrap_or_default();
            let program = program.to_ascii_lowercase();
            ["upstart", "sysvinit", "systemd"].into_iter().find(|name| program.contains(name))
        }
        _ if runs("runit") || runs("my_init") => Some("runit"),
        _ => ["supervisord", "dumb-init", "tini"].into_iter().find(|name| runs(name)),
    }
    .unwrap_or("unknown")
}

fn selinux(root: &Root) -> Option<Dict> {
    root.has_program("selinuxenabled").then(|| {
        let enforce = root.text("/sys/fs/selinux/enforce");
        let mode =
            enforce.as_ref().map_or("Disabled", |flag| if flag == "1" { "Enforcing" } else { "Permissive" });
        dict! { "enabled" => enforce.is_some(), "enforced" => mode }
    })
}

/// The version is in the name of systemd's own library. Only running `systemctl` would tell its features.
fn systemd(root: &Root) -> Option<Dict> {
    if !(root.has_program("systemctl") && root.has_program("localectl")) {
        return None;
    }
    let multiarch = format!("/usr/lib/{}-linux-gnu/systemd", std::env::consts::ARCH);
    let version_in = |name: &String| {
        let rest = name.strip_prefix("libsystemd-shared-")?;
        Some(rest.chars().take_while(char::is_ascii_digit).collect::<String>())
    };
    let folders = [multiarch.as_str(), "/usr/lib64/systemd", "/usr/lib/systemd", "/lib/systemd"];
    let version = folders.iter().find_map(|folder| root.list(folder).iter().rev().find_map(version_in));
    Some(dict! { "version" => version.unwrap_or("UNDEFINED".into()), "features" => "" })
}

#[test]
fn a_kernel_parameter_keeps_a_value_that_holds_an_equals_sign() {
    let parameters = Value::from(kernel_parameters("root=UUID=12ab ro x=\"a b\""));
    assert_eq!(parameters.repr(), "[('root', 'UUID=12ab'), ('ro', None), ('x', 'a b')]");
}
