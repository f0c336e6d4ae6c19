//! One request or reply, and the two encodings of its header.

use bytes::{BufMut, Bytes, BytesMut};
use serde::{Deserialize, Serialize};

use super::codes::{response, version};
use super::fields::FieldValue;
use super::reader::{Reader, text};
use super::{Body, Fields, Header, WireError};
use crate::names::Name;

const REPLY_FLAG: i32 = 1;
const ONE_WAY_FLAG: i32 = 2;

/// How a header is written. The C++ client reads only JSON.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Encoding {
    Json,
    #[default]
    Binary,
}

/// The language that a peer says it is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Language(pub u8);

impl Language {
    pub const JAVA: Self = Self(0);
    pub const OTHER: Self = Self(7);

    const NAMES: [&str; 14] = [
        "JAVA", "CPP", "DOTNET", "PYTHON", "DELPHI", "ERLANG", "RUBY", "OTHER", "HTTP", "GO",
        "PHP", "OMS", "RUST", "NODE_JS",
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES.get(usize::from(self.0)).unwrap_or(&"OTHER")
    }

    fn named(name: &str) -> Self {
        let index = Self::NAMES.iter().position(|known| *known == name);
        index.map_or(Self::OTHER, |index| Self(index as u8))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    /// What a request asks for, or how it ended.
    pub code: i32,
    pub language: Language,
    pub version: i32,
    /// The number that ties a reply to its request.
    pub opaque: i32,
    pub flag: i32,
    /// Empty if there is none.
    pub remark: Name,
    pub fields: Fields,
    pub body: Bytes,
    pub encoding: Encoding,
}

impl Frame {
    pub fn request(code: i32) -> Self {
        Self {
            code,
            language: Language::OTHER,
            version: version::V4_9_5,
            opaque: 0,
            flag: 0,
            remark: Name::default(),
            fields: Fields::default(),
            body: Bytes::new(),
            encoding: Encoding::default(),
        }
    }

    /// A reply to this request, in its encoding.
    pub fn reply(&self, code: i32) -> Self {
        Self {
            opaque: self.opaque,
            flag: REPLY_FLAG,
            encoding: self.encoding,
            ..Self::request(code)
        }
    }

    pub fn success(&self) -> Self {
        self.reply(response::SUCCESS)
    }

    /// Replaces all fields.
    pub fn with_header(self, header: &impl Header) -> Self {
        Self { fields: header.fields(), ..self }
    }

    pub fn with_field(mut self, name: &'static str, value: impl FieldValue) -> Self {
        self.fields.set(name, &value);
        self
    }

    pub fn with_body(self, body: Bytes) -> Self {
        Self { body, ..self }
    }

    pub fn with_json(self, body: &impl Body) -> Self {
        self.with_body(body.encode())
    }

    pub fn with_remark(self, remark: impl Into<Name>) -> Self {
        Self { remark: remark.into(), ..self }
    }

    pub fn one_way(self) -> Self {
        Self { flag: self.flag | ONE_WAY_FLAG, ..self }
    }

    pub fn is_reply(&self) -> bool {
        self.flag & REPLY_FLAG != 0
    }

    /// The Go client never sets this, even where it ignores the reply.
    pub fn is_one_way(&self) -> bool {
        self.flag & ONE_WAY_FLAG != 0
    }

    pub fn header<H: Header>(&self) -> Result<H, WireError> {
        H::read(&self.fields)
    }

    pub fn json<B: Body>(&self) -> Result<B, WireError> {
        B::decode(&self.body)
    }

    /// Appends the whole frame, its length first.
    pub fn encode_into(&self, out: &mut BytesMut) {
        let start = out.len();
        out.reserve(512 + self.body.len());
        out.put_u64(0);
        let encoding_byte = match (self.encoding, u16::try_from(self.code)) {
            (Encoding::Binary, Ok(code)) => {
                self.put_binary_header(code, out);
                1
            }
            _ => {
                self.put_json_header(out);
                0
            }
        };
        let header_length = (out.len() - start - 8) as u32;
        out.put_slice(&self.body);
        let length = (out.len() - start - 4) as u32;
        let mut prefix = &mut out[start..];
        prefix.put_u32(length);
        prefix.put_u32(encoding_byte << 24 | header_length);
    }

    fn put_binary_header(&self, code: u16, out: &mut BytesMut) {
        out.put_u16(code);
        out.put_u8(self.language.0);
        out.put_u16(self.version as u16);
        out.put_i32(self.opaque);
        out.put_i32(self.flag);
        out.put_u32(self.remark.len() as u32);
        out.put_slice(self.remark.as_bytes());
        let lengths = self.fields.iter().map(|(name, value)| 6 + name.len() + value.len());
        out.put_u32(lengths.sum::<usize>() as u32);
        for (name, value) in self.fields.iter() {
            out.put_u16(name.len() as u16);
            out.put_slice(name.as_bytes());
            out.put_u32(value.len() as u32);
            out.put_slice(value.as_bytes());
        }
    }

    fn put_json_header(&self, out: &mut BytesMut) {
        let header = JsonHeader {
            code: self.code,
            ext_fields: (!self.fields.is_empty()).then(|| self.fields.clone()),
            flag: self.flag,
            language: self.language.name().into(),
            opaque: self.opaque,
            remark: (!self.remark.is_empty()).then(|| self.remark.clone()),
            serialize_type: "JSON",
            version: self.version,
        };
        serde_json::to_writer(out.writer(), &header).expect("text and numbers always serialize");
    }

    pub(super) fn from_binary(header: &[u8], body: Bytes) -> Result<Self, WireError> {
        let mut reader = Reader::new(header, "a frame's header");
        Ok(Self {
            code: reader.u16()?.into(),
            language: Language(reader.u8()?),
            version: reader.u16()?.into(),
            opaque: reader.i32()?,
            flag: reader.i32()?,
            remark: text(reader.long_run()?),
            fields: binary_fields(reader.long_run()?)?,
            body,
            encoding: Encoding::Binary,
        })
    }

    pub(super) fn from_json(header: &[u8], body: Bytes) -> Result<Self, WireError> {
        let header: JsonHeader = super::json::parse(header, "a frame's header")?;
        let number = header.language.as_u64().and_then(|number| u8::try_from(number).ok());
        let name = header.language.as_str().unwrap_or_default();
        Ok(Self {
            code: header.code,
            language: number.map_or_else(|| Language::named(name), Language),
            version: header.version,
            opaque: header.opaque,
            flag: header.flag,
            remark: header.remark.unwrap_or_default(),
            fields: header.ext_fields.unwrap_or_default(),
            body,
            encoding: Encoding::Json,
        })
    }
}

fn binary_fields(bytes: &[u8]) -> Result<Fields, WireError> {
    let mut reader = Reader::new(bytes, "a header field");
    let mut fields = Fields::with_capacity((bytes.len() / 16).min(16));
    while reader.remaining() > 0 {
        fields.push(text(reader.short_run()?), text(reader.long_run()?));
    }
    Ok(fields)
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct JsonHeader {
    code: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    ext_fields: Option<Fields>,
    flag: i32,
    language: serde_json::Value,
    opaque: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    remark: Option<Name>,
    /// It tells nothing, but the Rust client hangs up on a header without it.
    #[serde(rename = "serializeTypeCurrentRPC", skip_deserializing)]
    serialize_type: &'static str,
    version: i32,
}
