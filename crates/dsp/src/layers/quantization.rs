//! Quantizes a layer's input to bytes, with a step size for each row.

use fearless_simd::{i16x16, i32x16, prelude::*, u8x16};

use crate::kernels::{InputRange, InputRows};
use crate::simd::{AlignedChunk, LANES, ROUNDING_BIAS, Vector, splat};

/// Rounding adds up to 0.5 to each of a block's 64 values, and so up to 4 to its norm.
const UNROUNDED_MAX_NORM: f32 = InputRange::MAX_INPUT_NORM as f32 - 4.01;
/// The lower limit avoids a division by zero, and the upper keeps the products finite.
const MIN_STEP: f32 = 1e-6;
const MAX_STEP: f32 = 1e12;
const RMS_EPSILON: f32 = 1e-4;

pub(crate) struct QuantizedRows {
    chunks: Box<[[u8; LANES]]>,
    steps: Box<[f32]>,
    /// Each row's mean square, for the rows that `quantize_rows` last read.
    mean_squares: Box<[f32]>,
    row_count: usize,
}

impl QuantizedRows {
    pub fn new(max_row_count: usize, max_row_length: usize) -> Self {
        Self {
            chunks: vec![[0; LANES]; max_row_count * max_row_length / LANES].into(),
            steps: vec![0.0; max_row_count].into(),
            mean_squares: vec![0.0; max_row_count].into(),
            row_count: 0,
        }
    }

    #[inline(always)]
    pub(super) fn rows(&self) -> InputRows<'_> {
        InputRows {
            chunks: &self.chunks,
            steps: &self.steps[..self.row_count],
        }
    }

    /// Quantizes one row to [`InputRange::SevenBit`].
    #[inline(always)]
    pub fn quantize_to_seven_bits<S: Simd>(&mut self, simd: S, values: &[AlignedChunk]) {
        let mut max_magnitude = splat(simd, 1e-3);
        for chunk in values {
            max_magnitude = max_magnitude.max(chunk.load(simd).abs());
        }
        self.row_count = 1;
        self.steps[0] = max_magnitude.reduce_max() / 63.0;
        let inverse_step = 1.0 / self.steps[0];
        for (bytes, chunk) in self.chunks.iter_mut().zip(values) {
            *bytes = round_to_bytes(chunk.load(simd), inverse_step, InputRange::SevenBit);
        }
    }

    /// Quantizes to [`InputRange::BoundedNorm`] the rows of `LENGTH` values that start at each
    /// multiple of `stride`. Rows may overlap.
    #[inline(always)]
    pub fn quantize_rows<S: Simd, const LENGTH: usize>(
        &mut self,
        simd: S,
        values: &[f32],
        stride: usize,
    ) {
        self.row_count = (values.len() - LENGTH) / stride + 1;
        // Two passes let the reductions of different rows overlap in the processor.
        for index in 0..self.row_count {
            let mut max_magnitude = splat(simd, 0.0);
            let mut max_block_energy = 0f32;
            let mut energy = 0.0;
            for block in values[index * stride..][..LENGTH].chunks(InputRange::BLOCK_LENGTH) {
                let mut squares = splat(simd, 0.0);
                for chunk in block.as_chunks().0 {
                    let vector = Vector::load_array(simd, *chunk);
                    squares = vector.mul_add(vector, squares);
                    max_magnitude = max_magnitude.max(vector.abs());
                }
                let block_energy = squares.reduce_sum();
                max_block_energy = max_block_energy.max(block_energy);
                energy += block_energy;
            }
            let norm_step = max_block_energy.sqrt() * (1.0 / UNROUNDED_MAX_NORM);
            let magnitude_step = max_magnitude.reduce_max() * (1.0 / 127.0);
            self.steps[index] = norm_step.max(magnitude_step).clamp(MIN_STEP, MAX_STEP);
            self.mean_squares[index] = energy * (1.0 / LENGTH as f32);
        }
        let byte_rows = self.chunks.chunks_exact_mut(LENGTH / LANES);
        for (index, byte_row) in byte_rows.take(self.row_count).enumerate() {
            let inverse_step = 1.0 / self.steps[index];
            let row = values[index * stride..][..LENGTH].as_chunks().0;
            for (bytes, chunk) in byte_row.iter_mut().zip(row) {
                *bytes = round_to_bytes(
                    Vector::load_array(simd, *chunk),
                    inverse_step,
                    InputRange::BoundedNorm,
                );
            }
        }
    }

    /// [`Self::quantize_rows`] on consecutive rows, each divided by its root mean square.
    #[inline(always)]
    pub fn quantize_normalized_rows<S: Simd, const LENGTH: usize>(
        &mut self,
        simd: S,
        values: &[f32],
    ) {
        self.quantize_rows::<S, LENGTH>(simd, values, LENGTH);
        for (step, mean_square) in self.steps[..self.row_count]
            .iter_mut()
            .zip(&self.mean_squares)
        {
            *step *= Self::compute_inverse_rms(*mean_square);
        }
    }

    #[inline(always)]
    pub fn compute_inverse_rms(mean_square: f32) -> f32 {
        1.0 / (mean_square + RMS_EPSILON).sqrt()
    }
}

#[inline(always)]
fn round_to_bytes<S: Simd>(values: Vector<S>, inverse_step: f32, range: InputRange) -> [u8; LANES] {
    let rounded: i32x16<S> = values.mul_add(inverse_step, ROUNDING_BIAS).bitcast();
    let (low, high) = (rounded - ROUNDING_BIAS.to_bits() as i32).split();
    let narrowed: i16x16<S> = low.saturating_narrow(high);
    let (low, high) = narrowed.split();
    let bytes: u8x16<S> = low.saturating_narrow(high).bitcast();
    (bytes + range.zero_point() as u8).into()
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(wienerdenoise_testkit::create_seeded_config(64))]

        #[test]
        fn quantized_rows_obey_the_norm_bound_and_are_within_half_a_step(
            values in proptest::collection::vec(-1f32..1.0, 80),
            exponent in 1..40,
            scale in 1e-3f32..1e3,
        ) {
            // A high exponent leaves a few large values.
            let values: Vec<f32> = values.iter().map(|value| scale * value.powi(exponent)).collect();
            let mut quantized = QuantizedRows::new(1, 80);
            dispatch!(Level::new(), simd => quantized.quantize_rows::<_, 80>(simd, &values, 80));
            let integers: Vec<i32> = quantized.chunks.as_flattened().iter().map(|byte| i32::from(*byte) - 128).collect();
            for block in integers.chunks(InputRange::BLOCK_LENGTH) {
                let energy: i32 = block.iter().map(|integer| integer * integer).sum();
                prop_assert!(energy <= InputRange::MAX_INPUT_NORM.pow(2));
            }
            for (integer, value) in integers.iter().zip(values) {
                prop_assert!((*integer as f32 - value / quantized.steps[0]).abs() < 0.501);
            }
        }
    }
}
