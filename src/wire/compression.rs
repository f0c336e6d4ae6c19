//! The codecs with which producers compress bodies.

use std::io::{self, Read, Write};

use bytes::Bytes;

use super::WireError;

const COMPRESSED_FLAG: i32 = 0x1;
const CODEC_MASK: i32 = 0x700;
/// Sixteen times the largest body that a broker stores.
pub const MAX_INFLATED_BYTES: usize = 64 << 20;
const WHAT: &str = "a compressed body";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    Zlib,
    Lz4,
    Zstd,
}

impl Compression {
    /// The codec that a record's `sysFlag` names, if its body is compressed.
    pub fn of(sys_flag: i32) -> Result<Option<Self>, WireError> {
        match sys_flag & CODEC_MASK {
            _ if sys_flag & COMPRESSED_FLAG == 0 => Ok(None),
            0 | 0x300 => Ok(Some(Self::Zlib)),
            0x100 => Ok(Some(Self::Lz4)),
            0x200 => Ok(Some(Self::Zstd)),
            bits => Err(WireError::malformed(WHAT, format!("unknown codec {bits:#x}"))),
        }
    }

    pub fn sys_flag(self) -> i32 {
        match self {
            Self::Zlib => COMPRESSED_FLAG,
            Self::Lz4 => COMPRESSED_FLAG | 0x100,
            Self::Zstd => COMPRESSED_FLAG | 0x200,
        }
    }

    pub fn compress(self, body: &[u8]) -> Bytes {
        self.try_compress(body).expect("writing to memory cannot fail").into()
    }

    fn try_compress(self, body: &[u8]) -> io::Result<Vec<u8>> {
        match self {
            Self::Zlib => {
                let level = flate2::Compression::fast();
                let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), level);
                encoder.write_all(body)?;
                encoder.finish()
            }
            Self::Lz4 => {
                let mut encoder = lz4_flex::frame::FrameEncoder::new(Vec::new());
                encoder.write_all(body)?;
                Ok(encoder.finish()?)
            }
            Self::Zstd => {
                let level = ruzstd::encoding::CompressionLevel::Fastest;
                Ok(ruzstd::encoding::compress_to_vec(body, level))
            }
        }
    }

    pub fn inflate(self, stored: &[u8]) -> Result<Bytes, WireError> {
        match self {
            Self::Zlib => read_bounded(flate2::bufread::ZlibDecoder::new(stored)),
            Self::Lz4 => read_bounded(lz4_flex::frame::FrameDecoder::new(stored)),
            Self::Zstd => {
                let window = MAX_INFLATED_BYTES as u64;
                let decoder =
                    ruzstd::decoding::StreamingDecoder::new_with_max_window_size(stored, window);
                read_bounded(decoder.map_err(|error| WireError::malformed(WHAT, error))?)
            }
        }
    }
}

fn read_bounded(decoder: impl Read) -> Result<Bytes, WireError> {
    let mut body = Vec::new();
    let read = decoder.take(MAX_INFLATED_BYTES as u64 + 1).read_to_end(&mut body);
    if read.map_err(|error| WireError::malformed(WHAT, error))? > MAX_INFLATED_BYTES {
        let cause = format!("it inflates to more than {} MiB", MAX_INFLATED_BYTES >> 20);
        return Err(WireError::malformed(WHAT, cause));
    }
    Ok(body.into())
}
