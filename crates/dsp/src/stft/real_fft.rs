//! The FFT of a real frame of even length.
//!
//! N real samples are packed as M = N/2 complex samples, whose transform Z gives
//! X[k] = A[k]·Z[k] + B[k]·conj(Z[M − k]). The realfft crate applies these twiddle factors one bin
//! at a time, which costs as much as the complex FFT. Here they are vectorized.

use std::f64::consts::TAU;
use std::sync::Arc;

use fearless_simd::prelude::*;
use num_complex::{Complex32, Complex64};
use rustfft::{Fft, FftPlanner};

use super::spectrum::{ComplexChunk, ComplexVector, Spectrum};
use crate::simd::{AlignedBuffer, LANES, load_unaligned};

/// A[k] and B[k] for sixteen bins. Both are zero above the Nyquist frequency.
#[derive(Clone, Copy, Default)]
struct Twiddles {
    direct: ComplexChunk,
    mirrored: ComplexChunk,
}

pub(super) struct RealFft {
    size: usize,
    forward_plan: Arc<dyn Fft<f32>>,
    inverse_plan: Arc<dyn Fft<f32>>,
    twiddles: Box<[Twiddles]>,
    samples: AlignedBuffer,
    /// Z as interleaved complex numbers, after [`LANES`] zeros for the mirrored loads.
    packed_spectrum: AlignedBuffer,
    scratch: AlignedBuffer,
}

impl RealFft {
    pub fn new(size: usize) -> Self {
        let half_size = size / 2;
        let mut planner = FftPlanner::new();
        let forward_plan = planner.plan_fft_forward(half_size);
        let inverse_plan = planner.plan_fft_inverse(half_size);
        let scratch_size = forward_plan
            .get_outofplace_scratch_len()
            .max(inverse_plan.get_outofplace_scratch_len());

        let mut twiddles = vec![Twiddles::default(); (half_size + 1).div_ceil(LANES)];
        let narrow = |value: Complex64| Complex32::new(value.re as f32, value.im as f32);
        for bin in 0..=half_size {
            let rotation = Complex64::I * Complex64::cis(-TAU * bin as f64 / size as f64);
            let chunk = &mut twiddles[bin / LANES];
            chunk
                .direct
                .set_lane(bin % LANES, narrow(0.5 * (1.0 - rotation)));
            chunk
                .mirrored
                .set_lane(bin % LANES, narrow(0.5 * (1.0 + rotation)));
        }
        Self {
            size,
            forward_plan,
            inverse_plan,
            samples: AlignedBuffer::zeros(size),
            packed_spectrum: AlignedBuffer::zeros(2 * (twiddles.len() + 1) * LANES),
            twiddles: twiddles.into(),
            scratch: AlignedBuffer::zeros(2 * scratch_size),
        }
    }

    /// The input of `transform_forward`, and the output of `transform_inverse`.
    #[inline(always)]
    pub fn samples_mut(&mut self) -> &mut [f32] {
        &mut self.samples.floats_mut()[..self.size]
    }

    /// The factor by which a forward and an inverse transform scale the samples.
    pub fn round_trip_gain(&self) -> f32 {
        (self.size / 2) as f32
    }

    /// Transforms the samples, and overwrites them.
    #[inline(always)]
    pub fn transform_forward<S: Simd>(&mut self, simd: S, spectrum: &mut Spectrum) {
        let half_size = self.size / 2;
        let packed: &mut [Complex32] = bytemuck::cast_slice_mut(self.packed_spectrum.floats_mut());
        self.forward_plan.process_outofplace_with_scratch(
            bytemuck::cast_slice_mut(&mut self.samples.floats_mut()[..self.size]),
            &mut packed[LANES..LANES + half_size],
            bytemuck::cast_slice_mut(self.scratch.floats_mut()),
        );
        // Z is periodic.
        packed[LANES + half_size] = packed[LANES];

        let packed = self.packed_spectrum.floats();
        let chunks = self.twiddles.iter().zip(spectrum.chunks_mut());
        for (chunk_index, (twiddles, output)) in chunks.enumerate() {
            let first_bin = chunk_index * LANES;
            let direct = load_interleaved(simd, packed, LANES + first_bin);
            let mirrored = load_interleaved(simd, packed, half_size + 1 - first_bin);
            output.store(apply_twiddles(simd, twiddles, direct, mirrored));
        }
    }

    /// Writes the inverse transform, scaled by [`Self::round_trip_gain`], to the samples.
    #[inline(always)]
    pub fn transform_inverse<S: Simd>(&mut self, simd: S, spectrum: &Spectrum) {
        let half_size = self.size / 2;
        let packed_chunks = self.packed_spectrum[2..].as_chunks_mut::<2>().0;
        for (chunk_index, (twiddles, packed)) in self.twiddles.iter().zip(packed_chunks).enumerate()
        {
            let first_mirrored_bin =
                (half_size + 1) as isize - ((chunk_index + 1) * LANES) as isize;
            // The inverse uses conj(A) and conj(B), so conjugate the input, apply the forward
            // twiddles, and conjugate the result.
            let direct = spectrum.load_chunk(simd, chunk_index).conj();
            let mirrored = spectrum.load_bins(simd, first_mirrored_bin).conj();
            let result = apply_twiddles(simd, twiddles, direct, mirrored).conj();
            let (low, high) = result.re.interleave(result.im);
            packed[0].store(low);
            packed[1].store(high);
        }
        let packed: &mut [Complex32] = bytemuck::cast_slice_mut(self.packed_spectrum.floats_mut());
        self.inverse_plan.process_outofplace_with_scratch(
            &mut packed[LANES..LANES + half_size],
            bytemuck::cast_slice_mut(&mut self.samples.floats_mut()[..self.size]),
            bytemuck::cast_slice_mut(self.scratch.floats_mut()),
        );
    }
}

/// Loads sixteen interleaved complex numbers, from the one at `start`.
#[inline(always)]
fn load_interleaved<S: Simd>(simd: S, floats: &[f32], start: usize) -> ComplexVector<S> {
    let floats = &floats[2 * start..][..2 * LANES];
    let (re, im) =
        load_unaligned(simd, floats, 0).deinterleave(load_unaligned(simd, floats, LANES));
    ComplexVector { re, im }
}

/// Computes A·direct + B·conj(mirrored), where the lanes of `mirrored` are in reverse order.
#[inline(always)]
fn apply_twiddles<S: Simd>(
    simd: S,
    twiddles: &Twiddles,
    direct: ComplexVector<S>,
    mirrored: ComplexVector<S>,
) -> ComplexVector<S> {
    let a = twiddles.direct.load(simd);
    let b = twiddles.mirrored.load(simd);
    let mirrored_re = mirrored.re.reverse();
    let mirrored_im = mirrored.im.reverse();
    ComplexVector {
        re: a.re.mul_sub(direct.re, a.im * direct.im)
            + b.re.mul_add(mirrored_re, b.im * mirrored_im),
        im: a.re.mul_add(direct.im, a.im * direct.re)
            + b.im.mul_sub(mirrored_re, b.re * mirrored_im),
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;
    use realfft::RealFftPlanner;
    use wienerdenoise_testkit::generate_white_noise;

    use super::*;
    use crate::simd::InstructionSet;

    #[test]
    fn forward_transform_matches_realfft_and_inverse_restores_the_samples() {
        for instruction_set in InstructionSet::list_supported() {
            for size in [2, 30, 32, 34, 160, 896, 960] {
                let samples = generate_white_noise(1, size);
                let plan = RealFftPlanner::new().plan_fft_forward(size);
                let mut expected = plan.make_output_vec();
                plan.process(&mut samples.clone(), &mut expected).unwrap();

                let mut fft = RealFft::new(size);
                let mut spectrum = Spectrum::zeros(expected.len());
                fft.samples_mut().copy_from_slice(&samples);
                dispatch!(instruction_set.level, simd => fft.transform_forward(simd, &mut spectrum));
                expected.resize(spectrum.chunk_count() * LANES, Complex32::ZERO);
                for (bin, expected) in expected.iter().enumerate() {
                    assert!(
                        (spectrum.bin(bin) - expected).norm() < 1e-4,
                        "bin {bin} of {size}"
                    );
                }

                dispatch!(instruction_set.level, simd => fft.transform_inverse(simd, &spectrum));
                let gain = fft.round_trip_gain();
                for (restored, sample) in fft.samples_mut().iter().zip(&samples) {
                    assert!((restored / gain - sample).abs() < 1e-5, "size {size}");
                }
            }
        }
    }
}
