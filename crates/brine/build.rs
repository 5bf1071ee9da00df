//! How a release is linked, so that it starts sooner and keeps less in memory. `docs/performance.md` has the reasons.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=layout.ld");
    println!("cargo::rerun-if-env-changed=BRINE_PIE");
    let variable = |name| env::var(name).unwrap_or_default();
    // Other linkers may not read the layout, and flags of the builder's own may not agree with ours.
    let flags = variable("CARGO_ENCODED_RUSTFLAGS");
    let is_usual = variable("RUSTC_LINKER").is_empty()
        && !["link", "relocation", "crt-static"].iter().any(|word| flags.contains(word));
    if variable("PROFILE") != "release" || variable("TARGET") != "x86_64-unknown-linux-gnu" || !is_usual {
        return;
    }
    println!("cargo::rustc-link-arg-bins=-T{}/layout.ld", variable("CARGO_MANIFEST_DIR"));
    // One library less to map at each start. It must come before the standard library's `-lgcc_s`.
    println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    if variable("BRINE_PIE").is_empty() {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
