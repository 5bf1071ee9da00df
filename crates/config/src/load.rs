//! From a configuration folder to checked options.

use std::env;
use std::path::{Path, PathBuf};

use brine_os::accounts::expand_user;
use brine_value::{Dict, Error, Place, Result, Str, Value};

use crate::files::Reader;
use crate::options::Findings;
use crate::{MinionId, Options, Role, derive, id, opt, proxy, support};

const USUAL_FOLDER: &str = "/etc/salt";

/// Reads the role's configuration. `config_dir` is the `-c` flag, and `overrides` are the other
/// flags, which win over everything and are taken as they are. With `proxyid` among them, the
/// configuration is that of a proxy minion.
pub fn load(role: Role, config_dir: Option<&Path>, overrides: &Dict) -> Result<Options> {
    read(role, config_dir, overrides, &mut Reader::default())
}

/// A configuration as it is written, with what is wrong in it.
pub struct Reading {
    /// Without the options that have faults.
    pub options: Options,
    /// Each option that the files set, and where.
    pub places: Vec<(Str, Place)>,
    pub faults: Vec<Error>,
}

/// As [`load`], but it goes on after an option of the wrong type, and writes no `minion_id`.
pub fn inspect(role: Role, config_dir: Option<&Path>, overrides: &Dict) -> Result<Reading> {
    let mut reader = Reader::inspecting();
    let options = read(role, config_dir, overrides, &mut reader)?;
    let mut places = Vec::from_iter(reader.places);
    places.sort_by_key(|(_, place)| (place.file.clone(), place.line));
    Ok(Reading { options, places, faults: reader.faults.unwrap_or_default() })
}

fn read(role: Role, config_dir: Option<&Path>, overrides: &Dict, reader: &mut Reader) -> Result<Options> {
    let device: Option<MinionId> = overrides.get(opt::PROXYID.name).map(|id| id.to()).transpose()?;
    let (name, includes) = match &device {
        Some(id) => (proxy::NAME, Some(proxy::includes(id).into())),
        None => (role.name(), role.default_for(opt::DEFAULT_INCLUDE.name)),
    };
    let (folder, file) = locate(name, config_dir)?;
    reader.skips_forbidden = overrides.get_str("__cli").as_deref() == Some("salt");
    let settings = reader.main_file(&file, &folder, includes)?;
    check(&settings, reader)?;
    let unimplemented = support::unimplemented(role, &settings, &reader.places);

    match &device {
        Some(id) => proxy::complete(&settings, id)?,
        None => drop(settings.remove(opt::PROXYID.name)),
    }
    settings.insert(opt::CONF_FILE.name, file);
    settings.insert("config_dir", folder);
    let options = Options::from_dict(role, &settings)?.with(overrides)?;
    let derived = derive(&options, &settings, reader)?;
    derived.update(overrides);
    Ok(options.with(&derived)?.with_findings(Findings { unimplemented, warnings: reader.warnings.clone() }))
}

/// The folder that includes are relative to, and the main file.
fn locate(name: &str, config_dir: Option<&Path>) -> Result<(PathBuf, PathBuf)> {
    let variable = |name: &str| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let folder =
        config_dir.map(Path::to_owned).or_else(|| variable("SALT_CONFIG_DIR")).unwrap_or(USUAL_FOLDER.into());
    let folder = folder.to_str().map_or(folder.clone(), |folder| expand_user(folder).into());
    let folder = std::path::absolute(&folder).map_err(|error| Error::io(&error, &folder))?;
    let folder: PathBuf = folder.components().collect();
    let file = variable(&format!("SALT_{}_CONFIG", name.to_uppercase()))
        .filter(|file| folder == Path::new(USUAL_FOLDER) && file.is_file())
        .unwrap_or_else(|| folder.join(name));
    Ok((folder, file))
}

/// Checks the type of each declared option, and brings the forms that Salt allows to one.
fn check(settings: &Dict, reader: &mut Reader) -> Result<()> {
    if let Some(Value::List(groups)) = settings.get(opt::NODEGROUPS.name) {
        let merged = Dict::new();
        let groups: Vec<Dict> =
            Value::List(groups).to().map_err(|error| reader.blame(opt::NODEGROUPS.name, error))?;
        groups.iter().for_each(|group| merged.update(group));
        settings.insert(opt::NODEGROUPS.name, merged);
    }
    // As in Salt, nothing but a bare `True` opens a master to unknown minions.
    for name in ["open_mode", "auto_accept"] {
        if settings.get(name).is_some_and(|value| value.is_truthy() && value.as_bool().is_none()) {
            reader
                .warnings
                .push(reader.blame(name, Error::value_error("it is not a bare True, so it is off")).message);
            settings.insert(name, false);
        }
    }
    for (key, value) in settings.entries().iter() {
        let Some(declared) = key.as_str().and_then(opt::find) else { continue };
        let accepted = match value.as_str() {
            Some(text) if text.starts_with("sdb://") => {
                Err(Error::value_error("sdb:// values are not implemented"))
            }
            _ => declared.accept(value),
        };
        let accepted =
            match (accepted.map_err(|error| reader.blame(declared.name, error)), &mut reader.faults) {
                (Err(fault), Some(faults)) => {
                    faults.push(fault);
                    settings.remove(key);
                    continue;
                }
                (accepted, _) => accepted?,
            };
        if declared.is_switch() && value.as_str().is_some() && accepted.as_bool() == Some(false) {
            let warning = Error::value_error("taken as False, though Salt takes any quoted text as True");
            reader.warnings.push(reader.blame(declared.name, warning).message);
        }
        settings.insert(key, accepted);
    }
    Ok(())
}

fn derive(options: &Options, settings: &Dict, reader: &Reader) -> Result<Dict> {
    let id = MinionId::new(&id::find(options, reader.faults.is_none())?)
        .map_err(|error| reader.blame(opt::ID.name, error))?;
    let derived = derive::paths(options, settings, &id);
    derived.insert(opt::ID.name, id);
    derived.insert(opt::HASH_TYPE.name, options.get(opt::HASH_TYPE).to_lowercase());
    for option in [opt::FILE_ROOTS, opt::PILLAR_ROOTS] {
        let roots = derive::roots(&options.get(option)).map_err(|error| reader.blame(option.name, error))?;
        derived.insert(option.name, roots);
    }
    if let Some(old) = options.get(opt::ENVIRONMENT) {
        let saltenv = options.get(opt::SALTENV).unwrap_or(old);
        derived.insert(opt::ENVIRONMENT.name, &saltenv);
        derived.insert(opt::SALTENV.name, saltenv);
    }
    Ok(derived)
}
