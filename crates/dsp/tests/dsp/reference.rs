//! The optimized signal path against a direct `f64` implementation of its equations.

use std::f64::consts::PI;

use realfft::RealFftPlanner;
use wienerdenoise_dsp::analysis::Framing;
use wienerdenoise_dsp::{Denoiser, InstructionSet};
use wienerdenoise_testkit::*;

use crate::{create_config, create_denoiser};

/// The gain for `max-reduction=20`.
const MIN_GAIN: f64 = 0.1;

#[derive(Clone, Default)]
struct BinState {
    noise_power: f64,
    smoothed_probability: f64,
    speech_power: f64,
}

fn compute_coefficient(time_constant_seconds: f64) -> f64 {
    1.0 - (-0.01 / time_constant_seconds).exp()
}

fn compute_mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

impl BinState {
    fn update_noise_power(&mut self, frame_count: usize, power: f64) {
        if frame_count <= 5 {
            self.noise_power += (power - self.noise_power) / frame_count as f64;
            self.smoothed_probability = 0.5;
            return;
        }
        let speech_snr = 10f64.powf(0.575);
        let exponent = power / self.noise_power * speech_snr / (1.0 + speech_snr);
        let mut probability = 1.0 / (1.0 + (1.0 + speech_snr) * (-exponent).exp());
        self.smoothed_probability +=
            compute_coefficient(0.39) * (probability - self.smoothed_probability);
        if self.smoothed_probability > 0.997 {
            probability = probability.min(0.997);
        }
        self.noise_power +=
            compute_coefficient(0.057) * (1.0 - probability) * (power - self.noise_power);
    }

    fn compute_gain(&mut self, power: f64, beta: f64, gamma: f64) -> f64 {
        let frame_snr = (power / self.noise_power - 1.0).max(0.0);
        let prior_snr = (0.98 * self.speech_power / self.noise_power + 0.02 * frame_snr).max(1e-3);
        self.speech_power = (prior_snr / (1.0 + prior_snr)).powi(2) * power;
        (prior_snr / (prior_snr + beta)).powf(gamma).max(MIN_GAIN)
    }
}

fn denoise_with_reference(samples: &[f32], sample_rate_hz: u32, beta: f64, gamma: f64) -> Vec<f32> {
    let size = sample_rate_hz as usize / 50;
    let hop = size / 2;
    let window: Vec<f64> = (0..size)
        .map(|index| (PI * (index as f64 + 0.5) / size as f64).sin())
        .collect();
    let mut planner = RealFftPlanner::<f64>::new();
    let forward = planner.plan_fft_forward(size);
    let inverse = planner.plan_fft_inverse(size);
    let mut padded: Vec<f64> = samples.iter().map(|sample| f64::from(*sample)).collect();
    padded.splice(..0, vec![compute_mean(&padded[..hop]); hop]);

    let mut bins = vec![BinState::default(); hop + 1];
    let mut output = vec![0.0; padded.len()];
    let mut dc_offset = 0.0;
    for (index, frame) in padded.windows(size).step_by(hop).enumerate() {
        let coefficient = (1.0 / (index + 1) as f64).max(compute_coefficient(1.0));
        dc_offset += (compute_mean(&frame[hop..]) - dc_offset) * coefficient;
        let mut block: Vec<f64> = frame
            .iter()
            .zip(&window)
            .map(|(sample, weight)| (sample - dc_offset) * weight)
            .collect();
        let mut spectrum = forward.make_output_vec();
        forward.process(&mut block, &mut spectrum).unwrap();
        for (value, bin) in spectrum.iter_mut().zip(&mut bins) {
            let power = value.norm_sqr() + 1e-24;
            bin.update_noise_power(index + 1, power);
            *value *= bin.compute_gain(power, beta, gamma) / size as f64;
        }
        inverse.process(&mut spectrum, &mut block).unwrap();
        for (offset, weight) in window.iter().enumerate() {
            output[index * hop + offset] +=
                (block[offset] + MIN_GAIN * dc_offset * weight) * weight;
        }
    }
    output[hop..samples.len() - size]
        .iter()
        .map(|sample| *sample as f32)
        .collect()
}

#[test]
fn decision_directed_matches_the_reference_on_every_instruction_set() {
    for (sample_rate_hz, beta, gamma) in [(48_000, 1.0, 1.0), (16_000, 2.0, 0.5), (8000, 0.5, 2.0)]
    {
        let noisy = load_noisy_speech(sample_rate_hz).noisy;
        let expected = denoise_with_reference(&noisy, sample_rate_hz, beta, gamma);
        let settings =
            format!("method=decision-directed max-reduction=20 beta={beta} gamma={gamma}");
        for instruction_set in InstructionSet::list_supported() {
            let mut denoiser = create_denoiser(&settings, sample_rate_hz, 1);
            denoiser.set_instruction_set(instruction_set);
            let agreement_db =
                measure_snr_db(&expected, &denoiser.denoise_clip(&noisy)[..expected.len()]);
            assert!(
                agreement_db > 70.0,
                "{sample_rate_hz} Hz on {}: {agreement_db} dB",
                instruction_set.name
            );
        }
    }
}

/// A 440 Hz tone starts at 0.5 s in white noise, whose spectrum is measured on the first ten frames.
#[test]
fn textbook_example_removes_the_noise_and_keeps_the_tone() {
    let clean = [
        generate_silence(0.5, 8000),
        generate_tone(440.0, 12_000, 8000),
    ]
    .concat();
    let noisy = add_signals(
        &clean,
        &apply_gain_db(&generate_white_noise(0, 16_000), -10.5),
    );
    let hann: Vec<f64> = (0..256)
        .map(|index| (PI * f64::from(index) / 256.0).sin().powi(2))
        .collect();
    let config = create_config("method=decision-directed max-reduction=100");
    let framing = Framing::new(&hann, 128, 256).unwrap();
    let mut denoiser = Denoiser::with_framing(&config, framing, 8000, 1).unwrap();
    denoiser.learn_noise(&noisy[..11 * 128]).unwrap();
    let denoised = denoiser.denoise_clip(&noisy);

    assert!(measure_snr_db(&clean, &denoised) > measure_snr_db(&clean, &noisy) + 12.0);
    assert!(measure_reduction_db(&noisy[..3500], &denoised[..3500]) > 20.0);
    assert!(measure_loss_db(&clean[5000..], &denoised[5000..]).abs() < 0.2);
}
