//! A noise tracker that adapts quickly where the solver's gain is low and the frame has no speech.

use std::f32::consts::LOG2_E;

use fearless_simd::prelude::*;

use super::coefficients::COEFFICIENTS;
use super::snr_features::{REFERENCE_HOP_SECONDS, update_moving_average};
use crate::noise_tracker::INITIALIZATION_SECONDS;
use crate::simd::{AlignedBuffer, AlignedChunk, exp2, log2, splat};

/// The margin keeps rounding error from excluding the last frame of the initialization.
const INITIALIZATION_END_SECONDS: f32 = 1.05 * INITIALIZATION_SECONDS;

pub(super) struct GainControlledTracker {
    hop_seconds: f32,
    noise_power: AlignedBuffer,
}

impl GainControlledTracker {
    pub fn new(bin_count: usize, hop_seconds: f32) -> Self {
        Self {
            hop_seconds,
            noise_power: AlignedBuffer::zeros(bin_count),
        }
    }

    /// Writes to `output` a weighted geometric mean of this tracker's noise power and
    /// `fallback_noise_power`. In the first frames, the latter initializes this tracker.
    #[inline(always)]
    pub fn estimate_noise_power<S: Simd>(
        &mut self,
        simd: S,
        fallback_noise_power: &[AlignedChunk],
        frame_count: f32,
        output: &mut [AlignedChunk],
    ) {
        let fallback_noise_power = &fallback_noise_power[..self.noise_power.len()];
        if frame_count * self.hop_seconds < INITIALIZATION_END_SECONDS {
            self.noise_power.copy_from_slice(fallback_noise_power);
        }
        let fallback_weight = 1.0 - COEFFICIENTS.noise_update.blend_fraction;
        for (index, noise) in self.noise_power.iter().enumerate() {
            let noise = noise.load(simd);
            let ratio = fallback_noise_power[index].load(simd) / noise;
            output[index].store(noise * exp2(log2(ratio) * fallback_weight));
        }
    }

    /// Moves the noise power toward `power`, by a logistic function of the final Wiener gain and
    /// the frame's `speech_fraction`.
    #[inline(always)]
    pub fn update_noise_power<S: Simd>(
        &mut self,
        simd: S,
        power: &[AlignedChunk],
        wiener_gains: &[AlignedChunk],
        speech_fraction: f32,
    ) {
        let terms = &COEFFICIENTS.noise_update;
        let hop_ratio = (self.hop_seconds / REFERENCE_HOP_SECONDS).min(1.0);
        let frame_terms = terms
            .speech_fraction
            .evaluate_log2(splat(simd, speech_fraction))
            + LOG2_E * terms.bias;
        for (index, noise) in self.noise_power.iter_mut().enumerate() {
            let gain = wiener_gains[index].load(simd);
            let odds = exp2(gain.mul_add(LOG2_E * terms.gain_weight, frame_terms));
            let coefficient = odds / (odds + 1.0) * hop_ratio;
            update_moving_average(noise, power[index].load(simd), coefficient);
        }
    }
}
