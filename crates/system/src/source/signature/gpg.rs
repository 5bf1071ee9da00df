//! OpenPGP signatures, checked by `gpg`.

use std::path::Path;

use brine_os::http::redact;

use brine_value::{Error, Result};

use super::{Fetcher, Trust};
use crate::tool::Tool;

/// The fingerprints of the keys that signed, spelt as `trust` spells those that it names.
pub(super) fn signers(
    trust: &Trust,
    file: &Path,
    detached: &[String],
    fetcher: &mut Fetcher<'_>,
) -> Result<Vec<String>> {
    let mut signers = if detached.is_empty() { verify(trust, &[file])? } else { Vec::new() };
    for url in detached {
        let missing = || Error::execution(format!("Detached signature file {} not found", redact(url)));
        signers.extend(verify(trust, &[&fetcher.fetch(url)?.ok_or_else(missing)?, file])?);
    }
    let as_named = |signer: String| {
        trust.keys().find(|key| key.eq_ignore_ascii_case(&signer)).cloned().unwrap_or(signer)
    };
    Ok(signers.into_iter().map(as_named).collect())
}

fn verify(trust: &Trust, files: &[&Path]) -> Result<Vec<String>> {
    let mut gpg = Tool::new("gpg").args(["--batch", "--no-tty", "--status-fd", "1"]);
    if let Some(home) = &trust.gnupghome {
        gpg = gpg.arg("--homedir").arg(home);
    }
    if let Some(keyring) = &trust.keyring {
        gpg = gpg.args(["--no-default-keyring", "--keyring"]).arg(keyring);
    }
    Ok(good_signers(&gpg.args(["--verify", "--"]).args(files).run()?.stdout))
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
