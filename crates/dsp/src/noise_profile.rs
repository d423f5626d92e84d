//! Measured noise spectra, and interpolation between bin spacings.

use serde::{Deserialize, Serialize};

use crate::spectrum_analyzer::SpectrumAnalyzer;
use crate::stft::{Framing, StftResolution};

/// Linearly interpolates `values` from a spacing of `source_bin_hz` to `target_bin_hz`. The result
/// ends at the frequency of the last value, or after `max_bin_count` bins.
pub fn interpolate_spectrum(
    values: &[f32],
    source_bin_hz: f32,
    target_bin_hz: f32,
    max_bin_count: usize,
) -> Vec<f32> {
    let last_index = values.len() - 1;
    (0..max_bin_count)
        .map(|bin| bin as f64 * f64::from(target_bin_hz) / f64::from(source_bin_hz))
        .take_while(|position| *position <= last_index as f64 + 1e-3)
        .map(|position| {
            let index = position as usize;
            let fraction = position.fract() as f32;
            values[index] * (1.0 - fraction) + values[(index + 1).min(last_index)] * fraction
        })
        .collect()
}

/// A noise sample cannot be measured.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[allow(missing_docs)]
pub enum NoiseProfileError {
    #[error(
        "the noise sample lasts {seconds:.3} s, but at least {min} s is required",
        min = NoiseProfile::MIN_SECONDS
    )]
    TooShort { seconds: f32 },
    #[error("the noise sample is digital silence")]
    Silent,
}

/// The mean spectrum of a noise, at its absolute level.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NoiseProfile {
    /// The bin spacing.
    pub bin_hz: f32,
    /// Two-sided power per hertz. For white noise it is the variance over the sample rate.
    pub density: Vec<f32>,
}

impl NoiseProfile {
    /// The minimum duration of a noise sample.
    pub const MIN_SECONDS: f32 = 0.1;

    /// Measures interleaved `samples` that contain only noise.
    pub(crate) fn measure(
        framing: &Framing,
        sample_rate_hz: u32,
        channel_count: usize,
        samples: &[f32],
    ) -> Result<Self, NoiseProfileError> {
        let resolution = StftResolution::new(framing, sample_rate_hz);
        let seconds = (samples.len() / channel_count) as f32 / sample_rate_hz as f32;
        if seconds < 0.999 * Self::MIN_SECONDS {
            return Err(NoiseProfileError::TooShort { seconds });
        }
        let mut power_sums = vec![0.0; resolution.bin_count];
        let mut analyzed_sample_count = 0;
        let mut active_frame_count = 0;
        let mut analyzer = SpectrumAnalyzer::new(framing, sample_rate_hz, channel_count);
        analyzer.analyze_block(samples, |frame| {
            analyzed_sample_count += framing.hop_samples();
            // The first frames overlap the silence before the sample.
            if frame.is_active() && analyzed_sample_count >= framing.analysis_window().len() {
                for (sum, power) in power_sums.iter_mut().zip(frame.power()) {
                    *sum += f64::from(*power);
                }
                active_frame_count += 1;
            }
        });
        if active_frame_count < resolution.count_frames(Self::MIN_SECONDS / 2.0) {
            return Err(NoiseProfileError::Silent);
        }
        let divisor = f64::from(active_frame_count) * f64::from(sample_rate_hz);
        Ok(Self {
            bin_hz: resolution.bin_hz,
            density: power_sums
                .iter()
                .map(|sum| (sum / divisor) as f32)
                .collect(),
        })
    }

    /// Computes one channel's noise power in each bin, up to the profile's bandwidth.
    pub(crate) fn compute_power(&self, resolution: &StftResolution) -> Vec<f32> {
        interpolate_spectrum(
            &self.density,
            self.bin_hz,
            resolution.bin_hz,
            resolution.bin_count,
        )
        .iter()
        .map(|density| density * resolution.sample_rate_hz as f32)
        .collect()
    }
}
