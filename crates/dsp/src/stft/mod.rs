//! The short-time Fourier transform: frames to spectra, and spectra to samples by overlap-add.

mod framing;
mod real_fft;
mod spectrum;
mod window;

use fearless_simd::prelude::*;

pub(crate) use self::framing::StftResolution;
pub use self::framing::{BIN_HZ, Framing, FramingError};
use self::real_fft::RealFft;
pub(crate) use self::spectrum::{
    ComplexChunk, ComplexVector, MIN_POWER, Spectrum, SpectrumHistory, compute_power,
};
use crate::simd::AlignedBuffer;

/// The windows and the FFT. It has no stream state, so one instance serves every channel.
pub(crate) struct Stft {
    analysis_window: AlignedBuffer,
    /// Divided by the FFT's round-trip gain.
    synthesis_window: AlignedBuffer,
    analysis_samples: usize,
    synthesis_samples: usize,
    hop_samples: usize,
    fft: RealFft,
}

impl Stft {
    pub fn new(framing: &Framing) -> Self {
        let fft = RealFft::new(framing.fft_size());
        let mut synthesis_window = AlignedBuffer::from_floats(framing.synthesis_window());
        for weight in synthesis_window.floats_mut() {
            *weight /= fft.round_trip_gain();
        }
        Self {
            analysis_window: AlignedBuffer::from_floats(framing.analysis_window()),
            synthesis_window,
            analysis_samples: framing.analysis_window().len(),
            synthesis_samples: framing.synthesis_window().len(),
            hop_samples: framing.hop_samples(),
            fft,
        }
    }

    /// Windows and transforms `frame − offset`.
    #[inline(always)]
    pub fn compute_spectrum<S: Simd>(
        &mut self,
        simd: S,
        frame: &[f32],
        offset: f32,
        spectrum: &mut Spectrum,
    ) {
        let (windowed, padding) = self.fft.samples_mut().split_at_mut(self.analysis_samples);
        let weighted_samples = frame.iter().zip(self.analysis_window.floats());
        for (output, (sample, weight)) in windowed.iter_mut().zip(weighted_samples) {
            *output = (sample - offset) * weight;
        }
        padding.fill(0.0);
        self.fft.transform_forward(simd, spectrum);
    }

    /// The inverse of [`Self::compute_spectrum`]. `None` is a spectrum of zeros.
    ///
    /// `accumulator` has the length of the synthesis window. It is shifted by one hop and the frame
    /// is added, which completes its first hop.
    #[inline(always)]
    pub fn overlap_add<S: Simd>(
        &mut self,
        simd: S,
        spectrum: Option<&Spectrum>,
        offset: f32,
        accumulator: &mut AlignedBuffer,
    ) {
        match spectrum {
            Some(spectrum) => self.fft.transform_inverse(simd, spectrum),
            None => self.fft.samples_mut().fill(0.0),
        }
        let length = self.synthesis_samples;
        let start = self.analysis_samples - length;
        let offset = offset * self.fft.round_trip_gain();
        let frame = &self.fft.samples_mut()[start..][..length];
        let analysis_window = &self.analysis_window.floats()[start..][..length];
        let synthesis_window = &self.synthesis_window.floats()[..length];
        let compute_sample = |index: usize| {
            (frame[index] + offset * analysis_window[index]) * synthesis_window[index]
        };

        let accumulator = &mut accumulator.floats_mut()[..length];
        let hop = self.hop_samples;
        if length == 2 * hop {
            // With half overlap, the shift and the addition take one pass.
            let (output, pending) = accumulator.split_at_mut(hop);
            for index in 0..hop {
                output[index] = pending[index] + compute_sample(index);
                pending[index] = compute_sample(hop + index);
            }
        } else {
            accumulator.copy_within(hop.., 0);
            accumulator[length - hop..].fill(0.0);
            for (index, sum) in accumulator.iter_mut().enumerate() {
                *sum += compute_sample(index);
            }
        }
    }
}
