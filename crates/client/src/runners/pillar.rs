//! `pillar.*`: pillar as the master would compile it.

use brine_config::{Identity, MinionId, SaltEnv, opt};
use brine_job::PillarRequest;
use brine_macros::runner;
use brine_modules::standalone;
use brine_store::{DataKind, Store};
use brine_value::{Dict, Result, Value, dict};

use super::{Master, cache};
use crate::orchestration::host;

fn cached_grains(master: &Master, minion: &MinionId) -> Result<Dict> {
    Ok(Store::existing(&master.options)?.data(DataKind::Grains, minion)?.unwrap_or_default())
}

/// Returns the merged top file of the pillar, rendered with the grains that `minion` last sent, or
/// else with those of the first minion that has sent any.
#[runner("pillar.show_top", example = "web1")]
fn show_top(master: &Master, minion: Option<MinionId>, #[default("base")] saltenv: SaltEnv) -> Result<Value> {
    let stand_in = Store::existing(&master.options)?.known_minions()?.into_iter().min();
    let id = minion.or(stand_in).map_or_else(|| MinionId::new(&master.options.get(opt::ID)), Ok)?;
    let options =
        master.options.with(&dict! { "id" => &id, "file_client" => "local", "saltenv" => saltenv })?;
    let grains = cached_grains(master, &id)?;
    let job = host::job(Identity::new(id, options, &grains), master.jid.clone())?;
    let (top, errors) = brine_render::pillar::top(&job.renderer())?;
    master.set_retcode(i64::from(!errors.is_empty()));
    Ok(if errors.is_empty() { top.into() } else { errors.into() })
}

/// Compiles a minion's pillar with the grains that it last sent. Further keywords replace grains.
#[runner("pillar.show_pillar", example = "web1 os=Debian")]
fn show_pillar(
    master: &Master,
    #[default("*")] minion: MinionId,
    #[default("base")] saltenv: Option<SaltEnv>,
    pillarenv: Option<SaltEnv>,
    #[kwargs] kwargs: Dict,
) -> Result<Dict> {
    let grains = cached_grains(master, &minion)?;
    grains.update(&kwargs);
    let request = PillarRequest { saltenv, pillarenv, ..PillarRequest::default() };
    let pillar = standalone::pillar(&master.options, &minion, &grains, &request)?;
    master.set_retcode(i64::from(pillar.contains("_errors")));
    Ok(pillar)
}

/// Returns the pillar that each minion was last given, or `False` without `minion_data_cache`.
#[runner("pillar.show_pillar_cache", example = "'web*'")]
fn show_pillar_cache(master: &Master, #[default("*")] minion: Value) -> Result<Value> {
    if !master.options.get(opt::MINION_DATA_CACHE) {
        return Ok(false.into());
    }
    let cached = cache::PILLAR.show(master, Some(minion), "glob")?;
    cached.edit(|entries| entries.retain(|_, pillar| pillar.is_truthy()));
    Ok(cached.into())
}

/// Forgets the pillar that each minion was last given. Returns `False` without `minion_data_cache`.
#[runner("pillar.clear_pillar_cache", example = "'web*'")]
fn clear_pillar_cache(master: &Master, #[default("*")] minion: Value) -> Result<bool> {
    Ok(master.options.get(opt::MINION_DATA_CACHE)
        && cache::clear(master, Some(minion), "glob", &[cache::PILLAR])?)
}
