//! The kernel for any processor: 16-bit lanes that the compiler vectorizes with SSE2 or NEON.

use std::array::from_fn;

use super::packing::{NarrowSums, WeightQuads};
use super::tiling::{self, InnerKernel};
use super::{CHUNK_LENGTH, InputRows, PackedMatrix};

#[derive(Clone, Copy)]
struct Portable;

pub(super) fn multiply(
    matrix: &PackedMatrix,
    inputs: InputRows,
    output: &mut [[f32; CHUNK_LENGTH]],
) {
    tiling::multiply::<_, 2, 1>(Portable, matrix, inputs, output);
}

type Lanes = [i16; 2 * CHUNK_LENGTH];

#[inline(always)]
fn join_lanes(lanes: Lanes) -> [i32; CHUNK_LENGTH] {
    // SAFETY: the arrays have the same size, and every bit pattern is an integer.
    unsafe { std::mem::transmute(lanes) }
}

impl InnerKernel for Portable {
    type Sums = Lanes;
    const HAS_NARROW_SUMS: bool = true;

    #[inline(always)]
    fn load_sums(self, sums: [i32; CHUNK_LENGTH]) -> Lanes {
        // SAFETY: the arrays have the same size, and every bit pattern is an integer.
        unsafe { std::mem::transmute(sums) }
    }

    #[inline(always)]
    fn accumulate(self, sums: Lanes, inputs: [u8; 4], weights: &WeightQuads) -> Lanes {
        let weight_pairs = weights.0.as_flattened().as_chunks::<2>().0;
        let input_pairs = self.load_sums([i32::from_ne_bytes(inputs); CHUNK_LENGTH]);
        from_fn(|lane| {
            let weights = i16::from_ne_bytes(weight_pairs[lane].map(i8::cast_unsigned));
            let inputs = input_pairs[lane];
            let low_product = (inputs & 0xff) * ((weights << 8) >> 8);
            let high_product = (inputs.cast_unsigned() >> 8).cast_signed() * (weights >> 8);
            sums[lane]
                .wrapping_add(low_product)
                .wrapping_add(high_product)
        })
    }

    #[inline(always)]
    fn convert_sums(
        self,
        totals: Lanes,
        scales: [f32; CHUNK_LENGTH],
        biases: [f32; CHUNK_LENGTH],
    ) -> [f32; CHUNK_LENGTH] {
        let totals = join_lanes(totals);
        from_fn(|lane| totals[lane] as f32 * scales[lane] + biases[lane])
    }

    #[inline(always)]
    fn begin_block(self, _totals: Lanes, start: &NarrowSums) -> Lanes {
        start.0
    }

    #[inline(always)]
    fn end_block(self, totals: Lanes, sums: Lanes) -> Lanes {
        let totals = join_lanes(totals);
        let pairs = join_lanes(sums);
        self.load_sums(from_fn(|lane| {
            totals[lane] + ((pairs[lane] << 16) >> 16) + (pairs[lane] >> 16)
        }))
    }
}
