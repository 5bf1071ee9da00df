//! `dnsutil.*`: hosts files, zone files and DNS records.

mod hosts;
mod records;
mod zone;
