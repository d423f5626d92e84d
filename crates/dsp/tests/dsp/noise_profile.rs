//! Noise samples and priming.

use std::assert_matches;

use wienerdenoise_dsp::{NoiseProfileError, Statistics};
use wienerdenoise_testkit::*;

use crate::{create_denoiser, denoise_mono};

fn generate_noise(seed: u64, seconds: f32) -> Vec<f32> {
    generate_pink_noise(
        seed,
        count_samples(seconds, 16_000),
        16_000,
        SPEECH_DB - 5.0,
    )
}

#[test]
fn noise_sample_improves_the_snr_of_a_clip_that_starts_mid_word() {
    let speech = trim_to_mid_word(&load_wideband_speech(16_000))[..40_000].to_vec();
    let noisy = add_signals(&speech, &generate_noise(1, 2.5));
    for settings in [
        "method=decision-directed",
        "method=gmm",
        "method=neural",
        "low-latency=true",
    ] {
        let mut denoiser = create_denoiser(settings, 16_000, 1);
        denoiser.learn_noise(&generate_noise(2, 1.0)).unwrap();
        let measured_db = measure_snr_db(&speech, &denoiser.denoise_clip(&noisy));
        let tracked_db = measure_snr_db(&speech, &denoise_mono(settings, 16_000, &noisy));
        assert!(
            measured_db > tracked_db,
            "{settings}: {measured_db} against {tracked_db} dB"
        );
    }
}

#[test]
fn short_or_silent_noise_sample_is_rejected() {
    let mut denoiser = create_denoiser("", 8000, 1);
    assert_matches!(
        denoiser.learn_noise(&generate_white_noise(1, 400)),
        Err(NoiseProfileError::TooShort { .. })
    );
    assert_matches!(
        denoiser.learn_noise(&[0.0; 8000]),
        Err(NoiseProfileError::Silent)
    );
}

#[test]
fn per_channel_noise_profiles_are_independent() {
    let noisy = load_noisy_speech(16_000).noisy;
    let noise_samples = [
        generate_noise(1, 1.0),
        apply_gain_db(&generate_noise(2, 1.0), -20.0),
        generate_silence(1.0, 16_000),
    ];
    let mut denoiser = create_denoiser("method=decision-directed per-channel=true", 16_000, 3);
    denoiser
        .learn_noise(&interleave_channels(
            &noise_samples.each_ref().map(Vec::as_slice),
        ))
        .unwrap();
    let denoised = denoiser.denoise_clip(&interleave_channels(&[&noisy, &noisy, &noisy]));
    for (channel, noise) in noise_samples.iter().enumerate() {
        let mut mono_denoiser = create_denoiser("method=decision-directed", 16_000, 1);
        assert_eq!(mono_denoiser.learn_noise(noise).is_ok(), channel < 2);
        assert!(
            extract_channel(&denoised, channel, 3) == mono_denoiser.denoise_clip(&noisy),
            "channel {channel}"
        );
    }
}

#[test]
fn primed_denoiser_continues_like_an_uninterrupted_one() {
    let speech = load_wideband_speech(16_000);
    let noisy = add_signals(
        &speech,
        &generate_pink_noise(1, speech.len(), 16_000, SPEECH_DB - 10.0),
    );
    let (prefix, remainder) = noisy.split_at(48_000);
    for method in ["method=decision-directed", "method=gmm", "method=neural"] {
        let expected = &denoise_mono(method, 16_000, &noisy)[prefix.len()..][..16_000];
        let mut denoiser = create_denoiser(method, 16_000, 1);
        denoiser.prime_estimator(prefix);
        assert_eq!(denoiser.buffered_sample_count(), 0);
        assert_eq!(denoiser.take_statistics(), Statistics::default());
        let primed_db = measure_snr_db(expected, &denoiser.denoise_clip(remainder)[..16_000]);
        let unprimed_db =
            measure_snr_db(expected, &denoise_mono(method, 16_000, remainder)[..16_000]);
        assert!(
            primed_db > unprimed_db + 6.0,
            "{method}: {primed_db} against {unprimed_db} dB"
        );
    }
}
