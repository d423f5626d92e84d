//! Compressed files with missing or overwritten bytes.

use wienerdenoise_testkit::*;

use crate::test_directory::*;

/// Twelve seconds whose bit rate varies over time.
fn create_directory() -> TestDirectory {
    let directory = TestDirectory::with_noisy_speech();
    directory.run_ffmpeg("-stream_loop 2 -i noisy.wav -t 12 long.wav");
    directory
}

#[test]
fn hole_is_filled_with_silence_and_reported() {
    let directory = create_directory();
    for (name, options) in [
        ("a.flac", ""),
        ("a.wv", ""),
        ("constant.mp3", "-b:a 320k"),
        ("variable.mp3", "-q:a 2"),
        ("a.m4a", "-b:a 128k"),
        ("a.opus", "-b:a 256k"),
    ] {
        directory.run_ffmpeg(&format!("-i long.wav {options} {name}"));
        directory.run_without_messages(&format!("clean {UNITY} {name} intact.wav"));
        let expected = directory.read_wav("intact.wav");
        let mut bytes = directory.read_bytes(name);
        let hole = bytes.len() / 4..bytes.len() / 2;
        let random_bytes = generate_white_noise(1, hole.len())
            .into_iter()
            .map(|value| value.to_bits() as u8);
        for filling in [vec![0; hole.len()], random_bytes.collect()] {
            bytes[hole.clone()].copy_from_slice(&filling);
            directory.write_bytes(name, &bytes);
            let messages = directory.run_program(&format!("clean {UNITY} {name} out.wav"));
            assert_contains(&messages, &[name, "filled with silence"]);
            let first_line = messages.lines().next().unwrap();
            assert!(
                (1.9..4.1).contains(&parse_number_after(first_line, "missing at")),
                "{messages}"
            );

            let output = directory.read_wav("out.wav");
            // After a hole, ffmpeg keeps the encoder's padding at the end of an MP3.
            let max_padding = if name.ends_with("mp3") { 2 * 1152 } else { 0 };
            assert!(
                (expected.len()..=expected.len() + max_padding).contains(&output.len()),
                "{messages}"
            );
            for seconds in [0.0..1.8, 8.5..12.0] {
                let range = to_sample_range(seconds, RATE_HZ);
                let snr_db = measure_snr_db(&expected[range.clone()], &output[range]);
                assert!(snr_db > 20.0, "{name}: {snr_db} dB");
            }
            assert_eq!(
                measure_peak(&output[to_sample_range(4.2..5.5, RATE_HZ)]),
                0.0,
                "{name}"
            );
        }
    }
}

#[test]
fn truncation_is_reported() {
    let directory = create_directory();
    for (name, options) in [
        ("a.flac", ""),
        ("a.mp3", ""),
        ("a.m4a", "-movflags +faststart"),
        ("a.aiff", ""),
        ("a.webm", ""),
    ] {
        directory.run_ffmpeg(&format!("-i long.wav {options} {name}"));
        let bytes = directory.read_bytes(name);
        directory.write_bytes(name, &bytes[..bytes.len() * 97 / 100]);
        let messages = directory.run_program(&format!("clean {UNITY} {name} out.wav"));
        assert_contains(&messages, &[name, "truncated", "declares 12.0"]);
    }
}

#[test]
fn concatenated_mp3_files_are_read_whole_without_inserted_silence() {
    let directory = TestDirectory::with_noisy_speech();
    directory.run_ffmpeg("-t 2 -i noisy.wav -write_xing 0 a.mp3");
    directory.run_ffmpeg(&format!(
        "-t 2 -i noisy.wav -write_xing 0 -ar 16000 -metadata title={} b.mp3",
        "x".repeat(20_000)
    ));
    directory.run_shell("cat a.mp3 b.mp3 > joined.mp3");
    directory.run_program(&format!("clean {UNITY} joined.mp3 out.wav"));
    let seconds = directory.read_wav("out.wav").len() as f32 / RATE_HZ as f32;
    assert!((4.0..4.25).contains(&seconds), "{seconds} s");
}

#[test]
fn large_packets_in_a_mostly_silent_variable_rate_mp3_are_not_damage() {
    let directory = TestDirectory::new();
    let click = apply_gain_db(&generate_white_noise(1, 100), -12.0);
    let silence = generate_silence(1.0, RATE_HZ);
    directory.write_mono("in.wav", &[&silence[..], &click, &silence].concat());
    directory.run_ffmpeg("-i in.wav -q:a 2 in.mp3");
    directory.run_without_messages(&format!("clean {UNITY} in.mp3 out.wav"));
    let expected = directory.decode_independently("in.mp3");
    assert!(measure_snr_db(&expected, &directory.read_wav("out.wav")) > 40.0);
}
