//! Matrices of basis spectra, and their products with weight vectors.

use std::slice::ChunksExact;

use fearless_simd::{i32x16, prelude::*};

use crate::simd::{AlignedBuffer, AlignedChunk, LANES, Vector, splat};

/// The number of chunks that a product accumulates at once, each in its own registers.
const TILE_CHUNKS: usize = 2;
const TILE_COLUMNS: usize = TILE_CHUNKS * LANES;

/// Allocates `column_count` zeros, padded to whole tiles as the output of a product must be.
pub(super) fn allocate_row(column_count: usize) -> AlignedBuffer {
    AlignedBuffer::zeros(column_count.next_multiple_of(TILE_COLUMNS))
}

/// A row-major `f32` matrix. Each row is padded with zeros to whole tiles.
pub(super) struct BasisMatrix {
    chunks_per_row: usize,
    values: AlignedBuffer,
}

impl BasisMatrix {
    pub fn from_rows(rows: &[Vec<f32>]) -> Self {
        Self::from_fn(rows.len(), rows[0].len(), |row, column| rows[row][column])
    }

    pub fn from_fn(
        row_count: usize,
        column_count: usize,
        get_value: impl Fn(usize, usize) -> f32,
    ) -> Self {
        let row_stride = column_count.next_multiple_of(TILE_COLUMNS);
        let mut values = AlignedBuffer::zeros(row_count * row_stride);
        for (row, row_values) in values.floats_mut().chunks_exact_mut(row_stride).enumerate() {
            for (column, value) in row_values[..column_count].iter_mut().enumerate() {
                *value = get_value(row, column);
            }
        }
        Self {
            chunks_per_row: row_stride / LANES,
            values,
        }
    }

    #[inline(always)]
    pub fn rows(&self) -> ChunksExact<'_, AlignedChunk> {
        self.values.chunks_exact(self.chunks_per_row)
    }

    /// Writes Σ `weights[row]` · row to `output`, which must come from [`allocate_row`].
    #[inline(always)]
    pub fn sum_weighted_rows<S: Simd>(
        &self,
        simd: S,
        weights: &[f32],
        output: &mut [AlignedChunk],
    ) {
        let tiles = self.values.as_chunks::<TILE_CHUNKS>().0;
        let tiles_per_row = self.chunks_per_row / TILE_CHUNKS;
        let output_tiles = output[..self.chunks_per_row]
            .as_chunks_mut::<TILE_CHUNKS>()
            .0;
        for (tile_index, output_tile) in output_tiles.iter_mut().enumerate() {
            let mut sums = [splat(simd, 0.0); TILE_CHUNKS];
            for (weight, row) in weights.iter().zip(tiles.chunks_exact(tiles_per_row)) {
                for (sum, chunk) in sums.iter_mut().zip(&row[tile_index]) {
                    *sum = chunk.load(simd).mul_add(*weight, *sum);
                }
            }
            for (chunk, sum) in output_tile.iter_mut().zip(sums) {
                chunk.store(sum);
            }
        }
    }
}

/// A matrix of non-negative bfloat16 values, which lets the speech basis fit in the L1 cache.
///
/// Each `f32` packs one column of two rows: the even row in its upper 16 bits, and the odd row in
/// its lower 16 bits. The even row is read without masking, so the odd row's bits extend its
/// mantissa; [`pack_bf16_pair`] compensates for them.
pub(super) struct Bf16BasisMatrix {
    row_pair_count: usize,
    /// Ordered by tile, then by row pair.
    tiles: Box<[[AlignedChunk; TILE_CHUNKS]]>,
}

fn pack_bf16_pair(even_value: f32, odd_value: f32) -> f32 {
    const ROUNDING_OFFSET: u32 = 0x8000;
    let lower_bits = (odd_value.to_bits() + ROUNDING_OFFSET) >> 16;
    let upper_bits = (even_value.to_bits() + ROUNDING_OFFSET).saturating_sub(lower_bits) >> 16;
    f32::from_bits(upper_bits << 16 | lower_bits)
}

impl Bf16BasisMatrix {
    pub fn from_fn(
        row_count: usize,
        column_count: usize,
        get_value: impl Fn(usize, usize) -> f32,
    ) -> Self {
        let row_pair_count = row_count.div_ceil(2);
        let tile_count = row_pair_count * column_count.div_ceil(TILE_COLUMNS);
        let mut tiles = vec![[AlignedChunk::default(); TILE_CHUNKS]; tile_count];
        for pair in 0..row_pair_count {
            let odd_row = 2 * pair + 1;
            for column in 0..column_count {
                let odd_value = if odd_row < row_count {
                    get_value(odd_row, column)
                } else {
                    0.0
                };
                let tile = &mut tiles[column / TILE_COLUMNS * row_pair_count + pair];
                tile[column / LANES % TILE_CHUNKS].0[column % LANES] =
                    pack_bf16_pair(get_value(2 * pair, column), odd_value);
            }
        }
        Self {
            row_pair_count,
            tiles: tiles.into(),
        }
    }

    /// Computes [`BasisMatrix::sum_weighted_rows`] for one or two weight vectors, in one pass over
    /// the matrix. Each of `weights` and `outputs` must come from [`allocate_row`].
    #[inline(always)]
    pub fn sum_weighted_rows<S: Simd, const N: usize>(
        &self,
        simd: S,
        weights: [&[f32]; N],
        outputs: [&mut [AlignedChunk]; N],
    ) {
        let weights = weights.map(|weights| &weights.as_chunks::<2>().0[..self.row_pair_count]);
        for (tile_index, row_pairs) in self.tiles.chunks_exact(self.row_pair_count).enumerate() {
            // If N is 1, the odd rows use the second accumulator to hide the multiply-add latency.
            let mut sums = [[splat(simd, 0.0); TILE_CHUNKS]; 2];
            for (pair, tile) in (0..self.row_pair_count).zip(row_pairs) {
                for chunk in 0..TILE_CHUNKS {
                    let even = tile[chunk].load(simd);
                    let odd: Vector<S> = (even.bitcast::<i32x16<S>>() << 16).bitcast();
                    for product in 0..N {
                        let [even_weight, odd_weight] = weights[product][pair];
                        let odd_index = if N == 1 { 1 } else { product };
                        sums[product][chunk] = even.mul_add(even_weight, sums[product][chunk]);
                        sums[odd_index][chunk] = odd.mul_add(odd_weight, sums[odd_index][chunk]);
                    }
                }
            }
            for product in 0..N {
                let output_tile = &mut outputs[product][tile_index * TILE_CHUNKS..][..TILE_CHUNKS];
                for (chunk, output) in output_tile.iter_mut().enumerate() {
                    output.store(if N == 1 {
                        sums[0][chunk] + sums[1][chunk]
                    } else {
                        sums[product][chunk]
                    });
                }
            }
        }
    }
}

/// Computes the dot product over the shorter of `a` and `b`.
#[inline(always)]
pub(super) fn compute_dot_product<S: Simd>(simd: S, a: &[AlignedChunk], b: &[AlignedChunk]) -> f32 {
    let mut sum = splat(simd, 0.0);
    for (a, b) in a.iter().zip(b) {
        sum = a.load(simd).mul_add(b.load(simd), sum);
    }
    sum.reduce_sum()
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;

    /// Values from 1 down to 1e-10.
    fn generate_value(row: usize, column: usize) -> f32 {
        (-(((row * 31 + column * 17) % 230) as f32) / 10.0).exp()
    }

    fn assert_product(actual: &AlignedBuffer, weights: &[f32], column_count: usize, error: f32) {
        let (values, padding) = actual.floats().split_at(column_count);
        for (column, actual) in values.iter().enumerate() {
            let expected: f32 = (0..weights.len())
                .map(|row| weights[row] * generate_value(row, column))
                .sum();
            assert!(
                (actual - expected).abs() <= error * expected,
                "column {column}: expected {expected}, found {actual}"
            );
        }
        assert!(padding.iter().all(|value| *value == 0.0));
    }

    #[test]
    fn products_match_scalar_sums() {
        for (row_count, column_count) in [(1, 1), (7, 33), (64, 160)] {
            let ascending: Vec<f32> = (1..=row_count).map(|row| row as f32).collect();
            let descending: Vec<f32> = ascending.iter().map(|weight| 1.0 / weight).collect();
            let padded = [&ascending, &descending].map(|row| AlignedBuffer::from_floats(row));
            let weights = [padded[0].floats(), padded[1].floats()];
            let f32_matrix = BasisMatrix::from_fn(row_count, column_count, generate_value);
            let bf16_matrix = Bf16BasisMatrix::from_fn(row_count, column_count, generate_value);
            let mut first = allocate_row(column_count);
            let mut second = allocate_row(column_count);

            dispatch!(Level::new(), simd => f32_matrix.sum_weighted_rows(simd, weights[0], &mut first));
            assert_product(&first, &ascending, column_count, 1e-5);

            dispatch!(Level::new(), simd => bf16_matrix.sum_weighted_rows(simd, [weights[1]], [&mut first]));
            assert_product(&first, &descending, column_count, 0.005);

            dispatch!(Level::new(), simd => bf16_matrix.sum_weighted_rows(simd, weights, [&mut first, &mut second]));
            assert_product(&first, &ascending, column_count, 0.005);
            assert_product(&second, &descending, column_count, 0.005);
        }
    }
}
