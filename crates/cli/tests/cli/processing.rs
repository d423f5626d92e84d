//! Settings, priming, segments, `--keep`, `--noise-from` and `--spectrogram`.

use wienerdenoise_dsp::{Denoiser, DenoiserConfig};
use wienerdenoise_testkit::*;

use crate::test_directory::*;

/// One denoiser over the whole clip, after its mirrored first 3 s. Returns all but the last 20 ms,
/// which depend on the padding.
fn denoise_sequentially(settings: &str, samples: &[f32], sample_rate_hz: u32) -> Vec<f32> {
    let config = DenoiserConfig::load(settings.parse().unwrap(), None).unwrap();
    let mut denoiser = Denoiser::new(&config, sample_rate_hz, 1).unwrap();
    let priming_count = count_samples(3.0, sample_rate_hz);
    let mirrored = samples[..priming_count].iter().rev();
    let output = denoiser.denoise_clip(&Vec::from_iter(mirrored.chain(samples).copied()));
    output[priming_count..output.len() - count_samples(0.02, sample_rate_hz)].to_vec()
}

#[test]
fn flags_give_the_samples_of_the_library() {
    let directory = TestDirectory::with_noisy_speech();
    directory.run_without_messages(
        "clean noisy.wav --method gmm out.wav --beta 2 --floor -20 --low-latency",
    );
    let settings = "method=gmm beta=2 floor=-20 low-latency=true";
    assert!(
        directory
            .read_wav("out.wav")
            .starts_with(&denoise_sequentially(
                settings,
                &directory.read_wav("noisy.wav"),
                RATE_HZ
            ))
    );
}

#[test]
fn noise_is_reduced_from_the_first_sound_to_the_last() {
    let directory = TestDirectory::new();
    let noise = add_signals(
        &generate_band_noise(1, 192_000, RATE_HZ, (200.0, 2500.0), -30.0),
        &apply_gain_db(&generate_tone(310.0, 192_000, RATE_HZ), -27.0),
    );
    for silent_count in [0, 200_000] {
        directory.write_mono("in.wav", &[&vec![0.0; silent_count], &noise[..]].concat());
        directory.run_without_messages("clean -f in.wav out.wav");
        let output = &directory.read_wav("out.wav")[silent_count..];
        let initial_db = measure_reduction_db(&noise[..12_000], &output[..12_000]);
        let final_db = measure_reduction_db(&noise[96_000..], &output[96_000..]);
        assert!(
            initial_db > 15.0 && initial_db > final_db - 3.0,
            "{initial_db} dB, later {final_db} dB"
        );
    }
}

#[test]
fn segments_join_without_a_seam_on_any_number_of_cores() {
    const LOW_RATE_HZ: u32 = 16_000;
    let directory = TestDirectory::new();
    let speech: Vec<f32> = load_wideband_speech(LOW_RATE_HZ)
        .into_iter()
        .cycle()
        .take(65 * LOW_RATE_HZ as usize)
        .collect();
    let noisy = add_signals(
        &speech,
        &generate_pink_noise(1, speech.len(), LOW_RATE_HZ, SPEECH_DB - 10.0),
    );
    write_wav(directory.join("in.wav"), &noisy, LOW_RATE_HZ, 1);
    directory.run_without_messages("clean in.wav out.wav");
    let output = directory.read_wav("out.wav");
    let expected = denoise_sequentially("", &noisy, LOW_RATE_HZ);
    let seam = to_sample_range(59.0..62.0, LOW_RATE_HZ);
    assert!(output[..seam.start] == expected[..seam.start]);
    assert!(output[seam.clone()] != expected[seam.clone()]);
    let difference_db = measure_snr_db(&expected[seam.clone()], &output[seam]);
    assert!(difference_db > 25.0, "{difference_db} dB");

    let core = rustix::thread::sched_getcpu();
    directory.run_shell(&format!(
        "cat in.wav | taskset -c {core} wienerdenoise clean - one-core.wav"
    ));
    assert!(directory.read_wav("one-core.wav") == output);
}

#[test]
fn every_sample_is_kept_wherever_the_stream_ends_relative_to_a_segment() {
    let directory = TestDirectory::new();
    let noise = apply_gain_db(&generate_white_noise(1, 121 * 8000), -20.0);
    for sample_count in [
        448_000,
        448_001,
        476_000,
        477_777,
        480_000,
        480_001,
        noise.len(),
    ] {
        write_wav(directory.join("in.wav"), &noise[..sample_count], 8000, 1);
        directory.run_without_messages(&format!("clean {UNITY} in.wav out.wav"));
        assert!(
            directory.read_wav("out.wav") == noise[..sample_count],
            "{sample_count} samples"
        );
    }
}

#[test]
fn kept_ranges_are_unchanged_and_their_edges_do_not_click() {
    let directory = TestDirectory::new();
    let hum = apply_gain_db(&generate_tone(203.0, 5 * RATE_HZ as usize, RATE_HZ), -20.0);
    let input = interleave_channels(&[&hum, &hum]);
    write_wav(directory.join("in.wav"), &input, RATE_HZ, 2);
    directory.run_without_messages(
        "clean in.wav out.wav --method decision-directed --keep 0-1 --keep 0:04-",
    );
    let output = extract_channel(&directory.read_wav("out.wav"), 1, 2);
    for kept in [0..48_000, 192_000..hum.len()] {
        assert!(measure_snr_db(&hum[kept.clone()], &output[kept]) > 150.0);
    }
    assert!(measure_reduction_db(&hum[60_000..180_000], &output[60_000..180_000]) > 10.0);
    let measure_max_step = |samples: &[f32]| {
        samples
            .array_windows()
            .map(|[a, b]| (a - b).abs())
            .fold(0.0, f32::max)
    };
    assert!(measure_max_step(&output) < 1.01 * measure_max_step(&hum));
    assert_contains(
        &directory.run_program("clean -f in.wav out.wav --keep 9-10"),
        &["after the end"],
    );
}

#[test]
fn noise_from_a_range_or_a_recording_replaces_the_tracked_noise() {
    let directory = TestDirectory::new();
    let speech = [
        &trim_to_mid_word(&load_wideband_speech(RATE_HZ))[..192_000],
        &generate_silence(1.0, RATE_HZ),
    ]
    .concat();
    let noise = generate_pink_noise(1, speech.len(), RATE_HZ, SPEECH_DB - 5.0);
    directory.write_mono("in.wav", &add_signals(&speech, &noise));
    let room = resample(&noise, RATE_HZ, 44_100);
    write_wav(
        directory.join("room.wav"),
        &interleave_channels(&[&room, &room]),
        44_100,
        2,
    );
    let measure_output_snr_db = |flag: &str| {
        directory.run_without_messages(&format!(
            "clean -f in.wav out.wav --method decision-directed {flag}"
        ));
        measure_snr_db(&speech, &directory.read_wav("out.wav"))
    };
    let tracked_db = measure_output_snr_db("");
    for source in ["4-5", "4-", "room.wav"] {
        let measured_db = measure_output_snr_db(&format!("--noise-from {source}"));
        assert!(
            measured_db > tracked_db + 0.3,
            "{source}: {measured_db} dB, tracked {tracked_db} dB"
        );
    }
    directory.write_mono("zeros.wav", &generate_silence(1.0, RATE_HZ));
    for (source, cause) in [
        ("3-9", "outside"),
        ("1-1.01", "0.1 s"),
        ("2-1", "end after"),
        ("zeros.wav", "silen"),
    ] {
        directory.assert_command_fails(
            &format!("clean in.wav new.wav --noise-from {source}"),
            &[source, cause],
        );
    }
}

#[test]
fn spectrogram_shows_the_whole_band_before_and_after() {
    let directory = TestDirectory::new();
    directory.write_mono(
        "in.wav",
        &apply_gain_db(&generate_tone(21_000.0, 96_000, RATE_HZ), -20.0),
    );
    directory.run_without_messages(
        "clean in.wav out.wav --method decision-directed --spectrogram out.png",
    );
    let image = image::open(directory.join("out.png")).unwrap().to_luma8();
    // Each plot is 280 pixels high. Their top edges are at 36 and 392.
    let [before, after] = [36, 392].map(|top| {
        (0..280)
            .map(|row| (image.get_pixel(900, top + row).0[0], row))
            .max()
            .unwrap()
    });
    assert!(
        before.1.abs_diff(280 * 3 / 24) <= 1,
        "brightest row: {}",
        before.1
    );
    assert!(
        before.0 > 240 && after.0 < before.0 - 20,
        "{before:?} {after:?}"
    );
}
