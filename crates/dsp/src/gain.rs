//! The gain rule of every method, G = (ξ / (ξ + β))^γ, with the smoothing and floor of the prior
//! SNR ξ.
//!
//! A setting changes between two frames. Overlap-add turns that step into a raised-cosine ramp of
//! one hop, so it causes no click.

use fearless_simd::prelude::*;

use crate::settings::{GainSettings, MethodDefaults};
use crate::simd::{AlignedChunk, Vector, exp2, log2, splat};

/// At this SNR the gain rounds to 1, and ξ + β cannot overflow.
pub(crate) const MAX_SNR: f32 = 1e12;

#[derive(Clone, Copy, Debug)]
pub(crate) struct GainRule {
    smoothing: f32,
    is_smoothing_default: bool,
    min_prior_snr: f32,
    beta: f32,
    gamma: f32,
}

impl GainRule {
    pub fn new(settings: &GainSettings, defaults: MethodDefaults) -> Self {
        Self {
            smoothing: settings.smoothing.unwrap_or(defaults.smoothing) as f32,
            is_smoothing_default: settings.smoothing.is_none(),
            min_prior_snr: 10f64.powf(settings.floor_db / 10.0) as f32,
            beta: settings.beta as f32,
            gamma: settings.gamma as f32,
        }
    }

    /// The same rule with the `defaults` of another method.
    pub fn with_defaults(mut self, defaults: MethodDefaults) -> Self {
        if self.is_smoothing_default {
            self.smoothing = defaults.smoothing as f32;
        }
        self
    }

    /// ξ = max(floor, a·`previous_snr` + (1 − a)·`frame_snr`), where a is `smoothing` (Ephraim and
    /// Malah, 1984).
    #[inline(always)]
    fn compute_prior_snr<S: Simd>(
        &self,
        previous_snr: Vector<S>,
        frame_snr: Vector<S>,
    ) -> Vector<S> {
        previous_snr
            .mul_add(self.smoothing, frame_snr * (1.0 - self.smoothing))
            .max(self.min_prior_snr)
            .min(MAX_SNR)
    }

    /// Computes G from `frame_snr`, an estimate of ξ from the current frame.
    ///
    /// `speech_power` is the state between frames: `power` times the squared Wiener gain, without β
    /// and γ.
    #[inline(always)]
    pub fn compute_gain<S: Simd>(
        &self,
        speech_power: &mut AlignedChunk,
        power: Vector<S>,
        inverse_noise_power: Vector<S>,
        frame_snr: Vector<S>,
    ) -> Vector<S> {
        let previous_snr = speech_power.load(power.simd) * inverse_noise_power;
        let prior_snr = self.compute_prior_snr(previous_snr, frame_snr);
        let wiener_gain = prior_snr / (prior_snr + 1.0);
        speech_power.store(wiener_gain * wiener_gain * power);
        let gain = if self.beta == 1.0 {
            wiener_gain
        } else {
            prior_snr / (prior_snr + self.beta)
        };
        if self.gamma == 1.0 {
            gain
        } else {
            exp2(log2(gain) * self.gamma)
        }
    }

    /// Computes G from a network's estimate of log₂ ξ. A network estimates no noise power, so that
    /// is derived as `power` / (1 + ξ).
    #[inline(always)]
    pub fn compute_gain_from_log2_snr<S: Simd>(
        &self,
        speech_power: &mut AlignedChunk,
        power: Vector<S>,
        log2_snr: Vector<S>,
    ) -> Vector<S> {
        let snr = exp2(log2_snr).min(MAX_SNR.sqrt());
        self.compute_gain(speech_power, power, (snr + 1.0) / power, snr)
    }

    /// Computes G with the posterior SNR minus one as the frame's estimate of ξ.
    #[inline(always)]
    pub fn compute_decision_directed_gain<S: Simd>(
        &self,
        speech_power: &mut AlignedChunk,
        power: Vector<S>,
        noise_power: Vector<S>,
    ) -> Vector<S> {
        let inverse_noise_power = splat(power.simd, 1.0) / noise_power;
        let frame_snr = power.mul_sub(inverse_noise_power, 1.0).max(0.0);
        self.compute_gain(speech_power, power, inverse_noise_power, frame_snr)
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;
    use crate::settings::Settings;

    /// Parses `settings`, with a default `smoothing` of 0.
    pub(crate) fn create_gain_rule(settings: &str) -> GainRule {
        let settings: Settings = settings.parse().unwrap();
        let defaults = MethodDefaults {
            smoothing: 0.0,
            max_reduction_db: 100.0,
        };
        GainRule::new(&GainSettings::from(&settings), defaults)
    }

    #[test]
    fn gains_match_hand_computed_values() {
        let cases = [
            ("", 3.0, 0.75),
            ("", 1.0, 0.5),
            ("", 10.0, 0.909),
            ("gamma=0.5", 1.0, std::f32::consts::FRAC_1_SQRT_2),
            ("gamma=0.5", 10.0, 0.953),
            ("beta=2", 2.0, 0.5),
            ("floor=-10", 0.0, 0.0909),
        ];
        for (settings, snr, expected) in cases {
            let rule = create_gain_rule(settings);
            let gain = dispatch!(Level::new(), simd => {
                let one = splat(simd, 1.0);
                rule.compute_gain(&mut AlignedChunk::default(), one, one, splat(simd, snr))[0]
            });
            assert!((gain - expected).abs() < 5e-4, "{settings} at SNR {snr}");
        }
    }

    #[test]
    fn prior_snr_matches_a_hand_computed_value() {
        let rule = create_gain_rule("smoothing=0.98");
        let prior_snr = dispatch!(Level::new(), simd => {
            rule.compute_prior_snr(splat(simd, 4.0), splat(simd, 9.0))[0]
        });
        assert!((prior_snr - 4.1).abs() < 1e-5);
    }

    #[test]
    fn unsmoothed_gain_is_one_minus_the_inverse_posterior_snr() {
        let rule = create_gain_rule("smoothing=0");
        for posterior_snr in [1.5f32, 4.0, 100.0] {
            let gain = dispatch!(Level::new(), simd => {
                let power = splat(simd, posterior_snr);
                let mut speech_power = AlignedChunk::default();
                rule.compute_decision_directed_gain(&mut speech_power, power, splat(simd, 1.0))[0]
            });
            assert!((gain - (1.0 - 1.0 / posterior_snr)).abs() < 1e-6);
        }
    }
}
