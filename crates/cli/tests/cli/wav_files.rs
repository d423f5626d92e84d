//! WAV files, which the program reads and writes itself.

use wienerdenoise_testkit::*;

use crate::test_directory::*;

/// Writes one second as `in.wav`. Returns its bytes and the offset of the data chunk's size.
fn create_plain_wav(directory: &TestDirectory) -> (Vec<u8>, usize) {
    directory.run_ffmpeg("-t 1 -i noisy.wav in.wav");
    let bytes = directory.read_bytes("in.wav");
    let size_offset = find_bytes(&bytes, b"data") + 4;
    (bytes, size_offset)
}

#[test]
fn odd_data_sizes_and_big_endian_files_keep_every_sample() {
    let directory = TestDirectory::with_noisy_speech();
    for options in [
        "-b 8",
        "-b 24",
        "-e mu-law",
        "-B -b 16",
        "-B -b 32 -e float",
    ] {
        directory.run_shell(&format!("sox noisy.wav {options} in.wav trim 0 48001s"));
        directory.run_without_messages(&format!("clean {UNITY} in.wav out.wav"));
        assert!(
            directory.decode_independently("out.wav") == directory.decode_independently("in.wav"),
            "{options}"
        );
        assert_eq!(directory.read_bytes("out.wav").len() % 2, 0);
    }
}

#[test]
fn trailing_padding_and_tags_are_not_audio() {
    let directory = TestDirectory::with_noisy_speech();
    let (bytes, _) = create_plain_wav(&directory);
    let id3v1_tag = [&b"TAG"[..], &[b' '; 125]].concat();
    for trailer in [
        &b"\0\0"[..],
        b"1234567",
        &[0; 512],
        &id3v1_tag,
        b"LIST\xff\0\0\0INFO",
    ] {
        directory.write_bytes("trailer.wav", [&bytes, trailer].concat());
        directory.run_without_messages(&format!("clean {UNITY} trailer.wav out.wav"));
        assert!(
            directory.read_wav("out.wav") == directory.read_wav("in.wav"),
            "{trailer:?}"
        );
    }
}

#[test]
fn incorrect_data_size_loses_nothing() {
    let directory = TestDirectory::with_noisy_speech();
    let (mut bytes, size_offset) = create_plain_wav(&directory);
    let expected = directory.read_wav("in.wav");
    for (size, warning) in [
        (0, None),
        (u32::MAX, None),
        (0x7FFF_F000, None),
        (24_000, Some("declares 0.250 s")),
    ] {
        bytes[size_offset..][..4].copy_from_slice(&size.to_le_bytes());
        directory.write_bytes("untagged.wav", &bytes);
        directory.write_bytes("tagged.wav", [&bytes, &b"LIST\x04\0\0\0INFO"[..]].concat());
        for input in ["tagged.wav", "- < <(cat untagged.wav)"] {
            let messages = directory.run_program(&format!("clean {UNITY} {input} out.wav"));
            assert_eq!(
                warning.is_some_and(|text| messages.contains(text)),
                !messages.is_empty(),
                "{messages}"
            );
            assert_eq!(warning.is_some(), !messages.is_empty(), "{size} {input}");
            assert!(directory.read_wav("out.wav") == expected, "{size} {input}");
        }
    }
}

#[test]
fn truncated_file_gives_its_samples_and_a_warning() {
    let directory = TestDirectory::with_noisy_speech();
    let (bytes, _) = create_plain_wav(&directory);
    directory.write_bytes("cut.wav", &bytes[..bytes.len() - 959]);
    let messages = directory.run_program(&format!("clean {UNITY} cut.wav out.wav"));
    assert_contains(&messages, &["cut.wav", "truncated", "0.010 s is missing"]);
    assert!(directory.read_wav("out.wav") == directory.read_wav("in.wav")[..47_520]);
}

#[test]
fn metadata_chunks_and_channel_mask_are_copied() {
    let directory = TestDirectory::with_noisy_speech();
    directory.run_ffmpeg("-t 1 -i noisy.wav -c:a pcm_s24le -ac 6 -write_bext 1 -metadata time_reference=172800000 in.wav");
    let ixml = b"iXML\x09\0\0\0<BWFXML/>\0";
    let mut bytes = [&directory.read_bytes("in.wav"), &ixml[..]].concat();
    // Positions for only three of the six channels.
    let mask = [0x07, 0, 0, 0];
    bytes[40..44].copy_from_slice(&mask);
    directory.write_bytes("in.wav", bytes);
    directory.run_without_messages(&format!("clean {UNITY} in.wav out.wav"));
    let output = directory.read_bytes("out.wav");
    assert!(output.ends_with(ixml));
    assert_eq!(output[40..44], mask);
    assert_eq!(output[4..8], (output.len() as u32 - 8).to_le_bytes());
    assert_contains(&directory.capture_text("ffprobe out.wav"), &["172800000"]);
}

#[test]
fn up_to_64_channels_keep_their_order() {
    let directory = TestDirectory::new();
    for channel_count in [3, 10, 64] {
        let samples = apply_gain_db(
            &generate_white_noise(1, 2400 * usize::from(channel_count)),
            -20.0,
        );
        write_wav(directory.join("in.wav"), &samples, RATE_HZ, channel_count);
        directory.run_without_messages(&format!("clean {UNITY} in.wav out.wav"));
        assert!(
            directory.read_wav("out.wav") == samples,
            "{channel_count} channels"
        );
    }
    write_wav(directory.join("in.wav"), &[0.1; 650], RATE_HZ, 65);
    directory.assert_command_fails("clean in.wav new.wav", &["channel count 65"]);
}

#[test]
fn rf64_extension_writes_rf64() {
    let directory = TestDirectory::with_noisy_speech();
    directory.run_without_messages(&format!("clean {UNITY} noisy.wav out.rf64"));
    assert!(directory.read_bytes("out.rf64").starts_with(b"RF64"));
    assert!(directory.decode_with_ffmpeg("out.rf64") == directory.read_wav("noisy.wav"));
}
