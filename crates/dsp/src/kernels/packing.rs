//! The layout of weights in memory, and the ranges that keep 16-bit partial sums exact.

use super::CHUNK_LENGTH;

/// How a matrix's inputs are quantized.
///
/// Kernels without a dot product instruction accumulate a block of inputs in two 16-bit sums per
/// output: one for inputs 0, 1, 4, 5, ... and one for inputs 2, 3, 6, 7, ....
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputRange {
    /// Inputs are within ±63. A block has 8 inputs, so a 16-bit sum holds four products.
    SevenBit,
    /// Inputs are within ±127, and a block of 64 has a Euclidean norm of at most
    /// [`Self::MAX_INPUT_NORM`]. The 32 weights of each 16-bit sum have a norm of at most
    /// [`Self::MAX_WEIGHT_NORM`]. By the Cauchy-Schwarz inequality the complete sum fits, and
    /// intermediate overflows cancel. That halves the instructions on AVX2.
    BoundedNorm,
}

impl InputRange {
    pub const MAX_WEIGHT: u8 = 63;
    pub const BLOCK_LENGTH: usize = 64;
    pub const MAX_INPUT_NORM: i32 = 200;
    pub const MAX_WEIGHT_NORM: i32 = i16::MAX as i32 / Self::MAX_INPUT_NORM;

    /// The byte that stands for zero.
    pub const fn zero_point(self) -> i32 {
        match self {
            Self::SevenBit => 64,
            Self::BoundedNorm => 128,
        }
    }

    /// Whether every kernel is exact for one output's `weights`.
    pub fn admits_weights(self, weights: &[i8]) -> bool {
        let is_norm_bounded = |block: &[i8]| {
            sum_by_lane(block, |weight| weight * weight)
                .iter()
                .all(|sum| *sum <= Self::MAX_WEIGHT_NORM.pow(2))
        };
        let max_magnitude = weights
            .iter()
            .fold(0, |max, weight| weight.unsigned_abs().max(max));
        max_magnitude <= Self::MAX_WEIGHT
            && (self == Self::SevenBit || weights.chunks(Self::BLOCK_LENGTH).all(is_norm_bounded))
    }
}

/// Sums `term` over the weights of each of an output's two 16-bit lanes.
fn sum_by_lane(weights: &[i8], term: impl Fn(i32) -> i32) -> [i32; 2] {
    let mut sums = [0; 2];
    for quad in weights.as_chunks::<4>().0 {
        let terms = quad.map(|weight| term(weight.into()));
        sums[0] += terms[0] + terms[1];
        sums[1] += terms[2] + terms[3];
    }
    sums
}

/// A matrix before packing. Value = weight * the output's scale.
#[derive(Clone, Copy)]
pub struct QuantizedMatrix<'a> {
    /// A positive multiple of [`CHUNK_LENGTH`].
    pub input_count: usize,
    /// One output's weights after another's.
    pub weights: &'a [i8],
    pub scales: &'a [f32],
    pub biases: &'a [f32],
}

/// Four consecutive weights of each of 16 outputs.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C, align(64))]
pub(super) struct WeightQuads(pub [[i8; 4]; CHUNK_LENGTH]);

/// Two 16-bit sums for each of 16 outputs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C, align(64))]
pub(super) struct NarrowSums(pub [i16; 2 * CHUNK_LENGTH]);

/// The constants of 16 outputs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C, align(64))]
pub(super) struct OutputConstants {
    pub weight_sums: [i32; CHUNK_LENGTH],
    pub scales: [f32; CHUNK_LENGTH],
    pub biases: [f32; CHUNK_LENGTH],
}

#[derive(Debug, PartialEq)]
pub struct PackedMatrix {
    pub(super) input_range: InputRange,
    pub(super) input_chunk_count: usize,
    /// By output chunk, then by input chunk.
    pub(super) weights: Box<[[WeightQuads; 4]]>,
    /// By output chunk, then by block of 64 inputs: the start values that cancel the zero point.
    pub(super) zero_point_corrections: Box<[NarrowSums]>,
    pub(super) constants: Box<[OutputConstants]>,
}

impl PackedMatrix {
    /// The weights must satisfy [`InputRange::admits_weights`]. Outputs are padded to whole chunks.
    pub fn new(matrix: QuantizedMatrix, input_range: InputRange) -> Self {
        let input_chunk_count = matrix.input_count / CHUNK_LENGTH;
        let output_chunk_count = matrix.scales.len().div_ceil(CHUNK_LENGTH);
        let block_count = matrix.input_count.div_ceil(InputRange::BLOCK_LENGTH);
        let zero_weights = [WeightQuads([[0; 4]; CHUNK_LENGTH]); 4];
        let mut weights = vec![zero_weights; output_chunk_count * input_chunk_count];
        let mut corrections = vec![NarrowSums::default(); output_chunk_count * block_count];
        let mut constants = vec![OutputConstants::default(); output_chunk_count];

        for (output, row) in matrix.weights.chunks_exact(matrix.input_count).enumerate() {
            let chunk = output / CHUNK_LENGTH;
            let lane = output % CHUNK_LENGTH;
            let packed_row = weights[chunk * input_chunk_count..].as_flattened_mut();
            for (packed, quad) in packed_row.iter_mut().zip(row.as_chunks().0) {
                packed.0[lane] = *quad;
            }
            for (block, block_weights) in row.chunks(InputRange::BLOCK_LENGTH).enumerate() {
                let sums = sum_by_lane(block_weights, |weight| weight);
                // The cast wraps, as the kernels' sums do.
                corrections[chunk * block_count + block].0.as_chunks_mut().0[lane] =
                    sums.map(|sum| (-input_range.zero_point() * sum) as i16);
                constants[chunk].weight_sums[lane] += sums[0] + sums[1];
            }
            constants[chunk].scales[lane] = matrix.scales[output];
            constants[chunk].biases[lane] = matrix.biases[output];
        }
        Self {
            input_range,
            input_chunk_count,
            weights: weights.into(),
            zero_point_corrections: corrections.into(),
            constants: constants.into(),
        }
    }

    pub fn output_chunk_count(&self) -> usize {
        self.constants.len()
    }
}
