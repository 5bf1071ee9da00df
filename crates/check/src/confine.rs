//! Has the kernel refuse what the guard is meant to have kept from being tried.

use std::collections::BTreeMap;

use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

const REFUSED: &[libc::c_long] = &[
    libc::SYS_execve,
    libc::SYS_execveat,
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_fremovexattr,
    libc::SYS_fsetxattr,
    libc::SYS_kill,
    libc::SYS_linkat,
    libc::SYS_lremovexattr,
    libc::SYS_lsetxattr,
    libc::SYS_mkdirat,
    libc::SYS_mknodat,
    libc::SYS_openat2,
    libc::SYS_removexattr,
    libc::SYS_renameat2,
    libc::SYS_setxattr,
    libc::SYS_symlinkat,
    libc::SYS_truncate,
    libc::SYS_unlinkat,
    libc::SYS_utimensat,
];

/// The older forms of those calls, and each call that opens with the place of its flags.
#[cfg(target_arch = "x86_64")]
const OWN: (&[libc::c_long], &[(libc::c_long, u8)]) = (
    &[
        libc::SYS_chmod,
        libc::SYS_chown,
        libc::SYS_creat,
        libc::SYS_lchown,
        libc::SYS_link,
        libc::SYS_mkdir,
        libc::SYS_mknod,
        libc::SYS_rename,
        libc::SYS_renameat,
        libc::SYS_rmdir,
        libc::SYS_symlink,
        libc::SYS_unlink,
        libc::SYS_utime,
        libc::SYS_utimes,
    ],
    &[(libc::SYS_open, 1), (libc::SYS_openat, 2)],
);
/// On ARM, 38 is `renameat`, which `libc` does not name.
#[cfg(not(target_arch = "x86_64"))]
const OWN: (&[libc::c_long], &[(libc::c_long, u8)]) = (&[38], &[(libc::SYS_openat, 2)]);

/// `false` on a kernel or a processor where that cannot be done.
pub(crate) fn this_thread() -> bool {
    program().is_some_and(|program| seccompiler::apply_filter(&program).is_ok())
}

#[allow(clippy::useless_conversion, reason = "a call's number is narrower on some processors")]
fn program() -> Option<BpfProgram> {
    let rule = |place, test, value: libc::c_int| {
        SeccompRule::new(vec![
            SeccompCondition::new(place, SeccompCmpArgLen::Dword, test, value as u64).ok()?,
        ])
        .ok()
    };
    let mut rules: BTreeMap<i64, _> =
        REFUSED.iter().chain(OWN.0).map(|&call| (call.into(), Vec::new())).collect();
    for &(call, place) in OWN.1 {
        let flags = [libc::O_WRONLY, libc::O_RDWR, libc::O_CREAT, libc::O_TRUNC];
        let has = |flag| rule(place, SeccompCmpOp::MaskedEq(flag as u64), flag);
        rules.insert(call.into(), flags.into_iter().map(has).collect::<Option<_>>()?);
    }
    // The network grains are asked of the kernel through such a socket.
    rules.insert(libc::SYS_socket.into(), vec![rule(0, SeccompCmpOp::Ne, libc::AF_NETLINK)?]);
    let (refusal, processor) =
        (SeccompAction::Errno(libc::EPERM as u32), std::env::consts::ARCH.try_into().ok()?);
    SeccompFilter::new(rules, SeccompAction::Allow, refusal, processor).ok()?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::net::{TcpListener, TcpStream};

    #[test]
    fn a_confined_thread_only_reads() {
        let (folder, server) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
        let (old, new) = (folder.path().join("old"), folder.path().join("new"));
        fs::write(&old, "text").unwrap();
        std::thread::scope(|threads| {
            threads.spawn(|| {
                assert!(super::this_thread());
                assert!(fs::write(&old, "").is_err() && fs::write(&new, "").is_err());
                assert!(fs::rename(&old, &new).is_err() && fs::remove_file(&old).is_err());
                assert!(fs::create_dir(&new).is_err());
                assert!(std::process::Command::new("true").status().is_err());
                assert!(TcpStream::connect(server.local_addr().unwrap()).is_err());
                assert_eq!(fs::read_to_string(&old).unwrap(), "text");
            });
        });
    }
}
