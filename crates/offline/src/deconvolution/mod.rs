//! Wiener deconvolution of a known filter H: W = conj(H) / (|H|² + 1/ξ).

mod impulse_response;
mod inverse_filter;
mod long_fft;
mod prior_snr;

use num_complex::Complex32;
use wienerdenoise_dsp::analysis::sanitize_sample;

pub use self::impulse_response::{ImpulseResponse, ImpulseResponseError, MAX_RESPONSE_SECONDS};
use self::inverse_filter::InverseFilter;
use self::long_fft::LongFft;
pub use self::prior_snr::{PriorSnr, PriorSnrEstimator};

const MIN_FFT_SIZE: usize = 1 << 14;

/// Applies W by overlap-save. The output is aligned with the input and has the same length.
pub struct Deconvolver {
    fft: LongFft,
    /// The spectrum of W: one for all channels, or one for each.
    filters: Vec<Vec<Complex32>>,
    /// Each channel's input, from `causal_tap_count` samples before the next output sample.
    pending: Vec<Vec<f32>>,
    /// The taps of W after and before time zero.
    causal_tap_count: usize,
    anticausal_tap_count: usize,
    truncation_db: f32,
}

impl Deconvolver {
    /// `responses` has one entry for all channels, or one for each.
    pub fn new(responses: &[(ImpulseResponse, PriorSnr)], channel_count: usize) -> Self {
        let filters: Vec<InverseFilter> = responses
            .iter()
            .map(|(response, snr)| InverseFilter::design(response, snr))
            .collect();
        let mut causal_tap_count = 0;
        let mut anticausal_tap_count = 0;
        let mut truncation_db = f32::NEG_INFINITY;
        for filter in &filters {
            causal_tap_count = causal_tap_count.max(filter.taps.len() - 1 - filter.origin);
            anticausal_tap_count = anticausal_tap_count.max(filter.origin);
            truncation_db = truncation_db.max(filter.truncation_db);
        }
        let fft_size = (2 * (causal_tap_count + anticausal_tap_count))
            .next_power_of_two()
            .max(MIN_FFT_SIZE);
        let mut fft = LongFft::new(fft_size);
        let scale = 1.0 / fft_size as f32;
        let compute_spectrum = |filter: InverseFilter| {
            fft.transform_forward(&filter.taps, filter.origin)
                .iter()
                .map(|bin| bin * scale)
                .collect()
        };
        Self {
            filters: filters.into_iter().map(compute_spectrum).collect(),
            fft,
            pending: vec![vec![0.0; causal_tap_count]; channel_count],
            causal_tap_count,
            anticausal_tap_count,
            truncation_db,
        }
    }

    /// The fraction of W's energy that was truncated. It is below -60 dB unless W lasts minutes.
    pub fn truncation_db(&self) -> f32 {
        self.truncation_db
    }

    /// Filters interleaved `samples`, and appends the output that is ready to `output`.
    pub fn process_block(&mut self, mut samples: &[f32], output: &mut Vec<f32>) {
        let channel_count = self.pending.len();
        while samples.len() >= channel_count {
            let capacity = (self.fft.size() - self.pending[0].len()) * channel_count;
            let (block, remainder) = samples.split_at(samples.len().min(capacity));
            for (channel, pending) in self.pending.iter_mut().enumerate() {
                let channel_samples = block.iter().skip(channel).step_by(channel_count);
                pending.extend(channel_samples.map(|sample| sanitize_sample(*sample)));
            }
            if self.pending[0].len() == self.fft.size() {
                self.filter_pending(self.block_samples(), output);
            }
            samples = remainder;
        }
    }

    /// Appends the remaining output, as if silence followed the input.
    pub fn drain_buffers(&mut self, output: &mut Vec<f32>) {
        while self.pending[0].len() > self.causal_tap_count {
            let remaining = self.pending[0].len() - self.causal_tap_count;
            self.filter_pending(self.block_samples().min(remaining), output);
        }
    }

    /// The valid output samples of one transform.
    fn block_samples(&self) -> usize {
        self.fft.size() - self.causal_tap_count - self.anticausal_tap_count
    }

    fn filter_pending(&mut self, sample_count: usize, output: &mut Vec<f32>) {
        let channel_count = self.pending.len();
        let start = output.len();
        output.resize(start + sample_count * channel_count, 0.0);
        for (channel, pending) in self.pending.iter_mut().enumerate() {
            let filter = &self.filters[channel % self.filters.len()];
            for (bin, gain) in self
                .fft
                .transform_forward(pending, 0)
                .iter_mut()
                .zip(filter)
            {
                *bin *= gain;
            }
            let filtered = &self.fft.transform_inverse()[self.causal_tap_count..];
            let channel_output = output[start + channel..].iter_mut().step_by(channel_count);
            for (destination, sample) in channel_output.zip(filtered) {
                *destination = *sample;
            }
            pending.drain(..sample_count);
        }
    }
}
