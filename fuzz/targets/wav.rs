//! The WAV parser, as it reads a file and as it reads a pipe.

#![no_main]

use std::io::Cursor;

use wienerdenoise_media::wav::{WavReader, locate_data, parse_header};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut remainder = bytes;
    let Ok(header) = parse_header(&mut remainder) else {
        return;
    };
    assert_eq!(header.data_offset as usize, bytes.len() - remainder.len());
    let extent = locate_data(&mut Cursor::new(bytes), &header).unwrap();
    assert!(extent.data_bytes <= remainder.len() as u64);

    let channel_count = header.info.channel_count;
    let frame_bytes = channel_count * header.info.sample_format.byte_count();
    for data_bytes in [Some(extent.data_bytes), None] {
        let mut reader = WavReader::new(remainder, &header, data_bytes);
        let mut frame_count = 0;
        while let Some(block) = reader.read_block().unwrap() {
            assert!(!block.is_empty() && block.len() % channel_count == 0);
            frame_count += block.len() / channel_count;
        }
        assert!(frame_count <= remainder.len() / frame_bytes);
        assert!(data_bytes.is_none_or(|size| frame_count == size as usize / frame_bytes));
        reader.check_length();
    }
});
