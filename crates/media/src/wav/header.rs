//! Parses everything before the audio data. It never seeks, so it also works on a pipe.

use std::io::{self, BufRead, Read};

use super::{
    AMBISONIC_GUID_SUFFIX, ByteOrder, CHUNK_HEADER_BYTES, Chunk, ChunkHeader, FORMAT_EXTENSIBLE,
    FORMAT_FLOAT, FORMAT_PCM, MAX_METADATA_BYTES,
};
use crate::{AudioStreamInfo, SampleFormat};

/// Sizes that programs write when the length is unknown: ffmpeg, arecord, sox and GStreamer.
const PLACEHOLDER_SIZES: [std::ops::RangeInclusive<u64>; 2] =
    [0xFFFF_FF00..=0xFFFF_FFFF, 0x7FFF_0000..=0x8000_0000];

#[derive(Debug, thiserror::Error)]
pub enum WavError {
    #[error("no RIFF, RIFX or RF64 signature")]
    InvalidSignature,
    #[error("the header is truncated before the data chunk")]
    TruncatedHeader,
    #[error("no fmt chunk precedes the data chunk")]
    MissingFormatChunk,
    #[error("the fmt chunk has {0} bytes; expected at least 16")]
    ShortFormatChunk(usize),
    #[error("the fmt chunk declares {channel_count} channels at {sample_rate_hz} Hz")]
    InvalidFormat {
        channel_count: usize,
        sample_rate_hz: u32,
    },
    #[error(transparent)]
    Io(#[from] io::Error),
}

#[derive(Clone, Debug)]
pub struct WavHeader {
    /// If the encoding is not linear PCM, `sample_format` is `S16`.
    pub info: AudioStreamInfo,
    /// False for encodings that need ffmpeg, such as µ-law and ADPCM.
    pub is_linear_pcm: bool,
    pub byte_order: ByteOrder,
    pub is_rf64: bool,
    pub bytes_per_second: u64,
    pub chunks: Vec<Chunk>,
    /// Whether a metadata chunk was skipped because of the size limit.
    pub has_oversized_chunk: bool,
    pub data_offset: u64,
    pub declared_data_bytes: u64,
}

impl WavHeader {
    /// Whether `declared_data_bytes` stands for "unknown".
    pub fn has_placeholder_size(&self) -> bool {
        let size = self.declared_data_bytes;
        size == 0 || size == u64::MAX || PLACEHOLDER_SIZES.iter().any(|sizes| sizes.contains(&size))
    }

    pub fn convert_bytes_to_seconds(&self, byte_count: u64) -> f64 {
        byte_count as f64 / self.bytes_per_second.max(1) as f64
    }
}

/// Reads up to the first byte of the audio data.
pub fn parse_header(reader: &mut impl BufRead) -> Result<WavHeader, WavError> {
    let signature = read_bytes(reader, 12)?;
    if signature.get(8..) != Some(b"WAVE") {
        return Err(WavError::InvalidSignature);
    }
    let byte_order = match &signature[..4] {
        b"RIFF" | b"RF64" | b"BW64" => ByteOrder::Little,
        b"RIFX" => ByteOrder::Big,
        _ => return Err(WavError::InvalidSignature),
    };

    let mut offset = signature.len() as u64;
    let mut format = None;
    let mut rf64_data_bytes = None;
    let mut chunks = Vec::new();
    let mut metadata_bytes = 0;
    let mut has_oversized_chunk = false;
    loop {
        let chunk = ChunkHeader::parse(&read_bytes(reader, CHUNK_HEADER_BYTES)?, byte_order)
            .ok_or(WavError::TruncatedHeader)?;
        offset += CHUNK_HEADER_BYTES;
        if &chunk.id == b"data" {
            let format: Format = format.ok_or(WavError::MissingFormatChunk)?;
            return Ok(WavHeader {
                info: format.info,
                is_linear_pcm: format.is_linear_pcm,
                byte_order,
                is_rf64: rf64_data_bytes.is_some(),
                bytes_per_second: format.bytes_per_second,
                chunks,
                has_oversized_chunk,
                data_offset: offset,
                declared_data_bytes: rf64_data_bytes.unwrap_or(chunk.size),
            });
        }

        let is_preserved = chunk.is_preserved(byte_order);
        let is_within_limit =
            metadata_bytes + chunk.size + CHUNK_HEADER_BYTES <= MAX_METADATA_BYTES;
        let body_bytes = if is_within_limit {
            chunk.size
        } else {
            chunk.size.min(64)
        };
        let body = read_bytes(reader, body_bytes)?;
        io::copy(&mut reader.take(chunk.size - body_bytes), &mut io::sink())?;
        offset += chunk.size;
        if (body.len() as u64) < body_bytes {
            return Err(WavError::TruncatedHeader);
        }
        // Some programs omit the pad byte after an odd size. A chunk ID starts with a letter.
        let next_byte = reader.fill_buf()?.first();
        if chunk.size % 2 == 1 && next_byte.is_some_and(|byte| !byte.is_ascii_alphabetic()) {
            reader.consume(1);
            offset += 1;
        }

        match &chunk.id {
            b"fmt " if format.is_none() => format = Some(parse_format(&body, byte_order)?),
            b"ds64" => {
                rf64_data_bytes = body.get(8..16).map(|size| byte_order.decode_integer(size))
            }
            _ if is_preserved && is_within_limit => {
                metadata_bytes += chunk.size + CHUNK_HEADER_BYTES;
                chunks.push(Chunk { id: chunk.id, body });
            }
            _ => has_oversized_chunk |= is_preserved,
        }
    }
}

fn read_bytes(reader: &mut impl Read, max_byte_count: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(max_byte_count).read_to_end(&mut bytes)?;
    Ok(bytes)
}

struct Format {
    info: AudioStreamInfo,
    is_linear_pcm: bool,
    bytes_per_second: u64,
}

fn parse_format(body: &[u8], byte_order: ByteOrder) -> Result<Format, WavError> {
    if body.len() < 16 {
        return Err(WavError::ShortFormatChunk(body.len()));
    }
    let decode_field =
        |offset: usize, size: usize| byte_order.decode_integer(&body[offset..][..size]);
    let channel_count = decode_field(2, 2) as usize;
    let sample_rate_hz = decode_field(4, 4) as u32;
    let block_bytes = decode_field(12, 2) as usize;
    let bits_per_sample = decode_field(14, 2) as usize;
    if channel_count == 0 || sample_rate_hz == 0 {
        return Err(WavError::InvalidFormat {
            channel_count,
            sample_rate_hz,
        });
    }

    let mut format_tag = decode_field(0, 2) as u16;
    let mut channel_mask = None;
    let mut is_ambisonic = false;
    if format_tag == FORMAT_EXTENSIBLE && body.len() >= 40 {
        channel_mask = Some(decode_field(20, 4) as u32);
        format_tag = decode_field(24, 2) as u16;
        is_ambisonic = &body[26..40] == AMBISONIC_GUID_SUFFIX;
    }

    // 24 valid bits may be stored in 4 bytes, which only the block size shows. Any other
    // disagreement is an incorrect block size, which is a common fault.
    let is_padded = bits_per_sample == 24 && block_bytes == 4 * channel_count;
    let sample_bytes = if is_padded {
        4
    } else {
        bits_per_sample.div_ceil(8)
    };
    let sample_format = match (format_tag, sample_bytes) {
        (FORMAT_PCM, 1) => Some(SampleFormat::U8),
        (FORMAT_PCM, 2) => Some(SampleFormat::S16),
        (FORMAT_PCM, 3) => Some(SampleFormat::S24),
        // Cool Edit marks its 24.0 float format with a 2-byte extension whose value is 1.
        (FORMAT_PCM, 4) if body.len() == 20 && decode_field(18, 2) == 1 => None,
        (FORMAT_PCM, 4) => Some(SampleFormat::S32),
        (FORMAT_PCM, 8) => Some(SampleFormat::S64),
        (FORMAT_FLOAT, 4) => Some(SampleFormat::F32),
        (FORMAT_FLOAT, 8) => Some(SampleFormat::F64),
        _ => None,
    };
    let info = AudioStreamInfo {
        sample_rate_hz,
        channel_count,
        channel_mask,
        is_ambisonic,
        sample_format: sample_format.unwrap_or(SampleFormat::S16),
    };
    let bytes_per_second = match sample_format {
        Some(_) => info.bytes_per_frame() as u64 * u64::from(sample_rate_hz),
        None => decode_field(8, 4),
    };
    Ok(Format {
        info,
        is_linear_pcm: sample_format.is_some(),
        bytes_per_second,
    })
}
