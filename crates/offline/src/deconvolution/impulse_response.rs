//! The known filter H, validated and resampled to the recording's rate.

use std::f32::consts::FRAC_PI_2;
use std::ops::Range;

use num_complex::Complex32;
use wienerdenoise_dsp::{StreamFormatError, validate_stream_format};

use super::long_fft::LongFft;

pub const MAX_RESPONSE_SECONDS: u32 = 10;
const MAX_MAGNITUDE: f32 = 1e6;
const MIN_PEAK_MAGNITUDE: f32 = 1e-10;

/// A response with a lower sample rate is unknown above its Nyquist frequency. These ranges are
/// fractions of that frequency. Its level is measured below the usual anti-aliasing roll-off, W
/// changes to the extrapolated response, and then H fades out, which limits its ringing.
const EDGE_LEVEL_BAND: Range<f32> = 0.75..0.9;
const EXTRAPOLATION_FADE_BAND: Range<f32> = 0.9..0.95;
const RESPONSE_FADE_BAND: Range<f32> = 0.97..1.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ImpulseResponseError {
    #[error(transparent)]
    Format(#[from] StreamFormatError),
    #[error("the impulse response is empty")]
    Empty,
    #[error("the impulse response is longer than the limit of {MAX_RESPONSE_SECONDS} s")]
    TooLong,
    #[error("the impulse response has samples that are non-finite or above {MAX_MAGNITUDE}")]
    InvalidSample,
    #[error("the impulse response is all zeros")]
    AllZeros,
}

#[derive(Clone, Debug)]
pub struct ImpulseResponse {
    pub(super) samples: Vec<f32>,
    /// The index of time zero. Resampling spreads an impulse to both sides.
    pub(super) origin: usize,
    /// Present if the response has a lower sample rate than the recording.
    pub(super) extrapolation: Option<Extrapolation>,
}

/// H above the response's bandwidth: a constant gain and a constant delay.
#[derive(Clone, Copy, Debug)]
pub(super) struct Extrapolation {
    /// The response's bandwidth as a fraction of the recording's.
    relative_bandwidth: f32,
    /// The RMS of |H| in [`EDGE_LEVEL_BAND`], with the sign of the largest sample.
    pub gain: f32,
    /// The position of the response's largest sample, at the recording's rate.
    delay_samples: f64,
}

impl Extrapolation {
    fn new(samples: &[f32], bins: &[Complex32], relative_bandwidth: f64) -> Self {
        let to_index = |fraction: f32| (fraction * bins.len() as f32) as usize;
        let edge_bins = &bins[to_index(EDGE_LEVEL_BAND.start)..to_index(EDGE_LEVEL_BAND.end)];
        let edge_power =
            edge_bins.iter().map(Complex32::norm_sqr).sum::<f32>() / edge_bins.len() as f32;
        let peak_index = (0..samples.len())
            .max_by(|a, b| samples[*a].abs().total_cmp(&samples[*b].abs()))
            .unwrap_or(0);
        Self {
            relative_bandwidth: relative_bandwidth as f32,
            gain: edge_power.sqrt().copysign(samples[peak_index]),
            delay_samples: peak_index as f64 / relative_bandwidth,
        }
    }

    /// Returns 0 where H is known and 1 where it is extrapolated. Here and below, `frequency` is a
    /// fraction of the recording's Nyquist frequency.
    pub fn compute_weight(&self, frequency: f64) -> f32 {
        1.0 - compute_fade(
            frequency as f32 / self.relative_bandwidth,
            EXTRAPOLATION_FADE_BAND,
        )
    }

    pub fn compute_response(&self, frequency: f64) -> Complex32 {
        let half_turns = (frequency * self.delay_samples) % 2.0;
        self.gain * Complex32::cis(-std::f32::consts::PI * half_turns as f32)
    }
}

impl ImpulseResponse {
    pub fn new(
        samples: &[f32],
        response_rate_hz: u32,
        recording_rate_hz: u32,
    ) -> Result<Self, ImpulseResponseError> {
        validate_stream_format(response_rate_hz, 1)?;
        validate_stream_format(recording_rate_hz, 1)?;
        if samples.is_empty() {
            Err(ImpulseResponseError::Empty)
        } else if samples.len() > (MAX_RESPONSE_SECONDS * response_rate_hz) as usize {
            Err(ImpulseResponseError::TooLong)
        } else if !samples.iter().all(|sample| sample.abs() <= MAX_MAGNITUDE) {
            Err(ImpulseResponseError::InvalidSample)
        } else if samples
            .iter()
            .all(|sample| sample.abs() < MIN_PEAK_MAGNITUDE)
        {
            Err(ImpulseResponseError::AllZeros)
        } else if response_rate_hz == recording_rate_hz {
            Ok(Self {
                samples: samples.to_vec(),
                origin: 0,
                extrapolation: None,
            })
        } else {
            Ok(Self::resample_response(
                samples,
                response_rate_hz as usize,
                recording_rate_hz as usize,
            ))
        }
    }

    /// Copies H bin by bin. An audio resampler would attenuate it near the Nyquist frequency, drop
    /// the ringing before time zero, and scale it by the ratio of the rates.
    fn resample_response(samples: &[f32], source_rate_hz: usize, target_rate_hz: usize) -> Self {
        let is_upsampling = source_rate_hz < target_rate_hz;
        let seconds = (samples.len() / source_rate_hz + 2).next_multiple_of(2);
        let mut source_fft = LongFft::new(seconds * source_rate_hz);
        let mut target_fft = LongFft::new(seconds * target_rate_hz);
        let source_bins = source_fft.transform_forward(samples, 0);
        let relative_bandwidth = source_rate_hz as f64 / target_rate_hz as f64;
        let extrapolation =
            is_upsampling.then(|| Extrapolation::new(samples, source_bins, relative_bandwidth));
        let scale = 1.0 / target_fft.size() as f32;
        for (index, (target, source)) in target_fft.bins.iter_mut().zip(&*source_bins).enumerate() {
            *target = source * scale;
            if is_upsampling {
                *target *= compute_fade(
                    index as f32 / (source_bins.len() - 1) as f32,
                    RESPONSE_FADE_BAND,
                );
            }
        }
        let margin = target_rate_hz / 10;
        let resampled = target_fft.transform_inverse();
        resampled.rotate_right(margin);
        Self {
            samples: resampled[..samples.len() * target_rate_hz / source_rate_hz + 2 * margin]
                .to_vec(),
            origin: margin,
            extrapolation,
        }
    }
}

/// Falls from 1 to 0 as `frequency` rises through `band`.
fn compute_fade(frequency: f32, band: Range<f32>) -> f32 {
    let position = (band.end - frequency) / (band.end - band.start);
    (FRAC_PI_2 * position.clamp(0.0, 1.0)).sin().powi(2)
}
