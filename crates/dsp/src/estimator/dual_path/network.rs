//! The forward pass: an encoder, three blocks of a time GRU and a frequency mixer, and a decoder.
//!
//! `training/trainer/models/dual_path.py` is the same function in floating point.

use std::sync::Arc;

use bytemuck::Zeroable;
use fearless_simd::prelude::*;

use super::features::Features;
use super::layers::{
    Activations, FullbandState, ROW_CHUNKS, Row, Workspace, apply_frequency_mixer,
    apply_fullband_gru, apply_time_gru, flatten_rows,
};
use crate::layers::QuantizedRows;
use crate::model::dual_path::{
    BAND_COUNT, BLOCK_COUNT, CHANNEL_COUNT, DualPathNetwork, EMBEDDING_INPUT_COUNT,
    OUTPUTS_PER_BAND, SUBBAND_COUNT,
};
use crate::settings::Conditions;
use crate::simd::{AlignedChunk, compute_sum_of_squares, silu};

/// The recurrent state and the activations of one stream.
pub(super) struct InferenceState {
    network: Arc<DualPathNetwork>,
    time_states: [Activations; BLOCK_COUNT],
    fullband_state: FullbandState,
    /// The embedding, with a row of zeros at each end.
    padded_embedding: [Row; SUBBAND_COUNT + 2],
    encoded: Activations,
    activations: Activations,
    workspace: Workspace,
}

impl InferenceState {
    pub fn new(network: Arc<DualPathNetwork>) -> Self {
        Self {
            network,
            time_states: Zeroable::zeroed(),
            fullband_state: Zeroable::zeroed(),
            padded_embedding: Zeroable::zeroed(),
            encoded: Zeroable::zeroed(),
            activations: Zeroable::zeroed(),
            workspace: Workspace::new(),
        }
    }

    pub fn reset_state(&mut self) {
        bytemuck::write_zeroes(&mut self.time_states);
        bytemuck::write_zeroes(&mut self.fullband_state);
    }

    /// Returns the outputs of each band.
    #[inline(always)]
    pub fn run_network<S: Simd>(
        &mut self,
        simd: S,
        features: &Features,
        conditions: Conditions,
    ) -> &[[f32; OUTPUTS_PER_BAND]] {
        self.encode_features(simd, features);
        let network = &*self.network;
        let activations = &mut self.activations;
        let workspace = &mut self.workspace;
        for (index, (block, state)) in network.blocks.iter().zip(&mut self.time_states).enumerate()
        {
            if conditions.dereverb {
                add_bias(simd, &block.dereverb_bias, activations);
            }
            if conditions.isolate_voice {
                add_bias(simd, &block.isolate_voice_bias, activations);
            }
            apply_time_gru(simd, &block.time_gru, state, activations, workspace);
            apply_frequency_mixer(simd, &block.mixer, activations, workspace);
            if index == 0 {
                apply_fullband_gru(
                    simd,
                    &network.fullband_gru,
                    &mut self.fullband_state,
                    activations,
                    workspace,
                );
            }
        }
        self.decode_activations(simd)
    }

    /// Embeds each sub-band's features, and convolves over three adjacent sub-bands.
    #[inline(always)]
    fn encode_features<S: Simd>(&mut self, simd: S, features: &Features) {
        let network = &*self.network;
        let quantized = &mut self.workspace.quantized;
        quantized.quantize_rows::<S, EMBEDDING_INPUT_COUNT>(
            simd,
            features.as_flattened(),
            EMBEDDING_INPUT_COUNT / 2,
        );
        let embedding = self.padded_embedding[1..=SUBBAND_COUNT].as_flattened_mut();
        network.embedding.compute_output(simd, quantized, embedding);
        for (chunk, bias) in embedding.iter_mut().zip(network.position_bias.iter()) {
            chunk.store(silu(chunk.load(simd) + bias.load(simd)));
        }

        quantized.quantize_rows::<S, { 3 * CHANNEL_COUNT }>(
            simd,
            flatten_rows(&self.padded_embedding),
            CHANNEL_COUNT,
        );
        let encoded = self.encoded.as_flattened_mut();
        network.convolution.compute_output(simd, quantized, encoded);
        for (chunk, embedding) in encoded
            .iter_mut()
            .zip(self.padded_embedding[1..].as_flattened())
        {
            chunk.store(embedding.load(simd) + silu(chunk.load(simd)));
        }
        self.activations = self.encoded;
    }

    /// A gated layer on the normalized activations and the encoder's output, then the head.
    #[inline(always)]
    fn decode_activations<S: Simd>(&mut self, simd: S) -> &[[f32; OUTPUTS_PER_BAND]] {
        let Workspace {
            quantized,
            first,
            second,
        } = &mut self.workspace;
        let inputs: &mut [[Row; 2]] = bytemuck::cast_slice_mut(first);
        for (input, (row, encoded)) in inputs
            .iter_mut()
            .zip(self.activations.iter().zip(&self.encoded))
        {
            let mean_square =
                compute_sum_of_squares(simd, bytemuck::cast_slice(row)) / CHANNEL_COUNT as f32;
            let inverse_rms = QuantizedRows::compute_inverse_rms(mean_square);
            for (normalized, chunk) in input[0].iter_mut().zip(row) {
                normalized.store(chunk.load(simd) * inverse_rms);
            }
            input[1] = *encoded;
        }
        quantized.quantize_rows::<S, { 2 * CHANNEL_COUNT }>(
            simd,
            first.floats(),
            2 * CHANNEL_COUNT,
        );
        self.network.decoder.compute_output(simd, quantized, second);

        let gates_and_values: &[[Row; 2]] = bytemuck::cast_slice(second);
        for (row, [gates, values]) in self.activations.iter_mut().zip(gates_and_values) {
            for chunk in 0..ROW_CHUNKS {
                row[chunk].store(silu(gates[chunk].load(simd)) * values[chunk].load(simd));
            }
        }
        quantized.quantize_rows::<S, CHANNEL_COUNT>(
            simd,
            flatten_rows(&self.activations),
            CHANNEL_COUNT,
        );
        self.network.head.compute_output(simd, quantized, first);
        &first.floats().as_chunks().0[..BAND_COUNT]
    }
}

#[inline(always)]
fn add_bias<S: Simd>(simd: S, bias: &[AlignedChunk], activations: &mut Activations) {
    for row in activations {
        for (chunk, bias) in row.iter_mut().zip(bias) {
            chunk.store(chunk.load(simd) + bias.load(simd));
        }
    }
}
