//! `ps.proc_info`: the attributes of one process, named and ordered as psutil's are.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use brine_job::function;
use brine_value::{Dict, Error, Result, Value};
use nix::libc::{O_ACCMODE, O_APPEND, O_RDONLY, O_WRONLY};

use crate::live::kernel::{self, Counters};
use crate::live::process::{self, Field, Owners, Process};

type Attribute = (&'static str, fn(&Process) -> Value);

const ATTRIBUTES: &[Attribute] = &[
    ("cmdline", |it| it.arguments().into()),
    ("cpu_affinity", |it| it.affinity().into()),
    ("cpu_num", |it| it.get(Field::Processor).into()),
    ("cpu_times", |it| tuple(cpu_times(it).map(|(_, seconds)| seconds))),
    ("create_time", |it| create_time(it).into()),
    ("cwd", |it| link(it, "cwd").into()),
    ("environ", |it| {
        it.table("environ").split('\0').filter_map(|pair| pair.split_once('=')).collect::<Dict>().into()
    }),
    ("exe", |it| link(it, "exe").into()),
    ("gids", |it| tuple(it.ids("Gid"))),
    ("io_counters", |it| counted(it, "io", "syscr syscw read_bytes write_bytes rchar wchar")),
    ("memory_full_info", full_memory),
    ("memory_info", |it| tuple(memory(it).map(|(_, bytes)| bytes))),
    ("memory_percent", memory_percent),
    ("name", |it| it.name().into()),
    ("nice", |it| it.get(Field::Nice).into()),
    ("num_ctx_switches", |it| counted(it, "status", "voluntary_ctxt_switches nonvoluntary_ctxt_switches")),
    ("num_fds", |it| descriptors(it).len().into()),
    ("num_threads", |it| it.get(Field::Threads).into()),
    ("open_files", |it| {
        descriptors(it).into_iter().filter_map(|fd| open_file(it, fd)).collect::<Vec<_>>().into()
    }),
    ("pid", |it| it.pid.into()),
    ("ppid", |it| it.get(Field::Parent).into()),
    ("status", |it| it.state().into()),
    ("terminal", |it| terminal(it).into()),
    ("threads", |it| it.threads().map(|one| thread(&one)).collect::<Vec<_>>().into()),
    ("uids", |it| tuple(it.ids("Uid"))),
    ("username", |it| Owners::default().real(it).into()),
];

/// Returns the attributes of a process: all of them, or those that `attrs` lists.
#[function("ps.proc_info", example = "2322 attrs='[pid, name]'")]
fn proc_info(pid: u32, attrs: Option<Vec<String>>) -> Result<Dict> {
    let process =
        Process::find(pid).ok_or_else(|| Error::execution(format!("process PID not found (pid={pid})")))?;
    let (wanted, known) = (attrs.unwrap_or_default(), || ATTRIBUTES.iter().map(|(name, _)| *name));
    if let Some(unknown) = wanted.iter().find(|name| !known().any(|known| known == *name)) {
        let known = known().collect::<Vec<_>>().join(", ");
        return Err(Error::invocation(format!("invalid attr name '{unknown}'; Brine has {known}")));
    }
    let chosen =
        ATTRIBUTES.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|it| it == name));
    Ok(chosen.map(|(name, read)| (*name, read(&process))).collect())
}

fn tuple(items: impl IntoIterator<Item = impl Into<Value>>) -> Value {
    Value::tuple(items.into_iter().map(Into::into))
}

fn counted(process: &Process, table: &str, names: &str) -> Value {
    let counters = process.counters(table);
    tuple(names.split(' ').map(|name| counters.get(name)))
}

fn link(process: &Process, name: &str) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{}/{name}", process.pid)).ok()
}

pub fn create_time(process: &Process) -> f64 {
    kernel::boot_time() as f64 + process.seconds(Field::StartTicks)
}

pub fn cpu_times(process: &Process) -> [(&'static str, f64); 5] {
    let fields = [
        ("user", Field::UserTicks),
        ("system", Field::SystemTicks),
        ("children_user", Field::ChildrenUserTicks),
        ("children_system", Field::ChildrenSystemTicks),
        ("iowait", Field::IoWaitTicks),
    ];
    fields.map(|(name, field)| (name, process.seconds(field)))
}

/// In bytes.
pub fn memory(process: &Process) -> [(&'static str, u64); 7] {
    let pages: Vec<u64> =
        process.table("statm").split_whitespace().filter_map(|word| word.parse().ok()).collect();
    let columns = [("rss", 1), ("vms", 0), ("shared", 2), ("text", 3), ("lib", 4), ("data", 5), ("dirty", 6)];
    columns.map(|(name, column)| (name, pages.get(column).unwrap_or(&0).saturating_mul(kernel::page_size())))
}

fn full_memory(process: &Process) -> Value {
    let sums = process.counters("smaps_rollup");
    let unique = sums.get("Private_Clean") + sums.get("Private_Dirty") + sums.get("Private_Hugetlb");
    tuple(memory(process).map(|(_, bytes)| bytes).into_iter().chain([
        unique,
        sums.get("Pss"),
        sums.get("Swap"),
    ]))
}

fn memory_percent(process: &Process) -> Value {
    let [(_, resident), ..] = memory(process);
    (resident as f64 / Counters::of("meminfo").get("MemTotal") as f64 * 100.0).into()
}

fn descriptors(process: &Process) -> Vec<u32> {
    process::numbered(&format!("{}/fd", process.pid))
}

/// Path, descriptor, position, mode and flags, if it is a regular file.
fn open_file(process: &Process, descriptor: u32) -> Option<Value> {
    let path =
        link(process, &format!("fd/{descriptor}")).filter(|path| path.is_absolute() && path.is_file())?;
    let info = process.table(&format!("fdinfo/{descriptor}"));
    let field = |label: &str| info.lines().find_map(|line| line.strip_prefix(label)).map(str::trim);
    let flags = i32::from_str_radix(field("flags:")?, 8).ok()?;
    let mode = match (flags & O_ACCMODE, flags & O_APPEND != 0) {
        (O_RDONLY, _) => "r",
        (O_WRONLY, false) => "w",
        (O_WRONLY, true) => "a",
        (_, false) => "r+",
        (_, true) => "a+",
    };
    Some(Value::tuple([
        path.into(),
        descriptor.into(),
        kernel::number(field("pos:")?),
        mode.into(),
        flags.into(),
    ]))
}

fn terminal(process: &Process) -> Option<PathBuf> {
    let device = u64::try_from(process.get(Field::Terminal)).ok().filter(|&device| device != 0)?;
    let entries = ["/dev/pts", "/dev"].into_iter().flat_map(fs::read_dir).flatten().flatten();
    let mut terminals = entries
        .map(|entry| entry.path())
        .filter(|path| path.starts_with("/dev/pts") || path.to_string_lossy().starts_with("/dev/tty"));
    terminals.find(|path| path.metadata().is_ok_and(|it| it.rdev() == device))
}

fn thread(thread: &Process) -> Value {
    let [user, system] = [Field::UserTicks, Field::SystemTicks].map(|field| thread.seconds(field).into());
    Value::tuple([thread.pid.into(), user, system])
}
