//! The decision-directed estimator (Ephraim and Malah, 1984): the posterior SNR minus one, smoothed
//! with the previous frame's speech power.

use fearless_simd::prelude::*;

use super::{Estimate, FrameInput};
use crate::gain::GainRule;
use crate::noise_profile::NoiseProfile;
use crate::noise_tracker::NoisePowerEstimator;
use crate::settings::MethodDefaults;
use crate::simd::AlignedBuffer;
use crate::spectral_filter::SpectralFilter;
use crate::stft::StftResolution;
use crate::vad::compute_voice_probability;

pub(crate) struct DecisionDirected {
    resolution: StftResolution,
    noise_estimator: NoisePowerEstimator,
    speech_power: AlignedBuffer,
    pub noise_power: AlignedBuffer,
    pub gains: AlignedBuffer,
}

impl DecisionDirected {
    pub fn new(resolution: &StftResolution) -> Self {
        Self {
            resolution: *resolution,
            noise_estimator: NoisePowerEstimator::new(resolution),
            speech_power: AlignedBuffer::zeros(resolution.bin_count),
            noise_power: AlignedBuffer::zeros(resolution.bin_count),
            gains: AlignedBuffer::zeros(resolution.bin_count),
        }
    }

    pub fn set_noise_profile(&mut self, profile: &NoiseProfile, resolution: &StftResolution) {
        self.noise_estimator.set_noise_profile(profile, resolution);
    }

    pub fn reset_state(&mut self) {
        self.noise_estimator.reset_state();
        self.speech_power.fill_zeros();
    }

    #[inline(always)]
    pub fn estimate_filter<S: Simd>(&mut self, simd: S, frame: &FrameInput) -> Estimate<'_> {
        let voice_probability = self.compute_gains(simd, frame, frame.gain_rule);
        Estimate {
            filter: SpectralFilter::RealGain(&self.gains),
            voice_probability,
        }
    }

    /// Writes `gains` for the bins above another method's bandwidth, with this method's default
    /// smoothing. Returns the voice probability.
    #[inline(always)]
    pub fn estimate_fallback_gains<S: Simd>(&mut self, simd: S, frame: &FrameInput) -> f32 {
        let rule = frame
            .gain_rule
            .with_defaults(MethodDefaults::DECISION_DIRECTED);
        self.compute_gains(simd, frame, rule)
    }

    #[inline(always)]
    fn compute_gains<S: Simd>(&mut self, simd: S, frame: &FrameInput, rule: GainRule) -> f32 {
        self.noise_estimator.estimate_noise_power(
            simd,
            frame.power,
            frame.active_channel_count,
            &mut self.noise_power,
        );
        let chunk_count = self.gains.len();
        let power = &frame.power[..chunk_count];
        let noise_power = &self.noise_power[..chunk_count];
        let speech_power = &mut self.speech_power[..chunk_count];
        for (index, gain) in self.gains.iter_mut().enumerate() {
            gain.store(rule.compute_decision_directed_gain(
                &mut speech_power[index],
                power[index].load(simd),
                noise_power[index].load(simd),
            ));
        }
        compute_voice_probability(simd, &self.resolution, speech_power, noise_power)
    }
}
