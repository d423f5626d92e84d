//! The WAV parser on mutated files, and on sparse files above 2 and 4 GiB.

use std::io::{BufReader, Cursor, Seek, Write};
use std::os::unix::fs::FileExt;

use proptest::prelude::*;
use wienerdenoise_media::wav::{WavReader, locate_data, parse_header};
use wienerdenoise_media::{Endpoint, Source};
use wienerdenoise_testkit::create_seeded_config;

const TRAILER: &[u8] = b"LIST\x04\0\0\0INFO";

/// The header of mono 32-bit floats at 48 kHz.
fn build_header(data_bytes: u32) -> Vec<u8> {
    let format = b"fmt \x10\0\0\0\x03\0\x01\0\x80\xBB\0\0\0\xEE\x02\0\x04\0\x20\0";
    [
        &b"RIFF\0\0\0\0WAVE"[..],
        format,
        b"data",
        &data_bytes.to_le_bytes(),
    ]
    .concat()
}

#[test]
fn size_field_that_wrapped_at_4_gib_is_corrected() {
    let data_bytes: u64 = (1 << 32) + 4000;
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(&build_header(4000)).unwrap();
    file.write_all_at(TRAILER, 44 + data_bytes).unwrap();
    file.rewind().unwrap();
    let header = parse_header(&mut BufReader::new(&file)).unwrap();
    let extent = locate_data(&mut file, &header).unwrap();
    assert_eq!(extent.data_bytes, data_bytes);
    assert_eq!(extent.trailing_chunks.len(), 1);
}

#[test]
fn file_above_2_gib_is_read_to_its_last_sample() {
    let data_bytes: u32 = (1 << 31) + 4000;
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(&build_header(data_bytes)).unwrap();
    file.as_file()
        .write_all_at(&0.5f32.to_le_bytes(), 40 + u64::from(data_bytes))
        .unwrap();
    let source = Source::open(&Endpoint::Path(file.path().into())).unwrap();
    let mut reader = source.open_default_reader().unwrap();
    let last_block = std::iter::from_fn(|| reader.read_block().unwrap())
        .last()
        .unwrap();
    assert_eq!(reader.position(), u64::from(data_bytes / 4));
    assert_eq!(last_block.last(), Some(&0.5));
    assert_eq!(reader.collect_diagnostics(), []);
}

proptest! {
    #![proptest_config(create_seeded_config(2000))]

    #[test]
    fn mutated_file_gives_an_error_or_whole_frames_from_within_it(
        mutations in prop::collection::vec((0..64usize, any::<u8>()), 0..4),
        length in 0..200usize,
    ) {
        let mut bytes = [&build_header(101), &[7; 102][..], TRAILER].concat();
        for (index, value) in mutations {
            bytes[index] = value;
        }
        bytes.truncate(length);
        let mut remainder = &bytes[..];
        if let Ok(header) = parse_header(&mut remainder) {
            let extent = locate_data(&mut Cursor::new(&bytes), &header).unwrap();
            prop_assert!(extent.data_bytes <= remainder.len() as u64);
            let mut reader = WavReader::new(remainder, &header, Some(extent.data_bytes));
            let mut sample_count = 0;
            while let Some(block) = reader.read_block().unwrap() {
                sample_count += block.len();
            }
            let frame_bytes = header.info.channel_count * header.info.sample_format.byte_count();
            prop_assert_eq!(sample_count, extent.data_bytes as usize / frame_bytes * header.info.channel_count);
        }
    }
}
