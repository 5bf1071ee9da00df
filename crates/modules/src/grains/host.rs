//! The core grains of a host, in groups that are each gathered when first read.

use std::sync::OnceLock;

use brine_config::Options;
use brine_value::{Backing, Dict, Value};

use super::{Root, addresses, distribution, hardware, platform, process, virtualization};

struct Group {
    /// Every grain that it sets on any host.
    names: &'static [&'static str],
    add: fn(&Dict, &Root, &Options),
}

#[rustfmt::skip]
const GROUPS: [Group; 9] = [
    Group { names: &["server_id", "id", "master"], add: |grains, _, options| process::add_minion(grains, options) },
    Group {
        names: &["cwd", "path", "systempath", "shell", "locale_info", "pid", "uid", "gid", "username", "groupname"],
        add: |grains, _, _| process::add_surroundings(grains),
    },
    Group {
        names: &[
            "saltversion", "saltversioninfo", "saltpath", "package", "pythonversion", "pythonpath", "append_domain",
            "pythonexecutable",
        ],
        add: |grains, _, options| process::add_program(grains, options),
    },
    Group { names: &["localhost", "fqdn", "host", "domain"], add: |grains, _, _| addresses::add_names(grains) },
    Group {
        names: &[
            "ipv4", "fqdn_ip4", "ipv6", "fqdn_ip6", "hwaddr_interfaces", "ip4_interfaces", "ip6_interfaces",
            "ip_interfaces", "fqdns", "ip_gw", "ip4_gw", "ip6_gw", "dns",
        ],
        add: addresses::add,
    },
    Group {
        names: &[
            "kernel", "nodename", "kernelrelease", "kernelversion", "cpuarch", "os", "os_family", "osfullname",
            "oscodename", "osrelease", "osarch", "lsb_distrib_id", "lsb_distrib_release", "lsb_distrib_codename",
            "lsb_distrib_description", "osrelease_info", "osmajorrelease", "osfinger",
        ],
        add: |grains, root, _| {
            platform::add_kernel(grains);
            distribution::add(grains, root);
        },
    },
    Group {
        names: &[
            "init", "ps", "transactional", "efi", "efi-secure-boot", "machine_id", "kernelparams", "selinux", "systemd",
        ],
        add: |grains, root, _| platform::add(grains, root),
    },
    Group {
        names: &["num_cpus", "cpu_model", "cpu_flags", "mem_total", "swap_total"],
        add: |grains, root, _| hardware::add_capacity(grains, root),
    },
    Group {
        names: &[
            "manufacturer", "productname", "serialnumber", "biosversion", "biosvendor", "biosreleasedate", "boardname",
            "uuid", "disks", "ssds", "lvm", "mdadm", "num_gpus", "gpus", "fibre_channel_host", "virtual",
            "virtual_subtype", "virtual_hv_version", "virtual_hv_version_info",
        ],
        add: |grains, root, options| {
            hardware::add_devices(grains, root, options);
            virtualization::add(grains, root);
        },
    },
];

pub(super) struct Host {
    root: Root,
    options: Options,
    gathered: [OnceLock<Dict>; GROUPS.len()],
}

impl Host {
    pub(super) fn new(root: Root, options: &Options) -> Self {
        Self { root, options: options.clone(), gathered: Default::default() }
    }

    fn group(&self, index: usize) -> &Dict {
        self.gathered[index].get_or_init(|| {
            let (grains, Group { names, add }) = (Dict::new(), &GROUPS[index]);
            add(&grains, &self.root, &self.options);
            debug_assert!(grains.keys().iter().all(|name| names.iter().any(|listed| name == listed)));
            grains
        })
    }
}

impl Backing for Host {
    fn one(&self, name: &str) -> Option<Value> {
        let index = GROUPS.iter().position(|group| group.names.contains(&name))?;
        self.group(index).get(name).map(|value| value.deep_copy())
    }

    fn all(&self) -> Dict {
        let all = Dict::new();
        (0..GROUPS.len()).for_each(|index| all.update(&self.group(index).deep_copy()));
        all
    }
}

#[test]
fn a_host_that_has_everything_has_each_listed_grain_and_gathers_only_what_is_read() {
    let dmi =
        "bios_version bios_vendor bios_date board_name product_name sys_vendor product_serial product_uuid";
    let others = "/etc/resolv.conf /etc/machine-id /proc/cmdline /proc/mdstat /proc/xen/capabilities /usr/bin/lvm \
        /usr/bin/selinuxenabled /usr/bin/systemctl /usr/bin/localectl /sys/hypervisor/version/major \
        /sys/hypervisor/version/minor /sys/hypervisor/version/extra";
    let paths = dmi.split(' ').map(|name| format!("/sys/class/dmi/id/{name}"));
    let paths: Vec<_> = paths.chain(others.split(' ').map(String::from)).collect();
    let mut files: Vec<_> = paths.iter().map(|path| (path.as_str(), "1")).collect();
    let release =
        "DISTRIB_ID=Ubuntu\nDISTRIB_RELEASE=24.04\nDISTRIB_CODENAME=noble\nDISTRIB_DESCRIPTION=Ubuntu\n";
    files.push(("/etc/lsb-release", release));
    let (root, _folder) = Root::holding(&files);
    let options = brine_value::dict! { "id" => "web", "append_domain" => "example.org" };
    let host = Host::new(root, &Options::from_dict(brine_config::Role::Minion, &options).unwrap());

    assert_eq!([host.one("osfinger"), host.one("roles")], [Some("Ubuntu-24.04".into()), None]);
    assert_eq!(host.gathered.iter().filter(|group| group.get().is_some()).count(), 1);

    let all = host.all();
    // That one is looked for on the machine itself.
    for name in GROUPS.iter().flat_map(|group| group.names).filter(|name| **name != "pythonexecutable") {
        assert!(all.contains(*name) && all.get(*name) == host.one(name), "{name}");
    }
}
