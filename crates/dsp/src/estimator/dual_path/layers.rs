//! The residual layers. Each reads the normalized activations and adds its result to them.

use fearless_simd::prelude::*;

use crate::layers::{GateFunctions, QuantizedRows, update_gru_state};
use crate::model::dual_path::{
    CHANNEL_COUNT, FULLBAND_CHANNEL_COUNT, FULLBAND_GROUP_COUNT, FULLBAND_SIZE, FrequencyMixer,
    FullbandGru, GRU_PROJECTION_SIZE, SUBBAND_COUNT, TimeGru,
};
use crate::simd::{AlignedBuffer, AlignedChunk, LANES, Vector, sigmoid, silu, splat, tanh};

pub(super) const ROW_CHUNKS: usize = CHANNEL_COUNT / LANES;
const PROJECTION_CHUNKS: usize = GRU_PROJECTION_SIZE / LANES;
/// Sub-bands per pass of a time GRU, so that its projections stay in the L1 cache.
const GRU_BATCH_ROWS: usize = 8;
/// Output sub-bands that the mixer accumulates in registers together.
const MIXING_TILE_ROWS: usize = 4;

/// One sub-band's channels.
pub(super) type Row = [AlignedChunk; ROW_CHUNKS];
pub(super) type Activations = [Row; SUBBAND_COUNT];
pub(super) type FullbandState = [Row; FULLBAND_GROUP_COUNT];

/// Scratch memory that the layers share.
pub(super) struct Workspace {
    pub quantized: QuantizedRows,
    /// Each has room for two rows per sub-band.
    pub first: AlignedBuffer,
    pub second: AlignedBuffer,
}

impl Workspace {
    pub fn new() -> Self {
        Self {
            quantized: QuantizedRows::new(SUBBAND_COUNT, 3 * CHANNEL_COUNT),
            first: AlignedBuffer::zeros(SUBBAND_COUNT * 2 * CHANNEL_COUNT),
            second: AlignedBuffer::zeros(SUBBAND_COUNT * 2 * CHANNEL_COUNT),
        }
    }
}

struct LogisticGates;

impl GateFunctions for LogisticGates {
    #[inline(always)]
    fn compute_gate<S: Simd>(x: Vector<S>) -> Vector<S> {
        sigmoid(x)
    }

    #[inline(always)]
    fn compute_candidate<S: Simd>(x: Vector<S>) -> Vector<S> {
        tanh(x)
    }
}

#[inline(always)]
pub(super) fn flatten_rows(rows: &[Row]) -> &[f32] {
    bytemuck::cast_slice(rows)
}

/// One GRU step for each sub-band.
#[inline(always)]
pub(super) fn apply_time_gru<S: Simd>(
    simd: S,
    weights: &TimeGru,
    state: &mut Activations,
    activations: &mut Activations,
    workspace: &mut Workspace,
) {
    let Workspace {
        quantized,
        first: input_projections,
        second: hidden_projections,
    } = workspace;
    let output_scales = &weights.output_scale[..ROW_CHUNKS];
    let state_batches = state.as_chunks_mut::<GRU_BATCH_ROWS>().0;
    for (rows, hidden_rows) in activations
        .as_chunks_mut::<GRU_BATCH_ROWS>()
        .0
        .iter_mut()
        .zip(state_batches)
    {
        quantized.quantize_normalized_rows::<S, CHANNEL_COUNT>(simd, flatten_rows(rows));
        weights
            .input
            .compute_output(simd, quantized, input_projections);
        quantized.quantize_rows::<S, CHANNEL_COUNT>(simd, flatten_rows(hidden_rows), CHANNEL_COUNT);
        weights
            .hidden
            .compute_output(simd, quantized, hidden_projections);
        for (index, (row, hidden)) in rows.iter_mut().zip(hidden_rows).enumerate() {
            let start = index * PROJECTION_CHUNKS;
            update_gru_state::<S, LogisticGates>(
                simd,
                &mut input_projections[start..],
                &hidden_projections[start..],
                hidden,
            );
            for chunk in 0..ROW_CHUNKS {
                row[chunk].store(
                    hidden[chunk]
                        .load(simd)
                        .mul_add(output_scales[chunk].load(simd), row[chunk].load(simd)),
                );
            }
        }
    }
}

/// A gated MLP whose values are mixed across the sub-bands, by one matrix for each chunk of channels.
#[inline(always)]
pub(super) fn apply_frequency_mixer<S: Simd>(
    simd: S,
    weights: &FrequencyMixer,
    activations: &mut Activations,
    workspace: &mut Workspace,
) {
    let Workspace {
        quantized,
        first,
        second,
    } = workspace;
    quantized.quantize_normalized_rows::<S, CHANNEL_COUNT>(simd, flatten_rows(activations));
    weights.input.compute_output(simd, quantized, first);

    let gates_and_values: &[[Row; 2]] = &bytemuck::cast_slice(first)[..SUBBAND_COUNT];
    let gated: &mut [Row] = &mut bytemuck::cast_slice_mut(second)[..SUBBAND_COUNT];
    let matrices: &[[[f32; SUBBAND_COUNT]; SUBBAND_COUNT]] = bytemuck::cast_slice(&weights.mixing);
    for (group, matrix) in matrices[..ROW_CHUNKS].iter().enumerate() {
        for (tile, matrix_rows) in matrix.as_chunks::<MIXING_TILE_ROWS>().0.iter().enumerate() {
            let mut sums = [splat(simd, 0.0); MIXING_TILE_ROWS];
            for (source, [_, values]) in gates_and_values.iter().enumerate() {
                let value = values[group].load(simd);
                for (sum, matrix_row) in sums.iter_mut().zip(matrix_rows) {
                    *sum = value.mul_add(matrix_row[source], *sum);
                }
            }
            for (offset, sum) in sums.into_iter().enumerate() {
                gated[tile * MIXING_TILE_ROWS + offset][group].store(sum);
            }
        }
    }
    for (row, [gates, _]) in gated.iter_mut().zip(gates_and_values) {
        for (value, gate) in row.iter_mut().zip(gates) {
            value.store(value.load(simd) * silu(gate.load(simd)));
        }
    }

    quantized.quantize_rows::<S, CHANNEL_COUNT>(simd, flatten_rows(gated), CHANNEL_COUNT);
    weights.output.compute_output(simd, quantized, first);
    for (chunk, update) in activations.as_flattened_mut().iter_mut().zip(first.iter()) {
        chunk.store(chunk.load(simd) + update.load(simd));
    }
}

/// One step of a GRU that reads a few channels of every sub-band.
#[inline(always)]
pub(super) fn apply_fullband_gru<S: Simd>(
    simd: S,
    weights: &FullbandGru,
    state: &mut FullbandState,
    activations: &mut Activations,
    workspace: &mut Workspace,
) {
    let Workspace {
        quantized,
        first,
        second,
    } = workspace;
    quantized.quantize_normalized_rows::<S, CHANNEL_COUNT>(simd, flatten_rows(activations));
    weights.compress.compute_output(simd, quantized, first);
    let compressed = &mut second.floats_mut()[..FULLBAND_SIZE];
    for (channels, padded) in compressed
        .as_chunks_mut::<FULLBAND_CHANNEL_COUNT>()
        .0
        .iter_mut()
        .zip(first.iter())
    {
        channels.copy_from_slice(&padded.0[..FULLBAND_CHANNEL_COUNT]);
    }
    quantized.quantize_normalized_rows::<S, FULLBAND_SIZE>(simd, compressed);
    weights.input.compute_output(simd, quantized, first);

    for (group, hidden) in state.iter_mut().enumerate() {
        quantized.quantize_rows::<S, CHANNEL_COUNT>(
            simd,
            bytemuck::cast_slice(hidden),
            CHANNEL_COUNT,
        );
        weights.hidden[group].compute_output(simd, quantized, second);
        update_gru_state::<S, LogisticGates>(
            simd,
            &mut first[group * PROJECTION_CHUNKS..],
            second,
            hidden,
        );
    }

    quantized.quantize_rows::<S, FULLBAND_SIZE>(simd, flatten_rows(state), FULLBAND_SIZE);
    weights.output.compute_output(simd, quantized, first);
    let expansion: &[Row] = &bytemuck::cast_slice(&weights.expand)[..FULLBAND_CHANNEL_COUNT];
    for (row, channels) in activations
        .iter_mut()
        .zip(first.floats().as_chunks::<FULLBAND_CHANNEL_COUNT>().0)
    {
        for (index, chunk) in row.iter_mut().enumerate() {
            let mut sum = chunk.load(simd);
            for (weight_row, channel) in expansion.iter().zip(channels) {
                sum = weight_row[index].load(simd).mul_add(*channel, sum);
            }
            chunk.store(sum);
        }
    }
}
