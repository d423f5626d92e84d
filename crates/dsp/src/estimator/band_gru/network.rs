//! The forward pass: a linear layer, residual GRUs, and an output layer that weights each band's
//! own features.

use std::f32::consts::LOG2_E;
use std::sync::Arc;

use fearless_simd::prelude::*;

use super::features::Features;
use crate::layers::{GateFunctions, QuantizedRows, update_gru_state};
use crate::model::BandGruNetwork;
use crate::model::band_gru::{BAND_CHUNK_COUNT, BandValues, FEATURE_COUNT, TAP_COUNT};
use crate::simd::{AlignedBuffer, AlignedChunk, LANES, Vector, exp2, splat};

struct GruState {
    hidden: AlignedBuffer,
    hidden_projection: AlignedBuffer,
}

/// The recurrent state and the activations of one stream.
pub(crate) struct InferenceState {
    network: Arc<BandGruNetwork>,
    gru_states: Box<[GruState]>,
    /// Whether each `hidden_projection` was computed from the current `hidden`.
    is_projection_current: bool,
    previous_features: Features,
    quantized: QuantizedRows,
    residual: AlignedBuffer,
    input_projection: AlignedBuffer,
    output: AlignedBuffer,
}

impl InferenceState {
    pub fn new(network: Arc<BandGruNetwork>) -> Self {
        let hidden_size = network.hidden_size();
        let gru_states = network.grus.iter().map(|gru| GruState {
            hidden: AlignedBuffer::zeros(hidden_size),
            hidden_projection: gru.hidden.allocate_output(),
        });
        Self {
            gru_states: gru_states.collect(),
            is_projection_current: false,
            previous_features: Features::default(),
            quantized: QuantizedRows::new(1, hidden_size.max(FEATURE_COUNT)),
            residual: network.input.allocate_output(),
            input_projection: network.grus[0].input.allocate_output(),
            output: network.output.allocate_output(),
            network,
        }
    }

    pub fn reset_state(&mut self) {
        for state in &mut self.gru_states {
            state.hidden.fill_zeros();
        }
        self.previous_features = Features::default();
        self.is_projection_current = false;
    }

    /// Writes ln ξ for each band, and returns the voice logit.
    #[inline(always)]
    pub fn run_network<S: Simd>(
        &mut self,
        simd: S,
        features: &Features,
        log_snr: &mut BandValues,
    ) -> f32 {
        let network = &*self.network;
        let chunk_count = network.hidden_size() / LANES;
        self.quantized
            .quantize_to_seven_bits(simd, bytemuck::cast_slice(std::slice::from_ref(features)));
        network
            .input
            .compute_output(simd, &self.quantized, &mut self.residual);
        let residual = &mut self.residual[..chunk_count];
        for chunk in &mut *residual {
            chunk.store(chunk.load(simd).max(0.0));
        }

        // The weights barely fit in a small L2 cache. Every second frame therefore also computes the
        // next frame's hidden projection, while its weights are cached.
        let computes_projections = !self.is_projection_current;
        for (gru, state) in network.grus.iter().zip(&mut self.gru_states) {
            self.quantized.quantize_to_seven_bits(simd, residual);
            gru.input
                .compute_output(simd, &self.quantized, &mut self.input_projection);
            if computes_projections {
                self.quantized.quantize_to_seven_bits(simd, &state.hidden);
                gru.hidden
                    .compute_output(simd, &self.quantized, &mut state.hidden_projection);
            }
            update_gru_state::<S, SteepGates>(
                simd,
                &mut self.input_projection,
                &state.hidden_projection,
                &mut state.hidden,
            );
            for (chunk, hidden) in residual.iter_mut().zip(state.hidden.iter()) {
                chunk.store(chunk.load(simd) + hidden.load(simd));
            }
            if computes_projections {
                self.quantized.quantize_to_seven_bits(simd, &state.hidden);
                gru.hidden
                    .compute_output(simd, &self.quantized, &mut state.hidden_projection);
            }
        }
        self.is_projection_current = computes_projections;

        self.quantized.quantize_to_seven_bits(simd, residual);
        network
            .output
            .compute_output(simd, &self.quantized, &mut self.output);
        combine_band_features(
            simd,
            &self.output,
            &network.taps,
            features,
            &self.previous_features,
            log_snr,
        );
        self.previous_features = *features;
        self.output[3 * BAND_CHUNK_COUNT].0[0]
    }
}

/// The gates are sigmoid(2x) = (1 + tanh x) / 2.
struct SteepGates;

impl GateFunctions for SteepGates {
    #[inline(always)]
    fn compute_gate<S: Simd>(x: Vector<S>) -> Vector<S> {
        splat(x.simd, 1.0) / (exp2(x * (-2.0 * LOG2_E)) + 1.0)
    }

    #[inline(always)]
    fn compute_candidate<S: Simd>(x: Vector<S>) -> Vector<S> {
        Self::compute_gate(x).mul_sub(2.0, 1.0)
    }
}

/// The GRUs are too narrow to represent every harmonic. For each band they output a base value, a
/// weight for its posterior SNR and a weight for its contrast with the adjacent bands.
#[inline(always)]
fn combine_band_features<S: Simd>(
    simd: S,
    output: &[AlignedChunk],
    taps: &[BandValues; TAP_COUNT],
    current: &Features,
    previous: &Features,
    log_snr: &mut BandValues,
) {
    for index in 0..BAND_CHUNK_COUNT {
        let power = current.relative_power[index].load(simd);
        let previous_power = previous.relative_power[index].load(simd);
        let contrast = power * 2.0 - sum_adjacent_bands(simd, &current.relative_power, index);
        let previous_contrast =
            previous_power * 2.0 - sum_adjacent_bands(simd, &previous.relative_power, index);
        let snr_weight = output[BAND_CHUNK_COUNT + index].load(simd) + 1.0;
        let contrast_weight = output[2 * BAND_CHUNK_COUNT + index].load(simd) + 0.5;
        let mut sum = output[index].load(simd) * 2.0
            + snr_weight * current.posterior_snr[index].load(simd)
            + contrast_weight * previous_contrast.mul_add(0.5, contrast);
        let tap_inputs = [
            power,
            previous_power,
            previous.posterior_snr[index].load(simd),
            previous_contrast,
            sum_adjacent_bands(simd, &current.posterior_snr, index),
        ];
        for (tap, input) in taps.iter().zip(tap_inputs) {
            sum = tap[index].load(simd).mul_add(input, sum);
        }
        log_snr[index].store(sum);
    }
}

/// Adds the band below to the band above, for the chunk of bands at `index`.
#[inline(always)]
fn sum_adjacent_bands<S: Simd>(simd: S, bands: &BandValues, index: usize) -> Vector<S> {
    let zero = splat(simd, 0.0);
    let center = bands[index].load(simd);
    let below = if index > 0 {
        bands[index - 1].load(simd)
    } else {
        zero
    };
    let above = if index + 1 < BAND_CHUNK_COUNT {
        bands[index + 1].load(simd)
    } else {
        zero
    };
    below.slide::<{ LANES - 1 }>(center) + center.slide::<1>(above)
}
