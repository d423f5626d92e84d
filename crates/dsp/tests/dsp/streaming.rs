//! Reconstruction, latency, block sizes, settings changes and statistics.

use std::f64::consts::TAU;

use proptest::prelude::*;
use wienerdenoise_dsp::analysis::Framing;
use wienerdenoise_dsp::{Denoiser, Settings, Statistics};
use wienerdenoise_testkit::*;

use crate::{
    METHODS, SAMPLE_RATE_HZ, create_config, create_denoiser, denoise_delayed, denoise_mono,
    list_modes,
};

/// Every gain is 1 within rounding error, but the output still comes from the inverse STFT.
const NEAR_UNITY_GAIN: &str = "method=decision-directed max-reduction=0.000001";

proptest! {
    #![proptest_config(create_seeded_config(48))]

    #[test]
    fn any_framing_reconstructs_the_input(
        window_samples in 2..600usize,
        hop_fraction in 0.0..1.0f64,
        padding in 0..300usize,
        taper in 0.0..0.45f64,
    ) {
        let hop_samples = 1 + (hop_fraction * window_samples as f64) as usize;
        let window: Vec<f64> = (0..window_samples)
            .map(|index| 0.5 - taper * (TAU * index as f64 / window_samples as f64).cos())
            .collect();
        let fft_size = (window_samples + padding).next_multiple_of(2);
        let framing = Framing::new(&window, hop_samples, fft_size).unwrap();
        let config = create_config(NEAR_UNITY_GAIN);
        let mut denoiser = Denoiser::with_framing(&config, framing, 8000, 1).unwrap();
        let noise = scale_to_level(&generate_white_noise(3, 3000), -20.0);
        let snr_db = measure_snr_db(&noise, &denoiser.denoise_clip(&noise));
        prop_assert!(snr_db > 90.0, "{snr_db} dB");
    }

    #[test]
    fn reported_latency_is_exact_and_bounded_at_any_rate(
        sample_rate_hz in 8000..=192_000u32,
        low_latency: bool,
    ) {
        let config = create_config(&format!("{NEAR_UNITY_GAIN} low-latency={low_latency}"));
        let mut denoiser = Denoiser::new(&config, sample_rate_hz, 1).unwrap();
        let latency = denoiser.latency_samples();
        prop_assert_eq!(config.latency_samples(sample_rate_hz), latency);
        let max_latency_ms = if low_latency { 8 } else { 20 };
        prop_assert!(latency * 1000 <= max_latency_ms * sample_rate_hz as usize);
        let noise = scale_to_level(&generate_white_noise(4, sample_rate_hz as usize / 10), -20.0);
        let delayed = denoise_delayed(&mut denoiser, &noise, 64);
        prop_assert!(measure_snr_db(&noise[..noise.len() - latency], &delayed[latency..]) > 90.0);
    }

    #[test]
    fn block_sizes_do_not_change_the_output(
        sizes in prop::collection::vec(prop_oneof![1..4usize, 400..520usize, 0..5000usize], 1..8),
        method in prop::sample::select(&METHODS[..]),
    ) {
        let noisy = &load_noisy_speech(SAMPLE_RATE_HZ).noisy[..30_000];
        let mut denoiser = create_denoiser(method, SAMPLE_RATE_HZ, 1);
        let mut denoised = Vec::new();
        let mut sizes = sizes.iter().chain(&[1]).cycle();
        let mut start = 0;
        while start < noisy.len() {
            let end = noisy.len().min(start + sizes.next().unwrap());
            denoiser.denoise_block(&noisy[start..end], &mut denoised);
            start = end;
            prop_assert_eq!(start - denoised.len(), denoiser.buffered_sample_count());
            prop_assert!(denoiser.buffered_sample_count() <= denoiser.latency_samples());
        }
        denoiser.denoise_remainder(&mut denoised);
        prop_assert!(denoised == denoise_mono(method, SAMPLE_RATE_HZ, noisy));
    }
}

#[test]
fn delayed_output_is_the_aligned_output_shifted_by_the_latency() {
    let noisy = &load_noisy_speech(SAMPLE_RATE_HZ).noisy[..48_000];
    for mode in list_modes() {
        let aligned = denoise_mono(&mode, SAMPLE_RATE_HZ, noisy);
        for block_samples in [1, 441, 480, 512, 4096] {
            let mut denoiser = create_denoiser(&mode, SAMPLE_RATE_HZ, 1);
            let delayed =
                &denoise_delayed(&mut denoiser, noisy, block_samples)[denoiser.latency_samples()..];
            assert!(
                aligned.starts_with(delayed),
                "{mode} in blocks of {block_samples}"
            );
        }
    }
}

#[test]
fn zero_reduction_and_bypass_are_bit_exact() {
    let noisy = load_noisy_speech(SAMPLE_RATE_HZ).noisy;
    for mode in list_modes() {
        for (setting, sample_count) in [
            ("max-reduction=0", 96_123),
            ("bypass=true", 96_123),
            ("bypass=true", 1),
        ] {
            let input = &noisy[..sample_count];
            assert!(
                denoise_mono(&format!("{mode} {setting}"), SAMPLE_RATE_HZ, input) == input,
                "{mode} {setting}"
            );
        }
    }
}

#[test]
fn removed_and_denoised_signals_sum_to_the_input() {
    let noisy = load_noisy_speech(SAMPLE_RATE_HZ).noisy;
    for mode in list_modes() {
        let removed = denoise_mono(
            &format!("{mode} output-removed=true"),
            SAMPLE_RATE_HZ,
            &noisy,
        );
        let sum = add_signals(&denoise_mono(&mode, SAMPLE_RATE_HZ, &noisy), &removed);
        assert!(measure_snr_db(&noisy, &sum) > 90.0, "{mode}");
    }
}

#[test]
fn every_gain_setting_affects_every_method() {
    let noisy = load_noisy_speech(16_000).noisy;
    for method in METHODS {
        let denoise_with = |setting: &str| {
            denoise_mono(
                &format!("{method} max-reduction=60 {setting}"),
                16_000,
                &noisy,
            )
        };
        for (first, second) in [
            ("floor=0", "floor=-30"),
            ("max-reduction=1", ""),
            ("smoothing=0", "smoothing=0.999"),
        ] {
            assert!(
                measure_snr_db(&denoise_with(first), &denoise_with(second)) < 45.0,
                "{method}: {first} against {second}"
            );
        }
        for (weak, strong) in [("beta=1", "beta=4"), ("gamma=0.5", "gamma=2")] {
            assert!(
                measure_reduction_db(&denoise_with(weak), &denoise_with(strong)) > 0.05,
                "{method}: {weak} against {strong}"
            );
        }
    }
}

#[test]
fn effective_settings_give_the_same_output_as_the_defaults() {
    let noisy = load_noisy_speech(8000).noisy;
    for settings in ["", "method=decision-directed", "method=neural-light"] {
        let config = create_config(settings);
        let effective =
            wienerdenoise_dsp::DenoiserConfig::new(config.effective_settings(), None).unwrap();
        assert_ne!(effective.settings(), config.settings());
        assert!(
            Denoiser::new(&effective, 8000, 1)
                .unwrap()
                .denoise_clip(&noisy)
                == denoise_mono(settings, 8000, &noisy),
            "{settings}"
        );
    }
}

#[test]
fn settings_changes_cause_no_clicks() {
    let tone = scale_to_level(&generate_tone(230.0, 48_000, SAMPLE_RATE_HZ), -20.0);
    for mode in list_modes() {
        for change in [
            "bypass=true",
            "output-removed=true",
            "max-reduction=0",
            "floor=0",
            "gamma=0.1",
            "beta=0.1",
        ] {
            let alternatives: [Settings; 2] = [
                mode.parse().unwrap(),
                format!("{mode} {change}").parse().unwrap(),
            ];
            let mut denoiser = create_denoiser(&mode, SAMPLE_RATE_HZ, 1);
            let mut denoised = Vec::new();
            for (block, settings) in tone.chunks(4777).zip(alternatives.iter().cycle()) {
                denoiser.update_settings(settings);
                denoised.extend(denoise_delayed(&mut denoiser, block, 256));
            }
            let clicks =
                &apply_band_pass(&denoised, SAMPLE_RATE_HZ, (2000.0, 24_000.0))[4000..44_000];
            let peak_db = 20.0
                * clicks
                    .iter()
                    .fold(0f32, |peak, sample| peak.max(sample.abs()))
                    .log10();
            assert!(peak_db < -50.0, "{mode} {change}: {peak_db} dBFS");
        }
    }
}

#[test]
fn reset_restores_the_initial_state() {
    let noisy = load_noisy_speech(16_000).noisy;
    for mode in list_modes() {
        let mut denoiser = create_denoiser(&mode, 16_000, 1);
        denoiser.denoise_block(&load_wideband_speech(16_000), &mut Vec::new());
        denoiser.reset_state();
        assert!(
            denoiser.denoise_clip(&noisy) == denoise_mono(&mode, 16_000, &noisy),
            "{mode}"
        );
    }
}

#[test]
fn statistics_match_the_levels_of_the_input_and_the_output() {
    let speech = load_noisy_speech(SAMPLE_RATE_HZ).noisy;
    let noise = generate_pink_noise(2, 96_123, SAMPLE_RATE_HZ, SPEECH_DB - 10.0);
    for settings in ["", "method=decision-directed low-latency=true"] {
        for (mono, voice_range) in [(&speech, 0.3..1.0), (&noise, 0.0..0.2)] {
            let input = interleave_channels(&[mono, &apply_gain_db(mono, -6.0)]);
            let mut denoiser = create_denoiser(settings, SAMPLE_RATE_HZ, 2);
            let output = denoiser.denoise_clip(&input);
            let statistics = denoiser.take_statistics();
            assert!((statistics.input_level_db() as f32 - measure_level_db(&input)).abs() < 0.001);
            assert!(
                (statistics.reduction_db() as f32 - measure_reduction_db(&input, &output)).abs()
                    < 0.001
            );
            assert!(
                voice_range.contains(&statistics.voice_probability()),
                "{settings}: {statistics:?}"
            );
            assert_eq!(
                denoiser.take_statistics().output_level_db(),
                Statistics::MIN_LEVEL_DB
            );
        }
    }
}
