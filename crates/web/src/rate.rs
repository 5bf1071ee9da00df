//! How often each address may do something.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// When this many addresses are counted in one period, the others share one count.
const MOST_ADDRESSES: usize = 50_000;

/// Counts start again with each period. An IPv6 network of 64 bits counts as one address.
pub struct Rate {
    most: u32,
    period: Duration,
    counts: Mutex<(Instant, HashMap<IpAddr, u32>)>,
}

impl Rate {
    /// With `most` at 0 there is no limit.
    pub fn new(most: u32, period: Duration) -> Self {
        Self { most, period, counts: Mutex::new((Instant::now(), HashMap::new())) }
    }

    pub fn is_spent(&self, address: IpAddr) -> bool {
        self.most > 0 && self.add(address, 0) >= self.most
    }

    /// Counts one use. `false` if it is one too many.
    pub fn spend(&self, address: IpAddr) -> bool {
        self.most == 0 || self.add(address, 1) <= self.most
    }

    fn add(&self, address: IpAddr, uses: u32) -> u32 {
        let (began, counts) = &mut *self.counts.lock();
        if began.elapsed() >= self.period {
            (*began, *counts) = (Instant::now(), HashMap::new());
        }
        let address = match address {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        };
        let has_room = counts.len() < MOST_ADDRESSES || counts.contains_key(&address);
        let count = counts.entry(if has_room { address } else { [0, 0, 0, 0].into() }).or_default();
        *count = count.saturating_add(uses);
        *count
    }
}
