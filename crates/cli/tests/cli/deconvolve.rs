//! `wienerdenoise deconvolve`.

use wienerdenoise_testkit::*;

use crate::test_directory::*;

#[test]
fn each_channels_echo_is_removed() {
    let directory = TestDirectory::with_noisy_speech();
    let speech = load_fullband_speech(RATE_HZ);
    let add_echo = |delay: usize| {
        add_signals(
            &speech,
            &apply_gain_db(
                &[&vec![0.0; delay], &speech[..speech.len() - delay]].concat(),
                -6.0,
            ),
        )
    };
    let build_response = |delay| {
        Vec::from_iter(
            (0..1000).map(|index| f32::from(index == 0) + 0.501 * f32::from(index == delay)),
        )
    };
    let recording = interleave_channels(&[&add_echo(300), &add_echo(900)]);
    let noise = scale_to_level(&generate_white_noise(1, recording.len()), -70.0);
    write_wav(
        directory.join("in.wav"),
        &add_signals(&recording, &noise),
        RATE_HZ,
        2,
    );
    write_wav(
        directory.join("h.wav"),
        &interleave_channels(&[&build_response(300), &build_response(900)]),
        RATE_HZ,
        2,
    );
    for arguments in ["in.wav out.flac", "- out.flac --snr 40 < <(cat in.wav)"] {
        directory.run_without_messages(&format!("deconvolve -f --response h.wav {arguments}"));
        let snr_db = measure_snr_db(
            &interleave_channels(&[&speech, &speech]),
            &directory.decode_independently("out.flac"),
        );
        assert!(snr_db > 35.0, "{arguments}: {snr_db} dB");
    }
    directory.assert_command_fails("deconvolve in.wav out.flac --response h.wav", &["--force"]);
    directory.assert_command_fails(
        "deconvolve noisy.wav new.wav --response h.wav",
        &["h.wav", "2 channels"],
    );
}

#[test]
fn result_that_would_clip_is_scaled_and_reported() {
    let directory = TestDirectory::with_noisy_speech();
    directory.write_mono("quiet.wav", &[0.01]);
    let messages =
        directory.run_program("deconvolve noisy.wav out.flac --response quiet.wav --snr 100");
    assert_contains(&messages, &["out.flac", "scaled by -"]);
    let input = directory.read_wav("noisy.wav");
    let expected = apply_gain_db(&input, -20.0 * measure_peak(&input).log10());
    assert!(measure_snr_db(&expected, &directory.decode_independently("out.flac")) > 80.0);
}

#[test]
fn band_above_a_lower_rate_response_is_kept() {
    let directory = TestDirectory::new();
    let speech = load_fullband_speech(RATE_HZ);
    let delayed = apply_gain_db(&[&[0.0; 30], &speech[..speech.len() - 30]].concat(), -6.02);
    directory.write_mono("in.wav", &delayed);
    write_wav(
        directory.join("h.wav"),
        &[&[0.0; 10][..], &[0.5]].concat(),
        16_000,
        1,
    );
    let extract_high_band = |samples: &[f32]| apply_band_pass(samples, RATE_HZ, (7000.0, 15_000.0));
    for flags in ["", "--snr 60"] {
        directory.run_without_messages(&format!(
            "deconvolve -f in.wav out.wav --response h.wav {flags}"
        ));
        let snr_db = measure_snr_db(
            &extract_high_band(&speech),
            &extract_high_band(&directory.read_wav("out.wav")),
        );
        assert!(snr_db > 30.0, "{flags}: {snr_db} dB");
    }
}

#[test]
fn unusable_response_is_rejected() {
    let directory = TestDirectory::with_noisy_speech();
    for (samples, cause) in [
        (vec![], "no audio samples"),
        (vec![0.0; 50], "zeros"),
        (vec![0.1; 80_001], "10 s"),
    ] {
        write_wav(directory.join("h.wav"), &samples, 8000, 1);
        directory.assert_command_fails(
            "deconvolve noisy.wav out.wav --response h.wav",
            &["h.wav", cause],
        );
    }
}
