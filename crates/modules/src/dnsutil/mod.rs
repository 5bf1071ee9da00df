//! `dnsutil.*`: hosts files, zone files and DNS records.

mod dig;
mod hosts;
mod records;
mod zone;
