//! Cutting a byte stream into frames, which stay as they came until someone decodes them.

use std::io;

use bytes::{BufMut, Bytes, BytesMut};
use tokio_util::codec::{Decoder, Encoder};

use super::reader::Reader;
use super::{Frame, WireError};

/// Java's limit, length prefix included.
pub const MAX_FRAME_BYTES: usize = 16 << 20;
/// Far above any real header; it keeps a frame of tiny fields from growing tenfold in memory.
const MAX_HEADER_BYTES: usize = 1 << 20;
const PREFIX_BYTES: usize = 8;

/// A whole frame exactly as it was sent, so that forwarding it keeps its signature valid.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RawFrame {
    bytes: Bytes,
    body_start: usize,
    binary: bool,
}

impl RawFrame {
    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    /// Parses the header. The body is shared, not copied.
    pub fn decode(&self) -> Result<Frame, WireError> {
        let header = &self.bytes[PREFIX_BYTES..self.body_start];
        let body = self.bytes.slice(self.body_start..);
        if self.binary { Frame::from_binary(header, body) } else { Frame::from_json(header, body) }
    }

    /// The same header bytes before another body.
    pub fn with_body(&self, body: &[u8]) -> Self {
        let mut bytes = BytesMut::with_capacity(self.body_start + body.len());
        bytes.put_u32((self.body_start - 4 + body.len()) as u32);
        bytes.put_slice(&self.bytes[4..self.body_start]);
        bytes.put_slice(body);
        Self { bytes: bytes.freeze(), ..*self }
    }
}

impl From<&Frame> for RawFrame {
    fn from(frame: &Frame) -> Self {
        let mut bytes = BytesMut::new();
        frame.encode_into(&mut bytes);
        let (body_start, binary) = (bytes.len() - frame.body.len(), bytes[4] == 1);
        Self { bytes: bytes.freeze(), body_start, binary }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct FrameCodec;

impl FrameCodec {
    /// Takes the first frame off `buffer`, if all of it is there.
    pub fn split(buffer: &mut BytesMut) -> Result<Option<RawFrame>, WireError> {
        // A TLS alert or handshake record; as a length, either is far over the limit.
        if matches!(buffer[..], [0x15 | 0x16, 3, ..]) {
            return Err(WireError::Tls);
        }
        // The start of HTTP/2's connection preface.
        if buffer.starts_with(b"PRI ") {
            return Err(WireError::Grpc);
        }
        let mut prefix = Reader::new(buffer, "a frame");
        let Ok(length) = prefix.u32() else { return Ok(None) };
        let size = (length as usize).saturating_add(4);
        WireError::check_size("a frame", size, MAX_FRAME_BYTES)?;
        if size < PREFIX_BYTES {
            return Err(WireError::Truncated("a frame"));
        }
        let Ok(word) = prefix.u32() else { return Ok(None) };
        let (encoding, header_length) = (word >> 24, (word & 0xFF_FFFF) as usize);
        if encoding > 1 {
            return Err(WireError::malformed("a frame", format!("unknown encoding {encoding}")));
        }
        let limit = MAX_HEADER_BYTES.min(size - PREFIX_BYTES);
        WireError::check_size("a frame's header", header_length, limit)?;
        if buffer.len() < size {
            buffer.reserve(size - buffer.len());
            return Ok(None);
        }
        let bytes = buffer.split_to(size).freeze();
        Ok(Some(RawFrame {
            bytes,
            body_start: PREFIX_BYTES + header_length,
            binary: encoding == 1,
        }))
    }
}

impl Decoder for FrameCodec {
    type Item = RawFrame;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<RawFrame>> {
        Ok(Self::split(buffer)?)
    }
}

impl Encoder<RawFrame> for FrameCodec {
    type Error = io::Error;

    fn encode(&mut self, frame: RawFrame, out: &mut BytesMut) -> io::Result<()> {
        out.put_slice(&frame.bytes);
        Ok(())
    }
}
