//! A key pair on disk: `NAME.pem` and `NAME.pub`.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use brine_value::{Error, Result};

use super::{PrivateKey, PublicKey, clean_pem};

#[derive(Clone)]
pub struct KeyPair {
    pub private: PrivateKey,
    /// The text of the public file, cleaned. Peers compare it as text.
    pub public_pem: String,
}

impl KeyPair {
    /// `None` if there is no private file. A missing public file is written anew.
    pub fn load(folder: &Path, name: &str, passphrase: Option<&str>) -> Result<Option<Self>> {
        let (private_path, public_path) =
            (folder.join(format!("{name}.pem")), folder.join(format!("{name}.pub")));
        let Some(pem) = read(&private_path)? else { return Ok(None) };
        let private =
            PrivateKey::from_pem(&pem, passphrase).map_err(|error| error.context(private_path.display()))?;
        let public_pem = match read(&public_path)? {
            Some(text) => String::from_utf8_lossy(&text).into_owned(),
            None => {
                let text = private.public_pem()?;
                create(&public_path, text.as_bytes(), 0o644)?;
                text
            }
        };
        let public =
            PublicKey::from_pem(&public_pem).map_err(|error| error.context(public_path.display()))?;
        if !private.is_pair_of(&public) {
            let (public, private) = (public_path.display(), private_path.display());
            return Err(Error::value_error(format!("{public} is not the public half of {private}")));
        }
        Ok(Some(Self { private, public_pem: clean_pem(&public_pem) }))
    }

    /// Makes the pair, and the folder, if there is none. Processes that race get the same pair.
    pub fn load_or_generate(folder: &Path, name: &str, bits: u32, passphrase: Option<&str>) -> Result<Self> {
        if let Some(pair) = Self::load(folder, name, passphrase)? {
            return Ok(pair);
        }
        let failed = |error| Error::io(&error, folder);
        DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(failed)?;
        let lock = File::open(folder).map_err(failed)?;
        lock.lock().map_err(failed)?;
        let private_path = folder.join(format!("{name}.pem"));
        if !private_path.exists() {
            let private = PrivateKey::generate(bits)?;
            // The private file comes last: once it is there, the pair is whole.
            create(&folder.join(format!("{name}.pub")), private.public_pem()?.as_bytes(), 0o644)?;
            create(&private_path, &private.to_pem(passphrase)?, 0o400)?;
            lock.sync_all().map_err(failed)?;
        }
        Self::load(folder, name, passphrase)?
            .ok_or_else(|| Error::io(&io::ErrorKind::NotFound.into(), private_path))
    }
}

fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(Error::io(&error, path)),
    }
}

fn create(path: &Path, contents: &[u8], mode: u32) -> Result<()> {
    let write = || -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.write_all(contents)?;
        file.as_file().set_permissions(Permissions::from_mode(mode))?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    };
    write().map_err(|error| Error::io(&error, path))
}
