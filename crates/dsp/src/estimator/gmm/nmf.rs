//! One stage's non-negative matrix factorization (NMF) with a fixed basis: multiplicative updates
//! of the weights under the Itakura–Saito divergence (Févotte, Bertin and Durrieu, 2009).
//!
//! That divergence is scale-invariant, so quiet bins count as much as loud ones. The noise weights
//! adapt slowly, because otherwise they would also explain the speech.

use fearless_simd::prelude::*;

use super::basis::{BasisMatrix, Bf16BasisMatrix, allocate_row, compute_dot_product};
use super::coefficient_schema::NmfCoefficients;
use crate::simd::{AlignedBuffer, Vector, exp2, log2, splat};
use crate::stft::StftResolution;

/// The lower bound of powers and weights in a normalized frame, so that no ratio overflows.
pub(super) const MIN_NORMALIZED_POWER: f32 = 1e-12;
const ITERATION_COUNT: usize = 2;
const MAX_SPEECH_WEIGHT: f32 = 1e3;
const MAX_UPDATE_RATIO: f32 = 1e3;
const MIN_UPDATE_DENOMINATOR: f32 = 1e-30;
/// The initial speech power includes this fraction of the noise power, because a multiplicative
/// update cannot raise a weight from zero.
const MIN_EXCESS_FRACTION: f32 = 0.01;
/// The limits of the factor that converts the previous frame's weights to this frame's scale.
const MIN_SCALE_RATIO: f32 = 1e-6;
const MAX_SCALE_RATIO: f32 = 1e3;

/// The speech basis and its transpose, which all stages share.
pub(super) struct SpeechBasis {
    component_count: usize,
    by_component: Bf16BasisMatrix,
    by_bin: Bf16BasisMatrix,
}

impl SpeechBasis {
    pub fn new(spectra: &[Vec<f32>]) -> Self {
        let component_count = spectra.len();
        let bin_count = spectra[0].len();
        Self {
            component_count,
            by_component: Bf16BasisMatrix::from_fn(component_count, bin_count, |component, bin| {
                spectra[component][bin]
            }),
            by_bin: Bf16BasisMatrix::from_fn(bin_count, component_count, |bin, component| {
                spectra[component][bin]
            }),
        }
    }
}

/// The spectrum that a stage approximates. Each buffer is zero above the model's bandwidth.
pub(super) struct NmfTarget {
    pub power: AlignedBuffer,
    /// The tracked noise power, which serves as an additional noise basis spectrum.
    pub tracked_noise: AlignedBuffer,
    /// Each bin's weight in the divergence.
    pub bin_weights: AlignedBuffer,
    /// The factor that has normalized `power` and `tracked_noise`.
    pub scale: f32,
    /// The number of frames since the last reset, including this one.
    pub frame_count: f32,
}

impl NmfTarget {
    pub fn new(bin_count: usize) -> Self {
        Self {
            power: allocate_row(bin_count),
            tracked_noise: allocate_row(bin_count),
            bin_weights: allocate_row(bin_count),
            scale: 1.0,
            frame_count: 0.0,
        }
    }
}

/// The negative and the positive part of the divergence's gradient.
struct UpdateTerms {
    numerators: AlignedBuffer,
    denominators: AlignedBuffer,
}

impl UpdateTerms {
    fn new(value_count: usize) -> Self {
        Self {
            numerators: allocate_row(value_count),
            denominators: allocate_row(value_count),
        }
    }

    #[inline(always)]
    fn compute_ratio<S: Simd>(&self, simd: S, chunk_index: usize) -> Vector<S> {
        let numerator = self.numerators[chunk_index].load(simd);
        let denominator = self.denominators[chunk_index].load(simd);
        (numerator / denominator.max(MIN_UPDATE_DENOMINATOR))
            .clamp(1.0 / MAX_UPDATE_RATIO, MAX_UPDATE_RATIO)
    }
}

pub(super) struct NmfSolver {
    coefficients: NmfCoefficients,
    noise_smoothing_coefficient: f32,
    noise_basis: BasisMatrix,
    noise_component_count: usize,
    /// One weight for each row of `noise_basis`, then one for the tracked noise.
    noise_weights: AlignedBuffer,
    /// The prior of `noise_weights`, as fractions of their sum.
    prior_noise_fractions: AlignedBuffer,
    /// The moving average of those fractions.
    smoothed_noise_fractions: AlignedBuffer,
    speech_weights: AlignedBuffer,
    previous_scale: f32,
    bin_terms: UpdateTerms,
    component_terms: UpdateTerms,
    /// Φs, in the target's scale.
    pub speech_power: AlignedBuffer,
    /// Φv, in the target's scale.
    pub noise_power: AlignedBuffer,
}

impl NmfSolver {
    pub fn new(
        speech_basis: &SpeechBasis,
        noise_spectra: &[Vec<f32>],
        resolution: &StftResolution,
        coefficients: NmfCoefficients,
        is_custom_model: bool,
    ) -> Self {
        let bin_count = noise_spectra[0].len();
        let noise_component_count = noise_spectra.len();
        let model_fraction = if is_custom_model {
            coefficients.custom_noise_fraction
        } else {
            coefficients.built_in_noise_fraction
        };
        let mut fractions =
            vec![model_fraction / noise_component_count as f32; noise_component_count];
        fractions.push(1.0 - model_fraction);
        Self {
            coefficients,
            noise_smoothing_coefficient: resolution
                .compute_smoothing_coefficient(coefficients.noise_smoothing_seconds),
            noise_basis: BasisMatrix::from_rows(noise_spectra),
            noise_component_count,
            noise_weights: AlignedBuffer::zeros(fractions.len()),
            prior_noise_fractions: AlignedBuffer::from_floats(&fractions),
            smoothed_noise_fractions: AlignedBuffer::from_floats(&fractions),
            speech_weights: allocate_row(speech_basis.component_count),
            previous_scale: 1.0,
            bin_terms: UpdateTerms::new(bin_count),
            component_terms: UpdateTerms::new(speech_basis.component_count.max(fractions.len())),
            speech_power: allocate_row(bin_count),
            noise_power: allocate_row(bin_count),
        }
    }

    pub fn reset_state(&mut self) {
        self.smoothed_noise_fractions
            .copy_from_slice(&self.prior_noise_fractions);
        self.speech_weights.fill_zeros();
    }

    /// Fits the weights to `target`, and writes `speech_power` and `noise_power`.
    #[inline(always)]
    pub fn fit_target<S: Simd>(&mut self, simd: S, speech_basis: &SpeechBasis, target: &NmfTarget) {
        let tracked_noise_sum = self.initialize_weights(simd, speech_basis, target);
        for iteration in 0..=ITERATION_COUNT {
            self.reconstruct_powers(simd, speech_basis, target, tracked_noise_sum);
            if iteration < ITERATION_COUNT {
                self.update_weights(simd, speech_basis, target);
            }
        }
        self.smooth_noise_fractions(target.frame_count);
    }

    /// Returns the sum of `target.tracked_noise`.
    #[inline(always)]
    fn initialize_weights<S: Simd>(
        &mut self,
        simd: S,
        speech_basis: &SpeechBasis,
        target: &NmfTarget,
    ) -> f32 {
        let mut excess_sum = splat(simd, 0.0);
        let mut noise_sum = splat(simd, 0.0);
        for (index, power) in target.power.iter().enumerate() {
            let noise = target.tracked_noise[index].load(simd);
            let bin_weight = target.bin_weights[index].load(simd);
            excess_sum += (power.load(simd) - noise).max(0.0) * bin_weight;
            noise_sum += noise;
        }
        let noise_sum = noise_sum.reduce_sum();
        let excess_sum = excess_sum.reduce_sum() + MIN_EXCESS_FRACTION * noise_sum;

        let uniform_weight = self.coefficients.uniform_start_scale * excess_sum
            / speech_basis.component_count as f32;
        let scale_ratio =
            (target.scale / self.previous_scale).clamp(MIN_SCALE_RATIO, MAX_SCALE_RATIO);
        self.previous_scale = target.scale;
        let warm_start_factor = self.coefficients.warm_start_scale * scale_ratio;
        for weight in self.speech_weights.iter_mut() {
            weight.store(weight.load(simd).mul_add(warm_start_factor, uniform_weight));
        }

        for (index, weight) in self.noise_weights.iter_mut().enumerate() {
            let smoothed = self.smoothed_noise_fractions[index].load(simd);
            let prior = self.prior_noise_fractions[index].load(simd);
            let fraction =
                (prior - smoothed).mul_add(self.coefficients.noise_prior_fraction, smoothed);
            weight.store(fraction * noise_sum);
        }
        noise_sum
    }

    #[inline(always)]
    fn reconstruct_powers<S: Simd>(
        &mut self,
        simd: S,
        speech_basis: &SpeechBasis,
        target: &NmfTarget,
        tracked_noise_sum: f32,
    ) {
        speech_basis.by_component.sum_weighted_rows(
            simd,
            [self.speech_weights.floats()],
            [&mut self.speech_power],
        );
        let noise_weights = self.noise_weights.floats();
        self.noise_basis
            .sum_weighted_rows(simd, noise_weights, &mut self.noise_power);
        let tracked_weight = noise_weights[self.noise_component_count] / tracked_noise_sum;
        for (noise, tracked) in self.noise_power.iter_mut().zip(target.tracked_noise.iter()) {
            let sum = tracked.load(simd).mul_add(tracked_weight, noise.load(simd));
            noise.store(sum.max(MIN_NORMALIZED_POWER));
        }
    }

    /// Multiplies the weight of each basis spectrum U by a power of (Σ w·U·P/M²) / (Σ w·U/M), where
    /// w is the bin weight, P the target power and M = Φs + Φv. The exponent is 2 for speech, which
    /// makes its weights sparse.
    #[inline(always)]
    fn update_weights<S: Simd>(&mut self, simd: S, speech_basis: &SpeechBasis, target: &NmfTarget) {
        let bins = &mut self.bin_terms;
        for index in 0..bins.numerators.len() {
            let model = self.speech_power[index].load(simd) + self.noise_power[index].load(simd);
            let inverse_model = splat(simd, 1.0) / model;
            let denominator = target.bin_weights[index].load(simd) * inverse_model;
            let power_ratio = target.power[index].load(simd) * inverse_model;
            bins.denominators[index].store(denominator);
            bins.numerators[index].store(denominator * power_ratio);
        }

        let components = &mut self.component_terms;
        speech_basis.by_bin.sum_weighted_rows(
            simd,
            [bins.numerators.floats(), bins.denominators.floats()],
            [&mut components.numerators, &mut components.denominators],
        );
        for (index, weight) in self.speech_weights.iter_mut().enumerate() {
            let ratio = components.compute_ratio(simd, index);
            let updated = weight.load(simd) * ratio * ratio;
            weight.store(updated.clamp(MIN_NORMALIZED_POWER, MAX_SPEECH_WEIGHT));
        }

        let noise_spectra = self.noise_basis.rows().chain([&target.tracked_noise[..]]);
        for (index, spectrum) in noise_spectra.enumerate() {
            components.numerators.floats_mut()[index] =
                compute_dot_product(simd, spectrum, &bins.numerators);
            components.denominators.floats_mut()[index] =
                compute_dot_product(simd, spectrum, &bins.denominators);
        }
        for (index, weight) in self.noise_weights.iter_mut().enumerate() {
            let ratio = components.compute_ratio(simd, index);
            let factor = exp2(log2(ratio) * self.coefficients.noise_update_exponent);
            weight.store(weight.load(simd) * factor);
        }
    }

    /// The average is an arithmetic mean at first, in which the prior counts as one frame.
    #[inline(always)]
    fn smooth_noise_fractions(&mut self, frame_count: f32) {
        let weights = &self.noise_weights.floats()[..=self.noise_component_count];
        let weight_sum: f32 = weights.iter().sum();
        let coefficient = self
            .noise_smoothing_coefficient
            .max(1.0 / (frame_count + 1.0));
        let fractions = self.smoothed_noise_fractions.floats_mut();
        for (fraction, weight) in fractions.iter_mut().zip(weights) {
            *fraction += coefficient * (weight / weight_sum - *fraction);
        }
    }
}

#[cfg(test)]
mod tests;
