//! The dual-path network of `method=neural`. It corrects the small network's prior SNR ξ in 128
//! bands, and estimates a complex pre-filter over three frames for each bin below 4.8 kHz.

mod bands;
mod features;
mod first_stage;
mod layers;
mod network;
mod phase;
mod startup;

use std::f32::consts::LOG2_E;
use std::sync::Arc;

use fearless_simd::prelude::*;

use self::bands::{BAND_CHUNK_COUNT, BIN_COUNT, BandValues, FILTER_BIN_COUNT, FILTER_CHUNK_COUNT};
use self::features::FeatureExtractor;
use self::first_stage::FirstStage;
pub use self::first_stage::{FirstStageOutput, compute_first_stage_sequence};
use self::network::InferenceState;
use self::phase::{PhaseCorrections, compute_phase_corrections};
use self::startup::StartupGuard;
use super::{Estimate, FrameInput};
use crate::model::dual_path::{DualPathNetwork, OUTPUTS_PER_BAND};
use crate::simd::{AlignedBuffer, LANES, Vector, tanh};
use crate::spectral_filter::{PrefilterTaps, SpectralFilter};
use crate::stft::{ComplexChunk, ComplexVector, Framing, MIN_POWER, StftResolution};

/// Indices in a band's outputs. The taps are the imaginary part of the first, whose real part is 1,
/// and then both parts of the other four.
const LOG_SNR_OUTPUT: usize = 0;
const VOICE_OUTPUT: usize = 1;
const FIRST_TAP_OUTPUT: usize = 3;

type BandOutputs = [[f32; OUTPUTS_PER_BAND]];

pub(crate) struct DualPathEstimator {
    phase_corrections: Box<[PhaseCorrections]>,
    first_stage: FirstStage,
    feature_extractor: FeatureExtractor,
    inference: InferenceState,
    startup_guard: StartupGuard,
    speech_power: BandValues,
    gains: AlignedBuffer,
    taps: [PrefilterTaps; FILTER_CHUNK_COUNT],
}

impl DualPathEstimator {
    pub fn new(
        network: Arc<DualPathNetwork>,
        framing: &Framing,
        resolution: &StftResolution,
    ) -> Self {
        Self {
            phase_corrections: compute_phase_corrections(framing),
            first_stage: FirstStage::new(network.first_stage.clone(), resolution),
            feature_extractor: FeatureExtractor::new(resolution),
            inference: InferenceState::new(network),
            startup_guard: StartupGuard::new(resolution),
            speech_power: BandValues::default(),
            gains: AlignedBuffer::zeros(resolution.bin_count.max(BIN_COUNT)),
            taps: Default::default(),
        }
    }

    pub fn reset_state(&mut self) {
        self.first_stage.reset_state();
        self.feature_extractor.reset_state();
        self.inference.reset_state();
        self.startup_guard.reset_state();
        self.speech_power = BandValues::default();
    }

    #[inline(always)]
    pub fn estimate_filter<S: Simd>(&mut self, simd: S, frame: &FrameInput) -> Estimate<'_> {
        self.first_stage.update_estimate(simd, frame.power);
        let extractor = &mut self.feature_extractor;
        extractor.update_features(simd, frame, &self.phase_corrections, &self.first_stage);
        let outputs = self
            .inference
            .run_network(simd, &extractor.features, frame.conditions);
        let output_weight = self.startup_guard.update_weight(
            simd,
            &extractor.band_power,
            &self.first_stage.log_snr,
        );

        let mut band_gains = BandValues::default();
        for chunk in 0..BAND_CHUNK_COUNT {
            let correction = gather_output(simd, outputs, chunk, LOG_SNR_OUTPUT);
            let log_snr = correction.mul_add(
                2.0 * output_weight,
                self.first_stage.log_snr[chunk].load(simd),
            );
            band_gains[chunk].store(frame.gain_rule.compute_gain_from_log2_snr(
                &mut self.speech_power[chunk],
                extractor.band_power[chunk].load(simd) + MIN_POWER,
                log_snr * LOG2_E,
            ));
        }
        bands::expand_bands_to_bins(&band_gains, extractor.bin_count, &mut self.gains);
        for (chunk, taps) in self.taps.iter_mut().enumerate() {
            compute_taps(
                simd,
                outputs,
                output_weight,
                chunk,
                &self.phase_corrections[chunk],
                taps,
            );
        }

        let voice_sum: f32 = outputs[..FILTER_BIN_COUNT]
            .iter()
            .map(|band| band[VOICE_OUTPUT])
            .sum();
        let voice_logit = 4.0 * voice_sum / FILTER_BIN_COUNT as f32;
        let filtered_chunk_count = (extractor.bin_count / LANES).min(FILTER_CHUNK_COUNT);
        Estimate {
            filter: SpectralFilter::Complex {
                gains: &self.gains,
                taps: &self.taps[..filtered_chunk_count],
            },
            voice_probability: 1.0 / (1.0 + (-voice_logit).exp()),
        }
    }
}

/// Collects one output from a chunk of bands.
#[inline(always)]
fn gather_output<S: Simd>(simd: S, outputs: &BandOutputs, chunk: usize, index: usize) -> Vector<S> {
    let mut values = [0.0; LANES];
    for (value, band) in values.iter_mut().zip(&outputs[chunk * LANES..][..LANES]) {
        *value = band[index];
    }
    Vector::load_array(simd, values)
}

#[inline(always)]
fn compute_taps<S: Simd>(
    simd: S,
    outputs: &BandOutputs,
    output_weight: f32,
    chunk: usize,
    corrections: &PhaseCorrections,
    taps: &mut PrefilterTaps,
) {
    let [current_tap, other_taps @ ..] = taps;
    current_tap.re.0 = [1.0; LANES];
    current_tap
        .im
        .store(tanh(gather_output(simd, outputs, chunk, FIRST_TAP_OUTPUT) * 0.5) * output_weight);
    for (index, (tap, correction)) in other_taps.iter_mut().zip(corrections).enumerate() {
        let re_output = FIRST_TAP_OUTPUT + 1 + 2 * index;
        let weight = ComplexVector {
            re: tanh(gather_output(simd, outputs, chunk, re_output) * 0.5) * output_weight,
            im: tanh(gather_output(simd, outputs, chunk, re_output + 1) * 0.5) * output_weight,
        };
        let corrected = weight.mul_add(correction.load(simd), ComplexChunk::default().load(simd));
        tap.re.store(corrected.re);
        tap.im.store(corrected.im);
    }
}
