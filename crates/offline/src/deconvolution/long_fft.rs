//! A long real FFT with its buffers.

use std::sync::Arc;

use num_complex::Complex32;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};

pub(super) struct LongFft {
    forward: Arc<dyn RealToComplex<f32>>,
    inverse: Arc<dyn ComplexToReal<f32>>,
    samples: Vec<f32>,
    pub bins: Vec<Complex32>,
    scratch: Vec<Complex32>,
}

impl LongFft {
    /// `size` must be even.
    pub fn new(size: usize) -> Self {
        let mut planner = RealFftPlanner::new();
        let (forward, inverse) = (
            planner.plan_fft_forward(size),
            planner.plan_fft_inverse(size),
        );
        let scratch =
            vec![Complex32::ZERO; forward.get_scratch_len().max(inverse.get_scratch_len())];
        Self {
            samples: forward.make_input_vec(),
            bins: forward.make_output_vec(),
            forward,
            inverse,
            scratch,
        }
    }

    pub fn size(&self) -> usize {
        self.samples.len()
    }

    /// The spectrum of `samples`, padded with zeros, with time zero at index `origin`.
    pub fn transform_forward(&mut self, samples: &[f32], origin: usize) -> &mut [Complex32] {
        self.samples[..samples.len()].copy_from_slice(samples);
        self.samples[samples.len()..].fill(0.0);
        self.samples.rotate_left(origin);
        (self
            .forward
            .process_with_scratch(&mut self.samples, &mut self.bins, &mut self.scratch))
        .expect("the buffers were allocated for this plan");
        &mut self.bins
    }

    /// `size` times the inverse transform of the bins.
    pub fn transform_inverse(&mut self) -> &mut [f32] {
        self.bins[0].im = 0.0;
        self.bins[self.samples.len() / 2].im = 0.0;
        (self
            .inverse
            .process_with_scratch(&mut self.bins, &mut self.samples, &mut self.scratch))
        .expect("the buffers were allocated for this plan");
        &mut self.samples
    }
}
