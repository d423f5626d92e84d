//! Sixteen-lane vectors and their aligned storage.
//!
//! Every kernel is written once over [`Vector`], and compiled for each instruction set that
//! `dispatch!` can select at run time. A function that a kernel calls must be `#[inline(always)]`,
//! or it is compiled for the baseline instruction set.

mod math;

use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};
use fearless_simd::{Level, f32x16, prelude::*};

pub(crate) use self::math::{ROUNDING_BIAS, exp2, log2, sigmoid, silu, tanh};

pub(crate) const LANES: usize = 16;

pub(crate) type Vector<S> = f32x16<S>;

/// An instruction set that this CPU supports, for tests and benchmarks.
#[derive(Clone, Copy, Debug)]
pub struct InstructionSet {
    /// A name such as `avx2`.
    pub name: &'static str,
    pub(crate) level: Level,
}

impl InstructionSet {
    /// Lists the supported instruction sets, from the baseline to the one selected by default.
    pub fn list_supported() -> Vec<Self> {
        let levels = [
            ("baseline", Some(Level::baseline())),
            #[cfg(target_arch = "x86_64")]
            ("sse4.2", Level::new().as_sse4_2().map(Level::Sse4_2)),
            #[cfg(target_arch = "x86_64")]
            ("avx2", Level::new().as_avx2().map(Level::Avx2)),
            #[cfg(target_arch = "x86_64")]
            ("avx512", Level::new().as_avx512().map(Level::Avx512)),
        ];
        levels
            .into_iter()
            .filter_map(|(name, level)| level.map(|level| Self { name, level }))
            .collect()
    }
}

/// Storage for one [`Vector`], aligned to 64 bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct AlignedChunk(pub [f32; LANES]);

impl AlignedChunk {
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> Vector<S> {
        Vector::load_array(simd, self.0)
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, value: Vector<S>) {
        self.0 = value.into();
    }
}

/// Floats padded with zeros to whole chunks, so that loops need no remainder.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct AlignedBuffer(Box<[AlignedChunk]>);

impl AlignedBuffer {
    pub fn zeros(float_count: usize) -> Self {
        Self(vec![AlignedChunk::default(); float_count.div_ceil(LANES)].into())
    }

    pub fn from_floats(values: &[f32]) -> Self {
        let mut buffer = Self::zeros(values.len());
        buffer.floats_mut()[..values.len()].copy_from_slice(values);
        buffer
    }

    #[inline(always)]
    pub fn floats(&self) -> &[f32] {
        bytemuck::cast_slice(&self.0)
    }

    #[inline(always)]
    pub fn floats_mut(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(&mut self.0)
    }

    #[inline(always)]
    pub fn fill_zeros(&mut self) {
        self.0.fill(AlignedChunk::default());
    }
}

impl Deref for AlignedBuffer {
    type Target = [AlignedChunk];

    #[inline(always)]
    fn deref(&self) -> &[AlignedChunk] {
        &self.0
    }
}

impl DerefMut for AlignedBuffer {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [AlignedChunk] {
        &mut self.0
    }
}

#[inline(always)]
pub(crate) fn splat<S: Simd>(simd: S, value: f32) -> Vector<S> {
    Vector::splat(simd, value)
}

/// Loads `values[start..start + LANES]`, at any alignment.
#[inline(always)]
pub(crate) fn load_unaligned<S: Simd>(simd: S, values: &[f32], start: usize) -> Vector<S> {
    Vector::from_slice(simd, &values[start..start + LANES])
}

#[inline(always)]
pub(crate) fn compute_sum<S: Simd>(simd: S, values: &[f32]) -> f32 {
    let (chunks, remainder) = values.as_chunks();
    let mut sum = splat(simd, 0.0);
    for chunk in chunks {
        sum += Vector::load_array(simd, *chunk);
    }
    sum.reduce_sum() + remainder.iter().sum::<f32>()
}

#[inline(always)]
pub(crate) fn compute_sum_of_squares<S: Simd>(simd: S, values: &[f32]) -> f32 {
    // Two accumulators hide the latency of the multiply-add.
    let (chunks, remainder) = values.as_chunks::<{ 2 * LANES }>();
    let mut sums = [splat(simd, 0.0); 2];
    for chunk in chunks {
        for (index, sum) in sums.iter_mut().enumerate() {
            let vector = load_unaligned(simd, chunk, index * LANES);
            *sum = vector.mul_add(vector, *sum);
        }
    }
    (sums[0] + sums[1]).reduce_sum() + remainder.iter().map(|value| value * value).sum::<f32>()
}
