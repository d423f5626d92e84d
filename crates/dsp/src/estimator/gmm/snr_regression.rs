//! The log-linear regression of the prior SNR ξ. Φs/Φv alone is too smooth over frequency to
//! resolve harmonics, so it is one term among several.

use std::f32::consts::LOG2_E;

use fearless_simd::prelude::*;

use super::band_masks::BandMasks;
use super::coefficient_schema::{LogTerm, RegressionCoefficients};
use super::snr_features::SnrFeatures;
use crate::simd::{AlignedChunk, exp2, splat};

const MIN_LOG2_SNR: f32 = -10.0;
const MAX_LOG2_SNR: f32 = 36.0;

/// Writes `prior_snr`. `nmf_speech_power` is the stage's Φs, which is normalized by `power_scale`.
#[inline(always)]
pub(super) fn estimate_prior_snr<S: Simd>(
    simd: S,
    terms: &RegressionCoefficients,
    features: &SnrFeatures,
    masks: &BandMasks,
    nmf_speech_power: &[AlignedChunk],
    power_scale: f32,
    prior_snr: &mut [AlignedChunk],
) {
    let frame = features.frame;
    let speech_fraction = splat(simd, frame.smoothed_speech_fraction);
    let frame_terms = terms
        .smoothed_speech_fraction
        .evaluate_log2(speech_fraction)
        + terms
            .broadband_snr
            .evaluate_log2(splat(simd, frame.broadband_snr))
        + LOG2_E * terms.bias;

    for (index, output) in prior_snr.iter_mut().enumerate() {
        let inverse_noise = features.inverse_noise_power[index].load(simd);
        let unscaled_inverse_noise = (inverse_noise * power_scale).min(LogTerm::MAX_FEATURE);
        let low_frequency_mask = splat(simd, 1.0) - masks.speech[index].load(simd);
        let nmf_snr = nmf_speech_power[index].load(simd) * inverse_noise;
        let posterior_snr = features.posterior_snr[index].load(simd);
        let previous_snr = features.speech_power[index].load(simd) * unscaled_inverse_noise;
        let smoothed_snr =
            features.smoothed_speech_power[index].load(simd) * unscaled_inverse_noise;
        let speech_level_snr = inverse_noise * frame.speech_level;

        let log2_snr = low_frequency_mask.mul_add(LOG2_E * terms.low_frequency_bias, frame_terms)
            + terms.nmf_snr.evaluate_log2(nmf_snr)
            + terms.posterior_snr.evaluate_log2(posterior_snr)
            + terms.previous_snr.evaluate_log2(previous_snr)
            + terms.smoothed_snr.evaluate_log2(smoothed_snr)
            + terms.speech_level_snr.evaluate_log2(speech_level_snr);
        output.store(exp2(log2_snr.clamp(MIN_LOG2_SNR, MAX_LOG2_SNR)));
    }
}
