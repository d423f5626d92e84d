//! The small network: a causal GRU network that estimates the prior SNR ξ of 96 bands.

mod bands;
mod features;
mod network;

use std::f32::consts::LOG2_E;
use std::sync::Arc;

use fearless_simd::prelude::*;

pub(super) use self::bands::expand_bands_to_bins;
pub use self::bands::{BAND_GROUPS, BandGroup};
pub(super) use self::features::FeatureExtractor;
pub use self::features::compute_feature_sequence;
pub(super) use self::network::InferenceState;
use super::{Estimate, FrameInput};
use crate::model::BandGruNetwork;
use crate::model::band_gru::{BAND_CHUNK_COUNT, BandValues};
pub use crate::model::band_gru::{BAND_COUNT, FEATURE_COUNT};
use crate::simd::AlignedBuffer;
use crate::spectral_filter::SpectralFilter;
use crate::stft::StftResolution;

pub(crate) struct BandGruEstimator {
    feature_extractor: FeatureExtractor,
    inference: InferenceState,
    speech_power: BandValues,
    gains: AlignedBuffer,
}

impl BandGruEstimator {
    pub fn new(network: Arc<BandGruNetwork>, resolution: &StftResolution) -> Self {
        Self {
            feature_extractor: FeatureExtractor::new(resolution),
            inference: InferenceState::new(network),
            speech_power: BandValues::default(),
            gains: AlignedBuffer::zeros(resolution.bin_count),
        }
    }

    pub fn reset_state(&mut self) {
        self.feature_extractor.reset_state();
        self.inference.reset_state();
        self.speech_power = BandValues::default();
    }

    #[inline(always)]
    pub fn estimate_filter<S: Simd>(&mut self, simd: S, frame: &FrameInput) -> Estimate<'_> {
        self.feature_extractor.update_features(simd, frame.power);
        let mut log_snr = BandValues::default();
        let voice_logit =
            self.inference
                .run_network(simd, &self.feature_extractor.features, &mut log_snr);

        let rule = frame.gain_rule;
        let mut band_gains = BandValues::default();
        for index in 0..BAND_CHUNK_COUNT {
            let gain = rule.compute_gain_from_log2_snr(
                &mut self.speech_power[index],
                self.feature_extractor.band_power[index].load(simd),
                log_snr[index].load(simd) * LOG2_E,
            );
            band_gains[index].store(gain);
        }
        expand_bands_to_bins(simd, &band_gains, &mut self.gains);
        Estimate {
            filter: SpectralFilter::RealGain(&self.gains),
            voice_probability: 1.0 / (1.0 + (-voice_logit).exp()),
        }
    }
}
