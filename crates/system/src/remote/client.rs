//! OpenSSH's client, set up from one device's `proxy` settings and from nothing else.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use brine_config::opt;
use brine_job::Job;
use brine_os::digest::Algorithm;
use brine_os::process::{Command, Input, Output};
use brine_value::{Dict, Error, FromValue, Result, Value};

const SETTINGS: [&str; 8] =
    ["proxytype", "host", "port", "user", "priv", "host_key", "known_hosts", "timeout"];
/// The settings that answer a prompt, and the variables in which [`ASKPASS`] finds them.
const SECRETS: [(&str, &str); 2] = [("passwd", "BRINE_SSH_PASSWD"), ("priv_passwd", "BRINE_SSH_PRIV_PASSWD")];
const ASKPASS: &str = r#"#!/bin/sh
case $1 in
"Enter passphrase for key"*) printf '%s\n' "$BRINE_SSH_PRIV_PASSWD" ;;
*) printf '%s\n' "$BRINE_SSH_PASSWD" ;;
esac
"#;
const FIXED: [&str; 7] = [
    "NumberOfPasswordPrompts=1",
    "StrictHostKeyChecking=yes",
    "UpdateHostKeys=no",
    "LogLevel=ERROR",
    "ServerAliveInterval=15",
    "ControlMaster=auto",
    "ControlPersist=120",
];
/// The longest path of a socket, less the suffix that `ssh` adds while it binds one.
const LONGEST_SOCKET: usize = 107 - 17;

/// The script is the first line of standard input, so that it is in no process list. The marks set
/// its output apart from a login script's, and its exit status from that of `ssh`.
const BOOTSTRAP: &str = concat!(
    r#"exec /bin/sh -c 'IFS= read -r brine_script || exit; brine_newline=$(printf "\nx"); "#,
    r#"brine_newline=${brine_newline%x}; printf brine-begins; printf brine-begins >&2; "#,
    r#"(eval "$brine_script"); printf "brine-status %d" $? >&2'"#,
);
const BEGINS: &[u8] = b"brine-begins";
const STATUS: &[u8] = b"brine-status ";

pub(super) struct Client {
    id: String,
    host: String,
    flags: Vec<String>,
    variables: Vec<(&'static str, String)>,
}

fn setting<T: FromValue>(settings: &Dict, name: &str) -> Result<Option<T>> {
    let given = settings.get(name).filter(|value| !value.is_none());
    given.map(|value| value.to()).transpose().map_err(|error| error.context(format!("proxy:{name}")))
}

/// `ssh` splits an option's value at spaces, and expands `%` in it.
fn path_option(name: &str, path: &Path) -> String {
    let path = path.to_string_lossy().replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%");
    format!("-o{name}=\"{path}\"")
}

impl Client {
    pub(super) fn of(job: &Job) -> Result<Self> {
        let (id, settings) = (job.identity().id(), job.device().map(|it| it.settings()).unwrap_or_default());
        // Taken out, so that no file is named by a digest of them.
        let mut variables = Vec::new();
        for (name, variable) in SECRETS {
            variables.extend(setting::<String>(&settings, name)?.map(|secret| (variable, secret)));
            settings.remove(name);
        }
        if let Some(name) = settings.keys().iter().find(|name| !SETTINGS.iter().any(|known| **name == *known))
        {
            return Err(super::unsupported(&format!("proxy:{name}")));
        }
        let host = setting::<String>(&settings, "host")?.filter(|host| !host.is_empty());
        let host = host.ok_or_else(|| Error::invocation("The ssh driver needs proxy:host"))?;
        let mut flags = vec!["-F/dev/null".to_owned(), "-T".to_owned()];
        flags.extend(FIXED.map(|option| format!("-o{option}")));
        flags.push(format!("-oConnectTimeout={}", setting::<u32>(&settings, "timeout")?.unwrap_or(30)));
        flags.extend(setting::<u16>(&settings, "port")?.map(|port| format!("-p{port}")));
        flags.extend(
            setting::<String>(&settings, "user")?.into_iter().flat_map(|user| ["-l".to_owned(), user]),
        );
        if let Some(key) = setting::<PathBuf>(&settings, "priv")? {
            flags.extend([path_option("IdentityFile", &key), "-oIdentitiesOnly=yes".to_owned()]);
        }
        let cachedir = job.options().get(opt::CACHEDIR);
        if !variables.iter().any(|(variable, _)| *variable == SECRETS[0].1) {
            flags.extend(
                ["-oPasswordAuthentication=no", "-oKbdInteractiveAuthentication=no"].map(String::from),
            );
        }
        if variables.is_empty() {
            flags.push("-oBatchMode=yes".to_owned());
        } else {
            let askpass = keep(&cachedir, "askpass-1", ASKPASS, 0o700)?;
            variables.extend([
                ("SSH_ASKPASS", askpass.display().to_string()),
                ("SSH_ASKPASS_REQUIRE", "force".into()),
            ]);
        }

        // A connection or a key file made under other settings must never serve these.
        let digest = Algorithm::Sha256.hex(format!("{id}/{}", Value::from(&settings).repr()).as_bytes());
        let known_hosts =
            match (setting::<Vec<String>>(&settings, "host_key")?, setting(&settings, "known_hosts")?) {
                (Some(_), Some(_)) => {
                    return Err(Error::invocation("Set proxy:host_key or proxy:known_hosts, not both"));
                }
                (Some(keys), None) => {
                    flags.push("-oHostKeyAlias=device".to_owned());
                    let lines = keys.iter().flat_map(|key| key.lines()).map(|key| format!("device {key}\n"));
                    Some(keep(
                        &cachedir,
                        &format!("known_hosts-{digest:.20}"),
                        &lines.collect::<String>(),
                        0o600,
                    )?)
                }
                (None, file) => file,
            };
        if let Some(file) = known_hosts {
            flags.extend([
                path_option("UserKnownHostsFile", &file),
                "-oGlobalKnownHostsFile=/dev/null".to_owned(),
            ]);
        }
        let folder = job.options().get(opt::SOCK_DIR);
        let socket = folder.join(format!("ssh_{digest:.20}"));
        if socket.as_os_str().len() <= LONGEST_SOCKET && folder.is_dir() {
            flags.push(path_option("ControlPath", &socket));
        }
        Ok(Self { id: id.to_string(), host, flags, variables })
    }

    pub(super) fn run(&self, script: &str, input: &[u8], timeout: Option<Duration>) -> Result<Output> {
        check_line(script)?;
        let command =
            Command::new("ssh").args(&self.flags).args(["--", &self.host, BOOTSTRAP]).timeout(timeout);
        let input = Input::Bytes([script.as_bytes(), b"\n", input].concat());
        let mut output = command
            .envs(self.variables.iter().cloned())
            .input(input)
            .run()
            .map_err(|error| Error::io(&error, "ssh"))?;
        if output.timed_out {
            return Ok(output);
        }
        if output.truncated {
            return Err(Error::limit("The device's answer is too large"));
        }
        let at = output.stderr.windows(STATUS.len()).rposition(|window| window == STATUS);
        let code = at.and_then(|at| {
            let digits = output.stderr[at + STATUS.len()..].iter().take_while(|byte| byte.is_ascii_digit());
            digits.map(|&byte| char::from(byte)).collect::<String>().parse().ok()
        });
        let (Some(at), Some(code), 0) = (at, code, output.code) else {
            let said = String::from_utf8_lossy(after_mark(&output.stderr));
            let last = said.trim().lines().next_back().unwrap_or("the connection ended");
            let problem = format!("ssh to the device '{}' failed: {last}", self.id);
            tracing::error!("{problem}");
            return Err(Error::execution(problem));
        };
        (output.stdout, output.stderr) =
            (after_mark(&output.stdout).to_vec(), after_mark(&output.stderr[..at]).to_vec());
        Ok(Output { code, ..output })
    }

    pub(super) fn close(&self) -> Result<()> {
        let command = Command::new("ssh").args(&self.flags).args(["-Ostop", "--", &self.host]);
        // It fails if no connection is open.
        command.timeout(Duration::from_secs(5)).run().map(drop).map_err(|error| Error::io(&error, "ssh"))
    }
}

pub(super) fn check_line(script: &str) -> Result<()> {
    match script.contains(['\0', '\n']) {
        true => Err(Error::invocation("A command or a path cannot hold a NUL")),
        false => Ok(()),
    }
}

fn after_mark(stream: &[u8]) -> &[u8] {
    stream
        .windows(BEGINS.len())
        .position(|window| window == BEGINS)
        .map_or(stream, |at| &stream[at + BEGINS.len()..])
}

/// A file whose name tells its contents, so that it is written only once.
fn keep(folder: &Path, name: &str, contents: &str, mode: u32) -> Result<PathBuf> {
    let path = folder.join(name);
    if !path.exists() {
        fs::create_dir_all(folder).map_err(|error| Error::io(&error, folder))?;
        brine_os::atomic::write(&path, contents, mode)?;
    }
    Ok(path)
}
