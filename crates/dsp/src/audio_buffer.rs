//! Validated views of a host's audio memory.

use std::ops::Range;

use crate::sample_conversion::SampleFormat;

/// The arrangement of channels in a buffer.
#[derive(Clone, Copy, Debug)]
pub enum SampleLayout<'a> {
    /// The first sample of every channel, then the second, and so on.
    Interleaved,
    /// Contiguous channels, one after another.
    Planar,
    /// Contiguous channels that start at these byte offsets.
    PlaneOffsets(&'a [usize]),
}

/// The description of a buffer's bytes.
#[derive(Clone, Copy, Debug)]
pub struct BufferFormat<'a> {
    /// The encoding of each sample.
    pub sample_format: SampleFormat,
    /// The arrangement of the channels.
    pub layout: SampleLayout<'a>,
    /// The number of channels.
    pub channel_count: usize,
    /// The number of samples in each channel.
    pub sample_count: usize,
}

/// A buffer does not match its format or its denoiser.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum BufferError {
    #[error("buffer has {actual} bytes, but its format requires {required}")]
    TooFewBytes { required: usize, actual: usize },
    #[error("buffer has {actual} channels, but {expected} were expected")]
    ChannelCountMismatch { expected: usize, actual: usize },
    #[error(
        "output buffer has space for {actual} samples per channel, but {required} are required"
    )]
    OutputTooShort { required: usize, actual: usize },
}

/// A view of audio samples at any alignment. See [`InputBuffer`] and [`OutputBuffer`].
#[derive(Clone, Debug)]
pub struct AudioBuffer<'a, Bytes> {
    bytes: Bytes,
    format: BufferFormat<'a>,
    /// The indices of the samples to read, or of those not yet written.
    range: Range<usize>,
}

/// Samples to read.
pub type InputBuffer<'a> = AudioBuffer<'a, &'a [u8]>;
/// Space for samples. Each write continues after the previous one.
pub type OutputBuffer<'a> = AudioBuffer<'a, &'a mut [u8]>;

impl BufferFormat<'_> {
    fn for_interleaved_floats(float_count: usize, channel_count: usize) -> Self {
        Self {
            sample_format: SampleFormat::F32,
            layout: SampleLayout::Interleaved,
            channel_count,
            sample_count: float_count.checked_div(channel_count).unwrap_or(0),
        }
    }

    #[inline]
    fn compute_required_byte_count(&self) -> Result<usize, BufferError> {
        let plane_bytes = self
            .sample_count
            .saturating_mul(self.sample_format.byte_count());
        let SampleLayout::PlaneOffsets(offsets) = self.layout else {
            return Ok(plane_bytes.saturating_mul(self.channel_count));
        };
        if offsets.len() != self.channel_count {
            return Err(BufferError::ChannelCountMismatch {
                expected: self.channel_count,
                actual: offsets.len(),
            });
        }
        Ok(plane_bytes.saturating_add(offsets.iter().copied().max().unwrap_or(0)))
    }

    #[inline(always)]
    fn compute_byte_offset(&self, channel: usize, index: usize) -> usize {
        let sample_bytes = self.sample_format.byte_count();
        match self.layout {
            SampleLayout::Interleaved => (index * self.channel_count + channel) * sample_bytes,
            SampleLayout::Planar => (channel * self.sample_count + index) * sample_bytes,
            SampleLayout::PlaneOffsets(offsets) => offsets[channel] + index * sample_bytes,
        }
    }

    /// The distance between consecutive samples of one channel, in samples.
    #[inline(always)]
    fn stride(&self) -> usize {
        match self.layout {
            SampleLayout::Interleaved => self.channel_count,
            SampleLayout::Planar | SampleLayout::PlaneOffsets(_) => 1,
        }
    }
}

impl<'a, Bytes: AsRef<[u8]>> AudioBuffer<'a, Bytes> {
    /// Checks that `bytes` contains every sample that `format` describes.
    #[inline]
    pub fn from_bytes(bytes: Bytes, format: BufferFormat<'a>) -> Result<Self, BufferError> {
        let required = format.compute_required_byte_count()?;
        let actual = bytes.as_ref().len();
        if actual < required {
            return Err(BufferError::TooFewBytes { required, actual });
        }
        Ok(Self {
            bytes,
            format,
            range: 0..format.sample_count,
        })
    }

    /// The samples per channel that can be read from an input, or still written to an output.
    #[inline]
    pub fn sample_count(&self) -> usize {
        self.range.len()
    }

    #[inline]
    pub(crate) fn check_channel_count(&self, expected: usize) -> Result<(), BufferError> {
        let actual = self.format.channel_count;
        if actual != expected {
            return Err(BufferError::ChannelCountMismatch { expected, actual });
        }
        Ok(())
    }
}

impl<'a> InputBuffer<'a> {
    /// Views interleaved floats. A trailing sample group that lacks a channel is ignored.
    pub fn interleaved(samples: &'a [f32], channel_count: usize) -> Self {
        let format = BufferFormat::for_interleaved_floats(samples.len(), channel_count);
        Self {
            bytes: bytemuck::cast_slice(samples),
            format,
            range: 0..format.sample_count,
        }
    }

    /// Splits off and returns the first `max_sample_count` samples of each channel, or all of them
    /// if there are fewer.
    #[inline]
    pub fn take_samples(&mut self, max_sample_count: usize) -> Self {
        let start = self.range.start;
        self.range.start += max_sample_count.min(self.sample_count());
        Self {
            range: start..self.range.start,
            ..*self
        }
    }

    /// Converts the first `output.len()` samples of `channel`.
    #[inline(always)]
    pub(crate) fn read_channel(&self, channel: usize, output: &mut [f32]) {
        let start = self.format.compute_byte_offset(channel, self.range.start);
        let stride = self.format.stride();
        self.format
            .sample_format
            .decode_samples(&self.bytes[start..], stride, output);
    }
}

impl<'a> OutputBuffer<'a> {
    /// Views interleaved floats. A trailing sample group that lacks a channel is not written.
    pub fn interleaved(samples: &'a mut [f32], channel_count: usize) -> Self {
        let format = BufferFormat::for_interleaved_floats(samples.len(), channel_count);
        Self {
            bytes: bytemuck::cast_slice_mut(samples),
            format,
            range: 0..format.sample_count,
        }
    }

    #[inline]
    pub(crate) fn check_capacity(&self, required: usize) -> Result<(), BufferError> {
        let actual = self.sample_count();
        if actual < required {
            return Err(BufferError::OutputTooShort { required, actual });
        }
        Ok(())
    }

    /// Writes `input` to `channel` at the write position.
    #[inline(always)]
    pub(crate) fn write_channel(&mut self, channel: usize, input: &[f32]) {
        let start = self.format.compute_byte_offset(channel, self.range.start);
        let stride = self.format.stride();
        self.format
            .sample_format
            .encode_samples(input, &mut self.bytes[start..], stride);
    }

    #[inline(always)]
    pub(crate) fn advance_write_position(&mut self, sample_count: usize) {
        self.range.start += sample_count;
    }
}
