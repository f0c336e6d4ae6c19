//! Just enough of RocketMQ's protocol: one request at a time, and plain records.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

pub const PULL: i32 = 11;
pub const QUERY_OFFSET: i32 = 14;
pub const COMMIT: i32 = 15;
pub const HEARTBEAT: i32 = 34;
pub const SEND_BACK: i32 = 36;
pub const MEMBERS: i32 = 38;
pub const ROUTE: i32 = 105;
/// From this version on, name servers answer in strict JSON.
const VERSION: i32 = 401;

pub struct Connection(TcpStream);

pub struct Reply {
    pub is_success: bool,
    pub body: Vec<u8>,
    fields: Value,
}

pub struct Message {
    pub topic: String,
    pub queue_id: i64,
    pub queue_offset: i64,
    pub commit_log_offset: i64,
    pub reconsume_times: i64,
    pub body: Vec<u8>,
    pub properties: BTreeMap<String, String>,
}

impl Connection {
    pub fn open(address: &str) -> io::Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true).map(|()| Self(stream))
    }

    pub fn ask(&mut self, code: i32, fields: Value, body: &str) -> io::Result<Reply> {
        let header = json!({"code": code, "language": "RUST", "version": VERSION, "opaque": 1, "flag": 0, "extFields": fields});
        let header = header.to_string();
        let lengths =
            [4 + header.len() + body.len(), header.len()].map(|it| (it as u32).to_be_bytes());
        self.0.write_all(&[lengths.as_flattened(), header.as_bytes(), body.as_bytes()].concat())?;
        loop {
            let frame = run(&mut self.0, 4)?;
            let mut body = &frame[..];
            let mut header: Value = serde_json::from_slice(&run(&mut body, 4)?)?;
            // Anything else is a broker's own request.
            if header["flag"] == 1 {
                let (is_success, fields) = (header["code"] == 0, header["extFields"].take());
                return Ok(Reply { is_success, fields, body: body.into() });
            }
        }
    }
}

impl Reply {
    pub fn number(&self, field: &str) -> Option<i64> {
        self.fields[field].as_str()?.parse().ok()
    }

    pub fn messages(&self) -> io::Result<Vec<Message>> {
        let (mut rest, mut messages) = (&self.body[..], Vec::new());
        while !rest.is_empty() {
            messages.push(message(&mut rest)?);
        }
        Ok(messages)
    }
}

fn message(from: &mut impl Read) -> io::Result<Message> {
    let mut after = |skipped, width| bytes(from, skipped).and_then(|_| number(from, width));
    let (queue_id, queue_offset) = (after(12, 4)?, after(4, 8)?);
    let (commit_log_offset, reconsume_times) = (after(0, 8)?, after(36, 4)?);
    bytes(from, 8)?;
    let (body, topic, properties) = (run(from, 4)?, run(from, 1)?, run(from, 2)?);
    let properties: BTreeMap<String, String> = (String::from_utf8_lossy(&properties)
        .split('\u{2}'))
    .filter_map(|pair| pair.split_once('\u{1}'))
    .map(|(key, value)| (key.into(), value.into()))
    .collect();
    let topic =
        properties.get("RETRY_TOPIC").cloned().unwrap_or(String::from_utf8_lossy(&topic).into());
    Ok(Message {
        topic,
        queue_id,
        queue_offset,
        commit_log_offset,
        reconsume_times,
        body,
        properties,
    })
}

/// Bytes that follow their length, which is `width` bytes wide.
fn run(from: &mut impl Read, width: u64) -> io::Result<Vec<u8>> {
    let length = number(from, width)?;
    bytes(from, length.unsigned_abs())
}

fn number(from: &mut impl Read, width: u64) -> io::Result<i64> {
    Ok(bytes(from, width)?.iter().fold(0, |number, &byte| number << 8 | i64::from(byte)))
}

fn bytes(from: &mut impl Read, count: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let is_whole = from.take(count).read_to_end(&mut bytes)? as u64 == count;
    if is_whole { Ok(bytes) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}
