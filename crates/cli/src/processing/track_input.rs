//! Reads a track at a rate and a scale that the signal processing supports.

use anyhow::{Context, Result};
use wienerdenoise_dsp::analysis::sanitize_sample;
use wienerdenoise_dsp::{SAMPLE_RATES_HZ, validate_stream_format};
use wienerdenoise_media::{AudioReader, AudioStreamInfo, Source};

use super::float_range::FloatRange;

/// A lower declared rate is a damaged header, and is rejected instead of resampled.
const MIN_RESAMPLED_RATE_HZ: u32 = 4000;
/// A pipe cannot be scanned in advance, so its scale is measured on its beginning.
const PIPE_SCAN_SECONDS: f64 = 3.0;

pub struct TrackInput {
    reader: AudioReader,
    name: String,
    /// The beginning of a pipe, which has been read to measure its scale.
    scanned_samples: Option<Vec<f32>>,
    /// On a pipe it falls below `scale` if later samples are larger.
    current_scale: f32,
    /// For a pipe of floats, the range so far.
    pipe_range: Option<FloatRange>,
    scale: f32,
    original_rate_hz: u32,
}

impl TrackInput {
    pub fn open(source: &Source, track_index: usize) -> Result<Self> {
        let original_rate_hz = source.tracks()[track_index].sample_rate_hz;
        let resample_to_hz = select_supported_rate(original_rate_hz);
        let mut reader = source.open_reader(track_index, resample_to_hz)?;
        let info = *reader.info();
        validate_stream_format(info.sample_rate_hz, info.channel_count)
            .with_context(|| format!("cannot process {}", source.name()))?;

        let mut range = FloatRange::new();
        let mut scanned_samples = None;
        if info.sample_format.is_float() && source.is_seekable() {
            let mut scan_reader = source.open_reader(track_index, resample_to_hz)?;
            while let Some(block) = scan_reader.read_block()? {
                range.add_block(&block);
            }
        } else if info.sample_format.is_float() {
            range.add_block(scanned_samples.insert(reader.read_at_least(PIPE_SCAN_SECONDS)?));
        }
        let scale = range.compute_scale();
        Ok(Self {
            reader,
            name: source.name().into(),
            pipe_range: scanned_samples.is_some().then_some(range),
            scanned_samples,
            current_scale: scale,
            scale,
            original_rate_hz: resample_to_hz.map_or(info.sample_rate_hz, |_| original_rate_hz),
        })
    }

    pub fn reader(&self) -> &AudioReader {
        &self.reader
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn info(&self) -> &AudioStreamInfo {
        self.reader.info()
    }

    /// The factor by which the samples are multiplied. It is a power of two, and at most 1.
    pub fn scale(&self) -> f32 {
        self.scale
    }

    pub fn read_block(&mut self) -> Result<Option<Vec<f32>>> {
        let mut block = match self.scanned_samples.take() {
            Some(block) => block,
            None => match self.reader.read_block()? {
                Some(block) => block,
                None => return Ok(None),
            },
        };
        if let Some(range) = &mut self.pipe_range {
            range.add_block(&block);
            self.current_scale = self.current_scale.min(range.compute_scale());
        }
        if self.info().sample_format.is_float() {
            block
                .iter_mut()
                .for_each(|sample| *sample = sanitize_sample(*sample * self.current_scale));
        }
        Ok(Some(block))
    }

    /// Call this after the last block.
    pub fn collect_warnings(&self) -> Vec<String> {
        let mut warnings: Vec<String> = self
            .reader
            .collect_diagnostics()
            .iter()
            .map(ToString::to_string)
            .collect();
        let sample_rate_hz = self.info().sample_rate_hz;
        if sample_rate_hz != self.original_rate_hz {
            warnings.push(format!(
                "resampled from {} Hz to {sample_rate_hz} Hz, because the supported range is {} to {} Hz",
                self.original_rate_hz,
                SAMPLE_RATES_HZ.start(),
                SAMPLE_RATES_HZ.end()
            ));
        }
        if self.current_scale != self.scale {
            warnings.push(format!(
                "the samples rose above full scale in mid-stream; from there the level was reduced by up to {:.1} dB",
                super::convert_to_db(self.scale / self.current_scale)
            ));
        }
        warnings
    }
}

/// Returns `None` if the track needs no resampling.
fn select_supported_rate(sample_rate_hz: u32) -> Option<u32> {
    let max_rate_hz = *SAMPLE_RATES_HZ.end();
    if (MIN_RESAMPLED_RATE_HZ..*SAMPLE_RATES_HZ.start()).contains(&sample_rate_hz) {
        Some(*SAMPLE_RATES_HZ.start())
    } else if sample_rate_hz > max_rate_hz {
        // An integer ratio keeps the family: 352.8 kHz becomes 176.4 kHz.
        Some(sample_rate_hz / sample_rate_hz.div_ceil(max_rate_hz).next_power_of_two())
    } else {
        None
    }
}
