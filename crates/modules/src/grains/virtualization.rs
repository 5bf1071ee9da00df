//! The `virtual` grains: what this system runs inside.

use std::os::unix::fs::MetadataExt;

use brine_value::Dict;

use super::{Root, add_present};

/// The `virtual` and `virtual_subtype` grains.
type Kind = (&'static str, Option<String>);

/// Needs the firmware grains.
pub(super) fn add(grains: &Dict, root: &Root) {
    let (kind, subtype) = container(root).or_else(|| machine(grains, root)).unwrap_or(("physical", None));
    let subtype = if is_chroot(root) { Some("chroot".into()) } else { subtype };
    grains.insert("virtual", if kind == "physical" && subtype.is_some() { "virtual" } else { kind });
    add_present(grains, [("virtual_subtype", subtype)]);
    let part = |name: &str| root.text(&format!("/sys/hypervisor/version/{name}"));
    if kind == "xen"
        && let [Some(major), Some(minor), Some(extra)] = ["major", "minor", "extra"].map(part)
    {
        grains.insert("virtual_hv_version", format!("{major}.{minor}{extra}"));
        grains.insert("virtual_hv_version_info", vec![major, minor, extra]);
    }
}

fn is_chroot(root: &Root) -> bool {
    let identity = |path| root.path(path).metadata().map(|found| (found.dev(), found.ino()));
    matches!((identity("/"), identity("/proc/1/root/.")), (Ok(ours), Ok(first)) if ours != first)
}

fn container(root: &Root) -> Option<Kind> {
    if root.has("/proc/vz") {
        return Some((if root.has("/proc/vz/version") { "openvzhn" } else { "openvzve" }, None));
    }
    let groups = root.text("/proc/1/cgroup").unwrap_or_default();
    let from_environment = || {
        let variables = root.text("/proc/1/environ")?;
        variables.split('\0').find_map(|variable| variable.strip_prefix("container=")).map(str::to_owned)
    };
    let manager = root.text("/run/systemd/container").or_else(from_environment).unwrap_or_default();
    let in_docker_group =
        [":/docker/", ":/docker-ce/", ":/system.slice/docker"].iter().any(|name| groups.contains(name));
    let subtype = match manager.as_str() {
        "systemd-nspawn" => return Some(("systemd-nspawn", None)),
        _ if manager.starts_with("lxc") || groups.contains(":/lxc/") => "LXC",
        _ if groups.contains(":/kubepods/") => "kubernetes",
        _ if groups.contains(":/libpod_parent/") => "libpod",
        _ if manager == "podman" || root.has("/run/.containerenv") => "Podman",
        _ if manager == "docker" || in_docker_group || root.has("/.dockerenv") => "Docker",
        _ => return None,
    };
    Some(("container", Some(subtype.into())))
}

fn machine(grains: &Dict, root: &Root) -> Option<Kind> {
    /// A word in the firmware's strings, and the grains that it means.
    const FIRMWARE: &[(&str, &str, Option<&str>)] = &[
        ("VirtualBox", "VirtualBox", None),
        ("RHEV Hypervisor", "kvm", Some("rhev")),
        ("oVirt", "kvm", Some("ovirt")),
        ("Nutanix", "kvm", Some("Nutanix AHV")),
        ("Google Compute", "gce", None),
        ("BHYVE", "bhyve", None),
        ("VMware", "VMware", None),
        ("Parallels", "Parallels", None),
        ("Microsoft Corporation Virtual Machine", "VirtualPC", None),
    ];
    let [maker, product, bios] =
        ["manufacturer", "productname", "biosvendor"].map(|name| grains.get_str(name).unwrap_or_default());
    if &*maker == "Amazon EC2" && !product.ends_with(".metal") {
        return Some(("Nitro", Some(format!("Amazon EC2 ({product})"))));
    }
    let firmware = format!("{maker} {product} {bios}");
    if let Some((_, kind, subtype)) = FIRMWARE.iter().find(|(word, ..)| firmware.contains(word)) {
        return Some((kind, subtype.map(Into::into)));
    }
    let hypervisor = hypervisor_signature().unwrap_or_default();
    if hypervisor.starts_with(b"Xen") || root.has("/proc/xen") {
        let role = match root.text("/proc/xen/capabilities") {
            Some(capabilities) if capabilities.contains("control_d") => "Xen Dom0",
            _ if &*product == "HVM domU" => "Xen HVM DomU",
            _ => "Xen PV DomU",
        };
        return Some(("xen", Some(role.into())));
    }
    let signatures =
        [("KVM", "kvm"), ("Linux KVM", "kvm"), ("TCG", "qemu"), ("VMware", "VMware"), ("bhyve", "bhyve")];
    let signed =
        signatures.iter().find(|(start, _)| hypervisor.starts_with(start.as_bytes())).map(|(_, kind)| *kind);
    let emulated =
        ["QEMU", "KVM", "Bochs", "SeaBIOS", "OpenStack"].iter().any(|word| firmware.contains(word));
    let hyper_v = hypervisor.starts_with(b"Microsoft Hv").then_some("VirtualPC");
    signed.or(emulated.then_some("kvm")).or(hyper_v).map(|kind| (kind, None))
}

#[cfg(target_arch = "x86_64")]
fn hypervisor_signature() -> Option<Vec<u8>> {
    use std::arch::x86_64::__cpuid;
    let is_guest = __cpuid(1).ecx >> 31 == 1;
    let leaf = is_guest.then(|| __cpuid(0x4000_0000))?;
    Some([leaf.ebx, leaf.ecx, leaf.edx].map(u32::to_le_bytes).concat())
}

#[cfg(not(target_arch = "x86_64"))]
fn hypervisor_signature() -> Option<Vec<u8>> {
    None
}

#[test]
fn containers_win_over_the_machine_beneath() {
    let detect = |files| {
        let grains = brine_value::dict! { "manufacturer" => "Amazon EC2", "productname" => "t3.micro" };
        add(&grains, &Root::holding(files).0);
        ["virtual", "virtual_subtype"].map(|name| grains.get(name).unwrap().to_string())
    };
    assert_eq!(detect(&[]), ["Nitro", "Amazon EC2 (t3.micro)"]);
    assert_eq!(detect(&[("/.dockerenv", "")]), ["container", "Docker"]);
    assert_eq!(detect(&[("/proc/1/environ", "A=1\0container=lxc\0")]), ["container", "LXC"]);
}
