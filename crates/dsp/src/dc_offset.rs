//! DC offset tracking, and detection of constant channels.
//!
//! The DC offset is subtracted before the FFT to avoid spectral leakage, and is added back, scaled,
//! after the inverse FFT.

use fearless_simd::{Level, dispatch, prelude::*};

use crate::simd::compute_sum;
use crate::smoothing::RunningMean;
use crate::stft::StftResolution;

const TIME_CONSTANT_SECONDS: f32 = 1.0;

/// The DC offset of one channel.
#[derive(Clone, Debug)]
pub(crate) struct DcOffsetTracker {
    running_mean: RunningMean,
    dc_offset: f32,
    /// The number of trailing samples that are equal, counted in whole hops.
    constant_sample_count: usize,
    is_active: bool,
    has_processed_frame: bool,
}

impl DcOffsetTracker {
    pub fn new(resolution: &StftResolution) -> Self {
        let coefficient = resolution.compute_smoothing_coefficient(TIME_CONSTANT_SECONDS);
        Self {
            running_mean: RunningMean::new(coefficient),
            dc_offset: 0.0,
            constant_sample_count: 0,
            is_active: false,
            has_processed_frame: false,
        }
    }

    /// The offset of the last frame. For a constant frame it is that constant.
    pub fn dc_offset(&self) -> f32 {
        self.dc_offset
    }

    /// False if all samples of the last frame were equal, as in digital silence.
    pub fn is_active(&self) -> bool {
        self.is_active
    }

    /// Updates the offset from the last `hop_samples` of `frame`. In a stream's first frame, the
    /// samples before them are set to the offset, so that the stream does not start with a step.
    #[inline(always)]
    pub fn update_offset<S: Simd>(&mut self, simd: S, frame: &mut [f32], hop_samples: usize) {
        let hop_start = frame.len() - hop_samples;
        let hop = HopMean::measure(simd, &frame[hop_start..]);
        if !self.has_processed_frame {
            let mut running_mean = self.running_mean;
            frame[..hop_start].fill(if hop.is_constant {
                hop.mean
            } else {
                running_mean.add_value(hop.mean)
            });
            self.constant_sample_count = hop_start;
            self.has_processed_frame = true;
        }
        self.constant_sample_count = if !hop.is_constant {
            0
        } else if frame[hop_start.saturating_sub(1)] == hop.mean {
            (self.constant_sample_count + hop_samples).min(frame.len())
        } else {
            hop_samples
        };
        self.is_active = self.constant_sample_count < frame.len();
        self.dc_offset = if self.is_active {
            self.running_mean.add_value(hop.mean)
        } else {
            hop.mean
        };
    }

    /// Computes the value that extends `partial_hop` with silence and without a step.
    pub fn compute_padding_value(&self, partial_hop: &[f32]) -> f32 {
        if self.has_processed_frame {
            self.dc_offset
        } else {
            dispatch!(Level::baseline(), simd => HopMean::measure(simd, partial_hop).mean)
        }
    }

    /// Treats the next frame as the first of a stream, and keeps the running mean.
    pub fn restart_stream(&mut self) {
        self.has_processed_frame = false;
    }

    pub fn reset_state(&mut self) {
        self.restart_stream();
        self.running_mean.reset_state();
    }
}

struct HopMean {
    /// Exact if `is_constant`.
    mean: f32,
    is_constant: bool,
}

impl HopMean {
    #[inline(always)]
    fn measure<S: Simd>(simd: S, samples: &[f32]) -> Self {
        let first = samples.first().copied().unwrap_or_default();
        // `fold` vectorizes, and `all` does not.
        let is_constant = samples.last().is_none_or(|last| *last == first)
            && samples
                .iter()
                .fold(true, |is_equal, sample| is_equal & (*sample == first));
        let mean = if is_constant {
            first
        } else {
            compute_sum(simd, samples) / samples.len() as f32
        };
        Self { mean, is_constant }
    }
}
