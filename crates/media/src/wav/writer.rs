//! Writes PCM WAV to a file or a pipe, and switches to RF64 above 4 GiB.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

use super::pcm::encode_samples;
use super::{
    AMBISONIC_GUID_SUFFIX, CHUNK_HEADER_BYTES, Chunk, FORMAT_EXTENSIBLE, FORMAT_FLOAT, FORMAT_PCM,
    STANDARD_GUID_SUFFIX,
};
use crate::AudioStreamInfo;

const UNKNOWN_SIZE: u32 = u32::MAX;
const DS64_BODY_BYTES: usize = 28;
/// A stream whose exact size is below this fits in RIFF together with any metadata.
const MAX_PLAIN_DATA_BYTES: u64 = 4_000_000_000;

/// Everything in a WAV file except the samples.
pub(crate) struct WavLayout {
    pub info: AudioStreamInfo,
    /// The exact length, if it is known before writing.
    pub frame_count: Option<u64>,
    pub is_rf64_required: bool,
    pub leading_chunks: Vec<Chunk>,
    pub trailing_chunks: Vec<Chunk>,
}

impl WavLayout {
    /// A layout of unknown length, without metadata.
    pub fn new(info: AudioStreamInfo) -> Self {
        Self {
            info,
            frame_count: None,
            is_rf64_required: false,
            leading_chunks: Vec::new(),
            trailing_chunks: Vec::new(),
        }
    }

    fn compute_data_bytes(&self) -> Option<u64> {
        Some(self.frame_count? * self.info.bytes_per_frame() as u64)
    }

    /// The bytes before the first sample. Their count does not depend on `data_bytes`.
    fn encode_header(&self, data_bytes: Option<u64>) -> Vec<u8> {
        let frame_count = data_bytes.map(|size| size / self.info.bytes_per_frame() as u64);
        let mut chunks = Vec::new();
        encode_format(&self.info).append_to(&mut chunks);
        if self.info.sample_format.is_float() {
            let body = encode_size(frame_count).to_vec();
            Chunk { id: *b"fact", body }.append_to(&mut chunks);
        }
        for chunk in &self.leading_chunks {
            chunk.append_to(&mut chunks);
        }

        let has_ds64_space = self.is_rf64_required
            || self
                .compute_data_bytes()
                .is_none_or(|size| size > MAX_PLAIN_DATA_BYTES);
        let ds64_bytes = u64::from(has_ds64_space) * (CHUNK_HEADER_BYTES + DS64_BODY_BYTES as u64);
        let header_bytes = 4 + ds64_bytes + chunks.len() as u64 + CHUNK_HEADER_BYTES;
        let riff_bytes =
            data_bytes.map(|size| header_bytes + size + self.encode_trailer(size).len() as u64);
        let is_rf64 =
            self.is_rf64_required || riff_bytes.is_some_and(|size| size >= u64::from(UNKNOWN_SIZE));

        let mut header = Vec::new();
        header.extend(if is_rf64 { b"RF64" } else { b"RIFF" });
        header.extend(encode_size(riff_bytes.filter(|_| !is_rf64)));
        header.extend(b"WAVE");
        if is_rf64 {
            let sizes =
                [riff_bytes, data_bytes, frame_count].map(|size| size.unwrap_or(0).to_le_bytes());
            let mut body = sizes.concat();
            body.resize(DS64_BODY_BYTES, 0);
            Chunk { id: *b"ds64", body }.append_to(&mut header);
        } else if has_ds64_space {
            let body = vec![0; DS64_BODY_BYTES];
            Chunk { id: *b"JUNK", body }.append_to(&mut header);
        }
        header.extend(chunks);
        header.extend(b"data");
        header.extend(encode_size(data_bytes.filter(|_| !is_rf64)));
        header
    }

    /// The bytes after the last sample.
    fn encode_trailer(&self, data_bytes: u64) -> Vec<u8> {
        let mut trailer = vec![0; (data_bytes % 2) as usize];
        for chunk in &self.trailing_chunks {
            chunk.append_to(&mut trailer);
        }
        trailer
    }
}

fn encode_size(size: Option<u64>) -> [u8; 4] {
    size.and_then(|size| u32::try_from(size).ok())
        .unwrap_or(UNKNOWN_SIZE)
        .to_le_bytes()
}

fn encode_format(info: &AudioStreamInfo) -> Chunk {
    let is_float = info.sample_format.is_float();
    let format_tag = if is_float { FORMAT_FLOAT } else { FORMAT_PCM };
    let bits_per_sample = 8 * info.sample_format.byte_count() as u16;
    let frame_bytes = info.bytes_per_frame() as u32;
    // Mono and stereo use the plain header, which every program reads.
    let has_default_positions = matches!(
        (info.channel_count, info.channel_mask),
        (_, None) | (1, Some(0x4)) | (2, Some(0x3))
    );
    let is_extensible = info.is_ambisonic || !has_default_positions;

    let mut body = Vec::new();
    body.extend(
        if is_extensible {
            FORMAT_EXTENSIBLE
        } else {
            format_tag
        }
        .to_le_bytes(),
    );
    body.extend((info.channel_count as u16).to_le_bytes());
    body.extend(info.sample_rate_hz.to_le_bytes());
    body.extend(
        info.sample_rate_hz
            .saturating_mul(frame_bytes)
            .to_le_bytes(),
    );
    body.extend((frame_bytes as u16).to_le_bytes());
    body.extend(bits_per_sample.to_le_bytes());
    if is_extensible {
        body.extend(22u16.to_le_bytes());
        body.extend(bits_per_sample.to_le_bytes());
        body.extend(info.channel_mask.unwrap_or(0).to_le_bytes());
        body.extend(format_tag.to_le_bytes());
        body.extend(if info.is_ambisonic {
            AMBISONIC_GUID_SUFFIX
        } else {
            STANDARD_GUID_SUFFIX
        });
    } else if is_float {
        body.extend(0u16.to_le_bytes());
    }
    Chunk { id: *b"fmt ", body }
}

pub(crate) struct WavWriter {
    file: File,
    layout: WavLayout,
    is_seekable: bool,
    data_bytes: u64,
    buffer: Vec<u8>,
}

impl WavWriter {
    /// Writes the header. If `is_seekable`, `file` is at offset 0, and the sizes are updated
    /// by [`finish`](Self::finish).
    pub fn new(mut file: File, mut layout: WavLayout, is_seekable: bool) -> io::Result<Self> {
        if !is_seekable {
            // The reader of a pipe stops at the data, or takes everything after it for samples.
            layout.leading_chunks.append(&mut layout.trailing_chunks);
        }
        file.write_all(&layout.encode_header(layout.compute_data_bytes()))?;
        Ok(Self {
            file,
            layout,
            is_seekable,
            data_bytes: 0,
            buffer: Vec::new(),
        })
    }

    pub fn write_block(&mut self, samples: &[f32]) -> io::Result<()> {
        encode_samples(samples, self.layout.info.sample_format, &mut self.buffer);
        self.data_bytes += self.buffer.len() as u64;
        self.file.write_all(&self.buffer)
    }

    pub fn finish(mut self) -> io::Result<()> {
        if self.is_seekable || self.layout.frame_count.is_some() {
            self.file
                .write_all(&self.layout.encode_trailer(self.data_bytes))?;
        }
        if self.is_seekable {
            self.file
                .write_all_at(&self.layout.encode_header(Some(self.data_bytes)), 0)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::SampleFormat;
    use crate::wav::parse_header;

    #[test]
    fn header_switches_to_rf64_above_4_gib_without_changing_its_length() {
        let layout = WavLayout::new(AudioStreamInfo {
            sample_rate_hz: 48_000,
            channel_count: 2,
            channel_mask: None,
            is_ambisonic: false,
            sample_format: SampleFormat::S16,
        });
        for (data_bytes, signature) in [
            (3 << 30, b"RIFF"),
            ((1 << 32) - 8, b"RF64"),
            (5 << 30, b"RF64"),
        ] {
            let bytes = layout.encode_header(Some(data_bytes));
            assert_eq!(bytes.len(), layout.encode_header(None).len());
            assert!(bytes.starts_with(signature));
            assert_eq!(
                parse_header(&mut &bytes[..]).unwrap().declared_data_bytes,
                data_bytes
            );
        }
    }
}
