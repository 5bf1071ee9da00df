//! Runner and wheel functions, run in the master for a client.

use std::sync::Arc;

use brine_client::runners::{Call, Finished, Kind};
use brine_job::input;
use brine_value::{Args, Dict, Error, Result, Str, Value, dict};
use brine_wire::message::field;

use crate::acl;
use crate::clients::{Client, refusal, unauthorized};
use crate::log::throttled;
use crate::master::Master;

pub(super) const MOST_AT_ONCE: usize = 64;

/// What a request holds besides the function's keywords.
const OWN_FIELDS: [&str; 11] =
    ["cmd", "fun", "arg", "kwarg", "key", "user", "token", "eauth", "username", "password", "wait"];

/// As in Salt, a runner is only started and a wheel function is waited for, unless `wait` says otherwise.
pub(super) async fn run(master: &Arc<Master>, client: &Client, command: &str, load: &Dict) -> Value {
    let kind = if command == "runner" { Kind::Runner } else { Kind::Wheel };
    let call = match read(kind, client, load) {
        Ok(call) => call,
        Err(error) => return refusal("SaltInvocationError", &error.message),
    };
    if !master.clients.acl.allows_on_master(
        client,
        kind.name(),
        &acl::Call::bound(&call.function, &call.args),
    ) {
        throttled!(
            warn,
            "{} does not have permissions to run the {command} function {}",
            client.name,
            call.function
        );
        return unauthorized();
    }
    // Looking for a user's own runner starts Python.
    let options = master.options.clone();
    let call = match master
        .pools
        .general
        .run(move || call.check_any(&options).map(|()| call.numbered(&options)))
        .await
    {
        Ok(call) => call,
        Err(error) => return refusal("SaltInvocationError", &error.message),
    };
    let Ok(place) = master.external.running.clone().try_acquire_owned() else {
        return refusal("SaltReqTimeoutError", brine_client::BUSY);
    };
    let (tag, options) = (call.tag(), master.options.clone());
    let started = dict! { "tag" => &tag, "jid" => &call.jid };
    let running = tokio::task::spawn_blocking(move || {
        let _place = place;
        call.run(&options)
    });
    if !load.get("wait").map_or(kind == Kind::Wheel, |wait| wait.is_truthy()) {
        return started.into();
    }
    match running.await {
        Ok(Finished { record, retcode, .. }) => {
            record.insert("tag", &tag);
            dict! { "tag" => tag, "data" => record, "retcode" => retcode }.into()
        }
        Err(error) => refusal("SaltInvocationError", &error.to_string()),
    }
}

fn read(kind: Kind, client: &Client, load: &Dict) -> Result<Call> {
    let function: Str = field(load, "fun")?;
    if function.split('.').count() != 2 {
        return Err(Error::invocation("A command invocation error occurred: Check syntax."));
    }
    // Salt's runner client wraps both once more.
    let holder =
        load.get_dict("kwarg").filter(|inner| kind == Kind::Runner && inner.get_dict("kwarg").is_some());
    let holder = holder.unwrap_or_else(|| load.clone());
    let mut args: Args = input::from_published(&field::<Vec<Value>>(&holder, "arg")?);
    args = args.with_all(&field::<Option<Dict>>(&holder, "kwarg")?.unwrap_or_default());
    for (name, value) in load.entries().iter().filter(|_| kind == Kind::Wheel) {
        if let Some(name) = name.as_str().filter(|name| !OWN_FIELDS.contains(name)) {
            args = args.with(name, value);
        }
    }
    Ok(Call::new(kind, &function, args, &client.name))
}
