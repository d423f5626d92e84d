//! A bounded, uniform sample of the frames of many recordings.

use std::collections::BTreeMap;

use rand::Rng;
use rand_pcg::Pcg64;
use wienerdenoise_dsp::analysis::{Framing, SpectrumAnalyzer, interpolate_spectrum};
use wienerdenoise_dsp::{StreamFormatError, validate_stream_format};

use super::config::GmmTrainingConfig;

/// The reservoir's capacity in floats, which bounds the memory and the time of training.
const MAX_VALUE_COUNT: usize = 8_000_000;

/// Frames are ordered by `random`, which depends only on the seed and the frame's position.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct FrameKey {
    random: u64,
    recording_index: usize,
}

/// The sum over all frames of one recording.
struct RecordingSum {
    density: Vec<f64>,
    frame_count: usize,
}

/// Turns one recording into spectral densities with the model's bins.
pub struct FrameCollector {
    config: GmmTrainingConfig,
    analyzer: SpectrumAnalyzer,
    sample_rate_hz: u32,
    recording_index: usize,
    rng: Pcg64,
    frames: Vec<(FrameKey, Vec<f32>)>,
}

impl FrameCollector {
    /// `recording_index` must be unique among the recordings of one reservoir.
    pub fn new(
        config: &GmmTrainingConfig,
        recording_index: usize,
        sample_rate_hz: u32,
        channel_count: usize,
    ) -> Result<Self, StreamFormatError> {
        validate_stream_format(sample_rate_hz, channel_count)?;
        let framing = Framing::for_rate(sample_rate_hz, false);
        Ok(Self::with_framing(
            config,
            recording_index,
            &framing,
            sample_rate_hz,
            channel_count,
        ))
    }

    pub fn with_framing(
        config: &GmmTrainingConfig,
        recording_index: usize,
        framing: &Framing,
        sample_rate_hz: u32,
        channel_count: usize,
    ) -> Self {
        Self {
            config: *config,
            analyzer: SpectrumAnalyzer::new(framing, sample_rate_hz, channel_count),
            sample_rate_hz,
            recording_index,
            rng: Pcg64::new(config.seed.into(), recording_index as u128),
            frames: Vec::new(),
        }
    }

    /// Analyzes interleaved samples, and keeps the frames for [`FrameReservoir::take_frames`].
    pub fn analyze_block(&mut self, samples: &[f32]) {
        self.analyzer.analyze_block(samples, |frame| {
            if !frame.is_active() {
                return;
            }
            let mut density = interpolate_spectrum(
                frame.power(),
                frame.bin_hz(),
                self.config.bin_hz,
                self.config.max_bin_count(),
            );
            for value in &mut density {
                *value /= self.sample_rate_hz as f32;
            }
            let key = FrameKey {
                random: self.rng.next_u64(),
                recording_index: self.recording_index,
            };
            self.frames.push((key, density));
        });
    }
}

/// A frame of the reservoir, truncated to the common bandwidth.
pub(super) struct TrainingFrame<'a> {
    pub density: &'a [f32],
    pub energy: f32,
}

/// Keeps the frames with the lowest keys, so the result does not depend on the order of insertion.
#[derive(Default)]
pub struct FrameReservoir {
    frames: BTreeMap<FrameKey, Vec<f32>>,
    sums: BTreeMap<usize, RecordingSum>,
}

impl FrameReservoir {
    pub fn take_frames(&mut self, collector: &mut FrameCollector) {
        let max_frame_count = MAX_VALUE_COUNT / (collector.config.max_bin_count() - 1);
        for (key, density) in collector.frames.drain(..) {
            let sum = self
                .sums
                .entry(key.recording_index)
                .or_insert_with(|| RecordingSum {
                    density: vec![0.0; density.len()],
                    frame_count: 0,
                });
            for (sum, value) in sum.density.iter_mut().zip(&density) {
                *sum += f64::from(*value);
            }
            sum.frame_count += 1;
            self.frames.insert(key, density);
            if self.frames.len() > max_frame_count {
                self.frames.pop_last();
            }
        }
    }

    /// The number of bins that every recording has. It is 0 if there are no frames.
    pub(super) fn bin_count(&self) -> usize {
        self.sums
            .values()
            .map(|sum| sum.density.len())
            .min()
            .unwrap_or(0)
    }

    /// Returns the frames whose energy exceeds `min_fraction` of their recording's mean.
    pub(super) fn select_frames(&self, min_fraction: f64) -> Vec<TrainingFrame<'_>> {
        let bin_count = self.bin_count();
        let compute_mean_energy = |sum: &RecordingSum| {
            sum.density[..bin_count].iter().sum::<f64>() / sum.frame_count as f64
        };
        let mean_energies: BTreeMap<_, _> = self
            .sums
            .iter()
            .map(|(index, sum)| (index, compute_mean_energy(sum)))
            .collect();
        let mut frames = Vec::new();
        for (key, density) in &self.frames {
            let density = &density[..bin_count];
            let energy = density.iter().sum();
            if f64::from(energy) > min_fraction * mean_energies[&key.recording_index] {
                frames.push(TrainingFrame { density, energy });
            }
        }
        frames
    }

    /// The mean over all frames of all recordings, including those that were not kept.
    pub(super) fn compute_mean_density(&self) -> Vec<f32> {
        let frame_count: usize = self.sums.values().map(|sum| sum.frame_count).sum();
        (0..self.bin_count())
            .map(|bin| self.sums.values().map(|sum| sum.density[bin]).sum::<f64>())
            .map(|sum| (sum / frame_count as f64) as f32)
            .collect()
    }
}
