//! The output does not drift in a long stream.

use wienerdenoise_testkit::*;

use crate::{METHODS, create_denoiser, denoise_delayed, denoise_mono};

#[test]
fn output_is_stable_for_an_hour() {
    let speech = [
        &load_wideband_speech(8000)[..64_000],
        &generate_silence(2.0, 8000),
    ]
    .concat();
    let noisy = add_signals(
        &speech,
        &generate_pink_noise(1, speech.len(), 8000, SPEECH_DB - 10.0),
    );
    for method in METHODS {
        let mut denoiser = create_denoiser(method, 8000, 1);
        let mut denoise_repeatedly = |repeat_count: usize| {
            for _ in 1..repeat_count {
                denoise_delayed(&mut denoiser, &noisy, noisy.len());
            }
            denoise_delayed(&mut denoiser, &noisy, noisy.len())
        };
        let after_one_minute = denoise_repeatedly(6);
        let after_one_hour = denoise_repeatedly(354);
        let agreement_db = measure_snr_db(&after_one_minute, &after_one_hour);
        assert!(agreement_db > 25.0, "{method}: {agreement_db} dB");
    }
}

#[test]
fn speech_is_preserved_after_ten_minutes_of_noise() {
    let NoisySpeech { clean, noisy } = load_noisy_speech(16_000);
    let pause = generate_pink_noise(2, 160_000, 16_000, SPEECH_DB - 10.0).repeat(60);
    let denoised = denoise_mono("", 16_000, &[&pause[..], &noisy].concat());
    let (denoised_pause, denoised_speech) = denoised.split_at(pause.len());
    let loss_db = measure_loss_db(&clean[..16_000], &denoised_speech[..16_000]);
    assert!(loss_db < 2.0, "{loss_db} dB");
    assert!(measure_reduction_db(&pause, denoised_pause) > 20.0);
}
