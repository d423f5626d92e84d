//! The cell of a gated recurrent unit (Cho et al., 2014).

use fearless_simd::prelude::*;

use crate::simd::{AlignedChunk, Vector};

/// The nonlinearities that a network was trained with.
pub(crate) trait GateFunctions {
    fn compute_gate<S: Simd>(x: Vector<S>) -> Vector<S>;
    fn compute_candidate<S: Simd>(x: Vector<S>) -> Vector<S>;
}

/// One step of one GRU. Each projection holds the reset gate's chunks, then the update gate's, then
/// the candidate's. The gates overwrite their part of `input_projection`.
#[inline(always)]
pub(crate) fn update_gru_state<S: Simd, F: GateFunctions>(
    simd: S,
    input_projection: &mut [AlignedChunk],
    hidden_projection: &[AlignedChunk],
    hidden: &mut [AlignedChunk],
) {
    let chunk_count = hidden.len();
    let (gates, candidate_inputs) =
        input_projection[..3 * chunk_count].split_at_mut(2 * chunk_count);
    let (gate_projections, candidate_projections) =
        hidden_projection[..3 * chunk_count].split_at(2 * chunk_count);
    for (gate, projection) in gates.iter_mut().zip(gate_projections) {
        gate.store(F::compute_gate(gate.load(simd) + projection.load(simd)));
    }
    for index in 0..chunk_count {
        let reset_gate = gates[index].load(simd);
        let update_gate = gates[chunk_count + index].load(simd);
        let activation = reset_gate.mul_add(
            candidate_projections[index].load(simd),
            candidate_inputs[index].load(simd),
        );
        let candidate = F::compute_candidate(activation);
        hidden[index].store(update_gate.mul_add(hidden[index].load(simd) - candidate, candidate));
    }
}
