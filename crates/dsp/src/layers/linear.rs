//! A linear layer with 7-bit weights.

use fearless_simd::prelude::*;

use super::QuantizedRows;
use crate::kernels::{InputRange, Kernel, PackedMatrix, QuantizedMatrix};
use crate::simd::{AlignedBuffer, AlignedChunk, LANES};

#[derive(Debug, PartialEq)]
pub(crate) struct Linear {
    pub input_count: usize,
    pub output_count: usize,
    matrix: PackedMatrix,
    fastest_kernel: Kernel,
}

impl Linear {
    pub fn new(matrix: QuantizedMatrix, input_range: InputRange) -> Self {
        Self {
            input_count: matrix.input_count,
            output_count: matrix.scales.len(),
            matrix: PackedMatrix::new(matrix, input_range),
            fastest_kernel: Kernel::detect_fastest(),
        }
    }

    /// Allocates one row of output, padded to whole chunks.
    pub fn allocate_output(&self) -> AlignedBuffer {
        AlignedBuffer::zeros(self.matrix.output_chunk_count() * LANES)
    }

    /// Writes one row of `output` for each row of `input`.
    #[inline(always)]
    pub fn compute_output<S: Simd>(
        &self,
        simd: S,
        input: &QuantizedRows,
        output: &mut [AlignedChunk],
    ) {
        self.select_kernel(simd).multiply(
            &self.matrix,
            input.rows(),
            bytemuck::cast_slice_mut(output),
        );
    }

    /// Follows `simd`, so that a test of a lower instruction set also runs its matrix kernel.
    #[inline(always)]
    fn select_kernel<S: Simd>(&self, _simd: S) -> Kernel {
        #[cfg(target_arch = "x86_64")]
        if _simd.level().as_avx2().is_none() {
            return Kernel::PORTABLE;
        }
        self.fastest_kernel
    }
}
