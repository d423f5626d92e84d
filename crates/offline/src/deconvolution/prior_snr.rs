//! The prior SNR ξ of a recording, and its estimation.
//!
//! The quietest frames give the noise, and the rest of the mean spectrum is speech times |H|². Where
//! H attenuates the speech below the noise, dividing by |H|² would amplify noise. A typical speech
//! spectrum therefore replaces and bounds the estimate there.

use std::collections::BTreeMap;
use std::f64::consts::PI;

use wienerdenoise_dsp::analysis::{Framing, SpectrumAnalyzer};
use wienerdenoise_dsp::{StreamFormatError, validate_stream_format};

use super::impulse_response::ImpulseResponse;
use super::long_fft::LongFft;

const WINDOW_SECONDS: f32 = 0.03;
const HOPS_PER_WINDOW: usize = 4;
/// This fraction of the frames, the quietest, is treated as noise.
const PAUSE_FRACTION: f64 = 0.1;
/// A frame's level is the geometric mean of this many bands, which detects quiet speech better than
/// the total power does.
const LEVEL_BAND_COUNT: usize = 32;
/// Frames are summed in a histogram over ln(level) with this resolution, which bounds memory.
const HISTOGRAM_BINS_PER_NEPER: f32 = 20.0;
/// The measured and the typical estimate have equal weight at this output SNR.
const EQUAL_WEIGHT_SNR: f64 = 0.5;
/// The output SNR that is within the error of the noise estimate.
const SNR_UNCERTAINTY: f64 = 0.05;
/// The maximum ratio of a bin's speech power to the typical spectrum.
const MAX_RATIO_TO_TYPICAL: f64 = 30.0;
const MAX_SNR: f64 = 1e9;
/// The typical speech spectrum is flat up to this frequency, and then falls with this exponent.
const TYPICAL_CORNER_HZ: f64 = 500.0;
const TYPICAL_SLOPE: f64 = 2.5;

/// The power of the unfiltered speech over the noise power, at equally spaced frequencies from 0 Hz
/// to the Nyquist frequency.
#[derive(Clone, Debug)]
pub struct PriorSnr(Vec<f32>);

impl PriorSnr {
    /// The same ξ at every frequency.
    pub fn from_constant_db(snr_db: f32) -> Self {
        Self(vec![10f32.powf(snr_db / 10.0); 2])
    }

    pub(super) fn bin_count(&self) -> usize {
        self.0.len()
    }

    /// `frequency` is a fraction of the Nyquist frequency.
    pub(super) fn interpolate_snr(&self, frequency: f64) -> f32 {
        let position = frequency * (self.0.len() - 1) as f64;
        let index = (position as usize).min(self.0.len() - 2);
        // Smoothstep has no corners, which would lengthen W.
        let fraction = (position - index as f64) as f32;
        let weight = fraction * fraction * (3.0 - 2.0 * fraction);
        self.0[index] * (1.0 - weight) + self.0[index + 1] * weight
    }
}

struct PowerSum {
    frame_count: f64,
    power: Vec<f64>,
}

impl PowerSum {
    fn zeros(bin_count: usize) -> Self {
        Self {
            frame_count: 0.0,
            power: vec![0.0; bin_count],
        }
    }

    fn add_frames(&mut self, frame_count: f64, power: impl Iterator<Item = f64>) {
        self.frame_count += frame_count;
        for (sum, power) in self.power.iter_mut().zip(power) {
            *sum += power;
        }
    }
}

pub struct PriorSnrEstimator {
    framing: Framing,
    analyzer: SpectrumAnalyzer,
    sums_by_level: BTreeMap<i32, PowerSum>,
}

impl PriorSnrEstimator {
    pub fn new(sample_rate_hz: u32, channel_count: usize) -> Result<Self, StreamFormatError> {
        validate_stream_format(sample_rate_hz, channel_count)?;
        let size = ((WINDOW_SECONDS * sample_rate_hz as f32) as usize).next_power_of_two();
        let hann: Vec<f64> = (0..size)
            .map(|index| (PI * (index as f64 + 0.5) / size as f64).sin().powi(2))
            .collect();
        let framing = Framing::new(&hann, size / HOPS_PER_WINDOW, size)
            .expect("overlapping Hann windows have a positive sum");
        Ok(Self {
            analyzer: SpectrumAnalyzer::new(&framing, sample_rate_hz, channel_count),
            framing,
            sums_by_level: BTreeMap::new(),
        })
    }

    /// Takes the recording's next interleaved samples.
    pub fn analyze_block(&mut self, samples: &[f32]) {
        self.analyzer.analyze_block(samples, |frame| {
            if !frame.is_active() {
                return;
            }
            let power = frame.power();
            let bands = power.chunks_exact(power.len() / LEVEL_BAND_COUNT);
            let log_level = bands.map(|band| band.iter().sum::<f32>().ln()).sum::<f32>()
                / LEVEL_BAND_COUNT as f32;
            self.sums_by_level
                .entry((log_level * HISTOGRAM_BINS_PER_NEPER) as i32)
                .or_insert_with(|| PowerSum::zeros(power.len()))
                .add_frames(1.0, power.iter().map(|power| f64::from(*power)));
        });
    }

    pub fn estimate_prior_snr(&self, response: &ImpulseResponse) -> PriorSnr {
        let frame_count: f64 = self.sums_by_level.values().map(|sum| sum.frame_count).sum();
        if frame_count == 0.0 {
            return PriorSnr::from_constant_db(0.0);
        }
        let noisy_power = self.average_quietest_frames(frame_count);
        let noise_power = self.average_quietest_frames(PAUSE_FRACTION * frame_count);
        let power_response = self.compute_power_response(response);
        let bin_hz = f64::from(self.analyzer.bin_hz());
        let typical_power = |bin: usize| {
            1.0 / (1.0 + (bin as f64 * bin_hz / TYPICAL_CORNER_HZ).powf(TYPICAL_SLOPE))
        };
        let bins = 0..noisy_power.len();
        let speech_energy: f64 = bins
            .clone()
            .map(|bin| (noisy_power[bin] - noise_power[bin]).max(0.0))
            .sum();
        let typical_energy: f64 = bins
            .clone()
            .map(|bin| typical_power(bin) * power_response[bin])
            .sum();
        let estimate_snr = |bin: usize| {
            let output_snr = (noisy_power[bin] / noise_power[bin] - 1.0).max(0.0);
            let weight = output_snr.powi(2) / (output_snr.powi(2) + EQUAL_WEIGHT_SNR.powi(2));
            let typical_snr =
                speech_energy / typical_energy * typical_power(bin) / noise_power[bin];
            let measured =
                (output_snr / power_response[bin]).min(MAX_RATIO_TO_TYPICAL * typical_snr);
            let assumed = typical_snr.min((output_snr + SNR_UNCERTAINTY) / power_response[bin]);
            (weight * measured + (1.0 - weight) * assumed).min(MAX_SNR) as f32
        };
        PriorSnr(bins.map(estimate_snr).collect())
    }

    fn average_quietest_frames(&self, frame_count: f64) -> Vec<f64> {
        let mut total = PowerSum::zeros(self.framing.bin_count());
        for sum in self.sums_by_level.values() {
            if total.frame_count < frame_count {
                total.add_frames(sum.frame_count, sum.power.iter().copied());
            }
        }
        total
            .power
            .iter()
            .map(|sum| sum / total.frame_count)
            .collect()
    }

    /// |H|² at the resolution of the analysis: the sum over the response's windowed frames.
    fn compute_power_response(&self, response: &ImpulseResponse) -> Vec<f64> {
        let window = self.framing.analysis_window();
        let hop_samples = self.framing.hop_samples();
        let padding = vec![0.0; window.len()];
        let padded = [&padding[..], &response.samples, &padding].concat();
        let mut fft = LongFft::new(window.len());
        let mut power_response = vec![f64::MIN_POSITIVE; self.framing.bin_count()];
        for frame in padded.windows(window.len()).step_by(hop_samples) {
            let windowed: Vec<f32> = frame
                .iter()
                .zip(window)
                .map(|(sample, weight)| sample * weight)
                .collect();
            for (sum, bin) in power_response
                .iter_mut()
                .zip(fft.transform_forward(&windowed, 0))
            {
                *sum += f64::from(bin.norm_sqr()) * hop_samples as f64;
            }
        }
        if let Some(extrapolation) = &response.extrapolation {
            let last_bin = (power_response.len() - 1) as f64;
            for (bin, power) in power_response.iter_mut().enumerate() {
                let weight = f64::from(extrapolation.compute_weight(bin as f64 / last_bin));
                *power = (1.0 - weight) * *power
                    + weight * f64::from(extrapolation.gain).powi(2)
                    + f64::MIN_POSITIVE;
            }
        }
        power_response
    }
}
