//! Finds the true end of the audio data. The declared size is wrong after an interrupted
//! recording, after a partial copy, in output that was piped, and above 4 GiB.

use std::io::{self, Read, Seek, SeekFrom};

use super::{
    ByteOrder, CHUNK_HEADER_BYTES, Chunk, ChunkHeader, ChunkId, MAX_METADATA_BYTES, WavHeader,
};
use crate::Diagnostic;
use crate::file_cursor::read_range;

/// How much of the end of the file is searched for metadata when the declared size is wrong.
const TRAILER_SEARCH_BYTES: u64 = 1 << 20;
/// Up to this many zero bytes after the data are sector padding, not audio.
const MAX_PADDING_BYTES: u64 = 1 << 16;
/// Chunks that commonly follow the data. These are recognized even when they are truncated.
const TRAILING_CHUNK_IDS: [&ChunkId; 12] = [
    b"LIST", b"id3 ", b"ID3 ", b"cue ", b"bext", b"iXML", b"axml", b"_PMX", b"smpl", b"cart",
    b"JUNK", b"PEAK",
];
/// Tags that editors append to a file without a chunk header.
const APPENDED_TAG_SIGNATURES: [&[u8]; 5] =
    [b"TAG", b"ID3\x02", b"ID3\x03", b"ID3\x04", b"APETAGEX"];

#[derive(Clone, Debug)]
pub struct DataExtent {
    pub data_bytes: u64,
    pub trailing_chunks: Vec<Chunk>,
    pub diagnostic: Option<Diagnostic>,
}

/// Measures the audio data of a seekable file, and reads the metadata after it.
pub fn locate_data(file: &mut (impl Read + Seek), header: &WavHeader) -> io::Result<DataExtent> {
    let file_bytes = file.seek(SeekFrom::End(0))?;
    let available_bytes = file_bytes.saturating_sub(header.data_offset);

    // A 32-bit size wraps, so each multiple of 4 GiB is a candidate.
    for data_bytes in (header.declared_data_bytes..=available_bytes).step_by(1 << 32) {
        let data_end = header.data_offset + data_bytes;
        let trailer_bytes = file_bytes - data_end;
        let following = read_range(file, data_end, MAX_PADDING_BYTES)?;
        let is_padding = data_bytes > 0
            && trailer_bytes < MAX_PADDING_BYTES
            && following.iter().all(|byte| *byte == 0);
        let trailer_offset = find_trailer(&following, data_bytes, trailer_bytes, header.byte_order);
        if is_padding || trailer_offset.is_some() {
            let chunks_offset = data_end + trailer_offset.unwrap_or(0);
            let trailer = read_range(file, chunks_offset, MAX_METADATA_BYTES)?;
            return Ok(DataExtent {
                data_bytes,
                trailing_chunks: parse_chunks(&trailer, header.byte_order).chunks,
                diagnostic: None,
            });
        }
    }

    let search_bytes = available_bytes.min(TRAILER_SEARCH_BYTES);
    let tail = read_range(file, file_bytes - search_bytes, search_bytes)?;
    let trailer = search_trailer(&tail, header.byte_order);
    let data_bytes = available_bytes - trailer.len() as u64;
    Ok(DataExtent {
        data_bytes,
        trailing_chunks: parse_chunks(trailer, header.byte_order).chunks,
        diagnostic: compare_sizes(header, data_bytes),
    })
}

/// Describes a difference between the declared size and `data_bytes`.
pub(super) fn compare_sizes(header: &WavHeader, data_bytes: u64) -> Option<Diagnostic> {
    let declared_seconds = header.convert_bytes_to_seconds(header.declared_data_bytes);
    let actual_seconds = header.convert_bytes_to_seconds(data_bytes);
    let difference = data_bytes.abs_diff(header.declared_data_bytes);
    if header.has_placeholder_size() || difference < header.info.bytes_per_frame() as u64 {
        None
    } else if data_bytes < header.declared_data_bytes {
        Some(Diagnostic::Truncated {
            declared_seconds,
            actual_seconds,
        })
    } else {
        Some(Diagnostic::UnderstatedLength {
            declared_seconds,
            actual_seconds,
        })
    }
}

/// Decides whether the bytes `following` the declared data are metadata or more audio. For
/// metadata, returns its offset in `following`. At most `trailer_bytes` remain in the file.
pub(super) fn find_trailer(
    following: &[u8],
    data_bytes: u64,
    trailer_bytes: u64,
    byte_order: ByteOrder,
) -> Option<u64> {
    let pad_bytes = data_bytes % 2;
    if (following.len() as u64) < CHUNK_HEADER_BYTES + pad_bytes {
        return (data_bytes > 0).then_some(0);
    }
    // Some programs omit the pad byte.
    [pad_bytes, 0].into_iter().find(|offset| {
        let bytes = &following[*offset as usize..];
        let is_chunk = ChunkHeader::parse(bytes, byte_order).is_some_and(|chunk| {
            // In audio that resembles a chunk ID, the next bytes are printable too, which makes
            // the size at least 512 MiB.
            let has_valid_size = chunk.size <= trailer_bytes.min(1 << 24);
            TRAILING_CHUNK_IDS.contains(&&chunk.id) || (chunk.has_printable_id() && has_valid_size)
        });
        is_chunk
            || APPENDED_TAG_SIGNATURES
                .iter()
                .any(|signature| bytes.starts_with(signature))
    })
}

/// The longest suffix of `tail` that is a sequence of chunks.
fn search_trailer(tail: &[u8], byte_order: ByteOrder) -> &[u8] {
    const MAX_CANDIDATE_COUNT: usize = 16;
    (0..tail.len())
        .map(|offset| &tail[offset..])
        .filter(|suffix| {
            suffix
                .first_chunk()
                .is_some_and(|id| TRAILING_CHUNK_IDS.contains(&id))
        })
        .take(MAX_CANDIDATE_COUNT)
        .find(|suffix| parse_chunks(suffix, byte_order).is_complete)
        .unwrap_or_default()
}

struct ChunkSequence {
    chunks: Vec<Chunk>,
    /// Whether the chunks cover all of the bytes.
    is_complete: bool,
}

fn parse_chunks(mut bytes: &[u8], byte_order: ByteOrder) -> ChunkSequence {
    let mut chunks = Vec::new();
    while let Some(chunk) = ChunkHeader::parse(bytes, byte_order)
        && chunk.has_printable_id()
        && let Some((body, rest)) =
            bytes[CHUNK_HEADER_BYTES as usize..].split_at_checked(chunk.size as usize)
    {
        if chunk.is_preserved(byte_order) {
            chunks.push(Chunk {
                id: chunk.id,
                body: body.to_vec(),
            });
        }
        bytes = match rest {
            [pad, rest @ ..] if chunk.size % 2 == 1 && !pad.is_ascii_alphabetic() => rest,
            _ => rest,
        };
    }
    ChunkSequence {
        chunks,
        is_complete: bytes.is_empty(),
    }
}
