//! A look-ahead peak limiter. Where no peak is near, the samples pass unchanged.
//!
//! The stream is divided into chunks. The gain is computed at each chunk boundary and interpolated
//! linearly, and is low enough at both ends of a chunk for that chunk's peak.

use std::collections::VecDeque;

use anyhow::Result;
use ebur128::{EbuR128, Mode};
use wienerdenoise_media::AudioStreamInfo;

use super::measure_peak;

const CHUNK_SECONDS: f64 = 0.002;
/// The gain falls over this many chunks.
const ATTACK_CHUNK_COUNT: usize = 3;
/// The true-peak meter reports a peak a few samples late, so the gain is down one chunk earlier.
const LOOKAHEAD_CHUNK_COUNT: usize = ATTACK_CHUNK_COUNT + 2;
/// Longer than a pitch period, so that the gain does not follow the waveform.
const HOLD_CHUNK_COUNT: usize = 10;
/// The fraction of the reduction that is released in each chunk: a time constant of 80 ms.
const RELEASE_COEFFICIENT: f32 = 0.025;
/// A gain above this becomes exactly 1.
const UNITY_THRESHOLD: f32 = 0.9999;

pub struct Limiter {
    ceiling: f32,
    /// If present, peaks between samples count too.
    true_peak_meter: Option<EbuR128>,
    channel_count: usize,
    chunk_samples: usize,
    /// The samples that have not been output.
    pending: Vec<f32>,
    /// The highest gain that each measured chunk of `pending` allows.
    max_gains: VecDeque<f32>,
    /// The gain at the start of `pending`. `None` before the first chunk.
    gain: Option<f32>,
    hold_chunk_count: usize,
    min_gain: f32,
}

impl Limiter {
    /// Limits the samples to ±1.
    pub fn for_sample_peaks(info: &AudioStreamInfo) -> Self {
        Self {
            ceiling: 1.0,
            true_peak_meter: None,
            channel_count: info.channel_count,
            chunk_samples: info.convert_seconds_to_frames(CHUNK_SECONDS) as usize
                * info.channel_count,
            pending: Vec::new(),
            max_gains: VecDeque::new(),
            gain: None,
            hold_chunk_count: 0,
            min_gain: 1.0,
        }
    }

    /// Limits the oversampled signal to ±`ceiling`.
    pub fn for_true_peaks(info: &AudioStreamInfo, ceiling: f32) -> Result<Self> {
        Ok(Self {
            ceiling,
            true_peak_meter: Some(EbuR128::new(
                info.channel_count as u32,
                info.sample_rate_hz,
                Mode::TRUE_PEAK,
            )?),
            ..Self::for_sample_peaks(info)
        })
    }

    /// The lowest gain so far.
    pub fn min_gain(&self) -> f32 {
        self.min_gain
    }

    /// Takes a block, and passes the samples whose gain is known to `write_block`.
    pub fn limit_block(
        &mut self,
        samples: &[f32],
        write_block: impl FnOnce(&[f32]) -> Result<()>,
    ) -> Result<()> {
        self.pending.extend(samples);
        self.measure_chunks(self.pending.len() / self.chunk_samples)?;
        self.write_chunks(
            self.max_gains.len().saturating_sub(LOOKAHEAD_CHUNK_COUNT),
            write_block,
        )
    }

    /// Passes the remaining samples to `write_block`.
    pub fn finish(&mut self, write_block: impl FnOnce(&[f32]) -> Result<()>) -> Result<()> {
        self.measure_chunks(self.pending.len().div_ceil(self.chunk_samples))?;
        self.write_chunks(self.max_gains.len(), write_block)
    }

    /// Extends `max_gains` to `chunk_count` entries.
    fn measure_chunks(&mut self, chunk_count: usize) -> Result<()> {
        for chunk in self
            .pending
            .chunks(self.chunk_samples)
            .take(chunk_count)
            .skip(self.max_gains.len())
        {
            let mut peak = measure_peak(chunk);
            if let Some(meter) = &mut self.true_peak_meter {
                meter.add_frames_f32(chunk)?;
                for channel in 0..meter.channels() {
                    peak = peak.max(meter.prev_true_peak(channel)? as f32);
                }
            }
            self.max_gains.push_back(if peak > self.ceiling {
                self.ceiling / peak
            } else {
                1.0
            });
        }
        Ok(())
    }

    fn write_chunks(
        &mut self,
        chunk_count: usize,
        write_block: impl FnOnce(&[f32]) -> Result<()>,
    ) -> Result<()> {
        let sample_count = self.pending.len().min(chunk_count * self.chunk_samples);
        if self.gain == Some(1.0) && self.max_gains.iter().all(|gain| *gain == 1.0) {
            self.max_gains.drain(..chunk_count);
        } else {
            for start in (0..sample_count).step_by(self.chunk_samples) {
                self.limit_chunk(start..sample_count.min(start + self.chunk_samples));
            }
        }
        write_block(&self.pending[..sample_count])?;
        self.pending.drain(..sample_count);
        Ok(())
    }

    /// Applies the gain to the chunk of the first entry of `max_gains`, and removes that entry.
    fn limit_chunk(&mut self, samples: std::ops::Range<usize>) {
        // Chunk 0 ends at the boundary, chunk 1 starts there, and chunk 2 covers the meter's delay.
        let ramps = self
            .max_gains
            .iter()
            .take(LOOKAHEAD_CHUNK_COUNT + 1)
            .enumerate()
            .map(|(index, gain)| {
                gain + (1.0 - gain) * index.saturating_sub(2) as f32
                    / (ATTACK_CHUNK_COUNT + 1) as f32
            });
        let max_end_gain = ramps.fold(1.0, f32::min);
        self.max_gains.pop_front();

        let start_gain = self.gain.unwrap_or(max_end_gain);
        self.hold_chunk_count = if max_end_gain <= start_gain && max_end_gain < 1.0 {
            HOLD_CHUNK_COUNT
        } else {
            self.hold_chunk_count.saturating_sub(1)
        };
        let released_gain = match self.hold_chunk_count {
            0 if start_gain > UNITY_THRESHOLD => 1.0,
            0 => start_gain + RELEASE_COEFFICIENT * (1.0 - start_gain),
            _ => start_gain,
        };
        let end_gain = released_gain.min(max_end_gain);
        self.gain = Some(end_gain);
        self.min_gain = self.min_gain.min(end_gain);

        let gain_step = (end_gain - start_gain) * self.channel_count as f32 / samples.len() as f32;
        for (index, frame) in self.pending[samples]
            .chunks_exact_mut(self.channel_count)
            .enumerate()
        {
            super::apply_gain(frame, start_gain + gain_step * index as f32);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use wienerdenoise_media::SampleFormat;
    use wienerdenoise_testkit::{create_seeded_config, generate_white_noise};

    use super::*;

    fn limit(samples: &[f32], block_frames: usize) -> Vec<f32> {
        let mut limiter = Limiter::for_sample_peaks(&AudioStreamInfo {
            sample_rate_hz: 8000,
            channel_count: 2,
            channel_mask: None,
            is_ambisonic: false,
            sample_format: SampleFormat::S16,
        });
        let mut output = Vec::new();
        let mut append = |block: &[f32]| {
            output.extend(block);
            Ok(())
        };
        for block in samples.chunks(2 * block_frames) {
            limiter.limit_block(block, &mut append).unwrap();
        }
        limiter.finish(append).unwrap();
        output
    }

    proptest! {
        #![proptest_config(create_seeded_config(32))]

        #[test]
        fn peaks_are_limited_and_distant_samples_are_unchanged(
            peak_index in 0..4000usize,
            peak in 1.01..200.0f32,
            block_frames in 1..3000usize,
        ) {
            let mut input: Vec<f32> = generate_white_noise(1, 24_002).iter().map(|sample| 0.1 * sample).collect();
            input[peak_index] = peak;
            let output = limit(&input, block_frames);
            prop_assert!(measure_peak(&output) <= 1.000_01);
            prop_assert!(output[peak_index] > 0.999);
            let untouched_count = peak_index.saturating_sub(256);
            prop_assert!(output[..untouched_count] == input[..untouched_count]);
            prop_assert!(output[20_000..] == input[20_000..]);
            prop_assert!(output == limit(&input, input.len()));
        }
    }
}
