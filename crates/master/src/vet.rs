//! What would keep a master from starting, found without starting one.

use brine_config::Options;
use brine_store::postgres::SharedTokens;
use brine_value::Error;

use crate::acl::Acl;
use crate::commands::MineReaders;
use crate::external::users::Users;
use crate::metrics;
use crate::peers::Peers;

/// Each with the option that it is in. Nothing is written.
pub fn faults(options: &Options) -> Vec<(&'static str, Error)> {
    let all = [
        ("publisher_acl", Acl::new(options).err()),
        ("external_auth", Users::new(options).err()),
        ("peer", Peers::new(options).err()),
        ("mine_get", MineReaders::new(options).err()),
        // It reads the URL, and does not connect.
        ("store_url", SharedTokens::of(options).err()),
        ("metrics", metrics::registry(options).err()),
    ];
    all.into_iter().filter_map(|(name, fault)| Some((name, fault?))).collect()
}
