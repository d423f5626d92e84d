//! The network's input: two features per band, both independent of the input level. A trained
//! network is valid only for exactly these features.

use bytemuck::{Pod, Zeroable};
use fearless_simd::{Level, dispatch, prelude::*};

use super::bands::pool_bins_to_bands;
use crate::model::band_gru::{BAND_CHUNK_COUNT, BandValues, FEATURE_COUNT};
use crate::noise_tracker::{NoiseState, NoiseTracker, NoiseTrackerConfig};
use crate::simd::{AlignedBuffer, AlignedChunk, exp2, log2, splat};
use crate::smoothing::RunningMean;
use crate::stft::{Framing, MIN_POWER, StftResolution};

/// Features are clamped to this magnitude, so that an outlier cannot coarsen the quantization.
const MAX_FEATURE: f32 = 4.0;

const LEVEL_TIME_CONSTANT_SECONDS: f32 = 1.5;
/// log₂ of a power floor relative to the level (-78 dB). It hides a resampler's stopband residue.
const POWER_FLOOR_LOG2: f32 = -26.0;
/// These center the relative power, and scale both features to about ±1.
const RELATIVE_POWER_CENTER_LOG2: f32 = -11.0;
const RELATIVE_POWER_SCALE: f32 = 1.0 / 6.0;
const POSTERIOR_SNR_SCALE: f32 = 1.0 / 4.0;

const TRACKER_CONFIG: NoiseTrackerConfig = NoiseTrackerConfig {
    speech_snr_db: 15.0,
    noise_seconds: 0.15,
    probability_seconds: 0.15,
    max_speech_probability: 0.99,
};

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Features {
    /// The log of the band power over the running level.
    pub relative_power: BandValues,
    /// The log of the band power over the tracked noise power.
    pub posterior_snr: BandValues,
}

pub(crate) struct FeatureExtractor {
    level_log2: RunningMean,
    noise_tracker: NoiseTracker,
    noise_states: [NoiseState; BAND_CHUNK_COUNT],
    /// Includes the power floor, so it is never zero.
    pub band_power: BandValues,
    pub features: Features,
}

impl FeatureExtractor {
    pub fn new(resolution: &StftResolution) -> Self {
        Self {
            level_log2: RunningMean::new(
                resolution.compute_smoothing_coefficient(LEVEL_TIME_CONSTANT_SECONDS),
            ),
            noise_tracker: NoiseTracker::new(resolution, TRACKER_CONFIG),
            noise_states: Default::default(),
            band_power: Default::default(),
            features: Default::default(),
        }
    }

    pub fn reset_state(&mut self) {
        self.level_log2.reset_state();
        self.noise_tracker.reset_state();
    }

    #[inline(always)]
    pub fn update_features<S: Simd>(&mut self, simd: S, bin_power: &[AlignedChunk]) {
        pool_bins_to_bands(simd, bin_power, &mut self.band_power);
        // The level excludes the two bands below 100 Hz, where inaudible rumble could dominate.
        let mut total_power = self.band_power[0]
            .load(simd)
            .slide::<2>(splat(simd, MIN_POWER));
        for chunk in &self.band_power[1..] {
            total_power += chunk.load(simd);
        }
        let level_log2 = self
            .level_log2
            .add_value(log2(splat(simd, total_power.reduce_sum()))[0]);
        // The floor itself can be outside the range of `exp2`.
        let sqrt_floor = exp2(splat(simd, (level_log2 + POWER_FLOOR_LOG2) / 2.0));
        let tracker = self.noise_tracker.start_frame();
        for index in 0..BAND_CHUNK_COUNT {
            let power = sqrt_floor.mul_add(sqrt_floor, self.band_power[index].load(simd));
            self.band_power[index].store(power);
            let noise_power =
                tracker.update_noise_power(simd, &mut self.noise_states[index], power);
            let relative_power =
                (log2(power) - (level_log2 + RELATIVE_POWER_CENTER_LOG2)) * RELATIVE_POWER_SCALE;
            let posterior_snr = log2(power / noise_power) * POSTERIOR_SNR_SCALE;
            self.features.relative_power[index]
                .store(relative_power.clamp(-MAX_FEATURE, MAX_FEATURE));
            self.features.posterior_snr[index]
                .store(posterior_snr.clamp(-MAX_FEATURE, MAX_FEATURE));
        }
    }
}

/// Writes the features of a sequence of power spectra, from the initial state.
pub fn compute_feature_sequence(
    framing: &Framing,
    sample_rate_hz: u32,
    power: &[f32],
    features: &mut [f32],
) {
    let resolution = StftResolution::new(framing, sample_rate_hz);
    let mut extractor = FeatureExtractor::new(&resolution);
    let mut bins = AlignedBuffer::zeros(resolution.bin_count);
    let outputs = features.as_chunks_mut::<FEATURE_COUNT>().0;
    for (frame, output) in power.chunks_exact(resolution.bin_count).zip(outputs) {
        bins.floats_mut()[..resolution.bin_count].copy_from_slice(frame);
        dispatch!(Level::new(), simd => extractor.update_features(simd, &bins));
        *output = bytemuck::cast(extractor.features);
    }
}
