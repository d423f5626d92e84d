//! Complex spectra, stored as separate real and imaginary planes.

use fearless_simd::prelude::*;
use num_complex::Complex32;

use crate::simd::{AlignedBuffer, AlignedChunk, LANES, Vector, load_unaligned};

/// Added to every bin's power, so that ratios of powers are finite and normal.
pub(crate) const MIN_POWER: f32 = 1e-24;

/// Sixteen complex numbers.
#[derive(Clone, Copy)]
pub(crate) struct ComplexVector<S: Simd> {
    pub re: Vector<S>,
    pub im: Vector<S>,
}

impl<S: Simd> ComplexVector<S> {
    #[inline(always)]
    pub fn scale(self, factor: Vector<S>) -> Self {
        Self {
            re: self.re * factor,
            im: self.im * factor,
        }
    }

    #[inline(always)]
    pub fn conj(self) -> Self {
        Self {
            re: self.re,
            im: -self.im,
        }
    }

    #[inline(always)]
    pub fn norm_sqr(self) -> Vector<S> {
        self.re.mul_add(self.re, self.im * self.im)
    }

    /// `self · factor + addend`.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self {
            re: self
                .re
                .mul_add(factor.re, (-self.im).mul_add(factor.im, addend.re)),
            im: self
                .re
                .mul_add(factor.im, self.im.mul_add(factor.re, addend.im)),
        }
    }
}

/// Storage for one [`ComplexVector`].
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ComplexChunk {
    pub re: AlignedChunk,
    pub im: AlignedChunk,
}

impl ComplexChunk {
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> ComplexVector<S> {
        ComplexVector {
            re: self.re.load(simd),
            im: self.im.load(simd),
        }
    }

    pub fn set_lane(&mut self, lane: usize, value: Complex32) {
        self.re.0[lane] = value.re;
        self.im.0[lane] = value.im;
    }
}

/// Sixteen bins of a [`Spectrum`].
pub(crate) struct ComplexChunkMut<'a> {
    re: &'a mut AlignedChunk,
    im: &'a mut AlignedChunk,
}

impl ComplexChunkMut<'_> {
    #[inline(always)]
    pub fn store<S: Simd>(self, value: ComplexVector<S>) {
        self.re.store(value.re);
        self.im.store(value.im);
    }
}

/// The bins of one frame. Bins above the Nyquist frequency are zero, and each plane has one more
/// chunk of zeros at each end, so that a load can be shifted by up to [`LANES`] bins.
#[derive(Clone, Debug)]
pub(crate) struct Spectrum {
    re: AlignedBuffer,
    im: AlignedBuffer,
}

impl Spectrum {
    pub fn zeros(bin_count: usize) -> Self {
        Self {
            re: AlignedBuffer::zeros(bin_count + 2 * LANES),
            im: AlignedBuffer::zeros(bin_count + 2 * LANES),
        }
    }

    /// The number of chunks that contain bins.
    #[inline(always)]
    pub fn chunk_count(&self) -> usize {
        self.re.len() - 2
    }

    /// The real parts, from bin 0.
    #[inline(always)]
    pub fn re(&self) -> &[AlignedChunk] {
        &self.re[1..self.re.len() - 1]
    }

    /// The imaginary parts, from bin 0.
    #[inline(always)]
    pub fn im(&self) -> &[AlignedChunk] {
        &self.im[1..self.im.len() - 1]
    }

    pub fn bin(&self, index: usize) -> Complex32 {
        Complex32::new(
            self.re.floats()[LANES + index],
            self.im.floats()[LANES + index],
        )
    }

    /// Loads the bins from `chunk_index * LANES`.
    #[inline(always)]
    pub fn load_chunk<S: Simd>(&self, simd: S, chunk_index: usize) -> ComplexVector<S> {
        ComplexVector {
            re: self.re[chunk_index + 1].load(simd),
            im: self.im[chunk_index + 1].load(simd),
        }
    }

    /// Loads the bins from `first_bin`, which can be as low as `-LANES`.
    #[inline(always)]
    pub fn load_bins<S: Simd>(&self, simd: S, first_bin: isize) -> ComplexVector<S> {
        let start = LANES.wrapping_add_signed(first_bin);
        ComplexVector {
            re: load_unaligned(simd, self.re.floats(), start),
            im: load_unaligned(simd, self.im.floats(), start),
        }
    }

    /// Iterates over the chunks for writing. Unlike indexing, this has no bounds check between the
    /// two stores, which would make the compiler spill registers.
    #[inline(always)]
    pub fn chunks_mut(&mut self) -> impl Iterator<Item = ComplexChunkMut<'_>> {
        let chunks = 1..self.re.len() - 1;
        let planes = self.re[chunks.clone()].iter_mut().zip(&mut self.im[chunks]);
        planes.map(|(re, im)| ComplexChunkMut { re, im })
    }

    #[inline(always)]
    pub fn store_chunk<S: Simd>(&mut self, chunk_index: usize, value: ComplexVector<S>) {
        self.re[chunk_index + 1].store(value.re);
        self.im[chunk_index + 1].store(value.im);
    }

    pub fn fill_zeros(&mut self) {
        self.re.fill_zeros();
        self.im.fill_zeros();
    }
}

/// One channel's spectra X[t], X[t − 1] and X[t − 2]. Frames of digital silence, and frames before
/// the start of the stream, are zero.
#[derive(Clone, Debug)]
pub(crate) struct SpectrumHistory {
    pub current: Spectrum,
    pub lag1: Spectrum,
    pub lag2: Spectrum,
    /// False if `current` is digital silence.
    pub is_active: bool,
    /// If false, `lag1` and `lag2` stay zero, which keeps them out of the cache.
    pub keeps_previous_frames: bool,
}

impl SpectrumHistory {
    pub fn zeros(bin_count: usize) -> Self {
        Self {
            current: Spectrum::zeros(bin_count),
            lag1: Spectrum::zeros(bin_count),
            lag2: Spectrum::zeros(bin_count),
            is_active: false,
            keeps_previous_frames: true,
        }
    }

    /// Ages each spectrum by one frame. The caller must then overwrite `current`.
    #[inline(always)]
    pub fn advance_frame(&mut self) {
        if self.keeps_previous_frames {
            std::mem::swap(&mut self.lag1, &mut self.lag2);
            std::mem::swap(&mut self.current, &mut self.lag1);
        }
    }

    pub fn fill_zeros(&mut self) {
        self.current.fill_zeros();
        self.lag1.fill_zeros();
        self.lag2.fill_zeros();
        self.is_active = false;
    }
}

/// Writes [`MIN_POWER`] plus the sum of |X[t]|² over `spectra`. Returns the active channel count.
#[inline(always)]
pub(crate) fn compute_power<S: Simd>(
    simd: S,
    spectra: &[SpectrumHistory],
    power: &mut [AlignedChunk],
) -> usize {
    power.fill(AlignedChunk([MIN_POWER; LANES]));
    let mut active_channel_count = 0;
    for history in spectra {
        if !history.is_active {
            continue;
        }
        active_channel_count += 1;
        let bins = history.current.re().iter().zip(history.current.im());
        for (sum, (re, im)) in power.iter_mut().zip(bins) {
            let re = re.load(simd);
            let im = im.load(simd);
            sum.store(re.mul_add(re, im.mul_add(im, sum.load(simd))));
        }
    }
    active_channel_count
}
