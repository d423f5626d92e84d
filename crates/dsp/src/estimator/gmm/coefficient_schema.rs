//! The meaning of each fitted coefficient of the non-negative solver. The values are in
//! `coefficients.rs`.
//!
//! `training/tools/fit_gmm_coefficients.py` derives a coefficient's range from the end of its name:
//! `fraction` is between 0 and 1; `offset`, `seconds`, `scale` and `exponent` are positive.

use fearless_simd::prelude::*;

use crate::simd::{Vector, log2};

pub(super) struct Coefficients {
    pub first_stage: StageCoefficients,
    pub later_stages: StageCoefficients,
    /// A later stage's target is the previous stage's output power plus this multiple of the input
    /// power, so that it can restore speech that the previous stage removed.
    pub later_stage_input_scale: f32,
    /// The multiplier of the noise power in a later stage's target.
    pub later_stage_noise_scale: f32,
    /// The multiplier of the final prior SNR with the built-in model. It raises STOI and lowers PESQ.
    pub built_in_snr_scale: f32,
    pub smoothing: SmoothingCoefficients,
    pub noise_update: NoiseUpdateCoefficients,
}

impl Coefficients {
    #[inline(always)]
    pub fn for_stage(&self, stage_index: usize) -> &StageCoefficients {
        if stage_index == 0 {
            &self.first_stage
        } else {
            &self.later_stages
        }
    }
}

pub(super) struct StageCoefficients {
    pub nmf: NmfCoefficients,
    pub regression: RegressionCoefficients,
}

/// How one stage initializes and updates its NMF weights.
#[derive(Clone, Copy)]
pub(super) struct NmfCoefficients {
    /// The multiplier of the previous frame's speech weights in the initial ones.
    pub warm_start_scale: f32,
    /// The multiplier of the power above the noise, which is divided evenly among the initial
    /// speech weights.
    pub uniform_start_scale: f32,
    /// The prior fraction of the noise that the built-in model's noise means explain. The tracked
    /// noise explains the remainder.
    pub built_in_noise_fraction: f32,
    /// The same fraction for a model that the user trained.
    pub custom_noise_fraction: f32,
    /// The initial noise weights interpolate from their moving average (0) to the prior (1).
    /// Without the prior, a weight could decay to zero in a long stream and never recover.
    pub noise_prior_fraction: f32,
    /// The time constant of that moving average.
    pub noise_smoothing_seconds: f32,
    /// The exponent of the multiplicative update of the noise weights.
    pub noise_update_exponent: f32,
}

/// A feature x contributes `weight`·ln(`offset` + x).
#[derive(Clone, Copy)]
pub(super) struct LogTerm {
    pub weight: f32,
    pub offset: f32,
}

impl LogTerm {
    /// Keeps a feature finite, as `log2` requires.
    pub const MAX_FEATURE: f32 = 1e30;

    /// Returns the contribution in base 2.
    #[inline(always)]
    pub fn evaluate_log2<S: Simd>(self, feature: Vector<S>) -> Vector<S> {
        log2(feature.min(Self::MAX_FEATURE) + self.offset) * self.weight
    }
}

/// The terms of one stage's regression of ln ξ. Every SNR is relative to the first stage's Φv.
pub(super) struct RegressionCoefficients {
    pub bias: f32,
    /// The SNR of this stage's Φs.
    pub nmf_snr: LogTerm,
    /// The SNR of the input power.
    pub posterior_snr: LogTerm,
    /// The SNR of the previous frame's speech power.
    pub previous_snr: LogTerm,
    /// The SNR of the moving average of the speech power.
    pub smoothed_snr: LogTerm,
    /// The moving average of the speech fraction, which is the mean of Φs/(Φs + Φv) over the voice
    /// band.
    pub smoothed_speech_fraction: LogTerm,
    /// The smoothed speech power of all bins, over the noise power of all bins.
    pub broadband_snr: LogTerm,
    /// The smoothed speech power of all bins, over this bin's noise power.
    pub speech_level_snr: LogTerm,
    /// Added below 100 Hz.
    pub low_frequency_bias: f32,
}

/// The time constants of the regression's moving averages.
pub(super) struct SmoothingCoefficients {
    pub speech_power_seconds: f32,
    pub speech_fraction_seconds: f32,
}

/// The gain-controlled noise tracker. The log odds of its smoothing coefficient per 10 ms are
/// `bias` plus the weighted features.
pub(super) struct NoiseUpdateCoefficients {
    /// This tracker's weight in the geometric mean with the speech-presence tracker.
    pub blend_fraction: f32,
    pub bias: f32,
    /// The weight of the final Wiener gain.
    pub gain_weight: f32,
    /// The term of the frame's speech fraction.
    pub speech_fraction: LogTerm,
}
