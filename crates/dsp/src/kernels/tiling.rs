//! The loops of the matrix product, shared by all instruction sets.
//!
//! A tile is the rows and output chunks whose sums are held in registers together.

use std::array::from_fn;
use std::ops::Range;

use super::InputRange::BoundedNorm;
use super::packing::{NarrowSums, OutputConstants, WeightQuads};
use super::{CHUNK_LENGTH, InputRange, InputRows, PackedMatrix};

type OutputChunk = [f32; CHUNK_LENGTH];

const BLOCK_CHUNKS: usize = InputRange::BLOCK_LENGTH / CHUNK_LENGTH;
/// Output chunks in a tile of one row.
const VECTOR_TILE_CHUNKS: usize = 4;

/// The operations on 16 outputs that an instruction set provides. A value of the implementing
/// type is proof that the processor supports them.
pub(super) trait InnerKernel: Copy {
    /// 16 sums of 32 bits, or 32 sums of 16 bits.
    type Sums: Copy;
    /// Whether `accumulate` works on 16-bit sums, which `end_block` adds to the totals.
    const HAS_NARROW_SUMS: bool = false;
    /// What `accumulate` subtracts from each input byte.
    const INPUT_OFFSET: i32 = 0;

    fn load_sums(self, sums: [i32; CHUNK_LENGTH]) -> Self::Sums;

    /// Adds each output's products with the same four inputs.
    fn accumulate(self, sums: Self::Sums, inputs: [u8; 4], weights: &WeightQuads) -> Self::Sums;

    /// `totals * scales + biases`.
    fn convert_sums(
        self,
        totals: Self::Sums,
        scales: OutputChunk,
        biases: OutputChunk,
    ) -> OutputChunk;

    /// Returns `sums`. Otherwise the compiler regroups the additions of several steps, and runs out
    /// of registers.
    #[inline(always)]
    fn prevent_reassociation(self, sums: Self::Sums) -> Self::Sums {
        sums
    }

    #[inline(always)]
    fn begin_block(self, totals: Self::Sums, _start: &NarrowSums) -> Self::Sums {
        totals
    }

    #[inline(always)]
    fn end_block(self, _totals: Self::Sums, sums: Self::Sums) -> Self::Sums {
        sums
    }
}

/// Multiplies in tiles of `ROWS` rows and `CHUNKS` output chunks, and any other rows one by one.
#[inline(always)]
pub(super) fn multiply<K: InnerKernel, const ROWS: usize, const CHUNKS: usize>(
    kernel: K,
    matrix: &PackedMatrix,
    inputs: InputRows,
    output: &mut [OutputChunk],
) {
    let product = Product {
        kernel,
        matrix,
        inputs,
        input_range: matrix.input_range,
        input_chunk_count: matrix.input_chunk_count,
    };
    let row_count = inputs.steps.len();
    let tiled_row_count = row_count / ROWS * ROWS;
    let tiled_rows = 0..tiled_row_count;
    // Each arm is compiled with constant loop bounds. These are the dual-path network's shapes.
    match (matrix.input_range, matrix.input_chunk_count) {
        (BoundedNorm, 4) => product
            .with_shape(BoundedNorm, 4)
            .multiply_rows::<ROWS, CHUNKS>(tiled_rows, output),
        (BoundedNorm, 8) => product
            .with_shape(BoundedNorm, 8)
            .multiply_rows::<ROWS, CHUNKS>(tiled_rows, output),
        (BoundedNorm, 12) => product
            .with_shape(BoundedNorm, 12)
            .multiply_rows::<ROWS, CHUNKS>(tiled_rows, output),
        _ => product.multiply_rows::<ROWS, CHUNKS>(tiled_rows, output),
    }
    product.multiply_rows::<1, VECTOR_TILE_CHUNKS>(tiled_row_count..row_count, output);
}

#[derive(Clone, Copy)]
struct Product<'a, K> {
    kernel: K,
    matrix: &'a PackedMatrix,
    inputs: InputRows<'a>,
    input_range: InputRange,
    input_chunk_count: usize,
}

/// The weights of `CHUNKS` output chunks, and the inputs of `ROWS` rows.
struct Tile<'a, K, const ROWS: usize, const CHUNKS: usize> {
    kernel: K,
    weights: [&'a [[WeightQuads; 4]]; CHUNKS],
    rows: [&'a [[u8; CHUNK_LENGTH]]; ROWS],
}

type TileSums<K, const ROWS: usize, const CHUNKS: usize> =
    [[<K as InnerKernel>::Sums; CHUNKS]; ROWS];

impl<K: InnerKernel> Product<'_, K> {
    #[inline(always)]
    fn with_shape(self, input_range: InputRange, input_chunk_count: usize) -> Self {
        Self {
            input_range,
            input_chunk_count,
            ..self
        }
    }

    #[inline(always)]
    fn multiply_rows<const ROWS: usize, const CHUNKS: usize>(
        self,
        rows: Range<usize>,
        output: &mut [OutputChunk],
    ) {
        if rows.is_empty() {
            return;
        }
        let chunk_count = self.matrix.output_chunk_count();
        for tile in 0..chunk_count / CHUNKS {
            self.multiply_tiles::<ROWS, CHUNKS>(rows.clone(), tile * CHUNKS, output);
        }
        for chunk in chunk_count / CHUNKS * CHUNKS..chunk_count {
            self.multiply_tiles::<ROWS, 1>(rows.clone(), chunk, output);
        }
    }

    /// Computes the `CHUNKS` output chunks from `first_chunk`, for all `rows`.
    #[inline(always)]
    fn multiply_tiles<const ROWS: usize, const CHUNKS: usize>(
        self,
        rows: Range<usize>,
        first_chunk: usize,
        output: &mut [OutputChunk],
    ) {
        let input_count = self.input_chunk_count;
        let output_count = self.matrix.output_chunk_count();
        let block_count = input_count.div_ceil(BLOCK_CHUNKS);
        let weights = split_slices(
            &self.matrix.weights[first_chunk * input_count..],
            input_count,
        );
        let corrections = split_slices(
            &self.matrix.zero_point_corrections[first_chunk * block_count..],
            block_count,
        );
        let constants = &self.matrix.constants[first_chunk..][..CHUNKS];

        let mut inputs = &self.inputs.chunks[rows.start * input_count..];
        let mut output = &mut output[rows.start * output_count..];
        for steps in self.inputs.steps[rows].as_chunks::<ROWS>().0 {
            let tile = Tile::<K, ROWS, CHUNKS> {
                kernel: self.kernel,
                weights,
                rows: split_slices(inputs, input_count),
            };
            inputs = &inputs[ROWS * input_count..];
            let totals = if K::HAS_NARROW_SUMS && self.input_range == BoundedNorm {
                tile.sum_wrapping_blocks(input_count, corrections)
            } else {
                tile.sum_short_blocks(input_count, constants, self.input_range)
            };
            for (row_totals, step) in totals.into_iter().zip(steps) {
                let (output_row, later_rows) = output.split_at_mut(output_count);
                output = later_rows;
                let output_chunks = &mut output_row[first_chunk..][..CHUNKS];
                for chunk in 0..CHUNKS {
                    let scales = constants[chunk].scales.map(|scale| scale * step);
                    output_chunks[chunk] = self.kernel.convert_sums(
                        row_totals[chunk],
                        scales,
                        constants[chunk].biases,
                    );
                }
            }
        }
    }
}

/// The first `COUNT` slices of `length` elements.
#[inline(always)]
fn split_slices<T, const COUNT: usize>(elements: &[T], length: usize) -> [&[T]; COUNT] {
    let elements = &elements[..COUNT * length];
    from_fn(|index| &elements[index * length..][..length])
}

// The indices select registers, in several arrays at once.
#[allow(clippy::needless_range_loop)]
impl<K: InnerKernel, const ROWS: usize, const CHUNKS: usize> Tile<'_, K, ROWS, CHUNKS> {
    /// Blocks of 64 inputs in 16-bit sums, each started from its own zero point correction.
    #[inline(always)]
    fn sum_wrapping_blocks(
        &self,
        input_chunk_count: usize,
        corrections: [&[NarrowSums]; CHUNKS],
    ) -> TileSums<K, ROWS, CHUNKS> {
        let mut totals = [[self.kernel.load_sums([0; CHUNK_LENGTH]); CHUNKS]; ROWS];
        for block in 0..input_chunk_count.div_ceil(BLOCK_CHUNKS) {
            let mut sums = self.begin_block(totals, from_fn(|chunk| &corrections[chunk][block]));
            for input_chunk in
                block * BLOCK_CHUNKS..input_chunk_count.min((block + 1) * BLOCK_CHUNKS)
            {
                self.accumulate_quads(&mut sums, input_chunk, 0..4);
            }
            self.end_block(&mut totals, sums);
        }
        totals
    }

    /// Blocks of 8 inputs, after one zero point correction. For 32-bit sums a block has no cost.
    #[inline(always)]
    fn sum_short_blocks(
        &self,
        input_chunk_count: usize,
        constants: &[OutputConstants],
        input_range: InputRange,
    ) -> TileSums<K, ROWS, CHUNKS> {
        let offset = K::INPUT_OFFSET - input_range.zero_point();
        let corrections = from_fn(|chunk| {
            self.kernel
                .load_sums(constants[chunk].weight_sums.map(|sum| sum * offset))
        });
        let mut totals = [corrections; ROWS];
        for input_chunk in 0..input_chunk_count {
            for quads in [0..2, 2..4] {
                let mut sums = self.begin_block(totals, [&NarrowSums([0; _]); CHUNKS]);
                self.accumulate_quads(&mut sums, input_chunk, quads);
                self.end_block(&mut totals, sums);
            }
        }
        totals
    }

    #[inline(always)]
    fn begin_block(
        &self,
        mut sums: TileSums<K, ROWS, CHUNKS>,
        starts: [&NarrowSums; CHUNKS],
    ) -> TileSums<K, ROWS, CHUNKS> {
        for row in 0..ROWS {
            for chunk in 0..CHUNKS {
                sums[row][chunk] = self.kernel.begin_block(sums[row][chunk], starts[chunk]);
            }
        }
        sums
    }

    #[inline(always)]
    fn accumulate_quads(
        &self,
        sums: &mut TileSums<K, ROWS, CHUNKS>,
        input_chunk: usize,
        quads: Range<usize>,
    ) {
        for quad in quads {
            for row in 0..ROWS {
                let inputs = self.rows[row][input_chunk].as_chunks().0[quad];
                for chunk in 0..CHUNKS {
                    let weights = &self.weights[chunk][input_chunk][quad];
                    sums[row][chunk] = self.kernel.accumulate(sums[row][chunk], inputs, weights);
                }
            }
            if ROWS > 1 {
                for row in 0..ROWS {
                    for chunk in 0..CHUNKS {
                        sums[row][chunk] = self.kernel.prevent_reassociation(sums[row][chunk]);
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn end_block(&self, totals: &mut TileSums<K, ROWS, CHUNKS>, sums: TileSums<K, ROWS, CHUNKS>) {
        for row in 0..ROWS {
            for chunk in 0..CHUNKS {
                totals[row][chunk] = self.kernel.end_block(totals[row][chunk], sums[row][chunk]);
            }
        }
    }
}
