//! What a real broker is free to do, and seldom does on a test bench.

use std::net::{IpAddr, SocketAddr};

use super::state::Broker;
use super::withheld::as_committed;
use crate::names::RETRY_PREFIX;
use crate::wire::{Record, property};

/// The share of its cap that each reply may use, in eighths. Seven, so that no queue falls in step.
const REPLY_EIGHTHS: [u32; 7] = [8, 0, 2, 7, 0, 3, 1];

impl Broker {
    /// A producer's record, as it would be stored had it come the way that the settings say.
    pub fn as_produced(&self, mut record: Record) -> Record {
        record.born_host = self.as_stored(record.born_host);
        let is_copy = record.topic.starts_with(RETRY_PREFIX)
            || record.properties.get(property::RETRY_TOPIC).is_some();
        if self.site.settings.transactional && !is_copy { as_committed(record) } else { record }
    }

    /// On a host with IPv6, an address takes 16 bytes. The mapped form can still be reached.
    pub fn as_stored(&self, host: SocketAddr) -> SocketAddr {
        match host.ip() {
            IpAddr::V4(ip) if self.site.settings.ipv6_hosts => {
                (ip.to_ipv6_mapped(), host.port()).into()
            }
            _ => host,
        }
    }

    /// How many records the reply to a pull at `offset` may hold. A real store's cap changes with
    /// whether the page cache has each record, and a reply also ends with an index file.
    pub fn reply_cap(&self, cap: u32, offset: i64) -> u32 {
        let eighths = REPLY_EIGHTHS[offset.rem_euclid(REPLY_EIGHTHS.len() as i64) as usize];
        if self.site.settings.uneven_replies { (cap * eighths / 8).max(1) } else { cap }
    }
}
