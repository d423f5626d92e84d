//! The default solver. Each stage factorizes the frame into Φs and Φv, and then estimates the prior
//! SNR ξ by regression.
//!
//! A later stage refines ξ. The paper multiplies the stages' gains instead, which applies β and γ
//! once per stage.

use fearless_simd::prelude::*;

use super::band_masks::BandMasks;
use super::basis::compute_dot_product;
use super::coefficients::COEFFICIENTS;
use super::nmf::{MIN_NORMALIZED_POWER, NmfSolver, NmfTarget, SpeechBasis};
use super::noise_update::GainControlledTracker;
use super::snr_features::SnrFeatures;
use super::snr_regression::estimate_prior_snr;
use super::stage_spectra::StageSpectra;
use crate::estimator::decision_directed::DecisionDirected;
use crate::estimator::{Estimate, FrameInput};
use crate::model::Gmm;
use crate::simd::{AlignedBuffer, AlignedChunk, LANES};
use crate::spectral_filter::SpectralFilter;
use crate::stft::StftResolution;

/// A bin whose noise power is below this fraction (-60 dB) of the mean is outside the input's
/// bandwidth, so the factorization ignores it.
const EMPTY_BIN_FRACTION: f32 = 1e-6;
/// Keeps the product with a power finite in the gain rule.
const MAX_INVERSE_NOISE_POWER: f32 = 1e24;

pub(crate) struct NonNegative {
    /// Provides the gains above the model's bandwidth, a noise estimate and the voice probability.
    pub fallback: DecisionDirected,
    masks: BandMasks,
    speech_basis: SpeechBasis,
    stages: Vec<NmfSolver>,
    noise_tracker: GainControlledTracker,
    target: NmfTarget,
    features: SnrFeatures,
    prior_snr: AlignedBuffer,
    prior_snr_scale: f32,
    /// ξ/(ξ + 1) of the most recent stage.
    wiener_gains: AlignedBuffer,
}

impl NonNegative {
    pub fn new(
        gmm: &Gmm,
        resolution: &StftResolution,
        stage_count: usize,
        is_custom_model: bool,
    ) -> Self {
        let mut spectra = StageSpectra::new(gmm, resolution, stage_count);
        // Omit a last bin that would need a SIMD chunk of its own. It receives the fallback gain.
        if spectra.bin_count() % LANES == 1 && spectra.bin_count() > 1 {
            spectra.truncate_bins(spectra.bin_count() - 1);
        }
        let bin_count = spectra.bin_count();
        let speech_basis = SpeechBasis::new(&spectra.speech);
        let create_stage = |stage_index: usize| {
            NmfSolver::new(
                &speech_basis,
                &spectra.noise_by_stage[stage_index],
                resolution,
                COEFFICIENTS.for_stage(stage_index).nmf,
                is_custom_model,
            )
        };
        Self {
            fallback: DecisionDirected::new(resolution),
            masks: BandMasks::new(bin_count, resolution.bin_hz),
            stages: (0..stage_count).map(create_stage).collect(),
            speech_basis,
            noise_tracker: GainControlledTracker::new(bin_count, resolution.hop_seconds),
            target: NmfTarget::new(bin_count),
            features: SnrFeatures::new(bin_count, resolution),
            prior_snr: AlignedBuffer::zeros(bin_count),
            wiener_gains: AlignedBuffer::zeros(bin_count),
            prior_snr_scale: if is_custom_model {
                1.0
            } else {
                COEFFICIENTS.built_in_snr_scale
            },
        }
    }

    pub fn reset_state(&mut self) {
        self.fallback.reset_state();
        self.stages.iter_mut().for_each(NmfSolver::reset_state);
        self.features.reset_state();
        // This also restarts the initialization of `noise_tracker`.
        self.target.frame_count = 0.0;
    }

    #[inline(always)]
    pub fn estimate_filter<S: Simd>(&mut self, simd: S, frame: &FrameInput) -> Estimate<'_> {
        let voice_probability = self.fallback.estimate_fallback_gains(simd, frame);
        self.target.frame_count += 1.0;
        for stage_index in 0..self.stages.len() {
            if stage_index == 0 {
                self.prepare_first_stage_target(simd, frame.power);
            } else {
                self.prepare_later_stage_target(simd);
            }
            self.run_stage(simd, stage_index);
        }
        self.compute_gains(simd, frame);

        self.noise_tracker.update_noise_power(
            simd,
            frame.power,
            &self.wiener_gains,
            self.features.frame.speech_fraction,
        );
        self.features
            .smooth_speech_power(simd, self.target.frame_count);
        Estimate {
            filter: SpectralFilter::RealGain(&self.fallback.gains),
            voice_probability,
        }
    }

    /// Sets the target to `power` and the tracked noise, normalized so that together they sum to one.
    #[inline(always)]
    fn prepare_first_stage_target<S: Simd>(&mut self, simd: S, power: &[AlignedChunk]) {
        let target = &mut self.target;
        let masks = &self.masks;
        self.noise_tracker.estimate_noise_power(
            simd,
            &self.fallback.noise_power,
            target.frame_count,
            &mut target.tracked_noise,
        );
        let power_sum = compute_dot_product(simd, power, &masks.model);
        let noise_sum = compute_dot_product(simd, &target.tracked_noise, &masks.model);
        let scale = 1.0 / (power_sum + noise_sum);
        let mean_noise = compute_dot_product(simd, &target.tracked_noise, &masks.speech)
            / compute_dot_product(simd, &masks.speech, &masks.speech)
            * scale;
        target.scale = scale;
        for (index, model_mask) in masks.model.iter().enumerate() {
            let model_mask = model_mask.load(simd);
            let power = (power[index].load(simd) * scale).max(MIN_NORMALIZED_POWER);
            let noise = (target.tracked_noise[index].load(simd) * scale).max(MIN_NORMALIZED_POWER);
            let bin_weight =
                masks.speech[index].load(simd) * noise / (noise + EMPTY_BIN_FRACTION * mean_noise);
            target.power[index].store(power * model_mask);
            target.tracked_noise[index].store(noise * model_mask);
            target.bin_weights[index].store(bin_weight);
        }
    }

    /// Sets the target to the input power and the first stage's Φv, both multiplied by the previous
    /// stage's squared gain plus `later_stage_input_scale`.
    #[inline(always)]
    fn prepare_later_stage_target<S: Simd>(&mut self, simd: S) {
        for (index, model_mask) in self.masks.model.iter().enumerate() {
            let gain = self.wiener_gains[index].load(simd);
            let posterior_snr = self.features.posterior_snr[index].load(simd);
            let noise = gain.mul_add(gain, COEFFICIENTS.later_stage_input_scale)
                * self.stages[0].noise_power[index].load(simd)
                * model_mask.load(simd);
            self.target.power[index].store(noise * posterior_snr);
            self.target.tracked_noise[index].store(noise * COEFFICIENTS.later_stage_noise_scale);
        }
    }

    /// Factorizes the target, and updates `prior_snr` and `wiener_gains`.
    #[inline(always)]
    fn run_stage<S: Simd>(&mut self, simd: S, stage_index: usize) {
        let stage = &mut self.stages[stage_index];
        stage.fit_target(simd, &self.speech_basis, &self.target);
        if stage_index == 0 {
            self.features
                .measure_frame(simd, stage, &self.target, &self.masks);
        }
        estimate_prior_snr(
            simd,
            &COEFFICIENTS.for_stage(stage_index).regression,
            &self.features,
            &self.masks,
            &stage.speech_power,
            self.target.scale,
            &mut self.prior_snr,
        );
        for (gain, snr) in self.wiener_gains.iter_mut().zip(self.prior_snr.iter()) {
            let snr = snr.load(simd);
            gain.store(snr / (snr + 1.0));
        }
    }

    /// Applies the gain rule to `prior_snr`, and replaces the fallback gains in the model's band.
    #[inline(always)]
    fn compute_gains<S: Simd>(&mut self, simd: S, frame: &FrameInput) {
        let rule = frame.gain_rule;
        for (index, prior_snr) in self.prior_snr.iter().enumerate() {
            let inverse_noise = self.features.inverse_noise_power[index].load(simd);
            let gain = rule.compute_gain(
                &mut self.features.speech_power[index],
                frame.power[index].load(simd),
                (inverse_noise * self.target.scale).min(MAX_INVERSE_NOISE_POWER),
                prior_snr.load(simd) * self.prior_snr_scale,
            );
            let is_in_model = self.masks.model[index].load(simd).simd_gt(0.0);
            let output = &mut self.fallback.gains[index];
            output.store(is_in_model.select(gain, output.load(simd)));
        }
    }
}
