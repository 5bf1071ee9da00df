//! The commands that Brine starts itself, for work that must outlast the process that asks for it.
//!
//! Each reads an order from standard input: a msgpack map that holds the asker's `options`.

use std::io::Read;

use brine_config::{Options, Role};
use brine_value::{Dict, Error, Result};
use brine_wire::msgpack;

use crate::exit::Status;

pub fn obey(role: Role, carry_out: fn(&Options, &Dict) -> Result<()>) -> Status {
    // Out of reach of the terminal, and of signals to the asker's group.
    _ = nix::unistd::setsid();
    let mut packed = Vec::new();
    std::io::stdin().read_to_end(&mut packed).map_err(|error| Error::io(&error, "standard input"))?;
    let order: Dict = msgpack::unpack_exact(&packed)?.to()?;
    let options = Options::from_dict(role, &order.get("options").unwrap_or_default().to()?)?;
    crate::logging::start(&options)?;
    Ok(carry_out(&options, &order).inspect_err(|error| tracing::error!("{error}")).map_or(1, |()| 0))
}
