//! Deciding on minions' keys.

use brine_config::{MinionId, Options};
use brine_store::{KeyState, Keys};
use brine_text::fnmatch;
use brine_value::{Result, dict};
use brine_wire::crypto::PublicKey;

use crate::bus::fire;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Decision {
    Accept,
    Reject,
    Delete,
}

/// A key as it was when it was listed.
pub struct Listed {
    pub state: KeyState,
    pub id: MinionId,
    pub pem: String,
}

/// Whether a name matches any of some globs, separated by commas.
pub fn is_named(name: &str, globs: &str) -> bool {
    globs.split(',').any(|glob| fnmatch::matches(name, glob))
}

/// The keys in `states` whose ids are wanted.
pub fn select(
    options: &Options,
    states: &[KeyState],
    wanted: impl Fn(&MinionId) -> bool,
) -> Result<Vec<Listed>> {
    let (keys, mut found) = (Keys::new(options), Vec::new());
    for &state in states {
        for id in keys.list(state)?.into_iter().filter(&wanted) {
            found.extend(keys.read(state, &id)?.map(|pem| Listed { state, id, pem }));
        }
    }
    Ok(found)
}

/// Carries a decision out, and says how it went for each key. A key that has changed since it was
/// listed is left alone: it is not the one that the operator agreed to.
pub fn decide(
    options: &Options,
    decision: Decision,
    chosen: &[Listed],
    preserve_data: bool,
) -> Result<Vec<Result<()>>> {
    let keys = Keys::new(options);
    let outcomes = chosen.iter().map(|key| decide_one(options, &keys, decision, key)).collect();
    if decision != Decision::Accept {
        keys.finish_removal(preserve_data)?;
    }
    Ok(outcomes)
}

fn decide_one(
    options: &Options,
    keys: &Keys,
    decision: Decision,
    Listed { state, id, pem }: &Listed,
) -> Result<()> {
    if keys.read(*state, id)?.as_ref() != Some(pem) {
        return Err(brine_value::Error::execution(format!(
            "The key for {id} changed meanwhile, and was left alone."
        )));
    }
    let event = dict! { "result" => true, "id" => id };
    let (act, to) = match decision {
        Decision::Accept => ("accepted", Some(KeyState::Accepted)),
        Decision::Reject => ("rejected", Some(KeyState::Rejected)),
        Decision::Delete => ("delete", None),
    };
    if decision == Decision::Accept {
        PublicKey::from_pem(pem)
            .map_err(|error| error.context(format!("Unable to accept invalid key for {id}")))?;
    }
    match to {
        Some(to) => keys.transfer(id, *state, to).map(|_| drop(event.insert("pub", pem)))?,
        None => keys.delete(*state, id).map(drop)?,
    }
    event.insert("act", act);
    fire(options, "salt/key", &event);
    Ok(())
}
