//! `--noise-from`: a range of the input, or another recording, that contains only noise.

use std::ffi::OsString;
use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use wienerdenoise_media::{AudioStreamInfo, Endpoint, Source};

use super::time_range::parse_time_range;

/// A longer recording hardly changes the mean spectrum.
const MAX_NOISE_SECONDS: f64 = 30.0;
/// A range may end this far after the file, because players round durations.
const END_TOLERANCE_SECONDS: f64 = 0.01;

#[derive(Clone, Debug, PartialEq)]
pub enum NoiseSource {
    Seconds(Range<f64>),
    Recording(PathBuf),
}

impl From<OsString> for NoiseSource {
    fn from(text: OsString) -> Self {
        match text.to_str().and_then(parse_time_range) {
            Some(range) => Self::Seconds(range),
            None => Self::Recording(text.into()),
        }
    }
}

impl fmt::Display for NoiseSource {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Seconds(Range { start, end }) => write!(formatter, "{start}-{end} s"),
            Self::Recording(path) => path.display().fmt(formatter),
        }
    }
}

impl NoiseSource {
    /// Returns the noise with the rate and the channels of `info`, which describes the track
    /// `track_index` of `source`.
    pub fn read_samples(
        &self,
        source: &Source,
        track_index: usize,
        info: &AudioStreamInfo,
    ) -> Result<Vec<f32>> {
        match self {
            Self::Recording(path) => read_recording(path, info),
            Self::Seconds(range) => read_range(source, track_index, info, range),
        }
    }
}

fn read_recording(path: &Path, info: &AudioStreamInfo) -> Result<Vec<f32>> {
    let source = Source::open(&Endpoint::Path(path.into()))?;
    let mut reader = source.open_reader(source.find_default_track(), Some(info.sample_rate_hz))?;
    let samples = reader.read_at_least(MAX_NOISE_SECONDS)?;
    let channel_count = reader.info().channel_count;
    if channel_count == info.channel_count {
        return Ok(samples);
    }
    let mono = samples
        .chunks_exact(channel_count)
        .map(|frame| frame.iter().sum::<f32>() / channel_count as f32);
    Ok(mono
        .flat_map(|sample| std::iter::repeat_n(sample, info.channel_count))
        .collect())
}

fn read_range(
    source: &Source,
    track_index: usize,
    info: &AudioStreamInfo,
    range: &Range<f64>,
) -> Result<Vec<f32>> {
    ensure!(!range.is_empty(), "the range must end after it starts");
    let convert_to_index = |seconds| {
        (info.convert_seconds_to_frames(seconds) as usize).saturating_mul(info.channel_count)
    };
    let indices = convert_to_index(range.start)
        ..convert_to_index(range.end.min(range.start + MAX_NOISE_SECONDS));
    let mut reader = source.open_reader(track_index, Some(info.sample_rate_hz))?;
    let mut noise = Vec::new();
    let mut block_start = 0;
    while block_start < convert_to_index(range.end)
        && let Some(block) = reader.read_block()?
    {
        let clamp_to_block = |index: usize| index.saturating_sub(block_start).min(block.len());
        noise.extend(&block[clamp_to_block(indices.start)..clamp_to_block(indices.end)]);
        block_start += block.len();
    }
    let seconds = info.convert_frames_to_seconds(reader.position());
    let required_seconds = if range.end.is_finite() {
        range.end
    } else {
        range.start
    };
    ensure!(
        required_seconds <= seconds + END_TOLERANCE_SECONDS,
        "the range is outside the file, which lasts {seconds:.2} s"
    );
    Ok(noise)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_are_distinguished_from_file_names() {
        let parse = |text: &str| NoiseSource::from(OsString::from(text));
        assert_eq!(parse("0-1.5"), NoiseSource::Seconds(0.0..1.5));
        assert_eq!(parse("1:02-1:00:03.5"), NoiseSource::Seconds(62.0..3603.5));
        assert_eq!(parse("9-"), NoiseSource::Seconds(9.0..f64::INFINITY));
        for name in ["1-2.wav", "./1-2", "room-tone.flac", "nan-inf"] {
            assert_eq!(parse(name), NoiseSource::Recording(name.into()));
        }
    }
}
