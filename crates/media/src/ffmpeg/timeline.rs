//! Turns timestamped packets into continuous audio, with silence where audio is missing.
//!
//! A packet's *drift* is its timestamp minus its position in the output. Jitter changes the drift
//! for a few packets. A gap raises it permanently, so packets are delayed to look ahead.

use std::collections::VecDeque;

use crate::Diagnostic;
use crate::reader::BLOCK_SAMPLES;

/// The length of the windows before and after a possible gap.
const WINDOW_SECONDS: f64 = 0.5;
const MIN_WINDOW_PACKETS: usize = 4;
/// Shorter than the packets of common codecs, and longer than timestamp rounding.
const MIN_GAP_SECONDS: f64 = 0.008;
/// The threshold where the stream ends before a gap can be confirmed.
const MIN_UNCONFIRMED_GAP_SECONDS: f64 = 0.25;
/// A longer gap needs evidence that the timestamps are valid.
const MAX_UNVERIFIED_GAP_SECONDS: f64 = 2.0;
/// A longer jump is a timestamp discontinuity.
const MAX_GAP_SECONDS: f64 = 3600.0;
/// In a video, gradual drift is corrected when it reaches the limit of lip synchronization.
const MAX_VIDEO_DRIFT_SECONDS: f64 = 0.04;
/// Gaps with less audio than this between them are reported as one.
const MIN_GAP_DISTANCE_SECONDS: f64 = 0.1;
const MAX_REPORTED_GAP_COUNT: usize = 10;

pub(super) struct Packet {
    /// The timestamp, in frames after the start of the output.
    pub start_frame: i64,
    pub samples: Vec<f32>,
}

struct QueuedPacket {
    /// The timestamp minus the number of frames decoded before it.
    drift: i64,
    samples: Vec<f32>,
}

/// A packet that has been returned.
struct PastPacket {
    /// The drift that remains after the corrections so far.
    residual_drift: i64,
    start_frame: u64,
}

struct Gap {
    start_frame: u64,
    end_frame: u64,
    frame_count: u64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct TimelineConfig {
    pub has_video: bool,
    /// Silence that precedes the first packet, and is not reported as a gap.
    pub lead_frames: u64,
    /// The length that the file declares, including `lead_frames`.
    pub declared_end_frame: Option<i64>,
    /// Set if a gap means damaged bytes, not lost packets. A few packets between two gaps are then
    /// random bytes that the decoder happened to accept, and would be a burst of noise.
    pub mutes_isolated_packets: bool,
}

pub(super) struct Timeline {
    sample_rate_hz: f64,
    channel_count: usize,
    config: TimelineConfig,
    queue: VecDeque<QueuedPacket>,
    queued_frames: usize,
    decoded_frames: i64,
    history: VecDeque<PastPacket>,
    /// The drift that inserted silence and accepted discontinuities account for.
    corrected_drift: i64,
    pending_silence_frames: u64,
    /// The number of frames returned, including `pending_silence_frames`.
    position: u64,
    is_input_finished: bool,
    gaps: Vec<Gap>,
    first_jump: Option<Diagnostic>,
}

impl Timeline {
    pub fn new(sample_rate_hz: u32, channel_count: usize, config: TimelineConfig) -> Self {
        let lead_frames = config.lead_frames;
        Self {
            sample_rate_hz: sample_rate_hz.into(),
            channel_count,
            config,
            queue: VecDeque::new(),
            queued_frames: 0,
            decoded_frames: 0,
            history: VecDeque::from([PastPacket {
                residual_drift: 0,
                start_frame: 0,
            }]),
            corrected_drift: lead_frames as i64,
            pending_silence_frames: lead_frames,
            position: lead_frames,
            is_input_finished: false,
            gaps: Vec::new(),
            first_jump: None,
        }
    }

    pub fn needs_packet(&self) -> bool {
        !self.is_input_finished && !self.has_full_window()
    }

    pub fn push_packet(&mut self, packet: Packet) {
        let frame_count = packet.samples.len() / self.channel_count;
        self.queue.push_back(QueuedPacket {
            drift: packet.start_frame - self.decoded_frames,
            samples: packet.samples,
        });
        self.queued_frames += frame_count;
        self.decoded_frames += frame_count as i64;
    }

    /// Ends the input. If the last packet extends past `end_frame`, the excess is encoder padding.
    pub fn finish_input(&mut self, end_frame: Option<i64>) {
        self.is_input_finished = true;
        if let Some(end_frame) = end_frame
            && let Some(last) = self.queue.back_mut()
        {
            let excess_frames = self.decoded_frames + last.drift - end_frame;
            let last_frames = last.samples.len() / self.channel_count;
            if (1..last_frames as i64).contains(&excess_frames) {
                last.samples
                    .truncate((last_frames - excess_frames as usize) * self.channel_count);
                self.queued_frames -= excess_frames as usize;
            }
        }
    }

    /// The next packet or silence. Returns `None` at the end, unless a packet is needed.
    pub fn pop_block(&mut self) -> Option<Vec<f32>> {
        if self.pending_silence_frames == 0 {
            self.correct_drift()?;
        }
        if self.pending_silence_frames > 0 {
            let frame_count = self
                .pending_silence_frames
                .min((BLOCK_SAMPLES / self.channel_count).max(1) as u64);
            self.pending_silence_frames -= frame_count;
            return Some(vec![0.0; frame_count as usize * self.channel_count]);
        }
        let packet = self.queue.pop_front()?;
        let window_start = self
            .position
            .saturating_sub(self.convert_to_frames(WINDOW_SECONDS) as u64);
        while self.history.len() >= MIN_WINDOW_PACKETS && self.history[0].start_frame < window_start
        {
            self.history.pop_front();
        }
        self.history.push_back(PastPacket {
            residual_drift: packet.drift - self.corrected_drift,
            start_frame: self.position,
        });
        let frame_count = packet.samples.len() / self.channel_count;
        self.queued_frames -= frame_count;
        self.position += frame_count as u64;
        Some(packet.samples)
    }

    /// The number of frames returned so far.
    pub fn position(&self) -> u64 {
        self.position - self.pending_silence_frames
    }

    pub fn collect_diagnostics(&self) -> Vec<Diagnostic> {
        let (reported, others) = self
            .gaps
            .split_at(self.gaps.len().min(MAX_REPORTED_GAP_COUNT));
        let mut diagnostics: Vec<_> = reported
            .iter()
            .map(|gap| Diagnostic::Gap {
                start_seconds: gap.start_frame as f64 / self.sample_rate_hz,
                seconds: gap.frame_count as f64 / self.sample_rate_hz,
            })
            .collect();
        if !others.is_empty() {
            diagnostics.push(Diagnostic::MoreGaps {
                count: others.len(),
                seconds: others.iter().map(|gap| gap.frame_count as f64).sum::<f64>()
                    / self.sample_rate_hz,
            });
        }
        diagnostics.extend(self.first_jump.clone());
        let final_drift = self
            .history
            .iter()
            .map(|packet| packet.residual_drift)
            .max()
            .unwrap_or(0);
        if self.config.has_video && -final_drift > self.convert_to_frames(MAX_VIDEO_DRIFT_SECONDS) {
            diagnostics.push(Diagnostic::TimestampOverlap {
                seconds: -final_drift as f64 / self.sample_rate_hz,
            });
        }
        diagnostics
    }

    fn has_full_window(&self) -> bool {
        self.queue.len() >= MIN_WINDOW_PACKETS
            && self.queued_frames as i64 >= self.convert_to_frames(WINDOW_SECONDS)
    }

    fn convert_to_frames(&self, seconds: f64) -> i64 {
        (seconds * self.sample_rate_hz) as i64
    }

    /// Schedules silence if a gap precedes the next packet. Returns `None` if there is no packet.
    fn correct_drift(&mut self) -> Option<()> {
        let min_gap_frames = self.convert_to_frames(if self.queue.len() >= MIN_WINDOW_PACKETS {
            MIN_GAP_SECONDS
        } else {
            MIN_UNCONFIRMED_GAP_SECONDS
        });
        let next_drift = self.queue.front()?.drift - self.corrected_drift;
        let previous_drift = self.history.back()?.residual_drift;
        if next_drift - previous_drift < min_gap_frames && next_drift < min_gap_frames {
            return Some(());
        }

        let future_drift =
            self.queue.iter().map(|packet| packet.drift).min()? - self.corrected_drift;
        let past_drifts = self.history.iter().map(|packet| packet.residual_drift);
        let max_video_drift = self
            .convert_to_frames(MAX_VIDEO_DRIFT_SECONDS)
            .max(min_gap_frames);
        let gap_frames = if future_drift - past_drifts.clone().max()? >= min_gap_frames {
            future_drift - past_drifts.min()?
        } else if self.config.has_video && future_drift >= max_video_drift {
            self.history
                .iter_mut()
                .for_each(|packet| packet.residual_drift = 0);
            future_drift
        } else {
            return Some(());
        };

        self.corrected_drift += gap_frames;
        if !self.is_plausible_gap(gap_frames) {
            self.first_jump.get_or_insert(Diagnostic::TimestampJump {
                start_seconds: self.position as f64 / self.sample_rate_hz,
                seconds: gap_frames as f64 / self.sample_rate_hz,
            });
        } else {
            self.insert_silence(gap_frames as u64);
            if self.config.mutes_isolated_packets {
                self.mute_isolated_packets(min_gap_frames);
            }
        }
        Some(())
    }

    /// Invalid timestamps would otherwise turn a small file into hours of silence. After a true gap,
    /// packets are contiguous again, and lie within the declared length.
    fn is_plausible_gap(&self, gap_frames: i64) -> bool {
        let tolerance = self.convert_to_frames(MAX_UNVERIFIED_GAP_SECONDS);
        if gap_frames <= tolerance {
            return true;
        }
        let mut neighbors = self.queue.iter().zip(self.queue.iter().skip(1));
        let becomes_contiguous = (self.queue.len() < MIN_WINDOW_PACKETS
            && self.first_jump.is_none())
            || neighbors.any(|(packet, next)| next.drift - packet.drift <= tolerance);
        let is_within_file = self
            .config
            .declared_end_frame
            .is_none_or(|end| self.position as i64 + gap_frames - tolerance <= end);
        becomes_contiguous
            && is_within_file
            && gap_frames <= self.convert_to_frames(MAX_GAP_SECONDS)
    }

    fn insert_silence(&mut self, frame_count: u64) {
        let start_frame = self.position;
        self.pending_silence_frames = frame_count;
        self.position += frame_count;
        let min_distance = self.convert_to_frames(MIN_GAP_DISTANCE_SECONDS) as u64;
        match self.gaps.last_mut() {
            Some(gap) if start_frame < gap.end_frame + min_distance => {
                gap.end_frame = self.position;
                gap.frame_count += frame_count;
            }
            _ => self.gaps.push(Gap {
                start_frame,
                end_frame: self.position,
                frame_count,
            }),
        }
    }

    /// Mutes the next packets if another gap follows them closely.
    fn mute_isolated_packets(&mut self, min_gap_frames: i64) {
        let drift = self.queue[0].drift;
        let mut nearby = self.queue.iter().take(MIN_WINDOW_PACKETS);
        let isolated_count = nearby
            .position(|packet| packet.drift - drift >= min_gap_frames)
            .unwrap_or(0);
        for packet in self.queue.iter_mut().take(isolated_count) {
            packet.samples.fill(0.0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE_RATE_HZ: u32 = 1000;
    const PACKET_FRAMES: i64 = 20;
    const PACKET_COUNT: i64 = 500;

    /// Runs packets of ones, whose timestamps are offset by `compute_offset(packet_index)`.
    fn run_timeline(
        has_video: bool,
        compute_offset: impl Fn(i64) -> i64,
    ) -> (Vec<f32>, Vec<Diagnostic>) {
        let mut timeline = Timeline::new(
            SAMPLE_RATE_HZ,
            1,
            TimelineConfig {
                has_video,
                ..TimelineConfig::default()
            },
        );
        let mut indices = 0..PACKET_COUNT;
        let mut output = Vec::new();
        loop {
            while timeline.needs_packet() {
                match indices.next() {
                    Some(index) => timeline.push_packet(Packet {
                        start_frame: index * PACKET_FRAMES + compute_offset(index),
                        samples: vec![1.0; PACKET_FRAMES as usize],
                    }),
                    None => timeline.finish_input(None),
                }
            }
            match timeline.pop_block() {
                Some(block) => output.extend(block),
                None => return (output, timeline.collect_diagnostics()),
            }
        }
    }

    #[test]
    fn one_lost_packet_becomes_silence_at_its_position() {
        let (output, diagnostics) = run_timeline(false, |index| if index < 100 { 0 } else { 20 });
        assert_eq!(
            output,
            [vec![1.0; 2000], vec![0.0; 20], vec![1.0; 8000]].concat()
        );
        let expected = Diagnostic::Gap {
            start_seconds: 2.0,
            seconds: 0.02,
        };
        assert_eq!(diagnostics, [expected]);
    }

    #[test]
    fn jitter_inserts_nothing() {
        for has_video in [false, true] {
            let (output, diagnostics) = run_timeline(has_video, |index| index * 7 % 31 - 15);
            assert_eq!(output.len(), 10_000);
            assert_eq!(diagnostics, []);
        }
    }

    #[test]
    fn timestamps_that_jump_at_every_packet_insert_nothing() {
        let (output, diagnostics) = run_timeline(false, |index| index * 100_000);
        assert_eq!(output.len(), 10_000);
        assert_eq!(diagnostics.len(), 1, "{diagnostics:?}");
    }

    #[test]
    fn gradual_drift_is_corrected_only_in_video() {
        assert_eq!(run_timeline(false, |index| index / 5).0.len(), 10_000);
        assert_eq!(run_timeline(true, |index| index / 5).0.len(), 10_080);
    }

    #[test]
    fn discontinuities_keep_every_sample_and_insert_nothing() {
        for jump in [-3000, 100_000_000] {
            let (output, diagnostics) =
                run_timeline(true, |index| if index < 200 { 0 } else { jump });
            assert_eq!(output.len(), 10_000);
            assert_eq!(diagnostics.len(), 1, "{diagnostics:?}");
        }
    }
}
