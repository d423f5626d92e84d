//! Invalid samples and buffers, extreme levels and DC offsets, for every method.

use std::assert_matches;

use wienerdenoise_dsp::{
    BufferError, BufferFormat, InputBuffer, OutputBuffer, SampleFormat, SampleLayout,
};
use wienerdenoise_testkit::*;

use crate::{METHODS, SAMPLE_RATE_HZ, create_denoiser, denoise_mono, list_modes};

#[test]
fn invalid_sample_does_not_reach_the_output_or_affect_later_frames() {
    let later = to_sample_range(2.25..3.25, SAMPLE_RATE_HZ);
    let noisy = &load_noisy_speech(SAMPLE_RATE_HZ).noisy[..later.end];
    for mode in list_modes() {
        let expected = denoise_mono(&mode, SAMPLE_RATE_HZ, noisy);
        for value in [f32::NAN, f32::INFINITY, f32::MIN, 1e30, 1e4, 250.0] {
            let mut corrupted = noisy.to_vec();
            corrupted[60_000] = value;
            let denoised = denoise_mono(&mode, SAMPLE_RATE_HZ, &corrupted);
            assert!(
                denoised.iter().all(|sample| sample.abs() < 256.0),
                "{mode} with {value}"
            );
            let change_db =
                measure_reduction_db(&expected[later.clone()], &denoised[later.clone()]);
            assert!(change_db.abs() < 1.0, "{mode} with {value}: {change_db} dB");
        }
    }
}

#[test]
fn output_is_finite_and_recovers_after_extreme_signals_and_settings() {
    let generate_pulses = |amplitude: f32, period: usize| -> Vec<f32> {
        (0..16_000)
            .map(|index| if index % period == 0 { amplitude } else { 0.0 })
            .collect()
    };
    let extreme_signal = [
        generate_pulses(1e-9, 2),
        generate_pulses(250.0, 2),
        generate_pulses(2e-10, 300),
        apply_gain_db(&generate_tone(1000.0, 16_000, 16_000), 47.0),
        vec![1e-40; 4000],
        apply_gain_db(&generate_white_noise(1, 16_000), -185.0),
        apply_gain_db(&generate_white_noise(1, 16_000), 35.0),
    ]
    .concat();
    let NoisySpeech { clean, noisy } = load_noisy_speech(16_000);
    for mode in list_modes() {
        let normal_loss_db = measure_loss_db(&clean, &denoise_mono(&mode, 16_000, &noisy));
        for settings in [
            "",
            "floor=-60 gamma=4 beta=10 smoothing=0.999 max-reduction=100 stages=4",
            "gamma=0.1 beta=0.1",
        ] {
            let mut denoiser = create_denoiser(&format!("{mode} {settings}"), 16_000, 1);
            let denoised = denoiser.denoise_clip(&extreme_signal);
            assert!(
                denoised.iter().all(|sample| sample.is_finite()),
                "{mode} {settings}"
            );
            denoiser.update_settings(&mode.parse().unwrap());
            denoiser.prime_estimator(&noisy.repeat(2));
            let loss_db = measure_loss_db(&clean, &denoiser.denoise_clip(&noisy));
            assert!(
                loss_db < normal_loss_db + 2.0,
                "{mode} {settings}: {loss_db} against {normal_loss_db} dB"
            );
        }
    }
}

#[test]
fn output_is_independent_of_level_and_dc_offset() {
    let noisy = load_noisy_speech(SAMPLE_RATE_HZ).noisy;
    let add_offset = |samples: &[f32], offset: f32| -> Vec<f32> {
        samples.iter().map(|sample| sample + offset).collect()
    };
    for mode in list_modes() {
        let expected = denoise_mono(&mode, SAMPLE_RATE_HZ, &noisy);
        for gain_db in [-80.0, 20.0] {
            let denoised = denoise_mono(&mode, SAMPLE_RATE_HZ, &apply_gain_db(&noisy, gain_db));
            let agreement_db = measure_snr_db(&expected, &apply_gain_db(&denoised, -gain_db));
            assert!(
                agreement_db > 35.0,
                "{mode} at {gain_db} dB: {agreement_db} dB"
            );
        }
        let denoised = denoise_mono(&mode, SAMPLE_RATE_HZ, &add_offset(&noisy, 0.2));
        let difference_sum: f64 = denoised
            .iter()
            .zip(&expected)
            .map(|(a, b)| f64::from(a - b))
            .sum();
        let residual_offset = (difference_sum / noisy.len() as f64) as f32;
        let agreement_db = measure_snr_db(&expected, &add_offset(&denoised, -residual_offset));
        assert!(
            agreement_db > 35.0,
            "{mode} with a DC offset: {agreement_db} dB"
        );
    }
}

#[test]
fn integer_output_saturates() {
    let noisy = load_noisy_speech(SAMPLE_RATE_HZ).noisy;
    let peak = noisy
        .iter()
        .fold(0f32, |peak, sample| peak.max(sample.abs()));
    let clipped: Vec<i16> = noisy
        .iter()
        .map(|sample| (sample * 4.0 * 32_768.0 / peak) as i16)
        .collect();
    let floats: Vec<f32> = clipped
        .iter()
        .map(|sample| f32::from(*sample) / 32_768.0)
        .collect();
    let format = BufferFormat {
        sample_format: SampleFormat::S16,
        layout: SampleLayout::Planar,
        channel_count: 1,
        sample_count: clipped.len(),
    };
    for method in METHODS {
        let mut denoised = vec![0i16; clipped.len()];
        let input = InputBuffer::from_bytes(bytemuck::cast_slice(&clipped), format).unwrap();
        let mut output =
            OutputBuffer::from_bytes(bytemuck::cast_slice_mut(&mut denoised), format).unwrap();
        let mut denoiser = create_denoiser(method, SAMPLE_RATE_HZ, 1);
        denoiser.process_aligned_block(&input, &mut output).unwrap();
        denoiser.drain_buffers(&mut output).unwrap();

        let expected = denoise_mono(method, SAMPLE_RATE_HZ, &floats);
        assert!(
            expected.iter().any(|sample| sample.abs() > 1.0),
            "{method} never exceeds full scale"
        );
        for (actual, expected) in denoised.iter().zip(expected) {
            let expected = (expected * 32_768.0).clamp(-32_768.0, 32_767.0);
            assert!((f32::from(*actual) - expected).abs() <= 1.0, "{method}");
        }
    }
}

#[test]
fn mismatched_buffers_are_rejected_without_consuming_input() {
    let format = BufferFormat {
        sample_format: SampleFormat::S16,
        layout: SampleLayout::PlaneOffsets(&[0, 10]),
        channel_count: 2,
        sample_count: 4,
    };
    assert_matches!(
        InputBuffer::from_bytes(&[0; 17], format),
        Err(BufferError::TooFewBytes {
            required: 18,
            actual: 17
        })
    );

    let mut denoiser = create_denoiser("", SAMPLE_RATE_HZ, 1);
    let mut samples = [0.0; 479];
    let mut output = OutputBuffer::interleaved(&mut samples, 1);
    assert_matches!(
        denoiser.process_aligned_block(&InputBuffer::interleaved(&[0.0; 960], 1), &mut output),
        Err(BufferError::OutputTooShort {
            required: 480,
            actual: 479
        })
    );
    assert_matches!(
        denoiser.process_delayed_block(&InputBuffer::interleaved(&[0.0; 2], 2), &mut output),
        Err(BufferError::ChannelCountMismatch {
            expected: 1,
            actual: 2
        })
    );
    assert_eq!(denoiser.samples_to_next_frame(), 480);
}
