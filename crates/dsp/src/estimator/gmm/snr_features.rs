//! The inputs of the prior SNR regression, and their moving averages.

use fearless_simd::prelude::*;

use super::band_masks::BandMasks;
use super::basis::compute_dot_product;
use super::coefficients::COEFFICIENTS;
use super::nmf::{MIN_NORMALIZED_POWER, NmfSolver, NmfTarget};
use crate::simd::{AlignedBuffer, AlignedChunk, Vector, splat};
use crate::stft::{BIN_HZ, StftResolution};

/// The hop at which the coefficients are fitted.
pub(super) const REFERENCE_HOP_SECONDS: f32 = 0.01;
/// The smoothed speech power starts as an arithmetic mean that includes this many silent hops.
const INITIAL_SILENT_HOP_COUNT: f32 = 10.0;
/// Converts the speech power of all bins to a typical power in 50 Hz.
const SPEECH_LEVEL_FRACTION: f32 = 0.01;

/// The features that all bins of a frame share. Powers are in the scale of the [`NmfTarget`].
#[derive(Clone, Copy, Default)]
pub(super) struct FrameFeatures {
    /// The mean of Φs/(Φs + Φv) over the voice band.
    pub speech_fraction: f32,
    pub smoothed_speech_fraction: f32,
    /// The smoothed speech power of all bins, over their noise power.
    pub broadband_snr: f32,
    /// A typical smoothed speech power of one bin.
    pub speech_level: f32,
}

pub(super) struct SnrFeatures {
    resolution: StftResolution,
    speech_power_coefficient: f32,
    speech_fraction_coefficient: f32,
    pub frame: FrameFeatures,
    /// 1/Φv of the first stage, in the scale of the [`NmfTarget`].
    pub inverse_noise_power: AlignedBuffer,
    pub posterior_snr: AlignedBuffer,
    /// The gain rule's most recent estimate, at the input's level.
    pub speech_power: AlignedBuffer,
    pub smoothed_speech_power: AlignedBuffer,
}

impl SnrFeatures {
    pub fn new(bin_count: usize, resolution: &StftResolution) -> Self {
        let smoothing = &COEFFICIENTS.smoothing;
        let compute_coefficient = |seconds| resolution.compute_smoothing_coefficient(seconds);
        Self {
            resolution: *resolution,
            speech_power_coefficient: compute_coefficient(smoothing.speech_power_seconds),
            speech_fraction_coefficient: compute_coefficient(smoothing.speech_fraction_seconds),
            frame: FrameFeatures::default(),
            inverse_noise_power: AlignedBuffer::zeros(bin_count),
            posterior_snr: AlignedBuffer::zeros(bin_count),
            speech_power: AlignedBuffer::zeros(bin_count),
            smoothed_speech_power: AlignedBuffer::zeros(bin_count),
        }
    }

    pub fn reset_state(&mut self) {
        self.frame = FrameFeatures::default();
        self.speech_power.fill_zeros();
        self.smoothed_speech_power.fill_zeros();
    }

    /// Computes the features that depend on the first stage's factorization of `target`.
    #[inline(always)]
    pub fn measure_frame<S: Simd>(
        &mut self,
        simd: S,
        first_stage: &NmfSolver,
        target: &NmfTarget,
        masks: &BandMasks,
    ) {
        let mut fraction_sum = splat(simd, 0.0);
        for (index, inverse_noise_chunk) in self.inverse_noise_power.iter_mut().enumerate() {
            let speech = first_stage.speech_power[index].load(simd);
            let noise = first_stage.noise_power[index].load(simd);
            let inverse_noise = splat(simd, 1.0) / noise;
            inverse_noise_chunk.store(inverse_noise);
            self.posterior_snr[index].store(target.power[index].load(simd) * inverse_noise);
            fraction_sum += speech / (speech + noise)
                * target.bin_weights[index].load(simd)
                * masks.voice[index].load(simd);
        }
        let weight_sum = compute_dot_product(simd, &target.bin_weights, &masks.voice);
        let speech_fraction = fraction_sum.reduce_sum() / weight_sum.max(MIN_NORMALIZED_POWER);
        let previous_fraction = self.frame.smoothed_speech_fraction;
        // `MIN_NORMALIZED_POWER` keeps the average from becoming denormal.
        let fraction_change = speech_fraction + MIN_NORMALIZED_POWER - previous_fraction;

        let speech_sum = compute_dot_product(simd, &self.smoothed_speech_power, &masks.speech);
        let speech_sum = (speech_sum * target.scale).min(1.0 / MIN_NORMALIZED_POWER);
        let noise_sum = compute_dot_product(simd, &first_stage.noise_power, &masks.speech);
        self.frame = FrameFeatures {
            speech_fraction,
            smoothed_speech_fraction: previous_fraction
                + self.speech_fraction_coefficient * fraction_change,
            broadband_snr: speech_sum / noise_sum,
            speech_level: speech_sum * SPEECH_LEVEL_FRACTION * self.resolution.bin_hz
                / BIN_HZ as f32,
        };
    }

    /// Adds the frame's final `speech_power` to its moving average.
    #[inline(always)]
    pub fn smooth_speech_power<S: Simd>(&mut self, simd: S, frame_count: f32) {
        let hop_ratio = self.resolution.hop_seconds / REFERENCE_HOP_SECONDS;
        let mean_coefficient = hop_ratio / (frame_count * hop_ratio + INITIAL_SILENT_HOP_COUNT);
        let coefficient = splat(simd, self.speech_power_coefficient.max(mean_coefficient));
        for (index, average) in self.smoothed_speech_power.iter_mut().enumerate() {
            update_moving_average(average, self.speech_power[index].load(simd), coefficient);
        }
    }
}

/// `coefficient` is the weight of `value` in the new `average`.
#[inline(always)]
pub(super) fn update_moving_average<S: Simd>(
    average: &mut AlignedChunk,
    value: Vector<S>,
    coefficient: Vector<S>,
) {
    let decayed = average.load(value.simd) * (splat(value.simd, 1.0) - coefficient);
    average.store(value.mul_add(coefficient, decayed));
}
