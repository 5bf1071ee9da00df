//! The commands that minions may send, and no others.

mod events;
mod files;
mod mine;
mod own_job;
mod pillar;
mod returns;
mod upload;

use std::sync::Arc;

use brine_config::opt;
use brine_store::KeyState;
use brine_store::postgres::is_away;
use brine_value::{Dict, Error, Result, Value, dict};
use brine_wire::message::{bad_load, field};
pub(crate) use mine::MineReaders;
pub(crate) use returns::file_for_salt;
pub(crate) use returns::take as take_return;

use crate::log::throttled;
use crate::master::Master;
use crate::replay::Freshness;
use crate::request::Opened;
use crate::{cluster, peers};

type Handler = fn(&Master, &Opened) -> Result<Value>;

#[derive(Clone, Copy)]
pub(crate) enum Command {
    Pillar,
    /// Changes nothing, so a repeat is simply answered again.
    Query(Handler),
    Effect(Effect),
}

/// Carried out once for each nonce.
#[derive(Clone, Copy)]
pub(crate) enum Effect {
    Return,
    Event,
    Publish,
    Runner,
    Other(Handler),
}

impl Command {
    pub(crate) fn of(load: &Dict) -> Self {
        let effect = |handler| Self::Effect(Effect::Other(handler));
        match load.get_str("cmd").as_deref().unwrap_or_default() {
            "_pillar" => Self::Pillar,
            "_return" => Self::Effect(Effect::Return),
            "_minion_event" => Self::Effect(Effect::Event),
            "_mine" => effect(mine::put),
            "_mine_delete" => effect(mine::delete),
            "_mine_flush" => effect(mine::flush),
            "_file_recv" => effect(upload::receive),
            "revoke_auth" => effect(revoke),
            "_mine_get" => Self::Query(mine::get),
            "_master_opts" => Self::Query(files::master_options),
            "_master_tops" => Self::Query(pillar::master_tops),
            "_file_envs" => Self::Query(files::environments),
            "_file_list" => Self::Query(files::list),
            "_dir_list" => Self::Query(files::list_dirs),
            "_file_list_emptydirs" => Self::Query(files::list_empty_dirs),
            "_symlink_list" => Self::Query(files::list_symlinks),
            "_file_hash" => Self::Query(files::hash),
            "_file_find" => Self::Query(files::find),
            "_file_hash_and_stat" => Self::Query(files::hash_and_stat),
            "_serve_file" => Self::Query(files::serve),
            "_register_resources" => Self::Query(register_resources),
            "_syndic_return" => Self::Query(|_, _| Err(Error::execution("syndics are not supported"))),
            "minion_pub" => Self::Effect(Effect::Publish),
            "minion_runner" => Self::Effect(Effect::Runner),
            "pub_ret" => Self::Query(peers::results),
            _ => Self::Query(unknown),
        }
    }

    pub(crate) fn is_return(self) -> bool {
        matches!(self, Self::Effect(Effect::Return))
    }

    pub(crate) fn has_effect(self) -> bool {
        matches!(self, Self::Effect(_))
    }
}

/// As in Salt, a command that fails is answered with empty text.
pub(crate) async fn answer(master: &Arc<Master>, command: Command, request: Opened) -> Result<Vec<u8>> {
    let request = Arc::new(request);
    let reply = match command {
        Command::Pillar => pillar::answer(master, &request).await,
        Command::Query(handler) => run(master, &request, handler).await,
        Command::Effect(effect) => once(master, &request, effect).await,
    };
    reply.or_else(|error| {
        // With no answer that it can open, the minion sends the request again: to our successor, or
        // once the database is back.
        if master.ledger.has_stopped() || is_away(&error) {
            return Ok(bad_load());
        }
        let (name, sender) =
            (request.load.get("cmd").unwrap_or_default(), request.id().map_or("a minion", |id| id));
        throttled!(error, "Could not carry out {name} for {sender}: {error}");
        request.seal(&"".into())
    })
}

async fn run(master: &Arc<Master>, request: &Arc<Opened>, handler: Handler) -> Result<Vec<u8>> {
    let (shared, request) = (master.clone(), request.clone());
    master.pools.general.run(move || request.seal(&handler(&shared, &request)?)).await
}

async fn once(master: &Arc<Master>, request: &Arc<Opened>, effect: Effect) -> Result<Vec<u8>> {
    let (session, nonce) = (request.session()?, request.nonce.as_str().as_bytes());
    let freshness = session.nonces.lock().note(nonce, field(&request.load, "ts")?);
    let reply = match (freshness, effect) {
        (Freshness::Unknown, _) => {
            // A minion whose clock was set back signs in and sends it again. A recording cannot.
            master.sessions.end(session);
            return Ok(bad_load());
        }
        (Freshness::Repeated, Effect::Other(_)) => return request.seal(&true.into()),
        (Freshness::Repeated, _) => return request.seal(&Value::None),
        (Freshness::New, Effect::Return) => {
            returns::take(master, session, &request.load).await.and_then(|()| request.seal(&Value::None))
        }
        (Freshness::New, Effect::Event) => {
            let fire = |is_copy| if is_copy { Ok(()) } else { events::fire(master, request) };
            cluster::is_copy(master, request).await.and_then(fire).and_then(|()| request.seal(&Value::None))
        }
        (Freshness::New, Effect::Publish) => run(master, request, peers::publish).await,
        (Freshness::New, Effect::Runner) => {
            peers::run(master, request).await.and_then(|value| request.seal(&value))
        }
        (Freshness::New, Effect::Other(handler)) => run(master, request, handler).await,
    };
    reply.inspect_err(|_| session.nonces.lock().take_back(nonce))
}

fn unknown(_: &Master, request: &Opened) -> Result<Value> {
    throttled!(warn, "Refused the unknown command '{}'", request.load.get("cmd").unwrap_or_default());
    Ok(Dict::new().into())
}

/// Salt 3008 minions send this at start, even when they have no resources.
fn register_resources(_: &Master, request: &Opened) -> Result<Value> {
    let has_any = request.load.flag("resources");
    if has_any {
        throttled!(warn, "{} manages resources, which are not supported", request.id()?);
    }
    Ok((!has_any).into())
}

fn revoke(master: &Master, request: &Opened) -> Result<Value> {
    let id = request.id()?;
    if !master.options.get(opt::ALLOW_MINION_KEY_REVOKE) {
        throttled!(warn, "Minion {id} requested key revoke, but allow_minion_key_revoke is set to False");
        return Ok(false.into());
    }
    master.keys.delete(KeyState::Accepted, id)?;
    master.keys.finish_removal(request.load.flag("preserve_minion_cache"))?;
    master.fire("salt/key", &dict! { "result" => true, "act" => "delete", "id" => id });
    Ok(true.into())
}
