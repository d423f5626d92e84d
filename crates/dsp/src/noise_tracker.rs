//! Noise power estimation by speech presence probability (Gerkmann and Hendriks, 2012).

use std::f32::consts::LOG2_E;

use fearless_simd::prelude::*;

use crate::noise_profile::NoiseProfile;
use crate::simd::{AlignedBuffer, AlignedChunk, LANES, Vector, exp2, splat};
use crate::stft::{MIN_POWER, StftResolution};

/// The noise power is initialized to the mean over this much of the stream. If that contains
/// speech, the first pause corrects the estimate.
pub(crate) const INITIALIZATION_SECONDS: f32 = 0.05;

#[derive(Clone, Copy, Debug)]
pub(crate) struct NoiseTrackerConfig {
    /// The prior SNR that is assumed where speech is present.
    pub speech_snr_db: f32,
    /// The time constant of the noise power.
    pub noise_seconds: f32,
    /// The time constant of the smoothed speech probability.
    pub probability_seconds: f32,
    /// When the smoothed speech probability exceeds this value, the probability is clamped to it,
    /// so that the noise estimate cannot stagnate.
    pub max_speech_probability: f32,
}

/// The tracker's state for sixteen bins.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct NoiseState {
    noise_power: AlignedChunk,
    smoothed_probability: AlignedChunk,
}

/// The tracker's coefficients and frame counter. The caller owns the [`NoiseState`], so that it can
/// fuse the update with its own loop over the bins.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NoiseTracker {
    /// The odds against speech are `odds_scale · 2^(odds_exponent · posterior SNR)`.
    odds_scale: f32,
    odds_exponent: f32,
    noise_coefficient: f32,
    probability_coefficient: f32,
    max_speech_probability: f32,
    initialization_frame_count: u32,
    frame_count: u32,
}

impl NoiseTracker {
    pub fn new(resolution: &StftResolution, config: NoiseTrackerConfig) -> Self {
        let speech_snr = 10f32.powf(config.speech_snr_db / 10.0);
        Self {
            odds_scale: 1.0 + speech_snr,
            odds_exponent: -LOG2_E * speech_snr / (1.0 + speech_snr),
            noise_coefficient: resolution.compute_smoothing_coefficient(config.noise_seconds),
            probability_coefficient: resolution
                .compute_smoothing_coefficient(config.probability_seconds),
            max_speech_probability: config.max_speech_probability,
            initialization_frame_count: resolution.count_frames(INITIALIZATION_SECONDS).max(1),
            frame_count: 0,
        }
    }

    pub fn reset_state(&mut self) {
        self.frame_count = 0;
    }

    /// Counts a frame, and returns a copy that the compiler can keep in registers.
    #[inline(always)]
    pub fn start_frame(&mut self) -> Self {
        self.frame_count = self.frame_count.saturating_add(1);
        *self
    }

    /// Updates `state` from `power`, and returns the noise power.
    #[inline(always)]
    pub fn update_noise_power<S: Simd>(
        &self,
        simd: S,
        state: &mut NoiseState,
        power: Vector<S>,
    ) -> Vector<S> {
        let noise_power = state.noise_power.load(simd);
        let coefficient = if self.frame_count <= self.initialization_frame_count {
            state.smoothed_probability.store(splat(simd, 0.5));
            splat(simd, 1.0 / self.frame_count as f32)
        } else {
            let odds = exp2(power / noise_power * self.odds_exponent);
            let probability = splat(simd, 1.0) / odds.mul_add(self.odds_scale, 1.0);
            let smoothed = state.smoothed_probability.load(simd);
            let smoothed = (probability - smoothed).mul_add(self.probability_coefficient, smoothed);
            state.smoothed_probability.store(smoothed);
            let probability = smoothed
                .simd_gt(self.max_speech_probability)
                .select(probability.min(self.max_speech_probability), probability);
            probability.mul_add(-self.noise_coefficient, self.noise_coefficient)
        };
        let noise_power =
            power.mul_add(coefficient, noise_power * (splat(simd, 1.0) - coefficient));
        state.noise_power.store(noise_power);
        noise_power
    }
}

/// Tuned for the decision-directed gain. The paper uses 15 dB, 0.07 s, 0.15 s and 0.99.
const PER_BIN_CONFIG: NoiseTrackerConfig = NoiseTrackerConfig {
    speech_snr_db: 5.75,
    noise_seconds: 0.057,
    probability_seconds: 0.39,
    max_speech_probability: 0.997,
};

/// The noise power of every bin: from a [`NoiseProfile`] within its bandwidth, otherwise tracked.
pub(crate) struct NoisePowerEstimator {
    tracker: NoiseTracker,
    states: Box<[NoiseState]>,
    /// The profile's power for one channel. It is zero where unknown.
    measured_power: AlignedBuffer,
}

impl NoisePowerEstimator {
    pub fn new(resolution: &StftResolution) -> Self {
        Self {
            tracker: NoiseTracker::new(resolution, PER_BIN_CONFIG),
            states: vec![NoiseState::default(); resolution.bin_count.div_ceil(LANES)].into(),
            measured_power: AlignedBuffer::zeros(0),
        }
    }

    pub fn set_noise_profile(&mut self, profile: &NoiseProfile, resolution: &StftResolution) {
        self.measured_power = AlignedBuffer::from_floats(&profile.compute_power(resolution));
    }

    pub fn reset_state(&mut self) {
        self.tracker.reset_state();
    }

    /// Updates the tracker from a frame's `power`, and writes `noise_power`.
    #[inline(always)]
    pub fn estimate_noise_power<S: Simd>(
        &mut self,
        simd: S,
        power: &[AlignedChunk],
        active_channel_count: usize,
        noise_power: &mut [AlignedChunk],
    ) {
        let tracker = self.tracker.start_frame();
        for ((state, power), noise) in self.states.iter_mut().zip(power).zip(&mut *noise_power) {
            noise.store(tracker.update_noise_power(simd, state, power.load(simd)));
        }
        for (measured, noise) in self.measured_power.iter().zip(noise_power) {
            let measured = measured.load(simd) * active_channel_count as f32;
            noise.store(
                measured
                    .simd_gt(MIN_POWER)
                    .select(measured, noise.load(simd)),
            );
        }
    }
}
