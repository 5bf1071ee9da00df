//! Grains about processors, memory, firmware and devices.

use brine_config::{Options, opt};
use brine_value::{Dict, List, dict};

use super::root::fields;
use super::{Root, add_present};

pub(super) fn add_capacity(grains: &Dict, root: &Root) {
    add_processors(grains, root);
    add_memory(grains, root);
}

pub(super) fn add_devices(grains: &Dict, root: &Root, options: &Options) {
    add_firmware(grains, root);
    add_disks(grains, root);
    let gpus = if options.get(opt::ENABLE_GPU_GRAINS) { gpus(root) } else { Vec::new() };
    grains.update(&dict! { "num_gpus" => gpus.len(), "gpus" => gpus });
    grains.insert("fibre_channel_host", root.has("/sys/class/fc_host"));
}

fn add_processors(grains: &Dict, root: &Root) {
    // The kernel takes a while over each processor, and the first tells all but their number.
    let info = root.head("/proc/cpuinfo", 4096).unwrap_or_default();
    let first = |names: &[&str]| {
        names
            .iter()
            .find_map(|wanted| fields(&info, ':').find(|(name, _)| name == wanted))
            .map(|(_, value)| value)
    };
    let span = |range: &str| {
        let (low, high) = range.split_once('-').unwrap_or((range, range));
        Some(u64::from(high.parse::<u32>().ok()?.checked_sub(low.parse().ok()?)?) + 1)
    };
    let online = root.text("/sys/devices/system/cpu/online").and_then(|list| list.split(',').map(span).sum());
    let listed = || {
        root.text("/proc/cpuinfo")
            .unwrap_or_default()
            .lines()
            .filter(|line| line.starts_with("processor"))
            .count()
    };
    grains.update(&dict! {
        "num_cpus" => online.unwrap_or_else(|| listed() as u64),
        "cpu_model" => first(&["model name", "cpu", "Processor", "vendor_id"]).unwrap_or("Unknown"),
        "cpu_flags" => first(&["flags", "Features"]).unwrap_or_default().split_whitespace().collect::<List>(),
    });
}

fn add_memory(grains: &Dict, root: &Root) {
    let info = root.text("/proc/meminfo").unwrap_or_default();
    for (grain, field) in [("mem_total", "MemTotal"), ("swap_total", "SwapTotal")] {
        let size =
            fields(&info, ':').find(|(name, _)| *name == field).and_then(|(_, size)| size.split(' ').next());
        grains.insert(grain, size.and_then(|kib| kib.parse::<u64>().ok()).unwrap_or(0) / 1024);
    }
}

fn add_firmware(grains: &Dict, root: &Root) {
    if let Some(model) = root.text("/proc/device-tree/model") {
        let (maker, product) =
            model.split_once(',').map_or((None, model.as_str()), |(maker, rest)| (Some(maker), rest));
        let serial =
            root.text("/proc/device-tree/serial-number").or_else(|| root.text("/proc/device-tree/system-id"));
        add_present(
            grains,
            [("manufacturer", maker), ("productname", Some(product)), ("serialnumber", serial.as_deref())],
        );
    }
    if root.has("/sys/class/dmi/id") {
        let read = |file: &str| root.text(&format!("/sys/class/dmi/id/{file}"));
        add_present(
            grains,
            [
                ("biosversion", read("bios_version")),
                ("biosvendor", read("bios_vendor")),
                ("biosreleasedate", read("bios_date")),
                ("boardname", read("board_name")),
                ("productname", read("product_name")),
                ("manufacturer", read("sys_vendor")),
                ("serialnumber", read("product_serial")),
                ("uuid", read("product_uuid").map(|uuid| uuid.to_lowercase())),
            ],
        );
    }
}

fn add_disks(grains: &Dict, root: &Root) {
    let (spinning, solid, volumes) = (List::new(), List::new(), Dict::new());
    for name in root.list("/sys/block") {
        let folder = format!("/sys/block/{name}");
        let is_virtual =
            || root.path(&folder).read_link().is_ok_and(|to| to.starts_with("../devices/virtual"));
        if name.starts_with("dm-") {
            if let Some((group, volume)) = logical_volume(root, &folder) {
                let known =
                    volumes.get(&group).and_then(|known| known.as_list().cloned()).unwrap_or_default();
                known.push(volume);
                volumes.insert(group, known);
            }
        } else if !name.starts_with("loop") && !is_virtual() {
            match root.text(&format!("{folder}/queue/rotational")).as_deref() {
                Some("0") => solid.push(name),
                Some("1") => spinning.push(name),
                _ => {}
            }
        }
    }
    grains.update(&dict! { "disks" => spinning, "ssds" => solid });
    add_present(grains, [("lvm", root.has_program("lvm").then_some(volumes))]);
    let arrays = root.text("/proc/mdstat").map(|status| {
        let names = fields(&status, ':').map(|(name, _)| name).filter(|name| name.starts_with("md"));
        names.collect::<std::collections::BTreeSet<_>>().into_iter().collect::<List>()
    });
    add_present(grains, [("mdadm", arrays)]);
}

/// The group and the name of an active volume. Its device is `group-name`, with their own dashes doubled.
fn logical_volume(root: &Root, folder: &str) -> Option<(String, String)> {
    // LVM's internal volumes have a suffix on their UUID.
    root.text(&format!("{folder}/dm/uuid"))
        .filter(|uuid| uuid.strip_prefix("LVM-").is_some_and(|id| !id.contains('-')))?;
    let name = root.text(&format!("{folder}/dm/name"))?.replace("--", "/");
    name.split_once('-').map(|(group, volume)| (group.replace('/', "-"), volume.replace('/', "-")))
}

fn gpus(root: &Root) -> Vec<Dict> {
    const VENDORS: &[(&str, &str)] = &[
        ("10de", "nvidia"),
        ("1002", "amd"),
        ("1022", "amd"),
        ("8086", "intel"),
        ("15ad", "vmware"),
        ("102b", "matrox"),
        ("1a03", "aspeed"),
    ];
    // Salt lists none where lspci is missing, which also spares most servers the search.
    let devices = if root.has_program("lspci") { root.list("/sys/bus/pci/devices") } else { Vec::new() };
    let read = |device: &str, file: &str| {
        Some(root.text(&format!("/sys/bus/pci/devices/{device}/{file}"))?.trim_start_matches("0x").to_owned())
    };
    let describe = |device: &String| {
        read(device, "class")
            .filter(|class| ["0300", "0302", "0380", "1200"].iter().any(|kind| class.starts_with(kind)))?;
        let (vendor, model) = (read(device, "vendor")?, read(device, "device")?);
        Some(dict! {
            "vendor" => VENDORS.iter().find(|(id, _)| *id == vendor).map_or("unknown", |(_, name)| name),
            "model" => model_name(root, &vendor, &model).unwrap_or_else(|| format!("Device {model}")),
        })
    };
    devices.iter().filter_map(describe).collect()
}

/// Looks a device up in the list of PCI ids, where devices are indented under their vendor.
fn model_name(root: &Root, vendor: &str, model: &str) -> Option<String> {
    let paths = ["/usr/share/misc/pci.ids", "/usr/share/hwdata/pci.ids", "/usr/share/pci.ids"];
    let ids = paths.iter().find_map(|path| std::fs::read_to_string(root.path(path)).ok())?;
    let section = ids.split_once(&format!("\n{vendor}  "))?.1.lines().skip(1);
    let prefix = format!("\t{model}  ");
    section
        .take_while(|line| line.starts_with(['\t', '#']))
        .find_map(|line| line.strip_prefix(&prefix))
        .map(Into::into)
}

#[test]
fn devices_are_read_from_sysfs() {
    let (root, _folder) = Root::holding(&[
        (
            "/proc/cpuinfo",
            "processor\t: 0\nvendor_id\t: GenuineIntel\nmodel name\t: Xeon\nflags\t\t: fpu vme\n",
        ),
        ("/sys/devices/system/cpu/online", "0-3,6\n"),
        ("/proc/meminfo", "MemTotal:  2097152 kB\nSwapTotal:  0 kB\n"),
        ("/sys/block/nvme0n1/queue/rotational", "0\n"),
        ("/sys/block/dm-0/dm/uuid", "LVM-abc\n"),
        ("/sys/block/dm-0/dm/name", "ubuntu--vg-root\n"),
        ("/usr/sbin/lvm", ""),
        ("/usr/bin/lspci", ""),
        ("/sys/bus/pci/devices/0000:00:02.0/class", "0x030000\n"),
        ("/sys/bus/pci/devices/0000:00:02.0/vendor", "0x15ad\n"),
        ("/sys/bus/pci/devices/0000:00:02.0/device", "0x0405\n"),
        ("/usr/share/misc/pci.ids", "#\n15ad  VMware\n\t0405  SVGA II Adapter\n"),
    ]);
    let grains = Dict::new();
    add_capacity(&grains, &root);
    add_devices(&grains, &root, &Options::from_dict(brine_config::Role::Minion, &Dict::new()).unwrap());
    let shown = ["num_cpus", "cpu_model", "mem_total", "ssds", "lvm", "gpus"]
        .map(|name| grains.get(name).unwrap().to_string());
    let gpus = "[{'vendor': 'vmware', 'model': 'SVGA II Adapter'}]";
    assert_eq!(shown, ["5", "Xeon", "2048", "['nvme0n1']", "{'ubuntu-vg': ['root']}", gpus]);
}
