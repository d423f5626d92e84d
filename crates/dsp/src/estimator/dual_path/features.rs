//! The network's input: twelve features per band, none of which depends on the input's level.
//!
//! Four describe power. Six are the complex coherences of X[t, k] with X[t − 1, k], X[t − 2, k] and
//! X[t, k + 1]. Two come from the first stage. All derive
//! from second-order statistics, which are summed over the channels.

use std::f32::consts::LOG10_2;

use fearless_simd::prelude::*;

use super::bands::{
    BAND_CHUNK_COUNT, BIN_COUNT, BandValues, BinValues, MIDDLE_END_BIN, pool_bins_to_bands,
};
use super::first_stage::{FirstStage, MAX_LOG_SNR};
use super::phase::PhaseCorrections;
use crate::estimator::FrameInput;
use crate::model::dual_path::{BAND_COUNT, FEATURES_PER_BAND};
use crate::simd::{LANES, Vector, compute_sum, exp2, log2, splat};
use crate::smoothing::BiasCorrectedAverage;
use crate::stft::{ComplexChunk, ComplexVector, StftResolution};

const LEVEL_TIME_CONSTANT_SECONDS: f32 = 3.0;
const BAND_TIME_CONSTANT_SECONDS: f32 = 1.0;
/// The level excludes rumble below 100 Hz.
const LEVEL_START_BIN: usize = 2;
const MIN_LEVEL: f32 = 1e-20;
/// Limits of a band's power relative to the level. Bands above the Nyquist frequency get the lower.
const MIN_RELATIVE_POWER: f32 = 1e-7;
const MAX_RELATIVE_POWER: f32 = 1e12;
/// The bands of zeros at each end of the features.
const PADDING_BAND_COUNT: usize = 2;
const COHERENCE_COUNT: usize = 3;

pub(super) type Features = [[f32; FEATURES_PER_BAND]; BAND_COUNT + 2 * PADDING_BAND_COUNT];

/// With X the current bin and Y another: |Y|², and the real and imaginary parts of X·conj(Y).
type CrossStatistics<T> = [T; 3];

pub(super) struct FeatureExtractor {
    /// The bins that the network sees: those below the Nyquist frequency and below 16 kHz.
    pub bin_count: usize,
    level_average: BiasCorrectedAverage,
    band_average: BiasCorrectedAverage,
    mean_amplitude: f32,
    mean_log_power: BandValues,
    bin_power: BinValues,
    bin_statistics: [CrossStatistics<BinValues>; COHERENCE_COUNT],
    band_statistics: [CrossStatistics<BandValues>; COHERENCE_COUNT],
    pub band_power: BandValues,
    pub features: Features,
}

impl FeatureExtractor {
    pub fn new(resolution: &StftResolution) -> Self {
        let create_average =
            |seconds| BiasCorrectedAverage::new(resolution.compute_smoothing_coefficient(seconds));
        Self {
            bin_count: (resolution.bin_count - 1).min(BIN_COUNT),
            level_average: create_average(LEVEL_TIME_CONSTANT_SECONDS),
            band_average: create_average(BAND_TIME_CONSTANT_SECONDS),
            mean_amplitude: 0.0,
            mean_log_power: BandValues::default(),
            bin_power: BinValues::default(),
            bin_statistics: Default::default(),
            band_statistics: Default::default(),
            band_power: BandValues::default(),
            features: [[0.0; FEATURES_PER_BAND]; _],
        }
    }

    pub fn reset_state(&mut self) {
        self.level_average.reset_state();
        self.band_average.reset_state();
        self.mean_amplitude = 0.0;
        self.mean_log_power = BandValues::default();
    }

    #[inline(always)]
    pub fn update_features<S: Simd>(
        &mut self,
        simd: S,
        frame: &FrameInput,
        corrections: &[PhaseCorrections],
        first_stage: &FirstStage,
    ) {
        let bin_power: &mut [f32] = bytemuck::cast_slice_mut(&mut self.bin_power);
        bin_power[..self.bin_count]
            .copy_from_slice(&bytemuck::cast_slice(frame.power)[..self.bin_count]);
        let level_power = &bin_power[LEVEL_START_BIN..MIDDLE_END_BIN];
        let amplitude = (compute_sum(simd, level_power) / level_power.len() as f32).sqrt();
        self.mean_amplitude +=
            self.level_average.compute_next_weight() * (amplitude - self.mean_amplitude);

        self.sum_cross_statistics(simd, frame, corrections);
        pool_bins_to_bands(&self.bin_power, &mut self.band_power);
        let bin_planes = self.bin_statistics.as_flattened_mut();
        for (bins, bands) in bin_planes
            .iter_mut()
            .zip(self.band_statistics.as_flattened_mut())
        {
            bytemuck::cast_slice_mut(bins)[self.bin_count..self.bin_count.next_multiple_of(LANES)]
                .fill(0f32);
            pool_bins_to_bands(bins, bands);
        }

        let band_weight = self.band_average.compute_next_weight();
        for chunk in 0..BAND_CHUNK_COUNT {
            let mut planes = self.compute_band_features(simd, chunk, band_weight);
            planes[10] = first_stage.log_snr[chunk].load(simd) * (1.0 / MAX_LOG_SNR);
            planes[11] = first_stage.posterior_snr[chunk].load(simd);
            let bands = &mut self.features[PADDING_BAND_COUNT + chunk * LANES..][..LANES];
            for (feature, plane) in planes.into_iter().enumerate() {
                for (band, value) in bands.iter_mut().zip(<[f32; LANES]>::from(plane)) {
                    band[feature] = value;
                }
            }
        }
    }

    #[inline(always)]
    fn sum_cross_statistics<S: Simd>(
        &mut self,
        simd: S,
        frame: &FrameInput,
        corrections: &[PhaseCorrections],
    ) {
        let zero = ComplexChunk::default().load(simd);
        for (chunk, [lag1, lag2, _, upper]) in corrections[..self.bin_count.div_ceil(LANES)]
            .iter()
            .enumerate()
        {
            let mut powers = [zero.re; COHERENCE_COUNT];
            let mut products: [ComplexVector<S>; COHERENCE_COUNT] = [zero; _];
            for history in frame.spectra {
                let current = history.current.load_chunk(simd, chunk);
                let others = [
                    history.lag1.load_chunk(simd, chunk),
                    history.lag2.load_chunk(simd, chunk),
                    history
                        .current
                        .load_bins(simd, (chunk * LANES + 1) as isize),
                ];
                for (index, other) in others.into_iter().enumerate() {
                    powers[index] += other.norm_sqr();
                    products[index] = current.mul_add(other.conj(), products[index]);
                }
            }
            for (index, correction) in [lag1, lag2, upper].into_iter().enumerate() {
                let product = products[index].mul_add(correction.load(simd).conj(), zero);
                let [power, re, im] = &mut self.bin_statistics[index];
                power[chunk].store(powers[index]);
                re[chunk].store(product.re);
                im[chunk].store(product.im);
            }
        }
    }

    /// The offsets and scales bring each feature to about ±1.
    #[inline(always)]
    fn compute_band_features<S: Simd>(
        &mut self,
        simd: S,
        chunk: usize,
        band_weight: f32,
    ) -> [Vector<S>; FEATURES_PER_BAND] {
        let inverse_level = 1.0 / (self.mean_amplitude * self.mean_amplitude + MIN_LEVEL);
        let power = compute_relative_power(self.band_power[chunk].load(simd), inverse_level);
        let log2_power = log2(power);
        let log_power = log2_power * LOG10_2;
        let mean_log_power = self.mean_log_power[chunk].load(simd);
        let mean_log_power = (log_power - mean_log_power).mul_add(band_weight, mean_log_power);
        self.mean_log_power[chunk].store(mean_log_power);
        let previous_power =
            compute_relative_power(self.band_statistics[0][0][chunk].load(simd), inverse_level);

        let mut features = [splat(simd, 0.0); FEATURES_PER_BAND];
        features[0] = log_power.mul_add(0.5, 1.0);
        features[1] = exp2(log2_power * 0.15) - 0.7;
        features[2] = (log_power - mean_log_power) * 0.7;
        features[3] = (log2_power - log2(previous_power)) * (0.7 * LOG10_2);
        for (index, [other_power, re, im]) in self.band_statistics.iter().enumerate() {
            let other_power = compute_relative_power(other_power[chunk].load(simd), inverse_level);
            let scale = splat(simd, inverse_level) / (power * other_power).sqrt();
            features[4 + 2 * index] = (re[chunk].load(simd) * scale).clamp(-1.0, 1.0);
            features[5 + 2 * index] = (im[chunk].load(simd) * scale).clamp(-1.0, 1.0);
        }
        features
    }
}

#[inline(always)]
fn compute_relative_power<S: Simd>(power: Vector<S>, inverse_level: f32) -> Vector<S> {
    power
        .mul_add(inverse_level, MIN_RELATIVE_POWER)
        .min(MAX_RELATIVE_POWER)
}
