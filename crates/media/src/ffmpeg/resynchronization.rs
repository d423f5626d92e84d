//! Removes damaged bytes from Ogg and WavPack files.
//!
//! ffmpeg's demuxers for these formats stop at a damaged region, and lose the rest of the file.
//! Both consist of blocks that have timestamps, so a copy with only the intact blocks decodes to
//! the end, and the timestamps show the gap.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use crate::file_cursor::{FileCursor, read_range};

/// The size of an Ogg page header with a full segment table.
const MAX_BLOCK_HEADER_BYTES: u64 = 27 + 255;

struct BlockFormat {
    signature: &'static [u8; 4],
    parse_block_size: fn(&[u8]) -> Option<u64>,
}

/// Returns a temporary copy of `file` without its damaged regions, or `None` if it needs none.
pub(super) fn copy_intact_blocks(file: &Arc<File>, demuxer: &str) -> io::Result<Option<File>> {
    let format = match demuxer {
        "ogg" => BlockFormat {
            signature: b"OggS",
            parse_block_size: parse_ogg_page_size,
        },
        "wv" => BlockFormat {
            signature: b"wvpk",
            parse_block_size: parse_wavpack_block_size,
        },
        _ => return Ok(None),
    };
    let ranges = find_intact_ranges(file, &format)?;
    if ranges.len() < 2 {
        return Ok(None);
    }
    let mut copy = tempfile::tempfile()?;
    for range in ranges {
        io::copy(
            &mut FileCursor::new(file, range.start).take(range.end - range.start),
            &mut copy,
        )?;
    }
    Ok(Some(copy))
}

/// The runs of consecutive blocks.
fn find_intact_ranges(file: &Arc<File>, format: &BlockFormat) -> io::Result<Vec<Range<u64>>> {
    let mut cursor = FileCursor::new(file, 0);
    let mut ranges = Vec::new();
    let mut search_position = 0;
    while let Some(run_start) = find_signature(file, search_position, format.signature)? {
        let mut last_block_start = run_start;
        let mut run_end = run_start;
        while let header = read_range(&mut cursor, run_end, MAX_BLOCK_HEADER_BYTES)?
            && header.starts_with(format.signature)
            && let Some(size) = (format.parse_block_size)(&header)
        {
            last_block_start = run_end;
            run_end += size;
        }
        search_position = last_block_start + 1;
        // The damage starts inside the last block of a run. If no block follows, the file ends
        // there or has a tag.
        let is_last_run =
            find_signature(file, run_end.max(search_position), format.signature)?.is_none();
        if is_last_run {
            ranges.push(run_start..run_end);
            break;
        }
        if last_block_start > run_start {
            ranges.push(run_start..last_block_start);
        }
    }
    Ok(ranges)
}

fn find_signature(file: &Arc<File>, start: u64, signature: &[u8; 4]) -> io::Result<Option<u64>> {
    let mut window = 0u32;
    for (position, byte) in (start..).zip(BufReader::new(FileCursor::new(file, start)).bytes()) {
        window = window << 8 | u32::from(byte?);
        if window == u32::from_be_bytes(*signature) {
            return Ok(Some(position - 3));
        }
    }
    Ok(None)
}

fn parse_ogg_page_size(header: &[u8]) -> Option<u64> {
    let segment_count = usize::from(*header.get(26)?);
    let segment_sizes = header.get(27..27 + segment_count)?;
    let body_bytes: u64 = segment_sizes.iter().copied().map(u64::from).sum();
    Some(27 + segment_count as u64 + body_bytes)
}

fn parse_wavpack_block_size(header: &[u8]) -> Option<u64> {
    const MAX_BLOCK_BYTES: u32 = 1 << 20;
    let size = u32::from_le_bytes(*header.get(4..)?.first_chunk()?);
    (size <= MAX_BLOCK_BYTES).then_some(8 + u64::from(size))
}
