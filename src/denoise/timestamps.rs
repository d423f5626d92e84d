//! Output timestamps. They are derived from sample counts, so that rounding does not accumulate, and
//! are corrected to follow the input's clock.

use std::collections::VecDeque;
use std::ops::Range;

use gst::ClockTime;

/// An input timestamp that is this close to the sample count's time is rounding error.
const MAX_TIMESTAMP_DRIFT: ClockTime = ClockTime::from_useconds(500);
/// A larger difference than this is a jump in the input's timeline, not drift or jitter.
const MAX_TIMESTAMP_JITTER: ClockTime = ClockTime::from_mseconds(40);

/// Converts a number of samples to a duration, rounded down.
pub fn compute_duration(sample_count: u64, sample_rate_hz: u32) -> ClockTime {
    let sample_rate_hz = u64::from(sample_rate_hz);
    let fraction_ns = sample_count % sample_rate_hz * ClockTime::SECOND.nseconds() / sample_rate_hz;
    ClockTime::from_seconds(sample_count / sample_rate_hz) + ClockTime::from_nseconds(fraction_ns)
}

/// The known time of one sample.
#[derive(Clone, Copy)]
pub struct Anchor {
    pub sample_index: u64,
    pub time: ClockTime,
}

impl Anchor {
    /// Extrapolates to `sample_index`. Times before zero saturate.
    pub fn compute_time(self, sample_index: u64, sample_rate_hz: u32) -> ClockTime {
        let distance = compute_duration(sample_index.abs_diff(self.sample_index), sample_rate_hz);
        if sample_index >= self.sample_index {
            self.time.saturating_add(distance)
        } else {
            self.time.saturating_sub(distance)
        }
    }
}

pub struct SampleClock {
    sample_rate_hz: u32,
    /// The first anchor applies to the next output sample, and the last to the next input sample.
    anchors: VecDeque<Anchor>,
    /// The end time of the previous output buffer, unless the timeline has jumped since.
    output_end_time: Option<ClockTime>,
    first_offset: Option<u64>,
    input_sample_count: u64,
    output_sample_count: u64,
}

impl SampleClock {
    /// `start_time` applies if the first buffer has no timestamp.
    pub fn new(sample_rate_hz: u32, start_time: Option<ClockTime>) -> Self {
        let anchor = start_time.map(|time| Anchor {
            sample_index: 0,
            time,
        });
        Self {
            sample_rate_hz,
            anchors: anchor.into_iter().collect(),
            output_end_time: None,
            first_offset: None,
            input_sample_count: 0,
            output_sample_count: 0,
        }
    }

    pub fn input_sample_count(&self) -> u64 {
        self.input_sample_count
    }

    /// Records the timestamp of the next input buffer. Returns `true` if the timeline jumped.
    pub fn observe_timestamp(&mut self, buffer: &gst::BufferRef) -> bool {
        let is_first = self.input_sample_count == 0;
        if is_first {
            self.first_offset =
                Some(buffer.offset()).filter(|offset| *offset != gst::ffi::GST_BUFFER_OFFSET_NONE);
        }
        let Some(time) = buffer.pts() else {
            return false;
        };
        let difference = self
            .compute_input_time(0)
            .map_or(ClockTime::MAX, |expected| expected.absdiff(time));
        let has_jumped = difference > MAX_TIMESTAMP_JITTER;
        if is_first || has_jumped {
            // The buffered samples move to the new timeline, since they share an output buffer with
            // the new samples.
            self.anchors.clear();
            self.output_end_time = None;
        } else if difference <= MAX_TIMESTAMP_DRIFT {
            return false;
        }
        self.anchors.push_back(Anchor {
            sample_index: self.input_sample_count,
            time,
        });
        has_jumped && !is_first
    }

    pub fn advance_input(&mut self, sample_count: usize) {
        self.input_sample_count += sample_count as u64;
    }

    /// Computes the time of the input sample that is `sample_offset` after the next one.
    pub fn compute_input_time(&self, sample_offset: usize) -> Option<ClockTime> {
        let sample_index = self.input_sample_count + sample_offset as u64;
        Some(
            self.anchors
                .back()?
                .compute_time(sample_index, self.sample_rate_hz),
        )
    }

    /// Sets the times and offsets of the next output buffer, and returns its sample indices. It
    /// starts where the previous buffer ended, so its duration absorbs any correction.
    pub fn stamp_output(&mut self, buffer: &mut gst::BufferRef, sample_count: usize) -> Range<u64> {
        let start = self.output_sample_count;
        let end = start + sample_count as u64;
        let start_time = self
            .output_end_time
            .or_else(|| self.compute_output_time(start));
        let end_time = self.compute_output_time(end).max(start_time);
        buffer.set_pts(start_time);
        buffer.set_duration(match start_time.zip(end_time) {
            Some((start_time, end_time)) => end_time - start_time,
            None => compute_duration(sample_count as u64, self.sample_rate_hz),
        });
        if let Some(first_offset) = self.first_offset {
            buffer.set_offset(first_offset.wrapping_add(start));
            buffer.set_offset_end(first_offset.wrapping_add(end));
        }
        self.output_sample_count = end;
        self.output_end_time = end_time;
        start..end
    }

    /// Discards the anchors before the one that applies to `sample_index`.
    fn compute_output_time(&mut self, sample_index: u64) -> Option<ClockTime> {
        while self
            .anchors
            .get(1)
            .is_some_and(|next| next.sample_index <= sample_index)
        {
            self.anchors.pop_front();
        }
        Some(
            self.anchors
                .front()?
                .compute_time(sample_index, self.sample_rate_hz),
        )
    }
}
