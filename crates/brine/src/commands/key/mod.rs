//! `salt-key`: minions' keys.

mod flags;

use std::ffi::OsString;
use std::io::Write;

use brine_client::keys::{self, Decision, Signature};
use brine_config::{Options, Role, opt};
use brine_store::{KeyState, Keys};
use brine_value::{Args, Dict, List, Result, Value};
use brine_wire::crypto::KeyPair;
use flags::{Flags, Generate};

use crate::console::{self, Console};
use crate::exit::{Status, Stop};
use crate::flags::{EXTERNAL_AUTH, set};
use crate::{account, setup};

pub fn run(words: Vec<OsString>) -> Status {
    let flags: Flags = crate::flags::parse(words, &[EXTERNAL_AUTH])?;
    let action = &flags.action;
    if let Some(name) = &action.gen_keys {
        // A pair that exists is left as it is.
        let Generate { gen_keys_dir, keysize, .. } = &flags.generate;
        return Ok(KeyPair::load_or_generate(gen_keys_dir, name, *keysize, None).map(|_| 0)?);
    }
    let overrides = flags.output.overrides();
    set(&overrides, opt::USER, flags.user.as_ref());
    set(&overrides, opt::ROTATE_AES_KEY, flags.rotate_aes_key);
    set(&overrides, opt::OUTPUT, flags.quiet.then_some("quiet"));
    let options = setup::options(Role::Master, &flags.common, overrides)?;
    let command = KeyCommand {
        console: Console::new(&options, &flags.output, &Args::default())?,
        options,
        flags: &flags,
    };
    account::become_configured_user(&command.options, &[])?;

    let globs = |given: &Option<String>, all: bool| given.clone().or(all.then(|| "*".into()));
    if action.gen_signature {
        let Generate { private, public, signature_path: folder, auto_create, keysize, .. } =
            flags.generate.clone();
        Ok(Signature { private, public, folder, auto_create, keysize }.write(&command.options).map(|()| 0)?)
    } else if let Some(globs) = globs(&action.accept, action.accept_all) {
        command.decide(Decision::Accept, &globs)
    } else if let Some(globs) = globs(&action.reject, action.reject_all) {
        command.decide(Decision::Reject, &globs)
    } else if let Some(globs) = globs(&action.delete, action.delete_all) {
        command.decide(Decision::Delete, &globs)
    } else if let Some(globs) = globs(&action.print, action.print_all) {
        command.show(keys::details(&command.options, &globs, |pem| Ok(pem.into()))?)
    } else if let Some(globs) = globs(&action.finger, action.finger_all) {
        command.show(keys::fingerprints(&command.options, &globs, &command.options.get(opt::HASH_TYPE))?)
    } else {
        command.list(action.list.as_deref().unwrap_or("all"))
    }
}

struct KeyCommand<'a> {
    options: Options,
    flags: &'a Flags,
    console: Console,
}

impl KeyCommand<'_> {
    fn show(&self, groups: Dict) -> Status {
        self.console.show(&groups.into(), Some("key"), false).map(|()| 0)
    }

    fn say(&self, text: &str) -> std::result::Result<(), Stop> {
        if self.flags.quiet { Ok(()) } else { console::print(text) }
    }

    fn list(&self, wanted: &str) -> Status {
        use KeyState::{Accepted, Denied, Pending, Rejected};
        let choices: [(_, &[_]); 6] = [
            ("acc", &[Accepted]),
            ("pre", &[Pending]),
            ("un", &[Pending]),
            ("rej", &[Rejected]),
            ("den", &[Denied]),
            ("all", &[Pending, Rejected, Accepted, Denied]),
        ];
        let Some((_, states)) = choices.into_iter().find(|(start, _)| wanted.starts_with(start)) else {
            return Err(Stop::usage(format!(
                "salt-key: error: '{wanted}' is not a valid argument to '--list'"
            )));
        };
        let keys = Keys::new(&self.options);
        self.show(states.iter().map(|state| Ok((state.folder(), keys.list(*state)?))).collect::<Result<_>>()?)
    }

    /// The states that a decision applies to, each with its name in messages.
    fn open_to(&self, decision: Decision) -> Vec<(KeyState, &'static str)> {
        let Flags { include_all, include_accepted, include_rejected, include_denied, .. } = *self.flags;
        let states = [
            (true, KeyState::Pending, "unaccepted"),
            (
                decision == Decision::Reject && (include_all || include_accepted),
                KeyState::Accepted,
                "accepted",
            ),
            (
                decision == Decision::Accept && (include_all || include_rejected),
                KeyState::Rejected,
                "rejected",
            ),
            (include_denied, KeyState::Denied, "denied"),
        ];
        let open = states.into_iter().filter(|(included, ..)| *included || decision == Decision::Delete);
        open.map(|(_, state, name)| (state, name)).collect()
    }

    fn decide(&self, decision: Decision, globs: &str) -> Status {
        let (states, mut names): (Vec<_>, Vec<_>) = self.open_to(decision).into_iter().unzip();
        let chosen = keys::select(&self.options, &states, |id| keys::is_named(id, globs))?;
        if chosen.is_empty() {
            // Scripts match this line, in which Salt names only pending keys for a deletion.
            names.truncate(if decision == Decision::Delete { 1 } else { names.len() });
            let last = names.pop().unwrap_or_default();
            let others = if names.is_empty() { String::new() } else { format!("{} or ", names.join(", ")) };
            return self
                .say(&format!("The key glob '{globs}' does not match any {others}{last} keys."))
                .map(|()| 0);
        }
        let done = match decision {
            Decision::Accept => "accepted",
            Decision::Reject => "rejected",
            Decision::Delete => "deleted",
        };
        self.say(&format!("The following keys are going to be {done}:"))?;
        let ids = |state| {
            chosen.iter().filter(|key| key.state == state).map(|key| Value::from(&key.id)).collect::<List>()
        };
        self.show(
            states
                .into_iter()
                .map(|state| (state.folder(), ids(state)))
                .filter(|(_, ids)| !ids.is_empty())
                .collect(),
        )?;
        if !self.flags.yes && !confirm(decision != Decision::Delete)? {
            return Ok(0);
        }

        let outcomes =
            keys::decide(&self.options, decision, &chosen, self.flags.preserve_minions == Some(true))?;
        for (key, outcome) in chosen.iter().zip(&outcomes) {
            match outcome {
                Ok(()) => self.say(&format!("Key for minion {} {done}.", key.id))?,
                Err(error) => eprintln!("{error}"),
            }
        }
        Ok(u8::from(outcomes.iter().any(Result::is_err)))
    }
}

/// An empty line gives the default. No line at all is never a yes.
fn confirm(default: bool) -> std::result::Result<bool, Stop> {
    let mut out = std::io::stdout();
    let _ = write!(out, "Proceed? {} ", if default { "[n/Y]" } else { "[N/y]" }).and_then(|()| out.flush());
    let answer = std::io::stdin().lines().next().and_then(|line| line.ok());
    let answer = answer.ok_or_else(|| Stop::new(1, "\nNo answer was given; --yes answers for you."))?;
    Ok(answer.trim().chars().next().map_or(default, |letter| letter.eq_ignore_ascii_case(&'y')))
}
