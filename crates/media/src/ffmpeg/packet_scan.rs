//! Measurements on a stream's compressed packets: the bit rate, and the damaged regions of
//! formats without timestamps.

use std::io::{BufRead, BufReader};
use std::ops::Range;

use super::{FfmpegCommand, FfmpegInput, Probe, Stream};
use crate::MediaError;
use crate::file_cursor::{FileCursor, read_range};

/// Random bytes contain false sync words, so fewer valid packets than this do not end a region.
const MIN_INTACT_PACKET_COUNT: usize = 16;
/// Files that were concatenated have tags between their packets.
const TAG_SIGNATURES: [&[u8]; 4] = [b"ID3\x02\0", b"ID3\x03\0", b"ID3\x04\0", b"APETAGEX"];
const TAG_SEARCH_BYTES: u64 = 8192;
/// The mean of the delay and padding that ffmpeg 7 and later exclude from an MP3's duration.
const MP3_EXCLUDED_PACKETS: f64 = 1.45;

struct Packet {
    start_seconds: f64,
    seconds: f32,
    size: u32,
    position: u64,
}

/// A run of packets that a demuxer made of damaged bytes. The demuxer derives timestamps by
/// counting packets, so all later audio would be early.
#[derive(Clone, Debug)]
pub(super) struct DamagedRegion {
    /// The timestamps of those packets.
    pub demuxed_seconds: Range<f64>,
    /// The duration of the audio that the bytes contained.
    pub original_seconds: f64,
}

/// The mean bit rate of the first minutes, for containers that do not declare one.
pub(crate) fn measure_bit_rate(
    input: &FfmpegInput,
    stream: &Stream,
) -> Result<Option<u32>, MediaError> {
    let packets = scan_packets(input, stream, "%+600")?;
    let [first, .., last] = &packets[..] else {
        return Ok(None);
    };
    let byte_count: f64 = packets.iter().map(|packet| f64::from(packet.size)).sum();
    let seconds = last.start_seconds - first.start_seconds;
    Ok((seconds > 0.0).then(|| (8.0 * byte_count / seconds) as u32))
}

/// Returns no regions for a format that has its own timestamps.
pub(super) fn find_damaged_regions(
    input: &FfmpegInput,
    probe: &Probe,
    stream: &Stream,
) -> Result<Vec<DamagedRegion>, MediaError> {
    let max_packet_bytes = match (probe.demuxer(), stream.codec_name.as_str()) {
        ("mp3", "mp3") => 1441,
        ("mp3", _) => 1729,
        ("aac", _) => 9 + 768 * stream.channels as u32,
        ("ac3" | "eac3", _) => 8192,
        _ => return Ok(Vec::new()),
    };
    let packets = scan_packets(input, stream, "%")?;
    let mut cursor = FileCursor::new(&input.file, 0);
    let mut runs = find_damaged_runs(&packets, max_packet_bytes, |packet| {
        let bytes = read_range(&mut cursor, packet.position, 3).unwrap_or_default();
        // MPEG audio and ADTS, AC-3, and an ID3v1 tag.
        matches!(
            bytes[..],
            [0xFF, 0xE0..=0xFF, _] | [0x0B, 0x77, _] | [b'T', b'A', b'G']
        )
    });
    runs.retain(|run| {
        let bytes = read_range(&mut cursor, packets[run.start].position, TAG_SEARCH_BYTES);
        let bytes = bytes.unwrap_or_default();
        !TAG_SIGNATURES
            .iter()
            .any(|tag| bytes.windows(tag.len()).any(|window| window == *tag))
    });
    Ok(estimate_durations(
        &packets,
        &runs,
        probe.get_declared_seconds(stream),
    ))
}

fn scan_packets(
    input: &FfmpegInput,
    stream: &Stream,
    interval: &str,
) -> Result<Vec<Packet>, MediaError> {
    let mut command = FfmpegCommand::new_ffprobe(&input.name);
    command.add_option("-select_streams", stream.index);
    command.add_option("-read_intervals", interval);
    command.add_option("-show_entries", "packet=pts_time,duration_time,size,pos");
    command.add_option("-of", "csv=print_section=0");
    input.add_to(&mut command)?;
    let mut process = command.spawn()?;
    let mut packets = Vec::new();
    for line in BufReader::new(process.take_stdout()).lines() {
        packets.extend(parse_packet(
            &line.map_err(MediaError::wrap_read(&input.name))?,
        ));
    }
    Ok(packets)
}

fn parse_packet(line: &str) -> Option<Packet> {
    let mut fields = line.split(',');
    Some(Packet {
        start_seconds: fields.next()?.parse().ok()?,
        seconds: fields.next()?.parse().unwrap_or(0.0),
        size: fields.next()?.parse().ok()?,
        position: fields.next()?.parse().ok()?,
    })
}

/// Whether nine tenths of the packets have the median size, apart from a padding byte or word.
fn has_constant_bit_rate(packets: &[Packet]) -> bool {
    let median_size = compute_median_size(packets);
    let matching_count = packets
        .iter()
        .filter(|packet| packet.size.abs_diff(median_size) <= 2)
        .count();
    10 * matching_count >= 9 * packets.len()
}

fn compute_median_size(packets: &[Packet]) -> u32 {
    let mut sizes: Vec<u32> = packets.iter().map(|packet| packet.size).collect();
    sizes.sort_unstable();
    sizes.get(sizes.len() / 2).copied().unwrap_or(0)
}

/// Index ranges of packets that contain, or are followed by, bytes that are not audio. The last
/// packet is never included: what follows it cannot shift any audio.
fn find_damaged_runs(
    packets: &[Packet],
    max_packet_bytes: u32,
    mut has_valid_start: impl FnMut(&Packet) -> bool,
) -> Vec<Range<usize>> {
    let median_size = compute_median_size(packets);

    let mut runs: Vec<Range<usize>> = Vec::new();
    for (index, [packet, next]) in packets.array_windows().enumerate() {
        let byte_span = next.position.saturating_sub(packet.position);
        let skipped_bytes = byte_span.saturating_sub(packet.size.into());
        // The demuxer either skips invalid bytes, or prepends them to the next packet.
        let is_damaged = skipped_bytes > median_size.into()
            || packet.size > max_packet_bytes.max(2 * median_size)
            || (packet.size > median_size * 3 / 2 && !has_valid_start(packet));
        if !is_damaged {
            continue;
        }
        match runs.last_mut() {
            Some(run) if index < run.end + MIN_INTACT_PACKET_COUNT => run.end = index + 1,
            _ => runs.push(index..index + 1),
        }
    }
    runs
}

/// Converts each run's bytes to a whole number of packets. That is exact at a constant bit rate.
/// At a variable one, the total is exact if the file declares its duration.
fn estimate_durations(
    packets: &[Packet],
    runs: &[Range<usize>],
    declared_seconds: Option<f64>,
) -> Vec<DamagedRegion> {
    let count_bytes = |run: &Range<usize>| {
        packets[run.end]
            .position
            .saturating_sub(packets[run.start].position) as f64
    };
    if runs.is_empty() {
        return Vec::new();
    }
    let all_packets = 0..packets.len() - 1;
    let damaged_bytes: f64 = runs.iter().map(count_bytes).sum();
    let intact_count = all_packets.len() - runs.iter().map(Range::len).sum::<usize>();
    if intact_count < MIN_INTACT_PACKET_COUNT {
        return Vec::new();
    }
    let mut packet_bytes = (count_bytes(&all_packets) - damaged_bytes) / intact_count as f64;
    // The printed duration of one packet has only 5 significant digits.
    let leading_count = runs[0].start;
    let packet_seconds = match leading_count {
        0 => f64::from(packets[all_packets.end].seconds),
        count => (packets[count].start_seconds - packets[0].start_seconds) / count as f64,
    };

    if let Some(declared_seconds) = declared_seconds
        && !has_constant_bit_rate(packets)
    {
        let mut declared_count = declared_seconds / packet_seconds;
        if (declared_count - declared_count.round()).abs() > 0.02 {
            declared_count += MP3_EXCLUDED_PACKETS;
        }
        let implied_packet_bytes =
            damaged_bytes / (declared_count.round() - (intact_count + 1) as f64);
        // A larger difference means that the file is also truncated or concatenated.
        if (0.25..4.0).contains(&(implied_packet_bytes / packet_bytes)) {
            packet_bytes = implied_packet_bytes;
        }
    }
    runs.iter()
        .map(|run| DamagedRegion {
            demuxed_seconds: packets[run.start].start_seconds..packets[run.end].start_seconds,
            original_seconds: (count_bytes(run) / packet_bytes).round() * packet_seconds,
        })
        .collect()
}
