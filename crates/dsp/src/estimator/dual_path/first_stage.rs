//! The small network as the first stage. It supplies two features, and the second stage corrects
//! its estimate of ξ.

use std::sync::Arc;

use fearless_simd::{Level, dispatch, prelude::*};

use super::bands::{BandValues, BinValues, pool_bins_to_bands};
use crate::estimator::band_gru::{FeatureExtractor, InferenceState, expand_bands_to_bins};
use crate::model::dual_path::BAND_COUNT;
use crate::model::{BandGruNetwork, NetworkPair, band_gru};
use crate::simd::{AlignedBuffer, AlignedChunk};
use crate::stft::{Framing, StftResolution};

/// The first stage's ln ξ is clamped to ± this value.
pub(super) const MAX_LOG_SNR: f32 = 7.0;

pub(super) struct FirstStage {
    feature_extractor: FeatureExtractor,
    inference: InferenceState,
    /// ln ξ, in the second stage's bands.
    pub log_snr: BandValues,
    /// The first stage's feature of the power over the tracked noise, in the second stage's bands.
    pub posterior_snr: BandValues,
}

impl FirstStage {
    pub fn new(network: Arc<BandGruNetwork>, resolution: &StftResolution) -> Self {
        Self {
            feature_extractor: FeatureExtractor::new(resolution),
            inference: InferenceState::new(network),
            log_snr: BandValues::default(),
            posterior_snr: BandValues::default(),
        }
    }

    pub fn reset_state(&mut self) {
        self.feature_extractor.reset_state();
        self.inference.reset_state();
    }

    #[inline(always)]
    pub fn update_estimate<S: Simd>(&mut self, simd: S, power: &[AlignedChunk]) {
        self.feature_extractor.update_features(simd, power);
        let features = &self.feature_extractor.features;
        let mut log_snr = band_gru::BandValues::default();
        self.inference.run_network(simd, features, &mut log_snr);
        for chunk in &mut log_snr {
            chunk.store(chunk.load(simd).clamp(-MAX_LOG_SNR, MAX_LOG_SNR));
        }
        let mut bins = BinValues::default();
        for (values, bands) in [
            (&log_snr, &mut self.log_snr),
            (&features.posterior_snr, &mut self.posterior_snr),
        ] {
            expand_bands_to_bins(simd, values, &mut bins);
            pool_bins_to_bands(&bins, bands);
        }
    }
}

/// The first stage's output for one frame: ln ξ, then the posterior SNR feature.
pub type FirstStageOutput = [[f32; BAND_COUNT]; 2];

/// Runs the first stage on a sequence of power spectra from the initial state, for the trainer.
pub fn compute_first_stage_sequence(
    networks: &NetworkPair<BandGruNetwork>,
    sample_rate_hz: u32,
    low_latency: bool,
    power: &[f32],
    outputs: &mut [FirstStageOutput],
) {
    let resolution = StftResolution::new(
        &Framing::for_rate(sample_rate_hz, low_latency),
        sample_rate_hz,
    );
    let mut first_stage = FirstStage::new(networks.select_network(low_latency), &resolution);
    let mut bins = AlignedBuffer::zeros(resolution.bin_count);
    for (frame, output) in power.chunks_exact(resolution.bin_count).zip(outputs) {
        bins.floats_mut()[..resolution.bin_count].copy_from_slice(frame);
        dispatch!(Level::new(), simd => first_stage.update_estimate(simd, &bins));
        *output = bytemuck::cast([first_stage.log_snr, first_stage.posterior_snr]);
    }
}
