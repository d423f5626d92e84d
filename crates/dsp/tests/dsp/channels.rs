//! Streams with several channels.

use wienerdenoise_testkit::*;

use crate::{METHODS, SAMPLE_RATE_HZ, create_denoiser, denoise_mono};

fn denoise_stereo(settings: &str, left: &[f32], right: &[f32]) -> [Vec<f32>; 2] {
    let denoised = create_denoiser(settings, SAMPLE_RATE_HZ, 2)
        .denoise_clip(&interleave_channels(&[left, right]));
    [0, 1].map(|channel| extract_channel(&denoised, channel, 2))
}

#[test]
fn constant_channel_does_not_affect_an_active_one() {
    let noisy = &load_noisy_speech(SAMPLE_RATE_HZ).noisy[..96_000];
    for method in METHODS {
        let expected = denoise_mono(method, SAMPLE_RATE_HZ, noisy);
        for value in [0.0, 0.7, f32::NAN] {
            let constant = vec![value; noisy.len()];
            assert!(
                denoise_stereo(method, noisy, &constant)[0] == expected,
                "{method} with {value}"
            );
            assert!(
                denoise_stereo(method, &constant, noisy)[1] == expected,
                "{method} with {value}"
            );
        }
    }
}

#[test]
fn stereo_image_is_preserved() {
    let speech = load_fullband_speech(SAMPLE_RATE_HZ);
    let create_channel = |seed, gain_db| {
        let noise = generate_pink_noise(seed, speech.len(), SAMPLE_RATE_HZ, SPEECH_DB - 10.0);
        add_signals(&apply_gain_db(&speech, gain_db), &noise)
    };
    let loud = create_channel(1, 0.0);
    let quiet = create_channel(2, -6.0);
    for method in METHODS {
        let [left, right] = denoise_stereo(method, &loud, &quiet);
        let difference_db = measure_loss_db(&speech, &right) - measure_loss_db(&speech, &left);
        assert!(
            (difference_db - 6.0).abs() < 0.3,
            "{method}: {difference_db} dB"
        );

        let [left, right] = denoise_stereo(method, &loud, &loud);
        assert!(left == right, "{method}");
    }
}

#[test]
fn per_channel_output_equals_mono_output() {
    let speech = &load_noisy_speech(SAMPLE_RATE_HZ).noisy[..96_000];
    let fan = generate_pink_noise(2, speech.len(), SAMPLE_RATE_HZ, SPEECH_DB - 10.0);
    for method in METHODS {
        let expected = [speech, &fan].map(|samples| denoise_mono(method, SAMPLE_RATE_HZ, samples));
        assert!(
            denoise_stereo(&format!("{method} per-channel=true"), speech, &fan) == expected,
            "{method}"
        );
    }
}

#[test]
fn per_channel_keeps_one_talker_from_passing_the_other_channels_noise() {
    let speech = load_noisy_speech(SAMPLE_RATE_HZ).noisy;
    let fan = generate_pink_noise(2, speech.len(), SAMPLE_RATE_HZ, SPEECH_DB - 10.0);
    let measure_fan_reduction_db =
        |settings| measure_reduction_db(&fan, &denoise_stereo(settings, &speech, &fan)[1]);
    assert!(measure_fan_reduction_db("per-channel=true") > measure_fan_reduction_db("") + 6.0);
}
