//! Compares [`NmfSolver`] with a scalar `f64` implementation of its equations.

use fearless_simd::dispatch;
use wienerdenoise_testkit::generate_white_noise;

use super::*;
use crate::simd::InstructionSet;

const COEFFICIENTS: NmfCoefficients = NmfCoefficients {
    warm_start_scale: 0.3,
    uniform_start_scale: 0.2,
    built_in_noise_fraction: 0.1,
    custom_noise_fraction: 0.7,
    noise_prior_fraction: 0.25,
    noise_smoothing_seconds: 0.03,
    noise_update_exponent: 0.4,
};
const HOP_SECONDS: f64 = 0.01;
/// The speech basis has a relative error of up to 0.4 %, which the updates amplify.
const MAX_RELATIVE_ERROR: f64 = 0.02;

/// Generates log-normal values that sum to one.
fn generate_spectrum(seed: u64, bin_count: usize) -> Vec<f32> {
    let noise = generate_white_noise(seed, bin_count);
    let sum: f32 = noise.iter().map(|value| value.exp()).sum();
    noise.iter().map(|value| value.exp() / sum).collect()
}

fn generate_spectra(first_seed: u64, count: usize, bin_count: usize) -> Vec<Vec<f32>> {
    (first_seed..)
        .take(count)
        .map(|seed| generate_spectrum(seed, bin_count))
        .collect()
}

fn convert_to_f64(values: &[f32]) -> Vec<f64> {
    values.iter().copied().map(f64::from).collect()
}

fn sum_weighted_spectra(spectra: &[Vec<f64>], weights: &[f64]) -> Vec<f64> {
    (0..spectra[0].len())
        .map(|bin| {
            (0..spectra.len())
                .map(|index| weights[index] * spectra[index][bin])
                .sum()
        })
        .collect()
}

struct Powers {
    speech: Vec<f64>,
    noise: Vec<f64>,
}

struct ReferenceSolver {
    speech_spectra: Vec<Vec<f64>>,
    noise_spectra: Vec<Vec<f64>>,
    /// The previous frame's speech weights, divided by that frame's scale.
    unscaled_speech_weights: Vec<f64>,
    prior_fractions: Vec<f64>,
    smoothed_fractions: Vec<f64>,
}

impl ReferenceSolver {
    fn new(speech: &[Vec<f32>], noise: &[Vec<f32>], model_fraction: f64) -> Self {
        let mut prior_fractions = vec![model_fraction / noise.len() as f64; noise.len()];
        prior_fractions.push(1.0 - model_fraction);
        Self {
            speech_spectra: speech.iter().map(|row| convert_to_f64(row)).collect(),
            noise_spectra: noise.iter().map(|row| convert_to_f64(row)).collect(),
            unscaled_speech_weights: vec![0.0; speech.len()],
            smoothed_fractions: prior_fractions.clone(),
            prior_fractions,
        }
    }

    fn fit_target(&mut self, target: &NmfTarget) -> Powers {
        let bins = 0..self.speech_spectra[0].len();
        let power = convert_to_f64(target.power.floats());
        let tracked = convert_to_f64(&target.tracked_noise.floats()[bins.clone()]);
        let bin_weights = convert_to_f64(target.bin_weights.floats());
        let scale = f64::from(target.scale);

        let tracked_sum: f64 = tracked.iter().sum();
        let mut noise_spectra = self.noise_spectra.clone();
        noise_spectra.push(tracked.iter().map(|value| value / tracked_sum).collect());
        let excess: f64 = bins
            .clone()
            .map(|bin| bin_weights[bin] * (power[bin] - tracked[bin]).max(0.0))
            .sum();
        let uniform_weight = 0.2 * (excess + 0.01 * tracked_sum) / self.speech_spectra.len() as f64;
        let mut speech_weights: Vec<f64> = self
            .unscaled_speech_weights
            .iter()
            .map(|weight| 0.3 * weight * scale + uniform_weight)
            .collect();
        let mut noise_weights: Vec<f64> = (0..noise_spectra.len())
            .map(|index| 0.25 * self.prior_fractions[index] + 0.75 * self.smoothed_fractions[index])
            .map(|fraction| fraction * tracked_sum)
            .collect();

        for _ in 0..2 {
            let speech = sum_weighted_spectra(&self.speech_spectra, &speech_weights);
            let noise = sum_weighted_spectra(&noise_spectra, &noise_weights);
            let compute_ratio = |spectrum: &[f64]| {
                let mut numerator = 0.0;
                let mut denominator = 0.0;
                for bin in bins.clone() {
                    let model = speech[bin] + noise[bin];
                    numerator += bin_weights[bin] * spectrum[bin] * power[bin] / model.powi(2);
                    denominator += bin_weights[bin] * spectrum[bin] / model;
                }
                numerator / denominator
            };
            for (weight, spectrum) in speech_weights.iter_mut().zip(&self.speech_spectra) {
                *weight *= compute_ratio(spectrum).powi(2);
            }
            for (weight, spectrum) in noise_weights.iter_mut().zip(&noise_spectra) {
                *weight *= compute_ratio(spectrum).powf(0.4);
            }
        }

        let coefficient =
            (1.0 - (-HOP_SECONDS / 0.03).exp()).max(1.0 / f64::from(target.frame_count + 1.0));
        let weight_sum: f64 = noise_weights.iter().sum();
        for (fraction, weight) in self.smoothed_fractions.iter_mut().zip(&noise_weights) {
            *fraction = (1.0 - coefficient) * *fraction + coefficient * weight / weight_sum;
        }
        self.unscaled_speech_weights = speech_weights.iter().map(|weight| weight / scale).collect();
        Powers {
            speech: sum_weighted_spectra(&self.speech_spectra, &speech_weights),
            noise: sum_weighted_spectra(&noise_spectra, &noise_weights),
        }
    }
}

/// Generates one speech spectrum in noise. The speech level and the scale vary between frames.
fn generate_target(frame_index: usize, speech: &[Vec<f32>], noise: &[Vec<f32>]) -> NmfTarget {
    let bin_count = speech[0].len();
    let speech_level = [0.8, 0.3, 0.02][frame_index % 3];
    let residual = generate_spectrum(1000 + frame_index as u64, bin_count);
    let tracked = generate_spectrum(2000, bin_count);
    let mut target = NmfTarget::new(bin_count);
    for bin in 0..bin_count {
        target.power.floats_mut()[bin] = speech_level * speech[frame_index % speech.len()][bin]
            + 0.1 * noise[0][bin]
            + 0.05 * residual[bin];
        target.tracked_noise.floats_mut()[bin] = 0.15 * tracked[bin];
        target.bin_weights.floats_mut()[bin] = [0.0, 1.0, 0.5, 1.0][bin % 4];
    }
    target.scale = [1.0, 3.0, 0.5, 2.0][frame_index % 4];
    target.frame_count = frame_index as f32 + 1.0;
    target
}

fn assert_matches_reference(
    speech_component_count: usize,
    noise_component_count: usize,
    bin_count: usize,
    is_custom_model: bool,
) {
    let speech = generate_spectra(0, speech_component_count, bin_count);
    let noise = generate_spectra(500, noise_component_count, bin_count);
    let basis = SpeechBasis::new(&speech);
    let resolution = StftResolution {
        bin_count,
        bin_hz: 50.0,
        hop_seconds: HOP_SECONDS as f32,
        sample_rate_hz: 16_000,
    };
    let mut solver = NmfSolver::new(&basis, &noise, &resolution, COEFFICIENTS, is_custom_model);
    for instruction_set in InstructionSet::list_supported() {
        solver.reset_state();
        let model_fraction = if is_custom_model { 0.7 } else { 0.1 };
        let mut reference = ReferenceSolver::new(&speech, &noise, model_fraction);
        for frame_index in 0..8 {
            let target = generate_target(frame_index, &speech, &noise);
            let expected = reference.fit_target(&target);
            dispatch!(instruction_set.level, simd => solver.fit_target(simd, &basis, &target));
            for (name, actual, expected) in [
                ("speech", solver.speech_power.floats(), expected.speech),
                ("noise", solver.noise_power.floats(), expected.noise),
            ] {
                for (bin, expected) in expected.iter().enumerate() {
                    let actual = f64::from(actual[bin]);
                    assert!(
                        (actual / expected - 1.0).abs() < MAX_RELATIVE_ERROR,
                        "{name} power on {}, frame {frame_index}, bin {bin}: \
                         expected {expected}, found {actual}",
                        instruction_set.name
                    );
                }
            }
        }
    }
}

#[test]
fn default_model_size_matches_the_reference() {
    assert_matches_reference(64, 5, 160, false);
    assert_matches_reference(64, 4, 80, true);
}

#[test]
fn sizes_that_need_padding_match_the_reference() {
    assert_matches_reference(1, 1, 15, true);
    assert_matches_reference(7, 16, 33, true);
    assert_matches_reference(33, 40, 101, false);
}
