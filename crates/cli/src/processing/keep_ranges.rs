//! `--keep`: ranges in which the output is the input.

use std::ops::Range;

use wienerdenoise_media::AudioStreamInfo;

use super::compute_fade_weight;

/// The crossfade lies outside the range, so that the range itself is unchanged.
const FADE_SECONDS: f64 = 0.1;

pub struct KeepRanges {
    frame_ranges: Vec<Range<u64>>,
    fade_frames: u64,
    channel_count: usize,
}

impl KeepRanges {
    pub fn new(ranges: &[Range<f64>], info: &AudioStreamInfo) -> Self {
        let convert = |range: &Range<f64>| {
            info.convert_seconds_to_frames(range.start)..info.convert_seconds_to_frames(range.end)
        };
        Self {
            frame_ranges: ranges.iter().map(convert).collect(),
            fade_frames: info.convert_seconds_to_frames(FADE_SECONDS),
            channel_count: info.channel_count,
        }
    }

    /// Mixes `original` into `denoised`. Both start at `start_frame` of the track.
    pub fn restore_original(&self, denoised: &mut [f32], original: &[f32], start_frame: u64) {
        let end_frame = start_frame + (denoised.len() / self.channel_count) as u64;
        let is_near = |range: &&Range<u64>| {
            range.start < end_frame + self.fade_frames
                && start_frame < range.end.saturating_add(self.fade_frames)
        };
        let near_ranges: Vec<_> = self.frame_ranges.iter().filter(is_near).collect();
        if near_ranges.is_empty() {
            return;
        }
        let frames = denoised
            .chunks_exact_mut(self.channel_count)
            .zip(original.chunks_exact(self.channel_count));
        for (frame, (denoised, original)) in (start_frame..).zip(frames) {
            let measure_distance = |range: &&Range<u64>| {
                range
                    .start
                    .saturating_sub(frame)
                    .max((frame + 1).saturating_sub(range.end))
            };
            let distance = near_ranges
                .iter()
                .map(measure_distance)
                .min()
                .unwrap_or(u64::MAX);
            if distance == 0 {
                denoised.copy_from_slice(original);
            } else if distance < self.fade_frames {
                let weight = compute_fade_weight(1.0 - distance as f32 / self.fade_frames as f32);
                for (denoised, original) in denoised.iter_mut().zip(original) {
                    *denoised += weight * (original - *denoised);
                }
            }
        }
    }
}
