"""Runs Salt extensions for Brine. `crates/python/src/lib.rs` describes the protocol."""
