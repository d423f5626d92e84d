//! Matrix products of 8-bit integers, with one inner kernel per instruction set.
//!
//! Every kernel computes the same integer sums. The module depends on the standard library alone,
//! so that `scripts/test-aarch64` can cross-compile it with its tests.

#![allow(unsafe_code)]

#[cfg(target_arch = "aarch64")]
mod aarch64;
mod packing;
mod portable;
#[cfg(test)]
mod tests;
mod tiling;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use self::packing::{InputRange, PackedMatrix, QuantizedMatrix};

/// The number of inputs, and of outputs, in one chunk of a row.
pub const CHUNK_LENGTH: usize = 16;

/// Rows of quantized inputs. Value = (byte - zero point) * the row's step.
#[derive(Clone, Copy)]
pub struct InputRows<'a> {
    /// One row's chunks after another's.
    pub chunks: &'a [[u8; CHUNK_LENGTH]],
    pub steps: &'a [f32],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum InstructionSet {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    AvxVnni,
    #[cfg(target_arch = "x86_64")]
    Avx512Vnni,
    #[cfg(target_arch = "aarch64")]
    NeonDotProduct,
}

/// An instruction set that this processor supports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kernel(InstructionSet);

impl Kernel {
    pub const PORTABLE: Self = Self(InstructionSet::Portable);

    /// The supported kernels, from the slowest to the fastest.
    pub fn list_supported() -> impl Iterator<Item = Self> {
        let candidates = [
            (InstructionSet::Portable, true),
            #[cfg(target_arch = "x86_64")]
            (InstructionSet::Avx2, x86::has_avx2()),
            #[cfg(target_arch = "x86_64")]
            (InstructionSet::AvxVnni, x86::has_avx_vnni()),
            #[cfg(target_arch = "x86_64")]
            (InstructionSet::Avx512Vnni, x86::has_avx512_vnni()),
            #[cfg(target_arch = "aarch64")]
            (InstructionSet::NeonDotProduct, aarch64::has_dot_product()),
        ];
        candidates
            .into_iter()
            .filter_map(|(instruction_set, is_supported)| {
                is_supported.then_some(Self(instruction_set))
            })
    }

    pub fn detect_fastest() -> Self {
        Self::list_supported().last().unwrap_or(Self::PORTABLE)
    }

    /// Writes `matrix` times each input row, plus the biases, to consecutive rows of `output`.
    ///
    /// `inputs` must obey the matrix's [`InputRange`]. An output row has
    /// [`PackedMatrix::output_chunk_count`] chunks.
    pub fn multiply(
        self,
        matrix: &PackedMatrix,
        inputs: InputRows,
        output: &mut [[f32; CHUNK_LENGTH]],
    ) {
        match self.0 {
            InstructionSet::Portable => portable::multiply(matrix, inputs, output),
            // SAFETY: `list_supported` has detected the function's target features.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => unsafe { x86::multiply_avx2(matrix, inputs, output) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::AvxVnni => unsafe { x86::multiply_avx_vnni(matrix, inputs, output) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512Vnni => unsafe {
                x86::multiply_avx512_vnni(matrix, inputs, output)
            },
            // SAFETY: as above.
            #[cfg(target_arch = "aarch64")]
            InstructionSet::NeonDotProduct => unsafe { aarch64::multiply(matrix, inputs, output) },
        }
    }
}
