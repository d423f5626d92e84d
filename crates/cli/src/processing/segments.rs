//! Denoises one stream on several cores, in bounded memory.
//!
//! The stream is cut into segments, and each has its own denoiser and thread. A segment's input
//! starts early, so that its estimator has converged when its output is needed, and its output is
//! crossfaded with the end of the previous segment:
//!
//! ```text
//! segment 0   ━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━┫
//! segment 1                      ┣┄┄┄ warm-up ┄┄┄╋fade╋━━━━━━━━━━━━━━━━━━━━━━━
//! ```
//!
//! The boundaries depend only on the stream's format, so the output does not depend on the number
//! of cores. Blocks are forwarded as they arrive, so a live pipe is not delayed by a segment.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::Scope;

use anyhow::Result;
use wienerdenoise_dsp::Denoiser;
use wienerdenoise_media::AudioStreamInfo;

use super::{KeepRanges, compute_fade_weight};

/// The segment length in samples over all channels, which bounds the memory of each core.
const SEGMENT_SAMPLES: f64 = 3.5e6;
const MIN_SEGMENT_SECONDS: f64 = 16.0;
const MAX_SEGMENT_SECONDS: f64 = 60.0;
/// The overlap of two segments. The crossfade is its last part.
const OVERLAP_SECONDS: f64 = 4.0;
const CROSSFADE_SECONDS: f64 = 0.5;
/// The first segment has no earlier audio, so it is primed with this much of its own beginning.
/// Reversed, that ends with the noise at time 0, and leaves about 6 dB less noise there than
/// priming forwards where speech starts after a second.
const PRIMING_SECONDS: f64 = 3.0;
/// The capacity of a segment's input and output queues. Full blocks hold a whole segment.
const QUEUE_BLOCK_COUNT: usize = 256;

pub struct SegmentConfig<'a> {
    pub info: AudioStreamInfo,
    /// Called once for each segment, with the segment's index.
    pub create_denoiser: &'a (dyn Fn(usize) -> Result<Denoiser> + Sync),
    /// False if the first denoiser has already learned the noise.
    pub needs_priming: bool,
    pub keep_ranges: &'a KeepRanges,
    pub thread_count: usize,
}

/// Lengths in samples over all channels. Each is a multiple of the hop, so that overlapping
/// denoisers analyze the same frames.
#[derive(Clone, Copy)]
struct Lengths {
    hop: usize,
    segment: usize,
    overlap: usize,
    crossfade: usize,
    priming: usize,
}

impl Lengths {
    fn new(info: &AudioStreamInfo, hop_frames: usize) -> Self {
        let hop = hop_frames * info.channel_count;
        let samples_per_second = f64::from(info.sample_rate_hz) * info.channel_count as f64;
        let convert =
            |seconds: f64| ((seconds * samples_per_second) as usize).next_multiple_of(hop);
        Self {
            hop,
            segment: convert(
                (SEGMENT_SAMPLES / samples_per_second)
                    .clamp(MIN_SEGMENT_SECONDS, MAX_SEGMENT_SECONDS),
            ),
            overlap: convert(OVERLAP_SECONDS),
            crossfade: convert(CROSSFADE_SECONDS),
            priming: convert(PRIMING_SECONDS),
        }
    }

    fn compute_input_range(&self, segment_index: usize) -> Range<usize> {
        (segment_index * self.segment).saturating_sub(self.overlap)
            ..(segment_index + 1) * self.segment
    }

    fn compute_output_start(&self, segment_index: usize) -> usize {
        (segment_index * self.segment).saturating_sub(self.crossfade)
    }
}

/// Calls `read_block` on another thread until it returns `None`, and passes the denoised samples,
/// in order and aligned, to `write_block` on this thread.
pub fn denoise_in_segments(
    config: &SegmentConfig,
    read_block: impl FnMut() -> Result<Option<Vec<f32>>> + Send,
    write_block: impl FnMut(Vec<f32>) -> Result<()>,
) -> Result<()> {
    let first_denoiser = (config.create_denoiser)(0)?;
    let lengths = Lengths::new(&config.info, first_denoiser.hop_samples());
    // One more segment is being merged. Two must be able to run, because they overlap.
    let (output_sender, outputs) = sync_channel(config.thread_count.max(2) - 1);
    std::thread::scope(|scope| {
        let splitter = Splitter {
            scope,
            config,
            lengths,
            first_denoiser: Some(first_denoiser),
            output_sender,
        };
        let splitter = scope.spawn(move || splitter.split_stream(read_block));
        // A failure here drops the receivers, which stops the other threads.
        let merge_result = merge_segments(outputs, lengths, config.info.channel_count, write_block);
        let split_result = splitter
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        merge_result.and(split_result)
    })
}

type BlockReceiver = Receiver<Vec<f32>>;

struct Splitter<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    config: &'scope SegmentConfig<'scope>,
    lengths: Lengths,
    first_denoiser: Option<Denoiser>,
    output_sender: SyncSender<BlockReceiver>,
}

struct OpenSegment {
    input_range: Range<usize>,
    input_sender: SyncSender<Vec<f32>>,
}

impl Splitter<'_, '_> {
    /// Sends each block to the segments that contain it. Stops early if the merger has stopped.
    fn split_stream(
        mut self,
        mut read_block: impl FnMut() -> Result<Option<Vec<f32>>>,
    ) -> Result<()> {
        let mut open_segments: VecDeque<OpenSegment> = VecDeque::new();
        let mut next_index = 0;
        let mut position = 0;
        while let Some(mut block) = read_block()? {
            while !block.is_empty() {
                if position == self.lengths.compute_input_range(next_index).start {
                    let Some(segment) = self.start_segment(next_index)? else {
                        return Ok(());
                    };
                    open_segments.push_back(segment);
                    next_index += 1;
                }
                let next_start = self.lengths.compute_input_range(next_index).start;
                let boundary = next_start.min(open_segments[0].input_range.end);
                let remainder = block.split_off(block.len().min(boundary - position));
                position += block.len();
                let copy = open_segments.get(1).map(|segment| (segment, block.clone()));
                for (segment, samples) in [(&open_segments[0], block)].into_iter().chain(copy) {
                    if segment.input_sender.send(samples).is_err() {
                        return Ok(());
                    }
                }
                open_segments.retain(|segment| position < segment.input_range.end);
                block = remainder;
            }
        }
        Ok(())
    }

    /// Waits until a core is free. Returns `None` if the merger has stopped.
    fn start_segment(&mut self, index: usize) -> Result<Option<OpenSegment>> {
        let (input_sender, inputs) = sync_channel(QUEUE_BLOCK_COUNT);
        let (output_sender, outputs) = sync_channel(QUEUE_BLOCK_COUNT);
        if self.output_sender.send(outputs).is_err() {
            return Ok(None);
        }
        let input_range = self.lengths.compute_input_range(index);
        let worker = SegmentWorker {
            denoiser: match self.first_denoiser.take() {
                Some(denoiser) => denoiser,
                None => (self.config.create_denoiser)(index)?,
            },
            config: self.config,
            lengths: self.lengths,
            position: input_range.start,
            output_start: self.lengths.compute_output_start(index),
            original: Vec::new(),
            priming_sample_count: 0,
            output_sender,
        };
        let needs_priming = index == 0 && self.config.needs_priming;
        self.scope
            .spawn(move || worker.denoise_segment(&inputs, needs_priming));
        Ok(Some(OpenSegment {
            input_range,
            input_sender,
        }))
    }
}

/// Its methods return `None` if the merger has stopped.
struct SegmentWorker<'a> {
    denoiser: Denoiser,
    config: &'a SegmentConfig<'a>,
    lengths: Lengths,
    /// The stream index of the denoiser's next output sample.
    position: usize,
    /// Output before this index is warm-up, and is discarded.
    output_start: usize,
    /// The input from `position` on.
    original: Vec<f32>,
    /// The denoiser's output that belongs to the priming, and is still to be discarded.
    priming_sample_count: usize,
    output_sender: SyncSender<Vec<f32>>,
}

impl SegmentWorker<'_> {
    fn denoise_segment(mut self, inputs: &BlockReceiver, needs_priming: bool) -> Option<()> {
        if needs_priming {
            let beginning = self.prime_denoiser(inputs)?;
            self.denoise_block(&beginning)?;
        }
        for block in inputs {
            self.denoise_block(&block)?;
        }
        // Padding with zeros would be a transient, which lets the noise of the last frame through.
        let mut remainder = Vec::new();
        self.denoiser.denoise_block(
            &reverse_frames(&self.original, self.config.info.channel_count),
            &mut remainder,
        );
        self.denoiser.denoise_remainder(&mut remainder);
        self.send_output(remainder)
    }

    /// Passes leading digital silence through, and primes on what follows. Returns that input.
    fn prime_denoiser(&mut self, inputs: &BlockReceiver) -> Option<Vec<f32>> {
        let channel_count = self.config.info.channel_count;
        let hop = self.lengths.hop;
        let mut beginning = Vec::new();
        while beginning.len() < self.lengths.priming
            && let Ok(block) = inputs.recv()
        {
            beginning.extend(block);
            let zero_count = beginning
                .iter()
                .take_while(|sample| **sample == 0.0)
                .count();
            let silent_count = zero_count - zero_count % channel_count;
            if silent_count > 0 {
                self.position += silent_count;
                self.output_sender
                    .send(beginning.drain(..silent_count).collect())
                    .ok()?;
            }
        }
        // The mirror image continues into the stream without a transient. Its length keeps the
        // frames on the grid that the other segments use.
        let whole_hop_count = beginning.len().min(self.lengths.priming) / hop;
        if whole_hop_count > 0 {
            let mirrored_count = whole_hop_count * hop - (hop - self.position % hop) % hop;
            let mut discarded = Vec::new();
            self.denoiser.denoise_block(
                &reverse_frames(&beginning[..mirrored_count], channel_count),
                &mut discarded,
            );
            self.priming_sample_count = mirrored_count - discarded.len();
        }
        Some(beginning)
    }

    fn denoise_block(&mut self, block: &[f32]) -> Option<()> {
        self.original.extend(block);
        let mut denoised = Vec::new();
        self.denoiser.denoise_block(block, &mut denoised);
        self.send_output(denoised)
    }

    fn send_output(&mut self, mut denoised: Vec<f32>) -> Option<()> {
        let priming_count = self.priming_sample_count.min(denoised.len());
        self.priming_sample_count -= priming_count;
        denoised.drain(..priming_count);
        denoised.truncate(self.original.len());
        let start_frame = (self.position / self.config.info.channel_count) as u64;
        self.config
            .keep_ranges
            .restore_original(&mut denoised, &self.original, start_frame);
        self.original.drain(..denoised.len());

        let warm_up_count = self
            .output_start
            .saturating_sub(self.position)
            .min(denoised.len());
        self.position += denoised.len();
        denoised.drain(..warm_up_count);
        if !denoised.is_empty() {
            self.output_sender.send(denoised).ok()?;
        }
        Some(())
    }
}

fn reverse_frames(samples: &[f32], channel_count: usize) -> Vec<f32> {
    samples
        .chunks_exact(channel_count)
        .rev()
        .flatten()
        .copied()
        .collect()
}

/// Concatenates the segments' outputs, and crossfades where they overlap.
fn merge_segments(
    segments: Receiver<BlockReceiver>,
    lengths: Lengths,
    channel_count: usize,
    mut write_block: impl FnMut(Vec<f32>) -> Result<()>,
) -> Result<()> {
    let crossfade_frames = (lengths.crossfade / channel_count) as f32;
    let mut previous_tail: Vec<f32> = Vec::new();
    for (index, blocks) in segments.into_iter().enumerate() {
        let tail_offset =
            lengths.compute_output_start(index + 1) - lengths.compute_output_start(index);
        let mut tail = Vec::new();
        let mut offset = 0;
        for mut block in blocks {
            let fading_out = previous_tail.iter().enumerate().skip(offset);
            for (sample, (tail_index, previous)) in block.iter_mut().zip(fading_out) {
                let weight =
                    compute_fade_weight((tail_index / channel_count) as f32 / crossfade_frames);
                *sample = previous + weight * (*sample - previous);
            }
            let body_count = tail_offset.saturating_sub(offset).min(block.len());
            offset += block.len();
            tail.extend(block.drain(body_count..));
            write_block(block)?;
        }
        previous_tail = tail;
    }
    Ok(())
}
