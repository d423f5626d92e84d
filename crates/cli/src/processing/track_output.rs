//! Sets the level of a processed track, and writes it without clipping.

use anyhow::Result;
use ebur128::{EbuR128, Mode};
use wienerdenoise_media::{AudioStreamInfo, AudioWriter, Endpoint};

use super::limiter::Limiter;
use super::loudness::{create_loudness_meter, normalize_loudness};
use super::spool::Spool;
use super::{TrackInput, apply_gain, convert_to_db, measure_peak};

/// Less limiting than this is rounding, and is not reported.
const MIN_REPORTED_REDUCTION_DB: f32 = 0.05;

/// What sets the level of the output.
#[derive(Clone, Copy)]
pub enum LevelPolicy {
    /// Keep the level, and limit the peaks that would clip.
    LimitPeaks,
    /// If a peak would clip, attenuate the whole track. This suits a result of unknown level.
    ScaleToFit,
    /// Normalize to an integrated loudness in LUFS.
    Loudness(f64),
}

pub struct TrackOutput {
    writer: AudioWriter,
    info: AudioStreamInfo,
    mode: OutputMode,
    warnings: Vec<String>,
}

enum OutputMode {
    /// The format holds any value, so the input's scale is restored.
    Float {
        gain: f32,
    },
    Limited(Box<Limiter>),
    Scaled {
        spool: Spool,
        peak: f32,
    },
    Normalized {
        spool: Spool,
        meter: Box<EbuR128>,
        target_lufs: f64,
    },
}

impl TrackOutput {
    /// `endpoint` is the destination of `writer`. Temporary files are created next to it.
    pub fn new(
        writer: AudioWriter,
        endpoint: &Endpoint,
        input: &TrackInput,
        policy: LevelPolicy,
    ) -> Result<Self> {
        let info = *input.info();
        let mode = match policy {
            LevelPolicy::Loudness(target_lufs) => OutputMode::Normalized {
                spool: Spool::create(endpoint, &info)?,
                meter: Box::new(create_loudness_meter(&info, Mode::TRUE_PEAK)?),
                target_lufs,
            },
            _ if writer.preserves_float_range() => OutputMode::Float {
                gain: 1.0 / input.scale(),
            },
            LevelPolicy::LimitPeaks => {
                OutputMode::Limited(Box::new(Limiter::for_sample_peaks(&info)))
            }
            LevelPolicy::ScaleToFit => OutputMode::Scaled {
                spool: Spool::create(endpoint, &info)?,
                peak: 0.0,
            },
        };
        let mut warnings = Vec::new();
        if input.scale() < 1.0 && matches!(mode, OutputMode::Limited(_) | OutputMode::Scaled { .. })
        {
            warnings.push(format!(
                "scaled by {:.1} dB, because the input's float samples exceed full scale",
                convert_to_db(input.scale())
            ));
        }
        Ok(Self {
            writer,
            info,
            mode,
            warnings,
        })
    }

    pub fn write_block(&mut self, samples: &mut [f32]) -> Result<()> {
        match &mut self.mode {
            OutputMode::Float { gain } => {
                apply_gain(samples, *gain);
                Ok(self.writer.write_block(samples)?)
            }
            OutputMode::Limited(limiter) => {
                limiter.limit_block(samples, |block| Ok(self.writer.write_block(block)?))
            }
            OutputMode::Scaled { spool, peak } => {
                *peak = peak.max(measure_peak(samples));
                spool.append_block(samples)
            }
            OutputMode::Normalized { spool, meter, .. } => {
                meter.add_frames_f32(samples)?;
                spool.append_block(samples)
            }
        }
    }

    /// Writes the rest, and returns warnings about changes to the level.
    pub fn finish(mut self) -> Result<Vec<String>> {
        let mut write_block = |block: &[f32]| Ok(self.writer.write_block(block)?);
        match self.mode {
            OutputMode::Float { .. } => {}
            OutputMode::Limited(mut limiter) => {
                limiter.finish(write_block)?;
                let reduction_db = -convert_to_db(limiter.min_gain());
                if reduction_db >= MIN_REPORTED_REDUCTION_DB {
                    self.warnings.push(format!(
                        "peaks were limited by up to {reduction_db:.1} dB to prevent clipping"
                    ));
                }
            }
            OutputMode::Scaled { mut spool, peak } => {
                let gain = 1.0 / peak.max(1.0);
                spool.replay(gain, write_block)?;
                if -convert_to_db(gain) >= MIN_REPORTED_REDUCTION_DB {
                    self.warnings.push(format!(
                        "scaled by {:.1} dB to prevent clipping",
                        convert_to_db(gain)
                    ));
                }
            }
            OutputMode::Normalized {
                mut spool,
                meter,
                target_lufs,
            } => self.warnings.extend(normalize_loudness(
                &mut spool,
                &meter,
                &self.info,
                target_lufs,
                &mut write_block,
            )?),
        }
        self.writer.finish()?;
        Ok(self.warnings)
    }
}
