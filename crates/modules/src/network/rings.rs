//! The ring buffers of a network card.

use brine_job::function;
use brine_os::process::which;
use brine_value::{Dict, Error, Result, Value, dict};

use super::{printed, run};

const RINGS: [&str; 4] = ["rx", "tx", "rx-mini", "rx-jumbo"];

/// Sets the sizes `rx`, `tx`, `rx-mini` and `rx-jumbo` of an interface's ring buffers. Returns `False`
/// if `ethtool` is not installed.
#[function("network.mod_bufsize", example = "eth0 rx=1024")]
fn mod_bufsize(iface: String, #[kwargs] kwargs: Dict) -> Result<Value> {
    if which("ethtool").is_none() {
        return Ok(false.into());
    }
    let mut sizes = Vec::new();
    for (ring, size) in kwargs.entries().iter() {
        match ring.to_string() {
            ring if RINGS.contains(&ring.as_str()) => sizes.extend([ring, size.to::<u32>()?.to_string()]),
            other if other.starts_with("__") => {}
            other => return Err(Error::invocation(format!("'{other}' is not one of {}", RINGS.join(", ")))),
        }
    }
    if sizes.is_empty() {
        let comment = "Requires rx=<val> tx==<val> rx-mini=<val> and/or rx-jumbo=<val>";
        return Ok(dict! { "result" => false, "comment" => comment }.into());
    }
    let arguments: Vec<_> = ["-G", &iface].into_iter().chain(sizes.iter().map(String::as_str)).collect();
    let output = run("ethtool", &arguments)?;
    let comment = if output.success() { sizes.join(" ") } else { printed(&output) };
    Ok(dict! { "result" => output.success(), "comment" => comment }.into())
}
