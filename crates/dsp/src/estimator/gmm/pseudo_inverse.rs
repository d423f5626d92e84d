//! The solver of arXiv 2206.09298: least squares, with negative weights set to zero and the others
//! rescaled to preserve the frame's power.

use fearless_simd::prelude::*;
use nalgebra::DMatrix;

use super::basis::{BasisMatrix, allocate_row, compute_dot_product};
use super::stage_spectra::StageSpectra;
use crate::estimator::decision_directed::DecisionDirected;
use crate::estimator::{Estimate, FrameInput};
use crate::gain::MAX_SNR;
use crate::model::Gmm;
use crate::simd::{AlignedBuffer, AlignedChunk, splat};
use crate::spectral_filter::SpectralFilter;
use crate::stft::{MIN_POWER, StftResolution};

/// The means are `f32`, so smaller singular values are rounding error.
const MIN_SINGULAR_VALUE: f64 = 1e-7;
/// Keeps the product of the stages' gains from becoming denormal.
const MIN_STAGE_GAIN: f32 = 1e-6;

struct Stage {
    noise_basis: BasisMatrix,
    /// The Moore–Penrose inverse of the matrix whose columns are the speech and noise spectra.
    inverse: BasisMatrix,
    /// The speech weights, then the noise weights.
    weights: Vec<f32>,
    speech_component_count: usize,
    /// The gain rule's state.
    previous_speech_power: AlignedBuffer,
}

impl Stage {
    fn new(speech_spectra: &[Vec<f32>], noise_spectra: &[Vec<f32>]) -> Self {
        let spectra = [speech_spectra, noise_spectra].concat();
        let bin_count = spectra[0].len();
        let matrix = DMatrix::from_fn(bin_count, spectra.len(), |bin, component| {
            f64::from(spectra[component][bin])
        });
        let inverse = matrix
            .pseudo_inverse(MIN_SINGULAR_VALUE)
            .expect("MIN_SINGULAR_VALUE is not negative");
        Self {
            noise_basis: BasisMatrix::from_rows(noise_spectra),
            inverse: BasisMatrix::from_fn(spectra.len(), bin_count, |component, bin| {
                inverse[(component, bin)] as f32
            }),
            weights: vec![0.0; spectra.len()],
            speech_component_count: speech_spectra.len(),
            previous_speech_power: AlignedBuffer::zeros(bin_count),
        }
    }

    /// Each basis spectrum sums to one, so the weights are rescaled to sum to `power_sum`.
    #[inline(always)]
    fn fit_weights<S: Simd>(&mut self, simd: S, power: &[AlignedChunk], power_sum: f32) {
        for (weight, row) in self.weights.iter_mut().zip(self.inverse.rows()) {
            *weight = compute_dot_product(simd, row, power).max(0.0);
        }
        let weight_sum = self.weights.iter().sum::<f32>().max(MIN_POWER);
        for weight in &mut self.weights {
            *weight = *weight / weight_sum * power_sum;
        }
    }
}

pub(crate) struct PseudoInverse {
    /// Provides the gains above the model's bandwidth, and the voice probability.
    pub fallback: DecisionDirected,
    speech_basis: BasisMatrix,
    stages: Vec<Stage>,
    /// 1 up to the model's bandwidth, and 0 in the padding.
    model_mask: AlignedBuffer,
    /// The input power of the current stage, which is the output power of the previous one.
    stage_power: AlignedBuffer,
    speech_power: AlignedBuffer,
    noise_power: AlignedBuffer,
    /// The product of the stages' gains.
    total_gains: AlignedBuffer,
}

impl PseudoInverse {
    pub fn new(gmm: &Gmm, resolution: &StftResolution, stage_count: usize) -> Self {
        let spectra = StageSpectra::new(gmm, resolution, stage_count);
        let bin_count = spectra.bin_count();
        Self {
            fallback: DecisionDirected::new(resolution),
            speech_basis: BasisMatrix::from_rows(&spectra.speech),
            stages: spectra
                .noise_by_stage
                .iter()
                .map(|noise_spectra| Stage::new(&spectra.speech, noise_spectra))
                .collect(),
            model_mask: AlignedBuffer::from_floats(&vec![1.0; bin_count]),
            stage_power: AlignedBuffer::zeros(bin_count),
            speech_power: allocate_row(bin_count),
            noise_power: allocate_row(bin_count),
            total_gains: AlignedBuffer::zeros(bin_count),
        }
    }

    pub fn reset_state(&mut self) {
        self.fallback.reset_state();
        for stage in &mut self.stages {
            stage.previous_speech_power.fill_zeros();
        }
    }

    #[inline(always)]
    pub fn estimate_filter<S: Simd>(&mut self, simd: S, frame: &FrameInput) -> Estimate<'_> {
        let rule = frame.gain_rule;
        let voice_probability = self.fallback.estimate_fallback_gains(simd, frame);
        self.total_gains.copy_from_slice(&self.model_mask);
        self.stage_power
            .copy_from_slice(&frame.power[..self.model_mask.len()]);
        for stage in &mut self.stages {
            let power_sum = compute_dot_product(simd, &self.stage_power, &self.model_mask);
            stage.fit_weights(simd, &self.stage_power, power_sum);
            let (speech_weights, noise_weights) =
                stage.weights.split_at(stage.speech_component_count);
            self.speech_basis
                .sum_weighted_rows(simd, speech_weights, &mut self.speech_power);
            stage
                .noise_basis
                .sum_weighted_rows(simd, noise_weights, &mut self.noise_power);
            for (index, power_chunk) in self.stage_power.iter_mut().enumerate() {
                let power = power_chunk.load(simd);
                let noise = power.mul_add(1.0 / MAX_SNR, self.noise_power[index].load(simd));
                let inverse_noise = splat(simd, 1.0) / noise.max(MIN_POWER);
                let snr = (self.speech_power[index].load(simd) * inverse_noise).min(MAX_SNR);
                let previous_speech_power = &mut stage.previous_speech_power[index];
                let gain = rule
                    .compute_gain(previous_speech_power, power, inverse_noise, snr)
                    .max(MIN_STAGE_GAIN);
                power_chunk.store((gain * gain * power).max(MIN_POWER));
                let total_gain = &mut self.total_gains[index];
                total_gain.store(total_gain.load(simd) * gain);
            }
        }
        for (index, total_gain) in self.total_gains.iter().enumerate() {
            let is_in_model = self.model_mask[index].load(simd).simd_gt(0.0);
            let output = &mut self.fallback.gains[index];
            output.store(is_in_model.select(total_gain.load(simd), output.load(simd)));
        }
        Estimate {
            filter: SpectralFilter::RealGain(&self.fallback.gains),
            voice_probability,
        }
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;
    use crate::gain::tests::create_gain_rule;
    use crate::noise_profile::NoiseProfile;
    use crate::simd::LANES;

    fn compute_gains(stage_count: usize, noise_means: &[[f32; 3]], power: [f32; 3]) -> Vec<f32> {
        let gmm = Gmm {
            speech_means: vec![vec![0.5, 0.5, 0.0]],
            noise_means: noise_means.iter().map(|mean| mean.to_vec()).collect(),
            noise_energy_fractions: (0..noise_means.len())
                .map(|rank| 0.5 / (1 + rank) as f32)
                .collect(),
            noise_profile: NoiseProfile {
                bin_hz: 2000.0,
                density: vec![0.0; 3],
            },
        };
        let resolution = StftResolution {
            bin_count: 3,
            bin_hz: 2000.0,
            hop_seconds: 0.01,
            sample_rate_hz: 8000,
        };
        let mut solver = PseudoInverse::new(&gmm, &resolution, stage_count);
        let mut padded = AlignedBuffer::from_floats(&[MIN_POWER; LANES]);
        padded.floats_mut()[..3].copy_from_slice(&power);
        let frame = FrameInput {
            spectra: &[],
            power: &padded,
            active_channel_count: 1,
            gain_rule: create_gain_rule("beta=2 floor=-60"),
            conditions: Default::default(),
        };
        dispatch!(Level::new(), simd => _ = solver.estimate_filter(simd, &frame));
        solver.fallback.gains.floats()[..3].to_vec()
    }

    fn assert_gains_match(gains: &[f32], expected: &[f32]) {
        assert!(
            gains
                .iter()
                .zip(expected)
                .all(|(a, b)| (a - b).abs() < 1e-4),
            "expected {expected:?}, found {gains:?}"
        );
    }

    /// With Us = (½, ½, 0) and Uv = (0, ½, ½), the inverse is ⅔·((2, 1, −1), (−1, 1, 2)).
    #[test]
    fn one_stage_matches_hand_computed_gains() {
        // (4, 5, 1) gives α = (8, 2), so Φs = (4, 4, 0), Φv = (0, 1, 1), and G = 4/(4 + 2) in bin 1.
        assert_gains_match(
            &compute_gains(1, &[[0.0, 0.5, 0.5]], [4.0, 5.0, 1.0]),
            &[1.0, 2.0 / 3.0, 0.0],
        );
        // (6, 1, 1) gives α = (8, −2): the noise weight is set to zero.
        assert_gains_match(
            &compute_gains(1, &[[0.0, 0.5, 0.5]], [6.0, 1.0, 1.0])[..2],
            &[1.0, 1.0],
        );
    }

    /// Stage 1 outputs (4, 20/9, 0). With Uv = (1, 0, 0), stage 2 finds α = (40/9, 16/9), so the
    /// first bin has ξ = 5/4 and G = 5/13.
    #[test]
    fn second_stage_processes_the_output_of_the_first() {
        let gains = compute_gains(2, &[[0.0, 0.5, 0.5], [1.0, 0.0, 0.0]], [4.0, 5.0, 1.0]);
        assert_gains_match(&gains, &[5.0 / 13.0, 2.0 / 3.0, 0.0]);
    }
}
