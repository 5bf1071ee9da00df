//! `status`, `ps`, `disk` and `system`. Programs that would change the machine have stand-ins.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use brine_testkit::{Json, Output, json, wait_until};

use crate::Host;

fn call(host: &Host, words: &[&str]) -> Json {
    host.minion.call(words).local()
}

/// A minion whose `PATH` starts with programs that log their arguments and print a set text. Its
/// commands run under the program and flags in the second field.
struct Staged(Host, &'static [&'static str]);

impl Staged {
    fn new(programs: &[(&str, &str)]) -> Self {
        let host = Host::new();
        for (name, text) in programs {
            let log = host.out("log");
            let script =
                format!("#!/bin/sh\necho \"{name} $*\" >>'{}'\ncat <<'END'\n{text}\nEND\n", log.display());
            let path = host.write(&format!("bin/{name}"), script);
            fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
            // If it could not be run, the real program would be found instead.
            wait_until("the stand-in to run", || {
                Command::new(&path).output().is_ok_and(|it| it.status.success())
            });
        }
        Self(host, &["env"])
    }

    /// The sandbox shares the host's clock, so the real `date` must be unable to set it.
    fn powerless(self) -> Self {
        const DROPPED: &str = "-sys_time,-sys_boot";
        Self(self.0, &["setpriv", "--bounding-set", DROPPED, "--inh-caps", DROPPED])
    }

    /// With the commands that the call ran.
    fn run(&self, words: &[&str]) -> (Output, String) {
        self.0.write("log", "");
        let (call, mut command) = (self.0.minion.command("salt-call"), Command::new(self.1[0]));
        command.args(&self.1[1..]).arg(call.get_program()).args(call.get_args()).stdin(Stdio::null());
        command.env("PATH", format!("{}:/usr/bin:/bin", self.0.out("bin").display()));
        (Output::of(command.arg("--out=json").args(words)), self.0.read("log"))
    }

    fn call(&self, words: &[&str]) -> Json {
        self.run(words).0.local()
    }

    #[track_caller]
    fn assert_runs(&self, words: &str, commands: &str) {
        let (output, log) = self.run(&words.split(' ').collect::<Vec<_>>());
        assert_eq!(log.lines().map(str::trim).collect::<Vec<_>>().join("; "), commands, "{output:#?}");
    }
}

#[test]
fn status_presents_the_kernels_tables() {
    let host = Staged::new(&[("w", "me pts/0 09:00 1.00s 0.02s 0.01s vi a b"), ("who", "a\nb")]);
    let all = host.call(&["status.all_status"]);
    let kilobytes: u64 = all["meminfo"]["MemTotal"]["value"].as_str().unwrap().parse().unwrap();
    assert_eq!(host.call(&["ps.virtual_memory"])["total"], kilobytes * 1024);
    assert_eq!(host.call(&["ps.boot_time"]), all["cpustats"]["btime"]);
    assert_eq!(all["cpustats"]["cpu"].as_object().unwrap().len(), 8);
    assert_eq!((&all["netdev"]["lo"]["iface"], &all["uptime"]["users"]), (&json!("lo"), &json!(2)));
    assert!(all["loadavg"]["15-min"].is_f64() && all["diskusage"]["/"]["total"].is_u64(), "{all:#}");
    assert_eq!((&all["w"][0]["login"], &all["w"][0]["what"]), (&json!("09:00"), &json!("vi a b")));
    let table = fs::read_to_string("/proc/net/netstat").unwrap();
    let last_counter = table.lines().next().unwrap().rsplit(' ').next().unwrap();
    assert!(all["netstats"]["TcpExt"][last_counter].is_number());
    let processors = Output::of(&mut Command::new("nproc")).stdout;
    assert_eq!(host.call(&["status.nproc"]).to_string(), processors.trim());
}

#[test]
#[ignore = "needs the sandbox: a fault could signal other processes"]
fn a_process_is_found_described_and_signalled() {
    let host = Host::new();
    // It ends by itself if the test fails, and no other process has this argument.
    let marker = format!("60.{}1", std::process::id());
    let pattern = format!("sleep {marker}");
    let mut child = Command::new("sleep").arg(&marker).spawn().unwrap();
    let pid = child.id().to_string();
    let found = call(&host, &["ps.pgrep", &format!("^{pattern}$"), "full=True", "pattern_is_regex=True"]);
    assert_eq!(found, json!([child.id()]));
    assert_eq!(call(&host, &["status.pid", &pattern]), pid);
    assert_eq!(call(&host, &["status.procs"])[&pid]["cmd"], pattern);
    let info = call(&host, &["ps.proc_info", &pid]);
    assert_eq!((&info["cmdline"], &info["ppid"]), (&json!(["sleep", marker]), &json!(std::process::id())));
    assert_eq!(call(&host, &["ps.proc_info", &pid, "attrs=[name]"]), json!({"name": "sleep"}));
    assert_eq!(call(&host, &["ps.kill_pid", &pid, "signal=0"]), true);
    // The pattern is in salt-call's own command line too.
    assert_eq!(call(&host, &["ps.pkill", &pattern, "full=True"]), json!({"killed": [child.id()]}));
    assert_eq!(child.wait().unwrap().signal(), Some(15));
    assert_eq!(call(&host, &["ps.kill_pid", &pid, "signal=0"]), false);
}

#[test]
#[ignore = "needs the sandbox: a fault could signal other processes"]
fn a_signal_is_never_sent_to_every_process() {
    let host = Host::new();
    for (words, cause) in [
        (["ps.kill_pid", "0", "signal=0"], "not the id of a process"),
        (["ps.pkill", "''", "user=nobody-by-this-name"], "every process"),
    ] {
        let output = host.minion.call(&words);
        assert!(
            output.code != 0 && format!("{}{}", output.stdout, output.stderr).contains(cause),
            "{output:#?}"
        );
    }
}

#[test]
fn usage_keeps_the_spaces_in_names() {
    let listing =
        "Filesystem 1024-blocks Used Available Capacity Mounted on\n//a/b c 10 4 6 40% /mnt/my disk";
    let staged = Staged::new(&[("df", listing)]);
    let usage =
        json!({"filesystem": "//a/b c", "1K-blocks": "10", "used": "4", "available": "6", "capacity": "40%"});
    assert_eq!(staged.call(&["disk.usage"]), json!({"/mnt/my disk": usage}));
    assert_eq!(staged.call(&["disk.percent", "/mnt/my disk"]), "40%");
    staged.assert_runs("disk.usage args=z", "");
    let host = Host::new();
    assert!(call(&host, &["disk.inodeusage"])["/"]["use"].is_string());
    assert_eq!(call(&host, &["disk.get_fstype_from_path", "/proc/no/such"]), "proc");
    assert_eq!(call(&host, &["disk.fstype", "/proc"]), "proc");
}

#[test]
#[ignore = "needs the sandbox: a fault could change a disk"]
fn a_device_stays_one_operand() {
    let tags = "/dev/none: LABEL=\"my disk\" TYPE=\"ext4\"";
    let staged =
        Staged::new(&[("mkfs", ""), ("sync", ""), ("wipefs", ""), ("blockdev", "512"), ("blkid", tags)]);
    staged.assert_runs(
        "disk.format /dev/none inode_size=256 force=True",
        "mkfs -t ext4 -i256 -F /dev/none; sync",
    );
    staged.assert_runs("disk.wipe /dev/none", "wipefs -a /dev/none");
    staged.assert_runs("disk.wipe device=--force", "");
    staged.assert_runs(
        "disk.tune /dev/none read-ahead=512",
        "blockdev --setra 512 /dev/none; blockdev --getra /dev/none",
    );
    staged.assert_runs("disk.tune /dev/none read-only=False", "");
    assert_eq!(staged.call(&["disk.blkid"]), json!({"/dev/none": {"LABEL": "my disk", "TYPE": "ext4"}}));
}

#[test]
#[ignore = "needs the sandbox: a fault could change a disk"]
fn reports_on_drives_are_read() {
    let hdparm =
        "/dev/none:\n readahead = 256 (on)\n max sectors = 90/100, HPA is enabled\n drive state is: idle";
    let smartctl =
        "ID# ATTRIBUTE_NAME VALUE RAW_VALUE\n  5 Reallocated 100 0\n194 Temperature 064 36 (Min/Max 20/45)";
    let iostat = "Linux\n\navg-cpu: %user\n 1.00\n\nDevice r/s\nsda 1.00\n\navg-cpu: %user\n 2.00\n\nDevice r/s\nsda 4.00";
    let staged =
        Staged::new(&[("hdparm", hdparm), ("smartctl", smartctl), ("iostat", iostat), ("ethtool", "")]);
    assert_eq!(
        staged.call(&["disk.hdparms", "none"])["/dev/none"],
        json!({"readahead": [256, "on"], "max_sectors": [90, 100, "HPA is enabled"], "drive_state": "idle"})
    );
    assert_eq!(
        staged.call(&["disk.hpa", "none"])["/dev/none"],
        json!({"total": 100, "visible": 90, "hidden": 10})
    );
    staged.assert_runs(
        "disk.hpa none 5%",
        "hdparm -N /dev/none; hdparm --yes-i-know-what-i-am-doing -Np95 /dev/none",
    );
    assert_eq!(
        staged.call(&["disk.smart_attributes", "none", "attributes=[194]"]),
        json!({"194": {"attribute_name": "Temperature", "value": 64, "raw_value": "36 (Min/Max 20/45)"}})
    );
    assert_eq!(staged.call(&["disk.iostat"]), json!({"sys": {"%user": 1.5}, "sda": {"r/s": 2.5}}));
    staged.assert_runs("network.mod_bufsize none0 rx=512", "ethtool -G none0 rx 512");
}

#[test]
#[ignore = "needs the sandbox: a fault could stop the host"]
fn power_and_clock_go_through_the_systems_programs() {
    let staged =
        Staged::new(&["shutdown", "halt", "poweroff", "init", "date", "hwclock"].map(|name| (name, "")))
            .powerless();
    staged.assert_runs("system.reboot", "shutdown -r now");
    staged.assert_runs("system.shutdown 5", "shutdown -h 5");
    staged.assert_runs("system.halt", "halt");
    staged.assert_runs("system.poweroff", "poweroff");
    staged.assert_runs("system.init 3", "init 3");
    staged.assert_runs(
        "system.set_system_date_time 2030 1 1 2 3 4 utc_offset='+0530'",
        "date -u 123120332029.04; hwclock --test --systohc; hwclock --systohc",
    );
    staged.assert_runs("system.set_system_date_time 2030 2 30", "");
    let (_, log) = staged.run(&["system.set_system_date", "05/12/30"]);
    assert!(log.starts_with("date 0512") && log.contains("2030."), "{log}");
    let (_, log) = staged.run(&["system.set_system_time", "1:02:03 PM"]);
    assert_eq!(log.get(9..13), Some("1302"), "{log}");
}

#[test]
fn checks_word_their_findings_as_salt_does() {
    let staged = Staged::new(&[(
        "df",
        "Filesystem 1024-blocks Used Available Capacity Mounted on\nd 10 4 6 40% /data",
    )]);
    for (state, result, comment) in [
        ("disk.status /data maximum=50%", true, "Disk used space in acceptable range"),
        ("disk.status /data maximum=30", false, "Disk used space is above maximum of 30 % at 40 %"),
        (
            "disk.status /data minimum=7KB absolute=True free=True",
            false,
            "Disk available space is below minimum of 7 KB at 6 KB",
        ),
        ("disk.status /data maximum=101", false, "maximum must be in the range [0, 100] "),
        ("disk.status /data maximum=1 minimum=2", false, "minimum must be less than maximum "),
        ("disk.status /etc maximum=100", true, "Disk used space in acceptable range"),
        ("status.loadavg 1-min maximum=100000", true, "Load avg in acceptable range"),
        ("status.loadavg 2-min", false, "Requested load average 2-min not available "),
        ("status.process ^no.such$", false, "Process signature \"^no.such$\" not found "),
    ] {
        let words: Vec<_> = std::iter::once("state.single").chain(state.split(' ')).collect();
        let states = staged.call(&words);
        let state = states.as_object().unwrap().values().next().unwrap();
        assert_eq!((&state["result"], &state["comment"]), (&json!(result), &json!(comment)));
    }
}

#[test]
fn a_master_is_pinged_without_signing_in() {
    let host = Host::new();
    let mut master = host.fleet.master(json!({})).started();
    let address = format!("127.0.0.1:{}", master.config["ret_port"]);
    assert_eq!(call(&host, &["status.ping_master", &address]), true);
    master.stop();
    assert_eq!(call(&host, &["status.ping_master", &address]), false);
    assert_eq!(call(&host, &["status.ping_master", "''"]), false);
}
