//! Whom a target would reach, without sending anything.

use brine_config::{MinionId, Options, opt};
use brine_store::{DataKind, KeyState, Keys, Store};
use brine_target::Target;
use brine_value::{Dict, Result};

use crate::Request;

/// Judges by the accepted keys, and by the grains and pillar that the master last saw.
pub fn preview(options: &Options, request: &Request) -> Result<Vec<MinionId>> {
    let delimiter = request.extra.get_str("delimiter").unwrap_or_else(|| ":".into());
    let target =
        Target::parse(&request.target, &request.target_type, &delimiter, &options.get(opt::NODEGROUPS))?;
    let (store, needs, mut reached) = (Store::existing(options)?, target.needs(), Vec::new());
    for minion in Keys::new(options).list(KeyState::Accepted)? {
        let data = |is_needed, kind| match is_needed {
            true => store.data(kind, &minion).map(Option::unwrap_or_default),
            false => Ok(Dict::new()),
        };
        if target.matches(
            &minion,
            &data(needs.grains, DataKind::Grains)?,
            &data(needs.pillar, DataKind::Pillar)?,
        ) {
            reached.push(minion);
        }
    }
    Ok(reached)
}
