//! What the swarm's hosts are like, and the trees that their master must serve.

use std::net::Ipv4Addr;

use brine_value::{Dict, List, dict, list};

const FORMULAS: usize = 10;
/// A top file, and for each formula an SLS, a template and a plain file.
pub const STATE_FILES: usize = 1 + 3 * FORMULAS;
/// How many states a highstate reports.
pub const STATES: usize = 200;

const ROLES: [&str; 10] = ["web", "db", "cache", "queue", "mail", "dns", "build", "log", "proxy", "store"];

const CPU_FLAGS: &str = "fpu vme de pse tsc msr pae mce cx8 apic sep mtrr pge mca cmov pat pse36 clflush mmx fxsr sse \
    sse2 ht syscall nx mmxext fxsr_opt pdpe1gb rdtscp lm constant_tsc rep_good nopl nonstop_tsc cpuid extd_apicid \
    tsc_known_freq pni pclmulqdq ssse3 fma cx16 pcid sse4_1 sse4_2 x2apic movbe popcnt aes xsave avx f16c rdrand \
    hypervisor lahf_lm cmp_legacy cr8_legacy abm sse4a misalignsse 3dnowprefetch osvw topoext ssbd ibrs ibpb stibp \
    vmmcall fsgsbase tsc_adjust bmi1 avx2 smep bmi2 erms invpcid rdseed adx smap clflushopt clwb sha_ni xsaveopt \
    xsavec xgetbv1 xsaves clzero xsaveerptr arat npt nrip_save umip vaes vpclmulqdq rdpid fsrm";

/// The first thousand match `swarm00*`.
pub fn id(number: usize) -> String {
    format!("swarm{number:05}")
}

/// Its `serialnumber` grain, and `host:serial` in its pillar.
pub fn serial(number: usize) -> String {
    format!("SN{:08X}", scrambled(number, 0) as u32)
}

pub(crate) fn address(number: usize) -> Ipv4Addr {
    Ipv4Addr::new(127, 1, (number / 250) as u8, (number % 250 + 1) as u8)
}

fn scrambled(number: usize, purpose: u64) -> u64 {
    (number as u64 + 1 + (purpose << 32)).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

/// Between 3 and 4 KiB when packed. The first 21 keys have values that few or no other hosts have.
pub fn grains(number: usize) -> Dict {
    let (id, ip) = (id(number), address(number).to_string());
    let hex =
        |purpose| format!("{:016x}{:016x}", scrambled(number, purpose), scrambled(number, purpose + 100));
    let (fqdn, link_local) =
        (format!("{id}.dc{}.example.com", number % 4), format!("fe80::5054:ff:fe00:{number:x}"));
    let mac = format!("52:54:00:00:{:02x}:{:02x}", number >> 8, number & 0xff);
    let (os, family, release, codename) = [
        ("Debian", "Debian", 12, "bookworm"),
        ("Ubuntu", "Debian", 24, "noble"),
        ("Rocky", "RedHat", 9, "Blue Onyx"),
    ][number % 3];
    let python = "/opt/saltstack/salt";
    let folders = [
        "",
        "/bin",
        "/extras-3.10",
        "/lib/python310.zip",
        "/lib/python3.10",
        "/lib/python3.10/site-packages",
    ];
    let path = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
    let facts = [
        dict! {
            "id" => &id, "host" => &id, "localhost" => &id, "nodename" => &id, "fqdn" => &fqdn, "fqdns" => list![&fqdn],
            "serialnumber" => serial(number), "machine_id" => hex(1), "uuid" => hex(2),
            "server_id" => scrambled(number, 3) >> 33, "pid" => 400 + number, "mem_total" => 7_800 + number % 400,
            "ipv4" => list!["127.0.0.1", &ip], "ipv6" => list!["::1", &link_local],
            "fqdn_ip4" => list![&ip], "fqdn_ip6" => list![&link_local],
            "hwaddr_interfaces" => dict! { "lo" => "00:00:00:00:00:00", "eth0" => mac },
            "ip4_interfaces" => dict! { "lo" => list!["127.0.0.1"], "eth0" => list![&ip] },
            "ip6_interfaces" => dict! { "lo" => list!["::1"], "eth0" => list![&link_local] },
            "ip_interfaces" => dict! { "lo" => list!["127.0.0.1", "::1"], "eth0" => list![&ip, &link_local] },
            "kernelparams" => list![
                list!["BOOT_IMAGE", "/boot/vmlinuz"], list!["root", format!("UUID={}", hex(4))], list!["ro", ()],
                list!["console", "ttyS0,115200"], list!["quiet", ()]
            ],
        },
        dict! {
            "roles" => list![ROLES[number % ROLES.len()], "monitored"], "rack" => format!("r{}", number / 40),
            "os" => os, "os_family" => family, "osfullname" => os, "osmajorrelease" => release, "oscodename" => codename,
            "osrelease" => release.to_string(), "osrelease_info" => list![release], "osfinger" => format!("{os}-{release}"),
            "lsb_distrib_id" => os, "lsb_distrib_codename" => codename, "lsb_distrib_release" => release.to_string(),
            "kernel" => "Linux", "kernelrelease" => format!("6.1.0-{}-amd64", number % 7),
            "kernelversion" => "#1 SMP PREEMPT_DYNAMIC 6.1.123-1 (2025-01-02)", "osarch" => "amd64",
            "domain" => format!("dc{}.example.com", number % 4), "ip4_gw" => "127.1.0.254", "ip6_gw" => false, "ip_gw" => true,
            "dns" => dict! { "nameservers" => list!["127.0.0.53"], "search" => list!["example.com"], "options" => list![] },
        },
        dict! {
            "cpu_flags" => CPU_FLAGS.split_whitespace().collect::<List>(), "cpu_model" => "AMD EPYC 7B13 64-Core Processor",
            "cpuarch" => "x86_64", "num_cpus" => 2 << (number % 4), "num_gpus" => 0, "gpus" => list![], "swap_total" => 0,
            "disks" => list!["sr0"], "ssds" => list!["vda", "vdb"], "virtual" => "kvm", "manufacturer" => "QEMU",
            "productname" => "Standard PC (Q35 + ICH9, 2009)", "biosvendor" => "SeaBIOS", "biosversion" => "1.16.2-1",
            "biosreleasedate" => "04/01/2014", "efi" => false, "efi-secure-boot" => false, "init" => "systemd",
            "systemd" => dict! {
                "version" => "252",
                "features" => "+PAM +AUDIT +SELINUX +APPARMOR +IMA +SMACK +SECCOMP +GCRYPT -GNUTLS +OPENSSL +ACL +BLKID \
                    +CURL +ELFUTILS +FIDO2 +IDN2 -IDN +IPTC +KMOD +LIBCRYPTSETUP +LIBFDISK +PCRE2 -PWQUALITY +P11KIT \
                    +QRENCODE +TPM2 +BZIP2 +LZ4 +XZ +ZLIB +ZSTD -BPF_FRAMEWORK -XKBCOMMON +UTMP +SYSVINIT",
            },
            "locale_info" => dict! { "defaultlanguage" => "en_US", "defaultencoding" => "UTF-8", "timezone" => "UTC" },
        },
        dict! {
            "path" => path, "systempath" => path.split(':').collect::<List>(), "shell" => "/bin/sh", "cwd" => "/",
            "uid" => 0, "gid" => 0, "username" => "root", "groupname" => "root", "ps" => "ps -efHww", "master" => "127.0.0.1",
            "saltversion" => "3008.4", "saltversioninfo" => list![3008, 4], "zmqversion" => "4.3.4",
            "saltpath" => format!("{python}/lib/python3.10/site-packages/salt"),
            "pythonexecutable" => format!("{python}/bin/python3.10"), "pythonversion" => list![3, 10, 17, "final", 0],
            "pythonpath" => folders.iter().map(|folder| format!("{python}{folder}")).collect::<List>(),
        },
    ];
    let grains = Dict::new();
    facts.iter().for_each(|part| grains.update(part));
    grains
}

/// Paths and contents for `pillar_roots`: one file for all, one by grain, and a template for each host.
pub fn pillar_tree() -> Vec<(String, String)> {
    let user =
        |n: u64| format!("  user{n}: {{uid: {}, groups: [staff], key: ssh-ed25519 {:0>68}}}\n", 2000 + n, n);
    let service = |n: usize| format!("  app{n}: {{port: {}, workers: 4, log_level: info}}\n", 8000 + n);
    let (users, services): (String, String) =
        ((0..12).map(user).collect(), (0..FORMULAS).map(service).collect());
    let host = "host:\n  name: {{ grains.id }}\n  serial: {{ grains.serialnumber }}\n  rack: {{ grains.rack }}\n\
        backup:\n  paths:\n{% for role in grains.roles %}    - /srv/{{ role }}/{{ grains.id }}\n{% endfor %}";
    [
        (
            "top.sls",
            "base:\n  '*': [common, host]\n  'roles:web':\n    - match: grain\n    - web\n".to_owned(),
        ),
        ("common.sls", format!("users:\n{users}services:\n{services}")),
        ("web.sls", "web: {listen: 443, workers: {{ grains.num_cpus }} }\n".to_owned()),
        ("host.sls", host.to_owned()),
    ]
    .map(|(path, text)| (path.to_owned(), text))
    .into()
}

/// The same for `file_roots`, about 90 KiB in all.
pub fn state_tree() -> Vec<(String, String)> {
    let formula = |n: usize| {
        let state = |part| {
            format!(
                "app{n}-{part}:\n  file.managed:\n    - name: /etc/app{n}/conf.d/part{part}.conf\n    - source: salt://app{n}/app.conf\n"
            )
        };
        let option = |line| format!("option{line} = {{{{ pillar.services.app{n}.port + {line} }}}}\n");
        [
            (format!("app{n}/init.sls"), (0..STATES / FORMULAS).map(state).collect()),
            (format!("app{n}/app.conf.jinja"), (0..40).map(option).collect()),
            (format!("app{n}/app.conf"), format!("# A line of app{n}'s settings.\n").repeat(170)),
        ]
    };
    [("top.sls".to_owned(), "base: {'*': ['app*']}\n".to_owned())]
        .into_iter()
        .chain((0..FORMULAS).flat_map(formula))
        .collect()
}

/// A highstate's result, about 55 KiB when packed.
pub(crate) fn state_results() -> Dict {
    let result = |number: usize| {
        let (sls, part) = (format!("app{}", number / (STATES / FORMULAS)), number % (STATES / FORMULAS));
        let (id, name) = (format!("{sls}-{part}"), format!("/etc/{sls}/conf.d/part{part}.conf"));
        let result = dict! {
            "changes" => Dict::new(), "comment" => format!("File {name} is in the correct state"), "name" => &name,
            "result" => true, "__sls__" => sls, "__run_num__" => number, "start_time" => "12:00:00.000000",
            "duration" => 1.25, "__id__" => &id,
        };
        (format!("file_|-{id}_|-{name}_|-managed"), result)
    };
    (0..STATES).map(result).collect()
}
