//! Trained noise models, applied by the denoiser.

use std::sync::Arc;

use wienerdenoise_dsp::model::Model;
use wienerdenoise_dsp::{Denoiser, DenoiserConfig};
use wienerdenoise_offline::gmm_training::*;
use wienerdenoise_testkit::*;

const TRAINING_RATE_HZ: u32 = 44_100;

/// The spectrum below 4 kHz is the same at every sample rate.
fn generate_noise(seed: u64, seconds: f32, sample_rate_hz: u32) -> Vec<f32> {
    let noise = generate_pink_noise(
        seed,
        count_samples(seconds, 48_000),
        48_000,
        SPEECH_DB - 5.0,
    );
    resample(&noise, 48_000, sample_rate_hz)
}

/// Alternates between two bands every 0.25 s, which is faster than a noise tracker can adapt.
fn generate_alternating_noise(seed: u64, seconds: f32, sample_rate_hz: u32) -> Vec<f32> {
    let sample_count = count_samples(seconds, sample_rate_hz);
    let bands = [(1000.0, 1500.0), (2500.0, 3500.0)]
        .map(|band_hz| generate_band_noise(seed, sample_count, sample_rate_hz, band_hz, SPEECH_DB));
    let background = generate_pink_noise(seed + 1, sample_count, sample_rate_hz, SPEECH_DB - 25.0);
    let segment_samples = count_samples(0.25, sample_rate_hz);
    (0..sample_count)
        .map(|index| bands[index / segment_samples % 2][index] + background[index])
        .collect()
}

/// `noise` has a sample rate of `TRAINING_RATE_HZ`.
fn train_model(noise: &[f32]) -> Arc<Model> {
    let config = GmmTrainingConfig {
        sample_rate_hz: 8000,
        ..GmmTrainingConfig::default()
    };
    let mut collector = FrameCollector::new(&config, 0, TRAINING_RATE_HZ, 1).unwrap();
    collector.analyze_block(noise);
    let mut reservoir = FrameReservoir::default();
    reservoir.take_frames(&mut collector);
    let noise_model = fit_noise_model(&config, &reservoir).unwrap();
    Arc::new(Model::Gmm(add_speech_means(
        noise_model,
        interpolate_built_in_speech_means(&config),
    )))
}

#[test]
fn model_trained_at_one_rate_works_at_other_rates() {
    let model = train_model(&generate_noise(2, 10.0, TRAINING_RATE_HZ));
    for sample_rate_hz in [8000, 22_050, 48_000] {
        let speech = load_wideband_speech(sample_rate_hz);
        let speech = &trim_to_mid_word(&speech)[to_sample_range(0.0..2.5, sample_rate_hz)];
        let noisy = add_signals(speech, &generate_noise(1, 2.5, sample_rate_hz));
        for method in ["method=gmm", "method=decision-directed"] {
            let create_denoiser = |model| {
                let config = DenoiserConfig::new(method.parse().unwrap(), model).unwrap();
                Denoiser::new(&config, sample_rate_hz, 1).unwrap()
            };
            let mut denoiser = create_denoiser(Some(model.clone()));
            let custom_db = measure_snr_db(speech, &denoiser.denoise_clip(&noisy));
            let built_in_db = measure_snr_db(speech, &create_denoiser(None).denoise_clip(&noisy));
            let input_db = measure_snr_db(speech, &noisy);
            let context = format!(
                "{method} at {sample_rate_hz} Hz: {custom_db}, {built_in_db} and {input_db} dB"
            );
            // The built-in model also tracks a stationary noise, so the margin is small.
            assert!(custom_db > built_in_db + 0.25, "{context}");
            assert!(custom_db > input_db + 1.0, "{context}");

            let noise = generate_noise(3, 3.0, sample_rate_hz);
            let top_band_hz = (0.4 * sample_rate_hz as f32, 0.5 * sample_rate_hz as f32);
            let [input, output] = [&noise, &denoiser.denoise_clip(&noise)]
                .map(|samples| apply_band_pass(samples, sample_rate_hz, top_band_hz));
            assert!(measure_reduction_db(&input, &output) > 8.0, "{context}");
        }
    }
}

#[test]
fn matching_model_beats_other_models_by_5_db_in_nonstationary_noise() {
    let matching_model = train_model(&generate_alternating_noise(2, 5.0, TRAINING_RATE_HZ));
    let mismatched_model = train_model(&generate_noise(2, 5.0, TRAINING_RATE_HZ));
    for sample_rate_hz in [8000, 48_000] {
        let speech =
            &load_wideband_speech(sample_rate_hz)[to_sample_range(0.0..5.0, sample_rate_hz)];
        let noisy = add_signals(speech, &generate_alternating_noise(10, 5.0, sample_rate_hz));
        let measure_output_snr_db = |model| {
            let config = DenoiserConfig::new("method=gmm".parse().unwrap(), model).unwrap();
            let mut denoiser = Denoiser::new(&config, sample_rate_hz, 1).unwrap();
            measure_snr_db(speech, &denoiser.denoise_clip(&noisy))
        };
        let matching_db = measure_output_snr_db(Some(matching_model.clone()));
        let mismatched_db = measure_output_snr_db(Some(mismatched_model.clone()));
        let built_in_db = measure_output_snr_db(None);
        let context = format!(
            "SNR at {sample_rate_hz} Hz: matching {matching_db} dB, mismatched {mismatched_db} dB, \
             built-in {built_in_db} dB"
        );
        println!("{context}");
        assert!(matching_db > built_in_db + 5.0, "{context}");
        assert!(matching_db > mismatched_db + 5.0, "{context}");
    }
}
