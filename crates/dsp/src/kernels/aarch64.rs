//! The kernel for NEON with the dot product extension.

use std::arch::aarch64::*;
use std::arch::{asm, is_aarch64_feature_detected};
use std::array::from_fn;
use std::mem::transmute;

use super::packing::WeightQuads;
use super::tiling::{self, InnerKernel};
use super::{CHUNK_LENGTH, InputRows, PackedMatrix};

type OutputChunk = [f32; CHUNK_LENGTH];

pub(super) fn has_dot_product() -> bool {
    is_aarch64_feature_detected!("dotprod")
}

#[target_feature(enable = "dotprod")]
pub(super) fn multiply(matrix: &PackedMatrix, inputs: InputRows, output: &mut [OutputChunk]) {
    tiling::multiply::<_, 4, 1>(NeonDotProduct, matrix, inputs, output);
}

/// `vdotq_s32`, in a form that the older compiler of `scripts/test-aarch64` accepts too.
#[inline]
#[target_feature(enable = "dotprod")]
fn add_dot_products(mut sums: int32x4_t, inputs: int8x16_t, weights: int8x16_t) -> int32x4_t {
    // SAFETY: the instruction reads and writes only these registers.
    unsafe {
        asm!(
            "sdot {0:v}.4s, {1:v}.16b, {2:v}.16b",
            inout(vreg) sums,
            in(vreg) inputs,
            in(vreg) weights,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sums
}

#[derive(Clone, Copy)]
struct NeonDotProduct;

impl InnerKernel for NeonDotProduct {
    type Sums = [int32x4_t; 4];
    /// `sdot` takes signed inputs.
    const INPUT_OFFSET: i32 = 128;

    #[inline(always)]
    fn load_sums(self, sums: [i32; CHUNK_LENGTH]) -> Self::Sums {
        // SAFETY: both types are 64 bytes of integers.
        unsafe { transmute(sums) }
    }

    #[inline(always)]
    fn accumulate(self, sums: Self::Sums, inputs: [u8; 4], weights: &WeightQuads) -> Self::Sums {
        // SAFETY: `self` proves the dot product extension, and the transmuted types are 64 bytes of integers.
        unsafe {
            let inputs = vreinterpretq_s8_u8(veorq_u8(
                vreinterpretq_u8_u32(vdupq_n_u32(u32::from_ne_bytes(inputs))),
                vdupq_n_u8(0x80),
            ));
            let weights: [int8x16_t; 4] = transmute(*weights);
            [
                add_dot_products(sums[0], inputs, weights[0]),
                add_dot_products(sums[1], inputs, weights[1]),
                add_dot_products(sums[2], inputs, weights[2]),
                add_dot_products(sums[3], inputs, weights[3]),
            ]
        }
    }

    #[inline(always)]
    fn convert_sums(
        self,
        totals: Self::Sums,
        scales: OutputChunk,
        biases: OutputChunk,
    ) -> OutputChunk {
        // SAFETY: both types are 64 bytes of integers.
        let totals: [i32; CHUNK_LENGTH] = unsafe { transmute(totals) };
        from_fn(|lane| (totals[lane] as f32).mul_add(scales[lane], biases[lane]))
    }
}
