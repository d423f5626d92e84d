//! The kernels for AVX2, AVX-VNNI and AVX-512 VNNI.

use std::arch::asm;
use std::arch::x86_64::*;
use std::mem::transmute;

use super::packing::{NarrowSums, WeightQuads};
use super::tiling::{self, InnerKernel};
use super::{CHUNK_LENGTH, InputRows, PackedMatrix};

type OutputChunk = [f32; CHUNK_LENGTH];

pub(super) fn has_avx2() -> bool {
    is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")
}

pub(super) fn has_avx_vnni() -> bool {
    has_avx2() && is_x86_feature_detected!("avxvnni")
}

pub(super) fn has_avx512_vnni() -> bool {
    has_avx2() && is_x86_feature_detected!("avx512vnni")
}

#[target_feature(enable = "avx2,fma")]
pub(super) fn multiply_avx2(matrix: &PackedMatrix, inputs: InputRows, output: &mut [OutputChunk]) {
    tiling::multiply::<_, 4, 1>(Avx256::<false>, matrix, inputs, output);
}

#[target_feature(enable = "avx2,fma,avxvnni")]
pub(super) fn multiply_avx_vnni(
    matrix: &PackedMatrix,
    inputs: InputRows,
    output: &mut [OutputChunk],
) {
    tiling::multiply::<_, 4, 1>(Avx256::<true>, matrix, inputs, output);
}

#[target_feature(enable = "avx512vnni")]
pub(super) fn multiply_avx512_vnni(
    matrix: &PackedMatrix,
    inputs: InputRows,
    output: &mut [OutputChunk],
) {
    tiling::multiply::<_, 4, 4>(Avx512Vnni, matrix, inputs, output);
}

/// Returns `value` through an empty assembly block, which the compiler cannot analyze.
#[inline]
#[target_feature(enable = "avx2")]
fn hide_value(mut value: __m256i) -> __m256i {
    // SAFETY: the block has no instructions.
    unsafe {
        asm!("/* {0} */", inout(ymm_reg) value, options(pure, nomem, nostack, preserves_flags))
    };
    value
}

/// AVX2 with FMA, and optionally AVX-VNNI.
#[derive(Clone, Copy)]
struct Avx256<const HAS_VNNI: bool>;

impl<const HAS_VNNI: bool> Avx256<HAS_VNNI> {
    #[inline(always)]
    fn accumulate_half(self, sums: __m256i, inputs: [u8; 4], weights: __m256i) -> __m256i {
        // SAFETY: `self` exists only in functions that have these target features.
        unsafe {
            let inputs = _mm256_set1_epi32(i32::from_ne_bytes(inputs));
            if HAS_VNNI {
                _mm256_dpbusd_avx_epi32(sums, inputs, weights)
            } else {
                // Weights within ±63 keep the pair's sum from saturating.
                _mm256_add_epi16(sums, _mm256_maddubs_epi16(inputs, weights))
            }
        }
    }
}

impl<const HAS_VNNI: bool> InnerKernel for Avx256<HAS_VNNI> {
    type Sums = [__m256i; 2];
    const HAS_NARROW_SUMS: bool = !HAS_VNNI;

    #[inline(always)]
    fn load_sums(self, sums: [i32; CHUNK_LENGTH]) -> Self::Sums {
        // SAFETY: both types are 64 bytes of integers.
        unsafe { transmute(sums) }
    }

    #[inline(always)]
    fn accumulate(self, sums: Self::Sums, inputs: [u8; 4], weights: &WeightQuads) -> Self::Sums {
        // SAFETY: both types are 64 bytes of integers.
        let weights: [__m256i; 2] = unsafe { transmute(*weights) };
        [
            self.accumulate_half(sums[0], inputs, weights[0]),
            self.accumulate_half(sums[1], inputs, weights[1]),
        ]
    }

    #[inline(always)]
    fn convert_sums(
        self,
        totals: Self::Sums,
        scales: OutputChunk,
        biases: OutputChunk,
    ) -> OutputChunk {
        // SAFETY: `self` proves AVX2 and FMA, and the transmuted types are 16 floats.
        unsafe {
            let scales: [__m256; 2] = transmute(scales);
            let biases: [__m256; 2] = transmute(biases);
            transmute([
                _mm256_fmadd_ps(_mm256_cvtepi32_ps(totals[0]), scales[0], biases[0]),
                _mm256_fmadd_ps(_mm256_cvtepi32_ps(totals[1]), scales[1], biases[1]),
            ])
        }
    }

    #[inline(always)]
    fn prevent_reassociation(self, sums: Self::Sums) -> Self::Sums {
        // SAFETY: `self` proves AVX2.
        unsafe { [hide_value(sums[0]), hide_value(sums[1])] }
    }

    #[inline(always)]
    fn begin_block(self, totals: Self::Sums, start: &NarrowSums) -> Self::Sums {
        if HAS_VNNI {
            return totals;
        }
        // SAFETY: both types are 64 bytes of integers.
        unsafe { transmute(*start) }
    }

    #[inline(always)]
    fn end_block(self, totals: Self::Sums, sums: Self::Sums) -> Self::Sums {
        if HAS_VNNI {
            return sums;
        }
        // SAFETY: `self` proves AVX2.
        unsafe {
            let ones = _mm256_set1_epi16(1);
            [
                _mm256_add_epi32(totals[0], _mm256_madd_epi16(sums[0], ones)),
                _mm256_add_epi32(totals[1], _mm256_madd_epi16(sums[1], ones)),
            ]
        }
    }
}

#[derive(Clone, Copy)]
struct Avx512Vnni;

impl InnerKernel for Avx512Vnni {
    type Sums = __m512i;

    #[inline(always)]
    fn load_sums(self, sums: [i32; CHUNK_LENGTH]) -> __m512i {
        // SAFETY: both types are 64 bytes of integers.
        unsafe { transmute(sums) }
    }

    #[inline(always)]
    fn accumulate(self, sums: __m512i, inputs: [u8; 4], weights: &WeightQuads) -> __m512i {
        // SAFETY: `self` proves AVX-512 VNNI, and the transmuted types are 64 bytes of integers.
        unsafe {
            let weights: __m512i = transmute(*weights);
            _mm512_dpbusd_epi32(sums, _mm512_set1_epi32(i32::from_ne_bytes(inputs)), weights)
        }
    }

    #[inline(always)]
    fn convert_sums(
        self,
        totals: __m512i,
        scales: OutputChunk,
        biases: OutputChunk,
    ) -> OutputChunk {
        // SAFETY: `self` proves AVX-512, and the transmuted types are 16 floats.
        unsafe {
            let scales: __m512 = transmute(scales);
            let biases: __m512 = transmute(biases);
            transmute(_mm512_fmadd_ps(_mm512_cvtepi32_ps(totals), scales, biases))
        }
    }
}
