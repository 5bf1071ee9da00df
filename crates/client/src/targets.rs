//! Whom a target would reach, without sending anything.

use brine_config::{MinionId, Options, opt};
use brine_store::{DataKind, KeyState, Keys, Store};
use brine_target::Target;
use brine_value::Result;

use crate::Request;

/// Judges by the accepted keys, and by the grains and pillar that the master last saw.
pub fn preview(options: &Options, request: &Request) -> Result<Vec<MinionId>> {
    let delimiter = request.extra.get_str("delimiter").unwrap_or_else(|| ":".into());
    let target =
        Target::parse(&request.target, &request.target_type, &delimiter, &options.get(opt::NODEGROUPS))?;
    let (store, mut reached) = (Store::existing(options)?, Vec::new());
    for minion in Keys::new(options).list(KeyState::Accepted)? {
        let data = |kind| store.data(kind, &minion).map(Option::unwrap_or_default);
        if target.matches(&minion, &data(DataKind::Grains)?, &data(DataKind::Pillar)?) {
            reached.push(minion);
        }
    }
    Ok(reached)
}
