//! A message as a broker stores it and a pull returns it.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use bytes::{BufMut, Bytes};

use super::reader::{Reader, text};
use super::{Compression, Properties, WireError};
use crate::names::Name;

const MAGIC_V1: u32 = 0xDAA3_20A7;
/// Has a two-byte topic length.
const MAGIC_V2: u32 = 0xDAA3_20AB;
const LONGEST_V1_TOPIC: usize = 127;
const BORN_V6_FLAG: i32 = 0x10;
const STORE_V6_FLAG: i32 = 0x20;
const FIXED_BYTES: usize = 91;
const V6_EXTRA_BYTES: usize = 12;
const STORE_HOST_AT: usize = 64;
const WHAT: &str = "a stored record";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub topic: Name,
    pub queue_id: u32,
    pub queue_offset: i64,
    pub commit_log_offset: i64,
    /// The producer's own number.
    pub flag: i32,
    /// Without the bits that say which hosts are IPv6.
    pub sys_flag: i32,
    pub born_ms: i64,
    pub born_host: SocketAddr,
    pub stored_ms: i64,
    pub store_host: SocketAddr,
    pub reconsume_times: i32,
    /// As stored, so perhaps compressed.
    pub body: Bytes,
    pub properties: Properties,
}

impl Default for Record {
    fn default() -> Self {
        let nowhere = SocketAddr::from((Ipv4Addr::UNSPECIFIED, 0));
        Self {
            topic: Name::default(),
            queue_id: 0,
            queue_offset: 0,
            commit_log_offset: 0,
            flag: 0,
            sys_flag: 0,
            born_ms: 0,
            born_host: nowhere,
            stored_ms: 0,
            store_host: nowhere,
            reconsume_times: 0,
            body: Bytes::new(),
            properties: Properties::default(),
        }
    }
}

impl Record {
    /// The body as it was produced.
    pub fn inflated_body(&self) -> Result<Bytes, WireError> {
        match Compression::of(self.sys_flag)? {
            Some(codec) => codec.inflate(&self.body),
            None => Ok(self.body.clone()),
        }
    }

    pub fn offset_id(&self) -> Name {
        offset_id(self.store_host, self.commit_log_offset)
    }

    pub fn stored_size(&self) -> usize {
        let v6_hosts =
            usize::from(self.born_host.is_ipv6()) + usize::from(self.store_host.is_ipv6());
        let topic = self.topic.len() + usize::from(self.topic.len() > LONGEST_V1_TOPIC);
        let variable = self.body.len() + topic + self.properties.byte_length();
        FIXED_BYTES + v6_hosts * V6_EXTRA_BYTES + variable
    }

    /// Appends the record. Its properties must be within [`Properties::MAX_BYTES`].
    pub fn encode_into(&self, out: &mut Vec<u8>) {
        let long_topic = self.topic.len() > LONGEST_V1_TOPIC;
        let flag_if_v6 = |host: SocketAddr, flag| if host.is_ipv6() { flag } else { 0 };
        let host_flags =
            flag_if_v6(self.born_host, BORN_V6_FLAG) | flag_if_v6(self.store_host, STORE_V6_FLAG);
        out.reserve(self.stored_size());
        out.put_u32(self.stored_size() as u32);
        out.put_u32(if long_topic { MAGIC_V2 } else { MAGIC_V1 });
        out.put_u32(crc32fast::hash(&self.body) & 0x7FFF_FFFF);
        out.put_u32(self.queue_id);
        out.put_i32(self.flag);
        out.put_i64(self.queue_offset);
        out.put_i64(self.commit_log_offset);
        out.put_i32(self.sys_flag & !(BORN_V6_FLAG | STORE_V6_FLAG) | host_flags);
        out.put_i64(self.born_ms);
        put_host(self.born_host, out);
        out.put_i64(self.stored_ms);
        put_host(self.store_host, out);
        out.put_i32(self.reconsume_times);
        out.put_i64(0);
        out.put_u32(self.body.len() as u32);
        out.put_slice(&self.body);
        out.put_uint(self.topic.len() as u64, 1 + usize::from(long_topic));
        out.put_slice(self.topic.as_bytes());
        out.put_u16(self.properties.byte_length() as u16);
        out.put_slice(&self.properties.0);
    }

    /// Reads the next record of `whole`, sharing its bytes.
    fn read(reader: &mut Reader<'_>, whole: &Bytes) -> Result<Self, WireError> {
        // Like the clients, this walks the fields and trusts neither the size nor the checksum.
        let (_size, magic, _checksum) = (reader.u32()?, reader.u32()?, reader.u32()?);
        if magic != MAGIC_V1 && magic != MAGIC_V2 {
            return Err(WireError::malformed(WHAT, format!("unknown magic number {magic:#X}")));
        }
        let (queue_id, flag) = (reader.u32()?, reader.i32()?);
        let (queue_offset, commit_log_offset) = (reader.i64()?, reader.i64()?);
        let sys_flag = reader.i32()?;
        let (born_ms, born_host) = (reader.i64()?, host(reader, sys_flag & BORN_V6_FLAG != 0)?);
        let (stored_ms, store_host) = (reader.i64()?, host(reader, sys_flag & STORE_V6_FLAG != 0)?);
        let (reconsume_times, _transaction_offset) = (reader.i32()?, reader.i64()?);
        let body = whole.slice_ref(reader.long_run()?);
        let topic_length = if magic == MAGIC_V2 { reader.u16()? } else { reader.u8()?.into() };
        Ok(Self {
            topic: text(reader.take(topic_length.into())?),
            properties: Properties(whole.slice_ref(reader.short_run()?)),
            sys_flag: sys_flag & !(BORN_V6_FLAG | STORE_V6_FLAG),
            queue_id,
            queue_offset,
            commit_log_offset,
            flag,
            born_ms,
            born_host,
            stored_ms,
            store_host,
            reconsume_times,
            body,
        })
    }
}

/// The records of a pull reply's body. Nothing is copied or inflated; an error ends the walk.
pub fn records(body: &Bytes) -> impl Iterator<Item = Result<Record, WireError>> {
    located_records(body).map(|(_, record)| record)
}

fn located_records(body: &Bytes) -> impl Iterator<Item = (usize, Result<Record, WireError>)> {
    let mut walk = Some(Reader::new(body, WHAT));
    std::iter::from_fn(move || {
        let reader = walk.as_mut().filter(|reader| reader.remaining() > 0)?;
        let start = body.len() - reader.remaining();
        let record = Record::read(reader, body);
        if record.is_err() {
            walk = None;
        }
        Some((start, record))
    })
}

/// A pull reply's body with other store hosts. Each keeps its width, so no other byte changes:
/// an IPv4 address takes an IPv6 one's place in its mapped form.
pub fn rewrite_store_hosts(
    body: &Bytes,
    mut rewrite: impl FnMut(SocketAddr) -> SocketAddr,
) -> Result<Vec<u8>, WireError> {
    let mut out = body.to_vec();
    for (start, record) in located_records(body) {
        let record = record?;
        let mut host = rewrite(record.store_host);
        match (record.store_host.ip(), host.ip()) {
            (IpAddr::V6(_), IpAddr::V4(ip)) => host.set_ip(ip.to_ipv6_mapped().into()),
            (IpAddr::V4(_), IpAddr::V6(ip)) => {
                return Err(WireError::malformed(
                    WHAT,
                    format!("{ip} does not fit its store host"),
                ));
            }
            _ => {}
        }
        let at = start + STORE_HOST_AT + usize::from(record.born_host.is_ipv6()) * V6_EXTRA_BYTES;
        put_host(host, &mut &mut out[at..]);
    }
    Ok(out)
}

/// The messages of a batch send, whose body `batch` has. All else they take from it.
pub fn unbatch(batch: &Record) -> Result<Vec<Record>, WireError> {
    let mut reader = Reader::new(&batch.body, "a batch of messages");
    let mut records = Vec::new();
    while reader.remaining() > 0 {
        let _size_magic_and_checksum = reader.take(12)?;
        let flag = reader.i32()?;
        let body = batch.body.slice_ref(reader.long_run()?);
        let properties = Properties(batch.body.slice_ref(reader.short_run()?));
        records.push(Record { flag, body, properties, ..batch.clone() });
    }
    Ok(records)
}

/// The id by which a broker finds a record: its address and the commit-log offset, in hex.
pub fn offset_id(store_host: SocketAddr, commit_log_offset: i64) -> Name {
    let port = store_host.port();
    match store_host.ip() {
        IpAddr::V4(ip) => format!("{:08X}{port:08X}{commit_log_offset:016X}", ip.to_bits()).into(),
        IpAddr::V6(ip) => format!("{:032X}{port:08X}{commit_log_offset:016X}", ip.to_bits()).into(),
    }
}

fn host(reader: &mut Reader<'_>, v6: bool) -> Result<SocketAddr, WireError> {
    let ip = if v6 { IpAddr::from(reader.array::<16>()?) } else { reader.array::<4>()?.into() };
    Ok(SocketAddr::new(ip, reader.u32()? as u16))
}

fn put_host(host: SocketAddr, out: &mut impl BufMut) {
    match host.ip() {
        IpAddr::V4(ip) => out.put_slice(&ip.octets()),
        IpAddr::V6(ip) => out.put_slice(&ip.octets()),
    }
    out.put_u32(host.port().into());
}
