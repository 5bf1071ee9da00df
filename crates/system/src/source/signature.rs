//! Checking a file's OpenPGP signatures with `gpg`.

use std::path::{Path, PathBuf};

use brine_config::SaltEnv;
use brine_job::{Job, Parameters};
use brine_os::process::Command;
use brine_value::{Error, Result, Value};

use super::Source;

/// Whose signatures count.
#[derive(Default, Parameters)]
pub struct Trust {
    signed_by_any: Option<Vec<String>>,
    signed_by_all: Option<Vec<String>>,
    keyring: Option<PathBuf>,
    gnupghome: Option<PathBuf>,
    sig_backend: Option<String>,
}

impl Trust {
    /// `signature` is `True` for one inside the file, or else the URLs of detached ones.
    pub fn verify(
        &self,
        job: &Job,
        file: &Path,
        signature: &Value,
        env: &SaltEnv,
        verify_ssl: bool,
    ) -> Result<()> {
        if let Some(backend) = self.sig_backend.as_ref().filter(|backend| *backend != "gpg") {
            return Err(Error::execution(format!("sig_backend '{backend}' is not implemented")));
        }
        let mut signers = Vec::new();
        if signature.as_bool().is_some() {
            signers = self.signers(&[file])?;
        } else {
            for url in signature.to::<Vec<String>>()? {
                let source = Source::new(&url, env)?;
                let missing =
                    || Error::execution(format!("Detached signature file {} not found", source.shown()));
                let detached = source.fetch(job, verify_ssl)?.ok_or_else(missing)?;
                signers.extend(self.signers(&[&detached, file])?);
            }
        }
        let signed = |key: &String| signers.iter().any(|signer| signer.eq_ignore_ascii_case(key));
        let any = self.signed_by_any.as_deref().unwrap_or_default();
        let problem = if !any.is_empty() && !any.iter().any(signed) {
            "None of the public keys listed in signed_by_any provided a valid signature"
        } else if !self.signed_by_all.iter().flatten().all(signed) {
            "Not all of the public keys listed in signed_by_all provided a valid signature"
        } else if signers.is_empty() {
            "The signature could not be verified."
        } else {
            return Ok(());
        };
        Err(Error::execution(format!("The file's signature could not be verified: {problem}")))
    }

    fn signers(&self, files: &[&Path]) -> Result<Vec<String>> {
        let mut gpg = Command::new("gpg").args(["--batch", "--no-tty", "--status-fd", "1"]);
        if let Some(home) = &self.gnupghome {
            gpg = gpg.arg("--homedir").arg(home);
        }
        if let Some(keyring) = &self.keyring {
            gpg = gpg.args(["--no-default-keyring", "--keyring"]).arg(keyring);
        }
        let output =
            gpg.args(["--verify", "--"]).args(files).run().map_err(|error| Error::io(&error, "gpg"))?;
        Ok(good_signers(&String::from_utf8_lossy(&output.stdout)))
    }
}

/// The primary keys' fingerprints. `VALIDSIG` alone is not enough: it follows expired and revoked keys too.
fn good_signers(status: &str) -> Vec<String> {
    let (mut signers, mut good) = (Vec::new(), false);
    for line in status.lines().filter_map(|line| line.strip_prefix("[GNUPG:] ")) {
        match line.split(' ').next() {
            Some("GOODSIG") => good = true,
            Some("VALIDSIG") if std::mem::take(&mut good) => {
                signers.extend(line.rsplit(' ').next().map(str::to_owned))
            }
            Some("NEWSIG") => good = false,
            _ => {}
        }
    }
    signers
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_revoked_key_is_no_signer() {
        let status = "[GNUPG:] NEWSIG\n[GNUPG:] GOODSIG 1 a\n[GNUPG:] VALIDSIG SUB 2026-01-01 0 0 4 0 22 8 00 AAAA\n\
                      [GNUPG:] NEWSIG\n[GNUPG:] REVKEYSIG 2 b\n[GNUPG:] VALIDSIG BBBB 2026-01-01 0 0 4 0 22 8 00 BBBB\n";
        assert_eq!(super::good_signers(status), ["AAAA"]);
    }
}
