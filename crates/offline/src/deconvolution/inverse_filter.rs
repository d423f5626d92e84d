//! Designs W as a two-sided FIR filter whose length follows from its decay.

use num_complex::Complex32;

use super::impulse_response::ImpulseResponse;
use super::long_fft::LongFft;
use super::prior_snr::PriorSnr;

/// The fraction of the energy that can be truncated on each side (-90 dB), so that block processing
/// agrees with one long transform.
const MAX_TAIL_FRACTION: f64 = 1e-9;
const MIN_FFT_SIZE: usize = 1 << 12;
/// W is truncated to half of this, which bounds memory: 44 s on each side at 48 kHz.
const MAX_FFT_SIZE: usize = 1 << 23;

pub(super) struct InverseFilter {
    pub taps: Vec<f32>,
    /// The index of time zero. The taps before it are anticausal.
    pub origin: usize,
    pub truncation_db: f32,
}

impl InverseFilter {
    /// Increases the FFT size until W decays within the middle half of the transform.
    pub fn design(response: &ImpulseResponse, prior_snr: &PriorSnr) -> Self {
        let min_size = 8 * response.samples.len().max(prior_snr.bin_count());
        let mut size = min_size
            .next_power_of_two()
            .clamp(MIN_FFT_SIZE, MAX_FFT_SIZE);
        loop {
            let mut fft = LongFft::new(size);
            let bins = fft.transform_forward(&response.samples, response.origin);
            for (index, bin) in bins.iter_mut().enumerate() {
                let frequency = index as f64 / (size / 2) as f64;
                let snr = prior_snr.interpolate_snr(frequency);
                let invert =
                    |h: Complex32| h.conj() * (snr / (snr * h.norm_sqr() + 1.0) / size as f32);
                *bin = invert(*bin);
                // Crossfading H instead could create a zero, which W would amplify.
                if let Some(extrapolation) = &response.extrapolation {
                    let extrapolated = invert(extrapolation.compute_response(frequency));
                    *bin += (extrapolated - *bin) * extrapolation.compute_weight(frequency);
                }
            }
            let taps = fft.transform_inverse();
            taps.rotate_right(size / 2);
            let energy = compute_energy(taps);
            let leading_count = count_negligible_taps(taps.iter(), energy);
            let trailing_count = count_negligible_taps(taps.iter().rev(), energy);
            if leading_count.min(trailing_count) >= size / 4 || size == MAX_FFT_SIZE {
                let start = leading_count.clamp(size / 4, size / 2);
                let end = size - trailing_count.clamp(size / 4, size / 2 - 1);
                let truncated_energy =
                    compute_energy(&taps[..start]) + compute_energy(&taps[end..]);
                return Self {
                    taps: taps[start..end].to_vec(),
                    origin: size / 2 - start,
                    truncation_db: 10.0
                        * (truncated_energy / energy.max(f64::MIN_POSITIVE)).log10() as f32,
                };
            }
            size = (4 * size).min(MAX_FFT_SIZE);
        }
    }
}

fn compute_energy(taps: &[f32]) -> f64 {
    taps.iter().map(|tap| f64::from(*tap).powi(2)).sum()
}

/// Counts the first taps that together have at most [`MAX_TAIL_FRACTION`] of `total_energy`.
fn count_negligible_taps<'a>(taps: impl Iterator<Item = &'a f32>, total_energy: f64) -> usize {
    let mut energy = 0.0;
    let is_negligible = |tap: &&f32| {
        energy += f64::from(**tap).powi(2);
        energy <= MAX_TAIL_FRACTION * total_energy
    };
    taps.take_while(is_negligible).count()
}
