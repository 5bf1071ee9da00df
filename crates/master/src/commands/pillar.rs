//! `_pillar` and `_master_tops`: what the master works out for one minion.

use std::sync::Arc;

use brine_config::{MinionId, opt};
use brine_job::PillarRequest;
use brine_modules::standalone;
use brine_store::{Change, DataKind};
use brine_value::{Dict, Result, Value, dict, list};
use brine_wire::message::{field, pillar};
use brine_wire::msgpack::{pack, unpack_exact};

use crate::log::throttled;
use crate::master::Master;
use crate::request::Opened;

pub(super) async fn answer(master: &Arc<Master>, request: &Arc<Opened>) -> Result<Vec<u8>> {
    let (shared, request) = (master.clone(), request.clone());
    // A whole fleet may be waiting here, and packed grains take a fifth of the room.
    let grains = pack(&request.load.remove("grains").unwrap_or_default())?;
    let work = move || {
        request.load.insert("grains", unpack_exact(&grains)?);
        compile_and_seal(&shared, &request)
    };
    master.pools.pillar.run(work).await
}

fn compile_and_seal(master: &Master, request: &Opened) -> Result<Vec<u8>> {
    let session = request.session()?;
    // A minion takes a failed command for an empty pillar, but refuses to run states with `_errors`.
    let compiled = compile(master, &session.id, &request.load).unwrap_or_else(|error| {
        throttled!(error, "Could not compile pillar for {}: {error}", session.id);
        dict! { "_errors" => list!["Rendering pillar failed. Please see master log for details."] }
    });
    pillar::seal(
        &compiled,
        &request.nonce,
        &session.public,
        &master.own_keys.pair.private,
        request.algorithms,
    )
}

fn compile(master: &Master, id: &MinionId, load: &Dict) -> Result<Dict> {
    let grains: Dict = field(load, "grains")?;
    grains.insert("id", id);
    let given = |name| load.get(name).filter(Value::is_truthy);
    let request = PillarRequest {
        saltenv: given("saltenv").unwrap_or_default().to()?,
        pillarenv: given("pillarenv").unwrap_or_default().to()?,
        overrides: given("pillar_override").map_or_else(|| Ok(Dict::new()), |overrides| overrides.to())?,
        external: given("ext"),
    };
    let compiled = standalone::pillar(&master.options, id, &grains, &request)?;
    if master.options.get(opt::MINION_DATA_CACHE) {
        // What a minion adds to its own pillar must not decide which targets it is in.
        let is_plain = request.overrides.is_empty()
            && request.external.is_none()
            && !load.flag("for_one_job")
            && !compiled.contains("_errors");
        let pillar = is_plain.then(|| (DataKind::Pillar, compiled.clone()));
        if let Err(error) =
            remember(master, id, [(DataKind::Grains, grains)].into_iter().chain(pillar).collect())
        {
            throttled!(error, "Could not store the grains and pillar of {id}: {error}");
        }
    }
    Ok(compiled)
}

fn remember(master: &Master, id: &MinionId, data: Vec<(DataKind, Dict)>) -> Result<()> {
    let changes = data.iter().map(|(kind, data)| Change::data(*kind, id, data)).collect::<Result<_>>()?;
    master.ledger.queue(changes)?()?;
    data.into_iter().for_each(|(kind, data)| master.roster.update(kind, id, data));
    if master.options.get(opt::MINION_DATA_CACHE_EVENTS) {
        master.fire(&format!("minion/refresh/{id}"), &dict! { "Minion data cache refresh" => id });
    }
    Ok(())
}

/// The options that the minion sends with this are data for the sources, and configure nothing.
pub(super) fn master_tops(master: &Master, request: &Opened) -> Result<Value> {
    standalone::master_tops(
        &master.options,
        request.id()?,
        &request.load.get_dict("opts").unwrap_or_default(),
    )
    .map(Value::from)
}
