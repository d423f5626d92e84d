//! The supported sample rates and channel counts.

use std::ops::RangeInclusive;

/// The supported sample rates.
pub const SAMPLE_RATES_HZ: RangeInclusive<u32> = 8_000..=192_000;
/// The supported numbers of channels.
pub const CHANNEL_COUNTS: RangeInclusive<usize> = 1..=64;

/// A stream's format is outside the supported range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StreamFormatError {
    /// The sample rate is outside [`SAMPLE_RATES_HZ`].
    #[error(
        "sample rate {0} Hz is outside the supported range of {min} to {max} Hz",
        min = SAMPLE_RATES_HZ.start(),
        max = SAMPLE_RATES_HZ.end()
    )]
    SampleRate(u32),
    /// The channel count is outside [`CHANNEL_COUNTS`].
    #[error(
        "channel count {0} is outside the supported range of {min} to {max}",
        min = CHANNEL_COUNTS.start(),
        max = CHANNEL_COUNTS.end()
    )]
    ChannelCount(usize),
}

/// Checks a stream against [`SAMPLE_RATES_HZ`] and [`CHANNEL_COUNTS`].
pub fn validate_stream_format(
    sample_rate_hz: u32,
    channel_count: usize,
) -> Result<(), StreamFormatError> {
    if !SAMPLE_RATES_HZ.contains(&sample_rate_hz) {
        return Err(StreamFormatError::SampleRate(sample_rate_hz));
    }
    if !CHANNEL_COUNTS.contains(&channel_count) {
        return Err(StreamFormatError::ChannelCount(channel_count));
    }
    Ok(())
}
