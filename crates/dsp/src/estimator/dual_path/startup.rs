//! Protects speech at the start of a stream. Without context, the second stage can take a word
//! that is already in progress for noise, and the first stage seldom does.

use fearless_simd::prelude::*;

use super::bands::BandValues;
use crate::simd::{sigmoid, splat};
use crate::stft::{MIN_POWER, StftResolution};

/// The protection is complete for this time, and then fades out over the same time.
const HOLD_SECONDS: f32 = 0.4;

pub(super) struct StartupGuard {
    hop_seconds: f32,
    elapsed_seconds: f32,
}

impl StartupGuard {
    pub fn new(resolution: &StftResolution) -> Self {
        Self {
            hop_seconds: resolution.hop_seconds,
            elapsed_seconds: 0.0,
        }
    }

    pub fn reset_state(&mut self) {
        self.elapsed_seconds = 0.0;
    }

    /// Advances one frame, and returns the weight of the second stage's output, from 0 to 1.
    /// The weight falls with the fraction of `band_power` that the first stage takes for speech.
    #[inline(always)]
    pub fn update_weight<S: Simd>(
        &mut self,
        simd: S,
        band_power: &BandValues,
        first_stage_log_snr: &BandValues,
    ) -> f32 {
        let protection = (2.0 - self.elapsed_seconds / HOLD_SECONDS).min(1.0);
        if protection <= 0.0 {
            return 1.0;
        }
        self.elapsed_seconds += self.hop_seconds;

        let mut speech_power = splat(simd, 0.0);
        let mut total_power = splat(simd, MIN_POWER);
        for (power, log_snr) in band_power.iter().zip(first_stage_log_snr) {
            speech_power += power.load(simd) * sigmoid(log_snr.load(simd));
            total_power += power.load(simd);
        }
        1.0 - protection * speech_power.reduce_sum() / total_power.reduce_sum()
    }
}
