//! Grains that name the Linux distribution, spelled as Salt spells them.

use std::collections::HashMap;

use brine_value::{Dict, Value, dict};

use super::root::fields;
use super::{Root, add_present};

/// The `os` grain, by the first ten letters of the distribution's name without "Linux" or spaces.
#[rustfmt::skip]
const NAMES: &[(&str, &[&str])] = &[
    ("ALT", &["alt"]), ("Alinux", &["alibabaclo"]), ("AlmaLinux", &["almalinux", "almalinuxk"]),
    ("Amazon", &["amazonami"]), ("Antergos", &["antergos"]), ("Arch", &["arch"]), ("Arch ARM", &["archarm"]),
    ("AstraLinuxCE", &["astra(orel"]), ("AstraLinuxSE", &["astra(smol"]), ("Chapeau", &["chapeau"]),
    ("CloudLinux", &["cloudlinux", "cloudserve"]), ("Debian", &["debian"]), ("Fedora", &["fedoraremi", "pidora"]),
    ("Gentoo", &["gentoobase"]), ("KDE neon", &["neon"]), ("Korora", &["korora"]),
    ("Manjaro", &["manjaro", "manjarolin"]), ("Mendel", &["mendel"]), ("Mint", &["linuxmint"]),
    ("NILinuxRT", &["nilrt"]), ("OEL", &["enterprise", "oracleserv"]), ("Poky", &["poky"]),
    ("Pop", &["pop", "pop!_os"]), ("RES", &["slesexpand"]), ("Raspbian", &["raspbian"]),
    ("RedHat", &["redhatente"]), ("Rocky", &["rocky"]), ("SUSE", &["sles"]), ("ScientificLinux", &["scientific"]),
    ("Synology", &["synology"]), ("Univention", &["univention"]), ("VMware Photon OS", &["photon"]),
    ("Virtuozzo", &["virtuozzo"]), ("Void", &["void"]),
];

/// The `os_family` grain, by the `os` grain. Any other system is a family of its own.
#[rustfmt::skip]
const FAMILIES: &[(&str, &[&str])] = &[
    ("Arch", &["Antergos", "Arch ARM", "EndeavourOS", "Manjaro", "Manjaro ARM"]),
    ("Debian", &[
        "AstraLinuxCE", "AstraLinuxSE", "Cumulus", "Deepin", "Devuan", "GCEL", "IDMS", "KDE neon", "Kali", "Linaro",
        "Mendel", "Mint", "OSMC", "Parrot OS", "Pop", "Raspbian", "Trisquel", "TurnKey", "Ubuntu", "Univention",
        "antiX", "elementary", "elementary OS",
    ]),
    ("Gentoo", &["Funtoo"]),
    ("RedHat", &[
        "ALT", "Alinux", "AlmaLinux", "AlterOS", "Amazon", "CentOS", "CentOS Stream", "Chapeau", "CloudLinux",
        "FedBerry", "Fedora", "GoOSe", "Korora", "OEL", "OVS", "RED OS", "RES", "Rocky", "Sangoma",
        "ScientificLinux", "VMware Photon OS", "Virtuozzo", "XCP", "XCP-ng", "XenServer", "openEuler",
    ]),
    ("Slackware", &["Slamd64"]),
    ("Suse", &[
        "SLED", "SLES_SAP", "SUSE", "SUSE Enterprise Server", "alfaLinux", "alfaLinux Rise", "openSUSE",
        "openSUSE Leap", "openSUSE Tumbleweed",
    ]),
];

fn owner(table: &[(&'static str, &[&str])], member: &str) -> Option<&'static str> {
    table.iter().find(|(_, members)| members.contains(&member)).map(|(name, _)| *name)
}

/// The variables of `os-release` and `lsb-release`. Their names do not overlap.
struct Release(HashMap<String, String>);

impl Release {
    fn read(root: &Root) -> Self {
        let os = root.text("/etc/os-release").or_else(|| root.text("/usr/lib/os-release"));
        let text = [os, root.text("/etc/lsb-release")].map(Option::unwrap_or_default).join("\n");
        let unquote = |value: &str| value.trim_matches(['"', '\'']).replace('\\', "").trim().to_owned();
        Self(fields(&text, '=').map(|(name, value)| (name.to_owned(), unquote(value))).collect())
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// The id, release and codename that become the `lsb_distrib_*` grains.
    fn lsb(&self) -> [Option<&str>; 3] {
        if self.get("DISTRIB_ID").is_some() {
            return ["DISTRIB_ID", "DISTRIB_RELEASE", "DISTRIB_CODENAME"].map(|name| self.get(name));
        }
        let release = self.cpe("opensuse").and_then(|mut rest| rest.nth(1)).or(self.get("VERSION_ID"));
        [self.get("NAME"), release, self.get("VERSION_CODENAME").or(self.get("PRETTY_NAME"))]
    }

    /// The parts of `CPE_NAME` after the vendor, if that is `vendor`.
    fn cpe(&self, vendor: &str) -> Option<impl Iterator<Item = &str>> {
        let name = self.get("CPE_NAME")?;
        let mut parts = name.split(':').skip(if name.starts_with("cpe:/") { 2 } else { 3 });
        (parts.next() == Some(vendor)).then_some(parts)
    }

    fn is_suse(&self) -> bool {
        self.get("DISTRIB_ID").is_none() && (self.cpe("suse").is_some() || self.cpe("opensuse").is_some())
    }

    fn full_name(&self) -> &str {
        match self.get("NAME").or(self.get("DISTRIB_ID")).unwrap_or("Linux") {
            _ if self.get("SUSE_SUPPORT_PRODUCT") == Some("SUSE Linux Micro") => "SL-Micro",
            "openSUSE Leap" if self.is_suse() => "Leap",
            name => name,
        }
    }
}

fn in_brackets(text: &str) -> Option<&str> {
    Some(text.split_once('(')?.1.split_once(')')?.0)
}

fn short_name(full_name: &str) -> String {
    let name = [" GNU/Linux", " Linux", "/Linux", "-Linux"]
        .iter()
        .fold(full_name.to_owned(), |name, word| name.replace(word, ""));
    let key: String = name.to_lowercase().chars().filter(|c| *c != ' ').take(10).collect();
    owner(NAMES, &key).unwrap_or(name.trim()).to_owned()
}

pub(super) fn add(grains: &Dict, root: &Root) {
    let found = Release::read(root);
    let os = if found.is_suse() { "SUSE".into() } else { short_name(found.full_name()) };
    let family = owner(FAMILIES, &os).unwrap_or(&os);
    let [lsb_id, mut lsb_release, mut lsb_codename] = found.lsb();
    // CentOS 7 and 8 give only their major version in os-release.
    let exact = lsb_codename
        .filter(|name| name.starts_with("CentOS Linux "))
        .and_then(|_| root.text("/etc/centos-release"));
    let exact = exact.as_ref().and_then(|line| line.split(' ').find(|word| word.contains('.')));
    lsb_release = lsb_release.filter(|_| exact.is_none());
    if matches!(os.as_str(), "Rocky" | "AlmaLinux") {
        lsb_codename = lsb_codename.map(|name| in_brackets(name).unwrap_or(name));
    }
    let release = found.get("SUSE_SUPPORT_PRODUCT_VERSION").or(lsb_release).or(exact).map(str::to_owned);
    let release = release.or_else(|| root.text("/etc/debian_version")).unwrap_or_default();
    let codename = (found.get("SUSE_PRETTY_NAME"))
        .or(lsb_codename.filter(|name| !name.is_empty() && !name.contains("Red Hat")))
        .or(found.get("VERSION_CODENAME"))
        .or(found.get("VERSION").and_then(in_brackets));

    grains.update(&dict! {
        "os" => &os,
        "os_family" => family,
        "osfullname" => found.full_name(),
        "oscodename" => codename.unwrap_or_default(),
        "osrelease" => &release,
        "osarch" => package_architecture(root, family, &grains.get_str("cpuarch").unwrap_or_default()),
    });
    let lsb = [lsb_id, lsb_release, lsb_codename, found.get("DISTRIB_DESCRIPTION")];
    let names = ["lsb_distrib_id", "lsb_distrib_release", "lsb_distrib_codename", "lsb_distrib_description"];
    add_present(grains, names.into_iter().zip(lsb));
    if !release.is_empty() {
        add_release(grains, &os, found.full_name(), &release);
    }
}

fn add_release(grains: &Dict, os: &str, full_name: &str, release: &str) {
    let part = |text: &str| text.parse::<u64>().map_or_else(|_| Value::from(text), Value::from);
    let major = part(release.split('.').next().unwrap_or_default());
    let name = if matches!(os, "Debian" | "Raspbian" | "AlmaLinux") { os } else { full_name };
    let version = if matches!(os, "Ubuntu" | "Pop" | "NixOS") { release.into() } else { major.clone() };
    grains.insert("osrelease_info", Value::tuple(release.split('.').map(part)));
    add_present(grains, [("osmajorrelease", major.as_i64())]);
    grains.insert("osfinger", format!("{name}-{version}"));
}

/// What the package manager calls this architecture.
fn package_architecture(root: &Root, family: &str, machine: &str) -> String {
    // dpkg lists its own architecture first, but keeps the list only once a second is added.
    let listed = || Some(root.text("/var/lib/dpkg/arch")?.lines().next()?.to_owned());
    match (family, machine) {
        ("Debian", _) => listed().unwrap_or_else(|| {
            match std::env::consts::ARCH {
                "x86_64" => "amd64",
                "x86" => "i386",
                "aarch64" => "arm64",
                "arm" => "armhf",
                "loongarch64" => "loong64",
                "powerpc64" if cfg!(target_endian = "little") => "ppc64el",
                other => other,
            }
            .into()
        }),
        ("RedHat" | "Suse", "ppc64le") => "powerpc64le".into(),
        _ => machine.into(),
    }
}

#[test]
fn distributions_are_named_as_salt_names_them() {
    let cases = brine_yaml::load(include_str!("distributions.yaml"), brine_yaml::Dicts::Plain).unwrap();
    for case in cases.iterate().unwrap() {
        let files = case.get("files").unwrap().as_dict().unwrap().entries();
        let files: Vec<_> =
            files.iter().map(|(path, text)| (path.as_str().unwrap(), text.as_str().unwrap())).collect();
        let grains = Dict::new();
        add(&grains, &Root::holding(&files).0);
        grains.remove("osarch");
        let as_json = |value| {
            let sorted = brine_text::json::Style { sort_keys: true, ..Default::default() };
            brine_text::json::dump(&value, &sorted).unwrap()
        };
        assert_eq!(as_json(grains.into()), as_json(case.get("grains").unwrap()));
    }
}
