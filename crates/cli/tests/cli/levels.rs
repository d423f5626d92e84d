//! Floats beyond full scale, clipping and loudness.

use wienerdenoise_testkit::*;

use crate::test_directory::*;

#[test]
fn floats_in_integer_range_are_cleaned_like_normalized_ones() {
    let directory = TestDirectory::with_noisy_speech();
    let scaled: Vec<f32> = directory
        .read_wav("noisy.wav")
        .iter()
        .map(|sample| 32_768.0 * sample)
        .collect();
    directory.write_mono("scaled.wav", &scaled);
    directory.run_without_messages("clean noisy.wav expected.wav");
    let expected = directory.read_wav("expected.wav");
    for input in ["scaled.wav", "- < <(cat scaled.wav)"] {
        directory.run_without_messages(&format!("clean -f {input} out.wav"));
        let output: Vec<f32> = directory
            .read_wav("out.wav")
            .iter()
            .map(|sample| sample / 32_768.0)
            .collect();
        assert!(measure_snr_db(&expected, &output) > 30.0, "{input}");
    }

    assert_contains(
        &directory.run_program("clean scaled.wav out.flac"),
        &["out.flac", "scaled by -"],
    );
    let output = directory.decode_independently("out.flac");
    assert!((0.4..1.0).contains(&measure_peak(&output)));
    assert!(
        measure_snr_db(
            &expected,
            &scale_to_level(&output, measure_level_db(&expected))
        ) > 30.0
    );
}

#[test]
fn peaks_that_would_clip_are_limited_and_reported() {
    let directory = TestDirectory::new();
    let mut tone = apply_gain_db(&generate_tone(220.0, 96_000, RATE_HZ), -6.0);
    tone[24_000..36_000]
        .iter_mut()
        .for_each(|sample| *sample *= 3.0);
    directory.write_mono("in.wav", &tone);
    let messages = directory.run_program(&format!("clean {UNITY} in.wav out.flac"));
    assert_contains(&messages, &["out.flac", "limited by up to 3.5 dB"]);
    let output = directory.decode_independently("out.flac");
    // Clipping would distort the loud part by about -16 dB.
    let loud = 26_000..34_000;
    assert!(measure_snr_db(&apply_gain_db(&tone[loud.clone()], -3.544), &output[loud]) > 50.0);
    assert!(measure_snr_db(&tone[..23_000], &output[..23_000]) > 120.0);
}

#[test]
fn loudness_reaches_the_target_below_the_true_peak_limit() {
    let directory = TestDirectory::with_noisy_speech();
    directory.run_ffmpeg("-i noisy.wav -ac 2 -ar 44100 stereo.wav");
    for (input, target_lufs) in [
        ("noisy.wav", -30.0),
        ("noisy.wav", -14.0),
        ("stereo.wav", -10.0),
    ] {
        directory.run_without_messages(&format!(
            "clean {UNITY} {input} out.wav --loudness {target_lufs}"
        ));
        let report =
            directory.capture_text("ffmpeg -nostdin -i out.wav -af ebur128=peak=true -f null -");
        let loudness_lufs = parse_number_after(&report, " I:");
        assert!(
            (loudness_lufs - target_lufs).abs() <= 0.3,
            "{loudness_lufs} LUFS, expected {target_lufs}"
        );
        assert!(parse_number_after(&report, "Peak:") <= -1.0, "{report}");
    }
    directory.write_mono("silence.wav", &generate_silence(1.0, RATE_HZ));
    assert_contains(
        &directory.run_program("clean silence.wav silence.flac --loudness -16"),
        &["not normalized"],
    );
}
